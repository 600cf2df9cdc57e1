from tests.support.fleet import sequence, stage


async def test_adopting_a_cluster_changes_nothing_and_an_upgrade_goes_to_the_canary(fleet, world):
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    await fleet.push("A")
    await fleet.start(sequence(stage("canary"), stage("rest"), availableVersions=["1.34.3"]))
    await world.ready("cluster/two")
    await world.settle()
    assert (await world.get("configmap/two-versions"))["data"] == {
        "controlPlane": "1.34.3",
        "nodes": "1.34.3",
    }
    assert await fleet.rollouts() == []

    await world.edit("rolloutsequence/main", availableVersions=["1.34.3", "1.35.1"])
    status = await fleet.rollout("main-control-plane-1", lambda s: "reports" in s["message"])
    assert "its control plane reports 1.34.3, not 1.35.1" in status["message"]
    assert (await world.get("configmap/one-versions"))["data"]["controlPlane"] == "1.35.1"
    assert (await world.get("configmap/two-versions"))["data"]["controlPlane"] == "1.34.3"
