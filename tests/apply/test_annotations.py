"""What the annotations of Helm, Flux and Argo CD mean."""

import pytest

from sealane.apply import annotations, helm_marks
from sealane.apply.annotations import WritePolicy
from sealane.apply.helm_marks import ReleaseId
from sealane.apply.inventory import combined
from sealane.clusters.inventory import InventoryItem, id_of
from sealane.clusters.ownership import OWNER
from tests.support.manifests import config_map, manifest

FLUX, ARGO = "kustomize.toolkit.fluxcd.io/", "argocd.argoproj.io/"
OPTIONS, POLICY = f"{ARGO}sync-options", "helm.sh/resource-policy"


def labelled(labels):
    return config_map("a") | {"metadata": {"name": "a", "labels": labels}}


@pytest.mark.parametrize(
    ("name", "value", "from_pruning", "from_deletion"),
    [
        (OPTIONS, "Prune=false", True, False),
        (OPTIONS, "Delete=false", False, True),
        (OPTIONS, "Validate=false, Prune=false ,Delete=false", True, True),
        (OPTIONS, "Prune=confirm", True, False),
        (OPTIONS, "Delete=confirm", False, True),
        (OPTIONS, "PruneLast=false,Prune=true", False, False),
        (POLICY, " Keep ", True, True),
        (POLICY, "delete", False, True),
        (POLICY, "", False, True),
        (f"{FLUX}prune", "Disabled", True, True),
        (f"{FLUX}prune", "enabled", False, False),
        (f"{FLUX}reconcile", "disabled", True, True),
        (f"{FLUX}ssa", "Ignore", True, True),
        (f"{FLUX}ssa", "IfNotPresent", False, False),
    ],
)
def test_what_keeps_an_object(name, value, from_pruning, from_deletion):
    obj = config_map("a", {name: value})
    assert annotations.is_kept(obj, with_owner=False) is from_pruning
    assert annotations.is_kept(obj, with_owner=True) is from_deletion


@pytest.mark.parametrize(
    ("name", "value", "in_manifest", "on_live"),
    [
        ("ssa", "Ignore", WritePolicy.IGNORE, WritePolicy.IGNORE),
        ("reconcile", "DISABLED", WritePolicy.IGNORE, WritePolicy.IGNORE),
        ("ssa", "merge", WritePolicy.MERGE, WritePolicy.MERGE),
        ("ssa", "IfNotPresent", WritePolicy.IF_NOT_PRESENT, WritePolicy.OVERRIDE),
        ("ssa", "Override", WritePolicy.OVERRIDE, WritePolicy.OVERRIDE),
    ],
)
def test_fluxs_policies_are_read_from_annotations_and_labels(name, value, in_manifest, on_live):
    for obj in (config_map("a", {FLUX + name: value}), labelled({FLUX + name: value})):
        assert annotations.write_policy(obj) is in_manifest
        assert annotations.write_policy(config_map("a"), obj) is on_live


def test_force_counts_on_the_manifest_and_on_the_live_object():
    forced, plain = labelled({f"{FLUX}force": "Enabled"}), config_map("a")
    assert annotations.forces_recreation(forced)
    assert annotations.forces_recreation(plain, forced)
    assert not annotations.forces_recreation(plain, config_map("a", {f"{FLUX}force": "disabled"}))


def test_an_object_that_becomes_ignored_leaves_the_inventory_without_turning_stale():
    obj = config_map("a", {f"{FLUX}ssa": "Ignore"})
    assert combined({id_of(obj): InventoryItem("v1")}, {id_of(obj): obj}, awaits=True) == {}


def test_only_requests_without_effect_are_named_and_each_once():
    quiet = {
        OPTIONS: "Prune=false,ServerSideApply=true,SkipDryRunOnMissingResource=true",
        POLICY: "keep",
        f"{ARGO}tracking-id": "x",
        f"{ARGO}sync-wave": "1",
        f"{FLUX}ssa": "Merge",
        "helm.sh/chart": "x",
        "meta.helm.sh/release-name": "x",
    }
    application = manifest("Application", "a", "argoproj.io/v1alpha1", {f"{ARGO}refresh": "hard"})
    assert annotations.ignored([config_map("a", quiet), application]) == []
    loud = quiet | {OPTIONS: "Prune=false,Replace=true", f"{FLUX}ssa": "Never"}
    assert annotations.ignored([config_map("a", loud), config_map("b", loud)]) == [
        f"{OPTIONS}: Replace=true is ignored on ConfigMap a and 1 more",
        f"{FLUX}ssa: Never is ignored on ConfigMap a and 1 more",
    ]


def test_argos_hooks_are_named_in_a_chart_unless_they_repeat_helms():
    argo = {f"{ARGO}hook": "PreSync"}
    objects = [config_map("both", argo | {"helm.sh/hook": "pre-install"}), config_map("one", argo)]
    assert annotations.ignored(objects, chart=True) == [f"{ARGO}hook is ignored on ConfigMap one"]


def test_many_ignored_annotations_are_all_named_in_three_warnings():
    names = [f"{ARGO}option-{number}" for number in range(9)]
    warnings = annotations.ignored([config_map("a", dict.fromkeys(names, "on"))])
    assert len(warnings) == 3
    assert [name for name in names if name in " ".join(warnings)] == names


@pytest.mark.parametrize(
    ("own", "manager", "second", "adopted"),
    [
        pytest.param(ReleaseId("shop", "db"), "helm", 9, False, id="our own release"),
        pytest.param(ReleaseId("other", "db"), "helm", 1, True, id="another release"),
        pytest.param(None, "helm", 9, True, id="Helm wrote last"),
        pytest.param(None, "kubectl-annotate", 5, True, id="in the same second"),
        pytest.param(None, "terraform", 1, False, id="left from before our adoption"),
        pytest.param(None, "sealane", 5, False, id="in our own manifest"),
    ],
)
def test_another_release_holds_an_object_that_still_names_us(own, manager, second, adopted):
    def entry(manager, second, name):
        fields = {"f:metadata": {"f:annotations": {f"f:{name}": {}}}}
        return {"manager": manager, "time": f"2025-01-01T00:00:0{second}Z", "fieldsV1": fields}

    marks = dict(zip(helm_marks.NAMES, ("shop", "db"), strict=True))
    live = config_map("a", marks | {OWNER: "hub/Kind/space/name"})
    entries = [entry("sealane", 5, OWNER), entry(manager, second, helm_marks.NAMES[1])]
    live["metadata"]["managedFields"] = entries
    assert helm_marks.other_release(live, own) == (ReleaseId("shop", "db") if adopted else None)
