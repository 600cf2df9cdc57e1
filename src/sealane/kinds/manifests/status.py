"""Records in status, before a run, a set's target and every object that may exist there."""

from collections.abc import Mapping
from dataclasses import replace

from sealane.api.model import Json
from sealane.api.targeted import ClusterTarget
from sealane.clusters.inventory import (
    InventoryItem,
    ObjectId,
    check_size,
    pack,
    same_target,
    unpack,
)
from sealane.kinds.manifests.model import ManifestSetStatus, Retired
from sealane.kube.readiness import is_awaited


def ever_written(status: ManifestSetStatus) -> set[ObjectId]:
    entries = [*status.inventory, *(entry for each in status.retired for entry in each.inventory)]
    return {id for id, item in unpack(entries).items() if not item.unwritten}


def record_inventory(
    status: ManifestSetStatus,
    target: ClusterTarget,
    objects: Mapping[ObjectId, Json],
    *,
    awaits: bool,
) -> None:
    """Record the old and the new objects together, so that an interrupted run leaks none."""
    earlier = list(status.retired)
    if status.target:
        earlier.append(Retired(target=status.target, inventory=status.inventory))
    inventory = {
        id: InventoryItem(item.api_version, stale=True)
        for each in earlier
        if same_target(each.target, target)
        for id, item in unpack(each.inventory).items()
        if not item.unwritten
    }
    inventory |= {
        id: InventoryItem(obj["apiVersion"], awaits and is_awaited(obj))
        for id, obj in objects.items()
    }
    entries = pack(inventory)
    retired = [each for each in earlier if each.inventory and not same_target(each.target, target)]
    check_size([*entries, *(entry for each in retired for entry in each.inventory)])
    status.target, status.inventory, status.retired = target, entries, retired


def announce_inventory(status: ManifestSetStatus, objects: Mapping[ObjectId, Json]) -> None:
    """Show other sets which objects a run that cannot start yet will want, and will release."""
    known = {id: item for id, item in unpack(status.inventory).items() if not item.unwritten}
    status.inventory = pack(
        {id: InventoryItem(obj["apiVersion"], unwritten=True) for id, obj in objects.items()}
        | {id: replace(item, stale=id not in objects) for id, item in known.items()}
    )
