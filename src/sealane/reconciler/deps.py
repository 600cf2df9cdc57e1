"""What the lifecycles of all kinds have in common."""

from dataclasses import dataclass, field
from typing import Any

from sealane.clusters.connections import Targets
from sealane.reconciler.deletion_order import Uses
from sealane.reconciler.engine import Inputs
from sealane.reconciler.fingerprint import Fingerprints
from sealane.reconciler.graph import Graph
from sealane.reconciler.local_runs import LocalRuns
from sealane.runtime.manager import Hub


@dataclass
class Shared:
    hub: Hub
    local_runs: LocalRuns
    fingerprints: Fingerprints
    targets: Targets
    graph: Graph = field(default_factory=Graph)
    """By `dependsOn`, which orders runs."""
    uses: Uses = field(default_factory=Uses)
    """That, and references to outputs and Clusters, which only order deletions."""
    namespace_workers: int | None = None
    """How many runs of one kind a namespace may have under way."""
    draining: bool = False

    def exclusive(self, inputs: Inputs[Any]) -> str:
        return inputs.exclusive and self.fingerprints.of("", inputs.exclusive)
