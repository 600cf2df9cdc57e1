"""Upgrades as the planner sees them: Kubernetes' rules of order and skew become obstacles."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sealane.api.rollout_sequence import UpgradeType
from sealane.fleet.planner.model import (
    Blocker,
    CheckResult,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Lookup,
    Member,
    PlannedRollout,
    RolloutQueue,
)
from sealane.fleet.planner.progress import SUPERSEDED, has_passed, is_active, seconds
from sealane.fleet.upgrades.model import (
    COMPONENTS,
    DEADLINE,
    WORDS,
    ClusterVersions,
    Component,
    Preflight,
    Upgrade,
    UpgradeState,
    kind_of_step,
    standing,
)
from sealane.fleet.upgrades.versions import Minor

_STOPPED = (ChildPhase.FAILED, ChildPhase.HELD)


def lane_name(lane: tuple[Minor, Component]) -> str:
    return f"{WORDS[lane[1]]} {lane[0]}"


@dataclass
class Upgrades:
    """All of one sequence's, at one moment."""

    sites: Mapping[str, ClusterVersions]
    upgrades: Sequence[Upgrade]
    types: Collection[UpgradeType]
    """Those that the sequence now starts by itself."""
    now: float
    preflight: Preflight = lambda cluster, minor: None
    fault: str = ""
    """What is wrong with the versions on offer."""
    evidence: Mapping[str, Mapping[str, CheckResult]] = field(default_factory=dict)
    lapses: Mapping[tuple[str, Component], float] = field(default_factory=dict)
    """By cluster and component, since when one that had arrived has been seen to be unhealthy."""

    def lanes(self) -> list[RolloutQueue]:
        """Older minors first, and the control plane before its nodes."""
        members = [self._member(site) for site in self.sites.values()]
        # Every lane sees every upgrade in flight, as they share a stage's concurrency.
        flying = {
            site.name: self._slot(site, component, 0)
            for site in self.sites.values()
            for component, order in site.orders.items()
            if order.reached is None
        }
        found = []
        for lane in sorted({upgrade.lane for upgrade in self.upgrades}):
            runs = [self._run(each) for each in self.upgrades if each.lane == lane]
            found.append(
                RolloutQueue(
                    lane_name(lane), runs, members, flying, upgrades=True, deadline=DEADLINE
                )
            )
        return found

    def standing(self, site: ClusterVersions, upgrade: Upgrade) -> UpgradeState:
        if not site.orders:
            return UpgradeState.APART if site.contested else UpgradeState.BEHIND
        component, version = upgrade.component, upgrade.version
        found = standing(site, component, version)
        if found is not UpgradeState.BEHIND:
            return found
        step = kind_of_step(site, component, version)
        # A narrower scope leaves a rollout under way alone, but brings no joiner after it.
        lapsed = upgrade.spec.trigger == "AUTO" and not is_active(upgrade.status)
        if step not in upgrade.types or (lapsed and step not in self.types):
            return UpgradeState.APART
        if component == "nodes" and not self._nodes_may_go(site, upgrade):
            return found if self._awaited(site, upgrade) else UpgradeState.APART
        return found

    def unproven(self, site: ClusterVersions, component: Component) -> Upgrade | None:
        """The rollout that brought its version, unless that version has passed its stage."""
        order, stage = site.orders[component], site.member.stage
        lane = (order.value.minor, component)
        same = [each for each in self.upgrades if each.lane == lane and each.is_for(site)]
        brought = [each for each in same if each.version.text == order.upgrade]
        if not brought or any(
            each.version >= brought[0].version and has_passed(each.status, stage) for each in same
        ):
            return None
        return max(brought, key=lambda each: each.spec.number)

    def left_behind(self) -> dict[str, str]:
        """Clusters that need a person to catch up, and have no rollout under way to say so."""
        done = [u for u in self.upgrades if u.status.state == "COMPLETED" and not u.spec.clusters]
        newest = {each.lane: each for each in sorted(done, key=lambda each: each.spec.number)}
        found: dict[str, str] = {}
        for _, upgrade in sorted(newest.items()):
            for site in self.sites.values():
                behind = (
                    site.member.reach is Connectivity.UP
                    and self.standing(site, upgrade) is UpgradeState.BEHIND
                )
                if behind and (held := self._obstacle(upgrade, site.name)) and held.needs_person:
                    found.setdefault(site.name, held.message)
        return found

    def _member(self, site: ClusterVersions) -> Member:
        """An API server's absence during an upgrade is no failure until the deadline."""
        away = any(order.resumed(self.now).is_under_way(self.now) for order in site.orders.values())
        down = site.member.reach is Connectivity.DOWN
        return replace(site.member, reach=Connectivity.UP) if away and down else site.member

    def _run(self, upgrade: Upgrade) -> PlannedRollout:
        return PlannedRollout(
            upgrade.name,
            upgrade.spec,
            upgrade.status,
            f"{WORDS[upgrade.component]} {upgrade.version}",
            Lookup(partial(self._obstacle, upgrade)),
            self.evidence.get(upgrade.name, {}),
            slots=Lookup(partial(self._slot_for, upgrade)),
            change=partial(self._change, upgrade),
        )

    def _change(self, upgrade: Upgrade, cluster: str) -> UpgradeType:
        return kind_of_step(self.sites[cluster], upgrade.component, upgrade.version)

    def _slot_for(self, upgrade: Upgrade, cluster: str) -> ClusterProgress | None:
        site, number = self.sites[cluster], upgrade.spec.number
        match self.standing(site, upgrade):
            case UpgradeState.BEHIND:
                return None
            case UpgradeState.APART:
                return ClusterProgress(number + 1, ChildPhase.READY)
        slot = self._slot(site, upgrade.component, number)
        if is_active(upgrade.status) and site.has_lapsed(upgrade.component):
            slot = replace(slot, since=max(slot.since, self._began(upgrade, site.member.stage)))
        told = site.dialect.of_target(upgrade.version)
        ordered = site.orders[upgrade.component].upgrade == upgrade.version.text
        capped = ordered and told and not site.has(upgrade.component).reaches(told)
        # Nodes that were held to an earlier patch are no canary for this one.
        is_proof = site.member.stage or upgrade.component != "nodes" or not capped
        return slot if is_proof else replace(slot, real=False)

    def _began(self, upgrade: Upgrade, index: int) -> float:
        """No deadline runs in a stage that the rollout has yet to start on."""
        stages = upgrade.status.stages
        time = index < len(stages) and (stages[index].start_time or stages[index].end_time)
        return seconds(time) if time else self.now

    def _slot(self, site: ClusterVersions, component: Component, number: int) -> ClusterProgress:
        order, maker = site.orders[component], site.provisioner
        lapse = self.lapses.get((site.name, component))
        since = lapse or order.reached or order.resumed(self.now).written
        slot = ClusterProgress(number, ChildPhase.RUNNING, order.written, since)
        reported = site.reported.get(component)
        ailment = site.ailments.get(component)
        if order.reached is None and maker and maker.condition in _STOPPED:
            slot = replace(slot, condition=maker.condition, needs_person=maker.needs_person)
            return replace(slot, message=maker.message)
        if site.member.reach is not Connectivity.UP:
            return replace(slot, message=f"its API server is away: {site.member.trouble}")
        if component == "nodes" and not reported:
            why = ailment.message if ailment else f"it has no Nodes to report {order.value}"
            return replace(slot, message=why)
        if not (reported and reported.reaches(order.value)):
            shows = f"report {reported}" if reported else "report no version"
            if component == "controlPlane":
                shows = shows.replace("report", "reports")
            return replace(slot, message=f"its {WORDS[component]} {shows}, not {order.value}")
        if order.reached is None:
            cause = ailment or (
                maker if maker and maker.condition is not ChildPhase.READY else None
            )
            return replace(slot, message=cause.message if cause else "finishing")
        if ailment:
            since = lapse or max(since, ailment.since)
            return replace(slot, condition=ailment.condition, message=ailment.message, since=since)
        return replace(slot, condition=ChildPhase.READY)

    def _awaited(self, site: ClusterVersions, nodes: Upgrade) -> Upgrade | None:
        """The rollout that is to bring the control plane far enough, or was until it halted.

        Never one of a later minor: that may be waiting for these very nodes.
        """
        arrived = site.has("controlPlane").minor >= nodes.version.minor
        found = [
            each
            for each in self.upgrades
            if each.lane == (nodes.version.minor, "controlPlane")
            and each.status.state_reason != SUPERSEDED
            and (each.version >= nodes.version or not arrived)
            and each.is_for(site)
            and self.standing(site, each) is UpgradeState.BEHIND
        ]
        return max(found, key=lambda each: (each.is_alive, each.spec.number), default=None)

    def _nodes_may_go(self, site: ClusterVersions, nodes: Upgrade) -> bool:
        """A kubelet is never newer than its API server.

        If no patch is coming for that, nodes of an older minor take the one that it has.
        """
        plane, version = site.has("controlPlane"), nodes.version
        if plane.reaches(site.dialect.of_target(version) or version.cut(2)):
            return True
        lagging = site.has("nodes").minor < plane.minor == version.minor
        return lagging and not ((patch := self._awaited(site, nodes)) and patch.is_alive)

    def _obstacle(self, upgrade: Upgrade, cluster: str) -> Blocker | None:
        site, component = self.sites[cluster], upgrade.component
        if self.fault and upgrade.spec.trigger == "AUTO":
            return Blocker("Versions", self.fault, needs_person=True)
        if site.problem:
            return Blocker("HeldBack", site.problem, needs_person=True)
        if not site.orders:
            return Blocker("Preparing", "its version is not known yet")
        if standing(site, component, upgrade.version) is not UpgradeState.BEHIND:
            return None
        if site.dialect.of_target(upgrade.version) is None:
            why = f"its spec.availableVersions has no build of {upgrade.version.cut(3)}; add one"
            return Blocker("HeldBack", why, needs_person=True, lasting=True)
        return (
            self._skew(site, upgrade) or self._turn(site, upgrade) or self._preflight(site, upgrade)
        )

    def _skew(self, site: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        wanted, minor = upgrade.version, upgrade.version.minor
        if upgrade.component == "nodes":
            if self._nodes_may_go(site, upgrade):
                return None
            plane = self._awaited(site, upgrade)
            why = f"its control plane must reach {wanted} first"
            if plane and not plane.is_alive:
                why += f", but {plane.name} is {plane.status.state}; start its version again"
            return Blocker("Skew", why, needs_person=bool(plane and plane.needs_person))
        runs = site.reported.get("controlPlane") or site.has("controlPlane")
        if (step := runs.minor.plus(1)) < minor:
            why = f"its control plane is at {runs}, and must take {step} first"
            if self._is_coming(site, "controlPlane", step, step):
                return Blocker("Skew", why)
            return Blocker("Skew", f"{why}; see that a rollout brings it", needs_person=True)
        nodes, oldest = site.reported.get("nodes"), minor.plus(-site.max_skew)
        if runs.minor < minor and nodes and nodes.minor < oldest:
            why = f"its nodes are at {nodes}, and must reach {oldest} before {minor} can start"
            if self._is_coming(site, "nodes", oldest, runs.minor):
                return Blocker("Skew", why)
            cure = "upgrade them, or raise its spec.maxNodeSkew"
            return Blocker("Skew", f"{why}; {cure}", needs_person=True)
        return None

    def _is_coming(
        self, site: ClusterVersions, component: Component, lowest: Minor, highest: Minor
    ) -> bool:
        """Whether one of those minors will reach it with no person's help."""
        if any(
            each.component == component
            and lowest <= each.version.minor <= highest
            and each.is_for(site)
            and not each.needs_person
            and self.standing(site, each) is not UpgradeState.APART
            for each in self.upgrades
        ):
            return True
        # The next step is proposed only when the control plane's last one has soaked.
        step = "NODE_MINOR" if component == "nodes" else "CONTROL_PLANE_MINOR"
        return step in self.types and any(
            each.component == "controlPlane"
            and each.version.minor <= highest
            and is_active(each.status)
            and not (each.needs_person or has_passed(each.status, site.member.stage))
            for each in self.upgrades
        )

    def _turn(self, site: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        """One change at a time, and each step only on top of one that has soaked."""
        for component in COMPONENTS:
            order = site.orders[component]
            failed = site.provisioner and site.provisioner.condition is ChildPhase.FAILED
            a_fix = component == upgrade.component and order.value.minor == upgrade.version.minor
            if order.reached is None and not (a_fix and (failed or self.now >= order.deadline)):
                return Blocker("Busy", f"its {WORDS[component]} must first reach {order.value}")
            if (order.value.minor, component) < upgrade.lane and (
                earlier := self.unproven(site, component)
            ):
                over = not is_active(earlier.status)
                cure = f", but is {earlier.status.state}; start its version again" if over else ""
                why = f"{earlier.name} must pass this stage first{cure}"
                return Blocker("EarlierUpgrade", why, needs_person=earlier.needs_person)
        if site.releasing:
            return Blocker("Busy", f"{site.releasing} is taking a release")
        maker, fixing = site.provisioner, site.orders[upgrade.component].reached is None
        if maker and not fixing and (maker.suspended or maker.condition is not ChildPhase.READY):
            stuck = maker.suspended or maker.condition is ChildPhase.FAILED
            return Blocker("Provisioner", maker.message, needs_person=stuck)
        return None

    def _preflight(self, site: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        spec, step = upgrade.spec, kind_of_step(site, upgrade.component, upgrade.version)
        # After a failed minor, a patch of it is what takes the cluster there. One whose API server
        # is away cannot be asked, and that patch may be its cure.
        runs = site.reported.get("controlPlane") if site.member.reach is Connectivity.UP else None
        crosses = step == "CONTROL_PLANE_PATCH" and runs and runs.minor < upgrade.version.minor
        if not (step == "CONTROL_PLANE_MINOR" or crosses) or site.name in spec.waived_clusters:
            return None
        if not spec.ignore_maintenance and site.member.calendar.closure(self.now, step):
            return None  # It is asked when its window opens.
        if found := self.preflight(site.name, upgrade.version.minor):
            why, person = found
            cure = f", or run `sealane rollout approve {upgrade.name} --waive {site.name}`"
            return Blocker("Preflight", why + (cure if person else ""), needs_person=person)
        return None
