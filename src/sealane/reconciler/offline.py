"""The interface through which `render` and `validate` build a kind's objects with no cluster."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.kube.documents import Document
from sealane.kube.manifest_files import name_of
from sealane.runtime.secret_cache import Data, data_of
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import Snapshot
from sealane.sources.working_copy import WorkingCopy
from sealane.tools.toolbox import Toolbox


@dataclass
class RenderResult:
    objects: list[Json] = field(default_factory=list)
    """In the order in which they would be applied."""
    problems: list[str] = field(default_factory=list)
    placeholder: str = ""
    """The text that replaces encrypted values, if there was no key to decrypt them."""


@dataclass(repr=False)
class OfflineContext:
    """What a renderer gets in place of an operator and its hub."""

    cache: DiskCache
    toolbox: Toolbox
    kinds: Sequence[Kind]
    warn: Callable[[str], None]
    variables: Mapping[str, str]
    """Values for `${NAME}`, which override those in the manifests."""
    age_keys: Sequence[str]
    """The texts of age key files."""
    objects: Sequence[Json] = ()
    """The hub's objects, as the user's files define them."""
    redactor: Redactor = field(default_factory=Redactor)


class OfflineRenderer(Protocol):
    @property
    def directory_files(self) -> Collection[str]:
        """File names that stand for their whole directory when they are given as a path."""

    def inputs(self, body: Json) -> list[tuple[str, str]]:
        """Return the kind and name of each ConfigMap and Secret to fetch from a live hub."""

    async def render(
        self, ctx: OfflineContext, document: Document, source: WorkingCopy
    ) -> RenderResult:
        """Build and check what a valid object of this kind would apply."""

    async def render_path(self, ctx: OfflineContext, source: Snapshot, path: str) -> RenderResult:
        """Build and check a file or directory that no object refers to."""


def data_in_file(body: Json) -> Data:
    """Return the data of a ConfigMap or Secret in a file, as the API server would return it."""
    sections = (body.get(name) for name in ("data", "stringData", "binaryData"))
    values = (value for each in sections if isinstance(each, dict) for value in each.values())
    if any(str(value).startswith("ENC[AES256_GCM,") for value in values):
        raise TerminalError(f"{name_of(body)} is encrypted; leave its file out, and use --set")
    try:
        data = {**data_of(body), **(body.get("stringData") or {})}
    except (AttributeError, TypeError, ValueError):
        raise TerminalError(f"{name_of(body)} has data that cannot be read; correct it") from None
    if not all(isinstance(value, str | None) for value in data.values()):
        raise TerminalError(f"{name_of(body)} takes only strings; put its values in quotes")
    return {key: value or "" for key, value in data.items()}
