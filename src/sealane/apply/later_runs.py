"""Finds on a cluster the writes of a run that status does not record, as after a hub's restore.

The API server notes in `managedFields` when each manager last changed an object. Status holds the
newest such time of our own writes, so a later one is a run's, and both are by the cluster's clock.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sealane.api.model import Json
from sealane.apply.context import ApplyContext
from sealane.apply.inputs import TargetedContext
from sealane.apply.object_diff import find
from sealane.apply.ownership import HANDED_OVER
from sealane.base.clock import timestamp
from sealane.base.text import some
from sealane.clusters.inventory import ObjectId, written
from sealane.clusters.ownership import OWNER, owner_of
from sealane.reconciler.changes import Change, Missing

_CLOCK_SLACK = timedelta(minutes=5)
_JOB = ("batch", "Job")


def write_time(live: Json, manager: str) -> str:
    """Return when a run last changed the object. The operator's other writes do not count."""
    times = [
        entry.get("time") or ""
        for entry in live["metadata"].get("managedFields") or ()
        if entry.get("manager") == manager
        and f"f:{OWNER}" in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:annotations", {})
    ]
    return max(times, default="")


async def evidence(
    ctx: TargetedContext,
    apply_ctx: ApplyContext,
    found: Sequence[Change] | None,
    newest: Mapping[ObjectId, Json] | None,
) -> str:
    """Say what a later run has changed, added or pruned, if anything.

    `found` is the drift, if that was checked. `newest` holds the objects of the source's newest
    revision. Only they tell a pruned object from a deleted one, and name the added ones.
    """
    listed, changed = written(ctx.status.inventory), ctx.state.changed
    drifted = {change.resource: change for change in found or ()}
    versions = {
        id: item.api_version
        for id, item in listed.items()
        if not item.stale and (id in changed if found is None else str(id) in drifted)
    }
    versions |= {id: obj["apiVersion"] for id, obj in (newest or {}).items() if id not in listed}
    last, facts = _last_write(ctx), dict[ObjectId, str]()

    async def read(id: ObjectId) -> None:
        _, live = await find(apply_ctx.target, id, versions[id])
        if live is None:
            if newest is not None and id not in newest and id[:2] != _JOB:
                facts[id] = "pruned"
        elif _is_written_by_runs_only(apply_ctx, live):
            time = write_time(live, apply_ctx.manager(live))
            # Times are in whole seconds, so for the last write's own second the content decides.
            differs = id not in listed or (id in changed and _has_our_value(drifted.get(str(id))))
            if time > last or (time == last and differs and not ctx.log):
                facts[id] = "changed" if id in listed else "added"

    await apply_ctx.for_each(sorted(versions), read)
    return some(f"it {verb} {id}" for id, verb in sorted(facts.items()))


def _last_write(ctx: TargetedContext) -> str:
    """Without a recorded time, go by the hub's clock, which may differ from the cluster's."""
    status = ctx.status
    ended = max(status.applied.time, status.last_run.end_time if status.last_run else "")
    return status.last_write_time or timestamp(datetime.fromisoformat(ended) + _CLOCK_SLACK)


def _is_written_by_runs_only(apply_ctx: ApplyContext, live: Json) -> bool:
    """Under client-side apply, the operator's own updates of its kinds look like a run's."""
    ours = live["kind"] in apply_ctx.cache.mgr.cache.informers
    shared = ours and not apply_ctx.target.options.server_side_apply
    handed_over = HANDED_OVER in (live["metadata"].get("annotations") or {})
    return owner_of(live) == apply_ctx.owner and not (shared or handed_over)


def _has_our_value(change: Change | None) -> bool:
    """Whether a single value differs that no other manager has set."""
    fields = change.fields if change else ()
    return any(not (f.manager or isinstance(f.before, Missing | list | dict)) for f in fields)
