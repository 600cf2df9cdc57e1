"""Which upgrades start, what holds them, and what a cluster is then told. No server is needed."""

from dataclasses import replace

import pytest

from sealane.api.rollout import RolloutSpec, RolloutStatus, StageProgress, VersionUpgrade
from sealane.base.key import Key
from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import (
    ChildPhase,
    ClusterProgress,
    Connectivity,
    Member,
    SequenceSnapshot,
    StageRules,
)
from sealane.fleet.upgrades import available_versions, desired_versions
from sealane.fleet.upgrades.model import ALL_TYPES, ClusterVersions, DesiredVersion, Upgrade
from sealane.fleet.upgrades.skew_policy import Upgrades
from sealane.fleet.upgrades.versions import VendorFormat
from sealane.fleet.upgrades.versions import parse_version as v
from tests.support.upgrade_simulation_world import NODES, PLANE, SCOPES, TYPES, Hours

NOW, DEADLINE = 1000.0, 600
EKS, GKE = VendorFormat(minors_only=True), VendorFormat(builds=(v("1.34.1-gke.7"),), vendor="gke")
MINORS, PATCHES = ALL_TYPES[::2], ALL_TYPES[1::2]
FAILED = ClusterProgress(0, ChildPhase.FAILED, message="the Stack failed")
DOWN = Member("a", 0, Connectivity.DOWN, error="refused")


def adopted(plane, nodes=None, name="a", stage=0, **fields):
    """A cluster that has just been adopted."""
    reported = {PLANE: v(plane)} | ({NODES: v(nodes)} if nodes else {})
    found = replace(ClusterVersions(Member(name, stage), {}, reported), **fields)
    return replace(found, desired=desired_versions.initial_versions(found, None))


def requested(cluster, version, component=PLANE, at=NOW - 10, reached=None):
    wanted = DesiredVersion(v(version), version, at, at + DEADLINE, reached)
    return replace(cluster, desired={**cluster.desired, component: wanted})


def upgrade(version, component=PLANE, state=None, types=(), number=1, **spec):
    asked = VersionUpgrade(type=TYPES[component], desiredVersion=version, upgradeTypes=[*types])
    fields = {"number": number, "trigger": "AUTO", "version_upgrade": asked, **spec}
    stages = [StageProgress(name="s0", state="PENDING")] if state else []
    status = RolloutStatus(state=state, stages=stages)
    return Upgrade(f"r{number}", RolloutSpec().model_copy(update=fields), status)


def fleet(*parts, types=ALL_TYPES, **fields):
    clusters = {each.name: each for each in parts if isinstance(each, ClusterVersions)}
    return Upgrades(clusters, [p for p in parts if isinstance(p, Upgrade)], types, NOW, **fields)


def decided(state, **rules):
    stages = [StageRules("s0", soak=60, deadline=DEADLINE, **rules)]
    return decide(SequenceSnapshot(stages, state.queues(), on_failure="Rollback"), NOW)


def versions(text):
    return [v(each) for each in text.split()]


def values(found):
    return [wanted.value.text for wanted in found.values()]


def table(names, rows):
    return pytest.mark.parametrize(names, rows.values(), ids=rows)


AT_33, LAGGING = adopted("1.33.1", "1.33.1"), adopted("1.33.1", "1.32.0")
NO_MINORS = Member("a", 0, calendar=Hours(200, SCOPES["NO_MINOR_UPGRADES"], NOW + 99))


@table(
    ("state", "available", "started"),
    {
        "nothing on offer": (fleet(LAGGING), "", []),
        "an empty scope": (fleet(LAGGING, types=()), "1.33.1 1.33.2 1.34.1", []),
        "one minor at a time": (fleet(AT_33), "1.34.1 1.34.2 1.35.0", [(PLANE, "1.34.2")]),
        "spared a patch": (fleet(AT_33), "1.33.2 1.34.1", [(PLANE, "1.34.1")]),
        "patches only": (fleet(AT_33, types=PATCHES), "1.33.2 1.34.1", [(PLANE, "1.33.2")]),
        "minors only": (fleet(AT_33, types=MINORS), "1.33.2", []),
        "a patch passes an excluded minor": (
            fleet(adopted("1.33.1", member=NO_MINORS)),
            "1.33.2 1.34.1",
            [(PLANE, "1.33.2"), (PLANE, "1.34.1")],
        ),
        "EKS patches itself": (fleet(adopted("1.33.1-eks-a", vendor_format=EKS)), "1.33.2", []),
        "a short version is met": (fleet(AT_33), "1.33", []),
        "nodes follow": (fleet(LAGGING), "1.33.1", [(NODES, "1.33.1")]),
        "nodes wait for the soak": (
            fleet(requested(LAGGING, "1.33.1", reached=NOW), upgrade("1.33.1", state="RUNNING")),
            "1.33.1",
            [],
        ),
        "nodes need the patch": (
            fleet(LAGGING),
            "1.33.2 1.34.1",
            [(PLANE, "1.33.2"), (PLANE, "1.34.1")],
        ),
        "no patch will come": (fleet(LAGGING, types=MINORS), "1.33.2", [(NODES, "1.33.1")]),
        "no Nodes": (fleet(adopted("1.33.1")), "1.33.1", []),
        "claimed twice": (fleet(adopted("1.33.1", contested=True)), "1.34.1", []),
        "a fault": (fleet(AT_33, fault="a gap"), "1.34.1", []),
        "cancelled for good": (fleet(AT_33, upgrade("1.34.1", state="CANCELLED")), "1.34.1", []),
        "a later one after a failure": (
            fleet(AT_33, upgrade("1.34.1", state="FAILED")),
            "1.34.1 1.34.2",
            [(PLANE, "1.34.2")],
        ),
        "a wider scope": (
            fleet(AT_33, upgrade("1.34.1", state="COMPLETED", types=PATCHES)),
            "1.34.1",
            [(PLANE, "1.34.1")],
        ),
    },
)
def test_starts_the_rollouts_that_the_available_versions_call_for(state, available, started):
    assert [
        (c, str(each)) for c, each in available_versions.due_upgrades(versions(available), state)
    ] == started


@table(
    ("state", "available", "reason", "named"),
    {
        "a gap": (fleet(AT_33), "1.33.1 1.35.0", "VersionGap", "not 1.34"),
        "a gap below": (fleet(AT_33), "1.35.0", "VersionGap", "cluster a is at 1.33.1, and 1.34"),
        "a downgrade": (fleet(AT_33), "1.32.9", "Downgrade", "1.32.9"),
        "a lower patch": (fleet(AT_33), "1.33.0", "Downgrade", "1.33.0"),
        "withdrawn": (fleet(AT_33, upgrade("1.34.2")), "1.34.1", "Downgrade", "cancel r1"),
    },
)
def test_names_what_is_wrong_with_the_available_versions(state, available, reason, named):
    fault = available_versions.check_available(versions(available), state)
    assert fault[0] == reason
    assert named in fault[1]


@table(
    ("state", "available"),
    {
        "one cluster is ahead": (fleet(AT_33, adopted("1.35.0", name="b")), "1.34.1"),
        "EKS has patched itself": (fleet(adopted("1.33.5-eks-a", vendor_format=EKS)), "1.33.1"),
        "a short version": (fleet(AT_33), "1.33"),
    },
)
def test_finds_no_fault_in(state, available):
    assert available_versions.check_available(versions(available), state) is None


def removed_api(*_):
    return "Ingress/web uses v1beta1", True


MINOR, NODE_MINOR = upgrade("1.34.1"), upgrade("1.34.1", NODES, number=2)
SOAKING = requested(adopted("1.33.1"), "1.33.1", reached=NOW)
STUCK_AT_33 = requested(adopted("1.33.1", provisioner=FAILED), "1.34.0")


@table(
    ("state", "reason", "reasons", "person"),
    {
        "a fault": (fleet(AT_33, MINOR, fault="a gap"), "Versions", "a gap", True),
        "a skipped minor": (fleet(adopted("1.32.1"), MINOR), "Skew", "take 1.33 first", True),
        "lagging nodes": (fleet(LAGGING, MINOR), "Skew", "maxNodeSkew", True),
        "lagging nodes on their way": (
            fleet(LAGGING, upgrade("1.33.1", NODES, number=2), MINOR),
            "Skew",
            "nodes are at 1.32.0",
            False,
        ),
        "nodes after a halt": (
            fleet(AT_33, upgrade("1.34.1", state="FAILED"), NODE_MINOR),
            "Skew",
            "r1 is FAILED; start its version again",
            True,
        ),
        "a step that never soaked": (
            fleet(SOAKING, upgrade("1.33.1", state="CANCELLED", number=2), MINOR),
            "EarlierUpgrade",
            "r2 must pass this stage first",
            True,
        ),
        "no build": (
            fleet(adopted("1.33.1", vendor_format=GKE), upgrade("1.34.0")),
            "HeldBack",
            "add",
            True,
        ),
        "a release": (
            fleet(adopted("1.33.1", releasing=Key("ManifestSet", "", "web")), MINOR),
            "Busy",
            "web",
            False,
        ),
        "a failed provisioner": (
            fleet(adopted("1.33.1", provisioner=FAILED), MINOR),
            "Provisioner",
            "the Stack failed",
            True,
        ),
        "an exclusion": (
            fleet(adopted("1.33.1", member=NO_MINORS), MINOR),
            "Maintenance",
            "",
            False,
        ),
        "preflight": (fleet(AT_33, MINOR, preflight=removed_api), "Preflight", "--waive a", True),
        "preflight, for the patch of a failed minor": (
            fleet(STUCK_AT_33, MINOR, preflight=removed_api),
            "Preflight",
            "--waive a",
            True,
        ),
        "every canary is ahead": (
            fleet(adopted("1.34.2"), MINOR),
            "EmptyStage",
            "allowEmpty",
            True,
        ),
    },
)
def test_holds_a_cluster_and_says_why(state, reason, reasons, person):
    decision, last = decided(state), state.upgrades[-1]
    wait = decision.statuses[last.name].waiting_for
    assert (wait.reason, wait.needs_person) == (reason, person)
    assert reasons in wait.message
    assert last.spec.number not in [write.number for write in decision.writes]


@table(
    ("state", "expected"),
    {
        "the control plane first": (fleet(AT_33, MINOR, NODE_MINOR), ["1.34.1", "1.33.1"]),
        "then nodes": (fleet(adopted("1.34.1", "1.33.1"), NODE_MINOR), ["1.34.1", "1.34.1"]),
        "nodes no newer": (fleet(adopted("1.34.0", "1.33.1"), NODE_MINOR), ["1.34.0", "1.34.0"]),
        "a wider skew": (fleet(replace(LAGGING, max_skew=2), MINOR), ["1.34.1", "1.32.0"]),
        "EKS": (fleet(adopted("1.33.4-eks-a", vendor_format=EKS), MINOR), ["1.34", "1.33"]),
        "GKE": (
            fleet(adopted("1.33.1-gke.2", vendor_format=GKE), MINOR),
            ["1.34.1-gke.7", "1.33.1-gke.2"],
        ),
        "one ahead": (fleet(AT_33, adopted("1.35.0", name="b"), MINOR), ["1.34.1", "1.33.1"]),
        "waived": (
            fleet(AT_33, upgrade("1.34.1", waived_clusters=["a"]), preflight=removed_api),
            ["1.34.1", "1.33.1"],
        ),
        "the patch of a minor that took the API server away": (
            fleet(replace(STUCK_AT_33, member=DOWN), MINOR, preflight=removed_api),
            ["1.34.1", "1.33.1"],
        ),
        "a patch has no preflight or exclusion": (
            fleet(adopted("1.33.1", member=NO_MINORS), upgrade("1.33.2"), preflight=removed_api),
            ["1.33.2", "1.33.1"],
        ),
    },
)
def test_tells_a_cluster(state, expected):
    [write] = decided(state).writes
    [rollout] = [each for each in state.upgrades if each.spec.number == write.number]
    assert (
        values(
            desired_versions.request_upgrade(state.clusters[write.cluster], rollout, NOW, DEADLINE)
        )
        == expected
    )


def test_all_upgrades_share_a_stages_concurrency():
    state = fleet(AT_33, adopted("1.34.1", "1.33.1", name="b"), MINOR, NODE_MINOR)
    assert len(decided(state).writes) == 2
    assert len(decided(state, max_concurrency=1).writes) == 1


ARRIVED = requested(adopted("1.34.1"), "1.34.1", reached=NOW)
DEGRADED = {
    PLANE: ClusterProgress(0, ChildPhase.PROGRESSING, since=NOW, message="Deployment/web is down")
}


@table(
    ("cluster", "state", "reasons"),
    {
        "not reported": (requested(AT_33, "1.34.1"), "RUNNING", "reports 1.33.1, not 1.34.1"),
        "away": (requested(adopted("1.33.1", member=DOWN), "1.34.1"), "RUNNING", "unreachable"),
        "away too long": (
            requested(adopted("1.33.1", member=DOWN), "1.34.1", at=0),
            "FAILED",
            "refused",
        ),
        "provisioner": (
            requested(adopted("1.33.1", provisioner=FAILED), "1.34.1"),
            "FAILED",
            "the Stack",
        ),
        "what we deploy ails": (replace(ARRIVED, degraded=DEGRADED), "RUNNING", "Deployment/web"),
        "reported": (ARRIVED, "RUNNING", "soaking"),
    },
)
def test_done_means_reported_and_a_failure_only_halts(cluster, state, reasons):
    decision = decided(fleet(cluster, MINOR))
    status = decision.statuses["r1"]
    assert (status.state, status.rollback, decision.writes) == (state, None, [])
    assert reasons in status.message


@table(
    ("state", "request_", "reasons"),
    {
        "the next minor": (fleet(AT_33), MINOR, ""),
        "a downgrade": (fleet(AT_33), upgrade("1.32.1"), "downgrade: cluster a has 1.33.1"),
        "a skipped minor": (fleet(AT_33), upgrade("1.35.1"), "start 1.34 first"),
        "a minor in line": (fleet(AT_33, MINOR), upgrade("1.35.1"), ""),
        "nodes first": (fleet(AT_33), NODE_MINOR, "--control-plane 1.34.1"),
        "a stranger": (fleet(AT_33), upgrade("1.34.1", clusters=["z"]), "has no z"),
        "below one under way": (fleet(AT_33, MINOR), upgrade("1.34.0"), "r1 brings 1.34.1"),
        "in place of it": (fleet(AT_33, MINOR), upgrade("1.34.0", supersede=True), ""),
        "again, with some ahead": (
            fleet(SOAKING, adopted("1.34.1", name="b"), upgrade("1.33.1", state="FAILED")),
            upgrade("1.33.1"),
            "",
        ),
    },
)
def test_a_users_upgrade_is_checked(state, request_, reasons):
    why = available_versions.why_rejected(request_, state)
    assert reasons in why
    assert bool(why) == bool(reasons)


def test_adopting_a_cluster_changes_nothing():
    assert values(adopted("v1.33.4", "v1.32.1").desired) == ["1.33.4", "1.32.1"]


def test_a_cluster_yet_to_be_made_starts_at_what_its_stage_has_qualified():
    unmade = ClusterVersions(Member("new", 0, Connectivity.PROVISIONING), {}, {})
    assert desired_versions.initial_versions(unmade, None) == {}
    assert values(desired_versions.initial_versions(unmade, v("1.33"))) == ["1.33", "1.33"]
    later = adopted("1.33.1", name="b", stage=1)
    assert available_versions.initial_version_for(0, fleet(ARRIVED, later, MINOR)) == v("1.33.1")
    assert available_versions.initial_version_for(
        0, fleet(later, upgrade("1.34.1", state="COMPLETED"))
    ) == v("1.34.1")


@pytest.mark.parametrize(("reported", "value"), [("1.34.2", "1.34.2"), ("1.32.0", "1.33.1")])
def test_a_value_rises_with_its_cluster_and_never_falls(reported, value):
    moved = replace(AT_33, reported={**AT_33.reported, PLANE: v(reported)})
    assert values(desired_versions.observe_progress(moved, NOW))[0] == value
