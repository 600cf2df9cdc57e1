"""Sorts a stage's clusters by how they stand with one rollout."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sealane.api.rollout_sequence import share_of
from sealane.base.duration import format_duration
from sealane.fleet.planner.model import (
    HEALTHY,
    Blocker,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Member,
    PlannedRollout,
    Verdict,
)
from sealane.fleet.planner.progress import is_active
from sealane.fleet.planner.scheduler import Scheduler

_SUSPENDED = Blocker("Suspended", "its child is suspended; resume it", needs_person=True)
_NOT_TRIED = Blocker("Cluster", "it has not been contacted yet")
_CATCHING_UP = 60.0
"""How long children have to renew their status after a restart, before a deadline ends."""


class Blocked(NamedTuple):
    cluster: str
    blocker: Blocker
    until: float | None = None


class InProgress(NamedTuple):
    cluster: str
    message: str
    progress: ClusterProgress
    until: float | None = None
    """When it will count as failed. None if it waits for something that has no deadline."""


@dataclass
class StageCounts:
    """Clusters that are still being provisioned, or are past this rollout, are in no list."""

    due: list[Member] = field(default_factory=list)
    blocked: list[Blocked] = field(default_factory=list)
    in_progress: list[InProgress] = field(default_factory=list)
    unchecked: dict[str, ClusterProgress] = field(default_factory=dict)
    """Ready, with no answer yet from the checks."""
    done: dict[str, ClusterProgress] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    ready: list[str] = field(default_factory=list)
    """All whose child is ready with this rollout, whatever the checks say."""
    budget: int = 0

    @property
    def total(self) -> int:
        waiting = len(self.due) + len(self.blocked) + len(self.in_progress) + len(self.unchecked)
        return waiting + len(self.done) + len(self.failed)


def count_stage(
    scheduler: Scheduler, rollout: PlannedRollout, stage: int, *, checks: bool = True
) -> StageCounts:
    counts, by_cluster, number = StageCounts(), scheduler.progress(rollout), rollout.number
    ahead = 0
    checks = checks and scheduler.fleet.stages[stage].check_interval is not None
    for member in scheduler.members(rollout, stage):
        progress = by_cluster.get(member.name)
        if member.connectivity is Connectivity.PROVISIONING and _stands_aside(
            scheduler, rollout, member, progress
        ):
            continue
        if progress is None or progress.number < number:
            _sort_waiting(scheduler, rollout, member, progress, counts)
        elif progress.number == number:
            _sort_given(scheduler, rollout, member, progress, counts, checks)
        else:
            ahead += 1
    # A budget in percent must not shrink as the next rollout takes the stage over.
    counts.budget = share_of(scheduler.fleet.stages[stage].max_failures, counts.total + ahead)
    return counts


def blocker_for(
    scheduler: Scheduler, rollout: PlannedRollout, member: Member, progress: ClusterProgress | None
) -> Blocked | None:
    """What keeps a cluster from being given a rollout now, apart from its not answering."""
    if progress and progress.suspended:
        return Blocked(member.name, _SUSPENDED)
    if member.connectivity is Connectivity.UNKNOWN and scheduler.queue.needs_cluster:
        return Blocked(member.name, _NOT_TRIED)
    if blocker := rollout.blockers.get(member.name):
        return Blocked(member.name, blocker)
    urgent = rollout.spec.ignore_maintenance and is_active(rollout.status)
    if urgent or not (
        closure := member.calendar.closure(scheduler.now, rollout.change(member.name))
    ):
        return None
    if closure.until is not None:
        scheduler.decision.requeue_by(closure.until)
    blocker = Blocker("Maintenance", closure.why, needs_person=closure.until is None)
    return Blocked(member.name, blocker, closure.until)


def _stands_aside(
    scheduler: Scheduler, rollout: PlannedRollout, member: Member, progress: ClusterProgress | None
) -> bool:
    """A child that may be what makes the cluster is waited for, but its failure costs nothing."""
    if scheduler.queue.needs_cluster or member.name in rollout.blockers:
        return True
    if progress is None or progress.number != rollout.number:
        return False
    return progress.phase not in HEALTHY and not scheduler.is_in_flight(member, progress)


def _sort_waiting(
    scheduler: Scheduler,
    rollout: PlannedRollout,
    member: Member,
    progress: ClusterProgress | None,
    counts: StageCounts,
) -> None:
    blocked = blocker_for(scheduler, rollout, member, progress)
    # A cluster that is down costs nothing before its time has come.
    early = scheduler.is_paused(rollout) or (blocked and blocked.blocker.reason == "Maintenance")
    if scheduler.is_unreachable(member) and not early:
        counts.failed[member.name] = member.error
    elif blocked:
        counts.blocked.append(blocked)
    else:
        counts.due.append(member)


def _sort_given(
    scheduler: Scheduler,
    rollout: PlannedRollout,
    member: Member,
    progress: ClusterProgress,
    counts: StageCounts,
    checks: bool,
) -> None:
    name = member.name
    # A child that runs without its cluster may be what brings it back, so it may finish first.
    at_work = not scheduler.queue.needs_cluster and progress.phase in (
        ChildPhase.RUNNING,
        ChildPhase.HELD,
    )
    if member.connectivity is Connectivity.DOWN and not at_work:
        counts.failed[name] = member.error
    elif progress.suspended:
        counts.in_progress.append(InProgress(name, _SUSPENDED.message, progress))
    elif progress.phase is ChildPhase.FAILED:
        counts.failed[name] = progress.message
    elif progress.phase is ChildPhase.HELD:
        counts.in_progress.append(InProgress(name, progress.message, progress))
    elif progress.phase is ChildPhase.RUNNING:
        _sort_unhealthy(scheduler, member, progress, progress.message, progress.since, counts)
    else:
        counts.ready.append(name)
        result = rollout.check_results.get(name)
        if member.connectivity is Connectivity.UNKNOWN or (checks and result is None):
            counts.unchecked[name] = progress
        elif result is None or result.verdict is Verdict.PASS:
            counts.done[name] = progress
        elif result.verdict is Verdict.FAIL:
            counts.failed[name] = result.message
        else:
            _sort_unhealthy(scheduler, member, progress, result.message, result.since, counts)


def _sort_unhealthy(
    scheduler: Scheduler,
    member: Member,
    progress: ClusterProgress,
    message: str,
    since: float,
    counts: StageCounts,
) -> None:
    limit, awake = scheduler.deadline(member.stage), scheduler.fleet.started_at
    if since < awake and not scheduler.queue.upgrades:
        since = max(since, awake + _CATCHING_UP - limit)
    if scheduler.is_overdue(member.stage, since):
        late = f"not healthy within the deadline of {format_duration(limit)}"
        counts.failed[member.name] = f"{late}: {message}" if message else late
    else:
        counts.in_progress.append(InProgress(member.name, message, progress, since + limit))
