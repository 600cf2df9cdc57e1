"""One rollout in the stage that it occupies: start, hand out, soak, confirm, leave."""

import math
from dataclasses import dataclass

from sealane.api.rollout import ClusterFailure, StageState, Wait
from sealane.base.redaction import shorten
from sealane.base.text import name_first
from sealane.fleet.planner.model import ChildPhase, ClusterProgress, PlannedRollout, Probe, Verdict
from sealane.fleet.planner.progress import CLOCK_SLACK, seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage_counts import StageCounts, count_stage

FAILURES_SHOWN = 10
FRESH = 60.0
"""How old a full look at a cluster may be when the rollout leaves its stage."""
_NOTE_CHECKS_EVERY, _LONGEST_GAP = 60.0, 240.0
_FORCED = "completed by a person"


@dataclass(frozen=True)
class Passed:
    pass


@dataclass(frozen=True)
class Failed:
    message: str


@dataclass(frozen=True)
class Pending:
    wait: Wait
    preemptible: bool = False
    """It is getting nowhere, so a later rollout that is in line for the stage takes its place."""
    always_preemptible: bool = False
    """Any later rollout does, since that will replace the evidence against this one."""


Step = Passed | Failed | Pending


class StageEvaluator:
    def __init__(self, scheduler: Scheduler, rollout: PlannedRollout, stage: int) -> None:
        self._board, self._run, self._index, self._now = scheduler, rollout, stage, scheduler.now
        self._rules, self._stage = scheduler.fleet.stages[stage], rollout.status.stages[stage]
        self._soak = 0 if rollout.spec.skip_soak else self._rules.soak

    def step(self) -> Step:
        rules, stage, spec = self._rules, self._stage, self._run.spec
        counts = count_stage(self._board, self._run, self._index)
        self._count(counts)
        if rules.name in spec.completed_stages:
            return self._leave("COMPLETED", _FORCED)
        if not counts.total:
            self._start_soak_again("its clusters have left")
            return self._empty("it has no cluster to change")
        if not stage.start_time and rules.require_approval:  # noqa: SIM102
            if rules.name not in spec.approved_stages:
                hint = f"run `sealane rollout approve {self._run.name} --stage {rules.name}`"
                return _pending(
                    "Approval", f"stage {rules.name} needs approval; {hint}", needs_person=True
                )
        if len(counts.failed) > counts.budget:
            return Failed(f"stage {rules.name}: {_name(counts.failed)}")
        if not stage.start_time and (held := self._start(counts)):
            return held
        if counts.due and not self._board.is_paused(self._run):
            busy = [*counts.unchecked, *(each.cluster for each in counts.in_progress)]
            stage.running += self._board.assign(self._run, self._index, counts.due, busy)
        step = self._soak_or_wait(counts)
        self._probe(counts)
        return step

    def _count(self, counts: StageCounts) -> None:
        stage = self._stage
        stage.clusters, stage.done = counts.total, len(counts.done)
        stage.running = len(counts.in_progress) + len(counts.unchecked)
        stage.failed = len(counts.failed)
        stage.failures = [
            ClusterFailure(cluster=cluster, message=shorten(message, 400))
            for cluster, message in sorted(counts.failed.items())[:FAILURES_SHOWN]
        ]

    def _start(self, counts: StageCounts) -> Step | None:
        """The stages before may have soaked long ago, so their health is looked at again."""
        if self._board.is_paused(self._run):
            return _pending("Cluster", "")
        if counts.blocked and not (counts.due or counts.ready or counts.in_progress):
            return self._waiting(counts)
        for index, earlier in enumerate(self._run.status.stages[: self._index]):
            if earlier.state != "COMPLETED" or earlier.message == _FORCED:
                continue
            seen = count_stage(self._board, self._run, index, checks=False)
            by_cluster = self._board.progress(self._run)
            failed = {
                name: why
                for name, why in seen.failed.items()
                if name in by_cluster and by_cluster[name].number == self._run.number
            }
            if len(failed) > seen.budget:
                return Failed(f"stage {earlier.name}, after its soak: {_name(failed)}")
            ailing = {each.cluster: each.message for each in seen.in_progress if each.until}
            if len(failed) + len(ailing) > seen.budget:
                message = f"stage {earlier.name} is no longer healthy: {_name(ailing)}"
                return Pending(
                    Wait(reason="EarlierStage", message=message), always_preemptible=True
                )
        self._stage.start_time = stamp(self._now)
        return None

    def _soak_or_wait(self, counts: StageCounts) -> Step:
        stage = self._stage
        if stage.soak_start_time and (why := self._break(counts)):
            self._start_soak_again(why)
        if not stage.soak_start_time:
            if counts.due or counts.blocked or counts.in_progress or counts.unchecked:
                return self._waiting(counts)
            if not any(progress.deploys for progress in counts.done.values()):
                how = " and stayed healthy" if counts.failed else ""
                return self._empty(f"no cluster in it ran the change{how}")
            # Status keeps whole seconds, and rounding down would cut the soak short.
            began = stamp(math.ceil(self._now) if self._soak else self._now)
            stage.soak_start_time = began
            stage.checked_time = began if self._rules.check_interval is not None else None
        self._note_checks(counts)
        end = self._soak_end()
        if self._now < end:
            self._board.decision.requeue_by(end)
            return _pending("Soak", f"stage {stage.name} is soaking", end)
        if counts.due or counts.in_progress:
            return self._waiting(counts)
        if self._board.is_paused(self._run) or not self._is_confirmed(counts):
            return _pending(
                "Confirmation", f"confirming the health of stage {stage.name}{_at_work(counts)}"
            )
        return self._leave("COMPLETED", "")

    def _start_soak_again(self, why: str) -> None:
        stage = self._stage
        if stage.soak_start_time:
            stage.soak_start_time = stage.checked_time = None
            stage.message = shorten(f"the soak was broken: {why}", 400)
            stage.soak_breaks += 1

    def _soak_end(self) -> float:
        began = self._stage.soak_start_time
        return seconds(began) + self._soak if began else math.inf

    def _break(self, counts: StageCounts) -> str:
        """Clusters that came after the soak began neither break it, nor keep it going."""
        assert self._stage.soak_start_time
        began = seconds(self._stage.soak_start_time)
        if began > self._now + CLOCK_SLACK:
            return "the clock was set back"

        def was_there(progress: ClusterProgress) -> bool:
            # A write that lies in the future was made before the clock was set back.
            return not began < int(progress.written) <= self._now

        ailing = {
            each.cluster: each.message for each in counts.in_progress if was_there(each.progress)
        }
        if len(ailing) + len(counts.failed) > counts.budget:
            return _name(ailing)
        healthy = (*counts.done.values(), *counts.unchecked.values())
        if not any(progress.deploys and was_there(progress) for progress in healthy):
            return _name(ailing | counts.failed) or "the clusters that were soaking have left"
        interval, checked = self._rules.check_interval, self._stage.checked_time
        if interval is not None and checked:
            allowed = max(_NOTE_CHECKS_EVERY, interval) + max(_LONGEST_GAP, 2 * interval)
            if self._now - seconds(checked) > allowed:
                return f"its checks were not made after {checked}"
        return ""

    def _note_checks(self, counts: StageCounts) -> None:
        """So that a long absence of the operator is not taken for a soak that went well."""
        interval, stage = self._rules.check_interval, self._stage
        if interval is None:
            stage.checked_time = None
            return
        every = max(_NOTE_CHECKS_EVERY, interval)
        due = seconds(stage.checked_time) + every if stage.checked_time else self._now
        if due > self._now:
            self._board.decision.requeue_by(due)
        elif counts.done:
            stage.checked_time = stamp(self._now)
            self._board.decision.requeue_by(self._now + every)

    def _confirm_after(self) -> float | None:
        end = self._soak_end()
        if self._now < end or self._board.is_paused(self._run):
            return None
        return max(end, self._now - FRESH - 2 * (self._rules.check_interval or 0))

    def _is_confirmed(self, counts: StageCounts) -> bool:
        after, check_results = self._confirm_after(), self._run.check_results
        if counts.unchecked or after is None:
            return False
        return all(
            progress.phase is ChildPhase.READY
            and name in check_results
            and check_results[name].confirmed >= after
            for name, progress in counts.done.items()
        )

    def _probe(self, counts: StageCounts) -> None:
        if self._stage.end_time:
            return
        confirm_after, has_checks = self._confirm_after(), self._rules.check_interval is not None
        for cluster in counts.ready:
            after, check_results = confirm_after, self._run.check_results.get(cluster)
            # A look that went badly must stand until another goes well, though it broke the soak.
            if (
                after is None
                and not has_checks
                and check_results
                and check_results.verdict is not Verdict.PASS
            ):
                after = check_results.since
            if has_checks or after is not None:
                self._board.decision.probes.append(Probe(self._run.name, cluster, after))

    def _waiting(self, counts: StageCounts) -> Pending:
        broken = bool(self._stage.soak_breaks and not self._stage.soak_start_time)
        if counts.in_progress or counts.unchecked or counts.due:
            waits = {each.cluster: each.message for each in counts.in_progress}
            waits |= dict.fromkeys(counts.unchecked, "its checks have not answered yet")
            waits = waits or dict.fromkeys((each.name for each in counts.due), "starting")
            ends = [each.until for each in counts.in_progress if each.until is not None]
            needs_person = bool(counts.in_progress) and all(
                each.progress.suspended or each.progress.needs_person for each in counts.in_progress
            )
            wait = _pending(
                "Cluster", _name(waits), min(ends, default=None), needs_person=needs_person
            ).wait
            return Pending(wait, preemptible=broken)
        first = min(counts.blocked, key=lambda e: (e.until is None, e.until or 0, e.cluster))
        alike = {
            each.cluster: each.blocker.message
            for each in counts.blocked
            if (each.blocker.reason, each.until) == (first.blocker.reason, first.until)
        }
        reason, needs_person = first.blocker.reason, first.blocker.needs_person
        wait = _pending(reason, _name(alike), first.until, needs_person=needs_person).wait
        return Pending(wait, preemptible=broken or any(e.blocker.permanent for e in counts.blocked))

    def _empty(self, why: str) -> Step:
        if self._index or self._rules.allow_empty or self._run.spec.clusters:
            return self._leave("SKIPPED", why)
        message = (
            f"stage {self._rules.name} tested nothing, as {why}; give it a cluster, set its "
            f"allowEmpty, or run `sealane rollout complete-stage {self._run.name}`"
        )
        return Pending(_pending("EmptyStage", message, needs_person=True).wait, preemptible=True)

    def _leave(self, state: StageState, message: str) -> Passed:
        stage = self._stage
        stage.state, stage.message, stage.end_time = state, message, stamp(self._now)
        return Passed()


def _pending(
    reason: str, message: str, until: float | None = None, *, needs_person: bool = False
) -> Pending:
    end = None if until is None else stamp(math.ceil(until))
    return Pending(Wait(reason=reason, message=message, until=end, needs_person=needs_person))


def _at_work(counts: StageCounts) -> str:
    busy = {n: s.message for n, s in counts.done.items() if s.phase is not ChildPhase.READY}
    return f", which waits for {_name(busy)}" if busy else ""


def _name(troubles: dict[str, str]) -> str:
    """It stands in several places of a status, so it is kept short."""
    return shorten(name_first(troubles).removesuffix(": "), 700)
