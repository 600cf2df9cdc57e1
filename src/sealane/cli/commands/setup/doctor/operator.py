"""Whether an operator is at work: its pods, its Leases, and what it has yet to look at."""

import asyncio
from datetime import datetime

from sealane.api.kinds import PROGRAM
from sealane.api.model import Json
from sealane.api.view import View, is_current
from sealane.base.key import key_of
from sealane.base.text import count, some
from sealane.cli.commands.setup.doctor.finding import Finding
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import DEPLOYMENTS, PODS, Resource
from sealane.operator.leases import lease_names
from sealane.operator.settings import Settings
from sealane.registry import KINDS
from sealane.runtime.lease import LEASES

_OURS = "app.kubernetes.io/name=sealane,app.kubernetes.io/component=operator"
_PATIENCE_SECONDS = 60
_CLOCK_SKEW_SECONDS = 30
_READ_LOG = "read the operator's log"


async def check_operator(client: KubeClient, now: float) -> list[Finding]:
    deployments, pods, leases = await asyncio.gather(
        _visible(client, DEPLOYMENTS, selector=_OURS),
        _visible(client, PODS, selector=_OURS),
        _visible(client, LEASES),
    )
    if deployments is None or pods is None or leases is None:
        message = "you may not list Deployments, pods and Leases, so its health is not known"
        return [Finding("operator", "warning", message, "have an administrator run this")]
    usual = tuple(each.name for each in lease_names(Settings(), ""))
    leases = [
        each
        for each in leases
        if each["metadata"]["name"].startswith(usual) or _is_held_by(each, pods)
    ]
    if not (deployments or pods or any(map(_holder, leases))):
        message = "no pod runs it, and none holds its Lease"
        return [Finding("operator", "warning", message, "run `sealane install`, if none runs")]
    return [*([_pods(deployments, pods)] if deployments or pods else []), _lease(leases, pods, now)]


def _pods(deployments: list[Json], pods: list[Json]) -> Finding:
    unready = [pod for pod in pods if not View(pod).is_true("Ready")]
    if pods and not unready:
        return Finding("pods", "ok", f"{count(len(pods), 'pod')} ready")
    key = key_of((unready or deployments)[0])
    cure = f"run `kubectl -n {key.namespace} describe {key.kind.lower()} {key.name}`"
    if not pods:
        return Finding("pods", "failed", f"{key} has none", cure)
    message = f"{len(unready)} of {len(pods)} not ready; {key.name} is {_pod_state(unready[0])}"
    return Finding("pods", "failed" if unready == pods else "warning", message, cure)


def _pod_state(pod: Json) -> str:
    status = pod.get("status", {})
    waits = (each["state"].get("waiting", {}) for each in status.get("containerStatuses", []))
    return str(next((each["reason"] for each in waits if "reason" in each), status.get("phase")))


def _lease(leases: list[Json], pods: list[Json], now: float) -> Finding:
    if not (live := [each for each in leases if _is_live(each, now)]):
        return Finding("lease", "failed", "no operator renews one, so none leads", _READ_LOG)
    if pods and (others := [each for each in live if not _is_held_by(each, pods)]):
        key = key_of(others[0])
        message = f"{key.namespace}/{key.name} is held by {_holder(others[0])}, no pod of Sealane's"
        return Finding("lease", "warning", message, "to take over, stop that controller")
    return Finding("lease", "ok", f"held by {some(dict.fromkeys(map(_holder, live)))}")


def _holder(lease: Json) -> str:
    return str(lease.get("spec", {}).get("holderIdentity") or "").partition("_")[0]


def _is_held_by(lease: Json, pods: list[Json]) -> bool:
    return any(_holder(lease) == pod["metadata"]["name"] for pod in pods)


def _is_live(lease: Json, now: float) -> bool:
    if not _holder(lease) or not (renewed := lease["spec"].get("renewTime")):
        return False
    lasts: int = lease["spec"].get("leaseDurationSeconds", 0) + _CLOCK_SKEW_SECONDS
    return now < datetime.fromisoformat(renewed).timestamp() + lasts


async def check_objects(client: KubeClient, namespace: str, now: float) -> list[Finding]:
    """The surest sign, since it needs few rights and shows a namespace that nobody watches."""
    kinds = (Resource.of(kind) for kind in KINDS if kind is not PROGRAM)
    lists = await asyncio.gather(*(_visible(client, each, namespace) for each in kinds))
    objects = [obj for each in lists for obj in each or []]
    where = f"in {namespace or 'any namespace'}"
    if all(each is None for each in lists):
        return [Finding("objects", "warning", f"none could be listed {where}", "try another -n")]
    if left := [key_of(obj) for obj in objects if _is_left(obj, now)]:
        message = f"no operator has looked at the last change to {some(left)}"
        cure = f"start one, see that it watches {left[0].namespace} and these kinds, or {_READ_LOG}"
        return [Finding("objects", "failed", message, cure)]
    return [Finding("objects", "ok", f"{len(objects)} {where}, and none left unobserved")]


def _is_left(obj: Json, now: float) -> bool:
    status, metadata = obj.get("status") or {}, obj["metadata"]
    # An edit waits for the run under way, and that is no fault.
    if is_current(obj) or obj.get("spec", {}).get("suspend") or "run" in status:
        return False
    writes = (each for each in metadata.get("managedFields", []) if not each.get("subresource"))
    last = max([metadata["creationTimestamp"], *(each.get("time", "") for each in writes)])
    return now - datetime.fromisoformat(last).timestamp() > _PATIENCE_SECONDS


async def _visible(
    client: KubeClient, resource: Resource, namespace: str = "", *, selector: str = ""
) -> list[Json] | None:
    try:
        return await client.list(resource, namespace, selector=selector)
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        return None
