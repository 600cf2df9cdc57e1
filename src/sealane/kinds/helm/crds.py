"""Decides which of the objects in a chart's `crds/` a run writes."""

from collections.abc import Iterator
from typing import Any

from sealane.api.model import Json
from sealane.apply import annotations, object_diff
from sealane.apply.context import Desired
from sealane.clusters.inventory import CRD, id_of
from sealane.clusters.ownership import owner_of
from sealane.kinds.helm.inputs import RELEASE_NAME, RunSpec
from sealane.kinds.helm.release.manifest import Objects


async def crds_to_write(crds: Objects, run_spec: RunSpec) -> Desired:
    """Return those that are missing, and those that the run may upgrade."""
    policy, wanted = run_spec.release.crd_policy, Objects()
    upgrades = policy == "Upgrade" and not run_spec.restore
    for id, obj in crds.items() if policy != "Skip" else ():
        assert run_spec.target
        _, live = await object_diff.find(run_spec.target, id, obj["apiVersion"])
        if live is None or (
            upgrades and not (_is_anothers(live, run_spec) or _is_newer(live, obj))
        ):
            wanted[id] = obj
    return Desired(wanted, known_owned=wanted.keys(), repair=True, strict=False, has_options=False)


def _is_anothers(live: Json, run_spec: RunSpec) -> bool:
    if owner_of(live) not in (None, run_spec.owner):
        return True
    return bool(annotations.annotation(live, RELEASE_NAME)) and not run_spec.marks.are_on(live)


def _is_newer(live: Json, obj: Json) -> bool:
    """Return whether the live CRD has all the chart's versions and fields, and more.

    Going back would drop those fields from stored objects. The server refuses to go back from a
    CRD that stores its objects in another version.
    """
    if id_of(obj)[:2] != CRD:
        return False
    ours = {each.get("name") for each in obj["spec"].get("versions") or ()}
    versions = live["spec"]["versions"]
    storage = next(each["name"] for each in versions if each["storage"])
    stores_another = storage not in ours and ours <= {each["name"] for each in versions}
    return stores_another or set(_versions_and_fields(obj)) < set(_versions_and_fields(live))


def _versions_and_fields(crd: Json) -> Iterator[str]:
    for version in crd["spec"].get("versions") or ():
        schema = (version.get("schema") or {}).get("openAPIV3Schema")
        yield from _paths(schema, str(version.get("name")))


def _paths(schema: Any, path: str) -> Iterator[str]:
    yield path
    if isinstance(schema, dict):
        for name, child in (schema.get("properties") or {}).items():
            yield from _paths(child, f"{path}.{name}")
        for name in schema.keys() & {"items", "additionalProperties"}:
            yield from _paths(schema[name], f"{path}[]")
