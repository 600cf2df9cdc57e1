"""What a person can do about a run that is stuck: cancel it, or clear what stands in its way."""

import hashlib
from collections.abc import Sequence
from typing import Any

from sealane.api.deployable import Obstruction, Run, RunProcess
from sealane.api.requests import CANCEL, UNLOCK
from sealane.base.errors import TerminalError
from sealane.base.redaction import shorten
from sealane.reconciler.context import Failure, ReconcileContext
from sealane.reconciler.orphans import abandon

CANCELLED = "RunCancelled"
_MOST_OBSTRUCTIONS = 20


def is_cancelled(ctx: ReconcileContext[Any, Any], run: Run) -> bool:
    return ctx.annotation(CANCEL) == run.id


def cancellation(run: Run, cause: str = "") -> TerminalError:
    message = f"run {run.id} was cancelled; change something or request a run to go on"
    return TerminalError(f"{message} ({cause})" if cause else message, reason=CANCELLED)


def recall_cancellation(ctx: ReconcileContext[Any, Any]) -> None:
    """Unlike other failures, it must also hold after a restart."""
    if (run := ctx.status.cancelled) and not ctx.state.failure:
        ctx.state.failure = Failure((run.fingerprint, run.generation), cancellation(run))


def give_up_on_orphans(
    ctx: ReconcileContext[Any, Any], run: Run, processes: Sequence[RunProcess], grace: float
) -> None:
    """An orphan was interrupted when its operator died, so all that is left is to kill it."""
    memo, now, limit = ctx.state, ctx.mgr.clock.monotonic(), ctx.run_timeout
    if memo.stopping_since is None:
        memo.stopping_since = now
    overdue = limit is not None and ctx.seconds_since(run.start_time) > limit + grace
    if overdue or now - memo.stopping_since > grace:
        for process in (each for each in processes if each.run == run.id):
            abandon(process)


def obstruction(kind: str, identity: object, description: str) -> Obstruction:
    """`identity` must differ for any later lock or operation."""
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    return Obstruction(id=f"{kind}-{digest[:12]}", description=description)


def publish(ctx: ReconcileContext[Any, Any], found: Sequence[Obstruction]) -> None:
    ctx.status.obstructions = [
        Obstruction(id=shorten(each.id, 64), description=ctx.reader.redact(each.description))
        for each in found[:_MOST_OBSTRUCTIONS]
    ]


def to_unlock(ctx: ReconcileContext[Any, Any]) -> str:
    """One that a run has failed to clear stays asked for, since its id cannot be set anew."""
    id = ctx.annotation(UNLOCK)
    standing = any(each.id == id for each in ctx.status.obstructions)
    return id if ctx.asks_to_unlock or standing else ""


def answer_unlock(ctx: ReconcileContext[Any, Any], run: Run) -> None:
    if run.unlock:
        ctx.status.handled_unlock = run.unlock
        if not ctx.state.unlocked:
            why = "it is gone, has changed, or was out of the run's reach"
            ctx.event("NothingUnlocked", f"{run.unlock} was not cleared: {why}")
