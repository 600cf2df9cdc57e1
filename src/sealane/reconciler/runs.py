"""A run from its record to its place in the history."""

from dataclasses import replace
from typing import Generic

from sealane.api.deployable import Action, Applied, PastRun, Run
from sealane.api.requests import requests_of
from sealane.api.view import Phase
from sealane.base.backoff import backoff
from sealane.base.duration import parse_duration
from sealane.base.errors import Deferred, SealaneError, TerminalError, TransientError
from sealane.base.redaction import shorten
from sealane.reconciler import cancel_unlock, drift
from sealane.reconciler.context import Failure, ReconcileContext, SpecT, StatusT
from sealane.reconciler.engine import (
    Engine,
    Failed,
    Inputs,
    Lost,
    Result,
    Running,
    Succeeded,
    WorkT,
)
from sealane.reconciler.run_log import RunLog
from sealane.runtime.conditions import Outcome
from sealane.runtime.context import classify_error

HISTORY = 5
_HISTORY_CHARACTERS = 400


class Runs(Generic[SpecT, StatusT, WorkT]):
    def __init__(self, engine: Engine[SpecT, StatusT, WorkT]) -> None:
        self._engine = engine

    async def begin(
        self,
        ctx: ReconcileContext[SpecT, StatusT],
        inputs: Inputs[WorkT],
        action: Action,
        fingerprint: str,
        exclusive: str,
    ) -> Outcome:
        """Record, then act. From here until a success, nothing counts as applied."""
        status, before = ctx.status, ctx.status.dump()
        if inputs.revision and inputs.revision != status.last_attempted_revision:
            ctx.event("NewRevision", f"new revision {inputs.revision}", revision=inputs.revision)
        status.run_count += 1
        status.run = run = Run(
            id=ctx.new_id(status.run_count),
            action=action,
            start_time=ctx.now,
            generation=ctx.generation,
            revision=inputs.revision,
            origin=inputs.artifact.origin if inputs.artifact else "",
            fingerprint=fingerprint,
            exclusive=exclusive,
            unlock=cancel_unlock.to_unlock(ctx),
        )
        status.applied = status.plan = status.cancelled = None
        drift.note_run(ctx, repair=inputs.repair)
        status.last_attempted_revision = inputs.revision or status.last_attempted_revision
        status.handled_requests = requests_of(ctx.obj)
        self._engine.record_target(ctx, inputs, run)
        outcome = ctx.set_outcome(_progress(status, run, Running()))
        self._engine.mirror_status(ctx, outcome)
        try:
            await ctx.save()
        except Exception:
            # The failure is saved next, and must not carry the record of a run that never began.
            ctx.status = type(status).model_validate(before)
            raise
        if "run" not in ctx.obj["status"]:
            status.run = None
            raise TerminalError(
                "the API server dropped the run's record, so the CRD is not Sealane's; apply "
                "`sealane crds` again",
                reason="ForeignCRD",
            )
        await self._start(ctx, inputs, run)
        return outcome

    async def _start(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], run: Run
    ) -> None:
        """A start that raises may have taken effect all the same, so `observe` decides."""
        memo = ctx.state
        memo.run, memo.failure, memo.start_error = run, None, None
        memo.refreshed.clear()
        memo.completed.clear()
        _open_log(ctx, run, resumed=False)
        try:
            await self._engine.start(ctx, inputs, run)
        except Deferred:
            raise
        except Exception as error:
            memo.start_error = classify_error(error, ctx.reader.redactor)
            memo.start_error.message = ctx.reader.redact(memo.start_error.message)
        if run.id not in ctx.mgr.fence.local_runs:
            # Nothing in this process will wake the object, and our own write of status may not.
            ctx.reader.requeue_after(0)

    async def follow(self, ctx: ReconcileContext[SpecT, StatusT], run: Run) -> Outcome | None:
        """The run's progress, or None once it is over and its result is in the status."""
        if any(past.id == run.id for past in ctx.status.history):
            # Its result was saved, and only the answer to that write was lost.
            ctx.status.run = None
            return None
        ctx.status.run = run
        log = ctx.log
        if not (log and log.id == run.id):
            log = _open_log(ctx, run, resumed=True)
        state = await self._engine.observe(ctx, run)
        if isinstance(state, Lost) and ctx.state.start_error:
            state = Failed(ctx.state.start_error)
        limit = (ctx.obj.get("spec") or {}).get("runTimeout")
        left = parse_duration(limit) - ctx.seconds_since(run.start_time) if limit else None
        overdue = left is not None and left <= 0
        cancelled = cancel_unlock.is_cancelled(ctx, run)
        if not isinstance(state, Running):
            if cancelled and not isinstance(state, Succeeded):
                state = _as_cancelled(run, state)
                ctx.status.cancelled = run
            elif overdue and isinstance(state, Failed):
                message = f"stopped after spec.runTimeout ({limit}): {state.error.message}"
                state = replace(state, error=TransientError(message, reason="RunTimedOut"))
            self._finish(ctx, run, state)
            return None
        if cancelled or overdue:
            await self._engine.cancel(ctx, run)
            why = "as it was cancelled" if cancelled else f"after spec.runTimeout ({limit})"
            state = replace(state, message=f"stopping, {why}")
        elif left is not None:
            ctx.reader.requeue_after(left)
        log.step(ctx.reader.redact(state.message))
        if state.poll is not None:
            ctx.reader.requeue_after(state.poll)
        return _progress(ctx.status, run, state)

    def _finish(self, ctx: ReconcileContext[SpecT, StatusT], run: Run, result: Result) -> None:
        status, now = ctx.status, ctx.now
        status.run = None
        cancel_unlock.answer_unlock(ctx, run)
        # Set aside, so that the events below do not repeat the log's last entry.
        log, ctx.state.log = ctx.log, None
        match result:
            case Succeeded():
                message, status.failures = ctx.reader.redact(result.message), 0
                ctx.state.ready_after_run = result.ready and not (ctx.obj.get("spec") or {}).get(
                    "writeOutputs"
                )
                status.applied = Applied(
                    fingerprint=run.fingerprint, time=now, origin=run.origin, message=message
                )
                if run.action == "Apply":
                    status.last_applied_revision = run.revision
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
        past = PastRun.model_validate(
            run.dump() | {"result": type(result).__name__, "endTime": now, "message": brief}
        )
        if log:
            log.close(past.result, message, needed=past.result == "Failed" and brief != message)
        ctx.state.log = log
        status.history = [past, *status.history][:HISTORY]
        if isinstance(result, Failed):
            ctx.state.failure = self._failure(ctx, run, result.error)
        self._engine.record_result(ctx, run, result)
        metric = ctx.mgr.metrics.runs.labels(ctx.key.kind, run.action, past.result)
        metric.observe(max(ctx.seconds_since(run.start_time), 0))

    def _failure(
        self, ctx: ReconcileContext[SpecT, StatusT], run: Run, error: SealaneError
    ) -> Failure:
        attempt = (run.fingerprint, run.generation)
        if isinstance(error, TerminalError):
            if run.action == "Apply" or error.reason == cancel_unlock.CANCELLED:
                return Failure(attempt, error)
            # No edit is coming to an object that is being deleted, so a destroy never stalls.
            error = TransientError(error.message, reason=error.reason)
        delay = self._engine.retry_delay(ctx, error) or backoff(ctx.tries)
        return Failure(attempt, error, ctx.mgr.clock.monotonic() + delay)


def _open_log(ctx: ReconcileContext[SpecT, StatusT], run: Run, *, resumed: bool) -> RunLog:
    memo = ctx.state
    memo.stopping_since, memo.unlocked = None, False
    memo.log = RunLog(ctx.mgr, ctx.obj, run.id, ctx.reader.redactor, resumed=resumed)
    return memo.log


def _as_cancelled(run: Run, result: Failed | Lost) -> Failed:
    if isinstance(result, Lost):
        return Failed(cancel_unlock.cancellation(run))
    return replace(result, error=cancel_unlock.cancellation(run, result.error.message))


def _progress(status: StatusT, run: Run, state: Running) -> Outcome:
    message = "destroying" if run.action == "Destroy" else f"applying {run.revision}".strip()
    if state.message:
        message += f": {state.message}"
    if status.failures and status.history:
        message += f" (the last run failed: {status.history[0].message})"
    return Outcome(Phase.RUNNING, "Progressing", message)
