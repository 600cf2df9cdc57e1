"""Brings clusters to their stage's last good rollout: by rolling back, or by catching up."""

import math

from sealane.api.model import ObjectRef
from sealane.api.rollout import NotRestored, Rollback, Wait
from sealane.api.rollout_sequence import share_of
from sealane.base.redaction import shorten
from sealane.base.text import some
from sealane.fleet.planner.model import (
    HEALTHY,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Member,
    PlannedRollout,
)
from sealane.fleet.planner.progress import is_active, next_stage, occupied_stage, seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage_counts import blocker_for

_CLUSTERS_SHOWN = 10
_NO_GOOD = "there is no good revision to return to"


def roll_back_all(scheduler: Scheduler) -> None:
    in_use = {progress.number for progress in scheduler.queue.progress.values()}
    in_use |= {each.undoes for each in scheduler.queue.progress.values() if each.guarded}
    for rollout in reversed(scheduler.rollouts):
        rollback = rollout.status.rollback
        if rollback and (not rollback.end_time or rollback.clusters or rollout.number in in_use):
            _roll_back(scheduler, rollout, rollback)


def _roll_back(scheduler: Scheduler, rollout: PlannedRollout, rollback: Rollback) -> None:
    """Roll back the last stage first. Wait for its clusters, but for no soak, check or window.

    A cluster whose rollback would destroy data, or meets an outage, holds up no other stage, and
    only keeps this from ending. One that has ended incomplete follows its clusters until they are
    back, or have a later rollout.
    """
    held: list[Member] = []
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
        held += [m for m in in_flight if progress[m.name].unknown]
        in_flight = [m for m in in_flight if not progress[m.name].unknown]
        if in_flight or due:
            return _wait(scheduler, rollout, rollback, in_flight, due)
    if held:
        return _wait(scheduler, rollout, rollback, held, [])
    rollout.status.waiting_for = None
    if guarded := _guarded(scheduler, number):
        rollback.clusters, rollback.incomplete = _not_restored(scheduler, number), False
        rollback.message = f"the rollback waits for approval on {some(guarded)}"
        rollback.end_time = None
        rollout.status.waiting_for = Wait(
            reason="RollbackApproval",
            message=shorten(f"cluster {guarded[0]}: {progress[guarded[0]].message}", 700),
            needs_person=True,
            cluster=guarded[0],
            object=ObjectRef.of(progress[guarded[0]].object),
        )
    elif not rollback.end_time or rollback.clusters:
        _conclude(scheduler, rollback, number, sorted(stuck))
    return None


def _wait(
    scheduler: Scheduler,
    rollout: PlannedRollout,
    rollback: Rollback,
    in_flight: list[Member],
    due: list[Member],
) -> None:
    progress, first = scheduler.queue.progress, (in_flight or due)[0]
    good, own = scheduler.last_good(first.stage), progress[first.name]
    to = f" to {good.label}" if good and good.label else ""
    rollback.message = f"rolling back stage {scheduler.fleet.stages[first.stage].name}{to}"
    rollback.end_time, rollback.incomplete = None, False
    # Only what an outage holds up is listed, since the rest changes with every write.
    rollback.clusters = _not_restored(scheduler, rollout.number, only_unknown=True)
    if in_flight and own.unknown and rollback.clusters:
        rollback.message += f", but {_describe(rollback.clusters[0])}"
    timed = in_flight and own.phase is ChildPhase.PROGRESSING
    rollout.status.waiting_for = Wait(
        reason="Rollback",
        message=f"cluster {first.name}",
        until=stamp(math.ceil(own.since + scheduler.deadline(first.stage))) if timed else None,
        needs_person=not due and all(progress[m.name].needs_user for m in in_flight),
        cluster=first.name,
        object=ObjectRef.of(own.object),
    )


def _guarded(scheduler: Scheduler, number: int) -> list[str]:
    """Return the clusters whose rollback waits for approval, unless a newer change replaces it."""
    queue = scheduler.queue
    found = ((m.name, queue.progress.get(m.name)) for m in queue.members)
    waiting = {name for name, each in found if each and each.guarded and each.undoes == number}
    return sorted(waiting - scheduler.written)


def _is_held_back(good: PlannedRollout, member: Member) -> bool:
    blocker = good.blocker(member.name)
    return bool(blocker and blocker.permanent)


def _conclude(scheduler: Scheduler, rollback: Rollback, number: int, stuck: list[str]) -> None:
    """End a rollback, or correct one that had ended incomplete."""
    queue, had_ended = scheduler.queue, bool(rollback.end_time)
    written = {
        m.name: p for m in queue.members if (p := queue.progress.get(m.name)) and p.undoes == number
    }
    left = _not_restored(scheduler, number, most=len(queue.members))
    replaced = had_ended and not left and any(c.cluster not in written for c in rollback.clusters)
    rollback.clusters, rollback.incomplete = left[:_CLUSTERS_SHOWN], bool(left) or replaced
    if not (had_ended and rollback.incomplete):
        rollback.end_time = stamp(scheduler.now)
    labels = {each.number: each.label or each.name for each in scheduler.rollouts}
    oldest = min((each.number for each in written.values()), default=0)
    done = f"rolled back to {labels.get(oldest, 'the last good one')}"
    behind = [c for c in left if not ((p := written.get(c.cluster)) and _is_back(p))]
    if stuck:
        rollback.message = f"not rolled back on {some(stuck)}: {_NO_GOOD}"
    elif behind:
        names = some([each.cluster for each in behind])
        rollback.message = f"not rolled back on {names}: {_describe(behind[0])}"
    elif left:
        rollback.message = f"{done}, but {some([c.cluster for c in left])} did not become healthy"
    elif replaced:
        rollback.message = "the rollback did not finish; the rest has a later rollout, or has left"
    else:
        rollback.message = done if written else "no cluster had to be rolled back"


def _is_back(progress: ClusterProgress) -> bool:
    return progress.applied or progress.phase in HEALTHY


def _not_restored(
    scheduler: Scheduler, number: int, *, only_unknown: bool = False, most: int = _CLUSTERS_SHOWN
) -> list[NotRestored]:
    """Return the clusters that rollout `number` touched, and that are not back and healthy."""
    found = []
    for member in scheduler.queue.members:
        each = scheduler.queue.progress.get(member.name)
        if each is None or number not in (each.number, each.undoes):
            continue
        down = member.connectivity is Connectivity.DOWN
        if only_unknown and not (down or each.unknown):
            continue
        why = member.error if down else each.message
        if each.number == number:
            if member.name not in scheduler.written and not scheduler.last_good(member.stage):
                why = _NO_GOOD
        elif each.phase in HEALTHY and not down:
            continue
        found.append((member.name, each.runs, why))
    return [
        NotRestored(cluster=name, runs=runs, message=shorten(why, 400))
        for name, runs, why in sorted(found)[:most]
    ]


def _describe(each: NotRestored) -> str:
    runs = f" runs {each.runs}" if each.runs else " is not back"
    return f"{each.cluster}{runs}" + (f" ({each.message})" if each.message else "")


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
