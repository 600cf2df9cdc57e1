"""What a kind tells a FleetRelease, so that many children can be pinned to the same inputs.

The child does not exist yet: each method takes the spec that it would have.
"""

from collections.abc import Awaitable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from sealane.api.deployable import DeployableSpec
from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact, digest_of
from sealane.sources.snapshot import Snapshot

SpecT_contra = TypeVar("SpecT_contra", bound=DeployableSpec, contravariant=True)


@dataclass(frozen=True)
class DataUse:
    """A ConfigMap or Secret whose data decides what is deployed."""

    kind: str
    path: tuple[str | int, ...]
    """Where the spec, as JSON, holds its name."""
    name: str
    optional: bool = False
    namespace: str = ""

    def is_in(self, namespace: str) -> bool:
        """Only such an object is copied. A copy must not move a Secret between namespaces."""
        return self.namespace in ("", namespace)


@dataclass(frozen=True)
class Pinned:
    content: str
    """A digest of the files and the chart that the spec reads. It includes no secret."""
    fields: Json = field(default_factory=dict)
    """Fields to merge over the spec, beside `pinnedRevision`, to keep it on that content."""
    version: str = ""
    """The content's own version, if it has one, for display."""
    problem: str = ""
    """Why the files cannot be read at this revision. The child would fail with the same error."""


async def pin_files(snapshot: Snapshot | None, reading: Awaitable[object]) -> Pinned:
    """Hash what `reading` returns. If that fails, hash all files: any change may fix it."""
    try:
        return Pinned(digest_of(await reading))
    except TerminalError as error:
        return Pinned(snapshot.digest() if snapshot else "", problem=error.message)


class SpecInspector(Protocol[SpecT_contra]):
    """The part of a Pinner that does no I/O, and so also serves the offline commands."""

    source_fields: tuple[str, ...]
    """The top-level fields that choose the source. They must be the same on every cluster."""

    def defaults(self, release: str) -> Json:
        """Return the default spec fields for the children of the release with this name."""
        return {}

    def uses(self, spec: SpecT_contra) -> Iterator[DataUse]:
        """Yield every ConfigMap, and every Secret of values. Credentials are left out."""

    def target(self, spec: SpecT_contra, name: str) -> str:
        """Identify what an object of this name would write to. Empty if it can be shared."""

    def reads(self, spec: SpecT_contra) -> Any:
        """Return, as JSON, the fields that `pin` depends on. Specs that agree share one pin."""


class Pinner(SpecInspector[SpecT_contra], Protocol[SpecT_contra]):
    async def source(
        self, reader: Reader, spec: SpecT_contra, *, bypass_cache: bool = False
    ) -> Artifact | None:
        """Fetch `pinnedRevision`, or else the newest. Refuse a source that keeps no history."""

    async def pin(
        self,
        reader: Reader,
        spec: SpecT_contra,
        artifact: Artifact | None,
        *,
        bypass_cache: bool = False,
    ) -> Pinned:
        """Resolve the content. The reader's object is enqueued when the content may change."""

    async def files(self, spec: SpecT_contra, snapshot: Snapshot) -> Collection[str]:
        """Return the files and directories that a run reads, to be kept in the hub."""
        return [""]
