"""Reads and writes the very object that a person was shown, and no later one of its name."""

from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.kube.resources import Resource
from sealane.registry import find_kind


async def reread(client: KubeClient, obj: Json) -> Json | None:
    fresh = await client.find(_resource(obj), *key_of(obj)[1:])
    return fresh if fresh and fresh["metadata"]["uid"] == obj["metadata"]["uid"] else None


async def annotate(client: KubeClient, obj: Json, notes: Json, **metadata: str) -> Json:
    return await patch(client, obj, {"metadata": {"annotations": notes, **metadata}})


async def patch(client: KubeClient, obj: Json, changes: Json) -> Json:
    metadata = changes.get("metadata", {}) | {"uid": obj["metadata"]["uid"]}
    return await client.patch(_resource(obj), *key_of(obj)[1:], changes | {"metadata": metadata})


def _resource(obj: Json) -> Resource:
    kind = find_kind(obj["kind"])
    assert kind
    return Resource.of(kind)
