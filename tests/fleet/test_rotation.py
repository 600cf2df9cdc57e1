"""A Secret's rotation reaches the fleet, and brings no rejected change with it."""

import pytest

from tests.support.fleet import BROKEN, release, sequence, stage
from tests.support.world import condition

READS = {"substituteFrom": [{"kind": "Secret", "name": "db"}]}
AT_ONCE = [stage("canary"), stage("rest")]
GATED = [stage("canary"), stage("rest", requireApproval=True)]


async def begin(fleet, **spec):
    await fleet.world.secret("db", KEY="1")
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    await fleet.push("A${KEY}")
    await fleet.start(sequence(*AT_ONCE, onFailure="Rollback"), release(template=READS, **spec))
    await fleet.reaches(1, "COMPLETED")


async def rolled_back(fleet, number):
    await fleet.rollout(number, lambda s: "endTime" in s.get("rollback", {}))


@pytest.mark.long
async def test_a_rotation_after_an_undo_leaves_the_undone_change_away(fleet, world):
    await begin(fleet, historyLimit=0)
    await world.apply(sequence(*GATED))
    await fleet.push("B${KEY}")
    await fleet.waits(2, "Approval")
    await world.secret("db", KEY="2")
    await fleet.waits(3, "EarlierRollout", "rest")
    await world.edit("rollout/web-2", undo=True)
    await fleet.waits(4, "Approval")
    assert await fleet.versions() == ["A2", "A1"]
    await world.apply(sequence(*AT_ONCE))
    await fleet.reaches(4, "COMPLETED")

    await world.restart()
    await fleet.commit({"README": "unrelated"})
    await world.secret("db", KEY="3")
    await fleet.reaches(5, "COMPLETED")
    assert await fleet.versions() == ["A3", "A3"]
    assert await fleet.rollouts() == ["web-2", "web-5"]
    assert condition(await world.get("fleetrelease/web"), "DiffersFromGit")["reason"] == "Undone"

    await fleet.push("A${KEY}")
    await world.wait("fleetrelease/web", lambda obj: not condition(obj, "DiffersFromGit"))
    await fleet.push("B${KEY}")
    await fleet.runs("two", "B3")


async def test_a_rotation_keeps_a_hotfix_on_one_cluster_and_stops_when_undone(fleet, world):
    await begin(fleet)
    fleet.repo.git("checkout", "-b", "hotfix")
    text = (world.dir / "fleet/web/all.yaml").read_text().replace("A${", "H${")
    fix = fleet.repo.commit({"web/all.yaml": text})
    fleet.repo.git("checkout", "main")
    await fleet.ask("hotfix", revision=fix, clusters=["two"])
    await fleet.reaches("hotfix", "COMPLETED")

    await world.secret("db", KEY="2")
    await fleet.reaches(4, "COMPLETED")
    assert await fleet.versions() == ["A2", "H2"]

    await world.apply(sequence(stage("canary", requireApproval=True), stage("rest")))
    await world.secret("db", KEY="3")
    await fleet.waits(5, "Approval")
    assert await fleet.versions() == ["A2", "H2"]
    await world.edit("rollout/web-5", cancelled=True)
    await fleet.reaches(6, "CANCELLED")
    assert await fleet.versions() == ["A2", "H2"]
    assert "web-7" not in await fleet.rollouts()


async def test_after_a_failure_only_a_secret_that_may_be_the_fix_tries_again(fleet, world):
    await begin(fleet)
    await fleet.push(BROKEN)
    await rolled_back(fleet, 2)
    await world.secret("db", KEY="2")
    await fleet.reaches(3, "COMPLETED")
    assert await fleet.versions() == ["A2", "A2"]

    refused = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '${NAME:=NO NAME}'}, data: "
    await fleet.commit({"web/all.yaml": refused + "{version: 'B${KEY}'}}"})
    await rolled_back(fleet, 4)
    await world.secret("db", KEY="2", NAME="web")
    await fleet.reaches(5, "COMPLETED")
    assert await fleet.versions() == ["B2", "B2"]


async def test_a_deleted_original_changes_no_cluster_and_an_undo_still_works(fleet, world):
    await begin(fleet)
    await world.secret("db", KEY="2")
    await fleet.reaches(2, "COMPLETED")
    await world.delete("secret/db")
    await world.in_state("fleetrelease/web", "Waiting", "there is no Secret db")
    assert await fleet.versions() == ["A2", "A2"]
    await world.edit("rollout/web-2", undo=True)
    await rolled_back(fleet, 2)
    await world.secret("db", KEY="2")
    assert await fleet.versions() == ["A1", "A1"]
    assert await fleet.rollouts() == ["web-1", "web-2"]

    await world.secret("db", KEY="3")
    await fleet.reaches(3, "COMPLETED")
    assert await fleet.versions() == ["A3", "A3"]
    assert condition(await world.ready("fleetrelease/web"), "DiffersFromGit") is None
