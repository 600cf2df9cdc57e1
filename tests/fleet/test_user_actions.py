"""What users do to rollouts through spec fields, and what status then says."""

from prometheus_client import generate_latest

from tests.support.fleet import release, sequence, stage

GATED = [stage("canary", soakDuration="1h"), stage("rest", requireApproval=True)]


async def test_pause_approval_and_cancel_are_obeyed_and_reported(fleet, world):
    await fleet.begin(GATED)
    await fleet.waits(1, "Soak")
    await world.edit("rollout/web-1", paused=True)
    assert "rollout resume web-1" in (await fleet.reaches(1, "PAUSED"))["message"]
    await world.skip(3601)
    await world.edit("rollout/web-1", paused=False)
    assert "approve web-1 --stage rest" in (await fleet.waits(1, "Approval"))["message"]
    assert await fleet.versions() == ["A", None]

    metrics = generate_latest(world.operator.mgr.metrics.registry).decode()
    who = f'namespace="{world.namespace}",release="web"'
    stands = 'stage="rest",state="RUNNING",waiting_for="Approval"'
    assert f'sealane_rollout_info{{{who},rollout="web-1",{stands}}} 1' in metrics
    assert f'sealane_rollout_steps_total{{{who},step="RolloutPaused"}} 1' in metrics
    assert f'_clusters{{{who},rollout="web-1",stage="canary",state="done"}} 1' in metrics

    await world.edit("rollout/web-1", approvedStages=["rest"])
    await fleet.reaches(1, "COMPLETED")
    assert await world.reasons("rollout/web-1") == [
        *("RolloutStarted", "StageStarted", "SoakStarted", "RolloutPaused", "RolloutResumed"),
        *("StageCompleted", "ApprovalNeeded", "StageStarted", "StageCompleted"),
        "RolloutCompleted",
    ]

    await fleet.push("B")
    await fleet.waits(2, "Soak")
    await world.edit("rollout/web-2", completedStages=["canary"])
    await fleet.waits(2, "Approval")
    await world.edit("rollout/web-2", cancelled=True)
    await world.in_state("fleetrelease/web", "Stalled", "cancelled by a user")
    assert await fleet.versions() == ["B", "A"]
    assert await fleet.rollouts() == ["web-1", "web-2"]


async def test_a_users_rollout_takes_a_revision_and_clusters_and_can_hurry(fleet, world):
    await fleet.begin([stage("canary", soakDuration="1h"), stage("rest")])
    old = (await world.wait("rollout/web-1", bool))["spec"]["frozen"]["revision"]
    await fleet.push("B")
    await fleet.waits(2, "EarlierRollout")
    await fleet.ask("urgent", supersede=True, skipSoak=True, reason="an outage")
    await fleet.reaches("urgent", "COMPLETED")
    assert await fleet.versions() == ["B", "B"]
    assert (await fleet.reaches(1, "CANCELLED"))["message"] == "superseded by urgent"
    assert "an outage" in (await world.events("rollout/urgent"))[0]["message"]

    # Its name is the one that the next commit's Rollout would have had.
    await fleet.ask("web-5", revision=old, clusters=["two"])
    await fleet.reaches(5, "COMPLETED")
    assert await fleet.versions() == ["B", "A"]
    await fleet.ask("typo", clusters=["too"])
    assert "is not for too" in (await fleet.reaches("typo", "FAILED"))["message"]
    await fleet.push("C")
    await fleet.waits(6, "Soak")
    assert "Conflict" not in str(await world.events("fleetrelease/web"))


async def test_a_rollout_that_cannot_begin_says_why_and_can_be_cancelled(fleet, world):
    await fleet.push("A")
    await fleet.start(release())
    await fleet.ask("stray", release="nothing")
    await fleet.ask("early")
    assert "no FleetRelease nothing" in (await fleet.waits("stray", "Release"))["message"]
    assert "no RolloutSequence main" in (await fleet.waits("early", "Sequence"))["message"]
    await world.edit("rollout/early", cancelled=True)
    await fleet.reaches("early", "CANCELLED")


async def test_editing_the_stages_starts_a_rollout_again_but_editing_a_gate_does_not(fleet, world):
    await fleet.begin(GATED)
    await fleet.waits(1, "Soak")
    await world.apply(sequence(stage("canary", soakDuration="2h"), GATED[1]))
    await world.settle()
    assert await fleet.rollouts() == ["web-1"]

    await world.apply(sequence(stage("rest", soakDuration="1h"), stage("canary")))
    assert (await fleet.reaches(1, "CANCELLED"))["stateReason"] == "SequenceChanged"
    await fleet.waits(2, "Soak", "rest")


async def test_a_dependent_follows_its_dependency_and_is_never_stuck_behind_it(fleet, world):
    await fleet.push("A", folder="db")
    gate = {"name": "gate", "fleetProjects": ["prod"], "requireApproval": True}
    db = release("db", sequenceRef={"name": "slow"})
    web = release(dependsOn=[{"name": "typo"}])
    await fleet.begin([stage("canary")], sequence(gate, name="slow"), db, web)
    assert "correct spec.dependsOn" in (await fleet.waits(1, "Dependency"))["message"]

    await world.edit("fleetrelease/web", dependsOn=[{"name": "db"}])
    assert "db has no child" in (await fleet.waits(2, "Dependency"))["message"]
    await world.edit("rollout/db-1", approvedStages=["gate"])
    await fleet.reaches(2, "COMPLETED")
    child = await world.get("manifestset/web-one")
    assert child["spec"]["dependsOn"] == [{"kind": "ManifestSet", "name": "db-one"}]

    await fleet.push("B", folder="db")
    await fleet.push("B")
    assert "yet to bring it rollout 2" in (await fleet.waits(3, "Dependency"))["message"]
    await world.edit("rollout/db-2", cancelled=True)
    await fleet.rollout(3, lambda s: s["waitingFor"].get("needsPerson"))
    await fleet.push("C")
    await fleet.runs("one", "C")

    await world.edit("fleetrelease/db", dependsOn=[{"name": "web"}])
    await world.in_state("fleetrelease/web", "Stalled", "web -> db -> web")
