"""What one pass does with a deployable: follow its run, rest, apply or destroy."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Generic

from sealane.api.deployable import Action, Applied, Run
from sealane.api.requests import requests_of
from sealane.api.view import Phase
from sealane.base.errors import SealaneError, Waiting
from sealane.base.key import Key
from sealane.reconciler import approval, cancel_unlock, dependencies, drift
from sealane.reconciler.approval import Approvals
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.context import ReconcileContext, SpecT, StatusT
from sealane.reconciler.decide import Observed, Step, decide
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Dependency, Engine, Inputs, Outdated, Unready, WorkT
from sealane.reconciler.outputs import Outputs
from sealane.reconciler.runs import Runs
from sealane.reconciler.starting import Starter
from sealane.reconciler.worker_pool import WorkerPool
from sealane.runtime.conditions import Outcome
from sealane.runtime.reader import MissingReference

_LOOK_AGAIN = 60.0


class Reconciler(Generic[SpecT, StatusT, WorkT]):
    def __init__(
        self,
        deps: ReconcilerDeps,
        engine: Engine[SpecT, StatusT, WorkT],
        slots: WorkerPool,
        finalizer: str,
    ) -> None:
        self._deps, self._mgr, self._engine, self._slots = deps, deps.mgr, engine, slots
        self._runs, self._inquiries = Runs(engine), BackgroundTasks(deps, slots)
        self._approvals = Approvals(deps, engine, self._inquiries)
        self._drift = drift.Drift(engine, self._inquiries)
        self._outputs = Outputs(deps, engine, self._inquiries)
        starter = Starter(deps, engine, slots, self._inquiries, self._approvals, self._runs)
        self._start, self._finalizer = starter.start, finalizer

    def needs(self, spec: SpecT, key: Key) -> list[Dependency]:
        return [*dependencies.declared(spec, key), *self._engine.dependencies(spec, key.namespace)]

    async def take(
        self, ctx: ReconcileContext[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        """One step on. None leaves the conditions as they are."""
        self._inquiries.collect(ctx)
        try:
            return await self._advance(ctx, queued_at)
        except Waiting:
            approval.stop_waiting(ctx)
            raise
        finally:
            self._inquiries.use_spare_time(ctx)

    async def save(self, ctx: ReconcileContext[SpecT, StatusT]) -> None:
        await ctx.save()
        memo = ctx.state
        if memo.run and not ctx.status.run:
            self._deps.local_runs.discard(memo.run.id)
            memo.run = None

    async def _advance(
        self, ctx: ReconcileContext[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        if run := ctx.state.run or ctx.status.run:
            if progress := await self._runs.follow(ctx, run):
                return progress
            await self._settle(ctx, run)
        if not self._mgr.shard.selects(ctx.obj):
            ctx.reader.requeue_after(0)
            return None
        if ctx.deleting:
            return await self._destroy(ctx, queued_at)
        await ctx.set_finalizer(self._finalizer, present=True)
        drift.forget_if_off(ctx)
        if ctx.spec.suspend:
            ctx.status.phase = Phase.SUSPENDED.value
            await self._look_only(ctx)
            return None
        return await self._apply(ctx, queued_at)

    async def _settle(self, ctx: ReconcileContext[SpecT, StatusT], run: Run) -> None:
        """Saves a run's result, for the generation that it ran, before anything else is tried."""
        applied, failure = ctx.status.applied, ctx.state.failure
        if applied and run.action == "Apply" and ctx.state.ready_after_run:
            outcome = _ready(ctx.status.last_applied_revision, applied)
        elif failure:
            outcome = Outcome.of(failure.error)
        else:
            outcome = Outcome(Phase.RUNNING, "Progressing", ctx.status.history[0].message)
        self._engine.mirror_status(ctx, ctx.set_outcome(outcome, run.generation))
        await self.save(ctx)
        self._slots.release(ctx.key)

    async def _apply(
        self, ctx: ReconcileContext[SpecT, StatusT], queued_at: float | None
    ) -> Outcome:
        status, needs = ctx.status, self.needs(ctx.spec, ctx.key)
        inputs = await self._inputs(ctx, needs)
        fingerprint = self._fingerprint(ctx, inputs, "Apply")
        if not status.run_count and not status.applied and self._engine.adopt(ctx, inputs):
            status.applied = Applied(fingerprint=fingerprint, time=ctx.now, message="adopted")
            status.handled_requests, ctx.requested = requests_of(ctx.obj), False
        step = self._decide(ctx, inputs, fingerprint)
        outcome = _held(ctx) if step is Step.HOLD else None
        if outcome or (step is Step.REST and (outcome := await self._rest(ctx, inputs, needs))):
            ctx.state.refreshed.clear()
            self._approvals.show(ctx, inputs, fingerprint)
            return outcome
        inputs = replace(inputs, repair=drift.wants_repair(ctx))
        if step is not Step.REST:
            drift.pause(ctx)
        try:
            await dependencies.wait_for(ctx, needs, inputs.artifact)
        except Waiting:
            self._approvals.show(ctx, inputs, fingerprint)
            await self._engine.while_waiting(ctx, inputs)
            raise
        await dependencies.wait_for_fresh(ctx, needs)
        return await self._start(ctx, inputs, "Apply", fingerprint, queued_at)

    async def _inputs(
        self, ctx: ReconcileContext[SpecT, StatusT], needs: Sequence[Dependency] = ()
    ) -> Inputs[WorkT]:
        try:
            if needs:
                dependencies.check_graph(ctx, needs, self._deps.graph)
            inputs = await self._engine.inputs(ctx)
        except SealaneError as error:
            self._approvals.cannot_plan(ctx, error)
            drift.cannot_check(ctx, error)
            if isinstance(error, MissingReference):
                dependencies.wait_for_outputs(ctx, self._deps.deletion_order)
            raise
        finally:
            # A destroy needs those that were read, even if the source could not be.
            ctx.state.values = {**ctx.state.values, **ctx.reader.resolved}
        ctx.state.values = ctx.reader.resolved
        return inputs

    async def _look_only(self, ctx: ReconcileContext[SpecT, StatusT]) -> None:
        """A suspended object starts no run, but still tells what has drifted or would change."""
        status = ctx.status
        approval.stop_waiting(ctx)
        if not (self._approvals.is_asked(ctx) or (ctx.spec.drift and status.applied)):
            return
        try:
            inputs = await self._inputs(ctx)
        except SealaneError:
            ctx.reader.requeue_after(_LOOK_AGAIN)
            return
        fingerprint = self._fingerprint(ctx, inputs, "Apply")
        self._approvals.show(ctx, inputs, fingerprint)
        if status.applied and status.applied.fingerprint == fingerprint:
            await self._drift.check(ctx, inputs)
        else:
            drift.pause(ctx)

    async def _rest(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], needs: list[Dependency]
    ) -> Outcome | None:
        """The inputs are in force. None if a run is needed all the same."""
        status, applied = ctx.status, ctx.status.applied
        assert applied
        applied.origin = inputs.artifact.origin if inputs.artifact else ""
        if status.last_applied_revision != inputs.revision:
            # Claiming the revision sooner would let our dependents overtake our dependencies.
            with contextlib.suppress(Waiting):
                if status.last_applied_revision:
                    await dependencies.wait_for(ctx, needs, inputs.artifact)
                status.last_applied_revision = status.last_attempted_revision = inputs.revision
        if inputs.resync:
            ctx.reader.requeue_after(inputs.resync - ctx.seconds_since(applied.time))
        if await self._drift.check(ctx, inputs):
            return None
        match await self._engine.health(ctx, inputs):
            case Outdated(message, routine):
                if not routine:
                    ctx.event("Outdated", message, warning=True)
                return None
            case Unready(message, failed=True):
                return Outcome(Phase.FAILED, "HealthCheckFailed", message)
            case Unready(message):
                return Outcome.progress(_unready_phase(ctx), message)
        writing = await self._outputs.write(ctx, inputs)
        return writing or _ready(status.last_applied_revision, applied)

    async def _destroy(
        self, ctx: ReconcileContext[SpecT, StatusT], queued_at: float | None
    ) -> Outcome | None:
        finalizer = self._finalizer
        if finalizer not in ctx.obj["metadata"].get("finalizers", ()):
            return None
        last = next(iter(ctx.status.history), None)
        destroyed = last and last.action == "Destroy" and last.result == "Succeeded"
        ctx.reader.fallback = ctx.state.values
        inputs = None if destroyed else await self._engine.destroy_inputs(ctx)
        if inputs is None:
            if self._deps.deletion_order.is_in_chain(ctx.key):
                dependencies.wait_for_dependents(ctx, self._deps.deletion_order, only_deleted=True)
            await self._outputs.clear(ctx, keep={})
            await self.save(ctx)
            await ctx.set_finalizer(finalizer, present=False)
            return None
        ctx.state.values = {**ctx.state.values, **ctx.reader.resolved}
        if ctx.spec.suspend:
            raise Waiting("not destroyed while spec.suspend is set; unset it to go on")
        dependencies.wait_for_dependents(ctx, self._deps.deletion_order)
        fingerprint = self._fingerprint(ctx, inputs, "Destroy")
        if self._decide(ctx, inputs, fingerprint) is Step.HOLD:
            return _held(ctx)
        return await self._start(ctx, inputs, "Destroy", fingerprint, queued_at)

    def _fingerprint(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], action: Action
    ) -> str:
        # By name, not UID, so that status restored from a backup still matches.
        return self._deps.fingerprints.of("/".join((*ctx.key, action)), inputs.fingerprint_inputs)

    def _decide(
        self, ctx: ReconcileContext[SpecT, StatusT], inputs: Inputs[WorkT], fingerprint: str
    ) -> Step:
        cancel_unlock.recall_cancellation(ctx)
        applied, failure = ctx.status.applied, ctx.state.failure
        repeat = failure if failure and failure.attempt == (fingerprint, ctx.generation) else None
        return decide(
            Observed(
                in_force=bool(applied and applied.fingerprint == fingerprint),
                requested=ctx.requested or ctx.asks_to_unlock,
                age=ctx.seconds_since(applied.time) if applied else 0,
                resync=inputs.resync,
                retry_in=repeat.retry_at - self._mgr.clock.monotonic() if repeat else None,
            )
        )


def _ready(revision: str, applied: Applied) -> Outcome:
    message = f"applied {revision}: {applied.message}" if revision else applied.message
    return Outcome(Phase.READY, "Succeeded", message)


def _unready_phase(ctx: ReconcileContext[SpecT, StatusT]) -> Phase:
    """Return Degraded if the object has been Ready since its last run, and else Verifying."""
    ready, applied = ctx.status.condition("Ready"), ctx.status.applied
    changed_since = ready and applied and ready.last_transition_time > applied.time
    degraded = changed_since or ctx.status.phase in (Phase.READY, Phase.DEGRADED)
    return Phase.DEGRADED if degraded else Phase.VERIFYING


def _held(ctx: ReconcileContext[SpecT, StatusT]) -> Outcome:
    failure = ctx.state.failure
    assert failure
    if failure.retry_at < math.inf:
        ctx.reader.requeue_after(failure.retry_at - ctx.mgr.clock.monotonic())
    return Outcome.of(failure.error)
