"""Keeps the list of earlier targets that still hold what a deployable put there.

A request to destroy or dismiss one counts once. So an annotation that stays on the object never
acts on a later entry with the same id.
"""

import hashlib
import json

from sealane.api.deployable import LeftBehind
from sealane.api.model import Json
from sealane.api.plan import LEFT_BEHIND
from sealane.api.requests import DESTROY_LEFT_BEHIND, DISMISS_LEFT_BEHIND
from sealane.api.view import Phase
from sealane.base.errors import TerminalError
from sealane.base.redaction import shorten
from sealane.reconciler.changes import Change, FieldChange
from sealane.reconciler.context import AnyContext
from sealane.reconciler.engine import Failed, Lost, Result
from sealane.runtime.conditions import Outcome

MOST_ENTRIES = 10


def move(before: str, after: str) -> Change:
    """Return the entry of a plan that shows a change of target. Both are descriptions."""
    return Change("Move", before, [FieldChange("target", before, after)])


def add(ctx: AnyContext, identity: object, description: str, record: Json) -> None:
    """List the target that a run moves away from. `identity` is JSON, and holds no secret."""
    remove(ctx, identity)
    description = shorten(ctx.reader.redact(description), 400)
    entry = LeftBehind(id=_id_of(identity), description=description, time=ctx.now, record=record)
    ctx.status.left_behind = [*ctx.status.left_behind, entry]


def remove(ctx: AnyContext, identity: object) -> LeftBehind | None:
    """Stop listing a target that a run returns to, and return its entry."""
    entry = find(ctx, _id_of(identity))
    _drop(ctx, entry)
    return entry


def find(ctx: AnyContext, id: str) -> LeftBehind | None:
    return next((each for each in ctx.status.left_behind if each.id == id), None)


def is_full(ctx: AnyContext) -> bool:
    return len(ctx.status.left_behind) >= MOST_ENTRIES


def too_many(ctx: AnyContext) -> TerminalError:
    return TerminalError(
        f"the target is not changed, because {MOST_ENTRIES} earlier ones are left behind; destroy "
        f"or dismiss one, which `sealane left-behind {ctx.key}` lists",
        reason="TooManyLeftBehind",
    )


def handle_requests(ctx: AnyContext) -> None:
    """Dismiss an entry if that is asked for, and answer a request that names no entry."""
    for annotation in (DISMISS_LEFT_BEHIND, DESTROY_LEFT_BEHIND):
        if not (id := _requested_id(ctx, annotation)):
            continue
        if not (entry := find(ctx, id)):
            _mark_handled(ctx, annotation)
            ctx.event("NothingLeftBehind", f"{annotation}: status.leftBehind has no entry {id}")
        elif annotation == DISMISS_LEFT_BEHIND:
            _mark_handled(ctx, annotation)
            _drop(ctx, entry)
            ctx.event("Dismissed", f"{entry.description} is left as it is, and no longer listed")


def to_destroy(ctx: AnyContext) -> LeftBehind | None:
    return find(ctx, _requested_id(ctx, DESTROY_LEFT_BEHIND))


def record_progress(ctx: AnyContext, id: str, outcome: Outcome) -> None:
    """Record where a destroy stands before its run. A failure ends the request."""
    if outcome.failed:
        _mark_handled(ctx, DESTROY_LEFT_BEHIND)
        _record_failure(ctx, id, outcome.message)
    elif entry := find(ctx, id):
        entry.message = shorten(ctx.reader.redact(outcome.message), 400)


def record_start(ctx: AnyContext, id: str) -> None:
    _mark_handled(ctx, DESTROY_LEFT_BEHIND)
    record_progress(ctx, id, Outcome.progress(Phase.RUNNING, "destroying"))


def record_result(ctx: AnyContext, id: str, result: Result) -> None:
    """Record how a destroy ended. A lost one is repeated, and a failed one only on request."""
    if isinstance(result, Lost):
        ctx.status.handled_left_behind.pop(DESTROY_LEFT_BEHIND, None)
    elif isinstance(result, Failed):
        _record_failure(ctx, id, result.error.message)
    elif entry := find(ctx, id):
        _drop(ctx, entry)
        ctx.event("LeftBehindDestroyed", f"{entry.description}: {result.message}")


def report(ctx: AnyContext) -> None:
    """Keep the condition in step with the list, and send an event when that changes."""
    before = ctx.status.condition(LEFT_BEHIND)
    known, message = before and before.message, _listing(ctx)
    hint = f"run `sealane left-behind destroy {ctx.key}`, or `dismiss` to keep it"
    ctx.set_condition(LEFT_BEHIND, "TargetMoved", message and f"left behind: {message}; {hint}")
    if (after := ctx.status.condition(LEFT_BEHIND)) and after.message != known:
        ctx.event(LEFT_BEHIND, after.message, warning=True)


def report_abandoned(ctx: AnyContext) -> None:
    """Name each entry a last time, because the list goes with the deleted object."""
    for entry in ctx.status.left_behind:
        message = f"{entry.description} still exists, and no object manages it; remove it by hand"
        ctx.event(LEFT_BEHIND, message, warning=True)


def _listing(ctx: AnyContext) -> str:
    return "; ".join(f"{each.description} ({each.id})" for each in ctx.status.left_behind)


def _record_failure(ctx: AnyContext, id: str, why: str) -> None:
    if entry := find(ctx, id):
        entry.message = shorten(f"the destroy failed: {ctx.reader.redact(why)}", 400)
        ctx.event("LeftBehindNotDestroyed", f"{entry.description}: {why}", warning=True)


def _requested_id(ctx: AnyContext, annotation: str) -> str:
    value = ctx.annotation(annotation)[:128]
    handled = value == ctx.status.handled_left_behind.get(annotation)
    return "" if handled else value.partition("@")[0].strip()


def _mark_handled(ctx: AnyContext, annotation: str) -> None:
    handled = ctx.status.handled_left_behind
    ctx.status.handled_left_behind = handled | {annotation: ctx.annotation(annotation)[:128]}


def _drop(ctx: AnyContext, entry: LeftBehind | None) -> None:
    ctx.status.left_behind = [each for each in ctx.status.left_behind if each is not entry]


def _id_of(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
