"""Upgrades in a forecast: each cluster reports a version as soon as it is told it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from sealane.api.model import Json
from sealane.api.rollout import RolloutSpec, RolloutStatus
from sealane.base.errors import TerminalError
from sealane.base.key import key_of
from sealane.fleet.index import FleetIndex, upgrades_lane
from sealane.fleet.planner import progress
from sealane.fleet.planner.model import ChildPhase, Connectivity, RolloutQueue, Write
from sealane.fleet.upgrades import available_versions, cluster_versions
from sealane.fleet.upgrades.desired_versions import initial_versions, request_upgrade
from sealane.fleet.upgrades.model import COMPONENT_NAMES, DEADLINE, ClusterVersions, Upgrade
from sealane.fleet.upgrades.preflight import preflight_deployed
from sealane.fleet.upgrades.record import LABEL
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import Version
from sealane.kube.client import KubeClient
from sealane.kube.errors import NotFound
from sealane.kube.resources import CONFIG_MAPS, Resource
from sealane.registry import DEPLOYABLES
from sealane.service.errors import Refused
from sealane.service.rollouts.objects import (
    SEQUENCES,
    is_upgrade,
    ref_of,
)
from sealane.service.rollouts.select import Selection


def has_upgrades(selection: Selection, drafts: list[Json]) -> bool:
    return any(map(is_upgrade, (*selection.all_rollouts, *drafts))) or any(
        map(cluster_versions.lists_versions, selection.sequences)
    )


async def read_surroundings(client: KubeClient, selection: Selection, views: FleetIndex) -> None:
    """Adds the versions, the offers, rival sequences, and all that provisions or is deployed."""
    found = await client.list(CONFIG_MAPS, selection.namespace, selector=f"{LABEL}=true")
    for resource in (SEQUENCES, *map(Resource.of, DEPLOYABLES.values())):
        with contextlib.suppress(NotFound):
            found += await client.list(resource, selection.namespace)
    for name in filter(
        None, (ref_of(each, "availableVersionsFrom") for each in selection.sequences)
    ):
        found += filter(None, [await client.find(CONFIG_MAPS, selection.namespace, name)])
    for obj in found:
        views.replace(None, obj)


@dataclass(frozen=True)
class SimulatedUpgrades:
    """One sequence's upgrades at one virtual moment."""

    offer: Sequence[Version]
    state: Upgrades

    @classmethod
    def of(cls, views: FleetIndex, sequence: Json, drafts: list[Json], now: float) -> Self:
        _, namespace, name = key_of(sequence)
        state = cluster_versions.observe_upgrades(views, sequence, views.assignment(sequence), now)
        state.clusters = {
            cluster: _at_its_best(site, now) for cluster, site in state.clusters.items()
        }
        state.preflight = partial(preflight_deployed, views, namespace)
        offer: list[Version] = []
        try:
            offer = _read_offer(views, sequence)
            state.fault = (available_versions.fault_of(offer, state) or ("", ""))[1]
        except TerminalError as error:
            state.fault = error.message
        for each in views.rollouts(namespace, upgrades_lane(name)):
            if not each.spec.number and progress.is_active(each.status):
                with contextlib.suppress(Refused, TerminalError):
                    state = _admit(state, offer, each.spec, each.name)
        for draft in filter(is_upgrade, drafts):
            state = _admit(state, offer, RolloutSpec.model_validate(draft["spec"]))
        return cls(offer, state)

    def at(self, now: float) -> Self:
        """With the upgrades that the operator would start by then."""
        state = replace(self.state, now=now)
        for component, version in available_versions.due_upgrades(self.offer, state):
            state = _with(
                state,
                RolloutSpec.model_validate(available_versions.auto_spec(component, version, state)),
            )
        return replace(self, state=state)

    def after(self, lanes: Sequence[RolloutQueue], writes: Sequence[Write]) -> Self:
        runs = [run for lane in lanes for run in lane.rollouts]
        upgrades = {run.number: Upgrade(run.name, run.spec, run.status) for run in runs}
        found, now, ours = dict(self.state.clusters), self.state.now, {lane.name for lane in lanes}
        for write in (each for each in writes if each.queue in ours):
            orders = request_upgrade(found[write.cluster], upgrades[write.number], now, DEADLINE)
            found[write.cluster] = _arrived(replace(found[write.cluster], desired=orders), now)
        state = replace(
            self.state,
            clusters=found,
            upgrades=[upgrades[each.spec.number] for each in self.state.upgrades],
            check_results={run.name: run.check_results for run in runs},
        )
        return replace(self, state=state)


def _read_offer(views: FleetIndex, sequence: Json) -> list[Version]:
    spec = views.assignment(sequence).spec
    offer = cluster_versions.parse_versions(spec.available_versions, "spec.availableVersions")
    if ref := spec.available_versions_from:
        at = "spec.availableVersionsFrom"
        listing = views.all("ConfigMap", key_of(sequence).namespace).get(ref.name, {})
        if (text := (listing.get("data") or {}).get(ref.key)) is None:
            raise TerminalError(f"{at}: there is no key {ref.key} in ConfigMap {ref.name}")
        offer += cluster_versions.parse_list(text, at)
    return sorted(set(offer))


def _admit(state: Upgrades, offer: list[Version], spec: RolloutSpec, name: str = "") -> Upgrades:
    asked = spec.version_upgrade
    assert asked
    [short] = cluster_versions.parse_versions([asked.desired_version], "spec.versionUpgrade")
    version = available_versions.expand_version(short, offer)
    asked = asked.model_copy(update={"desired_version": version.text})
    admitted = _with(state, spec.model_copy(update={"version_upgrade": asked}), name)
    if why := available_versions.why_rejected(admitted.upgrades[-1], state):
        raise Refused(f"it could not start: {why}")
    return admitted


def _with(state: Upgrades, spec: RolloutSpec, name: str = "") -> Upgrades:
    number = max((each.spec.number for each in state.upgrades), default=0) + 1
    new = Upgrade(name, spec.model_copy(update={"number": number}), RolloutStatus())
    name = name or f"{COMPONENT_NAMES[new.component]} {new.version} (new)"
    if any(each.name == name for each in state.upgrades):
        name = f"{name} {number}"
    return replace(state, upgrades=[*state.upgrades, replace(new, name=name)])


def _at_its_best(site: ClusterVersions, now: float) -> ClusterVersions:
    """What has failed, or waits for a person, stays so."""
    maker, orders = site.provisioner, site.desired or initial_versions(site, None)
    site = replace(site, desired=orders, releasing=None)
    if maker and (maker.phase is ChildPhase.FAILED or maker.needs_person):
        return site
    upgrading = any(order.is_under_way(now) for order in orders.values())
    if site.member.connectivity is Connectivity.DOWN and not upgrading:
        return site
    return _arrived(replace(site, provisioner=None, degraded={}), now) if orders else site


def _arrived(site: ClusterVersions, now: float) -> ClusterVersions:
    orders, reported = dict(site.desired), dict(site.reported)
    for component, order in site.desired.items():
        if order.reached is None:
            orders[component] = replace(order, reached=now)
            reported[component] = order.value
        elif order.upgrade and component in reported:
            reported[component] = site.version(component)
    member = replace(site.member, connectivity=Connectivity.UP) if reported else site.member
    return replace(site, member=member, desired=orders, reported=reported)
