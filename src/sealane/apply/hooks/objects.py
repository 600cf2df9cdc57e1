"""Writes and deletes hook objects, and refuses to touch anyone else's."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from sealane.api.model import Json
from sealane.api.view import View, is_deleting
from sealane.apply import annotations, helm_marks, object_diff
from sealane.apply.annotations import HOOK_ATTEMPT as MARK
from sealane.apply.context import ApplyContext, Desired
from sealane.apply.holdings import VOLUMES, Holdings, describe
from sealane.apply.hooks import workloads
from sealane.apply.hooks.hook import BEFORE_CREATION, JOB, SUCCEEDED, Hook
from sealane.apply.object_write import ObjectWrite, Update
from sealane.apply.siblings import holds_data
from sealane.base.key import key_of
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId, id_of, inventory_of
from sealane.clusters.normalize import config_data
from sealane.clusters.ownership import OWNER, OwnershipConflict, owner_of, with_metadata
from sealane.kube.errors import Conflict, NotFound

_HOOK_ANNOTATIONS = (MARK, "helm.sh/hook", "argocd.argoproj.io/hook")
_TTL = "ttlSecondsAfterFinished"
_HELD_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True, repr=False)
class Step:
    """One execution of a hook."""

    hook: Hook
    event: str
    key: str
    """Identifies it in the attempt's record."""
    obj: Json
    """The hook's object, with a name and the mark."""

    @property
    def id(self) -> ObjectId:
        return id_of(self.obj)

    def wrote(self, live: Json) -> bool:
        return annotations.annotation(live, MARK) == annotations.annotation(self.obj, MARK)

    def __str__(self) -> str:
        origin = f" ({self.hook.origin})" if self.hook.origin else ""
        return f"{self.event} hook {self.id}{origin}"


@dataclass
class HookObjects:
    ctx: ApplyContext
    warn: Callable[[str], None]
    strict: bool = True
    """Have the server refuse unknown fields."""

    async def find(self, id: ObjectId, api_version: str) -> Json | None:
        return (await object_diff.find(self.ctx.target, id, api_version))[1]

    async def check_replaceable(self, step: Step, live: Json) -> None:
        """Raise OwnershipConflict unless the step's hook may delete or overwrite this object."""
        if self.ctx.is_ours(live):
            return
        id, holder = id_of(live), owner_of(live)
        is_hook = any(annotations.annotation(live, name) for name in _HOOK_ANNOTATIONS)
        if holder and (other := self._other_deployable(live)):
            # Releases of one chart share the hooks that have fixed names.
            if not is_hook or id in inventory_of(other) or _loses_data(step, live):
                message = f"it belongs to {holder}; rename the hook, or delete the object"
                raise OwnershipConflict(message, blocked_by=holder.key)
            return
        if release := helm_marks.release_of(live):
            raise OwnershipConflict(f"it belongs to {release}; rename the hook")
        # A hook that Helm, Argo CD or a deleted deployable has left is there to be replaced.
        upsert = is_hook or self.ctx.target.options.upsert_existing_objects
        await self.ctx.others.check_takeover(id, holder, upsert=upsert)
        if not is_hook:
            self.warn(f"{id} existed with no owner, and a hook has replaced it")

    def _other_deployable(self, live: Json) -> Json | None:
        holder = owner_of(live)
        return None if holder == self.ctx.owner else self.ctx.others.cached(holder)

    def in_use(self, live: Json | None) -> str:
        """Say which other deployable has written this hook in an attempt that has not ended."""
        if not (live and (other := self._other_deployable(live))):
            return ""
        attempt = View(other).status.get("attempt")
        if attempt and annotations.annotation(live, MARK).startswith(f"{attempt['id']} "):
            return f"{id_of(live)} is still a hook of {key_of(other)}"
        return ""

    async def write(self, step: Step, timeout: float) -> str:
        """Write a hook's object, after deleting the one that has its name if that must go.

        If another deployable is using that one, write nothing and say so.
        """
        async with self.ctx.lock(step.id):
            obj, live = step.obj, await self.find(step.id, step.obj["apiVersion"])
            if cause := self.in_use(live):
                return cause
            if live:
                await self.check_replaceable(step, live)
                if self._was_ordinary(live):
                    # With no mark, no delete policy removes it.
                    obj = step.hook.obj
                elif (
                    _must_go(step, live)
                    or (step.hook.runs_to_an_end and self._other_deployable(live))
                ) and not await self._must_stay(live, step.obj):
                    await self.delete(live, timeout)
                    live = None
            await self._apply(step, obj, live)
        return ""

    def _was_ordinary(self, live: Json) -> bool:
        """Return whether we applied this as an ordinary object, so that it may hold state."""
        disposable = workloads.is_workload(id_of(live)) or live.get("immutable")
        marked = annotations.annotation(live, MARK)
        return self.ctx.is_ours(live) and not (marked or disposable or is_deleting(live))

    async def _apply(self, step: Step, obj: Json, live: Json | None) -> None:
        """Apply with a Job's TTL extended, so that the Job stays until its result is saved."""
        obj = with_metadata(obj, {}, {OWNER: self.ctx.owner.annotation})
        if _has_short_ttl(step):
            obj["spec"] = obj["spec"] | {_TTL: _HELD_SECONDS}
        resource, desired = await self.ctx.resource(obj), Desired(repair=True, strict=self.strict)
        if live:
            update = Update(self.ctx, desired, resource, obj, live, adopting=True)
            await (await update.prepare()).send()
        else:
            await ObjectWrite(self.ctx, desired, resource, obj).create()

    async def restore_ttl(self, step: Step) -> None:
        live = await self.find(step.id, step.obj["apiVersion"]) if _has_short_ttl(step) else None
        if live and step.wrote(live):
            patch = {"spec": {_TTL: step.obj["spec"][_TTL]}}
            resource = await self.ctx.resource(live)
            params = {"fieldManager": self.ctx.marks.manager}
            with contextlib.suppress(NotFound):
                await self.ctx.target.client.patch(resource, *step.id[2:], patch, params=params)

    async def delete_written(self, step: Step, timeout: float) -> None:
        """Delete the object, unless something else has written it since this step."""
        async with self.ctx.lock(step.id):
            live = await self.find(step.id, step.obj["apiVersion"])
            ours = live and step.wrote(live) and self.ctx.is_ours(live)
            if live and ours and not await self._must_stay(live, step.obj):
                await self.delete(live, timeout)

    async def delete_ours(self, id: ObjectId, api_version: str, timeout: float) -> bool:
        """Delete an earlier attempt's object. Return False if it stays for its data."""
        async with self.ctx.lock(id):
            if (live := await self.find(id, api_version)) and self.ctx.is_ours(live):
                if await self._must_stay(live, live):
                    self.warn(f"{id}, a hook of an earlier run, is left in place for its data")
                    return False
                await self.delete(live, timeout)
        return True

    async def _must_stay(self, live: Json, obj: Json) -> bool:
        """Return whether deleting a hook would lose data that its manifest does not give up."""
        id, holdings = id_of(live), Holdings(self.ctx)
        if id[:2] == CRD:
            return True
        if is_deleting(live) or workloads.is_workload(id):
            return False
        if id[:2] in (*VOLUMES, NAMESPACE):
            if not (annotations.names_delete_policy(obj) or annotations.may_be_pruned(obj)):
                return True
            if id[:2] in VOLUMES:
                return False
        contents = await holdings.contents(live)
        for each in contents.objects:
            is_declared = owner_of(each) or helm_marks.release_of(each)
            goes = annotations.annotation(each, MARK) or each["metadata"].get("ownerReferences")
            if is_declared and not goes:
                self.warn(f"the hook {id} is not deleted, since it holds {id_of(each)}")
                return True
        if losses := await holdings.losses(live, contents):
            self.warn(f"the hook {describe(live, losses)} is not deleted, as that could lose data")
        return bool(losses)

    async def delete(self, live: Json, timeout: float) -> None:
        """Delete an object and wait until it is gone."""
        id, uid, client = id_of(live), live["metadata"]["uid"], self.ctx.target.client
        resource = await self.ctx.resource(live)
        with contextlib.suppress(NotFound, Conflict):
            await client.delete(resource, id.namespace, id.name, uid=uid)

        async def remains() -> str:
            now = await client.find(resource, id.namespace, id.name)
            if not now or now["metadata"]["uid"] != uid:
                return ""
            self.ctx.control.message = f"waiting for {id} to be deleted"
            return f"{id} is still being deleted"

        await self.ctx.poll(remains, timeout)
        if workloads.is_running(live):
            await self.await_pods_stopped(id, timeout)

    async def await_pods_stopped(self, id: ObjectId, timeout: float) -> None:
        async def stopping() -> str:
            found = await workloads.has_pods_on_nodes(self.ctx, id)
            return f"the pods of {id} have not stopped" if found else ""

        await self.ctx.poll(stopping, timeout)


def _must_go(step: Step, live: Json) -> bool:
    if is_deleting(live) or step.hook.has_policy(BEFORE_CREATION):
        return True
    # A Job that did not succeed goes under any policy, or no retry and no fix could succeed.
    return step.hook.runs_to_an_end and (
        step.hook.has_policy(SUCCEEDED) or not workloads.outcome(live).ready
    )


def _loses_data(step: Step, live: Json) -> bool:
    if step.id[:2] == ("", "Secret"):
        return config_data(live) != config_data(step.obj)
    return holds_data(step.id) and step.id[:2] != CRD and not step.hook.runs_to_an_end


def _has_short_ttl(step: Step) -> bool:
    spec = step.obj.get("spec")
    ttl = spec.get(_TTL) if step.id[:2] == JOB and isinstance(spec, dict) else None
    return isinstance(ttl, int) and 0 <= ttl < _HELD_SECONDS
