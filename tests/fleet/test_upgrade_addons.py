"""Add-ons inside an upgrade: the control plane, then the add-ons, and then the nodes."""

import json

import pytest

from sealane.service.rollouts.create import StartOptions
from sealane.service.rollouts.select import read_selection
from sealane.service.rollouts.simulate import forecast_selection
from tests.support.fleet import BROKEN, release, stage
from tests.support.manifests import config_map
from tests.support.upgrades import open_rig

PLANE, NODES = "main-control-plane-1", "main-nodes-2"


@pytest.fixture
async def rig(fleet):
    async with open_rig(fleet) as rig:
        yield rig


def addon(name="proxy", **folders):
    """`v33="a"` reads the folder `a` on Kubernetes 1.33."""
    return {"name": name, "values": {f"1.{k[1:]}": {"dir": v} for k, v in folders.items()}}


async def push(fleet, name="proxy", **contents):
    def text(version):
        return version if version == BROKEN else json.dumps(config_map(name, version=version))

    await fleet.commit({f"{name}/{k}/all.yaml": text(v) for k, v in contents.items()})


def following(name="proxy", **spec):
    return release(name, template={"path": name + "/${cluster.values.dir}"}, **spec)


async def planned(world):
    selection = await read_selection(world.client, world.namespace, "main")
    now = world.clock.now().timestamp()
    found = await forecast_selection(world.client, selection, StartOptions(), now)
    return [(step.rollout, *step.clusters, *step.addons) for step in found.steps], found.ends


async def test_each_cluster_takes_the_control_plane_then_addons_then_nodes(rig, fleet, world):
    await rig.add("one")
    await rig.add("two", "rest")
    await rig.node("one", "a", "1.33.4")
    await push(fleet, old="33", new="34")
    await rig.start(following(), addons=[addon(v33="old")])
    await fleet.reaches(1, "COMPLETED", "proxy")

    await rig.offer("1.34.3")
    wait = (await rig.says(PLANE, "add-on proxy has no values for 1.34"))["waitingFor"]
    assert (wait["reason"], wait["needsPerson"]) == ("Addons", True)
    assert await rig.records("one") == [("1.33.4", "1.33.4")]
    steps, ends = await planned(world)
    assert (steps, ends[PLANE].waiting_for.reason) == ([], "Addons")

    await world.edit("rolloutsequence/main", addons=[addon(v33="old", v34="new")])
    await rig.told("one", "1.34.3")
    assert await fleet.versions(folder="proxy") == ["33", "33"]
    steps, ends = await planned(world)
    assert steps == [(PLANE, "two", "proxy"), ("nodes 1.34.3 (new)", "one")]
    assert {each.state for each in ends.values()} == {"COMPLETED"}
    await world.edit("manifestset/proxy-one", suspend=True)
    await rig.upgrade("one", "1.34.3")
    await world.restart()
    await rig.says(PLANE, "add-on proxy has a suspended child")
    assert await rig.records() == [("1.34.3", "1.33.4"), ("1.33.4", "1.33.4")]

    await world.edit("manifestset/proxy-one", suspend=None)
    await rig.told("one", "1.34.3", "1.34.3")
    await rig.told("two", "1.34.3")
    assert await fleet.versions(folder="proxy") == ["34", "33"]
    await rig.upgrade("two", "1.34.3")
    await fleet.reaches(PLANE, "COMPLETED")
    assert await fleet.versions(folder="proxy") == ["34", "34"]
    assert [each for each in await fleet.rollouts() if "proxy" in each] == ["proxy-1", "proxy-2"]


async def fail_at_34(rig, fleet):
    await rig.add("one")
    await rig.node("one", "a", "1.33.4")
    await push(fleet, old="33", new=BROKEN)
    stages = [stage("canary", deadline="1h")]
    await rig.start(following(), stages=stages, addons=[addon(v33="old")], onFailure="Rollback")
    await fleet.reaches(1, "COMPLETED", "proxy")
    await rig.world.edit("rolloutsequence/main", addons=[addon(v33="old", v34="new")])
    await fleet.reaches(2, "COMPLETED", "proxy")
    await rig.offer("1.34.3")
    await rig.upgrade("one", "1.34.3")
    await rig.says(PLANE, "add-on proxy is not Ready")


async def test_a_failed_addon_holds_the_nodes_until_its_fix_arrives(rig, fleet, world):
    await fail_at_34(rig, fleet)
    await world.skip(3000)
    assert await rig.records() == [("1.34.3", "1.33.4")]
    await push(fleet, new="34")
    await fleet.reaches(PLANE, "COMPLETED")
    await rig.told("one", "1.34.3", "1.34.3")
    assert await fleet.versions("one", folder="proxy") == ["34"]


async def test_a_failed_addon_fails_at_the_deadline_and_never_returns_to_the_old_minor(
    rig, fleet, world
):
    await fail_at_34(rig, fleet)
    await world.skip(3602)
    assert "add-on proxy" in (await fleet.reaches(PLANE, "FAILED"))["message"]
    await world.edit("rollout/proxy-2", undo=True)
    undone = await fleet.rollout("proxy-2", lambda s: s.get("rollback", {}).get("endTime"))
    assert undone["rollback"]["incomplete"]
    assert (await world.get("manifestset/proxy-one"))["spec"]["path"] == "proxy/new"
    assert await rig.records() == [("1.34.3", "1.33.4")]


async def test_addons_move_in_the_order_of_depends_on_though_the_window_has_closed(
    rig, fleet, world
):
    await rig.add("one")
    await push(fleet, "cni", old="33", new="34")
    await push(fleet, "dns", old="33", new="34")
    addons = [addon(name, v33="old", v34="new") for name in ("dns", "cni")]
    releases = following("cni"), following("dns", dependsOn=[{"name": "cni"}])
    stages = [stage("canary", soakDuration="1h")]
    await rig.start(*releases, stages=stages, addons=addons, availableVersions=["1.34.3"])
    await rig.told("one", "1.34.3")  # While both releases are still in their soak.
    closed = {"start": "2020-01-01T00:00:00Z", "end": "2099-01-01T00:00:00Z"}
    await world.edit("cluster/one", maintenance={"exclusions": [closed]})
    await world.edit("fleetrelease/cni", suspend=True)
    await rig.upgrade("one", "1.34.3")
    await rig.says(PLANE, "add-on cni is suspended")
    assert await fleet.versions("one", folder="dns") == ["33"]
    await world.edit("fleetrelease/cni", suspend=None)
    await fleet.runs("one", "34", "dns")
    assert await fleet.version("one", "cni") == "34"
    for name in (PLANE, "cni-1", "dns-1"):
        await fleet.waits(name, "Soak")
    await world.skip(3700)
    for name in (PLANE, "cni-1", "dns-1"):
        await fleet.reaches(name, "COMPLETED")


async def test_a_key_that_the_next_minor_lacks_is_found_before_the_control_plane_moves(
    rig, fleet, world
):
    await rig.add("one")
    await push(fleet, old="33")
    await rig.start(following(), addons=[addon(v33="old")])
    await fleet.reaches(1, "COMPLETED", "proxy")
    misspelled = {"name": "proxy", "values": {"1.33": {"dir": "old"}, "1.34": {"dri": "new"}}}
    await rig.offer("1.34.3", addons=[misspelled])
    stalled = await world.in_state("fleetrelease/proxy", "Stalled")
    assert "with its values for Kubernetes 1.34" in json.dumps(stalled["status"])
    await fleet.rollout(PLANE, lambda s: s.get("waitingFor", {}).get("needsPerson"))
    assert await rig.records() == [("1.33.4", "1.33.4")]


async def test_an_addon_does_not_wait_for_a_dependency_that_has_left_the_cluster(rig, fleet, world):
    await rig.add("one")
    await push(fleet, "cni", old="33", new="34")
    await push(fleet, "dns", old="33", new="34")
    addons = [addon(name, v33="old", v34="new") for name in ("dns", "cni")]
    releases = following("cni"), following("dns", dependsOn=[{"name": "cni"}])
    await rig.start(*releases, stages=[stage("canary")], addons=addons)
    await fleet.reaches(1, "COMPLETED", "dns")
    elsewhere = {"labelSelector": "resource.labels.stage == 'other'"}
    await world.edit("fleetrelease/cni", clusterSelector=elsewhere)
    await rig.offer("1.34.3")
    await rig.upgrade("one", "1.34.3")
    await fleet.reaches(PLANE, "COMPLETED")
    assert [await fleet.version("one", name) for name in ("cni", "dns")] == ["33", "34"]
