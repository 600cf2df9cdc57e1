"""What an object says, apart from its status and bookkeeping, and watches that follow that."""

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
from sealane.kube.readiness import Verdict
from sealane.runtime.reader import Reader

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# An approval that counted would void the plan that it names. The copy repeats a Secret's data.
_UNCOUNTED = (APPROVE, PLAN_REQUEST, LAST_APPLIED)
_LEFT_OUT = (*SERVER_OWNED, "name", "namespace", "annotations")


def content_of(obj: Json) -> Json:
    given = obj["metadata"]
    metadata = {key: value for key, value in given.items() if key not in _LEFT_OUT}
    notes = given.get("annotations") or {}
    metadata["annotations"] = {key: value for key, value in notes.items() if key not in _UNCOUNTED}
    body = {key: value for key, value in obj.items() if key not in ("kind", "status", "metadata")}
    metadata = {key: value for key, value in metadata.items() if value}
    return body | {"metadata": metadata} if metadata else body


class DriftWatches(HealthWatches):
    """Its verdicts hold a hash of the content, so a change of status wakes nobody."""

    async def signal(
        self, reader: Reader, target: Target | None, inventory: Inventory, selector: str
    ) -> Hashable:
        """Changes when one of the objects is edited or vanishes. None if they are not watched."""
        if target is None:
            return None
        scopes = {
            id: Scope(item.api_version, id.kind, selector)
            for id, item in inventory.items()
            if not (item.stale or item.unwritten)
        }
        found = await self.read(reader, target, scopes, _digest)
        return None if found is None else hash(tuple((id, v.why) for id, v in found.items()))


def _digest(obj: Json) -> Verdict:
    facts = [content_of(obj), bool(obj["metadata"].get("deletionTimestamp"))]
    text = orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)
    return Verdict(True, hashlib.blake2b(text, digest_size=12).hexdigest())
