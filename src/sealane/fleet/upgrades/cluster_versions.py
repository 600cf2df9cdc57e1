"""From the objects to what is known of each cluster's versions. No I/O."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sealane.api import cluster as conditions
from sealane.api.model import Json
from sealane.api.rollout_sequence import RolloutSequenceSpec, UpgradeType
from sealane.api.view import View, is_deleting
from sealane.base.errors import TerminalError
from sealane.base.key import key_of
from sealane.clusters.versions import JOINING
from sealane.fleet.index import FleetIndex, owner_of, upgrades_lane
from sealane.fleet.planner.model import ChildPhase, ClusterProgress
from sealane.fleet.planner.progress import is_active, seconds
from sealane.fleet.sequences.assignment import Assignment, ClusterView
from sealane.fleet.upgrades.model import ALL_TYPES, COMPONENTS, ClusterVersions, Component, Upgrade
from sealane.fleet.upgrades.record import DesiredVersions, read_desired, record_name
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import VendorFormat, Version, parse_version, read_version

AFTERMATH = 60.0
"""How long after an upgrade what we deploy may still be finding its cluster again."""


@dataclass(frozen=True)
class ReportedVersions:
    """What one version of a Cluster says by itself."""

    reported: Mapping[Component, Version]
    vendor_format: VendorFormat
    initial: Version | None
    unhealthy: Mapping[Component, ClusterProgress]
    invalid: str
    nodes_hidden: str
    """Why the version of its Nodes is unknown, if it is."""


def types_of(spec: RolloutSequenceSpec) -> list[UpgradeType]:
    scope = spec.auto_upgrade_config.rollout_creation_scope
    return [each for each in ALL_TYPES if scope is None or each in (scope.upgrade_types or ())]


def lists_versions(sequence: Json) -> bool:
    return bool({"availableVersions", "availableVersionsFrom"} & sequence["spec"].keys())


def upgrades_by_itself(spec: RolloutSequenceSpec) -> bool:
    return bool(types_of(spec) and (spec.available_versions or spec.available_versions_from))


def parse_versions(texts: Iterable[str], field: str) -> list[Version]:
    try:
        return sorted(set(map(parse_version, texts)))
    except ValueError as error:
        raise TerminalError(f"{field}: {error}", reason="InvalidVersion") from None


def parse_list(text: str, field: str) -> list[Version]:
    """By lines or commas, or as a JSON or YAML list. A YAML parser would make 1.3 of 1.30."""
    bare = re.sub(r"#.*|^\s*-+(\s|$)", " ", text.removeprefix("\ufeff"), flags=re.MULTILINE)
    return parse_versions(re.findall(r"""[^\s,\[\]"']+""", bare), field)


def observe_upgrades(
    index: FleetIndex, sequence: Json, assignment: Assignment, now: float
) -> Upgrades:
    _, namespace, name = key_of(sequence)
    rollouts = index.rollouts(namespace, upgrades_lane(name))
    upgrades = [
        Upgrade(each.name, each.spec, each.status)
        for each in rollouts
        if each.spec.number
        and each.spec.version_upgrade
        and read_version(each.spec.version_upgrade.desired_version)
    ]
    conflicts, clusters = conflicting_sequences(index, sequence), {}
    watching = any(is_active(each.status) for each in upgrades)
    for view, stage in assignment.placed:
        known = reported_versions(index, view)
        deployed = index.deployed_on(namespace, view.name) if upgrades else ()
        degradation = _worst(index, deployed, now) if watching else None
        clusters[view.name] = ClusterVersions(
            view.member(stage),
            desired_of(index, namespace, view.name),
            known.reported,
            known.vendor_format,
            view.spec.max_node_skew,
            known.nodes_hidden or known.invalid,
            view.name in conflicts,
            provisioner_progress(index, view, now),
            {
                c: found
                for c in COMPONENTS
                if (found := _graver(known.unhealthy.get(c), degradation))
            },
            _releasing(index, deployed, now),
        )
    return Upgrades(clusters, upgrades, types_of(assignment.spec), now)


def conflicting_sequences(index: FleetIndex, sequence: Json) -> dict[str, str]:
    """The clusters that another sequence upgrades, with that sequence's name."""
    _, namespace, name = key_of(sequence)
    claimed: dict[str, str] = {}
    for other, obj in index.all("RolloutSequence", namespace).items():
        if other != name and lists_versions(obj):
            with contextlib.suppress(TerminalError):
                if upgrades_by_itself((theirs := index.assignment(obj)).spec):
                    claimed |= {view.name: other for view, _ in theirs.placed}
    return claimed


def desired_of(index: FleetIndex, namespace: str, view: str) -> DesiredVersions:
    record = index.all("ConfigMap", namespace).get(record_name(view))
    return index.memo(record, read_desired) if record else {}


def reported_versions(index: FleetIndex, view: ClusterView) -> ReportedVersions:
    return index.memo(view.obj, _read_reported)


def provisioner_progress(
    index: FleetIndex, view: ClusterView, now: float
) -> ClusterProgress | None:
    if (ref := view.spec.provisioned_by) is None:
        return None
    named = f"its provisionedBy, {ref.kind}/{ref.name}"
    obj = index.all(ref.kind, key_of(view.obj).namespace).get(ref.name)
    if obj is None:
        return ClusterProgress(
            0, ChildPhase.HELD, message=f"{named}, does not exist", needs_person=True
        )
    progress = index.child(obj).at(now)
    if progress.suspended:
        why = f"{named}, is suspended"
        return replace(progress, phase=ChildPhase.HELD, message=why, needs_person=True)
    return replace(progress, message=f"{named}: {progress.message}")


def upgrading_clusters(
    index: FleetIndex, namespace: str, now: float
) -> dict[str, tuple[bool, float]]:
    """The clusters in an upgrade or just out of one: whether it is still on, and until when."""
    found = {}
    for name, record in index.all("ConfigMap", namespace).items():
        for wanted in index.memo(record, read_desired).values():
            if wanted.is_under_way(now) and not _has_failed(index, record, now):
                found[name.removesuffix(record_name(""))] = (True, wanted.deadline)
                break
            if wanted.reached and now < wanted.reached + AFTERMATH:
                found[name.removesuffix(record_name(""))] = (False, wanted.reached + AFTERMATH)
    return found


def _has_failed(index: FleetIndex, record: Json, now: float) -> bool:
    """Then nothing is upgrading it any more, and the cure may be a release."""
    _, namespace, name = key_of(record)
    obj = index.all("Cluster", namespace).get(name.removesuffix(record_name("")))
    provisioner = provisioner_progress(index, index.memo(obj, ClusterView), now) if obj else None
    return bool(provisioner and provisioner.phase is ChildPhase.FAILED)


def _read_reported(obj: Json) -> ReportedVersions:
    spec, status = ClusterView(obj).spec, obj.get("status") or {}
    plane = read_version(status.get("controlPlaneVersion"))
    nodes = min(filter(None, map(read_version, status.get("nodeVersions", ()))), default=None)
    both: dict[Component, Version | None] = {"controlPlane": plane, "nodes": nodes}
    builds, initial, invalid = list[Version](), list[Version](), ""
    try:
        builds = parse_versions(spec.available_versions, "spec.availableVersions")
        initial = parse_versions(filter(None, [spec.initial_version]), "spec.initialVersion")
    except TerminalError as error:
        invalid = error.message
    vendor = next((v.vendor for v in (plane, *builds, *initial) if v and v.vendor), "")
    vendor_format = VendorFormat(
        spec.minor_versions_only or bool(plane and plane.is_eks), (*builds,), vendor
    )
    unhealthy: dict[Component, ClusterProgress] = {}
    hidden = View(obj).is_true(conditions.NODES_HIDDEN)
    if flag := hidden or View(obj).is_true(conditions.NODES_NOT_READY):
        unhealthy["nodes"] = _ailment(flag)
    if flag := View(obj).is_true(conditions.CONTROL_PLANE_NOT_READY):
        unhealthy["nodes"] = unhealthy["controlPlane"] = _ailment(flag)
    reported = {component: version for component, version in both.items() if version}
    why = hidden["message"] if hidden else ""
    return ReportedVersions(
        reported, vendor_format, next(iter(initial), None), unhealthy, invalid, why
    )


def _ailment(flag: Json) -> ClusterProgress:
    since = seconds(flag["lastTransitionTime"])
    phase = ChildPhase.RERUNNING if flag.get("reason") == JOINING else ChildPhase.RUNNING
    return ClusterProgress(0, phase, since=since, message=flag["message"])


def _graver(
    own: ClusterProgress | None, deployed: ClusterProgress | None
) -> ClusterProgress | None:
    return own if own and own.phase is ChildPhase.RUNNING else deployed or own


def _worst(index: FleetIndex, deployed: Iterable[Json], now: float) -> ClusterProgress | None:
    """One that ails or has failed stops the soak until the deadline. One at work delays its end.

    It is not the upgrade's failure at once, since a bad release may be the cause, and be undone.
    """
    found = None
    for obj in deployed:
        child = index.child(obj)
        progress = child.at(now)
        if (
            progress.suspended
            or is_deleting(obj)
            or progress.phase in (ChildPhase.READY, ChildPhase.HELD)
        ):
            continue
        failed = progress.phase is ChildPhase.FAILED or View(obj).state in (
            "Failed",
            "Stalled",
        )
        failed = failed or child.ails
        phase = ChildPhase.RUNNING if failed else ChildPhase.RERUNNING
        if failed or found is None:
            found = ClusterProgress(
                0, phase, since=progress.since, message=f"{key_of(obj)}: {progress.message}"
            )
        if failed:
            break
    return found


def _releasing(index: FleetIndex, deployed: Iterable[Json], now: float) -> str:
    for obj in filter(owner_of, deployed):
        progress = index.child(obj).at(now)
        if progress.phase is ChildPhase.RUNNING and not progress.suspended:
            return str(key_of(obj))
    return ""
