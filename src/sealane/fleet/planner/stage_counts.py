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
    obstacle: Blocker
    until: float | None = None


class InProgress(NamedTuple):
    cluster: str
    message: str
    slot: ClusterProgress
    until: float | None = None
    """When it will count as failed. None if it waits for something that has no deadline."""


@dataclass
class StageCounts:
    """Clusters that are still being provisioned, or are past this rollout, are in no list."""

    due: list[Member] = field(default_factory=list)
    blocked: list[Blocked] = field(default_factory=list)
    unsettled: list[InProgress] = field(default_factory=list)
    unchecked: dict[str, ClusterProgress] = field(default_factory=dict)
    """Ready, with no answer yet from the checks."""
    done: dict[str, ClusterProgress] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    ready: list[str] = field(default_factory=list)
    """All whose child is ready with this rollout, whatever the checks say."""
    budget: int = 0

    @property
    def total(self) -> int:
        waiting = len(self.due) + len(self.blocked) + len(self.unsettled) + len(self.unchecked)
        return waiting + len(self.done) + len(self.failed)


def tally(board: Scheduler, run: PlannedRollout, stage: int, *, checks: bool = True) -> StageCounts:
    found, slots, number = StageCounts(), board.slots(run), run.number
    ahead = 0
    checks = checks and board.fleet.stages[stage].check_interval is not None
    for member in board.members(run, stage):
        slot = slots.get(member.name)
        if member.reach is Connectivity.PROVISIONING and _stands_aside(board, run, member, slot):
            continue
        if slot is None or slot.number < number:
            _sort_waiting(board, run, member, slot, found)
        elif slot.number == number:
            _sort_given(board, run, member, slot, found, checks)
        else:
            ahead += 1
    # A budget in percent must not shrink as the next rollout takes the stage over.
    found.budget = share_of(board.fleet.stages[stage].max_failures, found.total + ahead)
    return found


def hindrance(
    board: Scheduler, run: PlannedRollout, member: Member, slot: ClusterProgress | None
) -> Blocked | None:
    """What keeps a cluster from being given a rollout now, apart from its not answering."""
    if slot and slot.suspended:
        return Blocked(member.name, _SUSPENDED)
    if member.reach is Connectivity.UNKNOWN and board.lane.needs_cluster:
        return Blocked(member.name, _NOT_TRIED)
    if obstacle := run.obstacles.get(member.name):
        return Blocked(member.name, obstacle)
    urgent = run.spec.ignore_maintenance and is_active(run.status)
    if urgent or not (closure := member.calendar.closure(board.now, run.change(member.name))):
        return None
    if closure.until is not None:
        board.decision.wake_at(closure.until)
    obstacle = Blocker("Maintenance", closure.why, needs_person=closure.until is None)
    return Blocked(member.name, obstacle, closure.until)


def _stands_aside(
    board: Scheduler, run: PlannedRollout, member: Member, slot: ClusterProgress | None
) -> bool:
    """A child that may be what makes the cluster is waited for, but its failure costs nothing."""
    if board.lane.needs_cluster or member.name in run.obstacles:
        return True
    if slot is None or slot.number != run.number:
        return False
    return slot.condition not in HEALTHY and not board.is_in_flight(member, slot)


def _sort_waiting(
    board: Scheduler,
    run: PlannedRollout,
    member: Member,
    slot: ClusterProgress | None,
    found: StageCounts,
) -> None:
    blocked = hindrance(board, run, member, slot)
    # A cluster that is down costs nothing before its time has come.
    early = board.is_paused(run) or (blocked and blocked.obstacle.reason == "Maintenance")
    if board.is_cut_off(member) and not early:
        found.failed[member.name] = member.trouble
    elif blocked:
        found.blocked.append(blocked)
    else:
        found.due.append(member)


def _sort_given(
    board: Scheduler,
    run: PlannedRollout,
    member: Member,
    slot: ClusterProgress,
    found: StageCounts,
    checks: bool,
) -> None:
    name = member.name
    # A child that runs without its cluster may be what brings it back, so it may finish first.
    at_work = not board.lane.needs_cluster and slot.condition in (
        ChildPhase.RUNNING,
        ChildPhase.HELD,
    )
    if member.reach is Connectivity.DOWN and not at_work:
        found.failed[name] = member.trouble
    elif slot.suspended:
        found.unsettled.append(InProgress(name, _SUSPENDED.message, slot))
    elif slot.condition is ChildPhase.FAILED:
        found.failed[name] = slot.message
    elif slot.condition is ChildPhase.HELD:
        found.unsettled.append(InProgress(name, slot.message, slot))
    elif slot.condition is ChildPhase.RUNNING:
        _sort_unhealthy(board, member, slot, slot.message, slot.since, found)
    else:
        found.ready.append(name)
        evidence = run.evidence.get(name)
        if member.reach is Connectivity.UNKNOWN or (checks and evidence is None):
            found.unchecked[name] = slot
        elif evidence is None or evidence.verdict is Verdict.PASS:
            found.done[name] = slot
        elif evidence.verdict is Verdict.FAIL:
            found.failed[name] = evidence.message
        else:
            _sort_unhealthy(board, member, slot, evidence.message, evidence.since, found)


def _sort_unhealthy(
    board: Scheduler,
    member: Member,
    slot: ClusterProgress,
    message: str,
    since: float,
    found: StageCounts,
) -> None:
    limit, awake = board.deadline(member.stage), board.fleet.awake_since
    if since < awake and not board.lane.upgrades:
        since = max(since, awake + _CATCHING_UP - limit)
    if board.is_overdue(member.stage, since):
        late = f"not healthy within the deadline of {format_duration(limit)}"
        found.failed[member.name] = f"{late}: {message}" if message else late
    else:
        found.unsettled.append(InProgress(member.name, message, slot, since + limit))
