"""The part of an Engine for an owner that changes its target, or that a sibling replaces."""

from sealane.api.deployable import LeftBehind, Run
from sealane.apply import earlier_targets, hooks
from sealane.apply.earlier_targets import EarlierContext
from sealane.apply.engine import ApplyEngine
from sealane.apply.handover import Handover, describe
from sealane.apply.inputs import TargetedContext
from sealane.apply.run import SpecT
from sealane.apply.siblings import holds_data
from sealane.base.errors import TransientError, Waiting
from sealane.base.text import some
from sealane.clusters.connections import Target
from sealane.clusters.inventory import written
from sealane.reconciler import left_behind
from sealane.reconciler.engine import Failed, Inputs, Lost, Result, Running, Succeeded


class MovingEngine(ApplyEngine[SpecT]):
    def destroy_on(self, ctx: TargetedContext, target: Target | None) -> Inputs[SpecT]:
        """Return the inputs that destroy what the status records."""
        raise NotImplementedError

    async def left_behind_inputs(self, ctx: TargetedContext, entry: LeftBehind) -> Inputs[SpecT]:
        earlier = EarlierContext(ctx, entry)
        target = await earlier_targets.reconnect(ctx, self.deps.connector, earlier.status)
        return self.destroy_on(earlier, target)

    def context_of(
        self, ctx: TargetedContext, inputs: Inputs[SpecT], run: Run | None = None
    ) -> TargetedContext:
        """Return the context whose status describes the target of these inputs."""
        if not inputs.left_behind:
            return ctx
        if (entry := left_behind.find(ctx, inputs.left_behind)) is None:
            raise TransientError(f"status.leftBehind no longer lists {inputs.left_behind}")
        earlier = EarlierContext(ctx, entry)
        if run:
            hooks.begin(earlier.status, run)
        return earlier

    async def observe(self, ctx: TargetedContext, run: Run) -> Running | Result:
        result = await super().observe(ctx, run)
        if run.left_behind and isinstance(result, Succeeded) and result.detail.inventory:
            # A success would take the entry off the list.
            message = f"{some(sorted(result.detail.inventory))} is still there; try it again"
            return Failed(TransientError(message), result.detail)
        return result

    def record_result(self, ctx: TargetedContext, run: Run, result: Result) -> None:
        if not run.left_behind:
            super().record_result(ctx, run, result)
        elif not isinstance(result, Lost) and result.detail:
            for warning in list(dict.fromkeys(result.detail.warnings))[:5]:
                ctx.event("Warning", warning, warning=True)

    def is_replaced(self, ctx: TargetedContext, inputs: Inputs[SpecT]) -> bool:
        """Before a destroy, return whether siblings take its data or all of its objects.

        Its delete hooks must not run then. Raise Waiting while a sibling has yet to show that.
        """
        ids = written(ctx.status.inventory).keys()
        if not (ids and inputs.run_spec.target and ctx.deleting):
            return False
        handover = Handover(ctx, inputs.run_spec, self.deps, "")
        if held := handover.held(ids):
            blocker, message = describe(held)
            ctx.reader.track(blocker)
            raise Waiting(message, blocked_by=blocker)
        if heirs := handover.heirs(ids):
            takers = some(sorted(set(heirs.values())))
            ctx.event("HandedOver", f"{some(sorted(heirs))} will stay, for {takers}")
        return len(heirs) == len(ids) or any(map(holds_data, heirs))
