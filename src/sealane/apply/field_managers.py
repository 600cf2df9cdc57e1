"""Takes over the fields of tools that wrote an object before us, so that they can be removed."""

from sealane.api.model import Json
from sealane.apply.annotations import manager
from sealane.clusters.managed_fields import Path, owned
from sealane.kube.client import FIELD_MANAGER

_BY_HAND = ("kubectl", "before-first-apply")
_PREDECESSORS = ("kustomize-controller", "pulumi-kubernetes", "argocd-controller", "helm")
# Taking away its annotation would restart the pods once more.
_LEFT_ALONE = "kubectl-rollout"


def absorbed(live: Json, obj: Json, *, adopting: bool) -> list[Json] | None:
    """The managedFields with those entries merged into ours. None if there are none."""
    taken = _taken(live, obj, adopting)
    if all(_who(entry) == (manager(obj), "Apply", None) for entry in taken):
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


def dropped(live: Json, after: Json, obj: Json, *, adopting: bool) -> list[Path]:
    """What a run removes from `after`, the answer to a dry run, since it absorbs entries first."""
    taken = set(map(_who, _taken(live, obj, adopting))) - {(manager(obj), "Apply", None)}
    going, staying = set[Path](), set[Path]()
    for entry in _entries(after) if taken else ():
        paths = [path for path, _ in owned(_fields(entry), after)]
        if _who(entry) in taken:
            going.update(paths)
        else:
            staying.update(path[:end] for path in paths for end in range(len(path) + 1))
    return list(going - staying)


def _taken(live: Json, obj: Json, adopting: bool) -> list[Json]:
    prefixes = _BY_HAND + (_PREDECESSORS if adopting else ())

    def is_taken(entry: Json) -> bool:
        name = entry.get("manager", "")
        earlier = name in (manager(obj), FIELD_MANAGER, manager(live)) or name.startswith(prefixes)
        return earlier and name != _LEFT_ALONE and not entry.get("subresource")

    return list(filter(is_taken, _entries(live)))


def _entries(obj: Json) -> list[Json]:
    return obj["metadata"].get("managedFields") or []


def _who(entry: Json) -> tuple[str | None, ...]:
    return entry.get("manager"), entry.get("operation"), entry.get("subresource")


def _fields(entry: Json) -> Json:
    """Without the finalizer that Sealane puts on an object of its own kinds, which must stay."""
    fields: Json = entry.get("fieldsV1") or {}
    if _who(entry) != (FIELD_MANAGER, "Update", None):
        return fields
    rest = {name: below for name, below in fields.items() if name != "f:metadata"}
    metadata = {k: v for k, v in fields.get("f:metadata", {}).items() if k != "f:finalizers"}
    return rest | {"f:metadata": metadata} if metadata else rest


def _merge(into: Json, fields: Json) -> None:
    for name, below in fields.items():
        _merge(into.setdefault(name, {}), below)
