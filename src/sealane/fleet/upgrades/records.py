"""Keeps each cluster's `<cluster>-versions`. It has no owner, so it outlives all that we delete."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from sealane.api.model import Json
from sealane.base.aio import gather_or_cancel
from sealane.base.errors import Deferred
from sealane.fleet.context import Context
from sealane.fleet.planner.model import Connectivity
from sealane.fleet.sequences.assignment import ClusterView
from sealane.fleet.upgrades import desired_versions as changes
from sealane.fleet.upgrades.available_versions import qualified
from sealane.fleet.upgrades.cluster_versions import facts, orders_of
from sealane.fleet.upgrades.model import COMPONENTS, ClusterVersions
from sealane.fleet.upgrades.record import LABEL, Orders, as_config_map, is_as_wanted, record_name
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import Version
from sealane.kube.errors import ApiError, Conflict, NotFound
from sealane.kube.resources import CONFIG_MAPS

RETRY = 30.0
_AT_ONCE = 16
_LAG = 0.2
"""For the watch to show a deletion, without which the next pass would do the same."""


class Records:
    """Of one sequence's clusters."""

    def __init__(self, context: Context, namespace: str) -> None:
        self._context, self._mgr, self._views = context, context.mgr, context.views
        self._namespace, self._seats = namespace, asyncio.Semaphore(_AT_ONCE)
        self._last: dict[str, tuple[object, Orders]] = {}
        self._refused: dict[str, tuple[str, float]] = {}
        """Why a cluster's could not be written, and when to try again."""

    @property
    def in_the_way(self) -> dict[str, str]:
        return {cluster: why for cluster, (why, _) in self._refused.items()}

    async def tend(self, state: Upgrades, clusters: dict[str, ClusterView]) -> bool:
        """Whether anything has changed."""
        now, writes, refused = self._mgr.clock.monotonic(), [], len(self._refused)
        records = self._views.all("ConfigMap", self._namespace)
        self._refused = {c: r for c, r in self._refused.items() if c in clusters and r[1] > now}
        self._last = {name: last for name, last in self._last.items() if name in clusters}
        start_of = cache(partial(_start_of, state))
        for name, site in state.sites.items():
            record = records.get(record_name(name))
            version = record and record["metadata"]["resourceVersion"]
            if name in self._refused and self._last[name][0] == version:
                continue
            self._refused.pop(name, None)
            if not (orders := self._wanted(site, clusters[name], state.now, start_of)):
                continue
            if record and self._last.get(name) == (version, orders):
                continue
            if record and is_as_wanted(record, as_config_map(self._namespace, name, orders)):
                self._last[name] = (version, orders)
            else:
                writes.append(self.write(site, orders))
        await gather_or_cancel(*writes)
        return bool(writes) or refused != len(self._refused)

    async def write(self, site: ClusterVersions, orders: Orders) -> None:
        """Raises Deferred unless it still holds what the site was read from.

        A refusal holds back this cluster's upgrades, and nothing else that the sequence does.
        """
        name = record_name(site.name)
        async with self._seats:
            if orders_of(self._views, self._namespace, site.name) != site.orders:
                raise Deferred
            live = self._views.all("ConfigMap", self._namespace).get(name)
            version = live and live["metadata"]["resourceVersion"]
            try:
                stored = await self._store(as_config_map(self._namespace, site.name, orders), live)
            except ApiError as error:
                if not 400 <= error.code < 500:
                    raise
                stored, why = None, f"ConfigMap {name} cannot be written: {error.message}"
            else:
                cure = f"label it {LABEL}=true to hand it over, or delete it"
                why = f"ConfigMap {name} is not Sealane's; {cure}"
        if stored is None:
            self._refused[site.name] = why, self._mgr.clock.monotonic() + RETRY
            self._last[site.name] = version, dict(site.orders or self._remembered(site))
        else:
            self._last[site.name] = None, orders
            await self._context.records.wait_for(stored)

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
            await self._context.records.wait_for(found)
        else:
            return None
        raise Deferred

    def _remembered(self, site: ClusterVersions) -> Orders:
        return self._last.get(site.name, (None, {}))[1]

    def _wanted(
        self,
        site: ClusterVersions,
        cluster: ClusterView,
        now: float,
        start_of: Callable[[int], Version | None],
    ) -> Orders:
        known = facts(self._views, cluster)
        # One that someone has deleted comes back as it was, not as the cluster is in mid-upgrade.
        if orders := dict(site.orders or self._remembered(site)):
            sound = {component: component not in known.unsound for component in COMPONENTS}
            whole = site if site.orders else replace(site, orders=orders)
            return changes.followed(whole, now, sound=sound)
        if site.member.reach is Connectivity.UP and not known.nodes_hidden:
            return changes.first_orders(site, None)
        if site.member.reach is not Connectivity.PROVISIONING or known.invalid:
            return {}
        if known.initial:
            return changes.first_orders(site, known.initial)
        if site.contested or self._was_made(cluster):
            return {}
        start = start_of(site.member.stage)
        return changes.first_orders(site, start and site.dialect.of_target(start))

    def _was_made(self, cluster: ClusterView) -> bool:
        """Then it is only out of reach, and a guess at its version could upgrade it."""
        ref = cluster.spec.provisioned_by
        maker = self._views.all(ref.kind, self._namespace).get(ref.name) if ref else None
        status = (maker or {}).get("status") or {}
        return bool(status.get("lastAppliedRevision") or status.get("applied"))


def _start_of(state: Upgrades, stage: int) -> Version | None:
    """None until the others have been heard, since one of those may run an older version."""
    for site in state.sites.values():
        adopting = site.member.reach is Connectivity.UP and site.reported and not site.problem
        if site.member.reach is Connectivity.UNKNOWN or (adopting and not site.orders):
            return None
    return qualified(stage, state)
