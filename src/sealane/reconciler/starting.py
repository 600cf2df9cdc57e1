"""The way from a run that is due to one that has begun: approval first, then a worker."""

from dataclasses import dataclass
from typing import Generic

from sealane.api.deployable import Action
from sealane.api.view import Phase
from sealane.base.errors import Deferred
from sealane.reconciler.approval import Approvals
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.context import ReconcileContext, SpecT, StatusT
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Engine, Inputs, WorkT
from sealane.reconciler.runs import Runs
from sealane.reconciler.worker_pool import WorkerPool
from sealane.runtime.conditions import Outcome

# A short wait for a worker is not worth a write, unless a dependent could be misled meanwhile.
_SILENT_WAIT = 10.0
# So much more for each that is ahead, so that a long line costs few writes, and a brisk one none.
_SILENT_WAIT_EACH = 0.1


@dataclass
class Starter(Generic[SpecT, StatusT, WorkT]):
    _deps: ReconcilerDeps
    _engine: Engine[SpecT, StatusT, WorkT]
    _slots: WorkerPool
    _inquiries: BackgroundTasks
    _approvals: Approvals[SpecT, StatusT, WorkT]
    _runs: Runs[SpecT, StatusT, WorkT]

    async def start(
        self,
        ctx: ReconcileContext[SpecT, StatusT],
        inputs: Inputs[WorkT],
        action: Action,
        fingerprint: str,
        queued_at: float | None,
    ) -> Outcome:
        if self._deps.draining:
            raise Deferred
        if held := self._approvals.gate(ctx, inputs, action, fingerprint):
            return held
        if self._inquiries.withdraw(ctx):
            return Outcome.progress(Phase.QUEUED, "waiting for a check to stop")
        exclusive = self._deps.exclusive(inputs)
        if self._slots.take(ctx.key, exclusive, first=ctx.urgent):
            inputs = await self._engine.prepare(ctx, inputs)
            return await self._runs.begin(ctx, inputs, action, fingerprint, exclusive)
        # What runs meanwhile may change what this run would do.
        ctx.state.answers.pop("plan", None)
        now, memo = ctx.mgr.clock.monotonic(), ctx.state
        if queued_at is None:
            memo.patience = _SILENT_WAIT + _SILENT_WAIT_EACH * (self._slots.waiting - 1)
        memo.queued_at, memo.phase = queued_at or now, Phase.QUEUED
        silent_for = memo.queued_at + memo.patience - now
        if silent_for > 0 and not self._deps.graph.dependents(ctx.key):
            ctx.reader.requeue_after(silent_for)
            raise Deferred
        busy = self._slots.rival(exclusive)
        visible = busy if busy and busy.namespace == ctx.key.namespace else None
        why = "queued behind a run on the same target" if busy else "queued for a free worker"
        return Outcome(Phase.QUEUED, "Progressing", why, visible)
