"""An attempt is a run together with the interrupted runs that it continues.

It ends when a run succeeds, really fails or is cancelled, or when the inputs change.
"""

from sealane.api.deployable import Run
from sealane.api.targeted import Attempt, TargetedStatus
from sealane.base.errors import Outage, TransientError
from sealane.kube.errors import Unreachable
from sealane.reconciler.engine import RunControl
from sealane.runtime.lease import LeadershipLost


class Interrupted(TransientError):
    """The run cannot go on, but nothing that it started has failed."""

    default_reason = "RunInterrupted"


def resumed(status: TargetedStatus, fingerprint: str) -> Attempt | None:
    """Return the attempt that a run with these inputs would continue."""
    attempt = status.attempt
    return attempt if attempt and attempt.fingerprint == fingerprint else None


def begin(status: TargetedStatus, run: Run) -> None:
    """Record the attempt that `run` continues, or a new one."""
    new = Attempt(id=run.id, fingerprint=run.fingerprint)
    status.attempt = resumed(status, run.fingerprint) or new


def is_interruption(error: BaseException, control: RunControl) -> bool:
    """Return whether the next run continues the attempt of a run that ended with `error`."""
    if control.stop.is_set():
        return not control.cancelled
    unreachable = getattr(error, "reason", "") == Unreachable.default_reason
    away = getattr(error, "outage", None) is Outage.CERTAIN
    return unreachable or away or isinstance(error, Interrupted | LeadershipLost)
