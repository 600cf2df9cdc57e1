"""Finds and packages a chart in a source: an archive, or a directory with its dependencies."""

import contextlib
import posixpath
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.kinds.helm.charts.chart import (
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
from sealane.kinds.helm.charts.dependencies import RELEVANT, ChartFiles, Dependencies, values_of
from sealane.kinds.helm.charts.packaging import ChartTools, DependencyAccess, write_helm_config
from sealane.kinds.helm.charts.review import (
    ChartTree,
    Review,
    remove_unused,
    review_archive,
    review_tree,
)
from sealane.kinds.helm.charts.source_files import (
    check_present,
    copy_files,
    directory_digest,
    file_digest,
    list_files,
    read_files,
)
from sealane.sources.cache import DiskCache, cache_error
from sealane.sources.snapshot import Snapshot, clean_path

_DEPENDENCY_FILES = ("Chart.yaml", "requirements.yaml", "Chart.lock", "requirements.lock")
_NAME = re.compile(r"\w[\w.+-]*")
_MAX_LOCAL_CHARTS = 100


class SourceCharts:
    def __init__(self, cache: DiskCache, tools: ChartTools) -> None:
        self._cache, self._tools = cache, tools
        self._known: LRUCache[tuple[str, str], tuple[str, str, str, ChartTree]] = LRUCache(16_384)
        self._reviews: LRUCache[str, Review] = LRUCache(16_384)
        self._built: LRUCache[str, bool] = LRUCache(16_384)

    async def check_subcharts(self, snapshot: Snapshot, path: str, spec_path: str) -> None:
        """Raise if the chart at `path`, as it is, holds a wrong version of a dependency."""
        path = snapshot.resolve(path)
        if problem := (await self._review(snapshot, path, spec_path)).problem:
            raise TerminalError(f"{spec_path}.chart: {problem}")

    async def find(
        self, snapshot: Snapshot, path: str, access: DependencyAccess | None, spec_path: str
    ) -> Chart:
        """Return the chart at `path`. With `access`, fetch its missing or outdated dependencies."""
        path = snapshot.resolve(clean_path(path, f"{spec_path}.chart"))
        name, version, digest, tree = await self._inspect(snapshot, path, spec_path)
        review = await self._review(snapshot, path, spec_path) if access else Review()
        if review.fetch_problem:
            raise TerminalError(f"{spec_path}.dependencyUpdate: {review.fetch_problem}")
        chart = Chart(name, version, digest, True, partial(_open, snapshot, path))
        if path in snapshot.files:
            return chart
        if not review.incomplete:
            tree, access = ChartTree([path]), None
        # The bare digest is the key of a downloaded archive.
        key = f"{digest} {access.identity if access else 'packed'}"
        build = partial(self._build, snapshot, tree, review.incomplete, access, spec_path)
        chart = replace(chart, open=partial(cached_archive, self._cache, key, build))
        if access and not self._built.get(key):
            async with chart.open():
                self._built[key] = True
        return chart

    async def files(self, snapshot: Snapshot, path: str, spec_path: str) -> list[str]:
        """Return the paths of a chart, its signature and its `file://` dependencies."""
        path = clean_path(path, f"{spec_path}.chart")
        *_, tree = await self._inspect(snapshot, snapshot.resolve(path), spec_path)
        return [path, f"{path}.prov", *tree.directories]

    async def _inspect(
        self, snapshot: Snapshot, path: str, spec_path: str
    ) -> tuple[str, str, str, ChartTree]:
        if (known := self._known.get((snapshot.id, path))) is None:
            with _naming(path, spec_path):
                known = self._known[snapshot.id, path] = await _inspect(snapshot, path, spec_path)
        return known

    async def _review(self, snapshot: Snapshot, path: str, spec_path: str) -> Review:
        *_, digest, tree = await self._inspect(snapshot, path, spec_path)
        if (review := self._reviews.get(digest)) is None:
            with _naming(path, spec_path):
                if path in snapshot.files:
                    async with _open(snapshot, path) as archive:
                        review = await in_thread(review_archive, archive)
                else:
                    files = await _relevant_files(snapshot, tree, spec_path)
                    review = await in_thread(review_tree, files, tree)
            self._reviews[digest] = review
        return review

    async def _build(
        self,
        snapshot: Snapshot,
        tree: ChartTree,
        incomplete: tuple[Dependencies, ...],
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
            files = await in_thread(copy_files, snapshot, tree.directories, root, copy, spec_path)
            removed: list[str] = []
            if access:
                flags = write_helm_config(scratch, tree.repositories, access)
                for each in incomplete:
                    await self._tools.fetch(scratch, copy / each.directory, flags, spec_path)
                    with _naming(each.directory, spec_path):
                        removed += await in_thread(remove_unused, each, copy, spec_path)
            archive = await self._tools.package(scratch, copy / tree.directories[0], spec_path)
            # Fetching replaces the archives in `charts`.
            fetched = {posixpath.join(each.directory, "charts") for each in incomplete}
            kept = [file for file in files if posixpath.dirname(file) not in fetched]
            kept = [file for file in kept if not file.startswith(tuple(removed))]
            await in_thread(check_present, kept, copy)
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


@contextlib.contextmanager
def _naming(path: str, spec_path: str) -> Iterator[None]:
    try:
        yield
    except NotAChart as cause:
        raise TerminalError(
            f"{spec_path}.chart: {path or '.'} is not a chart, since {cause}; correct it"
        ) from None


async def _relevant_files(snapshot: Snapshot, tree: ChartTree, spec_path: str) -> ChartFiles:
    listed = await in_thread(list_files, snapshot, tree.directories)
    files = {path: real for path, real in listed.items() if RELEVANT.fullmatch(path)}
    async with snapshot.open(*files.values()) as root:
        try:
            return ChartFiles(
                await in_thread(lambda: dict(read_files(snapshot, files, root, spec_path)))
            )
        except OSError as error:
            raise cache_error(error) from error


async def _inspect(
    snapshot: Snapshot, path: str, spec_path: str
) -> tuple[str, str, str, ChartTree]:
    tree = ChartTree()
    if path in snapshot.files:
        async with _open(snapshot, path) as archive:
            name, version = await in_thread(identify_archive, archive)
            return name, version, await in_thread(file_digest, archive), tree
    if not _is_chart(snapshot, path):
        raise TerminalError(
            f"{spec_path}.chart: the source has no chart at {path[:200] or '.'}; "
            f"it has {choices(_charts_in(snapshot))}"
        )
    async with _open(snapshot, posixpath.join(path, "Chart.yaml")) as file:
        name, version = identify(await in_thread(_read, file))
    await _add_to_tree(snapshot, path, tree)
    return name, version, await in_thread(directory_digest, snapshot, tree.directories), tree


async def _add_to_tree(snapshot: Snapshot, directory: str, tree: ChartTree) -> None:
    tree.directories.append(directory)
    if len(tree.directories) > _MAX_LOCAL_CHARTS:
        raise NotAChart(f"it has more than {_MAX_LOCAL_CHARTS} file:// dependencies")
    paths = [posixpath.join(directory, name) for name in _DEPENDENCY_FILES]
    async with snapshot.open(*paths) as root:
        lists = [read_metadata(await in_thread(_read, root / path), path) for path in paths]
    dependencies = [
        dependency
        for document in lists
        for listed in values_of(document, "dependencies")
        for dependency in (listed if isinstance(listed, list) else ())
    ]
    names = {str(name) for each in dependencies for name in values_of(each, "name")}
    tree.problems += [
        f"{name[:80]!r} in {paths[0]} is not a chart's name; correct it"
        for name in sorted(names)
        if not _NAME.fullmatch(name)
    ]
    for url in sorted({str(url) for each in dependencies for url in values_of(each, "repository")}):
        if not url.startswith("file://"):
            tree.repositories.append(url)
        elif (local := _local(snapshot, directory, url)) is None:
            tree.problems.append(
                f"the dependency {url[:200]} of {paths[0]} is not a chart in the source; "
                "give a relative path that stays inside it"
            )
        else:
            tree.local[directory, url] = local
            if local not in tree.directories:
                await _add_to_tree(snapshot, local, tree)
    tree.bottom_up.append(directory)


def _local(snapshot: Snapshot, directory: str, url: str) -> str | None:
    path = posixpath.join(directory, url.removeprefix("file://"))
    with contextlib.suppress(TerminalError):
        if not path.startswith("/") and _is_chart(snapshot, path := clean_path(path, "repository")):
            return path
    return None


def _is_chart(snapshot: Snapshot, directory: str) -> bool:
    return snapshot.resolve(posixpath.join(directory, "Chart.yaml")) in snapshot.files


def _charts_in(snapshot: Snapshot) -> list[str]:
    found = [p for p in snapshot.files if f"/{p}".endswith(("/Chart.yaml", ".tgz"))]
    found.sort(key=lambda path: (path.count("/"), path))
    return [path.removesuffix("Chart.yaml").rstrip("/") or "." for path in found]


def _read(path: Path) -> bytes:
    return read_start(path, MAX_METADATA_BYTES + 1) if path.is_file() else b""
