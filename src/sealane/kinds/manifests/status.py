"""Records in status, before a run, a set's target and every object that may exist there."""

from dataclasses import replace

from sealane.clusters.inventory import InventoryItem, check_size, pack, same_target, written
from sealane.kinds.manifests.inputs import RunSpec
from sealane.kinds.manifests.model import ManifestSetStatus, Retired
from sealane.kube.readiness import is_awaited


def record_inventory(status: ManifestSetStatus, run_spec: RunSpec, *, awaits: bool) -> None:
    """Record the old and the new objects together, so that an interrupted run leaks none."""
    target, earlier = run_spec.target_record, list(status.retired)
    if status.target:
        earlier.append(Retired(target=status.target, inventory=status.inventory))
    inventory = {
        id: InventoryItem(item.api_version, stale=True)
        for each in earlier
        if same_target(each.target, target)
        for id, item in written(each.inventory).items()
    }
    inventory |= {
        id: InventoryItem(obj["apiVersion"], awaits and is_awaited(obj))
        for id, obj in run_spec.desired.objects.items()
    }
    entries = pack(inventory)
    retired = [each for each in earlier if each.inventory and not same_target(each.target, target)]
    check_size([*entries, *(entry for each in retired for entry in each.inventory)])
    status.target, status.inventory, status.retired = target, entries, retired


def announce_inventory(status: ManifestSetStatus, run_spec: RunSpec) -> None:
    """Show other sets which objects a run that cannot start yet will want, and will release."""
    objects, known = run_spec.desired.objects, written(status.inventory)
    status.inventory = pack(
        {id: InventoryItem(obj["apiVersion"], unwritten=True) for id, obj in objects.items()}
        | {id: replace(item, stale=id not in objects) for id, item in known.items()}
    )
