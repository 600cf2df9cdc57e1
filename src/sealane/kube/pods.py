"""Tells a workload's pod that has failed from one that starts, leaves, or has lost its node."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from sealane.api.model import Json
from sealane.kube.readiness import check_pod
from sealane.kube.wait_for import condition, status_of

_STARTING = ("", "ContainerCreating", "PodInitializing")
_NODE_RESTARTED = ("Unknown", "ContainerStatusUnknown")
"""The kubelet's reasons for a container that ended with its node or its runtime."""


@dataclass(frozen=True, slots=True)
class PodHealth:
    """Times are the cluster's, in seconds since the epoch. Zero means never."""

    owner: tuple[str, str]
    """The kind and name of its workload."""
    created: float
    fault: str = ""
    """Why it does not work now, if it is to blame."""
    starting: bool = False
    crash: str = ""
    crashed: float = 0
    """When a container last ended by itself, or was killed for its memory or a probe."""
    running_since: float = 0
    ready_since: float = 0
    stuck: str = ""
    """Why a container cannot start. On a new node, a retry often ends that within seconds."""

    @classmethod
    def of(cls, pod: Json) -> Self | None:
        """Return None for a pod that is leaving, whose containers are expected to stop."""
        metadata, status = pod["metadata"], status_of(pod)
        owner, created = _owner(metadata), _seconds(metadata.get("creationTimestamp"))
        if condition(pod, "DisruptionTarget").get("status") == "True":
            return None
        if status.get("reason") == "Evicted":
            # An eviction for which the node is to blame has DisruptionTarget.
            evicted = _seconds(condition(pod, "Ready").get("lastTransitionTime"))
            return cls(
                owner, created, crash="it was evicted for exceeding a limit", crashed=evicted
            )
        if metadata.get("deletionTimestamp") or status.get("phase") in ("Failed", "Succeeded"):
            return None
        spec, main = pod["spec"], status.get("containerStatuses") or []
        sidecars = {c["name"] for c in spec.get("initContainers", ()) if c.get("restartPolicy")}
        lasting = sidecars | {each["name"] for each in main}
        fault, stuck, crash, crashed, starts = "", "", "", 0.0, []
        for each in (*status.get("initContainerStatuses", ()), *main):
            name, state = each["name"], each.get("state") or {}
            ended = state.get("terminated") or (each.get("lastState") or {}).get("terminated") or {}
            waits_for = (state.get("waiting") or {}).get("reason", "")
            blameless = ended.get("reason") in _NODE_RESTARTED
            if name in lasting:
                starts.append(_seconds((state.get("running") or {}).get("startedAt")))
            if ended and not blameless and (name in lasting or ended.get("exitCode")):
                killed = ended.get("reason") == "OOMKilled"
                how = "OOMKilled" if killed else f"exit code {ended.get('exitCode', 0)}"
                text = f"container {name} crashed ({how})"
                crashed, crash = max((crashed, crash), (_seconds(ended.get("finishedAt")), text))
                fault = fault or ("" if each.get("ready") else text)
            elif waits_for == "CrashLoopBackOff":
                fault = fault or ("" if blameless else check_pod(pod).why)
            elif waits_for not in _STARTING:
                stuck = stuck or check_pod(pod).why
        # When a node is lost, only `Ready` turns False. `ContainersReady` is the kubelet's alone.
        containers = condition(pod, "ContainersReady")
        changed = _seconds(containers.get("lastTransitionTime"))
        ready = containers.get("status") == "True"
        running_since = max(starts) if starts and all(starts) else 0
        if not ready and 0 < running_since < changed:
            fault = fault or "it fails its readiness probe"
        ready_since = changed if ready else 0
        return cls(
            owner, created, fault, not ready, crash, crashed, running_since, ready_since, stuck
        )


def _owner(metadata: Json) -> tuple[str, str]:
    owner: Json = next((o for o in metadata.get("ownerReferences", ()) if o.get("controller")), {})
    kind, name = owner.get("kind", ""), owner.get("name", "")
    suffix = f"-{(metadata.get('labels') or {}).get('pod-template-hash')}"
    if kind == "ReplicaSet" and name.endswith(suffix):
        return "Deployment", name.removesuffix(suffix)
    return kind, name


def _seconds(time: str | None) -> float:
    return datetime.fromisoformat(time).timestamp() if time else 0
