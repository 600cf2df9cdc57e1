"""The one function that decides all of a sequence's rollouts."""

from sealane.fleet.planner.model import Decision, Fleet
from sealane.fleet.planner.rollback import catch_up, roll_back_all
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.supersede import advance_all


def decide(fleet: Fleet, now: float) -> Decision:
    """Changes nothing that it is given, and remembers nothing, so a restart cannot mislead it."""
    decision = Decision(taken=dict(fleet.claimed))
    for lane in fleet.lanes:
        board = Scheduler(fleet, lane, now, decision)
        advance_all(board)
        roll_back_all(board)
        catch_up(board)
        decision.statuses |= {run.name: run.status for run in board.runs}
    return decision
