"""Work queues. An object has one reconcile at a time, and requests for another are merged."""

import asyncio
import contextlib
import itertools
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterator

from sealane.base.backoff import backoff
from sealane.base.clock import Clock, Timer
from sealane.base.errors import SealaneError
from sealane.base.key import Key

log = logging.getLogger(__name__)

Reconcile = Callable[[Key], Awaitable[float | None]]
"""Reconciles one object, and returns the seconds after which to requeue it, if at all."""

_CONCURRENT_RECONCILES = 32
# After this long a reconcile stops counting against the limit, so a slow host delays no others.
_SLOT_SECONDS = 1.0
_FAILURE_PAUSE = 0.05


class FairQueue:
    """Serves namespaces round-robin, so that one tenant's objects do not delay another's."""

    def __init__(self) -> None:
        self._queues: dict[str, deque[Key]] = {}
        self._filled = asyncio.Event()

    def put(self, key: Key) -> None:
        self._queues.setdefault(key.namespace, deque()).append(key)
        self._filled.set()

    async def get(self) -> Key:
        while not self._queues:
            self._filled.clear()
            await self._filled.wait()
        namespace = next(iter(self._queues))
        queue = self._queues.pop(namespace)
        key = queue.popleft()
        if queue:
            self._queues[namespace] = queue
        return key


class WorkQueue:
    def __init__(
        self, reconcile: Reconcile, clock: Clock, on_result: Callable[[str], None] = lambda _: None
    ) -> None:
        self._reconcile, self._clock, self._on_result = reconcile, clock, on_result
        self._ready = FairQueue()
        self._active: dict[Key, asyncio.Event] = {}
        self._dirty: set[Key] = set()
        self._timers: dict[Key, Timer] = {}
        self._failures: dict[Key, int] = {}

    @property
    def idle(self) -> bool:
        return not self._active

    @property
    def active(self) -> list[Key]:
        return list(self._active)

    def enqueue(self, key: Key) -> None:
        self._dirty.add(key)
        if key not in self._active:
            self._active[key] = asyncio.Event()
            self._ready.put(key)

    def is_active(self, key: Key) -> bool:
        return key in self._active

    async def wait_idle(self, key: Key) -> None:
        """Wait until no reconcile of this object is queued or under way."""
        if done := self._active.get(key):
            await done.wait()

    async def run(self) -> None:
        slots = asyncio.Semaphore(_CONCURRENT_RECONCILES)
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    await slots.acquire()
                    key = await self._ready.get()
                    tasks.create_task(self._with_slot(key, slots))
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _with_slot(self, key: Key, slots: asyncio.Semaphore) -> None:
        holding = True

        def release() -> None:
            nonlocal holding
            if holding:
                holding = False
                slots.release()

        timer = asyncio.get_running_loop().call_later(_SLOT_SECONDS, release)
        try:
            await self._process(key)
        finally:
            timer.cancel()
            release()

    async def _process(self, key: Key) -> None:
        self._dirty.discard(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        try:
            delay = await self._reconcile(key)
            self._failures.pop(key, None)
            self._on_result("success" if delay is None else "requeue_after")
        except (Exception, asyncio.CancelledError) as error:
            # CancelledError from awaiting another task is a failure, not our own cancellation.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            self._failures[key] = self._failures.get(key, 0) + 1
            delay = backoff(self._failures[key], first=0.5)
            self._on_result("error")
            log.error(
                "a reconcile failed: %s",
                error,
                exc_info=not isinstance(error, SealaneError),
                extra={"fields": key._asdict()},
            )
            # Sleep too, since a failed reconcile may enqueue itself and so skip the back-off.
            await asyncio.sleep(min(_FAILURE_PAUSE * (self._failures[key] - 1), _SLOT_SECONDS))
        if key in self._dirty or (delay is not None and delay <= 0):
            self._ready.put(key)
            return
        self._active.pop(key).set()
        if delay is not None:
            self._timers[key] = self._clock.call_later(delay, lambda: self.enqueue(key))


class WorkQueues:
    """The work queue of each kind, and the state of refreshes.

    A refresh is a reconcile that asks the outside world again, in place of using what it polled
    earlier. A rollout forces one before it trusts a status.
    """

    def __init__(self) -> None:
        self.by_kind: dict[str, WorkQueue] = {}
        self.failing: dict[Key, tuple[int, Exception]] = {}
        """Objects whose status may be stale: how many reconciles in a row raised, and why."""
        self._refresh_ids = itertools.count(1)
        self._refresh_pending: dict[Key, int] = {}
        self._refreshing: dict[Key, int] = {}
        self._extended: dict[Key, asyncio.Event] = {}
        """The refreshes that wait for background work. The event is set by the next reconcile."""

    @property
    def idle(self) -> bool:
        return all(queue.idle for queue in self.by_kind.values())

    def active(self) -> list[Key]:
        """Return the objects whose reconcile is queued or under way."""
        return [key for queue in self.by_kind.values() for key in queue.active]

    def enqueue(self, key: Key, *, refresh: bool = False) -> None:
        if queue := self.by_kind.get(key.kind):
            if refresh:
                self._refresh_pending[key] = next(self._refresh_ids)
            queue.enqueue(key)

    def is_active(self, key: Key) -> bool:
        """Whether a reconcile of this object is queued or under way."""
        return key.kind in self.by_kind and self.by_kind[key.kind].is_active(key)

    async def wait_idle(self, key: Key) -> None:
        if queue := self.by_kind.get(key.kind):
            await queue.wait_idle(key)

    async def force_refresh(self, key: Key) -> bool:
        """Refresh the object now. Return False if its status may still be the old one."""
        self.enqueue(key, refresh=True)
        await self.wait_idle(key)
        while reconciled := self._extended.get(key):
            await reconciled.wait()
            await self.wait_idle(key)
        return key not in self.failing and key not in self._refresh_pending

    def is_refreshing(self, key: Key) -> bool:
        return key in self._refreshing

    def refresh_id(self, key: Key) -> int:
        """Identify the request that this reconcile serves. Return 0 if it is no refresh."""
        return self._refreshing.get(key, 0)

    def extend_refresh(self, key: Key) -> None:
        """Make `force_refresh` wait for the next reconcile, which background work will cause."""
        if key in self._refreshing:
            self.keep_refresh_pending(key)
            self._extended.setdefault(key, asyncio.Event())

    def keep_refresh_pending(self, key: Key) -> None:
        """Make the next reconcile a refresh too, because this one got no answer."""
        if key in self._refreshing:
            self._refresh_pending.setdefault(key, self._refreshing[key])

    @contextlib.contextmanager
    def reconciling(self, key: Key) -> Iterator[None]:
        """Wrap one reconcile: start its pending refresh, and count it if it raises."""
        failures, _ = self.failing.pop(key, (0, None))
        if key in self._refresh_pending:
            self._refreshing[key] = self._refresh_pending.pop(key)
        if extended := self._extended.pop(key, None):
            extended.set()
        try:
            yield
        except Exception as error:
            self.failing[key] = (failures + 1, error)
            raise
        finally:
            self._refreshing.pop(key, None)
