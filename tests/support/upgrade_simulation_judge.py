"""The promises of an upgrade, checked against what the world itself has recorded."""

from sealane.api.rollout_sequence import share_of
from sealane.fleet.planner.model import ChildPhase
from tests.support.simulation_judge import require
from tests.support.upgrade_simulation_world import NODES, PLANE, covers, numbers

_UNNOTICED = 6
"""An outage of the hub shows only when a save fails, and a soak saves every 5 s."""


def version_of(rollout):
    return numbers(rollout.spec.version_upgrade.desired_version)


def component_of(rollout):
    return NODES if rollout.spec.version_upgrade.type == "TYPE_NODE_POOL" else PLANE


def allow_record(cluster, data, *, ordered):
    for component, text in data.items():
        new = numbers(text)
        if cluster.record:
            old = numbers(cluster.record["data"][component])
            require(covers(new, old[: len(new)]), f"{cluster.name}: {component} goes down")
            if new == old:
                continue
        has = cluster.rollouts.get(component)
        require(ordered or not has or covers(has, new), f"{cluster.name} moves with no rollout")
    plane, nodes = numbers(data[PLANE]), numbers(data[NODES])
    require(covers(plane, nodes[: len(plane)]), f"{cluster.name} is told of newer nodes")


def allow_upgrade(world, cluster, rollout, text):
    name, component, told = cluster.name, component_of(rollout), numbers(text)
    step, spec = cluster.step_to(component, told), rollout.spec
    require(not covers(cluster.rollouts[component], told), f"{name} is told what it has")
    spelled = told in cluster.builds if cluster.builds else told == cluster.best(told)
    spelled |= bool(cluster.builds) and component == NODES and told == cluster.rollouts[PLANE]
    require(spelled, f"{name} is told {text}, which is not its spelling")
    require(told <= cluster.best(version_of(rollout)), f"{name} is told more than {rollout.name}")
    _keeps_skew(cluster, component, told)
    a_patch = numbers(cluster.record["data"][component])[0] == told[0]
    # It may have arrived unseen, and a minor is the stricter type.
    asked = {step, step.replace("PATCH", "MINOR")} if cluster.is_down else {step}
    require(asked & {*(spec.version_upgrade.upgrade_types or asked)}, f"{step} is out of scope")
    if world.listed and step.endswith("MINOR"):
        _keeps_addon_in_step(world, cluster, component, told[0])
    require(not cluster.hours.closure(world.now, step), f"{name} moves outside its window")
    require(not (rollout.active and spec.paused), f"{name} moves in a pause")
    require(not rollout.status.rollback, f"{rollout.name} is rolled back")
    require(rollout.active or rollout.status.state == "COMPLETED", f"{rollout.name} has ended")
    a_cure = a_patch and cluster.is_down
    held = cluster.removed_api and name not in spec.waived_clusters and not a_cure
    require(not (held and step == "CONTROL_PLANE_MINOR"), f"{name} passes its preflight")
    twice = world.is_releasing(cluster) or _is_upgrading(world, cluster)
    require(not twice and cluster.jobs.keys() <= {component}, f"{name} takes two changes at once")
    members = [c for c in world.clusters.values() if c.stage == cluster.stage]
    limit = max(share_of(world.stages[cluster.stage].max_concurrency, len(members)), 1)
    flying = sum(_is_upgrading(world, each) for each in members)
    require(flying < limit, f"{name} is beyond its stage's concurrency")
    for stage in range(cluster.stage):
        if world.stages[stage].name not in spec.completed_stages:
            _has_soaked(world, stage, rollout)


def _keeps_addon_in_step(world, cluster, component, minor):
    name = cluster.name
    if component == PLANE:
        prepared = minor in world.tables.get(cluster.release, ())
        require(prepared, f"{name} moves to a minor that its add-on has no values for")
    else:
        moved = cluster.addon_minor == cluster.rollouts[PLANE][0]
        ready = moved and world.child_phase(cluster) is ChildPhase.READY
        require(ready, f"{name} moves its nodes before its add-on")


def allow_addon(cluster, minor):
    name, old = cluster.name, cluster.addon_minor or minor
    require(minor >= old, f"{name}: its add-on returns to an older minor")
    early = cluster.rollouts and minor > cluster.rollouts[PLANE][0]
    require(not early, f"{name}: its add-on moves before its control plane")


def allow_failure(world, rollout, status):
    """Only a fault of the cluster's own fails an upgrade, or outages that use up the deadline."""
    cluster = world.clusters[status.failed_cluster]
    away = sum(min(end, world.now) - start for start, end in cluster.outages)
    late = away + cluster.latency >= world.stages[cluster.stage].deadline
    require(cluster.troubled or late, f"{rollout.name} fails, though good: {status.message}")


def allow_release(world, cluster):
    require(not _is_upgrading(world, cluster), f"{cluster.name} takes two changes at once")


def _is_upgrading(world, cluster):
    deadline = world.stages[cluster.stage].deadline
    timely = any(world.now < since + deadline for _, since in cluster.jobs.values())
    return bool(cluster.rollouts) and timely and not cluster.failed


def _keeps_skew(cluster, component, told):
    name, plane, nodes = cluster.name, cluster.rollouts[PLANE], cluster.rollouts.get(NODES)
    if component == NODES:
        require(covers(plane, told), f"{name} breaks the skew: its nodes would be newer")
    elif told[0] > plane[0]:
        require(told[0] == plane[0] + 1, f"{name} breaks the skew: it skips a minor")
        close = not nodes or told[0] - nodes[0] <= cluster.max_skew
        require(close, f"{name} breaks the skew: its nodes lag")


def _has_soaked(world, stage, rollout):
    """Each cluster that could take it has had it for the soak, and the first stage had one."""
    component, version, rules = component_of(rollout), version_of(rollout), world.stages[stage]
    proofs, unproven = 0, []
    for cluster in world.members(stage):
        best = cluster.best(version)
        # Where failures are allowed, so is a cluster that is away while the others soak.
        gaps = [*world.unwatched, *(() if rules.max_failures else cluster.outages)]
        soaked = _ran(cluster, component, _latest_start(world.now, rules.soak, gaps))
        if any(_has(each, best, version) for each in soaked):
            proofs += any(each[0] == version[0] for each in soaked)
        elif _was_due(cluster, rollout, world.born[rollout.name]):
            unproven.append(cluster.name)
    budget = share_of(rules.max_failures, len(world.members(stage)))
    sound = len(unproven) <= budget and (proofs or stage or rules.allow_empty)
    require(sound, f"{rollout.name} left {rules.name} before it had soaked: {unproven}")


def _latest_start(now, soak, gaps):
    """When a soak must have begun, if no time in `gaps` counts."""
    for start, end in sorted(((s + _UNNOTICED, e) for s, e in gaps), key=lambda gap: -gap[1]):
        if start < min(end, now):
            if (watched := max(now - end, 0)) >= soak:
                break
            now, soak = start, soak - watched
    return now - soak


def _ran(cluster, component, until):
    return [version for at, each, version in cluster.history if each == component and at <= until]


def _was_due(cluster, rollout, began):
    """It was there when the rollout began, and needed a step that it could take."""
    component, version = component_of(rollout), version_of(rollout)
    ran, best = _ran(cluster, component, began), cluster.best(version)
    if not ran or cluster.known_since > began or _has(ran[-1], best, version):
        return False
    if numbers(cluster.record["data"][component])[0] > version[0]:
        return False  # It has left for a later minor.
    types = rollout.spec.version_upgrade.upgrade_types
    allowed = component == PLANE or covers(_ran(cluster, PLANE, began)[-1], best)
    size = "MINOR" if ran[-1][0] < version[0] else "PATCH"
    return allowed and (not types or any(each.endswith(size) for each in types))


def _has(has, best, version):
    return covers(has, version[:2]) or covers(has, best)


def at_the_end(world):
    for rollout in (*world.upgrades, *world.releases):
        require(not rollout.active, f"{rollout.name} hangs: {rollout.status.message}")
    available = list(map(numbers, world.offered()))
    for cluster in world.clusters.values():
        require(cluster.rollouts, f"{cluster.name} is never made")
        follows = not world.listed or cluster.addon_minor == cluster.rollouts[PLANE][0]
        require(follows, f"{cluster.name}: its add-on never follows")
        for component, has in cluster.rollouts.items():
            newest = max(available)
            there = _has(has, cluster.best(newest), newest)
            require(there, f"{cluster.name} never got {component} {newest}")
    last = {}
    for rollout in world.upgrades:
        key, asked = (component_of(rollout), version_of(rollout)), rollout.spec.version_upgrade
        if rollout.spec.trigger == "AUTO" and (before := last.get(key)):
            had = before.spec.version_upgrade.upgrade_types
            require(had and {*asked.upgrade_types} - {*had}, f"{rollout.name} is started twice")
        if rollout.status.state_reason != "Obsolete":
            last[key] = rollout
