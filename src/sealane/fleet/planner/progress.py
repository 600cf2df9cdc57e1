"""Reads and marks a Rollout's status."""

from datetime import UTC, datetime

from sealane.api.rollout import Rollback, RolloutSpec, RolloutState, RolloutStatus, StageProgress
from sealane.base.clock import timestamp
from sealane.fleet.planner.model import PlannedRollout

SUPERSEDED = "Superseded"
SEQUENCE_CHANGED = "SequenceChanged"
SEQUENCE_DELETED = "SequenceDeleted"
INTERRUPTED = (SEQUENCE_CHANGED, SEQUENCE_DELETED)
"""Ended through no fault of its own, so the same change is started again."""
CLOCK_SLACK = 5.0
"""Clocks that differ by less are not taken to have been set."""
_PASSED = ("COMPLETED", "SKIPPED")


def stamp(time: float) -> str:
    return timestamp(datetime.fromtimestamp(time, UTC))


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def is_active(status: RolloutStatus) -> bool:
    return status.state in (None, "RUNNING", "PAUSED")


def is_urgent(spec: RolloutSpec, status: RolloutStatus) -> bool:
    """A person has started it, and asked that it should not wait for something."""
    hurried = spec.supersede or spec.skip_soak or spec.ignore_maintenance
    return hurried and is_active(status)


def is_good(rollout: PlannedRollout) -> bool:
    """Whether clusters may be given it as their stage's own, once it has passed that stage."""
    alive = rollout.status.state == "COMPLETED" or is_active(rollout.status)
    return alive and not rollout.spec.clusters and not rollout.status.rollback


def next_stage(status: RolloutStatus) -> int:
    """The first stage that it has not passed."""
    waiting = (n for n, stage in enumerate(status.stages) if stage.state not in _PASSED)
    return next(waiting, len(status.stages))


def has_passed(status: RolloutStatus, stage: int) -> bool:
    return status.state == "COMPLETED" or next_stage(status) > stage


def occupied_stage(status: RolloutStatus) -> StageProgress | None:
    held = (stage for stage in status.stages if stage.arrival_time and not stage.end_time)
    return next(held, None)


def end(status: RolloutStatus, state: RolloutState, reason: str, message: str, now: float) -> None:
    if stage := occupied_stage(status):
        stage.state, stage.end_time = "FAILED" if state == "FAILED" else "CANCELLED", stamp(now)
    status.state, status.state_reason, status.message = state, reason, message
    status.waiting_for, status.complete_time = None, status.complete_time or stamp(now)


def start_rollback(status: RolloutStatus, now: float) -> None:
    status.rollback = status.rollback or Rollback(start_time=stamp(now))
