"""Which objects wait for a sibling, in each state that it can be in."""

from dataclasses import replace
from datetime import datetime

import pytest
from pytest import param

from sealane.apply.siblings import Hold, Removal, Sibling, hold_of, holds_data
from sealane.base.key import Key
from sealane.clusters.inventory import ObjectId

NOW, EARLIER = "2025-01-01T12:00:00Z", "2025-01-01T11:00:00Z"
OWNER = Key("ManifestSet", "space", "old")
REMOVAL = Removal(OWNER, Key("GitSource", "space", "ours"), "new", datetime.fromisoformat(NOW))
NOTHING, DATA, EVERYTHING = Hold


def sibling(
    phase="Ready", source="ours", rendered="new", since=NOW, spec=None, status=None, **traits
):
    ready = {"type": "Ready", "status": str(phase == "Ready"), "lastTransitionTime": since}
    reconciling = {"type": "Reconciling", "status": str(phase != "Ready"), "reason": "Some"}
    base = {"observedGeneration": 1, "phase": phase, "conditions": [ready, reconciling]}
    base |= {"renderedRevision": rendered} | ({} if phase == "Running" else {"applied": {}})
    ref = {"sourceRef": {"kind": "GitSource", "name": source}} if source else {}
    obj = {
        "kind": "ChartRelease",
        "metadata": {"namespace": "space", "name": "new", "generation": 1},
        "spec": ref | (spec or {}),
        "status": base | (status or {}),
    }
    return Sibling(obj, **traits)


EDITED, SUSPENDED = {"observedGeneration": 0}, {"suspend": True}
PRUNES = {"inventory": [{"stale": True}]}
POSTPONED = {
    "conditions": [
        {"type": type, "status": "True"} for type in ("DeletionPostponed", "Reconciling")
    ]
}
WAITS_FOR_US = {"blockedBy": OWNER._asdict()}
RETRIED = {"history": [{"result": "Failed", "startTime": time} for time in (NOW, EARLIER)]}


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        param(sibling(), NOTHING, id="at the same commit"),
        param(sibling(rendered="old"), EVERYTHING, id="at another commit"),
        param(sibling(rendered=""), EVERYTHING, id="stored with no rendered revision"),
        param(sibling(source=None, status=EDITED), EVERYTHING, id="a new spec"),
        param(sibling("Running", None, ""), EVERYTHING, id="rendering"),
        param(sibling("Queued", None), EVERYTHING, id="queued with new values"),
        param(sibling("Queued", status=PRUNES), NOTHING, id="queued to prune"),
        param(sibling("Queued", status=PRUNES | POSTPONED), EVERYTHING, id="keeps a claim"),
        param(sibling("Queued", "theirs"), NOTHING, id="queued for another source"),
        param(sibling("Running", None, reads_values=True), DATA, id="values may have changed"),
        param(sibling("Failed", rendered="old"), EVERYTHING, id="broken by this commit"),
        param(sibling("Failed", rendered="old", since=EARLIER), DATA, id="broken before"),
        param(sibling("Failed", rendered="", status=RETRIED), DATA, id="retried since before"),
        param(
            sibling("Failed", rendered="old", since=EARLIER, only_source=True),
            EVERYTHING,
            id="a broken set of the same source",
        ),
        param(sibling("Failed", None), NOTHING, id="a repository is down"),
        param(sibling("Failed", None, reads_values=True), DATA, id="and values may be new"),
        param(sibling("Failed", None, ""), DATA, id="a spec that never rendered"),
        param(sibling("Failed", "theirs"), NOTHING, id="broken in another source"),
        param(sibling(rendered="old", spec=SUSPENDED), EVERYTHING, id="suspended"),
        param(sibling(source="theirs", spec=SUSPENDED, status=EDITED), NOTHING, id="elsewhere"),
        param(sibling("Waiting", None, "", status=WAITS_FOR_US), EVERYTHING, id="our dependent"),
    ],
)
def test_pruning_waits_for_a_sibling_that_may_want_the_objects(other, expected):
    assert hold_of(other, REMOVAL) is expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        param(sibling(), NOTHING, id="settled"),
        param(sibling(behind=True), EVERYTHING, id="behind our source"),
        param(sibling(source="theirs", behind=True), NOTHING, id="behind another source"),
        param(sibling(source=None, status=EDITED), EVERYTHING, id="a new spec"),
        param(sibling("Failed", None, ""), EVERYTHING, id="broken by this change"),
        param(sibling("Failed", None, reads_values=True), DATA, id="values may be new"),
        param(sibling("AwaitingApproval", behind=True), EVERYTHING, id="waits with this change"),
        param(sibling("Waiting", None, "", EARLIER, same_content=True), EVERYTHING, id="a rename"),
        param(sibling("Failed", None, "", EARLIER), NOTHING, id="broken before"),
        param(sibling(behind=True, spec=SUSPENDED), NOTHING, id="suspended"),
    ],
)
def test_a_deletion_waits_only_for_a_sibling_that_changes_with_it(other, expected):
    assert hold_of(other, replace(REMOVAL, revision="", deleting=True)) is expected


def test_data_leaves_a_remote_chart_only_when_every_source_is_rendered():
    removal = replace(REMOVAL, source=None, revision="")
    assert hold_of(sibling(behind=True), removal) is DATA
    assert hold_of(sibling(), removal) is NOTHING


def test_claims_and_custom_resources_hold_data_and_workloads_do_not():
    kinds = [("", "PersistentVolumeClaim"), ("db.example.com", "Database"), ("apps", "Deployment")]
    assert [holds_data(ObjectId(*kind, "", "a")) for kind in kinds] == [True, True, False]
