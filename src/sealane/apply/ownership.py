"""Checks objects against the other deployables that write to the same cluster.

It reads only their `status.target`, `status.inventory` and `status.renderedRevision`, so it works
across shards and restarts. A deployable with no rendered revision never gives an object up.
"""

from sealane.api.model import Json
from sealane.base.key import Key, key_of
from sealane.clusters.inventory import ObjectId, inventory_of
from sealane.clusters.ownership import Owner, OwnershipConflict
from sealane.runtime.manager import Manager

GroupKind = tuple[str, str]


def cascades_to(id: ObjectId, crd_kind: GroupKind | None, other: ObjectId) -> bool:
    """Return whether deleting the Namespace `id`, or the CRD of `crd_kind`, deletes `other`."""
    return other[:2] == crd_kind if crd_kind else other.namespace == id.name


class OtherOwners:
    def __init__(self, mgr: Manager, owner: Owner, cluster: str) -> None:
        self._mgr, self._owner, self._cluster = mgr, owner, cluster
        self._wanted: dict[Key, tuple[Json, set[ObjectId]]] = {}

    async def check_takeover(self, id: ObjectId, holder: Owner | None, *, upsert: bool) -> None:
        """Raise unless an existing object that is not ours may become ours."""
        if holder:
            other, same_hub = None, holder.hub == self._owner.hub
            if same_hub:
                # The same commit may remove it from the holder, whose reconcile then records that.
                await self._mgr.queues.wait_idle(holder.key)
                other = self._mgr.cache.get(holder.key)
            if other:
                if other.get("status", {}).get("renderedRevision") and id not in self.wanted(other):
                    return
                message = f"it belongs to {holder}; take it out of one of the two"
                raise OwnershipConflict(message, blocked_by=holder.key)
            watched = not self._mgr.namespaces or holder.key.namespace in self._mgr.namespaces
            if not (same_hub and watched):
                raise OwnershipConflict(
                    f"it belongs to {holder}; remove it there, or remove its owner annotation"
                )
        if not upsert:
            raise OwnershipConflict(
                "it exists already and has no owner; set provider.upsertExistingObjects to adopt it"
            )

    def deployable_using(self, id: ObjectId, crd_kind: GroupKind | None) -> Json | None:
        """Return another deployable that has objects in this Namespace, or of this CRD's kind."""
        for key, other in self._mgr.cache.all_deployables():
            is_other = key != self._owner.key and self.on_same_cluster(other)
            if is_other and any(cascades_to(id, crd_kind, each) for each in inventory_of(other)):
                return other
        return None

    def on_same_cluster(self, other: Json) -> bool:
        target = (other.get("status") or {}).get("target") or {}
        return target.get("identity") == self._cluster

    def wanted(self, other: Json) -> set[ObjectId]:
        """Return the objects in another deployable's inventory that are not stale."""
        cached = self._wanted.get(key := key_of(other))
        if cached is None or cached[0] is not other:
            wanted = {id for id, item in inventory_of(other).items() if not item.stale}
            cached = self._wanted[key] = (other, wanted)
        return cached[1]
