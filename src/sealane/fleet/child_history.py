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

    def progress(self, obj: Json, child: ChildView, now: float, deadline: float) -> ClusterProgress:
        """As a rollout takes it. A child that reruns is as healthy as it was, until `deadline`."""
        progress = child.at(now)
        if progress.phase is ChildPhase.READY:
            self.forget(obj)
            return progress
        seen = self._seen.setdefault(obj["metadata"].get("uid"), _Seen())
        generation = obj["metadata"].get("generation")
        progress = _from_first_fault(seen, child, progress, (generation, progress.written))
        if child.reruns and not seen.unwell and now < progress.since + deadline:
            return replace(progress, phase=ChildPhase.RERUNNING)
        if progress.phase is ChildPhase.RERUNNING:
            return replace(progress, phase=ChildPhase.RUNNING)
        if is_current(obj):
            seen.unwell |= progress.phase is not ChildPhase.HELD
            return progress
        # An edit leaves no time in the object, so until its status follows, ours must do.
        if not seen.edit or seen.edit[0] != generation:
            seen.edit = generation, now
        late = progress.phase is ChildPhase.RUNNING and seen.edit[1] > progress.since + GRACE
        return replace(progress, since=seen.edit[1]) if late else progress


def _from_first_fault(
    seen: _Seen, child: ChildView, progress: ClusterProgress, change: object
) -> ClusterProgress:
    """Each try at a plan, say, leaves a new time in the status, and must not renew the deadline."""
    if seen.fault and seen.fault[0] == change and (child.faulty or child.between):
        return replace(progress, since=seen.fault[1])
    seen.fault = (change, progress.since) if child.faulty else None
    return progress
