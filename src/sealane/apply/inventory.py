"""Records in status, before a run, every object that may exist because of it."""

from collections.abc import Mapping
from dataclasses import replace

from sealane.api.model import Json
from sealane.api.targeted import TargetedStatus
from sealane.apply.annotations import WritePolicy, write_policy
from sealane.clusters.inventory import Inventory, InventoryItem, ObjectId, pack, written
from sealane.kube.readiness import is_awaited


def combined(
    earlier: Inventory, objects: Mapping[ObjectId, Json], *, awaits: bool
) -> dict[ObjectId, InventoryItem]:
    """List the old and the new objects together, so that an interrupted run leaks none."""
    stale = {
        id: InventoryItem(item.api_version, stale=True)
        for id, item in earlier.items()
        if id not in objects
    }
    return stale | {
        id: InventoryItem(obj["apiVersion"], awaits and is_awaited(obj))
        for id, obj in _managed(objects).items()
    }


def announce(status: TargetedStatus, objects: Mapping[ObjectId, Json]) -> None:
    """Show other owners which objects a run that cannot start yet will want, and will release."""
    status.inventory = pack(
        {
            id: InventoryItem(obj["apiVersion"], unwritten=True)
            for id, obj in _managed(objects).items()
        }
        | {
            id: replace(item, stale=id not in objects)
            for id, item in written(status.inventory).items()
        }
    )


def _managed(objects: Mapping[ObjectId, Json]) -> dict[ObjectId, Json]:
    """Leave out the ignored ones. Their live objects may not say so, and must never be pruned."""
    return {id: obj for id, obj in objects.items() if write_policy(obj) is not WritePolicy.IGNORE}
