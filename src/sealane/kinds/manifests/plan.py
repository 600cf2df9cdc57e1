"""Computes a ManifestSet's plan and its drift. Neither writes anything."""

from dataclasses import dataclass, field, replace

from sealane.api.deployable import Action
from sealane.apply.context import ApplyContext
from sealane.apply.object_diff import file_changes
from sealane.apply.preview import Preview
from sealane.apply.prune import Pruner
from sealane.base.aio import in_thread
from sealane.clusters import render_directory
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, written
from sealane.clusters.ownership import owner_of
from sealane.kinds.manifests.inputs import Context, Deps, RunSpec
from sealane.kinds.manifests.model import Retired
from sealane.kinds.manifests.status import record_inventory
from sealane.reconciler.changes import Change, FieldChange
from sealane.reconciler.engine import RunControl


@dataclass
class ManifestSetPlan:
    ctx: Context
    run_spec: RunSpec
    deps: Deps
    control: RunControl
    _written: dict[str, ObjectId] = field(default_factory=dict)

    async def plan(self, action: Action) -> list[Change]:
        status, applies = self.ctx.status.model_copy(), action == "Apply"
        target, record = self.run_spec.target, self.run_spec.target_record
        changes: list[Change] = []
        if applies:
            record_inventory(status, self.run_spec, awaits=False)
            changes = await (self._preview(target).plan() if target else self._file_changes())
        prunes, inventory = self.run_spec.spec.prune, written(status.inventory)
        ids = [id for id, item in inventory.items() if not applies or (item.stale and prunes)]
        changes += await self._deletions(target, record.directory, ids)
        for retired in status.retired if self.run_spec.clears_retired or not applies else ():
            changes += await self._retired(retired)
        return changes

    async def drift(self) -> list[Change]:
        target = self.run_spec.target
        return await (self._preview(target).drift() if target else self._file_changes())

    async def _file_changes(self) -> list[Change]:
        files = await in_thread(render_directory.read, self.run_spec.target_record.directory)
        return file_changes(files, self.run_spec.desired.objects)

    async def _retired(self, retired: Retired) -> list[Change]:
        old, spec = retired.target, self.run_spec.spec
        target = await self.deps.connector.reconnect(self.ctx.reader, old, spec, moved=True)
        # The same names are created on the new target, so each deletion names the old one.
        place = "directory" if old.directory else "cluster"
        where = FieldChange(place, old.directory or old.cluster)
        found = await self._deletions(target, old.directory, list(written(retired.inventory)))
        return [replace(change, fields=[where], unshown=old.dump()) for change in found]

    async def _deletions(
        self, target: Target | None, directory: str, ids: list[ObjectId]
    ) -> list[Change]:
        deleted, owner = list[ObjectId](), self.run_spec.owner
        if target:
            same_cluster = target is self.run_spec.target
            pruner = Pruner(self._context(target), self._written, same_cluster, dry_run=True)
            await pruner.delete_all(ids)
            deleted = pruner.deleted
        elif directory and ids:
            files = await in_thread(render_directory.read, directory)
            deleted = [id for id in ids if id in files and owner_of(files[id]) == owner]
        return [Change("Delete", str(id)) for id in sorted(deleted)]

    def _preview(self, target: Target) -> Preview:
        return Preview(self._context(target), self.run_spec.desired, self._written)

    def _context(self, target: Target) -> ApplyContext:
        return ApplyContext(self.deps.apply_cache, target, self.run_spec.owner, self.control)
