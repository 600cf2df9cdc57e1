"""Waits, within a run, for objects that it has written to become ready."""

import math
import time
from collections.abc import Iterable, Mapping

from sealane.api.model import Json
from sealane.apply import object_diff
from sealane.apply.context import ApplyContext
from sealane.base.errors import TransientError
from sealane.clusters.inventory import ObjectId, id_of
from sealane.clusters.readiness_watch import ReadinessWatch
from sealane.kube.errors import ApiError
from sealane.kube.readiness import READY, Readiness, check_pod, pending_storage_class
from sealane.kube.resources import PODS, Resource

_STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
_HAVE_PODS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job")


class NotReadyInTime(TransientError):
    """Nothing has failed, but the time to wait is over."""

    default_reason = "HealthCheckFailed"


async def wait_ready(
    ctx: ApplyContext,
    objects: Iterable[Json],
    timeout: float,
    job_watches: Mapping[ObjectId, ReadinessWatch] | None = None,
) -> None:
    """Wait until objects are ready. One that the server returned ready is not read again.

    Raise as soon as one has failed, and NotReadyInTime after `timeout` seconds.
    `job_watches` tell how Jobs have ended that their TTL deleted between two polls.
    """
    pending = {
        id_of(obj): obj
        for obj in objects
        if not ("uid" in obj["metadata"] and (await ctx.target.readiness(obj)).ready)
    }
    deadline = time.monotonic() + timeout

    async def first_unready() -> str:
        causes = {}
        for id, written in list(pending.items()):
            _, live = await object_diff.find(ctx.target, id, written["apiVersion"])
            watch = (job_watches or {}).get(id)
            state = await _readiness(ctx, live) if live else _of_deleted(written, watch)
            if state.failed:
                message = f"{id}: {state.why}{await stuck_pod(ctx, live or written)}"
                raise TransientError(message, reason="HealthCheckFailed")
            if state.ready:
                del pending[id]
            else:
                causes[id], pending[id] = state.why, live or written
        if not causes:
            return ""
        id = min(causes)
        more = f", and {len(causes) - 1} more" if len(causes) > 1 else ""
        if time.monotonic() > deadline:
            pod = await stuck_pod(ctx, pending[id])
            raise NotReadyInTime(f"not ready after {timeout:g}s: {id}: {causes[id]}{pod}{more}")
        ctx.control.message = f"waiting for {id}: {causes[id]}{more}"
        return causes[id]

    await ctx.poll(first_unready, math.inf)


async def pods_of(ctx: ApplyContext, obj: Json) -> list[Json]:
    """Return a workload's pods, or none if the account may not list them. A Pod returns itself."""
    if obj["kind"] == "Pod":
        return [obj]
    selector = obj["spec"].get("selector") or {} if obj["kind"] in _HAVE_PODS else {}
    if not (labels := selector.get("matchLabels")):
        return []
    text = ",".join(f"{name}={value}" for name, value in labels.items())
    try:
        return await ctx.target.client.list(PODS, obj["metadata"]["namespace"], selector=text)
    except ApiError as error:
        if error.code != 403:
            raise
        return []


async def stuck_pod(ctx: ApplyContext, obj: Json) -> str:
    """Return a remark in brackets on a pod of this workload that is stuck, if there is one."""
    for pod in await pods_of(ctx, obj):
        if why := check_pod(pod).why:
            return f" (pod {pod['metadata']['name']}: {why})"
    return ""


def _of_deleted(written: Json, watch: ReadinessWatch | None) -> Readiness:
    if object_diff.expires(written):
        if watch is None or watch.broken:
            return READY
        id = id_of(written)
        if state := watch.lookup((id.namespace, id.name)):
            return state.verdict
    return Readiness(False, "it was deleted", failed=True)


async def _readiness(ctx: ApplyContext, live: Json) -> Readiness:
    if storage_class := pending_storage_class(live):
        try:
            found = await ctx.target.client.find(_STORAGE_CLASSES, "", storage_class)
        except ApiError as error:
            if error.code != 403:
                raise
            return READY  # As in the health check, assume that the claim waits for a pod.
        if found and found.get("volumeBindingMode") == "WaitForFirstConsumer":
            return READY
    return await ctx.target.readiness(live)
