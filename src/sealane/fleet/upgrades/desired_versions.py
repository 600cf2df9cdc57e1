"""Updates a cluster's desired versions. They start at what it runs, and never go down."""

from collections.abc import Container
from dataclasses import replace

from sealane.fleet.planner.model import ChildPhase
from sealane.fleet.upgrades.model import (
    COMPONENTS,
    ClusterVersions,
    DesiredVersion,
    DesiredVersions,
    Upgrade,
)
from sealane.fleet.upgrades.versions import Version


def initial_versions(cluster: ClusterVersions, start: Version | None) -> DesiredVersions:
    """Use the reported versions, or `start` for a cluster that is not provisioned yet."""
    if plane := cluster.reported.get("controlPlane"):
        spell = cluster.vendor_format.of_report
        return {c: DesiredVersion(spell(cluster.reported.get(c, plane))) for c in COMPONENTS}
    return dict.fromkeys(COMPONENTS, DesiredVersion(start)) if start else {}


def observe_progress(
    cluster: ClusterVersions, now: float, unhealthy: Container[str] = ()
) -> DesiredVersions:
    """Record which versions have been reached, and follow an upgrade that someone else made."""
    provisioner = cluster.provisioner.phase if cluster.provisioner else ChildPhase.READY
    desired: DesiredVersions = {}
    for component, wanted in cluster.desired.items():
        if provisioner is not ChildPhase.HELD:
            wanted = wanted.resumed(now)
        elif wanted.held_since is None and wanted.is_under_way(now):
            wanted = replace(wanted, held_since=now)
        reported = cluster.reported.get(component)
        if cluster.is_up and wanted.reached is None:
            arrived = reported.reaches(wanted.value) if reported else component == "nodes"
            if arrived and provisioner is ChildPhase.READY and component not in unhealthy:
                wanted = replace(wanted, reached=now)
        elif cluster.is_up and reported and reported.passes(wanted.value):
            wanted = replace(wanted, value=cluster.vendor_format.of_report(reported))
        desired[component] = wanted
    awaited = any(each.awaits_addons for each in desired.values())
    return observe_addon_step(replace(cluster, desired=desired)) if awaited else desired


def observe_addon_step(cluster: ClusterVersions) -> DesiredVersions:
    """Record that the add-ons have followed. From then on they count as any deployable does."""
    desired = dict(cluster.desired)
    if desired["controlPlane"].reached is not None and not cluster.addon_step():
        desired["controlPlane"] = replace(desired["controlPlane"], awaits_addons=False)
    return desired


def renew_deadline(cluster: ClusterVersions, upgrade: Upgrade, now: float) -> DesiredVersions:
    """Give a restarted upgrade its full deadline on a cluster that has yet to reach its version."""
    desired = dict(cluster.desired)
    wanted = desired.get(upgrade.component)
    if wanted and wanted.reached is None and wanted.upgrade == upgrade.version.text:
        desired[upgrade.component] = wanted.postponed(int(now) - wanted.written)
    return desired


def request_upgrade(
    cluster: ClusterVersions, upgrade: Upgrade, now: float, deadline: float
) -> DesiredVersions:
    component, desired = upgrade.component, dict(cluster.desired)
    value = cluster.target(component, upgrade.version)
    assert value and not desired[component].value.passes(value)
    crosses = cluster.upgrade_type(component, upgrade.version) == "CONTROL_PLANE_MINOR"
    desired[component] = replace(
        DesiredVersion(value, upgrade.version.text, now, now + deadline, None),
        sequence=upgrade.spec.sequence_ref.name if upgrade.spec.sequence_ref else "",
        awaits_addons=desired[component].awaits_addons or (crosses and bool(cluster.addons)),
    )
    lags = desired["nodes"].value.minor < value.minor.plus(-cluster.max_skew)
    if component == "controlPlane" and lags and "nodes" not in cluster.reported:
        # There is no Node to upgrade, and one that is created later must not be too old to join.
        desired["nodes"] = DesiredVersion(cluster.desired["controlPlane"].value)
    return desired
