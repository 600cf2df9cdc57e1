"""How the outcome of a pass becomes conditions. This is the one place that writes them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from sealane.api.model import Condition, Status
from sealane.base.errors import SealaneError, TerminalError, Waiting

Truth = Literal["True", "False", "Unknown"]


class OutcomeKind(Enum):
    READY = "ready"
    PROGRESSING = "progressing"
    WAITING = "waiting"
    RETRYING = "retrying"
    STALLED = "stalled"


@dataclass(frozen=True)
class Outcome:
    phase: OutcomeKind
    reason: str
    message: str

    @classmethod
    def of(cls, error: SealaneError) -> "Outcome":
        phases = {TerminalError: OutcomeKind.STALLED, Waiting: OutcomeKind.WAITING}
        phase = next(
            (p for kind, p in phases.items() if isinstance(error, kind)), OutcomeKind.RETRYING
        )
        return cls(phase, error.reason, error.message)

    @property
    def failed(self) -> bool:
        return self.phase in (OutcomeKind.RETRYING, OutcomeKind.STALLED)


@dataclass(frozen=True)
class ReasonMapping:
    """A kind's own words for what every kind goes through. Drop-in kinds keep upstream's."""

    reason: Callable[[Outcome], str] = lambda outcome: outcome.reason
    ready_reasons: Mapping[OutcomeKind, str] = field(default_factory=dict)
    """Where Ready does not repeat the reason of Reconciling or Stalled."""
    while_progressing: Truth = "Unknown"
    """The status of Ready during a run."""
    ready_message: str = ""
    """In place of ours, which tells what was applied."""
    event_source: str = "sealane"
    event_reasons: Callable[[str, bool], tuple[str, ...]] = lambda reason, warning: (reason,)
    """The events to send for one of ours, which may be several or none."""


def set_outcome(
    status: Status, outcome: Outcome, reasons: ReasonMapping, generation: int, now: str
) -> None:
    """Follows kstatus: Reconciling and Stalled are true or absent, and never beside each other."""
    phase, reason = outcome.phase, reasons.reason(outcome)
    work = status.condition("Reconciling")
    if work and (work.reason, status.observed_generation) != (reason, generation):
        # A rollout's deadline runs from here, since a Stack's Ready is False all along.
        work.last_transition_time = now
    truths: dict[OutcomeKind, Truth] = {
        OutcomeKind.READY: "True",
        OutcomeKind.PROGRESSING: reasons.while_progressing,
    }
    status.observed_generation = generation
    ready_reason = reasons.ready_reasons.get(phase, reason)
    message = (phase is OutcomeKind.READY and reasons.ready_message) or outcome.message
    set_condition(status, "Ready", truths.get(phase, "False"), ready_reason, message, now)
    beside = {OutcomeKind.READY: "", OutcomeKind.STALLED: "Stalled"}.get(phase, "Reconciling")
    for type in ("Reconciling", "Stalled"):
        if type == beside:
            set_condition(status, type, "True", reason, outcome.message, now)
        else:
            remove_condition(status, type)
    for condition in status.conditions:
        condition.observed_generation = generation


def set_condition(
    status: Status, type: str, truth: Truth, reason: str, message: str, now: str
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
