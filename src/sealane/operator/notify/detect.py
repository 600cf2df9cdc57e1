"""What people are told, worked out from changes of status. No I/O.

Status is the only record of what has been told: a process takes all that it finds at its start
as told by the one before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sealane.api.model import Json
from sealane.api.view import View, is_deleting
from sealane.fleet.index import owner_of
from sealane.runtime.events import Event

_A_ROLLOUTS_END = {"RolloutFailed", "RolloutCancelled", "NoGoodRollout"}


@dataclass(frozen=True)
class Notification:
    type: Literal["failure", "recovery", "approval", "rollout"]
    reason: str
    message: str
    revision: str = ""
    warning: bool = False


@dataclass(frozen=True)
class Failure:
    """Tries at the same spec and revision are one failure, whatever each says."""

    generation: int
    revision: str


def failure_of(obj: Json) -> Failure | None:
    """The failure that an object has not got over. It lasts through a retry."""
    status, state = obj.get("status") or {}, _as_written(obj).state
    generation = status.get("observedGeneration", 0)
    if state in ("Failed", "Stalled"):
        return Failure(generation, status.get("lastAttemptedRevision", ""))
    last: Json = next(iter(status.get("history") or ()), {})
    if state != "Ready" and last.get("result") == "Failed":
        return Failure(last.get("generation", generation), last.get("revision", ""))
    return None


def waiting_plan(obj: Json) -> Json | None:
    plan = (obj.get("status") or {}).get("plan") or {}
    return plan if plan.get("waiting") else None


def step_of(event: Event) -> Notification:
    revision = event.annotations.get("sealane.dev/revision", "")
    return Notification("rollout", event.reason, event.message, revision, event.warning)


class NotifiedState:
    """What people know of one object."""

    def __init__(self, obj: Json | None = None) -> None:
        self._failure = failure_of(obj) if obj and not _is_told_elsewhere(obj) else None
        self._plan = ((obj and waiting_plan(obj)) or {}).get("id")

    def update(self, obj: Json) -> Iterator[Notification]:
        summary, plan = _as_written(obj), waiting_plan(obj)
        if summary.state in ("Failed", "Stalled") and not _is_told_elsewhere(obj):
            if (failure := failure_of(obj)) and failure != self._failure:
                self._failure = failure
                yield Notification(
                    "failure", View(obj).reason, summary.message, failure.revision, True
                )
        elif summary.ready and self._failure:
            self._failure = None
            yield Notification("recovery", "Recovered", summary.message, summary.revision)
        if plan and plan.get("id") != self._plan:
            self._plan = plan.get("id")
            yield Notification(
                "approval", "AwaitingApproval", summary.message, plan.get("revision", "")
            )


def _as_written(obj: Json) -> View:
    """What status says of the spec that it was written for, though that has since been edited."""
    seen = (obj.get("status") or {}).get("observedGeneration")
    return View(obj | {"spec": {}, "metadata": obj["metadata"] | {"generation": seen}})


def _is_told_elsewhere(obj: Json) -> bool:
    """A child's failure is told by its Rollout, or after that by its release, as Degraded."""
    if obj["kind"] == "FleetRelease":
        return View(obj).reason in _A_ROLLOUTS_END
    return bool(owner_of(obj)) and not is_deleting(obj)
