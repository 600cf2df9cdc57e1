"""Ignore rules: fields that are set when an object is created, and left to others afterwards."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sealane.api.model import Json
from sealane.apply import field_sets
from sealane.apply.field_sets import ObjectPath
from sealane.base.errors import TerminalError
from sealane.clusters.ownership import HUB, OWNER
from sealane.reconciler.changes import ABSENT

_RULE = re.compile(r"(?:(?P<kind>[A-Z]\w*)(?:/(?P<name>[^:]+))?:)?(?P<path>.+)")
_DOTTED = re.compile(r"""\.?(?:([^.\[\]]+)|\[(\d+|\w+=[^]]+)\]|\[["']([^"']+)["']\])""")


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
    fields = field_sets.union(field_sets.entries_of(live)) if paths else {}
    for path in paths:
        obj = field_sets.edited(obj, dict(_live_values(path, obj, live, fields, ())))
    return obj


def _live_values(
    rule: Sequence[str], wanted: Any, live: Any, fields: Json, path: ObjectPath
) -> Iterator[tuple[ObjectPath, Any]]:
    """Follow a rule through the manifest, and through the same items of the live object."""
    if not rule:
        yield path, live
    elif isinstance(wanted, dict) and rule[0] in wanted:
        name = f"f:{rule[0]}"
        below = wanted[rule[0]], field_sets.at(live, (name,)), fields.get(name, {})
        yield from _live_values(rule[1:], *below, (*path, rule[0]))
    elif isinstance(wanted, list):
        for index, item in enumerate(wanted):
            name = field_sets.item_name(item, fields)
            if not name and not field_sets.is_keyed(fields):
                name = f"i:{index}"
            # An item that is not live yet is being created, so it keeps the manifest's values.
            found = field_sets.at(live, (name,)) if name else ABSENT
            if _selects(rule[0], index, item) and found is not ABSENT:
                below = item, found, fields.get(name, {})
                yield from _live_values(rule[1:], *below, (*path, index))


def _selects(step: str, index: int, item: Any) -> bool:
    key, by_key, value = step.partition("=")
    if not by_key:
        return step.isdecimal() and int(step) == index
    return isinstance(item, dict) and key in item and str(item[key]) == value


def _parse_path(text: str) -> tuple[str, ...]:
    if text.startswith("/"):
        return tuple(part.replace("~1", "/").replace("~0", "~") for part in text[1:].split("/"))
    parts = list(_DOTTED.finditer(text))
    if "".join(part[0] for part in parts) != text:
        return ()
    return tuple(part[1] or part[2] or part[3] for part in parts)
