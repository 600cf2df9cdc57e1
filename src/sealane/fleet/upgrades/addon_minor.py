"""Chooses the Kubernetes minor whose values an add-on's child gets. No I/O.

A Rollout of an add-on freezes the values of every minor, and the minor is chosen at each write.
So a rollback returns to earlier content, but never to an earlier minor.
"""

from sealane.api.fleet_release import MINOR_ANNOTATION
from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.fleet.index import FleetIndex, RolloutView
from sealane.fleet.planner.model import Blocker
from sealane.fleet.planner.progress import seconds
from sealane.fleet.upgrades.model import DesiredVersion
from sealane.fleet.upgrades.versions import Minor, read_version
from sealane.fleet.upgrades.versions_configmap import desired_of


def written_minor(child: Json | None) -> Minor | None:
    annotations = (child and child["metadata"].get("annotations")) or {}
    version = read_version(annotations.get(MINOR_ANNOTATION))
    return version.minor if version else None


def minor_to_run(
    desired: DesiredVersion | None, reported: Minor | None, written: Minor | None
) -> Minor | None:
    """Return the control plane's minor, which is the old one until its upgrade is done.

    API servers behind one address are upgraded one by one, so what they report can go back.
    """
    current = reported or (desired.value.minor if desired else None)
    if written is None or current is None:
        return written or current
    if desired and desired.value.minor < written:
        return current  # The cluster has been created again, at an older version.
    return written if desired and desired.reached is None else max(current, written)


def minor_for(index: FleetIndex, release: Json, rollout: RolloutView, cluster: str) -> str:
    """Return the key in the rollout's `minorValues` for this cluster. Empty if it has none."""
    if not (table := rollout.frozen.minor_values):
        return ""
    # A child whose rollout lacks the cluster's minor stays as it is, and the upgrade says so.
    choices = _chosen(index, release, cluster), written_minor(index.children(release).get(cluster))
    return next((str(each) for each in choices if str(each) in table), "")


def is_behind(index: FleetIndex, release: Json, rollout: RolloutView | None, cluster: str) -> bool:
    """Whether the child is due to be written again from its own rollout, for another minor."""
    if not (rollout and (minor := minor_for(index, release, rollout, cluster))):
        return False
    return minor != str(written_minor(index.children(release).get(cluster)))


def why_unfit(
    index: FleetIndex, release: Json, rollout: RolloutView, cluster: str
) -> Blocker | None:
    """Keep a rollout, or a rollback to it, from a cluster whose minor it has no values for."""
    table, child = rollout.frozen.minor_values, index.children(release).get(cluster)
    if not (table or written_minor(child)):
        return None
    desired = _desired(index, release, cluster)
    if not table:
        created = rollout.obj["metadata"].get("creationTimestamp")
        if not (created and desired and desired.written >= seconds(created)):
            return None
        if not child or index.child(child).progress.number < rollout.spec.number:
            return None  # The release is ceasing to be an add-on.
        why = f"{rollout.name} has no values by minor, and is older than its last upgrade"
        return Blocker("HeldBack", why, needs_user=True, permanent=True)
    if (minor := _chosen(index, release, cluster)) is None:
        return Blocker("Preparing", "its Kubernetes version is not known yet")
    for each in (minor, *([desired.value.minor] if desired and desired.reached is None else [])):
        if str(each) not in table:
            why = f"{rollout.name} has no values for {each}; add them to the sequence's spec.addons"
            return Blocker("HeldBack", why, needs_user=True, permanent=True)
    return None


def _desired(index: FleetIndex, release: Json, cluster: str) -> DesiredVersion | None:
    return desired_of(index, key_of(release).namespace, cluster).get("controlPlane")


def _chosen(index: FleetIndex, release: Json, cluster: str) -> Minor | None:
    obj = index.all("Cluster", key_of(release).namespace).get(cluster, {})
    reported = read_version((obj.get("status") or {}).get("controlPlaneVersion"))
    written = written_minor(index.children(release).get(cluster))
    desired = _desired(index, release, cluster)
    minor = minor_to_run(desired, reported.minor if reported else None, written)
    if minor and written and minor != written and not _may_move(index, release, cluster, minor):
        return written
    return minor


def _may_move(index: FleetIndex, release: Json, cluster: str, minor: Minor) -> bool:
    """Add-ons move in the order of `dependsOn`, and only on clusters that their release is for.

    A dependency that has left the cluster, or the add-ons, may never move. It is not waited for.
    """
    if not _is_for(index, release, cluster):
        return False
    spec = index.release(release)
    for need in spec.depends_on:
        other = index.get(Key("FleetRelease", key_of(release).namespace, need.name))
        behind = other and (written_minor(index.children(other).get(cluster)) or minor) < minor
        if other and behind and _follows(index, other, cluster):
            return False
    return not spec.suspend


def _follows(index: FleetIndex, release: Json, cluster: str) -> bool:
    """Whether the release's child follows the cluster's minor. If unsure, assume so."""
    try:
        sequence = _sequence_of(index, release)
        addons = index.assignment(sequence).spec.addons if sequence else None
    except TerminalError:
        return True
    if addons is None:
        return True
    listed = any(each.name == key_of(release).name and each.values for each in addons)
    return listed and _is_for(index, release, cluster)


def _is_for(index: FleetIndex, release: Json, cluster: str) -> bool:
    try:
        sequence, spec = _sequence_of(index, release), index.release(release)
        placed = index.assignment(sequence).narrowed(spec.cluster_selector) if sequence else []
    except TerminalError:
        return False
    return any(view.name == cluster for view, _ in placed)


def _sequence_of(index: FleetIndex, release: Json) -> Json | None:
    name = index.release(release).sequence_ref.name
    return index.get(Key("RolloutSequence", key_of(release).namespace, name))
