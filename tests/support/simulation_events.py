"""Random fleets, and the things that happen to them. An event takes the operator and the dice."""

import math
from dataclasses import replace

from sealane.fleet.maintenance.calendar import ALWAYS
from sealane.fleet.planner.model import ChildPhase, Connectivity, StageRules, Verdict
from tests.support.simulation_scaling import Scaling
from tests.support.simulation_world import Cluster, Flaw, Hours, World

SOAKS = (0, 10, 20, 40)
"""They are short because every 5 s of a soak takes a decision."""
CONCURRENCIES = (1, 1, 2, "50%", "100%")
BUDGETS = (0, 0, 1, 1, "34%", "50%")
EVENTS = []
"""Each event, as often as its weight."""


def event(weight):
    def add(function):
        EVENTS.extend([function] * weight)
        return function

    return add


def random_world(dice):
    stages = [_stage(dice, f"s{n}") for n in range(dice.choice((1, 2, 2, 2, 3)))]
    clusters = [
        _cluster(dice, f"c{n}", n if n < len(stages) else dice.randrange(len(stages)))
        for n in range(dice.randint(2, 5))
    ]
    world = World(stages, clusters, dice.choice(("Halt", "Rollback")))
    world.needs_cluster = dice.random() < 0.85
    return world


def _stage(dice, name):
    return StageRules(
        name,
        soak=dice.choice(SOAKS),
        max_concurrency=dice.choice(CONCURRENCIES),
        max_failures=dice.choice(BUDGETS),
        deadline=dice.choice((None, 120, 400)),
        require_approval=dice.random() < 0.1,
        allow_empty=dice.random() < 0.2,
        check_interval=dice.choice((None, 30)),
    )


def _cluster(dice, name, stage):
    hours = Hours(600, dice.randrange(600), 200) if dice.random() < 0.2 else ALWAYS
    return Cluster(
        name, stage, dice.choice((0.5, 0.5, 10, 10, 40)), hours, deploys=dice.random() < 0.95
    )


def _any_cluster(operator, dice):
    """Prefer one that a rollout is changing, since little can go wrong elsewhere."""
    world = operator.world
    clusters = list(world.clusters.values())
    changing = [c for c in clusters if c.child and world.rollouts[c.number].active]
    return dice.choice(changing if changing and dice.random() < 0.6 else clusters)


def _recent(operator, dice):
    return dice.choice(list(operator.world.rollouts.values())[-3:])


def _for_a_while(operator, dice, target, field, bad, good):
    setattr(target, field, bad)
    operator.world.after(dice.choice((5, 25, 150, 700)), lambda: setattr(target, field, good))


@event(12)
def good_commit(operator, dice):
    operator.world.commit()


@event(4)
def bad_commit(operator, dice):
    spares = [name for name in operator.world.clusters if dice.random() < 0.5]
    operator.world.commit(dice.choice(list(Flaw)), spares)


@event(2)
def urgent_start(operator, dice):
    flags = {name: dice.random() < 0.4 for name in ("supersede", "skip_soak", "ignore_maintenance")}
    chosen = dice.sample(list(operator.world.clusters), dice.choice((0, 0, 1, 2)))
    operator.world.commit(trigger="USER", clusters=chosen, **flags)


@event(4)
def flap(operator, dice):
    bad = dice.choice(
        (ChildPhase.PROGRESSING, ChildPhase.PROGRESSING, ChildPhase.RERUNNING, ChildPhase.FAILED)
    )
    _for_a_while(operator, dice, _any_cluster(operator, dice), "workload", bad, ChildPhase.READY)


@event(1)
def flap_everywhere(operator, dice):
    for cluster in operator.world.clusters.values():
        _for_a_while(operator, dice, cluster, "workload", ChildPhase.PROGRESSING, ChildPhase.READY)


@event(3)
def bad_check(operator, dice):
    bad = dice.choice((Verdict.NO_PASS, Verdict.NO_PASS, Verdict.FAIL))
    _for_a_while(operator, dice, _any_cluster(operator, dice), "check", bad, Verdict.PASS)


@event(4)
def scaling(operator, dice):
    Scaling(
        operator.world,
        _any_cluster(operator, dice),
        replicas=dice.choice((2, 3, 10)),
        drain=dice.random() < 0.4,
        takes=dice.choice((2, 25, 150)),
        crashes=dice.random() < 0.2,
    )


@event(2)
def child_outage(operator, dice):
    world, cluster = operator.world, _any_cluster(operator, dice)
    _for_a_while(operator, dice, cluster, "blind_since", cluster.blind_since or world.now, None)


@event(3)
def no_data(operator, dice):
    cluster = _any_cluster(operator, dice)
    _for_a_while(operator, dice, cluster, "check", Verdict.UNKNOWN, Verdict.PASS)


@event(3)
def blip_in_hub_outage(operator, dice):
    """A check or a workload fails, and recovers before anything can be saved."""
    world, cluster = operator.world, _any_cluster(operator, dice)
    field, bad, good = dice.choice(
        (
            ("check", Verdict.NO_PASS, Verdict.PASS),
            ("check", Verdict.FAIL, Verdict.PASS),
            ("workload", ChildPhase.PROGRESSING, ChildPhase.READY),
        )
    )
    world.stop_hub(4)
    setattr(cluster, field, bad)
    world.after(2, lambda: setattr(cluster, field, good))


@event(4)
def hand_revert(operator, dice):
    """A watch finds it, or a later drift check, or only the confirmation."""
    found_in, repair_takes = dice.choice((0, 15, math.inf)), dice.choice((0.5, 60, math.inf))
    operator.world.revert(_any_cluster(operator, dice), found_in, repair_takes)


@event(2)
def endless_confirmation(operator, dice):
    cluster = _any_cluster(operator, dice)
    if dice.random() < 0.3:
        cluster.never_confirms = True
    else:
        _for_a_while(operator, dice, cluster, "never_confirms", True, False)


@event(4)
def outage(operator, dice):
    _for_a_while(
        operator,
        dice,
        _any_cluster(operator, dice),
        "connectivity",
        Connectivity.DOWN,
        Connectivity.UP,
    )


@event(4)
def unseen_death(operator, dice):
    _for_a_while(operator, dice, _any_cluster(operator, dice), "dead_unseen", True, False)


@event(2)
def suspension(operator, dice):
    cluster = _any_cluster(operator, dice)
    target, field = dice.choice(
        ((cluster, "suspended"), (cluster, "held"), (operator.world, "suspended"))
    )
    _for_a_while(operator, dice, target, field, True, False)


@event(2)
def join(operator, dice):
    world = operator.world
    cluster = _cluster(dice, f"c{len(world.clusters)}", dice.randrange(len(world.stages)))
    world.clusters[cluster.name] = cluster
    if dice.random() < 0.5:
        _for_a_while(
            operator, dice, cluster, "connectivity", Connectivity.PROVISIONING, Connectivity.UP
        )


@event(2)
def leave(operator, dice):
    _for_a_while(
        operator, dice, _any_cluster(operator, dice), "present", False, dice.random() < 0.7
    )


@event(1)
def move(operator, dice):
    _any_cluster(operator, dice).stage = dice.randrange(len(operator.world.stages))


@event(2)
def pause(operator, dice):
    rollout = _recent(operator, dice)
    rollout.steer(paused=True)
    if dice.random() < 0.8:
        operator.world.after(dice.choice((20, 300)), lambda: rollout.steer(paused=False))


@event(2)
def approve(operator, dice):
    _recent(operator, dice).steer(approved_stages=[each.name for each in operator.world.stages])


@event(2)
def cancel_or_undo(operator, dice):
    _recent(operator, dice).steer(**{dice.choice(("cancelled", "undo", "undo")): True})


@event(1)
def complete_stage(operator, dice):
    rollout = _recent(operator, dice)
    rollout.steer(completed_stages=[*rollout.spec.completed_stages, rollout.status.current_stage])


@event(2)
def edit_gates(operator, dice):
    world = operator.world
    field, values = dice.choice(
        (("soak", SOAKS), ("max_failures", BUDGETS), ("max_concurrency", CONCURRENCIES))
    )
    chosen, change = dice.choice(world.stages), {field: dice.choice(values)}
    world.stages = tuple(replace(s, **change) if s is chosen else s for s in world.stages)


@event(1)
def edit_layout(operator, dice):
    world = operator.world
    world.layout += 1
    world.stages = tuple(_stage(dice, f"s{n}") for n in range(dice.randint(1, 3)))
    for cluster in world.clusters.values():
        cluster.stage = min(cluster.stage, len(world.stages) - 1)


@event(2)
def restart(operator, dice):
    operator.restart(dice.choice((0, 20, 500)))


@event(3)
def hub_outage(operator, dice):
    operator.world.stop_hub(dice.choice((4, 20, 100, 500)))


@event(3)
def lost_save(operator, dice):
    operator.loses = dice.choice(("request", "reply"))


@event(3)
def restore(operator, dice):
    """Back the hub up now and restore it later, with the operator stopped or left running."""
    world, put_back, stops = operator.world, operator.back_up(), dice.random() < 0.5

    def happen():
        if stops:
            operator.restart(20)
        put_back()

    world.after(dice.choice((20, 100, 400)), happen)


@event(3)
def crash(operator, dice):
    operator.crash = (dice.random(), dice.choice((0, 20, 500)))
