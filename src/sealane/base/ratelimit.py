"""A token bucket. It runs on the real time, since the server that it spares does."""

import asyncio
import random
import time


class RateLimit:
    def __init__(self, per_second: float, burst: int) -> None:
        self._most, self._rate, self._burst = per_second, per_second, burst
        self._tokens, self._filled = float(burst), time.monotonic()

    async def wait(self) -> None:
        """Takes a turn. Those who must wait are spread out, so that they do not come in step."""
        self._fill()
        self._tokens -= 1
        if self._tokens < 0:
            await asyncio.sleep((random.random() - self._tokens) / self._rate)

    def take(self) -> bool:
        """Takes a turn if one is free now. A refusal costs nothing."""
        self._fill()
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    def slow_down(self) -> None:
        """The server has throttled us. The rate comes back within twenty seconds."""
        self._rate = max(self._rate * 0.7, self._most / 5)
        self._tokens = min(self._tokens, 0)

    def _fill(self) -> None:
        now = time.monotonic()
        elapsed, self._filled = now - self._filled, now
        self._rate = min(self._most, self._rate + elapsed * self._most / 20)
        self._tokens = min(self._burst, self._tokens + elapsed * self._rate)
