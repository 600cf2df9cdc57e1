"""What writing a set's objects would change, from dry runs. It follows the Writer step by step."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sealane.api.model import Json
from sealane.apply import (
    annotations,
    client_side,
    field_managers,
    ignored,
    object_diff,
    order,
    recreation,
)
from sealane.apply.concurrency import for_each
from sealane.apply.ownership import Neighbours
from sealane.base.errors import TransientError
from sealane.clusters.connections import Target
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId, id_of
from sealane.clusters.managed_fields import Path
from sealane.clusters.ownership import Owner, owner_of
from sealane.kinds.manifests.inputs import RunSpec
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.reconciler.changes import Change, FieldChange
from sealane.reconciler.engine import RunControl


@dataclass
class Preview:
    target: Target
    work: RunSpec
    owner: Owner
    neighbours: Neighbours
    shapes: client_side.PatchSchemas
    control: RunControl
    written: dict[str, ObjectId] = field(default_factory=dict)
    """What the run would write, as the Pruner wants it."""
    _changes: dict[ObjectId, Change] = field(default_factory=dict)
    _redefined: set[tuple[str, str]] = field(default_factory=set)
    """The kinds whose CRD the run changes first, so that today's server is no judge of them."""

    async def plan(self) -> list[Change]:
        async def look(id: ObjectId) -> None:
            obj = self.work.objects[id]
            if change := await self._plan(id, obj):
                self._changes[id] = change
                if id[:2] == CRD:
                    self._redefined.add((obj["spec"]["group"], obj["spec"]["names"]["kind"]))

        for wave in order.waves(self.work.objects):
            await for_each(wave, look, self.control)
        return _in_order(self._changes)

    async def drift(self) -> list[Change]:
        async def look(id: ObjectId) -> None:
            if change := await self._drift(id, self.work.objects[id]):
                self._changes[id] = change

        await for_each(list(self.work.objects), look, self.control)
        return _in_order(self._changes)

    async def _drift(self, id: ObjectId, obj: Json) -> Change | None:
        resource, live = await self._find(id, obj)
        if not (resource and live and object_diff.is_there(live)):
            return None if object_diff.expires(obj) else Change("Create", str(id))
        try:
            fields = await self._try(resource, obj, live, absorbs=False)
        except ApiError as error:
            if error.code != 422 or not (fields := self._estimate(obj, live)):
                raise
        return Change("Update", str(id), fields) if fields else None

    async def _plan(self, id: ObjectId, obj: Json) -> Change | None:
        home = self._changes.get(ObjectId(*NAMESPACE, "", id.namespace))
        resource, live = None, None
        if not (home and home.action == "Create"):
            resource, live = await self._find(id, obj)
        self.written[live["metadata"]["uid"] if live else repr(id)] = id
        if live and (holder := owner_of(live)) != self.owner:
            upsert = self.work.may_adopt(id, holder)
            await self.neighbours.check_takeover(id, holder, upsert=upsert)
        if resource and live and object_diff.is_there(live):
            return await self._update(resource, obj, live)
        if resource and not live and id[:2] not in self._redefined:
            await self._check_new(resource, obj)
        return object_diff.creation(id, obj)

    async def _update(self, resource: Resource, obj: Json, live: Json) -> Change | None:
        id, wanted = id_of(obj), ignored.as_live(obj, live, self.work.rules)
        if recreation.always_recreated(wanted, live, self.target.options):
            return self._replacement(obj, live)
        consent = recreation.missing_consent(obj, force=self.work.spec.force)
        try:
            fields = await self._try(resource, obj, live, absorbs=True)
        except ApiError as error:
            if id[:2] in self._redefined:
                guess = self._replacement(obj, live)
                return replace(guess, action="Update" if consent else "MayReplace")
            if not recreation.hit_an_immutable_field(error):
                raise
            if consent:
                raise TransientError(f"{error}; {consent}") from None
            return self._replacement(obj, live)
        return Change("Update", str(id), fields) if fields else None

    def _replacement(self, obj: Json, live: Json) -> Change:
        whole = object_diff.creation(id_of(obj), obj)
        return Change("Replace", whole.resource, self._estimate(obj, live), whole.as_json())

    def _estimate(self, obj: Json, live: Json) -> list[FieldChange]:
        fields = object_diff.estimate(live, ignored.as_live(obj, live, self.work.rules))
        return object_diff.with_managers(fields, live, annotations.manager(obj))

    async def _find(self, id: ObjectId, obj: Json) -> tuple[Resource | None, Json | None]:
        discovery = self.target.discovery
        resource = await discovery.resource(obj["apiVersion"], id.kind)
        resource = resource or await discovery.preferred(id.group, id.kind)
        if resource is None:
            return None, None
        return resource, await self.target.client.find(resource, id.namespace, id.name)

    async def _check_new(self, resource: Resource, obj: Json) -> None:
        """Only a fault in the object counts. Any other refusal, an earlier wave may cure."""
        try:
            params = object_diff.DRY_RUN | {"fieldValidation": "Strict"}
            await self.target.client.create(resource, obj, params=params)
        except ApiError as error:
            invalid = error.code in (400, 422) and "admission webhook" not in error.message
            # An address or a port may be given up by another object of this run.
            if invalid and "already allocated" not in error.message:
                raise

    async def _try(
        self, resource: Resource, obj: Json, live: Json, *, absorbs: bool
    ) -> list[FieldChange]:
        attempt = partial(self._attempt, resource, obj, absorbs)
        fields = await object_diff.dry_run(self.target.client, resource, live, obj, attempt)
        return object_diff.with_managers(fields, live, annotations.manager(obj))

    async def _attempt(self, resource: Resource, obj: Json, absorbs: bool, live: Json) -> Json:
        target, id, manager = self.target, id_of(obj), annotations.manager(obj)
        wanted = ignored.as_live(obj, live, self.work.rules)
        if not target.options.server_side_apply:
            return await client_side.apply(
                target, self.shapes, resource, wanted, live, manager, dry_run=True
            )
        after = await target.client.apply(
            resource, wanted, manager=manager, force=True, dry_run=True
        )
        adopting = owner_of(live) != self.owner
        if not (absorbs and (paths := field_managers.dropped(live, after, obj, adopting=adopting))):
            return after
        # The server has to see the result, since it gives some of those fields a default again.
        rest = _without(after, paths)
        patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in rest.items()]
        patch += [{"op": "remove", "path": f"/{key}"} for key in live if key not in rest]
        return await target.client.patch(
            resource, id.namespace, id.name, patch, type="json", params=object_diff.DRY_RUN
        )


def _without(obj: Json, paths: list[Path]) -> Json:
    rest = copy.deepcopy(obj)
    # From the end, so that taking one item out of a list moves none that is still to go.
    for *parents, last in sorted(paths, reverse=True):
        holder: Any = rest
        for step in parents:
            holder = holder[step]
        del holder[last]
    return rest


def _in_order(changes: Mapping[ObjectId, Change]) -> list[Change]:
    return [changes[id] for id in sorted(changes)]
