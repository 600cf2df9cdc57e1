"""Fills in the `${cluster.…}` references of a parsed JSON value.

It works on data and never on YAML text, and does not scan what it inserts. So a value cannot
change the structure of the document, or refer to another value.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sealane.base.errors import FieldError

MOST_FILLED = 1 << 20
"""Roughly how many characters one fill may insert. The API server would store little more."""

_START = re.compile(r"\$(?P<escaped>\$)?\{cluster\.")
_REFERENCE = re.compile(r"(?:name|(?P<source>labels|values)\.(?P<key>[\w./-]+))\}")
_ABSENT: Any = object()


@dataclass(frozen=True)
class Variables:
    name: str
    labels: Mapping[str, str]
    values: Mapping[str, Any]


class MissingValue(FieldError):
    """A reference has no value. The caller adds which cluster."""

    default_reason = "ValueMissing"


@dataclass(frozen=True)
class _Reference:
    source: str
    key: str
    field: str

    def __str__(self) -> str:
        return f"${{cluster.{self.source}.{self.key}}}" if self.key else "${cluster.name}"


class _RenderContext:
    """The variables of one fill, and how many more characters it may insert."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._remaining = MOST_FILLED

    def value_of(self, reference: _Reference) -> Any:
        return self._copy(self._read(reference), reference)

    def text(self, reference: _Reference) -> str:
        value = self._read(reference)
        if not isinstance(value, str | int | float):
            kind = "null" if value is None else "a list" if isinstance(value, list) else "a map"
            why = f"{reference} is {kind}, which cannot be part of a text or a key"
            hint = "make the reference the whole field, or give a string, number or boolean"
            raise _invalid(reference.field, f"{why}: {hint}")
        text = value if isinstance(value, str) else json.dumps(value)
        self._charge(len(text), reference)
        return text

    def _read(self, reference: _Reference) -> Any:
        if reference.source == "name":
            return self._variables.name
        if reference.source == "labels":
            value = self._variables.labels.get(reference.key, _ABSENT)
            hint = f"give the Cluster the label {reference.key}"
        else:
            value = _look_up(self._variables.values, reference.key)
            hint = f"add {reference.key} to the values of the Cluster, its stage or the sequence"
        if value is _ABSENT:
            raise MissingValue(reference.field, f"{reference} has no value: {hint}")
        return value

    def _copy(self, value: Any, reference: _Reference) -> Any:
        self._charge(len(value) + 2 if isinstance(value, str) else 4, reference)
        if isinstance(value, dict):
            return {self._copy(k, reference): self._copy(v, reference) for k, v in value.items()}
        if isinstance(value, list):
            return [self._copy(each, reference) for each in value]
        return value

    def _charge(self, size: int, reference: _Reference) -> None:
        self._remaining -= size
        if self._remaining < 0:
            why = f"with {reference}, the values filled in pass {MOST_FILLED >> 20} MiB"
            hint = "use smaller values, or fewer references to them"
            raise _invalid(reference.field, f"{why}: {hint}")


def _invalid(field: str, why: str) -> FieldError:
    return FieldError(field, why, reason="ValueInvalid")


def _filled(part: Any, context: _RenderContext) -> Any:
    """A part that differs between clusters is a function of the context. Others are plain JSON."""
    return part(context) if callable(part) else part


class CompiledTemplate:
    """A value with references, parsed once to be filled for many clusters."""

    def __init__(self, value: Any, field: str) -> None:
        self._references: list[_Reference] = []
        try:
            self._root = self._parse(value, field)
        except RecursionError:
            raise FieldError(field, "it is nested too deeply: flatten it") from None
        self._value_keys = frozenset(r.key for r in self._references if r.source == "values")
        self.labels = frozenset(r.key for r in self._references if r.source == "labels")
        self.is_constant = not self._references

    def fill(self, variables: Variables) -> Any:
        """Return the filled value. Its constant parts are shared, so copy before changing them."""
        return _filled(self._root, _RenderContext(variables))

    def narrow(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values that the template reads, so that other edits start no rollout."""
        return _narrowed(values, self._value_keys)

    def _parse(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            return self._parse_text(value, field, keeps_type=True)
        if isinstance(value, dict):
            return self._parse_map(value, field)
        if isinstance(value, list):
            items = [self._parse(each, f"{field}[{index}]") for index, each in enumerate(value)]
            if any(map(callable, items)):
                return lambda context: [_filled(each, context) for each in items]
            return items
        return value

    def _parse_map(self, value: dict[Any, Any], field: str) -> Any:
        entries = []
        for key, each in value.items():
            path = f"{field}.{key}" if field else str(key)
            name = self._parse_text(key, path, keeps_type=False) if isinstance(key, str) else key
            entries.append((name, self._parse(each, path), path))
        if not any(callable(part) for entry in entries for part in entry):
            return {key: each for key, each, _ in entries}

        def fill(context: _RenderContext) -> dict[Any, Any]:
            result = {}
            for key, each, path in entries:
                name = _filled(key, context)
                if name in result:
                    why = "once filled, another key of this map is the same"
                    raise _invalid(path, f"{why}: rename one of them, or change the value")
                result[name] = _filled(each, context)
            return result

        return fill

    def _parse_text(self, text: str, field: str, *, keeps_type: bool) -> Any:
        pieces = _split(text, field)
        references = [piece for piece in pieces if isinstance(piece, _Reference)]
        self._references += references
        if not references:
            return "".join(map(str, pieces))
        if keeps_type and len(pieces) == 1:
            return lambda context: context.value_of(references[0])
        return lambda context: "".join(p if isinstance(p, str) else context.text(p) for p in pieces)


def _split(text: str, field: str) -> list[str | _Reference]:
    pieces: list[str | _Reference] = []
    position = 0
    while start := _START.search(text, position):
        pieces.append(text[position : start.start()])
        if start["escaped"]:
            pieces.append("${cluster.")
            position = start.end()
        elif found := _REFERENCE.match(text, start.end()):
            pieces.append(_Reference(found["source"] or "name", found["key"] or "", field))
            position = found.end()
        else:
            # Only the reference is quoted: the text around it may be a credential.
            shown = re.split(r"[^\w./-]", text[start.end() : start.end() + 80])[0]
            raise FieldError(
                field,
                f"the reference that begins ${{cluster.{shown} is unknown or not closed: "
                "write ${cluster.name}, ${cluster.labels.KEY} or ${cluster.values.KEY}, "
                "or $${cluster. to keep the text as it is",
            )
    return [piece for piece in (*pieces, text[position:]) if piece]


def _look_up(values: Mapping[str, Any], key: str) -> Any:
    """Look up a dotted key. The longest match wins, so a key `a.b` beats `b` inside `a`."""
    if key in values:
        return values[key]
    dot = len(key)
    while (dot := key.rfind(".", 0, dot)) >= 0:
        inner = values.get(key[:dot])
        if isinstance(inner, Mapping) and (found := _look_up(inner, key[dot + 1 :])) is not _ABSENT:
            return found
    return _ABSENT


def _narrowed(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in values.items():
        prefix = f"{name}."
        if name in keys:
            result[name] = value
        elif below := {key.removeprefix(prefix) for key in keys if key.startswith(prefix)}:
            if not isinstance(value, Mapping):
                result[name] = ""  # It cannot be read, but it hides an earlier layer's map.
            elif inner := _narrowed(value, below):
                result[name] = inner
    return result


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Return a deep merge in which later layers win. Maps merge, and other values replace."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                under = result.get(key)
                value = layered(under, value) if isinstance(under, dict) else layered(value)
            result[key] = value
    return result
