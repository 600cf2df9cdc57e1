"""Finds what deleting an object would lose: a volume, or what Kubernetes deletes along with it."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from typing import NamedTuple

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.apply import annotations, helm_marks, object_diff
from sealane.apply.context import ApplyContext
from sealane.apply.ownership import GroupKind
from sealane.base.errors import TerminalError
from sealane.base.text import some
from sealane.clusters.inventory import CRD, NAMESPACE, ObjectId, id_of
from sealane.clusters.ownership import owner_of
from sealane.kube.errors import ApiError
from sealane.kube.resources import NAMESPACES, Resource, group_of
from sealane.sources import host_keys

CLAIM = ("", "PersistentVolumeClaim")
VOLUMES = (CLAIM, ("", "PersistentVolume"))
_CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
_VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
_CRDS = Resource(f"{CRD[0]}/v1", CRD[1], "customresourcedefinitions", namespaced=False)
_STATEFUL_SET = ("apps", "StatefulSet")

# The cluster makes these by itself, and would make them again.
_AUTOMATIC_KINDS = {
    *(("", "Event"), ("events.k8s.io", "Event"), ("", "Endpoints")),
    *(("discovery.k8s.io", "EndpointSlice"), ("coordination.k8s.io", "Lease")),
}
_AUTOMATIC_OBJECTS = {
    *(("", "ServiceAccount", "default"), ("", "ConfigMap", host_keys.CONFIG_MAP)),
    *(("", "ConfigMap", name) for name in ("kube-root-ca.crt", "openshift-service-ca.crt")),
    *(("", "ConfigMap", name) for name in ("istio-ca-root-cert", "istio-ca-crl")),
}
# On any other cluster, it is people who choose these names.
_AUTOMATIC_ON_OPENSHIFT = {
    *(("", "ServiceAccount", name) for name in ("builder", "deployer")),
    *(
        ("rbac.authorization.k8s.io", "RoleBinding", f"system:{name}")
        for name in ("deployers", "image-builders", "image-pullers")
    ),
}
_OPENSHIFT_NAMESPACE = "openshift.io/sa.scc.uid-range"
_TOKEN_OF = "kubernetes.io/service-account.name"


class Loss(NamedTuple):
    what: str
    uid: str = ""
    """Empty for objects that could not be read."""


@dataclass
class Listing:
    objects: list[Json] = field(default_factory=list)
    """Only their metadata."""
    refused: list[Loss] = field(default_factory=list)
    """The kinds that could not be listed, and which may have objects all the same."""


@dataclass
class _Volumes:
    """The volumes of one namespace, or of the whole cluster."""

    listing: Listing
    by_owner: defaultdict[str, list[Loss]]
    """By the UID of each object that owns them, directly or through others."""


def defined_kind(live: Json) -> GroupKind | None:
    """Return the kind that the object defines, if it is a CRD."""
    is_crd = id_of(live)[:2] == CRD
    return (live["spec"]["group"], live["spec"]["names"]["kind"]) if is_crd else None


def describe(live: Json, losses: list[Loss], most: int = 3) -> str:
    """Name the object, and what would go with it."""
    held = [each.what for each in losses if each.uid != live["metadata"]["uid"]]
    return str(id_of(live)) + (f" (it holds {some(held, most, longest=200)})" if held else "")


class Holdings:
    """Caches what it reads, so it serves one pass of deletions."""

    def __init__(
        self, ctx: ApplyContext, *, with_owner: bool = False, staying: Set[ObjectId] = frozenset()
    ) -> None:
        self._ctx, self._with_owner = ctx, with_owner
        self._staying = staying
        """What the owner still declares."""
        self.leaving: set[ObjectId] = set()
        """What a dry run would have deleted by now. A deployable among these takes its objects."""
        self._volumes: dict[str, _Volumes] = {}
        self._containers: dict[str, list[Json]] | None = None
        self._owners: dict[str, Json | None] = {}
        self._lock = asyncio.Lock()

    async def contents(self, live: Json) -> Listing:
        """List what a Namespace or a CRD holds. Any other object holds nothing."""
        id, discovery = id_of(live), self._ctx.target.discovery
        if is_deleting(live):
            return Listing()
        if kind := defined_kind(live):
            # Any other version may need a conversion webhook, which can be gone by now.
            stored = next(each["name"] for each in live["spec"]["versions"] if each["storage"])
            discovery.forget(f"{kind[0]}/{stored}")  # Not served, it would list as empty.
            found = await discovery.resource(f"{kind[0]}/{stored}", kind[1])
            if found := found or await discovery.preferred(*kind):
                return await self._list([found], "")
            return Listing(refused=[Loss(f"any {kind[1]}, as no version of it is served")])
        if id[:2] != NAMESPACE:
            return Listing()
        resources = [
            each
            for each in await discovery.namespaced()
            if (group_of(each.api_version), each.kind) not in _AUTOMATIC_KINDS
        ]
        return await self._list(resources, id.name)

    async def losses(self, live: Json, contents: Listing) -> list[Loss]:
        """Return what nobody has asked to delete, and deleting `live` would lose."""
        return await self._losses(live, contents, set())

    async def _losses(self, live: Json, contents: Listing, seen: set[str]) -> list[Loss]:
        if is_deleting(live):
            return []
        if annotations.may_be_pruned(live):
            # A volume that is declared beside it, or marked to stay, needs its own annotation.
            volumes = filter(_is_protected_volume, contents.objects)
            return sorted(_loss(v) for v in volumes if self._ctx.is_ours(v) or self._stays(v))
        if id_of(live)[:2] in VOLUMES:
            return [_loss(live)] if _is_protected_volume(live) else []
        found, in_namespace = set(await self._collected(live, seen)), id_of(live)[:2] == NAMESPACE
        for each in contents.objects:
            if id_of(each)[:2] in VOLUMES:
                found |= {_loss(each)} if _is_protected_volume(each) else set()
            elif id_of(each) in self._staying or await self._is_anothers(each, live):
                found.add(_loss(each))
            elif not in_namespace:
                found.update(await self._collected(each, seen))
        return sorted({*found, *contents.refused}, key=lambda each: (not each.uid, each))

    async def collected_with(self, live: Json) -> list[Loss]:
        """Return what is lost when the garbage collector deletes the object's dependents."""
        return await self._collected(live, set())

    async def _collected(self, live: Json, seen: set[str]) -> list[Loss]:
        """`seen` has the Namespaces and CRDs that are counted, as references can form a cycle."""
        id = id_of(live)
        # A deployable's own deletion protects its volumes.
        kind = self._ctx.cache.mgr.cache.deployables.get(id.kind)
        is_ours = id.group == "sealane.dev" or (kind and kind.group == id.group)
        if is_ours or annotations.propagation(live) == "Orphan":
            return []
        found = await self._owned_volumes(live)
        owned = {} if id.namespace else await self._containers_by_owner()
        for each in owned.get(live["metadata"]["uid"], ()):
            if (uid := each["metadata"]["uid"]) not in seen:
                seen.add(uid)
                resource = _CRDS if id_of(each)[:2] == CRD else NAMESPACES
                if whole := await self._ctx.target.client.find(resource, "", id_of(each).name):
                    found += await self._losses(whole, await self.contents(whole), seen)
        return found

    async def _containers_by_owner(self) -> dict[str, list[Json]]:
        """Return the Namespaces and CRDs, by the UID of each object that owns them."""
        async with self._lock:
            if self._containers is None:
                by_owner = defaultdict[str, list[Json]](list)
                for each in (await self._list([NAMESPACES, _CRDS], "")).objects:
                    owners, _ = await self._owners_of(each)
                    for uid in _owner_uids(each, *owners):
                        by_owner[uid].append(each)
                self._containers = by_owner
            return self._containers

    async def scaled_away(self, live: Json, updated: Json) -> list[Loss]:
        """Return the claims that a StatefulSet's controller deletes after this update."""
        if id_of(live)[:2] != _STATEFUL_SET:
            return []
        policy = updated["spec"].get("persistentVolumeClaimRetentionPolicy") or {}
        before, after = _ordinals(live), _ordinals(updated)
        keeps_all = not before or (before[0] in after and before[-1] in after)
        if policy.get("whenScaled") != "Delete" or keeps_all:
            return []
        listing = (await self._volumes_in(id_of(live).namespace)).listing
        claims = _claims_of(live, listing.objects).items()
        return [*sorted(c for c, n in claims if n in before and n not in after), *listing.refused]

    async def _owned_volumes(self, live: Json) -> list[Loss]:
        id = id_of(live)
        volumes = await self._volumes_in(id.namespace)
        found = list(volumes.by_owner.get(live["metadata"]["uid"], ()))
        if not object_diff.may_lose_data(id, live) or id[:2] in (NAMESPACE, CRD):
            return found
        if id[:2] == _STATEFUL_SET:  # Its controller may not have marked the claims yet.
            found += _claims_of(live, volumes.listing.objects)
        return [*sorted(set(found)), *volumes.listing.refused]

    def is_going(self, obj: Json) -> bool:
        """Return whether the object belongs to a deployable that a dry run would have deleted."""
        owner = self._ctx.others.cached(owner_of(obj))
        return bool(owner and id_of(owner) in self.leaving)

    def _stays(self, obj: Json) -> bool:
        return annotations.is_kept(obj, with_owner=self._with_owner)

    async def _is_anothers(self, obj: Json, container: Json) -> bool:
        """Return whether someone else made it, and not as a dependent of an object of ours."""
        if is_deleting(obj) or self._is_automatic(obj, container) or self._is_ours(obj):
            return False
        if not obj["metadata"].get("ownerReferences"):
            return True
        in_namespace = id_of(container)[:2] == NAMESPACE
        owners, complete = await self._owners_of(obj, only_cluster_scoped=in_namespace)
        return not complete or (bool(owners) and not any(map(self._is_ours, owners)))

    def _is_ours(self, obj: Json) -> bool:
        return self._ctx.is_ours(obj) or self.is_going(obj) or self._is_spent_hook(obj)

    def _is_spent_hook(self, obj: Json) -> bool:
        """Like Helm, an uninstall leaves the objects of the chart's hooks."""
        owner, is_hook = owner_of(obj), annotations.annotation(obj, annotations.HOOK_ATTEMPT)
        if not (owner and is_hook) or object_diff.may_lose_data(id_of(obj)):
            return False
        return self._ctx.others.is_gone(owner)

    def _is_automatic(self, obj: Json, container: Json) -> bool:
        id, labels = id_of(obj), obj["metadata"].get("labels") or {}
        release = helm_marks.named_in(self._ctx.marks.annotations)
        if self._with_owner and release and labels.get("owner") == "helm":
            return labels.get("name") == release.name  # The uninstall deletes these records.
        is_token = id[:2] == ("", "Secret") and annotations.annotation(obj, _TOKEN_OF)
        name = (id.group, id.kind, id.name)
        if name in _AUTOMATIC_ON_OPENSHIFT:
            return bool(annotations.annotation(container, _OPENSHIFT_NAMESPACE))
        return bool(is_token) or name in _AUTOMATIC_OBJECTS

    async def _volumes_in(self, namespace: str) -> _Volumes:
        async with self._lock:
            if namespace not in self._volumes:
                listing = await self._list([_CLAIMS, *([] if namespace else [_VOLUMES])], namespace)
                listing.objects = list(filter(_is_protected_volume, listing.objects))
                by_owner = defaultdict[str, list[Loss]](list)
                for volume in listing.objects:
                    owners, complete = await self._owners_of(volume)
                    if not complete:
                        listing.refused.append(Loss(f"perhaps {id_of(volume)}"))
                    for uid in _owner_uids(volume, *owners):
                        by_owner[uid].append(_loss(volume))
                self._volumes[namespace] = _Volumes(listing, by_owner)
            return self._volumes[namespace]

    async def _owners_of(
        self, obj: Json, *, only_cluster_scoped: bool = False
    ) -> tuple[list[Json], bool]:
        """Return the object's live owners and theirs, and whether all of them could be read."""
        found, pending, complete = dict[str, Json](), [obj], True
        while pending:
            child = pending.pop()
            for ref in _refs(child):
                try:
                    owner = await self._owner(child, ref, only_cluster_scoped)
                except (ApiError, TerminalError):
                    owner, complete = None, False
                if owner and ref["uid"] not in found:
                    found[ref["uid"]] = owner
                    pending.append(owner)
        return list(found.values()), complete

    async def _owner(self, child: Json, ref: Json, only_cluster_scoped: bool) -> Json | None:
        target, uid = self._ctx.target, ref["uid"]
        resource = await target.discovery.resource(ref["apiVersion"], ref["kind"])
        resource = resource or await target.discovery.preferred(
            group_of(ref["apiVersion"]), ref["kind"]
        )
        # An owner in the same Namespace is among its contents, and speaks for its dependents.
        if not resource or (resource.namespaced and only_cluster_scoped):
            return None
        if uid not in self._owners:
            live = await target.client.find(resource, id_of(child).namespace, ref["name"])
            self._owners[uid] = live if live and live["metadata"]["uid"] == uid else None
        return self._owners[uid]

    async def _list(self, resources: list[Resource], namespace: str) -> Listing:
        listing, client = Listing(), self._ctx.target.client
        for resource in resources:
            try:
                async for page in client.pages(resource, namespace, metadata_only=True):
                    listing.objects += page["items"]
            except ApiError as error:
                if error.code == 403:
                    what = f"any {resource.kind}, which the account may not list"
                    listing.refused.append(Loss(what))
                elif error.code == 500 and group_of(resource.api_version) not in ("", CRD[0]):
                    what = f"any {resource.kind}, which the server fails to list"
                    listing.refused.append(Loss(what))
                elif error.code not in (404, 405):
                    raise
        return listing


def _refs(obj: Json) -> list[Json]:
    return obj["metadata"].get("ownerReferences") or []


def _owner_uids(*objects: Json) -> set[str]:
    return {ref["uid"] for each in objects for ref in _refs(each)}


def _ordinals(stateful_set: Json) -> range:
    spec = stateful_set["spec"]
    start = (spec.get("ordinals") or {}).get("start", 0)
    return range(start, start + spec.get("replicas", 1))


def _claims_of(stateful_set: Json, claims: list[Json]) -> dict[Loss, int]:
    """Return those of the claims that its templates have made, each with its pod's ordinal."""
    templates = stateful_set["spec"].get("volumeClaimTemplates") or ()
    names = "|".join(re.escape(each["metadata"]["name"]) for each in templates)
    pattern = re.compile(rf"(?:{names})-{re.escape(id_of(stateful_set).name)}-(\d+)")
    matches = ((each, pattern.fullmatch(id_of(each).name)) for each in claims)
    return {_loss(each): int(match[1]) for each, match in matches if match}


def _loss(obj: Json) -> Loss:
    return Loss(str(id_of(obj)), obj["metadata"]["uid"])


def _is_protected_volume(obj: Json) -> bool:
    """A claim that a Pod owns is an ephemeral volume, which goes with that Pod by design."""
    ephemeral = any(ref["kind"] == "Pod" for ref in _refs(obj))
    expendable = ephemeral or is_deleting(obj) or annotations.may_be_pruned(obj)
    return id_of(obj)[:2] in VOLUMES and not expendable
