"""A set's plan and its drift. Neither writes anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sealane.api.deployable import Action
from sealane.apply.object_diff import file_changes
from sealane.apply.ownership import Neighbours
from sealane.apply.preview import Preview
from sealane.apply.prune import Pruner
from sealane.base.aio import in_thread
from sealane.clusters import render_directory
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, unpack
from sealane.clusters.ownership import Owner, owner_of
from sealane.kinds.manifests.inputs import Context, RunSpec
from sealane.kinds.manifests.model import Retired
from sealane.kinds.manifests.run import Deps
from sealane.kinds.manifests.status import record_wanted
from sealane.reconciler.changes import Change, FieldChange
from sealane.reconciler.engine import RunControl


@dataclass
class SetPlan:
    ctx: Context
    work: RunSpec
    owner: Owner
    services: Deps
    control: RunControl

    async def plan(self, action: Action) -> list[Change]:
        work, status, applies = self.work, self.ctx.status.model_copy(), action == "Apply"
        changes: list[Change] = []
        written: dict[str, ObjectId] = {}
        if applies:
            record_wanted(status, work.record, work.objects, awaits=False)
            if work.target:
                preview = self._preview(work.target)
                changes, written = await preview.plan(), preview.written
            else:
                changes = await self._files()
        doomed = [
            id
            for id, item in unpack(status.inventory).items()
            if not item.unwritten and (not applies or (item.stale and work.spec.prune))
        ]
        changes += await self._deletions(work.target, work.record.directory, doomed, written)
        for retired in status.retired if work.clears_retired or not applies else ():
            changes += await self._retired(retired, written)
        return changes

    async def drift(self) -> list[Change]:
        target = self.work.target
        return await (self._preview(target).drift() if target else self._files())

    async def _files(self) -> list[Change]:
        files = await in_thread(render_directory.read, Path(self.work.record.directory))
        return file_changes(files, self.work.objects)

    async def _retired(self, retired: Retired, written: dict[str, ObjectId]) -> list[Change]:
        old, target = retired.target, None
        if not old.directory:
            target = await self.services.targets.reconnect(
                self.ctx.reader, old, self.work.spec, moved=True
            )
        doomed = [id for id, item in unpack(retired.inventory).items() if not item.unwritten]
        # The same names are created where the set goes, so each deletion says where it is.
        where = FieldChange(
            "directory" if old.directory else "cluster", old.directory or old.cluster
        )
        found = await self._deletions(target, old.directory, doomed, written)
        return [replace(change, fields=[where], unshown=old.dump()) for change in found]

    async def _deletions(
        self,
        target: Target | None,
        directory: str,
        ids: Sequence[ObjectId],
        written: dict[str, ObjectId],
    ) -> list[Change]:
        doomed: list[ObjectId] = []
        if target:
            pruner = Pruner(
                target,
                self.owner,
                self._neighbours(target),
                self.services.locks,
                self.control,
                on_settled=lambda _: None,
                warn=lambda _: None,
                awaits=False,
                written=written,
                is_current=target is self.work.target,
                instead=doomed.append,
            )
            await pruner.delete_all(ids)
        elif directory and ids:
            files = await in_thread(render_directory.read, Path(directory))
            doomed = [id for id in ids if id in files and owner_of(files[id]) == self.owner]
        return [Change("Delete", str(id)) for id in sorted(doomed)]

    def _preview(self, target: Target) -> Preview:
        neighbours, shapes = self._neighbours(target), self.services.shapes
        return Preview(target, self.work, self.owner, neighbours, shapes, self.control)

    def _neighbours(self, target: Target) -> Neighbours:
        return Neighbours(self.ctx.mgr, self.ctx.obj, self.owner, target.record.identity)
