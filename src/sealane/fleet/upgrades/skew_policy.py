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
    LazyMapping,
    Member,
    PlannedRollout,
    RolloutQueue,
)
from sealane.fleet.planner.progress import SUPERSEDED, has_passed, is_active, seconds
from sealane.fleet.upgrades.model import (
    COMPONENT_NAMES,
    COMPONENTS,
    DEADLINE,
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


def queue_name(queue: tuple[Minor, Component]) -> str:
    return f"{COMPONENT_NAMES[queue[1]]} {queue[0]}"


@dataclass
class Upgrades:
    """All of one sequence's, at one moment."""

    clusters: Mapping[str, ClusterVersions]
    upgrades: Sequence[Upgrade]
    types: Collection[UpgradeType]
    """Those that the sequence now starts by itself."""
    now: float
    preflight: Preflight = lambda name, minor: None
    fault: str = ""
    """What is wrong with the versions on offer."""
    check_results: Mapping[str, Mapping[str, CheckResult]] = field(default_factory=dict)
    degraded_since: Mapping[tuple[str, Component], float] = field(default_factory=dict)
    """By cluster and component, since when one that had arrived has been seen to be unhealthy."""

    def queues(self) -> list[RolloutQueue]:
        """Older minors first, and the control plane before its nodes."""
        members = [self._member(cluster) for cluster in self.clusters.values()]
        # Every lane sees every upgrade in flight, as they share a stage's concurrency.
        in_flight = {
            cluster.name: self._slot(cluster, component, 0)
            for cluster in self.clusters.values()
            for component, wanted in cluster.desired.items()
            if wanted.reached is None
        }
        found = []
        for queue in sorted({upgrade.queue for upgrade in self.upgrades}):
            rollouts = [self._run(each) for each in self.upgrades if each.queue == queue]
            found.append(
                RolloutQueue(
                    queue_name(queue),
                    rollouts,
                    members,
                    in_flight,
                    upgrades=True,
                    deadline=DEADLINE,
                )
            )
        return found

    def standing(self, cluster: ClusterVersions, upgrade: Upgrade) -> UpgradeState:
        if not cluster.desired:
            return UpgradeState.NOT_APPLICABLE if cluster.contested else UpgradeState.BEHIND
        component, version = upgrade.component, upgrade.version
        found = standing(cluster, component, version)
        if found is not UpgradeState.BEHIND:
            return found
        step = kind_of_step(cluster, component, version)
        # A narrower scope leaves a rollout under way alone, but brings no joiner after it.
        lapsed = upgrade.spec.trigger == "AUTO" and not is_active(upgrade.status)
        if step not in upgrade.types or (lapsed and step not in self.types):
            return UpgradeState.NOT_APPLICABLE
        if component == "nodes" and not self._nodes_may_go(cluster, upgrade):
            return found if self._awaited(cluster, upgrade) else UpgradeState.NOT_APPLICABLE
        return found

    def unsoaked_upgrade(self, cluster: ClusterVersions, component: Component) -> Upgrade | None:
        """The rollout that brought its version, unless that version has passed its stage."""
        wanted, stage = cluster.desired[component], cluster.member.stage
        queue = (wanted.value.minor, component)
        same = [each for each in self.upgrades if each.queue == queue and each.is_for(cluster)]
        brought = [each for each in same if each.version.text == wanted.upgrade]
        if not brought or any(
            each.version >= brought[0].version and has_passed(each.status, stage) for each in same
        ):
            return None
        return max(brought, key=lambda each: each.spec.number)

    def left_behind(self) -> dict[str, str]:
        """Clusters that need a person to catch up, and have no rollout under way to say so."""
        done = [u for u in self.upgrades if u.status.state == "COMPLETED" and not u.spec.clusters]
        newest = {each.queue: each for each in sorted(done, key=lambda each: each.spec.number)}
        found: dict[str, str] = {}
        for _, upgrade in sorted(newest.items()):
            for cluster in self.clusters.values():
                behind = (
                    cluster.member.connectivity is Connectivity.UP
                    and self.standing(cluster, upgrade) is UpgradeState.BEHIND
                )
                if behind and (held := self._obstacle(upgrade, cluster.name)) and held.needs_person:
                    found.setdefault(cluster.name, held.message)
        return found

    def _member(self, cluster: ClusterVersions) -> Member:
        """An API server's absence during an upgrade is no failure until the deadline."""
        away = any(
            wanted.resumed(self.now).is_under_way(self.now) for wanted in cluster.desired.values()
        )
        down = cluster.member.connectivity is Connectivity.DOWN
        return (
            replace(cluster.member, connectivity=Connectivity.UP)
            if away and down
            else cluster.member
        )

    def _run(self, upgrade: Upgrade) -> PlannedRollout:
        return PlannedRollout(
            upgrade.name,
            upgrade.spec,
            upgrade.status,
            f"{COMPONENT_NAMES[upgrade.component]} {upgrade.version}",
            LazyMapping(partial(self._obstacle, upgrade)),
            self.check_results.get(upgrade.name, {}),
            progress=LazyMapping(partial(self._slot_for, upgrade)),
            change=partial(self._change, upgrade),
        )

    def _change(self, upgrade: Upgrade, name: str) -> UpgradeType:
        return kind_of_step(self.clusters[name], upgrade.component, upgrade.version)

    def _slot_for(self, upgrade: Upgrade, name: str) -> ClusterProgress | None:
        cluster, number = self.clusters[name], upgrade.spec.number
        match self.standing(cluster, upgrade):
            case UpgradeState.BEHIND:
                return None
            case UpgradeState.NOT_APPLICABLE:
                return ClusterProgress(number + 1, ChildPhase.READY)
        progress = self._slot(cluster, upgrade.component, number)
        if is_active(upgrade.status) and cluster.is_degraded(upgrade.component):
            progress = replace(
                progress, since=max(progress.since, self._began(upgrade, cluster.member.stage))
            )
        target = cluster.vendor_format.of_target(upgrade.version)
        request_upgrade = cluster.desired[upgrade.component].upgrade == upgrade.version.text
        capped = request_upgrade and target and not cluster.has(upgrade.component).reaches(target)
        # Nodes that were held to an earlier patch are no canary for this one.
        is_proof = cluster.member.stage or upgrade.component != "nodes" or not capped
        return progress if is_proof else replace(progress, deploys=False)

    def _began(self, upgrade: Upgrade, index: int) -> float:
        """No deadline runs in a stage that the rollout has yet to start on."""
        stages = upgrade.status.stages
        time = index < len(stages) and (stages[index].start_time or stages[index].end_time)
        return seconds(time) if time else self.now

    def _slot(self, cluster: ClusterVersions, component: Component, number: int) -> ClusterProgress:
        wanted, provisioner = cluster.desired[component], cluster.provisioner
        lapse = self.degraded_since.get((cluster.name, component))
        since = lapse or wanted.reached or wanted.resumed(self.now).written
        progress = ClusterProgress(number, ChildPhase.RUNNING, wanted.written, since)
        reported = cluster.reported.get(component)
        degradation = cluster.degraded.get(component)
        if wanted.reached is None and provisioner and provisioner.phase in _STOPPED:
            progress = replace(
                progress, phase=provisioner.phase, needs_person=provisioner.needs_person
            )
            return replace(progress, message=provisioner.message)
        if cluster.member.connectivity is not Connectivity.UP:
            return replace(progress, message=f"its API server is away: {cluster.member.error}")
        if component == "nodes" and not reported:
            why = (
                degradation.message if degradation else f"it has no Nodes to report {wanted.value}"
            )
            return replace(progress, message=why)
        if not (reported and reported.reaches(wanted.value)):
            shows = f"report {reported}" if reported else "report no version"
            if component == "controlPlane":
                shows = shows.replace("report", "reports")
            return replace(
                progress, message=f"its {COMPONENT_NAMES[component]} {shows}, not {wanted.value}"
            )
        if wanted.reached is None:
            cause = degradation or (
                provisioner if provisioner and provisioner.phase is not ChildPhase.READY else None
            )
            return replace(progress, message=cause.message if cause else "finishing")
        if degradation:
            since = lapse or max(since, degradation.since)
            return replace(
                progress, phase=degradation.phase, message=degradation.message, since=since
            )
        return replace(progress, phase=ChildPhase.READY)

    def _awaited(self, cluster: ClusterVersions, nodes: Upgrade) -> Upgrade | None:
        """The rollout that is to bring the control plane far enough, or was until it halted.

        Never one of a later minor: that may be waiting for these very nodes.
        """
        arrived = cluster.has("controlPlane").minor >= nodes.version.minor
        found = [
            each
            for each in self.upgrades
            if each.queue == (nodes.version.minor, "controlPlane")
            and each.status.state_reason != SUPERSEDED
            and (each.version >= nodes.version or not arrived)
            and each.is_for(cluster)
            and self.standing(cluster, each) is UpgradeState.BEHIND
        ]
        return max(found, key=lambda each: (each.is_alive, each.spec.number), default=None)

    def _nodes_may_go(self, cluster: ClusterVersions, nodes: Upgrade) -> bool:
        """A kubelet is never newer than its API server.

        If no patch is coming for that, nodes of an older minor take the one that it has.
        """
        plane, version = cluster.has("controlPlane"), nodes.version
        if plane.reaches(cluster.vendor_format.of_target(version) or version.cut(2)):
            return True
        lagging = cluster.has("nodes").minor < plane.minor == version.minor
        return lagging and not ((patch := self._awaited(cluster, nodes)) and patch.is_alive)

    def _obstacle(self, upgrade: Upgrade, name: str) -> Blocker | None:
        cluster, component = self.clusters[name], upgrade.component
        if self.fault and upgrade.spec.trigger == "AUTO":
            return Blocker("Versions", self.fault, needs_person=True)
        if cluster.problem:
            return Blocker("HeldBack", cluster.problem, needs_person=True)
        if not cluster.desired:
            return Blocker("Preparing", "its version is not known yet")
        if standing(cluster, component, upgrade.version) is not UpgradeState.BEHIND:
            return None
        if cluster.vendor_format.of_target(upgrade.version) is None:
            why = f"its spec.availableVersions has no build of {upgrade.version.cut(3)}; add one"
            return Blocker("HeldBack", why, needs_person=True, permanent=True)
        return (
            self._skew(cluster, upgrade)
            or self._turn(cluster, upgrade)
            or self._preflight(cluster, upgrade)
        )

    def _skew(self, cluster: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        wanted, minor = upgrade.version, upgrade.version.minor
        if upgrade.component == "nodes":
            if self._nodes_may_go(cluster, upgrade):
                return None
            plane = self._awaited(cluster, upgrade)
            why = f"its control plane must reach {wanted} first"
            if plane and not plane.is_alive:
                why += f", but {plane.name} is {plane.status.state}; start its version again"
            return Blocker("Skew", why, needs_person=bool(plane and plane.needs_person))
        rollouts = cluster.reported.get("controlPlane") or cluster.has("controlPlane")
        if (step := rollouts.minor.plus(1)) < minor:
            why = f"its control plane is at {rollouts}, and must take {step} first"
            if self._is_coming(cluster, "controlPlane", step, step):
                return Blocker("Skew", why)
            return Blocker("Skew", f"{why}; see that a rollout brings it", needs_person=True)
        nodes, oldest = cluster.reported.get("nodes"), minor.plus(-cluster.max_skew)
        if rollouts.minor < minor and nodes and nodes.minor < oldest:
            why = f"its nodes are at {nodes}, and must reach {oldest} before {minor} can start"
            if self._is_coming(cluster, "nodes", oldest, rollouts.minor):
                return Blocker("Skew", why)
            hint = "upgrade them, or raise its spec.maxNodeSkew"
            return Blocker("Skew", f"{why}; {hint}", needs_person=True)
        return None

    def _is_coming(
        self, cluster: ClusterVersions, component: Component, lowest: Minor, highest: Minor
    ) -> bool:
        """Whether one of those minors will reach it with no person's help."""
        if any(
            each.component == component
            and lowest <= each.version.minor <= highest
            and each.is_for(cluster)
            and not each.needs_person
            and self.standing(cluster, each) is not UpgradeState.NOT_APPLICABLE
            for each in self.upgrades
        ):
            return True
        # The next step is proposed only when the control plane's last one has soaked.
        step = "NODE_MINOR" if component == "nodes" else "CONTROL_PLANE_MINOR"
        return step in self.types and any(
            each.component == "controlPlane"
            and each.version.minor <= highest
            and is_active(each.status)
            and not (each.needs_person or has_passed(each.status, cluster.member.stage))
            for each in self.upgrades
        )

    def _turn(self, cluster: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        """One change at a time, and each step only on top of one that has soaked."""
        for component in COMPONENTS:
            wanted = cluster.desired[component]
            failed = cluster.provisioner and cluster.provisioner.phase is ChildPhase.FAILED
            a_fix = component == upgrade.component and wanted.value.minor == upgrade.version.minor
            if wanted.reached is None and not (a_fix and (failed or self.now >= wanted.deadline)):
                return Blocker(
                    "Busy", f"its {COMPONENT_NAMES[component]} must first reach {wanted.value}"
                )
            if (wanted.value.minor, component) < upgrade.queue and (
                earlier := self.unsoaked_upgrade(cluster, component)
            ):
                over = not is_active(earlier.status)
                hint = f", but is {earlier.status.state}; start its version again" if over else ""
                why = f"{earlier.name} must pass this stage first{hint}"
                return Blocker("EarlierUpgrade", why, needs_person=earlier.needs_person)
        if cluster.releasing:
            return Blocker("Busy", f"{cluster.releasing} is taking a release")
        provisioner, fixing = (
            cluster.provisioner,
            cluster.desired[upgrade.component].reached is None,
        )
        if (
            provisioner
            and not fixing
            and (provisioner.suspended or provisioner.phase is not ChildPhase.READY)
        ):
            stuck = provisioner.suspended or provisioner.phase is ChildPhase.FAILED
            return Blocker("Provisioner", provisioner.message, needs_person=stuck)
        return None

    def _preflight(self, cluster: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        spec, step = upgrade.spec, kind_of_step(cluster, upgrade.component, upgrade.version)
        # After a failed minor, a patch of it is what takes the cluster there. One whose API server
        # is away cannot be asked, and that patch may be its cure.
        rollouts = (
            cluster.reported.get("controlPlane")
            if cluster.member.connectivity is Connectivity.UP
            else None
        )
        crosses = (
            step == "CONTROL_PLANE_PATCH" and rollouts and rollouts.minor < upgrade.version.minor
        )
        if not (step == "CONTROL_PLANE_MINOR" or crosses) or cluster.name in spec.waived_clusters:
            return None
        if not spec.ignore_maintenance and cluster.member.calendar.closure(self.now, step):
            return None  # It is asked when its window opens.
        if found := self.preflight(cluster.name, upgrade.version.minor):
            why, needs_person = found
            hint = f", or run `sealane rollout approve {upgrade.name} --waive {cluster.name}`"
            return Blocker(
                "Preflight", why + (hint if needs_person else ""), needs_person=needs_person
            )
        return None
