"""Simulates upgrades for a forecast. Each cluster reports a version as soon as it is desired."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from sealane.api.model import Json
from sealane.api.rollout import RolloutSpec, RolloutStatus
from sealane.base.errors import TerminalError
from sealane.base.key import key_of
from sealane.fleet.index import FleetIndex, upgrades_queue
from sealane.fleet.planner import progress
from sealane.fleet.planner.model import ChildPhase, Connectivity, RolloutQueue, Write
from sealane.fleet.upgrades import available_versions, cluster_versions
from sealane.fleet.upgrades.addon_status import minors
from sealane.fleet.upgrades.desired_versions import (
    initial_versions,
    observe_addon_step,
    request_upgrade,
)
from sealane.fleet.upgrades.model import COMPONENT_NAMES, DEADLINE, ClusterVersions, Upgrade
from sealane.fleet.upgrades.preflight import preflight_deployed
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import Version
from sealane.fleet.upgrades.versions_configmap import LABEL
from sealane.kube.client import KubeClient
from sealane.kube.errors import NotFound
from sealane.kube.resources import CONFIG_MAPS, Resource
from sealane.registry import DEPLOYABLES
from sealane.service.errors import Refused
from sealane.service.rollouts.objects import SEQUENCES, is_upgrade, ref_of
from sealane.service.rollouts.select import Selection


async def read_upgrade_inputs(client: KubeClient, selection: Selection, index: FleetIndex) -> None:
    """Add the version ConfigMaps, the other sequences, and all deployables to the index."""
    objects = await client.list(CONFIG_MAPS, selection.namespace, selector=f"{LABEL}=true")
    for resource in (SEQUENCES, *map(Resource.of, DEPLOYABLES.values())):
        with contextlib.suppress(NotFound):
            objects += await client.list(resource, selection.namespace)
    for name in {ref_of(each, "availableVersionsFrom") for each in selection.sequences} - {""}:
        objects += filter(None, [await client.find(CONFIG_MAPS, selection.namespace, name)])
    for obj in objects:
        index.replace(None, obj)


@dataclass(frozen=True)
class SimulatedUpgrades:
    """One sequence's upgrades at one virtual moment."""

    available: Sequence[Version]
    state: Upgrades

    @classmethod
    def of(cls, index: FleetIndex, sequence: Json, drafts: list[Json], now: float) -> Self:
        _, namespace, name = key_of(sequence)
        state = cluster_versions.observe_upgrades(index, sequence, index.assignment(sequence), now)
        state.clusters = {key: _optimistic(each, now) for key, each in state.clusters.items()}
        state.preflight = partial(preflight_deployed, index, namespace)
        available: list[Version] = []
        try:
            available = _read_available(index, sequence)
            state.fault = (available_versions.check_available(available, state) or ("", ""))[1]
        except TerminalError as error:
            state.fault = error.message
        for each in index.rollouts(namespace, upgrades_queue(name)):
            if not each.spec.number and progress.is_active(each.status):
                with contextlib.suppress(Refused, TerminalError):
                    state = _admit(state, available, each.spec, each.name)
        for draft in filter(is_upgrade, drafts):
            state = _admit(state, available, RolloutSpec.model_validate(draft["spec"]))
        return cls(available, state)

    def at(self, now: float, releases: Sequence[RolloutQueue] = ()) -> Self:
        """Advance the time, and add the upgrades that the operator would start by then."""
        queues = {queue.name: queue for queue in releases}
        clusters = {n: _with_addons(each, queues) for n, each in self.state.clusters.items()}
        state = replace(self.state, now=now, clusters=clusters)
        for component, version in available_versions.due_upgrades(self.available, state):
            spec = available_versions.auto_spec(component, version, state)
            state = _add_upgrade(state, RolloutSpec.model_validate(spec))
        return replace(self, state=state)

    def addons_after(self, write: Write) -> list[str]:
        """Return the add-ons that this write of an upgrade gives other values."""
        cluster = self.state.clusters[write.cluster]
        upgrade = next(each for each in self.state.upgrades if each.spec.number == write.number)
        if cluster.upgrade_type(upgrade.component, upgrade.version) != "CONTROL_PLANE_MINOR":
            return []
        return [each.release.name for each in cluster.addons if each.listed]

    def after(self, queues: Sequence[RolloutQueue], writes: Sequence[Write]) -> Self:
        """Apply a decision: its writes, and the new statuses in `queues`."""
        rollouts = [each for queue in queues for each in queue.rollouts]
        upgrades = {each.number: Upgrade(each.name, each.spec, each.status) for each in rollouts}
        clusters, now = dict(self.state.clusters), self.state.now
        names = {queue.name for queue in queues}
        for write in (each for each in writes if each.queue in names):
            cluster = clusters[write.cluster]
            desired = request_upgrade(cluster, upgrades[write.number], now, DEADLINE)
            clusters[write.cluster] = _at_desired_versions(replace(cluster, desired=desired), now)
        state = replace(
            self.state,
            clusters=clusters,
            upgrades=[upgrades[each.spec.number] for each in self.state.upgrades],
            check_results={each.name: each.check_results for each in rollouts},
        )
        return replace(self, state=state)


def _read_available(index: FleetIndex, sequence: Json) -> list[Version]:
    spec = index.assignment(sequence).spec
    available = cluster_versions.parse_versions(spec.available_versions, "spec.availableVersions")
    if ref := spec.available_versions_from:
        field = "spec.availableVersionsFrom"
        listing = index.all("ConfigMap", key_of(sequence).namespace).get(ref.name, {})
        if (text := (listing.get("data") or {}).get(ref.key)) is None:
            raise TerminalError(f"{field}: there is no key {ref.key} in ConfigMap {ref.name}")
        available += cluster_versions.parse_list(text, field)
    return sorted(set(available))


def _admit(
    state: Upgrades, available: list[Version], spec: RolloutSpec, name: str = ""
) -> Upgrades:
    """Add an upgrade that a user starts. Raise if the operator would reject it."""
    requested = spec.version_upgrade
    assert requested
    [short] = cluster_versions.parse_versions([requested.desired_version], "spec.versionUpgrade")
    version = available_versions.expand_version(short, available)
    requested = requested.model_copy(update={"desired_version": version.text})
    admitted = _add_upgrade(state, spec.model_copy(update={"version_upgrade": requested}), name)
    if why := available_versions.why_rejected(admitted.upgrades[-1], state):
        raise Refused(f"it could not start: {why}")
    return admitted


def _add_upgrade(state: Upgrades, spec: RolloutSpec, name: str = "") -> Upgrades:
    number = max((each.spec.number for each in state.upgrades), default=0) + 1
    new = Upgrade(name, spec.model_copy(update={"number": number}), RolloutStatus())
    name = name or f"{COMPONENT_NAMES[new.component]} {new.version} (new)"
    if any(each.name == name for each in state.upgrades):
        name = f"{name} {number}"
    return replace(state, upgrades=[*state.upgrades, replace(new, name=name)])


def _optimistic(cluster: ClusterVersions, now: float) -> ClusterVersions:
    """Assume that the cluster reaches its desired versions, unless it failed or needs a user."""
    provisioner, desired = cluster.provisioner, cluster.desired or initial_versions(cluster, None)
    cluster = replace(cluster, desired=desired, releasing=None)
    if provisioner and (provisioner.phase is ChildPhase.FAILED or provisioner.needs_user):
        return cluster
    upgrading = any(target.is_under_way(now) for target in desired.values())
    if not desired or (cluster.member.connectivity is Connectivity.DOWN and not upgrading):
        return cluster
    return _at_desired_versions(replace(cluster, provisioner=None, degraded={}), now)


def _with_addons(cluster: ClusterVersions, queues: Mapping[str, RolloutQueue]) -> ClusterVersions:
    """Let each add-on's simulated child follow the control plane, if its rollout has the values."""
    if not (cluster.addons and cluster.desired):
        return cluster
    minor, addons = cluster.version("controlPlane").minor, []
    for addon in cluster.addons:
        queue = queues.get(addon.release.name)
        if queue and (child := queue.progress.get(cluster.name)):
            spec = next((r.spec for r in queue.rollouts if r.number == child.number), None)
            frozen = minors(spec.frozen.minor_values if spec and spec.frozen else ())
            moves = minor in frozen and not (addon.problem or child.suspended)
            addon = replace(
                addon, child=child, frozen=frozen, minor=minor if moves else addon.minor
            )
        addons.append(addon)
    cluster = replace(cluster, addons=addons)
    return replace(cluster, desired=observe_addon_step(cluster))


def _at_desired_versions(cluster: ClusterVersions, now: float) -> ClusterVersions:
    desired, reported = dict(cluster.desired), dict(cluster.reported)
    for component, target in cluster.desired.items():
        if target.reached is None:
            desired[component] = replace(target, reached=now)
            reported[component] = target.value
        elif target.upgrade and component in reported:
            reported[component] = cluster.version(component)
    member = replace(cluster.member, connectivity=Connectivity.UP) if reported else cluster.member
    return replace(cluster, member=member, desired=desired, reported=reported)
