"""Finds which of the objects that leave an owner must wait for a sibling, or go to one.

Only siblings in the owner's namespace count, so that one tenant cannot delay another.
"""

import asyncio
import contextlib
from collections.abc import Collection, Iterator
from datetime import datetime

from sealane.api.model import Json
from sealane.api.references import Role
from sealane.api.targeted import TargetedSpec
from sealane.api.view import View, is_deleting
from sealane.apply.inputs import ApplyDeps, ApplySpec, TargetedContext
from sealane.apply.ownership import OtherOwners
from sealane.apply.siblings import (
    Hold,
    Removal,
    Sibling,
    followed_source,
    hold_of,
    holds_data,
    is_recent,
    is_stuck,
)
from sealane.base.errors import TransientError
from sealane.base.key import Key, key_of
from sealane.base.text import some
from sealane.clusters.inventory import ObjectId, id_of, inventory_of
from sealane.clusters.ownership import owner_of

PENDING = "PrunePending"
# Siblings get a commit at the same moment, so a short wait saves a second run.
_SIBLING_SECONDS = 2.0
_RECONCILE_SECONDS = 60.0
_SHARED_FIELDS = {field.alias or name for name, field in TargetedSpec.model_fields.items()}

Held = dict[ObjectId, Key]
"""The objects that must wait, each with the deployable that it waits for."""


class Handover:
    def __init__(
        self, ctx: TargetedContext, run_spec: ApplySpec, deps: ApplyDeps, revision: str
    ) -> None:
        self._ctx, self._deps, self._index, self._cache = ctx, deps, deps.siblings, ctx.mgr.cache
        self._others = OtherOwners(ctx.mgr, run_spec.owner, run_spec.record.identity)
        pending = ctx.status.condition(PENDING)
        since = ctx.obj["metadata"].get("deletionTimestamp") or (
            pending.last_transition_time if pending else ctx.now
        )
        source = followed_source(ctx.obj)
        revision = revision if source and not ctx.deleting else ""
        self._removal = Removal(
            ctx.key, source, revision, datetime.fromisoformat(since), ctx.deleting
        )

    def heirs(self, ids: Collection[ObjectId]) -> dict[ObjectId, Key]:
        """Return the objects that a sibling declares, each with that sibling."""
        return {
            id: key
            for id in ids
            for key in self._index.wanting(id)
            if key.namespace == self._ctx.key.namespace
            and (other := self._cache.get(key))
            and self._others.on_same_cluster(other)
            and self._stays(other, ids)
        }

    def held(self, ids: Collection[ObjectId]) -> Held:
        """Return the objects that a sibling has yet to take, or may be about to want."""
        held, heirs = Held(), self.heirs(ids)
        if self._removal.deleting:
            ids = {id for id in ids if id not in heirs}
        else:
            held = {id: key for id, key in heirs.items() if not self._has_applied(key, id)}
        # The deletion of a set or a chart protects the data that it holds by itself.
        data = [id for id in ids if holds_data(id) and not self._index.covers(id)]
        for key, hold in self._holds(ids) if ids else ():
            if hold is Hold.EVERYTHING:
                waiting = self._waiting_for(key, ids)
                held = dict.fromkeys(waiting, key) | held
                if len(waiting) == len(ids):
                    break
            if hold is Hold.DATA:
                held, data = dict.fromkeys(data, key) | held, []
        return held

    async def wait(self, ids: Collection[ObjectId]) -> Held:
        """Wait briefly for siblings, and return the objects that are still held."""
        ids, slots = set(ids), self._deps.sibling_wait_slots
        if self.held(ids) and not slots.locked():
            with contextlib.suppress(TimeoutError):
                async with slots, asyncio.timeout(_SIBLING_SECONDS):
                    while self.held(ids):
                        await asyncio.sleep(0.1)
        if len(held := self.held(ids)) == len(ids):
            return held
        await self._await_reconciles()
        return self.held(ids)

    async def require_free(self, ids: Collection[ObjectId]) -> None:
        """Raise unless the objects of an owner that is being deleted may go."""
        if held := await self.wait(ids):
            blocker, message = describe(held)
            raise TransientError(message, reason="Waiting", blocked_by=blocker)

    def _waiting_for(self, key: Key, ids: Collection[ObjectId]) -> list[ObjectId]:
        """Leave out the deployables, if the sibling can render only once one of them is deleted.

        Their deletions then wait for that sibling.
        """
        blocker = View(self._cache.get(key) or {}).blocked_by
        children = {id for id in ids if self._index.covers(id)}
        replaces = any(Key(*id[1:]) == blocker for id in children)
        return [id for id in ids if not (replaces and id in children)]

    def _holds(self, ids: Collection[ObjectId]) -> Iterator[tuple[Key, Hold]]:
        obj, removal = self._ctx.obj, self._removal
        # Whoever writes our spec or our values may be about to write a sibling's too. It is not
        # waited for in a deletion, because it prunes last, and waits for that deletion itself.
        inputs = set() if removal.deleting else {id_of(obj), *self._values_of(obj)}
        parent = owner_of(obj)
        for key in {key for id in inputs for key in self._index.wanting(id)}:
            trusted = key.namespace == removal.owner.namespace or (parent and parent.key == key)
            writer = self._cache.get(key)
            if trusted and writer and self._stays(writer, ids):
                view = View(writer)
                if "applied" not in view.status:
                    yield key, Hold.EVERYTHING if "run" in view.status else Hold.DATA
        for other in self._index.unsettled(
            removal.owner.namespace, removal.source, removal.revision
        ):
            if not self._stays(other, ids):
                continue
            if self._shares_cluster(other):
                yield key_of(other), hold_of(self._sibling(other), removal)
            if removal.deleting and self._creates_sibling(other):
                yield key_of(other), Hold.EVERYTHING

    def _creates_sibling(self, other: Json) -> bool:
        """Return whether it is about to create a deployable, which may replace the owner."""
        view, namespace = View(other), self._ctx.key.namespace
        stopped = view.suspended or (is_stuck(view) and not is_recent(view, self._removal))
        if stopped or other["spec"].get("clusterRef"):
            return False
        # The owner's own parent has created all that it can, and waits for this deletion.
        parent = owner_of(self._ctx.obj)
        return not (parent and parent.key == key_of(other)) and any(
            self._index.covers(id)
            and id.namespace == namespace
            and not self._cache.get(Key(*id[1:]))
            for id in self._others.wanted(other)
        )

    def _sibling(self, other: Json) -> Sibling:
        rendered = View(other).status.get("renderedRevision")
        source_ref = self._cache.deployables[other["kind"]].spec_model.model_fields["source_ref"]
        return Sibling(
            other,
            behind=self._index.published(followed_source(other)) not in ("", rendered),
            reads_values=bool(self._values_of(other)),
            only_source=source_ref.is_required(),
            same_content=self._has_same_content(other),
        )

    def _has_same_content(self, other: Json) -> bool:
        """Return whether it has each of the fields of the owner's own kind, with the same value."""
        obj = self._ctx.obj
        own = {name: value for name, value in obj["spec"].items() if name not in _SHARED_FIELDS}
        own = own or {"sourceRef": obj["spec"].get("sourceRef")}
        return bool(other["kind"] == obj["kind"] and own.items() <= other["spec"].items())

    async def _await_reconciles(self) -> None:
        """Wait for the reconciles of siblings whose values have changed. No status shows those."""
        queues = self._ctx.mgr.queues
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_RECONCILE_SECONDS):
                for key in queues.active():
                    near = key.namespace == self._ctx.key.namespace and key != self._ctx.key
                    other = near and key.kind in self._cache.deployables and self._cache.get(key)
                    if other and self._shares_cluster(other) and self._values_of(other):
                        await queues.wait_idle(key)

    def _values_of(self, obj: Json) -> list[ObjectId]:
        references = self._cache.deployables[obj["kind"]].references(obj["spec"], key_of(obj))
        return [
            ObjectId("", *each.key)
            for each in references
            if each.role is Role.INPUT and each.key.kind in ("ConfigMap", "Secret")
        ]

    def _shares_cluster(self, other: Json) -> bool:
        same_ref = other["spec"].get("clusterRef") == self._ctx.raw_spec("clusterRef")
        return bool(same_ref) or self._others.on_same_cluster(other)

    def _stays(self, other: Json, ids: Collection[ObjectId]) -> bool:
        """Return False for the owner itself, and for one that is deleted or is about to be."""
        return key_of(other) != self._ctx.key and not is_deleting(other) and id_of(other) not in ids

    def _has_applied(self, key: Key, id: ObjectId) -> bool:
        other = self._cache.get(key) or {}
        return "applied" in other["status"] and not inventory_of(other)[id].unwritten


def describe(held: Held) -> tuple[Key, str]:
    """Return one of the deployables that objects wait for, and a message that names it."""
    blocker = held[min(held)]
    objects = some((id for id in sorted(held) if held[id] == blocker), most=1, longest=400)
    return blocker, (
        f"{objects} may have moved to {blocker}, so nothing deletes it until that has applied its "
        "newest inputs"
    )
