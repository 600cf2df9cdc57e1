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
COMPONENT_NAMES: Mapping[Component, str] = {"controlPlane": "control plane", "nodes": "nodes"}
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
        return self if self.held is None else self.postponed(max(now - self.held, 0))

    def postponed(self, by: float) -> Self:
        return replace(self, written=self.written + by, deadline=self.deadline + by, held=None)


@dataclass(frozen=True)
class ClusterVersions:
    """One cluster."""

    member: Member
    desired: Mapping[Component, DesiredVersion]
    """Empty while it has no `<cluster>-versions`."""
    reported: Mapping[Component, Version]
    """For nodes, the oldest. Without Nodes, there is no entry."""
    vendor_format: VendorFormat = field(default_factory=VendorFormat)
    max_skew: int = 1
    problem: str = ""
    """Why it cannot be upgraded until a person acts."""
    contested: bool = False
    provisioner: ClusterProgress | None = None
    degraded: Mapping[Component, ClusterProgress] = field(default_factory=dict)
    """What is unhealthy, in the component itself or in what we deploy there."""
    releasing: str = ""
    """The child that is taking a release now."""

    @property
    def name(self) -> str:
        return self.member.name

    def has(self, component: Component) -> Version:
        """What it runs, or is on its way to."""
        value, reported = self.desired[component].value, self.reported.get(component)
        return reported if reported and reported.reaches(value) else value

    def is_degraded(self, component: Component) -> bool:
        """It once had its version in good health, and now does not."""
        wanted, degradation = self.desired[component], self.degraded.get(component)
        if wanted.reached is None:
            return False
        if self.member.connectivity is not Connectivity.UP or (
            degradation and degradation.phase is ChildPhase.RUNNING
        ):
            return True
        reported = self.reported.get(component)
        return not reported.reaches(wanted.value) if reported else bool(wanted.upgrade)

    def target(self, component: Component, version: Version) -> Version | None:
        """What it would be told. Nodes get no later patch than their control plane has."""
        target, plane = self.vendor_format.of_target(version), self.has("controlPlane")
        if (
            component == "nodes"
            and target
            and target.minor == plane.minor
            and not plane.reaches(target)
        ):
            return self.vendor_format.of_report(plane)
        return target


class UpgradeState(Enum):
    BEHIND = "behind"
    AT = "at"
    NOT_APPLICABLE = "apart"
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
    def queue(self) -> tuple[Minor, Component]:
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

    def is_for(self, cluster: ClusterVersions) -> bool:
        return not self.spec.clusters or cluster.name in self.spec.clusters

    @property
    def types(self) -> Sequence[UpgradeType]:
        assert self.spec.version_upgrade
        return self.spec.version_upgrade.upgrade_types or ALL_TYPES


Preflight = Callable[[str, Minor], tuple[str, bool] | None]
"""For a cluster and its next minor: why it must wait, and whether for a person. None: go."""


def kind_of_step(cluster: ClusterVersions, component: Component, version: Version) -> UpgradeType:
    minor = cluster.has(component).minor < version.minor
    if component == "nodes":
        return "NODE_MINOR" if minor else "NODE_PATCH"
    return "CONTROL_PLANE_MINOR" if minor else "CONTROL_PLANE_PATCH"


def standing(cluster: ClusterVersions, component: Component, version: Version) -> UpgradeState:
    """By versions alone. The site has orders."""
    wanted, has = cluster.desired[component], cluster.has(component)
    if wanted.upgrade == version.text and has.minor == version.minor:
        # Nodes that their control plane held to an earlier patch go on once it has.
        now_allowed = cluster.target(component, version) if component == "nodes" else None
        if now_allowed is None or has.reaches(now_allowed):
            return UpgradeState.AT
    if cluster.contested or (component == "nodes" and "nodes" not in cluster.reported):
        return UpgradeState.NOT_APPLICABLE
    asked = version if version.vendor == cluster.vendor_format.vendor else version.cut(3)
    if has.reaches(asked):
        return UpgradeState.NOT_APPLICABLE if has.passes(asked) else UpgradeState.AT
    target = cluster.vendor_format.of_target(version)
    if has.minor == version.minor and (target is None or has.reaches(target)):
        # It has no way to be told this patch. If it is still on its way, that is waited for.
        return UpgradeState.AT if wanted.reached is None else UpgradeState.NOT_APPLICABLE
    return UpgradeState.BEHIND
