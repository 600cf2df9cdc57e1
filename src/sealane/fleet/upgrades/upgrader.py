"""Reconciles one sequence's upgrades: the version ConfigMaps, the Rollouts, and their status."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from sealane.api.model import Json
from sealane.api.rollout_sequence import RolloutSequenceSpec, RolloutSequenceStatus
from sealane.base.aio import gather_or_cancel
from sealane.base.duration import parse_duration
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import Key
from sealane.base.text import first_problem, some
from sealane.fleet.deps import ROLLOUTS, FleetDeps
from sealane.fleet.index import RolloutView, finished, upgrades_queue
from sealane.fleet.planner.model import Connectivity, Write
from sealane.fleet.planner.progress import is_active
from sealane.fleet.sequences.assignment import Assignment
from sealane.fleet.upgrades import available_versions, cluster_versions
from sealane.fleet.upgrades.available_versions import OBSOLETE, Fault
from sealane.fleet.upgrades.claims import other_sequences, release_claim
from sealane.fleet.upgrades.cluster_versions import parse_list, parse_versions, reported_versions
from sealane.fleet.upgrades.configmap_writer import RETRY, ConfigMapWriter
from sealane.fleet.upgrades.desired_versions import renew_deadline, request_upgrade
from sealane.fleet.upgrades.model import (
    COMPONENT_NAMES,
    DEADLINE,
    Component,
    DesiredVersions,
    Upgrade,
)
from sealane.fleet.upgrades.preflight import Preflights
from sealane.fleet.upgrades.skew_policy import Upgrades, queue_name
from sealane.fleet.upgrades.versions import Version
from sealane.fleet.upgrades.versions_configmap import desired_of
from sealane.kube.resources import CONFIG_MAPS
from sealane.runtime.context import ObjectContext
from sealane.runtime.reader import Reader

BLOCKED = "UpgradesBlocked"
_POLL_UPGRADING, _POLL_DEGRADED, _POLLS_A_SECOND, _HISTORY = 3.0, 60.0, 30, 10
_INPUT_KINDS = ("RolloutSequence", "Cluster", "ConfigMap")
_WHY_NO_VERSION = {
    Connectivity.PROVISIONING: "it has no version to start at; set its spec.initialVersion",
    Connectivity.DOWN: "it must answer before its version can be recorded",
    Connectivity.UP: "its API server reports no version that can be read",
}

SequenceContext = ObjectContext[RolloutSequenceStatus]


class Upgrader:
    def __init__(self, deps: FleetDeps, key: Key) -> None:
        self._deps, self._mgr, self._index, self._key = deps, deps.mgr, deps.index, key
        self._config_maps = ConfigMapWriter(deps, key.namespace)
        self.preflights = Preflights(deps, key)
        self._polled_at, self._observed_changes = dict[float, float](), 0
        self._degraded_since: dict[tuple[str, Component], float] = {}
        self._has_refreshed, self._blocked = False, Fault("", "")
        self._idle_changes: list[int] | None = None
        """The index's change counts when there was last nothing to do."""

    async def prepare(self, ctx: SequenceContext, assignment: Assignment) -> Upgrades | None:
        """Do all that comes before the planner. Return None if there is no upgrade to plan."""
        spec, config_maps = assignment.spec, self._config_maps
        in_use = spec.available_versions or spec.available_versions_from or self._rollouts()
        changes = [self._index.changes[kind] for kind in _INPUT_KINDS]
        if not in_use and changes == self._idle_changes:
            _set_blocked(ctx, self._blocked)  # The last reconcile may have failed to save it.
            return None
        available, fault = list[Version](), None
        try:
            available = await _read_available(ctx.reader, spec)
        except SealaneError as error:
            fault = Fault(error.reason, error.message)
            ctx.reader.requeue_after(RETRY)
        state = self._observe(ctx.obj, assignment)
        if await self._refresh_overdue(state):
            assignment = self._index.assignment(ctx.obj)
            state = self._observe(ctx.obj, assignment)
        if await config_maps.sync(state, {c.name: c for c, _ in assignment.placed}):
            state = self._observe(ctx.obj, assignment)
        own = {c.name: reported_versions(self._index, c) for c, _ in assignment.placed}
        invalid = {name: each.invalid for name, each in own.items() if each.invalid}
        if invalid and not fault:
            fault = Fault("InvalidVersion", first_problem(invalid))
        fault = fault or available_versions.check_available(available, state)
        state.fault = fault.message if fault else ""
        if await self._update_rollouts(ctx, available, state):
            state = replace(self._observe(ctx.obj, assignment), fault=state.fault)
        _set_versions(ctx.status, state.upgrades)
        self._blocked = fault or self._cluster_fault(ctx.obj, assignment, state)
        _set_blocked(ctx, self._blocked)
        self._poll_clusters(ctx.reader, state)
        for name in (name for name, cluster in state.clusters.items() if cluster.releasing):
            if claim := release_claim(self._index, self._key.namespace, name, state.now):
                ctx.reader.requeue_after(claim.until - state.now)
        if config_maps.errors:
            ctx.reader.requeue_after(RETRY)
        desired = (each for c in state.clusters.values() for each in c.desired.values())
        pending = (each.reached is None or each.awaits_addons for each in desired)
        self._idle_changes = None if in_use or config_maps.errors or any(pending) else changes
        return state if self._rollouts() else None

    def refresh(self, sequence: Json, earlier: Upgrades, now: float) -> Upgrades:
        """Observe again if objects changed during `prepare`. The planner needs one snapshot."""
        if self._index.changes.total() == self._observed_changes:
            return replace(earlier, now=now)
        state = self._observe(sequence, self._index.assignment(sequence))
        return replace(state, fault=earlier.fault, now=now)

    async def write(self, writes: Sequence[Write], state: Upgrades, assignment: Assignment) -> None:
        numbered = {(queue_name(each.queue), each.spec.number): each for each in state.upgrades}
        calls = []
        for write in writes:
            cluster, upgrade = state.clusters[write.cluster], numbered[write.queue, write.number]
            limit = assignment.spec.stages[cluster.member.stage].deadline
            deadline = parse_duration(limit) if limit else DEADLINE
            desired = request_upgrade(cluster, upgrade, state.now, deadline)
            calls.append(self._config_maps.write(cluster, desired, starts=True))
        await gather_or_cancel(*calls)

    def shared_clusters(
        self, sequence: Json, clusters: Collection[str]
    ) -> dict[str, DesiredVersions]:
        """Return those of `clusters` that a sequence in another shard has, with their versions."""
        return {
            view.name: desired_of(self._index, self._key.namespace, view.name)
            for obj, theirs in (other_sequences(self._index, sequence) if clusters else ())
            if not self._mgr.shard.selects(obj)
            for view, _ in theirs.placed
            if view.name in clusters
        }

    async def claim(self, shared: Mapping[str, DesiredVersions]) -> None:
        """Call before writing releases. Raises Deferred if an upgrade has got there first."""
        claim, name = self._config_maps.claim, self._key.name
        await gather_or_cancel(*(claim(each, name, desired) for each, desired in shared.items()))

    def _rollouts(self) -> list[RolloutView]:
        return self._index.rollouts(self._key.namespace, upgrades_queue(self._key.name))

    def _observe(self, sequence: Json, assignment: Assignment) -> Upgrades:
        self._observed_changes, now = self._index.changes.total(), self._mgr.clock.now().timestamp()
        state = cluster_versions.observe_upgrades(self._index, sequence, assignment, now)
        clusters = dict(state.clusters)
        for name in clusters.keys() & self._config_maps.errors.keys():
            clusters[name] = replace(clusters[name], problem=self._config_maps.errors[name][0])
        # No object says when a cluster degraded: a Node has no such time, and each retry resets it.
        self._degraded_since = {
            (name, component): self._degraded_since.get((name, component), now)
            for name, cluster in (clusters.items() if state.active else ())
            for component in cluster.desired
            if cluster.is_degraded(component)
        }
        state.preflight, state.degraded_since = self.preflights.check, self._degraded_since
        return replace(state, clusters=clusters)

    async def _refresh_overdue(self, state: Upgrades) -> bool:
        """After a restart, refresh overdue Clusters once, so that stale status fails no upgrade."""
        first = not self._has_refreshed and state.active
        overdue = [
            Key("Cluster", self._key.namespace, name)
            for name, cluster in (state.clusters.items() if first else ())
            if any(d.reached is None and d.deadline <= state.now for d in cluster.desired.values())
        ]
        await gather_or_cancel(*map(self._mgr.queues.force_refresh, overdue))
        self._has_refreshed = True
        return bool(overdue)

    def _poll_clusters(self, reader: Reader, state: Upgrades) -> None:
        """Refresh upgrading and degraded Clusters more often than their own `interval`."""
        clusters, now = state.clusters.values(), self._mgr.clock.monotonic()
        upgrading = [
            c for c in clusters if any(d.is_under_way(state.now) for d in c.desired.values())
        ]
        watched = [c for c in clusters if c.is_up] if state.active else []
        degraded = [c for c in watched if c.degraded or any(map(c.is_degraded, c.desired))]
        for interval, group in ((_POLL_UPGRADING, upgrading), (_POLL_DEGRADED, degraded)):
            if not group:
                continue
            every = max(interval, len(group) / _POLLS_A_SECOND)
            if now >= self._polled_at.get(interval, -math.inf) + every:
                self._polled_at[interval] = now
                for cluster in group:
                    key = Key("Cluster", self._key.namespace, cluster.name)
                    self._mgr.queues.enqueue(key, refresh=True)
            reader.requeue_after(self._polled_at[interval] + every - now)

    async def _update_rollouts(
        self, ctx: SequenceContext, available: list[Version], state: Upgrades
    ) -> bool:
        """Admit, create, cancel and prune Rollouts. Return whether `state` is now stale."""
        requests = [r for r in self._rollouts() if not r.spec.number and is_active(r.status)]
        if requests and state.all_contacted:
            await self._admit(ctx, requests[0], available, state)
            ctx.reader.requeue_after(0)
            return True
        due = available_versions.due_upgrades(available, state) if state.all_contacted else []
        for component, version in due:
            await self._create(ctx, component, version, state)
        obsolete = {u.name for u in state.upgrades if available_versions.is_obsolete(u, state)}
        for each in [r for r in self._rollouts() if r.name in obsolete]:
            await self._deps.reporter.end(each, "CANCELLED", OBSOLETE, "every cluster is past it")
        for each in _expired(self._rollouts(), state.upgrades):
            await self._deps.delete(ROLLOUTS, each.obj)
        return bool(due or obsolete)

    async def _create(
        self, ctx: SequenceContext, component: Component, version: Version, state: Upgrades
    ) -> None:
        number, spec = self._next_number(), available_versions.auto_spec(component, version, state)
        spec |= {"number": number, "sequenceRef": {"name": self._key.name}}
        before = [each for each in state.upgrades if each.queue == (version.minor, component)]
        if before and before[-1].spec.paused and before[-1].version == version:
            spec["paused"] = True
        name = f"{self._key.name[:200]}-{COMPONENT_NAMES[component].replace(' ', '-')}-{number}"
        while name in self._index.all("Rollout", self._key.namespace):
            name += "x"  # A user's Rollout has the name.
        await self._deps.create_rollout(ctx.obj, name, spec, {})
        ctx.event("RolloutCreated", f"created Rollout {name}, for {version}")

    async def _admit(
        self, ctx: SequenceContext, request: RolloutView, available: list[Version], state: Upgrades
    ) -> None:
        """Validate a user's upgrade, and give it a number and a full version."""
        reporter, wanted = self._deps.reporter, request.spec.version_upgrade
        assert wanted
        if request.spec.cancelled:
            return await reporter.cancel(request)
        try:
            [short] = parse_versions([wanted.desired_version], "spec.versionUpgrade")
        except TerminalError as error:
            return await reporter.reject(request, error.message)
        version = available_versions.expand_version(short, available)
        wanted = wanted.model_copy(update={"desired_version": version.text})
        spec = request.spec.model_copy(update={"version_upgrade": wanted})
        upgrade = Upgrade(request.name, spec, request.status)
        if why := available_versions.why_rejected(upgrade, state):
            return await reporter.reject(request, why)
        for cluster in filter(upgrade.is_for, state.clusters.values()):
            if (desired := renew_deadline(cluster, upgrade, state.now)) != cluster.desired:
                await self._config_maps.write(cluster, desired)
        fields = {"versionUpgrade": wanted.dump(), "number": self._next_number()}
        return await self._deps.patch_rollout(ctx.obj, request.name, fields, {})

    def _next_number(self) -> int:
        return max((each.spec.number for each in self._rollouts()), default=0) + 1

    def _cluster_fault(self, sequence: Json, assignment: Assignment, state: Upgrades) -> Fault:
        upgrading = cluster_versions.upgrades_automatically(assignment.spec) or state.active
        if upgrading and (contested := [n for n, c in state.clusters.items() if c.contested]):
            others = cluster_versions.conflicting_sequences(self._index, sequence)
            other = others.get(contested[0], "")
            message = (
                f"{some(contested)} also belongs to RolloutSequence {other}, which upgrades it "
                "in place of this one; take it out of one, or give one an empty upgradeTypes"
            )
            return Fault("ClusterClaimedTwice", message)
        unrecorded = {
            view.name: cluster.problem or _WHY_NO_VERSION[view.connectivity]
            for view, _ in assignment.placed
            if not (cluster := state.clusters[view.name]).desired
            and view.connectivity is not Connectivity.UNKNOWN
            and (view.spec.provisioned_by or (upgrading and cluster.problem))
        }
        if behind := state.left_behind():
            return Fault("LeftBehind", first_problem(behind))
        return Fault("NoVersions", first_problem(unrecorded))


async def _read_available(reader: Reader, spec: RolloutSequenceSpec) -> list[Version]:
    found = parse_versions(spec.available_versions, "spec.availableVersions")
    if ref := spec.available_versions_from:
        field = "spec.availableVersionsFrom"
        found += parse_list(await reader.value(CONFIG_MAPS, ref.name, ref.key, field), field)
    return sorted(set(found))


def _set_blocked(ctx: SequenceContext, fault: Fault) -> None:
    known = ctx.status.condition(BLOCKED)
    if fault.message and not (known and known.message == ctx.reader.redact(fault.message)):
        ctx.event(fault.reason, fault.message, warning=True)
    ctx.set_condition(BLOCKED, fault.reason, fault.message)


def _set_versions(status: RolloutSequenceStatus, upgrades: Sequence[Upgrade]) -> None:
    def newest(among: Iterable[Upgrade], component: Component) -> str:
        return str(max((each.version for each in among if each.component == component), default=""))

    started = [u for u in upgrades if u.status.state != "CANCELLED" and not u.spec.clusters]
    completed = [each for each in started if each.status.state == "COMPLETED"]
    status.target_control_plane_version = newest(started, "controlPlane")
    status.target_node_version = newest(started, "nodes")
    status.last_qualified_control_plane_version = newest(completed, "controlPlane")
    status.last_qualified_node_version = newest(completed, "nodes")


def _expired(rollouts: Sequence[RolloutView], upgrades: Sequence[Upgrade]) -> list[RolloutView]:
    """Each queue keeps its last completed Rollout, and its highest so that it is not retried."""
    fleet_wide = [each for each in upgrades if not each.spec.clusters]
    fleet_wide.sort(key=lambda each: (each.version, each.spec.number))
    kept = {(each.queue, False): each.name for each in fleet_wide}
    kept |= {(u.queue, True): u.name for u in fleet_wide if u.status.state == "COMPLETED"}
    return [each for each in finished(rollouts)[:-_HISTORY] if each.name not in kept.values()]
