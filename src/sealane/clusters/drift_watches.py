"""Notices edits and deletions of applied objects, from watches that all deployables share."""

import hashlib
from collections.abc import Hashable

import orjson

from sealane.api.model import Json
from sealane.clusters.connections import Target
from sealane.clusters.digests import DriftSignal
from sealane.clusters.health import HealthWatches
from sealane.clusters.inventory import Inventory
from sealane.clusters.normalize import content_of
from sealane.clusters.readiness_watch import Scope
from sealane.kube.readiness import Readiness
from sealane.runtime.reader import Reader


class DriftWatches(HealthWatches):
    """Keeps a hash of each object's content, so that a change of status enqueues nothing."""

    async def signal(
        self, reader: Reader, target: Target | None, inventory: Inventory, selector: str
    ) -> Hashable:
        """Return a value that changes when an object is edited or deleted. None: not watched."""
        if target is None:
            return None
        scopes = {
            id: Scope(item.api_version, id.kind, selector)
            for id, item in inventory.items()
            if not (item.stale or item.unwritten)
        }
        found = await self.read(reader, target, scopes, _digest)
        if found is None:
            return None
        return DriftSignal(str(hash(tuple((id, v.why) for id, v in found.items()))))


def _digest(obj: Json) -> Readiness:
    facts = [content_of(obj), bool(obj["metadata"].get("deletionTimestamp"))]
    text = orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)
    return Readiness(True, hashlib.blake2b(text, digest_size=12).hexdigest())
