"""Decides what to do before Helm is called, as a pure function of the latest revision."""

from dataclasses import dataclass
from enum import Enum, auto


class Ownership(Enum):
    OURS = auto()
    UNOWNED = auto()
    """Helm, Flux or Pulumi installed it."""
    FOREIGN = auto()


class ReleaseStep(Enum):
    PROCEED = auto()
    MARK_FAILED = auto()
    FINISH_UNINSTALL = auto()
    WAIT = auto()
    """Another Helm process may be working on it."""
    REFUSE = auto()
    DONE = auto()
    """There is nothing of ours to uninstall."""


@dataclass(frozen=True)
class ObservedRelease:
    status: str
    """Empty if there is no such release."""
    ownership: Ownership = Ownership.OURS
    may_adopt: bool = True
    abandoned: bool = False
    """The process that left it pending is dead, or is long past its timeout."""


def before_upgrade(observed: ObservedRelease) -> ReleaseStep:
    if observed.status in ("", "uninstalled"):
        return ReleaseStep.PROCEED
    adoptable = observed.ownership is Ownership.UNOWNED and observed.may_adopt
    if observed.ownership is not Ownership.OURS and not adoptable:
        return ReleaseStep.REFUSE
    if observed.status.startswith("pending-"):
        # Never uninstall: even a first install may have created volumes that now hold data.
        return ReleaseStep.MARK_FAILED if observed.abandoned else ReleaseStep.WAIT
    return (
        ReleaseStep.FINISH_UNINSTALL if observed.status == "uninstalling" else ReleaseStep.PROCEED
    )


def before_uninstall(observed: ObservedRelease) -> ReleaseStep:
    if not observed.status or observed.ownership is not Ownership.OURS:
        return ReleaseStep.DONE
    pending = observed.status.startswith("pending-")
    return ReleaseStep.WAIT if pending and not observed.abandoned else ReleaseStep.PROCEED
