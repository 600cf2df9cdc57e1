"""The controller's part: the loop of `Upgrader`, over the real rules, with a release beside it."""

import contextlib
import math
from dataclasses import replace
from functools import partial

from sealane.base.key import Key
from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import (
    Blocker,
    CheckResult,
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Member,
    PlannedRollout,
    RolloutQueue,
    SequenceSnapshot,
    Verdict,
)
from sealane.fleet.planner.progress import end
from sealane.fleet.sequences.continuity import Continuity
from sealane.fleet.upgrades import available_versions, desired_versions
from sealane.fleet.upgrades.addon_minor import minor_to_run
from sealane.fleet.upgrades.addons import AddonState
from sealane.fleet.upgrades.model import COMPONENTS, ClusterVersions, Upgrade
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import Minor, VendorFormat, parse_version
from sealane.fleet.upgrades.versions_configmap import as_config_map, read_desired
from tests.support import upgrade_simulation_judge as judge
from tests.support.simulation_judge import require
from tests.support.upgrade_simulation_world import NODES, PLANE, RELEASE_TAKES

_MOST_ROUNDS, _MOST_STEPS = 60, 3000
_UPGRADING = Blocker("Busy", "it is being upgraded")
_UNFIT = Blocker("HeldBack", "no values for its minor", needs_user=True, permanent=True)


class _HubAwayError(Exception):
    pass


def _minors(numbers):
    return frozenset(Minor(1, each) for each in numbers)


class Operator:
    def __init__(self, world):
        self.world, self.fault = world, None
        self.crash = None
        """The share of its next saves and writes that it makes, and how long it then stays away."""
        self.lost_save = None
        """The share of its next saves that it makes, before one meets a conflict."""
        self._desired, self._vendor_formats = {}, {}
        self._back_at = self._hub_back_at = 0
        self.restart(0)

    def restart(self, away):
        now = self.world.now
        self._results, self._requeue_at, self._back_at = {}, None, max(now + away, self._back_at)
        self._continuity, self._degraded_since = Continuity(self._back_at), {}
        self.world.unwatched.append((now, now + away))
        self.world.after(away)

    def lose_hub(self, seconds):
        now = self.world.now
        self._hub_back_at = max(self._hub_back_at, now + seconds)
        self.world.unwatched.append((now, now + seconds))
        self.world.after(seconds)

    def _needs_hub(self):
        with self._continuity.needing_hub():
            if self.world.now < self._hub_back_at:
                raise _HubAwayError

    def run(self, seconds=math.inf):
        """For so long, or until nothing is left to happen."""
        world, time = self.world, self.world.now
        until = time + seconds
        for _ in range(_MOST_STEPS):
            world.move_to(time)
            rounds = (world.now >= self._back_at and self._reconcile() for _ in range(_MOST_ROUNDS))
            require(not all(rounds), "its decisions never settle")
            requeue_at = self._requeue_at if world.now >= self._back_at else None
            time = min(each for each in (world.next_timer(), requeue_at, until) if each is not None)
            if world.now >= until or time == math.inf:
                return
        require(False, "it never comes to rest")

    def start(self, component, version):
        """Start an upgrade as a user would. Returns why it is rejected, if it is."""
        rollout = self.world.new_upgrade(component, version)
        why = available_versions.why_rejected(
            Upgrade(rollout.name, rollout.spec, rollout.status), self._observe()
        )
        if not why:
            self.world.add(rollout)
        return why

    def _reconcile(self):
        """Whether it changed anything."""
        if self.world.now < self._hub_back_at:
            # Its caches stand still, so it learns of the outage when a timer makes it save.
            if self._requeue_at is not None and self._requeue_at <= self.world.now:
                self._requeue_at = None
                with contextlib.suppress(_HubAwayError):
                    self._needs_hub()
            return False
        state = self._observe()
        if self._sync(state):
            state = self._observe()
        if self._move_addons(state):
            return True
        available = sorted(map(parse_version, self.world.offered()))
        self.fault = available_versions.check_available(available, state)
        state.fault = self.fault[1] if self.fault else ""
        return self._start_and_end(available, state) or self._decide(state)

    def _observe(self):
        world = self.world
        clusters = {name: self._versions_of(cluster) for name, cluster in world.clusters.items()}
        upgrades = [Upgrade(each.name, each.spec, each.status) for each in world.upgrades]

        def preflight(cluster, _):
            return ("it uses a removed API", True) if world.clusters[cluster].removed_api else None

        state = Upgrades(clusters, upgrades, world.types, world.now, preflight, "", self._results)
        state.degraded_since = self._degraded_since = {
            (name, component): self._degraded_since.get((name, component), world.now)
            for name, cluster in (clusters.items() if state.active else ())
            for component in cluster.desired
            if cluster.is_degraded(component)
        }
        return state

    def _child(self, cluster):
        phase, written = self.world.child_phase(cluster), cluster.released
        return ClusterProgress(cluster.release, phase, written, written)

    def _addons(self, cluster):
        world = self.world
        addon = AddonState(
            Key("FleetRelease", "", "web"),
            _minors(world.listed),
            self._child(cluster) if cluster.release else None,
            _minors(world.tables.get(cluster.release, ())),
            cluster.addon_minor and Minor(1, cluster.addon_minor),
        )
        return [addon] if world.listed else []

    def _minor_for(self, versions):
        reported, written = versions.reported.get(PLANE), versions.addons[0].minor
        minor = minor_to_run(versions.desired.get(PLANE), reported and reported.minor, written)
        return minor and minor.minor

    def _move_addons(self, state):
        moved = False
        for name, versions in state.clusters.items() if self.world.listed else ():
            cluster, minor = self.world.clusters[name], self._minor_for(versions)
            if minor != cluster.addon_minor and minor in self.world.tables.get(cluster.release, ()):
                self._write_child(cluster, cluster.release, versions)
                moved = True
        return moved

    def _write_child(self, cluster, number, versions):
        if versions.addons:
            judge.allow_addon(cluster, minor := self._minor_for(versions))
            cluster.addon_minor = minor
        self.world.say(f"{cluster.name} takes web-{number}, for minor {cluster.addon_minor}")
        cluster.release, cluster.released = number, self.world.now
        self.world.after(RELEASE_TAKES)

    def _versions_of(self, cluster):
        name, reach = cluster.name, Connectivity.UP
        if not cluster.rollouts:
            reach = Connectivity.PROVISIONING
        elif cluster.is_down:
            reach = Connectivity.DOWN
        if name not in self._vendor_formats:
            builds = tuple(parse_version("1.{}.{}-gke.{}".format(*b)) for b in cluster.builds)
            self._vendor_formats[name] = VendorFormat(
                cluster.vendor == "eks", builds, "gke" if builds else ""
            )
        releasing = self.world.is_releasing(cluster)
        degraded = ClusterProgress(0, ChildPhase.RERUNNING, since=cluster.released)
        return ClusterVersions(
            Member(name, cluster.stage, reach, cluster.hours, "no answer", cluster.down_since),
            self._desired.get(name, {}),
            {
                component: parse_version(cluster.spelled(component))
                for component in cluster.rollouts
            },
            self._vendor_formats[name],
            cluster.max_skew,
            provisioner=ClusterProgress(0, cluster.provisioner) if cluster.provisioned else None,
            degraded=dict.fromkeys(COMPONENTS, degraded) if releasing else {},
            releasing=Key("ManifestSet", "", f"web-{name}") if releasing else None,
            addons=self._addons(cluster),
        )

    def _sync(self, state):
        changed = False
        for name, versions in state.clusters.items():
            cluster, wanted = self.world.clusters[name], {}
            if versions.desired:
                wanted = desired_versions.observe_progress(versions, state.now)
            elif versions.member.connectivity is Connectivity.UP:
                wanted = desired_versions.initial_versions(versions, None)
            elif cluster.initial:
                wanted = desired_versions.initial_versions(versions, parse_version(cluster.initial))
            elif not cluster.rollouts and (
                start := available_versions.initial_version_for(cluster.stage, state)
            ):
                wanted = desired_versions.initial_versions(
                    versions, versions.vendor_format.of_target(start)
                )
            if wanted != versions.desired:
                changed = True
                self._record(cluster, wanted, ordered=False)
        return changed

    def _record(self, cluster, wanted, *, ordered):
        record = as_config_map("fleet", cluster.name, wanted)
        judge.allow_record(cluster, record["data"], ordered=ordered)
        cluster.record, self._desired[cluster.name] = record, read_desired(record)
        self.world.provision(cluster)

    def _start_and_end(self, available, state):
        world, wanted = self.world, available_versions.due_upgrades(available, state)
        for component, version in wanted:
            prefix = "NODE" if component == NODES else "CONTROL_PLANE"
            types = [each for each in world.types if each.startswith(prefix)]
            require(types, f"{component} {version} is out of scope")
            world.add(world.new_upgrade(component, version.text, types, trigger="AUTO"))
        obsolete = [each for each in state.upgrades if available_versions.is_obsolete(each, state)]
        for each in obsolete:
            end(each.status, "CANCELLED", "Obsolete", "every cluster is past it", world.now)
        return bool(wanted or obsolete)

    def _release_queue(self, state):
        world, by_cluster, members, busy = self.world, {}, [], {}
        for name, versions in state.clusters.items():
            cluster = world.clusters[name]
            failed = cluster.provisioned and cluster.failed
            if not failed and any(
                each.is_under_way(world.now) for each in versions.desired.values()
            ):
                busy[name] = _UPGRADING
            members.append(
                replace(versions.member, connectivity=Connectivity.UP)
                if name in busy
                else versions.member
            )
            if cluster.release:
                by_cluster[name] = self._child(cluster)

        def blocker(number, name):
            versions = state.clusters[name]
            if versions.addons:
                needed, wanted = {self._minor_for(versions)}, versions.desired.get(PLANE)
                needed |= {wanted.value.minor.minor} if wanted and wanted.reached is None else set()
                if not needed <= world.tables[number]:
                    return _UNFIT
            return busy.get(name)

        runs = [
            PlannedRollout(
                r.name,
                r.spec,
                r.status,
                "",
                partial(blocker, r.spec.number),
                self._results.get(r.name, {}),
            )
            for r in world.releases
        ]
        return RolloutQueue("web", runs, members, by_cluster)

    def _decide(self, state):
        world = self.world
        queues = [*state.queues(), *([self._release_queue(state)] if world.releases else [])]
        fleet = SequenceSnapshot(world.stages, queues, on_failure="Rollback")
        continuity = self._continuity
        decision = decide(continuity.apply(fleet, world.now, 0), world.now)
        continuity.decided(fleet, decision, 0)
        require(
            decision.requeue_at is None or decision.requeue_at > world.now,
            "it asked to wake in the past",
        )
        before, self._results, self._requeue_at = self._results, {}, decision.requeue_at
        for probe in decision.probes:
            found = CheckResult(Verdict.PASS, confirmed=world.now)
            self._results.setdefault(probe.rollout, {})[probe.cluster] = found
        confirmed = bool(self._results) and before != self._results
        saves = [(r, decision.statuses[r.name]) for r in (*world.upgrades, *world.releases)]
        saves = [(rollout, new) for rollout, new in saves if new != rollout.status]
        steps = len(saves) + len(decision.writes)
        if self.crash and steps:
            (share, away), self.crash = self.crash, None
            steps = int(share * steps)
            self.restart(away)
            confirmed = True
        elif self.lost_save is not None and saves:
            steps, self.lost_save, confirmed = int(self.lost_save * len(saves)), None, True
        for rollout, status in saves[:steps]:
            if status.message != rollout.status.message:
                world.say(f"    {rollout.name}: {status.message}")
            if rollout.active and status.state == "FAILED" and rollout.spec.version_upgrade:
                judge.allow_failure(world, rollout, status)
            rollout.status = status
            continuity.saved(rollout.name, status)
        if steps >= len(saves):
            continuity.all_saved(decision)
        for write in decision.writes[: max(steps - len(saves), 0)]:
            self._write(write, state)
        return bool(steps or confirmed)

    def _write(self, write, state):
        world, cluster = self.world, self.world.clusters[write.cluster]
        if write.queue == "web":
            if not write.undoes:
                judge.allow_release(world, cluster)
            return self._write_child(cluster, write.number, state.clusters[cluster.name])
        upgrade, deadline = state.upgrades[write.number - 1], world.stages[cluster.stage].deadline
        wanted = desired_versions.request_upgrade(
            state.clusters[cluster.name], upgrade, world.now, deadline
        )
        text = wanted[upgrade.component].value.text
        world.say(f"{cluster.name} is told {text} by {upgrade.name}")
        judge.allow_upgrade(world, cluster, world.upgrades[write.number - 1], text)
        self._record(cluster, wanted, ordered=True)
        return world.after(deadline) if cluster.broken else None
