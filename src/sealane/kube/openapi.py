"""The OpenAPI schemas of kinds, as a cluster publishes them or as a CRD defines them."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

import orjson
from cachetools import LRUCache

from sealane.api.model import Json
from sealane.base.cache import sized_cache
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import CRDS, Resource, group_of

KINDS = "x-kubernetes-group-version-kind"
MAX_CACHED_BYTES = 4 * 2**20

# Each API version's definitions, under its server and its URL. The URL holds a hash of the
# content, so an entry is never stale and all readers can share it.
_documents: LRUCache[tuple[str, str], Json] = sized_cache(
    MAX_CACHED_BYTES, lambda definitions: len(orjson.dumps(definitions))
)


@dataclass(frozen=True)
class Schema:
    """The schema of one value. It is empty where nothing is known. Never modify its contents."""

    node: Json = field(default_factory=dict)
    """Its keywords, such as `type` and `x-kubernetes-list-map-keys`, with references resolved."""
    definitions: Json = field(default_factory=dict, repr=False)

    def child(self, key: str | int) -> "Schema":
        """Returns the schema of a field, of a map's value or, for any index, of a list's items."""
        if isinstance(key, int):
            found = self.node.get("items")
        else:
            named = _mapping(self.node.get("properties"))
            found = named.get(key, self.node.get("additionalProperties"))
        node = _mapping(found)
        match node:
            case {"$ref": str(name)} | {"allOf": [{"$ref": str(name)}]}:
                node = _mapping(self.definitions.get(name.rpartition("/")[2])) | node
        return Schema(node, self.definitions)


def schema_in_crd(crd: Json, api_version: str, kind: str) -> Schema | None:
    """Returns the schema of a kind, if this CRD defines it. The CRD need not be valid."""
    group, _, version = api_version.rpartition("/")
    match crd.get("spec"):
        case {"group": found, "names": {"kind": name}, "versions": list(versions)}:
            for each in map(_mapping, versions if (found, name) == (group, kind) else []):
                if each.get("name") == version:
                    return Schema(_mapping(_mapping(each.get("schema")).get("openAPIV3Schema")))
    return None


class SchemaReader:
    """Reads a cluster's schemas. Make one for each run: it does not see later changes to a CRD."""

    def __init__(self, client: KubeClient) -> None:
        self._client, self._lock = client, asyncio.Lock()
        self._index: Json | None = None
        self._schemas: dict[Resource, Schema] = {}

    async def schema(self, resource: Resource) -> Schema:
        """Returns a kind's schema, which is empty if the cluster has none that we may read."""
        async with self._lock:
            if resource not in self._schemas:
                # A new CRD is served for a moment before its schema is published.
                found = await self._published(resource) or await self._defined(resource)
                self._schemas[resource] = found or Schema()
            return self._schemas[resource]

    async def _published(self, resource: Resource) -> Schema | None:
        if self._index is None:
            self._index = _mapping((await self._get("/openapi/v3")).get("paths"))
        path = resource.path().rpartition("/")[0]
        if not (url := _mapping(self._index.get(path[1:])).get("serverRelativeURL")):
            return None
        key = (self._client.connection.server, url)
        if not (definitions := _documents.get(key, {})):
            components = _mapping((await self._get(f"/openapi/v3{path}")).get("components"))
            if definitions := _without_descriptions(_mapping(components.get("schemas"))):
                _documents[key] = definitions
        group, _, version = resource.api_version.rpartition("/")
        wanted = {"group": group, "kind": resource.kind, "version": version}
        found = (each for each in definitions.values() if wanted in each.get(KINDS, ()))
        return next((Schema(each, definitions) for each in found), None)

    async def _defined(self, resource: Resource) -> Schema | None:
        if "." not in (group := group_of(resource.api_version)):
            return None
        crd = await self._get(CRDS.path(name=f"{resource.plural}.{group}"))
        return schema_in_crd(crd, resource.api_version, resource.kind)

    async def _get(self, path: str) -> Json:
        try:
            return await self._client.request("GET", path)
        except ApiError as error:
            if error.code not in (403, 404):
                raise
            return {}


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _without_descriptions(value: Any) -> Any:
    """Drops the descriptions, which are most of a document's size."""
    if not isinstance(value, dict):
        return value
    return {
        key: item if key == "default" else _without_descriptions(item)
        for key, item in value.items()
        if not (key == "description" and isinstance(item, str))
    }
