"""How a kind describes a release. ChartRelease does so directly; other kinds wrap one chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sealane.api.model import Json
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.model import ChartReleaseSpec, Release


@dataclass(frozen=True, repr=False)
class Finished:
    values: Json
    notices: Sequence[str] = ()
    """Each names a field that has no effect."""
    referenced: Sequence[str] = ()
    """The values that the kind's own fields read from Secrets."""


class Variant(Protocol):
    field: str
    """Where the spec holds the release's fields."""

    def release(self, spec: Any) -> Release:
        """With this kind's own defaults filled in."""

    async def finish(self, ctx: Context, release: Release, values: Json) -> Finished:
        """Lays the kind's own fields over the release's values."""
        return Finished(values)

    async def observe(self, ctx: Context, run_spec: RunSpec) -> None:
        """Fills in the kind's own status, on each pass in which no run is due."""
        return

    def outputs(self, ctx: Context) -> dict[str, str]:
        """The kind's own, beside those of every release."""
        return {}


class PlainRelease(Variant):
    field = "spec"

    def release(self, spec: ChartReleaseSpec) -> Release:
        return spec
