"""Objects made from another project's CRD, and the installing of such a CRD."""

import functools
import re

from sealane.kube import yaml
from sealane.kube.discovery import Discovery
from sealane.kube.resources import CRDS, Resource
from tests.support.waiting import until

_TEXTS = ("Sample", "1", "1m", "sha256:00")


@functools.cache
def read(path):
    return [document for document in yaml.load_all(path.read_bytes()) if document]


def filled(schema, choice=0):
    """A value with every field of the schema. `choice` picks among an enum's values."""
    if "enum" in schema:
        return schema["enum"][choice % len(schema["enum"])]
    if schema.get("x-kubernetes-int-or-string"):
        return "1" if choice % 2 else 1
    match schema.get("type"):
        case "string" if schema.get("format") == "date-time":
            return "2024-01-01T00:00:00Z"
        case "string":
            return next(text for text in _TEXTS if re.search(schema.get("pattern", ""), text))
        case "integer" | "number":
            return max(schema.get("minimum", 1), 1)
        case "boolean":
            return True
        case "array":
            return [filled(schema["items"], choice)]
        case "object" if "additionalProperties" in schema:
            return {"key": filled(schema["additionalProperties"], choice)}
        case "object" if not schema.get("x-kubernetes-preserve-unknown-fields"):
            return {name: filled(s, choice) for name, s in schema.get("properties", {}).items()}
    return {"free": [1, "two", {"three": True}]}


def full_objects(crd, namespace, choices=4):
    """For each version of the CRD, objects that have every field, with their resource."""
    group, names = crd["spec"]["group"], crd["spec"]["names"]
    for version in crd["spec"]["versions"]:
        resource = Resource(f"{group}/{version['name']}", names["kind"], names["plural"])
        for choice in range(choices):
            metadata = {"name": f"full-{version['name']}-{choice}", "namespace": namespace}
            head = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
            yield resource, filled(version["schema"]["openAPIV3Schema"], choice) | head


def content(obj):
    return {name: value for name, value in obj.items() if name != "metadata"}


async def store(client, resource, obj):
    """Creates the object, and then its status. An unknown field is refused."""
    strict = {"fieldValidation": "Strict"}
    stored = await client.create(resource, obj, params=strict)
    if "status" not in obj:
        return stored
    where, status = (obj["metadata"]["namespace"], obj["metadata"]["name"]), obj["status"]
    return await client.patch(
        resource, *where, {"status": status}, subresource="status", params=strict
    )


async def install_afresh(client, crd):
    """Drops the CRD of that name first, with its objects."""
    name, spec = crd["metadata"]["name"], crd["spec"]
    stored = next(version["name"] for version in spec["versions"] if version["storage"])
    resource = Resource(f"{spec['group']}/{stored}", spec["names"]["kind"], spec["names"]["plural"])

    async def gone():
        return not await client.find(CRDS, "", name)

    if not await gone():
        old = await Discovery(client).preferred(spec["group"], resource.kind)
        for obj in await client.list(old):
            where = obj["metadata"]["namespace"], obj["metadata"]["name"]
            await client.patch(old, *where, {"metadata": {"finalizers": None}})
        await client.delete(CRDS, "", name)
        await until(gone)
    await client.create(CRDS, crd, params={"fieldManager": "upstream"})
    await until(lambda: Discovery(client).resource(resource.api_version, resource.kind))
    return resource
