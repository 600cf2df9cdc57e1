"""Something ordinary happens when an upgrade has stood for longer than its deadline."""

import json

import pytest

from sealane.base.errors import Deferred
from sealane.fleet.index import FleetIndex
from sealane.fleet.sequences.observe import observe
from sealane.kinds.manifests.engine import ManifestEngine
from sealane.service.rollouts.simulate import forecast
from sealane.service.rollouts.simulate_upgrades import SimulatedUpgrades
from tests.support.fleet import BROKEN, stage
from tests.support.manifests import manifest
from tests.support.upgrades import manifest_set, open_rig

PLANE = "main-control-plane-1"
LONG = [stage("canary", soakDuration="24h", deadline="1h")]
MAKER = {"kind": "ManifestSet", "name": "maker"}
REFUSED = manifest("ConfigMap", "a", "v1") | {"metadata": {"name": "a", "namespace": "missing"}}


@pytest.fixture
async def rig(fleet):
    async with open_rig(fleet) as rig:
        yield rig


async def standing(world, name):
    await world.settle()
    status = (await world.get(f"rollout/{name}"))["status"]
    return status.get("waitingFor", {}).get("reason") or status["state"]


async def soak_nodes_for_two_hours(rig, fleet, world):
    front = await rig.add("one", version="1.34.3", interval="48h")
    await rig.node("one", "a", "1.33.4")
    await rig.start(stages=LONG)
    await rig.ask("nodes", "1.34.3", "TYPE_NODE_POOL")
    await rig.told("one", "1.34.3", "1.34.3")
    await rig.node("one", "a", "1.34.3")
    await rig.look("one")
    await fleet.soak("nodes", 7200)
    return front


async def test_a_node_of_the_old_version_has_the_whole_deadline(rig, fleet, world):
    await soak_nodes_for_two_hours(rig, fleet, world)
    await rig.node("one", "b", "1.33.4")
    await rig.look("one")
    await world.skip(3000)
    assert await standing(world, "nodes") == "Cluster"
    await world.skip(602)
    assert await standing(world, "nodes") == "FAILED"


async def test_a_forecast_takes_a_node_of_the_old_version_to_pass(rig, fleet, world):
    await soak_nodes_for_two_hours(rig, fleet, world)
    await rig.node("one", "b", "1.33.4")
    await rig.look("one")
    names = ("rolloutsequence/main", "rollout/nodes", "cluster/one", "configmap/one-versions")
    objects = [await world.get(name) for name in names]
    views, sequence, now = FleetIndex(objects), objects[0], world.clock.now().timestamp()
    found = forecast(
        observe(views, sequence, now).fleet, now, SimulatedUpgrades.of(views, sequence, [], now)
    )
    assert found.ends["nodes"].state == "COMPLETED"


async def test_a_patch_may_take_the_server_away_from_soaking_nodes(rig, fleet, world):
    front = await soak_nodes_for_two_hours(rig, fleet, world)
    await rig.ask("patch", "1.34.4")
    await rig.told("one", "1.34.4")
    front.down = True
    await rig.look("one")
    await rig.says("patch", "its API server is unreachable")
    assert await standing(world, "nodes") == "Cluster"


async def test_a_node_that_has_recovered_is_seen_whatever_the_interval(rig, fleet, world):
    await soak_nodes_for_two_hours(rig, fleet, world)
    await rig.node("one", "a", "1.34.3", ready=False)
    await rig.look("one")
    assert await standing(world, "nodes") == "Cluster"
    await rig.node("one", "a", "1.34.3")
    await world.skip(61)
    assert await standing(world, "nodes") == "Soak"


@pytest.mark.parametrize(("age", "then"), [("9m59s", "COMPLETED"), ("10m", "Soak")])
async def test_a_node_that_is_joining_only_delays_the_end_of_a_soak(rig, fleet, world, age, then):
    front = await soak_nodes_for_two_hours(rig, fleet, world)
    front.ages["b"] = "20s"
    await rig.node("one", "b", "1.34.3", ready=False)
    await world.skip(22 * 3600 + 2)
    assert await standing(world, "nodes") == "Confirmation"
    await rig.says("nodes", "-b is not Ready")
    front.ages["b"] = age
    await world.skip(61)
    await rig.node("one", "b", "1.34.3")
    await world.skip(61)
    assert await standing(world, "nodes") == then


async def test_an_app_that_failed_long_before_has_the_whole_deadline(rig, fleet, world):
    await rig.add("one")
    await rig.add("there", "rest", version="1.34.3")
    app = manifest_set("app", clusterRef={"name": "there"})
    stages = [stage("canary"), stage("rest", deadline="1h", requireApproval=True)]
    await rig.start(app, stages=stages, availableVersions=["1.34.3"])
    await fleet.push(BROKEN)
    await world.in_state("manifestset/app", "Stalled")
    await rig.upgrade("one", "1.34.3")
    await fleet.waits(PLANE, "Approval")
    await world.skip(7200)
    await world.edit(f"rollout/{PLANE}", approvedStages=["rest"])
    assert await standing(world, PLANE) == "Cluster"
    await world.skip(3602)
    assert await standing(world, PLANE) == "FAILED"


async def test_the_retries_of_an_app_do_not_put_off_the_deadline(rig, fleet, world):
    await rig.add("one")
    app = manifest_set("app", clusterRef={"name": "one"})
    await rig.start(app, stages=LONG, availableVersions=["1.34.3"])
    await rig.upgrade("one", "1.34.3")
    await fleet.waits(PLANE, "Soak")
    await fleet.commit({"web/all.yaml": json.dumps(REFUSED)})
    await world.in_state("manifestset/app", "Failed")
    await world.skip(3000)
    assert await standing(world, PLANE) == "Cluster"
    await world.skip(602)
    assert await standing(world, PLANE) == "FAILED"


async def test_the_deadline_stands_still_while_the_provisioner_waits(rig, fleet, world):
    front = await rig.add("one", provisionedBy=MAKER)
    await rig.start(manifest_set("maker"), stages=LONG, availableVersions=["1.34.3"])
    await rig.told("one", "1.34.3")
    await world.skip(1000)
    await world.edit("manifestset/maker", suspend=True)
    await world.skip(7200)
    await world.restart()
    await world.edit("manifestset/maker", suspend=False)
    await world.ready("manifestset/maker")
    assert await standing(world, PLANE) == "Cluster"
    front.down = True
    await rig.look("one")
    await world.skip(2000)
    assert (await rig.says(PLANE, "its API server is unreachable"))["state"] == "RUNNING"
    await world.skip(602)
    await fleet.reaches(PLANE, "FAILED")


async def test_a_cluster_that_arrived_while_the_operator_was_away_is_not_late(rig, world):
    front = await rig.add("one")
    await rig.start(stages=LONG, availableVersions=["1.34.3"])
    await rig.told("one", "1.34.3")
    await world.stop()
    front.version = "1.34.3"
    await world.clock.skip(7200)
    await world.start()
    assert await standing(world, PLANE) == "Soak"


async def test_an_upgrade_that_is_started_again_has_a_new_deadline(rig, fleet, world):
    front = await rig.add("one", interval="48h")
    await rig.start(stages=LONG, availableVersions=["1.34.3"])
    await rig.told("one", "1.34.3")
    await world.skip(3602)
    await fleet.reaches(PLANE, "FAILED")
    await rig.ask("again", "1.34.3")
    await rig.says("again", "reports 1.33.4")
    assert await standing(world, "again") == "Cluster"
    front.version = "1.34.3"
    await world.skip(3)
    await fleet.waits("again", "Soak")


async def test_a_confirmation_that_cannot_read_the_version_confirms_nothing(rig, fleet, world):
    front = await rig.add("one", interval="48h")
    await rig.start(stages=LONG, availableVersions=["1.34.3"])
    await rig.upgrade("one", "1.34.3")
    front.version, front.refused["/version"] = "1.33.4", 500
    await fleet.soak(PLANE, 24 * 3600 + 2)
    assert await standing(world, PLANE) != "COMPLETED"
    front.refused.clear()
    await world.skip(5)
    await rig.says(PLANE, "its control plane reports 1.33.4")


async def soak_with_an_app(rig, fleet, world):
    await rig.add("one")
    await rig.start(stages=LONG, availableVersions=["1.34.3"])
    report = await fleet.workload("one")
    await world.apply(manifest_set("app", clusterRef={"name": "one"}))
    await report(1)
    await world.ready("manifestset/app")
    await rig.upgrade("one", "1.34.3")
    await fleet.soak(PLANE, 7200)
    return report


async def test_an_app_that_stops_being_ready_starts_the_soak_again(rig, fleet, world):
    report = await soak_with_an_app(rig, fleet, world)
    await report(0)
    await rig.says(PLANE, "ManifestSet/app")
    await report(1)
    assert (await fleet.waits(PLANE, "Soak"))["stages"][0]["soakBreaks"] == 1


async def test_the_confirmation_takes_in_the_apps(rig, fleet, world, monkeypatch):
    async def put_off(*arguments):
        raise Deferred

    report = await soak_with_an_app(rig, fleet, world)
    await world.stop()
    await report(0)
    with monkeypatch.context() as patch:
        patch.setattr(ManifestEngine, "health", put_off)
        await world.start()
        await fleet.soak(PLANE, 23 * 3600)
        assert await standing(world, PLANE) == "Confirmation"
    await world.clock.skip(5)
    await fleet.waits(PLANE, "Cluster")


async def test_a_cluster_that_loses_all_its_nodes_fails_at_the_deadline(rig, fleet, world):
    await soak_nodes_for_two_hours(rig, fleet, world)
    rig.fronts["one"].label = "none"
    await rig.look("one")
    await world.skip(3000)
    assert await standing(world, "nodes") == "Cluster"
    await world.skip(602)
    assert "it has no Nodes" in (await fleet.reaches("nodes", "FAILED"))["message"]
