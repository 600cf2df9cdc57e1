"""Decides, from a sibling's status, whether it may be about to want objects that it does not list.

A sibling is another deployable in the same namespace that writes to the same cluster.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from itertools import takewhile

from sealane.api.model import Json
from sealane.api.view import Phase, View, is_current
from sealane.base.key import Key
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId

# A sibling that failed this long before an object left was not broken by the same change.
_SAME_CHANGE = timedelta(minutes=1)
_BUILT_IN_DATA = {
    *(("", kind) for kind in ("PersistentVolumeClaim", "PersistentVolume", "Secret")),
    *(("snapshot.storage.k8s.io", kind) for kind in ("VolumeSnapshot", "VolumeSnapshotContent")),
    *(("apps", "StatefulSet"), NAMESPACE, CRD),
}


class Hold(Enum):
    """Which objects must wait for a sibling."""

    NOTHING = auto()
    DATA = auto()
    """Those that a later run could not bring back."""
    EVERYTHING = auto()


@dataclass(frozen=True)
class Removal:
    """The change that takes objects away from their owner."""

    owner: Key
    source: Key | None
    revision: str
    time: datetime
    deleting: bool = False
    """The owner itself is being deleted."""


@dataclass(frozen=True)
class Sibling:
    obj: Json
    behind: bool = False
    """Its source has a revision that it has not rendered."""
    reads_values: bool = False
    """It reads a ConfigMap or a Secret, so its inputs can change while its spec does not."""
    only_source: bool = False
    """Its kind takes all objects from a source."""
    same_content: bool = False
    """Its spec names what the owner's does, as after a rename."""


def holds_data(id: ObjectId) -> bool:
    """Return whether deleting the object may lose data. A custom resource may be a database."""
    return id[:2] in _BUILT_IN_DATA or ("." in id.group and not id.group.endswith(".k8s.io"))


def followed_source(obj: Json) -> Key | None:
    """Return the source whose commits a deployable follows. None if it is pinned or has none."""
    ref = obj["spec"].get("sourceRef")
    if not ref or obj["spec"].get("pinnedRevision"):
        return None
    return Key(ref["kind"], obj["metadata"]["namespace"], ref["name"])


def is_stuck(view: View) -> bool:
    """Return whether it has inputs that it may not render until someone acts."""
    if view.suspended or view.phase in (Phase.WAITING, Phase.AWAITING_APPROVAL):
        return True
    # A run that fails after rendering has listed what it wants.
    unrendered = "applied" in view.status or not view.status.get("renderedRevision")
    return view.phase.failed and view.reason != "HealthCheckFailed" and unrendered


def hold_of(sibling: Sibling, removal: Removal) -> Hold:
    view, source = View(sibling.obj), followed_source(sibling.obj)
    rendered = view.status.get("renderedRevision")
    if not (view.suspended or is_current(view.obj)):
        return Hold.EVERYTHING
    shared = source is not None and source == removal.source
    lags = shared and (sibling.behind if removal.deleting else rendered != removal.revision)
    # One commit can reach both through the values of the one that follows no source.
    related = shared or not rendered or not view.obj["spec"].get("sourceRef") or not removal.source
    if is_stuck(view):
        unseen = lags or sibling.behind or not rendered or not is_current(view.obj)
        if not (related and (unseen or sibling.reads_values)):
            return Hold.NOTHING
        if removal.deleting:
            return _hold_in_deletion(sibling, removal, unseen=unseen)
        return _hold_of_stuck(sibling, removal, lags=lags or (shared and not is_current(view.obj)))
    if lags or (view.phase.in_progress and not rendered):
        return Hold.EVERYTHING
    # Two that only wait for a worker to prune must not wait for each other.
    prunes = any(entry.get("stale") for entry in view.status.get("inventory", ()))
    prunes &= not view.true_condition("DeletionPostponed")
    if related and not prunes and view.phase in (Phase.QUEUED, Phase.PLANNING):
        return Hold.EVERYTHING
    busy = sibling.reads_values and not prunes and view.phase is Phase.RUNNING
    return Hold.DATA if related and (busy or sibling.behind or not rendered) else Hold.NOTHING


def is_recent(view: View, removal: Removal) -> bool:
    """Return whether the change that removes the objects may be what it is stuck on."""
    return _stuck_since(view) > removal.time - _SAME_CHANGE


def _hold_in_deletion(sibling: Sibling, removal: Removal, *, unseen: bool) -> Hold:
    """A stuck sibling holds up a deletion only if it may be the owner's replacement."""
    view = View(sibling.obj)
    recent = is_recent(view, removal)
    if not view.status.get("renderedRevision") and (recent or sibling.same_content):
        return Hold.EVERYTHING
    if view.suspended or not recent:
        return Hold.NOTHING
    return Hold.EVERYTHING if unseen else Hold.DATA


def _hold_of_stuck(sibling: Sibling, removal: Removal, *, lags: bool) -> Hold:
    """Its wait may never end, so it holds only data, unless this change is likely to reach it."""
    view = View(sibling.obj)
    recent = is_recent(view, removal)
    if view.blocked_by == removal.owner and not view.status.get("renderedRevision"):
        return Hold.EVERYTHING
    unrelated_failure = view.phase.failed and not (recent or sibling.only_source)
    return Hold.EVERYTHING if lags and not unrelated_failure else Hold.DATA


def _stuck_since(view: View) -> datetime:
    """Return when it stopped being Ready. A retry resets the condition, so runs count too."""
    failed = takewhile(lambda run: run["result"] == "Failed", view.own_runs)
    ready = view.condition("Ready")
    since = ready["lastTransitionTime"] if ready else view.obj["metadata"]["creationTimestamp"]
    return min(map(datetime.fromisoformat, [since, *(run["startTime"] for run in failed)]))
