"""Kubernetes objects compared: with each other, with a dry run, and with rendered files."""

import copy
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.clusters.drift_watch import content_of
from sealane.clusters.inventory import ObjectId, id_of
from sealane.clusters.managed_fields import Path, owned
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict
from sealane.kube.resources import Resource
from sealane.reconciler.changes import ABSENT, UNKNOWN, Change, FieldChange, differences

DRY_RUN = {"dryRun": "All"}
_DATA = ("data", "stringData", "binaryData")
_RACE_TRIES = 4


def compare(before: Json | None, after: Json) -> list[FieldChange]:
    old, new = content_of(before) if before else {}, content_of(after)
    if not before:
        del new["apiVersion"]
    is_secret = (after["apiVersion"], after["kind"]) == ("v1", "Secret")
    return [
        replace(field, secret=is_secret and field.path.startswith(_DATA))
        for field in differences(old, new)
    ]


def creation(id: ObjectId, obj: Json) -> Change:
    """From the manifest and not from a dry run, whose answer has what the server allocates."""
    return Change("Create", str(id), compare(None, obj), unshown=obj["apiVersion"])


def estimate(live: Json, wanted: Json) -> list[FieldChange]:
    """Where the server cannot say: the fields that `wanted` gives, against their live values."""
    whole = {key: live[key] for key in _DATA if key in live and key in wanted}
    return compare(_narrowed(live, wanted) | whole, wanted)


def is_there(live: Json | None) -> bool:
    return bool(live and not is_deleting(live))


def expires(obj: Json) -> bool:
    """Kubernetes clears such a Job away once it has finished, so its absence is not drift."""
    spec = obj.get("spec") or {}
    return id_of(obj)[:2] == ("batch", "Job") and spec.get("ttlSecondsAfterFinished") is not None


async def dry_run(
    client: KubeClient,
    resource: Resource,
    live: Json,
    wanted: Json,
    attempt: Callable[[Json], Awaitable[Json]],
) -> list[FieldChange]:
    """What `attempt` would do to the object. A write by another meanwhile is not taken for ours."""
    id, tries = id_of(live), 0
    while True:
        last = (tries := tries + 1) == _RACE_TRIES
        try:
            after = await attempt(live)
        except Conflict:
            if last:
                raise
        else:
            fields = compare(live, _unallocated(after, live, wanted))
            versions = {each["metadata"].get("resourceVersion") for each in (live, after)}
            if last or not fields or len(versions) == 1:
                return fields
        live = await client.get(resource, id.namespace, id.name)


def with_managers(fields: list[FieldChange], live: Json, ours: str) -> list[FieldChange]:
    """Names who else has set each of them."""
    places = [
        (_spelt(path), entry.get("manager", ""))
        for entry in (live["metadata"].get("managedFields") or () if fields else ())
        if entry.get("manager") != ours and entry.get("subresource") != "status"
        for path, whole in owned(entry.get("fieldsV1") or {}, live)
        if whole
    ]
    return [
        replace(field, manager=next((who for at, who in places if overlap(at, field.path)), ""))
        for field in fields
    ]


def overlap(one: str, other: str) -> bool:
    """Whether two fields are the same, or one holds the other."""
    short, long = sorted((one, other), key=len)
    return long.startswith(short) and long[len(short) : len(short) + 1] in ("", ".", "[")


def file_changes(files: Mapping[ObjectId, Json], wanted: Mapping[ObjectId, Json]) -> list[Change]:
    """In render mode: what writing `wanted` would do to the `files` that are there."""
    changes = []
    for id, obj in wanted.items():
        if id not in files:
            changes.append(creation(id, obj))
        elif fields := compare(files[id], obj):
            changes.append(Change("Update", str(id), fields))
    return changes


def _narrowed(live: Any, wanted: Any) -> Any:
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {key: _narrowed(live[key], wanted[key]) for key in wanted if key in live}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return list(map(_narrowed, live, wanted))
    return live


def _unallocated(after: Json, live: Json, wanted: Json) -> Json:
    """A dry run makes up a Service's new addresses and ports."""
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


def _spelt(path: Path) -> str:
    """As `differences` spells it."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        else:
            text = differences(ABSENT, {step: None}, text)[0].path
    return text
