"""Deletes objects from a cluster, each only while it still bears our mark."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.apply import annotations, order
from sealane.apply.concurrency import ObjectLocks, for_each, poll
from sealane.apply.ownership import Neighbours, holds
from sealane.base.errors import TransientError
from sealane.base.key import key_of
from sealane.clusters.connections import Target
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId
from sealane.clusters.ownership import HUB, Owner, owner_of
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.readiness import timeout_of
from sealane.kube.resources import Resource
from sealane.reconciler.engine import RunControl


@dataclass
class Pruner:
    target: Target
    owner: Owner
    neighbours: Neighbours
    locks: ObjectLocks
    control: RunControl
    on_settled: Callable[[ObjectId], object]
    """Told of each object that is no longer ours to track: gone, spared or someone else's."""
    warn: Callable[[str], None]
    awaits: bool
    written: Mapping[str, ObjectId]
    """What this run applied, by UID: one object may answer to two groups, and so to two ids."""
    is_current: bool
    """Whether this is the cluster that the run wrote to, and not one that the set has left."""
    instead: Callable[[ObjectId], None] | None = None
    """For a plan: told of each object that would be deleted, and none is."""
    deleted: int = 0
    _kept: set[ObjectId] = field(default_factory=set)
    _resources: dict[tuple[str, str], Resource | None] = field(default_factory=dict)

    async def delete_all(self, ids: Iterable[ObjectId]) -> None:
        for stage in reversed(order.by_stage(ids)):
            # By group, not by the recorded version, which the server may no longer serve. A
            # failure to ask is raised: only the server's own answer counts as "no such kind".
            for type in dict.fromkeys(id[:2] for id in stage):
                self._resources[type] = await self.target.discovery.preferred(*type)
            await for_each(stage, self._delete, self.control)

    async def _delete(self, id: ObjectId) -> None:
        resource, client = self._resources[id[:2]], self.target.client
        if resource:
            async with self.locks.of(self.target.record.identity, id):
                live = await client.find(resource, id.namespace, id.name)
                if live and owner_of(live) == self.owner and not await self._is_spared(id, live):
                    await self._remove(resource, id, live)
        self.on_settled(id)

    async def _remove(self, resource: Resource, id: ObjectId, live: Json) -> None:
        if self.instead:
            self.instead(id)
            return
        client, uid = self.target.client, live["metadata"]["uid"]
        answer: Json = {"kind": "Status"}
        with contextlib.suppress(NotFound):
            answer = await client.delete(
                resource, id.namespace, id.name, uid=uid, propagation=annotations.propagation(live)
            )
        self.deleted += 1

        async def lingers() -> str:
            now = await client.find(resource, id.namespace, id.name)
            if not now or now["metadata"]["uid"] != uid:
                return ""
            finalizers = ", ".join(now["metadata"].get("finalizers") or []) or "its contents"
            self.control.note = f"waiting for {id} to go, held by {finalizers}"
            return f"it is still held by {finalizers}"

        if answer.get("kind") != "Status" and self.awaits and not annotations.skips_await(live):
            await poll(lingers, timeout_of(live), self.control)

    async def _is_spared(self, id: ObjectId, live: Json) -> bool:
        if live["metadata"]["uid"] in self.written:
            return True
        if annotations.is_kept(live):
            self._kept.add(id)
            return True
        if id[:2] not in (NAMESPACE, CRD):
            return False
        defines = (live["spec"]["group"], live["spec"]["names"]["kind"]) if id[:2] == CRD else None
        staying = [*self._kept, *(self.written.values() if self.is_current else ())]
        if own := next((each for each in staying if holds(id, defines, each)), None):
            self.warn(f"{id} is left in place, since it holds {own}")
            return True
        tenant = self.neighbours.tenant_of(id, defines)
        if tenant and is_deleting(tenant):
            raise TransientError(
                f"it holds objects of {key_of(tenant)}, which is being deleted too"
            )
        holder = key_of(tenant) if tenant else await self._marked_tenant(id, defines)
        if holder:
            self.warn(f"{id} is left in place, since it holds objects of {holder}")
        return bool(holder)

    async def _marked_tenant(self, id: ObjectId, defines: tuple[str, str] | None) -> Owner | None:
        """Finds the owners that no inventory here shows, such as the sets of another hub."""
        discovery = self.target.discovery
        if defines:
            resources = [found] if (found := await discovery.preferred(*defines)) else []
        else:
            resources = await discovery.namespaced()
        for resource in resources:
            pages = self.target.client.pages(
                resource,
                "" if defines else id.name,
                params={"labelSelector": HUB},
                metadata_only=True,
            )
            try:
                async for page in pages:
                    # Controllers copy a workload's marks to its children, which go with it anyway.
                    owners = (
                        owner_of(o)
                        for o in page["items"]
                        if not o["metadata"].get("ownerReferences")
                        and (owner_of(o) != self.owner or annotations.is_kept(o))
                    )
                    if other := next(filter(None, owners), None):
                        return other
            except ApiError as error:
                if error.code not in (403, 404, 405):
                    raise
        return None
