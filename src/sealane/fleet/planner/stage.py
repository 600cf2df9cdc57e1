"""Moves one rollout through the stage that it occupies: start, write, soak, confirm, leave."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sealane.api.model import ObjectRef
from sealane.api.rollout import ClusterFailure, StageState, Wait
from sealane.base.key import Key
from sealane.base.redaction import shorten
from sealane.base.text import first_problem
from sealane.fleet.planner.model import ChildPhase, ClusterProgress, PlannedRollout, Probe, Verdict
from sealane.fleet.planner.progress import CLOCK_SLACK, seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.stage_counts import Cause, StageCounts

FAILURES_SHOWN = 10
_MAX_CONFIRMATION_AGE = 60.0
_RECORD_CHECKS_EVERY, _MAX_CHECK_GAP = 60.0, 240.0

Causes = Mapping[str, Cause]


class Passed:
    """The rollout has left the stage."""


@dataclass(frozen=True)
class Failed:
    message: str
    cluster: str
    object: Key | None


@dataclass(frozen=True)
class Pending:
    wait: Wait
    preemptible: bool = False
    """The rollout is stuck, so a later one that is queued for this stage supersedes it."""
    always_preemptible: bool = False
    """Any later rollout supersedes it, since that one would hide an earlier stage's failure."""


StageResult = Passed | Failed | Pending


class StageEvaluator:
    def __init__(self, scheduler: Scheduler, rollout: PlannedRollout, index: int) -> None:
        self._scheduler, self._rollout, self._index = scheduler, rollout, index
        self._rules, self._stage = scheduler.fleet.stages[index], rollout.status.stages[index]
        self._now, self._paused = scheduler.now, scheduler.is_paused(rollout)
        self._soak = 0 if rollout.spec.skip_soak else self._rules.soak

    def evaluate(self) -> StageResult:
        rollout, stage, name = self._rollout, self._stage, self._rules.name
        counts = StageCounts(self._scheduler, rollout, self._index)
        self._record_counts(counts)
        if name in rollout.spec.completed_stages:
            return self._leave("COMPLETED", "completed by a user", forced=True)
        if not counts.total:
            self._restart_soak("its clusters have left")
            return self._skip_or_wait("it has no cluster to change")
        unapproved = self._rules.require_approval and name not in rollout.spec.approved_stages
        if unapproved and not stage.start_time:
            hint = f"run `sealane rollout approve {rollout.name} --stage {name}`"
            message = f"stage {name} needs approval; {hint}"
            return Pending(Wait(reason="Approval", message=message, needs_person=True))
        if len(counts.failed) > counts.budget:
            return _failed(f"stage {name}", counts.failed)
        if not stage.start_time and (not_started := self._start(counts)):
            return not_started
        if counts.due and not self._paused:
            busy = [*counts.unchecked, *counts.in_progress]
            stage.running += self._scheduler.assign(rollout, self._index, counts.due, busy)
        result = self._soak_or_wait(counts)
        self._request_probes(counts)
        return result

    def _record_counts(self, counts: StageCounts) -> None:
        stage = self._stage
        stage.clusters, stage.done = counts.total, len(counts.done)
        stage.running = len(counts.in_progress) + len(counts.unchecked)
        stage.failed = len(counts.failed)
        stage.failures = [
            ClusterFailure(cluster=name, message=shorten(cause.message, 400), check=cause.check)
            for name, cause in sorted(counts.failed.items())[:FAILURES_SHOWN]
        ]

    def _start(self, counts: StageCounts) -> StageResult | None:
        """Start the stage, or say why not. Earlier stages may have soaked long ago: check them."""
        scheduler, rollout = self._scheduler, self._rollout
        if self._paused:
            return Pending(Wait(reason="Paused", message=""))
        if counts.blocked and not (counts.due or counts.ready or counts.in_progress):
            return self._wait_for_clusters(counts)
        progress_of = rollout.progress or scheduler.queue.progress.get
        for index, earlier in enumerate(rollout.status.stages[: self._index]):
            # Status that an earlier release stored has no `forced`, so there the spec decides.
            named = earlier.name in rollout.spec.completed_stages
            forced = named if earlier.forced is None else earlier.forced
            if earlier.state != "COMPLETED" or forced:
                continue
            recount = StageCounts(scheduler, rollout, index, checks=False)
            failed = {
                name: cause
                for name, cause in recount.failed.items()
                if (progress := progress_of(name)) and progress.number == rollout.number
            }
            if len(failed) > recount.budget:
                return _failed(f"stage {earlier.name}, after its soak", failed)
            degraded = {name: e.cause for name, e in recount.in_progress.items() if e.deadline}
            if len(failed) + len(degraded) > recount.budget:
                prefix = f"stage {earlier.name} is no longer healthy: "
                return Pending(_wait("EarlierStage", degraded, prefix), always_preemptible=True)
        self._stage.start_time = stamp(self._now)
        return None

    def _soak_or_wait(self, counts: StageCounts) -> StageResult:
        stage = self._stage
        if stage.soak_start_time and (why := self._why_soak_broke(counts, stage.soak_start_time)):
            self._restart_soak(why)
        if not stage.soak_start_time:
            if counts.due or counts.blocked or counts.in_progress or counts.unchecked:
                return self._wait_for_clusters(counts)
            if not any(progress.really_deploys for progress in counts.done.values()):
                how = " and stayed healthy" if counts.failed else ""
                return self._skip_or_wait(f"no cluster in it ran the change{how}")
            # Status keeps whole seconds, and rounding down would cut the soak short.
            stage.soak_start_time = stamp(math.ceil(self._now) if self._soak else self._now)
            stage.checked_time = stage.soak_start_time
        self._record_checked_time(counts)
        if self._now < (end := self._soak_end()):
            self._scheduler.decision.requeue_by(end)
            message = f"stage {stage.name} is soaking"
            return Pending(Wait(reason="Soak", message=message, until=stamp(math.ceil(end))))
        if counts.due or counts.in_progress:
            return self._wait_for_clusters(counts)
        if not self._paused and self._is_confirmed(counts):
            return self._leave("COMPLETED", "")
        message = f"confirming the health of stage {stage.name}"
        if rerunning := {
            name: Cause(progress.message, progress.object)
            for name, progress in counts.done.items()
            if progress.phase is not ChildPhase.READY
        }:
            return Pending(_wait("Confirmation", rerunning, f"{message}, which waits for "))
        return Pending(Wait(reason="Confirmation", message=message))

    def _restart_soak(self, why: str) -> None:
        stage = self._stage
        if stage.soak_start_time:
            stage.soak_start_time = stage.checked_time = None
            stage.message = shorten(f"the soak was broken: {why}", 400)
            stage.soak_breaks += 1

    def _soak_end(self) -> float:
        began = self._stage.soak_start_time
        return seconds(began) + self._soak if began else math.inf

    def _why_soak_broke(self, counts: StageCounts, start_time: str) -> str:
        """Clusters written after the soak began neither break it nor keep it going."""
        began = seconds(start_time)
        if began > self._now + CLOCK_SLACK:
            return "the clock was set back"

        def is_soaking(progress: ClusterProgress) -> bool:
            # A write that lies in the future was made before the clock was set back.
            return not began < int(progress.written) <= self._now

        degraded = {n: e.cause for n, e in counts.in_progress.items() if is_soaking(e.progress)}
        if len(degraded) + len(counts.failed) > counts.budget:
            return _describe(degraded)
        healthy = (*counts.done.values(), *counts.unchecked.values())
        if not any(progress.really_deploys and is_soaking(progress) for progress in healthy):
            return _describe(degraded | counts.failed) or "the clusters that were soaking have left"
        interval, checked = self._rules.check_interval, self._stage.checked_time
        if interval is not None and checked:
            allowed = max(_RECORD_CHECKS_EVERY, interval) + max(_MAX_CHECK_GAP, 2 * interval)
            if self._now - seconds(checked) > allowed:
                return f"its checks did not run after {checked}"
        return ""

    def _record_checked_time(self, counts: StageCounts) -> None:
        """Refresh `checkedTime`, so that a long operator outage does not count as a good soak."""
        interval, stage = self._rules.check_interval, self._stage
        if interval is None:
            stage.checked_time = None
            return
        every = max(_RECORD_CHECKS_EVERY, interval)
        due = seconds(stage.checked_time) + every if stage.checked_time else self._now
        if due > self._now:
            self._scheduler.decision.requeue_by(due)
        elif counts.done:
            stage.checked_time = stamp(self._now)
            self._scheduler.decision.requeue_by(self._now + every)

    def _confirm_after(self) -> float | None:
        """Return the earliest start of a confirmation that counts. None until the soak ends."""
        end = self._soak_end()
        if self._now < end or self._paused:
            return None
        return max(end, self._now - _MAX_CONFIRMATION_AGE - 2 * (self._rules.check_interval or 0))

    def _is_confirmed(self, counts: StageCounts) -> bool:
        """Whether every cluster has been seen healthy, bypassing caches, since the soak ended."""
        after, results = self._confirm_after(), self._rollout.check_results
        if counts.unchecked or after is None:
            return False
        return all(
            each.phase is ChildPhase.READY and name in results and results[name].confirmed >= after
            for name, each in counts.done.items()
        )

    def _request_probes(self, counts: StageCounts) -> None:
        if self._stage.end_time:
            return
        confirm_after, has_checks = self._confirm_after(), self._rules.check_interval is not None
        for cluster in counts.ready:
            after, result = confirm_after, self._rollout.check_results.get(cluster)
            # Keep probing after a failed confirmation, or its result would go with the broken soak.
            if after is None and not has_checks and result and result.verdict is not Verdict.PASS:
                after = result.since
            if has_checks or after is not None:
                self._scheduler.decision.probes.append(Probe(self._rollout.name, cluster, after))

    def _wait_for_clusters(self, counts: StageCounts) -> Pending:
        broken = bool(self._stage.soak_breaks and not self._stage.soak_start_time)
        running, blocked = counts.in_progress.values(), counts.blocked
        if running or counts.unchecked or counts.due:
            causes = {name: each.cause for name, each in counts.in_progress.items()}
            causes |= dict.fromkeys(counts.unchecked, Cause("its checks have not answered yet"))
            causes = causes or dict.fromkeys((each.name for each in counts.due), Cause("starting"))
            until = min((e.deadline for e in running if e.deadline is not None), default=None)
            wait = _wait("Cluster", causes, until=until)
            wait.needs_person = bool(running) and all(
                each.progress.suspended or each.progress.needs_user for each in running
            )
            return Pending(wait, preemptible=broken)
        first = blocked[min(blocked, key=lambda name: (blocked[name].until or math.inf, name))]
        causes = {
            name: Cause(each.message, each.object)
            for name, each in blocked.items()
            if (each.reason, each.until) == (first.reason, first.until)
        }
        wait = _wait(first.reason, causes, until=first.until)
        wait.needs_person = first.needs_user
        return Pending(wait, broken or any(each.permanent for each in blocked.values()))

    def _skip_or_wait(self, why: str) -> StageResult:
        """Skip a stage that tested nothing, unless it is the first, which is the canary."""
        if self._index or self._rules.allow_empty or self._rollout.spec.clusters:
            return self._leave("SKIPPED", why)
        message = (
            f"stage {self._rules.name} tested nothing, as {why}; give it a cluster, set its "
            f"allowEmpty, or run `sealane rollout complete-stage {self._rollout.name}`"
        )
        wait = Wait(reason="EmptyStage", message=message, needs_person=True)
        return Pending(wait, preemptible=True)

    def _leave(self, state: StageState, message: str, *, forced: bool = False) -> Passed:
        stage = self._stage
        stage.forced = forced
        stage.state, stage.message, stage.end_time = state, message, stamp(self._now)
        return Passed()


def _wait(reason: str, causes: Causes, prefix: str = "", until: float | None = None) -> Wait:
    first = min(causes)
    return Wait(
        reason=reason,
        message=prefix + _describe(causes),
        until=None if until is None else stamp(math.ceil(until)),
        cluster=first,
        object=ObjectRef.of(causes[first].object),
        check=causes[first].check,
    )


def _failed(where: str, causes: Causes) -> Failed:
    first = min(causes)
    return Failed(f"{where}: {_describe(causes)}", first, causes[first].object)


def _describe(causes: Causes) -> str:
    """Keep the text short, since status repeats it in several places."""
    messages = {cluster: cause.message for cluster, cause in causes.items()}
    return shorten(first_problem(messages).removesuffix(": "), 700)
