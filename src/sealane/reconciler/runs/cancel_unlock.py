"""Handles a user's requests to cancel a run, and to clear a lock that a dead run left."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from sealane.api.deployable import Obstruction, Run
from sealane.api.requests import CANCEL, UNLOCK
from sealane.base.errors import TerminalError
from sealane.base.redaction import shorten
from sealane.reconciler.context import AnyContext
from sealane.reconciler.engine import Failed, Lost
from sealane.reconciler.state import RunFailure

CANCELLED = "RunCancelled"
_MOST_OBSTRUCTIONS = 20


def is_cancelled(ctx: AnyContext, run: Run) -> bool:
    return ctx.annotation(CANCEL) == run.id


def as_cancelled(run: Run, result: Failed | Lost) -> Failed:
    if isinstance(result, Lost):
        return Failed(_cancellation(run))
    return replace(result, error=_cancellation(run, result.error.message))


def restore_cancellation(ctx: AnyContext) -> None:
    """Read a cancellation back from status. Unlike other failures, it outlasts a restart."""
    if (run := ctx.status.cancelled) and not ctx.state.last_run.failure:
        ctx.state.last_run.failure = RunFailure(
            (run.fingerprint, run.generation), _cancellation(run)
        )


def _cancellation(run: Run, cause: str = "") -> TerminalError:
    message = f"run {run.id} was cancelled; change something or request a run to go on"
    return TerminalError(f"{message} ({cause})" if cause else message, reason=CANCELLED)


def obstruction(kind: str, identity: object, description: str) -> Obstruction:
    """Describe a lock or pending operation. `identity` must differ for any later one."""
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    return Obstruction(id=f"{kind}-{digest[:12]}", description=description)


def set_obstructions(ctx: AnyContext, found: Sequence[Obstruction]) -> None:
    ctx.status.obstructions = [
        Obstruction(id=shorten(each.id, 64), description=ctx.reader.redact(each.description))
        for each in found[:_MOST_OBSTRUCTIONS]
    ]


def to_unlock(ctx: AnyContext) -> str:
    """Return the id of the obstruction that the next run is to clear, if any.

    A request stays valid after a failed attempt, because the user cannot set the same id again.
    """
    id = ctx.annotation(UNLOCK)
    remains = any(each.id == id for each in ctx.status.obstructions)
    return id if ctx.asks_to_unlock or remains else ""


def mark_unlock_handled(ctx: AnyContext, run: Run) -> None:
    if run.unlock:
        ctx.status.handled_unlock = run.unlock
        if not ctx.state.last_run.unlocked:
            why = "it is gone, has changed, or the run could not reach it"
            ctx.event("NothingUnlocked", f"{run.unlock} was not cleared: {why}")
