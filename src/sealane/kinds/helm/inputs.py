"""The inputs and the result of a release's run, and what each Helm kind adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from sealane.api.deployable import Obstruction, RunProcess
from sealane.api.model import Json
from sealane.clusters.connections import Target
from sealane.clusters.inventory import Inventory
from sealane.clusters.options import ProviderOptions
from sealane.clusters.ownership import Owner
from sealane.kinds.helm.charts.chart import Chart
from sealane.kinds.helm.model import ChartReleaseStatus, Release, ReleaseStatus, ReleaseTarget
from sealane.kinds.helm.release.storage import ReleaseStorage
from sealane.reconciler.context import ReconcileContext

Context = ReconcileContext[Any, ChartReleaseStatus]


@dataclass(frozen=True, repr=False)
class RunSpec:
    owner: Owner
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


@dataclass(frozen=True, repr=False)
class FinalValues:
    values: Json
    notices: Sequence[str] = ()
    """Messages about fields that have no effect."""
    referenced: Sequence[str] = ()
    """The values that the kind's own fields read from Secrets."""


class Variant:
    """What a kind adds to a release. ChartRelease adds nothing; other kinds wrap one chart."""

    field = "spec"
    """The path of the release in the spec. Functions that report errors take it as `spec_path`."""

    def release(self, spec: Any) -> Release:
        """Return the release, with this kind's defaults filled in."""
        return cast(Release, spec)

    async def finish(self, ctx: Context, release: Release, values: Json) -> FinalValues:
        """Merge the kind's own fields over the release's values."""
        return FinalValues(values)

    async def observe(self, ctx: Context, run_spec: RunSpec) -> None:
        """Update the kind's own status fields, on each reconcile in which no run is due."""

    def outputs(self, ctx: Context) -> dict[str, str]:
        """Return the outputs that the kind adds to those of every release."""
        return {}
