"""Which objects a deployable has on a cluster, in memory and as its status stores them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sealane.api.model import Json
from sealane.api.targeted import ClusterTarget, InventoryEntry
from sealane.base.errors import TerminalError
from sealane.kube.resources import group_of

# An object in etcd may take 1.5 MiB, and the spec and the rest of the status need room too.
MAX_BYTES = 1024**2
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
NAMESPACE = ("", "Namespace")
RESTARTABLE = {("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet")}
"""The kinds that replace their pods when the pod template changes."""


class ObjectId(NamedTuple):
    """Identifies an object. It has no version, so a new apiVersion is still the same object."""

    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        prefix = f"{self.namespace}/" if self.namespace else ""
        return f"{self.kind} {prefix}{self.name}"


@dataclass(frozen=True)
class InventoryItem:
    api_version: str
    awaited: bool = False
    stale: bool = False
    unwritten: bool = False


Inventory = Mapping[ObjectId, InventoryItem]


def same_target(one: ClusterTarget, other: ClusterTarget) -> bool:
    """Whether both name the same cluster.

    A wrong False looks like a move, and cleaning the old target would delete what was just applied.
    """
    if one.directory or other.directory:
        return one.directory == other.directory
    same_identifier = bool(one.identifier) and one.identifier == other.identifier
    return same_identifier or one.identity == other.identity


def id_of(obj: Json) -> ObjectId:
    metadata = obj["metadata"]
    return ObjectId(
        group_of(obj["apiVersion"]), obj["kind"], metadata.get("namespace", ""), metadata["name"]
    )


def unpack(entries: Iterable[InventoryEntry]) -> dict[ObjectId, InventoryItem]:
    inventory: dict[ObjectId, InventoryItem] = {}
    for entry in entries:
        item = InventoryItem(entry.api_version, entry.awaited, entry.stale, entry.unwritten)
        group = group_of(entry.api_version)
        for name in entry.names:
            inventory[ObjectId(group, entry.kind, entry.namespace, name)] = item
    return inventory


def written(entries: Iterable[InventoryEntry]) -> Inventory:
    """Return the objects that a run may have written."""
    return {id: item for id, item in unpack(entries).items() if not item.unwritten}


def inventory_of(deployable: Json) -> dict[ObjectId, InventoryItem]:
    """Return the inventory of another deployable, from its cached status."""
    stored = (deployable.get("status") or {}).get("inventory") or []
    return unpack(map(InventoryEntry.model_validate, stored))


def wanted_by(deployable: Json) -> set[ObjectId]:
    """Return the objects in another deployable's inventory that are not stale."""
    return {id for id, item in inventory_of(deployable).items() if not item.stale}


def pack(inventory: Inventory) -> list[InventoryEntry]:
    """Group the names by kind and namespace, so that thousands of objects fit in one status."""
    groups: dict[tuple[InventoryItem, str, str], list[str]] = {}
    for id, item in sorted(inventory.items(), key=lambda pair: pair[0]):
        groups.setdefault((item, id.kind, id.namespace), []).append(id.name)
    return [
        InventoryEntry(kind=kind, namespace=namespace, names=names, **vars(item))
        for (item, kind, namespace), names in groups.items()
    ]


def check_size(entries: list[InventoryEntry]) -> None:
    if sum(len(entry.model_dump_json(exclude_defaults=True)) for entry in entries) > MAX_BYTES:
        raise TerminalError(
            f"the names of its objects take more than {MAX_BYTES} bytes, which is more than status "
            "can record; split it in two"
        )
