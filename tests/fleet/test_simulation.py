"""The short form of `make simulate`, and proof that it notices a faulty planner."""

from dataclasses import replace

import pytest

from sealane.api.rollout import Wait
from sealane.clusters import workload_health
from sealane.fleet.checks.evidence import Evidence
from sealane.fleet.planner import decide, rollback, scheduler, soak, stage, stage_counts
from sealane.fleet.planner.model import Decision, Lapse
from sealane.fleet.sequences.continuity import Continuity
from tests.support import simulation_world
from tests.support.simulation import broken_promise


@pytest.mark.slow
def test_random_histories_keep_every_promise():
    assert list(filter(None, map(broken_promise, range(100)))) == []


def nothing(*_, **__):
    return None


def goes_on(self, why):
    self._stage.soak_held_time = None


def always(*_, **__):
    return 99


def without_lapses(reason):
    def progress(*arguments, real=simulation_world._progress):
        found = real(*arguments)
        return replace(found, lapses=tuple(e for e in found.lapses if e.reason != reason))

    return progress


def not_backdated(reason, start, found, **fields):
    return Lapse(reason, found, found, **fields)


def drift_within_budget(doubts, testing, spare, real=soak._held_since):
    return real({n: each._replace(drifted=False) for n, each in doubts.items()}, testing, spare)


def by_counts(history, *_, **__):
    return workload_health.Judgement("" if history.complete else "too few replicas")


def fails_at_once(counts, member, cause, since):
    counts.failed[member.name] = cause


def waits(*_):
    return stage.Pending(Wait(reason="Confirmation", message="confirming"))


def forgets(continuity, rollout, offset):
    return rollout


EARLY, GOOD = "before it had soaked", "is good, and failed"
FAULTS = {
    "a soak is never broken": (soak.Soak, "restart", goes_on, EARLY),
    "a soak is never held": (soak.Soak, "_hold", nothing, EARLY),
    "a soak takes no time": (soak.Soak, "end", 0, EARLY),
    "unwatched time counts": (Continuity, "_apply", forgets, EARLY),
    "evidence is dropped": (Evidence, "result", property(lambda e: e.latest), "checks failed"),
    "a past failure is ignored": (
        simulation_world,
        "_progress",
        without_lapses("Unhealthy"),
        EARLY,
    ),
    "drift is ignored": (simulation_world, "_progress", without_lapses("Drifted"), EARLY),
    "drift is not backdated": (simulation_world, "Lapse", not_backdated, EARLY),
    "the budget covers drift": (soak, "_held_since", drift_within_budget, EARLY),
    "health is not confirmed": (stage.StageEvaluator, "_unconfirmed", nothing, EARLY),
    "a confirmation has no deadline": (stage.StageEvaluator, "_end_confirmation", waits, "hangs"),
    "trouble fails at once": (stage_counts.StageCounts, "_deadline", fails_at_once, GOOD),
    "counts decide health": (workload_health, "judge", by_counts, "scaling was taken for"),
    "no wake-up": (Decision, "requeue_by", nothing, "hangs"),
    "no concurrency limit": (scheduler, "share_of", always, "concurrency"),
    "no failure budget": (stage_counts, "share_of", always, "budget"),
    "no windows": (stage_counts, "blocker_for", nothing, "outside its window"),
    "no pause": (scheduler.Scheduler, "is_paused", nothing, "in a pause"),
    "no queue": (decide, "reversed", lambda _: [], "overtaking"),
    "rollback goes forwards": (rollback, "reversed", list, "of a later stage"),
    "a joiner gets the newest": (scheduler, "has_passed", always, EARLY),
    "nobody catches up": (rollback, "_is_catch_up_failing", always, "never got"),
    "the input is changed": (scheduler, "_copy", lambda run: run, "changed its input"),
}
SEEDS = {
    "a soak is never broken": 94,
    "a past failure is ignored": 324,
    "the budget covers drift": 251,
    "rollback goes forwards": 81,
}
"""For a fault that few histories show, one that does. It only saves the search."""


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_notices_a_planted_fault(monkeypatch, fault):
    owner, name, stand_in, complaint = FAULTS[fault]
    monkeypatch.setattr(owner, name, stand_in, raising=name != "reversed")
    seeds = SEEDS.get(fault, 0), *range(1000)
    assert any(complaint in (broken_promise(seed) or "") for seed in seeds)
