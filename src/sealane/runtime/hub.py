"""The cluster that holds our objects, and everything that controllers share about it."""

import asyncio
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any

from sealane.api.model import Json
from sealane.base.clock import Clock
from sealane.base.metrics import Metrics
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.resources import Key, Resource
from sealane.runtime.events import Recorder
from sealane.runtime.informer import Change, Informer
from sealane.runtime.queue import Reconcile, WorkQueue
from sealane.runtime.tracker import Tracker
from sealane.runtime.values import Values

_WAKING_METADATA = ("generation", "annotations", "labels", "deletionTimestamp")


class Hub:
    def __init__(self, client: KubeClient, clock: Clock, namespaces: Sequence[str] = ()) -> None:
        self.client, self.clock = client, clock
        self.namespaces = namespaces
        """Those that are watched. None means all."""
        self.discovery = Discovery(client)
        self.metrics = Metrics()
        self.events = Recorder(client, clock)
        self.tracker = Tracker(self.wake)
        self.values = Values(client, self.tracker, namespaces, self.spawn)
        self.informers: dict[str, Informer] = {}
        self._queues: dict[str, WorkQueue] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._crash: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Starts a task that ends with `run`. If it raises, so does `run`."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_ended)
        return task

    async def run(self) -> None:
        """Owns every task until it is cancelled."""
        self.spawn(self.events.run())
        try:
            await self._crash
        finally:
            while self._tasks:
                for task in self._tasks:
                    task.cancel()
                await asyncio.wait(self._tasks)

    def watch(self, resource: Resource) -> Informer:
        """Starts caching one of our kinds. A change wakes whoever tracks the object."""
        informer = Informer(self.client, resource, self.namespaces)
        informer.listeners.append(lambda change: self.tracker.changed(change.key))
        self.informers[resource.kind] = informer
        self.spawn(informer.run())
        return informer

    def control(self, kind: str, reconcile: Reconcile, name: str) -> None:
        """Gives each object of a watched kind a pass now, and again whenever it changes."""
        queue = self._queues[kind] = WorkQueue(
            reconcile, self.clock, lambda result: self.metrics.passes.labels(name, result).inc()
        )

        def on_change(change: Change) -> None:
            if not _only_our_write(change):
                queue.wake(change.key)

        informer = self.informers[kind]
        informer.listeners.append(on_change)
        for key in informer.objects:
            queue.wake(key)
        self.spawn(queue.run())

    def get(self, key: Key) -> Json | None:
        informer = self.informers.get(key.kind)
        return informer.objects.get(key) if informer else None

    def all(self, kind: str) -> Mapping[Key, Json]:
        informer = self.informers.get(kind)
        return informer.objects if informer else {}

    def wake(self, key: Key) -> None:
        if queue := self._queues.get(key.kind):
            queue.wake(key)

    async def quiet(self, key: Key) -> None:
        if queue := self._queues.get(key.kind):
            await queue.quiet(key)

    @property
    def idle(self) -> bool:
        return all(queue.idle for queue in self._queues.values())

    def _task_ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._crash.done():
            self._crash.set_exception(error)


def _only_our_write(change: Change) -> bool:
    if not (change.own and change.old and change.new):
        return False
    old, new = change.old["metadata"], change.new["metadata"]
    return all(old.get(name) == new.get(name) for name in _WAKING_METADATA)
