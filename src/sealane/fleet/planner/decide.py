"""The one function that decides all of a sequence's rollouts."""

from sealane.fleet.planner.model import Decision, Fleet
from sealane.fleet.planner.rollback import catch_up, roll_back_all
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.supersede import advance_all


def decide(fleet: Fleet, now: float) -> Decision:
    """Changes nothing that it is given, and remembers nothing, so a restart cannot mislead it."""
    decision = Decision(taken=dict(fleet.claimed))
    for queue in fleet.queues:
        scheduler = Scheduler(fleet, queue, now, decision)
        advance_all(scheduler)
        roll_back_all(scheduler)
        catch_up(scheduler)
        decision.statuses |= {rollout.name: rollout.status for rollout in scheduler.rollouts}
    return decision
