"""Works with `fieldsV1`, the trees in managedFields that say which fields a manager owns.

A tree names a field `f:name`, a list item `k:{key}` or `v:value`, and the node itself `.`.
"""

import copy
import json
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from sealane.api.model import Json
from sealane.reconciler.changes import ABSENT

ObjectPath = tuple[str | int, ...]
"""A place in one version of an object."""
Names = tuple[str, ...]
"""A place in a tree. It means the same list item in every version of an object."""

_parsed = lru_cache(maxsize=4096)(json.loads)


class Pair(NamedTuple):
    """A mapping in a manifest, and the same mapping in the live object."""

    path: ObjectPath
    names: Names
    wanted: Json
    live: Json


def entries_of(obj: Json) -> list[Json]:
    return obj["metadata"].get("managedFields") or []


def union(entries: Iterable[Json]) -> Json:
    """Return a new tree with the fields of all these managedFields entries."""
    fields: Json = {}
    for entry in entries:
        _merge(fields, entry.get("fieldsV1") or {})
    return fields


def has(fields: Json, names: Names) -> bool:
    """Return whether the tree owns this field, or anything inside it."""
    return not names or (names[0] in fields and has(fields[names[0]], names[1:]))


def subtree(fields: Json, names: Names) -> Json:
    return subtree(fields.get(names[0], {}), names[1:]) if names else fields


def add(fields: Json, names: Names, value: Any = None) -> None:
    """Add a field to the tree, and every field inside its `value`."""
    for name in names:
        fields = fields.setdefault(name, {})
    if isinstance(value, dict) and value:
        fields["."] = {}
        for key, item in value.items():
            add(fields, (f"f:{key}",), item)


def remove(fields: Json, names: Names) -> None:
    """Remove a field from the tree, and the parents that were listed only for it."""
    if len(names) == 1:
        fields.pop(names[0], None)
    elif has(fields, names):
        remove(fields[names[0]], names[1:])
        if not fields[names[0]]:
            del fields[names[0]]


def at(value: Any, names: Names) -> Any:
    for name in names:
        if (step := _step(name, value)) is None:
            return ABSENT
        value = value[step]
    return value


def path_of(value: Any, names: Names) -> ObjectPath:
    """Return where a field that `value` is known to have is."""
    path: ObjectPath = ()
    for name in names:
        step = _step(name, value)
        assert step is not None
        path, value = (*path, step), value[step]
    return path


def owned(fields: Json, value: Any, path: ObjectPath = ()) -> Iterator[ObjectPath]:
    """Yield the path of each value that the tree owns whole."""
    for name, below in fields.items():
        if (step := _step(name, value)) is not None:
            yield from owned(below, value[step], (*path, step)) if below else [(*path, step)]


def unwanted(
    ours: Json, theirs: Json, value: Any, wanted: Any, path: ObjectPath = ()
) -> Iterator[ObjectPath]:
    """Yield the paths that applying `wanted` removes from `value`, as the server decides it."""
    for name, below in ours.items():
        if (step := _step(name, value)) is None:
            continue
        kept, other = at(wanted, (name,)), theirs.get(name)
        # Owning a field of a list item does not keep the item.
        shared = other is not None and (isinstance(step, str) or not other or "." in other)
        if kept in (ABSENT, None) and not shared:
            yield (*path, step)
        else:
            yield from unwanted(below, other or {}, value[step], kept, (*path, step))


def pairs(
    wanted: Any, live: Any, fields: Json, path: ObjectPath = (), names: Names = ()
) -> Iterator[Pair]:
    """Yield the mappings that both objects have. It enters only lists whose items have keys."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        yield Pair(path, names, wanted, live)
        children: list[tuple[Any, str]] = [(key, f"f:{key}") for key in wanted]
    elif isinstance(wanted, list):
        children = [(i, name) for i, item in enumerate(wanted) if (name := item_name(item, fields))]
    else:
        return
    for step, name in children:
        if isinstance(wanted[step], dict | list):
            below = wanted[step], at(live, (name,)), fields.get(name, {})
            yield from pairs(*below, (*path, step), (*names, name))


def item_name(item: Any, fields: Json) -> str:
    """Return a list item's name in the list's tree, or else by its `name`. It may have none."""
    if not isinstance(item, dict):
        return ""
    keyed = (name for name in fields if name.startswith("k:") and _step(name, [item]) == 0)
    by_name = "k:" + json.dumps({"name": item["name"]}) if "name" in item else ""
    return next(keyed, "") if is_keyed(fields) else by_name


def is_keyed(fields: Json) -> bool:
    return any(name.startswith("k:") for name in fields)


def edited(obj: Json, values: Mapping[ObjectPath, Any]) -> Json:
    """Return the object with these values set, or removed for ABSENT. It shares the rest."""
    # Work from the end, so that the remaining list indexes stay valid.
    for path in sorted(values, reverse=True):
        parent: Any = (obj := dict(obj))
        for step in path[:-1]:
            parent[step] = parent = copy.copy(parent[step])
        if values[path] is ABSENT:
            del parent[path[-1]]
        else:
            parent[path[-1]] = values[path]
    return obj


def _step(name: str, value: Any) -> str | int | None:
    form, _, text = name.partition(":")
    if form == "f":
        return text if isinstance(value, dict) and text in value else None
    if form == "." or not isinstance(value, list):
        return None
    key = _parsed(text)
    for index, item in enumerate(value):
        if form == "k" and isinstance(item, dict):
            # A manifest may leave out a key field that has a default.
            given = {"protocol": "TCP"} | item
            if all(given.get(field, wanted) == wanted for field, wanted in key.items()):
                return index
        elif key == (index if form == "i" else item):
            return index
    return None


def _merge(into: Json, fields: Json) -> None:
    for name, below in fields.items():
        _merge(into.setdefault(name, {}), below)
