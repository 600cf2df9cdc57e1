"""Writes each cluster's `<cluster>-versions`. It has no owner, so no deletion cascades to it."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.aio import gather_or_cancel
from sealane.base.errors import Deferred
from sealane.fleet.deps import FleetDeps
from sealane.fleet.planner.model import Connectivity
from sealane.fleet.sequences.assignment import ClusterView
from sealane.fleet.upgrades import versions_configmap
from sealane.fleet.upgrades.available_versions import initial_version_for
from sealane.fleet.upgrades.claims import CLAIM_TIME, Claim, release_claim
from sealane.fleet.upgrades.cluster_versions import reported_versions
from sealane.fleet.upgrades.desired_versions import initial_versions, observe_progress
from sealane.fleet.upgrades.model import ClusterVersions, DesiredVersions
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import Version
from sealane.fleet.upgrades.versions_configmap import desired_of
from sealane.kube.errors import ApiError, Conflict, NotFound
from sealane.kube.resources import CONFIG_MAPS

RETRY = 30.0
_AT_ONCE = 16
_WATCH_LAG = 0.2
"""Time for the watch to show a deletion. Without it, the next reconcile would fail the same way."""


class ConfigMapWriter:
    """For one sequence's clusters."""

    def __init__(self, deps: FleetDeps, namespace: str) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._namespace, self._semaphore = namespace, asyncio.Semaphore(_AT_ONCE)
        self._last: dict[str, tuple[object, DesiredVersions]] = {}
        """By cluster, the last resourceVersion and content."""
        self.errors: dict[str, tuple[str, float]] = {}
        """By cluster, why its ConfigMap could not be written, and when to retry."""

    async def sync(self, state: Upgrades, views: dict[str, ClusterView]) -> bool:
        """Create or update the ConfigMaps, and return whether anything changed."""
        now, writes, errors = self._mgr.clock.monotonic(), [], len(self.errors)
        config_maps = self._index.all("ConfigMap", self._namespace)
        self.errors = {name: e for name, e in self.errors.items() if name in views and e[1] > now}
        self._last = {name: last for name, last in self._last.items() if name in views}
        initial_for = cache(partial(_initial_for_stage, state))
        for name, cluster in state.clusters.items():
            live = config_maps.get(versions_configmap.config_map_name(name))
            version = live and live["metadata"]["resourceVersion"]
            if name in self.errors and self._last[name][0] == version:
                continue
            self.errors.pop(name, None)
            desired = self._desired(cluster, views[name], state.now, initial_for)
            if not desired or (live and self._last.get(name) == (version, desired)):
                continue
            if live and versions_configmap.is_up_to_date(live, desired):
                self._last[name] = (version, desired)
            else:
                writes.append(self.write(cluster, desired))
        await gather_or_cancel(*writes)
        return bool(writes) or errors != len(self.errors)

    async def claim(self, cluster: str, sequence: str, desired: DesiredVersions) -> None:
        """Keep upgrades off a cluster for a moment. Raises Deferred unless it is at `desired`."""
        namespace, name = self._namespace, versions_configmap.config_map_name(cluster)
        async with self._semaphore:
            if desired_of(self._index, namespace, cluster) != desired:
                raise Deferred
            if live := self._index.all("ConfigMap", namespace).get(name):
                claim = Claim(sequence, self._mgr.clock.now().timestamp() + CLAIM_TIME)
                patch = {"metadata": {"name": name, "annotations": claim.annotations()}}
                if stored := await self._store(patch, live):
                    await self._deps.version_config_maps.wait_for(stored)

    async def write(
        self, cluster: ClusterVersions, desired: DesiredVersions, *, starts: bool = False
    ) -> None:
        """Raises Deferred if the ConfigMap has changed since `cluster` was read.

        A rejected write blocks this cluster's upgrades, and nothing else that the sequence does.
        """
        wanted = versions_configmap.as_config_map(self._namespace, cluster.name, desired)
        name = wanted["metadata"]["name"]
        async with self._semaphore:
            if desired_of(self._index, self._namespace, cluster.name) != cluster.desired:
                raise Deferred
            now = self._mgr.clock.now().timestamp()
            if starts and release_claim(self._index, self._namespace, cluster.name, now):
                raise Deferred
            live = self._index.all("ConfigMap", self._namespace).get(name)
            version = live and live["metadata"]["resourceVersion"]
            try:
                stored = await self._store(wanted, live)
                label = f"{versions_configmap.LABEL}=true"
                why = f"is not Sealane's; label it {label} to hand it over, or delete it"
            except ApiError as error:
                if not 400 <= error.code < 500:
                    raise
                stored, why = None, f"cannot be written: {error.message}"
        if stored is None:
            retry_at = self._mgr.clock.monotonic() + RETRY
            self.errors[cluster.name] = f"ConfigMap {name} {why}", retry_at
            self._last[cluster.name] = version, self._current(cluster)
        else:
            self._last[cluster.name] = None, desired
            await self._deps.version_config_maps.wait_for(stored)

    async def _store(self, wanted: Json, live: Json | None) -> Json | None:
        """Return None if a ConfigMap that is not ours has the name."""
        client, name = self._mgr.client, wanted["metadata"]["name"]
        try:
            if not live:
                return await client.create(CONFIG_MAPS, wanted)
            wanted["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
            return await client.patch(CONFIG_MAPS, self._namespace, name, wanted)
        except (Conflict, NotFound):
            found = await client.find(CONFIG_MAPS, self._namespace, name)
        if found is None:
            await asyncio.sleep(_WATCH_LAG)
        elif (found["metadata"].get("labels") or {}).get(versions_configmap.LABEL) == "true":
            await self._deps.version_config_maps.wait_for(found)
        else:
            return None
        raise Deferred

    def _current(self, cluster: ClusterVersions) -> DesiredVersions:
        """Restore a deleted ConfigMap from memory, since the cluster may be in mid-upgrade."""
        return dict(cluster.desired or self._last.get(cluster.name, (None, {}))[1])

    def _desired(
        self,
        cluster: ClusterVersions,
        view: ClusterView,
        now: float,
        initial_for: Callable[[int], Version | None],
    ) -> DesiredVersions:
        own = reported_versions(self._index, view)
        if current := self._current(cluster):
            cluster = cluster if cluster.desired else replace(cluster, desired=current)
            return observe_progress(cluster, now, own.unhealthy)
        if cluster.is_up and not own.nodes_hidden:
            return initial_versions(cluster, None)
        if cluster.member.connectivity is not Connectivity.PROVISIONING or own.invalid:
            return {}
        if own.initial:
            return initial_versions(cluster, own.initial)
        if cluster.contested or self._is_provisioned(view):
            return {}
        initial = initial_for(cluster.member.stage)
        return initial_versions(cluster, initial and cluster.vendor_format.of_target(initial))

    def _is_provisioned(self, cluster: ClusterView) -> bool:
        """If so, the cluster is only unreachable, and a guess at its version could upgrade it."""
        ref = cluster.spec.provisioned_by
        view = View(self._index.all(ref.kind, self._namespace).get(ref.name, {}) if ref else {})
        return bool(view.revision or view.status.get("applied"))


def _initial_for_stage(state: Upgrades, stage: int) -> Version | None:
    """Return None until every other cluster has reported, since one may run an older version."""
    clusters = state.clusters.values()
    unrecorded = any(c.is_up and c.reported and not (c.problem or c.desired) for c in clusters)
    return initial_version_for(stage, state) if state.all_contacted and not unrecorded else None
