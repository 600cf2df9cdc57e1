"""Drives the planner through seeded random histories.

`python -m tests.support.simulation COUNT` is the long form, and `--seed N` tells one history.
"""

import random
import sys

from tests.support.simulation_command import first_violation, main
from tests.support.simulation_events import EVENTS, random_world
from tests.support.simulation_judge import require
from tests.support.simulation_operator import Operator
from tests.support.simulation_world import Cluster
from tests.support.timeline import EPOCH

EVENTS_IN_A_HISTORY = 10
GAPS = (0, 1.25, 4, 4, 10, 10, 25)


def events_of(seed):
    return random.Random(f"events {seed}").choices(EVENTS, k=EVENTS_IN_A_HISTORY)


def live(seed, verbose=False):
    """Raises `Violation` if a promise is broken."""
    dice = random.Random(seed)
    world = random_world(dice)
    operator = Operator(world, check_purity=seed % 20 == 0)
    try:
        if dice.random() < 0.7:
            world.commit(approved_stages=[stage.name for stage in world.stages], skip_soak=True)
            operator.run(3000)
        world.commit()
        operator.run(dice.choice(GAPS))
        for happen in events_of(seed):
            if verbose:
                print(f"{world.now - EPOCH:8.2f} {happen.__name__}")
            happen(operator, dice)
            operator.run(dice.choice(GAPS))
        _end_well(operator)
    finally:
        if verbose:
            print(_describe(world))


def _end_well(operator):
    """Most faults pass by themselves. People mend the rest, and do what status asks of them."""
    world = operator.world
    names = [stage.name for stage in world.stages]
    for rollout in world.rollouts.values():
        rollout.steer(paused=False, approved_stages=names)
    operator.run()
    for rollout in world.rollouts.values():
        wait = rollout.active and rollout.status.waiting_for
        require(not wait or wait.needs_person, f"{rollout.name} hangs: {rollout.status.message}")
    for cluster in world.clusters.values():
        cluster.never_confirms = False
        if revert := cluster.revert:
            revert.found_at = revert.repaired_at = world.now
    operator.run()
    if not any(cluster.deploys for cluster in world.members(0)):
        world.clusters["canary"] = Cluster("canary", 0)
        operator.run()
    newest = world.rollouts[len(world.rollouts)]
    stopped = newest.status.state in ("FAILED", "CANCELLED")
    if stopped or newest.flaw or newest.spec.clusters:
        newest = world.commit(approved_stages=names, skip_soak=True)
        operator.run()
    for rollout in world.rollouts.values():
        require(not rollout.active, f"{rollout.name} hangs: {rollout.status.message}")
        rollback = rollout.status.rollback
        require(not rollback or rollback.end_time, f"the rollback of {rollout.name} hangs")
    behind = [
        c.name for c in world.clusters.values() if c.present and c.number < newest.spec.number
    ]
    require(newest.status.state == "COMPLETED", f"{newest.name} {newest.status.message}")
    require(not behind, f"{behind} never got {newest.name}")


def _describe(world):
    writes = [f"{at - EPOCH:8.2f} {cluster} gets web-{n}" for at, cluster, n in world.log]
    rollouts = [f"{r.flaw} {r.spec.dump()} {r.status.dump()}" for r in world.rollouts.values()]
    parts = [
        *writes,
        f"At {world.now - EPOCH}:",
        *world.stages,
        *world.clusters.values(),
        *rollouts,
    ]
    return "\n".join(map(str, parts))


def broken_promise(seed):
    return first_violation(live, seed)


if __name__ == "__main__":
    sys.exit(main(live, __doc__, count=10_000, chunksize=50, events_of=events_of))
