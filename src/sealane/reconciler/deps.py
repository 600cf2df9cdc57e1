"""The services that the controllers and engines of all deployable kinds share."""

from dataclasses import dataclass, field
from typing import Any

from sealane.clusters.connections import ClusterConnector
from sealane.reconciler.engine import Inputs
from sealane.reconciler.fingerprint import Fingerprints
from sealane.reconciler.minimum_approval import MinimumApproval
from sealane.reconciler.ordering.deletion_order import DeletionOrder
from sealane.reconciler.ordering.graph import DependencyGraph
from sealane.reconciler.runs.local import LocalRuns
from sealane.runtime.manager import Manager


@dataclass
class ReconcilerDeps:
    mgr: Manager
    local_runs: LocalRuns
    fingerprints: Fingerprints
    connector: ClusterConnector
    graph: DependencyGraph = field(default_factory=DependencyGraph)
    """The `dependsOn` graph, which orders runs."""
    deletion_order: DeletionOrder = field(default_factory=DeletionOrder)
    namespace_workers: int | None = None
    """How many runs of one kind a namespace may have under way."""
    minimum_approval: MinimumApproval = field(default_factory=MinimumApproval)
    read_only: bool = False
    """The engines only plan, for a command that may store nothing on the hub."""
    draining: bool = False
    """The operator is shutting down, and starts nothing new."""

    def lock_of(self, inputs: Inputs[Any]) -> str:
        """Hash the run's lock key, because it is stored in status and may hold a secret."""
        return inputs.lock_key and self.fingerprints.of("", inputs.lock_key)
