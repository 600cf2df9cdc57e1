"""Finds the object that a person named, or says what they may have meant."""

import contextlib

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.text import some, suggest
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource


async def require(client: KubeClient, kind: Kind, namespace: str, name: str) -> Json:
    if obj := await client.find(Resource.of(kind), namespace, name):
        return obj
    raise SealaneError(await absence(client, kind, namespace, name))


async def absence(client: KubeClient, kind: Kind, namespace: str, name: str) -> str:
    """Why there is no such object. The hints need the right to list, and are left out without."""
    message = f"there is no {kind.kind}/{name} in namespace {namespace}"
    with contextlib.suppress(ApiError):
        try:
            names = [each for _, each in await _names(client, kind, namespace)]
        except NotFound:
            return f"the cluster lacks the CRD of {kind.kind}: run `sealane install`"
        if near := suggest(name, names):
            return message + near
        if homes := [home for home, each in await _names(client, kind, "") if each == name]:
            return f"{message}; there is one in {some(homes)}, so try -n {homes[0]}"
    return message


async def _names(client: KubeClient, kind: Kind, namespace: str) -> list[tuple[str, str]]:
    """Each object's namespace and name."""
    pages = client.pages(Resource.of(kind), namespace, metadata_only=True)
    found = [item["metadata"] async for page in pages for item in page["items"]]
    return [(each["namespace"], each["name"]) for each in found]
