"""Names the objects that have only a `generateName`.

Normalizing ends such a name in a plain hash of the object, which could confirm a guess at a secret
in it. So that name is used only if the set has written an object under it already.
"""

import contextlib
import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping

from sealane.api.model import Json
from sealane.apply.client_side import last_applied
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, id_of
from sealane.clusters.ownership import Owner, owner_of, with_owner
from sealane.kube.documents import Document
from sealane.kube.errors import ApiError

_SUFFIX = 8


def generated(ids: Iterable[ObjectId], documents: Iterable[Document]) -> list[ObjectId]:
    """Return the ids whose names no document gives."""
    given = {(each.body["kind"], each.body["metadata"].get("name")) for each in documents}
    return [id for id in ids if (id.kind, id.name) not in given]


def with_suffix(id: ObjectId, digest: str) -> ObjectId:
    return id._replace(name=id.name[:-_SUFFIX] + digest[-_SUFFIX:])


def by_position(ids: Iterable[ObjectId]) -> dict[ObjectId, ObjectId]:
    """Return names that say nothing of the content, for a rendering that has no key."""
    digests = ((id, hashlib.sha256(str(n).encode()).hexdigest()) for n, id in enumerate(ids))
    return {id: with_suffix(id, digest) for id, digest in digests}


def renamed(
    objects: Mapping[ObjectId, Json], names: Mapping[ObjectId, ObjectId]
) -> dict[ObjectId, Json]:
    return {
        names.get(id, id): _named(obj, names[id]) if id in names else obj
        for id, obj in objects.items()
    }


async def keyed(
    objects: Mapping[ObjectId, Json],
    keyed_hash: Callable[[str], str],
    written: Collection[ObjectId],
    target: Target | None,
    owner: Owner,
) -> dict[ObjectId, ObjectId]:
    """Return the id for each object. An unchanged one keeps its name, even under another key."""
    names, listed = {}, dict[tuple[str, str, str], list[Json]]()
    for id, obj in objects.items():
        names[id] = id if id in written else with_suffix(id, keyed_hash(id.name))
        is_hook = "generateName" in obj["metadata"]
        if target and not is_hook and names[id] not in written:
            if id[:3] not in listed:
                listed[id[:3]] = await _ours(target, obj, owner)
            same = (each for each in listed[id[:3]] if _is_made_from(each, obj, owner))
            names[id] = next(map(id_of, same), names[id])
    return names


async def _ours(target: Target, obj: Json, owner: Owner) -> list[Json]:
    if resource := await target.discovery.resource(obj["apiVersion"], obj["kind"]):
        namespace = obj["metadata"].get("namespace", "")
        with contextlib.suppress(ApiError):  # Applying needs no right to list.
            found = await target.client.list(resource, namespace, selector=owner.selector)
            head = {"apiVersion": obj["apiVersion"], "kind": obj["kind"]}
            return [each | head for each in found if owner_of(each) == owner]
    return []


def _is_made_from(live: Json, obj: Json, owner: Owner) -> bool:
    id = id_of(live)
    same_prefix = id.name[:-_SUFFIX] == obj["metadata"]["name"][:-_SUFFIX]
    return same_prefix and last_applied(live) == with_owner(_named(obj, id), owner)


def _named(obj: Json, id: ObjectId) -> Json:
    return obj | {"metadata": obj["metadata"] | {"name": id.name}}
