"""Sorts a stage's clusters by their progress with one rollout."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sealane.api.rollout_sequence import share_of
from sealane.base.duration import format_duration
from sealane.base.key import Key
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

_SUSPENDED = "its child is suspended; resume it"
_RESTART_GRACE = 60.0
"""How long children have to refresh their status after a restart, before a deadline can pass."""


class Cause(NamedTuple):
    """Why a cluster has failed or is waited for, with the object or check responsible."""

    message: str
    object: Key | None = None
    check: str = ""


class Blocked(NamedTuple):
    blocker: Blocker
    until: float | None = None


class InProgress(NamedTuple):
    cause: Cause
    progress: ClusterProgress
    deadline: float | None = None
    """When the cluster will count as failed. None if it waits for something with no deadline."""


@dataclass
class StageCounts:
    """By cluster. Those still being provisioned, or on a later rollout, are left out."""

    due: list[Member] = field(default_factory=list)
    """The rollout can be written to these now."""
    blocked: dict[str, Blocked] = field(default_factory=dict)
    in_progress: dict[str, InProgress] = field(default_factory=dict)
    unchecked: dict[str, ClusterProgress] = field(default_factory=dict)
    """Ready, with no result yet from the checks."""
    done: dict[str, ClusterProgress] = field(default_factory=dict)
    failed: dict[str, Cause] = field(default_factory=dict)
    ready: list[str] = field(default_factory=list)
    """Every cluster whose child is Ready with this rollout, whatever its checks say."""
    budget: int = 0
    """`maxFailures`, as a count."""

    @property
    def total(self) -> int:
        groups = self.due, self.blocked, self.in_progress, self.unchecked, self.done, self.failed
        return sum(map(len, groups))


def count_stage(
    scheduler: Scheduler, rollout: PlannedRollout, stage: int, *, checks: bool = True
) -> StageCounts:
    counts, rules, ahead = StageCounts(), scheduler.fleet.stages[stage], 0
    progress_of, number = rollout.progress or scheduler.queue.progress.get, rollout.number
    checks = checks and rules.check_interval is not None
    for member in scheduler.members(rollout, stage):
        progress = progress_of(member.name)
        provisioning = member.connectivity is Connectivity.PROVISIONING
        if provisioning and _skips_provisioning(scheduler, rollout, member, progress):
            continue
        if progress is None or progress.number < number:
            _count_unwritten(scheduler, rollout, member, progress, counts)
        elif progress.number == number:
            _count_written(scheduler, rollout, member, progress, counts, checks)
        else:
            ahead += 1
    # A budget in percent must not shrink as the next rollout takes the stage over.
    counts.budget = share_of(rules.max_failures, counts.total + ahead)
    return counts


def blocker_for(
    scheduler: Scheduler, rollout: PlannedRollout, member: Member, progress: ClusterProgress | None
) -> Blocked | None:
    """Return what keeps the rollout from being written to a cluster now, other than an outage."""
    if progress and progress.suspended:
        return Blocked(Blocker("Suspended", _SUSPENDED, needs_person=True, object=progress.object))
    if member.connectivity is Connectivity.UNKNOWN and scheduler.queue.needs_cluster:
        cluster = scheduler.key("Cluster", member.name)
        return Blocked(Blocker("Cluster", "it has not been contacted yet", object=cluster))
    if blocker := rollout.blocker(member.name):
        return Blocked(blocker)
    if rollout.spec.ignore_maintenance and is_active(rollout.status):
        return None
    if not (closure := member.calendar.closure(scheduler.now, rollout.change(member.name))):
        return None
    if closure.until is not None:
        scheduler.decision.requeue_by(closure.until)
    blocker = Blocker("Maintenance", closure.why, needs_person=closure.until is None)
    return Blocked(blocker, closure.until)


def _skips_provisioning(
    scheduler: Scheduler, rollout: PlannedRollout, member: Member, progress: ClusterProgress | None
) -> bool:
    """Whether to leave out a cluster that has never been reached.

    A child that may be what provisions the cluster is waited for, but its failure does not count.
    """
    if scheduler.queue.needs_cluster or rollout.blocker(member.name):
        return True
    if progress is None or progress.number != rollout.number:
        return False
    return progress.phase not in HEALTHY and not scheduler.is_in_flight(member, progress)


def _count_unwritten(
    scheduler: Scheduler,
    rollout: PlannedRollout,
    member: Member,
    progress: ClusterProgress | None,
    counts: StageCounts,
) -> None:
    blocked = blocker_for(scheduler, rollout, member, progress)
    # An unreachable cluster fails only once the rollout could have been written to it.
    early = scheduler.is_paused(rollout) or (blocked and blocked.blocker.reason == "Maintenance")
    if scheduler.is_unreachable(member) and not early:
        counts.failed[member.name] = Cause(member.error, scheduler.key("Cluster", member.name))
    elif blocked:
        counts.blocked[member.name] = blocked
    else:
        counts.due.append(member)


def _count_written(
    scheduler: Scheduler,
    rollout: PlannedRollout,
    member: Member,
    progress: ClusterProgress,
    counts: StageCounts,
    checks: bool,
) -> None:
    name, phase = member.name, progress.phase
    # A child that runs without its cluster may be what brings it back, so let it finish first.
    repairs = not scheduler.queue.needs_cluster and phase in (ChildPhase.RUNNING, ChildPhase.HELD)
    if member.connectivity is Connectivity.DOWN and not repairs:
        counts.failed[name] = Cause(member.error, scheduler.key("Cluster", name))
    elif progress.suspended:
        counts.in_progress[name] = InProgress(Cause(_SUSPENDED, progress.object), progress)
    elif phase in HEALTHY:
        counts.ready.append(name)
        result = rollout.check_results.get(name)
        if member.connectivity is Connectivity.UNKNOWN or (checks and result is None):
            counts.unchecked[name] = progress
        elif result is None or result.verdict is Verdict.PASS:
            counts.done[name] = progress
        else:
            cluster = None if result.check else scheduler.key("Cluster", name)
            cause = Cause(result.message, cluster, result.check)
            if result.verdict is Verdict.FAIL:
                counts.failed[name] = cause
            else:
                _count_unhealthy(scheduler, member, progress, cause, result.since, counts)
    else:
        cause = Cause(progress.message, progress.object)
        if phase is ChildPhase.FAILED:
            counts.failed[name] = cause
        elif phase is ChildPhase.HELD:
            counts.in_progress[name] = InProgress(cause, progress)
        else:
            _count_unhealthy(scheduler, member, progress, cause, progress.since, counts)


def _count_unhealthy(
    scheduler: Scheduler,
    member: Member,
    progress: ClusterProgress,
    cause: Cause,
    since: float,
    counts: StageCounts,
) -> None:
    """Count a cluster as in progress until the stage's deadline, and as failed after it."""
    limit, started = scheduler.deadline(member.stage), scheduler.fleet.started_at
    if since < started and not scheduler.queue.upgrades:
        since = max(since, started + _RESTART_GRACE - limit)
    if scheduler.is_overdue(member.stage, since):
        late = f"not healthy within the deadline of {format_duration(limit)}: {cause.message}"
        counts.failed[member.name] = cause._replace(message=late.removesuffix(": "))
    else:
        counts.in_progress[member.name] = InProgress(cause, progress, since + limit)
