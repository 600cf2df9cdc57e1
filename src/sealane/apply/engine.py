"""The part of an Engine that is the same for every kind that uses the applier."""

import contextlib
from collections.abc import Hashable, Sequence
from typing import Any

from sealane.api.deployable import Run
from sealane.apply import inventory
from sealane.apply.context import Desired
from sealane.apply.inputs import ApplyDeps, TargetedContext
from sealane.apply.ownership import OtherOwners
from sealane.apply.plan import ApplyPlan
from sealane.apply.run import RunResult, SpecT
from sealane.base.errors import SealaneError
from sealane.base.text import some
from sealane.clusters.inventory import pack, same_target, unpack
from sealane.reconciler.changes import Change
from sealane.reconciler.cluster_helpers import health_of
from sealane.reconciler.engine import (
    Engine,
    Health,
    Inputs,
    Lost,
    Outdated,
    Result,
    RunControl,
    Running,
)
from sealane.reconciler.engine_deps import EngineDeps

_WARNINGS_SHOWN = 5


class ApplyEngine(Engine[Any, Any, SpecT]):
    """A subclass resolves the inputs, renders them in `prepare`, and starts the run."""

    def __init__(self, deps: EngineDeps, workers: int) -> None:
        self.workers, self.local_runs = workers, deps.reconciler.local_runs
        self.deps = deps.shared(ApplyDeps)

    async def last_applied(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> Desired:
        """Return the objects that were applied for these inputs."""
        raise NotImplementedError

    def rendered_revision(self, inputs: Inputs[SpecT]) -> str:
        """Return the value for `status.renderedRevision`. It is never empty."""
        return inputs.revision

    async def drift(
        self, ctx: TargetedContext, inputs: Inputs[SpecT], control: RunControl
    ) -> Sequence[Change]:
        plan = ApplyPlan(ctx, inputs.run_spec, self.deps, control)
        return await plan.drift(await self.last_applied(ctx, inputs))

    async def drift_signal(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> Hashable:
        run_spec, listed = inputs.run_spec, unpack(ctx.status.inventory)
        watches = self.deps.drift_watches
        return await watches.signal(ctx.reader, run_spec.target, listed, run_spec.selector)

    async def while_waiting(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> None:
        """Announce what the run will remove. A dependency may need to adopt that to be Ready."""
        status, revision = ctx.status, self.rendered_revision(inputs)
        unmoved = status.target and same_target(status.target, inputs.run_spec.record)
        if unmoved and status.rendered_revision != revision:
            with contextlib.suppress(SealaneError):  # The run itself will report it.
                prepared = await self.prepare(ctx, inputs)
                inventory.announce(status, prepared.run_spec.desired.objects)
                status.rendered_revision = revision

    async def observe(self, ctx: TargetedContext, run: Run) -> Running | Result:
        self.deps.health.keep_watches_open(ctx.reader)
        self.deps.drift_watches.keep_watches_open(ctx.reader)
        return self.local_runs.observe(run.id) or Lost()

    async def cancel(self, ctx: TargetedContext, run: Run) -> None:
        self.local_runs.cancel(run.id)

    def record_result(self, ctx: TargetedContext, run: Run, result: Result) -> None:
        detail: RunResult | None = None if isinstance(result, Lost) else result.detail
        # With no detail, the run was lost or never began.
        if ctx.status.cancelled or (detail and not detail.interrupted):
            ctx.status.attempt = None
        if detail is None:
            return
        ctx.status.inventory = pack(detail.inventory)
        for name, value in detail.status.items():
            setattr(ctx.status, name, value)
        warnings = list(dict.fromkeys(detail.warnings))[:_WARNINGS_SHOWN]
        ctx.set_condition("Warnings", "LastRun", "; ".join(warnings))
        for warning in warnings:
            ctx.event("Warning", warning, warning=True)

    async def health(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> Health:
        run_spec, target, listed = (
            inputs.run_spec,
            inputs.run_spec.target,
            unpack(ctx.status.inventory),
        )
        ctx.status.rendered_revision = revision = self.rendered_revision(inputs)
        stale, message = [id for id, item in listed.items() if item.stale], ""
        if stale and target:
            others = OtherOwners(ctx.mgr, run_spec.owner, target.record.identity)
            blocker = self.deps.prune_index.blocker(ctx.obj, others, revision, stale)
            if blocker is None or not run_spec.prunes:
                return Outdated("pruning what had to wait", routine=True)
            ctx.reader.track(blocker)
            message = (
                f"{some(stale, most=1, longest=400)} may have moved to {blocker}, "
                f"so pruning waits until that has applied {revision}"
            )
        ctx.set_condition("PrunePending", "WaitingForSibling", message)
        return await health_of(ctx, self.deps.health, target, listed, run_spec.selector)
