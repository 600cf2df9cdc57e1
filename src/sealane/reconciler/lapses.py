"""Records in `status.lapses` the periods in which what had been Ready was not live and healthy.

A rollout reads them, so a lapse counts even if it ends between two of the rollout's decisions.
A reconcile may fail to save its status, so each change is also kept in memory until it is saved.
"""

import math
from datetime import UTC, datetime

from sealane.api.deployable import Lapse, LapseReason, Run
from sealane.base.clock import timestamp
from sealane.base.redaction import shorten
from sealane.reconciler.context import AnyContext
from sealane.reconciler.state import UnsavedLapse

KEPT = 5
_MESSAGE_CHARACTERS = 300


def begin(
    ctx: AnyContext, reason: LapseReason, message: str, *, last_good: str | None = None
) -> None:
    """Open a lapse. One that is open keeps its message, so calling this again writes nothing."""
    if unsaved := _unsaved(ctx).get(reason):
        lapse = unsaved.lapse
    elif stored := _stored_open(ctx, reason):
        if not last_good or last_good >= (stored.last_good_time or stored.start_time):
            return
        lapse = stored
    else:
        message = shorten(ctx.reader.redact(message), _MESSAGE_CHARACTERS)
        lapse = Lapse.model_validate({"reason": reason, "message": message, "startTime": ctx.now})
    if last_good and last_good < (lapse.last_good_time or lapse.start_time):
        lapse = lapse.model_copy(update={"last_good_time": last_good})
    _change(ctx, UnsavedLapse(lapse, ended=False))


def end(ctx: AnyContext, reason: LapseReason) -> None:
    """Close the open lapse, if there is one."""
    unsaved = _unsaved(ctx).get(reason)
    if lapse := unsaved.lapse if unsaved else _stored_open(ctx, reason):
        _change(ctx, UnsavedLapse(lapse, ended=True))


def is_open(ctx: AnyContext, reason: LapseReason) -> bool:
    unsaved = _unsaved(ctx).get(reason)
    return not unsaved.ended if unsaved else _stored_open(ctx, reason) is not None


def end_for_run(ctx: AnyContext, run: Run) -> None:
    """Close every lapse if the run has new inputs, which have not been Ready yet."""
    if applied := ctx.status.applied:
        same = applied.fingerprint == run.fingerprint
    else:
        last = ctx.status.last_run
        same = bool(last and (last.generation, last.revision) == (run.generation, run.revision))
    if not same:
        for reason in {each.reason for each in ctx.status.lapses} | _unsaved(ctx).keys():
            end(ctx, reason)


def before_save(ctx: AnyContext) -> None:
    """Put what is unsaved into the status. An end gets the time of this save, rounded up."""
    if not (changes := _unsaved(ctx).values()):
        return
    now = timestamp(datetime.fromtimestamp(math.ceil(ctx.mgr.clock.now().timestamp()), UTC))
    lapses = list(ctx.status.lapses)
    for change in changes:
        new = change.lapse.model_copy(update={"end_time": now if change.ended else None})
        # The entry may be there already. Any other open one of its reason becomes part of it.
        same = [
            index
            for index, each in enumerate(lapses)
            if each.reason == new.reason
            and (each.start_time == new.start_time or not each.end_time)
        ]
        if same:
            lapses[same[0]] = new
        else:
            lapses.insert(0, new)
    ctx.status.lapses = _trim(lapses)


def after_save(ctx: AnyContext) -> None:
    ctx.state.unsaved_lapses = None


def _trim(lapses: list[Lapse]) -> list[Lapse]:
    """Drop the oldest, but keep the newest of each reason: many holds must not hide a break."""
    while len(lapses) > KEPT:
        reasons = [each.reason for each in lapses]
        del lapses[max(n for n, reason in enumerate(reasons) if reason in reasons[:n])]
    return lapses


def _change(ctx: AnyContext, change: UnsavedLapse) -> None:
    ctx.state.unsaved_lapses = _unsaved(ctx) | {change.lapse.reason: change}
    before_save(ctx)


def _unsaved(ctx: AnyContext) -> dict[LapseReason, UnsavedLapse]:
    return ctx.state.unsaved_lapses or {}


def _stored_open(ctx: AnyContext, reason: LapseReason) -> Lapse | None:
    return next((e for e in ctx.status.lapses if e.reason == reason and not e.end_time), None)
