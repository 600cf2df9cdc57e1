"""Gives a whole release to the sibling that names it, in place of uninstalling it."""

from sealane.api.view import is_deleting
from sealane.apply import helm_marks
from sealane.apply.inputs import ApplyDeps
from sealane.apply.ownership import OtherOwners
from sealane.base.key import Key, key_of
from sealane.base.text import some
from sealane.clusters.inventory import written
from sealane.clusters.ownership import Owner
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.release.history import History
from sealane.kinds.helm.steps import ReleaseSteps

_RECORDS = ("driver", "storageNamespace")


def heir_of(ctx: Context, run_spec: RunSpec, deps: ApplyDeps) -> Key | None:
    """Return a sibling whose recorded target is this release."""
    if run_spec.target is None:
        return None
    record, index = run_spec.record, deps.siblings
    others = OtherOwners(ctx.mgr, run_spec.owner, record.identity)
    keys = {key for id in written(ctx.status.inventory) for key in index.wanting(id)}
    keys |= set(map(key_of, index.unsettled(ctx.key.namespace, None, "")))
    for key in sorted(keys - {ctx.key}):
        other = ctx.mgr.cache.get(key) if key.namespace == ctx.key.namespace else None
        if (
            other
            and not is_deleting(other)
            and helm_marks.installed_by(other) == (record.namespace, record.release)
            and others.on_same_cluster(other)
            and all(other["status"]["target"].get(f) == record.dump().get(f) for f in _RECORDS)
        ):
            return key
    return None


class ReleaseHandover(ReleaseSteps):
    """Changes only the owner label of the records. The objects belong to whoever has those."""

    async def execute(self) -> str:
        owner, heir, inventory = self.run_spec.owner, self.run_spec.heir, self.result.inventory
        assert heir
        history = await History.load(self.ctx, self.run_spec)
        await history.hand_over(Owner(owner.hub, heir))
        if stale := sorted(id for id, item in inventory.items() if item.stale):
            self.warn(f"{some(stale)} has left the chart, and is left in place")
        inventory.clear()
        return f"the release {self.run_spec.record.release} was handed over to {heir}"
