"""What users can do to a rollout, and how one is rolled back."""

from dataclasses import replace

import pytest

from sealane.fleet.maintenance.calendar import Calendar
from sealane.fleet.planner.model import ChildPhase, Connectivity
from sealane.fleet.planner.progress import seconds
from tests.support.simulation_scene import SOAK, Scene
from tests.support.simulation_world import Flaw

NEVER = Calendar(error="its window is shut")


def test_a_pause_starts_nothing_and_is_not_overtaken():
    scene = Scene({"size": 2, "max_concurrency": 1}, {})
    rollout = scene.commit()
    scene.run(5)
    rollout.steer(paused=True)
    scene.commit()
    scene.run()
    assert (rollout.status.state, scene.numbers()) == ("PAUSED", [2, 1, 1])
    assert "sealane rollout resume web-2" in rollout.status.message
    rollout.steer(paused=False)
    scene.run()
    assert scene.given("b0") == [2, 3]


def test_cancel_leaves_the_clusters_as_they_are():
    scene = Scene({}, {})
    rollout = scene.commit()
    scene.run(50)
    rollout.steer(cancelled=True)
    scene.run()
    assert (rollout.status.state, scene.numbers()) == ("CANCELLED", [2, 1])


def test_undo_lasts_through_a_restart_until_a_new_commit():
    scene = Scene({}, {})
    rollout = scene.commit()
    scene.run()
    rollout.steer(undo=True)
    scene.run(5)
    scene.restart(100)
    scene.join("new", 0)
    scene.run()
    assert (rollout.status.rollback.message, scene.numbers()) == ("rolled back to r1", [1, 1, 1])
    scene.commit()
    scene.run()
    assert scene.numbers() == [3, 3, 3]


def test_rollback_goes_in_reverse_and_waits_for_no_gate_but_concurrency():
    middle = {"size": 2, "max_concurrency": 1, "require_approval": True}
    scene = Scene({}, middle, {}, on_failure="Rollback")
    rollout = scene.commit(Flaw.FAILS, spares=["a0", "b0", "b1"], approved_stages=["s1"])
    scene.run(2 * SOAK)
    scene["a0"].calendar = scene["b0"].calendar = NEVER
    scene.run(47)
    failed = scene.when("c0", 1)
    assert seconds(rollout.status.waiting_for.until) == scene.began + failed + 3600
    scene.run()
    assert [scene.when(name, 1) - failed for name in ("b0", "b1", "a0")] == [10, 20, 30]


@pytest.mark.parametrize(("on_failure", "numbers"), [("Halt", [2, 1]), ("Rollback", [1, 1])])
def test_a_failure_halts_or_rolls_back(on_failure, numbers):
    scene = Scene({}, {}, on_failure=on_failure)
    rollout = scene.commit(Flaw.FAILS)
    scene.run()
    assert (rollout.status.state, scene.numbers()) == ("FAILED", numbers)


def test_a_rollback_that_would_destroy_data_holds_up_no_other_cluster():
    scene = Scene({}, {"size": 2, "max_concurrency": 1}, {}, on_failure="Rollback")
    rollout = scene.commit(Flaw.FAILS, spares=["a0", "b0", "b1"])
    scene.run(2 * SOAK)
    scene["b0"].held = scene["b0"].holds_data = True
    scene.run(10 * 3600)
    status, wait = rollout.status, rollout.status.waiting_for
    assert scene.when("a0", 1) - scene.when("c0", 1) < 60
    assert (wait.reason, wait.cluster, wait.needs_person) == ("RollbackApproval", "b0", True)
    assert (status.rollback.end_time, status.rollback.message[-5:]) == (None, "on b0")

    scene["b0"].held = False
    scene.run()
    assert scene.numbers() == [1, 1, 1, 1]
    assert (bool(rollout.status.rollback.end_time), rollout.status.rollback.incomplete) == (
        True,
        False,
    )


def test_a_resync_does_not_spoil_the_end_of_a_rollback():
    scene = Scene({}, {})
    rollout = scene.commit()
    scene.run()
    rollout.steer(undo=True)
    scene.run(15)
    scene["b0"].workload = ChildPhase.RERUNNING
    scene.run()
    assert rollout.status.rollback.message == "rolled back to r1"


def test_undo_with_nothing_to_return_to_says_so():
    scene = Scene({})
    scene.first.steer(undo=True)
    scene.run()
    assert "there is no good revision to return to" in scene.first.status.rollback.message


@pytest.mark.parametrize("paused", [False, True])
def test_the_rest_catch_up_after_complete_stage(paused):
    scene = Scene({"size": 3, "max_concurrency": 1})
    rollout = scene.commit()
    scene.run(5)
    rollout.steer(completed_stages=["s0"], paused=paused)
    scene.run(0)
    assert (rollout.status.state, scene.numbers()) == ("COMPLETED", [2, 1, 1])
    scene.run()
    assert scene.numbers() == [2, 2, 2]


@pytest.mark.parametrize("flaw", [Flaw.FAILS, Flaw.HANGS])
def test_catching_up_stops_when_it_spends_the_budget(flaw):
    scene = Scene({"size": 3, "max_concurrency": 1})
    scene.commit(flaw, completed_stages=["s0"])
    scene.run()
    assert scene.numbers() == [2, 1, 1]


@pytest.mark.parametrize(
    ("urgency", "at", "given"),
    [
        ({}, 2022, [2, 3]),
        ({"supersede": True}, 1061, [3]),
        ({"supersede": True, "skip_soak": True}, 61, [3]),
        ({"supersede": True, "clusters": ["b0"]}, 50, [3]),
    ],
)
def test_an_urgent_start(urgency, at, given):
    scene = Scene({}, {})
    scene.commit()
    scene.run(50)
    scene.commit(trigger="USER", **urgency)
    scene.run()
    assert (scene.when("b0", 3), scene.given("b0")) == (at, given)


def test_a_rollout_that_a_user_started_keeps_its_place_in_line():
    scene = Scene({})
    for trigger in ("AUTO", "USER", "AUTO", "AUTO"):
        scene.commit(trigger=trigger)
        scene.run(5)
    scene.run()
    assert scene.given("a0") == [2, 3, 5]


def test_a_new_cluster_never_gets_a_rollout_for_chosen_clusters():
    scene = Scene({})
    scene.commit(trigger="USER", clusters=["a0"])
    scene.run()
    scene.join("new", 0)
    scene.run()
    assert scene.numbers() == [2, 1]


def test_maintenance_is_ignored_only_while_the_urgent_rollout_lasts():
    scene = Scene({"size": 2, "max_failures": 1})
    scene["a0"].calendar = scene["a1"].calendar = NEVER
    scene["a1"].connectivity = Connectivity.DOWN
    scene.commit(trigger="USER", ignore_maintenance=True)
    scene.run()
    scene["a1"].connectivity = Connectivity.UP
    scene.run()
    assert scene.numbers() == [2, 1]


def test_a_suspended_child_is_left_alone_and_waited_for():
    scene = Scene({}, {})
    scene["a0"].suspended = True
    rollout = scene.commit()
    scene.run()
    assert (rollout.status.waiting_for.reason, scene.writes()) == ("Suspended", [])


def test_a_changed_soak_applies_at_once_and_changed_stages_cancel():
    scene = Scene({}, {}, {})
    rollout, world = scene.commit(), scene.world
    scene.run(50)
    world.stages = (replace(world.stages[0], soak=100), *world.stages[1:])
    scene.run(100)
    assert scene.when("b0", 2) == 111
    world.layout += 1
    scene.run()
    assert (rollout.status.state_reason, scene.numbers()) == ("SequenceChanged", [2, 2, 1])
