"""A token bucket. It ignores the injected Clock, because the server that it protects does too."""

import asyncio
import random
import time


class RateLimit:
    def __init__(self, per_second: float, burst: int) -> None:
        self._max_rate, self._rate, self._burst = per_second, per_second, burst
        self._tokens, self._filled = float(burst), time.monotonic()

    async def wait(self) -> None:
        """Takes a token, waiting for one if need be. Jitter keeps waiters from waking together."""
        self._fill()
        self._tokens -= 1
        if self._tokens < 0:
            await asyncio.sleep((random.random() - self._tokens) / self._rate)

    def take(self) -> bool:
        """Takes a token if one is available now, and returns whether it did."""
        self._fill()
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    def slow_down(self) -> None:
        """Lowers the rate after the server has throttled us. It recovers within 20 seconds."""
        self._rate = max(self._rate * 0.7, self._max_rate / 5)
        self._tokens = min(self._tokens, 0)

    def _fill(self) -> None:
        now = time.monotonic()
        elapsed, self._filled = now - self._filled, now
        self._rate = min(self._max_rate, self._rate + elapsed * self._max_rate / 20)
        self._tokens = min(self._burst, self._tokens + elapsed * self._rate)
