"""Drives Kubernetes upgrades through seeded random histories.

`python -m tests.support.upgrade_simulation COUNT` is the long form, and `--seed N` tells one.
"""

import random
import sys

from sealane.fleet.planner.model import StageRules
from sealane.fleet.upgrades.model import ALL_TYPES
from tests.support.simulation_command import first_violation, main
from tests.support.upgrade_simulation_judge import at_the_end, component_of, version_of
from tests.support.upgrade_simulation_operator import Operator
from tests.support.upgrade_simulation_world import NODES, PLANE, SCOPES, Cluster, Hours, World

EVENTS_IN_A_HISTORY = 10
GAPS = (0, 5, 10, 30, 100, 300)
OLDEST, NEWEST = 31, 34


def random_world(dice):
    stages = [
        StageRules(
            f"s{index}",
            soak=dice.choice((0, 50, 50)),
            max_concurrency=dice.choice((1, "100%", "100%")),
            max_failures=dice.choice((0, 0, 0, 1)),
            deadline=150,
            allow_empty=dice.random() < 0.2,
        )
        for index in range(dice.choice((2, 2, 3)))
    ]
    available = [(minor, dice.randrange(1, 4)) for minor in range(OLDEST, dice.choice((33, 34)))]
    spelling = dice.choice(("1.{}.{}", "1.{}.{}", "1.{}.{}", "1.{}.{}-gke.200", "1.{}"))
    world = World(stages, available, spelling)
    for stage in range(len(stages)):
        for _ in range(dice.choice((1, 1, 2))):
            world.join(random_cluster(world, dice, stage))
    if dice.random() < 0.5:
        world.listed = set(range(OLDEST, dice.choice((33, 34, 34, 35))))
        world.commit()
    return world


def random_cluster(world, dice, stage):
    vendor = dice.choice(("plain", "plain", "gke", "eks"))
    cluster = Cluster(f"c{len(world.clusters)}", stage, vendor, latency=dice.choice((10, 10, 40)))
    cluster.max_skew, cluster.provisioned = dice.choice((1, 1, 2, 3)), dice.random() < 0.8
    cluster.hours = Hours(dice.choice((200, 200, 200, 60)))
    build = ()
    if vendor == "gke":
        patches, build = (0, *dice.sample(range(1, 8), 4)), (dice.choice((100, 200)),)
        cluster.builds = tuple((m, p, *build) for m in range(OLDEST, NEWEST + 1) for p in patches)
    plane = (dice.choice((31, 32, 32, 32, 32, 32, 33)), dice.choice((0, 0, 0, 1, 2, 4)), *build)
    lagging = (plane[0] - dice.choice((0, 1, 1, 2)), 0, *build)
    nodes = dice.choice((plane, plane, plane, lagging, None))
    cluster.rollouts = {PLANE: plane} | ({NODES: nodes} if nodes else {})
    return cluster


def _any_cluster(world, dice):
    return dice.choice(list(world.clusters.values()))


def a_patch_is_offered(world, _, dice):
    minor = dice.choice(sorted(world.available))[0]
    world.available.add((minor, max(patch for m, patch in world.available if m == minor) + 1))


def a_minor_is_offered(world, _, dice):
    world.available.add((min(max(world.available)[0] + 1, NEWEST), dice.randrange(3)))


def the_scope_changes(world, _, dice):
    world.types = [each for each in ALL_TYPES if dice.random() < 0.7]


def a_cluster_joins(world, _, dice):
    world.join(random_cluster(world, dice, dice.randrange(len(world.stages))))


def a_cluster_is_to_be_made(world, _, dice):
    cluster = random_cluster(world, dice, dice.randrange(len(world.stages)))
    if dice.random() < 0.3:
        cluster.initial = cluster.spelled(PLANE).removesuffix("-eks-abc")
    cluster.rollouts = {}
    world.join(cluster)


def eks_patches_itself(world, *_):
    for cluster in world.clusters.values():
        if cluster.vendor == "eks" and cluster.rollouts:
            minor, patch = cluster.rollouts[PLANE]
            world.become(cluster, PLANE, (minor, patch + 1))


def an_exclusion_begins(world, _, dice):
    hours = _any_cluster(world, dice).hours
    hours.excluded, hours.until = dice.choice(list(SCOPES.values())), world.now + 500
    world.after(500)


def a_provisioner_fails(world, _, dice):
    cluster = _any_cluster(world, dice)

    def mend():
        cluster.broken = False
        if cluster.jobs:
            world.finish(cluster)

    cluster.broken = True
    world.after(dice.choice((100, 400)), mend)


def an_api_server_is_away(world, _, dice):
    world.take_away(_any_cluster(world, dice), dice.choice((5, 20, 60, 60, 200)))


def an_addon_gets_its_next_values(world, *_):
    if world.listed:
        world.listed.add(max(world.listed) + 1)
        world.commit()


def an_addon_fails(world, _, dice):
    if world.listed:
        cluster = _any_cluster(world, dice)
        cluster.addon_broken = cluster.troubled = True
        world.after(dice.choice((60, 400)), lambda: setattr(cluster, "addon_broken", False))


def a_removed_api_is_used(world, _, dice):
    _any_cluster(world, dice).removed_api = True


def a_person_steers(world, _, dice):
    if active := [each for each in world.upgrades if each.active]:
        rollout = dice.choice(active)
        rollout.steer(**dice.choice(({"paused": not rollout.spec.paused}, {"cancelled": True})))


def a_person_starts_one(world, operator, dice):
    operator.start(dice.choice((PLANE, NODES)), dice.choice(world.offered()))


def a_release_is_committed(world, *_):
    world.commit()


def the_operator_dies(_, operator, dice):
    operator.crash = (dice.random(), dice.choice((0, 30)))


def the_operator_restarts(_, operator, dice):
    operator.restart(dice.choice((0, 30, 200)))


def the_hub_is_away(_, operator, dice):
    operator.lose_hub(dice.choice((4, 30, 200)))


def a_save_is_lost(_, operator, dice):
    operator.lost_save = dice.random()


EVENTS = (
    a_patch_is_offered,
    a_patch_is_offered,
    a_minor_is_offered,
    the_scope_changes,
    a_cluster_joins,
    a_cluster_is_to_be_made,
    eks_patches_itself,
    an_exclusion_begins,
    a_provisioner_fails,
    an_api_server_is_away,
    a_removed_api_is_used,
    a_person_steers,
    a_person_starts_one,
    a_release_is_committed,
    the_operator_dies,
    the_operator_restarts,
    the_hub_is_away,
    a_save_is_lost,
    an_addon_gets_its_next_values,
    an_addon_fails,
)


def live(seed, verbose=False):
    """Raises `Violation` if a promise is broken."""
    dice = random.Random(seed)
    world = random_world(dice)
    operator = Operator(world)
    try:
        for _ in range(EVENTS_IN_A_HISTORY):
            operator.run(dice.choice(GAPS))
            happen = dice.choice(EVENTS)
            happen(world, operator, dice)
            world.say(happen.__name__)
        _end_well(world, operator)
    finally:
        if verbose:
            print(
                *world.log,
                *world.stages,
                *world.clusters.values(),
                world.offered(),
                operator.fault,
                sep="\n",
            )


def _end_well(world, operator):
    """Every fault passes by itself. People do only what status asks, and retry what has halted."""
    world.types, retried = list(ALL_TYPES), set()
    operator.run()
    while (
        _help(world)
        or _help_addon(world)
        or _retry(world, operator, retried)
        or _help_latecomers(world)
    ):
        operator.run()
    if operator.fault:  # Every cluster is ahead of the offer.
        world.available.add((NEWEST, 9))
        world.available |= {(minor, 0) for minor in range(OLDEST, NEWEST)}
        return _end_well(world, operator)
    return at_the_end(world)


def _help(world):
    before = [each.spec for each in (*world.upgrades, *world.releases)]
    for rollout in (*world.upgrades, *world.releases):
        wait, spec = rollout.status.waiting_for, rollout.spec
        match wait and wait.needs_person and wait.reason:
            case "Paused":
                rollout.steer(paused=False)
            case "Preflight":
                rollout.steer(waived_clusters=list(world.clusters))
            case "EmptyStage":
                done = {*spec.completed_stages, rollout.status.current_stage}
                rollout.steer(completed_stages=sorted(done))
    return before != [each.spec for each in (*world.upgrades, *world.releases)]


def _help_addon(world):
    """Give it the values of every minor, and start it again if it has failed."""
    lacking = set(range(OLDEST, NEWEST + 1)) - world.listed
    if not world.listed or not (lacking or world.releases[-1].status.state == "FAILED"):
        return False
    world.listed |= lacking
    world.commit()
    return True


def _help_latecomers(world):
    """No rollout waits for these: one fails its preflight, or has no build old enough to start."""
    helped = False
    for cluster in world.clusters.values():
        if cluster.builds and not (cluster.record or cluster.initial):
            cluster.initial, helped = "1.{}.{}-gke.{}".format(*min(cluster.builds)), True
        if cluster.removed_api:
            cluster.removed_api, helped = False, True
    return helped


def _retry(world, operator, retried):
    for rollout in world.upgrades:
        halted = rollout.status.state_reason in ("StageFailed", "Cancelled")
        key = (component_of(rollout), version_of(rollout))
        if halted and key not in retried:  # noqa: SIM102
            if not operator.start(key[0], rollout.spec.version_upgrade.desired_version):
                retried.add(key)
                return True
    return False


def broken_promise(seed):
    return first_violation(live, seed)


if __name__ == "__main__":
    sys.exit(main(live, __doc__, count=2000, chunksize=10))
