"""Each Stack's working copy: its source, and the dependencies installed in it.

A working copy is a cache. It is kept between runs so that only changed files are copied and
nothing is installed twice, and it can vanish at any time.
"""

import asyncio
import contextlib
import errno
import fcntl
import json
import os
import shutil
import stat
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.files import private_dir, remove, write_private
from sealane.kinds.pulumi.cli.dependencies import with_parents

MAX_BYTES = 16 * 1024**3


@dataclass
class _Metadata:
    files: dict[str, list[str | int]] = field(default_factory=dict)
    """For each source file: its id in the source, then its size and change time in this copy."""
    stamp: str = ""
    installed: list[str] = field(default_factory=list)
    installed_bytes: int = 0
    project_file: str = ""
    """Set once a run has finished preparing this copy."""
    target: str = ""
    sealed: Json = field(default_factory=dict)
    """The cached ciphertext of the secret config. See `prepare`."""


class Workspace:
    """One Stack's working copy. Its methods block, so call them in a thread."""

    def __init__(self, home: Path) -> None:
        self.home, self.tree = home, home / "tree"
        self.scratch = home / "run"
        """A folder that is deleted after each run."""
        try:
            self.metadata = _Metadata(**json.loads((home / "notes.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            self.metadata = _Metadata()

    def save(self) -> None:
        write_private(self.home / "notes.json", json.dumps(vars(self.metadata)))
        source_bytes = sum(int(entry[1]) + 4096 for entry in self.metadata.files.values())
        write_private(self.home / "size", str(self.metadata.installed_bytes + source_bytes))

    def sync(self, files: Mapping[str, str], source: Path, stamp: str) -> bool:
        """Make the tree match the source, keeping installed files. Return whether to install."""
        metadata = self.metadata
        installed = set(metadata.installed)
        intact = all(os.path.lexists(self.tree / path) for path in installed)
        displaced = any(path in installed for file in files for path in with_parents(file))
        if metadata.stamp != stamp or displaced or not intact:
            metadata.stamp, metadata.installed, metadata.installed_bytes = "", [], 0
            installed.clear()
        metadata.project_file = metadata.target = ""
        self.save()
        private_dir(self.tree)
        current = {}
        for path, tracked in self._entries(files):
            if tracked and metadata.files.get(path) == self._describe(path, files[path]):
                current[path] = metadata.files[path]
            elif path not in installed:
                remove(self.tree / path)
        for path in files.keys() - current.keys():
            self._copy(source / path, self.tree / path)
            current[path] = self._describe(path, files[path])
        metadata.files = current
        return metadata.stamp != stamp

    def record_install(self, stamp: str) -> None:
        """Record every file that is not from the source as installed, so that syncs keep it."""
        metadata = self.metadata
        metadata.stamp = stamp
        metadata.installed = [
            path for path, tracked in self._entries(metadata.files) if not tracked
        ]
        metadata.installed_bytes = sum(_size(self.tree / path) for path in metadata.installed)
        self.save()

    def is_prepared_for(self, target: str) -> bool:
        """Whether this copy is from a run against the target, with its dependencies intact."""
        paths = [self.metadata.project_file, *self.metadata.installed]
        return self.metadata.target == target and all((self.tree / path).exists() for path in paths)

    def _entries(self, files: Mapping[str, object]) -> Iterator[tuple[str, bool]]:
        """Yield each path, and whether it is from the source. Do not descend into other folders."""
        directories = {parent for file in files for parent in with_parents(file)} - files.keys()
        queue = [""]
        for directory in queue:
            for entry in list(os.scandir(self.tree / directory)):
                path, is_directory = directory + entry.name, entry.is_dir(follow_symlinks=False)
                if is_directory and path in directories:
                    queue.append(f"{path}/")
                else:
                    yield path, path in files and not is_directory

    def _describe(self, path: str, id: str) -> list[str | int]:
        found = os.lstat(f"{self.tree}/{path}")
        return [id, found.st_size, found.st_ctime_ns]

    @staticmethod
    def _copy(source: Path, destination: Path) -> None:
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination, follow_symlinks=False)
        mode = source.lstat().st_mode
        if stat.S_ISREG(mode) and mode & stat.S_IXUSR:
            destination.chmod(0o755)


class Workspaces:
    """All working copies. Above `max_bytes`, the least recently used ones are deleted."""

    def __init__(self, root: Path, max_bytes: int = MAX_BYTES) -> None:
        self._root, self._max_bytes = root, max_bytes
        self._sizes: dict[str, int] | None = None
        self._held: set[str] = set()

    def peek(self, name: str) -> Workspace:
        return Workspace(self._root / name)

    @contextlib.asynccontextmanager
    async def hold(
        self, name: str, check: Callable[[], None] = lambda: None
    ) -> AsyncIterator[Workspace]:
        """Lock a working copy. If another process has it, wait until free or `check` raises."""
        self._held.add(name)
        home = private_dir(self._root) / name
        try:
            async with _lock_directory(home, check):
                try:
                    yield await in_thread(self._enter, home)
                except OSError as error:
                    # This copy may be what fills the disk, and a sync cannot shrink it without a
                    # write.
                    if error.errno in (errno.ENOSPC, errno.EDQUOT):
                        await in_thread(_discard, home)
                    raise
                finally:
                    await in_thread(_discard, home / "run")
        finally:
            self._held.discard(name)
            await self._trim(name)

    async def drop(self, name: str) -> None:
        if self._sizes:
            self._sizes.pop(name, None)
        await in_thread(_discard, self._root / name)

    def _enter(self, home: Path) -> Workspace:
        remove(home / "run")
        private_dir(home / "run")
        return Workspace(home)

    async def _trim(self, used: str) -> None:
        if self._sizes is None:
            self._sizes = await in_thread(self._read_sizes)
        sizes = self._sizes
        sizes.pop(used, None)
        sizes[used] = _recorded_size(self._root / used)
        for name in list(sizes)[:-1]:
            if sum(sizes.values()) <= self._max_bytes:
                break
            if name not in self._held and name in sizes:
                # Rename it first, so that a run that starts meanwhile never finds it half deleted.
                with contextlib.suppress(OSError):
                    (self._root / name).rename(self._root / f"{name}.old")
                del sizes[name]
                await in_thread(_discard, self._root / f"{name}.old")

    def _read_sizes(self) -> dict[str, int]:
        with contextlib.suppress(OSError):
            homes = sorted(self._root.iterdir(), key=lambda home: home.stat().st_mtime)
            return {home.name: _recorded_size(home) for home in homes}
        return {}


@contextlib.asynccontextmanager
async def _lock_directory(home: Path, check: Callable[[], None]) -> AsyncIterator[None]:
    """Lock across processes, because `sealane diff` may share its cache with an operator."""
    descriptor = os.open(private_dir(home), os.O_RDONLY)
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            check()
            await asyncio.sleep(0.2)
        yield
    finally:
        os.close(descriptor)


def _size(path: Path) -> int:
    below = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    return sum(file.lstat().st_blocks * 512 for file in (path, *below))


def _recorded_size(home: Path) -> int:
    try:
        return int((home / "size").read_text())
    except (OSError, ValueError):
        return 0


def _discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        remove(path)
