"""The one typed view of an object's state, for the fleet, commands, web UI and notifications.

It reads only typed fields. Messages are passed on for display, and never decide anything.
"""

from enum import StrEnum
from typing import Any, Literal

from sealane.api.model import Json
from sealane.base.key import Key


class Phase(StrEnum):
    """The values of a deployable's `status.phase`."""

    PENDING = "Pending"
    """The operator has not reported on it yet. This one is never stored."""
    SUSPENDED = "Suspended"
    WAITING = "Waiting"
    """Something else must happen first. `status.blockedBy` names the object, if it is one."""
    QUEUED = "Queued"
    """A run is due, and waits for a worker or for other work on the same target."""
    PLANNING = "Planning"
    AWAITING_APPROVAL = "AwaitingApproval"
    RUNNING = "Running"
    """A run is under way, or has just ended and its result or outputs are being recorded."""
    VERIFYING = "Verifying"
    """The run succeeded, and what it deployed is not healthy yet."""
    READY = "Ready"
    DEGRADED = "Degraded"
    """What it deployed has stopped being healthy, and still has time to recover."""
    FAILED = "Failed"
    """It is retried with back-off."""
    STALLED = "Stalled"
    """It is not retried until an input changes."""

    @property
    def in_progress(self) -> bool:
        return _STATES[self] == "Running"

    @property
    def waiting(self) -> bool:
        return _STATES[self] == "Waiting"

    @property
    def failed(self) -> bool:
        return self in (Phase.FAILED, Phase.STALLED)


State = Literal[
    "Ready", "Pending", "Running", "Waiting", "Failed", "Stalled", "Suspended", "Deleting"
]
"""The coarser word that tables and metrics show."""

_STATES: dict[Phase, State] = {
    Phase.PENDING: "Pending",
    Phase.SUSPENDED: "Suspended",
    Phase.WAITING: "Waiting",
    Phase.QUEUED: "Running",
    Phase.PLANNING: "Running",
    Phase.AWAITING_APPROVAL: "Waiting",
    Phase.RUNNING: "Running",
    Phase.VERIFYING: "Running",
    Phase.READY: "Ready",
    Phase.DEGRADED: "Running",
    Phase.FAILED: "Failed",
    Phase.STALLED: "Stalled",
}
_RECONCILING = {p.value: p for p in Phase if _STATES[p] in ("Running", "Waiting", "Failed")}
# Reasons of the Reconciling condition. The second of a pair is a drop-in kind's spelling.
_PROGRESS_REASONS = ("Progressing", "StackProcessing")
DEPENDENCY_REASONS = ("DependencyNotReady", "PrerequisiteNotSatisfied")
_WAIT_REASONS = (*DEPENDENCY_REASONS, "DependentsRemain", "Waiting")


class View:
    """An object of any of our kinds. Each property is worked out when it is read."""

    __slots__ = ("obj", "status")

    def __init__(self, obj: Json) -> None:
        self.obj = obj
        self.status: Json = obj.get("status") or {}

    @property
    def phase(self) -> Phase:
        """Where the last observed spec stands, even if it has since been edited or suspended.

        The conditions decide Ready and Stalled, so a stale `status.phase` can claim neither.
        With no stored phase, as from an earlier release or another controller, the reason decides.
        """
        if self.true_condition("Stalled"):
            return Phase.STALLED
        if not (reconciling := self.true_condition("Reconciling")):
            ready = self.obj["kind"] == "Program" or self.true_condition("Ready")
            return Phase.READY if ready else Phase.PENDING
        if stored := _RECONCILING.get(self.status.get("phase", "")):
            return stored
        if (reason := reconciling["reason"]) in _PROGRESS_REASONS:
            verifying = "applied" in self.status and "run" not in self.status
            return Phase.VERIFYING if verifying else Phase.RUNNING
        if reason == Phase.AWAITING_APPROVAL:
            return Phase.AWAITING_APPROVAL
        return Phase.WAITING if reason in _WAIT_REASONS else Phase.FAILED

    @property
    def state(self) -> State:
        """Where the object stands now, with suspension, deletion and unseen edits counted in."""
        if self.suspended and "run" not in self.status:
            return "Suspended"
        state = _STATES[self.phase] if is_current(self.obj) else "Pending"
        deleting = state in ("Pending", "Running", "Ready") and is_deleting(self.obj)
        return "Deleting" if deleting else state

    @property
    def ready(self) -> bool:
        return self.state == "Ready"

    @property
    def suspended(self) -> bool:
        return bool((self.obj.get("spec") or {}).get("suspend"))

    @property
    def blocked_by(self) -> Key | None:
        """The object that it waits for, or fails because of."""
        ref = self.status.get("blockedBy")
        return Key(ref["kind"], ref["namespace"], ref["name"]) if ref else None

    @property
    def reason(self) -> str:
        """Why it is stalled or reconciling, as a stable word."""
        cause = self.true_condition("Stalled") or self.true_condition("Reconciling") or {}
        return str(cause.get("reason", ""))

    @property
    def message(self) -> str:
        return str((self.condition("Ready") or {}).get("message", ""))

    @property
    def revision(self) -> str:
        """The revision that a deployable has applied, or that a source has published."""
        published = self.status.get("artifact", {}).get("revision", "")
        return str(self.status.get("lastAppliedRevision") or published)

    @property
    def outputs(self) -> dict[str, Any]:
        return self.status.get("outputs") or {}

    @property
    def last_run(self) -> Json:
        """The newest of `own_runs`, or an empty mapping."""
        return next(iter(self.own_runs), {})

    @property
    def own_runs(self) -> list[Json]:
        """`status.history`, without the destroys of earlier targets."""
        return [run for run in self.status.get("history") or () if not run.get("leftBehind")]

    @property
    def waiting_plan(self) -> Json | None:
        """The plan that waits for approval."""
        plan = self.status.get("plan") or {}
        return plan if plan.get("waiting") else None

    @property
    def blocking_plan(self) -> Json | None:
        """The waiting plan, unless other runs go on meanwhile."""
        plan = self.waiting_plan
        return None if plan and plan.get("postponed") else plan

    def condition(self, type: str) -> Json | None:
        return next((c for c in self.status.get("conditions") or () if c["type"] == type), None)

    def true_condition(self, type: str) -> Json | None:
        """Return the condition if its status is True."""
        found = self.condition(type)
        return found if found and found["status"] == "True" else None


def is_current(obj: Json) -> bool:
    """Whether the status describes the newest spec."""
    observed = (obj.get("status") or {}).get("observedGeneration")
    return bool(observed == obj["metadata"].get("generation"))


def is_deleting(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]
