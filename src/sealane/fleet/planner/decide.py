"""The planner's entry point."""

from sealane.fleet.planner.model import Decision, Fleet
from sealane.fleet.planner.rollback import catch_up, roll_back_all
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.supersede import advance_all


def decide(fleet: Fleet, now: float) -> Decision:
    """Return the next statuses, writes and probes. It keeps no state that a restart could lose."""
    decision = Decision(claimed=dict(fleet.claimed))
    for queue in fleet.queues:
        scheduler = Scheduler(fleet, queue, now, decision)
        advance_all(scheduler)
        roll_back_all(scheduler)
        catch_up(scheduler)
        decision.statuses |= {rollout.name: rollout.status for rollout in scheduler.rollouts}
    return decision
