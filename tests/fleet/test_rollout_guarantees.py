"""What must hold of every rollout. A, B and C are successive revisions."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from sealane.base.errors import Deferred
from sealane.reconciler.reconcile import Reconciler
from sealane.runtime.selectors import Selector
from tests.support.fleet import BROKEN, release, sequence, stage
from tests.support.manifests import Live, config_map, deployment
from tests.support.members import Relay
from tests.support.waiting import until
from tests.support.world import condition

AT_ONCE = [stage("canary"), stage("rest")]
SOAKED = [stage("canary", soakDuration="1h"), stage("rest")]


def given(world, child):
    """The numbers of the rollouts that a child was ever written from, in order."""
    versions = (o["metadata"] for o in world.seen if o["metadata"]["name"] == child)
    numbers = [int(each["annotations"]["sealane.dev/rollout"]) for each in versions]
    return [n for n, before in zip(numbers, [0, *numbers], strict=False) if n != before]


async def test_ready_from_a_does_not_count_for_b(fleet, world):
    await fleet.begin(AT_ONCE)
    await fleet.reaches(1, "COMPLETED")
    # With a label of another shard, the canary's child keeps the status that it has.
    await world.patch("manifestset/web-one", {"metadata": {"labels": {"asleep": "yes"}}})
    await world.restart(selector=Selector.parse("!asleep"))

    await fleet.push("B")
    await fleet.waits(2, "Cluster", "canary")
    assert await fleet.versions() == ["A", "A"]
    assert condition(await world.get("manifestset/web-one"))["status"] == "True"
    assert given(world, "web-two") == [1]

    await world.patch("manifestset/web-one", {"metadata": {"labels": {"asleep": None}}})
    await fleet.runs("two", "B")


async def test_b_soaks_in_full_and_once_though_ready_never_flips_and_we_restart(fleet, world):
    await fleet.begin(SOAKED, release(template={"watchPaths": ["web/**", "notes"]}))
    await fleet.soak(1)
    await fleet.reaches(1, "COMPLETED")
    await fleet.commit({"notes": "B applies just what A did"})
    began = (await fleet.waits(2, "Soak"))["stages"][0]["soakStartTime"]

    await world.skip(1800)
    await world.restart()
    await world.settle()
    await fleet.waits(2, "Soak")
    await world.skip(1600)
    assert given(world, "web-two") == [1]
    await world.skip(260)
    canary = (await fleet.reaches(2, "COMPLETED"))["stages"][0]
    assert (canary["soakStartTime"], canary.get("soakBreaks", 0)) == (began, 0)
    assert given(world, "web-two") == [1, 2]


async def test_revisions_pipeline_and_never_overtake(fleet, world):
    await fleet.begin([stage("canary"), stage("rest", requireApproval=True)])
    await fleet.waits(1, "Approval")
    await fleet.push("B")
    await fleet.waits(2, "EarlierRollout", "rest")
    await world.edit("rollout/web-2", approvedStages=["rest"])
    assert await fleet.versions() == ["B", None]

    await world.edit("rollout/web-1", approvedStages=["rest"])
    await fleet.reaches(2, "COMPLETED")
    assert given(world, "web-two") == [1, 2]
    assert (await fleet.reaches(1, "COMPLETED"))["stages"][1]["done"] == 1


async def test_commits_faster_than_the_soak_starve_no_stage(fleet, world):
    await fleet.begin(SOAKED)
    await fleet.waits(1, "Soak")
    for number, version in ((2, "B"), (3, "C")):
        await fleet.push(version)
        await fleet.waits(number, "EarlierRollout")
    assert await fleet.versions() == ["A", None]
    assert (await fleet.reaches(2, "CANCELLED"))["message"] == "superseded by web-3"

    await world.skip(3601)
    await fleet.waits(3, "Soak")
    await fleet.push("D")
    assert await fleet.versions() == ["C", "A"]
    await world.skip(3601)
    await fleet.waits(4, "Soak")
    assert await fleet.versions() == ["D", "C"]


async def test_a_fix_goes_at_once_and_what_failed_goes_no_further(fleet, world):
    await fleet.begin(AT_ONCE)
    await fleet.reaches(1, "COMPLETED")
    await fleet.push(BROKEN)
    assert "rollback" not in await fleet.reaches(2, "FAILED")
    await world.in_state("fleetrelease/web", "Stalled", "push a fix")

    await fleet.push("C")
    await fleet.reaches(3, "COMPLETED")
    assert (given(world, "web-one"), given(world, "web-two")) == ([1, 2, 3], [1, 3])


async def test_nothing_follows_a_canary_whose_workload_dies_in_the_soak(fleet, world):
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    app, live = deployment("app"), Live(world.client, fleet.namespace("one"))
    await fleet.commit({"web/all.yaml": json.dumps(app)})
    await fleet.start(sequence(*SOAKED), release())

    async def report(ready):
        counts = dict.fromkeys(("readyReplicas", "availableReplicas"), ready)
        conditions = [
            {"type": "Available", "status": str(bool(ready))},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ]
        status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1} | counts
        await live.patch(app, {"status": status | {"conditions": conditions}}, subresource="status")

    await until(lambda: live.get(app))
    await report(1)
    await fleet.waits(1, "Soak")
    await report(0)
    await fleet.rollout(1, lambda s: s["stages"][0]["state"] != "SOAKING")
    await world.clock.skip(3601)
    assert "cluster one" in (await fleet.reaches(1, "FAILED"))["message"]
    assert await world.get("manifestset/web-two") is None


async def test_a_canary_that_goes_away_just_before_its_soak_ends_promotes_nothing(
    fleet, world, plane
):
    async with Relay(plane) as relay:
        await fleet.join("one", "canary", via=relay, interval="24h")
        await fleet.begin(SOAKED, clusters={"two": "rest"})
        await fleet.waits(1, "Soak")
        await world.skip(3500)
        relay.cut()
        await world.skip(101)
        await fleet.waits(1, "Cluster")
        await world.skip(3601)
        assert "cluster one" in (await fleet.reaches(1, "FAILED"))["message"]
        assert await world.get("manifestset/web-two") is None


async def test_a_confirmation_that_the_child_puts_off_confirms_nothing(fleet, world, monkeypatch):
    await fleet.begin(SOAKED)
    await fleet.waits(1, "Soak")
    await world.settle()

    async def put_off(*arguments):
        raise Deferred

    with monkeypatch.context() as patch:
        patch.setattr(Reconciler, "reconcile", put_off)
        await world.skip(3601)
        assert await world.get("manifestset/web-two") is None
    await world.skip(5)
    await fleet.reaches(1, "COMPLETED")


async def test_an_unreachable_cluster_fails_at_the_deadline_and_catches_up(fleet, world, plane):
    async with Relay(plane) as relay:
        await fleet.join("far", "all", via=relay)
        await fleet.begin([stage("all")], clusters=dict.fromkeys("abcd", "all"))
        await fleet.reaches(1, "COMPLETED")
        relay.cut()
        await world.request("cluster/far")
        await world.wait("cluster/far", lambda o: not o["status"]["reachable"])

        await fleet.push("B")
        await fleet.waits(2, "Cluster")
        await world.skip(3601)
        assert "cluster far" in (await fleet.reaches(2, "FAILED"))["message"]
        assert await fleet.versions("a", "far") == ["A", "A"]

        await world.apply(sequence(stage("all", maxFailures=1)))
        await fleet.ask("again")
        assert (await fleet.reaches("again", "COMPLETED"))["stages"][0]["failed"] == 1
        assert await fleet.versions(*"abcd", "far") == [*"BBBB", "A"]
        await world.in_state("fleetrelease/web", "Failed", "cluster far")

        relay.mend()
        await world.request("cluster/far")
        await fleet.runs("far", "B")
        await world.ready("fleetrelease/web")


async def test_clusters_join_and_leave_in_mid_rollout(fleet, world):
    await fleet.begin(SOAKED)
    await fleet.soak(1)
    await fleet.reaches(1, "COMPLETED")
    await fleet.push("B")
    await fleet.waits(2, "Soak")

    await fleet.join("early", "canary")
    await fleet.join("late", "rest")
    await fleet.runs("early", "B")
    await fleet.runs("late", "A")
    await fleet.relabel("two", stage="gone")
    await world.skip(3601)
    await fleet.reaches(2, "COMPLETED")
    assert await fleet.versions("late", "two") == ["B", "A"]
    assert await fleet.rollouts() == ["web-1", "web-2"]


async def test_an_undo_outlasts_a_restart_until_there_is_a_new_commit(fleet, world):
    await fleet.begin(AT_ONCE)
    await fleet.reaches(1, "COMPLETED")
    await fleet.push("B")
    await fleet.reaches(2, "COMPLETED")
    del world.seen[:]
    await world.edit("rollout/web-2", undo=True)
    await fleet.rollout(2, lambda s: "endTime" in s.get("rollback", {}))
    undone = [o for o in world.seen if "sealane.dev/undoes" in o["metadata"].get("annotations", {})]
    assert undone[0]["metadata"]["name"] == "web-two"

    await world.restart()
    await world.skip(3600)
    await world.ready("fleetrelease/web")
    assert await fleet.versions() == ["A", "A"]
    assert await fleet.rollouts() == ["web-1", "web-2"]
    await fleet.push("C")
    await fleet.runs("two", "C")


async def test_a_shut_window_opens_unprompted_across_a_change_of_the_clocks(fleet, world):
    # Dublin's clocks go forward at 01:00 UTC on the last Sunday of March.
    last = datetime(world.clock.now().year + 1, 3, 31, 3, tzinfo=ZoneInfo("Europe/Dublin"))
    opening = (last - timedelta(days=last.isoweekday() % 7)).astimezone(UTC)
    assert opening.hour == 2
    await world.clock.skip((opening - world.clock.now()).total_seconds() - 8 * 3600)
    window = {"start": "03:00", "duration": "1h", "timeZone": "Europe/Dublin"}
    await fleet.join("two", "rest", maintenance={"windows": [window]})
    await fleet.begin(SOAKED, clusters={"one": "canary"})
    await fleet.soak(1)
    status = await fleet.waits(1, "Maintenance")
    assert datetime.fromisoformat(status["waitingFor"]["until"]) == opening

    await world.skip((opening - world.clock.now()).total_seconds() - 120)
    assert await fleet.versions() == ["A", None]
    await world.skip(121)
    await fleet.runs("two", "A")
    assert "WaitingForMaintenance" in await world.reasons("rollout/web-1")


async def test_a_commit_that_touches_nothing_read_starts_no_rollout(fleet, world):
    await fleet.begin(AT_ONCE)
    await fleet.reaches(1, "COMPLETED")
    await fleet.push("B", folder="other")
    await world.edit("cluster/one", values={"unread": 1})
    await world.settle()
    assert await fleet.rollouts() == ["web-1"]
    assert (await world.get("manifestset/web-one"))["metadata"]["generation"] == 1


async def test_an_edited_config_map_goes_by_stages_and_is_rolled_back(fleet, world):
    await fleet.join("one", "canary")
    await fleet.join("two", "rest")
    await world.config_map("settings", VERSION="A", NAME="fine")
    objects = config_map("web", version="${VERSION}"), config_map("x-${NAME}")
    await fleet.commit({"web/all.yaml": "\n---\n".join(map(json.dumps, objects))})
    reads = {"substituteFrom": [{"kind": "ConfigMap", "name": "settings"}]}
    await fleet.start(sequence(*SOAKED, onFailure="Rollback"), release(template=reads))
    await fleet.soak(1)
    await fleet.reaches(1, "COMPLETED")

    await world.config_map("settings", VERSION="B", NAME="fine")
    await fleet.waits(2, "Soak")
    assert await fleet.versions() == ["B", "A"]
    await world.skip(3601)
    await fleet.reaches(2, "COMPLETED")

    await world.config_map("settings", VERSION="C", NAME="NOT A NAME")
    status = await fleet.rollout(3, lambda s: "endTime" in s.get("rollback", {}))
    assert status["state"] == "FAILED"
    assert await fleet.versions() == ["B", "B"]
    assert given(world, "web-one") == [1, 2, 3, 2]
    await world.ready("manifestset/web-one")
