"""Finds and reads manifest files on disk, and looks up the objects that were read from them."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sealane.api.kinds import Kind
from sealane.api.model import Json, Problem
from sealane.kube.documents import Document
from sealane.kube.resources import Resource
from sealane.kube.yaml import MAX_SIZE

_SUFFIXES = (".yaml", ".yml", ".json")


def manifest_files(paths: Sequence[str], skip: Path | None, problems: list[str]) -> list[str]:
    """Return the named files and the manifests in the named directories, each once.

    The directory `skip` is not searched. Unreadable directories are added to `problems`.
    """
    found: dict[str, str] = {}
    for path in paths:
        is_directory = path != "-" and Path(path).is_dir()
        for file in _walk(path, skip, problems) if is_directory else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _walk(top: str, skip: Path | None, problems: list[str]) -> Iterator[str]:
    def on_error(error: OSError) -> None:
        problems.append(f"{error.filename}: {error.strerror}")

    skipped = skip and skip.resolve()
    for parent, directories, files in os.walk(top, onerror=on_error):
        visible = (name for name in directories if not name.startswith("."))
        directories[:] = sorted(d for d in visible if Path(parent, d).resolve() != skipped)
        for name in sorted(files):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield str(Path(parent, name))


def read_file(file: str | Path) -> bytes:
    """Read a file, or stdin for `-`. Stop one byte past the limit, which the parser reports."""
    if file == "-":
        return sys.stdin.buffer.read(MAX_SIZE + 1) if sys.stdin else b""
    with Path(file).open("rb") as stream:
        return stream.read(MAX_SIZE + 1)


def describe(document: Document, problems: Iterable[Problem]) -> list[str]:
    """Format each problem as `file:line: Kind/name: field: cause`, in line order."""
    located = sorted((document.line_of(problem.path), str(problem)) for problem in problems)
    return [f"{document.file}:{line}: {name_of(document.body)}: {text}" for line, text in located]


def name_of(body: Json) -> str:
    return f"{body['kind']}/{body['metadata']['name']}"


def namespace_of(body: Json) -> str:
    return str(body["metadata"].get("namespace") or "default")


def is_a(body: Json, kind: Kind | Resource) -> bool:
    """Compare the kind and the apiVersion, since other projects also have a Cluster or Rollout."""
    return (body["apiVersion"], body["kind"]) == (kind.api_version, kind.kind)


def find_object(objects: Iterable[Json], kind: Kind | Resource, name: str) -> Json | None:
    return next((o for o in objects if o["metadata"]["name"] == name and is_a(o, kind)), None)


def in_same_namespace(objects: Iterable[Json], body: Json) -> list[Json]:
    return [each for each in objects if namespace_of(each) == namespace_of(body)]
