"""A commit and its submodules as one tree, and the way back to git to unpack it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sealane.base.errors import TerminalError, TransientError
from sealane.sources.git.remote import Remote
from sealane.sources.git.repository import Repositories, Repository
from sealane.sources.git.tree import Tree, read_tree, submodule_urls, write_files
from sealane.sources.snapshot_index import MAX_FILES, Index

MAX_SUBMODULES = 200
_ORIGINS = 4
_REFETCH_TIMEOUT = 300


@dataclass(frozen=True)
class Part:
    """The repository itself, or a submodule. It holds nobody's credentials."""

    commit: str
    prefix: str = ""
    url: str = ""
    """As `.gitmodules` has it, so perhaps relative to the parent's."""
    parent: int = 0
    """The parent's place among the parts."""

    def __repr__(self) -> str:
        return f"Part({self.commit!r}, {self.prefix!r})"


Origin = tuple[tuple[Part, Remote], ...]


def origin_of(remote: Remote, parts: Sequence[Part]) -> Origin:
    """Pairs each part with the remote through which this caller would read it."""
    remotes = [remote]
    for part in parts[1:]:
        remotes.append(_submodule(remotes[part.parent], part))
    return tuple(zip(parts, remotes, strict=True))


async def read_content(
    repositories: Repositories, remote: Remote, commit: str, submodules: bool, timeout: float
) -> tuple[Tree, list[Part]]:
    async def read(part: Part, repository: Repository) -> tuple[Tree, dict[str, str]]:
        tree = await read_tree(repository, part.commit, part.prefix)
        wanted = submodules and tree.submodules
        return tree, await submodule_urls(repository, tree, part.prefix) if wanted else {}

    whole, parts, remotes = Tree(""), [Part(commit)], [remote]
    for place, part in enumerate(parts):  # The list grows as submodules are found.
        tree, urls = await repositories.read(
            remotes[place], part.commit, timeout, partial(read, part)
        )
        _merge(whole, tree, part.prefix)
        for path in sorted(tree.submodules.keys() & urls.keys()):
            parts.append(Part(tree.submodules[path], f"{path}/", urls[path], place))
            remotes.append(_submodule(remotes[place], parts[-1]))
        if len(parts) > MAX_SUBMODULES + 1 or len(whole.files) > MAX_FILES:
            raise TerminalError(
                f"{remote.display} has more than {MAX_SUBMODULES} submodules or {MAX_FILES} files;"
                " split it up"
            )
    return whole, parts


class Unpacker:
    """Unpacks one content. Many commits and callers may share it, and any of them will do.

    It keeps the latest few, since a caller's login can lapse and a commit can be pushed away.
    """

    def __init__(self, repositories: Repositories, index: Index) -> None:
        self._repositories = repositories
        self._index = index
        self._origins: list[Origin] = []

    def offer(self, origin: Origin) -> None:
        self._origins = [origin, *(old for old in self._origins if old != origin)][:_ORIGINS]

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
            if own := [path for path in paths if path.startswith(part.prefix)]:
                work = partial(write_files, index=self._index, paths=own, destination=destination)
                await self._repositories.read(remote, part.commit, _REFETCH_TIMEOUT, work)
                paths = [path for path in paths if not path.startswith(part.prefix)]


def _submodule(parent: Remote, part: Part) -> Remote:
    try:
        return parent.submodule(part.url)
    except TerminalError as error:
        raise TerminalError(f"submodule {part.prefix[:-1]!r}: {error.message}") from None


def _merge(whole: Tree, tree: Tree, prefix: str) -> None:
    if twice := whole.files.keys() & tree.files.keys() if whole.files else None:
        raise TerminalError(f"{min(twice)[:200]!r} is in the commit twice; remove one")
    whole.id = hashlib.sha256(ascii((whole.id, prefix, tree.id)).encode()).hexdigest()
    whole.files |= tree.files
    whole.sizes |= tree.sizes
    whole.links |= tree.links
