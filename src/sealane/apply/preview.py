"""Predicts, with dry runs, what the Writer would change. It mirrors the Writer step by step."""

import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sealane.api.model import Json
from sealane.api.plan import ChangeAction
from sealane.api.view import is_deleting
from sealane.apply import annotations, field_managers, ignored, object_diff, order, recreation
from sealane.apply.context import ApplyContext, Desired
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId, id_of
from sealane.clusters.ownership import owner_of
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.reconciler.changes import Change, FieldChange


@dataclass
class Preview:
    ctx: ApplyContext
    desired: Desired
    written: dict[str, ObjectId] = field(default_factory=dict)
    """What the run would write, for `Pruner.written`."""
    _changes: dict[ObjectId, Change] = field(default_factory=dict)
    _redefined: set[tuple[str, str]] = field(default_factory=set)
    """The kinds whose CRD the run changes first, so that a dry run now proves nothing."""

    async def plan(self) -> list[Change]:
        async def plan_one(id: ObjectId) -> None:
            obj = self.desired.objects[id]
            if change := await self._plan(id, obj):
                self._changes[id] = change
                if id[:2] == CRD:
                    self._redefined.add((obj["spec"]["group"], obj["spec"]["names"]["kind"]))

        for wave in order.waves(self.desired.objects):
            await self.ctx.for_each(wave, plan_one, self.desired.origins)
        return [self._changes[id] for id in sorted(self._changes)]

    async def drift(self) -> list[Change]:
        await self.ctx.for_each(list(self.desired.objects), self._drift, self.desired.origins)
        return [self._changes[id] for id in sorted(self._changes)]

    async def _drift(self, id: ObjectId) -> None:
        target, obj = self.ctx.target, self.desired.objects[id]
        resource, live = await object_diff.find(target, id, obj["apiVersion"])
        if resource and live and not is_deleting(live):
            wanted = ignored.with_live_values(obj, live, self.desired.ignore)
            attempt = partial(self._attempt, resource, obj, False)
            if fields := await object_diff.drift(target.client, resource, live, wanted, attempt):
                self._changes[id] = _update(fields, obj, live)
        elif not object_diff.expires(obj):
            self._changes[id] = Change("Create", str(id))

    async def _plan(self, id: ObjectId, obj: Json) -> Change | None:
        namespace = self._changes.get(ObjectId(*NAMESPACE, "", id.namespace))
        resource, live = None, None
        if not (namespace and namespace.action == "Create"):
            resource, live = await object_diff.find(self.ctx.target, id, obj["apiVersion"])
        self.written[live["metadata"]["uid"] if live else repr(id)] = id
        if live:
            await self.ctx.check_owner(id, live, self.desired)
        if resource and live and not is_deleting(live):
            return await self._plan_update(resource, obj, live)
        if resource and not live and id[:2] not in self._redefined:
            await self._check_new(resource, obj)
        return object_diff.creation(id, obj)

    async def _plan_update(self, resource: Resource, obj: Json, live: Json) -> Change | None:
        wanted = ignored.with_live_values(obj, live, self.desired.ignore)
        action: ChangeAction = "Replace"
        if not recreation.always_recreated(wanted, live, self.ctx.target.options):
            client, attempt = self.ctx.target.client, partial(self._attempt, resource, obj, True)
            try:
                fields = await object_diff.dry_run(client, resource, live, obj, attempt)
                return _update(fields, obj, live) if fields else None
            except ApiError as error:
                if id_of(obj)[:2] in self._redefined:
                    refusal = recreation.why_not_allowed(obj, force=self.desired.force)
                    action = "Update" if refusal else "MayReplace"
                else:
                    recreation.check_allowed(error, obj, force=self.desired.force)
        # No dry run shows the result, so estimate it from the manifest.
        change = _update(object_diff.estimate(live, wanted), obj, live)
        unshown = object_diff.creation(id_of(obj), obj).as_json()
        return replace(change, action=action, unshown=unshown)

    async def _check_new(self, resource: Resource, obj: Json) -> None:
        """Raise if the object is invalid. An earlier wave may resolve any other refusal."""
        try:
            await self.ctx.target.client.create(resource, obj, params=object_diff.STRICT_DRY_RUN)
        except ApiError as error:
            invalid = error.code in (400, 422) and "admission webhook" not in error.message
            # An address or a port may be released by another object of this run.
            if invalid and "already allocated" not in error.message:
                raise

    async def _attempt(self, resource: Resource, obj: Json, takes_over: bool, live: Json) -> Json:
        target, id, manager = self.ctx.target, id_of(obj), self.ctx.manager(obj)
        wanted = ignored.with_live_values(obj, live, self.desired.ignore)
        if not target.options.server_side_apply:
            client_side = self.ctx.cache.client_side
            return await client_side.apply(target, resource, wanted, live, dry_run=True)
        after = await target.client.apply(
            resource, wanted, manager=manager, force=True, dry_run=True
        )
        adopting = owner_of(live) != self.ctx.owner
        paths = field_managers.dropped(live, after, obj, adopting=adopting) if takes_over else []
        if not paths:
            return after
        # Send the result through the server, because it defaults some of those fields again.
        rest = _without(after, paths)
        patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in rest.items()]
        patch += [{"op": "remove", "path": f"/{key}"} for key in live if key not in rest]
        return await target.client.patch(
            resource, id.namespace, id.name, patch, type="json", params=object_diff.DRY_RUN
        )


def _without(obj: Json, paths: list[field_managers.ObjectPath]) -> Json:
    rest = copy.deepcopy(obj)
    # Remove from the end, so that the remaining list indexes stay valid.
    for *parents, last in sorted(paths, reverse=True):
        parent: Any = rest
        for step in parents:
            parent = parent[step]
        del parent[last]
    return rest


def _update(fields: list[FieldChange], obj: Json, live: Json) -> Change:
    fields = object_diff.with_managers(fields, live, annotations.manager(obj))
    return Change("Update", str(id_of(obj)), fields)
