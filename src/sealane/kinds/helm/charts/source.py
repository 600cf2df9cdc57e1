"""Finds and packages a chart in a source: an archive, or a directory with its dependencies."""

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
    read_start,
)
from sealane.kinds.helm.charts.packaging import ChartTools, DependencyAccess, write_helm_config
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import Snapshot, clean_path, write_file

_DEPENDENCY_FILES = ("Chart.yaml", "requirements.yaml", "Chart.lock", "requirements.lock")
_NAME = re.compile(r"\w[\w.+-]*")
_MAX_LOCAL_CHARTS = 100


@dataclass
class _ChartTree:
    """A chart's directory, and those of its `file://` dependencies."""

    directories: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)
    """The directories that lack a dependency. Each comes after those that it depends on."""
    repositories: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The reasons why the dependencies cannot be fetched."""


class SourceCharts:
    def __init__(self, cache: DiskCache, tools: ChartTools) -> None:
        self._cache, self._tools = cache, tools
        self._known: LRUCache[tuple[str, str], tuple[str, str, str, _ChartTree]] = LRUCache(16_384)
        self._built: LRUCache[str, bool] = LRUCache(16_384)

    async def find(
        self, snapshot: Snapshot, path: str, access: DependencyAccess | None, spec_path: str
    ) -> Chart:
        """Return the chart at `path`. With `access`, fetch its missing dependencies."""
        path = snapshot.resolve(clean_path(path, f"{spec_path}.chart"))
        if (known := self._known.get((snapshot.id, path))) is None:
            try:
                known = await _inspect(snapshot, path, spec_path)
            except NotAChart as cause:
                raise TerminalError(
                    f"{spec_path}.chart: {path or '.'} is not a chart, since {cause}; correct it"
                ) from None
            self._known[snapshot.id, path] = known
        name, version, digest, tree = known
        chart = Chart(name, version, digest, True, partial(_open, snapshot, path))
        if path in snapshot.files:
            return chart
        if access is None or path not in tree.incomplete:
            tree, access = _ChartTree([path]), None
        if tree.problems:
            raise TerminalError(f"{spec_path}.dependencyUpdate: {tree.problems[0]}")
        # The bare digest is the key of a downloaded archive.
        key = f"{digest} {access.identity if access else 'packed'}"
        build = partial(self._build, snapshot, tree, access, spec_path)
        chart = replace(chart, open=partial(cached_archive, self._cache, key, build))
        if access and not self._built.get(key):
            async with chart.open():
                self._built[key] = True
        return chart

    async def _build(
        self,
        snapshot: Snapshot,
        tree: _ChartTree,
        access: DependencyAccess | None,
        spec_path: str,
        target: Path,
    ) -> None:
        """Package the chart, so that Helm only ever gets a complete archive.

        From a directory in a cache that is being wiped, Helm could load part of the chart and then
        delete the objects of the rest.
        """
        async with self._cache.scratch() as scratch, snapshot.open(*tree.directories) as root:
            copy = scratch / "source"
            files = await in_thread(_copy, snapshot, tree.directories, root, copy, spec_path)
            if access:
                flags = write_helm_config(scratch, tree.repositories, access)
                for directory in tree.incomplete:
                    await self._tools.fetch(scratch, copy / directory, flags, spec_path)
            archive = await self._tools.package(scratch, copy / tree.directories[0], spec_path)
            # Fetching replaces the archives in `charts`.
            fetched = {posixpath.join(directory, "charts") for directory in tree.incomplete}
            kept = [file for file in files if posixpath.dirname(file) not in fetched]
            await in_thread(_check_present, kept, copy)
            archive.replace(target)


async def signature(snapshot: Snapshot, path: str) -> bytes:
    """Read the `.prov` file beside an archive. Empty if there is none."""
    path = f"{clean_path(path, 'chart')}.prov"
    async with snapshot.open(path) as root:
        return await in_thread(_read, root / path)


@contextlib.asynccontextmanager
async def _open(snapshot: Snapshot, path: str) -> AsyncIterator[Path]:
    async with snapshot.open(path) as root:
        yield root / path


async def _inspect(
    snapshot: Snapshot, path: str, spec_path: str
) -> tuple[str, str, str, _ChartTree]:
    tree = _ChartTree()
    if path in snapshot.files:
        async with _open(snapshot, path) as archive:
            name, version = await in_thread(identify_archive, archive)
            return name, version, await in_thread(_file_digest, archive), tree
    if not _is_chart(snapshot, path):
        raise TerminalError(
            f"{spec_path}.chart: the source has no chart at {path[:200] or '.'}; "
            f"it has {choices(_charts_in(snapshot))}"
        )
    async with _open(snapshot, posixpath.join(path, "Chart.yaml")) as file:
        name, version = identify(await in_thread(_read, file))
    await _add_to_tree(snapshot, path, tree)
    return name, version, await in_thread(_digest, snapshot, tree.directories), tree


async def _add_to_tree(snapshot: Snapshot, directory: str, tree: _ChartTree) -> None:
    tree.directories.append(directory)
    if len(tree.directories) > _MAX_LOCAL_CHARTS:
        raise NotAChart(f"it has more than {_MAX_LOCAL_CHARTS} file:// dependencies")
    paths = [posixpath.join(directory, name) for name in _DEPENDENCY_FILES]
    async with snapshot.open(*paths) as root:
        lists = [read_metadata(await in_thread(_read, root / path), path) for path in paths]
    dependencies = [
        dependency
        for document in lists
        for listed in _values(document, "dependencies")
        for dependency in (listed if isinstance(listed, list) else ())
    ]
    names = {str(name) for each in dependencies for name in _values(each, "name")}
    tree.problems += [
        f"{name[:80]!r} in {paths[0]} is not a chart's name; correct it"
        for name in sorted(names)
        if not _NAME.fullmatch(name)
    ]
    for url in sorted({str(url) for each in dependencies for url in _values(each, "repository")}):
        if not url.startswith("file://"):
            tree.repositories.append(url)
        elif (local := _local(snapshot, directory, url)) is None:
            tree.problems.append(
                f"the dependency {url[:200]} of {paths[0]} is not a chart in the source; "
                "give a relative path that stays inside it"
            )
        elif local not in tree.directories:
            await _add_to_tree(snapshot, local, tree)
    if not all(_is_vendored(snapshot, directory, name) for name in names):
        tree.incomplete.append(directory)


def _values(mapping: Any, key: str) -> list[Any]:
    """Return the values of `key` in any capitalization, as Helm reads them."""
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
    pattern = re.compile(rf"{re.escape(name)}(-v?\d[^/]*)?(\.tgz|/Chart\.yaml)?")
    return any(pattern.fullmatch(path[len(charts) + 1 :]) for path in snapshot.under(charts))


def _charts_in(snapshot: Snapshot) -> list[str]:
    found = [p for p in snapshot.files if f"/{p}".endswith(("/Chart.yaml", ".tgz"))]
    found.sort(key=lambda path: (path.count("/"), path))
    return [path.removesuffix("Chart.yaml").rstrip("/") or "." for path in found]


def _files(snapshot: Snapshot, directories: list[str]) -> Mapping[str, str]:
    """Map each path as Helm sees it, following symlinks, to the real file."""
    files: dict[str, str] = {}
    steps = (step for directory in directories for step in _walk(snapshot, directory, ()))
    for count, (path, real) in enumerate(steps):
        if count >= MAX_CHART_FILES:
            raise NotAChart(f"it has more than {MAX_CHART_FILES} files")
        if real in snapshot.files:
            files[path] = real
    return files


def _walk(snapshot: Snapshot, link_path: str, above: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    directory = snapshot.resolve(link_path)
    if directory in above:
        raise NotAChart(f"the symlink {link_path[:200]} loops")
    for path in snapshot.under(directory):
        linked = posixpath.join(link_path, path[len(directory) :].lstrip("/"))
        yield linked, (real := snapshot.resolve(path))
        if real not in snapshot.files:
            yield from _walk(snapshot, linked, (*above, directory))


def _digest(snapshot: Snapshot, directories: list[str]) -> str:
    files = sorted(_files(snapshot, directories).items())
    text = "".join(f"{path}\0{snapshot.files[real]}\0" for path, real in files)
    text = f"{directories[0]}\0{text}"
    return f"sha256:{hashlib.sha256(text.encode(errors='surrogateescape')).hexdigest()}"


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _copy(
    snapshot: Snapshot, directories: list[str], root: Path, copy: Path, spec_path: str
) -> list[str]:
    """Copy the charts without symlinks, so that Helm cannot write outside the copy."""
    files = _files(snapshot, directories)
    if snapshot.size_of(list(files.values())) > MAX_CHART_BYTES:
        raise TerminalError(
            f"{spec_path}.chart: is larger than {MAX_CHART_BYTES} bytes; make it smaller"
        )
    for path, real in files.items():
        if len(data := (root / real).read_bytes()) != snapshot.size_of([real]):
            raise OSError(f"{real} is being written again")
        write_file(copy / path, data)
    return list(files)


def _check_present(files: list[str], copy: Path) -> None:
    """Raise OSError if a cache wipe has removed one of the files."""
    for file in files:
        (copy / file).stat()


def _read(path: Path) -> bytes:
    return read_start(path, MAX_METADATA_BYTES + 1) if path.is_file() else b""
