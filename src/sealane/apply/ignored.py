"""Ignore rules: fields that are set when an object is created, and left to others afterwards."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.clusters.ownership import HUB, OWNER

_RULE = re.compile(r"(?:(?P<kind>[A-Z]\w*)(?:/(?P<name>[^:]+))?:)?(?P<path>.+)")
_DOTTED = re.compile(r"""\.?(?:([^.\[\]]+)|\[(\d+)\]|\[["']([^"']+)["']\])""")
_MISSING = object()


@dataclass(frozen=True)
class IgnoreRule:
    path: tuple[str, ...]
    kind: str = ""
    name: str = ""

    def covers(self, obj: Json) -> bool:
        return self.kind in ("", obj["kind"]) and self.name in ("", obj["metadata"]["name"])


def parse_rules(texts: Sequence[str]) -> list[IgnoreRule]:
    rules = []
    for index, text in enumerate(texts):
        match = _RULE.fullmatch(text)
        path = _parse_path(match["path"]) if match else ()
        protected = path[:1] in (("apiVersion",), ("kind",)) or (
            path[:1] == ("metadata",) and len(path) < 3
        )
        if not match or not path or not all(path) or protected:
            raise TerminalError(
                f"spec.ignore[{index}]: write a field as spec.replicas or /spec/replicas, after "
                "`Kind:` or `Kind/name:` if it is for some objects only"
            )
        if path[:1] == ("metadata",) and path[2] in (OWNER, HUB):
            raise TerminalError(
                f"spec.ignore[{index}]: {path[2]} identifies the owner; remove the rule"
            )
        rules.append(IgnoreRule(path, match["kind"] or "", match["name"] or ""))
    return rules


def with_live_values(obj: Json, live: Json, rules: Sequence[IgnoreRule]) -> Json:
    """Give ignored fields their live values. Omitting one that we manage would reset it."""
    paths = [rule.path for rule in rules if rule.covers(obj)]
    if obj["kind"] == "Secret":  # Its stringData is already merged into data.
        paths = [("data", *path[1:]) if path[0] == "stringData" else path for path in paths]
    result = copy.deepcopy(obj) if paths else obj
    for path in paths:
        parent, value = _at(result, path[:-1]), _at(live, path)
        if _at(result, path) is _MISSING:
            continue
        if value is not _MISSING:
            parent[int(path[-1]) if isinstance(parent, list) else path[-1]] = value
        elif isinstance(parent, dict):
            del parent[path[-1]]
    return result


def _parse_path(text: str) -> tuple[str, ...]:
    if text.startswith("/"):
        return tuple(part.replace("~1", "/").replace("~0", "~") for part in text[1:].split("/"))
    parts = list(_DOTTED.finditer(text))
    if "".join(part[0] for part in parts) != text:
        return ()
    return tuple(part[1] or part[2] or part[3] for part in parts)


def _at(value: Any, path: Sequence[str]) -> Any:
    for part in path:
        if isinstance(value, dict):
            value = value.get(part, _MISSING)
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return _MISSING
    return value
