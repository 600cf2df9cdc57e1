"""One reconcile of a deployable. Start reading at `Reconciler.reconcile`.

A reconcile follows the run that is under way, if there is one. Otherwise it resolves the inputs and
compares their fingerprint with the applied one. It then verifies what is live, or starts a run.
It never waits for a run to end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from sealane.api.deployable import Action, Applied, DeployableSpec, Run
from sealane.api.requests import requests_of
from sealane.api.view import Phase, View
from sealane.base.errors import Deferred, Outage, SealaneError, Waiting
from sealane.base.key import Key
from sealane.reconciler import approval, drift, guards, lapses, left_behind, outages, superseded
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.context import AnyContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import AnyEngine, Dependency, Inputs, Unready
from sealane.reconciler.ordering import dependencies
from sealane.reconciler.outputs import OutputWriter
from sealane.reconciler.postponed import PostponedWork
from sealane.reconciler.runs import cancel_unlock
from sealane.reconciler.runs.manager import RunManager
from sealane.reconciler.runs.worker_pool import WorkerPool
from sealane.reconciler.state import IDLE, ActiveRun, ReadOnlyTask
from sealane.reconciler.verify import Verifier, ready
from sealane.runtime import audit
from sealane.runtime.conditions import Outcome
from sealane.runtime.reader import MissingReference

_SUSPENDED_RETRY_SECONDS = 60.0
_BEHIND_DESTROY = "the destroy of an earlier target goes first"


class NextStep(Enum):
    RUN = "run"
    VERIFY = "verify"
    """The inputs are applied, so only drift, health and outputs are checked."""
    BACK_OFF = "back off"
    """The same inputs have failed, and it is too early to try them again."""


@dataclass(frozen=True)
class RunDecisionInputs:
    up_to_date: bool
    """The wanted fingerprint is the one that was last applied in full."""
    requested: bool = False
    age: float = 0
    """Seconds since it was applied."""
    resync: float | None = None
    retry_in: float | None = None
    """Seconds until these inputs may be retried, if they have failed."""


def decide(observed: RunDecisionInputs) -> NextStep:
    if observed.requested:
        return NextStep.RUN
    if (observed.retry_in or 0) > 0:
        return NextStep.BACK_OFF
    if observed.up_to_date:
        # An age far below zero means that the clock was set back.
        overdue = observed.resync is not None and abs(observed.age) >= observed.resync
        return NextStep.RUN if overdue else NextStep.VERIFY
    return NextStep.RUN


class Reconciler:
    def __init__(
        self, deps: ReconcilerDeps, engine: AnyEngine, workers: WorkerPool, finalizer: str
    ) -> None:
        self._deps, self._engine, self._workers, self._finalizer = deps, engine, workers, finalizer
        self._runs = RunManager(deps, engine, workers)
        self.tasks = BackgroundTasks(deps, workers, light_checks=engine.restores)
        self._approvals = approval.Approvals(deps, engine, self.tasks)
        self._drift = drift.DriftDetector(engine, self.tasks)
        self._outputs = OutputWriter(deps, engine, self.tasks)
        self._verifier = Verifier(engine, self._drift, self._outputs)
        self._postponed = PostponedWork(deps, engine, self._approvals, self.tasks, self._runs)

    def dependencies_of(self, spec: DeployableSpec, key: Key) -> list[Dependency]:
        return [*dependencies.declared(spec, key), *self._engine.dependencies(spec, key.namespace)]

    async def reconcile(self, ctx: AnyContext) -> Outcome | None:
        """Take the object one step on. None leaves its conditions as they are."""
        self.tasks.collect(ctx)
        audit.record(ctx.status, ctx.obj, ctx.now)
        ctx.status.minimum_approval = self._deps.minimum_approval.of(ctx.key.namespace)
        try:
            activity = ctx.state.activity
            if run := activity.run if isinstance(activity, ActiveRun) else ctx.status.run:
                if progress := await self._runs.follow(ctx, run):
                    return await self._during_destroy(ctx) if run.left_behind else progress
                await self._save_result(ctx, run)
            if not ctx.mgr.shard.selects(ctx.obj):
                ctx.reader.requeue_after(0)
                return None
            left_behind.handle_requests(ctx)
            if ctx.deleting:
                return await self._reconcile_delete(ctx)
            await ctx.set_finalizer(self._finalizer, present=True)
            drift.clear_if_disabled(ctx)
            if ctx.spec.suspend:
                await self._while_suspended(ctx)
                return None
            return await self._reconcile_normal(ctx)
        except Waiting:
            approval.drop_waiting_plan(ctx)
            raise
        finally:
            self.tasks.start_drift_check_if_idle(ctx)

    async def save(
        self, ctx: AnyContext, outcome: Outcome | None = None, generation: int | None = None
    ) -> None:
        """Write the status, and forget a finished run once its result is stored."""
        approval.report_postponed(ctx)
        left_behind.report(ctx)
        if outcome:
            outages.record(ctx, outcome)
            self._engine.mirror_status(ctx, ctx.set_outcome(outcome, generation))
        if ctx.raw_spec("suspend") and not ctx.status.run:
            ctx.status.phase, ctx.status.blocked_by = Phase.SUSPENDED.value, None
        lapses.before_save(ctx)
        await ctx.save()
        lapses.after_save(ctx)
        if isinstance(ctx.state.activity, ActiveRun) and not ctx.status.run:
            self._deps.local_runs.discard(ctx.state.activity.run.id)
            ctx.state.activity = IDLE
        if not isinstance(ctx.state.activity, ReadOnlyTask):
            await self._engine.drop_plan(ctx)

    async def _reconcile_normal(self, ctx: AnyContext) -> Outcome:
        status, needs = ctx.status, self.dependencies_of(ctx.spec, ctx.key)
        inputs = await self._inputs(ctx, needs)
        fingerprint = self._fingerprint(ctx, inputs, "Apply")
        inputs = replace(inputs, fingerprint=fingerprint)
        if not status.run_count and not status.applied and self._engine.adopt(ctx, inputs):
            status.applied = Applied(fingerprint=fingerprint, time=ctx.now, message="adopted")
            status.handled_requests, ctx.requested = requests_of(ctx.obj), False
        if is_applied := bool(status.applied and status.applied.fingerprint == fingerprint):
            guards.mark_rollback_handled(ctx)
        match self._decide(ctx, inputs, fingerprint):
            case NextStep.BACK_OFF:
                result: Outcome | Inputs[Any] = _backing_off(ctx)
            case NextStep.VERIFY:
                result = await self._verifier.verify(ctx, inputs, needs)
            case NextStep.RUN:
                if is_applied and not _person_asks(ctx):
                    status.unfinished_repair = fingerprint  # A resync also undoes drift.
                result = replace(inputs, repair=drift.wants_repair(ctx, self._engine))
                drift.pause(ctx)
        if not _person_asks(ctx):
            due = isinstance(result, Inputs)
            result = await superseded.hold(ctx, self._engine, self.tasks, inputs, due=due) or result
        if isinstance(result, Inputs) and _yields_to_destroy(ctx, fingerprint):
            result = Outcome(Phase.WAITING, "Waiting", _BEHIND_DESTROY)
        if isinstance(result, Outcome):
            ctx.state.rerun_requests.clear()
            return await self._while_no_run_is_due(ctx, inputs) or result
        inputs = result
        try:
            await dependencies.require_ready(ctx, needs, inputs.artifact)
        except Waiting:
            self._approvals.plan_on_request(ctx, inputs, fingerprint)
            await self._engine.while_waiting(ctx, inputs)
            raise
        await dependencies.require_fresh(ctx, needs)
        return await self._start_run(ctx, inputs, "Apply", fingerprint)

    async def _while_no_run_is_due(self, ctx: AnyContext, inputs: Inputs[Any]) -> Outcome | None:
        """Do one of the things that need `status.plan`. Return the outcome of a run, if any."""
        if entry := left_behind.to_destroy(ctx):
            await self._postponed.destroy(ctx, entry)
        elif ctx.postponed_pruning:
            return await self._postponed.prune(ctx, inputs)
        else:
            self._approvals.plan_on_request(ctx, inputs, inputs.fingerprint)
        return None

    async def _during_destroy(self, ctx: AnyContext) -> Outcome | None:
        """Leave the conditions as they are while an earlier target goes, unless Ready is untrue."""
        if View(ctx.obj).phase is not Phase.READY or ctx.spec.suspend or ctx.deleting:
            return None
        inputs, applied = await self._inputs(ctx), ctx.status.applied
        if not applied or applied.fingerprint != self._fingerprint(ctx, inputs, "Apply"):
            return Outcome.progress(Phase.QUEUED, _BEHIND_DESTROY)
        if isinstance(health := await self._engine.health(ctx, inputs), Unready):
            return Outcome.progress(Phase.DEGRADED, health.message)
        return None

    async def _reconcile_delete(self, ctx: AnyContext) -> Outcome | None:
        if self._finalizer not in ctx.obj["metadata"].get("finalizers", ()):
            return None
        last, order = ctx.status.last_run, self._deps.deletion_order
        destroyed = last and last.action == "Destroy" and last.result == "Succeeded"
        ctx.reader.fallback = ctx.state.last_read_data
        inputs = None if destroyed else await self._engine.destroy_inputs(ctx)
        if inputs is None:
            if order.affects_order(ctx.key):
                dependencies.require_no_dependents(ctx, order, only_deleting=True)
            await self._outputs.clear(ctx, keep={})
            left_behind.report_abandoned(ctx)
            await self.save(ctx)
            await ctx.set_finalizer(self._finalizer, present=False)
            return None
        ctx.state.last_read_data = {**ctx.state.last_read_data, **ctx.reader.data_read}
        if ctx.spec.suspend:
            raise Waiting("not destroyed while spec.suspend is set; unset it to go on")
        dependencies.require_no_dependents(ctx, order)
        fingerprint = self._fingerprint(ctx, inputs, "Destroy")
        if self._decide(ctx, inputs, fingerprint) is NextStep.BACK_OFF:
            return _backing_off(ctx)
        return await self._start_run(ctx, inputs, "Destroy", fingerprint)

    async def _while_suspended(self, ctx: AnyContext) -> None:
        """Start no run, but still report drift, and make a plan if one is requested."""
        status = ctx.status
        approval.drop_waiting_plan(ctx)
        checks = status.applied and drift.is_checked(ctx)
        if not (approval.is_plan_requested(ctx) or checks):
            return
        try:
            inputs = await self._inputs(ctx)
        except SealaneError:
            ctx.reader.requeue_after(_SUSPENDED_RETRY_SECONDS)
            return
        fingerprint = self._fingerprint(ctx, inputs, "Apply")
        self._approvals.plan_on_request(ctx, inputs, fingerprint)
        if status.applied and status.applied.fingerprint == fingerprint:
            await self._drift.check(ctx, inputs)
        else:
            drift.pause(ctx)

    async def _start_run(
        self, ctx: AnyContext, inputs: Inputs[Any], action: Action, fingerprint: str
    ) -> Outcome:
        """Start a run that is due, once it is approved and no read-only task is in its way."""
        if self._deps.draining:
            raise Deferred
        if action == "Apply":
            inputs = replace(inputs, guard=await guards.of_apply(ctx, self._engine, inputs))
        allowed = self._approvals.gate(ctx, inputs, action, fingerprint)
        if isinstance(allowed, Outcome):
            return allowed
        if self.tasks.cancel(ctx):
            return Outcome.progress(Phase.QUEUED, "waiting for a check to stop")
        return await self._runs.start(ctx, allowed, action, fingerprint)

    async def _save_result(self, ctx: AnyContext, run: Run) -> None:
        """Save a run's result under the generation that it ran, before looking at a newer spec."""
        applied, last_run = ctx.status.applied, ctx.state.last_run
        succeeded = run.action == "Apply" and ctx.status.history[0].result == "Succeeded"
        if succeeded and run.generation == ctx.generation:
            guards.mark_rollback_handled(ctx)
        if run.left_behind:
            outcome = None
        elif applied and succeeded and not last_run.needs_verifying:
            outcome = ready(ctx, applied)
        elif last_run.failure:
            outcome = Outcome.of(last_run.failure.error)
        else:
            past = ctx.status.history[0]
            outcome = replace(Outcome.progress(Phase.RUNNING, past.message), outage=past.outage)
        await self.save(ctx, outcome, run.generation)
        self._workers.release(ctx.key)

    async def _inputs(self, ctx: AnyContext, needs: Sequence[Dependency] = ()) -> Inputs[Any]:
        try:
            if needs:
                dependencies.check_graph(ctx, needs, self._deps.graph)
            inputs = await self._engine.inputs(ctx)
        except SealaneError as error:
            if error.outage is Outage.CERTAIN:
                outages.end_back_off(ctx)
            approval.report_plan_error(ctx, "Apply", error)
            # Unless the object is suspended, Ready reports the error, with an event of its own.
            drift.report_check_error(ctx, error, event=ctx.spec.suspend)
            if isinstance(error, MissingReference):
                dependencies.raise_if_awaiting_outputs(ctx, self._deps.deletion_order)
            raise
        finally:
            # A later destroy needs the values that were read, even if the source could not be.
            ctx.state.last_read_data = {**ctx.state.last_read_data, **ctx.reader.data_read}
        ctx.state.last_read_data = ctx.reader.data_read
        return inputs

    def _fingerprint(self, ctx: AnyContext, inputs: Inputs[Any], action: Action) -> str:
        # The object counts by name, not by UID, so that status restored from a backup matches.
        return self._deps.fingerprints.of("/".join((*ctx.key, action)), inputs.fingerprint_inputs)

    def _decide(self, ctx: AnyContext, inputs: Inputs[Any], fingerprint: str) -> NextStep:
        cancel_unlock.restore_cancellation(ctx)
        applied, failure = ctx.status.applied, ctx.state.last_run.failure
        if failure and failure.attempt != (fingerprint, ctx.generation):
            failure = None  # Other inputs failed, so these need not back off.
        return decide(
            RunDecisionInputs(
                up_to_date=bool(applied and applied.fingerprint == fingerprint),
                requested=ctx.requested or ctx.asks_to_unlock,
                age=ctx.seconds_since(applied.time) if applied else 0,
                resync=inputs.resync,
                retry_in=failure.retry_at - ctx.mgr.clock.monotonic() if failure else None,
            )
        )


def _person_asks(ctx: AnyContext) -> bool:
    return ctx.asks_to_unlock or (ctx.requested and not dependencies.only_a_dependent_asks(ctx))


def _yields_to_destroy(ctx: AnyContext, fingerprint: str) -> bool:
    """Return whether a due run may need a requested destroy: it has failed, or cannot move."""
    failure = ctx.state.last_run.failure
    retries = failure is not None and failure.attempt == (fingerprint, ctx.generation)
    return bool(left_behind.to_destroy(ctx)) and (retries or left_behind.is_full(ctx))


def _backing_off(ctx: AnyContext) -> Outcome:
    failure = ctx.state.last_run.failure
    assert failure
    if failure.retry_at < math.inf:
        ctx.reader.requeue_after(failure.retry_at - ctx.mgr.clock.monotonic())
    return Outcome.of(failure.error)
