"""Finds and deletes the children of clusters that have left a release."""

import contextlib

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.model import Json
from sealane.api.view import View, is_current, is_deleting
from sealane.fleet.index import FleetIndex, owner_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict, NotFound
from sealane.registry import ADAPTERS
from sealane.service.errors import Refused
from sealane.service.objects import RESOURCES
from sealane.service.rollouts.objects import name_of
from sealane.service.rollouts.select import Selection


async def departed_children(client: KubeClient, selection: Selection) -> list[Json]:
    """Return the children that are kept for departed clusters, and still belong to the release."""
    if selection.kind == "Rollout":
        raise Refused(f"children belong to a FleetRelease, not to {selection}")
    children, namespace = [], selection.namespace
    for release in selection.releases:
        departed = {entry["cluster"] for entry in View(release).status.get("departed", ())}
        if not departed or not (resource := RESOURCES.get(release["spec"]["template"]["kind"])):
            continue
        if not all(map(is_current, [release, *selection.sequences])):
            raise Refused(f"the status of {selection} is behind its spec; wait for the operator")
        # Select the clusters again, because the operator may not have seen a corrected label yet.
        index = FleetIndex(await client.list(RESOURCES["Cluster"], namespace))
        assignment = index.assignment(selection.sequence_of(release))
        selected = assignment.narrowed(index.release(release).cluster_selector)
        departed -= {cluster.name for cluster, _ in selected}
        selector = f"{RELEASE_LABEL}={name_of(release)}"
        for child in await client.list(resource, namespace, selector=selector):
            if (owner := owner_of(child)) and owner[1] in departed and not is_deleting(child):
                children.append(child)
    return children


def deletion_effect(child: Json) -> str:
    if child["spec"].get("deletionPolicy") == "PREVENT":
        return "its deletionPolicy will block the deletion"
    destroys = ADAPTERS[child["kind"]].destroys_on_delete(child["spec"])
    return f"what it deployed will {'be DESTROYED' if destroys else 'stay'}"


async def prune_children(
    client: KubeClient, selection: Selection, confirmed: list[Json]
) -> list[Json]:
    """Delete and return those of the confirmed children that are still departed."""
    uids, deleted = {child["metadata"]["uid"] for child in confirmed}, []
    for child in await departed_children(client, await selection.refreshed(client)):
        if (uid := child["metadata"]["uid"]) in uids:
            with contextlib.suppress(Conflict, NotFound):
                resource = RESOURCES[child["kind"]]
                await client.delete(resource, selection.namespace, name_of(child), uid=uid)
                deleted.append(child)
    return deleted
