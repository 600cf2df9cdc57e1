"""Reads a template, and the templates that it nests, from a snapshot."""

import hashlib
import json
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.base.cache import sized_cache
from sealane.base.errors import TerminalError
from sealane.kinds.cloudformation.template_info import Nested, TemplateInfo, outline
from sealane.sources.snapshot import Snapshot, clean_path

MAX_BYTES = 1_000_000
MAX_INLINE_BYTES = 51_200
MAX_TEMPLATES = 200
_CACHE_BYTES = 32 * 1024**2


class TemplateError(TerminalError):
    default_reason = "ArtifactFailed"


@dataclass(frozen=True)
class Template:
    path: str
    text: str
    outline: TemplateInfo
    children: tuple[tuple[Nested, "Template"], ...]
    digest: str
    """A hash of its text and of every template that it nests."""

    def body(self, url_of: Callable[["Template"], str]) -> str:
        """Return the text, with each nested template's path replaced by its URL."""
        text = self.text
        for nested, child in sorted(self.children, key=lambda pair: -pair[0].start):
            text = text[: nested.start] + json.dumps(url_of(child)) + text[nested.end :]
        return text

    def walk(self, seen: set[str] | None = None) -> Iterator["Template"]:
        """Yield this template and every nested one, each once."""
        seen = set() if seen is None else seen
        if self.digest not in seen:
            seen.add(self.digest)
            yield self
            for _, child in self.children:
                yield from child.walk(seen)


class Templates:
    """Caches parsed templates, so that a reconcile with no changes reads nothing from disk."""

    def __init__(self) -> None:
        self._files: LRUCache[str, tuple[str, TemplateInfo, str]] = sized_cache(
            _CACHE_BYTES, lambda entry: len(entry[0]) + 1024
        )

    async def read(self, snapshot: Snapshot, path: str) -> Template:
        # As in the upstream controller, `/a`, `./a` and `../a` all mean `a`.
        inside = posixpath.normpath("/" + path.lstrip("/")).lstrip("/") or "template.yaml"
        return await self._read(snapshot, inside, "spec.templatePath", (), {})

    async def _read(
        self,
        snapshot: Snapshot,
        path: str,
        field: str,
        parents: tuple[str, ...],
        done: dict[str, Template],
    ) -> Template:
        if path in parents:
            raise TemplateError(f"{field}: {path} nests itself; break the loop")
        if path in done:
            return done[path]
        if len(done) + len(parents) >= MAX_TEMPLATES:
            raise TemplateError(f"{field}: more than {MAX_TEMPLATES} templates are nested")
        text, info, digest = await self._file(snapshot, path, field)
        if info.syntax_error:
            raise TemplateError(f"{field}: {path}, {info.syntax_error}; fix its syntax")
        children = []
        for nested in info.nested:
            where = f"{path}: resource {nested.resource}"
            child = _relative_to(path, nested.path, where)
            children.append(
                (nested, await self._read(snapshot, child, where, (*parents, path), done))
            )
        digest = _hash(digest + "".join(child.digest for _, child in children))
        done[path] = Template(path, text, info, tuple(children), digest)
        return done[path]

    async def _file(
        self, snapshot: Snapshot, path: str, field: str
    ) -> tuple[str, TemplateInfo, str]:
        identity = snapshot.files.get(snapshot.resolve(path))
        if identity is None:
            raise TemplateError(
                f"{field}: the source has no file {path}; commit it, or fix the path"
            )
        if (known := self._files.get(identity)) is None:
            async with snapshot.open(path) as root:
                with (root / path).open("rb") as file:
                    # UTF-16 takes twice the bytes that AWS will count.
                    data = file.read(2 * MAX_BYTES + 4)
            text = _decode(data, f"{field}: {path}")
            known = (text, await in_thread(outline, text), _hash(text))
            self._files[identity] = known
        return known


def _relative_to(parent: str, path: str, where: str) -> str:
    try:
        return clean_path(posixpath.join(posixpath.dirname(parent), path), where)
    except TerminalError as error:
        raise TemplateError(error.message) from None


def _decode(data: bytes, where: str) -> str:
    too_large = TemplateError(
        f"{where} is over AWS's {MAX_BYTES} bytes; split it into nested stacks"
    )
    if len(data) > 2 * MAX_BYTES + 2:
        raise too_large
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TemplateError(f"{where} is not UTF-8 at line {line}; save it as UTF-8") from None
    if "\0" in text:
        raise TemplateError(f"{where} has NUL bytes; save it as plain UTF-8 text")
    if not text.strip():
        raise TemplateError(f"{where} is empty; a template needs at least Resources")
    if len(text.encode()) > MAX_BYTES:
        raise too_large
    return text


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
