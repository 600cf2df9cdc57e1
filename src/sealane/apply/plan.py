"""The steps of a plan that every kind shares. They mirror those of a run, and write nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Generic

from sealane.apply import in_sync
from sealane.apply.context import Desired
from sealane.apply.handover import Handover
from sealane.apply.hooks import Hook
from sealane.apply.inputs import ApplyDeps, TargetedContext
from sealane.apply.object_diff import creation, file_changes
from sealane.apply.preview import Preview
from sealane.apply.prune import Pruner
from sealane.apply.run import SpecT
from sealane.base.aio import in_thread
from sealane.clusters import render_directory
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, unpack
from sealane.clusters.normalize import mask_secrets
from sealane.clusters.ownership import owner_of
from sealane.reconciler.changes import Change, FieldChange
from sealane.reconciler.engine import RunControl


class ApplyPlan(Generic[SpecT]):
    def __init__(
        self, ctx: TargetedContext, run_spec: SpecT, deps: ApplyDeps, control: RunControl
    ) -> None:
        self.ctx, self.run_spec, self.deps, self.control = ctx, run_spec, deps, control
        self._written: dict[str, ObjectId] = {}

    async def writes(self, desired: Desired) -> list[Change]:
        run_spec, target = self.run_spec, self.run_spec.target
        if target is None:
            return await self._files(desired) if desired.repair or not run_spec.restore else []
        if run_spec.prunes:
            leaving = unpack(self.ctx.status.inventory).keys() - run_spec.desired.objects.keys()
            desired = replace(desired, leaving=leaving)
        apply_ctx = run_spec.context(self.deps, target, self.control)
        if run_spec.restore:
            desired = await in_sync.for_restore(self.ctx, apply_ctx, desired, self._written)
        return await Preview(apply_ctx, desired, self._written).plan()

    async def drift(self, applied: Desired, *, changed_only: bool) -> list[Change]:
        """Compare the last applied objects, or those that a watch has seen change, with live."""
        target, changed = self.run_spec.target, self.ctx.state.changed
        if target is None:
            return await self._files(applied)
        applied = replace(applied, only=changed.keys()) if changed_only else applied
        apply_ctx = self.run_spec.context(self.deps, target, self.control)
        found = await in_sync.find_drift(self.ctx, apply_ctx, applied)
        in_sync.record_check(self.ctx, changed, found)
        return found

    def hooks(self, events: Iterable[str], hooks: Sequence[Hook]) -> list[Change]:
        """Show the hooks that would run, as updates: recreating a hook destroys nothing."""
        if self.run_spec.restore or self.run_spec.target is None:
            return []
        changes, due = [], set(events)
        for hook in hooks:
            if its_events := hook.events & due:
                mask_secrets({hook.id: hook.obj}, self.ctx.reader.redactor)
                fields = [FieldChange("hook", after=",".join(sorted(its_events)))]
                content = creation(hook.id, hook.shown).as_json()
                changes.append(Change("Update", str(hook.id), fields, unshown=content))
        return changes

    async def deletions(self, ids: list[ObjectId]) -> list[Change]:
        return await self.deletions_on(self.run_spec.target, self.run_spec.record.directory, ids)

    async def deletions_on(
        self, target: Target | None, directory: str, ids: list[ObjectId]
    ) -> list[Change]:
        run_spec = self.run_spec
        if target:
            apply_ctx = run_spec.context(self.deps, target, self.control)
            same_cluster = target is run_spec.target
            # Only a destroy is planned after the siblings have said what they want.
            handover = Handover(self.ctx, run_spec, self.deps, "")
            pruner = Pruner(
                *(apply_ctx, self._written, same_cluster),
                dry_run=True,
                with_owner=self.ctx.deleting,
                manifests=run_spec.desired.objects,
                heirs=handover.heirs(set(ids)) if same_cluster and self.ctx.deleting else {},
            )
            await pruner.delete_all(ids)
            return [pruner.changes[id] for id in sorted(pruner.changes)]
        files = await in_thread(render_directory.read, directory) if directory and ids else {}
        deleted = [id for id in ids if id in files and owner_of(files[id]) == run_spec.owner]
        return [Change("Delete", str(id), holds_data=False) for id in sorted(deleted)]

    async def _files(self, desired: Desired) -> list[Change]:
        files = await in_thread(render_directory.read, self.run_spec.record.directory)
        return file_changes(files, desired.objects)
