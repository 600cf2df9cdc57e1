"""Writes objects to a cluster, wave by wave."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.apply import annotations, order, placeholders, recreation
from sealane.apply.annotations import WritePolicy
from sealane.apply.context import ApplyContext, Desired
from sealane.apply.field_managers import Reach, Takeover
from sealane.apply.object_write import ObjectWrite, Update, field_conflicts, is_left_alone
from sealane.apply.prune import delete
from sealane.base.errors import TransientError
from sealane.clusters.inventory import CRD, ObjectId, id_of
from sealane.clusters.normalize import content_of
from sealane.kube.errors import ApiError, Conflict
from sealane.kube.readiness import timeout_of
from sealane.kube.resources import Resource

_RACE_TRIES = 8
_NO_SUCH_VERSION = str(2**63 - 1)


@dataclass
class Writer:
    ctx: ApplyContext
    desired: Desired
    on_written: Callable[[Json], None]
    counts: Counter[str] = field(default_factory=Counter)
    touched: set[ObjectId] = field(default_factory=set)
    """The objects that were found to be ours, or that a write may have reached."""

    async def write_all(self) -> None:
        objects = self.desired.objects
        needed = {need for id, obj in objects.items() for need in order.dependencies(id, obj)}

        async def write(id: ObjectId) -> None:
            resource = await self.ctx.resource(objects[id])
            if (written := await self._write(resource, objects[id])) is None:
                return
            self.on_written(written)
            if id in needed or id[:2] == CRD:
                self.on_written(await self._await_ready(resource, written))

        for wave in order.waves(objects):
            await self.ctx.for_each(self.desired.selected(wave), write, self.desired.origins)

    async def _write(self, resource: Resource, obj: Json) -> Json | None:
        """Return the object as it is afterwards. None means that it is ignored, and missing."""
        id, tries = id_of(obj), 0
        if written := await self._write_without_read(resource, obj):
            return written
        while True:
            try:
                async with self.ctx.lock(id):
                    return await self._write_once(resource, obj)
            except Conflict as error:
                conflicts = field_conflicts(error)
                # A field with its live value conflicts only if it changed since our read.
                raced = not conflicts or any(rule.covers(obj) for rule in self.desired.ignore)
                raced |= any(cause.get("field") == ".spec.replicas" for cause in conflicts)
                if (tries := tries + 1) == _RACE_TRIES or not raced:
                    raise self._field_conflict(conflicts) if conflicts else error from None

    async def _write_without_read(self, resource: Resource, obj: Json) -> Json | None:
        """Apply without a GET if the object is new or its version is cached. None means read first.

        An apply that names a resourceVersion is refused if the object has another version, and
        creates the object if it is missing.
        """
        id, options = id_of(obj), self.ctx.target.options
        cached = self.ctx.cache.written_versions.pop(self._cache_key(obj), None)
        mutable = options.config_map_mutable and options.secret_mutable
        needs_live = self.desired.ignore or self.desired.replace or not mutable
        if not options.server_side_apply or (needs_live if cached else id not in self.desired.new):
            return None
        if annotations.write_policy(obj) is not WritePolicy.OVERRIDE:
            return None
        version = cached[1] if cached else _NO_SUCH_VERSION
        conditions = {"resourceVersion": version} | ({"uid": cached[0]} if cached else {})
        write = ObjectWrite(self.ctx, self.desired, resource, obj)
        async with self.ctx.lock(id):
            self.touched.add(id)
            try:
                written = await write.apply(placeholders.omitted(obj), conditions)
            except ApiError as error:
                if error.code >= 500:
                    raise
                written = None
        if written is None:
            self.touched.discard(id)
            return None
        changed = written["metadata"]["resourceVersion"] != version
        self.counts["updated" if cached else "created"] += changed
        return self._cached(obj, written)

    def _cached(self, obj: Json, written: Json) -> Json:
        """Cache the written version, if the next write may need no read.

        A controller will change an object that has a generation. An update of a Service depends on
        what the server has filled in.
        """
        metadata = written["metadata"]
        is_plain = "generation" not in metadata and id_of(obj)[:2] != ("", "Service")
        cacheable = is_plain and metadata.get("managedFields")
        if cacheable and not (
            is_deleting(written) or Takeover(written, self.ctx.manager(obj), [Reach.MANUAL]).pending
        ):
            versions = self.ctx.cache.written_versions
            versions[self._cache_key(obj)] = metadata["uid"], metadata["resourceVersion"]
        return written

    def _cache_key(self, obj: Json) -> Hashable:
        ctx, id = self.ctx, id_of(obj)
        # A Secret that changes is read first, so that its old values can be masked too.
        data = hash(str(obj.get("data"))) if id[:2] == ("", "Secret") else None
        return ctx.target.record.identity, id, ctx.owner.key, ctx.manager(obj), data

    async def _write_once(self, resource: Resource, obj: Json) -> Json | None:
        id = id_of(obj)
        live = await self.ctx.target.client.find(resource, id.namespace, id.name)
        if is_left_alone(obj, live):
            return live
        if live is None:
            self.touched.add(id)
            return await self._create(ObjectWrite(self.ctx, self.desired, resource, obj), "created")
        adopting = await self.ctx.check_owner(id, live, self.desired)
        self.touched.add(id)
        if is_deleting(live):
            raise TransientError("it is being deleted; it will be created again afterwards")
        update = await Update(
            self.ctx, self.desired, resource, obj, live, adopting=adopting
        ).prepare()
        if recreation.is_required(update):
            await recreation.check_replacement(update)
        else:
            try:
                written = await update.send()
            except ApiError as error:
                await recreation.check_allowed(error, update)
            else:
                changed = content_of(written) != content_of(live)
                self.counts["adopted" if adopting else "updated"] += changed
                return self._cached(obj, written)
        self.ctx.require_planned(id, "recreated")
        await delete(self.ctx, resource, live, obj, wait=True)
        return await self._create(update, "recreated")

    async def _create(self, write: ObjectWrite, outcome: str) -> Json:
        written = await write.create()
        self.counts[outcome] += 1
        return self._cached(write.obj, written)

    def _field_conflict(self, causes: list[Json]) -> TransientError:
        fields = ", ".join(f"{cause.get('field')} ({cause.get('message')})" for cause in causes[:5])
        fix = "add the field to spec.ignore" if self.desired.has_options else "leave the field out"
        return TransientError(
            f"another manager owns {fields}; {fix}, or take it with provider.enablePatchForce",
            reason="FieldConflict",
        )

    async def _await_ready(self, resource: Resource, written: Json) -> Json:
        id, latest = id_of(written), [written]

        async def unready() -> str:
            state = await self.ctx.target.readiness(latest[0])
            if state.failed:
                raise TransientError(state.why)
            if not state.ready:
                self.ctx.control.message = f"waiting for {id}: {state.why}"
                latest[0] = await self.ctx.target.client.get(resource, id.namespace, id.name)
                state = await self.ctx.target.readiness(latest[0])
            return "" if state.ready else state.why

        await self.ctx.poll(unready, timeout_of(written))
        return latest[0]
