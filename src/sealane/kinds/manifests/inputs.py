"""The inputs of a ManifestSet's run or plan."""

from dataclasses import dataclass

from sealane.apply.inputs import ApplySpec
from sealane.apply.inventory import combined
from sealane.clusters.inventory import check_size, pack, same_target, written
from sealane.kinds.manifests.model import ManifestSetSpec, ManifestSetStatus, Retired
from sealane.kinds.manifests.render.renderer import BuildInputs
from sealane.reconciler.context import ReconcileContext

Context = ReconcileContext[ManifestSetSpec, ManifestSetStatus]


@dataclass(frozen=True, repr=False, kw_only=True)
class RunSpec(ApplySpec):
    spec: ManifestSetSpec
    build: BuildInputs | None = None
    """None for a destroy."""

    @property
    def clears_retired(self) -> bool:
        """Whether an apply deletes what the set has left on its earlier targets."""
        return bool(self.prunes and self.spec.deletion_policy == "DELETE" and self.target)

    def record_inventory(self, status: ManifestSetStatus) -> None:
        """Record the target with its objects, and those left on earlier targets."""
        places = list(status.retired)
        if status.target:
            places.append(Retired(target=status.target, inventory=status.inventory))
        here = [each for each in places if same_target(each.target, self.record)]
        earlier = written(entry for each in here for entry in each.inventory)
        awaits = self.awaits and self.target is not None
        entries = pack(combined(earlier, self.desired.objects, awaits=awaits))
        retired = [each for each in places if each.inventory and each not in here]
        check_size([*entries, *(entry for each in retired for entry in each.inventory)])
        status.target, status.inventory, status.retired = self.record, entries, retired
