"""Work that waits beside an object's ordinary runs, and holds none of them up.

That is the pruning of what holds data, and the destroy of an earlier target. The object can be
Ready while either is planned, or waits for approval.
"""

from dataclasses import replace
from typing import Any

from sealane.api.deployable import LeftBehind
from sealane.api.plan import Plan
from sealane.base.errors import SealaneError
from sealane.reconciler import left_behind
from sealane.reconciler.approval import Approvals, drop_waiting_plan
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.context import AnyContext
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import AnyEngine, Inputs
from sealane.reconciler.runs.manager import RunManager
from sealane.runtime.conditions import Outcome


class PostponedWork:
    def __init__(
        self,
        deps: ReconcilerDeps,
        engine: AnyEngine,
        approvals: Approvals,
        tasks: BackgroundTasks,
        runs: RunManager,
    ) -> None:
        self._deps, self._engine, self._approvals = deps, engine, approvals
        self._tasks, self._runs = tasks, runs

    async def prune(self, ctx: AnyContext, inputs: Inputs[Any]) -> Outcome | None:
        """Plan the pruning, and start it once it is approved. Until then, return None."""
        inputs = replace(inputs, restore=True, guard="Prune")
        allowed = self._approvals.gate(ctx, inputs, "Apply", inputs.fingerprint)
        if not isinstance(allowed, Outcome):
            if self._may_start(ctx):
                return await self._runs.start(ctx, allowed, "Apply", inputs.fingerprint)
        elif allowed.failed and not (ctx.status.plan and ctx.status.plan.postponed):
            error = ctx.reader.redact(allowed.message)
            ctx.status.plan = Plan(action="Apply", time=ctx.now, error=error, postponed=True)
        return None

    async def destroy(self, ctx: AnyContext, entry: LeftBehind) -> None:
        """Take a requested destroy one step on. An error ends the request, and fails no run."""
        try:
            inputs = await self._engine.left_behind_inputs(ctx, entry)
            inputs = replace(inputs, left_behind=entry.id, guard="Prune")
            fingerprint = self._deps.fingerprints.of(entry.id, inputs.fingerprint_inputs)
            allowed = self._approvals.gate(ctx, inputs, "Destroy", fingerprint)
            if isinstance(allowed, Outcome):
                left_behind.record_progress(ctx, entry.id, allowed)
            elif self._may_start(ctx):
                await self._runs.start(ctx, allowed, "Destroy", fingerprint)
        except SealaneError as error:
            drop_waiting_plan(ctx)
            left_behind.record_progress(ctx, entry.id, Outcome.of(error))

    def _may_start(self, ctx: AnyContext) -> bool:
        return not (self._deps.draining or self._tasks.cancel(ctx))
