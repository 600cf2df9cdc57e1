"""A directory on disk as a source, for the commands that work offline."""

import contextlib
import os
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path

from sealane.base import process
from sealane.sources.cache import Cache
from sealane.sources.snapshot import Snapshot
from sealane.sources.snapshot_index import Index


class WorkingCopy(Snapshot):
    """The files as they are now, committed or not. They are read in place."""

    def __init__(self, root: Path, cache: Cache, without: Collection[str] = ()) -> None:
        self.root = root
        super().__init__(str(root), _index(root, without), cache, _already_there)

    @contextlib.asynccontextmanager
    async def open(self, *paths: str) -> AsyncIterator[Path]:
        yield self.root


def checkout_of(path: Path) -> Path | None:
    """The top of the git checkout that holds a file or directory."""
    real = path.resolve()
    return next((each for each in (real, *real.parents) if (each / ".git").exists()), None)


async def ignored_in(root: Path) -> set[str]:
    """The files and directories that git would leave out of a commit."""
    if checkout_of(root) is None:
        return set()
    argv = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    done = await process.run(argv, env=os.environ, timeout=60, cwd=root)
    return {os.fsdecode(path).rstrip("/") for path in done.stdout.split(b"\0") if path}


async def _already_there(paths: Sequence[str], destination: Path) -> None:
    """Nothing needs unpacking."""


def _index(root: Path, without: Collection[str]) -> Index:
    files, sizes, links, ahead = {}, {}, {}, [""]
    while ahead:
        prefix = ahead.pop()
        try:
            entries = list(os.scandir(root / prefix))
        except PermissionError:
            # Stands as a file, so that it is an error only for a set that would read it.
            files[f"{prefix}unreadable.yaml"] = prefix
            continue
        for entry in (each for each in entries if each.name.lower() != ".git"):
            if (path := prefix + entry.name) in without:
                continue
            if entry.is_dir(follow_symlinks=False):
                ahead.append(f"{path}/")
            elif entry.is_symlink():
                links[path] = str(Path(entry.path).readlink())
            if path in links or entry.is_file():
                files[path] = f"{root}/{path}"
                with contextlib.suppress(OSError):
                    sizes[path] = entry.stat(follow_symlinks=False).st_size
    return Index(files, dict.fromkeys(files, 0) | sizes, links)
