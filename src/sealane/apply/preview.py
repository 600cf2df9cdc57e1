"""Predicts, with dry runs, what the Writer would change. It mirrors the Writer step by step."""

from dataclasses import dataclass, field, replace

from sealane.api.model import Json
from sealane.api.plan import ChangeAction
from sealane.api.view import is_deleting
from sealane.apply import object_diff, order, recreation
from sealane.apply.context import ApplyContext, Desired
from sealane.apply.field_managers import rewritten
from sealane.apply.field_sets import ObjectPath, edited
from sealane.apply.holdings import Holdings
from sealane.apply.object_write import ObjectWrite, Update, is_left_alone
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId, id_of
from sealane.clusters.ownership import HUB, OWNER
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.reconciler.changes import ABSENT, Change, FieldChange


@dataclass
class Preview:
    ctx: ApplyContext
    desired: Desired
    written: dict[str, ObjectId] = field(default_factory=dict)
    """What the run would write, for `Pruner.written`."""
    _changes: dict[ObjectId, Change] = field(default_factory=dict)
    _scaled_away: list[Change] = field(default_factory=list)
    """The claims that Kubernetes deletes because of an update."""
    _adopted: set[ObjectId] = field(default_factory=set)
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
            await self.ctx.for_each(self.desired.selected(wave), plan_one, self.desired.origins)
        claims = sorted(self._scaled_away, key=lambda change: (change.resource, change.unshown))
        return [*(self._changes[id] for id in sorted(self._changes)), *claims]

    async def drift(self) -> list[Change]:
        ids = self.desired.selected(self.desired.objects)
        await self.ctx.for_each(ids, self._drift, self.desired.origins)
        return [self._changes[id] for id in sorted(self._changes)]

    async def _drift(self, id: ObjectId) -> None:
        target, obj = self.ctx.target, self.desired.objects[id]
        resource, live = await object_diff.find(target, id, obj["apiVersion"])
        if is_left_alone(obj, live):
            return
        if resource and live and not is_deleting(live):
            update = await self._update(resource, obj, live)

            async def attempt(live: Json) -> Json:
                return await (await self._update(resource, obj, live)).restored()

            fields = await object_diff.drift(target.client, resource, live, update.wanted, attempt)
            if fields := await _repairable(fields, update):
                self._changes[id] = self._change("Update", fields, update)
        elif not object_diff.expires(obj):
            self._changes[id] = Change("Create", str(id))

    async def _plan(self, id: ObjectId, obj: Json) -> Change | None:
        namespace = self._changes.get(ObjectId(*NAMESPACE, "", id.namespace))
        resource, live = None, None
        if not (namespace and namespace.action == "Create"):
            resource, live = await object_diff.find(self.ctx.target, id, obj["apiVersion"])
        self.written[live["metadata"]["uid"] if live else repr(id)] = id
        if is_left_alone(obj, live):
            return None
        if live and await self.ctx.check_owner(id, live, self.desired):
            self._adopted.add(id)
        if resource and live and not is_deleting(live):
            return await self._plan_update(resource, obj, live)
        if resource and not live and id[:2] not in self._redefined:
            await self._check_new(resource, obj)
        return object_diff.creation(id, obj)

    async def _plan_update(self, resource: Resource, obj: Json, live: Json) -> Change | None:
        results = [live]

        async def attempt(live: Json) -> Json:
            results.append(await (await self._update(resource, obj, live)).send(dry_run=True))
            return results[-1]

        update, target = await self._update(resource, obj, live), self.ctx.target
        action: ChangeAction = "Replace"
        if not recreation.is_required(update):
            try:
                fields = await object_diff.dry_run(target.client, resource, live, obj, attempt)
            except ApiError as error:
                if id_of(obj)[:2] in self._redefined:
                    action = "Update" if recreation.why_not_allowed(update) else "MayReplace"
                else:
                    await recreation.check_allowed(error, update)
            else:
                await self._plan_scale_down(live, results[-1])
                action = "Replace" if update.replaces else "Update"
                return self._change(action, fields, update) if fields else None
        # No dry run shows the result, so estimate it from the manifest.
        change = self._change(action, object_diff.estimate(live, update.wanted), update)
        return replace(change, unshown=object_diff.creation(id_of(obj), obj).as_json())

    async def _plan_scale_down(self, live: Json, updated: Json) -> None:
        cause = [FieldChange("scaledDown", after=str(id_of(live)))]
        for claim in await Holdings(self.ctx).scaled_away(live, updated):
            self._scaled_away.append(Change("Delete", claim.what, cause, unshown=claim.uid))

    async def _check_new(self, resource: Resource, obj: Json) -> None:
        """Raise if the object is invalid. An earlier wave may resolve any other refusal."""
        try:
            await ObjectWrite(self.ctx, self.desired, resource, obj).check_creation(obj)
        except ApiError as error:
            invalid = error.code in (400, 422) and not error.is_from_webhook
            # An address or a port may be released by another object of this run.
            if invalid and "already allocated" not in error.message:
                raise

    async def _update(self, resource: Resource, obj: Json, live: Json) -> Update:
        if self.ctx.marks.are_on(live):
            # The other tool does not write these two, and the object is ours without them.
            lacking: list[ObjectPath] = [
                ("metadata", field, name)
                for field, name in (("annotations", OWNER), ("labels", HUB))
                if name in obj["metadata"].get(field, {})
                and name not in live["metadata"].get(field, {})
            ]
            obj = edited(obj, dict.fromkeys(lacking, ABSENT))
        adopting = id_of(obj) in self._adopted
        return await Update(
            self.ctx, self.desired, resource, obj, live, adopting=adopting
        ).prepare()

    def _change(self, action: ChangeAction, fields: list[FieldChange], update: Update) -> Change:
        fields = object_diff.with_managers(fields, update.live, update.manager)
        data = object_diff.may_lose_data(update.id, update.live)
        return Change(action, str(update.id), fields, holds_data=data)


async def _repairable(fields: list[FieldChange], update: Update) -> list[FieldChange]:
    """Leave out the differences that a controller or a webhook would bring back after a repair."""
    fields = object_diff.outside(fields, update.live, rewritten(update.live))
    mutated = {each.path: each.after for each in await update.mutations()} if fields else {}
    # A list whose length changes is one difference, so it may hold an edit beside the mutation.
    return [
        each
        for each in fields
        if each.path not in mutated
        or (isinstance(each.after, list) and each.after != mutated[each.path])
    ]
