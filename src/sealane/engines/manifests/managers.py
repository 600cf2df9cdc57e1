"""Takes over the fields of tools that wrote an object before us, so that they can be removed."""

from sealane.api.model import Json
from sealane.engines.manifests.annotations import manager
from sealane.kube.client import FIELD_MANAGER

_BY_HAND = ("kubectl", "before-first-apply")
_PREDECESSORS = ("kustomize-controller", "pulumi-kubernetes", "argocd-controller", "helm")
# Taking away its annotation would restart the pods once more.
_LEFT_ALONE = "kubectl-rollout"


def absorbed(live: Json, obj: Json, *, adopting: bool) -> list[Json] | None:
    """The managedFields with those entries merged into ours. None if there are none."""
    entries: list[Json] = live["metadata"].get("managedFields") or []
    prefixes = _BY_HAND + (_PREDECESSORS if adopting else ())
    ours = manager(obj)

    def is_ours(entry: Json) -> bool:
        return (entry.get("manager"), entry.get("operation")) == (ours, "Apply")

    def is_taken(entry: Json) -> bool:
        name = entry.get("manager", "")
        earlier = name in (ours, FIELD_MANAGER, manager(live)) or name.startswith(prefixes)
        return earlier and name != _LEFT_ALONE and not entry.get("subresource")

    taken = [entry for entry in entries if is_taken(entry)]
    if all(map(is_ours, taken)):
        return None
    fields: Json = {}
    for entry in taken:
        _merge(fields, entry.get("fieldsV1") or {})
    merged = {
        "manager": ours,
        "operation": "Apply",
        "apiVersion": taken[0]["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }
    return [merged, *(entry for entry in entries if not is_taken(entry))]


def _merge(into: Json, fields: Json) -> None:
    for name, below in fields.items():
        _merge(into.setdefault(name, {}), below)
