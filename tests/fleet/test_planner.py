"""Order, soaks, health and membership. A change takes 10 s, a soak 1,000 and a confirmation 1."""

from datetime import datetime

import pytest
from pytest import param

from sealane.api.gates import Maintenance
from sealane.fleet.maintenance.calendar import calendar_of
from sealane.fleet.planner.model import ChildPhase, Connectivity, Verdict
from sealane.fleet.planner.progress import seconds
from tests.support.simulation_scene import SOAK, Scene
from tests.support.simulation_world import Flaw

CHECKED = {"check_interval": 30}
STAGE = 10 + SOAK + 1


def test_ready_from_the_last_revision_does_not_count():
    scene = Scene({"soak": 0}, {})
    scene["a0"].latency = 500
    scene.commit()
    scene.run(499)
    assert scene.numbers() == [2, 1]


@pytest.mark.parametrize(
    ("rules", "away", "promoted"),
    [
        param({}, 100, STAGE + 40 + 100 + 3, id="no checks"),
        param(CHECKED, 100, STAGE + 40 + 100 + 3, id="a short gap in the checks"),
        param(CHECKED, 900, STAGE + 40 + 900 + 3, id="past the soak's end"),
    ],
)
def test_a_soak_outlasts_a_restart_and_counts_none_of_it(rules, away, promoted):
    """It was last recorded 40 s before the stop, and the first contact takes 3 s."""
    scene = Scene(rules, {})
    scene.commit()
    scene.run(500)
    scene.restart(away)
    scene.run()
    assert scene.writes() == ["a0=2", "b0=2"]
    assert scene.when("b0", 2) == promoted


def test_rollouts_pipeline_and_never_overtake():
    scene = Scene({"soak": 10}, {"require_approval": True})
    first = scene.commit()
    scene.run(100)
    second = scene.commit(approved_stages=["s1"])
    scene.run()
    assert scene.numbers() == [3, 1]
    assert second.status.waiting_for.reason == "EarlierRollout"
    assert second.status.waiting_for.needs_person
    first.steer(approved_stages=["s1"])
    scene.run()
    assert scene.given("b0") == [2, 3]


def test_the_last_stage_keeps_advancing_under_fast_commits():
    scene = Scene({}, {})
    for _ in range(12):
        scene.commit()
        scene.run(300)
    assert scene.given("a0") == [2, 5, 8, 12]
    assert scene.given("b0") == [2, 5, 8]
    assert scene.world.rollouts[3].status.state_reason == "Superseded"


@pytest.mark.parametrize("on_failure", ["Halt", "Rollback"])
@pytest.mark.parametrize("flaw", list(Flaw))
def test_a_fix_goes_at_once_and_the_bad_revision_no_further(flaw, on_failure):
    scene = Scene({**CHECKED, "deadline": 150}, {}, on_failure=on_failure)
    scene.commit(flaw)
    scene.run(200)
    scene.commit()
    scene.run()
    assert scene.when("a0", 3) == 200
    assert scene.given("b0") == [3]


@pytest.mark.parametrize("rules", [{}, CHECKED])
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("workload", ChildPhase.PROGRESSING),
        ("workload", ChildPhase.FAILED),
        ("connectivity", Connectivity.DOWN),
        ("dead_unseen", True),
    ],
)
def test_nothing_follows_a_canary_that_dies_in_its_soak(field, value, rules):
    scene = Scene({**rules, "deadline": 100}, {})
    rollout = scene.commit()
    scene.run(SOAK)
    setattr(scene["a0"], field, value)
    scene.run()
    assert scene.numbers() == [2, 1]
    assert rollout.status.state == "FAILED"
    assert "cluster a0" in rollout.status.message


@pytest.mark.parametrize(
    ("rules", "field", "value", "promoted"),
    [
        param({}, "workload", ChildPhase.PROGRESSING, 520 + SOAK + 1, id="unhealthy"),
        param(CHECKED, "check", Verdict.NO_PASS, 520 + SOAK + 1, id="a check fails once"),
        param(CHECKED, "check", Verdict.UNKNOWN, STAGE + 20, id="no data only holds it"),
        param({}, "connectivity", Connectivity.DOWN, STAGE + 20, id="so does an outage"),
        param({}, "present", False, 520 + SOAK + 1, id="mislabelled"),
        param({}, "workload", ChildPhase.RERUNNING, STAGE, id="a resync is no break"),
        param(
            {"size": 2, "max_failures": 1},
            "workload",
            ChildPhase.PROGRESSING,
            STAGE,
            id="in budget",
        ),
    ],
)
def test_a_soak_must_be_unbroken(rules, field, value, promoted):
    scene = Scene(rules, {})
    scene.commit()
    scene.run(500)
    before = getattr(scene["a0"], field)
    setattr(scene["a0"], field, value)
    scene.run(20)
    setattr(scene["a0"], field, before)
    scene.run()
    assert scene.when("b0", 2) == promoted


@pytest.mark.parametrize(("away", "state"), [(2 * SOAK, "COMPLETED"), (5 * SOAK, "FAILED")])
def test_a_failed_confirmation_holds_until_a_good_one_or_the_deadline(away, state):
    scene = Scene({"max_failures": 1}, {})
    rollout = scene.commit()
    scene["a0"].dead_unseen = True
    scene.run(away)
    assert scene.numbers() == [2, 1]
    scene["a0"].dead_unseen = False
    scene.run()
    assert (rollout.status.state, scene["b0"].number) == (state, 2 if state == "COMPLETED" else 1)


def test_a_child_that_is_ready_within_the_second_passes_a_soak_of_no_time():
    scene = Scene({"soak": 0})
    scene["a0"].latency = 0.25
    scene.run(0.5)
    rollout = scene.commit()
    scene.run()
    assert (rollout.status.state, rollout.status.stages[0].soak_breaks) == ("COMPLETED", 0)


def test_a_rollout_that_gives_way_hands_out_nothing_more():
    scene = Scene({})
    scene.commit()
    scene.run(50)
    scene["a0"].workload = ChildPhase.PROGRESSING
    scene.join("new", 0)
    scene.commit()
    scene.run(0)
    assert scene.given("new") == [3]


def test_a_canary_that_dies_while_approval_is_awaited_stops_the_rollout():
    scene = Scene({}, {"require_approval": True})
    rollout = scene.commit()
    scene.run()
    scene["a0"].workload = ChildPhase.FAILED
    rollout.steer(approved_stages=["s1"])
    scene.run()
    assert (rollout.status.state, scene.numbers()) == ("FAILED", [2, 1])


def test_a_budget_in_percent_does_not_shrink_as_the_next_rollout_moves_in():
    scene = Scene({"size": 4, "max_failures": "25%"}, {"require_approval": True})
    rollout = scene.commit(Flaw.FAILS, spares=["a1", "a2", "a3", "b0"])
    scene.run()
    scene.commit(clusters=["a1"], trigger="USER")
    scene.run(5)
    rollout.steer(approved_stages=["s1"])
    scene.run()
    assert rollout.status.state == "COMPLETED"


@pytest.mark.parametrize(
    ("budget", "state", "numbers", "on_return"),
    [(0, "FAILED", [1] * 5, 1), (1, "COMPLETED", [2, 2, 1, 2, 2], 2)],
)
def test_one_of_five_is_unreachable(budget, state, numbers, on_return):
    scene = Scene({"size": 5, "max_failures": budget})
    scene["a2"].connectivity = Connectivity.DOWN
    rollout = scene.commit()
    scene.run()
    assert (rollout.status.state, scene.numbers()) == (state, numbers)
    assert [each.cluster for each in rollout.status.stages[0].failures] == ["a2"]
    scene["a2"].connectivity = Connectivity.UP
    scene.run()
    assert scene["a2"].number == on_return


def test_a_child_that_runs_without_its_cluster_may_bring_it_back():
    scene = Scene({})
    scene.world.needs_cluster, scene["a0"].connectivity = False, Connectivity.DOWN
    rollout = scene.commit()
    scene.run(5)
    scene["a0"].connectivity = Connectivity.UP
    scene.run()
    assert rollout.status.state == "COMPLETED"


@pytest.mark.parametrize("workload", [ChildPhase.READY, ChildPhase.PROGRESSING])
@pytest.mark.parametrize(("limit", "at_once"), [(1, 1), ("50%", 2), ("10%", 1), ("100%", 5)])
def test_concurrency_holds_even_if_the_whole_stage_is_degraded(limit, at_once, workload):
    scene = Scene({"size": 5, "max_concurrency": limit})
    for cluster in scene.world.members(0):
        cluster.workload = workload
    scene.commit()
    scene.run(5)
    assert scene.numbers().count(2) == at_once


@pytest.mark.parametrize(("stage", "given"), [(0, [2]), (1, [2]), (2, [1, 2])])
def test_a_new_cluster_gets_the_revision_of_its_stage(stage, given):
    scene = Scene({}, {}, {})
    rollout = scene.commit()
    scene.run(STAGE + 500)
    scene.join("new", stage)
    scene.run()
    assert scene.given("new") == given
    assert (rollout.status.state, scene.when("c0", 2)) == ("COMPLETED", 2 * STAGE)


def test_a_cluster_that_leaves_or_is_still_provisioning_holds_nothing_up():
    scene = Scene({"size": 2}, {})
    scene["a1"].held = True
    scene.join("new", 0, connectivity=Connectivity.PROVISIONING)
    rollout = scene.commit()
    scene.run(50)
    scene["a1"].present = False
    scene.run()
    assert (rollout.status.state, scene.given("new")) == ("COMPLETED", [])


def test_a_stage_starts_when_its_window_opens_after_the_clocks_change():
    scene = Scene({"soak": 12 * 3600}, {})
    window = {"start": "02:00", "duration": "1h", "timeZone": "Europe/Dublin"}
    scene["b0"].calendar = calendar_of(Maintenance.model_validate({"windows": [window]}))
    scene.world.move_to(datetime.fromisoformat("2027-03-27T09:00:00Z").timestamp())
    rollout = scene.commit()
    scene.run(13 * 3600)
    wait = rollout.status.waiting_for
    assert (wait.reason, wait.until) == ("Maintenance", "2027-03-28T01:00:00Z")
    scene.run()
    assert scene.began + scene.when("b0", 2) == seconds(wait.until)


@pytest.mark.parametrize("how", ["present", "deploys"])
@pytest.mark.parametrize(
    ("first", "empty", "state"),
    [({}, "b0", "COMPLETED"), ({}, "a0", "RUNNING"), ({"allow_empty": True}, "a0", "COMPLETED")],
)
def test_an_empty_stage_is_skipped_unless_it_is_the_first(first, empty, state, how):
    scene = Scene(first, {}, {})
    setattr(scene[empty], how, False)
    rollout = scene.commit()
    scene.run()
    status, stage = rollout.status, rollout.status.stages[scene[empty].stage]
    assert status.state == state
    if state == "COMPLETED":
        assert (stage.state, "no cluster" in stage.message) == ("SKIPPED", True)
        assert scene.when("c0", 2) <= STAGE + 10
    else:
        assert (status.waiting_for.reason, scene.given("b0")) == ("EmptyStage", [])
        assert "allowEmpty" in status.message


def test_a_missing_value_holds_the_rollout():
    scene = Scene({}, {})
    rollout = scene.commit(Flaw.UNRENDERABLE, spares=["a0"])
    scene.run()
    assert scene.numbers() == [2, 1]
    assert rollout.status.waiting_for.needs_person
    assert "cluster b0: it has no value region" in rollout.status.message
