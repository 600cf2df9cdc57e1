"""Decides which objects may run now: up to a limit, one for each target, fairly by namespace."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterator

from sealane.base.key import Key

_STATUS_DELAY, _STATUS_DELAY_EACH = 10.0, 0.1


class WorkerPool:
    """A free worker goes to the namespace that has the fewest, and there to the first in the queue.

    A `lock` names the target of a run. Two runs with the same lock never overlap.
    """

    def __init__(
        self, limit: int | None, enqueue: Callable[[Key], None], per_namespace: int | None = None
    ) -> None:
        self._limit, self._enqueue, self._per_namespace = limit, enqueue, per_namespace
        self._running: dict[Key, str] = {}
        self._without_worker: set[Key] = set()
        """The runs that hold only their lock."""
        self._queues: dict[str, dict[Key, str]] = {}
        self._last_served: dict[str, int] = {}
        """Breaks ties between namespaces, round-robin."""
        self._counter = itertools.count()
        self._notified: set[Key] = set()

    def __len__(self) -> int:
        return len(self._running) - len(self._without_worker)

    @property
    def waiting(self) -> int:
        return sum(map(len, self._queues.values()))

    @property
    def status_delay(self) -> float:
        """How long a newly queued object waits before its status says that it is queued.

        The delay grows with the queue, so that a long but fast queue costs no status writes.
        """
        return _STATUS_DELAY + _STATUS_DELAY_EACH * (self.waiting - 1)

    def acquire(self, key: Key, lock: str, *, urgent: bool = False) -> bool:
        """Take a worker, or join the queue and be enqueued when one is free.

        An urgent object does not wait for a worker, but still waits for the lock.
        """
        if self._running.get(key) == lock:
            return True  # A run keeps the worker of its plan, so that the plan stays fresh.
        self._end(key)
        if key.namespace not in self._queues:
            self._queues[key.namespace], self._last_served[key.namespace] = {}, next(self._counter)
        self._queues[key.namespace][key] = lock
        self._notified.discard(key)
        if acquired := (urgent and not self.lock_holder(lock)) or key in self._next_to_serve():
            self.force_acquire(key, lock)
        self._notify()
        return acquired

    def force_acquire(self, key: Key, lock: str) -> None:
        """Count a run that is already under way, even beyond the limit."""
        self._dequeue(key)
        self._running[key] = lock
        if key.namespace in self._last_served:
            self._last_served[key.namespace] = next(self._counter)

    def lock_holder(self, lock: str) -> Key | None:
        return next((key for key, held in self._running.items() if held and held == lock), None)

    def release(self, key: Key) -> None:
        """Give up a worker, or a place in the queue."""
        if key in self._running or key in self._queues.get(key.namespace, ()):
            self._end(key)
            self._dequeue(key)
            self._notify()

    def keep_only_lock(self, key: Key) -> None:
        """Give up the worker of a run that goes on."""
        if key in self._running:
            self._without_worker.add(key)
            self._notify()

    def _end(self, key: Key) -> None:
        self._running.pop(key, None)
        self._without_worker.discard(key)

    def _dequeue(self, key: Key) -> None:
        self._notified.discard(key)
        queue = self._queues.get(key.namespace, {})
        if queue.pop(key, None) is not None and not queue:
            del self._queues[key.namespace], self._last_served[key.namespace]

    def _notify(self) -> None:
        for key in [each for each in self._next_to_serve() if each not in self._notified]:
            self._notified.add(key)
            self._enqueue(key)

    def _next_to_serve(self) -> Iterator[Key]:
        """Yield the queued objects that the free workers would go to."""
        free = self.waiting if self._limit is None else self._limit - len(self)
        if free <= 0 or not self._queues:
            return
        locked = set(self._running.values())
        held = Counter(key.namespace for key in self._running.keys() - self._without_worker)
        queues = {namespace: iter(queue.items()) for namespace, queue in self._queues.items()}
        order = [(held[namespace], self._last_served[namespace], namespace) for namespace in queues]
        heapq.heapify(order)
        while free and order:
            count, served, namespace = heapq.heappop(order)
            if self._per_namespace and count >= self._per_namespace:
                return
            for key, lock in queues[namespace]:
                if not lock or lock not in locked:
                    locked.add(lock)
                    free -= 1
                    heapq.heappush(order, (count + 1, served, namespace))
                    yield key
                    break
