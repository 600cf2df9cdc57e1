"""Watches other controllers' source kinds for as long as a deployable refers to them."""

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
from sealane.sources.errors import SourceUnavailable

FLUX_GROUP = "source.toolkit.fluxcd.io"
_MAX_RETRY_DELAY = 10.0


def source_group(api_version: str) -> str:
    group, slash, _ = api_version.partition("/")
    if api_version and not (group if slash else "." in group):
        raise TerminalError(
            f"sourceRef.apiVersion: {api_version[:80]!r} names no API group;"
            f" write it as in {FLUX_GROUP}/v1"
        )
    return group or FLUX_GROUP


def qualified(key: Key, group: str) -> Key:
    """Adds the group to the kind, because two groups may have kinds of the same name."""
    return key._replace(kind=f"{key.kind}.{group}")


class SourceKinds:
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self._kinds: dict[str, _KindWatch] = {}
        mgr.tracker.on_unused.append(self._release)

    async def get(self, reader: Reader, group: str, key: Key) -> Json | None:
        """Returns a source. The reader is enqueued when it changes or its kind becomes readable."""
        tracked = qualified(key, group)
        reader.track(tracked)
        if tracked.kind not in self._kinds:
            self._kinds[tracked.kind] = _KindWatch(self._mgr, group, key.kind, tracked.kind)
        return await self._kinds[tracked.kind].get(key)

    def _release(self, key: Key) -> None:
        if key.kind in self._kinds and not self._mgr.tracker.tracked(key.kind):
            self._kinds.pop(key.kind).stop()


class _KindWatch:
    """Watches the served version of one kind, and discovers it again when that version goes."""

    def __init__(self, mgr: Manager, group: str, kind: str, name: str) -> None:
        self._mgr, self._group, self._kind, self._name = mgr, group, kind, name
        self._informer: Informer | None = None
        self._listed: set[str] = set()
        self._errors: dict[str, SealaneError] = {}
        """The last error in each namespace. The empty key stands for all namespaces."""
        self._changed = asyncio.Event()
        self._task = mgr.tasks.spawn(self._run())

    async def get(self, key: Key) -> Json | None:
        while True:
            if error := self._errors.get(key.namespace) or self._errors.get(""):
                raise type(error)(f"{key}: {error.message}", reason=error.reason, blocked_by=key)
            if self._informer and self._listed & {"", key.namespace}:
                return self._informer.objects.get(key)
            self._changed.clear()
            await self._changed.wait()

    def stop(self) -> None:
        self._task.cancel()
        self._mgr.cache.informers.pop(self._name, None)
        self._errors[""] = SourceUnavailable(f"{self._name} is no longer watched")
        self._changed.set()

    async def _run(self) -> None:
        failures = 0
        while True:
            try:
                await self._watch(await self._discover())
            except SealaneError as error:
                self._record_error("", error)
            failures = 1 if self._listed else failures + 1
            self._listed.clear()
            await self._mgr.clock.sleep(backoff(failures, first=0.25, most=_MAX_RETRY_DELAY))

    async def _discover(self) -> Resource:
        # A new Discovery, because the Manager's may have cached a version that is gone.
        resource = await Discovery(self._mgr.client).preferred(self._group, self._kind)
        if resource is None:
            raise SourceUnavailable(
                f"the cluster has no kind {self._kind} in {self._group};"
                " install its CRD, or correct the kind and apiVersion in sourceRef"
            )
        if not resource.namespaced:
            raise SourceUnavailable(f"{self._name} is cluster-wide; use a source in a namespace")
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
            self._errors.pop(scope, None)
        self._notify()

    def _on_error(
        self, namespace: str, resource: Resource, gone: asyncio.Event, error: SealaneError
    ) -> None:
        if isinstance(error, NotFound):
            gone.set()
            if not self._listed:
                self._record_error(namespace, error)
        elif isinstance(error, ApiError) and error.code == 403:
            hint = f"allow it to list and watch {resource.plural} in {self._group}"
            self._record_error(
                namespace, SourceUnavailable(f"the operator may not read this kind; {hint}")
            )
        elif namespace not in self._listed:
            self._record_error(namespace, error)

    def _record_error(self, namespace: str, error: SealaneError) -> None:
        if not isinstance(error, SourceUnavailable | TerminalError):
            error = SourceUnavailable(f"cannot watch {self._name}: {error.message}")
        earlier, self._errors[namespace] = self._errors.get(namespace), error
        if not earlier or earlier.message != error.message:
            self._notify()

    def _notify(self) -> None:
        self._changed.set()
        for key in self._mgr.tracker.tracked(self._name):
            self._mgr.tracker.changed(key)
