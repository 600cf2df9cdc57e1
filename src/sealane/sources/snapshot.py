"""An immutable tree of files, which can be hashed without a disk and unpacked on demand."""

import contextlib
import hashlib
import os
import posixpath
from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from sealane.base.aio import Recent, in_thread
from sealane.base.errors import TerminalError, TransientError
from sealane.sources.cache import Cache, Entry, size_on_disk, unusable
from sealane.sources.snapshot_index import Index

MAX_OPEN_BYTES = 2 * 1024**3
SMALL_TREE_FILES = 2000
SMALL_TREE_BYTES = 32 * 1024**2
FEW_FILES = 100
"""Work on no more than these takes less time than handing it to a thread."""
_NEIGHBOURS, _NEIGHBOUR_BYTES = 256, 16 * 1024

Unpack = Callable[[Sequence[str], Path], Awaitable[None]]
"""Writes these regular files under a directory, as `write_file` does. Links are made for it."""


def clean_path(path: str, field: str) -> str:
    """A normalised path from the root of a snapshot, which itself is the empty string."""
    cleaned = posixpath.normpath(path.lstrip("/"))
    if cleaned.partition("/")[0] == ".." or "\0" in cleaned:
        raise TerminalError(f"{field}: {path[:200]!r} leaves the source; give a path inside it")
    return "" if cleaned == "." else cleaned


class Snapshot:
    """`id` names the content, so snapshots with the same id share one unpacked tree."""

    def __init__(self, id: str, index: Index, cache: Cache, unpack: Unpack) -> None:
        self.id = id
        self.files: Mapping[str, str] = MappingProxyType(index.files)
        self._index = index
        self._cache = cache
        self._unpack = unpack
        self._digests: Recent[tuple[str, ...], str] = Recent(4096)

    def digest(self, patterns: Sequence[str] = ()) -> str:
        """A hash of the files that match any glob, and of what their links lead to.

        With no globs, that is every file. A glob that names a directory takes all under it.
        """
        key = tuple(patterns)
        if (digest := self._digests.get(key)) is None:
            globs = (clean_path(pattern, "pattern") for pattern in key)
            matches = {path for glob in globs for path in self._index.matching(glob)}
            digest = _hash(self.files, sorted(matches) if key else self._index.paths)
            self._digests.put(key, digest)
        return digest

    def under(self, directory: str) -> list[str]:
        """The sorted paths below a directory. For one behind a link, `resolve` it first."""
        return self._index.under(clean_path(directory, "path"))

    def size_of(self, files: Collection[str]) -> int:
        return sum(self._index.sizes[file] for file in files)

    def resolve(self, path: str) -> str:
        """The path with its links followed, whether or not anything is there."""
        route = self._index.follow(clean_path(path, "path"))
        if route.end is None:
            raise _bad_link(route.links[0], "leaves the source" if route.escapes else "loops")
        return route.end

    @contextlib.asynccontextmanager
    async def open(self, *paths: str) -> AsyncIterator[Path]:
        """The root of the shared tree, with at least these paths, or all, in it. Never write there.

        A path that the snapshot does not have is simply absent.
        """
        asked, links = [clean_path(path, "path") for path in paths] or [""], self._index.links
        few = len(asked) <= FEW_FILES and all(p in self.files and p not in links for p in asked)
        wanted = self._wanted(asked) if few else await in_thread(self._wanted, asked)
        async with self._cache.hold(f"tree {self.id}") as tree:
            await self._complete(tree, wanted)
            yield tree.path

    def _wanted(self, paths: list[str]) -> list[str]:
        selection = self._index.select(paths)
        if selection.escaping:
            raise _bad_link(min(selection.escaping), "leaves the source")
        if self.size_of(selection.paths) > MAX_OPEN_BYTES:
            raise TerminalError(
                f"the files to unpack are larger than {MAX_OPEN_BYTES} bytes;"
                " move large files out of the source"
            )
        return sorted(selection.paths)

    async def _complete(self, tree: Entry, wanted: list[str]) -> None:
        """Asks the disk, not a record, what is there, since a wipe may stop anywhere."""
        if await self._has(tree, wanted):
            return
        failure = OSError("files vanish as they are written")
        async with tree.lock:
            if await self._has(tree, wanted):
                return
            # Only at first, since a neighbour that cannot be written is not the caller's trouble.
            for paths in (self._with_neighbours(wanted), wanted, wanted):
                missing = await in_thread(self._missing, tree.path, paths)
                try:
                    await self._add(tree, missing)
                except OSError as error:
                    failure = error
                except TransientError:
                    if paths == wanted:
                        raise
                if await self._has(tree, wanted):
                    return
        raise unusable(failure)

    async def _has(self, tree: Entry, paths: list[str]) -> bool:
        if len(paths) <= FEW_FILES:
            return not self._missing(tree.path, paths)
        return not await in_thread(self._missing, tree.path, paths)

    def _with_neighbours(self, wanted: list[str]) -> list[str]:
        """Each unpacking starts a process, so it also serves those who are likely to ask next."""
        index = self._index
        if len(index.paths) <= SMALL_TREE_FILES and index.size <= SMALL_TREE_BYTES:
            return index.paths
        start = bisect_left(index.paths, wanted[0]) // _NEIGHBOURS * _NEIGHBOURS
        near = (
            path for path in index.paths[start : start + _NEIGHBOURS] if path not in index.links
        )
        return sorted({*wanted, *(path for path in near if index.sizes[path] <= _NEIGHBOUR_BYTES)})

    async def _add(self, tree: Entry, paths: list[str]) -> None:
        index = self._index
        added = sum(size_on_disk(index.sizes[path]) for path in paths)
        tree.size = min(tree.size + added, index.size + len(index.paths) * size_on_disk(0))
        if files := [path for path in paths if path not in index.links]:
            await self._unpack(files, tree.path)
        if links := [path for path in paths if path in index.links]:
            await in_thread(self._link, tree.path, links)

    def _missing(self, root: Path, paths: list[str]) -> list[str]:
        """Those that are absent or half-written. Links that lead nowhere safe are never made."""
        index, missing = self._index, []
        for path in paths:
            if path in index.links and index.follow(path).end is None:
                continue
            try:
                size = os.lstat(f"{root}/{path}").st_size
            except OSError:
                size = None
            if size is None or (size != index.sizes[path] and path not in index.links):
                missing.append(path)
        return missing

    def _link(self, root: Path, links: list[str]) -> None:
        for link in links:
            for directory in filter(self._index.is_directory, self._index.follow(link).detours):
                (root / directory).mkdir(parents=True, exist_ok=True)
            (root / link).parent.mkdir(parents=True, exist_ok=True)
            (root / link).symlink_to(self._index.links[link])


def snapshot_of(cache: Cache, files: Mapping[str, bytes]) -> Snapshot:
    """A snapshot of files that are held in memory."""
    contents = {clean_path(path, "file name"): data for path, data in files.items()}
    ids = {path: hashlib.sha256(data).hexdigest() for path, data in contents.items()}
    index = Index(ids, {path: len(data) for path, data in contents.items()}, links={})

    def write(paths: Sequence[str], destination: Path) -> None:
        for path in paths:
            write_file(destination / path, contents[path])

    async def unpack(paths: Sequence[str], destination: Path) -> None:
        await in_thread(write, paths, destination)

    return Snapshot(_hash(ids, index.paths), index, cache, unpack)


def write_file(path: Path, data: bytes | memoryview, *, executable: bool = False) -> None:
    """Writes one file of a tree, with the directories above it."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    mode = 0o755 if executable else 0o644
    try:
        descriptor = os.open(path, flags, mode)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, flags, mode)
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)


def _hash(files: Mapping[str, str], paths: Collection[str]) -> str:
    text = "".join([f"{path}\0{files[path]}\0" for path in paths])
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def _bad_link(link: str, fault: str) -> TerminalError:
    return TerminalError(f"the symlink {link!r} {fault}; point it at a file inside, or remove it")
