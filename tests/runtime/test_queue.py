"""The work queue: one pass per object, timers, and back-off."""

import asyncio

import pytest

from sealane.base.errors import TransientError
from sealane.base.key import Key
from sealane.runtime.queue import WorkQueue
from tests.support.api_proxy import running
from tests.support.clock import SkippingClock
from tests.support.waiting import until

A, B = Key("Stack", "ns", "a"), Key("Stack", "ns", "b")


class ManualClock(SkippingClock):
    """Notes each delay. Real time is kept out of reach, so only `ring` fires a timer."""

    def __init__(self):
        super().__init__()
        self.delays = []

    def call_later(self, seconds, callback):
        self.delays.append(seconds)
        return super().call_later(1e6, callback)

    async def ring(self):
        await self.skip(1e6)


class Work:
    """`steps` says how each pass ends: with a delay, an error, or what a future gives."""

    def __init__(self):
        self.clock, self.passes, self.results, self.steps = ManualClock(), [], [], []
        self.queue = WorkQueue(self._reconcile, self.clock, self.results.append)

    async def _reconcile(self, key):
        self.passes.append(key)
        step = self.steps.pop(0) if self.steps else None
        if isinstance(step, Exception):
            raise step
        return await step if isinstance(step, asyncio.Future) else step

    async def wake(self, key):
        self.queue.enqueue(key)
        await asyncio.wait_for(self.queue.wait_idle(key), 10)

    async def ring(self):
        await self.clock.ring()
        await until(lambda: self.queue.idle)


@pytest.fixture
async def work():
    work = Work()
    async with running(work.queue.run()):
        yield work


async def test_wakings_during_a_pass_make_one_more_and_never_overlap(work):
    work.steps = [slow := asyncio.Future()]
    work.queue.enqueue(A)
    await until(lambda: work.passes)
    for _ in range(5):
        work.queue.enqueue(A)
    await work.wake(B)
    assert work.passes == [A, B]
    slow.set_result(None)
    await work.queue.wait_idle(A)
    assert work.passes == [A, B, A]
    assert work.queue.idle


async def test_a_pass_replaces_the_timer_of_the_one_before(work):
    work.steps = [60, 30, 10, None]
    await work.wake(A)
    await work.ring()
    await work.wake(A)
    assert (work.clock.delays, len(work.clock.timers)) == ([60, 30, 10], 1)
    await work.wake(A)
    await work.ring()
    assert work.results == ["requeue_after"] * 3 + ["success"]


async def test_failures_back_off_to_five_minutes_and_a_success_forgets_them(work, monkeypatch):
    monkeypatch.setattr("sealane.runtime.queue._FAILURE_PAUSE", 0)
    work.steps = [*[TransientError("down")] * 12, None, KeyError("a fault")]
    await work.wake(A)
    for _ in range(12):
        await work.ring()
    await work.wake(A)
    ceilings = [0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 0.5]
    for delay, ceiling in zip(work.clock.delays, ceilings, strict=True):
        assert 0.75 * ceiling <= delay <= ceiling
    assert work.results == ["error"] * 12 + ["success", "error"]


async def test_a_failing_pass_that_is_woken_again_and_again_does_not_spin(work, monkeypatch):
    monkeypatch.setattr("sealane.runtime.queue._FAILURE_PAUSE", 1000)
    monkeypatch.setattr("sealane.runtime.queue._SLOT_SECONDS", 1000)
    work.steps = [TransientError("down")] * 50
    for _ in range(200):
        work.queue.enqueue(A)
        await asyncio.sleep(0)
    assert work.passes == [A, A]


async def test_a_pass_whose_wait_was_cancelled_is_tried_again(work):
    work.steps = [shared := asyncio.Future()]
    shared.cancel()
    await work.wake(A)
    await work.ring()
    assert work.results == ["error", "success"]


async def test_slow_passes_do_not_hold_up_the_others(work, monkeypatch):
    monkeypatch.setattr("sealane.runtime.queue._SLOT_SECONDS", 0.01)
    work.steps = [asyncio.Future() for _ in range(100)]
    for number in range(100):
        work.queue.enqueue(Key("Stack", "ns", str(number)))
    await work.wake(A)
    assert work.results == ["success"]


async def test_stopping_cancels_passes_and_timers():
    work = Work()
    work.steps = [60, slow := asyncio.Future()]
    async with running(work.queue.run()):
        await work.wake(A)
        work.queue.enqueue(B)
        await until(lambda: B in work.passes)
    assert slow.cancelled()
    assert (work.clock.timers, work.results) == (set(), ["requeue_after"])
