"""What a set must know of the other deployables that write to its cluster.

It is all read from their status, so it holds across shards and restarts.
"""

from collections.abc import Collection

from sealane.api.model import Json
from sealane.api.view import is_current, is_deleting
from sealane.base.errors import TransientError
from sealane.base.key import Key, key_of
from sealane.clusters.inventory import ObjectId, inventory_of
from sealane.clusters.ownership import Owner
from sealane.kinds.manifests.prune_index import Siblings, source_followed
from sealane.runtime.manager import Manager


class OwnershipConflict(TransientError):
    default_reason = "OwnershipConflict"


def holds(id: ObjectId, defines: tuple[str, str] | None, other: ObjectId) -> bool:
    """Whether deleting this Namespace, or this CRD of the kind it defines, deletes `other`."""
    return other[:2] == defines if defines else other.namespace == id.name


class Neighbours:
    def __init__(self, mgr: Manager, me: Json, owner: Owner, cluster: str) -> None:
        self._mgr, self._spec, self._owner, self._cluster = mgr, me["spec"], owner, cluster
        self._wants: dict[Key, tuple[Json, set[ObjectId]]] = {}

    async def check_takeover(self, id: ObjectId, holder: Owner | None, *, upsert: bool) -> None:
        """Raises unless the object, which exists and is not ours, may become ours."""
        other = None
        if holder and holder.hub == self._owner.hub:
            # If the same commit took the object out of that set, its pass is about to say so.
            await self._mgr.queues.wait_idle(holder.key)
            other = self._mgr.cache.get(holder.key)
        watched = not self._mgr.namespaces or (
            holder and holder.key.namespace in self._mgr.namespaces
        )
        if holder and other:
            if not other.get("status", {}).get("renderedRevision") or id in self._wanted_by(other):
                raise OwnershipConflict(f"it belongs to {holder}; take it out of one of the two")
        elif holder and (holder.hub != self._owner.hub or not watched):
            raise OwnershipConflict(
                f"it belongs to {holder}; take it out of that, or remove its owner annotation"
            )
        elif not upsert:
            raise OwnershipConflict(
                "it exists already, and is nobody's; set provider.upsertExistingObjects to adopt it"
            )

    def prune_blocker(
        self, siblings: Siblings, revision: str, stale: Collection[ObjectId]
    ) -> Key | None:
        """A set of our cluster that asks for one of these objects, or may be about to.

        It is of our namespace, so that no tenant can hold up another.
        """
        source = source_followed(self._spec)
        others = siblings.unsettled(self._owner.key.namespace, self._spec, revision)
        for other in filter(self._is_beside_us, others):
            status = other.get("status") or {}
            applied = "applied" in status
            if source and source_followed(other["spec"]) == source:
                if not is_current(other) or status.get("renderedRevision") != revision:
                    return key_of(other)
                applied &= status.get("lastAppliedRevision") == revision
                applied &= not any(each.get("unwritten") for each in status.get("inventory", ()))
            if not applied and not self._wanted_by(other).isdisjoint(stale):
                return key_of(other)
        return None

    def tenant_of(self, id: ObjectId, defines: tuple[str, str] | None) -> Json | None:
        """Another deployable with objects in this Namespace, or of the kind this CRD defines."""
        for key, other in self._mgr.cache.all_deployables():
            target = (other.get("status") or {}).get("target") or {}
            if key == self._owner.key or target.get("identity") != self._cluster:
                continue
            if any(holds(id, defines, each) for each in inventory_of(other)):
                return other
        return None

    def _is_beside_us(self, other: Json) -> bool:
        target = (other.get("status") or {}).get("target") or {}
        same_cluster = other["spec"].get("clusterRef") == self._spec.get("clusterRef") or (
            target.get("identity") == self._cluster
        )
        return same_cluster and key_of(other) != self._owner.key and not is_deleting(other)

    def _wanted_by(self, other: Json) -> set[ObjectId]:
        known = self._wants.get(key := key_of(other))
        if known is None or known[0] is not other:
            wanted = {id for id, item in inventory_of(other).items() if not item.stale}
            known = self._wants[key] = (other, wanted)
        return known[1]
