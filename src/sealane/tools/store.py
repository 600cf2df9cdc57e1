"""The directory of installed programs. An entry is either complete or absent."""

import asyncio
import contextlib
import fcntl
import os
import re
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from sealane.base.errors import TransientError
from sealane.base.files import remove


class ToolUnavailable(TransientError):
    default_reason = "ToolUnavailable"


def without_credentials(text: str) -> str:
    """Removes passwords and conda tokens from the URLs in a message."""
    return re.sub(r"/t/[^/\s]+/", "/t/***/", re.sub(r"://[^/\s]*@", "://", text))


@dataclass(frozen=True)
class Recipe:
    key: str
    """The name of the entry's directory. It must change whenever the content would."""
    title: str
    files: tuple[str, ...]
    """The entry is installed when it has all of these."""
    fill: Callable[[Path, Path], Awaitable[None]]
    """Installs into the first directory. The second is for temporary files."""


class ToolStore:
    def __init__(self, root: Path, progress: Callable[[str], None]) -> None:
        self.root = root
        self._progress = progress

    def has(self, recipe: Recipe) -> bool:
        return not _missing(self.root / recipe.key, recipe)

    async def ensure(self, recipe: Recipe) -> Path:
        """Returns the entry's directory. Installs it first, unless another process does so."""
        try:
            if not self.has(recipe):
                async with self._locked(recipe):
                    if not self.has(recipe):
                        await self._install(recipe)
        except OSError as error:
            raise ToolUnavailable(
                f"cannot install {recipe.title} in {self.root}: {error}. "
                "Set SEALANE_CACHE_DIR to a writable directory with free space"
            ) from error
        return self.root / recipe.key

    async def _install(self, recipe: Recipe) -> None:
        self._progress(f"Installing {recipe.title}")
        staging = self.root / ".staging" / recipe.key
        remove(staging)  # A killed install may have left it.
        staging.mkdir(parents=True)
        try:
            # A new name each time: the compilers of a killed build may still write to the old one.
            scratch = Path(tempfile.mkdtemp(dir=staging))
            entry = scratch / "entry"
            (entry / "bin").mkdir(parents=True)
            await recipe.fill(entry, scratch)
            if missing := _missing(entry, recipe):
                raise ToolUnavailable(
                    f"the download of {recipe.title} lacks {missing[0]}: check the mirror"
                )
            await asyncio.to_thread(_flush, entry)
            remove(self.root / recipe.key)
            entry.rename(self.root / recipe.key)
        finally:
            with contextlib.suppress(OSError):
                remove(staging)
        self._progress(f"Installed {recipe.title}")

    @contextlib.asynccontextmanager
    async def _locked(self, recipe: Recipe) -> AsyncIterator[None]:
        """Locks the entry. The kernel unlocks it if the holder dies, so no lock is ever stale."""
        locks = self.root / ".locks"
        locks.mkdir(parents=True, exist_ok=True)
        with (locks / recipe.key).open("a") as file:
            if not _try_lock(file.fileno()):
                self._progress(f"Waiting for another process to install {recipe.title}")
                while not _try_lock(file.fileno()):
                    await asyncio.sleep(0.1)
            yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _missing(directory: Path, recipe: Recipe) -> list[str]:
    return [name for name in recipe.files if not os.access(directory / name, os.F_OK)]


def _flush(entry: Path) -> None:
    """Syncs the programs to disk, or a power cut could leave them empty after the rename."""
    for path in (entry / "bin").iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
