"""The children of clusters that have left."""

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import CLUSTER
from sealane.api.model import Json
from sealane.api.view import is_current, is_deleting
from sealane.fleet.index import FleetIndex, owner_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import Resource
from sealane.registry import find_kind
from sealane.service.rollouts.create import sequence_of
from sealane.service.rollouts.errors import Refused
from sealane.service.rollouts.objects import ROLLOUTS, name_of
from sealane.service.rollouts.select import Scope, read_scope


async def departed(client: KubeClient, scope: Scope) -> list[Json]:
    """The children that are kept for clusters that have left, and that are still the release's."""
    if scope.kind == ROLLOUTS.kind:
        raise Refused(f"children belong to a FleetRelease, not to {scope}")
    children = []
    for release in scope.releases:
        entries = (release.get("status") or {}).get("departed", [])
        kind = find_kind(release["spec"]["template"]["kind"])
        if not entries or not kind:
            continue
        if not all(map(is_current, [release, *scope.sequences])):
            raise Refused(f"the status of {scope} is behind its spec; wait for the operator")
        selector = f"{RELEASE_LABEL}={name_of(release)}"
        left = {entry["cluster"] for entry in entries} - await _selected(client, scope, release)
        for child in await client.list(Resource.of(kind), scope.namespace, selector=selector):
            if (owner := owner_of(child)) and owner[1] in left and not is_deleting(child):
                children.append(child)
    return children


async def _selected(client: KubeClient, scope: Scope, release: Json) -> set[str]:
    """Worked out afresh, since the operator may not have seen a label being corrected."""
    views = FleetIndex(await client.list(Resource.of(CLUSTER), scope.namespace))
    placed = views.assignment(sequence_of(scope, release))
    return {each.name for each, _ in placed.narrowed(views.release(release).cluster_selector)}


async def prune(client: KubeClient, scope: Scope, confirmed: list[Json]) -> list[Json]:
    """Deletes, and returns, those of the confirmed children that a fresh look finds departed."""
    fresh = await read_scope(client, scope.namespace, str(scope) if scope.target else None)
    uids = {child["metadata"]["uid"] for child in confirmed}
    deleted = []
    for child in await departed(client, fresh):
        kind, uid = find_kind(child["kind"]), child["metadata"]["uid"]
        if kind and uid in uids:
            try:
                await client.delete(Resource.of(kind), scope.namespace, name_of(child), uid=uid)
            except (Conflict, NotFound):
                continue
            deleted.append(child)
    return deleted
