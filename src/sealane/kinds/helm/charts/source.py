"""Charts in a source: a directory, with what it depends on, or an archive."""

import contextlib
import hashlib
import posixpath
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.kinds.helm.charts.chart import (
    MAX_CHART_BYTES,
    MAX_CHART_FILES,
    MAX_METADATA_BYTES,
    Chart,
    NotAChart,
    cached_archive,
    choices,
    identify,
    identify_archive,
    read_metadata,
)
from sealane.kinds.helm.charts.packaging import Access, ChartTools
from sealane.sources.cache import Cache
from sealane.sources.snapshot import Snapshot, clean_path, write_file

_LISTS = ("Chart.yaml", "requirements.yaml", "Chart.lock", "requirements.lock")
_NAME = re.compile(r"\w[\w.+-]*")
_MAX_LOCAL_CHARTS = 100


@dataclass
class _Family:
    """A chart's directory, and those of the charts that it names by `file://`."""

    directories: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    """Those that lack a dependency. Each comes after all that it depends on."""
    repositories: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """What stands in the way of fetching the dependencies."""


class SourceCharts:
    def __init__(self, cache: Cache, tools: ChartTools) -> None:
        self._cache, self._tools = cache, tools
        self._known: LRUCache[tuple[str, str], tuple[str, str, str, _Family]] = LRUCache(16_384)
        self._built: LRUCache[str, bool] = LRUCache(16_384)

    async def find(self, snapshot: Snapshot, path: str, access: Access | None, at: str) -> Chart:
        """With `access`, the dependencies that it lacks are fetched."""
        path = snapshot.resolve(clean_path(path, f"{at}.chart"))
        if (known := self._known.get((snapshot.id, path))) is None:
            try:
                known = await _inspect(snapshot, path, at)
            except NotAChart as why:
                raise TerminalError(
                    f"{at}.chart: {path or '.'} is not a chart, since {why}; correct it"
                ) from None
            self._known[snapshot.id, path] = known
        name, version, digest, family = known
        chart = Chart(name, version, digest, True, partial(_open, snapshot, path))
        if path in snapshot.files:
            return chart
        if access is None or path not in family.lacking:
            build = partial(self._build, snapshot, _Family([path]), None, at)
            key = f"{digest} packed"  # The bare digest is for a download with those very bytes.
            return replace(chart, opener=partial(cached_archive, self._cache, key, build))
        if family.faults:
            raise TerminalError(f"{at}.dependencyUpdate: {family.faults[0]}")
        key = f"{digest} {access.identity}"
        build = partial(self._build, snapshot, family, access, at)
        chart = replace(chart, opener=partial(cached_archive, self._cache, key, build))
        if not self._built.get(key):
            async with chart.open():
                self._built[key] = True
        return chart

    async def _build(
        self, snapshot: Snapshot, family: _Family, access: Access | None, at: str, target: Path
    ) -> None:
        """Helm is given only archives. From a directory that is being wiped it could load a part
        of the chart, and then delete the objects of the rest.
        """
        async with self._cache.scratch() as scratch, snapshot.open(*family.directories) as root:
            copy = scratch / "source"
            files = await in_thread(_copy, snapshot, family.directories, root, copy, at)
            if access:
                charts = [copy / directory for directory in family.lacking]
                await self._tools.fetch(scratch, charts, family.repositories, access, at)
            made = await self._tools.package(scratch, copy / family.directories[0], at)
            # Fetching replaces the archives in `charts`.
            fetched = {posixpath.join(directory, "charts") for directory in family.lacking}
            kept = [file for file in files if posixpath.dirname(file) not in fetched]
            await in_thread(_check, kept, copy)
            made.replace(target)


async def signature(snapshot: Snapshot, path: str) -> bytes:
    """The `.prov` file beside an archive, or nothing."""
    path = f"{clean_path(path, 'chart')}.prov"
    async with snapshot.open(path) as root:
        return await in_thread(_read, root / path)


@contextlib.asynccontextmanager
async def _open(snapshot: Snapshot, path: str) -> AsyncIterator[Path]:
    async with snapshot.open(path) as root:
        yield root / path


async def _inspect(snapshot: Snapshot, path: str, at: str) -> tuple[str, str, str, _Family]:
    family = _Family()
    if path in snapshot.files:
        async with _open(snapshot, path) as archive:
            name, version = await in_thread(identify_archive, archive)
            return name, version, await in_thread(_file_digest, archive), family
    if not _is_chart(snapshot, path):
        raise TerminalError(
            f"{at}.chart: the source has no chart at {path[:200] or '.'}; "
            f"it has {choices(_charts_in(snapshot))}"
        )
    async with _open(snapshot, posixpath.join(path, "Chart.yaml")) as file:
        name, version = identify(await in_thread(_read, file))
    await _gather(snapshot, path, family)
    return name, version, await in_thread(_digest, snapshot, family.directories), family


async def _gather(snapshot: Snapshot, directory: str, family: _Family) -> None:
    family.directories.append(directory)
    if len(family.directories) > _MAX_LOCAL_CHARTS:
        raise NotAChart(f"it has more than {_MAX_LOCAL_CHARTS} file:// dependencies")
    paths = [posixpath.join(directory, name) for name in _LISTS]
    async with snapshot.open(*paths) as root:
        lists = [read_metadata(await in_thread(_read, root / path), path) for path in paths]
    dependencies = [
        dependency
        for document in lists
        for listed in _values(document, "dependencies")
        for dependency in (listed if isinstance(listed, list) else ())
    ]
    names = {str(name) for each in dependencies for name in _values(each, "name")}
    family.faults += [
        f"{name[:80]!r} in {paths[0]} is not a chart's name; correct it"
        for name in sorted(names)
        if not _NAME.fullmatch(name)
    ]
    for url in sorted({str(url) for each in dependencies for url in _values(each, "repository")}):
        if not url.startswith("file://"):
            family.repositories.append(url)
        elif (local := _local(snapshot, directory, url)) is None:
            family.faults.append(
                f"the dependency {url[:200]} of {paths[0]} is not a chart in the source; "
                "give a relative path that stays inside it"
            )
        elif local not in family.directories:
            await _gather(snapshot, local, family)
    if not all(_is_vendored(snapshot, directory, name) for name in names):
        family.lacking.append(directory)


def _values(mapping: Any, key: str) -> list[Any]:
    """Helm reads a key however it is capitalised."""
    items = mapping.items() if isinstance(mapping, dict) else ()
    return [value for name, value in items if name.casefold() == key and value]


def _local(snapshot: Snapshot, directory: str, url: str) -> str | None:
    path = posixpath.join(directory, url.removeprefix("file://"))
    with contextlib.suppress(TerminalError):
        if not path.startswith("/") and _is_chart(snapshot, path := clean_path(path, "repository")):
            return path
    return None


def _is_chart(snapshot: Snapshot, directory: str) -> bool:
    return snapshot.resolve(posixpath.join(directory, "Chart.yaml")) in snapshot.files


def _is_vendored(snapshot: Snapshot, directory: str, name: str) -> bool:
    charts = snapshot.resolve(posixpath.join(directory, "charts"))
    held = re.compile(rf"{re.escape(name)}(-v?\d[^/]*)?(\.tgz|/Chart\.yaml)?")
    return any(held.fullmatch(path[len(charts) + 1 :]) for path in snapshot.under(charts))


def _charts_in(snapshot: Snapshot) -> list[str]:
    found = [p for p in snapshot.files if f"/{p}".endswith(("/Chart.yaml", ".tgz"))]
    found.sort(key=lambda path: (path.count("/"), path))
    return [path.removesuffix("Chart.yaml").rstrip("/") or "." for path in found]


def _files(snapshot: Snapshot, directories: list[str]) -> Mapping[str, str]:
    """Each path as Helm sees it, which follows links, with the file that is really there."""
    files: dict[str, str] = {}
    steps = (step for directory in directories for step in _walk(snapshot, directory, ()))
    for count, (path, real) in enumerate(steps):
        if count >= MAX_CHART_FILES:
            raise NotAChart(f"it has more than {MAX_CHART_FILES} files")
        if real in snapshot.files:
            files[path] = real
    return files


def _walk(snapshot: Snapshot, seen_as: str, above: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    directory = snapshot.resolve(seen_as)
    if directory in above:
        raise NotAChart(f"the symlink {seen_as[:200]} loops")
    for path in snapshot.under(directory):
        shown = posixpath.join(seen_as, path[len(directory) :].lstrip("/"))
        yield shown, (real := snapshot.resolve(path))
        if real not in snapshot.files:
            yield from _walk(snapshot, shown, (*above, directory))


def _digest(snapshot: Snapshot, directories: list[str]) -> str:
    files = sorted(_files(snapshot, directories).items())
    text = "".join(f"{path}\0{snapshot.files[real]}\0" for path, real in files)
    text = f"{directories[0]}\0{text}"
    return f"sha256:{hashlib.sha256(text.encode(errors='surrogateescape')).hexdigest()}"


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _copy(snapshot: Snapshot, directories: list[str], root: Path, copy: Path, at: str) -> list[str]:
    """The copy has no links, so nothing that Helm writes can land outside it."""
    files = _files(snapshot, directories)
    if snapshot.size_of(list(files.values())) > MAX_CHART_BYTES:
        raise TerminalError(f"{at}.chart: is larger than {MAX_CHART_BYTES} bytes; make it smaller")
    for path, real in files.items():
        if len(data := (root / real).read_bytes()) != snapshot.size_of([real]):
            raise OSError(f"{real} is being written again")
        write_file(copy / path, data)
    return list(files)


def _check(files: list[str], copy: Path) -> None:
    """Raises OSError if any has been wiped."""
    for file in files:
        (copy / file).stat()


def _read(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(MAX_METADATA_BYTES + 1)
