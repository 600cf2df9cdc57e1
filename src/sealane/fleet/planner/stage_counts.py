"""Sorts a stage's clusters by their progress with one rollout."""

import math
from typing import NamedTuple

from sealane.api.rollout_sequence import share_of
from sealane.base.duration import format_duration
from sealane.fleet.planner.causes import Cause
from sealane.fleet.planner.model import (
    HEALTHY,
    Blocker,
    CheckResult,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Member,
    PlannedRollout,
    Verdict,
)
from sealane.fleet.planner.progress import is_active, seconds
from sealane.fleet.planner.scheduler import Scheduler

_SUSPENDED = "its child is suspended; resume it"
_UNFINISHED = (ChildPhase.PROGRESSING, ChildPhase.HELD)


class InProgress(NamedTuple):
    cause: Cause
    progress: ClusterProgress
    deadline: float | None = None
    """When the cluster will count as failed. None if it waits for something with no deadline."""
    unknown_since: float | None = None
    """Set if the cluster is not known to be unhealthy, as in an outage or a check with no data."""
    drifted: bool = False
    """Something else is live there, and no run is putting the change back."""


class StageCounts:
    """By cluster. Those still being provisioned, or on a later rollout, are left out."""

    def __init__(
        self, scheduler: Scheduler, rollout: PlannedRollout, stage: int, *, checks: bool = True
    ) -> None:
        rules, ahead, number = scheduler.fleet.stages[stage], 0, rollout.number
        self._scheduler, self._rollout = scheduler, rollout
        self._is_current, self._start_time = checks, rollout.status.stages[stage].start_time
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
        self.away: list[str] = []
        """Unreachable, and within the deadline. Each is also `blocked` or `in_progress`."""
        self._unreachable: list[tuple[Member, ClusterProgress | None]] = []
        self._progress_of = rollout.progress or scheduler.queue.progress.get
        for member in scheduler.members(rollout, stage):
            progress = self._progress_of(member.name)
            if member.connectivity is Connectivity.PROVISIONING and self._skips(member, progress):
                continue
            if progress is None or progress.number < number:
                self._add_unwritten(member, progress)
            elif progress.number == number:
                self._add_written(member, progress)
            else:
                ahead += 1
        groups = self.due, self.blocked, self.in_progress, self.unchecked, self.done, self.failed
        self.total = sum(map(len, groups)) + len(self._unreachable)
        self.budget = share_of(rules.max_failures, self.total + ahead)
        """`maxFailures` as a count. It must not shrink as the next rollout takes the stage over."""
        self._add_unreachable()

    def written(self) -> dict[str, ClusterProgress]:
        """Return the clusters that have the rollout, and have not failed."""
        return self.done | self.unchecked | {n: e.progress for n, e in self.in_progress.items()}

    def failed_with_change(self) -> dict[str, Cause]:
        """Return the failed clusters that have the rollout."""
        return {
            name: cause
            for name, cause in self.failed.items()
            if (progress := self._progress_of(name)) and progress.number == self._rollout.number
        }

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
        # An outage counts only once the rollout could have been written to the cluster.
        closed = blocked and blocked.reason == "Maintenance"
        if scheduler.is_unreachable(member) and not (closed or scheduler.is_paused(rollout)):
            self._unreachable.append((member, None))
        elif blocked:
            self.blocked[member.name] = blocked
        else:
            self.due.append(member)

    def _add_written(self, member: Member, progress: ClusterProgress) -> None:
        name, phase, scheduler = member.name, progress.phase, self._scheduler
        result, own = (
            self._rollout.check_results.get(name),
            Cause(progress.message, progress.object),
        )
        # A child that runs without its cluster may be what brings it back, so let it finish first.
        repairs = not scheduler.queue.needs_cluster and phase in _UNFINISHED
        down = member.connectivity is Connectivity.DOWN and not repairs
        if phase in HEALTHY and not (down or progress.suspended):
            self.ready.append(name)
        # What is known to be bad counts first, so that an outage does not hide it.
        if result and result.verdict is Verdict.FAIL:
            self.failed[name] = self._cause_of(name, result)
        elif phase is ChildPhase.FAILED and not progress.suspended:
            self.failed[name] = own
        elif result and result.verdict is Verdict.NO_PASS:
            self._add_unhealthy(member, progress, self._cause_of(name, result), result.since)
        elif down:
            self._unreachable.append((member, progress))
        elif progress.suspended:
            self.in_progress[name] = InProgress(Cause(_SUSPENDED, progress.object), progress)
        elif phase in HEALTHY:
            self._add_ready(member, progress, result)
        elif phase is ChildPhase.HELD:
            # A repair backs off, or the child will not undo a later run. Neither is ill health.
            open_lapses = (each for each in progress.lapses if each.end == math.inf)
            drift = next((each for each in open_lapses if each.reason == "Drifted"), None)
            unknown_since = progress.since if progress.unknown else drift.found if drift else None
            stays = bool(drift) and not (progress.unknown or progress.needs_user)
            self.in_progress[name] = InProgress(own, progress, None, unknown_since, stays)
        else:
            self._add_unhealthy(member, progress, own, progress.since, unknown=progress.unknown)

    def _add_ready(
        self, member: Member, progress: ClusterProgress, result: CheckResult | None
    ) -> None:
        name = member.name
        lapse = next((each for each in progress.lapses if each.end == math.inf), None)
        if lapse and self._is_current:
            cause = Cause(lapse.message, progress.object)
            if lapse.reason == "Drifted":
                # The change is not to blame for an edit by hand, so no deadline runs.
                stays = progress.phase is ChildPhase.READY
                self.in_progress[name] = InProgress(cause, progress, None, lapse.found, stays)
            else:
                unknown = lapse.reason == "Unknown"
                self._add_unhealthy(member, progress, cause, lapse.found, unknown=unknown)
        elif member.connectivity is Connectivity.UNKNOWN or (self._checks and result is None):
            self.unchecked[name] = progress
        elif result is None or result.verdict is Verdict.PASS:
            self.done[name] = progress
        else:
            cause = self._cause_of(name, result)
            self._add_unhealthy(member, progress, cause, result.since, unknown=True)

    def _cause_of(self, cluster: str, result: CheckResult) -> Cause:
        object = None if result.check else self._scheduler.key("Cluster", cluster)
        return Cause(result.message, object, result.check)

    def _add_unreachable(self) -> None:
        """Give each unreachable cluster the stage's deadline.

        It counts from the stage's start at the earliest, so that an old outage does not fail a
        rollout on arrival. Where `maxFailures` covers the old outages, they are not waited for.
        """
        scheduler = self._scheduler
        old = sum(scheduler.is_overdue(m.stage, m.since) for m, _ in self._unreachable)
        start = seconds(self._start_time) if self._start_time else scheduler.now
        covered = old + len(self.failed) <= self.budget
        for member, progress in self._unreachable:
            earliest = 0 if covered else progress.written if progress else start
            name, since = member.name, max(member.since, earliest)
            cause = Cause(member.error, scheduler.key("Cluster", name))
            if (deadline := self._deadline(member, cause, since)) is None:
                continue
            self.away.append(name)
            if progress:
                self.in_progress[name] = InProgress(cause, progress, deadline, member.since)
            else:
                self.blocked[name] = Blocker(
                    "Cluster", cause.message, object=cause.object, until=deadline
                )

    def _add_unhealthy(
        self,
        member: Member,
        progress: ClusterProgress,
        cause: Cause,
        since: float,
        *,
        unknown: bool = False,
    ) -> None:
        """Count a cluster as in progress until the stage's deadline, and as failed after it."""
        if (deadline := self._deadline(member, cause, since)) is not None:
            unknown_since = since if unknown else None
            self.in_progress[member.name] = InProgress(cause, progress, deadline, unknown_since)

    def _deadline(self, member: Member, cause: Cause, since: float) -> float | None:
        """Return the cluster's deadline. If that has passed, count it as failed and return None."""
        scheduler = self._scheduler
        limit = scheduler.deadline(member.stage)
        if not scheduler.queue.upgrades or member.connectivity is Connectivity.DOWN:
            since = scheduler.with_grace(member.stage, since)
        if not scheduler.is_overdue(member.stage, since):
            return since + limit
        late = f"not healthy within the deadline of {format_duration(limit)}: {cause.message}"
        self.failed[member.name] = cause._replace(message=late.removesuffix(": "))
        return None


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
