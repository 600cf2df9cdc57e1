"""Translates a child's Phase into what it means for the rollout that the child was given."""

import contextlib
import math
from dataclasses import dataclass, replace

from sealane.api.fleet_release import (
    AUTOMATIC_ROLLBACK_ANNOTATION,
    ROLLOUT_ANNOTATION,
    UNDOES_ANNOTATION,
    WRITTEN_ANNOTATION,
)
from sealane.api.model import Json
from sealane.api.plan import APPROVE
from sealane.api.requests import is_requested
from sealane.api.view import DEPENDENCY_REASONS, Phase, View, is_current, is_deleting
from sealane.base.key import key_of
from sealane.fleet.planner.model import ChildPhase, ClusterProgress, Lapse
from sealane.fleet.planner.progress import seconds
from sealane.kube.errors import Unreachable

GRACE = 20.0
"""How long an error before any run, or one left from an earlier rollout, has to clear."""
_RUN_PHASES = (Phase.QUEUED, Phase.PLANNING, Phase.RUNNING)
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
        written_at = _time(annotations.get(WRITTEN_ANNOTATION))
        started = _time((status.get("run") or {}).get("startTime"))
        cause = view.true_condition("Reconciling") or view.true_condition("Stalled") or {}
        cause_changed = _time(cause.get("lastTransitionTime"))
        deadline_start = max(written_at, started, _ready_changed(view), cause_changed)
        phase, in_grace = _child_phase(view, self.phase, written_at, deadline_start)
        lapses = tuple(map(_lapse, status.get("lapses", ())))
        outage_start = _outage_start(view, self.phase, lapses, written_at)
        if outage_start is not None:
            phase, in_grace = ChildPhase.PROGRESSING, False
            deadline_start = max(written_at, outage_start)
        message, plan = view.message if current else "starting", view.blocking_plan
        if self.deleting:
            phase, in_grace, message = ChildPhase.HELD, False, "its child is being deleted"
        self.fails_at = deadline_start + GRACE if in_grace else None
        """When a failure that is still in its grace period will count."""
        settled = self.deleting or phase in (ChildPhase.READY, ChildPhase.FAILED)
        settled |= outage_start is not None
        self.resyncing = current and not settled and _is_resyncing(view, self.phase)
        approved = annotations.get(APPROVE, "").strip()
        unapproved = plan if current and plan and plan["id"] != approved else {}
        undoes = _number(annotations.get(UNDOES_ANNOTATION))
        only_renders = (status.get("target") or {}).get("directory")
        self.progress = ClusterProgress(
            number=rollout_number(obj),
            phase=ChildPhase.PROGRESSING if in_grace else phase,
            written=written_at,
            since=deadline_start,
            message=message,
            suspended=view.suspended,
            needs_user=bool(unapproved),
            guarded=bool(undoes and unapproved.get("guard")) and phase is ChildPhase.HELD,
            really_deploys=not (spec.get("preview") or only_renders),
            undoes=undoes,
            object=key_of(obj),
            unknown=outage_start is not None and not self.deleting,
            lapses=lapses,
            applied=current and _has_applied(view, self.phase),
            runs=_what_runs(view),
        )

    def at(self, now: float) -> ClusterProgress:
        if self.fails_at is not None and now >= self.fails_at:
            return replace(self.progress, phase=ChildPhase.FAILED)
        return self.progress


@dataclass(slots=True)
class _History:
    was_unhealthy: bool = False
    """It has been seen unhealthy since it was last Ready, so a new run is no mere resync."""
    first_error: tuple[object, float] | None = None
    """For errors outside any run: the write that they follow, and when the first one came."""
    edit: tuple[object, float] | None = None
    """The generation that status does not describe yet, and when it was first seen."""


class ChildHistory:
    """Remembers what each child's earlier statuses showed, until it is Ready or we restart."""

    def __init__(self) -> None:
        self._by_uid: dict[str | None, _History] = {}

    def forget(self, obj: Json) -> None:
        self._by_uid.pop(obj["metadata"].get("uid"), None)

    def progress(self, obj: Json, child: ChildView, now: float, deadline: float) -> ClusterProgress:
        """A healthy child that runs again counts as healthy, for up to `deadline` seconds."""
        progress = child.at(now)
        if progress.phase is ChildPhase.READY:
            self.forget(obj)
            return progress
        if progress.unknown:
            return progress
        history = self._by_uid.setdefault(obj["metadata"].get("uid"), _History())
        generation = obj["metadata"].get("generation")
        progress = _since_first_error(history, child, progress, (generation, progress.written))
        if child.resyncing and not history.was_unhealthy and now < progress.since + deadline:
            return replace(progress, phase=ChildPhase.RERUNNING)
        if progress.phase is ChildPhase.RERUNNING:
            return replace(progress, phase=ChildPhase.PROGRESSING)
        if is_current(obj):
            history.was_unhealthy |= progress.phase is not ChildPhase.HELD
            return progress
        # An edit leaves no timestamp in the object, so use the time at which we first saw it.
        if not history.edit or history.edit[0] != generation:
            history.edit = generation, now
        late = progress.phase is ChildPhase.PROGRESSING and history.edit[1] > progress.since + GRACE
        return replace(progress, since=history.edit[1]) if late else progress


def _since_first_error(
    history: _History, child: ChildView, progress: ClusterProgress, write_id: object
) -> ClusterProgress:
    """Count the deadline from the first error. Each retry of a plan would otherwise renew it."""
    grace_or_run = child.fails_at or child.in_run
    deadline_runs = child.progress.phase is ChildPhase.PROGRESSING and not grace_or_run
    failing, first = deadline_runs and child.phase.failed, history.first_error
    retrying = deadline_runs and child.phase in _RUN_PHASES
    if first and first[0] == write_id and (failing or retrying):
        return replace(progress, since=first[1])
    history.first_error = (write_id, progress.since) if failing else None
    return progress


def rollout_number(child: Json) -> int:
    return _number((child["metadata"].get("annotations") or {}).get(ROLLOUT_ANNOTATION))


def _phase(view: View) -> Phase:
    """Return the Phase of the newest spec. A suspended child that is Ready stays Ready."""
    if not is_current(view.obj):
        return Phase.PENDING
    if (phase := view.phase) is not Phase.READY and view.state == "Suspended":
        return Phase.SUSPENDED
    # Stored status may have no phase, or may say Verifying though Ready has changed since the run.
    applied = _time((view.status.get("applied") or {}).get("time"))
    degraded = phase is Phase.VERIFYING and 0 < applied < _ready_changed(view)
    return Phase.DEGRADED if degraded else phase


def _outage_start(
    view: View, phase: Phase, lapses: tuple[Lapse, ...], written_at: float
) -> float | None:
    """Return since when only an outage has kept the child from being Ready, or None."""
    if phase is Phase.READY or phase.waiting:
        return None
    open_since = {each.reason: each.found for each in lapses if each.end == math.inf}
    last = _last_result(view)
    # An outage does not hide a failure of this write.
    own = last.get("generation") == view.obj["metadata"]["generation"] and not last.get("repair")
    if own and last["result"] == "Failed" and _time(last["endTime"]) > written_at:
        return None
    if stored := view.status.get("outageStartTime"):
        return _time(stored)
    if phase is Phase.FAILED and view.reason == Unreachable.default_reason:
        return _ready_changed(view)  # An earlier release stored no time.
    unseen = phase in (Phase.VERIFYING, Phase.DEGRADED) and "Unhealthy" not in open_since
    return open_since.get("Unknown") if unseen else None


def _last_result(view: View) -> Json:
    """Return the newest run that says something about its inputs, or an empty mapping."""
    return next((run for run in view.own_runs if not run.get("outage")), {})


def _has_applied(view: View, phase: Phase) -> bool:
    """Whether the spec that status describes is applied in full, healthy or not."""
    if "applied" not in view.status:
        return False
    last = _last_result(view)
    ran = last.get("generation") == view.obj["metadata"]["generation"]
    checked = phase in (Phase.READY, Phase.VERIFYING, Phase.DEGRADED)
    return checked or view.reason == "HealthCheckFailed" or (ran and last["result"] == "Succeeded")


def _what_runs(view: View) -> str:
    """Say which revision was last put on the cluster, for display."""
    status = view.status
    if "applied" in status:
        return str(status.get("lastAppliedRevision") or "what it last applied")
    if not status.get("runCount"):
        return "nothing"
    applied, tried = status.get("lastAppliedRevision"), status.get("lastAttemptedRevision")
    part = f"perhaps part of {tried or 'its last change'}"
    return f"{applied} and {part}" if applied and applied != tried else part


def _child_phase(
    view: View, phase: Phase, written_at: float, deadline_start: float
) -> tuple[ChildPhase, bool]:
    """Return what the phase means for a rollout, and whether a failure gets the grace period."""
    if phase is Phase.READY:
        return ChildPhase.READY, False
    if not is_current(view.obj):
        return ChildPhase.PROGRESSING, False
    obj, status, last = view.obj, view.status, _last_result(view)
    result = last.get("result") if last.get("generation") == obj["metadata"]["generation"] else None
    if result and last.get("restore") and last.get("repair"):
        result = "Succeeded"  # The change was applied. It is not to blame if a repair fails.
    requested = is_requested(obj, status.get("handledRequests") or {})
    if phase.waiting and (requested or result != "Failed"):
        return ChildPhase.HELD, False
    if result == "Failed":
        # The child stays failed while it retries, unless this rollout requested the retry.
        retrying = "run" in status or (requested and phase.in_progress)
        if retrying and _time(last["endTime"]) <= written_at:
            return ChildPhase.PROGRESSING, False
        return ChildPhase.FAILED, requested
    if not phase.failed:
        rerunning = "run" in status and result == "Succeeded"
        return ChildPhase.RERUNNING if rerunning else ChildPhase.PROGRESSING, False
    unhealthy = (view.condition("Ready") or {}).get("reason") == "HealthCheckFailed"
    if unhealthy or (phase is Phase.STALLED and view.reason not in _SOURCE_ERRORS):
        return ChildPhase.FAILED, requested
    # Do not blame the change for an error after a successful run, as in a git outage: that only
    # stops the soak. A write may need no run, so the same goes for an input error that starts long
    # after the write. Always blame the change for a failed plan, however long that took.
    level = status.get("minimumApproval") or (obj.get("spec") or {}).get("approval", "Never")
    needs_approval = level != "Never" or _is_rolling_back(view)
    external = view.reason in _INPUT_ERRORS or ("applied" in status and not needs_approval)
    long_after_write = 0 < written_at < deadline_start - GRACE
    not_caused_by_change = result == "Succeeded" or (external and long_after_write)
    return (ChildPhase.PROGRESSING, False) if not_caused_by_change else (ChildPhase.FAILED, True)


def _is_rolling_back(view: View) -> bool:
    written = (view.obj["metadata"].get("annotations") or {}).get(AUTOMATIC_ROLLBACK_ANNOTATION)
    return written not in (None, view.status.get("handledRollback"))


def _is_resyncing(view: View, phase: Phase) -> bool:
    """Whether the child has left Ready to run a spec again that it had run successfully."""
    generation = view.obj["metadata"]["generation"]
    runs = [r for r in view.own_runs if r.get("generation") == generation and not r.get("outage")]
    if not (runs and runs[0]["result"] == "Succeeded"):
        return False
    was_ready = _ready_changed(view) > _time(runs[-1]["startTime"])
    running = "run" in view.status or phase in _RUN_PHASES
    return was_ready and (running or view.reason in DEPENDENCY_REASONS)


def _lapse(stored: Json) -> Lapse:
    found, end = _time(stored["startTime"]), _time(stored.get("endTime")) or math.inf
    start = _time(stored.get("lastGoodTime")) or found
    return Lapse(stored["reason"], start, found, end, stored.get("message", ""))


def _ready_changed(view: View) -> float:
    return _time((view.condition("Ready") or {}).get("lastTransitionTime"))


def _number(text: str | None) -> int:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 16 else 0


def _time(text: str | None) -> float:
    with contextlib.suppress(ValueError):
        return seconds(text) if text else 0
    return 0
