"""Deletes old Rollouts, and the ConfigMap copies that only they use."""

import contextlib
from collections.abc import Collection, Sequence

from sealane.api.fleet_release import COPY_ANNOTATION, RELEASE_LABEL
from sealane.api.model import Json
from sealane.base.key import Key
from sealane.fleet.index import RolloutView
from sealane.fleet.planner.progress import is_active, is_rolling_back
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import CONFIG_MAPS, Resource
from sealane.runtime.manager import Manager


def completed_rollouts(rollouts: Sequence[RolloutView]) -> list[RolloutView]:
    """Return those that crossed the whole fleet and were not undone."""
    return [r for r in rollouts if r.status.state == "COMPLETED" and not r.spec.clusters]


def finished(rollouts: Sequence[RolloutView]) -> list[RolloutView]:
    """Return those that have ended, with any rollback, oldest first."""
    found = (r for r in rollouts if not (is_active(r.status) or is_rolling_back(r.status)))
    return sorted(found, key=lambda r: (r.obj["metadata"]["creationTimestamp"], r.spec.number))


def expired(rollouts: Sequence[RolloutView], limit: int, needed: set[int]) -> list[RolloutView]:
    """Within `limit`, prefer to keep the last two completed rollouts, which an undo needs."""
    good, ended = completed_rollouts(rollouts), finished(rollouts)
    preferred = dict.fromkeys(r.name for r in (*ended[-1:], *good[:-3:-1], *reversed(ended)))
    kept = {*list(preferred)[:limit], *(r.name for r in good[-1:])}
    return [r for r in ended if not (r.name in kept or (r.spec.frozen and r.spec.number in needed))]


async def delete(mgr: Manager, resource: Resource, obj: Json) -> None:
    """Delete by UID, which spares a later object of the same name."""
    with contextlib.suppress(NotFound, Conflict):
        where = obj["metadata"]["namespace"], obj["metadata"]["name"]
        await mgr.client.delete(resource, *where, uid=obj["metadata"]["uid"])


async def delete_copies(mgr: Manager, release: Key, in_use: Collection[str]) -> None:
    selector = f"{RELEASE_LABEL}={release.name}"
    for copy in await mgr.client.list(CONFIG_MAPS, release.namespace, selector=selector):
        name, annotations = copy["metadata"]["name"], copy["metadata"].get("annotations") or {}
        if COPY_ANNOTATION in annotations and name not in in_use:
            await delete(mgr, CONFIG_MAPS, copy)
