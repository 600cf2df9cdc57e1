"""Reads a commit's files from git's objects. There is no checkout, so .gitattributes is unused."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.sources.git.failures import GitFailed
from sealane.sources.git.repository import BareClone
from sealane.sources.snapshot import write_file
from sealane.sources.snapshot_index import MAX_PATH_LENGTH, FileIndex

MAX_LINKS = 20_000
_BATCH_BYTES = 8 * 1024**2
_BATCH_FILES = 5000
_EXECUTABLE, _SYMLINK, _SUBMODULE = "100755", "120000", "160000"


@dataclass
class CommitTree:
    """A commit's files, by path from the snapshot's root. A file's id is `<mode> <blob>`."""

    id: str
    files: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    submodules: dict[str, str] = field(default_factory=dict)
    """Each submodule's commit."""


async def read_tree(repository: BareClone, commit: str, prefix: str) -> CommitTree:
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


async def submodule_urls(repository: BareClone, tree: CommitTree, prefix: str) -> dict[str, str]:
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


async def write_files(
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
