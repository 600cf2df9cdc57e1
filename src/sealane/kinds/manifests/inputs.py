"""The inputs of a ManifestSet's run or plan."""

import asyncio
from dataclasses import dataclass, field

from sealane.api.targeted import ClusterTarget
from sealane.apply.context import ApplyCache, Desired
from sealane.clusters.connections import ClusterConnector, Target
from sealane.clusters.health import HealthWatches
from sealane.clusters.options import ProviderOptions
from sealane.clusters.ownership import Owner
from sealane.kinds.manifests.model import ManifestSetSpec, ManifestSetStatus
from sealane.kinds.manifests.prune_index import PruneIndex
from sealane.kinds.manifests.render.renderer import BuildInputs
from sealane.reconciler.context import ReconcileContext

Context = ReconcileContext[ManifestSetSpec, ManifestSetStatus]


@dataclass(frozen=True)
class Deps:
    connector: ClusterConnector
    health: HealthWatches
    apply_cache: ApplyCache
    prune_index: PruneIndex
    sibling_wait_slots: asyncio.Semaphore


@dataclass(frozen=True, repr=False)
class RunSpec:
    owner: Owner
    spec: ManifestSetSpec
    options: ProviderOptions
    target_record: ClusterTarget
    target: Target | None
    """None in render mode, and for a destroy whose cluster is given up as unreachable."""
    build: BuildInputs | None = None
    """None for a destroy."""
    desired: Desired = field(default_factory=Desired)
    """Its objects are rendered only when a run or a plan is due."""

    @property
    def clears_retired(self) -> bool:
        """Whether an apply deletes what the set has left on its earlier targets."""
        return bool(self.spec.prune and self.spec.deletion_policy == "DELETE" and self.target)
