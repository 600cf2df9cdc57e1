"""Reads and writes one object. The UID is checked, so a later object of its name is left alone."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.key import Key, key_of
from sealane.base.text import some, suggest
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource
from sealane.registry import KINDS, source_of
from sealane.service.errors import ObjectNotFound

RESOURCES = {kind.kind: Resource.of(kind) for kind in KINDS}
POLL_SECONDS = 0.2


def release_of(obj: Json) -> str:
    """Return the name of the FleetRelease that the object belongs to, if any."""
    return str((obj["metadata"].get("labels") or {}).get(RELEASE_LABEL, ""))


def followed_source(obj: Json) -> Key | None:
    """Return the object's source, unless the object is pinned to one revision of it."""
    spec = obj.get("spec") or {}
    spec = spec["template"]["spec"] if obj["kind"] == "FleetRelease" else spec
    return None if spec.get("pinnedRevision") else source_of(obj)


async def require(client: KubeClient, kind: Kind, namespace: str, name: str) -> Json:
    if obj := await client.find(Resource.of(kind), namespace, name):
        return obj
    raise ObjectNotFound(await describe_missing(client, kind, namespace, name))


async def describe_missing(client: KubeClient, kind: Kind, namespace: str, name: str) -> str:
    """Say that the object does not exist. If the caller may list, suggest what they meant."""
    message = f"there is no {kind.kind}/{name} in namespace {namespace}"
    resource = Resource.of(kind)
    with contextlib.suppress(ApiError):
        try:
            nearby = await list_keys(client, resource, namespace)
        except NotFound:
            return f"the cluster lacks the CRD of {kind.kind}: run `sealane install`"
        if similar := suggest(name, (key.name for key in nearby)):
            return message + similar
        everywhere = await list_keys(client, resource, "")
        if namespaces := [key.namespace for key in everywhere if key.name == name]:
            return f"{message}; there is one in {some(namespaces)}, so try -n {namespaces[0]}"
    return message


async def list_keys(client: KubeClient, resource: Resource, namespace: str) -> list[Key]:
    pages = client.pages(resource, namespace, metadata_only=True)
    found = [item["metadata"] async for page in pages for item in page["items"]]
    return [Key(resource.kind, each.get("namespace", ""), each["name"]) for each in found]


async def reread(client: KubeClient, obj: Json) -> Json | None:
    fresh = await client.find(RESOURCES[obj["kind"]], *key_of(obj)[1:])
    return fresh if fresh and fresh["metadata"]["uid"] == obj["metadata"]["uid"] else None


async def poll(client: KubeClient, obj: Json, every: float = POLL_SECONDS) -> AsyncIterator[Json]:
    """Yield the object's current version repeatedly, until it is deleted."""
    while fresh := await reread(client, obj):
        yield fresh
        await asyncio.sleep(every)


async def annotate(client: KubeClient, obj: Json, annotations: Json) -> Json:
    return await patch(client, obj, {"metadata": {"annotations": annotations}})


async def patch(client: KubeClient, obj: Json, changes: Json) -> Json:
    changes = changes | {"metadata": changes.get("metadata", {}) | {"uid": obj["metadata"]["uid"]}}
    return await client.patch(RESOURCES[obj["kind"]], *key_of(obj)[1:], changes)
