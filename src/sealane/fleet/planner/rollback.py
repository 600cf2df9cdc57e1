"""Brings clusters to their stage's last good rollout: by rolling back, or by catching up."""

import math

from sealane.api.model import ObjectRef
from sealane.api.rollout import Rollback, Wait
from sealane.api.rollout_sequence import share_of
from sealane.base.redaction import shorten
from sealane.base.text import some
from sealane.fleet.planner.model import HEALTHY, ChildPhase, Connectivity, Member, PlannedRollout
from sealane.fleet.planner.progress import is_active, next_stage, occupied_stage, seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage_counts import blocker_for


def roll_back_all(scheduler: Scheduler) -> None:
    in_use = {progress.number for progress in scheduler.queue.progress.values()}
    in_use |= {each.undoes for each in scheduler.queue.progress.values() if each.guarded}
    for rollout in reversed(scheduler.rollouts):
        rollback = rollout.status.rollback
        if rollback and (not rollback.end_time or rollout.number in in_use):
            _roll_back(scheduler, rollout, rollback)


def _roll_back(scheduler: Scheduler, rollout: PlannedRollout, rollback: Rollback) -> None:
    """Roll back the last stage first. Wait for its clusters, but for no soak, check or window.

    A cluster whose rollback would destroy data holds up no other, and only keeps this from ending.
    """
    progress, number, stuck = scheduler.queue.progress, rollout.number, list[str]()
    for index in reversed(range(len(scheduler.stages))):
        good = scheduler.last_good(index)
        members = [(m, progress[m.name]) for m in scheduler.stages[index] if m.name in progress]
        touched = [m for m, each in members if each.number == number]
        due = [m for m in touched if good and not _is_held_back(good, m)]
        stuck += {m.name for m in touched} - {m.name for m in due} - scheduler.written
        if good and due:
            scheduler.assign(good, index, due, undoes=number)
        in_flight = [m for m, p in members if p.undoes == number and scheduler.is_in_flight(m, p)]
        if pending := [*in_flight, *due]:
            to = f" to {good.label}" if good and good.label else ""
            rollback.message = f"rolling back stage {scheduler.fleet.stages[index].name}{to}"
            rollback.end_time = None
            cluster = pending[0].name
            deadline = math.ceil(progress[cluster].since + scheduler.deadline(index))
            timed = in_flight and progress[cluster].phase is ChildPhase.PROGRESSING
            rollout.status.waiting_for = Wait(
                reason="Rollback",
                message=f"cluster {cluster}",
                until=stamp(deadline) if timed else None,
                needs_person=not due and all(progress[m.name].needs_user for m in in_flight),
                cluster=cluster,
                object=ObjectRef.of(progress[cluster].object),
            )
            return
    rollout.status.waiting_for = None
    if guarded := _guarded(scheduler, number):
        rollback.message = f"the rollback waits for approval on {some(guarded)}"
        rollback.end_time = None
        rollout.status.waiting_for = Wait(
            reason="RollbackApproval",
            message=shorten(f"cluster {guarded[0]}: {progress[guarded[0]].message}", 700),
            needs_person=True,
            cluster=guarded[0],
            object=ObjectRef.of(progress[guarded[0]].object),
        )
    elif not rollback.end_time:
        rollback.end_time = stamp(scheduler.now)
        rollback.message, rollback.incomplete = _summarize(scheduler, number, sorted(stuck))


def _guarded(scheduler: Scheduler, number: int) -> list[str]:
    """Return the clusters whose rollback waits for approval, unless a newer change replaces it."""
    queue = scheduler.queue
    found = ((m.name, queue.progress.get(m.name)) for m in queue.members)
    waiting = {name for name, each in found if each and each.guarded and each.undoes == number}
    return sorted(waiting - scheduler.written)


def _is_held_back(good: PlannedRollout, member: Member) -> bool:
    blocker = good.blocker(member.name)
    return bool(blocker and blocker.permanent)


def _summarize(scheduler: Scheduler, number: int, stuck: list[str]) -> tuple[str, bool]:
    """Return a finished rollback's message, and whether the rollback is incomplete."""
    if stuck:
        return f"not rolled back on {some(stuck)}: there is no good revision to return to", True
    queue = scheduler.queue
    back = [
        (m, p) for m in queue.members if (p := queue.progress.get(m.name)) and p.undoes == number
    ]
    if not back:
        return "no cluster had to be rolled back", False
    labels = {each.number: each.label or each.name for each in scheduler.rollouts}
    label = labels.get(min(p.number for _, p in back), "the last good one")
    unhealthy = [
        m.name for m, p in back if p.phase not in HEALTHY or m.connectivity is Connectivity.DOWN
    ]
    but = f", but {some(sorted(unhealthy))} did not become healthy" if unhealthy else ""
    return f"rolled back to {label}{but}", bool(unhealthy)


def catch_up(scheduler: Scheduler) -> None:
    """Give clusters that are new, or were down, their stage's last good rollout and no newer."""
    queue = scheduler.queue
    busy = {
        next_stage(each.status)
        for each in scheduler.rollouts
        if is_active(each.status) and (stage := occupied_stage(each.status)) and stage.start_time
    }
    for index, members in enumerate(scheduler.stages):
        good = None if index in busy else scheduler.last_good(index)
        if good is None or scheduler.is_paused(good):
            continue
        progress_of = good.progress or queue.progress.get
        due = [
            member
            for member in members
            if ((progress := progress_of(member.name)) is None or progress.number < good.number)
            and (member.connectivity is Connectivity.UP or not queue.needs_cluster)
            and not blocker_for(scheduler, good, member, progress)
        ]
        if due and not _is_catch_up_failing(scheduler, good, index):
            scheduler.assign(good, index, due)


def _is_catch_up_failing(scheduler: Scheduler, good: PlannedRollout, index: int) -> bool:
    """Whether more than `maxFailures` of the clusters that caught up have failed."""
    status, members = good.status, scheduler.stages[index]
    same_stages = status.layout == scheduler.fleet.layout
    left = status.stages[index].end_time if same_stages else status.complete_time
    since, progress_of = seconds(left) if left else 0, good.progress or scheduler.queue.progress.get
    failed = sum(
        each.number == good.number
        and each.written >= since
        and not (each.undoes or each.suspended)
        and (
            each.phase is ChildPhase.FAILED
            or (each.phase is ChildPhase.PROGRESSING and scheduler.is_overdue(index, each.since))
        )
        for member in members
        if member.connectivity is Connectivity.UP and (each := progress_of(member.name))
    )
    return failed > share_of(scheduler.fleet.stages[index].max_failures, len(members))
