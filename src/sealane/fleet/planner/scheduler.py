"""One lane during one decision: its clusters by stage, and what has been handed out so far."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from sealane.api.rollout_sequence import share_of
from sealane.fleet.planner.model import (
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Decision,
    Fleet,
    Member,
    PlannedRollout,
    RolloutQueue,
    Write,
)
from sealane.fleet.planner.progress import has_passed, is_active, is_good, is_urgent


class Scheduler:
    def __init__(self, fleet: Fleet, queue: RolloutQueue, now: float, decision: Decision) -> None:
        self.fleet, self.queue, self.now, self.decision = fleet, queue, now, decision
        self.rollouts = [
            _to_mark(rollout)
            for rollout in sorted(queue.rollouts, key=lambda rollout: rollout.number)
        ]
        self.stages: list[list[Member]] = [[] for _ in fleet.stages]
        for member in queue.members:
            self.stages[member.stage].append(member)
        self.written: set[str] = set()

    def is_paused(self, rollout: PlannedRollout) -> bool:
        """A pause that came too late to stop a rollout does not hold back those who catch up."""
        return self.queue.suspended or (rollout.spec.paused and is_active(rollout.status))

    def members(self, rollout: PlannedRollout, stage: int) -> list[Member]:
        if not rollout.spec.clusters:
            return self.stages[stage]
        chosen = set(rollout.spec.clusters)
        return [member for member in self.stages[stage] if member.name in chosen]

    def progress(self, rollout: PlannedRollout) -> Mapping[str, ClusterProgress]:
        return self.queue.progress if rollout.progress is None else rollout.progress

    def standing(self, stage: int) -> PlannedRollout | None:
        """The newest good rollout that has passed a stage: what its clusters should have."""
        passed = (
            rollout for rollout in reversed(self.rollouts) if has_passed(rollout.status, stage)
        )
        return next(filter(is_good, passed), None)

    def deadline(self, stage: int) -> float:
        limit = self.fleet.stages[stage].deadline
        return self.queue.deadline if limit is None else limit

    def is_overdue(self, stage: int, since: float) -> bool:
        due = since + self.deadline(stage)
        if due > self.now:
            self.decision.requeue_by(due)
        return due <= self.now

    def is_unreachable(self, member: Member) -> bool:
        """Whether its child cannot run now."""
        return member.connectivity is Connectivity.DOWN and self.queue.needs_cluster

    def is_in_flight(self, member: Member, progress: ClusterProgress | None) -> bool:
        """Whether it is taking a change now, from whichever rollout."""
        if progress is None or progress.suspended or self.is_unreachable(member):
            return False
        if progress.phase is ChildPhase.RUNNING:
            return not self.is_overdue(member.stage, progress.since)
        return progress.phase is ChildPhase.HELD

    def assign(
        self,
        rollout: PlannedRollout,
        stage: int,
        due: Iterable[Member],
        busy: Iterable[str] = (),
        undoes: int = 0,
    ) -> int:
        """To as many of `due` as the stage has room for. `busy` also take up room.

        One that is in flight already takes up no more room. But the limit holds for each change
        too, or a stage that ails all at once would get the next one all at once.
        """
        members, by_cluster = self.stages[stage], self.queue.progress
        in_flight = {m.name for m in members if self.is_in_flight(m, by_cluster.get(m.name))}
        taking = {name for name in in_flight if by_cluster[name].number in (rollout.number, 0)}
        # Upgrades are one change in several lanes.
        upgraded = self.decision.taken if self.queue.upgrades else {}
        just_now = (m.name for m in members if m.name in self.written or upgraded.get(m.name))
        taking.update(busy, just_now)
        in_flight |= taking
        limit = max(share_of(self.fleet.stages[stage].max_concurrency, len(members)), 1)
        given = 0
        for member in due:
            if member.name in self.written or self._is_taken(member, rollout, undoes):
                continue
            # One that is down disturbs nothing now, and must not wake up to a rejected change.
            if not (undoes and self.is_unreachable(member)):
                if len(taking if member.name in in_flight else in_flight) >= limit:
                    continue
                in_flight.add(member.name)
                taking.add(member.name)
            self.written.add(member.name)
            self.decision.taken[member.name] = self.queue.upgrades
            self.decision.writes.append(Write(self.queue.name, member.name, rollout.number, undoes))
            given += 1
        return given

    def _is_taken(self, member: Member, rollout: PlannedRollout, undoes: int) -> bool:
        """By another lane or sequence, at this very moment. An upgrade shares no cluster."""
        by_upgrade = self.decision.taken.get(member.name)
        if self.queue.upgrades:
            return by_upgrade is not None
        return bool(by_upgrade and not (undoes or is_urgent(rollout.spec, rollout.status)))

    def withdraw(self, rollout: PlannedRollout) -> None:
        """Drops what was handed out for a rollout that ends in this same decision."""
        decision, key = self.decision, (self.queue.name, rollout.number)
        self.written -= {w.cluster for w in decision.writes if (w.queue, w.number) == key}
        decision.writes = [w for w in decision.writes if (w.queue, w.number) != key]
        decision.probes = [probe for probe in decision.probes if probe.rollout != rollout.name]


def _to_mark(rollout: PlannedRollout) -> PlannedRollout:
    """A copy whose progress can be changed. The frozen tables are large, and stay shared."""
    status = rollout.status.model_copy()
    status.stages = [stage.model_copy() for stage in status.stages]
    status.rollback = status.rollback and status.rollback.model_copy()
    return replace(rollout, status=status)
