"""The rules of `pulumi.com/waitFor`: conditions, and JSONPath in kubectl's dialect.

The JSONPath libraries follow RFC 9535, which has no `\\.` in names, so the paths are parsed here.
"""

import contextlib
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import orjson

from sealane.api.model import Json

_Step = Callable[[Any], Iterable[Any]]
_MAX_LENGTH = 4096
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_STEP = re.compile(
    rf"""(?P<descend>\.(?=\.))
    | (?P<all>\.\*|\.?\[\*\])
    | \.(?P<name>(?:\\.|[^\s.\[\]{{}}()=!<>,@$*'"\\])+)
    | \.?\[(?P<quoted>{_QUOTED})\]
    | \.?\[(?P<index>-?\d+)\]
    | \.?\[(?P<start>-?\d+)?:(?P<stop>-?\d+)?\]
    | \.?\[\?\(\s*@(?P<left>[^\s=!<>()]*)\s*
      (?:(?P<test>[=!]=|[<>]=?)\s*(?P<right>{_QUOTED}|-?\d+(?:\.\d+)?|true|false)\s*)?\)\]""",
    re.VERBOSE,
)
_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class ConditionRule:
    type: str
    status: str

    def unmet(self, obj: Json) -> str:
        found, wanted = condition(obj, self.type), f"waiting for {self.type}={self.status}"
        if is_stale(obj, found if "observedGeneration" in found else status_of(obj)):
            return f"{wanted}: its controller has not seen the latest change"
        if str(found.get("status")).lower() == self.status.lower():
            return ""
        return f"{wanted}: {found['message']}" if found.get("message") else wanted


@dataclass(frozen=True)
class PathRule:
    path: str
    steps: tuple[_Step, ...]
    value: str | None

    def unmet(self, obj: Json) -> str:
        found = next((each for each in _evaluate(self.steps, obj) if each is not None), None)
        if found is not None and self.value in (None, _text(found)):
            return ""
        wanted = f"waiting for {self.path}"
        if self.value is None or obj["kind"] == "Secret":
            return wanted
        wanted += f" to be {self.value}"
        return wanted if isinstance(found, dict | list | None) else f"{wanted}, not {_text(found)}"


def status_of(obj: Json) -> Json:
    """Returns the status if it is a mapping. A custom resource's may have any shape."""
    status = obj.get("status")
    return status if isinstance(status, dict) else {}


def condition(obj: Json, type: str) -> Json:
    """Returns the condition of this type, or an empty mapping."""
    for each in _children(status_of(obj).get("conditions")):
        if isinstance(each, dict) and str(each.get("type")).lower() == type.lower():
            return each
    return {}


def is_stale(obj: Json, report: Json) -> bool:
    """Whether the observedGeneration of a status or condition is behind the object's generation."""
    seen = report.get("observedGeneration")
    return isinstance(seen, int) and seen < obj["metadata"].get("generation", 0)


@lru_cache(maxsize=256)
def parse(text: str) -> tuple[ConditionRule | PathRule, ...]:
    """Parses the annotation into rules that must all be met. Raises ValueError if invalid."""
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"it is longer than {_MAX_LENGTH} characters")
    if not text.lstrip().startswith("["):
        return (_rule(text.strip()),)
    rules = None
    with contextlib.suppress(orjson.JSONDecodeError):
        rules = orjson.loads(text)
    if not (rules and all(isinstance(rule, str) for rule in rules)):
        raise ValueError('write several rules as a JSON array of strings: ["condition=Ready"]')
    return tuple(map(_rule, rules))


def _rule(text: str) -> ConditionRule | PathRule:
    if match := re.fullmatch(r"condition=([^=\s]+)(?:=([^=]+))?", text):
        return ConditionRule(match[1], match[2] or "True")
    if match := re.fullmatch(rf"""jsonpath=(\{{\$?((?:{_QUOTED}|[^}}'"])+)\}})(?:=(.+))?""", text):
        return PathRule(match[1], _steps(match[2].strip()), match[3] and _unquoted(match[3]))
    raise ValueError(
        f"{text[:80]!r} is neither condition=Type[=Status] nor jsonpath={{.a.b}}[=value]"
    )


def _steps(path: str) -> tuple[_Step, ...]:
    if path.count("..") > 1:
        raise ValueError("a JSONPath may have `..` once")
    steps, at = [], 0
    while at < len(path):
        if not (match := _STEP.match(path, at)):
            raise ValueError(
                f"the JSONPath cannot be read from {path[at:][:40]!r} on; write steps such as "
                '.name, [0], [*] and [?(@.type=="Ready")]'
            )
        steps.append(_step(match))
        at = match.end()
    return tuple(steps)


def _step(match: re.Match[str]) -> _Step:
    if match["descend"]:
        return _descendants
    if match["all"]:
        return _children
    if match["name"] or match["quoted"]:
        name = re.sub(r"\\(.)", r"\1", match["name"] or match["quoted"][1:-1])
        return lambda node: [node[name]] if isinstance(node, dict) and name in node else []
    if match["left"] is not None:
        return partial(_filter, _steps(match["left"]), match["test"], match["right"])
    if match["index"]:
        span = slice(int(match["index"]), int(match["index"]) + 1 or None)
    else:
        span = slice(*(int(end) if end else None for end in match.group("start", "stop")))
    return lambda node: node[span] if isinstance(node, list) else []


def _evaluate(steps: Iterable[_Step], start: Any) -> list[Any]:
    nodes = [start]
    for step in steps:
        nodes = [found for node in nodes for found in step(node)]
    return nodes


def _filter(steps: tuple[_Step, ...], test: str | None, right: str, node: Any) -> Iterator[Any]:
    for item in node if isinstance(node, list) else ():
        if (found := _evaluate(steps, item)) and (not test or _compare(found[0], test, right)):
            yield item


def _compare(left: Any, test: str, right: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(_OPERATORS[test](float(_text(left)), float(right)))
    return bool(_OPERATORS[test](_text(left), _unquoted(right)))


def _children(node: Any) -> Iterable[Any]:
    return node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()


def _descendants(node: Any) -> list[Any]:
    nodes = [node]
    for each in nodes:
        nodes.extend(_children(each))
    return nodes


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
