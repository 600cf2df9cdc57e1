"""What the lifecycles of all kinds have in common."""

from dataclasses import dataclass, field
from typing import Any

from sealane.delivery.engine import Inputs
from sealane.delivery.fingerprint import Fingerprints
from sealane.delivery.graph import Graph
from sealane.delivery.local_runs import LocalRuns
from sealane.delivery.uses import Uses
from sealane.runtime.hub import Hub
from sealane.targets.connections import Targets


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
