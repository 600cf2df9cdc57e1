"""Small functions that read and update a Rollout's status."""

from datetime import UTC, datetime

from sealane.api.rollout import Rollback, RolloutSpec, RolloutState, RolloutStatus, StageProgress
from sealane.base.clock import timestamp

SUPERSEDED = "Superseded"
SEQUENCE_CHANGED = "SequenceChanged"
SEQUENCE_DELETED = "SequenceDeleted"
INTERRUPTED = (SEQUENCE_CHANGED, SEQUENCE_DELETED)
"""A rollout that ended for one of these reasons was not at fault, so its change starts again."""
WITHDRAWN = "Withdrawn"
"""It repeated the change of an earlier rollout, which has since been rejected."""
CLOCK_SLACK = 5.0
"""A smaller difference between clocks does not count as a clock jump."""
_PASSED = ("COMPLETED", "SKIPPED")


def stamp(time: float) -> str:
    return timestamp(datetime.fromtimestamp(time, UTC))


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def is_active(status: RolloutStatus) -> bool:
    return status.state in (None, "RUNNING", "PAUSED")


def is_viable(status: RolloutStatus) -> bool:
    """Whether the rollout has completed, or still can."""
    return status.state not in ("FAILED", "CANCELLED")


def is_rejected(status: RolloutStatus) -> bool:
    """Whether the rollout failed, or a user cancelled or undid it."""
    return status.state == "FAILED" or status.state_reason in ("Cancelled", "Undone")


def is_rolling_back(status: RolloutStatus) -> bool:
    return bool(status.rollback and not status.rollback.end_time)


def is_urgent(spec: RolloutSpec, status: RolloutStatus) -> bool:
    """Whether the rollout is active, and a user has asked it to skip some wait."""
    return (spec.supersede or spec.skip_soak or spec.ignore_maintenance) and is_active(status)


def next_stage(status: RolloutStatus) -> int:
    """Return the index of the first stage that the rollout has not passed."""
    waiting = (n for n, stage in enumerate(status.stages) if stage.state not in _PASSED)
    return next(waiting, len(status.stages))


def has_passed(status: RolloutStatus, stage: int) -> bool:
    return status.state == "COMPLETED" or next_stage(status) > stage


def occupied_stage(status: RolloutStatus) -> StageProgress | None:
    """Return the stage that the rollout has entered and not left. No other may enter it."""
    return next((each for each in status.stages if each.arrival_time and not each.end_time), None)


def end(status: RolloutStatus, state: RolloutState, reason: str, message: str, now: float) -> None:
    if stage := occupied_stage(status):
        stage.state, stage.end_time = "FAILED" if state == "FAILED" else "CANCELLED", stamp(now)
    status.state, status.state_reason, status.message = state, reason, message
    status.waiting_for = status.blocked_by = None
    status.complete_time = status.complete_time or stamp(now)


def start_rollback(status: RolloutStatus, now: float) -> None:
    status.rollback = status.rollback or Rollback(start_time=stamp(now))
