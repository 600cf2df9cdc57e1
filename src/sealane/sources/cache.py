"""A size-limited disk cache of directories, each of which can be rebuilt."""

import asyncio
import contextlib
import fcntl
import itertools
import os
import re
import secrets
import threading
import weakref
from collections import OrderedDict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from sealane.base.aio import in_thread
from sealane.base.files import private_dir, remove
from sealane.sources.errors import SourceUnavailable

MAX_ENTRIES = 4096
_BLOCK = 4096
_PROCESS_DIR = re.compile(r"sources-[0-9a-f]{12}")


@dataclass
class CacheEntry:
    """A cached directory. Files may be deleted from outside, so users check for what they need."""

    path: Path
    size: int = 0
    """Its bytes on disk. Whoever writes to the directory updates this."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while writing."""
    users: int = 0


class DiskCache:
    """Evicts the least recently used entries beyond `max_bytes`, but never one in use.

    Each process works in a directory of its own under the root, and holds a lock on it. It deletes
    unlocked ones, so it never reads what a dead process left half-written.
    """

    def __init__(self, root: Path, *, max_bytes: int = 2 * 1024**3) -> None:
        self._dir = _ProcessDir(root.absolute())
        self._max_bytes = max_bytes
        self._entries: OrderedDict[str, CacheEntry] = OrderedDict()
        self._numbers = itertools.count()

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self._entries.values())

    @contextlib.asynccontextmanager
    async def hold(self, key: str) -> AsyncIterator[CacheEntry]:
        """Yields the entry for a key. It is empty if it is new, was evicted or was deleted."""
        entry = self._entries.get(key) or CacheEntry(self._new_path("entry"))
        self._entries[key] = entry
        entry.users += 1
        try:
            if not entry.path.is_dir() and await in_thread(self._dir.make, entry.path):
                entry.size = 0
            yield entry
        finally:
            entry.users -= 1
            self._entries.move_to_end(key)
            if evicted := self._evict():
                await in_thread(_discard, *evicted)

    @contextlib.asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """Yields a private temporary directory. After a crash, the next process deletes it."""
        path = self._new_path("scratch")
        try:
            await in_thread(self._dir.make, path)
            yield path
        finally:
            await in_thread(_discard, path)

    def _new_path(self, kind: str) -> Path:
        return self._dir.path / f"{kind}-{next(self._numbers)}"

    def _evict(self) -> list[Path]:
        excess = self.size - self._max_bytes
        evicted = []
        for key, entry in list(self._entries.items()):
            if excess <= 0 and len(self._entries) <= MAX_ENTRIES:
                break
            if not entry.users:
                del self._entries[key]
                excess -= entry.size
                evicted.append(entry.path)
        return evicted


def size_on_disk(size: int) -> int:
    return (size // _BLOCK + 1) * _BLOCK


def cache_error(error: OSError) -> SourceUnavailable:
    return SourceUnavailable(
        f"cannot write to the source cache: {error}; check its free space and permissions"
    )


class _ProcessDir:
    """This process's directory in the cache. It is created and locked again if it is deleted."""

    def __init__(self, root: Path) -> None:
        self.path = root / f"sources-{secrets.token_hex(6)}"
        self._mutex = threading.Lock()
        self._locked: list[int] = []
        weakref.finalize(self, _close, self._locked)

    def make(self, directory: Path) -> bool:
        """Creates a subdirectory if need be, and returns whether it is new."""
        with self._mutex:
            for retries in reversed(range(10)):
                try:
                    self._create_and_lock()
                    if directory.is_dir():
                        return False
                    directory.mkdir(mode=0o700, exist_ok=True)
                    break
                except OSError as error:
                    if not retries:
                        raise cache_error(error) from error
            return True

    def _create_and_lock(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if self._locked and os.path.samestat(os.fstat(self._locked[0]), self.path.stat()):
                return
        _close(self._locked)
        self._locked.append(os.open(private_dir(self.path), os.O_RDONLY))
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(self._locked[0], fcntl.LOCK_SH)
        for other in self.path.parent.iterdir():
            if other != self.path and _PROCESS_DIR.fullmatch(other.name):
                _remove_if_abandoned(other)


def _remove_if_abandoned(path: Path) -> None:
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            remove(path)
        finally:
            os.close(descriptor)


def _close(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())


def _discard(*paths: Path) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            remove(path)
