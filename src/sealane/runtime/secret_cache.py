"""Caches the Secrets and ConfigMaps that some object refers to, and no others.

One watch of metadata says which objects change. An object is read on first use and again after a
change, and dropped when nothing refers to it, so unrelated Secrets cost no memory.
"""

import asyncio
import base64
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

from sealane.api.model import Json
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient
from sealane.kube.resources import SECRETS, Resource
from sealane.runtime.list_watch import ListWatch
from sealane.runtime.tracker import ReadTracker

Data = Mapping[str, str]
"""Bytes that are not UTF-8 are kept as surrogate escapes."""


class _Entry:
    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.loaded = False
        self.data: Data | None = None


class SecretCache:
    def __init__(
        self,
        client: KubeClient,
        tracker: ReadTracker,
        namespaces: Sequence[str],
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._client, self._tracker, self._spawn = client, tracker, spawn
        self._all_namespaces = not namespaces
        self._watches: dict[tuple[str, str], ListWatch] = {}
        self._entries: dict[Key, _Entry] = {}
        tracker.on_unused.append(self.forget)

    async def read(self, resource: Resource, key: Key) -> Data | None:
        """Return the object's data, or None if it is missing. The caller must track `key` first."""
        await self._watch(resource, key.namespace).started()
        entry = self._entries.setdefault(key, _Entry())
        async with entry.lock:
            if not entry.loaded:
                obj = await self._client.find(resource, key.namespace, key.name)
                entry.data, entry.loaded = (data_of(obj) if obj else None), True
        return entry.data

    def forget(self, key: Key) -> None:
        self._entries.pop(key, None)

    def _watch(self, resource: Resource, namespace: str) -> ListWatch:
        scope = "" if self._all_namespaces else namespace
        if (resource.kind, scope) not in self._watches:
            self._watches[resource.kind, scope] = watch = ListWatch(
                self._client,
                resource,
                scope,
                partial(self._anything_changed, resource.kind, scope),
                lambda _, obj: self.changed(key_of(obj)),
                changes_only=True,
            )
            self._spawn(watch.run())
        return self._watches[resource.kind, scope]

    def _anything_changed(self, kind: str, scope: str, _: list[Json]) -> None:
        for key in [k for k in self._entries if k.kind == kind and scope in ("", k.namespace)]:
            self.changed(key)

    def changed(self, key: Key) -> None:
        self.forget(key)
        self._tracker.changed(key)


def data_of(obj: Json) -> Data:
    secret = obj["kind"] == SECRETS.kind
    encoded = obj.get("data" if secret else "binaryData") or {}
    decoded = {
        key: base64.b64decode(value or "").decode(errors="surrogateescape")
        for key, value in encoded.items()
    }
    return decoded if secret else {**(obj.get("data") or {}), **decoded}
