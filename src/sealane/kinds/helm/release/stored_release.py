"""Parses a stored release. Its values and manifest never reach status, as both hold secrets."""

from sealane.api.model import Json
from sealane.apply.annotations import annotation
from sealane.clusters.connections import Target
from sealane.clusters.inventory import Inventory, InventoryItem, ObjectId, id_of
from sealane.kinds.helm.model import ReleaseStatus
from sealane.kube import yaml
from sealane.kube.readiness import is_awaited

Objects = dict[ObjectId, Json]


def release_status(release: Json) -> ReleaseStatus:
    chart = release["chart"]["metadata"]
    return ReleaseStatus(
        name=release["name"],
        namespace=release["namespace"],
        revision=release["version"],
        status=release["info"]["status"],
        chart=chart["name"],
        version=chart["version"],
        app_version=chart.get("appVersion", ""),
    )


async def release_inventory(release: Json, target: Target, *, awaits: bool) -> Inventory:
    # Jobs are never awaited here: Helm waits for them if asked, and they may be deleted later.
    return {
        id: InventoryItem(
            obj["apiVersion"], awaits and id[:2] != ("batch", "Job") and is_awaited(obj)
        )
        for id, obj in (await release_objects(release, target)).items()
    }


async def release_objects(release: Json, target: Target) -> Objects:
    return await parse_manifest(release.get("manifest") or "", release["namespace"], target)


async def release_hooks(release: Json, target: Target, events: set[str]) -> Objects:
    hooks = (hook for hook in release.get("hooks") or () if events & set(hook.get("events") or ()))
    manifest = "\n---\n".join(hook["manifest"] for hook in hooks)
    return await parse_manifest(manifest, release["namespace"], target, generated=True)


def hook_events(obj: Json) -> set[str]:
    text = annotation(obj, "helm.sh/hook")
    return {event.strip().lower() for event in text.split(",")} - {""}


async def parse_manifest(
    manifest: str | bytes, namespace: str, target: Target, *, generated: bool = False
) -> Objects:
    """Give each object the namespace that Helm would. `generated` accepts a generateName."""
    objects = {}
    for obj in _objects(yaml.load_all(manifest)):
        metadata = obj.get("metadata") or {}
        if not (name := metadata.get("name") or (generated and metadata.get("generateName"))):
            continue
        resource = await target.discovery.resource(obj["apiVersion"], obj["kind"])
        metadata["name"] = name
        own = metadata.pop("namespace", "")
        if not resource or resource.namespaced:
            metadata["namespace"] = own or namespace
        objects[id_of(obj)] = obj
    return objects


def resource_names(inventory: Inventory) -> dict[str, list[str]]:
    """Group the names by type, in the format of Pulumi's Kubernetes provider."""
    names: dict[str, list[str]] = {}
    for id, item in sorted(inventory.items(), key=lambda pair: pair[0]):
        type = f"{'.'.join(filter(None, (id.kind, id.group)))}/{item.api_version}"
        names.setdefault(type, []).append("/".join(filter(None, (id.namespace, id.name))))
    return names


def _objects(documents: list[Json | None]) -> list[Json]:
    found = []
    for document in filter(None, documents):
        is_list = str(document.get("kind")).endswith("List") and "items" in document
        found += _objects(document["items"] or []) if is_list else [document]
    return found
