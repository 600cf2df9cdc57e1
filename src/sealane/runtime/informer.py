"""Watch caches. An Informer holds every object of one kind in memory."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient
from sealane.kube.resources import Resource
from sealane.runtime.list_watch import ListWatch, slim

_WAIT_SECONDS = 10.0


@dataclass(frozen=True)
class WatchEvent:
    key: Key
    old: Json | None
    new: Json | None
    own: bool = False
    """It comes from the response to our own write, not from the watch."""


class Informer:
    """Callers share the cached objects, and must not change them."""

    def __init__(
        self, client: KubeClient, resource: Resource, namespaces: Sequence[str], selector: str = ""
    ) -> None:
        self.resource, params = resource, {"labelSelector": selector} if selector else {}
        self.objects: dict[Key, Json] = {}
        self.listeners: list[Callable[[WatchEvent], None]] = []
        self._awaited: dict[asyncio.Event, Json] = {}
        self.watches = [
            ListWatch(
                client,
                resource,
                namespace,
                partial(self._replace, namespace),
                self._event,
                params=params,
            )
            for namespace in namespaces or [""]
        ]

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for watch in self.watches:
                tasks.create_task(watch.run())

    async def synced(self) -> None:
        for watch in self.watches:
            await watch.synced()

    def update(self, obj: Json, *, own: bool = True) -> None:
        """Cache a response from the server, so that no later reconcile reads an older version."""
        known = self.objects.get(key_of(obj))
        if known and _same_object(known, obj) and _is_newer(obj, known):
            self._set(key_of(obj), slim(obj), own=own)

    async def wait_for(self, written: Json) -> None:
        """Wait until the cache holds the version that a write returned, or a later one."""
        self.update(written)
        if _covers(self.objects.get(key_of(written)), written):
            return
        cached = asyncio.Event()
        self._awaited[cached] = written
        try:
            with contextlib.suppress(TimeoutError):  # It may have been deleted at once.
                await asyncio.wait_for(cached.wait(), _WAIT_SECONDS)
        finally:
            del self._awaited[cached]

    def _event(self, type: str, obj: Json) -> None:
        key = key_of(obj)
        known = self.objects.get(key)
        if type == "DELETED":
            self._set(key, None)
        elif not (known and _same_object(known, obj)) or _is_newer(obj, known):
            self._set(key, obj)

    def _replace(self, namespace: str, items: list[Json]) -> None:
        listed = {key_of(obj): obj for obj in items}
        for key in [k for k in self.objects if k not in listed and namespace in ("", k.namespace)]:
            self._set(key, None)
        for key, obj in listed.items():
            # Compare whole objects, because resource versions go back when etcd is restored.
            if self.objects.get(key) != obj:
                self._set(key, obj)

    def _set(self, key: Key, obj: Json | None, *, own: bool = False) -> None:
        old = self.objects.pop(key, None)
        if obj:
            self.objects[key] = obj
        for listener in self.listeners:
            listener(WatchEvent(key, old, obj, own))
        for cached, written in self._awaited.items():
            if written["metadata"]["name"] == key.name and _covers(obj, written):
                cached.set()


def _covers(known: Json | None, written: Json) -> bool:
    """Whether `known` is at least as new as `written`. An older object of that name is not."""
    return bool(known and key_of(known) == key_of(written) and not _is_newer(written, known))


def _same_object(one: Json, other: Json) -> bool:
    return bool(one["metadata"]["uid"] == other["metadata"]["uid"])


def _is_newer(obj: Json, known: Json) -> bool:
    return int(obj["metadata"]["resourceVersion"]) > int(known["metadata"]["resourceVersion"])


class ObjectCache:
    """The informers of all watched kinds."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        self.deployables = {kind.kind: kind for kind in kinds if kind.deployable}
        """Every deployable kind, whether it is watched or not."""
        self.informers: dict[str, Informer] = {}

    def get(self, key: Key) -> Json | None:
        informer = self.informers.get(key.kind)
        return informer.objects.get(key) if informer else None

    def all(self, kind: str) -> Mapping[Key, Json]:
        informer = self.informers.get(kind)
        return informer.objects if informer else {}

    def all_deployables(self) -> Iterator[tuple[Key, Json]]:
        for kind in self.deployables:
            yield from self.all(kind).items()

    async def wait_for(self, written: Json) -> None:
        await self.informers[written["kind"]].wait_for(written)
