"""Which of a release's Rollouts may go, and the frozen ConfigMaps that go with them."""

import contextlib
from collections.abc import Collection, Sequence

from sealane.api.fleet_release import COPY_ANNOTATION, RELEASE_LABEL
from sealane.api.model import Json
from sealane.base.key import Key
from sealane.fleet.index import RolloutView
from sealane.fleet.planner.progress import is_active
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import CONFIG_MAPS, Resource
from sealane.runtime.manager import Manager


def completed_rollouts(rollouts: Sequence[RolloutView]) -> list[RolloutView]:
    """Those that crossed the whole fleet and were not taken back, oldest first."""
    return [r for r in rollouts if r.status.state == "COMPLETED" and not r.spec.clusters]


def surplus(
    rollouts: Sequence[RolloutView], limit: int, pinned: Collection[int]
) -> list[RolloutView]:
    """Within the limit, the good one before the last comes first, as an undo would need it."""
    good = completed_rollouts(rollouts)
    finished = [
        each
        for each in rollouts
        if not is_active(each.status)
        and not (each.status.rollback and not each.status.rollback.end_time)
    ]
    finished.sort(key=lambda r: (r.obj["metadata"]["creationTimestamp"], r.spec.number))
    wanted = [*finished[-1:], *reversed(good[-2:]), *reversed(finished)]
    kept = {*list(dict.fromkeys(r.name for r in wanted))[:limit], *(r.name for r in good[-1:])}
    return [
        r
        for r in finished
        if r.name not in kept and not (r.spec.frozen and r.spec.number in pinned)
    ]


async def delete(mgr: Manager, resource: Resource, obj: Json) -> None:
    """That very object, and no later one of its name."""
    metadata = obj["metadata"]
    with contextlib.suppress(NotFound, Conflict):
        await mgr.client.delete(
            resource, metadata["namespace"], metadata["name"], uid=metadata["uid"]
        )


async def delete_copies(mgr: Manager, release: Key, in_use: Collection[str]) -> None:
    selector = f"{RELEASE_LABEL}={release.name}"
    for copy in await mgr.client.list(CONFIG_MAPS, release.namespace, selector=selector):
        name, annotations = copy["metadata"]["name"], copy["metadata"].get("annotations") or {}
        if COPY_ANNOTATION in annotations and name not in in_use:
            await delete(mgr, CONFIG_MAPS, copy)
