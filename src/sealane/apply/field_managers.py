"""Reads managedFields, and takes fields over from earlier tools so that we can remove them."""

import json
from collections.abc import Iterator
from typing import Any

from sealane.api.model import Json
from sealane.apply.annotations import manager
from sealane.kube.client import FIELD_MANAGER

ObjectPath = tuple[str | int, ...]

_MANUAL = ("kubectl", "before-first-apply")
_PREDECESSORS = ("kustomize-controller", "pulumi-kubernetes", "argocd-controller", "helm")
# Never taken over: removing its annotation would restart the pods again.
_RESTART_MANAGER = "kubectl-rollout"


def merged_entries(live: Json, obj: Json, *, adopting: bool) -> list[Json] | None:
    """Return managedFields with those tools' entries merged into ours. None: nothing to merge."""
    taken = _taken(live, obj, adopting)
    if all(_identity(entry) == (manager(obj), "Apply", None) for entry in taken):
        return None
    fields: Json = {}
    for entry in taken:
        _merge(fields, _fields(entry))
    merged = {
        "manager": manager(obj),
        "operation": "Apply",
        "apiVersion": taken[0]["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }
    return [merged, *(entry for entry in _entries(live) if entry not in taken)]


def dropped(live: Json, after: Json, obj: Json, *, adopting: bool) -> list[ObjectPath]:
    """Return the fields of the dry run's result `after` that the takeover would also remove."""
    taken = set(map(_identity, _taken(live, obj, adopting))) - {(manager(obj), "Apply", None)}
    removed, kept = set[ObjectPath](), set[ObjectPath]()
    for entry in _entries(after) if taken else ():
        paths = [path for path, _ in owned(_fields(entry), after)]
        if _identity(entry) in taken:
            removed.update(paths)
        else:
            kept.update(path[:end] for path in paths for end in range(len(path) + 1))
    return list(removed - kept)


def owned(fields: Json, value: Any, path: ObjectPath = ()) -> Iterator[tuple[ObjectPath, bool]]:
    """Yield each path in `value` that a `fieldsV1` owns, and whether it owns all below it."""
    for name, below in fields.items():
        if name == ".":
            yield path, False
        elif (step := _step(name, value)) is not None:
            if below:
                yield from owned(below, value[step], (*path, step))
            else:
                yield (*path, step), True


def _step(name: str, value: Any) -> str | int | None:
    form, _, text = name.partition(":")
    if form == "f":
        return text if isinstance(value, dict) and text in value else None
    key = json.loads(text)
    for index, item in enumerate(value if isinstance(value, list) else ()):
        if form == "k" and isinstance(item, dict):
            if all(item.get(field, wanted) == wanted for field, wanted in key.items()):
                return index
        elif key == (index if form == "i" else item):
            return index
    return None


def _taken(live: Json, obj: Json, adopting: bool) -> list[Json]:
    prefixes = _MANUAL + (_PREDECESSORS if adopting else ())

    def is_taken(entry: Json) -> bool:
        name = entry.get("manager", "")
        earlier = name in (manager(obj), FIELD_MANAGER, manager(live)) or name.startswith(prefixes)
        return earlier and name != _RESTART_MANAGER and not entry.get("subresource")

    return list(filter(is_taken, _entries(live)))


def _entries(obj: Json) -> list[Json]:
    return obj["metadata"].get("managedFields") or []


def _identity(entry: Json) -> tuple[str | None, ...]:
    return entry.get("manager"), entry.get("operation"), entry.get("subresource")


def _fields(entry: Json) -> Json:
    """Return an entry's fields, less the finalizer that Sealane keeps on its own kinds."""
    fields: Json = entry.get("fieldsV1") or {}
    if _identity(entry) != (FIELD_MANAGER, "Update", None):
        return fields
    rest = {name: below for name, below in fields.items() if name != "f:metadata"}
    metadata = {k: v for k, v in fields.get("f:metadata", {}).items() if k != "f:finalizers"}
    return rest | {"f:metadata": metadata} if metadata else rest


def _merge(into: Json, fields: Json) -> None:
    for name, below in fields.items():
        _merge(into.setdefault(name, {}), below)
