"""A clock that runs at the real pace, and that a test can push ahead."""

import asyncio
from datetime import timedelta

from sealane.base.clock import Clock


class _Timer:
    def __init__(self, clock, due, callback):
        self._clock, self._due, self._callback, self._handle = clock, due, callback, None
        self.schedule()

    def schedule(self):
        self.cancel()
        self._clock.timers.add(self)
        delay = self._due - self._clock.monotonic()
        self._handle = asyncio.get_running_loop().call_later(delay, self._fire)

    def cancel(self):
        self._clock.timers.discard(self)
        if self._handle:
            self._handle.cancel()

    def _fire(self):
        self.cancel()
        self._callback()


class SkippingClock(Clock):
    def __init__(self):
        self.skipped, self.timers = 0.0, set()
        self.is_early = lambda: False

    def now(self):
        return super().now() + timedelta(seconds=self.skipped)

    def monotonic(self):
        return super().monotonic() + self.skipped

    def call_later(self, seconds, callback):
        return _Timer(self, self.monotonic() + seconds, callback)

    async def skip(self, seconds):
        """Returns once the timers that fell due have fired.

        A pass sets its timer after its status shows, so one under way gets a second to end.
        """
        for _ in range(200):
            if not self.is_early():
                break
            await asyncio.sleep(0.005)
        self.skipped += seconds
        for timer in list(self.timers):
            timer.schedule()
        await asyncio.sleep(0.01)
