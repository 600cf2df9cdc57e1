"""Interprets the status of a Job's pod."""

from sealane.api.model import Json
from sealane.kinds.pulumi.jobs.template import CONTAINER

_STARTING = ("", "ContainerCreating", "PodInitializing")
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def main_state(pod: Json) -> Json:
    statuses = pod.get("status", {}).get("containerStatuses") or []
    return next((each.get("state") or {} for each in statuses if each["name"] == CONTAINER), {})


def has_started(pod: Json) -> bool:
    return bool(main_state(pod).keys() & {"running", "terminated"})


def has_run(pod: Json) -> bool:
    """Whether the container ran. A kubelet also calls one terminated that it lost or never made."""
    end = main_state(pod).get("terminated") or {}
    return has_started(pod) and end.get("reason") != "ContainerStatusUnknown"


def has_ended(pod: Json) -> bool:
    """Also check the main container, because a sidecar may keep the pod running."""
    finished = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return finished or "terminated" in main_state(pod)


def start_blocker(pod: Json) -> str:
    """Return why the pod has not started, if its status says."""
    name = pod["metadata"]["name"]
    scheduled = _condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        return f"no node can take pod {name}: {scheduled.get('message') or scheduled.get('reason')}"
    for container in _containers(pod):
        waiting = (container.get("state") or {}).get("waiting") or {}
        reason = waiting.get("reason", "")
        why = waiting.get("message") or reason
        if reason in _NO_IMAGE:
            return f"pod {name} cannot pull the image {container.get('image')}: {why}"
        if reason not in _STARTING:
            return f"pod {name} cannot start its container {container['name']}: {why}"
    return ""


def disruption(pod: Json) -> str:
    """Describe the pod's eviction or deletion, if there was one."""
    name, status = pod["metadata"]["name"], pod.get("status", {})
    if status.get("reason") == "Evicted":
        return f"pod {name} was evicted: {status.get('message', '')}"
    if (target := _condition(pod, "DisruptionTarget")).get("status") == "True":
        return f"pod {name} was evicted: {target.get('message') or target.get('reason')}"
    return f"pod {name} was deleted" if pod["metadata"].get("deletionTimestamp") else ""


def seconds_to_terminate(pod: Json) -> int:
    """Return how long the pod's processes may keep running after its object has disappeared.

    A normal deletion removes the object after the processes have ended, and a forced one before.
    """
    if has_ended(pod) or not has_started(pod) or pod["metadata"].get("deletionGracePeriodSeconds"):
        return 0
    return int(pod["spec"].get("terminationGracePeriodSeconds", 0))


def out_of_memory(pod: Json) -> str:
    if not any(end.get("reason") == "OOMKilled" for _, end in _ends(pod)):
        return ""
    return (
        f"pod {pod['metadata']['name']} ran out of memory and was killed; raise "
        "spec.workspaceTemplate.spec.resources.limits.memory"
    )


def cause_of_end(pod: Json) -> str:
    """Explain why a pod ended without reporting a result."""
    name, status = pod["metadata"]["name"], pod.get("status", {})
    if cause := out_of_memory(pod) or disruption(pod):
        return cause
    for container, end in _ends(pod):
        if code := end.get("exitCode"):
            why = f" ({end['message']})" if end.get("message") else ""
            return f"container {container} of pod {name} ended with status {code}{why}"
    return f"pod {name} ended with no result. {status.get('message', '')}".strip()


def _containers(pod: Json) -> list[Json]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _ends(pod: Json) -> list[tuple[str, Json]]:
    return [(c["name"], (c.get("state") or {}).get("terminated") or {}) for c in _containers(pod)]


def _condition(pod: Json, type: str) -> Json:
    conditions = pod.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == type), {})
