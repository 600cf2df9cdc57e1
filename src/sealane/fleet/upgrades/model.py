"""What is known of each cluster's Kubernetes version, and how it stands with an upgrade."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Literal, Self

from sealane.api.rollout import RolloutSpec, RolloutStatus
from sealane.api.rollout_sequence import UpgradeType
from sealane.fleet.planner.model import ChildPhase, ClusterProgress, Connectivity, Member
from sealane.fleet.planner.progress import is_active
from sealane.fleet.upgrades.versions import Minor, VendorFormat, Version, parse_version

Component = Literal["controlPlane", "nodes"]
"""The keys of `<cluster>-versions`."""
COMPONENTS: Sequence[Component] = ("controlPlane", "nodes")
ALL_TYPES: Sequence[UpgradeType] = (
    "CONTROL_PLANE_MINOR",
    "CONTROL_PLANE_PATCH",
    "NODE_MINOR",
    "NODE_PATCH",
)
WORDS: Mapping[Component, str] = {"controlPlane": "control plane", "nodes": "nodes"}
DEADLINE = 6 * 3600.0


@dataclass(frozen=True)
class DesiredVersion:
    """What Sealane has asked of one component of one cluster."""

    value: Version
    upgrade: str = ""
    """The version of the rollout that asked. Empty for what the cluster had anyway."""
    written: float = 0
    deadline: float = 0
    reached: float | None = 0
    """When the cluster was first seen to have it, and be healthy. None until then."""
    held: float | None = None
    """Since when its provisioner has waited for a person or a dependency."""

    def is_under_way(self, now: float) -> bool:
        return self.reached is None and now < self.deadline

    def resumed(self, now: float) -> Self:
        """With its times moved by as long as it has been held."""
        return self if self.held is None else self.put_off(max(now - self.held, 0))

    def put_off(self, by: float) -> Self:
        return replace(self, written=self.written + by, deadline=self.deadline + by, held=None)


@dataclass(frozen=True)
class ClusterVersions:
    """One cluster."""

    member: Member
    orders: Mapping[Component, DesiredVersion]
    """Empty while it has no `<cluster>-versions`."""
    reported: Mapping[Component, Version]
    """For nodes, the oldest. Without Nodes, there is no entry."""
    dialect: VendorFormat = field(default_factory=VendorFormat)
    max_skew: int = 1
    problem: str = ""
    """Why it cannot be upgraded until a person acts."""
    contested: bool = False
    provisioner: ClusterProgress | None = None
    ailments: Mapping[Component, ClusterProgress] = field(default_factory=dict)
    """What is unhealthy, in the component itself or in what we deploy there."""
    releasing: str = ""
    """The child that is taking a release now."""

    @property
    def name(self) -> str:
        return self.member.name

    def has(self, component: Component) -> Version:
        """What it runs, or is on its way to."""
        value, reported = self.orders[component].value, self.reported.get(component)
        return reported if reported and reported.reaches(value) else value

    def has_lapsed(self, component: Component) -> bool:
        """It once had its version in good health, and now does not."""
        order, ailment = self.orders[component], self.ailments.get(component)
        if order.reached is None:
            return False
        if self.member.reach is not Connectivity.UP or (
            ailment and ailment.condition is ChildPhase.RUNNING
        ):
            return True
        reported = self.reported.get(component)
        return not reported.reaches(order.value) if reported else bool(order.upgrade)

    def target(self, component: Component, version: Version) -> Version | None:
        """What it would be told. Nodes get no later patch than their control plane has."""
        told, plane = self.dialect.of_target(version), self.has("controlPlane")
        if component == "nodes" and told and told.minor == plane.minor and not plane.reaches(told):
            return self.dialect.of_report(plane)
        return told


class UpgradeState(Enum):
    BEHIND = "behind"
    AT = "at"
    APART = "apart"
    """It is ahead, or the upgrade is not for it. It is left alone, and proves nothing."""


@dataclass(frozen=True)
class Upgrade:
    """One Rollout of a version."""

    name: str
    spec: RolloutSpec
    status: RolloutStatus

    @cached_property
    def component(self) -> Component:
        assert self.spec.version_upgrade
        return "nodes" if self.spec.version_upgrade.type == "TYPE_NODE_POOL" else "controlPlane"

    @cached_property
    def version(self) -> Version:
        assert self.spec.version_upgrade
        return parse_version(self.spec.version_upgrade.desired_version)

    @cached_property
    def lane(self) -> tuple[Minor, Component]:
        """Each minor has its own, so none is superseded, and patches pass a minor that waits."""
        return self.version.minor, self.component

    @property
    def is_alive(self) -> bool:
        """It is under way, or has completed and brings joiners after it."""
        return is_active(self.status) or self.status.state == "COMPLETED"

    @property
    def needs_person(self) -> bool:
        wait = self.status.waiting_for
        return not self.is_alive or bool(wait and wait.needs_person)

    def is_for(self, site: ClusterVersions) -> bool:
        return not self.spec.clusters or site.name in self.spec.clusters

    @property
    def types(self) -> Sequence[UpgradeType]:
        assert self.spec.version_upgrade
        return self.spec.version_upgrade.upgrade_types or ALL_TYPES


Preflight = Callable[[str, Minor], tuple[str, bool] | None]
"""For a cluster and its next minor: why it must wait, and whether for a person. None: go."""


def kind_of_step(site: ClusterVersions, component: Component, version: Version) -> UpgradeType:
    minor = site.has(component).minor < version.minor
    if component == "nodes":
        return "NODE_MINOR" if minor else "NODE_PATCH"
    return "CONTROL_PLANE_MINOR" if minor else "CONTROL_PLANE_PATCH"


def standing(site: ClusterVersions, component: Component, version: Version) -> UpgradeState:
    """By versions alone. The site has orders."""
    order, has = site.orders[component], site.has(component)
    if order.upgrade == version.text and has.minor == version.minor:
        # Nodes that their control plane held to an earlier patch go on once it has.
        now_allowed = site.target(component, version) if component == "nodes" else None
        if now_allowed is None or has.reaches(now_allowed):
            return UpgradeState.AT
    if site.contested or (component == "nodes" and "nodes" not in site.reported):
        return UpgradeState.APART
    asked = version if version.vendor == site.dialect.vendor else version.cut(3)
    if has.reaches(asked):
        return UpgradeState.APART if has.passes(asked) else UpgradeState.AT
    target = site.dialect.of_target(version)
    if has.minor == version.minor and (target is None or has.reaches(target)):
        # It has no way to be told this patch. If it is still on its way, that is waited for.
        return UpgradeState.AT if order.reached is None else UpgradeState.APART
    return UpgradeState.BEHIND
