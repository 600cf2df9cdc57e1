"""Finds the manifests that `-f` names, and checks all that can be checked without a server."""

import base64
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from sealane.api.kinds import Kind
from sealane.api.model import Json, Problem
from sealane.base.text import count, suggest
from sealane.cli.exits import Exit, Failure
from sealane.cli.text import one_line
from sealane.kube.documents import Document, scan_documents
from sealane.kube.resources import CONFIG_MAPS, SECRETS, Resource, group_of
from sealane.kube.yaml import MAX_SIZE
from sealane.registry import KINDS

_SUFFIXES = (".yaml", ".yml", ".json")


def read_manifests(paths: Sequence[str], *, skip: Path | None = None) -> list[Document]:
    """Every object, or a Failure that lists every problem. Directory `skip` is not searched."""
    documents: list[Document] = []
    problems: list[str] = []
    for file in manifest_files(paths, skip, problems):
        try:
            found, faults = scan_documents(read_file(file), "<stdin>" if file == "-" else file)
        except OSError as error:
            found, faults = [], [f"{file}: {error.strerror}"]
        documents += found
        problems += faults
        for document in found:
            problems += describe(document, list(check_object(document.body)))
    problems += repeats(documents)
    if problems:
        raise refusal(problems)
    if paths and not documents:
        raise Failure(f"there are no objects in {', '.join(paths)}", Exit.BAD_INPUT)
    return documents


def refusal(problems: list[str], outcome: str = "nothing was applied") -> Failure:
    message = f"{count(len(problems), 'problem')} in the manifests; {outcome}"
    return Failure(message, Exit.BAD_INPUT, (one_line(problem, 1000) for problem in problems))


def describe(document: Document, problems: list[Problem]) -> list[str]:
    """`file:line: Kind/name: field: cause` for each problem, from the top of the file down."""
    name = f"{document.body['kind']}/{document.body['metadata']['name']}"
    placed = sorted((document.line_of(problem.path), str(problem)) for problem in problems)
    return [f"{document.file}:{line}: {name}: {text}" for line, text in placed]


def repeats(documents: list[Document]) -> list[str]:
    """The later of two definitions would silently undo the earlier."""
    seen: dict[tuple[str, ...], Document] = {}
    problems = []
    for document in documents:
        body = document.body
        key = (group_of(body["apiVersion"]), body["kind"], home_of(body), body["metadata"]["name"])
        if (first := seen.setdefault(key, document)) is not document:
            cause = f"is already defined at {first.file}:{first.line}; remove or rename one"
            problems += describe(document, [Problem((), cause)])
    return problems


def is_a(body: Json, kind: Kind | Resource) -> bool:
    """By its apiVersion too, since other projects have a Cluster and a Rollout."""
    return (body["apiVersion"], body["kind"]) == (kind.api_version, kind.kind)


def is_secret(body: Json) -> bool:
    return is_a(body, SECRETS)


def home_of(body: Json) -> str:
    return str(body["metadata"].get("namespace") or "default")


def manifest_files(paths: Sequence[str], skip: Path | None, problems: list[str]) -> list[str]:
    """Each file once, however often it is named."""
    found: dict[str, str] = {}
    for path in paths:
        is_tree = path != "-" and Path(path).is_dir()
        for file in _walk(path, skip, problems) if is_tree else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _walk(top: str, skip: Path | None, problems: list[str]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        problems.append(f"{error.filename}: {error.strerror}")

    skipped = skip and skip.resolve()
    for parent, directories, files in os.walk(top, onerror=unreadable):
        visible = (name for name in directories if not name.startswith("."))
        directories[:] = sorted(d for d in visible if Path(parent, d).resolve() != skipped)
        for name in sorted(files):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield str(Path(parent, name))


def read_file(file: str) -> bytes:
    if file == "-":
        return sys.stdin.buffer.read(MAX_SIZE + 1) if sys.stdin else b""
    with Path(file).open("rb") as stream:
        return stream.read(MAX_SIZE + 1)


def check_object(body: Json) -> Iterator[Problem]:
    group, _, version = body["apiVersion"].rpartition("/")
    kind = next((kind for kind in KINDS if kind.kind == body["kind"]), None)
    if kind and group == kind.group and version in kind.versions:
        yield from kind.validate(body)
        for part in ("labels", "annotations"):
            yield from _check_strings(body["metadata"].get(part), "metadata", part)
    elif kind and (not group or any(group == each.group for each in KINDS)):
        yield Problem(("apiVersion",), f"must be {kind.api_version}")
    elif names := [each.kind for each in KINDS if each.group == group]:
        cure = suggest(body["kind"], names) or f"; {group} has {', '.join(names)}"
        yield Problem(("kind",), f"unknown kind{cure}")
    elif is_secret(body):
        yield from _check_secret(body)
    elif is_a(body, CONFIG_MAPS):
        yield from _check_strings(body.get("data"), "data")


def _check_secret(body: Json) -> Iterator[Problem]:
    """Checked here because the server's messages for these faults quote the value."""
    for section in ("data", "stringData"):
        yield from _check_strings(body.get(section), section)
    data = body.get("data")
    for key, value in data.items() if isinstance(data, dict) else ():
        if isinstance(value, str) and not _is_base64(value):
            yield Problem(("data", key), "is not base64; put plain text under stringData")


def _check_strings(values: object, *path: str) -> Iterator[Problem]:
    if not isinstance(values := values or {}, dict):
        yield Problem(path, "must be a mapping")
        return
    for key, value in values.items():
        if not isinstance(value, str | None):
            yield Problem((*path, key), "must be a string; put it in quotes")


def _is_base64(text: str) -> bool:
    try:
        base64.b64decode(text.replace("\r", "").replace("\n", ""), validate=True)
    except ValueError:
        return False
    return True
