"""Tells which runs no person asked for, and which of their changes must wait for approval."""

from collections.abc import Sequence
from typing import Any

from sealane.api.fleet_release import AUTOMATIC_ROLLBACK_ANNOTATION
from sealane.api.plan import DESTRUCTIVE, Guard
from sealane.reconciler.changes import Change
from sealane.reconciler.context import AnyContext
from sealane.reconciler.engine import AnyEngine, Inputs


async def of_apply(ctx: AnyContext, engine: AnyEngine, inputs: Inputs[Any]) -> Guard | None:
    """Return the guard of an apply that is due."""
    if not inputs.restore:
        if await engine.takes_over(ctx, inputs):
            return "TakeOver"
        if ctx.annotation(AUTOMATIC_ROLLBACK_ANNOTATION) not in ("", ctx.status.handled_rollback):
            return "Rollback"
        if await _inherits_repair(ctx, engine, inputs):
            ctx.status.unfinished_repair = inputs.fingerprint
    if inputs.repair or ctx.status.unfinished_repair == inputs.fingerprint:
        return "Repair"
    return None


async def _inherits_repair(ctx: AnyContext, engine: AnyEngine, inputs: Inputs[Any]) -> bool:
    """Return whether the run also undoes a change that is not in git, whatever its inputs are.

    A plan cannot tell that from what the new inputs remove, so all that it destroys is guarded.
    """
    status = ctx.status
    if status.held_repair or status.unfinished_repair == inputs.fingerprint:
        return True
    # After a run that failed, the target's last update may be that run's own.
    settled = status.applied or status.unfinished_repair
    return bool(settled) and await engine.changed_by_others(ctx, inputs)


def of_plan(guard: Guard | None, changes: Sequence[Change]) -> Guard | None:
    """Return the guard that holds a plan back. A plan may find a take-over that was not known."""
    if is_guarded(guard, changes):
        return guard
    return "TakeOver" if any(change.unasked for change in changes) else None


def mark_rollback_handled(ctx: AnyContext) -> None:
    """Call this once the newest spec is applied. Later runs are no part of a rollback to it."""
    ctx.status.handled_rollback = ctx.annotation(AUTOMATIC_ROLLBACK_ANNOTATION)


def reapplies(ctx: AnyContext, inputs: Inputs[Any]) -> bool:
    """Return whether these inputs were applied, so that no change in their plan is a person's."""
    applied = ctx.status.applied
    return inputs.fingerprint in (applied and applied.fingerprint, ctx.status.unfinished_repair)


def is_guarded(guard: Guard | None, changes: Sequence[Change]) -> bool:
    """Return whether the changes destroy something that no person asked to be destroyed."""
    if guard == "Prune":
        return any(change.postponed for change in changes)
    lost = [change for change in changes if change.action in DESTRUCTIVE and not change.postponed]
    match guard:
        case "TakeOver":
            return any(c.action != "Move" for c in lost) or any(c.unasked for c in changes)
        case "Repair":
            return any(change.holds_data or change.action != "Delete" for change in lost)
        case "Rollback":
            return any(change.holds_data and change.action != "Move" for change in lost)
    return False


def beyond(changes: Sequence[Change], asked: Sequence[Change]) -> list[Change]:
    """Return the changes that destroy a resource which `asked` does not, or does less surely."""
    certain = {(c.resource, c.action) for c in asked}
    certain |= {(c.resource, "MayReplace") for c in asked if c.action == "Replace"}
    return [change for change in changes if (change.resource, change.action) not in certain]
