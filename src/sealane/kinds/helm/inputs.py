"""The inputs of a release's run or plan, and what each Helm kind adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from sealane.api.model import Json
from sealane.apply.context import Marks
from sealane.apply.inputs import ApplySpec
from sealane.apply.siblings import holds_data
from sealane.base.key import Key
from sealane.clusters.inventory import ObjectId
from sealane.kinds.helm.charts.chart import Chart
from sealane.kinds.helm.model import ChartReleaseStatus, Release, ReleaseTarget, SecretKeyRef
from sealane.reconciler.context import ReconcileContext

Context = ReconcileContext[Any, ChartReleaseStatus]

RELEASE_NAME = "meta.helm.sh/release-name"


def helm_marks(record: ReleaseTarget) -> Marks:
    """Write as Helm does, so that it can upgrade and roll back our objects with no conflict."""
    annotations = {RELEASE_NAME: record.release, "meta.helm.sh/release-namespace": record.namespace}
    return Marks("helm", {"app.kubernetes.io/managed-by": "Helm"}, annotations)


def is_irreplaceable(id: ObjectId) -> bool:
    """Return whether the object may hold data that applying its manifest would not bring back."""
    return holds_data(id) and id[:2] not in (("", "Secret"), ("apps", "StatefulSet"))


@dataclass(frozen=True, repr=False, kw_only=True)
class RunSpec(ApplySpec):
    record: ReleaseTarget
    release: Release
    chart: Chart | None = None
    """None for an uninstall."""
    values: Json = field(default_factory=dict)
    revision: str = ""
    """The source's revision, if there is a source."""
    inputs_hash: str = ""
    """A keyed hash of all that the rendering is made from. Set only for a run or a plan."""
    repair: bool = False
    gated: bool = False
    """The run is planned first, and applies the rendering that was planned."""
    may_adopt: bool = True
    """False for a run that no plan has checked for a take-over."""
    moves: bool = False
    """The run leaves a release behind on the recorded cluster."""
    heir: Key | None = None
    """For a destroy: the sibling that gets the release."""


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

    def secret_values(self, spec: Any) -> dict[str, SecretKeyRef]:
        """Return the values that the kind's own fields read from Secrets. `A.B` is `A.BFrom`."""
        return {}

    async def finish(self, ctx: Context, release: Release, values: Json) -> FinalValues:
        """Merge the kind's own fields over the release's values."""
        return FinalValues(values)

    async def observe(self, ctx: Context, run_spec: RunSpec) -> None:
        """Update the kind's own status fields, on each reconcile in which no run is due."""

    def outputs(self, ctx: Context) -> dict[str, str]:
        """Return the outputs that the kind adds to those of every release."""
        return {}
