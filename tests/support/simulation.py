"""Drives the planner through seeded random histories.

`python -m tests.support.simulation COUNT` is the long form, and `--seed N` tells one history.
"""

import argparse
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from tests.support.simulation_events import EVENTS, random_world
from tests.support.simulation_judge import Violation, require
from tests.support.simulation_operator import Operator
from tests.support.simulation_world import EPOCH, Cluster

EVENTS_IN_A_HISTORY = 14
GAPS = (0, 1.25, 10, 25, 60, 150)


def live(seed, verbose=False):
    """Raises `Violation` if a promise is broken."""
    dice = random.Random(seed)
    world = random_world(dice)
    operator = Operator(world, check_purity=seed % 20 == 0)
    try:
        world.commit(approved_stages=[stage.name for stage in world.stages])
        operator.run(dice.choice((0, 3000, 3000)))
        for _ in range(EVENTS_IN_A_HISTORY):
            happen = dice.choice(EVENTS)
            if verbose:
                print(f"{world.now - EPOCH:8.2f} {happen.__name__}")
            happen(operator, dice)
            operator.run(dice.choice(GAPS))
        _end_well(operator)
    finally:
        if verbose:
            print(_describe(world))


def _end_well(operator):
    """Every fault passes by itself. People do only what status would ask of them."""
    world = operator.world
    names = [stage.name for stage in world.stages]
    for rollout in world.rollouts.values():
        if rollout.active:
            rollout.steer(paused=False, approved_stages=names)
    operator.run()
    if not any(cluster.real for cluster in world.members(0)):
        world.clusters["canary"] = Cluster("canary", 0)
        operator.run()
    newest = world.rollouts[len(world.rollouts)]
    stopped = newest.status.state in ("FAILED", "CANCELLED")
    if stopped or newest.flaw or newest.spec.clusters:
        newest = world.commit(approved_stages=names)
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
    try:
        live(seed)
    except Violation as violation:
        return f"seed {seed}: {violation}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=10_000)
    parser.add_argument("--seed", type=int)
    args = parser.parse_args()
    if args.seed is not None:
        return live(args.seed, verbose=True)
    began = time.monotonic()
    with ProcessPoolExecutor() as pool:
        broken = list(filter(None, pool.map(broken_promise, range(args.count), chunksize=50)))
    took = time.monotonic() - began
    print(*broken, f"{args.count} histories in {took:.0f} s, {len(broken)} broken", sep="\n")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main())
