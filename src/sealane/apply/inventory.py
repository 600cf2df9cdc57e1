"""Records in status, before a run, every object that may exist because of it."""

from collections.abc import Mapping
from dataclasses import replace

from sealane.api.model import Json
from sealane.api.targeted import TargetedStatus
from sealane.clusters.inventory import Inventory, InventoryItem, ObjectId, pack, written
from sealane.kube.readiness import is_awaited


def combined(
    earlier: Inventory, objects: Mapping[ObjectId, Json], *, awaits: bool
) -> dict[ObjectId, InventoryItem]:
    """List the old and the new objects together, so that an interrupted run leaks none."""
    stale = {id: InventoryItem(item.api_version, stale=True) for id, item in earlier.items()}
    return stale | {
        id: InventoryItem(obj["apiVersion"], awaits and is_awaited(obj))
        for id, obj in objects.items()
    }


def announce(status: TargetedStatus, objects: Mapping[ObjectId, Json]) -> None:
    """Show other owners which objects a run that cannot start yet will want, and will release."""
    status.inventory = pack(
        {id: InventoryItem(obj["apiVersion"], unwritten=True) for id, obj in objects.items()}
        | {
            id: replace(item, stale=id not in objects)
            for id, item in written(status.inventory).items()
        }
    )
