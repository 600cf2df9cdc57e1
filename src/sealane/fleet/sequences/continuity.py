"""Tells the planner what this process has watched without a break, which status cannot say."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from sealane.api.rollout import RolloutStatus
from sealane.base.errors import Deferred
from sealane.fleet.planner.model import Decision, PlannedRollout, SequenceSnapshot
from sealane.fleet.planner.progress import CLOCK_SLACK, occupied_stage, seconds, stamp


class Continuity:
    """For one sequence. `offset` is the wall clock minus the monotonic clock."""

    def __init__(self, monotonic: float) -> None:
        self._since, self._lost_hub = monotonic, False
        self._checked: dict[str, str | None] = {}
        """By rollout, the `checkedTime` that we saved. A restart or a restore leaves another."""
        self._offsets: dict[tuple[str, str], float] = {}
        """By rollout and saved start of its soak, so a correction is repeated until it is saved."""

    def apply(self, fleet: SequenceSnapshot, now: float, offset: float) -> SequenceSnapshot:
        if self._lost_hub:
            self._since = now - offset
        queues = [
            replace(queue, rollouts=[self._apply(each, offset) for each in queue.rollouts])
            for queue in fleet.queues
        ]
        return replace(fleet, queues=queues, started_at=self._since + offset)

    def decided(self, fleet: SequenceSnapshot, decision: Decision, offset: float) -> None:
        saved = [(each.name, each.status) for queue in fleet.queues for each in queue.rollouts]
        soaks = [(name, _soak_start(s)) for name, s in (*saved, *decision.statuses.items())]
        self._offsets = {soak: self._offsets.get(soak, offset) for soak in soaks if soak[1]}

    def saved(self, rollout: str, status: RolloutStatus) -> None:
        self._checked[rollout] = _checked_time(status)

    def all_saved(self, decision: Decision) -> None:
        self._checked = {name: _checked_time(each) for name, each in decision.statuses.items()}
        self._lost_hub = False

    @contextlib.contextmanager
    def needing_hub(self) -> Iterator[None]:
        """After a failure in here, nothing counts as watched: children could not report either."""
        try:
            yield
        except Deferred:
            raise
        except Exception:
            self._checked, self._lost_hub = {}, True
            raise

    def _apply(self, rollout: PlannedRollout, offset: float) -> PlannedRollout:
        """Also move a soak by as much as the wall clock has jumped ahead, as after a sleep."""
        if not (start := _soak_start(rollout.status)):
            return rollout
        watched = self._checked.get(rollout.name) == _checked_time(rollout.status)
        jump = offset - self._offsets.get((rollout.name, start), offset)
        if jump < CLOCK_SLACK:
            return replace(rollout, watched=watched)
        status = rollout.status.model_copy(deep=True)
        stage = occupied_stage(status)
        assert stage
        for field in (
            "soak_start_time",
            "checked_time",
            "soak_held_time",
            "confirmation_start_time",
        ):
            if time := getattr(stage, field):
                setattr(stage, field, stamp(seconds(time) + jump + 1))  # `stamp` rounds down.
        return replace(rollout, status=status, watched=watched)


def _soak_start(status: RolloutStatus) -> str:
    return (stage.soak_start_time or "") if (stage := occupied_stage(status)) else ""


def _checked_time(status: RolloutStatus) -> str | None:
    return stage.checked_time if (stage := occupied_stage(status)) else None
