"""Translates a child's Phase into what it means for the rollout that the child was given."""

import contextlib
from dataclasses import dataclass, replace

from sealane.api.fleet_release import ROLLOUT_ANNOTATION, UNDOES_ANNOTATION, WRITTEN_ANNOTATION
from sealane.api.model import Json
from sealane.api.plan import APPROVE
from sealane.api.requests import is_requested
from sealane.api.view import DEPENDENCY_REASONS, Phase, View, is_current, is_deleting
from sealane.base.key import key_of
from sealane.fleet.planner.model import ChildPhase, ClusterProgress
from sealane.fleet.planner.progress import seconds

GRACE = 20.0
"""How long an error before any run, or one left from an earlier rollout, has to clear."""
_RUN_PHASES = (Phase.QUEUED, Phase.PLANNING, Phase.RUNNING)
_HEALTH_FAILURES = {"HealthCheckFailed", "Unreachable"}
_SOURCE_ERRORS = {"SourceUnavailable", "ArtifactFailed"}
# The last is the only reason that one drop-in kind has for any of these.
_INPUT_ERRORS = {
    *_SOURCE_ERRORS,
    *("ReferenceNotFound", "ChartUnavailable", "GitAuthenticationFailed", "RetryingAfterFailure"),
}


class ChildView:
    """One version of a child, or of another deployable that a rollout waits for."""

    __slots__ = ("deleting", "fails_at", "in_run", "phase", "progress", "resyncing")

    def __init__(self, obj: Json) -> None:
        view, spec, current = View(obj), obj.get("spec") or {}, is_current(obj)
        annotations, status = obj["metadata"].get("annotations") or {}, view.status
        self.phase, self.deleting, self.in_run = _phase(view), is_deleting(obj), "run" in status
        written = _time(annotations.get(WRITTEN_ANNOTATION))
        started = _time((status.get("run") or {}).get("startTime"))
        cause = view.is_true("Reconciling") or view.is_true("Stalled") or {}
        since = max(written, started, _ready_changed(view), _time(cause.get("lastTransitionTime")))
        phase, in_grace = _child_phase(view, self.phase, written, since)
        message, plan = view.message if current else "starting", view.waiting_plan
        if self.deleting:
            phase, in_grace, message = ChildPhase.HELD, False, "its child is being deleted"
        self.fails_at = since + GRACE if in_grace else None
        """When a failure that is still in its grace period will count."""
        settled = self.deleting or phase in (ChildPhase.READY, ChildPhase.FAILED)
        self.resyncing = current and not settled and _is_resyncing(view, self.phase)
        approved = annotations.get(APPROVE, "").strip()
        self.progress = ClusterProgress(
            number=rollout_number(obj),
            phase=ChildPhase.RUNNING if in_grace else phase,
            written=written,
            since=since,
            message=message,
            suspended=view.suspended,
            needs_person=bool(current and plan and plan["id"] != approved),
            deploys=not (spec.get("preview") or (status.get("target") or {}).get("directory")),
            undoes=_number(annotations.get(UNDOES_ANNOTATION)),
            object=key_of(obj),
        )

    def at(self, now: float) -> ClusterProgress:
        if self.fails_at is not None and now >= self.fails_at:
            return replace(self.progress, phase=ChildPhase.FAILED)
        return self.progress


@dataclass(slots=True)
class _History:
    was_unhealthy: bool = False
    first_error: tuple[object, float] | None = None
    """The write that has errors outside any run, and when the first of them came."""
    edit: tuple[object, float] | None = None
    """The generation that status does not describe yet, and when it was first seen."""


class ChildHistory:
    """Remembers what each child's earlier statuses showed, until it is Ready or we restart."""

    def __init__(self) -> None:
        self._by_uid: dict[str | None, _History] = {}

    def forget(self, obj: Json) -> None:
        self._by_uid.pop(obj["metadata"].get("uid"), None)

    def progress(self, obj: Json, child: ChildView, now: float, deadline: float) -> ClusterProgress:
        """Return the child's progress. In a resync it stays as healthy as it was, to `deadline`."""
        progress = child.at(now)
        if progress.phase is ChildPhase.READY:
            self.forget(obj)
            return progress
        history = self._by_uid.setdefault(obj["metadata"].get("uid"), _History())
        generation = obj["metadata"].get("generation")
        progress = _since_first_error(history, child, progress, (generation, progress.written))
        if child.resyncing and not history.was_unhealthy and now < progress.since + deadline:
            return replace(progress, phase=ChildPhase.RERUNNING)
        if progress.phase is ChildPhase.RERUNNING:
            return replace(progress, phase=ChildPhase.RUNNING)
        if is_current(obj):
            history.was_unhealthy |= progress.phase is not ChildPhase.HELD
            return progress
        # An edit leaves no timestamp in the object, so use the time at which we first saw it.
        if not history.edit or history.edit[0] != generation:
            history.edit = generation, now
        late = progress.phase is ChildPhase.RUNNING and history.edit[1] > progress.since + GRACE
        return replace(progress, since=history.edit[1]) if late else progress


def _since_first_error(
    history: _History, child: ChildView, progress: ClusterProgress, write: object
) -> ClusterProgress:
    """Count the deadline from the first error. Each retry of a plan would otherwise renew it."""
    timed = child.progress.phase is ChildPhase.RUNNING and not (child.fails_at or child.in_run)
    failing, first = timed and child.phase.failed, history.first_error
    if first and first[0] == write and (failing or (timed and child.phase in _RUN_PHASES)):
        return replace(progress, since=first[1])
    history.first_error = (write, progress.since) if failing else None
    return progress


def rollout_number(child: Json) -> int:
    return _number((child["metadata"].get("annotations") or {}).get(ROLLOUT_ANNOTATION))


def _phase(view: View) -> Phase:
    """Return the Phase of the newest spec. A suspended child that is Ready stays Ready."""
    if not is_current(view.obj):
        return Phase.PENDING
    if (phase := view.phase) is not Phase.READY and view.state == "Suspended":
        return Phase.SUSPENDED
    # Status that an earlier release stored has no phase to tell Degraded from Verifying.
    applied = _time((view.status.get("applied") or {}).get("time"))
    degraded = phase is Phase.VERIFYING and 0 < applied < _ready_changed(view)
    return Phase.DEGRADED if degraded else phase


def _child_phase(view: View, phase: Phase, written: float, since: float) -> tuple[ChildPhase, bool]:
    """Return what the phase means for a rollout, and whether a failure gets the grace period."""
    if phase is Phase.READY:
        return ChildPhase.READY, False
    if not is_current(view.obj):
        return ChildPhase.RUNNING, False
    obj, status, last = view.obj, view.status, view.last_run
    result = last.get("result") if last.get("generation") == obj["metadata"]["generation"] else None
    requested = is_requested(obj, status.get("handledRequests") or {})
    if phase.waiting and (requested or result != "Failed"):
        return ChildPhase.HELD, False
    if result == "Failed":
        # The child stays failed while it retries, unless this rollout requested the retry.
        retrying = "run" in status or (requested and phase.in_progress)
        if retrying and _time(last["endTime"]) <= written:
            return ChildPhase.RUNNING, False
        return ChildPhase.FAILED, requested
    if not phase.failed:
        again = "run" in status and result == "Succeeded"
        return ChildPhase.RERUNNING if again else ChildPhase.RUNNING, False
    unhealthy = (view.condition("Ready") or {}).get("reason") in _HEALTH_FAILURES
    if unhealthy or (phase is Phase.STALLED and view.reason not in _SOURCE_ERRORS):
        return ChildPhase.FAILED, requested
    # An error after the change was applied, such as a git outage, stops the soak but is not the
    # change's fault. A write may need no run, so an error long after the write counts the same.
    # A failed plan is the change's fault, however long it took.
    plans = (obj.get("spec") or {}).get("approval", "Never") != "Never"
    external = view.reason in _INPUT_ERRORS or ("applied" in status and not plans)
    applied = result == "Succeeded" or (external and 0 < written < since - GRACE)
    return (ChildPhase.RUNNING, False) if applied else (ChildPhase.FAILED, True)


def _is_resyncing(view: View, phase: Phase) -> bool:
    """Whether the child has left Ready to run a spec again that it had run successfully."""
    generation = view.obj["metadata"]["generation"]
    runs = [run for run in view.status.get("history", ()) if run.get("generation") == generation]
    if not (runs and runs[0]["result"] == "Succeeded"):
        return False
    was_ready = _ready_changed(view) > _time(runs[-1]["startTime"])
    running = "run" in view.status or phase in _RUN_PHASES
    return was_ready and (running or view.reason in DEPENDENCY_REASONS)


def _ready_changed(view: View) -> float:
    return _time((view.condition("Ready") or {}).get("lastTransitionTime"))


def _number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 16 else 0


def _time(text: str | None) -> float:
    with contextlib.suppress(ValueError):
        return seconds(text) if text else 0
    return 0
