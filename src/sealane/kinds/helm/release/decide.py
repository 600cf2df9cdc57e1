"""What to do about a release before Helm is called: a pure function of its newest revision."""

from dataclasses import dataclass
from enum import Enum, auto


class Owner(Enum):
    US = auto()
    NOBODY = auto()
    """Helm, Flux or Pulumi installed it."""
    ANOTHER = auto()


class Step(Enum):
    GO = auto()
    MARK_FAILED = auto()
    FINISH_UNINSTALL = auto()
    WAIT = auto()
    """Another Helm may be at work on it."""
    REFUSE = auto()
    DONE = auto()
    """There is nothing of ours to uninstall."""


@dataclass(frozen=True)
class Observed:
    status: str
    """Empty if there is no such release."""
    owner: Owner = Owner.US
    may_adopt: bool = True
    abandoned: bool = False
    """Whoever left it pending is known to be dead, or has long run out of time."""


def before_upgrade(seen: Observed) -> Step:
    if seen.status in ("", "uninstalled"):
        return Step.GO
    if seen.owner is Owner.ANOTHER or (seen.owner is Owner.NOBODY and not seen.may_adopt):
        return Step.REFUSE
    if seen.status.startswith("pending-"):
        # Never an uninstall: even a first install may have made volumes that hold data by now.
        return Step.MARK_FAILED if seen.abandoned else Step.WAIT
    return Step.FINISH_UNINSTALL if seen.status == "uninstalling" else Step.GO


def before_uninstall(seen: Observed) -> Step:
    if not seen.status or seen.owner is not Owner.US:
        return Step.DONE
    return Step.WAIT if seen.status.startswith("pending-") and not seen.abandoned else Step.GO
