"""What one run is to do, and what it leaves for the status."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.api.targeted import ClusterTarget
from sealane.apply.ignored import Rule
from sealane.clusters.connections import Target
from sealane.clusters.inventory import Item, ObjectId
from sealane.clusters.options import Options
from sealane.clusters.ownership import Owner
from sealane.kinds.manifests.model import ManifestSetSpec, ManifestSetStatus, Retired
from sealane.kinds.manifests.render.renderer import BuildInputs
from sealane.reconciler.context import ReconcileContext

Context = ReconcileContext[ManifestSetSpec, ManifestSetStatus]


@dataclass(frozen=True, repr=False)
class RunSpec:
    spec: ManifestSetSpec
    options: Options
    record: ClusterTarget
    target: Target | None
    """None when there is no cluster to write to: files are written, or it is to be forgotten."""
    recipe: BuildInputs | None = None
    """None for a destroy."""
    rules: Sequence[Rule] = ()
    objects: Mapping[ObjectId, Json] = field(default_factory=dict)
    """Filled in once a run is due."""
    new: Set[ObjectId] = frozenset()
    """Those of them that no earlier run may have written."""
    repair: bool = False
    """Fields are taken from other managers."""
    reclaimed: Set[ObjectId] = frozenset()
    """Those that a repair knows to be ours, even if someone has taken our mark off them."""

    def may_adopt(self, id: ObjectId, holder: Owner | None) -> bool:
        return self.options.upsert_existing_objects or (holder is None and id in self.reclaimed)

    @property
    def clears_retired(self) -> bool:
        """Whether an apply deletes what the set has left on other clusters."""
        return bool(self.spec.prune and self.spec.deletion_policy == "DELETE" and self.target)


@dataclass
class RunResult:
    inventory: dict[ObjectId, Item]
    retired: list[Retired]
    warnings: list[str] = field(default_factory=list)
