"""Checks that an operator is running: its pods, its Leases, and unobserved objects."""

import asyncio
from datetime import datetime

from sealane.api.kinds import PROGRAM
from sealane.api.model import Json
from sealane.api.view import View, is_current
from sealane.base.key import key_of
from sealane.base.text import count, some
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import DEPLOYMENTS, PODS, Resource
from sealane.operator.settings import Settings
from sealane.registry import KINDS
from sealane.runtime.lease import LEASES
from sealane.service.doctor.finding import Finding

_OPERATOR_LABELS = "app.kubernetes.io/name=sealane,app.kubernetes.io/component=operator"
_UNOBSERVED_SECONDS = 60
_CLOCK_SKEW_SECONDS = 30
_READ_LOG = "read the operator's log"


async def check_operator(client: KubeClient, now: float) -> list[Finding]:
    deployments, pods, leases = await asyncio.gather(
        _list_if_allowed(client, DEPLOYMENTS, selector=_OPERATOR_LABELS),
        _list_if_allowed(client, PODS, selector=_OPERATOR_LABELS),
        _list_if_allowed(client, LEASES),
    )
    if deployments is None or pods is None or leases is None:
        message = "you may not list Deployments, pods and Leases, so its health is not known"
        return [Finding("operator", "warning", message, "have an administrator run this")]
    default_names = tuple(each.name for each in Settings().lease_names(""))
    leases = [
        each
        for each in leases
        if each["metadata"]["name"].startswith(default_names) or _is_held_by(each, pods)
    ]
    if not (deployments or pods or any(map(_holder, leases))):
        message = "there is no operator pod, and its Lease has no holder"
        return [Finding("operator", "warning", message, "run `sealane install`, if none runs")]
    return [
        *([_check_pods(deployments, pods)] if deployments or pods else []),
        _check_leases(leases, pods, now),
    ]


def _check_pods(deployments: list[Json], pods: list[Json]) -> Finding:
    unready = [pod for pod in pods if not View(pod).is_true("Ready")]
    if pods and not unready:
        return Finding("pods", "ok", f"{count(len(pods), 'pod')} ready")
    key = key_of((unready or deployments)[0])
    fix = f"run `kubectl -n {key.namespace} describe {key.kind.lower()} {key.name}`"
    if not pods:
        return Finding("pods", "failed", f"{key} has none", fix)
    message = f"{len(unready)} of {len(pods)} not ready; {key.name} is {_pod_state(unready[0])}"
    return Finding("pods", "failed" if unready == pods else "warning", message, fix)


def _pod_state(pod: Json) -> str:
    status = pod.get("status", {})
    waits = (each["state"].get("waiting", {}) for each in status.get("containerStatuses", []))
    return str(next((each["reason"] for each in waits if "reason" in each), status.get("phase")))


def _check_leases(leases: list[Json], pods: list[Json], now: float) -> Finding:
    if not (live := [each for each in leases if _is_renewed(each, now)]):
        return Finding(
            "lease", "failed", "no operator is renewing a Lease, so there is no leader", _READ_LOG
        )
    if pods and (others := [each for each in live if not _is_held_by(each, pods)]):
        key = key_of(others[0])
        message = f"{key.namespace}/{key.name} is held by {_holder(others[0])}, not a Sealane pod"
        return Finding("lease", "warning", message, "to take over, stop that controller")
    return Finding("lease", "ok", f"held by {some(dict.fromkeys(map(_holder, live)))}")


def _holder(lease: Json) -> str:
    return str(lease.get("spec", {}).get("holderIdentity") or "").partition("_")[0]


def _is_held_by(lease: Json, pods: list[Json]) -> bool:
    return any(_holder(lease) == pod["metadata"]["name"] for pod in pods)


def _is_renewed(lease: Json, now: float) -> bool:
    if not _holder(lease) or not (renewed := lease["spec"].get("renewTime")):
        return False
    duration: int = lease["spec"].get("leaseDurationSeconds", 0) + _CLOCK_SKEW_SECONDS
    return now < datetime.fromisoformat(renewed).timestamp() + duration


async def check_objects(client: KubeClient, namespace: str, now: float) -> list[Finding]:
    """Find unobserved changes. This needs few rights, and reveals an unwatched namespace."""
    kinds = (Resource.of(kind) for kind in KINDS if kind is not PROGRAM)
    lists = await asyncio.gather(*(_list_if_allowed(client, each, namespace) for each in kinds))
    objects = [obj for each in lists for obj in each or []]
    where = f"in {namespace or 'any namespace'}"
    if all(each is None for each in lists):
        return [Finding("objects", "warning", f"none could be listed {where}", "try another -n")]
    if stale := [key_of(obj) for obj in objects if _is_unobserved(obj, now)]:
        message = f"no operator has observed the last change to {some(stale)}"
        fix = (
            f"start one, check that it watches {stale[0].namespace} and these kinds, or {_READ_LOG}"
        )
        return [Finding("objects", "failed", message, fix)]
    return [Finding("objects", "ok", f"{len(objects)} {where}, and none left unobserved")]


def _is_unobserved(obj: Json, now: float) -> bool:
    view, metadata = View(obj), obj["metadata"]
    # During a run, it is normal for an edit to stay unobserved.
    if is_current(obj) or view.suspended or "run" in view.status:
        return False
    writes = (each for each in metadata.get("managedFields", []) if not each.get("subresource"))
    last = max([metadata["creationTimestamp"], *(each.get("time", "") for each in writes)])
    return now - datetime.fromisoformat(last).timestamp() > _UNOBSERVED_SECONDS


async def _list_if_allowed(
    client: KubeClient, resource: Resource, namespace: str = "", *, selector: str = ""
) -> list[Json] | None:
    try:
        return await client.list(resource, namespace, selector=selector)
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        return None
