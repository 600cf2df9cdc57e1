"""The versions on offer: what is wrong with them, and which rollouts they call for."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sealane.api.model import Json
from sealane.base.text import some
from sealane.fleet.planner.model import Connectivity
from sealane.fleet.planner.progress import CUT_SHORT, has_passed, is_active
from sealane.fleet.upgrades.model import (
    WORDS,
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


def fault_of(offer: Sequence[Version], state: Upgrades) -> Fault | None:
    if not offer:
        return None
    if gap := version_gap(offer):
        return "VersionGap", gap
    minors, newest = sorted({version.minor for version in offer}), max(offer)
    sites = list(_known(state))
    for site in sites if "CONTROL_PLANE_MINOR" in state.types else ():
        if (step := (has := site.has("controlPlane")).minor.plus(1)) < minors[0]:
            return (
                "VersionGap",
                f"cluster {site.name} is at {has}, and {step} is not on offer; add it",
            )
    for each in state.upgrades:
        if each.is_alive and each.spec.trigger == "AUTO" and each.version.passes(newest):
            cure = f"cancel {each.name}" if is_active(each.status) else "offer a later one"
            return "Downgrade", f"the newest on offer, {newest}, is below {each.version}; {cure}"
    if sites and all(_is_past(site, "controlPlane", newest) for site in sites):
        oldest = min(site.has("controlPlane") for site in sites)
        below = f"the newest on offer, {newest}, is below what every cluster runs ({oldest})"
        return "Downgrade", f"{below}; offer a later one"
    return None


def proposals(offer: Sequence[Version], state: Upgrades) -> list[tuple[Component, Version]]:
    """A version that has had its rollout gets no other, unless that one's scope was too narrow."""
    if state.fault:
        return []
    wanted: list[tuple[Component, Version]] = []
    for site in _known(state):
        for component, version in _next_steps(site, offer, state):
            last = _last_try(component, version, state)
            if last is None:
                wanted.append((component, version))
            elif last.is_alive and kind_of_step(site, component, version) not in last.types:
                wanted.append((component, last.version))
    wanted += [
        (each.component, each.version)
        for each in state.upgrades
        if each.status.state_reason in CUT_SHORT
        and each.spec.trigger == "AUTO"
        and each.version in offer
        and any(step in state.types for step in each.types)
        and not _last_try(each.component, each.version, state)
    ]
    newest = {(version.minor, component): version for component, version in sorted(wanted)}
    return [(component, version) for (_, component), version in sorted(newest.items())]


def automatic(component: Component, version: Version, state: Upgrades) -> Json:
    """The spec of a proposal's Rollout, but for its number and its sequence."""
    nodes = component == "nodes"
    asked = {
        "type": "TYPE_NODE_POOL" if nodes else "TYPE_CONTROL_PLANE",
        "desiredVersion": version.text,
        "upgradeTypes": [each for each in state.types if each.startswith("NODE") == nodes],
    }
    return {"versionUpgrade": asked, "trigger": "AUTO"}


def in_full(short: Version, offer: Sequence[Version]) -> Version:
    """A short version stands for the newest on offer that it matches."""
    return max((v for v in offer if v.reaches(short) and not v.passes(short)), default=short)


def _last_try(component: Component, version: Version, state: Upgrades) -> Upgrade | None:
    """At that version, or a later patch, for the whole fleet. A joiner may need an obsolete one."""
    tries = (
        each
        for each in state.upgrades
        if each.lane == (version.minor, component)
        and each.version >= version
        and not (each.status.state_reason in (*CUT_SHORT, OBSOLETE) or each.spec.clusters)
    )
    return max(tries, key=lambda each: each.spec.number, default=None)


def is_obsolete(upgrade: Upgrade, state: Upgrades) -> bool:
    """It has changed nothing, and every cluster has gone past it."""
    idle = not any(stage.start_time for stage in upgrade.status.stages)
    return (
        upgrade.spec.trigger == "AUTO"
        and is_active(upgrade.status)
        and idle
        and bool(state.sites)
        and all(
            site.orders and site.has(upgrade.component).minor > upgrade.version.minor
            for site in state.sites.values()
        )
    )


def objection(upgrade: Upgrade, state: Upgrades) -> str:
    """Why a person's upgrade cannot start, if it cannot."""
    version, component, chosen = upgrade.version, upgrade.component, upgrade.spec.clusters
    if unknown := [name for name in chosen if name not in state.sites]:
        return f"spec.clusters: the sequence has no {some(unknown)}"
    sites = [site for site in _known(state) if not chosen or site.name in chosen]
    behind = [site for site in sites if standing(site, component, version) is UpgradeState.BEHIND]
    ahead = [site for site in sites if _is_past(site, component, version)]
    halted = (state.unproven(site, component) for site in sites)
    again = any(each and each.version == version for each in halted)
    if ahead and not behind and not again:
        has = ahead[0].has(component)
        return (
            f"{version} would be a downgrade: cluster {ahead[0].name} has {has}; give a later one"
        )
    if later := _later_patch(upgrade, state):
        cure = ", or cancel that one" if is_active(later.status) else ""
        return f"{later.name} brings {later.version} already; give that or a later one{cure}"
    if component == "nodes":
        if behind and all(state.standing(site, upgrade) is UpgradeState.APART for site in behind):
            return (
                f"no control plane has reached {version}; start `--control-plane {version}` first"
            )
        return ""
    coming = {
        each.version.minor
        for each in state.upgrades
        if each.component == component and each.is_alive
    }
    for site in behind:
        step = site.has(component).minor.plus(1)
        while step < version.minor and step in coming:
            step = step.plus(1)
        if step < version.minor:
            where = f"the {WORDS[component]} of cluster {site.name} is at {site.has(component)}"
            return f"{where}, and cannot skip a minor; start {step} first"
    return ""


def _later_patch(upgrade: Upgrade, state: Upgrades) -> Upgrade | None:
    """A lane's last rollout replaces those in line, and is what joiners get. It must be newest."""
    for each in () if upgrade.spec.clusters else state.upgrades:
        stays = each.is_alive and not (upgrade.spec.supersede and is_active(each.status))
        rival = stays and each.lane == upgrade.lane and not each.spec.clusters
        if rival and each.version.numbers > upgrade.version.numbers:
            return each
    return None


def qualified(stage: int, state: Upgrades) -> Version | None:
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
        site.has("controlPlane")
        for site in _known(state)
        if site.member.stage >= stage and not state.unproven(site, "controlPlane")
    ]
    return max([*passed, *sorted(running)[:1]], default=None)


def _is_past(site: ClusterVersions, component: Component, version: Version) -> bool:
    return site.has(component).passes(version.cut(2 if site.dialect.minors_only else 3))


def _known(state: Upgrades) -> Iterator[ClusterVersions]:
    for site in state.sites.values():
        exists = site.member.reach in (Connectivity.UP, Connectivity.DOWN)
        if exists and site.orders and not site.contested:
            yield site


def _next_steps(
    site: ClusterVersions, offer: Sequence[Version], state: Upgrades
) -> Iterator[tuple[Component, Version]]:
    def best(component: Component, among: list[Version]) -> Version | None:
        return max(
            (
                version
                for version in among
                if standing(site, component, version) is UpgradeState.BEHIND
                and kind_of_step(site, component, version) in state.types
            ),
            default=None,
        )

    if site.orders["controlPlane"].reached is None and not _has_failed(site, state):
        return
    has = site.has("controlPlane")
    proven = site.orders["controlPlane"].reached is not None and not state.unproven(
        site, "controlPlane"
    )
    minor = best("controlPlane", [v for v in offer if proven and v.minor == has.minor.plus(1)])
    if minor:
        yield "controlPlane", minor
    same = [v for v in offer if v.minor == has.minor]
    allowed = [v for v in offer if (told := site.dialect.of_target(v)) and has.reaches(told)]
    lagging = "nodes" in site.reported and site.has("nodes").minor < has.minor
    # Its nodes are to come to its minor, and every patch on offer is too new for them.
    stranded = lagging and same and not any(v.minor == has.minor for v in allowed)
    patch = best("controlPlane", same)
    if patch and (stranded or not minor or _minor_is_far_off(site, minor, state)):
        yield "controlPlane", patch
    if stranded and not patch:
        allowed.append(site.dialect.of_report(has))
    if proven and (nodes := best("nodes", allowed)):
        yield "nodes", nodes


def _has_failed(site: ClusterVersions, state: Upgrades) -> bool:
    earlier = state.unproven(site, "controlPlane")
    return bool(earlier and not is_active(earlier.status))


def _minor_is_far_off(site: ClusterVersions, minor: Version, state: Upgrades) -> bool:
    """A cluster that is about to leave its minor is spared a patch of it."""
    calendar, now = site.member.calendar, state.now
    excluded = calendar.closure(now, "CONTROL_PLANE_MINOR") != calendar.closure(
        now, "CONTROL_PLANE_PATCH"
    )
    tries = [each for each in state.upgrades if each.lane == (minor.minor, "controlPlane")]
    tried = any(each.version >= minor for each in tries)
    return excluded or (tried and all(each.needs_person for each in tries))
