"""What the lifecycles of all kinds have in common."""

from dataclasses import dataclass, field
from typing import Any

from sealane.clusters.connections import Targets
from sealane.reconciler.deletion_order import DeletionOrder
from sealane.reconciler.engine import Inputs
from sealane.reconciler.fingerprint import Fingerprints
from sealane.reconciler.graph import DependencyGraph
from sealane.reconciler.local_runs import LocalRuns
from sealane.runtime.manager import Manager


@dataclass
class ReconcilerDeps:
    mgr: Manager
    local_runs: LocalRuns
    fingerprints: Fingerprints
    targets: Targets
    graph: DependencyGraph = field(default_factory=DependencyGraph)
    """By `dependsOn`, which orders runs."""
    deletion_order: DeletionOrder = field(default_factory=DeletionOrder)
    """That, and references to outputs and Clusters, which only order deletions."""
    namespace_workers: int | None = None
    """How many runs of one kind a namespace may have under way."""
    draining: bool = False

    def exclusive(self, inputs: Inputs[Any]) -> str:
        return inputs.lock_key and self.fingerprints.of("", inputs.lock_key)
