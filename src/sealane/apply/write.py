"""Writes a set's objects to a cluster, wave by wave."""

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.apply import annotations, client_side, field_managers, ignored, order, recreation
from sealane.apply.concurrency import ObjectLocks, for_each, poll
from sealane.apply.ownership import Neighbours
from sealane.base.aio import Recent
from sealane.base.errors import TransientError
from sealane.clusters.connections import Target
from sealane.clusters.inventory import CRD, ObjectId, id_of
from sealane.clusters.ownership import Owner, owner_of
from sealane.kinds.manifests.inputs import RunSpec
from sealane.kube.errors import ApiError, Conflict, NotFound
from sealane.kube.readiness import readiness, timeout_of
from sealane.kube.resources import Resource
from sealane.reconciler.engine import RunControl

_RACE_TRIES = 4
_DISCOVERY_SECONDS = 15
_NO_SUCH_VERSION = str(2**63 - 1)

LastWrites = Recent[Hashable, tuple[str, str]]
"""The UID and version that an object had when we last wrote it."""


@dataclass
class Writer:
    target: Target
    owner: Owner
    neighbours: Neighbours
    locks: ObjectLocks
    shapes: client_side.PatchSchemas
    last_writes: LastWrites
    control: RunControl
    work: RunSpec
    on_written: Callable[[Json], None]
    counts: Counter[str] = field(default_factory=Counter)
    touched: set[ObjectId] = field(default_factory=set)
    """The objects that were found to be ours, or that a write may have reached."""

    async def write_all(self, objects: Mapping[ObjectId, Json]) -> None:
        needed = {need for id, obj in objects.items() for need in order.needs(id, obj)}

        async def write(id: ObjectId) -> None:
            resource = await self._resource(objects[id])
            written = await self._write(resource, objects[id])
            self._remember(objects[id], written)
            if id in needed or id[:2] == CRD:
                written = await self._await_ready(resource, written)
            self.on_written(written)

        for wave in order.waves(objects):
            await for_each(wave, write, self.control)

    async def _resource(self, obj: Json) -> Resource:
        """Discovery lags a moment behind a CRD that was just established."""
        found: Resource | None = None

        async def unknown() -> str:
            nonlocal found
            found = await self.target.discovery.resource(obj["apiVersion"], obj["kind"])
            return "" if found else f"the cluster does not serve {obj['apiVersion']}"

        await poll(unknown, _DISCOVERY_SECONDS, self.control)
        assert found
        return found

    async def _write(self, resource: Resource, obj: Json) -> Json:
        id, tries = id_of(obj), 0
        if written := await self._write_unread(resource, obj):
            return written
        while True:
            try:
                async with self.locks.of(self.target.record.identity, id):
                    return await self._write_once(resource, obj)
            except Conflict as error:
                rivals = [c for c in error.causes if c.get("reason") == "FieldManagerConflict"]
                # An ignored field conflicts only if it changed between our read and our write.
                raced = not rivals or any(rule.covers(obj) for rule in self.work.rules)
                if (tries := tries + 1) == _RACE_TRIES or not raced:
                    raise _field_conflict(rivals) if rivals else error from None

    async def _write_unread(self, resource: Resource, obj: Json) -> Json | None:
        """Saves the read, where we know what it would find. None leaves it to that read after all.

        An apply that names a version is refused for an object at any other, and creates one that
        is missing.
        """
        id, options = id_of(obj), self.target.options
        known = self.last_writes.get(self._place(obj))
        needs_live = self.work.rules or not (options.config_map_mutable and options.secret_mutable)
        if not options.server_side_apply or (needs_live if known else id not in self.work.new):
            return None
        version = known[1] if known else _NO_SUCH_VERSION
        guarded = obj | {"metadata": obj["metadata"] | {"resourceVersion": version}}
        async with self.locks.of(self.target.record.identity, id):
            self.touched.add(id)
            try:
                written = await self._apply(resource, guarded, known[0] if known else "")
            except ApiError as error:
                if error.code >= 500:
                    raise
                self.touched.discard(id)
                return None
        self.counts["updated" if known else "created"] += (
            written["metadata"]["resourceVersion"] != version
        )
        return written

    def _remember(self, obj: Json, written: Json) -> None:
        """Not one with a generation: its controller will write to it before we next do."""
        metadata, place = written["metadata"], self._place(obj)
        self.last_writes.drop(place)
        plain = "generation" not in metadata and metadata.get("managedFields")
        if plain and not (
            is_deleting(written) or field_managers.absorbed(written, obj, adopting=False)
        ):
            self.last_writes.put(place, (metadata["uid"], metadata["resourceVersion"]))

    def _place(self, obj: Json) -> Hashable:
        return self.target.record.identity, id_of(obj), self.owner.key, annotations.manager(obj)

    async def _write_once(self, resource: Resource, obj: Json) -> Json:
        id, options = id_of(obj), self.target.options
        live = await self.target.client.find(resource, id.namespace, id.name)
        if live is None:
            self.touched.add(id)
            return await self._send(resource, obj, None, "created")
        holder = owner_of(live)
        if adopting := holder != self.owner:
            await self.neighbours.check_takeover(id, holder, upsert=self.work.may_adopt(id, holder))
        self.touched.add(id)
        if is_deleting(live):
            raise TransientError("it is being deleted; it is created again once it has gone")
        wanted = ignored.as_live(obj, live, self.work.rules)
        if recreation.always_recreated(wanted, live, options):
            return await self._recreate(resource, obj, live)
        try:
            return await self._update(resource, wanted, live, adopting)
        except ApiError as error:
            if not recreation.hit_an_immutable_field(error):
                raise
            if consent := recreation.missing_consent(obj, force=self.work.spec.force):
                raise TransientError(f"{error}; {consent}") from None
        return await self._recreate(resource, obj, live)

    async def _update(self, resource: Resource, obj: Json, live: Json, adopting: bool) -> Json:
        id, server_side = id_of(obj), self.target.options.server_side_apply
        if server_side and (entries := field_managers.absorbed(live, obj, adopting=adopting)):
            version = live["metadata"]["resourceVersion"]
            patch = {"metadata": {"managedFields": entries, "resourceVersion": version}}
            await self.target.client.patch(resource, id.namespace, id.name, patch)
        return await self._send(resource, obj, live, "adopted" if adopting else "updated")

    async def _send(self, resource: Resource, obj: Json, live: Json | None, counted: str) -> Json:
        target = self.target
        if target.options.server_side_apply:
            uid = live["metadata"]["uid"] if live else ""
            unmanaged = bool(live and not live["metadata"].get("managedFields"))
            written = await self._apply(resource, obj, uid, force=unmanaged)
        else:
            written = await client_side.apply(
                target, self.shapes, resource, obj, live, annotations.manager(obj)
            )
        if not live or _changed(live, written):
            self.counts[counted] += 1
        return written

    async def _apply(self, resource: Resource, obj: Json, uid: str, *, force: bool = False) -> Json:
        """With a UID, the write can only reach the object whose owner was checked."""
        force |= self.work.repair or annotations.takes_conflicts(
            obj, self.target.options.patch_force
        )
        if uid:
            obj = obj | {"metadata": obj["metadata"] | {"uid": uid}}
        manager = annotations.manager(obj)
        return await self.target.client.apply(resource, obj, manager=manager, force=force)

    async def _recreate(self, resource: Resource, obj: Json, live: Json) -> Json:
        id, client = id_of(obj), self.target.client
        try:
            # The server validates before it looks for the name: "exists" means "would be accepted".
            await client.create(
                resource, obj, params={"dryRun": "All", "fieldValidation": "Strict"}
            )
        except Conflict:
            pass
        except ApiError as error:
            raise TransientError(
                f"it is left as it is, since its replacement is refused: {error}"
            ) from None
        uid = live["metadata"]["uid"]
        with contextlib.suppress(NotFound):
            await client.delete(
                resource, id.namespace, id.name, uid=uid, propagation=annotations.propagation(obj)
            )

        async def lingers() -> str:
            now = await client.find(resource, id.namespace, id.name)
            return "the old one is still there" if now and now["metadata"]["uid"] == uid else ""

        await poll(lingers, timeout_of(obj), self.control)
        return await self._send(resource, obj, None, "recreated")

    async def _await_ready(self, resource: Resource, written: Json) -> Json:
        id, latest = id_of(written), [written]

        async def unready() -> str:
            verdict = readiness(latest[0])
            if verdict.failed:
                raise TransientError(verdict.why)
            if not verdict.ready:
                self.control.note = f"waiting for {id}: {verdict.why}"
                latest[0] = await self.target.client.get(resource, id.namespace, id.name)
            return "" if readiness(latest[0]).ready else verdict.why

        await poll(unready, timeout_of(written), self.control)
        return latest[0]


def _changed(live: Json, written: Json) -> bool:
    return bool(live["metadata"]["resourceVersion"] != written["metadata"]["resourceVersion"])


def _field_conflict(causes: list[Json]) -> TransientError:
    fields = ", ".join(f"{cause.get('field')} ({cause.get('message')})" for cause in causes[:5])
    return TransientError(
        f"another manager owns {fields}; add the field to spec.ignore, or take it with "
        "provider.enablePatchForce",
        reason="FieldConflict",
    )
