"""Decides which changes of status are worth a notification. It does no I/O.

Status is the only record of what has been sent: a new process assumes that its predecessor
notified every state that it finds at startup.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sealane.api.kinds import FLEET_RELEASE
from sealane.api.model import Json
from sealane.api.view import Phase, View, is_deleting
from sealane.fleet.index import owner_of

_ROLLOUT_END_REASONS = {"RolloutFailed", "RolloutCancelled", "NoGoodRollout"}


@dataclass(frozen=True)
class Notification:
    type: Literal["failure", "recovery", "approval", "rollout"]
    reason: str
    message: str
    revision: str = ""
    warning: bool = False


@dataclass(frozen=True)
class Failure:
    """Failed attempts at one generation and revision are one failure, whatever their messages."""

    generation: int
    revision: str


def failure_of(obj: Json) -> Failure | None:
    """Return the failure that the object has not recovered from. It lasts through a retry."""
    view = View(obj)
    generation: int = view.status.get("observedGeneration", 0)
    last = view.last_run
    if view.phase.failed:
        return Failure(generation, view.status.get("lastAttemptedRevision", ""))
    if last.get("result") == "Failed" and not _has_recovered(view):
        return Failure(last.get("generation", generation), last.get("revision", ""))
    return None


class NotifiedState:
    """The failure and the plan of one object that were last notified."""

    def __init__(self, obj: Json | None = None) -> None:
        self._failure = failure_of(obj) if obj and not _is_notified_elsewhere(obj) else None
        self._plan = ((obj and View(obj).waiting_plan) or {}).get("id")

    def update(self, obj: Json) -> Iterator[Notification]:
        view = View(obj)
        if view.phase.failed and not _is_notified_elsewhere(obj):
            if (failure := failure_of(obj)) and failure != self._failure:
                self._failure = failure
                yield Notification("failure", view.reason, view.message, failure.revision, True)
        elif self._failure and _has_recovered(view):
            self._failure = None
            yield Notification("recovery", "Recovered", view.message, view.revision)
        if (plan := view.waiting_plan) and plan.get("id") != self._plan:
            self._plan, revision = plan.get("id"), plan.get("revision", "")
            yield Notification("approval", "AwaitingApproval", view.message, revision)


def _has_recovered(view: View) -> bool:
    return view.phase is Phase.READY and not is_deleting(view.obj)


def _is_notified_elsewhere(obj: Json) -> bool:
    """A Rollout notifies its own end and its children's failures. Later, the release does."""
    if obj["kind"] == FLEET_RELEASE.kind:
        return View(obj).reason in _ROLLOUT_END_REASONS
    return bool(owner_of(obj)) and not is_deleting(obj)
