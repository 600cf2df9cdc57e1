"""What a Helm kind adds to a release. ChartRelease adds nothing; other kinds wrap one chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sealane.api.model import Json
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.model import ChartReleaseSpec, Release


@dataclass(frozen=True, repr=False)
class FinalValues:
    values: Json
    notices: Sequence[str] = ()
    """Messages about fields that have no effect."""
    referenced: Sequence[str] = ()
    """The values that the kind's own fields read from Secrets."""


class Variant(Protocol):
    field: str
    """The path of the release in the spec. Functions that report errors take it as `at`."""

    def release(self, spec: Any) -> Release:
        """Return the release, with this kind's defaults filled in."""

    async def finish(self, ctx: Context, release: Release, values: Json) -> FinalValues:
        """Merge the kind's own fields over the release's values."""
        return FinalValues(values)

    async def observe(self, ctx: Context, run_spec: RunSpec) -> None:
        """Update the kind's own status fields, on each reconcile in which no run is due."""
        return

    def outputs(self, ctx: Context) -> dict[str, str]:
        """Return the outputs that the kind adds to those of every release."""
        return {}


class PlainRelease(Variant):
    field = "spec"

    def release(self, spec: ChartReleaseSpec) -> Release:
        return spec
