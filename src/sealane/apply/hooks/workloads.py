"""Observes the hooks that run to an end: Jobs, Pods and Argo Workflows."""

from sealane.api.model import Json
from sealane.apply.context import ApplyContext
from sealane.apply.hooks.hook import JOB, POD, WORKFLOW
from sealane.apply.wait import pods_of
from sealane.clusters.inventory import ObjectId, id_of
from sealane.kube.readiness import READY, Readiness, check_pod
from sealane.kube.wait_for import condition, status_of

_RUNNING = Readiness(False, "it has not finished")


def is_workload(id: ObjectId) -> bool:
    return id[:2] in (JOB, POD, WORKFLOW)


def outcome(live: Json) -> Readiness:
    """Return whether it has succeeded or failed. No annotation changes that."""
    if id_of(live)[:2] != JOB:
        phase = status_of(live).get("phase")
        if phase in ("Failed", "Error"):
            why = check_pod(live).why or status_of(live).get("message") or f"it is {phase}"
            return Readiness(False, why, failed=True)
        return READY if phase == "Succeeded" else _RUNNING
    if (failure := condition(live, "Failed")).get("status") == "True":
        why = ": ".join(filter(None, map(failure.get, ("reason", "message"))))
        return Readiness(False, why or "its condition is Failed", failed=True)
    return READY if condition(live, "Complete").get("status") == "True" else _RUNNING


def is_running(live: Json) -> bool:
    return is_workload(id_of(live)) and outcome(live) is _RUNNING


async def is_stuck(ctx: ApplyContext, live: Json) -> bool:
    """Return whether no pod is doing any work, and one cannot start or keeps crashing."""
    pods = [pod for pod in await pods_of(ctx, live) if is_running(pod)]
    return bool(pods) and not any(check_pod(pod).ready for pod in pods)


async def has_pods_on_nodes(ctx: ApplyContext, id: ObjectId) -> bool:
    """Return whether a Job that was deleted still has pods that are stopping."""
    if id[:2] != JOB:
        return False
    job = {
        "kind": id.kind,
        "metadata": {"namespace": id.namespace},
        "spec": {"selector": {"matchLabels": {"job-name": id.name}}},
    }
    return any(is_running(pod) and pod["spec"].get("nodeName") for pod in await pods_of(ctx, job))
