"""Upgrades on their way through a sequence. The test plays each cluster's provisioner."""

import json

import pytest

from sealane.base.clock import timestamp
from sealane.base.errors import Deferred
from sealane.kube.errors import Unreachable
from sealane.runtime.context import save_status
from tests.support.fleet import BROKEN, release, stage
from tests.support.manifests import deployment
from tests.support.upgrades import manifest_set, open_rig
from tests.support.world import condition

PLANE, NODES = "main-control-plane-1", "main-nodes-2"
SOAKING = [stage("canary", soakDuration="1h"), stage("rest")]


@pytest.fixture
async def rig(fleet):
    async with open_rig(fleet) as rig:
        yield rig


def scope(*types):
    return {"rolloutCreationScope": {"upgradeTypes": [*types]}}


async def test_nodes_follow_the_control_plane_and_are_done_when_all_report_it(rig, fleet, world):
    await rig.add("one")
    await rig.add("two", "rest")
    for cluster, name in (("one", "a"), ("one", "b"), ("two", "a")):
        await rig.node(cluster, name, "1.33.4")
    await rig.start(stages=SOAKING, availableVersions=["1.34.3"])
    assert await rig.records() == [("1.34.3", "1.33.4"), ("1.33.4", "1.33.4")]
    await rig.upgrade("one", "1.34.3")
    await fleet.soak(PLANE)
    await rig.told("one", "1.34.3", "1.34.3")
    await rig.upgrade("two", "1.34.3")
    await fleet.reaches(PLANE, "COMPLETED")
    status = (await world.ready("rolloutsequence/main"))["status"]
    assert status["targetNodeVersion"] == status["lastQualifiedControlPlaneVersion"] == "1.34.3"
    assert "lastQualifiedNodeVersion" not in status

    await rig.node("one", "a", "1.34.3")
    await rig.look("one")
    await rig.says(NODES, "its nodes report 1.33.4, not 1.34.3")
    await rig.node("one", "b", "1.34.3", ready=False)
    await rig.look("one")
    await rig.says(NODES, "-one-b is not Ready")
    await rig.node("one", "b", "1.34.3")
    await rig.look("one")
    await fleet.waits(NODES, "Soak")
    assert await rig.records("two") == [("1.34.3", "1.33.4")]
    await world.skip(3601)
    await rig.told("two", "1.34.3", "1.34.3")
    await rig.node("two", "a", "1.34.3")
    await rig.look("two")
    await fleet.reaches(NODES, "COMPLETED")
    await world.settle()
    status = (await world.get("rolloutsequence/main"))["status"]
    assert status["lastQualifiedNodeVersion"] == status["targetControlPlaneVersion"] == "1.34.3"


async def test_lagging_nodes_hold_the_next_minor_and_scopes_choose_the_steps(rig, fleet, world):
    await rig.add("one")
    await rig.node("one", "a", "1.32.9")
    await rig.start(availableVersions=["1.33.5", "1.34.3"], autoUpgradeConfig=scope())
    status = (await world.get("rolloutsequence/main"))["status"]
    assert not status["effectiveAutoUpgradeConfig"]["rolloutCreationScope"].get("upgradeTypes")
    assert await fleet.rollouts() == []

    await world.edit("rolloutsequence/main", autoUpgradeConfig=scope("CONTROL_PLANE_MINOR"))
    assert (await rig.says(PLANE, "its nodes are at 1.32.9"))["waitingFor"]["needsPerson"]
    assert await rig.records() == [("1.33.4", "1.32.9")]
    await rig.node("one", "a", "1.33.4")
    await rig.look("one")
    await rig.upgrade("one", "1.34.3")
    await fleet.reaches(PLANE, "COMPLETED")
    assert (await rig.records(), await fleet.rollouts()) == ([("1.34.3", "1.33.4")], [PLANE])

    await world.edit("rolloutsequence/main", autoUpgradeConfig=None)
    await rig.told("one", "1.34.3", "1.34.3")
    status = (await world.ready("rolloutsequence/main"))["status"]
    assert len(status["effectiveAutoUpgradeConfig"]["rolloutCreationScope"]["upgradeTypes"]) == 4


async def test_each_vendor_is_told_in_its_own_spelling(rig, fleet):
    builds = ["1.34.1-gke.900", "1.34.3-gke.1200", "1.34.4-gke.100"]
    await rig.add("eks", version="1.33.5-eks-113cf36")
    await rig.add("gke", version="1.33.4-gke.1000", availableVersions=builds)
    await rig.add("ahead", version="1.35.0")
    await rig.start(availableVersions=["1.34.3"])
    await rig.upgrade("eks", "1.34", "1.34.1-eks-d96d92f")
    await rig.upgrade("gke", "1.34.3-gke.1200")
    await fleet.reaches(PLANE, "COMPLETED")
    assert [each[0] for each in await rig.records()] == ["1.34", "1.34.3-gke.1200", "1.35.0"]
    assert await fleet.rollouts() == [PLANE]  # With no Nodes, there is no node upgrade.


async def test_an_exclusion_of_minors_lets_a_patch_through(rig, fleet, world):
    span = {"start": timestamp(world.clock.now()), "end": "2099-01-01T00:00:00Z"}
    await rig.add("one", maintenance={"exclusions": [span | {"scope": "NO_MINOR_UPGRADES"}]})
    await rig.start(availableVersions=["1.33.5", "1.34.3"])
    await rig.upgrade("one", "1.33.5")
    await fleet.reaches(PLANE, "COMPLETED")
    await fleet.waits("main-control-plane-2", "Maintenance")
    assert (await rig.records())[0][0] == "1.33.5"


async def test_a_failed_provisioner_fails_the_upgrade_at_once(rig, fleet, world):
    await rig.add("one", provisionedBy={"kind": "ManifestSet", "name": "maker"})
    await rig.add("two", "rest")
    await rig.start(manifest_set("maker"), availableVersions=["1.34.3"])
    await rig.told("one", "1.34.3")
    await fleet.push(BROKEN)
    await world.in_state("manifestset/maker", "Stalled")
    assert "ManifestSet/maker" in (await fleet.reaches(PLANE, "FAILED"))["message"]
    assert await rig.records() == [("1.34.3", "1.33.4"), ("1.33.4", "1.33.4")]
    assert await fleet.rollouts() == [PLANE]


async def test_an_absent_server_is_no_failure_until_the_deadline_even_over_a_restart(
    rig, fleet, world
):
    front = await rig.add("one")
    await rig.start(stages=[stage("canary", deadline="1h")], availableVersions=["1.34.3"])
    await rig.told("one", "1.34.3")
    front.down = True
    await rig.look("one")
    await rig.says(PLANE, "its API server is unreachable")
    await world.restart()
    await world.skip(3500)
    assert (await rig.says(PLANE, "its API server is unreachable"))["state"] == "RUNNING"
    await world.skip(200)
    await fleet.reaches(PLANE, "FAILED")
    assert await rig.records() == [("1.34.3", "1.33.4")]


async def test_preflight_holds_a_minor_until_the_server_is_clear_or_a_user_waives_it(
    rig, fleet, world
):
    def metric(resource, gone):
        labels = f'group="a.example",removed_release="{gone}",resource="{resource}",version="v1"'
        return f"apiserver_requested_deprecated_apis{{{labels}}} 1\n"

    clear, used, closed = [await rig.add(name) for name in ("clear", "used", "closed")]
    clear.metrics = metric("later", "1.35") + metric("never", "")
    used.metrics = clear.metrics + metric("widgets", "1.34")
    closed.refused["/metrics"] = 403
    await rig.start(availableVersions=["1.34.3"])
    await rig.upgrade("clear", "1.34.3")
    await rig.says(PLANE, "grant `get` on /metrics")
    await world.edit(f"rollout/{PLANE}", waivedClusters=["closed"])
    await rig.upgrade("closed", "1.34.3")
    await rig.says(PLANE, "cluster used: 1.34 removes widgets (a.example/v1), which")
    assert await rig.records("used") == [("1.33.4", "1.33.4")]
    used.metrics = ""
    await world.skip(31)
    await rig.told("used", "1.34.3")


async def test_a_latecomer_that_preflight_holds_is_named_by_the_sequence(rig, fleet, world):
    await rig.add("one")
    await rig.start(availableVersions=["1.34.3"])
    await rig.upgrade("one", "1.34.3")
    await fleet.reaches(PLANE, "COMPLETED")
    late = await rig.add("late", "rest")
    late.refused["/metrics"] = 403

    def names_it(obj):
        return "--waive late" in (condition(obj, "UpgradesBlocked") or {}).get("message", "")

    await world.wait("rolloutsequence/main", names_it, timeout=60)
    await world.edit(f"rollout/{PLANE}", waivedClusters=["late"])
    await rig.told("late", "1.34.3")


async def test_what_is_deployed_on_a_cluster_counts_in_its_soak(rig, fleet, world):
    await rig.add("one")
    await rig.add("two", "rest")
    app = manifest_set("app", clusterRef={"name": "one"})
    await rig.start(app, stages=SOAKING, availableVersions=["1.34.3"])
    await rig.upgrade("one", "1.34.3")
    await fleet.waits(PLANE, "Soak")
    await fleet.push(BROKEN)
    await rig.says(PLANE, "ManifestSet/app")
    await world.skip(3601)
    await world.ready("manifestset/app", await fleet.push("B"))
    assert (await fleet.waits(PLANE, "Soak"))["stages"][0]["soakBreaks"] == 1
    assert await rig.records("two") == [("1.33.4", "1.33.4")]
    await world.skip(3601)
    await rig.told("two", "1.34.3")


async def test_a_release_waits_for_an_upgrade_unless_it_is_urgent(rig, fleet):
    await rig.add("one")
    await rig.start(release())
    await fleet.reaches(1, "COMPLETED")
    await rig.offer("1.34.3")
    await rig.told("one", "1.34.3")
    await fleet.push("B")
    await rig.says("web-2", "it is being upgraded")
    assert await fleet.versions("one") == ["A"]
    await fleet.ask("fix", supersede=True, skipSoak=True, ignoreMaintenance=True)
    await fleet.runs("one", "B")
    await fleet.reaches("fix", "COMPLETED")
    await fleet.push("C")
    await rig.says("web-4", "it is being upgraded")
    await rig.upgrade("one", "1.34.3")
    await fleet.runs("one", "C")


async def test_a_cluster_in_an_upgrade_is_asked_whatever_its_interval(rig, fleet, world):
    front = await rig.add("one", interval="24h")
    await rig.start(stages=[stage("canary")], availableVersions=["1.34.3"])
    await rig.says(PLANE, "its control plane reports 1.33.4")
    front.version = "1.34.3"
    await world.skip(3)
    await fleet.reaches(PLANE, "COMPLETED")


async def fail_a_node_in_mid_soak(rig, fleet, world):
    await rig.add("one", version="1.34.3", interval="24h")
    await rig.node("one", "a", "1.33.4")
    await rig.start(stages=SOAKING[:1])
    await rig.ask("nodes", "1.34.3", "TYPE_NODE_POOL")
    await rig.told("one", "1.34.3", "1.34.3")
    await rig.node("one", "a", "1.34.3")
    await rig.look("one")
    await fleet.waits("nodes", "Soak")
    await world.skip(1800)
    await rig.node("one", "a", "1.34.3", ready=False)


async def state_and_soak_breaks(fleet):
    status = await fleet.rollout("nodes", lambda s: s["stages"][0]["state"] != "SOAKING")
    return status["state"], status["stages"][0].get("soakBreaks")


async def test_the_confirmation_of_an_upgrade_asks_the_nodes_bypassing_the_cache(rig, fleet, world):
    await fail_a_node_in_mid_soak(rig, fleet, world)
    await world.skip(1801)
    assert await state_and_soak_breaks(fleet) == ("RUNNING", 1)


async def test_a_confirmation_that_cannot_list_the_nodes_is_made_again(rig, fleet, world):
    await fail_a_node_in_mid_soak(rig, fleet, world)
    rig.fronts["one"].refused["/api/v1/nodes"] = 500
    await world.skip(1801)
    rig.fronts["one"].refused.clear()
    await world.skip(5)
    assert await state_and_soak_breaks(fleet) == ("RUNNING", 1)


@pytest.mark.parametrize("loss", [Unreachable("the hub is away"), Deferred()], ids=repr)
async def test_a_confirmation_whose_finding_is_not_saved_confirms_nothing(
    rig, fleet, world, monkeypatch, loss
):
    await fail_a_node_in_mid_soak(rig, fleet, world)
    losses = [loss]

    async def lossy(hub, obj, status):
        if obj["kind"] == "Cluster" and losses:
            raise losses.pop()
        return await save_status(hub, obj, status)

    monkeypatch.setattr("sealane.runtime.context.save_status", lossy)
    await world.skip(1801)
    await world.skip(5)
    assert (await state_and_soak_breaks(fleet), losses) == (("RUNNING", 1), [])


async def test_an_upgrade_waits_for_a_release(rig, fleet, world):
    await rig.add("one")
    await rig.start(release())
    await fleet.reaches(1, "COMPLETED")
    await fleet.commit({"web/all.yaml": json.dumps(deployment("slow"))})
    await world.wait("manifestset/web-one", lambda o: "slow" in str(o["status"]), timeout=20)
    await rig.offer("1.34.3")
    await rig.says(PLANE, "ManifestSet/web-one is taking a release")
    assert await rig.record("one") == ("1.33.4", "1.33.4")


async def test_a_user_starts_an_upgrade_or_is_told_why_not(rig, fleet, world):
    await rig.add("one")
    await rig.node("one", "a", "1.33.4")
    await rig.start(availableVersions=["1.34.2", "1.34.3"], autoUpgradeConfig=scope())
    refused = {
        "nonsense": ("newest", "'newest' is not a Kubernetes version"),
        "down": ("1.32.1", "would be a downgrade"),
        "leap": ("1.35.0", "cannot skip a minor"),
    }
    for name, (version, words) in refused.items():
        await rig.ask(name, version)
        assert (await rig.says(name, words))["state"] == "FAILED"
    await rig.ask("early", "1.34", "TYPE_NODE_POOL")
    await rig.says("early", "no control plane has reached 1.34.3")
    assert await rig.records() == [("1.33.4", "1.33.4")]

    await rig.ask(NODES, "1.34")  # The name that the next automatic one would have.
    await rig.upgrade("one", "1.34.3")
    await fleet.reaches(NODES, "COMPLETED")
    assert await rig.records() == [("1.34.3", "1.33.4")]
    await world.edit("rolloutsequence/main", autoUpgradeConfig=None)
    await rig.told("one", "1.34.3", "1.34.3")
