"""What a set records before a run: where it writes, and everything that may exist there."""

from collections.abc import Mapping

from sealane.api.manifest_set import ManifestSetStatus, Retired
from sealane.api.model import Json
from sealane.api.targeted import ClusterTarget
from sealane.kube.readiness import is_awaited
from sealane.targets.inventory import Item, ObjectId, check_size, pack, unpack


def same_place(one: ClusterTarget, other: ClusterTarget) -> bool:
    """One cluster is never two places, or a move would delete what it had just applied."""
    if one.directory or other.directory:
        return one.directory == other.directory
    return one.identity == other.identity or bool(
        one.identifier and one.identifier == other.identifier
    )


def ever_written(status: ManifestSetStatus) -> set[ObjectId]:
    entries = [*status.inventory, *(entry for each in status.retired for entry in each.inventory)]
    return {id for id, item in unpack(entries).items() if not item.unwritten}


def record_wanted(
    status: ManifestSetStatus,
    target: ClusterTarget,
    objects: Mapping[ObjectId, Json],
    *,
    awaits: bool,
) -> None:
    """The union of old and new, so that a run that stops half way leaks nothing."""
    earlier = list(status.retired)
    if status.target:
        earlier.append(Retired(target=status.target, inventory=status.inventory))
    inventory = {
        id: Item(item.api_version, stale=True)
        for each in earlier
        if same_place(each.target, target)
        for id, item in unpack(each.inventory).items()
        if not item.unwritten
    }
    inventory |= {
        id: Item(obj["apiVersion"], awaits and is_awaited(obj)) for id, obj in objects.items()
    }
    entries = pack(inventory)
    retired = [each for each in earlier if each.inventory and not same_place(each.target, target)]
    check_size([*entries, *(entry for each in retired for entry in each.inventory)])
    status.target, status.inventory, status.retired = target, entries, retired
