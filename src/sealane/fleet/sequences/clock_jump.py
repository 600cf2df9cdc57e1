"""Keeps a soak to its length when the wall clock jumps ahead, as when the machine has slept."""

from collections.abc import Iterable
from dataclasses import replace

from sealane.api.rollout import RolloutStatus
from sealane.fleet.planner.model import Decision, Fleet, PlannedRollout
from sealane.fleet.planner.progress import CLOCK_SLACK, occupied_stage, seconds, stamp

Soak = tuple[str, str]
"""A Rollout's name, and when its soak began."""


class ClockJumps:
    """Of one sequence. `lead` is how far the wall clock is ahead of the monotonic one.

    A soak is remembered by its start as saved, so a correction is made again until it is saved.
    """

    def __init__(self) -> None:
        self._leads: dict[Soak, float] = {}

    def corrected(self, fleet: Fleet, lead: float) -> Fleet:
        """With each soak's start moved by as much as the clock has jumped since."""
        queues = [
            replace(queue, rollouts=[self._corrected(rollout, lead) for rollout in queue.rollouts])
            for queue in fleet.queues
        ]
        return replace(fleet, queues=queues)

    def note(self, fleet: Fleet, decision: Decision, lead: float) -> None:
        saved = [
            (rollout.name, rollout.status) for queue in fleet.queues for rollout in queue.rollouts
        ]
        soaks = _soaks([*saved, *decision.statuses.items()])
        self._leads = {soak: self._leads.get(soak, lead) for soak in soaks}

    def _corrected(self, rollout: PlannedRollout, lead: float) -> PlannedRollout:
        soaks = _soaks([(rollout.name, rollout.status)])
        jump = lead - self._leads.get(soaks[0], lead) if soaks else 0
        if jump < CLOCK_SLACK:
            return rollout
        status = rollout.status.model_copy(deep=True)
        stage = occupied_stage(status)
        assert stage
        stage.soak_start_time, stage.checked_time = (
            time and stamp(seconds(time) + jump + 1)  # A stamp rounds down.
            for time in (stage.soak_start_time, stage.checked_time)
        )
        return replace(rollout, status=status)


def _soaks(statuses: Iterable[tuple[str, RolloutStatus]]) -> list[Soak]:
    return [
        (name, stage.soak_start_time)
        for name, status in statuses
        if (stage := occupied_stage(status)) and stage.soak_start_time
    ]
