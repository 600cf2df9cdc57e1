"""The Manager gives every controller the same client, caches and queues for the hub cluster."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from sealane.api.kinds import Kind
from sealane.base.clock import Clock
from sealane.base.key import Key
from sealane.base.metrics import Metrics
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.resources import Resource
from sealane.runtime.events import EventRecorder
from sealane.runtime.informer import Informer, ObjectCache, WatchEvent
from sealane.runtime.lease import LeaderFence, LeadershipLost
from sealane.runtime.queue import Reconcile, WorkQueue, WorkQueues
from sealane.runtime.secret_cache import SecretCache
from sealane.runtime.selectors import Selector, Shard
from sealane.runtime.tasks import TaskOwner
from sealane.runtime.tracker import ReadTracker

_TRIGGERING_METADATA = ("generation", "annotations", "labels", "deletionTimestamp")


class Manager:
    def __init__(
        self,
        client: KubeClient,
        clock: Clock,
        namespaces: Sequence[str] = (),
        selector: Selector | None = None,
        check_leader: Callable[[], None] | None = None,
        kinds: Sequence[Kind] = (),
    ) -> None:
        self.clock = clock
        self.client = client.view(before_write=check_leader) if check_leader else client
        self.namespaces = namespaces
        """The watched namespaces. Empty means all."""
        self.tasks, self.cache, self.queues = TaskOwner(), ObjectCache(kinds), WorkQueues()
        self.fence, self.shard = LeaderFence(client, check_leader), Shard(selector or Selector())
        self.discovery, self.metrics = Discovery(client), Metrics()
        self.events = EventRecorder(client, clock)
        self.tracker = ReadTracker(self.queues.enqueue)
        self.secret_cache = SecretCache(client, self.tracker, namespaces, self.tasks.spawn)

    async def run(self) -> None:
        """Run every background task until cancelled."""
        self.tasks.spawn(self.events.run())
        await self.tasks.run()

    def watch(self, resource: Resource) -> Informer:
        """Start caching a kind. A change to an object enqueues the objects that have read it."""
        informer = Informer(self.client, resource, self.namespaces)
        informer.listeners.append(lambda event: self.tracker.changed(event.key))
        self.cache.informers[resource.kind] = informer
        self.tasks.spawn(informer.run())
        return informer

    def add_controller(
        self,
        kind: str,
        reconcile: Reconcile,
        name: str,
        has_state: Callable[[Key], bool] = lambda key: False,
    ) -> None:
        """Reconcile each object of a watched kind now, and again whenever it changes.

        An object of another shard is reconciled only while `has_state(key)` is true.
        """
        queue = self.queues.by_kind[kind] = WorkQueue(
            partial(self._reconcile, reconcile, has_state),
            self.clock,
            lambda result: self.metrics.reconciles.labels(name, result).inc(),
        )

        def on_event(event: WatchEvent) -> None:
            if not _only_our_write(event):
                queue.enqueue(event.key)

        informer = self.cache.informers[kind]
        informer.listeners.append(on_event)
        for key in informer.objects:
            queue.enqueue(key)
        self.tasks.spawn(queue.run())

    async def _reconcile(
        self, reconcile: Reconcile, has_state: Callable[[Key], bool], key: Key
    ) -> float | None:
        obj, began = self.cache.get(key), self.clock.monotonic()
        try:
            with self.queues.reconciling(key), contextlib.suppress(LeadershipLost):
                if not (obj and self.fence.owns_run(obj)):
                    self.fence.check()
                if obj is None or self.shard.selects(obj) or has_state(key):
                    return await reconcile(key)
                self.tracker.keep_only(key, set())
            return None
        finally:
            self._record_duration(key, self.clock.monotonic() - began)

    def _record_duration(self, key: Key, seconds: float) -> None:
        obj = self.cache.get(key)
        if obj and self.shard.selects(obj) and "conditions" in (obj.get("status") or {}):
            self.metrics.reconcile_seconds.observe(key, seconds)
        else:
            self.metrics.reconcile_seconds.remove(key)


def _only_our_write(event: WatchEvent) -> bool:
    if not (event.own and event.old and event.new):
        return False
    old, new = event.old["metadata"], event.new["metadata"]
    return all(old.get(name) == new.get(name) for name in _TRIGGERING_METADATA)
