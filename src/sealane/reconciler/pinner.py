"""What an engine tells a rollout, so that many objects can be held on one version of their inputs.

There is no object yet: the spec is what a child's would be.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from sealane.api.deployable import DeployableSpec
from sealane.api.model import Json
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact

SpecT_contra = TypeVar("SpecT_contra", bound=DeployableSpec, contravariant=True)


@dataclass(frozen=True)
class ConfigMapUse:
    path: tuple[str | int, ...]
    """Where the spec, as JSON, holds the ConfigMap's name."""
    name: str
    optional: bool = False


@dataclass(frozen=True)
class Pinned:
    content: str
    """A digest of the files and the chart that the spec reads. No secret goes into it."""
    fields: Json = field(default_factory=dict)
    """Merged over the spec, beside `pinnedRevision`, to keep it on that content."""
    version: str = ""
    """For people, where the content has a version of its own."""


class Pinner(Protocol[SpecT_contra]):
    source_fields: tuple[str, ...]
    """The top-level fields that choose the source. They must be the same on every cluster."""

    def defaults(self, release: str) -> Json:
        """What goes under the spec of each child of a release with this name."""
        return {}

    def config_maps(self, spec: SpecT_contra) -> Iterator[ConfigMapUse]:
        """Every ConfigMap that the spec reads."""

    def target(self, spec: SpecT_contra, name: str) -> str:
        """What an object of this name would write to, in words. Empty if it can be shared."""

    async def source(
        self, reader: Reader, spec: SpecT_contra, *, bypass_cache: bool = False
    ) -> Artifact | None:
        """At `pinnedRevision`, or else the newest. Refuses a source that keeps no old revisions."""

    def reads(self, spec: SpecT_contra) -> Any:
        """As JSON, the fields that `pin` depends on. Specs that agree on them share one pin."""

    async def pin(
        self,
        reader: Reader,
        spec: SpecT_contra,
        artifact: Artifact | None,
        *,
        bypass_cache: bool = False,
    ) -> Pinned:
        """The reader is woken when the answer may have changed."""
