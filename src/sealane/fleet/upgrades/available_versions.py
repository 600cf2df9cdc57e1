"""Checks the available versions, and decides which upgrades they call for."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sealane.api.model import Json
from sealane.base.text import some
from sealane.fleet.planner.model import Connectivity
from sealane.fleet.planner.progress import INTERRUPTED, has_passed, is_active
from sealane.fleet.upgrades.model import ClusterVersions, Component, Upgrade, UpgradeState
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import Version

OBSOLETE = "Obsolete"


class Fault(NamedTuple):
    """Why a sequence's upgrades are blocked."""

    reason: str
    message: str


def version_gap(available: Sequence[Version]) -> str:
    """Describe the first minor that is missing between the available versions, if any is."""
    for lower, higher in pairwise(sorted({version.minor for version in available})):
        if higher != lower.plus(1):
            return f"{lower} and {higher} are available, but not {lower.plus(1)}; add it"
    return ""


def check_available(available: Sequence[Version], state: Upgrades) -> Fault | None:
    """Find a skipped minor or a downgrade in the available versions."""
    if not available:
        return None
    if gap := version_gap(available):
        return Fault("VersionGap", gap)
    clusters, newest = list(_managed(state)), max(available)
    for cluster in clusters if "CONTROL_PLANE_MINOR" in state.types else ():
        current = cluster.version("controlPlane")
        if (step := current.minor.plus(1)) < min(available).minor:
            gap = f"cluster {cluster.name} is at {current}, and {step} is not available; add it"
            return Fault("VersionGap", gap)
    below = f"the newest available version, {newest}, is below"
    for each in state.upgrades:
        if each.is_viable and each.spec.trigger == "AUTO" and each.version.passes(newest):
            hint = f"cancel {each.name}" if is_active(each.status) else "add a later one"
            return Fault("Downgrade", f"{below} {each.version}; {hint}")
    if clusters and all(_is_past(cluster, "controlPlane", newest) for cluster in clusters):
        oldest = min(cluster.version("controlPlane") for cluster in clusters)
        return Fault("Downgrade", f"{below} what every cluster runs ({oldest}); add a later one")
    return None


def due_upgrades(available: Sequence[Version], state: Upgrades) -> list[tuple[Component, Version]]:
    """Return the upgrades to create. A version gets a second only if the first was too narrow."""
    if state.fault:
        return []
    due: list[tuple[Component, Version]] = []
    for cluster in _managed(state):
        for component, version in _next_steps(cluster, available, state):
            last = _last_attempt(component, version, state)
            if last is None:
                due.append((component, version))
            elif last.is_viable and cluster.upgrade_type(component, version) not in last.types:
                due.append((component, last.version))
    due += [
        (each.component, each.version)
        for each in state.upgrades
        if each.status.state_reason in INTERRUPTED
        and each.spec.trigger == "AUTO"
        and each.version in available
        and any(type in state.types for type in each.types)
        and not _last_attempt(each.component, each.version, state)
    ]
    newest = {(version.minor, component): version for component, version in sorted(due)}
    return [(component, version) for (_, component), version in sorted(newest.items())]


def auto_spec(component: Component, version: Version, state: Upgrades) -> Json:
    """Return the spec of an automatic upgrade, without its number and its sequence."""
    nodes = component == "nodes"
    request = {
        "type": "TYPE_NODE_POOL" if nodes else "TYPE_CONTROL_PLANE",
        "desiredVersion": version.text,
        "upgradeTypes": [each for each in state.types if each.startswith("NODE") == nodes],
    }
    return {"versionUpgrade": request, "trigger": "AUTO"}


def expand_version(short: Version, available: Sequence[Version]) -> Version:
    """Expand a version such as 1.34 to the newest available one that it matches."""
    return max((v for v in available if v.reaches(short) and not v.passes(short)), default=short)


def is_obsolete(upgrade: Upgrade, state: Upgrades) -> bool:
    """Whether an automatic upgrade has changed nothing yet, and every cluster is past its minor."""
    started = any(stage.start_time for stage in upgrade.status.stages)
    idle = upgrade.spec.trigger == "AUTO" and is_active(upgrade.status) and not started
    return bool(idle and state.clusters) and all(
        cluster.desired and cluster.version(upgrade.component).minor > upgrade.version.minor
        for cluster in state.clusters.values()
    )


def why_rejected(upgrade: Upgrade, state: Upgrades) -> str:
    """Return why a user's upgrade cannot start, or an empty string if it can."""
    version, component = upgrade.version, upgrade.component
    if unknown := [name for name in upgrade.spec.clusters if name not in state.clusters]:
        return f"spec.clusters: the sequence has no {some(unknown)}"
    clusters = list(filter(upgrade.is_for, _managed(state)))
    behind = [c for c in clusters if c.compare(component, version) is UpgradeState.BEHIND]
    ahead = [c for c in clusters if _is_past(c, component, version)]
    halted = (state.unsoaked_upgrade(c, component) for c in clusters)
    if ahead and not behind and not any(each and each.version == version for each in halted):
        newer = f"cluster {ahead[0].name} has {ahead[0].version(component)}"
        return f"{version} would be a downgrade: {newer}; give a later one"
    if later := _later_patch(upgrade, state):
        hint = ", or cancel that one" if is_active(later.status) else ""
        return f"{later.name} brings {later.version} already; give that or a later one{hint}"
    if component == "nodes":
        if {state.state_of(c, upgrade) for c in behind} != {UpgradeState.NOT_APPLICABLE}:
            return ""
        return f"no control plane has reached {version}; start `--control-plane {version}` first"
    coming = {u.version.minor for u in state.upgrades if u.component == component and u.is_viable}
    for cluster in behind:
        step = (current := cluster.version(component)).minor.plus(1)
        while step < version.minor and step in coming:
            step = step.plus(1)
        if step < version.minor:
            where = f"the control plane of cluster {cluster.name} is at {current}"
            return f"{where}, and cannot skip a minor; start {step} first"
    return ""


def initial_version_for(stage: int, state: Upgrades) -> Version | None:
    """Return the version at which to provision a new cluster of this stage."""
    planes = (u for u in state.upgrades if u.component == "controlPlane" and not u.spec.clusters)
    passed = [each.version for each in planes if each.is_viable and has_passed(each.status, stage)]
    # With no upgrade to go by, the oldest version in this stage and the later ones is the safest.
    running = [
        cluster.version("controlPlane")
        for cluster in _managed(state)
        if cluster.member.stage >= stage and not state.unsoaked_upgrade(cluster, "controlPlane")
    ]
    return max([*passed, *sorted(running)[:1]], default=None)


def _last_attempt(component: Component, version: Version, state: Upgrades) -> Upgrade | None:
    """Return the last fleet-wide upgrade to this version or a later patch.

    An obsolete one does not count, since a new cluster may need that version after all.
    """
    attempts = (
        each
        for each in state.upgrades
        if each.queue == (version.minor, component)
        and each.version >= version
        and not (each.status.state_reason in (*INTERRUPTED, OBSOLETE) or each.spec.clusters)
    )
    return max(attempts, key=lambda each: each.spec.number, default=None)


def _later_patch(upgrade: Upgrade, state: Upgrades) -> Upgrade | None:
    """A queue's last rollout must be its newest: it supersedes others, and new clusters get it."""
    for each in () if upgrade.spec.clusters else state.upgrades:
        stays = each.is_viable and not (upgrade.spec.supersede and is_active(each.status))
        competes = stays and each.queue == upgrade.queue and not each.spec.clusters
        if competes and each.version.numbers > upgrade.version.numbers:
            return each
    return None


def _is_past(cluster: ClusterVersions, component: Component, version: Version) -> bool:
    precision = 2 if cluster.vendor_format.minors_only else 3
    return cluster.version(component).passes(version.cut(precision))


def _managed(state: Upgrades) -> Iterator[ClusterVersions]:
    """Yield the clusters that exist, have known versions, and are this sequence's to upgrade."""
    for cluster in state.clusters.values():
        exists = cluster.member.connectivity in (Connectivity.UP, Connectivity.DOWN)
        if exists and cluster.desired and not cluster.contested:
            yield cluster


def _next_steps(
    cluster: ClusterVersions, available: Sequence[Version], state: Upgrades
) -> Iterator[tuple[Component, Version]]:
    def best(component: Component, among: list[Version]) -> Version | None:
        newer = (v for v in among if cluster.compare(component, v) is UpgradeState.BEHIND)
        return max(
            (v for v in newer if cluster.upgrade_type(component, v) in state.types), default=None
        )

    reached = cluster.desired["controlPlane"].reached is not None
    unsoaked = state.unsoaked_upgrade(cluster, "controlPlane")
    if not reached and (not unsoaked or is_active(unsoaked.status)):
        return
    plane, soaked = cluster.version("controlPlane"), reached and not unsoaked
    minor = best(
        "controlPlane", [v for v in available if soaked and v.minor == plane.minor.plus(1)]
    )
    if minor:
        yield "controlPlane", minor
    same, spell = [v for v in available if v.minor == plane.minor], cluster.vendor_format.of_target
    allowed = [v for v in available if (target := spell(v)) and plane.reaches(target)]
    lagging = "nodes" in cluster.reported and cluster.version("nodes").minor < plane.minor
    # The nodes need the control plane's minor, but every available patch is newer than it is.
    stranded = lagging and same and not any(v.minor == plane.minor for v in allowed)
    patch = best("controlPlane", same)
    # A cluster that is about to leave its minor skips the patch.
    if patch and (stranded or not minor or _is_delayed(cluster, minor, state)):
        yield "controlPlane", patch
    if stranded and not patch:
        allowed.append(cluster.vendor_format.of_report(plane))
    if soaked and (nodes := best("nodes", allowed)):
        yield "nodes", nodes


def _is_delayed(cluster: ClusterVersions, minor: Version, state: Upgrades) -> bool:
    """Whether the next minor waits for an exclusion or a user, where a patch would not."""
    closure, now = cluster.member.calendar.closure, state.now
    excluded = closure(now, "CONTROL_PLANE_MINOR") != closure(now, "CONTROL_PLANE_PATCH")
    attempts = [each for each in state.upgrades if each.queue == (minor.minor, "controlPlane")]
    attempted = any(each.version >= minor for each in attempts)
    return excluded or (attempted and all(each.needs_user for each in attempts))
