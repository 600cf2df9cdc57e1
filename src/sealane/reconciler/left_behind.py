"""Keeps the list of earlier targets that still hold what a deployable put there."""

import hashlib
import json

from sealane.api.deployable import LeftBehind
from sealane.api.model import Json
from sealane.reconciler.changes import Change, FieldChange
from sealane.reconciler.context import AnyContext


def move(before: str, after: str) -> Change:
    """Return the entry of a plan that shows a change of target. Both are descriptions."""
    return Change("Move", before, [FieldChange("target", before, after)])


def add(ctx: AnyContext, identity: object, description: str, record: Json) -> None:
    """List the target that a run moves away from. `identity` is JSON, and holds no secret."""
    remove(ctx, identity)
    entry = LeftBehind(id=_id_of(identity), description=description, time=ctx.now, record=record)
    ctx.status.left_behind = [*ctx.status.left_behind, entry]


def remove(ctx: AnyContext, identity: object) -> LeftBehind | None:
    """Stop listing a target that a run returns to, and return its entry."""
    entry = find(ctx, _id_of(identity))
    ctx.status.left_behind = [each for each in ctx.status.left_behind if each is not entry]
    return entry


def find(ctx: AnyContext, id: str) -> LeftBehind | None:
    return next((each for each in ctx.status.left_behind if each.id == id), None)


def _id_of(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
