"""Orders to one object. Each is a write of an ordinary field, to that very object."""

import secrets

from sealane.api import requests
from sealane.api.kinds import find_kind
from sealane.api.model import Json
from sealane.fleet.steering import Refused
from sealane.fleet.views import DEPLOYABLES
from sealane.kube.client import KubeClient
from sealane.kube.resources import Resource, key_of

SYNCABLE = (*DEPLOYABLES, "GitSource", "Cluster")
SUSPENDABLE = (*DEPLOYABLES, "GitSource", "FleetRelease")


async def sync(client: KubeClient, obj: Json) -> Json:
    key = key_of(obj)
    if key.kind not in SYNCABLE:
        raise Refused(f"a {key.kind} follows its inputs by itself; sync one of", SYNCABLE)
    if (obj.get("spec") or {}).get("suspend"):
        raise Refused(f"{key} is suspended; run `sealane resume {key}` first")
    notes = {requests.SEALANE: secrets.token_hex(8)}
    return await _patch(client, obj, {"annotations": notes}, {})


async def set_suspended(client: KubeClient, obj: Json, suspended: bool) -> Json:
    key = key_of(obj)
    if key.kind not in SUSPENDABLE:
        raise Refused(f"a {key.kind} cannot be suspended; name one of", SUSPENDABLE)
    return await _patch(client, obj, {}, {"spec": {"suspend": suspended or None}})


async def _patch(client: KubeClient, obj: Json, metadata: Json, rest: Json) -> Json:
    key, kind = key_of(obj), find_kind(obj["kind"])
    assert kind
    patch = {"metadata": metadata | {"uid": obj["metadata"]["uid"]}} | rest
    return await client.patch(Resource.of(kind), key.namespace, key.name, patch)
