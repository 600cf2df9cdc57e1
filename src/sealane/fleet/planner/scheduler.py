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
    def __init__(self, fleet: Fleet, lane: RolloutQueue, now: float, decision: Decision) -> None:
        self.fleet, self.lane, self.now, self.decision = fleet, lane, now, decision
        self.runs = [_to_mark(run) for run in sorted(lane.runs, key=lambda run: run.number)]
        self.stages: list[list[Member]] = [[] for _ in fleet.stages]
        for member in lane.members:
            self.stages[member.stage].append(member)
        self.written: set[str] = set()

    def is_paused(self, run: PlannedRollout) -> bool:
        """A pause that came too late to stop a rollout does not hold back those who catch up."""
        return self.lane.suspended or (run.spec.paused and is_active(run.status))

    def members(self, run: PlannedRollout, stage: int) -> list[Member]:
        if not run.spec.clusters:
            return self.stages[stage]
        chosen = set(run.spec.clusters)
        return [member for member in self.stages[stage] if member.name in chosen]

    def slots(self, run: PlannedRollout) -> Mapping[str, ClusterProgress]:
        return self.lane.slots if run.slots is None else run.slots

    def standing(self, stage: int) -> PlannedRollout | None:
        """The newest good rollout that has passed a stage: what its clusters should have."""
        passed = (run for run in reversed(self.runs) if has_passed(run.status, stage))
        return next(filter(is_good, passed), None)

    def deadline(self, stage: int) -> float:
        limit = self.fleet.stages[stage].deadline
        return self.lane.deadline if limit is None else limit

    def is_overdue(self, stage: int, since: float) -> bool:
        due = since + self.deadline(stage)
        if due > self.now:
            self.decision.wake_at(due)
        return due <= self.now

    def is_cut_off(self, member: Member) -> bool:
        """Whether its child cannot run now."""
        return member.reach is Connectivity.DOWN and self.lane.needs_cluster

    def is_in_flight(self, member: Member, slot: ClusterProgress | None) -> bool:
        """Whether it is taking a change now, from whichever rollout."""
        if slot is None or slot.suspended or self.is_cut_off(member):
            return False
        if slot.condition is ChildPhase.RUNNING:
            return not self.is_overdue(member.stage, slot.since)
        return slot.condition is ChildPhase.HELD

    def give(
        self,
        run: PlannedRollout,
        stage: int,
        due: Iterable[Member],
        busy: Iterable[str] = (),
        undoes: int = 0,
    ) -> int:
        """To as many of `due` as the stage has room for. `busy` also take up room.

        One that is in flight already takes up no more room. But the limit holds for each change
        too, or a stage that ails all at once would get the next one all at once.
        """
        members, slots = self.stages[stage], self.lane.slots
        flying = {m.name for m in members if self.is_in_flight(m, slots.get(m.name))}
        taking = {name for name in flying if slots[name].number in (run.number, 0)}
        # Upgrades are one change in several lanes.
        upgraded = self.decision.taken if self.lane.upgrades else {}
        just_now = (m.name for m in members if m.name in self.written or upgraded.get(m.name))
        taking.update(busy, just_now)
        flying |= taking
        limit = max(share_of(self.fleet.stages[stage].max_concurrency, len(members)), 1)
        given = 0
        for member in due:
            if member.name in self.written or self._is_taken(member, run, undoes):
                continue
            # One that is down disturbs nothing now, and must not wake up to a rejected change.
            if not (undoes and self.is_cut_off(member)):
                if len(taking if member.name in flying else flying) >= limit:
                    continue
                flying.add(member.name)
                taking.add(member.name)
            self.written.add(member.name)
            self.decision.taken[member.name] = self.lane.upgrades
            self.decision.writes.append(Write(self.lane.name, member.name, run.number, undoes))
            given += 1
        return given

    def _is_taken(self, member: Member, run: PlannedRollout, undoes: int) -> bool:
        """By another lane or sequence, at this very moment. An upgrade shares no cluster."""
        by_upgrade = self.decision.taken.get(member.name)
        if self.lane.upgrades:
            return by_upgrade is not None
        return bool(by_upgrade and not (undoes or is_urgent(run.spec, run.status)))

    def withdraw(self, run: PlannedRollout) -> None:
        """Drops what was handed out for a rollout that ends in this same decision."""
        decision, key = self.decision, (self.lane.name, run.number)
        self.written -= {w.cluster for w in decision.writes if (w.lane, w.number) == key}
        decision.writes = [w for w in decision.writes if (w.lane, w.number) != key]
        decision.probes = [probe for probe in decision.probes if probe.rollout != run.name]


def _to_mark(run: PlannedRollout) -> PlannedRollout:
    """A copy whose progress can be changed. The frozen tables are large, and stay shared."""
    status = run.status.model_copy()
    status.stages = [stage.model_copy() for stage in status.stages]
    status.rollback = status.rollback and status.rollback.model_copy()
    return replace(run, status=status)
