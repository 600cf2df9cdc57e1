"""Keeps a soak at its full length when the wall clock jumps ahead, as after a machine sleeps."""

from dataclasses import replace

from sealane.api.rollout import RolloutStatus
from sealane.fleet.planner.model import Decision, Fleet, PlannedRollout
from sealane.fleet.planner.progress import CLOCK_SLACK, occupied_stage, seconds, stamp


class ClockJumps:
    """For one sequence. `offset` is the wall clock minus the monotonic clock.

    A soak is identified by its saved start time, so a correction is repeated until it is saved.
    """

    def __init__(self) -> None:
        self._offsets: dict[tuple[str, str], float] = {}

    def correct(self, fleet: Fleet, offset: float) -> Fleet:
        """Move each soak's start forward by as much as the clock has jumped since it began."""
        queues = [
            replace(queue, rollouts=[self._correct(each, offset) for each in queue.rollouts])
            for queue in fleet.queues
        ]
        return replace(fleet, queues=queues)

    def remember(self, fleet: Fleet, decision: Decision, offset: float) -> None:
        saved = [(each.name, each.status) for queue in fleet.queues for each in queue.rollouts]
        soaks = [(name, _soak_start(s)) for name, s in (*saved, *decision.statuses.items())]
        self._offsets = {soak: self._offsets.get(soak, offset) for soak in soaks if soak[1]}

    def _correct(self, rollout: PlannedRollout, offset: float) -> PlannedRollout:
        jump = offset - self._offsets.get((rollout.name, _soak_start(rollout.status)), offset)
        if jump < CLOCK_SLACK:
            return rollout
        status = rollout.status.model_copy(deep=True)
        stage = occupied_stage(status)
        assert stage
        stage.soak_start_time, stage.checked_time = (
            time and stamp(seconds(time) + jump + 1)  # `stamp` rounds down.
            for time in (stage.soak_start_time, stage.checked_time)
        )
        return replace(rollout, status=status)


def _soak_start(status: RolloutStatus) -> str:
    return (stage.soak_start_time or "") if (stage := occupied_stage(status)) else ""
