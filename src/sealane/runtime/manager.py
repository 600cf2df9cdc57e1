"""The cluster that holds our objects, and everything that controllers share about it."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

from sealane.api.model import Json
from sealane.base.clock import Clock
from sealane.base.metrics import Metrics
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.resources import Key, Resource, key_of
from sealane.runtime.events import Recorder
from sealane.runtime.informer import Informer, WatchEvent
from sealane.runtime.lease import LeadershipLost
from sealane.runtime.queue import Reconcile, WorkQueue
from sealane.runtime.secret_cache import SecretCache
from sealane.runtime.selectors import Selector
from sealane.runtime.tracker import Tracker

_WAKING_METADATA = ("generation", "annotations", "labels", "deletionTimestamp")
_LAST_WRITES_SECONDS = 2
_FLUX_SHARD = "sharding.fluxcd.io/key"


class Manager:
    def __init__(
        self,
        client: KubeClient,
        clock: Clock,
        namespaces: Sequence[str] = (),
        selector: Selector | None = None,
        check_lead: Callable[[], None] | None = None,
    ) -> None:
        self.clock, self._selector = clock, selector or Selector()
        self.check_lead = check_lead or (lambda: None)
        """Raises LeadershipLost once another operator may be acting."""
        self.client = client.view(before_write=check_lead) if check_lead else client
        self.unguarded_client = client
        """For the one write that is left to a deposed leader: how its own run has ended."""
        self.runs_here: dict[str, Key] = {}
        """By id, the runs of this process whose results are yet to be saved."""
        self.last_writes: set[asyncio.Task[Any]] = set()
        """Those that nothing waits for, but that get a moment to finish when the operator stops."""
        self.namespaces = namespaces
        """Those that are watched. None means all."""
        self.discovery = Discovery(client)
        self.metrics = Metrics()
        self.events = Recorder(client, clock)
        self.tracker = Tracker(self.wake)
        self.values = SecretCache(client, self.tracker, namespaces, self.spawn)
        self.informers: dict[str, Informer] = {}
        self.failing: dict[Key, tuple[int, Exception]] = {}
        """Objects whose status may be stale: how many passes in a row have raised, and why."""
        self.bypass_cache: set[Key] = set()
        """Objects whose present pass must not rely on what it polled earlier."""
        self._doubted: set[Key] = set()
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
            if self.last_writes:
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.wait(self.last_writes, timeout=_LAST_WRITES_SECONDS)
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

    def control(
        self,
        kind: str,
        reconcile: Reconcile,
        name: str,
        holds: Callable[[Key], bool] = lambda key: False,
    ) -> None:
        """Gives each object of a watched kind a pass now, and again whenever it changes.

        One that is not selected gets passes only while the controller `holds` something of it.
        """
        queue = self._queues[kind] = WorkQueue(
            partial(self._pass, reconcile, holds),
            self.clock,
            lambda result: self.metrics.passes.labels(name, result).inc(),
        )

        def on_change(change: WatchEvent) -> None:
            if not _only_our_write(change):
                queue.enqueue(change.key)

        informer = self.informers[kind]
        informer.listeners.append(on_change)
        for key in informer.objects:
            queue.enqueue(key)
        self.spawn(queue.run())

    def selects(self, obj: Json) -> bool:
        """Whether this operator is the one to act on it."""
        return self._selector.matches(obj["metadata"].get("labels") or {})

    def runs(self, obj: Json) -> bool:
        """Whether the run that it records is one of this process."""
        run = (obj.get("status") or {}).get("run") or {}
        return self.runs_here.get(run.get("id", "")) == key_of(obj)

    def shard_labels(self, obj: Json | None) -> dict[str, str]:
        """Those of its labels that put it in a shard, for an object that is to go with it."""
        labels = (obj["metadata"].get("labels") or {}) if obj else {}
        keys = {_FLUX_SHARD, *(term.key for term in self._selector.terms)}
        return {key: value for key, value in labels.items() if key in keys}

    async def shows(self, written: Json) -> None:
        await self.informers[written["kind"]].shows(written)

    def get(self, key: Key) -> Json | None:
        informer = self.informers.get(key.kind)
        return informer.objects.get(key) if informer else None

    def all(self, kind: str) -> Mapping[Key, Json]:
        informer = self.informers.get(kind)
        return informer.objects if informer else {}

    def wake(self, key: Key, *, bypass_cache: bool = False) -> None:
        if queue := self._queues.get(key.kind):
            if bypass_cache:
                self._doubted.add(key)
            queue.enqueue(key)

    async def quiet(self, key: Key) -> None:
        if queue := self._queues.get(key.kind):
            await queue.wait_idle(key)

    async def force_refresh(self, key: Key) -> bool:
        """Gives it a pass that asks afresh. False if its status may still be the old one."""
        self.wake(key, bypass_cache=True)
        await self.quiet(key)
        return key not in self.failing and key not in self._doubted

    def keep_doubt(self, key: Key) -> None:
        """For a pass that was to ask afresh and got no answer. The next one must ask again."""
        if key in self.bypass_cache:
            self._doubted.add(key)

    @property
    def idle(self) -> bool:
        return all(queue.idle for queue in self._queues.values())

    async def _pass(
        self, reconcile: Reconcile, holds: Callable[[Key], bool], key: Key
    ) -> float | None:
        obj, began = self.get(key), self.clock.monotonic()
        failures, _ = self.failing.pop(key, (0, None))
        if key in self._doubted:
            self._doubted.remove(key)
            self.bypass_cache.add(key)
        try:
            if not (obj and self.runs(obj)):
                self.check_lead()
            if obj is None or self.selects(obj) or holds(key):
                return await reconcile(key)
            self.tracker.keep_only(key, set())
            return None
        except LeadershipLost:
            return None
        except Exception as error:
            self.failing[key] = (failures + 1, error)
            raise
        finally:
            self.bypass_cache.discard(key)
            self._time(key, self.clock.monotonic() - began)

    def _time(self, key: Key, seconds: float) -> None:
        obj = self.get(key)
        if obj and self.selects(obj) and "conditions" in (obj.get("status") or {}):
            self.metrics.pass_seconds.observe(key, seconds)
        else:
            self.metrics.pass_seconds.remove(key)

    def _task_ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._crash.done():
            self._crash.set_exception(error)


def _only_our_write(change: WatchEvent) -> bool:
    if not (change.own and change.old and change.new):
        return False
    old, new = change.old["metadata"], change.new["metadata"]
    return all(old.get(name) == new.get(name) for name in _WAKING_METADATA)
