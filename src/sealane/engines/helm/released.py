"""What status shows of a release. Its values and its manifest stay out: both hold secrets."""

from sealane.api.chart_release import ReleaseStatus
from sealane.api.model import Json
from sealane.kube import yaml
from sealane.kube.readiness import is_awaited
from sealane.targets.connections import Target
from sealane.targets.inventory import Inventory, Item, ObjectId, id_of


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


async def release_inventory(release: Json, target: Target, *, awaits: bool) -> dict[ObjectId, Item]:
    inventory = {}
    for obj in _objects(yaml.load_all(release.get("manifest") or "")):
        resource = await target.discovery.resource(obj["apiVersion"], obj["kind"])
        namespace = obj["metadata"].get("namespace") or release["namespace"]
        id = id_of(obj)._replace(namespace=namespace if not resource or resource.namespaced else "")
        # Helm itself waits for Jobs, if asked. Afterwards they may well be cleaned away.
        watched = awaits and id[:2] != ("batch", "Job") and is_awaited(obj)
        inventory[id] = Item(obj["apiVersion"], watched)
    return inventory


def resource_names(inventory: Inventory) -> dict[str, list[str]]:
    """In the form of Pulumi's provider."""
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
    return [obj for obj in found if (obj.get("metadata") or {}).get("name")]
