"""Whether a live object is ready, computed from that object alone."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kube import wait_for
from sealane.kube.resources import group_of
from sealane.kube.status_report import Unconfirmed, is_outdated
from sealane.kube.wait_for import condition, is_stale, status_of

SKIP_AWAIT = "pulumi.com/skipAwait"
WAIT_FOR = "pulumi.com/waitFor"
TIMEOUT = "pulumi.com/timeoutSeconds"
DEFAULT_TIMEOUT = 600.0

_MAX_MESSAGE_LENGTH = 240
# Not every group under k8s.io: the Gateway API's, for one, are custom resources.
_BUILT_IN = re.compile(
    r"|apps|autoscaling|batch|policy|(admissionregistration|certificates|coordination|discovery"
    r"|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling"
    r"|storage)\.k8s\.io"
)


@dataclass(frozen=True, slots=True)
class Readiness:
    ready: bool
    why: str = ""
    failed: bool = False
    """Whether it has failed, so that waiting is unlikely to help."""
    timeout: float = DEFAULT_TIMEOUT
    unconfirmed: Unconfirmed | None = None
    """Set for a custom resource with no Ready condition, whose kind may never get one."""
    ready_in: float = 0
    """If set, it becomes ready after this many seconds, with no change to the object."""
    unobserved: bool = field(default=False, compare=False)
    """Its status is about an earlier spec, and so says nothing yet."""


READY = Readiness(True)
_NOT_OBSERVED = Readiness(False, "its controller has not seen the latest change", unobserved=True)


def readiness(obj: Json) -> Readiness:
    """Code that waits calls `Target.readiness`, which also settles an `unconfirmed` result."""
    result = _compute(obj)
    if result.ready:
        return READY
    return replace(
        result, why=" ".join(result.why.split())[:_MAX_MESSAGE_LENGTH], timeout=timeout_of(obj)
    )


def is_awaited(obj: Json) -> bool:
    """Whether an object needs a readiness check. Many kinds are ready as soon as they exist."""
    if _annotation(obj, SKIP_AWAIT) == "true":
        return False
    if _annotation(obj, WAIT_FOR):
        return True
    group, kind = _kind(obj)
    if (group, kind) == ("", "Service"):
        spec = obj.get("spec")
        return isinstance(spec, dict) and spec.get("type") == "LoadBalancer"
    if (group, kind) == ("source.toolkit.fluxcd.io", "HelmRepository"):
        # Flux gives one of the type oci no status, though the kind has a Ready column.
        return not (isinstance(spec := obj.get("spec"), dict) and spec.get("type") == "oci")
    if (group, kind) == ("", "Secret"):
        return obj.get("type") == "kubernetes.io/service-account-token"
    return (group, kind) in _RULES or not _BUILT_IN.fullmatch(group)


def counts_replicas(obj: Json) -> bool:
    """Whether an object is a workload, and the number of its replicas decides its readiness."""
    return (
        _RULES.get(_kind(obj)) in (_deployment, _replicas, _stateful_set, _daemon_set)
        and is_awaited(obj)
        and not (_annotation(obj, WAIT_FOR) or obj["metadata"].get("deletionTimestamp"))
    )


def timeout_of(obj: Json) -> float:
    text = _annotation(obj, TIMEOUT)
    return float(text) if re.fullmatch("[0-9]{1,9}", text) else DEFAULT_TIMEOUT


def check_annotations(obj: Json) -> None:
    try:
        if text := _annotation(obj, WAIT_FOR):
            wait_for.parse(text)
    except ValueError as error:
        name = "/".join(filter(None, map(obj["metadata"].get, ("namespace", "name"))))
        raise TerminalError(f"{obj['kind']} {name}: annotation {WAIT_FOR}: {error}") from None


def pending_storage_class(obj: Json) -> str:
    """Returns the StorageClass of a Pending claim that no pod uses yet, or an empty string.

    Such a claim counts as ready if that class has WaitForFirstConsumer.
    """
    unused = (
        _kind(obj) == ("", "PersistentVolumeClaim")
        and status_of(obj).get("phase") == "Pending"
        and not obj["metadata"].get("deletionTimestamp")
        and not obj["spec"].get("volumeName")
        and not _annotation(obj, WAIT_FOR)
        and not _annotation(obj, "volume.kubernetes.io/selected-node")
        and not _annotation(obj, "volume.kubernetes.io/storage-provisioner")
    )
    return obj["spec"].get("storageClassName", "") if unused else ""


def check_pod(pod: Json) -> Readiness:
    """Returns READY unless the pod is stuck. The message is stable across the kubelet's retries."""
    status = status_of(pod)
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state, name = each.get("state") or {}, f"container {each['name']}"
        reason = state.get("waiting", {}).get("reason", "")
        ended = state.get("terminated") or (each.get("lastState") or {}).get("terminated") or {}
        if each.get("ready"):
            continue
        if reason in ("ErrImagePull", "ImagePullBackOff"):
            return Readiness(False, f"{name} cannot pull {each.get('image')} (ImagePullBackOff)")
        if reason == "CrashLoopBackOff" or (ended.get("exitCode") and each.get("restartCount")):
            how = "OOMKilled" if ended.get("reason") == "OOMKilled" else ""
            how = how or f"exit code {ended.get('exitCode', 'unknown')}"
            return Readiness(False, f"{name} keeps crashing (CrashLoopBackOff, {how})", failed=True)
        if reason not in ("", "ContainerCreating", "PodInitializing"):
            return Readiness(False, f"{name} cannot start ({_describe(state['waiting'])})")
        if ended.get("exitCode"):
            return Readiness(False, f"{name} ended with exit code {ended['exitCode']}")
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        return Readiness(False, _describe(scheduled))
    return READY


def _compute(obj: Json) -> Readiness:
    if _annotation(obj, SKIP_AWAIT) == "true":
        return READY
    if obj["metadata"].get("deletionTimestamp"):
        return Readiness(False, "it is being deleted")
    if text := _annotation(obj, WAIT_FOR):
        try:
            rules = wait_for.parse(text)
        except ValueError as error:
            return Readiness(False, f"annotation {WAIT_FOR}: {error}", failed=True)
        return _first_problem(*(rule.unmet(obj) for rule in rules))
    if not is_awaited(obj):
        return READY
    return _NOT_OBSERVED if is_stale(obj, status_of(obj)) else _RULES.get(_kind(obj), _kstatus)(obj)


def _kstatus(obj: Json) -> Readiness:
    for type in ("Stalled", "Reconciling"):
        if (found := condition(obj, type)).get("status") == "True":
            if is_stale(obj, found):
                return _NOT_OBSERVED
            return Readiness(False, _describe(found), failed=type == "Stalled")
    if is_outdated(obj):
        return _NOT_OBSERVED
    if condition(obj, "Ready"):
        return _require_condition(obj, "Ready")
    unconfirmed = Unconfirmed.of(obj)
    return Readiness(False, unconfirmed.why, unconfirmed=unconfirmed)


def _deployment(obj: Json) -> Readiness:
    wanted, status = obj["spec"].get("replicas", 1), status_of(obj)
    result = _replicas(obj)
    if result.ready and not obj["spec"].get("paused"):
        old = status.get("replicas", 0) - wanted
        result = _first_problem(
            _shortfall(obj, "updatedReplicas", wanted, "replicas updated"),
            f"{old} old replicas still running" if old > 0 else "",
        )
    overdue = condition(obj, "Progressing").get("reason") == "ProgressDeadlineExceeded"
    if overdue and not result.ready:
        return Readiness(False, f"{result.why} (ProgressDeadlineExceeded)", failed=True)
    return result


def _replicas(obj: Json) -> Readiness:
    if "observedGeneration" not in status_of(obj):
        return _NOT_OBSERVED
    why = _shortfall(obj, "availableReplicas", obj["spec"].get("replicas", 1), "replicas available")
    if why and (failure := condition(obj, "ReplicaFailure")).get("status") == "True":
        why += f" ({_describe(failure)})"
    return _first_problem(why)


def _stateful_set(obj: Json) -> Readiness:
    wanted, status = obj["spec"].get("replicas", 1), status_of(obj)
    strategy = obj["spec"].get("updateStrategy") or {}
    partition = (strategy.get("rollingUpdate") or {}).get("partition", 0)
    due = 0 if strategy.get("type") == "OnDelete" else wanted - partition
    extra = status.get("replicas", 0) - wanted
    return _first_problem(
        "" if "observedGeneration" in status else _NOT_OBSERVED.why,
        _shortfall(obj, "readyReplicas", wanted, "replicas ready"),
        _shortfall(obj, "updatedReplicas", due, "replicas updated"),
        f"{extra} old replicas still running" if extra > 0 else "",
    )


def _daemon_set(obj: Json) -> Readiness:
    wanted = status_of(obj).get("desiredNumberScheduled", 0)
    rolls = (obj["spec"].get("updateStrategy") or {}).get("type") != "OnDelete"
    return _first_problem(
        "" if "observedGeneration" in status_of(obj) else _NOT_OBSERVED.why,
        _shortfall(obj, "numberAvailable", wanted, "pods available"),
        _shortfall(obj, "updatedNumberScheduled", wanted if rolls else 0, "pods updated"),
    )


def _job(obj: Json) -> Readiness:
    for type in ("Failed", "FailureTarget"):
        if (found := condition(obj, type)).get("status") == "True":
            return Readiness(False, _describe(found), failed=True)
    if condition(obj, "Complete").get("status") == "True" or obj["spec"].get("suspend"):
        return READY
    wanted = obj["spec"].get("completions", 1)
    return Readiness(
        False, _shortfall(obj, "succeeded", wanted, "pods succeeded") or "not complete"
    )


def _pod(obj: Json) -> Readiness:
    phase, stuck = status_of(obj).get("phase", "Pending"), check_pod(obj)
    if phase == "Failed":
        return Readiness(False, stuck.why or _describe(status_of(obj)) or "it failed", failed=True)
    if phase == "Succeeded" or condition(obj, "Ready").get("status") == "True":
        return READY
    return Readiness(False, f"it is {phase}, and not ready") if stuck.ready else stuck


def _load_balancer(obj: Json) -> Readiness:
    has_one = (status_of(obj).get("loadBalancer") or {}).get("ingress")
    return _first_problem("" if has_one else "its load balancer has no address")


def _volume(obj: Json) -> Readiness:
    phase = status_of(obj).get("phase", "Pending")
    if phase in ("Bound", "Available"):
        return READY
    return Readiness(False, f"it is {phase}, not Bound", failed=phase in ("Lost", "Failed"))


def _quota(obj: Json) -> Readiness:
    up_to_date = status_of(obj).get("hard") == (obj.get("spec") or {}).get("hard")
    return READY if up_to_date else _NOT_OBSERVED


def _token(obj: Json) -> Readiness:
    return _first_problem("" if (obj.get("data") or {}).get("token") else "it has no token")


def _crd(obj: Json) -> Readiness:
    if (names := condition(obj, "NamesAccepted")).get("status") == "False":
        return Readiness(False, _describe(names), failed=True)
    return _require_condition(obj, "Established")


def _require_condition(obj: Json, type: str) -> Readiness:
    found = condition(obj, type)
    if is_stale(obj, found):
        return _NOT_OBSERVED
    if found.get("status") == "True":
        return READY
    return Readiness(False, _describe(found) if found.get("message") else f"it is not {type}")


def _first_problem(*problems: str) -> Readiness:
    return next((Readiness(False, each) for each in problems if each), READY)


def _shortfall(obj: Json, name: str, wanted: int, what: str) -> str:
    count = status_of(obj).get(name, 0)
    return f"{count} of {wanted} {what}" if count < wanted else ""


def _describe(report: Json) -> str:
    parts = [str(report[name]) for name in ("reason", "message") if report.get(name)]
    return ": ".join(parts) or str(report.get("type", ""))


def _annotation(obj: Json, name: str) -> str:
    return str((obj["metadata"].get("annotations") or {}).get(name) or "")


def _kind(obj: Json) -> tuple[str, str]:
    return group_of(obj["apiVersion"]), obj["kind"]


_RULES: dict[tuple[str, str], Callable[[Json], Readiness]] = {
    ("", "PersistentVolume"): _volume,
    ("", "PersistentVolumeClaim"): _volume,
    ("", "Pod"): _pod,
    ("", "ReplicationController"): _replicas,
    ("", "ResourceQuota"): _quota,
    ("", "Secret"): _token,
    ("", "Service"): _load_balancer,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _crd,
    ("apiregistration.k8s.io", "APIService"): lambda obj: _require_condition(obj, "Available"),
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "Deployment"): _deployment,
    ("apps", "ReplicaSet"): _replicas,
    ("apps", "StatefulSet"): _stateful_set,
    ("batch", "Job"): _job,
    ("networking.k8s.io", "Ingress"): _load_balancer,
}
