"""Computes a ManifestSet's plan."""

from dataclasses import replace

from sealane.api.deployable import Action
from sealane.apply import earlier_targets
from sealane.apply.plan import ApplyPlan
from sealane.clusters.inventory import written
from sealane.kinds.manifests.hooks import APPLY_EVENTS
from sealane.kinds.manifests.inputs import RunSpec
from sealane.kinds.manifests.model import Retired
from sealane.reconciler.changes import Change, FieldChange


class ManifestSetPlan(ApplyPlan[RunSpec]):
    async def plan(self, action: Action) -> list[Change]:
        run_spec, status, applies = self.run_spec, self.ctx.status.model_copy(), action == "Apply"
        changes: list[Change] = []
        if applies:
            run_spec.record_inventory(status)
            changes = await self.writes(run_spec.desired)
            changes += self.hooks(APPLY_EVENTS, run_spec.hooks.hooks)
        else:
            status.inventory = [*status.inventory, *status.hook_objects, *status.generated_hooks]
            for event, hooks in run_spec.delete_hooks.items():
                changes += self.hooks([event], hooks)
        prunes, inventory = run_spec.prunes, written(status.inventory)
        ids = [id for id, item in inventory.items() if not applies or (item.stale and prunes)]
        changes += await self.deletions(ids)
        for retired in status.retired:
            found = await self._retired(retired) if run_spec.clears_retired or not applies else None
            changes += found or []
            if applies and (found is None or any(change.postponed for change in found)):
                changes.append(earlier_targets.move(retired.target, run_spec.record))
        return changes

    async def _retired(self, retired: Retired) -> list[Change] | None:
        """Return the deletions on an earlier target, or None if it is out of reach."""
        old, spec = retired.target, self.run_spec.spec
        target = await self.deps.connector.reconnect(self.ctx.reader, old, spec, moved=True)
        if not (target or old.directory):
            return None
        # The same names are created on the new target, so each deletion names the old one.
        place = "directory" if old.directory else "cluster"
        where = FieldChange(place, old.directory or old.cluster)
        found = await self.deletions_on(target, old.directory, list(written(retired.inventory)))
        return [
            replace(change, fields=[where, *change.fields], unshown=change.unshown or old.dump())
            for change in found
        ]
