"""Compares Kubernetes objects with each other, with a dry run, and with rendered files."""

import copy
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from sealane.api.model import Json
from sealane.apply.field_sets import ObjectPath, owned
from sealane.apply.siblings import holds_data
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, id_of
from sealane.clusters.normalize import content_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, Conflict
from sealane.kube.resources import Resource
from sealane.reconciler.changes import ABSENT, UNKNOWN, Change, FieldChange, differences

DRY_RUN = {"dryRun": "All"}
_DATA = ("data", "stringData", "binaryData")
_RACE_TRIES = 4

Attempt = Callable[[Json], Awaitable[Json]]


def compare(before: Json | None, after: Json) -> list[FieldChange]:
    old, new = content_of(before) if before else {}, content_of(after)
    if not before:
        del new["apiVersion"]
    is_secret = (after["apiVersion"], after["kind"]) == ("v1", "Secret")
    return [
        replace(field, secret=is_secret and field.path.startswith(_DATA))
        for field in differences(old, new)
    ]


def may_lose_data(id: ObjectId, live: Json | None = None) -> bool:
    """Return whether deleting the object may lose what its manifest would not bring back."""
    if id[:2] == ("apps", "StatefulSet"):
        policy = (live or {}).get("spec", {}).get("persistentVolumeClaimRetentionPolicy") or {}
        return policy.get("whenDeleted") == "Delete"
    return holds_data(id) and id[:2] != ("", "Secret")


def creation(id: ObjectId, obj: Json) -> Change:
    """Describe a new object from its manifest. A dry run would add what the server allocates."""
    fields, data = compare(None, obj), may_lose_data(id, obj)
    return Change("Create", str(id), fields, unshown=obj["apiVersion"], holds_data=data)


def estimate(live: Json, wanted: Json) -> list[FieldChange]:
    """Compare the fields of `wanted` with their live values, for when no dry run is possible."""
    entire = {key: live[key] for key in _DATA if key in live and key in wanted}
    return compare(_narrowed(live, wanted) | entire, wanted)


async def find(target: Target, id: ObjectId, version: str) -> tuple[Resource | None, Json | None]:
    """Return the resource and the live object, in the preferred version if `version` is gone."""
    resource = await target.discovery.resource(version, id.kind)
    resource = resource or await target.discovery.preferred(id.group, id.kind)
    return resource, await target.client.find(resource, id.namespace, id.name) if resource else None


def expires(obj: Json) -> bool:
    """Return whether this is a Job with a TTL. Kubernetes deletes it, which is not drift."""
    spec = obj.get("spec") or {}
    return id_of(obj)[:2] == ("batch", "Job") and spec.get("ttlSecondsAfterFinished") is not None


async def drift(
    client: KubeClient, resource: Resource, live: Json, wanted: Json, attempt: Attempt
) -> list[FieldChange]:
    """Like `dry_run`, but estimate if the server refuses the change, as for an immutable field."""
    try:
        return await dry_run(client, resource, live, wanted, attempt)
    except ApiError as error:
        if error.code != 422 or not (fields := estimate(live, wanted)):
            raise
        return fields


async def dry_run(
    client: KubeClient, resource: Resource, live: Json, wanted: Json, attempt: Attempt
) -> list[FieldChange]:
    """Return what `attempt` would change. Retry if another client writes in between."""
    id, tries = id_of(live), 0
    while True:
        last = (tries := tries + 1) == _RACE_TRIES
        try:
            after = await attempt(live)
        except Conflict:
            if last:
                raise
        else:
            fields = compare(live, _mask_allocated(after, live, wanted))
            versions = {each["metadata"].get("resourceVersion") for each in (live, after)}
            if last or not fields or len(versions) == 1:
                return fields
        live = await client.get(resource, id.namespace, id.name)


def with_managers(fields: list[FieldChange], live: Json, ours: str) -> list[FieldChange]:
    """Add to each field the other field manager that has set it."""
    managed = [
        (_path_text(path), entry.get("manager", ""))
        for entry in (live["metadata"].get("managedFields") or () if fields else ())
        if entry.get("manager") != ours and entry.get("subresource") != "status"
        for path in owned(entry.get("fieldsV1") or {}, live)
    ]

    def manager_of(field: FieldChange) -> str:
        return next((manager for path, manager in managed if overlap(path, field.path)), "")

    return [replace(field, manager=manager_of(field)) for field in fields]


def outside(fields: list[FieldChange], live: Json, owned_fields: Json) -> list[FieldChange]:
    """Return the changes that are not within this `fieldsV1` tree."""
    paths = [_path_text(path) for path in owned(owned_fields, live)]
    return [
        field
        for field in fields
        if not any(field.path.startswith(path) and overlap(path, field.path) for path in paths)
    ]


def overlap(one: str, other: str) -> bool:
    """Return whether two field paths are equal, or one contains the other."""
    short, long = sorted((one, other), key=len)
    return long.startswith(short) and long[len(short) : len(short) + 1] in ("", ".", "[")


def file_changes(files: Mapping[ObjectId, Json], wanted: Mapping[ObjectId, Json]) -> list[Change]:
    """Return what writing `wanted` would change in the `files` of a render directory."""
    changes = []
    for id, obj in wanted.items():
        if id not in files:
            changes.append(creation(id, obj))
        elif fields := compare(files[id], obj):
            changes.append(Change("Update", str(id), fields, holds_data=False))
    return changes


def _narrowed(live: Any, wanted: Any) -> Any:
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {key: _narrowed(live[key], wanted[key]) for key in wanted if key in live}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return list(map(_narrowed, live, wanted))
    return live


def _mask_allocated(after: Json, live: Json, wanted: Json) -> Json:
    """Mark a Service's new addresses and ports as unknown, because a dry run invents them."""
    if id_of(after)[:2] != ("", "Service"):
        return after
    spec, known = copy.deepcopy(after["spec"]), [live["spec"], wanted.get("spec") or {}]
    for name in ("clusterIP", "clusterIPs", "healthCheckNodePort"):
        if name in spec and all(each.get(name) != spec[name] for each in known):
            spec[name] = UNKNOWN
    ports = {port.get("nodePort") for each in known for port in each.get("ports") or ()}
    for port in spec.get("ports") or ():
        if "nodePort" in port and port["nodePort"] not in ports:
            port["nodePort"] = UNKNOWN
    return after | {"spec": spec}


def _path_text(path: ObjectPath) -> str:
    """Format a path as `differences` does."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        else:
            text = differences(ABSENT, {step: None}, text)[0].path
    return text
