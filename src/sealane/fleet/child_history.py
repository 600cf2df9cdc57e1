"""What the operator has seen of each child, and its status no longer tells. A restart loses it."""

from dataclasses import dataclass, replace

from sealane.api.model import Json
from sealane.api.view import is_current
from sealane.fleet.child_status import GRACE, ChildView
from sealane.fleet.planner.model import ChildPhase, ClusterProgress


@dataclass(slots=True)
class _Seen:
    unwell: bool = False
    """It has not been Ready since it was seen to ail."""
    fault: tuple[object, float] | None = None
    """The change that it has a fault with, and since when."""
    edit: tuple[object, float] | None = None
    """The generation that its status is yet to describe, and when that was noticed."""


class ChildHistory:
    def __init__(self) -> None:
        self._seen: dict[str | None, _Seen] = {}

    def forget(self, obj: Json) -> None:
        self._seen.pop(obj["metadata"].get("uid"), None)

    def slot(self, obj: Json, child: ChildView, now: float, deadline: float) -> ClusterProgress:
        """As a rollout takes it. A child that reruns is as healthy as it was, until `deadline`."""
        slot = child.at(now)
        if slot.condition is ChildPhase.READY:
            self.forget(obj)
            return slot
        seen = self._seen.setdefault(obj["metadata"].get("uid"), _Seen())
        generation = obj["metadata"].get("generation")
        slot = _from_first_fault(seen, child, slot, (generation, slot.written))
        if child.reruns and not seen.unwell and now < slot.since + deadline:
            return replace(slot, condition=ChildPhase.RERUNNING)
        if slot.condition is ChildPhase.RERUNNING:
            return replace(slot, condition=ChildPhase.RUNNING)
        if is_current(obj):
            seen.unwell |= slot.condition is not ChildPhase.HELD
            return slot
        # An edit leaves no time in the object, so until its status follows, ours must do.
        if not seen.edit or seen.edit[0] != generation:
            seen.edit = generation, now
        late = slot.condition is ChildPhase.RUNNING and seen.edit[1] > slot.since + GRACE
        return replace(slot, since=seen.edit[1]) if late else slot


def _from_first_fault(
    seen: _Seen, child: ChildView, slot: ClusterProgress, change: object
) -> ClusterProgress:
    """Each try at a plan, say, leaves a new time in the status, and must not renew the deadline."""
    if seen.fault and seen.fault[0] == change and (child.faulty or child.between):
        return replace(slot, since=seen.fault[1])
    seen.fault = (change, slot.since) if child.faulty else None
    return slot
