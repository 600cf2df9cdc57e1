"""Keeps a hub that was restored from a backup from undoing what was deployed after the backup.

Such a hub's status names an older run than the target has. Once an engine finds that, the object
writes nothing until it is given its source's newest revision, or a person requests a run.
"""

import contextlib
from functools import partial
from typing import Any

from sealane.api.deployable import Superseded
from sealane.api.plan import DRIFTED
from sealane.api.view import Phase, View
from sealane.base.errors import SealaneError
from sealane.base.key import Key
from sealane.reconciler import lapses
from sealane.reconciler.background import BackgroundTasks
from sealane.reconciler.context import AnyContext
from sealane.reconciler.engine import AnyEngine, Inputs, LaterUpdate, Newest, RunControl
from sealane.runtime.conditions import Outcome

SUPERSEDED = "Superseded"
_REVISIONS_KEPT = 20
_POLL_SECONDS = 1.0


async def hold(
    ctx: AnyContext, engine: AnyEngine, tasks: BackgroundTasks, inputs: Inputs[Any], *, due: bool
) -> Outcome | None:
    """Return what the object waits for, if it may neither run these inputs nor be Ready."""
    status, applied = ctx.status, ctx.status.applied
    if not applied or not (status.superseded or (due and may_be_restored(ctx))):
        return None
    newest = await newest_inputs(ctx, engine, inputs)
    if inputs.fingerprint != applied.fingerprint:
        seen = status.superseded.newest_commits if status.superseded else []
        if not newest or _commit(inputs.revision) in seen:
            return None
    if not status.superseded:
        find = partial(_find, ctx, engine, inputs, newest)
        result = tasks.get_or_start(ctx, inputs, "history", inputs.fingerprint, find)
        if result is None:
            return Outcome.progress(Phase.QUEUED, "checking that no later run is live")
        if result.error:
            raise result.error
        record(ctx, result.value)
    if not (found := status.superseded):
        return None
    if newest and (commit := _commit(newest.inputs.revision)) not in found.newest_commits:
        # Its rollout may arrive after the source has moved on again.
        found.newest_commits = [*found.newest_commits, commit][-_REVISIONS_KEPT:]
    return Outcome(Phase.WAITING, SUPERSEDED, _describe(ctx, found))


def may_be_restored(ctx: AnyContext) -> bool:
    """Whether this process knows of the last run only from status, and has not checked that."""
    return not (ctx.log or ctx.state.history_checked)


def is_behind_source(ctx: AnyContext) -> bool:
    """Whether to look for a later run although no object has changed. It may only have added some.

    That is asked once after a start, and only of an object that is pinned behind its source.
    """
    if not (may_be_restored(ctx) and (key := _pinned_source(ctx))):
        return False
    if ctx.mgr.queues.is_active(key):
        ctx.reader.track(key)
        ctx.reader.requeue_after(_POLL_SECONDS)
        return False
    if not (behind := not _is_at_pin(ctx, key)):
        ctx.state.history_checked = True
    return behind


async def newest_inputs(ctx: AnyContext, engine: AnyEngine, inputs: Inputs[Any]) -> Newest | None:
    """Resolve the spec without its pin. Return None if that gives the same, or cannot be done."""
    if not (key := _pinned_source(ctx)):
        return None
    if _is_at_pin(ctx, key) and not ctx.mgr.queues.is_active(key):
        ctx.reader.track(key)
        return None
    unpinned = ctx.obj | {"spec": ctx.obj["spec"] | {"pinnedRevision": ""}}
    scratch: AnyContext = ctx.preview_of(unpinned)
    ctx.reader.track(key)
    with contextlib.suppress(SealaneError):
        newest = await engine.inputs(scratch)
        if newest.fingerprint_inputs != inputs.fingerprint_inputs:
            return Newest(scratch, newest)
    return None


def record(ctx: AnyContext, update: LaterUpdate | None) -> None:
    """Record what `Engine.later_update` found. Only a run clears `status.superseded`."""
    ctx.state.history_checked = True
    if update and update.ours:
        ctx.status.superseded = found = Superseded(message=ctx.reader.redact(update.message))
        lapses.begin(ctx, "Drifted", found.message)
        if ctx.spec.drift:
            ctx.set_condition(DRIFTED, SUPERSEDED, _describe(ctx, found))


async def _find(
    ctx: AnyContext,
    engine: AnyEngine,
    inputs: Inputs[Any],
    newest: Newest | None,
    control: RunControl,
) -> LaterUpdate | None:
    return await engine.later_update(ctx, inputs, control, None, newest)


def _describe(ctx: AnyContext, found: Superseded) -> str:
    return (
        f"a later run than status records is live, as after a restore ({found.message}); "
        "nothing is written until this object gets its source's newest revision; to apply its "
        f"present spec all the same, run `sealane sync {ctx.key}`"
    )


def _pinned_source(ctx: AnyContext) -> Key | None:
    ref = ctx.spec.source_ref
    return Key(ref.kind, ctx.key.namespace, ref.name) if ref and ctx.spec.pinned_revision else None


def _is_at_pin(ctx: AnyContext, key: Key) -> bool:
    source = ctx.mgr.cache.get(key) if key.kind in ctx.mgr.cache.informers else None
    return bool(source and _commit(View(source).revision) == _commit(ctx.spec.pinned_revision))


def _commit(revision: str) -> str:
    return revision.rpartition(":")[2]
