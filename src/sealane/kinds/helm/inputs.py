"""What one run is to do, and what it found."""

from dataclasses import dataclass, field
from typing import Any

from sealane.api.deployable import Obstruction, RunProcess
from sealane.api.model import Json
from sealane.clusters.connections import Target
from sealane.clusters.inventory import Inventory
from sealane.clusters.options import Options
from sealane.kinds.helm.charts.resolver import Chart
from sealane.kinds.helm.model import ChartReleaseStatus, Release, ReleaseStatus, ReleaseTarget
from sealane.reconciler.context import ReconcileContext

Context = ReconcileContext[Any, ChartReleaseStatus]


@dataclass(frozen=True, repr=False)
class RunSpec:
    release: Release
    options: Options
    record: ReleaseTarget
    target: Target | None
    """None when there is no cluster to write to: files are written, or it is to be forgotten."""
    awaits: bool
    chart: Chart | None = None
    """None for an uninstall."""
    values: Json = field(default_factory=dict)
    untouched: bool = False
    """No earlier run has written to the release."""
    repair: bool = False


@dataclass
class RunResult:
    processes: list[RunProcess]
    release: ReleaseStatus | None = None
    inventory: Inventory | None = None
    absent: bool = False
    """There is no release of ours, so nothing holds the name or the cluster fixed."""
    obstructions: list[Obstruction] = field(default_factory=list)
