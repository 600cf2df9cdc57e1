"""How a cluster's orders change. They start at what is there, and never go down."""

from dataclasses import replace

from sealane.fleet.planner.model import ChildPhase, Connectivity
from sealane.fleet.upgrades.model import (
    COMPONENTS,
    ClusterVersions,
    Component,
    DesiredVersion,
    Upgrade,
)
from sealane.fleet.upgrades.record import DesiredVersions
from sealane.fleet.upgrades.versions import Version


def initial_versions(cluster: ClusterVersions, start: Version | None) -> DesiredVersions:
    """`start` is for a cluster that is yet to be made."""
    if plane := cluster.reported.get("controlPlane"):
        found = {name: cluster.reported.get(name, plane) for name in COMPONENTS}
        return {
            name: DesiredVersion(cluster.vendor_format.of_report(version))
            for name, version in found.items()
        }
    return dict.fromkeys(COMPONENTS, DesiredVersion(start)) if start else {}


def observe_progress(
    cluster: ClusterVersions, now: float, *, healthy: dict[Component, bool]
) -> DesiredVersions:
    """Notes what has arrived, and rises with a cluster that someone else has upgraded."""
    desired, provisioner = dict(cluster.desired), cluster.provisioner
    held = provisioner is not None and provisioner.phase is ChildPhase.HELD
    for component, wanted in cluster.desired.items():
        if not held:
            desired[component] = wanted.resumed(now)
        elif wanted.held is None and wanted.is_under_way(now):
            desired[component] = replace(wanted, held=now)
    for component, wanted in (
        list(desired.items()) if cluster.member.connectivity is Connectivity.UP else ()
    ):
        reported = cluster.reported.get(component)
        if wanted.reached is None:
            arrived = reported.reaches(wanted.value) if reported else component == "nodes"
            at_rest = provisioner is None or provisioner.phase is ChildPhase.READY
            if arrived and at_rest and healthy[component]:
                desired[component] = replace(wanted, reached=now)
        elif reported and reported.passes(wanted.value):
            desired[component] = replace(wanted, value=cluster.vendor_format.of_report(reported))
    return desired


def renew_deadline(cluster: ClusterVersions, upgrade: Upgrade, now: float) -> DesiredVersions:
    """A version that is started again has its whole deadline where it has yet to arrive."""
    desired = dict(cluster.desired)
    wanted = desired.get(upgrade.component)
    if wanted and wanted.reached is None and wanted.upgrade == upgrade.version.text:
        desired[upgrade.component] = wanted.postponed(int(now) - wanted.written)
    return desired


def request_upgrade(
    cluster: ClusterVersions, upgrade: Upgrade, now: float, deadline: float
) -> DesiredVersions:
    value, desired = cluster.target(upgrade.component, upgrade.version), dict(cluster.desired)
    assert value and not desired[upgrade.component].value.passes(value)
    before = desired["controlPlane"].value
    desired[upgrade.component] = DesiredVersion(
        value, upgrade.version.text, now, now + deadline, None
    )
    lags = desired["nodes"].value.minor < value.minor.plus(-cluster.max_skew)
    if upgrade.component == "controlPlane" and lags and "nodes" not in cluster.reported:
        # There is no Node to upgrade, and one made later must not be too old to join.
        desired["nodes"] = DesiredVersion(before)
    return desired
