"""What a release owns, what it leaves alone, and what goes when something is deleted."""

import pytest

from sealane.fleet.sequences.child_writer import edited_fields
from sealane.kube.client import KubeClient
from sealane.kube.errors import api_error
from sealane.kube.resources import CONFIG_MAPS, Resource
from sealane.registry import ADAPTERS, find_kind
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import manifest
from tests.support.world import condition

ONE = [stage("canary")]
TWO = [stage("canary"), stage("rest")]
READS = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
MINIMAL_SPECS = {
    "Stack": {"stack": "dev"},
    "CloudFormationStack": {"stackName": "web", "interval": "1h"},
    "ManifestSet": {},
    "ChartRelease": {"chart": "chart"},
    "IngressController": {},
}


async def delete_in_foreground(world, kind, name):
    """Someone else's finalizer keeps the object in sight once ours has gone."""
    finalizers = (await world.get(f"{kind}/{name}"))["metadata"]["finalizers"]
    finalizers.append("example.com/slow")
    await world.patch(f"{kind}/{name}", {"metadata": {"finalizers": finalizers}})
    resource = Resource.of(find_kind(kind))
    await world.client.delete(resource, world.namespace, name, propagation="Foreground")


async def let_go(world, name):
    await world.settle()
    return "sealane.dev/finalizer" not in (await world.get(name))["metadata"]["finalizers"]


async def copies(world):
    found = await world.client.list(CONFIG_MAPS, world.namespace, selector="sealane.dev/release")
    return sorted(each["data"]["N"] for each in found)


async def test_a_name_or_a_target_that_is_taken_is_refused(fleet, world):
    def stack(name):
        return {"stackName": name, "templatePath": "queue.yaml", "interval": "1h"} | source

    source = {"sourceRef": {"kind": "GitSource", "name": "source"}}
    resting, stacks = {"suspend": True}, find_kind("cloudformationstack")
    await fleet.commit({"queue.yaml": "Resources: {Queue: {Type: 'AWS::SQS::Queue'}}"})
    await fleet.begin(
        TWO,
        manifest("ManifestSet", "web-one", "sealane.dev/v1", spec=source | resting),
        manifest(stacks.kind, "theirs", stacks.api_version, spec=stack("x-one") | resting),
        release(),
        release("same", "CloudFormationStack", stack("shared")),
        release("rival", "CloudFormationStack", stack("x-${cluster.name}")),
    )
    assert "not this release's" in (await fleet.waits(1, "HeldBack"))["message"]
    assert (await world.get("manifestset/web-one"))["metadata"]["generation"] == 1
    await world.in_state("fleetrelease/same", "Stalled", "would all write to")
    held = await fleet.waits(1, "HeldBack", release="rival")
    assert "CloudFormationStack/theirs already writes to" in held["message"]

    await world.edit("manifestset/web-one", suspend=False, path="web")
    await world.delete("manifestset/web-one")
    await fleet.reaches(1, "COMPLETED")


async def test_a_mislabelled_or_deleted_clusters_child_is_kept_and_reported(fleet, world):
    await fleet.begin(TWO, clusters={"one": "canary", "two": "rest", "three": "rest"})
    await world.ready("fleetrelease/web")
    await fleet.relabel("two", stage="rset")
    await world.delete("cluster/three")
    found = await world.wait("fleetrelease/web", lambda o: len(o["status"].get("departed", ())) > 1)
    assert [each["child"] for each in found["status"]["departed"]] == ["web-three", "web-two"]
    assert "sealane rollout prune web" in condition(found, "Departed")["message"]

    await fleet.push("B")
    await fleet.reaches(2, "COMPLETED")
    assert await fleet.versions("one", "two", "three") == ["B", "A", "A"]
    assert "deletionTimestamp" not in (await world.get("manifestset/web-three"))["metadata"]
    await fleet.relabel("two", stage="rest")
    await fleet.runs("two", "B")


async def test_a_release_is_deleted_as_its_policy_says(fleet, world):
    await world.config_map("settings", N="1")
    await fleet.push("A", folder="db")
    db = release("db", deletionPolicy="ABANDON")
    await fleet.begin(ONE, release(template=READS, deletionPolicy="PREVENT"), db)
    for name in ("web", "db"):
        await world.ready(f"fleetrelease/{name}")
        await delete_in_foreground(world, "fleetrelease", name)
    await world.in_state("fleetrelease/web", "Stalled", "set it to DELETE or ABANDON")
    assert await let_go(world, "fleetrelease/db")
    assert not await let_go(world, "fleetrelease/web")
    assert await fleet.rollouts() == ["web-1"]
    assert await fleet.version("one") == "A"

    await world.edit("fleetrelease/web", deletionPolicy="DELETE")
    await world.gone("manifestset/web-one", "rollout/web-1")
    assert await let_go(world, "fleetrelease/web")
    assert (await fleet.version("one"), await copies(world)) == (None, [])
    assert "ownerReferences" not in (await world.ready("manifestset/db-one"))["metadata"]
    assert await fleet.version("one", "db") == "A"


@pytest.mark.parametrize(("policy", "state"), [("DELETE", "CANCELLED"), ("ABANDON", "RUNNING")])
async def test_a_deleted_sequence_touches_no_child(fleet, world, policy, state):
    stages = [stage("canary", soakDuration="1h")]
    await fleet.begin(stages, deletionPolicy="PREVENT")
    await fleet.waits(1, "Soak")
    await delete_in_foreground(world, "rolloutsequence", "main")
    await world.in_state("rolloutsequence/main", "Stalled", "set it to DELETE or ABANDON")
    assert not await let_go(world, "rolloutsequence/main")

    await world.edit("rolloutsequence/main", deletionPolicy=policy)
    await world.in_state("fleetrelease/web", "Waiting", "no RolloutSequence main")
    assert await let_go(world, "rolloutsequence/main")
    assert (await world.get("rollout/web-1"))["status"]["state"] == state
    assert (await fleet.rollouts(), await fleet.version("one")) == (["web-1"], "A")

    await world.patch("rolloutsequence/main", {"metadata": {"finalizers": None}})
    await world.apply(sequence(stage("canary")))
    await world.ready("fleetrelease/web")


async def test_an_edited_child_is_restored_unless_it_is_suspended(fleet, world):
    await fleet.begin(ONE, release(template={"prune": False, "substitute": {"A": "1"}}))
    await world.ready("fleetrelease/web")
    name = "manifestset/web-one"
    spec = (await world.get(name))["spec"]
    for edit in ({"prune": True}, {"skipAwait": True, "substitute": {"A": "2", "B": "3"}}):
        await world.edit(name, **edit)
        await world.wait(name, lambda o: o["spec"] == spec)
    await world.edit(name, deletionPolicy="ABANDON")
    await world.settle()

    await world.edit(name, suspend=True, force=True)
    await fleet.push("B")
    assert "resume it" in (await fleet.waits(2, "Suspended"))["message"]
    kept = (await world.get(name))["spec"]
    assert (kept["suspend"], kept["force"], await fleet.version("one")) == (True, True, "A")
    await world.edit(name, suspend=False)
    await fleet.reaches(2, "COMPLETED")
    last = (await world.get(name))["spec"]
    assert (bool(last.get("force")), last["deletionPolicy"]) == (False, "ABANDON")


@pytest.mark.parametrize("kind", ADAPTERS)
def test_a_deletion_field_set_by_hand_is_kept_for_every_kind(kind):
    field = ADAPTERS[kind].deletion_field
    by_hand, templated = ("ABANDON", "DELETE") if field == "deletionPolicy" else (True, False)
    spec = MINIMAL_SPECS[kind] | {"sourceRef": {"kind": "GitSource", "name": "source"}}
    ADAPTERS[kind].kind.spec_model.model_validate(spec | {field: by_hand})

    def edits(live, template):
        return edited_fields(*({"kind": kind, "spec": spec | each} for each in (live, template)))

    assert edits({field: by_hand, "suspend": True}, {}) == []
    assert edits({field: by_hand, "watchPaths": ["x"]}, {}) == ["watchPaths"]
    assert edits({field: by_hand}, {field: templated}) == [field]


async def test_a_child_that_cannot_be_put_back_proves_nothing(fleet, world, monkeypatch):
    stages = [stage("canary", soakDuration="1h"), stage("rest")]
    await fleet.begin(stages, release(template={"prune": False}))
    await fleet.waits(1, "Soak")
    apply = KubeClient.apply

    async def refusing(self, resource, obj, **options):
        if obj["metadata"]["name"] == "web-one":
            raise api_error(403, {"message": "a policy says no"})
        return await apply(self, resource, obj, **options)

    with monkeypatch.context() as patch:
        patch.setattr(KubeClient, "apply", refusing)
        await world.edit("manifestset/web-one", prune=True)
        await fleet.rollout(1, lambda s: "cannot be put back: a policy says no" in s["message"])
        await world.skip(3601)
        assert await world.get("manifestset/web-two") is None

    await world.skip(31)
    await world.wait("manifestset/web-one", lambda o: not o["spec"]["prune"])
    await fleet.soak(1)
    await fleet.reaches(1, "COMPLETED")


async def test_history_is_pruned_with_its_config_maps_but_not_while_pinned(fleet, world):
    await world.config_map("settings", N="1")
    await fleet.begin(TWO, release(template=READS, historyLimit=0))
    await fleet.reaches(1, "COMPLETED")
    await fleet.relabel("two", stage="gone")
    await world.settle()
    for number in (2, 3):
        await world.config_map("settings", N=str(number))
        await fleet.reaches(number, "COMPLETED")
    await world.gone("rollout/web-2")
    assert (await fleet.rollouts(), await copies(world)) == (["web-1", "web-3"], ["1", "3"])

    await world.delete("manifestset/web-two")
    await world.gone("rollout/web-1")
    assert (await fleet.rollouts(), await copies(world)) == (["web-3"], ["3"])
