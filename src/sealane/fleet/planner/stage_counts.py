"""Sorts a stage's clusters by their progress with one rollout."""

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
_UNFINISHED = (ChildPhase.PROGRESSING, ChildPhase.HELD)
_RESTART_GRACE = 60.0
"""How long children have to refresh their status after a restart, before a deadline can pass."""


class Cause(NamedTuple):
    """Why a cluster has failed or is waited for, with the object or check responsible."""

    message: str
    object: Key | None = None
    check: str = ""


class InProgress(NamedTuple):
    cause: Cause
    progress: ClusterProgress
    deadline: float | None = None
    """When the cluster will count as failed. None if it waits for something with no deadline."""


class StageCounts:
    """By cluster. Those still being provisioned, or on a later rollout, are left out."""

    def __init__(
        self, scheduler: Scheduler, rollout: PlannedRollout, stage: int, *, checks: bool = True
    ) -> None:
        rules, ahead, number = scheduler.fleet.stages[stage], 0, rollout.number
        self._scheduler, self._rollout = scheduler, rollout
        self._checks = checks and rules.check_interval is not None
        self.due: list[Member] = []
        """The rollout can be written to these now."""
        self.blocked: dict[str, Blocker] = {}
        self.in_progress: dict[str, InProgress] = {}
        self.unchecked: dict[str, ClusterProgress] = {}
        """Ready, with no result yet from the checks."""
        self.done: dict[str, ClusterProgress] = {}
        self.failed: dict[str, Cause] = {}
        self.ready: list[str] = []
        """Every cluster whose child is Ready with this rollout, whatever its checks say."""
        progress_of = rollout.progress or scheduler.queue.progress.get
        for member in scheduler.members(rollout, stage):
            progress = progress_of(member.name)
            if member.connectivity is Connectivity.PROVISIONING and self._skips(member, progress):
                continue
            if progress is None or progress.number < number:
                self._add_unwritten(member, progress)
            elif progress.number == number:
                self._add_written(member, progress)
            else:
                ahead += 1
        groups = self.due, self.blocked, self.in_progress, self.unchecked, self.done, self.failed
        self.total = sum(map(len, groups))
        self.budget = share_of(rules.max_failures, self.total + ahead)
        """`maxFailures` as a count. It must not shrink as the next rollout takes the stage over."""

    def _skips(self, member: Member, progress: ClusterProgress | None) -> bool:
        """Whether to leave out a cluster that has never been reached.

        A child that may be what provisions it is waited for, but its failure does not count.
        """
        if self._scheduler.queue.needs_cluster or self._rollout.blocker(member.name):
            return True
        if progress is None or progress.number != self._rollout.number:
            return False
        return progress.phase not in HEALTHY and not self._scheduler.is_in_flight(member, progress)

    def _add_unwritten(self, member: Member, progress: ClusterProgress | None) -> None:
        scheduler, rollout = self._scheduler, self._rollout
        blocked = blocker_for(scheduler, rollout, member, progress)
        # An unreachable cluster fails only once the rollout could have been written to it.
        closed = blocked and blocked.reason == "Maintenance"
        if scheduler.is_unreachable(member) and not (closed or scheduler.is_paused(rollout)):
            self.failed[member.name] = Cause(member.error, scheduler.key("Cluster", member.name))
        elif blocked:
            self.blocked[member.name] = blocked
        else:
            self.due.append(member)

    def _add_written(self, member: Member, progress: ClusterProgress) -> None:
        name, phase, scheduler = member.name, progress.phase, self._scheduler
        # A child that runs without its cluster may be what brings it back, so let it finish first.
        repairs = not scheduler.queue.needs_cluster and phase in _UNFINISHED
        if member.connectivity is Connectivity.DOWN and not repairs:
            self.failed[name] = Cause(member.error, scheduler.key("Cluster", name))
        elif progress.suspended:
            self.in_progress[name] = InProgress(Cause(_SUSPENDED, progress.object), progress)
        elif phase in HEALTHY:
            self._add_ready(member, progress)
        elif phase is ChildPhase.FAILED:
            self.failed[name] = Cause(progress.message, progress.object)
        elif phase is ChildPhase.HELD:
            self.in_progress[name] = InProgress(Cause(progress.message, progress.object), progress)
        else:
            cause = Cause(progress.message, progress.object)
            self._add_unhealthy(member, progress, cause, progress.since)

    def _add_ready(self, member: Member, progress: ClusterProgress) -> None:
        self.ready.append(name := member.name)
        result = self._rollout.check_results.get(name)
        if member.connectivity is Connectivity.UNKNOWN or (self._checks and result is None):
            self.unchecked[name] = progress
        elif result is None or result.verdict is Verdict.PASS:
            self.done[name] = progress
        else:
            cluster = None if result.check else self._scheduler.key("Cluster", name)
            cause = Cause(result.message, cluster, result.check)
            if result.verdict is Verdict.FAIL:
                self.failed[name] = cause
            else:
                self._add_unhealthy(member, progress, cause, result.since)

    def _add_unhealthy(
        self, member: Member, progress: ClusterProgress, cause: Cause, since: float
    ) -> None:
        """Count a cluster as in progress until the stage's deadline, and as failed after it."""
        scheduler = self._scheduler
        limit, started = scheduler.deadline(member.stage), scheduler.fleet.started_at
        if since < started and not scheduler.queue.upgrades:
            since = max(since, started + _RESTART_GRACE - limit)
        if scheduler.is_overdue(member.stage, since):
            late = f"not healthy within the deadline of {format_duration(limit)}: {cause.message}"
            self.failed[member.name] = cause._replace(message=late.removesuffix(": "))
        else:
            self.in_progress[member.name] = InProgress(cause, progress, since + limit)


def blocker_for(
    scheduler: Scheduler, rollout: PlannedRollout, member: Member, progress: ClusterProgress | None
) -> Blocker | None:
    """Return what keeps the rollout from being written to a cluster now, other than an outage."""
    if progress and progress.suspended:
        return Blocker("Suspended", _SUSPENDED, needs_user=True, object=progress.object)
    if member.connectivity is Connectivity.UNKNOWN and scheduler.queue.needs_cluster:
        cluster = scheduler.key("Cluster", member.name)
        return Blocker("Cluster", "it has not been contacted yet", object=cluster)
    if blocker := rollout.blocker(member.name):
        return blocker
    if rollout.spec.ignore_maintenance and is_active(rollout.status):
        return None
    if not (closure := member.calendar.closure(scheduler.now, rollout.change(member.name))):
        return None
    if closure.until is not None:
        scheduler.decision.requeue_by(closure.until)
    return Blocker("Maintenance", closure.why, closure.until is None, until=closure.until)
