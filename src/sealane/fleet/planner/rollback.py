"""Clusters that are not where their stage is: on a rollout that was taken back, or left behind."""

import math

from sealane.api.rollout import Wait
from sealane.api.rollout_sequence import share_of
from sealane.base.text import some
from sealane.fleet.planner.model import HEALTHY, ChildPhase, Connectivity, Member, PlannedRollout
from sealane.fleet.planner.progress import frontier, is_active, occupied, seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage_counts import hindrance


def roll_back_all(board: Scheduler) -> None:
    given = {slot.number for slot in board.lane.slots.values()}
    for run in reversed(board.runs):
        rollback = run.status.rollback
        if rollback and (not rollback.end_time or run.number in given):
            _roll_back(board, run)


def _roll_back(board: Scheduler, run: PlannedRollout) -> None:
    """Last stage first. It waits for the clusters themselves, and for no gate."""
    status, slots, stuck = run.status, board.lane.slots, list[str]()
    assert status.rollback
    for index in reversed(range(len(board.stages))):
        good = board.standing(index)
        members = [(m, slots[m.name]) for m in board.stages[index] if m.name in slots]
        touched = [m for m, slot in members if slot.number == run.number]
        due = [m for m in touched if good and not _is_held_back(good, m)]
        stuck += {m.name for m in touched} - {m.name for m in due} - board.written
        if good and due:
            board.give(good, index, due, undoes=run.number)
        flying = [m for m, s in members if s.undoes == run.number and board.is_in_flight(m, s)]
        if pending := [*flying, *due]:
            message = f"rolling back stage {board.fleet.stages[index].name}"
            if good and good.label:
                message += f" to {good.label}"
            person = not due and all(slots[m.name].needs_person for m in flying)
            status.rollback.message, status.rollback.end_time = message, None
            first = slots[pending[0].name]
            timed = flying and first.condition is ChildPhase.RUNNING
            status.waiting_for = Wait(
                reason="Rollback",
                message=f"cluster {pending[0].name}",
                until=stamp(math.ceil(first.since + board.deadline(index))) if timed else None,
                needs_person=person,
            )
            return
    status.waiting_for = None
    if not status.rollback.end_time:
        status.rollback.end_time = stamp(board.now)
        status.rollback.message, status.rollback.incomplete = _end(board, run, stuck)


def _is_held_back(good: PlannedRollout, member: Member) -> bool:
    obstacle = good.obstacles.get(member.name)
    return bool(obstacle and obstacle.lasting)


def _end(board: Scheduler, run: PlannedRollout, stuck: list[str]) -> tuple[str, bool]:
    if stuck:
        return (
            f"not rolled back on {some(sorted(stuck))}: there is no good revision to return to",
            True,
        )
    slots = board.lane.slots
    back = [
        (m, s) for m in board.lane.members if (s := slots.get(m.name)) and s.undoes == run.number
    ]
    if not back:
        return "no cluster had to be rolled back", False
    labels = {each.number: each.label or each.name for each in board.runs}
    message = (
        f"rolled back to {labels.get(min(slot.number for _, slot in back), 'the last good one')}"
    )
    ailing = [
        member.name
        for member, slot in back
        if slot.condition not in HEALTHY or member.reach is Connectivity.DOWN
    ]
    but = f", but {some(sorted(ailing))} did not become healthy" if ailing else ""
    return message + but, bool(ailing)


def catch_up(board: Scheduler) -> None:
    """Joiners, and clusters that were away, get what their stage has. Never anything newer."""
    busy = {
        frontier(run.status)
        for run in board.runs
        if is_active(run.status) and (stage := occupied(run.status)) and stage.start_time
    }
    for index, members in enumerate(board.stages):
        good = None if index in busy else board.standing(index)
        if good is None or board.is_paused(good):
            continue
        slots = board.slots(good)
        due = [
            member
            for member in members
            if ((slot := slots.get(member.name)) is None or slot.number < good.number)
            and (member.reach is Connectivity.UP or not board.lane.needs_cluster)
            and not hindrance(board, good, member, slot)
        ]
        if due and not _is_failing_latecomers(board, good, index):
            board.give(good, index, due)


def _is_failing_latecomers(board: Scheduler, good: PlannedRollout, index: int) -> bool:
    """The stage's budget also bounds the harm that catching up can do."""
    status, members, slots = good.status, board.stages[index], board.slots(good)
    same_stages = status.layout == board.fleet.layout
    left = status.stages[index].end_time if same_stages else status.complete_time
    since = seconds(left) if left else 0
    failed = sum(
        slot.number == good.number
        and slot.written >= since
        and not slot.undoes
        and not slot.suspended
        and (
            slot.condition is ChildPhase.FAILED
            or (slot.condition is ChildPhase.RUNNING and board.is_overdue(index, slot.since))
        )
        for member in members
        if member.reach is Connectivity.UP and (slot := slots.get(member.name))
    )
    return failed > share_of(board.fleet.stages[index].max_failures, len(members))
