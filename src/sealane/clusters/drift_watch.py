"""Watches applied objects for changes to their content, ignoring status and server metadata."""

import hashlib
from collections.abc import Hashable

import orjson

from sealane.api.model import Json
from sealane.api.plan import APPROVE, PLAN_REQUEST
from sealane.clusters.connections import Target
from sealane.clusters.health import HealthWatches
from sealane.clusters.inventory import Inventory
from sealane.clusters.normalize import SERVER_OWNED
from sealane.clusters.readiness_watch import Scope
from sealane.kube.readiness import Readiness
from sealane.runtime.reader import Reader

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Annotations that are not content. An approval that counted as a change would void its own plan,
# and kubectl's last-applied copy repeats a Secret's data.
_UNCOUNTED = (APPROVE, PLAN_REQUEST, LAST_APPLIED)
_LEFT_OUT = (*SERVER_OWNED, "name", "namespace", "annotations")


def content_of(obj: Json) -> Json:
    given = obj["metadata"]
    metadata = {key: value for key, value in given.items() if key not in _LEFT_OUT}
    found = given.get("annotations") or {}
    metadata["annotations"] = {key: value for key, value in found.items() if key not in _UNCOUNTED}
    body = {key: value for key, value in obj.items() if key not in ("kind", "status", "metadata")}
    metadata = {key: value for key, value in metadata.items() if value}
    return body | {"metadata": metadata} if metadata else body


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
        return None if found is None else hash(tuple((id, v.why) for id, v in found.items()))


def _digest(obj: Json) -> Readiness:
    facts = [content_of(obj), bool(obj["metadata"].get("deletionTimestamp"))]
    text = orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)
    return Readiness(True, hashlib.blake2b(text, digest_size=12).hexdigest())
