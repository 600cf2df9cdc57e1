"""Moves one rollout through the stage that it occupies: start, write, soak, confirm, leave."""

import math
from dataclasses import dataclass

from sealane.api.rollout import ClusterFailure, StageState, Wait
from sealane.base.duration import format_duration
from sealane.base.key import Key
from sealane.base.redaction import shorten
from sealane.fleet.planner.causes import Cause, Causes, describe, wait_for
from sealane.fleet.planner.model import ChildPhase, PlannedRollout, Probe, Verdict
from sealane.fleet.planner.progress import seconds, stamp
from sealane.fleet.planner.scheduler import Scheduler
from sealane.fleet.planner.soak import Soak
from sealane.fleet.planner.stage_counts import StageCounts

FAILURES_SHOWN = 10
_MAX_CONFIRMATION_AGE = 60.0
_PREEMPT_HOLD_AFTER = 300.0
"""A short outage must not cost a soak its place, and a fix must not wait behind a long one."""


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
        self._soak = Soak(scheduler, rollout, index)

    def evaluate(self) -> StageResult:
        rollout, stage, name = self._rollout, self._stage, self._rules.name
        counts = StageCounts(self._scheduler, rollout, self._index)
        self._record_counts(counts)
        if name in rollout.spec.completed_stages:
            return self._leave("COMPLETED", "completed by a user", forced=True)
        if not counts.total:
            self._soak.restart("its clusters have left")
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
        # The change may be what took clusters away, so it goes no further until they are back.
        if (
            counts.due
            and not self._paused
            and len(counts.failed) + len(counts.away) <= counts.budget
        ):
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
        if counts.blocked and not (counts.due or counts.ready or counts.in_progress or counts.away):
            return self._wait_for_clusters(counts)
        for index, earlier in enumerate(rollout.status.stages[: self._index]):
            # Status that an earlier release stored has no `forced`, so there the spec decides.
            named = earlier.name in rollout.spec.completed_stages
            forced = named if earlier.forced is None else earlier.forced
            if earlier.state != "COMPLETED" or forced:
                continue
            recount = StageCounts(scheduler, rollout, index, checks=False)
            failed = recount.failed_with_change()
            if len(failed) > recount.budget:
                return _failed(f"stage {earlier.name}, after its soak", failed)
            degraded = {name: e for name, e in recount.in_progress.items() if e.deadline}
            if len(failed) + len(degraded) > recount.budget:
                prefix = f"stage {earlier.name} is no longer healthy: "
                wait = wait_for("EarlierStage", {n: e.cause for n, e in degraded.items()}, prefix)
                known = any(each.unknown_since is None for each in degraded.values())
                return Pending(wait, always_preemptible=known)
        self._stage.start_time = stamp(self._now)
        return None

    def _soak_or_wait(self, counts: StageCounts) -> StageResult:
        stage, soak = self._stage, self._soak
        soak.update(counts)
        if not stage.soak_start_time:
            if counts.due or counts.blocked or counts.in_progress or counts.unchecked:
                return self._wait_for_clusters(counts)
            if not any(progress.really_deploys for progress in counts.done.values()):
                return self._end_untested(counts)
            soak.start()
        if stage.soak_held_time:
            return self._wait_in_hold(counts, seconds(stage.soak_held_time))
        if self._now < soak.end:
            self._scheduler.decision.requeue_by(soak.end)
            stage.confirmation_start_time, until = None, stamp(math.ceil(soak.end))
            return Pending(
                Wait(reason="Soak", message=f"stage {stage.name} is soaking", until=until)
            )
        if counts.due or counts.in_progress:
            stage.confirmation_start_time = None
            return self._wait_for_clusters(counts)
        return self._confirm(counts)

    def _end_untested(self, counts: StageCounts) -> StageResult:
        """No cluster is left to soak. `maxFailures` does not cover all that got the change."""
        if counts.failed_with_change():
            return _failed(f"stage {self._rules.name}", counts.failed)
        return self._skip_or_wait("no cluster in it ran the change")

    def _wait_in_hold(self, counts: StageCounts, since: float) -> Pending:
        held = [counts.in_progress[name] for name in self._soak.held_by.keys() & counts.in_progress]
        until = min((each.deadline for each in held if each.deadline is not None), default=None)
        wait = wait_for("Cluster", self._soak.held_by, until=until)
        wait.needs_person = bool(held) and all(each.drifted for each in held)
        found = min((each.unknown_since or since for each in held), default=math.inf)
        if self._now < (preempt_at := found + _PREEMPT_HOLD_AFTER) < math.inf:
            self._scheduler.decision.requeue_by(preempt_at)
        return Pending(wait, preemptible=wait.needs_person or self._now >= preempt_at)

    def _confirm(self, counts: StageCounts) -> StageResult:
        """Leave once every cluster has been seen healthy, bypassing caches, since the soak."""
        stage, scheduler = self._stage, self._scheduler
        message = f"confirming the health of stage {stage.name}"
        if self._paused:
            stage.confirmation_start_time = None
            return Pending(Wait(reason="Confirmation", message=message))
        if not (waiting := self._unconfirmed(counts, self._confirm_after() or 0)):
            return self._leave("COMPLETED", "")
        stage.confirmation_start_time = stage.confirmation_start_time or stamp(self._now)
        since = scheduler.with_grace(self._index, seconds(stage.confirmation_start_time))
        if scheduler.is_overdue(self._index, since):
            return self._end_confirmation(counts, seconds(stage.confirmation_start_time))
        busy = {n: waiting[n] for n, e in counts.done.items() if e.phase is not ChildPhase.READY}
        until = since + scheduler.deadline(self._index)
        if busy:
            return Pending(wait_for("Confirmation", busy, f"{message}, which waits for ", until))
        return Pending(Wait(reason="Confirmation", message=message, until=stamp(math.ceil(until))))

    def _unconfirmed(
        self, counts: StageCounts, after: float, runs_before: float = math.inf
    ) -> dict[str, Cause]:
        results = self._rollout.check_results
        found = dict.fromkeys(counts.unchecked, Cause("its checks have not answered yet"))
        for name, each in counts.done.items():
            if each.phase is not ChildPhase.READY and each.since <= runs_before:
                found[name] = Cause(each.message, each.object)
            elif name not in results or results[name].confirmed < after:
                found[name] = Cause("its live state could not be read", each.object)
        return found

    def _end_confirmation(self, counts: StageCounts, began: float) -> StageResult:
        """Count as failed the clusters that have not been confirmed at any time since the soak.

        In a large stage some child may always be in a resync, so a later run is no failure.
        """
        limit = format_duration(self._scheduler.deadline(self._index))
        counts.failed |= {
            name: cause._replace(
                message=f"not confirmed within the deadline of {limit}: {cause.message}"
            )
            for name, cause in self._unconfirmed(counts, self._soak.end, began).items()
        }
        counts.done = {name: e for name, e in counts.done.items() if name not in counts.failed}
        counts.unchecked = {}
        self._record_counts(counts)
        tested = any(each.really_deploys for each in counts.done.values())
        if len(counts.failed) > counts.budget or not tested:
            return _failed(f"stage {self._rules.name}", counts.failed)
        return self._leave("COMPLETED", "")

    def _confirm_after(self) -> float | None:
        """Return the earliest start of a confirmation that counts. None until the soak ends."""
        end, start = self._soak.end, self._stage.confirmation_start_time
        if self._now < end or self._paused:
            return None
        # The allowed age grows, or confirmations that are slow would never all be fresh together.
        taken = self._now - seconds(start) if start else 0
        age = max(_MAX_CONFIRMATION_AGE + 2 * (self._rules.check_interval or 0), taken / 2)
        return max(end, self._now - age)

    def _request_probes(self, counts: StageCounts) -> None:
        if self._stage.end_time:
            return
        confirm_after, has_checks = self._confirm_after(), self._rules.check_interval is not None
        for cluster in counts.ready:
            after, result = confirm_after, self._rollout.check_results.get(cluster)
            # Repeat a failed confirmation, or its result would go when it holds the soak.
            if after is None and result and result.verdict is not Verdict.PASS and not result.check:
                after = result.since
            if has_checks or after is not None:
                self._scheduler.decision.probes.append(Probe(self._rollout.name, cluster, after))

    def _wait_for_clusters(self, counts: StageCounts) -> Pending:
        broken = bool(self._stage.soak_breaks and not self._stage.soak_start_time)
        running, blocked = counts.in_progress.values(), counts.blocked
        if running or counts.unchecked or counts.due:
            causes = {name: each.cause for name, each in counts.in_progress.items()}
            causes |= dict.fromkeys(counts.unchecked, Cause("its checks have not answered yet"))
            away = {name: blocked[name] for name in counts.away if name in blocked}
            causes |= {name: Cause(each.message, each.object) for name, each in away.items()}
            causes = causes or dict.fromkeys((each.name for each in counts.due), Cause("starting"))
            deadlines = [*(e.deadline for e in running), *(e.until for e in away.values())]
            wait = wait_for("Cluster", causes, until=min(filter(None, deadlines), default=None))
            wait.needs_person = bool(running) and all(
                each.progress.suspended or each.progress.needs_user or each.drifted
                for each in running
            )
            return Pending(wait, preemptible=broken or any(each.drifted for each in running))
        first = blocked[min(blocked, key=lambda name: (blocked[name].until or math.inf, name))]
        causes = {
            name: Cause(each.message, each.object)
            for name, each in blocked.items()
            if (each.reason, each.until) == (first.reason, first.until)
        }
        wait = wait_for(first.reason, causes, until=first.until)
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


def _failed(where: str, causes: Causes) -> Failed:
    first = min(causes)
    return Failed(f"{where}: {describe(causes)}", first, causes[first].object)
