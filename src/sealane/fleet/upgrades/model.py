"""A cluster's desired and reported Kubernetes versions, and the upgrades that change them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Literal, Self, get_args

from sealane.api.rollout import RolloutSpec, RolloutStatus, VersionUpgrade
from sealane.api.rollout_sequence import UpgradeType
from sealane.base.key import Key
from sealane.fleet.planner.model import ChildPhase, ClusterProgress, Connectivity, Lapse, Member
from sealane.fleet.planner.progress import is_viable
from sealane.fleet.upgrades.addons import AddonState, unready
from sealane.fleet.upgrades.versions import Minor, VendorFormat, Version, parse_version

Component = Literal["controlPlane", "nodes"]
"""The keys of `<cluster>-versions`."""
COMPONENTS: Sequence[Component] = get_args(Component)
COMPONENT_NAMES: Mapping[Component, str] = {"controlPlane": "control plane", "nodes": "nodes"}
ALL_TYPES: Sequence[UpgradeType] = get_args(UpgradeType)
DEADLINE = 6 * 3600.0

Preflight = Callable[[str, Minor], tuple[str, bool] | None]
"""Given a cluster and its next minor, returns why it must wait and whether a user must act."""


class UpgradeState(Enum):
    BEHIND = "behind"
    AT = "at"
    NOT_APPLICABLE = "not applicable"
    """The cluster is ahead or out of scope. It is left alone, and does not test the upgrade."""


@dataclass(frozen=True)
class DesiredVersion:
    """The version that Sealane has requested for one component of one cluster."""

    value: Version
    upgrade: str = ""
    """The version of the rollout that requested it. Empty if the cluster already had it."""
    written: float = 0
    deadline: float = 0
    reached: float | None = 0
    """When the cluster was first seen healthy at this version. None until then."""
    held_since: float | None = None
    """When the provisioner began to wait for a user or a dependency, which stops the deadline."""
    sequence: str = ""
    """The sequence that requested it."""
    awaits_addons: bool = False
    """It is a control plane's new minor, at which the add-ons have not yet been seen Ready."""

    def is_under_way(self, now: float) -> bool:
        return self.reached is None and now < self.deadline

    def resumed(self, now: float) -> Self:
        """Return it with its times postponed by as long as it has been held."""
        return self if self.held_since is None else self.postponed(max(now - self.held_since, 0))

    def postponed(self, by: float) -> Self:
        return replace(
            self, written=self.written + by, deadline=self.deadline + by, held_since=None
        )


DesiredVersions = dict[Component, DesiredVersion]


@dataclass(frozen=True)
class ClusterVersions:
    member: Member
    desired: Mapping[Component, DesiredVersion]
    """Empty while the cluster has no `<cluster>-versions`."""
    reported: Mapping[Component, Version]
    """For nodes, the oldest version. There is no entry if the cluster has no Nodes."""
    vendor_format: VendorFormat = field(default_factory=VendorFormat)
    max_skew: int = 1
    problem: str = ""
    """Why the cluster cannot be upgraded until a user acts."""
    contested: bool = False
    """Another sequence upgrades the cluster, so this one does not."""
    provisioner: ClusterProgress | None = None
    """The state of its `provisionedBy`. A suspended one is HELD."""
    degraded: Mapping[Component, ClusterProgress] = field(default_factory=dict)
    """What is unhealthy, in the component itself or among the deployables on the cluster."""
    releasing: Key | None = None
    """A child that is applying a release to the cluster now, or a sequence about to write one."""
    addons: Sequence[AddonState] = ()
    lapses: tuple[Lapse, ...] = ()
    """The past periods in which a deployable on the cluster was unhealthy."""

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def is_up(self) -> bool:
        return self.member.connectivity is Connectivity.UP

    def version(self, component: Component) -> Version:
        """Return the version that the component runs, or is being upgraded to."""
        value, reported = self.desired[component].value, self.reported.get(component)
        return reported if reported and reported.reaches(value) else value

    def addon_step(self) -> ClusterProgress | None:
        """Return what the control plane's upgrade still waits for, once the server has arrived."""
        wanted = self.desired.get("controlPlane")
        due = wanted and wanted.awaits_addons and wanted.reached is not None
        return unready(self.addons, self.version("controlPlane").minor) if due else None

    def trouble(self, component: Component) -> ClusterProgress | None:
        step = self.addon_step() if component == "controlPlane" else None
        return step or self.degraded.get(component)

    def is_degraded(self, component: Component) -> bool:
        """Whether the component was once healthy at its desired version, and no longer is."""
        wanted, degraded = self.desired[component], self.trouble(component)
        if wanted.reached is None:
            return False
        if not self.is_up or (degraded and degraded.phase is ChildPhase.PROGRESSING):
            return True
        reported = self.reported.get(component)
        return not reported.reaches(wanted.value) if reported else bool(wanted.upgrade)

    def target(self, component: Component, version: Version) -> Version | None:
        """Return the value to request. Nodes are capped at their control plane's patch."""
        target, plane = self.vendor_format.of_target(version), self.version("controlPlane")
        capped = target and target.minor == plane.minor and not plane.reaches(target)
        return self.vendor_format.of_report(plane) if component == "nodes" and capped else target

    def upgrade_type(self, component: Component, version: Version) -> UpgradeType:
        """A minor that was requested but never arrived is still to be crossed, by any patch."""
        pending = self.reported.get(component) if self.desired[component].reached is None else None
        minor = (pending or self.version(component)).minor < version.minor
        if component == "nodes":
            return "NODE_MINOR" if minor else "NODE_PATCH"
        return "CONTROL_PLANE_MINOR" if minor else "CONTROL_PLANE_PATCH"

    def compare(self, component: Component, version: Version) -> UpgradeState:
        """Compare a component with an upgrade's version. `desired` must not be empty."""
        wanted, current = self.desired[component], self.version(component)
        if wanted.upgrade == version.text and current.minor == version.minor:
            # Nodes that were capped at an earlier patch go on once their control plane has.
            allowed = self.target(component, version) if component == "nodes" else None
            if allowed is None or current.reaches(allowed):
                return UpgradeState.AT
        if self.contested or (component == "nodes" and "nodes" not in self.reported):
            return UpgradeState.NOT_APPLICABLE
        comparable = version if version.vendor == self.vendor_format.vendor else version.cut(3)
        if current.reaches(comparable):
            return UpgradeState.NOT_APPLICABLE if current.passes(comparable) else UpgradeState.AT
        target = self.vendor_format.of_target(version)
        if current.minor == version.minor and (target is None or current.reaches(target)):
            # Its vendor's format cannot express this patch. Wait only for an upgrade in flight.
            return UpgradeState.AT if wanted.reached is None else UpgradeState.NOT_APPLICABLE
        return UpgradeState.BEHIND


@dataclass(frozen=True)
class Upgrade:
    """A Rollout that has `spec.versionUpgrade`."""

    name: str
    spec: RolloutSpec
    status: RolloutStatus

    @property
    def request(self) -> VersionUpgrade:
        assert self.spec.version_upgrade
        return self.spec.version_upgrade

    @cached_property
    def component(self) -> Component:
        return "nodes" if self.request.type == "TYPE_NODE_POOL" else "controlPlane"

    @cached_property
    def version(self) -> Version:
        return parse_version(self.request.desired_version)

    @cached_property
    def queue(self) -> tuple[Minor, Component]:
        """One queue per minor, so none is superseded, and patches overtake a waiting minor."""
        return self.version.minor, self.component

    @property
    def types(self) -> Sequence[UpgradeType]:
        return self.request.upgrade_types or ALL_TYPES

    @property
    def is_viable(self) -> bool:
        return is_viable(self.status)

    @property
    def needs_user(self) -> bool:
        wait = self.status.waiting_for
        return not self.is_viable or bool(wait and wait.needs_person)

    def is_for(self, cluster: ClusterVersions) -> bool:
        return not self.spec.clusters or cluster.name in self.spec.clusters
