"""The versions on offer: what is wrong with them, and which rollouts they call for."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sealane.api.model import Json
from sealane.base.text import some
from sealane.fleet.planner.model import Connectivity
from sealane.fleet.planner.progress import INTERRUPTED, has_passed, is_active
from sealane.fleet.upgrades.model import (
    COMPONENT_NAMES,
    ClusterVersions,
    Component,
    Upgrade,
    UpgradeState,
    kind_of_step,
    standing,
)
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import Version

Fault = tuple[str, str]
"""A stable word, and the cause with its cure."""
OBSOLETE = "Obsolete"


def version_gap(available: Sequence[Version]) -> str:
    """Describe the first minor that is missing between the available versions, if any is."""
    for lower, higher in pairwise(sorted({version.minor for version in available})):
        if higher != lower.plus(1):
            return f"{lower} and {higher} are available, but not {lower.plus(1)}; add it"
    return ""


def fault_of(available: Sequence[Version], state: Upgrades) -> Fault | None:
    if not available:
        return None
    if gap := version_gap(available):
        return "VersionGap", gap
    minors, newest = sorted({version.minor for version in available}), max(available)
    clusters = list(_known(state))
    for cluster in clusters if "CONTROL_PLANE_MINOR" in state.types else ():
        if (step := (has := cluster.has("controlPlane")).minor.plus(1)) < minors[0]:
            return (
                "VersionGap",
                f"cluster {cluster.name} is at {has}, and {step} is not on offer; add it",
            )
    for each in state.upgrades:
        if each.is_alive and each.spec.trigger == "AUTO" and each.version.passes(newest):
            hint = f"cancel {each.name}" if is_active(each.status) else "offer a later one"
            return "Downgrade", f"the newest on offer, {newest}, is below {each.version}; {hint}"
    if clusters and all(_is_past(cluster, "controlPlane", newest) for cluster in clusters):
        oldest = min(cluster.has("controlPlane") for cluster in clusters)
        below = f"the newest on offer, {newest}, is below what every cluster runs ({oldest})"
        return "Downgrade", f"{below}; offer a later one"
    return None


def due_upgrades(available: Sequence[Version], state: Upgrades) -> list[tuple[Component, Version]]:
    """A version that has had its rollout gets no other, unless that one's scope was too narrow."""
    if state.fault:
        return []
    wanted: list[tuple[Component, Version]] = []
    for cluster in _known(state):
        for component, version in _next_steps(cluster, available, state):
            last = _last_try(component, version, state)
            if last is None:
                wanted.append((component, version))
            elif last.is_alive and kind_of_step(cluster, component, version) not in last.types:
                wanted.append((component, last.version))
    wanted += [
        (each.component, each.version)
        for each in state.upgrades
        if each.status.state_reason in INTERRUPTED
        and each.spec.trigger == "AUTO"
        and each.version in available
        and any(step in state.types for step in each.types)
        and not _last_try(each.component, each.version, state)
    ]
    newest = {(version.minor, component): version for component, version in sorted(wanted)}
    return [(component, version) for (_, component), version in sorted(newest.items())]


def auto_spec(component: Component, version: Version, state: Upgrades) -> Json:
    """The spec of a proposal's Rollout, but for its number and its sequence."""
    nodes = component == "nodes"
    asked = {
        "type": "TYPE_NODE_POOL" if nodes else "TYPE_CONTROL_PLANE",
        "desiredVersion": version.text,
        "upgradeTypes": [each for each in state.types if each.startswith("NODE") == nodes],
    }
    return {"versionUpgrade": asked, "trigger": "AUTO"}


def expand_version(short: Version, available: Sequence[Version]) -> Version:
    """A short version stands for the newest on offer that it matches."""
    return max((v for v in available if v.reaches(short) and not v.passes(short)), default=short)


def _last_try(component: Component, version: Version, state: Upgrades) -> Upgrade | None:
    """At that version, or a later patch, for the whole fleet. A joiner may need an obsolete one."""
    tries = (
        each
        for each in state.upgrades
        if each.queue == (version.minor, component)
        and each.version >= version
        and not (each.status.state_reason in (*INTERRUPTED, OBSOLETE) or each.spec.clusters)
    )
    return max(tries, key=lambda each: each.spec.number, default=None)


def is_obsolete(upgrade: Upgrade, state: Upgrades) -> bool:
    """It has changed nothing, and every cluster has gone past it."""
    idle = not any(stage.start_time for stage in upgrade.status.stages)
    return (
        upgrade.spec.trigger == "AUTO"
        and is_active(upgrade.status)
        and idle
        and bool(state.clusters)
        and all(
            cluster.desired and cluster.has(upgrade.component).minor > upgrade.version.minor
            for cluster in state.clusters.values()
        )
    )


def why_rejected(upgrade: Upgrade, state: Upgrades) -> str:
    """Why a person's upgrade cannot start, if it cannot."""
    version, component, chosen = upgrade.version, upgrade.component, upgrade.spec.clusters
    if unknown := [name for name in chosen if name not in state.clusters]:
        return f"spec.clusters: the sequence has no {some(unknown)}"
    clusters = [cluster for cluster in _known(state) if not chosen or cluster.name in chosen]
    behind = [
        cluster
        for cluster in clusters
        if standing(cluster, component, version) is UpgradeState.BEHIND
    ]
    ahead = [cluster for cluster in clusters if _is_past(cluster, component, version)]
    halted = (state.unsoaked_upgrade(cluster, component) for cluster in clusters)
    again = any(each and each.version == version for each in halted)
    if ahead and not behind and not again:
        has = ahead[0].has(component)
        return (
            f"{version} would be a downgrade: cluster {ahead[0].name} has {has}; give a later one"
        )
    if later := _later_patch(upgrade, state):
        hint = ", or cancel that one" if is_active(later.status) else ""
        return f"{later.name} brings {later.version} already; give that or a later one{hint}"
    if component == "nodes":
        if behind and all(
            state.standing(cluster, upgrade) is UpgradeState.NOT_APPLICABLE for cluster in behind
        ):
            return (
                f"no control plane has reached {version}; start `--control-plane {version}` first"
            )
        return ""
    coming = {
        each.version.minor
        for each in state.upgrades
        if each.component == component and each.is_alive
    }
    for cluster in behind:
        step = cluster.has(component).minor.plus(1)
        while step < version.minor and step in coming:
            step = step.plus(1)
        if step < version.minor:
            where = f"the {COMPONENT_NAMES[component]} of cluster {cluster.name} is at {cluster.has(component)}"
            return f"{where}, and cannot skip a minor; start {step} first"
    return ""


def _later_patch(upgrade: Upgrade, state: Upgrades) -> Upgrade | None:
    """A lane's last rollout replaces those in line, and is what joiners get. It must be newest."""
    for each in () if upgrade.spec.clusters else state.upgrades:
        stays = each.is_alive and not (upgrade.spec.supersede and is_active(each.status))
        other = stays and each.queue == upgrade.queue and not each.spec.clusters
        if other and each.version.numbers > upgrade.version.numbers:
            return each
    return None


def initial_version_for(stage: int, state: Upgrades) -> Version | None:
    """What a cluster that is yet to be made starts at."""
    passed = [
        each.version
        for each in state.upgrades
        if each.component == "controlPlane"
        and each.is_alive
        and not each.spec.clusters
        and has_passed(each.status, stage)
    ]
    # With no upgrade behind it, what this stage and the later ones run is the best proof there is.
    running = [
        cluster.has("controlPlane")
        for cluster in _known(state)
        if cluster.member.stage >= stage and not state.unsoaked_upgrade(cluster, "controlPlane")
    ]
    return max([*passed, *sorted(running)[:1]], default=None)


def _is_past(cluster: ClusterVersions, component: Component, version: Version) -> bool:
    return cluster.has(component).passes(version.cut(2 if cluster.vendor_format.minors_only else 3))


def _known(state: Upgrades) -> Iterator[ClusterVersions]:
    for cluster in state.clusters.values():
        exists = cluster.member.connectivity in (Connectivity.UP, Connectivity.DOWN)
        if exists and cluster.desired and not cluster.contested:
            yield cluster


def _next_steps(
    cluster: ClusterVersions, available: Sequence[Version], state: Upgrades
) -> Iterator[tuple[Component, Version]]:
    def best(component: Component, among: list[Version]) -> Version | None:
        return max(
            (
                version
                for version in among
                if standing(cluster, component, version) is UpgradeState.BEHIND
                and kind_of_step(cluster, component, version) in state.types
            ),
            default=None,
        )

    if cluster.desired["controlPlane"].reached is None and not _has_failed(cluster, state):
        return
    has = cluster.has("controlPlane")
    proven = cluster.desired["controlPlane"].reached is not None and not state.unsoaked_upgrade(
        cluster, "controlPlane"
    )
    minor = best("controlPlane", [v for v in available if proven and v.minor == has.minor.plus(1)])
    if minor:
        yield "controlPlane", minor
    same = [v for v in available if v.minor == has.minor]
    allowed = [
        v
        for v in available
        if (target := cluster.vendor_format.of_target(v)) and has.reaches(target)
    ]
    lagging = "nodes" in cluster.reported and cluster.has("nodes").minor < has.minor
    # Its nodes are to come to its minor, and every patch on offer is too new for them.
    stranded = lagging and same and not any(v.minor == has.minor for v in allowed)
    patch = best("controlPlane", same)
    if patch and (stranded or not minor or _minor_is_far_off(cluster, minor, state)):
        yield "controlPlane", patch
    if stranded and not patch:
        allowed.append(cluster.vendor_format.of_report(has))
    if proven and (nodes := best("nodes", allowed)):
        yield "nodes", nodes


def _has_failed(cluster: ClusterVersions, state: Upgrades) -> bool:
    earlier = state.unsoaked_upgrade(cluster, "controlPlane")
    return bool(earlier and not is_active(earlier.status))


def _minor_is_far_off(cluster: ClusterVersions, minor: Version, state: Upgrades) -> bool:
    """A cluster that is about to leave its minor is spared a patch of it."""
    calendar, now = cluster.member.calendar, state.now
    excluded = calendar.closure(now, "CONTROL_PLANE_MINOR") != calendar.closure(
        now, "CONTROL_PLANE_PATCH"
    )
    tries = [each for each in state.upgrades if each.queue == (minor.minor, "controlPlane")]
    tried = any(each.version >= minor for each in tries)
    return excluded or (tried and all(each.needs_person for each in tries))
