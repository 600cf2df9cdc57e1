"""Presents upgrades to the planner. Kubernetes' rules on order and version skew become Blockers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sealane.api.rollout_sequence import UpgradeType
from sealane.base.key import Key
from sealane.fleet.planner.model import (
    Blocker,
    CheckResult,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Member,
    PlannedRollout,
    RolloutQueue,
)
from sealane.fleet.planner.progress import SUPERSEDED, has_passed, is_active, seconds
from sealane.fleet.upgrades.addons import unready, why_unprepared
from sealane.fleet.upgrades.model import (
    COMPONENT_NAMES,
    COMPONENTS,
    DEADLINE,
    ClusterVersions,
    Component,
    Preflight,
    Upgrade,
    UpgradeState,
)
from sealane.fleet.upgrades.versions import Minor

_STOPPED = (ChildPhase.FAILED, ChildPhase.HELD)


def queue_name(queue: tuple[Minor, Component]) -> str:
    return f"{COMPONENT_NAMES[queue[1]]} {queue[0]}"


@dataclass
class Upgrades:
    """One sequence's clusters and upgrades, at one moment."""

    clusters: Mapping[str, ClusterVersions]
    upgrades: Sequence[Upgrade]
    types: Collection[UpgradeType]
    """The types that the sequence starts automatically."""
    now: float
    preflight: Preflight = lambda cluster, minor: None
    fault: str = ""
    """What is wrong with the available versions. It blocks automatic upgrades."""
    check_results: Mapping[str, Mapping[str, CheckResult]] = field(default_factory=dict)
    degraded_since: Mapping[tuple[str, Component], float] = field(default_factory=dict)
    """By cluster and component, when it was first seen unhealthy after reaching its version."""
    namespace: str = ""

    @property
    def active(self) -> bool:
        return any(is_active(each.status) for each in self.upgrades)

    @property
    def all_contacted(self) -> bool:
        """Whether the operator has tried to reach every cluster."""
        return Connectivity.UNKNOWN not in (c.member.connectivity for c in self.clusters.values())

    def queues(self) -> list[RolloutQueue]:
        """Return older minors first, and each control plane before its nodes."""
        members = [self._member(cluster) for cluster in self.clusters.values()]
        # Every queue sees every upgrade in flight, since they share a stage's concurrency.
        in_flight = {
            cluster.name: self._progress(cluster, component, 0)
            for cluster in self.clusters.values()
            for component, wanted in cluster.desired.items()
            if wanted.reached is None
        }
        for name, cluster in self.clusters.items():
            if (step := cluster.addon_step()) and step.phase is ChildPhase.PROGRESSING:
                in_flight.setdefault(name, self._progress(cluster, "controlPlane", 0))
        new_queue = partial(RolloutQueue, upgrades=True, deadline=DEADLINE)
        return [
            new_queue(queue_name(queue), self._rollouts(queue), members, in_flight)
            for queue in sorted({upgrade.queue for upgrade in self.upgrades})
        ]

    def state_of(self, cluster: ClusterVersions, upgrade: Upgrade) -> UpgradeState:
        """Like `ClusterVersions.compare`, but it also applies the upgrade's scope."""
        if not cluster.desired:
            return UpgradeState.NOT_APPLICABLE if cluster.contested else UpgradeState.BEHIND
        component, version = upgrade.component, upgrade.version
        if (state := cluster.compare(component, version)) is not UpgradeState.BEHIND:
            return state
        type = cluster.upgrade_type(component, version)
        # Narrowing the scope spares an active rollout, but no cluster catches up to a finished one.
        finished = upgrade.spec.trigger == "AUTO" and not is_active(upgrade.status)
        if type not in upgrade.types or (finished and type not in self.types):
            return UpgradeState.NOT_APPLICABLE
        if component == "nodes" and not self._nodes_may_upgrade(cluster, upgrade):
            return state if self._plane_upgrade(cluster, upgrade) else UpgradeState.NOT_APPLICABLE
        return state

    def unsoaked_upgrade(self, cluster: ClusterVersions, component: Component) -> Upgrade | None:
        """Return the rollout that set the cluster's version, until that has passed its stage."""
        wanted, stage = cluster.desired[component], cluster.member.stage
        queue = (wanted.value.minor, component)
        same = [each for each in self.upgrades if each.queue == queue and each.is_for(cluster)]
        setters = [each for each in same if each.version.text == wanted.upgrade]
        if not setters or any(
            each.version >= setters[0].version and has_passed(each.status, stage) for each in same
        ):
            return None
        return max(setters, key=lambda each: each.spec.number)

    def left_behind(self) -> dict[str, str]:
        """Return the clusters that need a user's help to catch up to a completed upgrade."""
        done = [u for u in self.upgrades if u.status.state == "COMPLETED" and not u.spec.clusters]
        newest = {each.queue: each for each in sorted(done, key=lambda each: each.spec.number)}
        found: dict[str, str] = {}
        for _, upgrade in sorted(newest.items()):
            for name, cluster in self.clusters.items():
                behind = cluster.is_up and self.state_of(cluster, upgrade) is UpgradeState.BEHIND
                if behind and (blocker := self._blocker(upgrade, name)) and blocker.needs_user:
                    found.setdefault(name, blocker.message)
        return found

    def _key(self, upgrade: Upgrade | None) -> Key | None:
        return Key("Rollout", self.namespace, upgrade.name) if upgrade else None

    def _member(self, cluster: ClusterVersions) -> Member:
        """An API server that is down during its upgrade counts as up, until the deadline.

        After that, the outage counts from the request, so that it gets no second deadline.
        """
        member, now = cluster.member, self.now
        if member.connectivity is not Connectivity.DOWN:
            return member
        unreached = [each.resumed(now) for each in cluster.desired.values() if each.reached is None]
        if any(each.is_under_way(now) for each in unreached):
            return replace(member, connectivity=Connectivity.UP)
        requests = (each.written for each in unreached if member.since <= each.deadline)
        return replace(member, since=min([member.since, *requests]))

    def _rollouts(self, queue: tuple[Minor, Component]) -> list[PlannedRollout]:
        return [
            PlannedRollout(
                upgrade.name,
                upgrade.spec,
                upgrade.status,
                f"{COMPONENT_NAMES[upgrade.component]} {upgrade.version}",
                partial(self._blocker, upgrade),
                self.check_results.get(upgrade.name, {}),
                partial(self._progress_with, upgrade),
                partial(self._change, upgrade),
            )
            for upgrade in self.upgrades
            if upgrade.queue == queue
        ]

    def _change(self, upgrade: Upgrade, name: str) -> UpgradeType:
        return self.clusters[name].upgrade_type(upgrade.component, upgrade.version)

    def _progress_with(self, upgrade: Upgrade, name: str) -> ClusterProgress | None:
        cluster, number, component = self.clusters[name], upgrade.spec.number, upgrade.component
        match self.state_of(cluster, upgrade):
            case UpgradeState.BEHIND:
                return None
            case UpgradeState.NOT_APPLICABLE:
                return ClusterProgress(number + 1, ChildPhase.READY)
        progress = self._progress(cluster, component, number)
        if is_active(upgrade.status) and cluster.is_degraded(component):
            # No deadline runs in a stage that the rollout has yet to start.
            stages, index = upgrade.status.stages, cluster.member.stage
            began = index < len(stages) and (stages[index].start_time or stages[index].end_time)
            since = max(progress.since, seconds(began) if began else self.now)
            progress = replace(progress, since=since)
        target = cluster.vendor_format.of_target(upgrade.version)
        requested = cluster.desired[component].upgrade == upgrade.version.text
        capped = requested and target and not cluster.version(component).reaches(target)
        # Nodes that were capped at an earlier patch are no canary for this one.
        untested = capped and component == "nodes" and not cluster.member.stage
        return replace(progress, really_deploys=False) if untested else progress

    def _progress(self, cluster: ClusterVersions, part: Component, number: int) -> ClusterProgress:
        wanted, provisioner = cluster.desired[part], cluster.provisioner
        reported, degraded = cluster.reported.get(part), cluster.trouble(part)
        first_seen = self.degraded_since.get((cluster.name, part))
        since = first_seen or wanted.reached or wanted.resumed(self.now).written
        busy = provisioner if provisioner and provisioner.phase is not ChildPhase.READY else None
        phase, cause = ChildPhase.PROGRESSING, busy
        if wanted.reached is None and busy and busy.phase in _STOPPED:
            stopped = ClusterProgress(number, busy.phase, wanted.written, since, busy.message)
            return replace(stopped, needs_user=busy.needs_user, object=busy.object)
        unknown, needs_user = not cluster.is_up, False
        if not cluster.is_up:
            message, cause = f"its API server is unreachable: {cluster.member.error}", None
        elif part == "nodes" and not reported:
            message = degraded.message if degraded else f"it has no Nodes to report {wanted.value}"
        elif not (reported and reported.reaches(wanted.value)):
            subject = "nodes report" if part == "nodes" else "control plane reports"
            message = f"its {subject} {reported or 'no version'}, not {wanted.value}"
        elif wanted.reached is None:
            cause = degraded or busy
            message = cause.message if cause else "finishing"
        elif degraded:
            phase, message, cause = degraded.phase, degraded.message, degraded
            since = first_seen or max(since, degraded.since)
            unknown, needs_user = degraded.unknown, degraded.needs_user
        else:
            ready = ClusterProgress(number, ChildPhase.READY, wanted.written, since)
            return replace(ready, lapses=cluster.lapses) if cluster.lapses else ready
        object = (cause and cause.object) or Key("Cluster", self.namespace, cluster.name)
        found = ClusterProgress(number, phase, wanted.written, since, message, object=object)
        return replace(found, unknown=unknown, needs_user=needs_user, lapses=cluster.lapses)

    def _plane_upgrade(self, cluster: ClusterVersions, nodes: Upgrade) -> Upgrade | None:
        """Return the control plane upgrade that these nodes wait for, even if it has halted.

        It is never one of a later minor, which may itself be waiting for these nodes.
        """
        arrived = cluster.version("controlPlane").minor >= nodes.version.minor
        found = [
            each
            for each in self.upgrades
            if each.queue == (nodes.version.minor, "controlPlane")
            and each.status.state_reason != SUPERSEDED
            and (each.version >= nodes.version or not arrived)
            and each.is_for(cluster)
            and self.state_of(cluster, each) is UpgradeState.BEHIND
        ]
        return max(found, key=lambda each: (each.is_viable, each.spec.number), default=None)

    def _nodes_may_upgrade(self, cluster: ClusterVersions, nodes: Upgrade) -> bool:
        """A kubelet must never be newer than its API server.

        If no patch is coming for the API server, nodes of an older minor take the one that it has.
        """
        plane, version = cluster.version("controlPlane"), nodes.version
        if plane.reaches(cluster.vendor_format.of_target(version) or version.cut(2)):
            return True
        lagging = cluster.version("nodes").minor < plane.minor == version.minor
        return lagging and not ((patch := self._plane_upgrade(cluster, nodes)) and patch.is_viable)

    def _blocker(self, upgrade: Upgrade, name: str) -> Blocker | None:
        cluster = self.clusters[name]
        if self.fault and upgrade.spec.trigger == "AUTO":
            return Blocker("Versions", self.fault, needs_user=True)
        if cluster.problem:
            return Blocker("HeldBack", cluster.problem, needs_user=True)
        if not cluster.desired:
            return Blocker("Preparing", "its version is not known yet")
        if cluster.compare(upgrade.component, upgrade.version) is not UpgradeState.BEHIND:
            return None
        if cluster.vendor_format.of_target(upgrade.version) is None:
            why = f"its spec.availableVersions has no build of {upgrade.version.cut(3)}; add one"
            return Blocker("HeldBack", why, needs_user=True, permanent=True)
        blocker = self._skew(cluster, upgrade) or self._one_at_a_time(cluster, upgrade)
        return blocker or self._addons(cluster, upgrade) or self._preflight(cluster, upgrade)

    def _skew(self, cluster: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        minor = upgrade.version.minor
        if upgrade.component == "nodes":
            if self._nodes_may_upgrade(cluster, upgrade):
                return None
            plane = self._plane_upgrade(cluster, upgrade)
            why = f"its control plane must reach {upgrade.version} first"
            if plane and not plane.is_viable:
                why += f", but {plane.name} is {plane.status.state}; start its version again"
            return Blocker("Skew", why, bool(plane and plane.needs_user), object=self._key(plane))
        current = cluster.reported.get("controlPlane") or cluster.version("controlPlane")
        nodes, oldest = cluster.reported.get("nodes"), minor.plus(-cluster.max_skew)
        if (step := current.minor.plus(1)) < minor:
            why = f"its control plane is at {current}, and must take {step} first"
            coming = self._coming(cluster, "controlPlane", step, step)
            hint = "see that a rollout brings it"
        elif current.minor < minor and nodes and nodes.minor < oldest:
            why = f"its nodes are at {nodes}, and must reach {oldest} before {minor} can start"
            coming = self._coming(cluster, "nodes", oldest, current.minor)
            hint = "upgrade them, or raise its spec.maxNodeSkew"
        else:
            return None
        if coming:
            return Blocker("Skew", why, object=self._key(coming))
        return Blocker("Skew", f"{why}; {hint}", needs_user=True)

    def _coming(
        self, cluster: ClusterVersions, component: Component, lowest: Minor, highest: Minor
    ) -> Upgrade | None:
        """Return a rollout that leads the cluster to one of these minors with no user's help."""
        unattended = [each for each in self.upgrades if not each.needs_user]
        for each in unattended:
            fits = each.component == component and lowest <= each.version.minor <= highest
            applies = fits and each.is_for(cluster)
            if applies and self.state_of(cluster, each) is not UpgradeState.NOT_APPLICABLE:
                return each
        # The next step is created only once the control plane's last upgrade has soaked.
        automatic = ("NODE_MINOR" if component == "nodes" else "CONTROL_PLANE_MINOR") in self.types
        for each in unattended if automatic else ():
            fits = each.component == "controlPlane" and each.version.minor <= highest
            soaked = has_passed(each.status, cluster.member.stage)
            if fits and is_active(each.status) and not soaked:
                return each
        return None

    def _one_at_a_time(self, cluster: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        """Allow one change on a cluster at a time, and each step only after the last has soaked."""
        provisioner = cluster.provisioner
        failed = bool(provisioner and provisioner.phase is ChildPhase.FAILED)
        for component in COMPONENTS:
            wanted = cluster.desired[component]
            queue = wanted.value.minor, component
            is_fix = queue == upgrade.queue and (failed or self.now >= wanted.deadline)
            if wanted.reached is None and not is_fix:
                why = f"its {COMPONENT_NAMES[component]} must first reach {wanted.value}"
                return Blocker("Busy", why, object=provisioner.object if provisioner else None)
            if queue < upgrade.queue and (earlier := self.unsoaked_upgrade(cluster, component)):
                why = f"{earlier.name} must pass this stage first"
                if not is_active(earlier.status):
                    why += f", but is {earlier.status.state}; start its version again"
                key = self._key(earlier)
                return Blocker("EarlierUpgrade", why, earlier.needs_user, object=key)
        if child := cluster.releasing:
            return Blocker("Busy", f"{child} is taking a release", object=child)
        fixing = cluster.desired[upgrade.component].reached is None
        if provisioner and not fixing and provisioner.phase is not ChildPhase.READY:
            stuck = provisioner.suspended or failed
            return Blocker("Provisioner", provisioner.message, stuck, object=provisioner.object)
        return None

    def _addons(self, cluster: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        """Hold a minor until the add-ons are Ready at the last one, and can follow this one."""
        type = cluster.upgrade_type(upgrade.component, upgrade.version)
        if type not in ("CONTROL_PLANE_MINOR", "NODE_MINOR"):
            return None
        minor = upgrade.version.minor
        if type == "CONTROL_PLANE_MINOR" and (blocker := why_unprepared(cluster.addons, minor)):
            return blocker
        # A retry of a failed minor may be what brings the add-ons' cluster back.
        if cluster.desired["controlPlane"].reached is None:
            return None
        if each := unready(cluster.addons, cluster.version("controlPlane").minor):
            return Blocker("Addons", each.message, each.needs_user, object=each.object)
        return None

    def _preflight(self, cluster: ClusterVersions, upgrade: Upgrade) -> Blocker | None:
        spec, minor = upgrade.spec, upgrade.version.minor
        type = cluster.upgrade_type(upgrade.component, upgrade.version)
        # An API server that a failed minor took away cannot be checked, and a patch may be its fix.
        cure = not cluster.is_up and cluster.version("controlPlane").minor == minor
        if type != "CONTROL_PLANE_MINOR" or cure or cluster.name in spec.waived_clusters:
            return None
        if not spec.ignore_maintenance and cluster.member.calendar.closure(self.now, type):
            return None  # The check runs when the window opens.
        if not (found := self.preflight(cluster.name, minor)):
            return None
        why, needs_user = found
        hint = f", or run `sealane rollout approve {upgrade.name} --waive {cluster.name}`"
        return Blocker("Preflight", why + (hint if needs_user else ""), needs_user)
