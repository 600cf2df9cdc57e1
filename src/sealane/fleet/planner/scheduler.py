"""The working state of one queue during one decision. It enforces `maxConcurrency`."""

from collections.abc import Iterable
from dataclasses import replace

from sealane.api.rollout_sequence import share_of
from sealane.base.key import Key
from sealane.fleet.planner.model import (
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Decision,
    Member,
    PlannedRollout,
    RolloutQueue,
    SequenceSnapshot,
    Write,
)
from sealane.fleet.planner.progress import has_passed, is_active, is_urgent, is_viable

_RESTART_GRACE = 60.0
"""How long children have to refresh their status after a restart, before a deadline can pass."""


class Scheduler:
    def __init__(
        self, fleet: SequenceSnapshot, queue: RolloutQueue, now: float, decision: Decision
    ) -> None:
        self.fleet, self.queue, self.now, self.decision = fleet, queue, now, decision
        self.rollouts = [_copy(each) for each in sorted(queue.rollouts, key=lambda r: r.number)]
        self.stages: list[list[Member]] = [[] for _ in fleet.stages]
        for member in queue.members:
            self.stages[member.stage].append(member)
        self.written: set[str] = set()
        """The clusters that this decision has given a write of this queue."""

    def key(self, kind: str, name: str) -> Key:
        return Key(kind, self.fleet.namespace, name)

    def is_paused(self, rollout: PlannedRollout) -> bool:
        """`spec.paused` on a finished rollout is ignored, so clusters can still catch up to it."""
        return self.queue.suspended or (rollout.spec.paused and is_active(rollout.status))

    def members(self, rollout: PlannedRollout, stage: int) -> list[Member]:
        if not rollout.spec.clusters:
            return self.stages[stage]
        chosen = set(rollout.spec.clusters)
        return [member for member in self.stages[stage] if member.name in chosen]

    def last_good(self, stage: int) -> PlannedRollout | None:
        """Return the newest fleet-wide rollout that passed a stage. Its clusters should run it."""
        for rollout in reversed(self.rollouts):
            status = rollout.status
            usable = is_viable(status) and not (rollout.spec.clusters or status.rollback)
            if usable and has_passed(status, stage):
                return rollout
        return None

    def deadline(self, stage: int) -> float:
        limit = self.fleet.stages[stage].deadline
        return self.queue.deadline if limit is None else limit

    def with_grace(self, stage: int, since: float) -> float:
        """Move a deadline's start so that it does not pass just after the operator returns."""
        started = self.fleet.started_at
        earliest = started + _RESTART_GRACE - self.deadline(stage)
        return max(since, earliest) if since < started else since

    def is_overdue(self, stage: int, since: float) -> bool:
        """Whether the stage's deadline has passed. If not, requeue for when it will."""
        due = since + self.deadline(stage)
        if due > self.now:
            self.decision.requeue_by(due)
        return due <= self.now

    def is_unreachable(self, member: Member) -> bool:
        """Whether the cluster is down, and its child cannot run without it."""
        return member.connectivity is Connectivity.DOWN and self.queue.needs_cluster

    def is_in_flight(self, member: Member, progress: ClusterProgress | None) -> bool:
        """Whether the cluster is applying a change now, from any rollout."""
        if (
            progress is None
            or progress.suspended
            or progress.guarded
            or self.is_unreachable(member)
        ):
            return False
        if progress.phase is ChildPhase.PROGRESSING:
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
        """Add a write for as many of `due` as maxConcurrency allows, and return how many.

        Clusters in flight and those in `busy` count against the limit. One that is already in
        flight takes no more room, but the limit also applies per rollout. Otherwise a fully
        degraded stage would get the next rollout on every cluster together. One that is only in
        an outage may be serving as usual, so it waits for those that are known to be in flight.
        """
        members, progress = self.stages[stage], self.queue.progress
        in_flight = {m.name for m in members if self.is_in_flight(m, progress.get(m.name))}
        applying = {name for name in in_flight if progress[name].number in (rollout.number, 0)}
        unknown = {name for name in in_flight if progress[name].unknown}
        # All queues of upgrades share one limit.
        upgraded = self.decision.claimed if self.queue.upgrades else {}
        just_now = (m.name for m in members if m.name in self.written or upgraded.get(m.name))
        applying.update(busy, just_now)
        in_flight |= applying
        limit = max(share_of(self.fleet.stages[stage].max_concurrency, len(members)), 1)
        assigned = 0
        for member in due:
            if member.name in self.written or self._is_claimed(member, rollout, undoes):
                continue
            # Rolling back an unreachable cluster ignores the limit. The write disrupts nothing
            # now, and the cluster must not apply the rejected change when it comes back.
            if not (undoes and self.is_unreachable(member)):
                if member.name in unknown and len(applying) < limit:
                    taken = applying | (in_flight - unknown)
                else:
                    taken = applying if member.name in in_flight else in_flight
                if len(taken) >= limit:
                    continue
                in_flight.add(member.name)
                applying.add(member.name)
            self.written.add(member.name)
            self.decision.claimed[member.name] = self.queue.upgrades
            self.decision.writes.append(Write(self.queue.name, member.name, rollout.number, undoes))
            assigned += 1
        return assigned

    def _is_claimed(self, member: Member, rollout: PlannedRollout, undoes: int) -> bool:
        """Whether another queue or sequence is writing to the cluster, and either is an upgrade."""
        by_upgrade = self.decision.claimed.get(member.name)
        if self.queue.upgrades:
            return by_upgrade is not None
        return bool(by_upgrade and not (undoes or is_urgent(rollout.spec, rollout.status)))

    def withdraw(self, rollout: PlannedRollout) -> None:
        """Drop the writes and probes of a rollout that ends in this same decision."""
        decision, key = self.decision, (self.queue.name, rollout.number)
        self.written -= {w.cluster for w in decision.writes if (w.queue, w.number) == key}
        decision.writes = [w for w in decision.writes if (w.queue, w.number) != key]
        decision.probes = [probe for probe in decision.probes if probe.rollout != rollout.name]


def _copy(rollout: PlannedRollout) -> PlannedRollout:
    """Copy the parts of status that the planner changes. The large frozen tables stay shared."""
    status = rollout.status.model_copy()
    status.stages = [stage.model_copy() for stage in status.stages]
    status.rollback = status.rollback and status.rollback.model_copy()
    return replace(rollout, status=status)
