"""The status that a kubelet would report for a pod, had it run the containers. No I/O."""

from datetime import datetime, timedelta

from sealane.api.model import Json
from sealane.base.clock import timestamp

ANNOTATION = "sealane.dev/simulate"
CRASH, UNREADY, RUNNING = "crash", "unready", "running"
_BEHAVIORS = (CRASH, UNREADY, RUNNING)
_FIRST_BACKOFF, _LONGEST_BACKOFF = 10, 300


def has_ended(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def pod_status(pod: Json, now: datetime) -> Json:
    """Returns the pod's next status, which equals its present one if nothing is due."""
    spec, old = pod["spec"], pod["status"]
    if has_ended(pod):
        return dict(old)
    known = {
        each["name"]: each
        for each in old.get("containerStatuses", []) + old.get("initContainerStatuses", [])
    }

    def status_of(container: Json, behavior: str, policy: str) -> Json:
        before = known.get(container["name"], {})
        status = {"name": container["name"], "image": container["image"], "imageID": ""}
        status |= _container(before, behavior, policy, now)
        running = "running" in status["state"]
        return status | {"started": running, "ready": running and behavior != UNREADY}

    behavior = pod["metadata"].get("annotations", {}).get(ANNOTATION, "")
    policy = spec["restartPolicy"]
    if "deletionTimestamp" in pod["metadata"]:
        behavior, policy = CRASH if behavior == CRASH or policy != "Always" else "", "Never"
    containers = [status_of(each, behavior, policy) for each in spec["containers"]]
    phase = _phase(containers)
    status = {**old, "phase": phase, "containerStatuses": containers}
    status.setdefault("startTime", timestamp(now))
    for container in spec.get("initContainers", []):
        is_sidecar = container.get("restartPolicy") == "Always" and phase in ("Pending", "Running")
        init = status_of(container, "", "Always" if is_sidecar else "Never") | {"ready": True}
        others = [e for e in status.get("initContainerStatuses", []) if e["name"] != init["name"]]
        status["initContainerStatuses"] = [*others, init]
    status["conditions"] = _conditions(old.get("conditions", []), phase, containers, now)
    return status


def next_restart(status: Json) -> datetime | None:
    """When the back-off of the first crashed container ends."""
    ends = [_backoff_end(each) for each in status.get("containerStatuses", [])]
    return min(filter(None, ends), default=None)


def _container(before: Json, behavior: str, policy: str, now: datetime) -> Json:
    state, last = before.get("state", {}), before.get("lastState", {})
    restarts, backoff_end = before.get("restartCount", 0), _backoff_end(before)
    started = state.get("running", {}).get("startedAt", timestamp(now))

    def ended(code: int) -> Json:
        times = {"startedAt": started, "finishedAt": timestamp(now)}
        return {
            "terminated": {"exitCode": code, "reason": "Error" if code else "Completed"} | times
        }

    if "terminated" in state:
        pass
    elif behavior and behavior not in _BEHAVIORS:
        message = (
            f"the pod's annotation {ANNOTATION} is {behavior[:40]!r}: "
            f"remove it, or set it to one of {', '.join(_BEHAVIORS)}"
        )
        state = {"waiting": {"reason": "CreateContainerConfigError", "message": message}}
    elif behavior == CRASH and policy == "Never":
        state = ended(1)
    elif behavior == CRASH:
        if backoff_end is None or backoff_end <= now:
            restarts, last = restarts + 1, ended(1)
            message = f"back-off {_backoff(restarts)}s restarting failed container (simulated)"
            state = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
    else:
        restarts += backoff_end is not None
        state = {"running": {"startedAt": started}} if behavior or policy == "Always" else ended(0)
    return {"state": state, "lastState": last, "restartCount": restarts}


def _backoff(restarts: int) -> int:
    return min(_FIRST_BACKOFF << min(max(restarts - 1, 0), 10), _LONGEST_BACKOFF)


def _backoff_end(container: Json) -> datetime | None:
    waiting = container.get("state", {}).get("waiting", {})
    finished = container.get("lastState", {}).get("terminated", {}).get("finishedAt")
    if waiting.get("reason") != "CrashLoopBackOff" or not finished:
        return None
    return datetime.fromisoformat(finished) + timedelta(seconds=_backoff(container["restartCount"]))


def _phase(containers: list[Json]) -> str:
    if all("terminated" in each["state"] for each in containers):
        failed = any(each["state"]["terminated"]["exitCode"] for each in containers)
        return "Failed" if failed else "Succeeded"
    has_run = any("waiting" not in each["state"] or each["lastState"] for each in containers)
    return "Running" if has_run else "Pending"


def _conditions(old: list[Json], phase: str, containers: list[Json], now: datetime) -> list[Json]:
    unready = " ".join(each["name"] for each in containers if not each["ready"])
    ready = {"status": "True"}
    if phase in ("Succeeded", "Failed"):
        reason = "PodCompleted" if phase == "Succeeded" else "PodFailed"
        ready = {"status": "False", "reason": reason}
    elif unready:
        message = f"containers with unready status: [{unready}]"
        ready = {"status": "False", "reason": "ContainersNotReady", "message": message}
    true = {"status": "True"}
    wanted = {"PodScheduled": true, "Initialized": true, "ContainersReady": ready, "Ready": ready}
    conditions = {each["type"]: each for each in old}
    for type, fields in wanted.items():
        before = conditions.get(type, {})
        since = before.get("status") == fields["status"] and before.get("lastTransitionTime")
        times = {"lastProbeTime": None, "lastTransitionTime": since or timestamp(now)}
        conditions[type] = {"type": type, **fields, **times}
    return list(conditions.values())
