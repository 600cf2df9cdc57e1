"""The requests that create or update one object. Runs, plans and drift checks all use them."""

import contextlib

from sealane.api.model import Json
from sealane.apply import (
    annotations,
    client_side,
    field_managers,
    ignored,
    placeholders,
    server_filled,
    user_requests,
)
from sealane.apply.annotations import WritePolicy
from sealane.apply.autoscalers import REPLICAS
from sealane.apply.context import ApplyContext, Desired
from sealane.apply.field_managers import Reach, Takeover
from sealane.apply.field_sets import Names, at, edited, entries_of, has, pairs, path_of, union
from sealane.apply.object_diff import DRY_RUN, compare
from sealane.apply.secret_masking import client_for
from sealane.clusters.inventory import id_of
from sealane.kube.client import FIELD_MANAGER
from sealane.kube.errors import ApiError, Conflict
from sealane.kube.resources import Resource
from sealane.reconciler.changes import ABSENT, FieldChange


class ObjectWrite:
    """Creates an object. It also holds what an update has in common with that."""

    def __init__(
        self,
        ctx: ApplyContext,
        desired: Desired,
        resource: Resource,
        obj: Json,
        live: Json | None = None,
    ) -> None:
        self.ctx, self.desired, self.resource, self.obj = ctx, desired, resource, obj
        self.id, self.manager = id_of(obj), ctx.manager(obj)
        self.client = client_for(ctx.target.client, obj, live)
        self.server_side = ctx.target.options.server_side_apply
        validation = "Strict" if desired.strict else "Ignore"
        self.params = {"fieldManager": self.manager, "fieldValidation": validation}

    async def create(self) -> Json:
        obj = placeholders.omitted(self.obj)
        if self.server_side and (written := await self.apply(obj, {})):
            return written
        return await self.client.create(self.resource, self.recorded(obj), params=self.params)

    async def check_creation(self, obj: Json) -> None:
        """Raise if the server would refuse to create `obj`, were its name free."""
        try:
            params = self.params | DRY_RUN
            await self.client.create(self.resource, placeholders.omitted(obj), params=params)
        except Conflict as error:
            # The server checks the name last, so this answer means that all else is accepted.
            if error.reason != "AlreadyExists":
                raise

    async def apply(
        self, obj: Json, conditions: Json, *, force: bool = False, dry_run: bool = False
    ) -> Json | None:
        """Apply server-side, if the object's metadata has the values in `conditions`.

        Return None if only client-side apply can take this manifest.
        """
        obj = obj | {"metadata": obj["metadata"] | conditions}
        strict = self.desired.strict
        try:
            return await self.client.apply(
                self.resource,
                obj,
                manager=self.manager,
                force=force,
                dry_run=dry_run,
                strict=strict,
            )
        except ApiError as error:
            # This is how it refuses an unknown field, even when not strict, or a repeated key.
            if error.code not in (400, 500):
                raise
            schema = await self.ctx.schemas.schema(self.resource)
            if strict and not client_side.has_ambiguous_items(obj, schema):
                raise
            return None

    def recorded(self, obj: Json) -> Json:
        """Add the last-applied annotation, unless another tool also writes this kind's objects."""
        keeps_it = not self.server_side and self.ctx.marks.manager == FIELD_MANAGER
        return client_side.with_last_applied(obj) if keeps_it else obj


class Update(ObjectWrite):
    """Updates one version of a live object. Call `prepare` first."""

    def __init__(
        self,
        ctx: ApplyContext,
        desired: Desired,
        resource: Resource,
        obj: Json,
        live: Json,
        *,
        adopting: bool,
    ) -> None:
        super().__init__(ctx, desired, resource, obj, live)
        self.live, self.wanted, self._copies_live_values = live, obj, False
        self.replaces = desired.replace and not desired.repair
        self._version: str = live["metadata"]["resourceVersion"]
        # With server-side apply, managedFields alone say what was applied before.
        last = desired.previous.get(self.id) or client_side.last_applied(live)
        self._last: Json = {} if self.server_side else last
        reach = [Reach.PREDECESSORS] if adopting else []
        merges = annotations.write_policy(obj, live) is WritePolicy.MERGE
        if not (merges or placeholders.is_empty_secret(obj)):
            reach.append(Reach.MANUAL)
        self._takeover = Takeover(live, self.manager, reach)
        if last or adopting:
            self._takeover.release(server_filled.pull_policies(obj, live, last))

    async def prepare(self) -> "Update":
        """Set `wanted`: the manifest, less what is left to others."""
        live, whole = self.live, self.replaces or not self.server_side
        wanted = placeholders.resolved(self.obj, live, self._takeover, with_live_values=whole)
        wanted = server_filled.with_ip_family_policy(wanted, live)
        wanted = user_requests.without_resume(wanted, live)
        self.wanted = ignored.with_live_values(wanted, live, self.desired.ignore)
        self.wanted = placeholders.with_rollout_hash(self.wanted, live)
        if self._changes_replicas() and await self.ctx.autoscalers.scale(
            live, self.desired.objects, self.desired.leaving
        ):
            # Leaving the field out would reset it while we are its only owner.
            self.wanted = edited(self.wanted, {("spec", "replicas"): live["spec"]["replicas"]})
        self._copies_live_values = self.wanted is not wanted
        return self

    async def send(self, *, dry_run: bool = False) -> Json:
        """Update the object, and return it. Raise Conflict if it has changed since it was read."""
        if self.replaces:
            self._takeover = Takeover(self.live, self.manager, [Reach.ALL])
        filled = server_filled.ServerFilled(self._with_spec, self.wanted, self.live, self._takeover)
        self._takeover.claim(await filled.outdated())
        try:
            return await self._attempt(dry_run)
        except ApiError as error:
            if not (blocking := await filled.blocking(error)):
                raise
        self._takeover.claim(blocking)
        return await self._attempt(dry_run)

    async def restored(self) -> Json:
        """Return the object with the manifest's values, for a drift check. Additions stay."""
        self.replaces = False
        self._takeover.narrow_to_leftover_keys()
        return await self._attempt(dry_run=True)

    async def mutations(self) -> list[FieldChange]:
        """Return what admission changes on any update of the object, such as a time stamp."""
        try:
            after = await self._dry_patch([])
        except ApiError:
            return []
        unedited = after["metadata"]["resourceVersion"] == self._version
        return compare(self.live, after) if unedited else []

    def _changes_replicas(self) -> bool:
        now, wanted = at(self.live, REPLICAS), at(self.wanted, REPLICAS)
        if not isinstance(now, int) or not isinstance(self.wanted.get("spec"), dict):
            return False
        if wanted not in (ABSENT, None):
            return bool(wanted != now)
        was_ours = has(self._takeover.ours, REPLICAS) or at(self._last, REPLICAS) is not ABSENT
        return was_ours and now != 1

    async def _attempt(self, dry_run: bool) -> Json:
        server_side = self.server_side and not self.replaces
        if server_side and (after := await self._server_side(dry_run)):
            return after
        if (merged := await self._merged()) == self.live:
            return self.live
        path = self.resource.path(self.id.namespace, self.id.name)
        params = self.params | (DRY_RUN if dry_run else {})
        return await self.client.request("PUT", path, body=merged, params=params)

    async def _server_side(self, dry_run: bool) -> Json | None:
        """Return None if only client-side apply can make this change.

        An apply that empties a map or a list turns it into null. A built-in kind then loses the
        field until the next apply, and a custom kind's schema refuses the null.
        """
        try:
            after = await (self._dry_apply() if dry_run else self._apply())
        except ApiError as error:
            mistyped = any(cause.get("reason") == "FieldValueTypeInvalid" for cause in error.causes)
            if mistyped and self._emptied():
                return None
            raise
        if after and not dry_run and any(at(after, n) in (ABSENT, None) for n in self._emptied()):
            same = {key: after["metadata"][key] for key in ("uid", "resourceVersion")}
            # If another write comes in between, a repair or the next run adds the field.
            with contextlib.suppress(Conflict):
                return await self.apply(self.wanted, same)
        return after

    def _emptied(self) -> list[Names]:
        """Return the manifest's empty maps and lists that have content in the live object."""
        return [
            (*pair.names, f"f:{key}")
            for pair in pairs(self.wanted, self.live, self._takeover.ours)
            for key, value in pair.wanted.items()
            if value in ({}, []) and pair.live.get(key)
        ]

    async def _apply(self) -> Json | None:
        if self._takeover.pending:
            metadata = {"managedFields": self._takeover.entries(), "resourceVersion": self._version}
            patched = await self.client.patch(
                self.resource, self.id.namespace, self.id.name, {"metadata": metadata}
            )
            self._version = patched["metadata"]["resourceVersion"]
        # With the UID, only the object whose owner was checked is written.
        uid = {"uid": self.live["metadata"]["uid"]}
        try:
            return await self.apply(self.wanted, uid)
        except Conflict as error:
            if not (conflicts := field_conflicts(error)) or not self._overrules(conflicts):
                raise
        # A value that was copied from the live object must not be forced over a newer one.
        version = {"resourceVersion": self._version} if self._copies_live_values else {}
        return await self.apply(self.wanted, uid | version, force=True)

    def _overrules(self, conflicts: list[Json]) -> bool:
        option = self.ctx.target.options.patch_force
        if self.desired.repair or annotations.forces_conflicts(self.obj, option):
            return True
        exempt = not annotations.forces_conflicts(self.obj, True)
        gives_way = field_managers.is_manual if exempt else field_managers.gives_way
        holders = [f'"{e.get("manager")}"' for e in entries_of(self.live) if not gives_way(e)]
        # The server names the manager only in the text of a cause.
        return not any(name in cause.get("message", "") for cause in conflicts for name in holders)

    async def _dry_apply(self) -> Json | None:
        """Predict `_apply`. A dry run cannot rewrite managedFields first, so it removes fields."""
        takeover = self._takeover
        try:
            after = await self.apply(self.wanted, {}, force=True, dry_run=True)
        except ApiError as error:
            if error.code != 422 or not takeover.pending:
                raise
            return await self._as_stored(await self._merged())
        if not (after and takeover.pending and (paths := takeover.unwanted(after, self.wanted))):
            return after
        # The server may have overwritten one of the manifest's values from a field that goes.
        values = {
            (*path_of(after, pair.names), key): value
            for pair in pairs(self.wanted, after, union(entries_of(after)))
            for key, value in pair.wanted.items()
            if isinstance(value, str)
        }
        return await self._as_stored(edited(after, values | dict.fromkeys(paths, ABSENT)))

    async def _merged(self) -> Json:
        wanted = self.recorded(self.wanted)
        rest = edited(self.live, dict.fromkeys(self._takeover.unwanted(self.live, wanted), ABSENT))
        schema = await self.ctx.schemas.schema(self.resource)
        merged: Json = client_side.merge(self._last, wanted, rest, schema)
        return edited(merged, {("metadata", "resourceVersion"): self._version})

    async def _as_stored(self, obj: Json) -> Json:
        """Send an object through the server in a dry run, which fills in its defaults."""
        patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in obj.items()]
        patch += [{"op": "remove", "path": f"/{key}"} for key in self.live if key not in obj]
        return await self._dry_patch(patch)

    async def _with_spec(self, spec: Json) -> Json:
        return await self._dry_patch([{"op": "add", "path": "/spec", "value": spec}])

    async def _dry_patch(self, patch: list[Json]) -> Json:
        params = DRY_RUN | {"fieldManager": self.manager, "fieldValidation": "Ignore"}
        return await self.client.patch(
            self.resource, self.id.namespace, self.id.name, patch, type="json", params=params
        )


def is_left_alone(obj: Json, live: Json | None) -> bool:
    """Return whether the object's write policy rules out writing it."""
    policy = annotations.write_policy(obj, live)
    return policy is WritePolicy.IGNORE or (policy is WritePolicy.IF_NOT_PRESENT and bool(live))


def field_conflicts(error: Conflict) -> list[Json]:
    return [cause for cause in error.causes if cause.get("reason") == "FieldManagerConflict"]
