"""The inputs and the result of a release's run."""

from dataclasses import dataclass, field
from typing import Any

from sealane.api.deployable import Obstruction, RunProcess
from sealane.api.model import Json
from sealane.clusters.connections import Target
from sealane.clusters.inventory import Inventory
from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm.charts.chart import Chart
from sealane.kinds.helm.model import ChartReleaseStatus, Release, ReleaseStatus, ReleaseTarget
from sealane.kinds.helm.release.storage import ReleaseStorage
from sealane.reconciler.context import ReconcileContext

Context = ReconcileContext[Any, ChartReleaseStatus]


@dataclass(frozen=True, repr=False)
class RunSpec:
    release: Release
    options: ProviderOptions
    record: ReleaseTarget
    target: Target | None
    """None in render mode, and for a destroy whose cluster is given up as unreachable."""
    awaits: bool
    chart: Chart | None = None
    """None for an uninstall."""
    values: Json = field(default_factory=dict)
    first_run: bool = False
    """No earlier run has written to the release."""
    repair: bool = False

    @property
    def storage(self) -> ReleaseStorage:
        assert self.target, "render mode has no release records"
        return ReleaseStorage(self.target.client, self.record)


@dataclass
class RunResult:
    processes: list[RunProcess]
    release: ReleaseStatus | None = None
    inventory: Inventory | None = None
    absent: bool = False
    """We own no release, so the spec may still change its name, namespace or cluster."""
    obstructions: list[Obstruction] = field(default_factory=list)
