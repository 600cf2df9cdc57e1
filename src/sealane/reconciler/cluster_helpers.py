"""Helpers for engines that write to a cluster: connecting, health and the deletion policy."""

from typing import Any, TypeVar

from sealane.api.targeted import TargetedSpec
from sealane.base.errors import TerminalError, Unchanged
from sealane.clusters.connections import ClusterConnector, Target
from sealane.clusters.health import HealthWatches
from sealane.clusters.inventory import Inventory
from sealane.clusters.options import ProviderOptions
from sealane.clusters.workload_health import HealthMemory
from sealane.kube.errors import Unreachable
from sealane.reconciler import lapses
from sealane.reconciler.context import ReconcileContext
from sealane.reconciler.engine import Health, Healthy, Unready

_SpecT = TypeVar("_SpecT", bound=TargetedSpec)


async def connect(
    ctx: ReconcileContext[_SpecT, Any], connector: ClusterConnector
) -> tuple[ProviderOptions, Target | None]:
    """Return the provider options and the target cluster. Render mode has no target."""
    options = connector.options(ctx.reader, ctx.spec)
    if options.render_directory:
        return options, None
    try:
        target = await connector.connect(ctx.reader, ctx.spec)
    except Unreachable as error:
        if not (options.skip_update_unreachable and ctx.status.applied):
            raise
        ctx.set_condition(
            "UpdatesSkipped", "Unreachable", f"nothing is checked or applied: {error}"
        )
        ctx.reader.requeue_after(60)
        raise Unchanged from None
    ctx.set_condition("UpdatesSkipped", "Unreachable", "")
    return options, target


def must_destroy(ctx: ReconcileContext[_SpecT, Any]) -> bool:
    if ctx.spec.deletion_policy == "PREVENT":
        raise TerminalError(
            "spec.deletionPolicy is PREVENT; set it to DELETE or ABANDON to let this object go",
            reason="DeletionPrevented",
        )
    return ctx.spec.deletion_policy == "DELETE"


async def health_of(
    ctx: ReconcileContext[Any, Any],
    watches: HealthWatches,
    target: Target | None,
    inventory: Inventory,
    selector: str,
) -> Health:
    """Check the awaited objects. One that is unready past its timeout fails until it recovers."""
    awaited = {id: item for id, item in inventory.items() if item.awaited}
    if not (target and awaited):
        ctx.state.health, ctx.status.rolled_out = None, {}
        return Healthy()
    memory, completed = health_memory(ctx), ctx.state.last_run.completed_jobs
    verdict = await watches.check(ctx.reader, target, awaited, selector, completed, memory)
    ctx.status.rolled_out = dict(memory.rolled_out)
    if verdict.lapse:
        # The verifier ends it, in this reconcile if all is well again.
        lapses.begin(ctx, "Unhealthy", verdict.lapse)
    if verdict.ready:
        if verdict.lapse:
            ctx.event("Unhealthy", f"{verdict.lapse}; it has recovered", warning=True)
        return Healthy(verdict.doubt)
    left = verdict.timeout - _unready_for(ctx)
    if left > 0 and not verdict.failed:
        ctx.reader.requeue_after(left)
    return Unready(verdict.why, failed=verdict.failed or left <= 0, unknown=verdict.unknown)


def health_memory(ctx: ReconcileContext[Any, Any]) -> HealthMemory:
    """Status only seeds it, so that a save that fails does not make an old crash count again."""
    ctx.state.health = ctx.state.health or HealthMemory(dict(ctx.status.rolled_out))
    return ctx.state.health


def _unready_for(ctx: ReconcileContext[Any, Any]) -> float:
    """Return the seconds since the apply, or since Ready was lost if that was later."""
    age = ctx.seconds_since(ctx.status.applied.time)
    ready = ctx.status.condition("Ready")
    if ready is None or ready.reason == "HealthCheckFailed":
        return age
    waited = ctx.seconds_since(ready.last_transition_time) if ready.status == "Unknown" else 0
    return min(age, waited)
