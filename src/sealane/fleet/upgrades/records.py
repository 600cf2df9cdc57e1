"""Keeps each cluster's `<cluster>-versions`. It has no owner, so it outlives all that we delete."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from sealane.api.model import Json
from sealane.base.aio import gather_or_cancel
from sealane.base.errors import Deferred
from sealane.fleet.context import FleetDeps
from sealane.fleet.planner.model import Connectivity
from sealane.fleet.sequences.assignment import ClusterView
from sealane.fleet.upgrades import desired_versions as changes
from sealane.fleet.upgrades.available_versions import initial_version_for
from sealane.fleet.upgrades.cluster_versions import desired_of, reported_versions
from sealane.fleet.upgrades.model import COMPONENTS, ClusterVersions
from sealane.fleet.upgrades.record import (
    LABEL,
    DesiredVersions,
    as_config_map,
    is_up_to_date,
    record_name,
)
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import Version
from sealane.kube.errors import ApiError, Conflict, NotFound
from sealane.kube.resources import CONFIG_MAPS

RETRY = 30.0
_AT_ONCE = 16
_LAG = 0.2
"""For the watch to show a deletion, without which the next pass would do the same."""


class ConfigMapWriter:
    """Of one sequence's clusters."""

    def __init__(self, deps: FleetDeps, namespace: str) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._namespace, self._semaphore = namespace, asyncio.Semaphore(_AT_ONCE)
        self._last: dict[str, tuple[object, DesiredVersions]] = {}
        self._refused: dict[str, tuple[str, float]] = {}
        """Why a cluster's could not be written, and when to try again."""

    @property
    def in_the_way(self) -> dict[str, str]:
        return {view: why for view, (why, _) in self._refused.items()}

    async def sync(self, state: Upgrades, cluster_views: dict[str, ClusterView]) -> bool:
        """Whether anything has changed."""
        now, writes, refused = self._mgr.clock.monotonic(), [], len(self._refused)
        records = self._index.all("ConfigMap", self._namespace)
        self._refused = {
            c: r for c, r in self._refused.items() if c in cluster_views and r[1] > now
        }
        self._last = {name: last for name, last in self._last.items() if name in cluster_views}
        start_of = cache(partial(_start_of, state))
        for name, cluster in state.clusters.items():
            record = records.get(record_name(name))
            version = record and record["metadata"]["resourceVersion"]
            if name in self._refused and self._last[name][0] == version:
                continue
            self._refused.pop(name, None)
            if not (desired := self._wanted(cluster, cluster_views[name], state.now, start_of)):
                continue
            if record and self._last.get(name) == (version, desired):
                continue
            if record and is_up_to_date(record, as_config_map(self._namespace, name, desired)):
                self._last[name] = (version, desired)
            else:
                writes.append(self.write(cluster, desired))
        await gather_or_cancel(*writes)
        return bool(writes) or refused != len(self._refused)

    async def write(self, cluster: ClusterVersions, desired: DesiredVersions) -> None:
        """Raises Deferred unless it still holds what the site was read from.

        A refusal holds back this cluster's upgrades, and nothing else that the sequence does.
        """
        name = record_name(cluster.name)
        async with self._semaphore:
            if desired_of(self._index, self._namespace, cluster.name) != cluster.desired:
                raise Deferred
            live = self._index.all("ConfigMap", self._namespace).get(name)
            version = live and live["metadata"]["resourceVersion"]
            try:
                stored = await self._store(
                    as_config_map(self._namespace, cluster.name, desired), live
                )
            except ApiError as error:
                if not 400 <= error.code < 500:
                    raise
                stored, why = None, f"ConfigMap {name} cannot be written: {error.message}"
            else:
                hint = f"label it {LABEL}=true to hand it over, or delete it"
                why = f"ConfigMap {name} is not Sealane's; {hint}"
        if stored is None:
            self._refused[cluster.name] = why, self._mgr.clock.monotonic() + RETRY
            self._last[cluster.name] = version, dict(cluster.desired or self._remembered(cluster))
        else:
            self._last[cluster.name] = None, desired
            await self._deps.records.wait_for(stored)

    async def _store(self, wanted: Json, live: Json | None) -> Json | None:
        """None if someone else's has the name."""
        client, name = self._mgr.client, wanted["metadata"]["name"]
        try:
            if not live:
                return await client.create(CONFIG_MAPS, wanted)
            wanted["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
            return await client.patch(CONFIG_MAPS, self._namespace, name, wanted)
        except (Conflict, NotFound):
            found = await client.find(CONFIG_MAPS, self._namespace, name)
        if found is None:
            await asyncio.sleep(_LAG)
        elif (found["metadata"].get("labels") or {}).get(LABEL) == "true":
            await self._deps.records.wait_for(found)
        else:
            return None
        raise Deferred

    def _remembered(self, cluster: ClusterVersions) -> DesiredVersions:
        return self._last.get(cluster.name, (None, {}))[1]

    def _wanted(
        self,
        cluster: ClusterVersions,
        view: ClusterView,
        now: float,
        start_of: Callable[[int], Version | None],
    ) -> DesiredVersions:
        known = reported_versions(self._index, view)
        # One that someone has deleted comes back as it was, not as the cluster is in mid-upgrade.
        if desired := dict(cluster.desired or self._remembered(cluster)):
            healthy = {component: component not in known.unhealthy for component in COMPONENTS}
            whole = cluster if cluster.desired else replace(cluster, desired=desired)
            return changes.observe_progress(whole, now, healthy=healthy)
        if cluster.member.connectivity is Connectivity.UP and not known.nodes_hidden:
            return changes.initial_versions(cluster, None)
        if cluster.member.connectivity is not Connectivity.PROVISIONING or known.invalid:
            return {}
        if known.initial:
            return changes.initial_versions(cluster, known.initial)
        if cluster.contested or self._was_made(view):
            return {}
        start = start_of(cluster.member.stage)
        return changes.initial_versions(cluster, start and cluster.vendor_format.of_target(start))

    def _was_made(self, view: ClusterView) -> bool:
        """Then it is only out of reach, and a guess at its version could upgrade it."""
        ref = view.spec.provisioned_by
        provisioner = self._index.all(ref.kind, self._namespace).get(ref.name) if ref else None
        status = (provisioner or {}).get("status") or {}
        return bool(status.get("lastAppliedRevision") or status.get("applied"))


def _start_of(state: Upgrades, stage: int) -> Version | None:
    """None until the others have been heard, since one of those may run an older version."""
    for cluster in state.clusters.values():
        adopting = (
            cluster.member.connectivity is Connectivity.UP
            and cluster.reported
            and not cluster.problem
        )
        if cluster.member.connectivity is Connectivity.UNKNOWN or (
            adopting and not cluster.desired
        ):
            return None
    return initial_version_for(stage, state)
