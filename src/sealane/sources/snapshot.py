"""An immutable tree of files, which can be hashed without a disk and unpacked on demand."""

import contextlib
import hashlib
import os
import posixpath
from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from cachetools import LRUCache

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError, TransientError
from sealane.sources.cache import CacheEntry, DiskCache, cache_error, size_on_disk
from sealane.sources.snapshot_index import FileIndex

MAX_OPEN_BYTES = 2 * 1024**3
SMALL_TREE_FILES = 2000
SMALL_TREE_BYTES = 32 * 1024**2
FEW_FILES = 100
"""Up to this many files, working in the event loop is quicker than starting a thread."""
_PREFETCH_FILES, _PREFETCH_BYTES = 256, 16 * 1024

Unpack = Callable[[Sequence[str], Path], Awaitable[None]]
"""Writes these regular files under a directory, as `write_file` does. The caller makes symlinks."""


def clean_path(path: str, field: str) -> str:
    """Normalizes a path relative to the snapshot's root. The root is the empty string."""
    cleaned = posixpath.normpath(path.lstrip("/"))
    if cleaned.partition("/")[0] == ".." or "\0" in cleaned:
        raise TerminalError(f"{field}: {path[:200]!r} leaves the source; give a path inside it")
    return "" if cleaned == "." else cleaned


class Snapshot:
    """`id` is a hash of the content, so snapshots with the same id share one unpacked tree."""

    def __init__(self, id: str, index: FileIndex, cache: DiskCache, unpack: Unpack) -> None:
        self.id = id
        self.files: Mapping[str, str] = MappingProxyType(index.files)
        self.index = index
        self._cache = cache
        self.unpack = unpack
        self._digests: LRUCache[tuple[str, ...], str] = LRUCache(4096)

    def digest(self, patterns: Sequence[str] = ()) -> str:
        """Hashes the files that match any glob, and the targets of their symlinks.

        With no globs, it hashes every file. A glob that names a directory matches all under it.
        """
        key = tuple(patterns)
        if (digest := self._digests.get(key)) is None:
            globs = (clean_path(pattern, "pattern") for pattern in key)
            matches = {path for glob in globs for path in self.index.matching(glob)}
            digest = _hash(self.files, sorted(matches) if key else self.index.paths)
            self._digests[key] = digest
        return digest

    def under(self, directory: str) -> list[str]:
        """Returns the sorted paths below a directory. It follows no symlink: `resolve` first."""
        return self.index.under(clean_path(directory, "path"))

    def named(self, directory: str, names: list[str]) -> list[str]:
        """Returns the paths below a directory that a glob's segments match. It follows no link."""
        return self.index.named(directory, names)

    def without(self, paths: Collection[str]) -> "Snapshot":
        index = self.index
        files = {path: id for path, id in index.files.items() if path not in paths}
        links = {path: target for path, target in index.links.items() if path in files}
        kept = FileIndex(files, {path: index.sizes[path] for path in files}, links)
        return Snapshot(_hash(files, kept.paths), kept, self._cache, self.unpack)

    def size_of(self, files: Collection[str]) -> int:
        return sum(self.index.sizes[file] for file in files)

    def resolve(self, path: str) -> str:
        """Follows the symlinks in a path, whether or not the result exists."""
        resolved = self.index.follow(clean_path(path, "path"))
        if resolved.target is None:
            raise _bad_link(resolved.links[0], "leaves the source" if resolved.escapes else "loops")
        return resolved.target

    @contextlib.asynccontextmanager
    async def open(self, *paths: str) -> AsyncIterator[Path]:
        """Unpacks these paths, or all, and yields the root. It is shared, so never write there.

        A path that the snapshot does not have is simply absent.
        """
        requested, links = [clean_path(path, "path") for path in paths] or [""], self.index.links
        few = len(requested) <= FEW_FILES and all(
            p in self.files and p not in links for p in requested
        )
        wanted = self._select(requested) if few else await in_thread(self._select, requested)
        async with self._cache.hold(f"tree {self.id}") as tree:
            await self._ensure_unpacked(tree, wanted)
            yield tree.path

    def _select(self, paths: list[str]) -> list[str]:
        selected, escaping = self.index.select(paths)
        if escaping:
            raise _bad_link(min(escaping), "leaves the source")
        if self.size_of(selected) > MAX_OPEN_BYTES:
            raise TerminalError(
                f"the files to unpack are larger than {MAX_OPEN_BYTES} bytes;"
                " move large files out of the source"
            )
        return sorted(selected)

    async def _ensure_unpacked(self, tree: CacheEntry, wanted: list[str]) -> None:
        """Unpacks what is missing. It checks the disk, because any file may have been deleted."""
        if await self._has(tree, wanted):
            return
        failure = OSError("files vanish as they are written")
        async with tree.lock:
            if await self._has(tree, wanted):
                return
            # Only the first try prefetches, so that an unwanted file cannot fail the caller.
            for paths in (self._with_prefetch(wanted), wanted, wanted):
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
        raise cache_error(failure)

    async def _has(self, tree: CacheEntry, paths: list[str]) -> bool:
        if len(paths) <= FEW_FILES:
            return not self._missing(tree.path, paths)
        return not await in_thread(self._missing, tree.path, paths)

    def _with_prefetch(self, wanted: list[str]) -> list[str]:
        """Adds small nearby files that may be requested next, as each unpack starts a process."""
        index = self.index
        if len(index.paths) <= SMALL_TREE_FILES and index.size <= SMALL_TREE_BYTES:
            return index.paths
        start = bisect_left(index.paths, wanted[0]) // _PREFETCH_FILES * _PREFETCH_FILES
        near = index.paths[start : start + _PREFETCH_FILES]
        small = (p for p in near if p not in index.links and index.sizes[p] <= _PREFETCH_BYTES)
        return sorted({*wanted, *small})

    async def _add(self, tree: CacheEntry, paths: list[str]) -> None:
        index = self.index
        added = sum(size_on_disk(index.sizes[path]) for path in paths)
        tree.size = min(tree.size + added, index.size + len(index.paths) * size_on_disk(0))
        if files := [path for path in paths if path not in index.links]:
            await self.unpack(files, tree.path)
        if links := [path for path in paths if path in index.links]:
            await in_thread(self._link, tree.path, links)

    def _missing(self, root: Path, paths: list[str]) -> list[str]:
        """Returns the absent or half-written paths. Symlinks that escape or loop are skipped."""
        index, missing = self.index, []
        for path in paths:
            if path in index.links and index.follow(path).target is None:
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
            traversed = self.index.follow(link).traversed_dirs
            for directory in filter(self.index.is_directory, traversed):
                (root / directory).mkdir(parents=True, exist_ok=True)
            (root / link).parent.mkdir(parents=True, exist_ok=True)
            (root / link).symlink_to(self.index.links[link])


def snapshot_of(cache: DiskCache, files: Mapping[str, bytes]) -> Snapshot:
    """Builds a snapshot from files in memory."""
    contents = {clean_path(path, "file name"): data for path, data in files.items()}
    ids = {path: hashlib.sha256(data).hexdigest() for path, data in contents.items()}
    index = FileIndex(ids, {path: len(data) for path, data in contents.items()}, links={})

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


def _bad_link(link: str, problem: str) -> TerminalError:
    return TerminalError(f"the symlink {link!r} {problem}; point it at a file inside, or remove it")
