"""Reads and unpacks a commit with its submodules. With no checkout, .gitattributes is unused."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError, TransientError
from sealane.sources.git.failures import GitFailed
from sealane.sources.git.remote import Remote
from sealane.sources.git.repository import BareClone, CloneCache
from sealane.sources.snapshot import write_file
from sealane.sources.snapshot_index import MAX_FILES, MAX_PATH_LENGTH, FileIndex

MAX_LINKS = 20_000
_BATCH_BYTES = 8 * 1024**2
_BATCH_FILES = 5000
_EXECUTABLE, _SYMLINK, _SUBMODULE = "100755", "120000", "160000"
MAX_SUBMODULES = 200
_MAX_ORIGINS = 4
_REFETCH_TIMEOUT = 300


@dataclass
class CommitTree:
    """A commit's files, by path from the snapshot's root. A file's id is `<mode> <blob>`."""

    id: str
    files: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    submodules: dict[str, str] = field(default_factory=dict)
    """Each submodule's commit."""


async def _read_tree(repository: BareClone, commit: str, prefix: str) -> CommitTree:
    output = await repository.git("ls-tree", "-r", "-z", "-l", f"{commit}^{{commit}}")
    tree, links = await in_thread(_parse, output, prefix)
    if len(links) > MAX_LINKS or any(tree.sizes[link] > MAX_PATH_LENGTH for link in links):
        raise TerminalError(
            f"{repository.remote.url} has more than {MAX_LINKS} symlinks, or one longer"
            f" than {MAX_PATH_LENGTH} bytes; remove some"
        )
    for batch in _batches(links, tree.sizes):
        for path, target in await _blobs(repository, batch, tree.files, tree.sizes):
            tree.links[path] = os.fsdecode(bytes(target))
    return tree


async def _submodule_urls(repository: BareClone, tree: CommitTree, prefix: str) -> dict[str, str]:
    """Maps each submodule's path to its URL. Those with `update = none` are left out."""
    if not (file := tree.files.get(f"{prefix}.gitmodules")):
        return {}
    blob = f"--blob={file.split()[1]}"
    output = await repository.git("config", blob, "--no-includes", "--list", "-z")
    sections: dict[str, dict[str, str]] = {}
    for setting in os.fsdecode(output).split("\0"):
        name, _, value = setting.partition("\n")
        section, _, key = name.rpartition(".")
        if section.startswith("submodule."):
            sections.setdefault(section, {})[key] = value
    return {
        prefix + section["path"].rstrip("/"): section["url"]
        for section in sections.values()
        if "path" in section and "url" in section and section.get("update") != "none"
    }


async def _write_files(
    repository: BareClone, index: FileIndex, paths: Sequence[str], destination: Path
) -> None:
    def write(blobs: list[tuple[str, memoryview]]) -> None:
        for path, data in blobs:
            executable = index.files[path].startswith(_EXECUTABLE)
            write_file(destination / path, data, executable=executable)

    for batch in _batches(paths, index.sizes):
        if index.sizes[path := batch[0]] <= _BATCH_BYTES:
            await in_thread(write, await _blobs(repository, batch, index.files, index.sizes))
        else:
            await in_thread(write, [(path, memoryview(b""))])
            blob = index.files[path].split()[1]
            await repository.git("cat-file", "blob", blob, into=destination / path)


def _parse(output: bytes, prefix: str) -> tuple[CommitTree, list[str]]:
    tree, links = CommitTree(hashlib.sha256(output).hexdigest()), []
    for line in os.fsdecode(output).split("\0")[:-1]:
        description, _, name = line.partition("\t")
        mode, _, blob, size = description.split()
        path = prefix + name
        if path in tree.files:
            raise TerminalError(f"{path[:200]!r} is in the commit twice; remove one")
        if mode == _SUBMODULE:
            tree.submodules[path] = blob
        elif size.isdigit():
            tree.files[path], tree.sizes[path] = f"{mode} {blob}", int(size)
            if mode == _SYMLINK:
                links.append(path)
        else:
            raise GitFailed(f"the content of {path[:200]!r} is missing from the repository")
    return tree, links


def _batches(paths: Sequence[str], sizes: Mapping[str, int]) -> Iterator[list[str]]:
    """Splits paths into batches that fit in memory. A larger file gets a batch of its own."""
    batch: list[str] = []
    size = 0
    for path in paths:
        if batch and (size + sizes[path] > _BATCH_BYTES or len(batch) == _BATCH_FILES):
            yield batch
            batch, size = [], 0
        batch.append(path)
        size += sizes[path]
    if batch:
        yield batch


async def _blobs(
    repository: BareClone, paths: list[str], files: Mapping[str, str], sizes: Mapping[str, int]
) -> list[tuple[str, memoryview]]:
    ids = [files[path].split()[1] for path in paths]
    output = await repository.git("cat-file", "--batch", stdin="\n".join([*ids, ""]).encode())
    view, position, blobs = memoryview(output), 0, []
    for path, blob in zip(paths, ids, strict=True):
        header = f"{blob} blob {sizes[path]}\n".encode()
        if not output.startswith(header, position):
            raise GitFailed(f"the content of {path[:200]!r} is missing from the repository")
        start = position + len(header)
        blobs.append((path, view[start : start + sizes[path]]))
        position = start + sizes[path] + 1
    return blobs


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
        tree = await _read_tree(repository, part.commit, part.prefix)
        wanted = submodules and tree.submodules
        return tree, await _submodule_urls(repository, tree, part.prefix) if wanted else {}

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
                    _write_files, index=self._index, paths=inside, destination=destination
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
