"""One sequence's upgrades: their records, their Rollouts, and what the sequence says of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.api.rollout import VersionUpgrade
from sealane.api.rollout_sequence import RolloutSequenceSpec, RolloutSequenceStatus
from sealane.base.aio import gather_or_cancel
from sealane.base.duration import parse_duration
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import Key
from sealane.base.text import name_first, some
from sealane.clusters.connections import Targets
from sealane.fleet.context import FleetDeps
from sealane.fleet.index import RolloutView, upgrades_lane
from sealane.fleet.planner import progress
from sealane.fleet.planner.model import Connectivity, Write
from sealane.fleet.releases import retention
from sealane.fleet.sequences.assignment import Assignment
from sealane.fleet.upgrades import available_versions, cluster_versions
from sealane.fleet.upgrades.desired_versions import renew_deadline, request_upgrade
from sealane.fleet.upgrades.model import (
    COMPONENT_NAMES,
    DEADLINE,
    ClusterVersions,
    Component,
    Upgrade,
)
from sealane.fleet.upgrades.preflight import Preflights
from sealane.fleet.upgrades.records import RETRY, ConfigMapWriter
from sealane.fleet.upgrades.skew_policy import Upgrades, queue_name
from sealane.fleet.upgrades.versions import Version
from sealane.kube.resources import CONFIG_MAPS, Resource
from sealane.runtime.context import ObjectContext
from sealane.runtime.reader import Reader

BLOCKED = "UpgradesBlocked"
_POLL, _POLL_AILING, _POLLS_A_SECOND, _HISTORY = 3.0, 60.0, 30, 10
_ROLLOUTS = Resource.of(ROLLOUT)

Owner = ObjectContext[RolloutSequenceStatus]


async def read_available(reader: Reader, spec: RolloutSequenceSpec) -> list[Version]:
    found = cluster_versions.parse_versions(spec.available_versions, "spec.availableVersions")
    if ref := spec.available_versions_from:
        at = "spec.availableVersionsFrom"
        found += cluster_versions.parse_list(
            await reader.value(CONFIG_MAPS, ref.name, ref.key, at), at
        )
    return sorted(set(found))


class Upgrader:
    def __init__(self, deps: FleetDeps, targets: Targets, key: Key) -> None:
        self._deps, self._mgr, self._index, self._key = deps, deps.mgr, deps.index, key
        self._config_maps = ConfigMapWriter(deps, key.namespace)
        requeue_at = partial(self._mgr.queues.enqueue, key)
        self.preflights = Preflights(self._mgr, targets, self._index, key.namespace, requeue_at)
        self._polled_at, self._surveyed_at = dict[float, float](), 0
        self._lapses: dict[tuple[str, Component], float] = {}
        self._has_looked = False
        self._idle_at: object = None
        self._blocked: available_versions.Fault = ("", "")

    def rollouts(self) -> list[RolloutView]:
        return self._index.rollouts(self._key.namespace, upgrades_lane(self._key.name))

    async def prepare(self, owner: Owner, assignment: Assignment) -> Upgrades | None:
        """All that comes before a decision. None if there is no upgrade to decide."""
        spec = assignment.spec
        in_use = spec.available_versions or spec.available_versions_from or self.rollouts()
        moment = [self._index.changes[kind] for kind in ("RolloutSequence", "Cluster", "ConfigMap")]
        if not in_use and moment == self._idle_at:
            owner.set_condition(
                BLOCKED, *self._blocked
            )  # The pass that found it may have failed to save.
            return None
        available, fault = list[Version](), None
        try:
            available = await read_available(owner.reader, spec)
        except SealaneError as error:
            fault = error.reason, error.message
            owner.reader.requeue_after(RETRY)
        state = self._survey(owner.obj, assignment)
        if await self._look_at_overdue(state):
            assignment = self._index.assignment(owner.obj)
            state = self._survey(owner.obj, assignment)
        if await self._config_maps.sync(state, {c.name: c for c, _ in assignment.placed}):
            state = self._survey(owner.obj, assignment)
        fault = fault or self._invalid(assignment) or available_versions.fault_of(available, state)
        state.fault = fault[1] if fault else ""
        if await self._start_and_end(owner, available, state):
            state = replace(self._survey(owner.obj, assignment), fault=state.fault)
        self._describe(owner, assignment, state, fault)
        self._watch_closely(owner.reader, state)
        if self._config_maps.in_the_way:
            owner.reader.requeue_after(RETRY)
        open_orders = (
            o.reached is None for s in state.clusters.values() for o in s.desired.values()
        )
        self._idle_at = (
            None if in_use or self._config_maps.in_the_way or any(open_orders) else moment
        )
        return state if self.rollouts() else None

    def bypass_cache(self, sequence: Json, earlier: Upgrades, now: float) -> Upgrades:
        """Objects may have changed while `prepare` was writing, and a decision needs one moment."""
        if self._index.changes.total() == self._surveyed_at:
            return replace(earlier, now=now)
        state = self._survey(sequence, self._index.assignment(sequence))
        return replace(state, fault=earlier.fault, now=now)

    async def write(self, writes: Sequence[Write], state: Upgrades, assignment: Assignment) -> None:
        numbered = {(queue_name(each.queue), each.spec.number): each for each in state.upgrades}
        steps = []
        for write in writes:
            cluster = state.clusters[write.cluster]
            limit = assignment.spec.stages[cluster.member.stage].deadline
            deadline = parse_duration(limit) if limit else DEADLINE
            desired = request_upgrade(
                cluster, numbered[write.queue, write.number], state.now, deadline
            )
            steps.append(self._config_maps.write(cluster, desired))
        await gather_or_cancel(*steps)

    def _survey(self, sequence: Json, assignment: Assignment) -> Upgrades:
        self._surveyed_at = self._index.changes.total()
        state = cluster_versions.observe_upgrades(
            self._index, sequence, assignment, self._mgr.clock.now().timestamp()
        )
        found = dict(state.clusters)
        for name, why in self._config_maps.in_the_way.items():
            if name in found:
                found[name] = replace(found[name], problem=why)
        # No object tells when a lapse began: a Node has no such time, and each retry has its own.
        self._lapses = {
            (cluster.name, component): self._lapses.get((cluster.name, component), state.now)
            for cluster in _watched(state)
            for component in cluster.desired
            if cluster.is_degraded(component)
        }
        return replace(
            state, clusters=found, preflight=self.preflights.ask, degraded_since=self._lapses
        )

    async def _look_at_overdue(self, state: Upgrades) -> bool:
        """Once: a Cluster's status is as old as the operator's absence, and must fail nothing."""
        overdue = [
            Key("Cluster", self._key.namespace, cluster.name)
            for cluster in (() if self._has_looked else _watched(state))
            if any(o.reached is None and o.deadline <= state.now for o in cluster.desired.values())
        ]
        await gather_or_cancel(*map(self._mgr.queues.force_refresh, overdue))
        self._has_looked = True
        return bool(overdue)

    def _invalid(self, assignment: Assignment) -> available_versions.Fault | None:
        found = {
            c.name: why
            for c, _ in assignment.placed
            if (why := cluster_versions.reported_versions(self._index, c).invalid)
        }
        return ("InvalidVersion", name_first(found)) if found else None

    def _is_changing(self, state: Upgrades) -> list[str]:
        return [
            name
            for name, cluster in state.clusters.items()
            if any(wanted.is_under_way(state.now) for wanted in cluster.desired.values())
        ]

    def _watch_closely(self, reader: Reader, state: Upgrades) -> None:
        """A Cluster's own `interval` is for quiet times."""
        ailing = [
            cluster.name
            for cluster in _watched(state)
            if cluster.member.connectivity is Connectivity.UP
            and (cluster.degraded or any(map(cluster.is_degraded, cluster.desired)))
        ]
        self._poll(reader, self._is_changing(state), _POLL)
        self._poll(reader, ailing, _POLL_AILING)

    def _poll(self, reader: Reader, cluster_views: Sequence[str], pace: float) -> None:
        if not cluster_views:
            return
        now, every = self._mgr.clock.monotonic(), max(pace, len(cluster_views) / _POLLS_A_SECOND)
        if now >= self._polled_at.get(pace, -math.inf) + every:
            self._polled_at[pace] = now
            for name in cluster_views:
                self._mgr.queues.enqueue(Key("Cluster", self._key.namespace, name), refresh=True)
        reader.requeue_after(self._polled_at[pace] + every - now)

    async def _start_and_end(self, owner: Owner, available: list[Version], state: Upgrades) -> bool:
        requests = [
            r for r in self.rollouts() if not r.spec.number and progress.is_active(r.status)
        ]
        unknown = any(
            cluster.member.connectivity is Connectivity.UNKNOWN
            for cluster in state.clusters.values()
        )
        if requests and not unknown:
            await self._admit(owner, requests[0], available, state)
            owner.reader.requeue_after(0)
            return True
        wanted = [] if unknown else available_versions.due_upgrades(available, state)
        for component, version in wanted:
            await self._create(owner, component, version, state)
        obsolete = {
            each.name for each in state.upgrades if available_versions.is_obsolete(each, state)
        }
        for rollout in self.rollouts():
            if rollout.name in obsolete:
                await self._deps.reporter.end(
                    rollout, "CANCELLED", available_versions.OBSOLETE, "every cluster is past it"
                )
        for rollout in _surplus(self.rollouts(), state.upgrades):
            await retention.delete(self._mgr, _ROLLOUTS, rollout.obj)
        return bool(wanted or obsolete)

    async def _create(
        self, owner: Owner, component: Component, version: Version, state: Upgrades
    ) -> None:
        number, spec = self._next_number(), available_versions.auto_spec(component, version, state)
        spec |= {"number": number, "sequenceRef": {"name": self._key.name}}
        before = [each for each in state.upgrades if each.queue == (version.minor, component)]
        if before and before[-1].spec.paused and before[-1].version == version:
            spec["paused"] = True
        name = f"{self._key.name[:200]}-{COMPONENT_NAMES[component].replace(' ', '-')}-{number}"
        while name in self._index.all("Rollout", self._key.namespace):
            name += "x"  # A person has given it to one of theirs.
        labels = self._mgr.shard.labels_of(owner.obj)
        metadata = {"name": name, "namespace": self._key.namespace, "labels": labels}
        body = {"apiVersion": ROLLOUT.api_version, "kind": ROLLOUT.kind, "metadata": metadata}
        await self._mgr.cache.wait_for(
            await self._mgr.client.create(_ROLLOUTS, body | {"spec": spec})
        )
        owner.event("RolloutCreated", f"created Rollout {name}, for {version}")

    async def _admit(
        self, owner: Owner, request: RolloutView, available: list[Version], state: Upgrades
    ) -> None:
        asked, end = request.spec.version_upgrade, partial(self._deps.reporter.end, request)
        assert asked
        if request.spec.cancelled:
            return await end("CANCELLED", "Cancelled", "cancelled by a person")
        try:
            [version] = cluster_versions.parse_versions(
                [asked.desired_version], "spec.versionUpgrade"
            )
            version = available_versions.expand_version(version, available)
            upgrade: VersionUpgrade = asked.model_copy(update={"desired_version": version.text})
            spec = request.spec.model_copy(update={"version_upgrade": upgrade})
            admitted = Upgrade(request.name, spec, request.status)
            if why := available_versions.why_rejected(admitted, state):
                raise TerminalError(why)
        except TerminalError as error:
            return await end("FAILED", "NotStarted", f"could not start: {error}")
        for cluster in filter(admitted.is_for, state.clusters.values()):
            if (desired := renew_deadline(cluster, admitted, state.now)) != cluster.desired:
                await self._config_maps.write(cluster, desired)
        metadata = {"labels": self._mgr.shard.labels_of(owner.obj)}
        patch = {
            "metadata": metadata,
            "spec": {"versionUpgrade": upgrade.dump(), "number": self._next_number()},
        }
        where = (self._key.namespace, request.name)
        return await self._mgr.cache.wait_for(
            await self._mgr.client.patch(_ROLLOUTS, *where, patch)
        )

    def _next_number(self) -> int:
        return max((each.spec.number for each in self.rollouts()), default=0) + 1

    def _describe(
        self,
        owner: Owner,
        assignment: Assignment,
        state: Upgrades,
        fault: available_versions.Fault | None,
    ) -> None:
        status = owner.status
        status.target_control_plane_version = _newest(state.upgrades, "controlPlane", done=False)
        status.target_node_version = _newest(state.upgrades, "nodes", done=False)
        status.last_qualified_control_plane_version = _newest(
            state.upgrades, "controlPlane", done=True
        )
        status.last_qualified_node_version = _newest(state.upgrades, "nodes", done=True)
        upgrading = cluster_versions.upgrades_by_itself(assignment.spec) or any(
            progress.is_active(each.status) for each in state.upgrades
        )
        contested = [
            name for name, cluster in state.clusters.items() if cluster.contested and upgrading
        ]
        if contested and not fault:
            other = cluster_versions.conflicting_sequences(self._index, owner.obj).get(
                contested[0], ""
            )
            fault = (
                "ClusterClaimedTwice",
                f"{some(contested)} also belongs to RolloutSequence {other}, so neither upgrades "
                "it; take it out of one, or give one an empty upgradeTypes",
            )
        waiting = {
            view.name: cluster.problem or _UNRECORDED[view.connectivity]
            for view, _ in assignment.placed
            if not (cluster := state.clusters[view.name]).desired
            and view.connectivity is not Connectivity.UNKNOWN
            and (view.spec.provisioned_by or (upgrading and cluster.problem))
        }
        if not fault and (held := state.left_behind()):
            fault = "LeftBehind", name_first(held)
        reason, message = self._blocked = fault or ("NoVersions", name_first(waiting))
        known = status.condition(BLOCKED)
        if message and not (known and known.message == owner.reader.redact(message)):
            owner.event(reason, message, warning=True)
        owner.set_condition(BLOCKED, reason, message)


_UNRECORDED = {
    Connectivity.PROVISIONING: "it has no version to start at; set its spec.initialVersion",
    Connectivity.DOWN: "it must answer before its version can be recorded",
    Connectivity.UP: "its API server reports no version that can be read",
}


def _watched(state: Upgrades) -> Iterable[ClusterVersions]:
    """Health counts only while some upgrade is under way."""
    active = any(progress.is_active(each.status) for each in state.upgrades)
    return state.clusters.values() if active else ()


def _newest(upgrades: Iterable[Upgrade], component: Component, *, done: bool) -> str:
    states = ("COMPLETED",) if done else ("COMPLETED", "RUNNING", "PAUSED", "FAILED", None)
    versions = [
        each.version
        for each in upgrades
        if each.component == component and each.status.state in states and not each.spec.clusters
    ]
    return str(max(versions, default=""))


def _surplus(rollouts: Sequence[RolloutView], upgrades: Sequence[Upgrade]) -> list[RolloutView]:
    """Each minor keeps its highest, so that it is not tried again, and its last good one."""
    whole = sorted(
        (u for u in upgrades if not u.spec.clusters), key=lambda u: (u.version, u.spec.number)
    )
    kept = {(each.queue, False): each.name for each in whole}
    kept |= {(each.queue, True): each.name for each in whole if each.status.state == "COMPLETED"}
    finished = [each for each in rollouts if not progress.is_active(each.status)]
    finished.sort(key=lambda r: (r.obj["metadata"]["creationTimestamp"], r.spec.number))
    return [each for each in finished[:-_HISTORY] if each.name not in kept.values()]
