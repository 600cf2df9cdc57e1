"""A Rollout names what it waits for in typed fields, and no message decides anything."""

from dataclasses import replace
from itertools import cycle

import pytest

from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import ChildPhase, Connectivity, Verdict
from tests.support import simulation, simulation_operator, upgrade_simulation
from tests.support import upgrade_simulation_operator as upgrade_operator
from tests.support.fleet import BROKEN, release, stage
from tests.support.simulation_scene import Scene

MISLEADING = ("", "cluster a0: ", "completed by a user", "completed by a person", "planning")


def scrambled(fleet):
    """Return the planner's input with every message replaced, in stored status too."""
    texts = cycle(MISLEADING)

    def reword(value):
        return value and replace(value, message=next(texts))

    def reword_rollout(rollout):
        status = rollout.status.model_copy(deep=True)
        for part in filter(None, (status, status.waiting_for, status.rollback, *status.stages)):
            part.message = next(texts)
        return replace(
            rollout,
            status=status,
            blocker=lambda cluster: reword(rollout.blocker(cluster)),
            progress=rollout.progress and (lambda cluster: reword(rollout.progress(cluster))),
            check_results={name: reword(each) for name, each in rollout.check_results.items()},
        )

    queues = [
        replace(
            queue,
            rollouts=[reword_rollout(each) for each in queue.rollouts],
            members=[replace(each, error=next(texts)) for each in queue.members],
            progress={name: reword(each) for name, each in queue.progress.items()},
        )
        for queue in fleet.queues
    ]
    return replace(fleet, queues=queues)


def without_messages(value):
    if isinstance(value, dict):
        return {key: without_messages(each) for key, each in value.items() if key != "message"}
    return [without_messages(each) for each in value] if isinstance(value, list) else value


def comparable(decision):
    statuses = {name: without_messages(each.dump()) for name, each in decision.statuses.items()}
    return replace(decision, statuses=statuses)


@pytest.mark.parametrize(
    ("histories", "operator", "count"),
    [(simulation, simulation_operator, 25), (upgrade_simulation, upgrade_operator, 4)],
    ids=["releases", "upgrades"],
)
@pytest.mark.slow
@pytest.mark.long
def test_scrambled_messages_change_no_decision(monkeypatch, histories, operator, count):
    writes = []

    def decide_twice(fleet, now):
        decision = decide(fleet, now)
        assert comparable(decide(scrambled(fleet), now)) == comparable(decision)
        writes.extend(decision.writes)
        return decision

    monkeypatch.setattr(operator, "decide", decide_twice)
    for seed in range(count):
        histories.live(seed)
    assert len(writes) > count


def named(ref):
    return ref and f"{ref.kind}/{ref.name}"


def test_a_wait_names_the_earlier_rollout_and_a_superseded_one_its_successor():
    scene = Scene({}, {})
    scene.commit()
    scene.run(100)
    second = scene.commit()
    scene.run(1)
    assert named(second.status.waiting_for.object) == "Rollout/web-2"
    scene.commit()
    scene.run(1)
    assert second.status.superseded_by == "web-4"


def test_a_wait_and_a_failure_name_the_cluster_and_the_check():
    scene = Scene({"size": 2, "check_interval": 30}, {})
    rollout = scene.commit()
    scene.run(100)
    scene["a1"].check = Verdict.NO_PASS
    scene.run(1)
    wait = rollout.status.waiting_for
    assert (wait.cluster, wait.check, wait.object) == ("a1", "up", None)
    scene["a1"].check = Verdict.FAIL
    scene.run(1)
    assert rollout.status.failed_cluster == "a1"
    assert [(each.cluster, each.check) for each in rollout.status.stages[0].failures] == [
        ("a1", "up")
    ]


def test_a_rollout_that_an_outage_fails_is_blocked_by_the_cluster():
    scene = Scene({}, {})
    rollout = scene.commit()
    scene["a0"].connectivity = Connectivity.DOWN
    scene.run()
    assert named(rollout.status.blocked_by) == "Cluster/a0"


@pytest.mark.parametrize("stored_without_forced", [False, True])
def test_a_stage_that_a_user_completed_is_not_checked_again(stored_without_forced):
    scene = Scene({}, {"require_approval": True})
    rollout = scene.commit()
    scene.run(100)
    rollout.steer(completed_stages=["s0"])
    scene.run(1)
    assert rollout.status.stages[0].forced
    rollout.status.stages[0].forced = None if stored_without_forced else True
    scene["a0"].workload = ChildPhase.FAILED
    rollout.steer(approved_stages=["s1"], completed_stages=["s0"] * stored_without_forced)
    scene.run()
    assert rollout.status.state == "COMPLETED"


async def test_blocked_by_leads_from_a_release_to_the_failed_child(fleet, world):
    async def blocked_by(name):
        ref = (await world.get(name))["status"].get("blockedBy")
        return ref and (ref["kind"], ref["namespace"], ref["name"])

    stages, namespace = [stage("canary"), stage("rest")], world.namespace
    await fleet.begin(stages, release(), release("api", dependsOn=[{"name": "db"}]))
    await fleet.reaches(1, "COMPLETED")
    wait = (await fleet.waits(1, "Dependency", release="api"))["waitingFor"]
    assert (wait["cluster"], wait["object"]["name"]) == ("one", "db")
    await fleet.push(BROKEN)
    await world.settle()
    await world.skip(21)
    assert (await fleet.reaches(2, "FAILED"))["failedCluster"] == "one"
    await world.settle()
    assert await blocked_by("fleetrelease/web") == ("Rollout", namespace, "web-2")
    assert await blocked_by("rollout/web-2") == ("ManifestSet", namespace, "web-one")
    assert await blocked_by("rollout/api-1") == ("FleetRelease", namespace, "db")
    await fleet.push("B")
    await fleet.reaches(3, "COMPLETED")
    await world.ready("fleetrelease/web")
    assert await blocked_by("fleetrelease/web") is None


def test_naming_a_stage_that_has_already_passed_does_not_excuse_its_later_failure():
    scene = Scene({}, {"require_approval": True})
    rollout = scene.commit()
    scene.run()
    assert (rollout.status.stages[0].state, rollout.status.stages[0].forced) == ("COMPLETED", False)
    scene["a0"].workload = ChildPhase.FAILED
    rollout.steer(approved_stages=["s1"], completed_stages=["s0"])
    scene.run()
    assert rollout.status.state == "FAILED"
