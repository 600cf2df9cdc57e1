"""The inputs of the applier: what to apply, where, and for whom."""

import asyncio
import weakref
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.apply.client_side import PatchSchemas
from sealane.apply.ignored import IgnoreRule
from sealane.apply.ownership import OtherOwners
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId
from sealane.clusters.ownership import Owner, owner_of
from sealane.reconciler.engine import RunControl
from sealane.runtime.manager import Manager

_CACHED_WRITES = 16_384


@dataclass(frozen=True, repr=False)
class Desired:
    objects: Mapping[ObjectId, Json] = field(default_factory=dict)
    """Rendered and normalized, with the owner annotation set."""
    ignore: Sequence[IgnoreRule] = ()
    force: bool = False
    """Recreate an object when an immutable field has changed."""
    new: Set[ObjectId] = frozenset()
    """The objects that no earlier run can have written."""
    repair: bool = False
    """Take conflicting fields from other field managers."""
    reclaimed: Set[ObjectId] = frozenset()
    """The objects that are known to be ours, even if their owner annotation was removed."""


class Applier:
    """The locks and caches that all runs share."""

    def __init__(self, mgr: Manager) -> None:
        self.mgr, self.schemas = mgr, PatchSchemas()
        self.locks = weakref.WeakValueDictionary[tuple[str, ObjectId], asyncio.Lock]()
        # The UID and resourceVersion that each object had after our last write.
        self.last_writes = LRUCache[Hashable, tuple[str, str]](_CACHED_WRITES)


class ApplyContext:
    """One run or plan of one deployable on one cluster."""

    def __init__(self, applier: Applier, target: Target, owner: Owner, control: RunControl) -> None:
        self.applier, self.target, self.owner, self.control = applier, target, owner, control
        self.others = OtherOwners(applier.mgr, owner, target.record.identity)

    def lock(self, id: ObjectId) -> asyncio.Lock:
        """Return the lock to hold between reading an object's owner and acting on it."""
        return self.applier.locks.setdefault((self.target.record.identity, id), asyncio.Lock())

    async def check_owner(self, id: ObjectId, live: Json, desired: Desired) -> bool:
        """Return whether writing `live` adopts it. Raise OwnershipConflict if it may not."""
        if adopting := (holder := owner_of(live)) != self.owner:
            reclaimed = holder is None and id in desired.reclaimed
            upsert = reclaimed or self.target.options.upsert_existing_objects
            await self.others.check_takeover(id, holder, upsert=upsert)
        return adopting
