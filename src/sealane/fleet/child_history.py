"""Remembers what each child's earlier statuses showed, until it is Ready. A restart loses this."""

from dataclasses import dataclass, replace

from sealane.api.model import Json
from sealane.api.view import is_current
from sealane.fleet.child_status import GRACE, RUN_PHASES, ChildView
from sealane.fleet.planner.model import ChildPhase, ClusterProgress


@dataclass(slots=True)
class _History:
    was_unhealthy: bool = False
    first_error: tuple[object, float] | None = None
    """The write that has errors outside any run, and when the first of them came."""
    edit: tuple[object, float] | None = None
    """The generation that status does not describe yet, and when it was first seen."""


class ChildHistory:
    def __init__(self) -> None:
        self._by_uid: dict[str | None, _History] = {}

    def forget(self, obj: Json) -> None:
        self._by_uid.pop(obj["metadata"].get("uid"), None)

    def progress(self, obj: Json, child: ChildView, now: float, deadline: float) -> ClusterProgress:
        """Return the child's progress. In a resync it stays as healthy as it was, to `deadline`."""
        progress = child.at(now)
        if progress.phase is ChildPhase.READY:
            self.forget(obj)
            return progress
        history = self._by_uid.setdefault(obj["metadata"].get("uid"), _History())
        generation = obj["metadata"].get("generation")
        progress = _since_first_error(history, child, progress, (generation, progress.written))
        if child.resyncing and not history.was_unhealthy and now < progress.since + deadline:
            return replace(progress, phase=ChildPhase.RERUNNING)
        if progress.phase is ChildPhase.RERUNNING:
            return replace(progress, phase=ChildPhase.RUNNING)
        if is_current(obj):
            history.was_unhealthy |= progress.phase is not ChildPhase.HELD
            return progress
        # An edit leaves no timestamp in the object, so use the time at which we first saw it.
        if not history.edit or history.edit[0] != generation:
            history.edit = generation, now
        late = progress.phase is ChildPhase.RUNNING and history.edit[1] > progress.since + GRACE
        return replace(progress, since=history.edit[1]) if late else progress


def _since_first_error(
    history: _History, child: ChildView, progress: ClusterProgress, write: object
) -> ClusterProgress:
    """Count the deadline from the first error. Each retry of a plan would otherwise renew it."""
    timed = child.progress.phase is ChildPhase.RUNNING and not (child.fails_at or child.in_run)
    failing, first = timed and child.phase.failed, history.first_error
    if first and first[0] == write and (failing or (timed and child.phase in RUN_PHASES)):
        return replace(progress, since=first[1])
    history.first_error = (write, progress.since) if failing else None
    return progress
