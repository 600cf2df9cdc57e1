"""Reads the manifests that a user names, and checks all that can be checked without a server."""

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sealane.api.model import Json, Problem
from sealane.api.references import JsonPath
from sealane.base.text import count, suggest
from sealane.kube.documents import Document, scan_documents
from sealane.kube.manifest_files import describe, is_a, manifest_files, namespace_of, read_file
from sealane.kube.resources import CONFIG_MAPS, SECRETS, group_of
from sealane.registry import KINDS
from sealane.service.errors import InvalidInput

_ITEM = re.compile(r"\[([^\]]*)\]")
_MAX_PROBLEM_LENGTH = 1000


def read_manifests(
    paths: Sequence[str], *, skip: Path | None = None, outcome: str = "nothing was applied"
) -> list[Document]:
    """Return every object, or raise InvalidInput with every problem. `skip` is not searched."""
    documents: list[Document] = []
    problems: list[str] = []
    for file in manifest_files(paths, skip, problems):
        try:
            found, errors = scan_documents(read_file(file), "<stdin>" if file == "-" else file)
        except OSError as error:
            found, errors = [], [f"{file}: {error.strerror}"]
        documents += found
        problems += errors
        for document in found:
            problems += describe(document, check_object(document.body))
    if problems := problems + duplicates(documents):
        raise invalid_manifests(problems, outcome)
    if paths and not documents:
        raise InvalidInput(f"there are no objects in {', '.join(paths)}")
    return documents


def invalid_manifests(
    problems: list[str], outcome: str = "nothing was applied", where: str = "manifests"
) -> InvalidInput:
    """Build the error that lists the problems, each on one line of limited length."""
    lines = (re.sub(r"\r?\n[ \r\n]*", " ", problem.strip()) for problem in problems)
    limit = _MAX_PROBLEM_LENGTH
    details = (line if len(line) <= limit else f"{line[: limit - 3]}..." for line in lines)
    return InvalidInput(f"{count(len(problems), 'problem')} in the {where}; {outcome}", details)


def duplicates(documents: list[Document]) -> list[str]:
    """Report objects that are defined twice, since the later one would replace the earlier."""
    seen: dict[tuple[str, ...], Document] = {}
    problems = []
    for document in documents:
        body = document.body
        kind = group_of(body["apiVersion"]), body["kind"]
        key = (*kind, namespace_of(body), body["metadata"]["name"])
        if (first := seen.setdefault(key, document)) is not document:
            cause = f"is already defined at {first.file}:{first.line}; remove or rename one"
            problems += describe(document, [Problem((), cause)])
    return problems


def check_object(body: Json) -> Iterator[Problem]:
    """Check an object of our kinds against its model, and a Secret's or ConfigMap's data."""
    group, _, version = body["apiVersion"].rpartition("/")
    kind = next((kind for kind in KINDS if kind.kind == body["kind"]), None)
    if kind and group == kind.group and version in kind.versions:
        yield from kind.validate(body)
        for part in ("labels", "annotations"):
            yield from _check_strings(body["metadata"].get(part), "metadata", part)
    elif kind and (not group or any(group == each.group for each in KINDS)):
        yield Problem(("apiVersion",), f"must be {kind.api_version}")
    elif names := [each.kind for each in KINDS if each.group == group]:
        hint = suggest(body["kind"], names) or f"; {group} has {', '.join(names)}"
        yield Problem(("kind",), f"unknown kind{hint}")
    elif is_a(body, SECRETS):
        yield from _check_secret(body)
    elif is_a(body, CONFIG_MAPS):
        yield from _check_strings(body.get("data"), "data")


def _check_secret(body: Json) -> Iterator[Problem]:
    """Check a Secret locally, because the API server's errors would quote its values."""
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


def find_path(value: Any, field: str) -> JsonPath:
    """Split a field such as `a.b[0]` into a path, guided by the object, as keys may hold dots."""
    if not field:
        return ()
    part: str | int
    if item := _ITEM.match(field):
        part = _index(value, item[1]) if isinstance(value, list) else item[1]
        rest = field[item.end() :]
    else:
        field = field.removeprefix(".")
        keys = value if isinstance(value, dict) else ()
        matching = [key for key in keys if f"{field}.".startswith((f"{key}.", f"{key}["))]
        part = max(matching, key=len, default=re.split(r"(?<=.)[.\[]", field)[0])
        rest = field[len(part) :]
    try:
        inner = value[part]
    except (LookupError, TypeError):
        inner = None
    return (part, *find_path(inner, rest))


def _index(items: list[Any], selector: str) -> str | int:
    """Find a list item by its position, or by its keys, as in `port=80,protocol="TCP"`."""
    if selector.isdecimal():
        return int(selector)
    wanted = re.findall(r'(\w+)="?([^",]*)', selector)
    for index, item in enumerate(items):
        if isinstance(item, dict) and all(str(item.get(k, text)) == text for k, text in wanted):
            return index
    return selector
