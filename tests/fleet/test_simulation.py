"""The short form of `make simulate`, and proof that it notices a faulty planner."""

import pytest

from sealane.fleet.planner import decide, rollback, scheduler, soak, stage, stage_counts
from sealane.fleet.planner.model import Decision
from tests.support.simulation import broken_promise


@pytest.mark.slow
def test_random_histories_keep_every_promise():
    assert list(filter(None, map(broken_promise, range(80)))) == []


def nothing(*_, **__):
    return None


def always(*_, **__):
    return 99


FAULTS = {
    "a soak is never broken": (soak.Soak, "update", nothing, "before it had soaked"),
    "a soak takes no time": (soak.Soak, "end", 0, "before it had soaked"),
    "health is not confirmed": (
        stage.StageEvaluator,
        "_unconfirmed",
        nothing,
        "before it had soaked",
    ),
    "no wake-up": (Decision, "requeue_by", nothing, "hangs"),
    "no concurrency limit": (scheduler, "share_of", always, "concurrency"),
    "no failure budget": (stage_counts, "share_of", always, "budget"),
    "no windows": (stage_counts, "blocker_for", nothing, "outside its window"),
    "no pause": (scheduler.Scheduler, "is_paused", nothing, "in a pause"),
    "no queue": (decide, "reversed", lambda _: [], "overtaking"),
    "rollback goes forwards": (rollback, "reversed", list, "of a later stage"),
    "a joiner gets the newest": (scheduler, "has_passed", always, "before it had soaked"),
    "nobody catches up": (rollback, "_is_catch_up_failing", always, "never got"),
    "the input is changed": (scheduler, "_copy", lambda run: run, "changed its input"),
}


@pytest.mark.parametrize(("owner", "name", "fault", "complaint"), FAULTS.values(), ids=FAULTS)
@pytest.mark.slow
def test_notices_a_planted_fault(monkeypatch, owner, name, fault, complaint):
    monkeypatch.setattr(owner, name, fault, raising=name != "reversed")
    assert any(complaint in (broken_promise(seed) or "") for seed in range(500))
