"""Watches other controllers' kinds for as long as a deployable names them."""

import asyncio
from collections.abc import Callable
from functools import partial

from sealane.api.model import Json
from sealane.base.backoff import backoff
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import Key
from sealane.kube.discovery import Discovery
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource
from sealane.runtime.informer import Informer
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from sealane.sources.flux.artifact import UNAVAILABLE, Unavailable

FLUX_GROUP = "source.toolkit.fluxcd.io"
_LONGEST_PAUSE = 10.0


def source_group(api_version: str) -> str:
    group, slash, _ = api_version.partition("/")
    if api_version and not (group if slash else "." in group):
        raise TerminalError(
            f"sourceRef.apiVersion: {api_version[:80]!r} names no API group;"
            f" write it as in {FLUX_GROUP}/v1"
        )
    return group or FLUX_GROUP


def qualified(key: Key, group: str) -> Key:
    """Two groups may use one name for their kinds."""
    return key._replace(kind=f"{key.kind}.{group}")


class SourceKinds:
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._kinds: dict[str, _Kind] = {}
        mgr.tracker.on_unused.append(self._release)

    async def get(self, reader: Reader, group: str, key: Key) -> Json | None:
        """The reader is woken when the object changes, and when its kind can be read at last."""
        if self._mgr.namespaces and key.namespace not in self._mgr.namespaces:
            raise TerminalError(
                f"{key} is in namespace {key.namespace}, which the operator does not watch;"
                " have it watch that one too, or move the source",
                reason=UNAVAILABLE,
            )
        tracked = qualified(key, group)
        reader.track(tracked)
        if tracked.kind not in self._kinds:
            self._kinds[tracked.kind] = _Kind(self._mgr, group, key.kind, tracked.kind)
        return await self._kinds[tracked.kind].get(key)

    def _release(self, key: Key) -> None:
        if key.kind in self._kinds and not self._mgr.tracker.tracked(key.kind):
            self._kinds.pop(key.kind).stop()


class _Kind:
    """Finds the version that is served, watches it, and looks again when that is gone."""

    def __init__(self, mgr: Manager, group: str, kind: str, name: str) -> None:
        self._mgr, self._group, self._kind, self._name = mgr, group, kind, name
        self._informer: Informer | None = None
        self._listed: set[str] = set()
        self._faults: dict[str, SealaneError] = {}
        """By namespace. The empty one stands for all."""
        self._news = asyncio.Event()
        self._task = mgr.tasks.spawn(self._run())

    async def get(self, key: Key) -> Json | None:
        while True:
            if fault := self._faults.get(key.namespace) or self._faults.get(""):
                raise type(fault)(f"{key}: {fault.message}", reason=fault.reason)
            if self._informer and self._listed & {"", key.namespace}:
                return self._informer.objects.get(key)
            self._news.clear()
            await self._news.wait()

    def stop(self) -> None:
        self._task.cancel()
        self._mgr.cache.informers.pop(self._name, None)
        self._faults[""] = Unavailable(f"{self._name} is no longer watched")
        self._news.set()

    async def _run(self) -> None:
        failures = 0
        while True:
            try:
                await self._watch(await self._discover())
            except SealaneError as error:
                self._failed("", error)
            failures = 1 if self._listed else failures + 1
            self._listed.clear()
            await self._mgr.clock.sleep(backoff(failures, first=0.25, most=_LONGEST_PAUSE))

    async def _discover(self) -> Resource:
        # Not the hub's discovery, which would remember a version that has gone.
        resource = await Discovery(self._mgr.client).preferred(self._group, self._kind)
        if resource is None:
            raise Unavailable(
                f"the cluster has no kind {self._kind} in {self._group};"
                " install its CRD, or correct the kind and apiVersion in sourceRef"
            )
        if not resource.namespaced:
            raise Unavailable(f"{self._name} is cluster-wide; use a source in a namespace")
        return resource

    async def _watch(self, resource: Resource) -> None:
        """Returns when this version is no longer served."""
        mgr, gone = self._mgr, asyncio.Event()
        informer = Informer(mgr.client, resource, mgr.namespaces)
        informer.listeners.append(lambda c: mgr.tracker.changed(qualified(c.key, self._group)))
        for watch in informer.watches:
            watch.on_list = partial(self._on_list, watch.namespace, watch.on_list)
            watch.on_error = partial(self._on_error, watch.namespace, resource, gone)
        self._informer = informer
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(informer.run())
            await gone.wait()
            watching.cancel()
        self._informer = None
        mgr.cache.informers.pop(self._name, None)

    def _on_list(
        self, namespace: str, replace: Callable[[list[Json]], None], items: list[Json]
    ) -> None:
        replace(items)
        self._listed.add(namespace)
        if self._informer and not self._task.cancelling():
            self._mgr.cache.informers[self._name] = self._informer
        for scope in ("", namespace):
            self._faults.pop(scope, None)
        self._announce()

    def _on_error(
        self, namespace: str, resource: Resource, gone: asyncio.Event, error: SealaneError
    ) -> None:
        if isinstance(error, NotFound):
            gone.set()
            if not self._listed:
                self._failed(namespace, error)
        elif isinstance(error, ApiError) and error.code == 403:
            cure = f"allow it to list and watch {resource.plural} in {self._group}"
            self._failed(namespace, Unavailable(f"the operator may not read this kind; {cure}"))
        elif namespace not in self._listed:
            self._failed(namespace, error)

    def _failed(self, namespace: str, error: SealaneError) -> None:
        if not isinstance(error, Unavailable | TerminalError):
            error = Unavailable(f"cannot watch {self._name}: {error.message}")
        earlier, self._faults[namespace] = self._faults.get(namespace), error
        if not earlier or earlier.message != error.message:
            self._announce()

    def _announce(self) -> None:
        self._news.set()
        for key in self._mgr.tracker.tracked(self._name):
            self._mgr.tracker.changed(key)
