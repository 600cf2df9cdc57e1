"""Keeps each cluster's `<cluster>-versions`. It has no owner, so it outlives all that we delete."""

import asyncio
from dataclasses import replace

from sealane.base.errors import Deferred
from sealane.base.sharing import together
from sealane.fleet.assignment import ClusterView
from sealane.fleet.context import Context
from sealane.fleet.planner.model import Reach
from sealane.fleet.upgrades import orders as changes
from sealane.fleet.upgrades.lanes import Upgrades
from sealane.fleet.upgrades.model import COMPONENTS, Site
from sealane.fleet.upgrades.offers import qualified
from sealane.fleet.upgrades.record import LABEL, Orders, as_config_map, is_as_wanted, record_name
from sealane.fleet.upgrades.sites import facts
from sealane.fleet.upgrades.versions import Version
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import CONFIG_MAPS

RETRY = 30.0
_AT_ONCE = 16


class Records:
    """Of one sequence's clusters."""

    def __init__(self, context: Context, namespace: str) -> None:
        self._context, self._hub, self._views = context, context.hub, context.views
        self._namespace, self._seats = namespace, asyncio.Semaphore(_AT_ONCE)
        self._last: dict[str, tuple[object, Orders]] = {}
        self._foreign: dict[str, float] = {}

    @property
    def in_the_way(self) -> dict[str, str]:
        cure = f"label it {LABEL}=true to hand it over, or delete it"
        return {c: f"ConfigMap {record_name(c)} is not Sealane's; {cure}" for c in self._foreign}

    async def tend(self, state: Upgrades, clusters: dict[str, ClusterView]) -> bool:
        """Whether anything was written."""
        now, writes = self._hub.clock.monotonic(), []
        self._foreign = {c: until for c, until in self._foreign.items() if c in clusters}
        self._last = {name: last for name, last in self._last.items() if name in clusters}
        starts: dict[int, Version | None] = {}
        for name, site in state.sites.items():
            record = self._views.all("ConfigMap", self._namespace).get(record_name(name))
            if record:
                self._foreign.pop(name, None)
            elif self._foreign.get(name, 0) > now:
                continue
            if not (orders := self._wanted(site, clusters[name], state, starts)):
                continue
            seen = (record and record["metadata"]["resourceVersion"], orders)
            if record and self._last.get(name) == seen:
                continue
            self._last[name] = seen
            if not (record and is_as_wanted(record, as_config_map(self._namespace, name, orders))):
                self._last[name] = (None, orders)
                writes.append(self.write(name, orders))
        return any(await together(*writes))

    async def write(self, cluster: str, orders: Orders) -> bool:
        """Only over the version that was read, so of two writers one starts again."""
        client, name = self._hub.client, record_name(cluster)
        wanted = as_config_map(self._namespace, cluster, orders)
        live = self._views.all("ConfigMap", self._namespace).get(name)
        async with self._seats:
            try:
                if live:
                    wanted["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
                    stored = await client.patch(CONFIG_MAPS, self._namespace, name, wanted)
                else:
                    stored = await client.create(CONFIG_MAPS, wanted)
            except (Conflict, NotFound):
                found = await client.find(CONFIG_MAPS, self._namespace, name)
                if found and (found["metadata"].get("labels") or {}).get(LABEL) != "true":
                    self._foreign[cluster] = self._hub.clock.monotonic() + RETRY
                    return False
                if found:
                    await self._context.records.shows(found)
                raise Deferred from None
        await self._context.records.shows(stored)
        return True

    def _wanted(
        self, site: Site, cluster: ClusterView, state: Upgrades, starts: dict[int, Version | None]
    ) -> Orders:
        known = facts(self._views, cluster)
        # One that someone has deleted comes back as it was, not as the cluster is in mid-upgrade.
        if orders := site.orders or self._last.get(site.name, (None, {}))[1]:
            sound = {component: component not in known.unsound for component in COMPONENTS}
            return changes.followed(replace(site, orders=orders), state.now, sound=sound)
        if site.member.reach is Reach.UP and not known.nodes_hidden:
            return changes.first_orders(site, None)
        if site.member.reach is not Reach.PROVISIONING or known.invalid:
            return {}
        if known.initial:
            return changes.first_orders(site, known.initial)
        if site.contested or self._was_made(cluster):
            return {}
        if (stage := site.member.stage) not in starts:
            starts[stage] = qualified(stage, state)
        start = starts[stage]
        return changes.first_orders(site, start and site.dialect.of_target(start))

    def _was_made(self, cluster: ClusterView) -> bool:
        """Then it is only out of reach, and a guess at its version could upgrade it."""
        ref = cluster.spec.provisioned_by
        maker = self._views.all(ref.kind, self._namespace).get(ref.name) if ref else None
        status = (maker or {}).get("status") or {}
        return bool(status.get("lastAppliedRevision") or status.get("applied"))
