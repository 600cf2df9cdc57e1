"""Whether a run is due: a pure function of what was applied, what is wanted, and the time."""

from dataclasses import dataclass
from enum import Enum


class Step(Enum):
    RUN = "run"
    REST = "rest"
    HOLD = "hold"
    """The same inputs have just failed, and it is too early to try them again."""


@dataclass(frozen=True)
class Observed:
    in_force: bool
    """The wanted fingerprint is the one that was last applied in full."""
    requested: bool = False
    age: float = 0
    """Seconds since it was applied."""
    resync: float | None = None
    retry_in: float | None = None
    """Seconds until a failure of these very inputs may be retried, if they have failed."""


def decide(observed: Observed) -> Step:
    if observed.requested:
        return Step.RUN
    if observed.in_force:
        # An age far below zero means that the clock was set back.
        overdue = observed.resync is not None and abs(observed.age) >= observed.resync
        return Step.RUN if overdue else Step.REST
    return Step.HOLD if (observed.retry_in or 0) > 0 else Step.RUN
