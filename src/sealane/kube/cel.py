"""CEL for cluster selectors and for tests of an object. Only this module knows the library.

The library returns its errors as values, and every value is truthy, so a result's type is always
checked first.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from sealane.api.model import Json
from sealane.base.errors import FieldError

if TYPE_CHECKING:
    from cel_expr_python.cel import Env, Expression

MAX_LENGTH = 4096
_MAX_LOOP_DEPTH = 3
_MAX_ADDITIONS = 8
_MAX_CACHED_RESULTS = 4096
_LOOPS = ("all", "exists", "exists_one")
_LABELS = "resource.labels"
_MISSING = ("NOT_FOUND", "UNKNOWN: Index error")
_TOKEN = re.compile(
    r"""(?P<skip>\s+|//[^\n]*)
    |(?P<c>[bB]?[rR](?P<raw>'{3}|"{3}|'|").*?(?P=raw)
        |[bB]?(?P<quote>'{3}|"{3}|'|")(?:\\.|[^\\])*?(?P=quote)
        |[0-9]\w*(?:\.[0-9]\w*)?|(?:true|false|null)\b)
    |(?P<i>in\b)|(?P<n>\w+|`[^`]*`)|.""",
    re.VERBOSE | re.DOTALL,
)
_LOOPABLE = re.compile(r"(?:(?<!\.)n(?:\.n|\[[nc.]+\])*|(?<![\])}nc])\[[c,.-]*\])$")
"""The shape of a path to a field, or of a list of constants."""


# For each variable, patterns with hints. The first that matches the compiler's message is shown.
_HINTS = {
    _LABELS: {
        "reference to '(all|exists|exists_one|map|filter)'": (
            "a selector has no loops, so name each label, as in 'tier' in resource.labels"
        ),
        r"overload for '_[-/]_'|reference to 'resource\.labels\.|identifier after|a select": (
            "write a key that has -, . or / as resource.labels['my-key']"
        ),
        r"overload for '(!_|_&&_|_\|\|_)'|has\(\) argument": (
            "test for a label with 'key' in resource.labels"
        ),
        "overload": "labels are strings, so quote the value, as in == 'true'",
        "": "write it like resource.labels.canary == 'true'",
    },
    "object": {
        "reference to '(map|filter)'": "map and filter are off, so use exists, all or exists_one",
        "": "write it like object.status.readyReplicas >= 2",
    },
}


class _Program:
    """A compiled expression and its tokens, which checks use as the library has no syntax tree.

    `shape` has one character a token: `n` for a name, `c` for a constant, `i` for `in`, and
    punctuation as itself.
    """

    def __init__(self, text: str, variable: str, field: str, reason: str | None) -> None:
        self._text, self._variable, self._field, self._reason = text, variable, field, reason
        if len(text) > MAX_LENGTH:
            raise self.error(f"it is longer than {MAX_LENGTH} characters: shorten it")
        self.tokens = [each for each in _TOKEN.finditer(text) if each.lastgroup != "skip"]
        self.shape = "".join(each.lastgroup or each[0] for each in self.tokens)
        self._compiled = self._compile()
        self.return_type = self._compiled.return_type().name()

    def evaluate(self, value: Any, *, string_is_true: bool = False) -> bool | None:
        """Returns None if the expression read a field or index that does not exist."""
        try:
            result = self._compiled.eval(data={self._variable: value})
        except (RuntimeError, MemoryError) as error:
            raise self.error(_explain(str(error))) from None
        kind = result.type().name()
        if kind == "BOOL":
            return bool(result.value())
        if kind == "STRING" and string_is_true:
            return True
        if kind != "ERROR":
            raise self.error(_not_boolean(kind))
        if (failure := str(result.value())).startswith(_MISSING):
            return None
        raise self.error(_explain(failure))

    def error(self, problem: str, token: int | None = None) -> FieldError:
        if token is not None:
            before = self._text[: self.tokens[token].start()].split("\n")
            problem = f"{len(before)}:{len(before[-1]) + 1}: {problem}"
        return FieldError(self._field, problem, reason=self._reason)

    def _compile(self) -> "Expression":
        try:
            return _environment(self._variable).compile(self._text)
        except TypeError:
            raise self.error("it is not valid Unicode: type it again") from None
        except RuntimeError as error:
            if found := re.search(r"<input>:(-?\d+:-?\d+): (.*)", str(error)):
                cause = re.sub(r" \(in container ''\)| \[[A-Z_]+\]$", "", found[2])
                hints = _HINTS[self._variable]
                hint = next(hints[pattern] for pattern in hints if re.search(pattern, str(error)))
                raise self.error(f"{found[1]}: {cause}: {hint}") from None
            raise self.error("it is nested too deeply: simplify it", 0) from None


@cache
def _environment(variable: str) -> "Env":
    from cel_expr_python import cel

    excluded: tuple[str, ...] = ("map", "filter")
    declared = cel.Type.DYN
    if variable == _LABELS:  # One dotted name, so that a typo in either half does not compile.
        excluded, declared = excluded + _LOOPS, cel.Type.Map(cel.Type.STRING, cel.Type.STRING)
    config = cel.NewEnvConfigFromYaml(f"stdlib: {{exclude_macros: [{', '.join(excluded)}]}}")
    return cel.NewEnv(config=config, variables={variable: declared})


def _not_boolean(type_name: str) -> str:
    outer_type = re.split("[^A-Z_]", type_name)[0].lower()
    return f"it gives {outer_type}, not true or false: compare it with something"


def _explain(failure: str) -> str:
    """Describes a failure without the library's message, which may quote the data."""
    if found := re.fullmatch(r"UNKNOWN: No matching overloads found : (\S+\(.*\))", failure):
        return f"{found[1]} does not fit those types: convert one, as with int() or string()"
    if "regular expression" in failure:
        return "the pattern given to matches() is not valid: write it in RE2 syntax"
    if "budget" in failure:
        return "its loops take too many steps: loop over less"
    if re.search("conver(t|sion)", failure):
        return "a value cannot be converted: check what int(), timestamp() and the like are given"
    return "it cannot be evaluated: check that each value it reads has the type and range it needs"


class ClusterMatcher:
    """A selector over a cluster's labels. Even `!=` does not match a cluster without the label."""

    def __init__(self, text: str, field: str) -> None:
        self._program = program = _Program(text, _LABELS, field, "SelectorInvalid")
        kind = program.return_type
        # A bare label is the only string allowed: a selector quoted twice would match everything.
        self._is_bare = kind == "STRING" and bool(
            re.fullmatch(r"\(*n\.n(\.n|\[c\])\)*", program.shape)
        )
        if kind != "BOOL" and not self._is_bare:
            raise program.error(
                f"it gives {kind.lower()}, not true or false: write it like "
                "resource.labels.canary == 'true', with no quotes round the whole",
                0,
            )
        self._keys = _labels_read(program)
        self._results: dict[tuple[str | None, ...], bool] = {}

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Evaluates the selector. Results are cached by the values of the labels that it reads."""
        if self._keys is None:
            return self._evaluate(labels)
        read = tuple(map(labels.get, self._keys))
        result = self._results.get(read)
        if result is None:
            if len(self._results) >= _MAX_CACHED_RESULTS:
                self._results.clear()
            result = self._results[read] = self._evaluate(labels)
        return result

    def _evaluate(self, labels: Mapping[str, str]) -> bool:
        return bool(self._program.evaluate(dict(labels), string_is_true=self._is_bare))


def _labels_read(program: _Program) -> tuple[str, ...] | None:
    """Returns the label keys that a selector reads, or None if any key is not a literal."""
    keys = set[str]()
    for index, token in enumerate(program.tokens):
        if token.lastgroup != "n" or "resource" not in token[0]:
            continue
        before, after = program.shape[:index], program.shape[index:]
        if re.match(r"n\.n(\.n(?!\()|\[c\])", after):
            key = program.tokens[index + 4][0]
        elif re.search(r"(^|[(&|?:])ci$", before) and re.match(r"n\.n($|[)&|?:])", after):
            key = program.tokens[index - 2][0]
        else:
            return None
        if not (plain := re.fullmatch(r"""['"`]?([\w./-]+)['"`]?""", key)):
            return None
        keys.add(plain[1])
    return tuple(keys)


class ObjectTest:
    """A test of one Kubernetes object. Its errors never quote the object, which may be a Secret."""

    def __init__(self, text: str, field: str) -> None:
        self._program = program = _Program(text, "object", field, None)
        if program.return_type not in ("BOOL", "DYN"):
            raise program.error(_not_boolean(program.return_type), 0)
        _check_bounded(program)

    def holds(self, obj: Json) -> bool | None:
        """Evaluates the test. Returns None if it needs a missing or null field, or list item."""
        try:
            return self._program.evaluate(obj)
        except FieldError:
            return self._program.evaluate(_sanitize(obj))


def _sanitize(value: Any) -> Any:
    """Drops null fields. Turns integers beyond 64 bits into floats, or the library would fail."""
    if isinstance(value, dict):
        return {key: _sanitize(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_sanitize(each) for each in value]
    if isinstance(value, int) and 63 < value.bit_length() < 1024:
        return float(value)
    return value


def _check_bounded(program: _Program) -> None:
    """Refuses expressions that could build huge values. The library limits only loop steps."""
    brackets: list[bool] = []  # For each open bracket, whether it is a loop's.
    shape = program.shape
    for index, symbol in enumerate(shape):
        if symbol == "(":
            is_loop = shape.endswith(".n", 0, index) and program.tokens[index - 1][0] in _LOOPS
            brackets.append(is_loop)
            if is_loop and sum(brackets) > _MAX_LOOP_DEPTH:
                problem = f"loops are nested more than {_MAX_LOOP_DEPTH} deep: use several checks"
                raise program.error(problem, index - 1)
            if is_loop and not _LOOPABLE.search(shape, 0, index - 2):
                problem = "it loops over a computed value: loop over a field or a list of constants"
                raise program.error(problem, index - 1)
        elif symbol == ")":
            brackets.pop()
        elif symbol == "+" and any(brackets):
            raise program.error("+ is not allowed inside a loop: compare the parts instead", index)
        elif symbol == "+" and shape.count("+", 0, index) >= _MAX_ADDITIONS:
            raise program.error(f"+ is used more than {_MAX_ADDITIONS} times: simplify it", index)


@lru_cache(maxsize=1024)
def compile_selector(text: str, field: str) -> ClusterMatcher:
    return ClusterMatcher(text, field)


@lru_cache(maxsize=1024)
def compile_test(text: str, field: str) -> ObjectTest:
    return ObjectTest(text, field)
