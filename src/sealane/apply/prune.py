"""Deletes objects from a cluster, each only if it is still ours and nobody else wants it.

A deletion that could lose data is postponed, unless an approved plan lists all that it loses.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sealane.api.model import Json
from sealane.api.view import View, is_deleting
from sealane.apply import annotations, helm_marks, order, secret_masking
from sealane.apply.context import ApplyContext
from sealane.apply.holdings import CLAIM, VOLUMES, Holdings, Listing, Loss, defined_kind, describe
from sealane.apply.object_diff import may_lose_data
from sealane.apply.ownership import HANDED_OVER, GroupKind, cascades_to
from sealane.base.errors import TransientError
from sealane.base.key import Key, key_of
from sealane.base.text import some
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId, id_of, inventory_of
from sealane.clusters.ownership import HUB, OWNER, Owner, owner_of
from sealane.kube.errors import NotFound
from sealane.kube.readiness import timeout_of
from sealane.kube.resources import Resource
from sealane.reconciler.changes import Change, FieldChange

# The objects of these kinds live on in another group after their own has been removed.
_MOVED: dict[GroupKind, str] = {
    **{("extensions", kind): "apps" for kind in ("Deployment", "DaemonSet", "ReplicaSet")},
    **{("extensions", kind): "networking.k8s.io" for kind in ("Ingress", "NetworkPolicy")},
    ("extensions", "PodSecurityPolicy"): "policy",
}
_LOSSES_SHOWN = 10


async def delete(ctx: ApplyContext, resource: Resource, live: Json, obj: Json, wait: bool) -> None:
    """Delete `live` by UID, with the propagation policy and timeout that `obj` asks for."""
    id, uid = id_of(live), live["metadata"]["uid"]
    client = secret_masking.client_for(ctx.target.client, live)

    async def still_exists() -> str:
        now = await client.find(resource, id.namespace, id.name)
        if not now or now["metadata"]["uid"] != uid:
            return ""
        finalizers = ", ".join(now["metadata"].get("finalizers") or []) or "its contents"
        if failure := View(now).true_condition("NamespaceDeletionDiscoveryFailure"):
            finalizers += f" ({failure.get('message', '')})"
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
    with_owner: bool = False
    """Whether the owner is being deleted. Other annotations keep an object then."""
    undoing: bool = False
    """Whether this run has created the objects. A volume that was never bound is empty then."""
    manifests: Mapping[ObjectId, Json] = field(default_factory=dict)
    """The manifests, if they are known. One can keep its object as the live annotations can."""
    heirs: Mapping[ObjectId, Key] = field(default_factory=dict)
    """The objects to give to another deployable in place of deleting them."""
    untracked: list[ObjectId] = field(default_factory=list)
    """The objects to drop from the inventory: deleted, missing, kept or owned by another."""
    warnings: list[str] = field(default_factory=list)
    deleted: list[ObjectId] = field(default_factory=list)
    postponed: dict[ObjectId, str] = field(default_factory=dict)
    """The objects that stay until that is approved, each named with what it holds."""
    changes: dict[ObjectId, Change] = field(default_factory=dict)
    """The deletions for a plan, the postponed ones too."""
    _kept: set[ObjectId] = field(default_factory=set)
    _resources: dict[GroupKind, Resource | None] = field(default_factory=dict)

    @cached_property
    def _holdings(self) -> Holdings:
        with_owner = self.with_owner or not self.same_cluster
        staying = set(self.written.values() if self.same_cluster else ())
        return Holdings(self.ctx, with_owner=with_owner, staying=staying)

    async def delete_all(self, ids: Iterable[ObjectId]) -> None:
        for group in reversed(order.by_kind_rank(ids)):
            for type in dict.fromkeys(id[:2] for id in group):
                self._resources[type] = await self._resource(*type)
            if unserved := [id for id in group if not self._resources[id[:2]]]:
                self.warnings.append(
                    f"the cluster does not serve the kind of {some(unserved)}, so Sealane stops "
                    "tracking it without deleting it"
                )
            await self.ctx.for_each(group, self._prune)

    async def _resource(self, group: str, kind: str) -> Resource | None:
        """Look up by group, because the recorded version may no longer be served.

        A failed lookup raises: only the server's answer proves that the kind is gone.
        """
        discovery, moved = self.ctx.target.discovery, _MOVED.get((group, kind))
        found = await discovery.preferred(group, kind)
        return await discovery.preferred(moved, kind) if moved and not found else found

    async def _prune(self, id: ObjectId) -> None:
        if resource := self._resources[id[:2]]:
            async with self.ctx.lock(id):
                live = await self.ctx.target.client.find(resource, id.namespace, id.name)
                if live and live["metadata"]["uid"] not in self.written:
                    await self._let_go(resource, id, live)
        if id not in self.postponed:
            self.untracked.append(id)

    async def _let_go(self, resource: Resource, id: ObjectId, live: Json) -> None:
        if not self.ctx.is_ours(live):
            if owner_of(live) in (None, self.ctx.owner) and (other := helm_marks.release_of(live)):
                self.warnings.append(f"{id} is left in place, since it belongs to {other}")
        elif id in self.heirs:
            await self._hand_over(resource, live, Owner(self.ctx.owner.hub, self.heirs[id]))
        elif not await self._must_keep(id, live):
            await self._delete_unless_held(resource, id, live)

    async def _delete_unless_held(self, resource: Resource, id: ObjectId, live: Json) -> None:
        contents = await self._holdings.contents(live)
        if holder := next(filter(None, map(self._holder, contents.objects)), ""):
            self.warnings.append(f"{id} is left in place, since it holds objects of {holder}")
            return
        losses = await self._holdings.losses(live, contents)
        if id[:2] == NAMESPACE and not losses:  # The account may be unable to list its claims.
            claims = (each for each in sorted(self.postponed) if each[:3] == (*CLAIM, id.name))
            losses = [Loss(str(each)) for each in claims]
        if self.undoing and id[:2] in VOLUMES and _was_never_bound(live):
            losses = []
        self.changes[id] = _deletion(live, losses)
        if self._must_wait(id, live, losses):
            self.postponed[id] = describe(live, losses)
            return
        if self.dry_run:
            self._holdings.leaving.add(id)
        else:
            # A delete hook's object does not exist yet when the plan is made.
            if not annotations.annotation(live, annotations.HOOK_ATTEMPT):
                self.ctx.require_planned(id, "deleted")
            wait = self.wait and not annotations.skips_await(live)
            await delete(self.ctx, resource, live, live, wait)
        self.deleted.append(id)

    def _must_wait(self, id: ObjectId, live: Json, losses: list[Loss]) -> bool:
        plan, planned = self.ctx.plan, self.ctx.planned_losses(id)
        postponed = [change for change in planned if change.postponed]
        if not (plan and plan.approved):
            return bool(losses or postponed)
        at_stake = set(_at_stake(live, losses))
        return bool(losses) and not any(at_stake <= set(each.unshown) for each in postponed)

    async def _hand_over(self, resource: Resource, live: Json, heir: Owner) -> None:
        """Name the heir as the owner, since it could not adopt the object once ours is gone."""
        id, owners = id_of(live), {OWNER: heir.annotation, HANDED_OVER: self.ctx.owner.annotation}
        metadata = {
            "uid": live["metadata"]["uid"],
            "labels": {HUB: heir.hub},
            "annotations": dict.fromkeys(helm_marks.NAMES) | owners,
        }
        if not self.dry_run:
            client = secret_masking.client_for(self.ctx.target.client, live)
            await client.patch(resource, id.namespace, id.name, {"metadata": metadata})
        self._kept.add(id)

    def _is_kept(self, obj: Json) -> bool:
        # Leaving a cluster is both: the objects are pruned, and their owner is gone from there.
        cases = (self.with_owner,) if self.same_cluster else (True, False)
        return any(annotations.is_kept(obj, with_owner=case) for case in cases)

    async def _must_keep(self, id: ObjectId, live: Json) -> bool:
        if self._is_kept(live) or self._is_kept(self.manifests.get(id, live)):
            if annotations.needs_confirmation(live, with_owner=self.with_owner):
                self.warnings.append(f"{id} asks for confirmation, so it is left for you to delete")
            self._kept.add(id)
            return True
        if id[:2] not in (NAMESPACE, CRD):
            return False
        crd_kind = defined_kind(live)
        staying = [*self._kept, *(self.written.values() if self.same_cluster else ())]
        if own := next((each for each in staying if cascades_to(id, crd_kind, each)), None):
            self.warnings.append(f"{id} is left in place, since it holds {own}")
            return True
        user = self.ctx.others.deployable_using(id, crd_kind)
        if user and is_deleting(user) and not await self._has_left_data(user, live):
            message = f"it holds objects of {key_of(user)}, which is being deleted too"
            same_namespace = key_of(user).namespace == self.ctx.owner.key.namespace
            raise TransientError(message, blocked_by=key_of(user) if same_namespace else None)
        if not user or id_of(user) in self._holdings.leaving:
            return False
        self.warnings.append(f"{id} is left in place, since it holds objects of {key_of(user)}")
        return True

    async def _has_left_data(self, user: Json, live: Json) -> bool:
        """Return whether a deployable's destroy has left data in this Namespace or CRD.

        That stays in its inventory, so two that are being deleted could wait for each other.
        """
        if not self.with_owner or View(user).last_run.get("action") != "Destroy":
            return False
        theirs = inventory_of(user)
        for each in (await self._holdings.contents(live)).objects:
            if id_of(each) in theirs and await self._holdings.losses(each, Listing()):
                return True
        return False

    def _holder(self, obj: Json) -> str:
        """Name the owner of an object that no approval here may delete, or return "".

        No inventory on this hub shows a kept object, or those of another hub or of Helm.
        """
        # Children inherit their workload's annotations, and are deleted with it.
        if obj["metadata"].get("ownerReferences"):
            return ""
        owner = owner_of(obj)
        if self.ctx.is_ours(obj):
            return str(self.ctx.owner) if self._is_kept(obj) else ""
        if self._holdings.is_going(obj) or (owner and self.ctx.others.is_gone(owner)):
            return str(owner) if self._is_kept(obj) else ""
        return str((owner != self.ctx.owner and owner) or helm_marks.release_of(obj) or "")


def _deletion(live: Json, losses: list[Loss]) -> Change:
    id, uid = id_of(live), live["metadata"]["uid"]
    if not losses:
        return Change("Delete", str(id), holds_data=may_lose_data(id, live))
    held = some((each.what for each in losses if each.uid != uid), _LOSSES_SHOWN, longest=200)
    fields = [FieldChange("holds", before=held)] if held else []
    return Change("Delete", str(id), fields, _at_stake(live, losses), postponed=True)


def _at_stake(live: Json, losses: list[Loss]) -> list[str]:
    """Identify what an approval covers, so that it does not pass to new objects of these names."""
    return [live["metadata"]["uid"], *(each.uid or each.what for each in losses)]


def _was_never_bound(volume: Json) -> bool:
    unbound = (volume.get("status") or {}).get("phase") in ("Pending", "Available")
    return unbound and not volume["spec"].get("volumeName")
