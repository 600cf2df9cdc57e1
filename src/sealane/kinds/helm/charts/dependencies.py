"""Compares the dependencies that a chart asks for with the subcharts in its `charts/`.

Helm compares only their names. It renders a subchart of another version all the same, and without
the dependency's alias.
"""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from semantic_version import Version

from sealane.base.errors import TerminalError
from sealane.base.semver import VersionRange, parse_loose_version
from sealane.kinds.helm.charts.chart import (
    MAX_CHART_BYTES,
    NotAChart,
    choices,
    decompress,
    identify,
    identify_tar,
    read_metadata,
)

_MAX_DEPENDENCIES = 500
# The paths of the files that `ChartFiles` needs.
RELEVANT = re.compile(r"(.*/)?((Chart|requirements)\.(yaml|lock)|charts/[^/]+\.tgz)")
_SUBCHART = re.compile(r"((?:(.*)/)?charts/[^/_.][^/]*)(?:/Chart\.yaml|(?<=\.tgz))")


@dataclass(frozen=True)
class Subchart:
    path: str
    name: str
    version: Version
    unpacked: bool


@dataclass(frozen=True)
class Dependency:
    name: str
    repository: str
    wanted: str
    """The version or range, as it is written."""
    file: str
    allowed: VersionRange | None
    """None allows any version."""
    locked: Version | None
    lock_file: str

    def allows(self, version: Version | None) -> bool:
        return self.allowed is None or version in self.allowed

    def choose(self, held: Sequence[Subchart]) -> Subchart | None:
        """Return the subchart that serves. A directory wins, because it may have been edited."""
        fitting = [
            each
            for each in held
            if each.name == self.name
            and self.allows(each.version)
            and not (self.locked and each.version < self.locked)
        ]
        return max(fitting, key=lambda each: (each.unpacked, each.version), default=None)


@dataclass(frozen=True)
class Dependencies:
    """What one chart asks for, what its lock file says, and what its `charts/` holds."""

    directory: str
    asked: list[Dependency]
    locked: Mapping[str, list[Version]]
    held: list[Subchart]

    def is_complete(self) -> bool:
        return all(each.choose(self.held) for each in self.asked) and not self.mismatch()

    def unused(self) -> list[Subchart]:
        """Return the subcharts that have a dependency's name, but serve none."""
        names = {each.name for each in self.asked}
        used = {each.choose(self.held) for each in self.asked}
        return [each for each in self.held if each.name in names and each not in used]

    def mismatch(self) -> str:
        """Describe the first wrong version in `charts/`. Helm itself reports a missing chart."""
        chosen = [each.choose(self.held) for each in self.asked]
        used = {(held.name, held.version) for held in chosen if held}
        for each, serving in zip(self.asked, chosen, strict=True):
            versions = [held.version for held in self.held if held.name == each.name]
            if versions and not serving:
                return self._describe(each)
            if extra := [version for version in versions if (each.name, version) not in used]:
                return f"{self._describe(each)}, so Helm would also render {min(extra)}"
        return ""

    def unfetchable(self) -> str:
        """Describe the first wrong version that fetching would not replace, with its fix."""
        for each in self.asked:
            locked = self.locked.get(each.name, ())
            if locked and each.repository and not any(map(each.allows, locked)):
                return (
                    f"{each.file} asks for {each.name} {each.wanted}, but {each.lock_file} has "
                    f"{choices([*map(str, locked)])}; run `helm dependency update` and commit it"
                )
            held = any(other.name == each.name for other in self.held)
            if held and not each.repository and not each.choose(self.held):
                return f"{self._describe(each)}; correct one of them, or give its repository"
        return ""

    def _describe(self, dependency: Dependency) -> str:
        name, file, wanted = dependency.name, dependency.file, dependency.wanted
        versions = sorted({each.version for each in self.held if each.name == name})
        if any(map(dependency.allows, versions)) and not dependency.choose(self.held):
            file, wanted = dependency.lock_file, str(dependency.locked)
        charts = posixpath.join(self.directory, "charts/")
        return (
            f"{file} asks for {name} {wanted}, but {charts} holds {choices([*map(str, versions)])}"
        )


class ChartFiles:
    """The files that match `RELEVANT`, by path. Its methods block, and may raise NotAChart."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files, self._unpacked_bytes = files, 0
        self._known: dict[str, Dependencies] = {}
        self._subcharts: dict[str, list[str]] = {}
        for match in filter(None, map(_SUBCHART.fullmatch, files)):
            self._subcharts.setdefault(match[2] or "", []).append(match[1])

    def dependencies(self, directory: str) -> Dependencies:
        if directory not in self._known:
            self._known[directory] = self._read(directory)
        return self._known[directory]

    def nested(self, directory: str) -> Iterator[Dependencies]:
        """Yield the dependencies of the unpacked subcharts in use, at any depth."""
        pending = [self.dependencies(directory)]
        while pending:
            parent = pending.pop()
            unused = set(parent.unused())
            for each in parent.held:
                if each.unpacked and each not in unused:
                    pending.append(self.dependencies(each.path))
                    yield pending[-1]

    def version(self, directory: str) -> str:
        return identify(self._files.get(posixpath.join(directory, "Chart.yaml"), b""))[1]

    def _read(self, directory: str) -> Dependencies:
        file, entries = self._entries(directory, "Chart.yaml", "requirements.yaml")
        lock_file, lock = self._entries(directory, "Chart.lock", "requirements.lock")
        if (
            max(len(entries), len(lock), len(self._subcharts.get(directory, ())))
            > _MAX_DEPENDENCIES
        ):
            raise NotAChart(f"it has more than {_MAX_DEPENDENCIES} dependencies")
        locked: dict[str, list[Version]] = {}
        for entry in lock:
            if version := parse_loose_version(_text(entry, "version")):
                locked.setdefault(_text(entry, "name"), []).append(version)
        asked = []
        for entry in entries:
            name, repository, wanted = (_text(entry, k) for k in ("name", "repository", "version"))
            allowed = _range(wanted)
            lowest = min(
                (v for v in locked.get(name, ()) if allowed and v in allowed), default=None
            )
            lowest = lowest if repository else None
            asked.append(Dependency(name, repository, wanted, file, allowed, lowest, lock_file))
        held = [each for p in self._subcharts.get(directory, ()) if (each := self._subchart(p))]
        return Dependencies(directory, asked, locked, held)

    def _entries(self, directory: str, *names: str) -> tuple[str, list[Any]]:
        """Return the last of these files that lists dependencies, as in Helm, and its list."""
        for path in (posixpath.join(directory, name) for name in reversed(names)):
            metadata = read_metadata(self._files.get(path, b""), path)
            for listed in values_of(metadata, "dependencies"):
                if isinstance(listed, list):
                    return path, listed
        return "", []

    def _subchart(self, path: str) -> Subchart | None:
        """Identify a subchart by its own Chart.yaml. Helm reports one that is invalid."""
        packed = path in self._files
        data = self._decompress(path) if packed else self._files[f"{path}/Chart.yaml"]
        with contextlib.suppress(NotAChart):
            name, text = identify_tar(data) if packed else identify(data)
            if version := parse_loose_version(text):
                return Subchart(path, name, version, not packed)
        return None

    def _decompress(self, path: str) -> bytes:
        try:
            unpacked = decompress(self._files[path])
        except NotAChart as cause:
            raise NotAChart(f"{path[:200]} cannot be loaded: {cause}") from None
        self._unpacked_bytes += len(unpacked)
        if self._unpacked_bytes > MAX_CHART_BYTES:
            raise NotAChart(f"it unpacks to more than {MAX_CHART_BYTES} bytes")
        return unpacked


def values_of(mapping: Any, key: str) -> list[Any]:
    """Return the values of `key` in any capitalization, as Helm reads them."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    return [value for name, value in items if name.casefold() == key and value]


def _text(entry: Any, key: str) -> str:
    return next((str(value).strip()[:600] for value in values_of(entry, key)), "")


def _range(text: str) -> VersionRange | None:
    """Helm installs a dependency with no valid range, and `*` is meant to allow any version."""
    with contextlib.suppress(TerminalError):
        return None if text == "*" else VersionRange(text)
    return None
