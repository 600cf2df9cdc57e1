"""Turns the outcome of a reconcile into Ready, Reconciling, Stalled, the phase and blockedBy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from sealane.api.deployable import DeployableStatus
from sealane.api.model import Condition, ObjectRef, Status
from sealane.api.view import Phase
from sealane.base.errors import SealaneError, TerminalError, Waiting
from sealane.base.key import Key

ConditionStatus = Literal["True", "False", "Unknown"]


@dataclass(frozen=True)
class Outcome:
    phase: Phase
    reason: str
    message: str
    blocked_by: Key | None = None
    outage: bool = False
    """Something that it needs is away, so this says nothing about its inputs."""

    @classmethod
    def of(cls, error: SealaneError) -> "Outcome":
        phases = {TerminalError: Phase.STALLED, Waiting: Phase.WAITING}
        phase = next((p for kind, p in phases.items() if isinstance(error, kind)), Phase.FAILED)
        return cls(phase, error.reason, error.message, error.blocked_by, bool(error.outage))

    @classmethod
    def progress(cls, phase: Phase, message: str) -> "Outcome":
        return cls(phase, "Progressing", message)

    @property
    def failed(self) -> bool:
        return self.phase.failed


@dataclass(frozen=True)
class ReasonMapping:
    """Maps our reasons to a kind's own. A drop-in kind keeps those of its upstream controller."""

    reason: Callable[[Outcome], str] = lambda outcome: outcome.reason
    ready_reason: Callable[[Phase], str] = lambda phase: ""
    """The reason of Ready, if it does not repeat that of Reconciling or Stalled."""
    while_progressing: ConditionStatus = "Unknown"
    """The status of Ready during a run."""
    ready_message: str = ""
    """Replaces our message, which says what was applied."""
    event_source: str = "sealane"
    event_reasons: Callable[[str, bool], tuple[str, ...]] = lambda reason, warning: (reason,)
    """The events to send for one of ours, which may be several or none."""


def set_outcome(
    status: Status, outcome: Outcome, reasons: ReasonMapping, generation: int, now: str
) -> None:
    """Follow kstatus: Reconciling and Stalled are true or absent, and never both present."""
    phase, reason = outcome.phase, reasons.reason(outcome)
    reconciling = status.condition("Reconciling")
    if reconciling and (reconciling.reason, status.observed_generation) != (reason, generation):
        # Reset the time on a new reason or generation. A rollout's deadline counts from it, because
        # some kinds keep Ready at False from before a run to its end.
        reconciling.last_transition_time = now
    status.observed_generation, status.blocked_by = generation, ObjectRef.of(outcome.blocked_by)
    if isinstance(status, DeployableStatus):
        status.phase = phase.value
    not_ready = reasons.while_progressing if phase.in_progress else "False"
    truth = "True" if phase is Phase.READY else not_ready
    message = (phase is Phase.READY and reasons.ready_message) or outcome.message
    set_condition(status, "Ready", truth, reasons.ready_reason(phase) or reason, message, now)
    active = {Phase.READY: "", Phase.STALLED: "Stalled"}.get(phase, "Reconciling")
    for type in ("Reconciling", "Stalled"):
        if type == active:
            set_condition(status, type, "True", reason, outcome.message, now)
        else:
            remove_condition(status, type)
    for condition in status.conditions:
        condition.observed_generation = generation


def set_condition(
    status: Status, type: str, truth: ConditionStatus, reason: str, message: str, now: str
) -> None:
    if known := status.condition(type):
        if known.status != truth:
            known.status, known.last_transition_time = truth, now
        known.reason, known.message = reason, message
        return
    added = Condition(
        type=type, status=truth, reason=reason, message=message, last_transition_time=now
    )
    status.conditions = [*status.conditions, added]


def remove_condition(status: Status, type: str) -> None:
    status.conditions = [each for each in status.conditions if each.type != type]
