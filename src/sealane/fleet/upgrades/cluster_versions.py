"""Reads each cluster's versions and health from the cached objects. No I/O."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sealane.api import cluster as conditions
from sealane.api.model import Json
from sealane.api.rollout_sequence import RolloutSequenceSpec, UpgradeType
from sealane.api.view import Phase, View
from sealane.base.errors import FieldError, TerminalError
from sealane.base.key import Key, key_of
from sealane.clusters.versions import JOINING
from sealane.fleet.index import FleetIndex, owner_of, upgrades_queue
from sealane.fleet.planner.model import ChildPhase, ClusterProgress, Lapse
from sealane.fleet.planner.progress import is_active, seconds
from sealane.fleet.sequences.assignment import Assignment, ClusterView
from sealane.fleet.upgrades.addon_status import observe_addons
from sealane.fleet.upgrades.claims import other_sequences, release_claim
from sealane.fleet.upgrades.model import (
    ALL_TYPES,
    COMPONENTS,
    ClusterVersions,
    Component,
    Upgrade,
)
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import VendorFormat, Version, parse_version, read_version
from sealane.fleet.upgrades.versions_configmap import config_map_name, desired_of, read_desired

RECOVERY_TIME = 60.0
"""How long deployables have to reconnect to their cluster after its upgrade."""


@dataclass(frozen=True)
class ReportedVersions:
    """What can be read from the Cluster object alone."""

    reported: Mapping[Component, Version]
    vendor_format: VendorFormat
    initial: Version | None
    unhealthy: Mapping[Component, ClusterProgress]
    invalid: str
    """Why a version in its spec cannot be parsed."""
    nodes_hidden: str
    """Why its Nodes cannot be listed."""


def automatic_types(spec: RolloutSequenceSpec) -> list[UpgradeType]:
    scope = spec.auto_upgrade_config.rollout_creation_scope
    return [each for each in ALL_TYPES if scope is None or each in (scope.upgrade_types or ())]


def lists_versions(sequence: Json) -> bool:
    return bool({"availableVersions", "availableVersionsFrom"} & sequence["spec"].keys())


def upgrades_automatically(spec: RolloutSequenceSpec) -> bool:
    return bool(automatic_types(spec) and (spec.available_versions or spec.available_versions_from))


def parse_versions(texts: Iterable[str], field: str) -> list[Version]:
    try:
        return sorted(set(map(parse_version, texts)))
    except ValueError as error:
        raise FieldError(field, str(error), reason="InvalidVersion") from None


def parse_list(text: str, field: str) -> list[Version]:
    """Parse lines, commas, or a JSON or YAML list. A YAML parser would read 1.30 as 1.3."""
    bare = re.sub(r"#.*|^\s*-+(\s|$)", " ", text.removeprefix("\ufeff"), flags=re.MULTILINE)
    return parse_versions(re.findall(r"""[^\s,\[\]"']+""", bare), field)


def observe_upgrades(
    index: FleetIndex, sequence: Json, assignment: Assignment, now: float
) -> Upgrades:
    _, namespace, name = key_of(sequence)
    upgrades = [
        Upgrade(each.name, each.spec, each.status)
        for each in index.rollouts(namespace, upgrades_queue(name))
        if each.spec.number and read_version(each.label)
    ]
    conflicts, clusters = conflicting_sequences(index, sequence), {}
    active = any(is_active(each.status) for each in upgrades)
    addons = observe_addons(index, sequence, assignment, now)
    for view, stage in assignment.placed:
        claim = release_claim(index, namespace, view.name, now)
        claimant = Key("RolloutSequence", namespace, claim.sequence) if claim else None
        own = reported_versions(index, view)
        deployed = index.deployed_on(namespace, view.name) if upgrades else ()
        worst = _least_healthy(index, deployed, now) if active else None
        clusters[view.name] = ClusterVersions(
            view.member(stage),
            desired_of(index, namespace, view.name),
            own.reported,
            own.vendor_format,
            view.spec.max_node_skew,
            own.nodes_hidden or own.invalid,
            view.name in conflicts,
            _provisioner(index, view, now),
            {c: found for c in COMPONENTS if (found := _worse(own.unhealthy.get(c), worst))},
            _releasing(index, deployed, now) or claimant,
            addons.get(view.name, ()),
            _past_lapses(index, deployed) if active else (),
        )
    return Upgrades(clusters, upgrades, automatic_types(assignment.spec), now, namespace=namespace)


def conflicting_sequences(index: FleetIndex, sequence: Json) -> dict[str, str]:
    """Return the clusters that another sequence upgrades, each with that sequence's name.

    Of the sequences that would upgrade a cluster, the one that last did so keeps it. Otherwise
    one with automatic upgrades wins, and then the oldest. Every shard comes to the same answer.
    """
    namespace, best = key_of(sequence).namespace, dict[str, tuple[bool, bool, str, str]]()

    def rank(obj: Json, cluster: str) -> tuple[bool, bool, str, str]:
        metadata, desired = obj["metadata"], desired_of(index, namespace, cluster).values()
        last = max(desired, key=lambda each: each.written, default=None)
        holds = bool(last and last.sequence == metadata["name"])
        automatic = upgrades_automatically(index.assignment(obj).spec)
        return not holds, not automatic, metadata.get("creationTimestamp", ""), metadata["name"]

    for obj, theirs in other_sequences(index, sequence):
        for view, _ in theirs.placed if _wants_upgrades(index, obj) else ():
            best[view.name] = min(found := rank(obj, view.name), best.get(view.name, found))
    idle = bool(best) and not _wants_upgrades(index, sequence)
    return {name: each[-1] for name, each in best.items() if idle or each < rank(sequence, name)}


def _wants_upgrades(index: FleetIndex, sequence: Json) -> bool:
    _, namespace, name = key_of(sequence)
    active = any(is_active(r.status) for r in index.rollouts(namespace, upgrades_queue(name)))
    return active or upgrades_automatically(index.assignment(sequence).spec)


def reported_versions(index: FleetIndex, view: ClusterView) -> ReportedVersions:
    return index.cached(view.obj, _read_reported)


def upgrading_clusters(
    index: FleetIndex, namespace: str, now: float
) -> dict[str, tuple[bool, float]]:
    """Return the clusters in an upgrade (True) or recovering from one (False), and until when."""
    found = {}
    for name, config_map in index.all("ConfigMap", namespace).items():
        cluster = name.removesuffix(config_map_name(""))
        for wanted in index.cached(config_map, read_desired).values():
            # Once the provisioner has failed nothing is upgrading, and a release may be the fix.
            if wanted.is_under_way(now) and not _provisioner_failed(index, namespace, cluster, now):
                found[cluster] = (True, wanted.deadline)
                break
            if wanted.reached and now < wanted.reached + RECOVERY_TIME:
                found[cluster] = (False, wanted.reached + RECOVERY_TIME)
    return found


def _provisioner(index: FleetIndex, view: ClusterView, now: float) -> ClusterProgress | None:
    if (ref := view.spec.provisioned_by) is None:
        return None
    key = Key(ref.kind, key_of(view.obj).namespace, ref.name)
    if (obj := index.get(key)) is None:
        why = f"its provisionedBy, {key}, does not exist"
        return ClusterProgress(0, ChildPhase.HELD, message=why, needs_user=True, object=key)
    if (progress := index.child(obj).at(now)).suspended:
        why = f"its provisionedBy, {key}, is suspended"
        return replace(progress, phase=ChildPhase.HELD, message=why, needs_user=True)
    return replace(progress, message=f"its provisionedBy, {key}: {progress.message}")


def _provisioner_failed(index: FleetIndex, namespace: str, cluster: str, now: float) -> bool:
    obj = index.all("Cluster", namespace).get(cluster)
    provisioner = _provisioner(index, index.cached(obj, ClusterView), now) if obj else None
    return bool(provisioner and provisioner.phase is ChildPhase.FAILED)


def _read_reported(obj: Json) -> ReportedVersions:
    spec, view = ClusterView(obj).spec, View(obj)
    plane = read_version(view.status.get("controlPlaneVersion"))
    nodes = min(filter(None, map(read_version, view.status.get("nodeVersions", ()))), default=None)
    builds, initial, invalid = list[Version](), None, ""
    try:
        builds = parse_versions(spec.available_versions, "spec.availableVersions")
        if spec.initial_version:
            [initial] = parse_versions([spec.initial_version], "spec.initialVersion")
    except TerminalError as error:
        invalid = error.message
    vendor = next((v.vendor for v in (plane, *builds, initial) if v and v.vendor), "")
    minors_only = spec.minor_versions_only or bool(plane and plane.is_eks)
    unhealthy: dict[Component, ClusterProgress] = {}
    hidden = view.true_condition(conditions.NODES_HIDDEN)
    if condition := hidden or view.true_condition(conditions.NODES_NOT_READY):
        unhealthy["nodes"] = replace(_from_condition(condition), unknown=bool(hidden))
    if condition := view.true_condition(conditions.CONTROL_PLANE_NOT_READY):
        unhealthy["nodes"] = unhealthy["controlPlane"] = _from_condition(condition)
    reported = {
        c: version for c, version in zip(COMPONENTS, (plane, nodes), strict=True) if version
    }
    vendor_format = VendorFormat(minors_only, tuple(builds), vendor)
    why = hidden["message"] if hidden else ""
    return ReportedVersions(reported, vendor_format, initial, unhealthy, invalid, why)


def _from_condition(condition: Json) -> ClusterProgress:
    since = seconds(condition["lastTransitionTime"])
    phase = ChildPhase.RERUNNING if condition.get("reason") == JOINING else ChildPhase.PROGRESSING
    return ClusterProgress(0, phase, since=since, message=condition["message"])


def _worse(own: ClusterProgress | None, deployed: ClusterProgress | None) -> ClusterProgress | None:
    found = filter(None, (own, deployed))
    return max(found, key=_severity, default=None)


def _severity(progress: ClusterProgress) -> tuple[bool, bool]:
    """What is known to be unhealthy is worst, then what is unknown, then what is only busy."""
    return progress.phase is ChildPhase.PROGRESSING, not progress.unknown


def _least_healthy(
    index: FleetIndex, deployed: Iterable[Json], now: float
) -> ClusterProgress | None:
    """A degraded or failed deployable stops the soak. A busy one only delays the end of it.

    The upgrade fails only at the deadline, since the cause may be a bad release that gets undone.
    """
    worst = None
    for child in map(index.child, deployed):
        each = child.at(now)
        if each.suspended or each.phase in (ChildPhase.READY, ChildPhase.HELD):
            continue
        message = f"{each.object}: {each.message}"
        found = ClusterProgress(
            0, ChildPhase.PROGRESSING, 0, each.since, message, object=each.object
        )
        failed = each.phase is ChildPhase.FAILED or child.phase.failed
        if each.unknown:
            found = replace(found, unknown=True)
        elif failed or child.phase is Phase.DEGRADED:
            return found
        else:
            found = replace(found, phase=ChildPhase.RERUNNING)
        worst = _worse(worst, found)
    return worst


def _past_lapses(index: FleetIndex, deployed: Iterable[Json]) -> tuple[Lapse, ...]:
    """These break a soak even if they ended between two decisions, or while the hub was away."""
    children = (index.child(obj).progress for obj in deployed)
    return tuple(
        lapse._replace(message=f"{child.object}: {lapse.message}")
        for child in children
        for lapse in child.lapses
        if lapse.reason == "Unhealthy" and lapse.end < math.inf
    )


def _releasing(index: FleetIndex, deployed: Iterable[Json], now: float) -> Key | None:
    children = (index.child(obj).at(now) for obj in filter(owner_of, deployed))
    return next(
        (c.object for c in children if c.phase is ChildPhase.PROGRESSING and not c.suspended), None
    )
