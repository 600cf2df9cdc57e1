"""Takes a run from the queue for a worker, through its record in status, to the history."""

from dataclasses import replace
from typing import Any

from sealane.api.deployable import Action, Applied, PastRun, Run
from sealane.api.plan import AWAITING_APPROVAL
from sealane.api.requests import requests_of
from sealane.api.view import Phase
from sealane.base.backoff import backoff
from sealane.base.errors import Deferred, SealaneError, TerminalError, TransientError
from sealane.base.redaction import shorten
from sealane.reconciler import drift, guards, lapses, left_behind, outages
from sealane.reconciler.context import AnyContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import (
    TAKE_OVER_FOUND,
    AnyEngine,
    Failed,
    Inputs,
    Lost,
    Result,
    Running,
    Succeeded,
)
from sealane.reconciler.runs import cancel_unlock, people
from sealane.reconciler.runs.log import RunLog
from sealane.reconciler.runs.worker_pool import WorkerPool
from sealane.reconciler.state import ActiveRun, LastRun, Queued, RunFailure
from sealane.runtime.conditions import Outcome
from sealane.runtime.context import classify_error

HISTORY = 5
_HISTORY_CHARACTERS = 400


class RunManager:
    def __init__(self, deps: ReconcilerDeps, engine: AnyEngine, workers: WorkerPool) -> None:
        self._deps, self._engine, self._workers = deps, engine, workers

    async def start(
        self, ctx: AnyContext, inputs: Inputs[Any], action: Action, fingerprint: str
    ) -> Outcome:
        """Take a worker, record the run in status, and only then start it."""
        lock = self._deps.lock_of(inputs)
        if not self._workers.acquire(ctx.key, lock, urgent=ctx.urgent):
            return self._queue(ctx, inputs, lock)
        inputs = await self._engine.prepare(ctx, inputs)
        run = Run(
            id=ctx.new_id(ctx.status.run_count + 1),
            action=action,
            start_time=ctx.now,
            generation=ctx.generation,
            revision=inputs.revision,
            origin=inputs.artifact.origin if inputs.artifact else "",
            fingerprint=fingerprint,
            exclusive=lock,
            unlock="" if inputs.left_behind else cancel_unlock.to_unlock(ctx),
            repair=inputs.repair,
            restore=inputs.restore,
            left_behind=inputs.left_behind,
        )
        run.audit = people.behind(ctx, inputs, run)
        outcome = await self._record(ctx, inputs, run)
        ctx.state.activity = ActiveRun(run)
        ctx.state.rerun_requests.clear()
        _reset_run_state(ctx, run, resumed=False)
        try:
            await self._engine.start(ctx, inputs, run)
        except Deferred:
            raise
        except Exception as error:
            # The start may have taken effect all the same, so `Engine.observe` decides.
            failure = ctx.state.last_run.start_error = classify_error(error, ctx.reader.redactor)
            failure.message = ctx.reader.redact(failure.message)
        if run.id not in ctx.mgr.fence.local_runs:
            # The run is remote or failed to start, so nothing will enqueue the object.
            ctx.reader.requeue_after(0)
        return outcome

    def _queue(self, ctx: AnyContext, inputs: Inputs[Any], lock: str) -> Outcome:
        # Other runs go first, and may change what this one would do. So its plan is made again.
        ctx.state.task_results.pop("plan", None)
        now, queued = ctx.mgr.clock.monotonic(), ctx.previous_activity
        if not isinstance(queued, Queued):
            queued = Queued(now + self._workers.status_delay)
        ctx.state.activity = queued
        # With dependents, status says so at once. Otherwise they would take the object for Ready.
        # So it does if neither the spec nor the source shows siblings that a run is due.
        evident = ctx.spec_changed or inputs.revision != ctx.status.last_attempted_revision
        may_delay = (evident or inputs.restore) and not self._deps.graph.dependents(ctx.key)
        if now < queued.report_at and may_delay and not inputs.left_behind:
            ctx.reader.requeue_after(queued.report_at - now)
            raise Deferred
        if not (holder := self._workers.lock_holder(lock)):
            return Outcome.progress(Phase.QUEUED, "queued for a free worker")
        ctx.reader.track(holder)
        # The names of another namespace's objects are not this object's to show.
        shown = holder if holder.namespace == ctx.key.namespace else None
        return Outcome(Phase.QUEUED, "Progressing", "queued behind a run on the same target", shown)

    async def _record(self, ctx: AnyContext, inputs: Inputs[Any], run: Run) -> Outcome:
        """Save the run and its target. The destroy of an earlier target changes no condition."""
        status, before = ctx.status, ctx.status.dump()
        status.run, status.plan, outcome = run, None, _progress(ctx, run)
        ctx.set_condition(AWAITING_APPROVAL, "", "")
        try:
            if run.left_behind:
                left_behind.record_start(ctx, run.left_behind)
                self._engine.record_target(ctx, inputs, run)
            else:
                _record_start(ctx, inputs, run)
                self._engine.record_target(ctx, inputs, run)
                outcome = ctx.set_outcome(outcome)
                self._engine.mirror_status(ctx, outcome)
            await ctx.save()
        except Exception:
            # Restore the status, so that saving this error does not save a run that never began.
            ctx.status = type(status).model_validate(before)
            raise
        if "run" not in ctx.obj["status"]:
            status.run = None
            raise TerminalError(
                "the API server dropped the run's record, so the CRD is not Sealane's; apply "
                "`sealane crds` again",
                reason="ForeignCRD",
            )
        return outcome

    async def follow(self, ctx: AnyContext, run: Run) -> Outcome | None:
        """Return the run's progress, or None once it has ended and its result is in the status."""
        if any(past.id == run.id for past in ctx.status.history):
            # The result was saved, and only the response to that write was lost.
            ctx.status.run = None
            return None
        ctx.status.run = run
        log = ctx.log
        if not (log and log.id == run.id):
            log = _reset_run_state(ctx, run, resumed=True)
        result = await self._engine.observe(ctx, run)
        if isinstance(result, Lost) and ctx.state.last_run.start_error:
            result = Failed(ctx.state.last_run.start_error)
        limit, timeout = ctx.run_timeout, f"after spec.runTimeout ({ctx.raw_spec('runTimeout')})"
        left = None if limit is None else limit - ctx.seconds_since(run.start_time)
        overdue, cancelled = left is not None and left <= 0, cancel_unlock.is_cancelled(ctx, run)
        if not isinstance(result, Running):
            if cancelled and not isinstance(result, Succeeded):
                result = cancel_unlock.as_cancelled(run, result)
                ctx.status.cancelled = ctx.status.cancelled if run.left_behind else run
            elif overdue and isinstance(result, Failed):
                message = f"stopped {timeout}: {result.error.message}"
                error = TransientError(message, reason="RunTimedOut", outage=result.error.outage)
                result = replace(result, error=error)
            elif isinstance(result, Failed) and not run.left_behind:
                outages.judge(ctx, result.error)
            self._finish(ctx, run, result)
            return None
        if not result.uses_worker:
            self._workers.keep_only_lock(ctx.key)
        message = result.message
        if cancelled or overdue:
            await self._engine.cancel(ctx, run)
            message = "stopping, as it was cancelled" if cancelled else f"stopping, {timeout}"
        elif left is not None:
            ctx.reader.requeue_after(left)
        log.step(ctx.reader.redact(message))
        if result.poll is not None:
            ctx.reader.requeue_after(result.poll)
        return _progress(ctx, run, message)

    def _finish(self, ctx: AnyContext, run: Run, result: Result) -> None:
        status, now, last_run = ctx.status, ctx.now, ctx.state.last_run
        status.run = None
        cancel_unlock.mark_unlock_handled(ctx, run)
        # Detach the log, or `ctx.event` would write the final message to it a second time.
        log, last_run.log = last_run.log, None
        stopped = isinstance(result, Failed) and result.error.reason == TAKE_OVER_FOUND
        match result:
            case Succeeded() if run.left_behind:
                message = ctx.reader.redact(result.message)
            case Failed(error) if run.left_behind:
                message = ctx.reader.redact(error.message)
            case Failed(error) if stopped:
                message = ctx.reader.redact(error.message)
                ctx.event(error.reason, message, revision=run.revision)
            case Succeeded():
                message, status.failures = ctx.reader.redact(result.message), 0
                status.unfinished_repair = ""
                ready = result.ready and not run.restore  # A restore sees only some resources.
                last_run.needs_verifying = not ready or bool(ctx.raw_spec("writeOutputs"))
                status.applied = Applied(
                    fingerprint=run.fingerprint, time=now, origin=run.origin, message=message
                )
                if run.action == "Apply":
                    status.last_applied_revision = run.revision
                    if self._engine.restores and not run.restore:
                        drift.report_in_sync(ctx)
                reason = "Applied" if run.action == "Apply" else "Destroyed"
                ctx.event(reason, message, revision=run.revision)
            case Failed(error):
                message = ctx.reader.redact(error.message)
                status.failures += 1
                ctx.event(error.reason, message, warning=True, revision=run.revision)
            case Lost():
                message = f"run {run.id} ended while the operator was away; it will be repeated"
                ctx.event("RunLost", message, warning=True, revision=run.revision)
        brief = shorten(message, _HISTORY_CHARACTERS)
        ending = "Stopped" if stopped else type(result).__name__
        outage = bool(result.error.outage) if isinstance(result, Failed) else ending == "Lost"
        past = PastRun.model_validate(
            run.dump() | {"result": ending, "endTime": now, "message": brief, "outage": outage}
        )
        past.audit = [*people.who_cancelled(ctx, run), *past.audit]
        if log:
            log.close(past.result, message, force=past.result == "Failed" and brief != message)
        last_run.log = log
        own, status.history = status.last_run, [past, *status.history][:HISTORY]
        if own and not status.last_run:
            status.history[-1] = own  # Retries and rollouts are decided from it.
        if isinstance(result, Failed) and not (stopped or run.left_behind):
            last_run.failure = self._failure(ctx, run, result.error)
        self._engine.record_result(ctx, run, result)
        if run.left_behind:
            left_behind.record_result(ctx, run.left_behind, result)
        metric = ctx.mgr.metrics.runs.labels(ctx.key.kind, run.action, past.result)
        metric.observe(max(ctx.seconds_since(run.start_time), 0))

    def _failure(self, ctx: AnyContext, run: Run, error: SealaneError) -> RunFailure:
        attempt = (run.fingerprint, run.generation)
        if isinstance(error, TerminalError):
            if run.action == "Apply" or error.reason == cancel_unlock.CANCELLED:
                return RunFailure(attempt, error)
            # A destroy never stalls, because nobody edits an object that is being deleted.
            error = TransientError(error.message, reason=error.reason, blocked_by=error.blocked_by)
        delay = self._engine.retry_delay(ctx, error) or backoff(ctx.consecutive_failures)
        if error.outage:
            delay = min(delay, backoff(ctx.consecutive_failures, most=outages.LONGEST_RETRY))
        return RunFailure(attempt, error, ctx.mgr.clock.monotonic() + delay)


def _record_start(ctx: AnyContext, inputs: Inputs[Any], run: Run) -> None:
    """Count the run. From here until a success, nothing counts as applied.

    A restore is the exception: however it ends, it leaves no other inputs half applied.
    """
    status = ctx.status
    if run.revision and run.revision != status.last_attempted_revision:
        ctx.event("NewRevision", f"new revision {run.revision}", revision=run.revision)
    only_repairs = inputs.guard == "Repair" and not run.restore and guards.reapplies(ctx, inputs)
    status.unfinished_repair = run.fingerprint if only_repairs else ""
    status.held_repair = False
    lapses.end_for_run(ctx, run)
    status.run_count += 1
    status.cancelled = None
    status.applied = status.applied if run.restore else None
    drift.reset_for_run(ctx, repair=inputs.repair)
    status.last_attempted_revision = run.revision or status.last_attempted_revision
    status.handled_requests = requests_of(ctx.obj)


def _reset_run_state(ctx: AnyContext, run: Run, *, resumed: bool) -> RunLog:
    log = RunLog(ctx.mgr, ctx.obj, run.id, ctx.reader.redactor, resumed=resumed)
    kept = ctx.state.last_run if run.left_behind else LastRun()
    ctx.state.last_run = replace(kept, log=log, start_error=None)
    return log


def _progress(ctx: AnyContext, run: Run, detail: str = "") -> Outcome:
    message = "destroying" if run.action == "Destroy" else f"applying {run.revision}".strip()
    if run.restore and run.repair:
        message = "repairing drift"
    if detail:
        message += f": {detail}"
    if ctx.status.failures and (last := ctx.status.last_run):
        message += f" (the last run failed: {last.message})"
    return Outcome.progress(Phase.RUNNING, message)
