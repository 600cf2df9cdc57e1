"""A local directory used as a source, for `render`, `validate` and `diff --path`."""

import contextlib
import os
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path

from sealane.base import process
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import Snapshot
from sealane.sources.snapshot_index import FileIndex


class WorkingCopy(Snapshot):
    """A snapshot of a directory's current files, committed or not. They are read in place."""

    def __init__(self, root: Path, cache: DiskCache, excluded: Collection[str] = ()) -> None:
        self.root = root
        super().__init__(str(root), _index(root, excluded), cache, _unpack_nothing)

    @contextlib.asynccontextmanager
    async def open(self, *paths: str) -> AsyncIterator[Path]:
        yield self.root


def checkout_of(path: Path) -> Path | None:
    """Return the root of the git checkout that contains a file or directory."""
    real = path.resolve()
    return next((each for each in (real, *real.parents) if (each / ".git").exists()), None)


async def ignored_in(root: Path) -> set[str]:
    """Return the files and directories that git ignores, relative to `root`."""
    if checkout_of(root) is None:
        return set()
    argv = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    done = await process.run(argv, env=os.environ, timeout=60, cwd=root)
    return {os.fsdecode(path).rstrip("/") for path in done.stdout.split(b"\0") if path}


async def _unpack_nothing(paths: Sequence[str], destination: Path) -> None:
    """Do nothing, since the files are already on disk."""


def _index(root: Path, excluded: Collection[str]) -> FileIndex:
    files, sizes, links, pending = {}, {}, {}, [""]
    while pending:
        prefix = pending.pop()
        try:
            entries = list(os.scandir(root / prefix))
        except PermissionError:
            # Index a placeholder file, so that only a render that needs this directory fails.
            files[f"{prefix}unreadable.yaml"] = prefix
            continue
        for entry in (each for each in entries if each.name.lower() != ".git"):
            if (path := prefix + entry.name) in excluded:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{path}/")
            elif entry.is_symlink():
                links[path] = str(Path(entry.path).readlink())
            if path in links or entry.is_file():
                files[path] = f"{root}/{path}"
                with contextlib.suppress(OSError):
                    sizes[path] = entry.stat(follow_symlinks=False).st_size
    return FileIndex(files, dict.fromkeys(files, 0) | sizes, links)
