"""Upgrades among vendors' rebuilds, virtual Nodes, failed minors, outages and other shards."""

import asyncio

import pytest

from sealane.base.clock import timestamp
from sealane.fleet.upgrades.configmap_writer import ConfigMapWriter
from sealane.runtime.selectors import Selector
from tests.support.fleet import release, sequence, stage
from tests.support.upgrades import open_rig
from tests.support.world import World, condition

PLANE = "main-control-plane-1"


@pytest.fixture
async def rig(fleet):
    async with open_rig(fleet) as rig:
        yield rig


@pytest.mark.parametrize("build", ["1.34.3+k3s", "1.34.3+rke2r"])
async def test_a_vendors_rebuild_is_an_upgrade(rig, fleet, build):
    await rig.add("one", version=f"{build}1")
    await rig.add("plain", version="1.34.3")
    await rig.node("one", "a", f"{build}1")
    await rig.start(availableVersions=[f"{build}2"])
    await rig.says(PLANE, f"reports {build}1, not {build}2")
    await rig.upgrade("one", f"{build}2")
    await rig.says("main-nodes-2", f"its nodes report {build}1, not {build}2")
    assert await rig.records() == [(f"{build}2",) * 2, ("1.34.3",) * 2]


async def test_virtual_kubelets_and_unselected_nodes_hold_no_upgrade(rig, fleet, world):
    await rig.add("one", nodeSelector="pool in edge")
    await rig.node("one", "real", "1.33.4")
    await rig.node("one", "labelled", "1.19.10", ready=False, type="virtual-kubelet")
    await rig.node("one", "unlabelled", "1.19.10-vk-azure-aci-v1.4.8")
    await rig.node("one", "edge", "1.31.0", pool="edge")
    await rig.start(availableVersions=["1.34.3"])
    hidden = condition(await world.ready("cluster/one"), "NodesHidden")
    assert "spec.nodeSelector: 'pool in edge' is not" in hidden["message"]
    await world.edit("cluster/one", nodeSelector="pool notin (edge)")
    await rig.upgrade("one", "1.34.3")
    assert (await world.get("cluster/one"))["status"]["nodeVersions"] == {"v1.33.4": 1}
    await rig.node("one", "real", "1.34.3")
    await rig.told("one", "1.34.3", "1.34.3")
    await world.edit("cluster/one", nodeSelector=None)
    await rig.look("one")
    counted = (await world.get("cluster/one"))["status"]["nodeVersions"]
    assert counted == {"v1.31.0": 1, "v1.34.3": 1}


async def test_a_patch_of_a_minor_that_never_arrived_is_held_as_a_minor(rig, fleet, world):
    def scope(*types):
        return {"rolloutCreationScope": {"upgradeTypes": [*types]}}

    await rig.add("one")
    await rig.start(stages=[stage("canary", deadline="1h")], availableVersions=["1.34.2"])
    await rig.told("one", "1.34.2")
    await world.skip(3602)
    await fleet.reaches(PLANE, "FAILED")
    await rig.offer("1.33.9", "1.34.2", "1.34.3", autoUpgradeConfig=scope("CONTROL_PLANE_PATCH"))
    assert (await rig.records(), await fleet.rollouts()) == ([("1.34.2", "1.33.4")], [PLANE])

    span = {"start": timestamp(world.clock.now()), "end": "2099-01-01T00:00:00Z"}
    exclusion = span | {"scope": "NO_MINOR_UPGRADES"}
    await world.edit("cluster/one", maintenance={"exclusions": [exclusion]})
    await world.settle()
    await world.edit("rolloutsequence/main", autoUpgradeConfig=None)
    await fleet.waits("main-control-plane-2", "Maintenance")
    assert await rig.records() == [("1.34.2", "1.33.4")]
    await world.edit("cluster/one", maintenance=None)
    await rig.told("one", "1.34.3")


async def test_an_outage_and_a_restart_hold_an_upgrades_soak(rig, fleet, world):
    front = await rig.add("one")
    await rig.start(release(), stages=[stage("canary", soakDuration="1h", deadline="2h")])
    await fleet.soak(1)
    await fleet.reaches(1, "COMPLETED")
    await rig.offer("1.34.3")
    await rig.upgrade("one", "1.34.3")
    await fleet.soak(PLANE, 1800)
    front.down = True
    await rig.look("one")
    await world.skip(3600)
    front.down = False
    await rig.look("one")
    await fleet.waits(PLANE, "Soak")
    await world.stop()
    await world.clock.skip(3600)
    await world.start()
    await world.settle()
    soak = (await fleet.waits(PLANE, "Soak"))["stages"][0]
    assert (soak.get("soakBreaks", 0), soak["uncountedSeconds"] >= 7200) == (0, True)
    await world.skip(1900)
    await fleet.reaches(PLANE, "COMPLETED")


@pytest.fixture
async def shard_b(world):
    other = World(world.client, world.kubeconfig, world.dir / "b")
    other.namespace, other.clock = world.namespace, world.clock
    yield other
    await other.close()


async def start_shards(rig, shard_b, *objects, **spec):
    """The sequence `other` is in a shard of its own."""
    other = sequence(stage("canary"), name="other", **spec)
    other["metadata"]["labels"] = {"shard": "b"}
    await rig.add("one")
    await rig.fleet.push("A")
    await rig.world.apply(sequence(stage("canary"), **spec), other)
    await rig.fleet.start(*objects, selector=Selector.parse("shard!=b"))
    await shard_b.start(selector=Selector.parse("shard=b"))


async def test_of_two_sequences_in_different_shards_one_wins(rig, fleet, world, shard_b):
    await start_shards(rig, shard_b, availableVersions=["1.34.3"])
    await rig.upgrade("one", "1.34.3")
    await fleet.reaches(PLANE, "COMPLETED")
    assert await rig.blocked("RolloutSequence main", "other") == "ClusterClaimedTwice"
    assert await fleet.rollouts() == [PLANE]
    assert not condition(await world.get("rolloutsequence/main"), "UpgradesBlocked")


async def test_a_release_yields_to_an_upgrade_that_another_shard_starts_in_the_same_instant(
    rig, fleet, world, shard_b, monkeypatch
):
    await start_shards(rig, shard_b, release())
    await fleet.reaches(1, "COMPLETED")
    await world.skip(32)
    decided, go, claim = asyncio.Event(), asyncio.Event(), ConfigMapWriter.claim

    async def late(*arguments):
        decided.set()
        await go.wait()
        await claim(*arguments)

    monkeypatch.setattr(ConfigMapWriter, "claim", late)
    await fleet.push("B")
    await decided.wait()
    await world.edit("rolloutsequence/other", availableVersions=["1.34.3"])
    await rig.told("one", "1.34.3")
    go.set()
    await rig.says("web-2", "it is being upgraded")
    assert await fleet.versions("one") == ["A"]

    await rig.upgrade("one", "1.34.3")
    await fleet.runs("one", "B")
    await world.edit("rolloutsequence/other", availableVersions=["1.34.4"])
    await rig.says("other-control-plane-2", "RolloutSequence/main is taking a release")
    await world.skip(32)
    await rig.told("one", "1.34.4")
