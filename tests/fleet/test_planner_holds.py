"""What holds a soak, and what a deadline does. A change takes 10 s, and a confirmation 1."""

import math
from dataclasses import replace

import pytest
from pytest import param

from sealane.fleet.planner.model import ChildPhase, Connectivity, Verdict
from sealane.fleet.planner.progress import seconds
from tests.support.simulation_scene import SOAK, Scene

CHECKED = {"check_interval": 30}
STAGE = 10 + SOAK + 1
DOWN, NEVER = Connectivity.DOWN, math.inf
UNKNOWNS = [("connectivity", DOWN), ("check", Verdict.UNKNOWN), ("blind_since", 1)]


def soaking(rules, seconds=500, **scene):
    scene = Scene(rules, {"soak": 0}, **scene)
    rollout = scene.commit()
    scene.run(seconds)
    return scene, rollout


def spell(scene, cluster, field, value, seconds):
    before = getattr(scene[cluster], field)
    setattr(scene[cluster], field, scene.world.now if field == "blind_since" else value)
    scene.world.after(seconds, lambda: setattr(scene[cluster], field, before))


@pytest.mark.parametrize(("field", "value"), UNKNOWNS)
@pytest.mark.parametrize(("lasts", "state"), [(299, "COMPLETED"), (301, "FAILED")])
def test_not_knowing_holds_a_soak_until_the_deadline(field, value, lasts, state):
    scene, rollout = soaking({**CHECKED, "deadline": 300})
    spell(scene, "a0", field, value, lasts)
    scene.run(298)
    wait = rollout.status.waiting_for
    assert (wait.cluster, seconds(wait.until) - scene.began) == ("a0", 800)
    scene.run()
    assert (rollout.status.state, rollout.status.stages[0].soak_breaks) == (state, 0)
    assert state == "FAILED" or scene.when("b0", 2) == STAGE + lasts


@pytest.mark.parametrize(
    ("spells", "promoted"),
    [
        param({"a0": 100}, STAGE, id="covered"),
        param({"a0": 100, "a1": 30}, STAGE + 30, id="held only while it is exceeded"),
        param({"a0": 550}, 1051, id="waited for at the end"),
        param({"a0": 5000}, 1101, id="until its deadline"),
    ],
)
def test_outages_within_max_failures(spells, promoted):
    scene, _ = soaking({"size": 3, "max_failures": 1, "deadline": 600})
    for cluster, lasts in spells.items():
        spell(scene, cluster, "connectivity", DOWN, lasts)
    scene.run()
    assert scene.when("b0", 2) == promoted


def test_max_failures_does_not_cover_the_only_cluster():
    scene, _ = soaking({"max_failures": 1})
    spell(scene, "a0", "connectivity", DOWN, 100)
    scene.run()
    assert scene.when("b0", 2) == STAGE + 100


@pytest.mark.parametrize("cluster", ["a0", "b0"])
def test_a_change_that_fails_on_a_whole_stage_goes_no_further(cluster):
    lenient = {**CHECKED, "max_failures": 1, "allow_empty": True}
    scene = Scene(lenient, lenient, {"soak": 0})
    rollout = scene.commit()
    scene[cluster].check = Verdict.FAIL
    scene.run()
    assert (rollout.status.state, rollout.status.failed_cluster) == ("FAILED", cluster)
    assert scene["c0"].number == 1


def test_a_long_outage_gives_way_to_a_fix_and_a_short_one_does_not():
    scene, rollout = soaking({})
    scene["a0"].connectivity = DOWN
    scene.commit()
    scene.run(299)
    assert rollout.status.state == "RUNNING"
    scene.run(1)
    assert rollout.status.state_reason == "Superseded"


@pytest.mark.parametrize("rules", [{}, {"size": 2, "max_failures": 1}])
@pytest.mark.parametrize(
    ("found_in", "repair_takes", "promoted"),
    [
        param(0, 1, STAGE + 1, id="repaired at once"),
        param(0, 5000, STAGE + 5000, id="repaired after the deadline"),
        param(100, 1, 601 + SOAK + 1, id="found late"),
        param(NEVER, 1, STAGE + 1 + SOAK + 1, id="found by the confirmation"),
    ],
)
def test_time_after_a_revert_by_hand_does_not_count(rules, found_in, repair_takes, promoted):
    scene, _ = soaking(rules)
    scene.world.revert(scene["a0"], found_in, repair_takes)
    scene.run()
    assert scene.when("b0", 2) == promoted


def test_a_revert_that_is_never_repaired_waits_for_a_person_or_a_later_rollout():
    scene, rollout = soaking({"deadline": 100})
    scene.world.revert(scene["a0"], NEVER, NEVER)
    scene.run()
    assert (rollout.status.state, rollout.status.waiting_for.needs_person) == ("RUNNING", True)
    scene.commit()
    scene.run()
    assert scene.given("b0") == [3]


@pytest.mark.parametrize(
    ("field", "value", "state", "breaks"),
    [
        ("check", Verdict.FAIL, "FAILED", 0),
        ("check", Verdict.NO_PASS, "COMPLETED", 1),
        ("workload", ChildPhase.PROGRESSING, "COMPLETED", 1),
    ],
)
def test_what_begins_and_ends_while_the_hub_is_away_counts(field, value, state, breaks):
    scene, rollout = soaking(CHECKED)
    scene.world.stop_hub(4)
    spell(scene, "a0", field, value, 2)
    scene.run()
    assert (rollout.status.state, rollout.status.stages[0].soak_breaks) == (state, breaks)


def test_time_in_which_the_hub_is_away_does_not_count():
    scene, _ = soaking({})
    scene.world.stop_hub(300)
    scene.run()
    assert STAGE + 300 <= scene.when("b0", 2) <= STAGE + 360


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_failure_outlasts_a_lost_save(lost):
    scene, rollout = soaking(CHECKED)
    scene.operator.loses = lost
    spell(scene, "a0", "check", Verdict.FAIL, 1)
    scene.run()
    assert (rollout.status.state, scene.given("b0")) == ("FAILED", [])


@pytest.mark.parametrize("backed_up_at", [500, STAGE - 0.5])
def test_a_restore_from_before_a_rollback_promotes_nothing(backed_up_at):
    scene, rollout = soaking({**CHECKED, "deadline": 100}, backed_up_at, on_failure="Rollback")
    restore = scene.operator.back_up()
    spell(scene, "a0", "check", Verdict.FAIL, 5)
    scene.run(2 * SOAK)
    assert (rollout.status.state, scene.numbers()) == ("FAILED", [1, 1])
    restore()
    scene.run()
    assert (rollout.status.waiting_for.needs_person, scene.given("b0")) == (True, [])


def test_a_soak_that_is_cut_to_nothing_while_it_is_held_goes_on():
    scene, _ = soaking({})
    spell(scene, "a0", "connectivity", DOWN, 100)
    scene.run(50)
    scene.world.stages = (replace(scene.world.stages[0], soak=0), *scene.world.stages[1:])
    scene.run()
    assert scene.when("b0", 2) == 601


@pytest.mark.parametrize(
    ("field", "value"), [("never_confirms", True), ("workload", ChildPhase.RERUNNING)]
)
@pytest.mark.parametrize(
    ("size", "budget", "state"), [(2, 0, "FAILED"), (2, 1, "COMPLETED"), (1, 1, "FAILED")]
)
def test_a_confirmation_ends_at_the_deadline(field, value, size, budget, state):
    scene, rollout = soaking({"size": size, "max_failures": budget, "deadline": 100}, SOAK)
    setattr(scene["a0"], field, value)
    scene.run(109)
    assert rollout.status.waiting_for.reason == "Confirmation"
    scene.run(2)
    assert rollout.status.state == state or scene.given("b0") == [2]
    scene.run()
    assert rollout.status.state == state
    assert [each.cluster for each in rollout.status.stages[0].failures] == ["a0"]


def test_resyncs_that_overlap_for_the_whole_confirmation_fail_nothing():
    scene, rollout = soaking({"size": 2, "deadline": 100}, SOAK)
    spell(scene, "a0", "workload", ChildPhase.RERUNNING, 70)
    scene.run(60)
    spell(scene, "a1", "workload", ChildPhase.RERUNNING, 70)
    scene.run()
    assert (rollout.status.state, scene.when("b0", 2)) == ("COMPLETED", 1110)
