"""Records as a lapse the time in which something other than what was applied was live."""

import hashlib

from sealane.api.plan import Changes, PlannedChange
from sealane.base.text import some
from sealane.reconciler import lapses
from sealane.reconciler.context import AnyContext
from sealane.reconciler.state import DriftCheck


def record(ctx: AnyContext, check: DriftCheck, *, restores: bool) -> None:
    """Open or close the lapse. With `restores`, a run leaves nothing drifted."""
    if not (applied := ctx.status.applied):
        return
    if applied.standing_drift is None and ctx.spec.drift and not restores:
        applied.standing_drift = [] if check.later_update else sorted(_keys(check.found.changes))
    if new := check.later_update or describe(_beyond_standing(ctx, check.found)):
        since = max(ctx.state.in_sync_time, applied.time) if check.unwatched else None
        lapses.begin(ctx, "Drifted", new, last_good=since)
    elif not ctx.found_outdated:
        ctx.state.in_sync_time = max(ctx.state.in_sync_time, check.read_all_time)
        lapses.end(ctx, "Drifted")


def record_outdated(ctx: AnyContext, message: str, last_good: str | None) -> None:
    """For an engine whose health check has found that someone else changed the target."""
    ctx.found_outdated = True
    lapses.begin(ctx, "Drifted", message, last_good=last_good)


def is_only_standing(ctx: AnyContext, found: Changes) -> bool:
    """Whether all this drift was there right after the last run, as with a noisy provider."""
    return not _beyond_standing(ctx, found).changes


def describe(found: Changes) -> str:
    parts = []
    for change in found.changes[:3]:
        how = "is missing" if change.action == "Create" else "differs"
        paths = some(field.path for field in change.fields) if change.action != "Create" else ""
        parts.append(f"{change.resource} {how}" + (f" in {paths}" if paths else ""))
    more = len(found.changes) + found.more_changes - len(parts)
    return "; ".join(parts) + (f"; and {more} more" if more else "")


def _beyond_standing(ctx: AnyContext, found: Changes) -> Changes:
    standing = set((ctx.status.applied and ctx.status.applied.standing_drift) or ())
    if not standing:
        return found
    return Changes(changes=[each for each in found.changes if not _keys([each]) <= standing])


def _keys(changes: list[PlannedChange]) -> set[str]:
    """Identify each field that differs. Its value does not count, since noise has many."""
    return {
        hashlib.sha256(f"{change.action} {change.resource} {path}".encode()).hexdigest()[:10]
        for change in changes
        for path in [field.path for field in change.fields] or [""]
    }
