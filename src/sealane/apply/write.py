"""Writes objects to a cluster, wave by wave."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.apply import annotations, field_managers, ignored, order, recreation
from sealane.apply.context import ApplyContext, Desired
from sealane.apply.object_diff import STRICT_DRY_RUN
from sealane.apply.prune import delete
from sealane.base.errors import TransientError
from sealane.clusters.inventory import CRD, ObjectId, id_of
from sealane.kube.errors import ApiError, Conflict
from sealane.kube.readiness import readiness, timeout_of
from sealane.kube.resources import Resource

_RACE_TRIES = 4
_DISCOVERY_SECONDS = 15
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
            resource = await self._resource(objects[id])
            written = await self._write(resource, objects[id])
            self._cache_version(objects[id], written)
            if id in needed or id[:2] == CRD:
                written = await self._await_ready(resource, written)
            self.on_written(written)

        for wave in order.waves(objects):
            await self.ctx.for_each(wave, write, self.desired.origins)

    async def _resource(self, obj: Json) -> Resource:
        """Look up the object's resource. Poll, because discovery lags behind a new CRD."""
        found: Resource | None = None

        async def unserved() -> str:
            nonlocal found
            found = await self.ctx.target.discovery.resource(obj["apiVersion"], obj["kind"])
            return "" if found else f"the cluster does not serve {obj['apiVersion']}"

        await self.ctx.poll(unserved, _DISCOVERY_SECONDS)
        assert found
        return found

    async def _write(self, resource: Resource, obj: Json) -> Json:
        id, tries = id_of(obj), 0
        if written := await self._write_without_read(resource, obj):
            return written
        while True:
            try:
                async with self.ctx.lock(id):
                    return await self._write_once(resource, obj)
            except Conflict as error:
                conflicts = [c for c in error.causes if c.get("reason") == "FieldManagerConflict"]
                # An ignored field conflicts only if it changed between our read and our write.
                raced = not conflicts or any(rule.covers(obj) for rule in self.desired.ignore)
                if (tries := tries + 1) == _RACE_TRIES or not raced:
                    raise _field_conflict(conflicts) if conflicts else error from None

    async def _write_without_read(self, resource: Resource, obj: Json) -> Json | None:
        """Apply without a GET if the object is new or its version is cached. None means read first.

        An apply that names a resourceVersion is refused if the object has another version, and
        creates the object if it is missing.
        """
        id, options = id_of(obj), self.ctx.target.options
        cached = self.ctx.cache.written_versions.get(self._cache_key(obj))
        mutable = options.config_map_mutable and options.secret_mutable
        needs_live = self.desired.ignore or not mutable
        if not options.server_side_apply or (needs_live if cached else id not in self.desired.new):
            return None
        version = cached[1] if cached else _NO_SUCH_VERSION
        conditional = obj | {"metadata": obj["metadata"] | {"resourceVersion": version}}
        async with self.ctx.lock(id):
            self.touched.add(id)
            try:
                written = await self._apply(resource, conditional, cached[0] if cached else "")
            except ApiError as error:
                if error.code >= 500:
                    raise
                self.touched.discard(id)
                return None
        changed = written["metadata"]["resourceVersion"] != version
        self.counts["updated" if cached else "created"] += changed
        return written

    def _cache_version(self, obj: Json, written: Json) -> None:
        """Cache the written version, unless it has a generation: its controller will change it."""
        metadata, key = written["metadata"], self._cache_key(obj)
        self.ctx.cache.written_versions.pop(key, None)
        cacheable = "generation" not in metadata and metadata.get("managedFields")
        if cacheable and not (
            is_deleting(written) or field_managers.merged_entries(written, obj, adopting=False)
        ):
            self.ctx.cache.written_versions[key] = metadata["uid"], metadata["resourceVersion"]

    def _cache_key(self, obj: Json) -> Hashable:
        ctx = self.ctx
        return ctx.target.record.identity, id_of(obj), ctx.owner.key, self.ctx.manager(obj)

    async def _write_once(self, resource: Resource, obj: Json) -> Json:
        id, options = id_of(obj), self.ctx.target.options
        live = await self.ctx.target.client.find(resource, id.namespace, id.name)
        if live is None:
            self.touched.add(id)
            return await self._send(resource, obj, None, "created")
        adopting = await self.ctx.check_owner(id, live, self.desired)
        self.touched.add(id)
        if is_deleting(live):
            raise TransientError("it is being deleted; it will be created again afterwards")
        wanted = ignored.with_live_values(obj, live, self.desired.ignore)
        if recreation.always_recreated(wanted, live, options):
            return await self._recreate(resource, obj, live)
        try:
            return await self._update(resource, wanted, live, adopting)
        except ApiError as error:
            recreation.check_allowed(error, obj, force=self.desired.force)
        return await self._recreate(resource, obj, live)

    async def _update(self, resource: Resource, obj: Json, live: Json, adopting: bool) -> Json:
        id, server_side = id_of(obj), self.ctx.target.options.server_side_apply
        if server_side and (entries := field_managers.merged_entries(live, obj, adopting=adopting)):
            version = live["metadata"]["resourceVersion"]
            patch = {"metadata": {"managedFields": entries, "resourceVersion": version}}
            await self.ctx.target.client.patch(resource, id.namespace, id.name, patch)
        return await self._send(resource, obj, live, "adopted" if adopting else "updated")

    async def _send(self, resource: Resource, obj: Json, live: Json | None, outcome: str) -> Json:
        target = self.ctx.target
        if target.options.server_side_apply:
            uid = live["metadata"]["uid"] if live else ""
            unmanaged = bool(live and not live["metadata"].get("managedFields"))
            written = await self._apply(resource, obj, uid, force=unmanaged)
        else:
            client_side = self.ctx.cache.client_side
            written = await client_side.apply(target, resource, obj, live, dry_run=False)
        version = live["metadata"]["resourceVersion"] if live else None
        self.counts[outcome] += written["metadata"]["resourceVersion"] != version
        return written

    async def _apply(self, resource: Resource, obj: Json, uid: str, *, force: bool = False) -> Json:
        """Apply server-side. With `uid`, only the object whose owner was checked is written."""
        target, manager = self.ctx.target, self.ctx.manager(obj)
        force |= self.desired.repair
        force |= annotations.forces_conflicts(obj, target.options.patch_force)
        if uid:
            obj = obj | {"metadata": obj["metadata"] | {"uid": uid}}
        return await target.client.apply(resource, obj, manager=manager, force=force)

    async def _recreate(self, resource: Resource, obj: Json, live: Json) -> Json:
        try:
            # The server validates before it checks the name, so a Conflict means that it is valid.
            await self.ctx.target.client.create(resource, obj, params=STRICT_DRY_RUN)
        except Conflict:
            pass
        except ApiError as error:
            raise TransientError(
                f"it was not recreated, because its replacement is refused: {error}"
            ) from None
        await delete(self.ctx, resource, live, obj, wait=True)
        return await self._send(resource, obj, None, "recreated")

    async def _await_ready(self, resource: Resource, written: Json) -> Json:
        id, latest = id_of(written), [written]

        async def unready() -> str:
            state = readiness(latest[0])
            if state.failed:
                raise TransientError(state.why)
            if not state.ready:
                self.ctx.control.message = f"waiting for {id}: {state.why}"
                latest[0] = await self.ctx.target.client.get(resource, id.namespace, id.name)
            return "" if readiness(latest[0]).ready else state.why

        await self.ctx.poll(unready, timeout_of(written))
        return latest[0]


def _field_conflict(causes: list[Json]) -> TransientError:
    fields = ", ".join(f"{cause.get('field')} ({cause.get('message')})" for cause in causes[:5])
    return TransientError(
        f"another manager owns {fields}; add the field to spec.ignore, or take it with "
        "provider.enablePatchForce",
        reason="FieldConflict",
    )
