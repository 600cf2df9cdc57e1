"""Client-side apply: a three-way merge of the last applied, the wanted and the live object."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.apply.annotations import manager
from sealane.clusters.connections import Target
from sealane.clusters.normalize import LAST_APPLIED
from sealane.kube.errors import NotFound
from sealane.kube.resources import Resource, group_of

_KINDS = "x-kubernetes-group-version-kind"


@dataclass(frozen=True)
class PatchSchema:
    """A node of a kind's OpenAPI schema. It gives the key by which list items are matched."""

    schema: Json
    definitions: Json

    def child(self, name: str | None) -> "PatchSchema":
        """Return the schema of a field or, for None, of a list's items."""
        schema = self.schema
        while reference := (schema.get("allOf") or [schema])[0].get("$ref"):
            schema = self.definitions.get(reference.rpartition("/")[2], {})
        if name is None:
            return PatchSchema(schema.get("items") or {}, self.definitions)
        return PatchSchema((schema.get("properties") or {}).get(name) or {}, self.definitions)

    @property
    def strategy(self) -> str:
        return str(self.schema.get("x-kubernetes-patch-strategy", ""))


class ClientSideApply:
    def __init__(self) -> None:
        self._definitions: LRUCache[tuple[str, str], Json] = LRUCache(8)

    async def apply(
        self, target: Target, resource: Resource, obj: Json, live: Json | None, *, dry_run: bool
    ) -> Json:
        """Merge `obj` into `live` and PUT the result. A change since the read raises Conflict."""
        params = {"fieldManager": manager(obj), "fieldValidation": "Strict"}
        params |= {"dryRun": "All"} if dry_run else {}
        annotations = dict(obj["metadata"].get("annotations") or {})
        annotations.pop(LAST_APPLIED, None)
        wanted = obj | {"metadata": obj["metadata"] | {"annotations": annotations}}
        annotations[LAST_APPLIED] = json.dumps(wanted, sort_keys=True)  # This adds it to `wanted`.
        if live is None:
            return await target.client.create(resource, wanted, params=params)
        merged = merge(_last_applied(live), wanted, live, await self._schema(target, resource))
        if merged == live:
            return live
        path = resource.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
        return await target.client.request("PUT", path, body=merged, params=params)

    async def _schema(self, target: Target, resource: Resource) -> PatchSchema:
        key = (target.record.identity, resource.api_version)
        if (definitions := self._definitions.get(key)) is None:
            definitions = {}
            # A kind with no published schema has its lists replaced, as a custom resource has.
            with contextlib.suppress(NotFound):
                path = "/openapi/v3" + resource.path().rpartition("/")[0]
                document = await target.client.request("GET", path)
                definitions = (document.get("components") or {}).get("schemas") or {}
            self._definitions[key] = definitions
        group, version = group_of(resource.api_version), resource.api_version.rpartition("/")[2]
        wanted = {"group": group, "kind": resource.kind, "version": version}
        found = (s for s in definitions.values() if wanted in s.get(_KINDS, ()))
        return PatchSchema(next(found, {}), definitions)


def merge(last: Any, wanted: Any, live: Any, schema: PatchSchema, *, retain: bool = False) -> Any:
    """Remove the fields that we applied and no longer want, and keep those that others added."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return _merge_map(last if isinstance(last, dict) else {}, wanted, live, schema, retain)
    if isinstance(wanted, list) and isinstance(live, list) and "merge" in schema.strategy:
        return _merge_list(last if isinstance(last, list) else [], wanted, live, schema)
    return wanted


def _merge_map(last: Json, wanted: Json, live: Json, schema: PatchSchema, retain: bool) -> Json:
    # In a union, such as a Deployment's strategy, a change of member drops the other's defaults.
    switched = (retain or "retainKeys" in schema.strategy) and last != wanted
    merged = {k: v for k, v in live.items() if k in wanted or not (switched or k in last)}
    for key, value in wanted.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge(last.get(key), value, live.get(key), schema.child(key))
    return merged


def _merge_list(
    last: list[Any], wanted: list[Any], live: list[Any], schema: PatchSchema
) -> list[Any]:
    merge_key = schema.schema.get("x-kubernetes-patch-merge-key")
    retain, items = "retainKeys" in schema.strategy, schema.child(None)

    def identity(item: Any) -> str:
        if not (merge_key and isinstance(item, dict)):
            return json.dumps(item)
        # One port may be listed twice, for TCP and for UDP.
        return json.dumps([item.get(merge_key), item.get("protocol") or "TCP"])

    before, now = ({identity(item): item for item in each} for each in (last, live))
    ours = [
        merge(before.get(key := identity(item)), item, now.get(key), items, retain=retain)
        for item in wanted
    ]
    known = before.keys() | map(identity, wanted)
    return ours + [item for item in live if identity(item) not in known]


def _last_applied(live: Json) -> Any:
    try:
        return json.loads((live["metadata"].get("annotations") or {})[LAST_APPLIED])
    except (KeyError, ValueError):
        return {}
