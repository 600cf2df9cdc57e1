"""What a child's status says of the rollout that it was given."""

import contextlib
from dataclasses import dataclass, replace

from sealane.api.fleet_release import ROLLOUT_ANNOTATION, UNDOES_ANNOTATION, WRITTEN_ANNOTATION
from sealane.api.model import Json
from sealane.api.plan import APPROVE
from sealane.api.requests import is_requested
from sealane.api.view import Phase, View, is_current, is_deleting
from sealane.fleet.planner.model import ChildPhase, ClusterProgress
from sealane.fleet.planner.progress import seconds

GRACE = 20.0
"""How long a fault before any run, or one left from an earlier rollout, has to pass by itself."""
_VERDICTS = {"HealthCheckFailed", "Unreachable"}
_SOURCE_FAULTS = {"SourceUnavailable", "ArtifactFailed"}
_UNREAD = {*_SOURCE_FAULTS, "ReferenceNotFound", "ChartUnavailable", "GitAuthenticationFailed"}
_UNREAD_BY_A_STACK = "RetryingAfterFailure"
"""A Stack has no closer word for those."""
_STEPS = (Phase.QUEUED, Phase.PLANNING, Phase.RUNNING)
_DEPENDENCY = {"DependencyNotReady", "PrerequisiteNotSatisfied"}


@dataclass(frozen=True, slots=True)
class ChildView:
    progress: ClusterProgress
    fails_at: float | None = None
    deleting: bool = False
    reruns: bool = False
    """It left Ready to run this very spec again, and is at some step of that."""
    ails: bool = False
    """It left Ready with no run for a cause: what it deployed has stopped being healthy."""
    faulty: bool = False
    """It has a fault outside any run, that is given until the deadline."""
    between: bool = False
    """It is at one of the steps around a run."""

    def at(self, now: float) -> ClusterProgress:
        if self.fails_at is not None and now >= self.fails_at:
            return replace(self.progress, phase=ChildPhase.FAILED)
        return self.progress


def view_child(obj: Json) -> ChildView:
    annotations, spec = obj["metadata"].get("annotations") or {}, obj.get("spec") or {}
    status = obj.get("status") or {}
    ready: Json = next((c for c in status.get("conditions", ()) if c["type"] == "Ready"), {})
    beside = View(obj).is_true("Reconciling") or View(obj).is_true("Stalled") or {}
    written = _time(annotations.get(WRITTEN_ANNOTATION))
    started = (status.get("run") or {}).get("startTime")
    changes = (each.get("lastTransitionTime") for each in (ready, beside))
    since = max(written, _time(started), *map(_time, changes))
    plan, approved = status.get("plan") or {}, annotations.get(APPROVE, "").strip()
    phase, excused = _judge(obj, status, ready.get("reason", ""), since)
    progress = ClusterProgress(
        number=rollout_number(obj),
        phase=ChildPhase.RUNNING if excused else phase,
        written=written,
        since=since,
        message=ready.get("message", "") if is_current(obj) else "starting",
        suspended=bool(spec.get("suspend")),
        needs_person=is_current(obj) and bool(plan.get("waiting")) and plan["id"] != approved,
        deploys=not (spec.get("preview") or (status.get("target") or {}).get("directory")),
        undoes=_number(annotations.get(UNDOES_ANNOTATION)),
    )
    if is_deleting(obj):
        progress = replace(progress, phase=ChildPhase.HELD, message="its child is being deleted")
        return ChildView(progress, deleting=True)
    reruns = phase not in (ChildPhase.READY, ChildPhase.FAILED) and _reruns(obj, status, ready)
    view = ChildView(progress, since + GRACE if excused else None, reruns=reruns)
    if phase is not ChildPhase.RUNNING or "run" in status or not is_current(obj):
        return view
    if View(obj).state in ("Failed", "Stalled"):
        return replace(view, faulty=True)
    if View(obj).phase in _STEPS:
        return replace(view, between=True)
    applied = _time((status.get("applied") or {}).get("time"))
    return replace(view, ails=not reruns and 0 < applied < _time(ready.get("lastTransitionTime")))


def rollout_number(child: Json) -> int:
    return _number((child["metadata"].get("annotations") or {}).get(ROLLOUT_ANNOTATION))


def _judge(obj: Json, status: Json, reason: str, since: float) -> tuple[ChildPhase, bool]:
    """The condition, and whether a failure is excused for now."""
    if not is_current(obj):
        return ChildPhase.RUNNING, False
    if View(obj).is_true("Ready"):
        return ChildPhase.READY, False
    last: Json = next(iter(status.get("history", ())), {})
    result = last.get("result") if last.get("generation") == obj["metadata"]["generation"] else None
    state, asked = View(obj).state, is_requested(obj, status.get("handledRequests") or {})
    written = _time((obj["metadata"].get("annotations") or {}).get(WRITTEN_ANNOTATION))
    if state == "Waiting" and (asked or result != "Failed"):
        return ChildPhase.HELD, False
    if result == "Failed":
        # While it retries it stays failed, unless the retry is what this rollout asked for.
        retries = "run" in status or (asked and state == "Running")
        if retries and _time(last["endTime"]) <= written:
            return ChildPhase.RUNNING, False
        return ChildPhase.FAILED, asked
    if state not in ("Failed", "Stalled"):
        again = "run" in status and result == "Succeeded"
        return ChildPhase.RERUNNING if again else ChildPhase.RUNNING, False
    stalled = View(obj).is_true("Stalled")
    if reason in _VERDICTS or (stalled and stalled["reason"] not in _SOURCE_FAULTS):
        return ChildPhase.FAILED, asked
    # What is applied stays so while git is down, say. That stops the soak, but is not its fault.
    # A write may need no run, so a fault that comes well after it is also one of these.
    # Not so a plan that fails, however long it took to.
    plans = (obj.get("spec") or {}).get("approval", "Never") != "Never"
    unread = View(obj).reason in (*_UNREAD, _UNREAD_BY_A_STACK)
    passing = unread or ("applied" in status and not plans)
    stands = result == "Succeeded" or (passing and 0 < written < since - GRACE)
    return (ChildPhase.RUNNING, False) if stands else (ChildPhase.FAILED, True)


def _reruns(obj: Json, status: Json, ready: Json) -> bool:
    generation, left = obj["metadata"]["generation"], _time(ready.get("lastTransitionTime"))
    own = [
        rollout for rollout in status.get("history", ()) if rollout.get("generation") == generation
    ]
    if not (is_current(obj) and own and own[0]["result"] == "Succeeded"):
        return False
    if left <= _time(own[-1]["startTime"]):
        return False  # Ready has not changed since before its first run.
    if "run" in status or View(obj).reason in _DEPENDENCY:
        return True
    return View(obj).phase in _STEPS and View(obj).state == "Running"


def _number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 16 else 0


def _time(text: str | None) -> float:
    with contextlib.suppress(ValueError):
        return seconds(text) if text else 0
    return 0
