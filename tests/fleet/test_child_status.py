"""What a child's status says of its rollout, hours after it was written."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import cycle

import pytest

from sealane.api.fleet_release import WRITTEN_ANNOTATION
from sealane.api.model import Status
from sealane.api.plan import AWAITING_APPROVAL
from sealane.api.requests import SEALANE_REQUEST
from sealane.api.view import Phase
from sealane.base.clock import timestamp
from sealane.fleet.child_status import ChildView
from sealane.fleet.index import FleetIndex
from sealane.fleet.planner.model import HEALTHY, ChildPhase
from sealane.kinds.cloudformation import status as cloudformation
from sealane.kinds.pulumi import status as pulumi
from sealane.runtime.conditions import Outcome, ReasonMapping, set_outcome

LATE, DEADLINE = 9000, 3600
KINDS = {
    "Stack": pulumi.REASON_MAPPING,
    "CloudFormationStack": cloudformation.REASON_MAPPING,
    "others": ReasonMapping(),
}
READY = Outcome(Phase.READY, "Succeeded", "applied")
AWAITING = Outcome(Phase.AWAITING_APPROVAL, AWAITING_APPROVAL, "approve it")
DEPENDING = Outcome(Phase.WAITING, "DependencyNotReady", "waiting for db")
NO_GIT = Outcome(Phase.FAILED, "SourceUnavailable", "git is down")
NO_PLAN = Outcome(Phase.FAILED, "PreviewFailed", "no plan")
PLANNING = Outcome.progress(Phase.PLANNING, "planning")
QUEUED = Outcome.progress(Phase.QUEUED, "queued for a free worker")
RUNNING = Outcome.progress(Phase.RUNNING, "applying")
VERIFYING = Outcome.progress(Phase.VERIFYING, "Deployment app: 0 of 1 are ready")
DEGRADED = Outcome.progress(Phase.DEGRADED, "Deployment app: 0 of 1 are ready")
MISLEADING = (
    "Deployment app: 0 of 1 are ready",
    "queued for a free worker",
    "",
    "planning",
    "done",
)


def stamp(time):
    return timestamp(datetime.fromtimestamp(time, UTC))


class Child:
    """It was written at 100. Each step returns the ChildPhase that a rollout would see."""

    def __init__(self, reasons, *, scrambled=False, stores_phase=True):
        self._reasons, self._status, self._more = reasons, Status(), {}
        self._messages = cycle(MISLEADING) if scrambled else None
        self.index, self.generation = FleetIndex(), 1
        self.annotations, self.stores_phase = {WRITTEN_ANNOTATION: stamp(100)}, stores_phase
        self._version, self.spec = 0, {}

    def says(self, time, outcome):
        if self._messages:
            outcome = replace(outcome, message=next(self._messages))
        set_outcome(self._status, outcome, self._reasons, self.generation, stamp(time))
        self._more |= {"phase": outcome.phase.value} if self.stores_phase else {}
        self._version += 1
        return self.at(time)

    def forgets(self):
        self._more.clear()

    def begins(self, time, **flags):
        self._more.pop("applied", None)
        self._more["run"] = {"startTime": stamp(time), "generation": self.generation} | flags
        return self.says(time, RUNNING)

    def ends(self, time, outcome):
        result = "Failed" if outcome.failed else "Succeeded"
        past = self._more.pop("run") | {"endTime": stamp(time), "result": result, "message": "done"}
        self._more["history"] = [past, *self._more.get("history", ())]
        self._more |= {} if outcome.failed else {"applied": {"time": stamp(time)}}
        return self.says(time, outcome)

    def at(self, time):
        return self.progress(time).phase

    def progress(self, time):
        versions = {"generation": self.generation, "resourceVersion": self._version}
        metadata = {"name": "a", "uid": "a", "annotations": self.annotations} | versions
        obj = {"kind": "Stack", "metadata": metadata, "status": self._status.dump() | self._more}
        self.obj = obj = obj | {"spec": self.spec}
        return self.index.history.progress(obj, self.index.child(obj), time, DEADLINE)


@pytest.fixture(params=[False, True], ids=["plain", "scrambled messages"])
def scrambled(request):
    return request.param


@pytest.fixture(params=KINDS)
def child(request, scrambled):
    child = Child(KINDS[request.param], scrambled=scrambled)
    child.begins(100)
    return child


def test_no_step_of_a_resync_is_ill_health(child):
    child.ends(110, READY)
    steps = [
        child.says(LATE, DEPENDING),
        child.says(LATE + 1, PLANNING),
        child.says(LATE + 2, QUEUED),
        child.begins(LATE + 3),
        child.ends(LATE + 4, RUNNING),
        child.says(LATE + 5, RUNNING),
    ]
    assert steps == [ChildPhase.RERUNNING] * 6


@pytest.mark.parametrize("outcome", [Outcome(Phase.FAILED, "ApplyFailed", "refused"), VERIFYING])
def test_a_repair_only_stops_the_soak_however_it_ends(outcome):
    child = Child(ReasonMapping())
    child.begins(100)
    child.ends(110, READY)
    assert child.begins(LATE, repair=True, restore=True) is ChildPhase.RERUNNING
    assert child.ends(LATE + 1, outcome) is ChildPhase.PROGRESSING
    assert child.at(LATE + 300) is ChildPhase.PROGRESSING
    assert child.says(LATE + 301, Outcome(Phase.WAITING, "RepairUndone", "")) is ChildPhase.HELD


def test_a_resync_counts_as_healthy_only_until_the_deadline(child):
    child.ends(110, READY)
    child.says(LATE, DEPENDING)
    assert child.at(LATE + DEADLINE) is ChildPhase.HELD
    child.begins(2 * LATE)
    assert child.at(2 * LATE + DEADLINE) is ChildPhase.PROGRESSING


def test_a_second_run_does_not_make_healthy_what_never_was(child):
    assert child.ends(110, RUNNING) is ChildPhase.PROGRESSING
    child.says(110, VERIFYING)
    child.index = FleetIndex()
    assert child.begins(200) is ChildPhase.PROGRESSING


@pytest.mark.parametrize("outcome", [DEGRADED, Outcome(Phase.FAILED, "HealthCheckFailed", "")])
def test_a_second_run_does_not_make_healthy_what_has_ceased_to_be(outcome, scrambled):
    child = Child(ReasonMapping(), scrambled=scrambled)
    child.begins(100)
    child.ends(110, READY)
    child.says(LATE, outcome)
    assert child.begins(LATE + 1) is ChildPhase.PROGRESSING
    assert child.ends(LATE + 2, READY) is ChildPhase.READY
    assert child.begins(LATE + 3) is ChildPhase.RERUNNING


def test_git_may_be_down_though_the_last_write_needed_no_run(child):
    child.ends(110, READY)
    child.generation, child.annotations[WRITTEN_ANNOTATION] = 2, stamp(200)
    child.says(200, READY)
    child.says(LATE, NO_GIT)
    assert child.at(LATE + 300) is ChildPhase.PROGRESSING


def test_git_may_be_down_while_a_first_plan_waits_for_approval(child):
    child.forgets()
    child.spec = {"approval": "Always"}
    child.says(110, AWAITING)
    child.says(LATE, NO_GIT)
    assert child.at(LATE + 300) is ChildPhase.PROGRESSING


def test_a_slow_plan_that_fails_is_a_failure(child):
    child.ends(110, READY)
    child.generation, child.annotations[WRITTEN_ANNOTATION] = 2, stamp(200)
    child.spec = {"approval": "Always"}
    child.says(200, PLANNING)
    child.says(260, NO_PLAN)
    assert child.at(280) is ChildPhase.FAILED


def test_the_retries_of_a_resyncs_plan_do_not_put_off_the_deadline(child):
    child.ends(110, READY)
    for time in range(LATE, LATE + 900, 300):
        child.says(time - 5, PLANNING)
        assert child.progress(time - 5).since <= LATE
        child.says(time, NO_PLAN)
        assert child.progress(time).since == LATE
    child.says(2 * LATE, READY)
    child.says(3 * LATE, NO_PLAN)
    assert child.progress(3 * LATE).since == 3 * LATE


def test_a_change_that_cannot_be_read_still_fails_soon(child):
    child.ends(110, READY)
    child.generation, child.annotations[WRITTEN_ANNOTATION] = 2, stamp(200)
    child.says(200, NO_GIT)
    assert child.at(220) is ChildPhase.FAILED


def test_a_stall_after_a_long_wait_has_its_grace(child):
    child.ends(110, READY)
    child.generation, child.annotations[WRITTEN_ANNOTATION] = 2, stamp(200)
    child.says(200, AWAITING)
    stall = Outcome(Phase.STALLED, "SourceUnavailable", "no such Secret")
    assert child.says(LATE, stall) is ChildPhase.PROGRESSING


def test_the_retry_that_a_rollout_asks_for_may_wait_for_a_worker(child):
    child.ends(110, Outcome(Phase.FAILED, "ApplyFailed", "no"))
    child.annotations |= {WRITTEN_ANNOTATION: stamp(LATE), SEALANE_REQUEST: "web-2"}
    child.says(LATE, QUEUED)
    assert child.at(LATE + 300) is ChildPhase.PROGRESSING


@pytest.fixture(params=KINDS)
def stored(request):
    """A child whose status an earlier release stored, with no `phase`."""
    child = Child(KINDS[request.param], stores_phase=False)
    child.begins(100)
    return child


def test_a_child_stored_as_ready_is_ready(stored):
    assert stored.ends(110, READY) is ChildPhase.READY
    assert stored.says(LATE, DEPENDING) is ChildPhase.RERUNNING
    assert stored.begins(LATE + 1) is ChildPhase.RERUNNING


@pytest.mark.parametrize("outcome", [DEGRADED, QUEUED, PLANNING], ids=lambda each: each.phase)
def test_a_child_stored_in_progress_neither_passes_a_soak_nor_fails(stored, outcome):
    """Only a message told these apart, so none may count as healthy."""
    stored.ends(110, READY)
    stored.says(LATE, outcome)
    stored.index = FleetIndex()
    progress = stored.progress(LATE + 300)
    assert (progress.phase, progress.since) == (ChildPhase.PROGRESSING, LATE)
    assert ChildView(stored.obj).phase is Phase.DEGRADED
    stored.stores_phase = True
    assert stored.says(LATE + 301, READY) is ChildPhase.READY


def test_a_child_stored_before_it_was_ever_healthy_is_not_healthy(stored):
    assert stored.ends(110, VERIFYING) not in HEALTHY
    assert ChildView(stored.obj).phase is Phase.VERIFYING


def test_a_child_stored_as_failed_stays_failed(stored):
    assert stored.ends(110, Outcome(Phase.FAILED, "ApplyFailed", "no")) is ChildPhase.FAILED


def test_an_outage_does_not_hide_a_failure_of_the_change(child):
    child.ends(110, Outcome(Phase.FAILED, "ApplyFailed", "no"))
    child._more["outageStartTime"] = stamp(120)
    assert child.says(120, NO_GIT) is ChildPhase.FAILED
    child.annotations[WRITTEN_ANNOTATION] = stamp(LATE)
    child.says(LATE, NO_GIT)
    progress = child.progress(LATE + 300)
    assert (progress.phase, progress.unknown) == (ChildPhase.PROGRESSING, True)
    assert progress.since == LATE


def test_a_child_that_an_earlier_release_stored_as_unreachable_is_unknown():
    child = Child(ReasonMapping(), stores_phase=False)
    child.says(LATE, Outcome(Phase.FAILED, "Unreachable", "no answer"))
    assert child.progress(LATE + 300).unknown
