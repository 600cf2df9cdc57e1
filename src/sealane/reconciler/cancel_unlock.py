"""What a person can do about a run that is stuck: cancel it, or clear what stands in its way."""

import hashlib
from collections.abc import Sequence
from typing import Any

from sealane.api.deployable import Obstruction, Run, RunProcess
from sealane.api.requests import CANCEL, UNLOCK
from sealane.base.errors import TerminalError
from sealane.base.redaction import shorten
from sealane.reconciler.context import Deployable, Failure
from sealane.reconciler.orphans import abandon

CANCELLED = "RunCancelled"
_MOST_OBSTRUCTIONS = 20


def is_cancelled(subject: Deployable[Any, Any], run: Run) -> bool:
    return subject.annotation(CANCEL) == run.id


def cancellation(run: Run, cause: str = "") -> TerminalError:
    message = f"run {run.id} was cancelled; change something or request a run to go on"
    return TerminalError(f"{message} ({cause})" if cause else message, reason=CANCELLED)


def recall_cancellation(subject: Deployable[Any, Any]) -> None:
    """Unlike other failures, it must also hold after a restart."""
    if (run := subject.status.cancelled) and not subject.memo.failure:
        subject.memo.failure = Failure((run.fingerprint, run.generation), cancellation(run))


def give_up_on_orphans(
    subject: Deployable[Any, Any], run: Run, processes: Sequence[RunProcess], grace: float
) -> None:
    """An orphan was interrupted when its operator died, so all that is left is to kill it."""
    memo, now, limit = subject.memo, subject.hub.clock.monotonic(), subject.run_timeout
    if memo.stopping_since is None:
        memo.stopping_since = now
    overdue = limit is not None and subject.seconds_since(run.start_time) > limit + grace
    if overdue or now - memo.stopping_since > grace:
        for process in (each for each in processes if each.run == run.id):
            abandon(process)


def obstruction(kind: str, identity: object, description: str) -> Obstruction:
    """`identity` must differ for any later lock or operation."""
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    return Obstruction(id=f"{kind}-{digest[:12]}", description=description)


def publish(subject: Deployable[Any, Any], found: Sequence[Obstruction]) -> None:
    subject.status.obstructions = [
        Obstruction(id=shorten(each.id, 64), description=subject.reader.safe(each.description))
        for each in found[:_MOST_OBSTRUCTIONS]
    ]


def to_unlock(subject: Deployable[Any, Any]) -> str:
    """One that a run has failed to clear stays asked for, since its id cannot be set anew."""
    id = subject.annotation(UNLOCK)
    standing = any(each.id == id for each in subject.status.obstructions)
    return id if subject.asks_to_unlock or standing else ""


def answer_unlock(subject: Deployable[Any, Any], run: Run) -> None:
    if run.unlock:
        subject.status.handled_unlock = run.unlock
        if not subject.memo.unlocked:
            why = "it is gone, has changed, or was out of the run's reach"
            subject.event("NothingUnlocked", f"{run.unlock} was not cleared: {why}")
