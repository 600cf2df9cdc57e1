"""Reads a commit and its submodules as one tree, and unpacks files from it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sealane.base.errors import TerminalError, TransientError
from sealane.sources.git.remote import Remote
from sealane.sources.git.repository import BareClone, CloneCache
from sealane.sources.git.tree import CommitTree, read_tree, submodule_urls, write_files
from sealane.sources.snapshot_index import MAX_FILES, FileIndex

MAX_SUBMODULES = 200
_MAX_ORIGINS = 4
_REFETCH_TIMEOUT = 300


@dataclass(frozen=True)
class RepoCommit:
    """The commit of the top repository or of a submodule. It is shared, so it has no Remote."""

    commit: str
    prefix: str = ""
    url: str = field(default="", repr=False)
    """The URL in `.gitmodules`, which may be relative to the parent's, or hold a password."""
    parent: int = 0
    """The parent's index in the list of parts."""


Origin = tuple[tuple[RepoCommit, Remote], ...]


def origin_of(remote: Remote, parts: Sequence[RepoCommit]) -> Origin:
    """Pairs each part with the remote through which this caller would read it."""
    remotes = [remote]
    for part in parts[1:]:
        remotes.append(_submodule(remotes[part.parent], part))
    return tuple(zip(parts, remotes, strict=True))


async def read_content(
    repositories: CloneCache, remote: Remote, commit: str, submodules: bool, timeout: float
) -> tuple[CommitTree, list[RepoCommit]]:
    async def read(part: RepoCommit, repository: BareClone) -> tuple[CommitTree, dict[str, str]]:
        tree = await read_tree(repository, part.commit, part.prefix)
        wanted = submodules and tree.submodules
        return tree, await submodule_urls(repository, tree, part.prefix) if wanted else {}

    merged, parts, remotes = CommitTree(""), [RepoCommit(commit)], [remote]
    for index, part in enumerate(parts):  # The list grows as submodules are found.
        tree, urls = await repositories.read(
            remotes[index], part.commit, timeout, partial(read, part)
        )
        _merge(merged, tree, part.prefix)
        for path in sorted(tree.submodules.keys() & urls.keys()):
            parts.append(RepoCommit(tree.submodules[path], f"{path}/", urls[path], index))
            remotes.append(_submodule(remotes[index], parts[-1]))
        if len(parts) > MAX_SUBMODULES + 1 or len(merged.files) > MAX_FILES:
            raise TerminalError(
                f"{remote.url} has more than {MAX_SUBMODULES} submodules or {MAX_FILES} files;"
                " split it up"
            )
    return merged, parts


class Unpacker:
    """Unpacks one tree, from any commit and remote that is known to have it.

    It keeps the latest few, because credentials can expire and a force push can remove a commit.
    """

    def __init__(self, repositories: CloneCache, index: FileIndex) -> None:
        self._repositories = repositories
        self._index = index
        self._origins: list[Origin] = []

    def add_origin(self, origin: Origin) -> None:
        self._origins = [origin, *(old for old in self._origins if old != origin)][:_MAX_ORIGINS]

    async def __call__(self, paths: Sequence[str], destination: Path) -> None:
        failures = []
        for origin in self._origins:
            try:
                return await self._unpack(origin, paths, destination)
            except TransientError as error:
                failures.append(error)
        raise failures[0]

    async def _unpack(self, origin: Origin, paths: Sequence[str], destination: Path) -> None:
        # A submodule comes after its parent, so going backwards gives each path to the innermost.
        for part, remote in reversed(origin):
            if inside := [path for path in paths if path.startswith(part.prefix)]:
                work = partial(
                    write_files, index=self._index, paths=inside, destination=destination
                )
                await self._repositories.read(remote, part.commit, _REFETCH_TIMEOUT, work)
                paths = [path for path in paths if not path.startswith(part.prefix)]


def _submodule(parent: Remote, part: RepoCommit) -> Remote:
    try:
        return parent.submodule(part.url)
    except TerminalError as error:
        raise TerminalError(f"submodule {part.prefix[:-1]!r}: {error.message}") from None


def _merge(merged: CommitTree, tree: CommitTree, prefix: str) -> None:
    if duplicates := merged.files.keys() & tree.files.keys() if merged.files else None:
        raise TerminalError(f"{min(duplicates)[:200]!r} is in the commit twice; remove one")
    merged.id = hashlib.sha256(ascii((merged.id, prefix, tree.id)).encode()).hexdigest()
    merged.files |= tree.files
    merged.sizes |= tree.sizes
    merged.links |= tree.links
