"""The part of an Engine that is the same for every kind that uses the applier."""

import contextlib
from typing import Any

from sealane.api.deployable import Run
from sealane.apply import in_sync, inventory
from sealane.apply.context import Desired
from sealane.apply.handover import PENDING, Handover, describe
from sealane.apply.inputs import ApplyDeps, TargetedContext
from sealane.apply.postponed import POSTPONED, PostponedDeletions
from sealane.apply.run import RunResult, SpecT
from sealane.base.errors import SealaneError
from sealane.clusters.digests import DriftSignal
from sealane.clusters.inventory import ObjectId, pack, same_target, unpack
from sealane.reconciler.cluster_helpers import health_memory, health_of
from sealane.reconciler.engine import (
    Engine,
    Health,
    Healthy,
    Inputs,
    Lost,
    Outdated,
    Result,
    Running,
    Succeeded,
)
from sealane.reconciler.engine_deps import EngineDeps

_WARNINGS_SHOWN = 5


class ApplyEngine(Engine[Any, Any, SpecT]):
    """A subclass resolves the inputs, renders them, and starts the run."""

    restores = True

    def __init__(self, deps: EngineDeps, workers: int) -> None:
        self.workers, self.local_runs = workers, deps.reconciler.local_runs
        self.deps = deps.shared(ApplyDeps)
        self._postponed = PostponedDeletions(self.deps)

    async def wanted(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> Desired:
        """Render the objects of these inputs."""
        return (await self.prepare(ctx, inputs)).run_spec.desired

    def rendered_revision(self, inputs: Inputs[SpecT]) -> str:
        """Return the value for `status.renderedRevision`. It is never empty."""
        return inputs.revision

    async def drift_signal(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> DriftSignal | None:
        return await in_sync.signal(ctx, self.deps, inputs.run_spec)

    async def while_waiting(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> None:
        """Announce what the run will remove. A dependency may need to adopt that to be Ready."""
        status, revision = ctx.status, self.rendered_revision(inputs)
        unmoved = status.target and same_target(status.target, inputs.run_spec.record)
        if unmoved and status.rendered_revision != revision:
            with contextlib.suppress(SealaneError):  # The run itself will report it.
                inventory.announce(status, (await self.wanted(ctx, inputs)).objects)
                status.rendered_revision = revision

    async def observe(self, ctx: TargetedContext, run: Run) -> Running | Result:
        self.deps.health.keep_watches_open(ctx.reader)
        return self.local_runs.observe(run.id) or Lost()

    async def cancel(self, ctx: TargetedContext, run: Run) -> None:
        self.local_runs.cancel(run.id)

    def record_result(self, ctx: TargetedContext, run: Run, result: Result) -> None:
        detail: RunResult | None = None if isinstance(result, Lost) else result.detail
        # With no detail, the run was lost or never began.
        if ctx.status.cancelled or (detail and not detail.interrupted):
            ctx.status.attempt = None
        if not run.restore:
            ctx.status.completed_jobs = []
        if not run.left_behind:
            _record_write_time(ctx, run, detail if isinstance(result, Succeeded) else None)
        if ctx.state.health or ctx.status.rolled_out:
            memory = health_memory(ctx)
            memory.was_ready = False
            for revision in detail.changed_workloads if detail else ():
                memory.rolled_out.pop(revision, None)
            ctx.status.rolled_out = dict(memory.rolled_out)
        if detail is None:
            return
        ctx.status.inventory = pack(detail.inventory)
        in_sync.record_run(ctx, self.deps, detail.digests, restore=run.restore)
        for name, value in detail.status.items():
            setattr(ctx.status, name, value)
        if run.restore and ctx.status.condition("Warnings"):
            return  # A restore sees only some objects, so the last full run's warnings stand.
        distinct = list(dict.fromkeys(detail.warnings))
        warnings, more = distinct[:_WARNINGS_SHOWN], len(distinct[_WARNINGS_SHOWN:])
        rest = f"; and {more} more" if more else ""
        ctx.set_condition("Warnings", "LastRun", "; ".join(warnings) + rest)
        for warning in warnings:
            ctx.event("Warning", warning, warning=True)

    async def health(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> Health:
        run_spec, target = inputs.run_spec, inputs.run_spec.target
        # The inputs are applied, so anything unwritten was announced for a run that was called off.
        ctx.status.inventory = [entry for entry in ctx.status.inventory if not entry.unwritten]
        listed = unpack(ctx.status.inventory)
        ctx.status.rendered_revision = self.rendered_revision(inputs)
        stale, message = [id for id, item in listed.items() if item.stale], ""
        postponed = ""
        if stale and target:
            held = Handover(ctx, run_spec, self.deps, inputs.revision).held(set(stale))
            if (free := set(stale) - held.keys()) and run_spec.prunes:
                postponed = await self._postponed.message(ctx, run_spec, free)
            if (free and not postponed) or not run_spec.prunes:
                return Outdated("pruning what had to wait", routine=True)
            for blocker in set(held.values()):
                ctx.reader.track(blocker)
            message = describe(held)[1] if held else ""
        ctx.set_condition(POSTPONED, "HoldsData", postponed)
        ctx.set_condition(PENDING, "WaitingForSibling", message)
        # Status keeps these, because they must outlast repairs and restarts.
        completed, stored = ctx.state.last_run.completed_jobs, ctx.status.completed_jobs
        completed |= {ObjectId("batch", "Job", *job.split("/")) for job in stored}
        health = await health_of(ctx, self.deps.health, target, listed, run_spec.selector)
        ctx.status.completed_jobs = sorted(f"{id.namespace}/{id.name}" for id in completed)
        if postponed and isinstance(health, Healthy):
            return Outdated(postponed, routine=True, needs_approval=True)
        return health


def _record_write_time(ctx: TargetedContext, run: Run, success: RunResult | None) -> None:
    """A run that failed may have written more than it saw, and a restore sees only some objects."""
    known = ctx.status.last_write_time
    if success and run.restore:
        ctx.status.last_write_time = known and max(known, success.write_time)
    else:
        ctx.status.last_write_time = success.write_time if success else ""
