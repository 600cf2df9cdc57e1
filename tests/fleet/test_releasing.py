from tests.support.fleet import BROKEN, release, sequence, stage
from tests.support.world import condition


async def two_stages(fleet, *objects, soak="1h", **spec):
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    await fleet.push("A")
    stages = stage("canary", soakDuration=soak), stage("rest")
    await fleet.start(sequence(*stages, **spec), *(objects or [release()]))


async def test_a_change_reaches_the_second_stage_only_after_the_soak(fleet, world):
    await two_stages(fleet)
    status = await fleet.waits(1, "Soak")
    assert (await fleet.version("one"), await fleet.version("two")) == ("A", None)
    assert status["waitingFor"]["until"] > status["stages"][0]["soakStartTime"]

    await world.skip(3601)
    await fleet.reaches(1, "COMPLETED")
    ready = await world.ready("fleetrelease/web")
    assert await fleet.version("two") == "A"
    assert (ready["status"]["clusters"], ready["status"]["readyClusters"]) == (2, 2)
    child = await world.get("manifestset/web-two")
    assert child["spec"]["pinnedRevision"] == ready["status"]["lastAppliedRevision"]
    assert "ownerReferences" not in child["metadata"]
    assert await world.reasons("rollout/web-1") == [
        *("RolloutStarted", "StageStarted", "SoakStarted", "StageCompleted"),
        *("StageStarted", "StageCompleted", "RolloutCompleted"),
    ]


async def test_a_bad_change_is_stopped_at_the_canary_and_rolled_back(fleet, world):
    await two_stages(fleet, soak="0s", onFailure="Rollback")
    good = (await world.ready("fleetrelease/web"))["status"]["lastAppliedRevision"]

    await fleet.push(BROKEN)
    status = await fleet.rollout(2, lambda s: "endTime" in s.get("rollback", {}))
    assert status["state"] == "FAILED"
    assert "cluster one" in status["message"]
    assert status["rollback"]["message"] == f"rolled back to {good}"
    for name in ("web-one", "web-two"):
        assert (await world.ready(f"manifestset/{name}"))["spec"]["pinnedRevision"] == good
    stalled = await world.in_state("fleetrelease/web", "Stalled", "rolled back")
    assert condition(stalled)["reason"] == "RolloutFailed"

    await fleet.push("C")
    await fleet.reaches(3, "COMPLETED")
    assert await fleet.version("two") == "C"
