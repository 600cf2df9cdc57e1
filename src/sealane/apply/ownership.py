"""Checks objects against the other deployables that write to the same cluster.

It reads only their status, so it works across shards and restarts.
"""

import asyncio
import time
from functools import cached_property

from sealane.api.model import Json
from sealane.api.view import View, is_current, is_deleting
from sealane.apply import helm_marks
from sealane.apply.helm_marks import ReleaseId
from sealane.base.key import Key, key_of
from sealane.clusters.inventory import ObjectId, id_of, inventory_of, wanted_by
from sealane.clusters.ownership import Owner, OwnershipConflict, owner_of
from sealane.runtime.manager import Manager

GroupKind = tuple[str, str]

HANDED_OVER = "sealane.dev/handed-over-by"
"""Set with the new owner's annotation by the old owner. The new owner's first write removes it."""
_RENDER_SECONDS = 10.0


def cascades_to(id: ObjectId, crd_kind: GroupKind | None, other: ObjectId) -> bool:
    """Return whether deleting the Namespace `id`, or the CRD of `crd_kind`, deletes `other`."""
    return other[:2] == crd_kind if crd_kind else other.namespace == id.name


class OtherOwners:
    def __init__(self, mgr: Manager, owner: Owner, cluster: str) -> None:
        self._mgr, self._owner, self._cluster = mgr, owner, cluster
        self._wanted: dict[Key, tuple[Json, set[ObjectId]]] = {}
        self._render_deadline = 0.0

    def is_ours(self, live: Json, release: ReleaseId | None) -> bool:
        """Return whether the object is the owner's, whose Helm release is `release`."""
        holder = owner_of(live)
        if helm_marks.other_release(live, release):
            return False
        in_release = release is not None and helm_marks.release_of(live) == release
        return holder == self._owner or (
            in_release and (not holder or self.is_gone(holder) or self.is_leaving(holder))
        )

    async def check_adoption(
        self, live: Json, release: ReleaseId | None, *, upsert: bool, known_owned: bool = False
    ) -> bool:
        """Return whether writing `live` adopts it. Raise OwnershipConflict if it may not."""
        id, holder = id_of(live), owner_of(live)
        if self.is_ours(live, release):
            handed_over = HANDED_OVER in (live["metadata"].get("annotations") or {})
            return holder != self._owner or handed_over
        other = self.cached(holder)
        in_release = release is not None and helm_marks.release_of(live) == release
        if in_release and upsert and not other:
            return True  # The release was adopted from another hub, and its objects come with it.
        # The annotations of a holder that is unknown here are all that there is to go by.
        trusts_holder = holder and not other
        its_release = helm_marks.installed_by(other) if other else None
        adopter = None if trusts_holder else helm_marks.other_release(live, its_release)
        if adopter is None:
            await self.check_takeover(id, holder, upsert=upsert or (known_owned and not holder))
        elif key := self._installers.get(adopter):
            await self.check_takeover(id, Owner(self._owner.hub, key), upsert=upsert)
        elif not (upsert or adopter == release):
            raise OwnershipConflict(
                f"it belongs to {adopter}; take it out of one of the two, or set "
                "provider.upsertExistingObjects to adopt it"
            )
        return True

    async def check_takeover(self, id: ObjectId, holder: Owner | None, *, upsert: bool) -> None:
        """Raise unless an existing object that is not ours may become ours."""
        if holder and await self._has_released(holder, id):
            return
        if holder and self.cached(holder):
            message = f"it belongs to {holder}; take it out of one of the two"
            raise OwnershipConflict(message, blocked_by=holder.key)
        if holder and not self.is_gone(holder):
            raise OwnershipConflict(
                f"it belongs to {holder}; remove it there, or remove its owner annotation"
            )
        if not upsert:
            raise OwnershipConflict(
                "it exists already and has no owner; set provider.upsertExistingObjects to adopt it"
            )

    async def _has_released(self, holder: Owner, id: ObjectId) -> bool:
        """Return whether the holder has stopped declaring it. The same commit may be doing that."""
        if self.cached(holder):
            await self._mgr.queues.wait_idle(holder.key)
        self._render_deadline = self._render_deadline or time.monotonic() + _RENDER_SECONDS
        while other := self.cached(holder):
            if self.is_leaving(holder):
                return True
            view = View(other)
            rendered = view.status.get("renderedRevision")
            if rendered or ("applied" in view.status and is_current(other)):
                return id not in self.wanted(other)
            if "run" not in view.status or time.monotonic() > self._render_deadline:
                break
            await asyncio.sleep(0.1)
        return False

    def cached(self, holder: Owner | None) -> Json | None:
        """Return the deployable that an owner annotation names, if it is on this hub."""
        return self._mgr.cache.get(holder.key) if holder and holder.hub == self._owner.hub else None

    def is_leaving(self, holder: Owner) -> bool:
        """Return whether the holder is a sibling that is being deleted, and wants nothing more."""
        other = self.cached(holder)
        if not (other and is_deleting(other)) or holder.key.namespace != self._owner.key.namespace:
            return False
        stays = other["spec"].get("suspend") or other["spec"].get("deletionPolicy") == "PREVENT"
        ourselves = self.cached(self._owner)
        return not (stays or (ourselves and is_deleting(ourselves)))

    def is_gone(self, holder: Owner) -> bool:
        """Return whether the holder is known not to exist. Others may be out of our sight."""
        namespaces, key = self._mgr.namespaces, holder.key
        watched = not namespaces or key.namespace in namespaces
        return holder.hub == self._owner.hub and watched and not self.cached(holder)

    @cached_property
    def _installers(self) -> dict[ReleaseId, Key]:
        """The other deployables' releases. Objects that Helm wrote have no owner annotation."""
        return {
            release: key
            for key, other in self._mgr.cache.all_deployables()
            if key != self._owner.key
            and self.on_same_cluster(other)
            and (release := helm_marks.installed_by(other))
        }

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
        cached = self._wanted.get(key := key_of(other))
        if cached is None or cached[0] is not other:
            cached = self._wanted[key] = (other, wanted_by(other))
        return cached[1]
