"""What a workload's counts show, and what a series of them shows, with no look at its pods."""

import hashlib
import math
from dataclasses import dataclass
from typing import Self

import orjson

from sealane.api.model import Json
from sealane.kube.readiness import counts_replicas
from sealane.kube.wait_for import is_stale, status_of

_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


@dataclass(frozen=True, slots=True)
class Workload:
    revision: str
    """A hash of its UID and pod template. `kubectl rollout restart` does not change it."""
    observed: bool
    """Its status describes its newest spec."""
    wanted: int
    available: int
    ready: int
    updated: int
    """Its pods of the newest template. Only a DaemonSet counts terminating ones."""
    terminating: int

    @classmethod
    def of(cls, obj: Json) -> Self | None:
        """Return None for any object that is not judged by its replicas."""
        if not counts_replicas(obj):
            return None
        status, wanted = status_of(obj), obj["spec"].get("replicas", 1)
        fields = "availableReplicas", "readyReplicas", "replicas"
        match obj["kind"]:
            case "Deployment":
                fields = "availableReplicas", "readyReplicas", "updatedReplicas"
            case "StatefulSet":
                fields = "readyReplicas", "readyReplicas", "updatedReplicas"
            case "DaemonSet":
                fields = "numberAvailable", "numberReady", "updatedNumberScheduled"
                wanted = status.get("desiredNumberScheduled", 0)
        available, ready, updated = (status.get(name, 0) for name in fields)
        observed, terminating = not is_stale(obj, status), status.get("terminatingReplicas", 0)
        return cls(_revision(obj), observed, wanted, available, ready, updated, terminating)


@dataclass(slots=True)
class History:
    """Follows every version of one revision of a workload. Times are monotonic."""

    last: Workload
    complete: bool
    """All replicas are updated and available."""
    progress_at: float
    """When it was last complete, gained an available pod, or had more updated pods than before."""
    complete_at: float = -math.inf
    """When a version was last seen that is complete."""
    was_complete_at: float = -math.inf
    """The value of `complete_at` before it last became incomplete."""
    incomplete_at: float = -math.inf
    """When it last was incomplete."""
    down_at: float = -math.inf
    """When it last lost its only available pods, though it wanted some."""
    unready_at: float = -math.inf
    """When a ready pod last became unready, with no sign that it was being removed."""
    _serving: bool = False
    _departures: int = 0
    _most_updated: int = 0

    @classmethod
    def after(cls, old: Self | None, new: Workload, *, complete: bool, now: float) -> Self:
        if not (old and old.last.revision == new.revision):
            # It may have lost its pods while nothing watched, so having none counts as a loss.
            old = cls(new, complete, now, _serving=new.observed)
        old._observe(new, complete, now)
        return old

    def _observe(self, new: Workload, complete: bool, now: float) -> None:
        old = self.last
        # Replacing a pod that never became available, as when nodes reject it, is no progress.
        gained = self.complete or new.available > old.available
        if gained or new.updated > self._most_updated:
            self.progress_at = now
        restarts_count = gained or not old.observed
        self._most_updated = new.updated if restarts_count else max(self._most_updated, new.updated)
        if self.complete and not complete:
            self.was_complete_at = self.complete_at
        if not (self.complete and complete):
            self.incomplete_at = now
        # Right after a scale from zero, the status may still count the pods that are leaving.
        if self._serving and new.wanted and not new.available:
            self.down_at = now
        was_serving = self._serving or new.observed
        self._serving = bool(was_serving and new.wanted and new.available)
        # A pod that is removed leaves the count of pods no later than the count of ready ones.
        self._departures += max(old.updated - new.updated, new.terminating - old.terminating, 0)
        self._departures -= max(old.ready - new.ready, 0)
        if self._departures < 0 and not complete:
            self.unready_at = now
        self._departures = 0 if complete else max(self._departures, 0)
        if complete:
            self.complete_at = now
        self.last, self.complete = new, complete


def pod_selector(obj: Json) -> str:
    """Return the label selector of a workload's or a Job's pods, and nothing for other kinds."""
    selector = (obj.get("spec") or {}).get("selector") or {}
    if (obj["apiVersion"], obj["kind"]) == ("v1", "ReplicationController"):
        selector = {"matchLabels": selector}
    elif obj["apiVersion"] not in ("apps/v1", "batch/v1"):
        return ""
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for each in selector.get("matchExpressions") or ():
        key, test, values = each["key"], each["operator"], ",".join(each.get("values") or ())
        unary = {"Exists": key, "DoesNotExist": f"!{key}"}
        terms.append(unary.get(test) or f"{key} {test.lower()} ({values})")
    return ",".join(terms)


def _revision(obj: Json) -> str:
    template = obj["spec"].get("template") or {}
    metadata = template.get("metadata") or {}
    notes = {k: v for k, v in (metadata.get("annotations") or {}).items() if k != _RESTARTED_AT}
    # The UID also salts the hash, which status shows, and a template may hold a secret.
    facts = obj["metadata"].get("uid"), metadata.get("labels"), notes, template.get("spec")
    text = orjson.dumps(facts, option=orjson.OPT_SORT_KEYS)
    return hashlib.blake2b(text, digest_size=8).hexdigest()
