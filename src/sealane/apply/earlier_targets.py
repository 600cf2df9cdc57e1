"""The clusters and directories that an owner has moved away from, and that still hold its objects.

The record of each entry in `status.leftBehind` is the part of a status that a destroy needs.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from sealane.api.deployable import LeftBehind
from sealane.api.targeted import ClusterTarget, InventoryEntry, TargetedStatus
from sealane.api.view import View
from sealane.apply import object_diff
from sealane.apply.inputs import TargetedContext
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.clusters.connections import ClusterConnector, Target
from sealane.clusters.inventory import MAX_BYTES, InventoryItem, pack, same_target, written
from sealane.reconciler import left_behind
from sealane.reconciler.changes import Change
from sealane.reconciler.context import ReconcileContext


class EarlierContext(ReconcileContext[Any, Any]):
    """The owner as if it were being deleted from an earlier target. Its status is never saved."""

    def __init__(self, ctx: TargetedContext, entry: LeftBehind) -> None:
        vars(self).update(vars(ctx))
        self.obj = ctx.obj | {"metadata": ctx.obj["metadata"] | {"deletionTimestamp": ctx.now}}
        self.status = type(ctx.status).model_validate(entry.record)
        self.status.history = ctx.status.history

    async def checkpoint(self, change: Callable[[Any], None]) -> None:
        change(self.status)


def describe(target: ClusterTarget) -> str:
    release = _release(target)
    what = f"the release {release}" if release else "the objects"
    if target.directory:
        return f"{what} in the directory {target.directory}"
    via = f"Cluster {target.cluster}" if target.cluster else "no clusterRef"
    return f"{what} on the cluster {target.identity} ({via})"


def move(old: ClusterTarget, new: ClusterTarget) -> Change:
    return left_behind.move(describe(old), describe(new))


def leave(ctx: TargetedContext, target: ClusterTarget, entries: Sequence[InventoryEntry]) -> None:
    """List a target in `status.leftBehind`, with the objects that may still be there."""
    listed = pack({id: InventoryItem(item.api_version) for id, item in written(entries).items()})
    record = {"target": target.dump(), "inventory": [entry.dump() for entry in listed]}
    identity = [target.identity, target.directory, _release(target)]
    left_behind.add(ctx, identity, describe(target), record)


def inventory_on(status: TargetedStatus, target: ClusterTarget) -> list[InventoryEntry]:
    """Return the objects that the owner once left on this target."""
    return [
        InventoryEntry.model_validate(stored)
        for entry in status.left_behind
        if _is_of(entry, target)
        for stored in entry.record["inventory"]
    ]


def resume(status: TargetedStatus, target: ClusterTarget) -> list[InventoryEntry]:
    """Stop listing a target that a run returns to, and return its objects."""
    entries = inventory_on(status, target)
    status.left_behind = [entry for entry in status.left_behind if not _is_of(entry, target)]
    return entries


async def is_move(ctx: TargetedContext, connector: ClusterConnector, to: ClusterTarget) -> bool:
    """Return whether a run on `to` leaves the recorded target. Raise if status has no room."""
    status, old = ctx.status, ctx.status.target
    if old is None or same_target(old, to):
        return False
    with contextlib.suppress(SealaneError):
        # A cluster's identity also changes when its credentials gain or lose a right.
        answers = await connector.reconnect(ctx.reader, old, ctx.spec)
        if answers and not await connector.reconnect(ctx.reader, old, ctx.spec, moved=True):
            return False
    others = [entry for entry in status.left_behind if not _is_of(entry, to)]
    stored = [*others, *status.inventory, *status.inventory]  # On the old target, and on the new.
    size = sum(len(each.model_dump_json(exclude_defaults=True)) for each in stored)
    if others and size > MAX_BYTES:
        raise TerminalError(
            "status.leftBehind has no room for another target; destroy or dismiss one of them"
        )
    return True


async def reconnect(
    ctx: TargetedContext, connector: ClusterConnector, earlier: TargetedStatus
) -> Target | None:
    """Connect to an earlier target through any Cluster that reaches it. None for a directory."""
    old = earlier.target
    assert old
    if old.directory:
        return None
    matching = [
        key.name
        for key, cluster in sorted(ctx.mgr.cache.all("Cluster").items())
        if key.namespace == ctx.key.namespace
        and View(cluster).status.get("identity") == old.identity
    ]
    cause = ""
    for name in dict.fromkeys([*matching, old.cluster]):
        record = old.model_copy(update={"cluster": name})
        try:
            target = await connector.reconnect(ctx.reader, record, ctx.spec, moved=True)
        except SealaneError as error:
            cause = cause or f" ({error.message})"
            continue
        if target:
            await _require_other_cluster(ctx, connector, target, earlier)
            return target
    raise TransientError(
        f"no Cluster in namespace {ctx.key.namespace} reaches the cluster {old.identity}{cause}; "
        "create one that does, or dismiss the entry if that cluster is gone",
        reason="ClusterChanged",
    )


async def _require_other_cluster(
    ctx: TargetedContext, connector: ClusterConnector, old: Target, earlier: TargetedStatus
) -> None:
    """Raise if this is the present cluster. An identity that comes from a URL cannot show that."""
    present = ctx.status.target
    if not any(each.identity.startswith("address-") for each in (present, old.record)):
        return
    if not (new := await connector.reconnect(ctx.reader, present, ctx.spec)):
        return
    in_use = written(ctx.status.inventory)
    for id in sorted(in_use.keys() & written(earlier.inventory).keys()):
        found = [(await object_diff.find(t, id, in_use[id].api_version))[1] for t in (old, new)]
        if found[0] and found[1]:
            if found[0]["metadata"]["uid"] != found[1]["metadata"]["uid"]:
                return
            raise TerminalError(
                f"the cluster {old.record.identity} is the one that this object deploys to now, "
                "under another identity; dismiss the entry"
            )


def _is_of(entry: LeftBehind, target: ClusterTarget) -> bool:
    old = type(target).model_validate(entry.record["target"])
    return same_target(old, target) and _release(old) == _release(target)


def _release(target: ClusterTarget) -> str:
    stored = target.dump()
    return f"{stored['namespace']}/{stored['release']}" if "release" in stored else ""
