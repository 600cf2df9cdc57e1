"""Objects with blanks in them, which Python can fill in, and Helm too.

A template is JSON that may also hold the nodes below. `fill` and `for_helm` are its two readings.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sealane.api.model import Json


@dataclass(frozen=True)
class Blank:
    """One value, as a function of the scope and as a Go template's expression."""

    read: Callable[[Json], Any]
    helm: str


class When:
    """Items of a list, or a mapping's value, that are there only if the test holds."""

    def __init__(self, test: Blank, *items: Any) -> None:
        self.test, self.items = test, items


class Each:
    """Items that are repeated for each `ITEM` of a list, or each `KEY` and `ITEM` of a mapping."""

    def __init__(self, over: Blank, *items: Any) -> None:
        self.over, self.items = over, items


class Text:
    """Parts that make one string. Helm escapes nothing in it, so it is for names and selectors."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts


NAME = Blank(lambda scope: scope["$name"], "$.Release.Name")
NAMESPACE = Blank(lambda scope: scope["$namespace"], "$.Release.Namespace")
KEY = Blank(lambda scope: scope["$key"], "$key")
ITEM = Blank(lambda scope: scope["$item"], "$item")


def value(path: str) -> Blank:
    def read(scope: Any) -> Any:
        for step in path.split("."):
            scope = scope[step]
        return scope

    return Blank(read, f"$.Values.{path}")


def either(*choices: Blank) -> Blank:
    """The first that is not empty."""
    return Blank(
        lambda scope: next(filter(None, (each.read(scope) for each in choices)), None),
        f"(or {' '.join(each.helm for each in choices)})",
    )


def no(blank: Blank) -> Blank:
    return Blank(lambda scope: not blank.read(scope), f"(not {blank.helm})")


def holds(items: Blank, item: str) -> Blank:
    return Blank(lambda scope: item in items.read(scope), f'(has "{item}" {items.helm})')


def joined(items: Blank) -> Blank:
    return Blank(lambda scope: ",".join(items.read(scope)), f'(join "," {items.helm})')


def given(path: str) -> When:
    return When(value(path), value(path))


def fill(node: Any, scope: Json) -> Any:
    match node:
        case Blank():
            return node.read(scope)
        case Text():
            return "".join(fill(node.parts, scope))
        case dict():
            return {key: each for key, inner in node.items() for each in _expand(inner, scope)}
        case list() | tuple():
            return [each for inner in node for each in _expand(inner, scope)]
    return node


def _expand(node: Any, scope: Json) -> Iterator[Any]:
    match node:
        case When():
            yield from fill(node.items, scope) if node.test.read(scope) else ()
        case Each():
            over = node.over.read(scope)
            for key, item in sorted(over.items()) if isinstance(over, dict) else enumerate(over):
                yield from fill(node.items, scope | {"$key": key, "$item": item})
        case _:
            yield fill(node, scope)


def for_helm(objects: list[Any]) -> str:
    lines = _repeated(objects, "", lambda obj: ["---", *_block(obj, "")])
    return "\n".join(lines) + "\n"


def _opening(node: When | Each) -> str:
    if isinstance(node, When):
        return f"if {node.test.helm}"
    return f"range $key, $item := {node.over.helm}"


def _repeated(nodes: Any, indent: str, write: Callable[[Any], list[str]]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, When | Each):
            yield f"{indent}{{{{- {_opening(node)} }}}}"
            yield from _repeated(node.items, indent, write)
            yield f"{indent}{{{{- end }}}}"
        else:
            yield from write(node)


def _block(node: Any, indent: str) -> Iterator[str]:
    if isinstance(node, dict):
        for key, inner in node.items():
            yield from _entries([inner], f"{key}:", indent)
    else:
        yield from _entries(node, "-", indent)


def _entries(nodes: Any, lead: str, indent: str) -> Iterator[str]:
    def write(node: Any) -> list[str]:
        if (short := _inline(node)) is not None:
            return [f"{indent}{lead} {short}"]
        first, *rest = _block(node, indent + "  ")
        if lead == "-" and not first.lstrip().startswith("{{"):
            return [f"{indent}- {first.lstrip()}", *rest]
        return [indent + lead, first, *rest]

    return _repeated(nodes, indent, write)


def _inline(node: Any) -> str | None:
    if isinstance(node, Blank):
        return f"{{{{ toJson {node.helm} }}}}"
    if isinstance(node, Text):
        return f'"{_words(node.parts)}"'
    is_plain = isinstance(node, list) and all(isinstance(each, str) for each in node)
    return json.dumps(node) if is_plain or not (node and isinstance(node, dict | list)) else None


def _words(node: Any) -> str:
    match node:
        case Blank():
            return f"{{{{ {node.helm} }}}}"
        case When() | Each():
            return f"{{{{ {_opening(node)} }}}}{_words(node.items)}{{{{ end }}}}"
        case Text():
            return _words(node.parts)
        case tuple():
            return "".join(map(_words, node))
    return str(node)
