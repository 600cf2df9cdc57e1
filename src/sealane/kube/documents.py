"""Reads the Kubernetes objects in a manifest file, and remembers where each field was written."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any

from sealane.base.errors import TerminalError
from sealane.kube import yaml

FieldPath = Sequence[str | int]

MAX_PROBLEMS = 1000

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_LOOKS_LIKE_JSON = re.compile(r'\s*\{\s*"')
_SEPARATOR = re.compile(r"(?m)^---")
_JSON_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[{]|[^\s"\[\]{},:]++', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Text that JSON allows and YAML does not. Replacing it with spaces keeps the line numbers.
_JSON_ONLY = re.compile("\\\\u(?=[dD][89a-fA-F])|[\t\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class DocumentError(TerminalError):
    """A file that does not hold objects. `problems` has a `file:line: cause` for each error."""

    default_reason = "InvalidManifest"

    def __init__(self, problems: list[str]) -> None:
        more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
        super().__init__("; ".join(problems[:5]) + more)
        self.problems = problems


@dataclass
class Document:
    """One object. It has an `apiVersion`, a `kind` and a `name` or `generateName`."""

    body: dict[str, Any]
    file: str
    line: int
    locate: Callable[[FieldPath], int] | None = field(default=None, repr=False, compare=False)

    def line_of(self, path: FieldPath) -> int:
        """Returns the line of a field or, if the file lacks it, of its nearest parent."""
        return self.locate(path) if self.locate else self.line


def read_documents(
    data: bytes,
    file: str,
    *,
    generated_names: bool = False,
    alias_budget: yaml.AliasBudget | None = None,
) -> list[Document]:
    """Returns the objects in YAML or JSON, with Lists unpacked. `file` is used in messages.

    With `generated_names`, a `metadata.generateName` is accepted in place of a name.
    """
    documents, problems = scan_documents(
        data, file, generated_names=generated_names, alias_budget=alias_budget
    )
    if problems:
        raise DocumentError(problems)
    return documents


def scan_documents(
    data: bytes,
    file: str,
    *,
    generated_names: bool = False,
    alias_budget: yaml.AliasBudget | None = None,
) -> tuple[list[Document], list[str]]:
    """Like `read_documents`, but returns the valid objects and the errors instead of raising."""
    try:
        roots = _parse(yaml.decode(data), alias_budget)
    except yaml.YamlError as error:
        return [], [f"{file}:{error.line}:{error.column}: {error.problem}"]
    documents: list[Document] = []
    problems: list[str] = []
    for value, locate in roots:
        for body, prefix in _unpack(value, ()):
            if len(problems) >= MAX_PROBLEMS:
                return documents, [*problems, f"{file}: has too many faults to be read further"]
            here = partial(_locate_under, locate, prefix)
            document = Document(body, file, here(()), here)
            problems += (errors := document_errors(document, generated_names=generated_names))
            if not errors:
                documents.append(document)
    return documents, problems


def document_errors(document: Document, *, generated_names: bool = False) -> list[str]:
    """Returns a `file:line: cause` for each missing or invalid type, name or namespace."""
    errors = _check(document.body, generated_names)
    return [f"{document.file}:{document.line_of(path)}: {text}" for path, text in errors]


def read_values(data: bytes, file: str) -> list[Any]:
    """Returns every non-empty YAML or JSON document, whether or not it is an object."""
    try:
        return [value for value, _ in _parse(yaml.decode(data)) if value is not None]
    except yaml.YamlError as error:
        raise DocumentError([f"{file}:{error.line}:{error.column}: {error.problem}"]) from None


def format_path(path: FieldPath) -> str:
    """Formats a path as Kubernetes does: `spec.dependsOn[0].name`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")


def _locate_under(locate: Callable[[FieldPath], int], prefix: FieldPath, path: FieldPath) -> int:
    return locate((*prefix, *path))


class _LineFinder:
    """Finds line numbers by parsing the text again. Only error messages need them."""

    def __init__(self, text: str, *, is_json: bool = False, skipped: int = 0) -> None:
        self._text, self._is_json, self._skipped = text, is_json, skipped
        self._lines: yaml.Lines = {}

    @cached_property
    def _roots(self) -> list[tuple[Any, int]]:
        text = _JSON_ONLY.sub(" ", self._text) if self._is_json else self._text
        try:
            return yaml.load_with_lines(text, self._lines)
        except yaml.YamlError:
            return []

    def find(self, index: int, line: int, path: FieldPath) -> int:
        value = self._roots[index][0] if path and self._roots else None
        for part in path:
            lines = self._lines.get(id(value), {}) if isinstance(value, dict | list) else {}
            if part not in lines:
                break
            line = lines[part] + self._skipped
            try:
                value = value[part]  # type: ignore[index]
            except LookupError:
                break
        return line


_Root = tuple[Any, Callable[[FieldPath], int]]


def _parse(text: str, alias_budget: yaml.AliasBudget | None = None) -> Iterable[_Root]:
    """Parses JSON or YAML. Text that looks like JSON may be YAML, so both must fail to raise."""
    json_error = None
    if _LOOKS_LIKE_JSON.match(text):
        try:
            found = list(_parse_json(text))
            return (_json_root(text, *each) for each in found)
        except json.JSONDecodeError as error:
            json_error = yaml.YamlError(f"not valid JSON: {error.msg}", error.lineno, error.colno)
    try:
        roots = yaml.load_with_lines(text, alias_budget=alias_budget)
    except yaml.YamlError:
        if json_error and not _SEPARATOR.search(text):
            raise json_error from None
        raise
    finder = _LineFinder(text)
    return ((value, partial(finder.find, i, line)) for i, (value, line) in enumerate(roots))


def _json_root(text: str, value: Any, line: int, start: int, end: int) -> _Root:
    return value, partial(
        _LineFinder(text[start:end], is_json=True, skipped=line - 1).find, 0, line
    )


def _parse_json(text: str) -> Iterator[tuple[Any, int, int, int]]:
    """Yields each top-level value with its first line and its start and end offsets."""
    # Count the values first, because the decoder cannot be stopped partway.
    excess = islice(_JSON_VALUE.finditer(text), yaml.MAX_VALUES, None)
    if len(text) > yaml.MAX_VALUES and (first := next(excess, None)):
        raise yaml.YamlError(yaml.TOO_MANY, text.count("\n", 0, first.start()) + 1)
    decoder = json.JSONDecoder(parse_int=_json_number, parse_float=_json_number)
    end, counted, line = 0, 0, 1
    while found := _NOT_SPACE.search(text, end):
        start = found.start()
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
            _check_json(value, 0)
        except json.JSONDecodeError:
            raise
        except RecursionError:
            raise yaml.YamlError(yaml.TOO_DEEP, line) from None
        except ValueError as error:
            raise yaml.YamlError(str(error), line) from None
        yield value, line, start, end


def _json_number(text: str) -> int | float:
    """Parses a number as Go does: 3.0 is an integer, and an integer beyond 64 bits is a float."""
    if len(text) <= 20 and text.lstrip("-").isdigit() and -(2**63) <= int(text) < 2**64:
        return int(text)
    return yaml.normalize_float(float(text))


def _check_json(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        yaml.check_depth(depth)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_json(item, depth + 1)
    elif isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        raise ValueError("a string in this object holds half of a surrogate pair")
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a number in this object is not finite")


def _is_list(value: Any) -> bool:
    kind = value.get("kind") if isinstance(value, dict) else None
    return kind == "List" or (isinstance(kind, str) and kind.endswith("List") and "items" in value)


def _unpack(value: Any, path: FieldPath) -> Iterator[tuple[Any, FieldPath]]:
    if not _is_list(value) or not isinstance(value.get("items", 0), list | None):
        if value is not None:
            yield value, path
        return
    # The API server leaves the type out of the items of a ConfigMapList and its like.
    implied = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
    for index, item in enumerate(value["items"] or []):
        typed = implied | item if implied["kind"] and isinstance(item, dict) else item
        yield from _unpack(typed, (*path, "items", index))


def _check(body: Any, generated_names: bool) -> Iterator[tuple[FieldPath, str]]:
    if not isinstance(body, dict):
        found = "a list: put --- between objects" if isinstance(body, list) else "a single value"
        if isinstance(body, str) and body.startswith(("//", "/*")):
            found = "text: a comment starts with #"
        yield (), f"expected an object with apiVersion, kind and metadata, but found {found}"
        return
    if _is_list(body):
        yield ("items",), "items: must be a list of objects"
        return
    yield from _check_text(body, ("apiVersion",))
    yield from _check_text(body, ("kind",))
    metadata = body.get("metadata") or {}
    if not isinstance(metadata, dict):
        yield ("metadata",), "metadata: must be a mapping that holds the name"
        return
    generated = (
        generated_names and metadata.get("name") in (None, "") and "generateName" in metadata
    )
    yield from _check_text(metadata, ("metadata", "generateName" if generated else "name"))
    if metadata.get("namespace") not in (None, ""):
        yield from _check_text(metadata, ("metadata", "namespace"))


def _check_text(parent: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[FieldPath, str]]:
    value = parent.get(path[-1])
    if value in (None, ""):
        near = [
            key for key in parent if key != path[-1] and key.strip().lower() == path[-1].lower()
        ]
        hint = f", but is spelt {near[0]!a}" if near else ""
        yield (*path[:-1], *near[:1]) if near else path, f"{format_path(path)}: is required{hint}"
    elif not isinstance(value, str):
        hint = "" if isinstance(value, dict | list) else ": put it in quotes"
        yield path, f"{format_path(path)}: must be a string{hint}"
