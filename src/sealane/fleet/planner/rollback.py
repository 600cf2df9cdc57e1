"""Clusters that are not where their stage is: on a rollout that was taken back, or left behind."""

import math

from sealane.api.rollout import Wait
from sealane.api.rollout_sequence import share_of
from sealane.base.text import some
from sealane.fleet.planner.model import HEALTHY, ChildPhase, Connectivity, Member, PlannedRollout
from sealane.fleet.planner.progress import is_active, next_stage, occupied_stage, seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage_counts import blocker_for


def roll_back_all(scheduler: Scheduler) -> None:
    given = {progress.number for progress in scheduler.queue.progress.values()}
    for rollout in reversed(scheduler.rollouts):
        rollback = rollout.status.rollback
        if rollback and (not rollback.end_time or rollout.number in given):
            _roll_back(scheduler, rollout)


def _roll_back(scheduler: Scheduler, rollout: PlannedRollout) -> None:
    """Last stage first. It waits for the clusters themselves, and for no gate."""
    status, by_cluster, stuck = rollout.status, scheduler.queue.progress, list[str]()
    assert status.rollback
    for index in reversed(range(len(scheduler.stages))):
        good = scheduler.standing(index)
        members = [(m, by_cluster[m.name]) for m in scheduler.stages[index] if m.name in by_cluster]
        touched = [m for m, progress in members if progress.number == rollout.number]
        due = [m for m in touched if good and not _is_held_back(good, m)]
        stuck += {m.name for m in touched} - {m.name for m in due} - scheduler.written
        if good and due:
            scheduler.assign(good, index, due, undoes=rollout.number)
        in_flight = [
            m for m, s in members if s.undoes == rollout.number and scheduler.is_in_flight(m, s)
        ]
        if pending := [*in_flight, *due]:
            message = f"rolling back stage {scheduler.fleet.stages[index].name}"
            if good and good.label:
                message += f" to {good.label}"
            needs_person = not due and all(by_cluster[m.name].needs_person for m in in_flight)
            status.rollback.message, status.rollback.end_time = message, None
            first = by_cluster[pending[0].name]
            timed = in_flight and first.phase is ChildPhase.RUNNING
            status.waiting_for = Wait(
                reason="Rollback",
                message=f"cluster {pending[0].name}",
                until=stamp(math.ceil(first.since + scheduler.deadline(index))) if timed else None,
                needs_person=needs_person,
            )
            return
    status.waiting_for = None
    if not status.rollback.end_time:
        status.rollback.end_time = stamp(scheduler.now)
        status.rollback.message, status.rollback.incomplete = _end(scheduler, rollout, stuck)


def _is_held_back(good: PlannedRollout, member: Member) -> bool:
    blocker = good.blockers.get(member.name)
    return bool(blocker and blocker.permanent)


def _end(scheduler: Scheduler, rollout: PlannedRollout, stuck: list[str]) -> tuple[str, bool]:
    if stuck:
        return (
            f"not rolled back on {some(sorted(stuck))}: there is no good revision to return to",
            True,
        )
    by_cluster = scheduler.queue.progress
    back = [
        (m, s)
        for m in scheduler.queue.members
        if (s := by_cluster.get(m.name)) and s.undoes == rollout.number
    ]
    if not back:
        return "no cluster had to be rolled back", False
    labels = {each.number: each.label or each.name for each in scheduler.rollouts}
    message = f"rolled back to {labels.get(min(progress.number for _, progress in back), 'the last good one')}"
    ailing = [
        member.name
        for member, progress in back
        if progress.phase not in HEALTHY or member.connectivity is Connectivity.DOWN
    ]
    but = f", but {some(sorted(ailing))} did not become healthy" if ailing else ""
    return message + but, bool(ailing)


def catch_up(scheduler: Scheduler) -> None:
    """Joiners, and clusters that were away, get what their stage has. Never anything newer."""
    busy = {
        next_stage(rollout.status)
        for rollout in scheduler.rollouts
        if is_active(rollout.status)
        and (stage := occupied_stage(rollout.status))
        and stage.start_time
    }
    for index, members in enumerate(scheduler.stages):
        good = None if index in busy else scheduler.standing(index)
        if good is None or scheduler.is_paused(good):
            continue
        by_cluster = scheduler.progress(good)
        due = [
            member
            for member in members
            if ((progress := by_cluster.get(member.name)) is None or progress.number < good.number)
            and (member.connectivity is Connectivity.UP or not scheduler.queue.needs_cluster)
            and not blocker_for(scheduler, good, member, progress)
        ]
        if due and not _is_failing_latecomers(scheduler, good, index):
            scheduler.assign(good, index, due)


def _is_failing_latecomers(scheduler: Scheduler, good: PlannedRollout, index: int) -> bool:
    """The stage's budget also bounds the harm that catching up can do."""
    status, members, by_cluster = good.status, scheduler.stages[index], scheduler.progress(good)
    same_stages = status.layout == scheduler.fleet.layout
    left = status.stages[index].end_time if same_stages else status.complete_time
    since = seconds(left) if left else 0
    failed = sum(
        progress.number == good.number
        and progress.written >= since
        and not progress.undoes
        and not progress.suspended
        and (
            progress.phase is ChildPhase.FAILED
            or (
                progress.phase is ChildPhase.RUNNING and scheduler.is_overdue(index, progress.since)
            )
        )
        for member in members
        if member.connectivity is Connectivity.UP and (progress := by_cluster.get(member.name))
    )
    return failed > share_of(scheduler.fleet.stages[index].max_failures, len(members))
