"""Deletes objects from a cluster, each only if its owner annotation is still ours."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.apply import annotations, order
from sealane.apply.context import ApplyContext
from sealane.apply.ownership import GroupKind, cascades_to
from sealane.base.errors import TransientError
from sealane.base.key import key_of
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId, id_of
from sealane.clusters.ownership import HUB, Owner, owner_of
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.readiness import timeout_of
from sealane.kube.resources import Resource


async def delete(ctx: ApplyContext, resource: Resource, live: Json, obj: Json, wait: bool) -> None:
    """Delete `live` by UID, with the propagation policy and timeout that `obj` asks for."""
    id, uid, client = id_of(live), live["metadata"]["uid"], ctx.target.client

    async def still_exists() -> str:
        now = await client.find(resource, id.namespace, id.name)
        if not now or now["metadata"]["uid"] != uid:
            return ""
        finalizers = ", ".join(now["metadata"].get("finalizers") or []) or "its contents"
        ctx.control.message = f"waiting for {id} to be deleted, held by {finalizers}"
        return f"it is still held by {finalizers}"

    policy = annotations.propagation(obj)
    try:
        body = await client.delete(resource, id.namespace, id.name, uid=uid, propagation=policy)
    except NotFound:
        return
    if wait and body.get("kind") != "Status":  # A Status means that it is gone already.
        await ctx.poll(still_exists, timeout_of(obj))


@dataclass
class Pruner:
    ctx: ApplyContext
    written: Mapping[str, ObjectId]
    """What this run applied, by UID, because an object served by two groups has two ids."""
    same_cluster: bool
    """Whether `written` went to this cluster. False on a cluster that the owner has left."""
    wait: bool = False
    dry_run: bool = False
    untracked: list[ObjectId] = field(default_factory=list)
    """The objects to drop from the inventory: deleted, missing, kept or owned by another."""
    warnings: list[str] = field(default_factory=list)
    deleted: list[ObjectId] = field(default_factory=list)
    _kept: set[ObjectId] = field(default_factory=set)
    _resources: dict[GroupKind, Resource | None] = field(default_factory=dict)

    async def delete_all(self, ids: Iterable[ObjectId]) -> None:
        for group in reversed(order.by_kind_rank(ids)):
            # Look up by group, because the recorded version may no longer be served. A failed
            # lookup raises: only the server's answer proves that the kind is gone.
            for type in dict.fromkeys(id[:2] for id in group):
                self._resources[type] = await self.ctx.target.discovery.preferred(*type)
            await self.ctx.for_each(group, self._prune)

    async def _prune(self, id: ObjectId) -> None:
        resource, client = self._resources[id[:2]], self.ctx.target.client
        if resource:
            async with self.ctx.lock(id):
                live = await client.find(resource, id.namespace, id.name)
                ours = live and self.ctx.is_ours(live)
                if live and ours and not await self._must_keep(id, live):
                    if not self.dry_run:
                        wait = self.wait and not annotations.skips_await(live)
                        await delete(self.ctx, resource, live, live, wait)
                    self.deleted.append(id)
        self.untracked.append(id)

    async def _must_keep(self, id: ObjectId, live: Json) -> bool:
        if live["metadata"]["uid"] in self.written:
            return True
        if annotations.is_kept(live):
            self._kept.add(id)
            return True
        if id[:2] not in (NAMESPACE, CRD):
            return False
        crd_kind = (live["spec"]["group"], live["spec"]["names"]["kind"]) if id[:2] == CRD else None
        staying = [*self._kept, *(self.written.values() if self.same_cluster else ())]
        if own := next((each for each in staying if cascades_to(id, crd_kind, each)), None):
            self.warnings.append(f"{id} is left in place, since it holds {own}")
            return True
        user = self.ctx.others.deployable_using(id, crd_kind)
        if user and is_deleting(user):
            message = f"it holds objects of {key_of(user)}, which is being deleted too"
            same_namespace = key_of(user).namespace == self.ctx.owner.key.namespace
            raise TransientError(message, blocked_by=key_of(user) if same_namespace else None)
        holder = key_of(user) if user else await self._annotated_deployable(id, crd_kind)
        if holder:
            self.warnings.append(f"{id} is left in place, since it holds objects of {holder}")
        return bool(holder)

    async def _annotated_deployable(self, id: ObjectId, crd_kind: GroupKind | None) -> Owner | None:
        """Find an owner that no inventory on this hub shows, by listing the affected objects."""
        client, discovery = self.ctx.target.client, self.ctx.target.discovery
        if crd_kind:
            resources = [found] if (found := await discovery.preferred(*crd_kind)) else []
        else:
            resources = await discovery.namespaced()
        namespace, params = "" if crd_kind else id.name, {"labelSelector": HUB}
        for resource in resources:
            pages = client.pages(resource, namespace, params=params, metadata_only=True)
            try:
                async for page in pages:
                    # Skip children: they inherit their workload's owner and are deleted with it.
                    owners = (
                        owner_of(o)
                        for o in page["items"]
                        if not o["metadata"].get("ownerReferences")
                        and (owner_of(o) != self.ctx.owner or annotations.is_kept(o))
                    )
                    if other := next(filter(None, owners), None):
                        return other
            except ApiError as error:
                if error.code not in (403, 404, 405):
                    raise
        return None
