"""A client, Manager and sources with which engines can plan, but cannot write or emit events."""

import contextlib
from collections.abc import Mapping
from typing import Any

from sealane.api.deployable import SourceRef
from sealane.api.kinds import CLUSTER, PROGRAM
from sealane.api.model import Json
from sealane.base.clock import Clock
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.kube.client import KubeClient, Params
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.operator.settings import Settings
from sealane.registry import KINDS
from sealane.runtime.events import Event, EventRecorder
from sealane.runtime.informer import Informer
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from sealane.runtime.secret_cache import Data, SecretCache, data_of
from sealane.sources.artifact import Artifact
from sealane.sources.cache import DiskCache
from sealane.sources.git.remote import Ref, Remote
from sealane.sources.resolver import SourceResolver
from sealane.sources.snapshot import Snapshot

REVISION = "working-copy"


class ReadOnlyClient(KubeClient):
    """Sends only reads and dry runs. Its views are read-only too."""

    def __init__(self, client: KubeClient) -> None:
        """Share the client's connections and identity, including any impersonation."""
        vars(self).update(vars(client))

    async def request(
        self, method: str, path: str, *, params: Params | None = None, **rest: Any
    ) -> Json:
        # A DELETE takes its options from the body, so the parameter would not make it a dry run.
        dry_run = method in ("POST", "PUT", "PATCH") and (params or {}).get("dryRun") == "All"
        if not (method == "GET" or dry_run):
            raise TerminalError(f"a comparison changes nothing, so it did not {method} {path}")
        return await super().request(method, path, params=params, **rest)


class _NullRecorder(EventRecorder):
    def emit(self, obj: Json, event: Event) -> None:
        """Drop the event, since a comparison changes nothing."""


class _UnwatchedSecrets(SecretCache):
    """Reads with no watch, so that the right to get a Secret is enough."""

    local: Mapping[Key, Data] = {}

    async def read(self, resource: Resource, key: Key) -> Data | None:
        if key in self.local:
            return self.local[key]
        obj = await self._client.find(resource, key.namespace, key.name)
        return data_of(obj) if obj else None


class ReadOnlyManager(Manager):
    def __init__(self, client: ReadOnlyClient) -> None:
        super().__init__(client, Clock(), kinds=KINDS)
        self.events = _NullRecorder(client, self.clock)
        self.secret_cache = self._values = _UnwatchedSecrets(
            client, self.tracker, (), self.tasks.spawn
        )
        self.cache.informers = {
            kind.kind: Informer(client, Resource.of(kind), ()) for kind in KINDS
        }
        self.list_errors: dict[tuple[str, str], ApiError] = {}
        """The error for each kind and namespace that the user could not list."""

    async def load(self, namespaces: set[str]) -> None:
        """List each kind once, in all namespaces if allowed, since an owner can be in any."""
        for kind, informer in self.cache.informers.items():
            with contextlib.suppress(ApiError):
                await self._list(informer, "")
                continue
            for namespace in namespaces:
                try:
                    await self._list(informer, namespace)
                except ApiError as error:
                    if error.code != 404:
                        self.list_errors[kind, namespace] = error

    def overlay(self, objects: Mapping[Key, Json], values: Mapping[Key, Data]) -> None:
        """Replace live Clusters, Programs, ConfigMaps and Secrets with the working copy's."""
        self._values.local = values
        for key, obj in objects.items():
            if key.kind in (CLUSTER.kind, PROGRAM.kind):
                self.cache.informers[key.kind].objects[key] = obj

    async def _list(self, informer: Informer, namespace: str) -> None:
        listed = await self.client.list(informer.resource, namespace)
        informer.objects |= {key_of(obj): obj for obj in listed}


class LocalSources(SourceResolver):
    """Serves the working copy as the newest revision. A pinned revision is fetched as usual."""

    def __init__(self, mgr: Manager, cache: DiskCache, files: Snapshot, settings: Settings) -> None:
        super().__init__(mgr, cache, trust_authors=settings.trust_authors, env=settings.env)
        self._artifact = Artifact(REVISION, files, "")

    async def fetch_ref(
        self, reader: Reader, ref: SourceRef, pinned: str = "", namespace: str = "", **rest: bool
    ) -> Artifact:
        if pinned:
            return await super().fetch_ref(reader, ref, pinned, namespace, **rest)
        return self._artifact

    async def repository(
        self, reader: Reader, remote: Remote, ref: Ref, interval: float, *, bypass_cache: bool
    ) -> Artifact:
        if ref.commit:
            return await super().repository(
                reader, remote, ref, interval, bypass_cache=bypass_cache
            )
        return self._artifact
