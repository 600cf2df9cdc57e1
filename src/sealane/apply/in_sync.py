"""Tracks which of a deployable's objects are known to be in sync, so that no check reads them.

An object is in sync as our own write returned it, or as a check found it. It stays so while the
watch shows the same digest. Status holds one keyed hash of all the digests, for after a restart.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from sealane.apply.context import ApplyContext, Desired
from sealane.apply.inputs import ApplyDeps, ApplySpec, TargetedContext
from sealane.apply.object_diff import find
from sealane.apply.preview import Preview
from sealane.clusters.digests import Digests, DriftSignal
from sealane.clusters.inventory import Inventory, ObjectId, unpack
from sealane.clusters.readiness_watch import ReadinessWatch
from sealane.reconciler.changes import Change

# These stand in for a digest. An object is absent from its watch if it is deleted or unlabelled.
_ABSENT, _UNWATCHED, _EXPIRED, _UNCHECKED = "absent", "unwatched", "expired", "unchecked"
_SECONDS_PER_OBJECT = 5.0
"""Checks that no change asked for read about one object in this time, across the operator."""


async def signal(ctx: TargetedContext, deps: ApplyDeps, run_spec: ApplySpec) -> DriftSignal | None:
    """Compare the watches with what is known, and note the objects that a check must read."""
    if run_spec.target is None:
        return None
    wanted, known = _wanted(ctx), ctx.state.in_sync
    watches = await deps.health.watch(ctx.reader, run_spec.target, wanted, run_spec.selector)
    live = {id: _digests(watch, id) for id, watch in watches.items()}
    if not known:
        owned = {id: each.owned for id, each in live.items()}
        whole = {id: each.whole for id, each in live.items()}
        stored = ctx.status.applied.live_digest
        known |= next((each for each in (owned, whole) if _hash(ctx, deps, each) == stored), {})
    current = {}
    for id, each in live.items():
        as_written, name = known.get(id) == each.owned, (id.namespace, id.name)
        current[id] = each.owned if as_written else each.whole
        ctx.reader.track(watches[id].key_of(name, "owned" if as_written else "whole"))
    unseen = frozenset(id for id, digest in current.items() if digest in (_ABSENT, _UNWATCHED))
    ctx.state.changed = {
        id: digest for id, digest in current.items() if id in unseen or known.get(id) != digest
    }
    ctx.state.aborted_jobs = [id for id in unseen if (id.namespace, id.name) in watches[id].aborted]
    least_interval = 0 if unseen else _SECONDS_PER_OBJECT * deps.health.watched_objects
    return DriftSignal(_hash(ctx, deps, current), unseen, least_interval)


async def find_drift(
    ctx: TargetedContext, apply_ctx: ApplyContext, applied: Desired
) -> list[Change]:
    """Add to what dry runs find the missing Jobs that their TTL cannot have deleted."""
    aborted = [id for id in ctx.state.aborted_jobs if id in applied.objects]
    return [
        *await Preview(apply_ctx, applied).drift(),
        *(Change("Create", str(id)) for id in aborted),
    ]


def record_check(
    ctx: TargetedContext, changed: Mapping[ObjectId, str], found: Sequence[Change]
) -> None:
    """Record what a check found. `changed` holds the digests from before it read the objects."""
    drifted = {change.resource for change in found}
    checked = ctx.state.in_sync | dict(changed)
    ctx.state.in_sync = {id: digest for id, digest in checked.items() if str(id) not in drifted}


def record_run(
    ctx: TargetedContext, deps: ApplyDeps, written: Mapping[ObjectId, str], *, restore: bool
) -> None:
    """Record the digests that a run's writes returned."""
    known = (ctx.state.in_sync if restore else {}) | dict(written)
    digests = {id: known.get(id, _UNCHECKED) for id in _wanted(ctx)}
    ctx.state.in_sync, ctx.state.changed, ctx.state.aborted_jobs = digests, {}, ()
    if ctx.status.applied:
        ctx.status.applied.live_digest = _hash(ctx, deps, digests)


async def for_restore(
    ctx: TargetedContext, apply_ctx: ApplyContext, desired: Desired, written: dict[str, ObjectId]
) -> Desired:
    """Limit a restore to the objects that have drifted, or to none if it is no repair.

    Writing the others could run a finished Job again. They are added to `written` all the same,
    because pruning must know what stays.
    """
    known, changed = ctx.state.in_sync, ctx.state.changed
    suspects: Set[ObjectId] = {
        id for id in desired.objects if id in changed or known.get(id, _UNCHECKED) == _UNCHECKED
    }
    found = []
    if desired.repair:
        found = await find_drift(ctx, apply_ctx, replace(desired, only=suspects))
    drifted = {change.resource for change in found}
    only = {id for id in desired.objects if str(id) in drifted}
    # Only an object of the same kind and name can be a stale one in another API group.
    stale = {id[1:] for id, item in unpack(ctx.status.inventory).items() if item.stale}

    async def keep(id: ObjectId) -> None:
        version = desired.objects[id]["apiVersion"]
        live = (await find(apply_ctx.target, id, version))[1] if id[1:] in stale else None
        written[live["metadata"]["uid"] if live else repr(id)] = id

    await apply_ctx.for_each([id for id in desired.objects if id not in only], keep)
    return replace(desired, only=only)


def _wanted(ctx: TargetedContext) -> Inventory:
    listed = unpack(ctx.status.inventory)
    return {id: item for id, item in listed.items() if not (item.stale or item.unwritten)}


def _digests(watch: ReadinessWatch, id: ObjectId) -> Digests:
    if watch.broken:
        return Digests(_UNWATCHED, _UNWATCHED)
    state = watch.lookup((id.namespace, id.name))
    if state is None:
        return Digests(_ABSENT, _ABSENT)
    return state.digests or Digests(_EXPIRED, _EXPIRED)


def _hash(ctx: TargetedContext, deps: ApplyDeps, digests: Mapping[ObjectId, str]) -> str:
    """The hash is keyed, because a digest covers a Secret's data."""
    return deps.fingerprints.of("/".join((*ctx.key, "live")), sorted(digests.items()))
