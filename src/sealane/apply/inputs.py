"""What every kind that uses the applier gives to a run or a plan."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from sealane.api.model import Json
from sealane.api.targeted import ClusterTarget
from sealane.apply.context import ApplyCache, ApplyContext, Desired, Marks
from sealane.apply.inventory import combined
from sealane.apply.sibling_index import SiblingIndex
from sealane.clusters.connections import Target
from sealane.clusters.inventory import Inventory, InventoryItem, ObjectId
from sealane.clusters.options import ProviderOptions
from sealane.clusters.ownership import Owner
from sealane.reconciler.changes import CheckedPlan
from sealane.reconciler.context import ReconcileContext
from sealane.reconciler.engine import RunControl
from sealane.reconciler.engine_deps import EngineDeps

# How many runs may wait for other owners at once. Each holds a worker that those may need.
_WAITING_RUNS = 2

TargetedContext = ReconcileContext[Any, Any]


class ApplyDeps:
    """What the engines of all such kinds share, so that they see each other's locks and watches."""

    def __init__(self, deps: EngineDeps) -> None:
        self.connector, self.health = deps.reconciler.connector, deps.health
        self.cache = ApplyCache(deps.mgr)
        self.fingerprints = deps.reconciler.fingerprints
        self.siblings = SiblingIndex(deps.mgr)
        self.sibling_wait_slots = asyncio.Semaphore(_WAITING_RUNS)


@dataclass(frozen=True, repr=False, kw_only=True)
class ApplySpec:
    owner: Owner
    options: ProviderOptions
    record: ClusterTarget
    target: Target | None
    """None in render mode, and for a destroy whose cluster is given up as unreachable."""
    awaits: bool
    """Whether the objects' health counts, and deletions are waited for."""
    prunes: bool = True
    marks: Marks = field(default_factory=Marks)
    desired: Desired = field(default_factory=Desired)
    """Its objects are rendered only when a run or a plan is due."""
    restore: bool = False
    """The objects are those that were last applied, and no hook runs."""
    plan: CheckedPlan | None = None
    """For a run that was planned first: it destroys nothing that this does not list."""

    @property
    def selector(self) -> str:
        """A label selector that matches all of the owner's objects."""
        labels = ",".join(f"{name}={value}" for name, value in self.marks.labels.items())
        return labels or self.owner.selector

    @property
    def manifests(self) -> list[Json]:
        """All that was rendered. A kind that has hooks adds them."""
        return list(self.desired.objects.values())

    def inventory(self, earlier: Inventory) -> dict[ObjectId, InventoryItem]:
        """Return the inventory to record before a run, given what earlier runs wrote."""
        awaits = self.awaits and self.target is not None
        listed = combined(earlier, self.desired.objects, awaits=awaits)
        if self.restore:  # The full run has found out which objects can be awaited.
            for id in listed.keys() & earlier.keys():
                listed[id] = replace(earlier[id], stale=listed[id].stale)
        return listed

    def context(self, deps: ApplyDeps, target: Target, control: RunControl) -> ApplyContext:
        return ApplyContext(deps.cache, target, self.owner, control, self.marks, self.plan)
