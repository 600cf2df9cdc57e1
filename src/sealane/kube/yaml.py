"""Kubernetes' YAML dialect: text is parsed exactly as kubectl parses it.

PyYAML's own rules differ from those of kubectl's Go parser on `y`, `08`, `1e3`, `12:30`, dates,
keys and merges. So only libyaml's events are used, and values are built here, without recursion.
Every result is plain JSON data in which no list or mapping is shared.
"""

import array
import base64
import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import yaml

from sealane.base.errors import TerminalError

MAX_SIZE = 64 * 2**20  # Limits the text, and separately all that its aliases expand to.
MAX_DEPTH = 200
MAX_VALUES = 2_000_000
MAX_ALIASED_VALUES = 250_000
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY = f"more than the limit of {MAX_VALUES:,} values: split it"

# The line of each key or index, under the `id` of the mapping or list that holds it.
Lines = dict[int, dict[str | int, int]]

_TAG = "tag:yaml.org,2002:"
_KEYWORDS: dict[str, bool | None] = {
    spelling: meaning
    for words, meaning in (("y yes true on", True), ("n no false off", False), ("null ~ ", None))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_NUMBER_STARTS = frozenset("+-.0123456789")
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_SIGNED_BINARY = re.compile(r"0b[-+][01]+")
_LOOSE_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_TAGGED_TYPES: dict[str, tuple[type, ...]] = {
    f"{_TAG}null": (type(None),),
    f"{_TAG}bool": (bool,),
    f"{_TAG}int": (int,),
    f"{_TAG}float": (int, float),
}
_PLAIN = re.compile(r"[A-Za-z/]([A-Za-z0-9_./@=+-]|[: ](?=[A-Za-z0-9_./]))*")
_LITERAL = re.compile(r"[!-~][ -~]*(\n+[ -~]+)*\n?")
_NO_KEY, _MERGE = object(), object()


class YamlError(TerminalError):
    """Text that cannot be read. The message never quotes it, since it may hold secrets."""

    default_reason = "InvalidYAML"

    def __init__(self, problem: str, line: int = 1, column: int = 1) -> None:
        super().__init__(f"line {line}, column {column}: {problem}")
        self.problem, self.line, self.column = problem, line, column

    @classmethod
    def after(cls, before: bytes, problem: str) -> "YamlError":
        """Returns an error whose position is the end of `before`."""
        return cls(problem, before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))


@dataclass
class AliasBudget:
    """Counts what aliases have expanded to. Files that are in memory together share one count."""

    values: int = 0
    size: int = 0


def load_all(text: str | bytes) -> list[Any]:
    """Returns every document, with `None` for an empty one."""
    return [value for value, _ in load_with_lines(text)]


def load(text: str | bytes) -> Any:
    """Returns the only non-empty document, or `None`."""
    documents = [entry for entry in load_with_lines(text) if entry[0] is not None]
    if len(documents) > 1:
        raise YamlError("expected one document, but a second starts here", documents[1][1])
    return documents[0][0] if documents else None


def load_with_lines(
    text: str | bytes, lines: Lines | None = None, alias_budget: AliasBudget | None = None
) -> list[tuple[Any, int]]:
    """Returns every document with its first line number. Fills in `lines`, if given."""
    data = decode(text).encode(errors="surrogatepass")
    try:
        return _Builder(lines, alias_budget or AliasBudget()).build(yaml.CBaseLoader(data))
    except yaml.reader.ReaderError as error:
        raise YamlError.after(data[: error.position], str(error.reason)) from None
    except yaml.MarkedYAMLError as error:
        raise _explain(error, data) from None
    except UnicodeError:
        raise YamlError("a tag is not valid UTF-8") from None


def decode(text: str | bytes) -> str:
    """Decodes a file, and drops byte order marks. Concatenated files may each have one."""
    if len(text) > MAX_SIZE:
        raise YamlError(f"larger than the limit of {MAX_SIZE >> 20} MiB: split it")
    if isinstance(text, bytes):
        try:
            text = text.decode(json.detect_encoding(text))
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding).encode()
            raise YamlError.after(before, "not valid text: save it as UTF-8") from None
    return re.sub("(?m)^\ufeff", "", text) if "\ufeff" in text else text


def _explain(error: yaml.MarkedYAMLError, data: bytes) -> YamlError:
    """Adds a hint to libyaml's error, which is a constant and never quotes the input."""
    problem, mark = error.problem or "not valid YAML", error.problem_mark
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    above = data.split(b"\n", line)[:line]
    nearby = above[-2:]
    if "nesting depth" in problem:
        problem = TOO_DEEP
    elif any("\xa0".encode() in text for text in nearby):
        problem += ": replace the no-break space (U+00A0) in this line or the one above"
    elif any(text.startswith(b"```") for text in nearby):
        problem += ": remove the Markdown fence"
    elif above[0].startswith((b"//", b"/*")):
        problem += ": a comment starts with #"
    elif "cannot start any token" in problem:
        problem += ": indent with spaces, not tabs, and quote a value that starts with @, ` or %"
    elif "mapping values are not allowed" in problem:
        problem += ": check the indentation, and quote a value that holds ': '"
    elif error.context_mark and error.context_mark.line + 1 != line:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    return YamlError(problem, line, column)


@dataclass(slots=True)
class _Container:
    """A mapping or list that is still being parsed."""

    value: Any
    start: Any
    key: Any = _NO_KEY


class _Builder:
    def __init__(self, lines: Lines | None, alias_budget: AliasBudget) -> None:
        self._lines, self._alias_budget = lines, alias_budget
        self._stack: list[_Container] = []
        self._anchors: dict[str, Any] = {}
        self._documents: list[tuple[Any, int]] = []

    def build(self, parser: Any) -> list[tuple[Any, int]]:
        values = 0
        while (event := parser.get_event()) is not None:
            kind = type(event)
            try:
                if kind is yaml.ScalarEvent:
                    values += 1
                    self._add(_scalar(event), event)
                elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                    values += 1
                    self._begin({} if kind is yaml.MappingStartEvent else [], event)
                elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                    done = self._stack.pop()
                    self._add(done.value, event := done.start)
                elif kind is yaml.AliasEvent:
                    self._add(self._expand_alias(event.anchor), event)
                else:
                    self._anchors.clear()
                if values > MAX_VALUES:
                    raise ValueError(TOO_MANY)
            except ValueError as error:
                mark = event.start_mark
                raise YamlError(str(error), mark.line + 1, mark.column + 1) from None
        return self._documents

    def _begin(self, container: Any, event: Any) -> None:
        check_depth(len(self._stack))
        self._stack.append(_Container(container, event))
        if self._lines is not None:
            self._lines[id(container)] = {}

    def _add(self, value: Any, event: Any) -> None:
        if event.anchor is not None and type(event) is not yaml.AliasEvent:
            self._anchors[event.anchor] = value
        if not self._stack:
            self._documents.append((value, event.start_mark.line + 1))
            return
        parent = self._stack[-1]
        if type(parent.value) is list:
            if self._lines is not None:
                self._lines[id(parent.value)][len(parent.value)] = event.start_mark.line + 1
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            parent.key = value if type(value) is str and value != "<<" else _key(value, event)
            if self._lines is not None:
                self._lines[id(parent.value)][parent.key] = event.start_mark.line + 1
        else:
            if parent.key is _MERGE:
                _merge(parent.value, value)
            else:
                parent.value[parent.key] = value
            parent.key = _NO_KEY

    def _expand_alias(self, anchor: str) -> Any:
        if anchor not in self._anchors:
            raise ValueError("an alias names no anchor above it: quote a value that starts with *")
        return self._copy(self._anchors[anchor], len(self._stack))

    def _copy(self, value: Any, depth: int) -> Any:
        alias_budget = self._alias_budget
        alias_budget.values += 1
        alias_budget.size += len(value) if type(value) is str else 0
        if alias_budget.values > MAX_ALIASED_VALUES or alias_budget.size > MAX_SIZE:
            raise ValueError(
                f"aliases repeat more than the limit of {MAX_ALIASED_VALUES:,} values "
                f"or {MAX_SIZE >> 20} MiB"
            )
        if not isinstance(value, dict | list):
            return value
        check_depth(depth)
        if isinstance(value, list):
            return [self._copy(item, depth + 1) for item in value]
        alias_budget.size += sum(map(len, value))
        return {key: self._copy(item, depth + 1) for key, item in value.items()}


def check_depth(depth: int) -> None:
    """Raises ValueError if a mapping or list inside `depth` others is nested too deeply."""
    if depth >= MAX_DEPTH:
        raise ValueError(TOO_DEEP)


def _merge(target: dict[str, Any], value: Any) -> None:
    """A merge overrides the keys above it. In a list of merges, the first wins."""
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise ValueError("<< needs a mapping, or a list of mappings")
        target.update(source)


def _key(value: Any, event: Any) -> Any:
    if value == "<<":
        merges = type(event) is yaml.ScalarEvent and (
            not event.style or event.tag == f"{_TAG}merge"
        )
        return _MERGE if merges else value
    if value is None:
        raise ValueError("a key is empty or null: quote it")
    if isinstance(value, dict | list):
        raise ValueError("a key is a mapping or a list: quote a value that starts with {{")
    if type(value) in (int, float) and type(event) is yaml.ScalarEvent:
        value = _number(event.value)
        if type(value) is int and value >= 2**63:
            raise ValueError("a key is too large a number: quote it")
    return _float_key(value) if type(value) is float else str(value).lower()


def _float_key(number: float) -> str:
    """Formats a float key as Go does: with the fewest digits that identify a 32-bit float."""
    if math.isinf(single := _float32(number)):
        return ".inf" if number > 0 else "-.inf"
    texts = (f"{single:.{digits}e}" for digits in range(9))
    text = next(text for text in texts if _float32(float(text)) == single)
    plain = -4 <= int(text.partition("e")[2]) < 6
    return repr(float(text)).removesuffix(".0") if plain else text


def _float32(number: float) -> float:
    return array.array("f", [number])[0]


def _scalar(event: Any) -> Any:
    text: str = event.value
    if event.tag is not None:
        return _tagged(text, event.tag)
    return text if event.style else _resolve(text)


def _tagged(text: str, tag: str) -> Any:
    if tag == f"{_TAG}binary":
        try:
            # kubectl also replaces invalid UTF-8, when it converts the value to JSON.
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise ValueError("a !!binary value is not base64") from None
    if tag not in _TAGGED_TYPES:
        return text
    if type(value := _resolve(text)) not in _TAGGED_TYPES[tag]:
        raise ValueError(f"a value does not fit its tag, !!{tag.removeprefix(_TAG)}")
    return value


def plain_scalar(text: str) -> Any:
    """Returns what `text` means as one scalar with no quotes. It is never a list or a mapping."""
    return text if _NOT_FINITE.fullmatch(text) else _resolve(text)


def _resolve(text: str) -> Any:
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("JSON has no infinity and no NaN: quote the value")
    number = _number(text)
    if isinstance(number, float):
        return normalize_float(number)
    return text if number is None else number


def normalize_float(number: float) -> int | float:
    """Turns a whole float into an int, because kubectl sends 1e3 and 1000.0 as 1000."""
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 2**63 else number


def _number(text: str) -> int | float | None:
    if text[0] == "." and _LOOSE_UNDERSCORE.search(text):
        return None
    digits = text.replace("_", "")
    if len(digits) < 100 and (match := _INTEGER.fullmatch(digits)):
        integer = int(digits, 8 if match[1] else 0)
        if -(2**63) <= integer < (2**63 if digits[0] == "+" else 2**64):
            return integer
    if len(digits) < 67 and _SIGNED_BINARY.fullmatch(digits):
        return int(digits[2:], 2)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return None


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quotes a string unless every YAML parser would read it unquoted as a string."""
        if _PLAIN.fullmatch(data) and data.lower() not in _KEYWORDS:
            style = None
        else:
            style = "|" if "\n" in data and _LITERAL.fullmatch(data) else '"'
        return self.represent_scalar(f"{_TAG}str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_multi_representer(str, lambda dumper, data: dumper.represent_str(str.__str__(data)))


def dump(value: Any) -> str:
    """Returns block-style YAML that Go's parsers and PyYAML all read back as `value`."""
    return dump_all([value])


def dump_all(values: Iterable[Any]) -> str:
    """Like `dump`, with `---` between the documents."""
    return yaml.dump_all(
        list(values), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30
    )
