"""Posts to one receiver, in order and in the background, so that nothing waits for it."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import aiohttp

from sealane.base.backoff import backoff
from sealane.base.clock import Clock

log = logging.getLogger(__name__)

T = TypeVar("T")

BACKLOG = 1024
_SECONDS = 10
_LONGEST_PAUSE = 60
_THROTTLED = 429


@dataclass(frozen=True)
class Post:
    url: str = field(repr=False)
    """It may be a secret itself, so it is never logged."""
    body: bytes
    """JSON."""
    headers: Mapping[str, str] = field(default_factory=dict)


class Outbox(Generic[T]):
    def __init__(
        self,
        what: str,
        clock: Clock,
        address: Callable[[T], Awaitable[Post | None]],
        *,
        tries: int,
        also_taken: tuple[int, ...] = (),
        count: Callable[[str], None] = lambda result: None,
    ) -> None:
        """`address` is asked before each try, as a URL may rotate. None discards the item."""
        self._what, self._clock, self._address = what, clock, address
        self._tries, self._also_taken, self._count = tries, also_taken, count
        self._backlog: asyncio.Queue[T] = asyncio.Queue(BACKLOG)
        self._failing = self._warned = False

    def put(self, item: T) -> None:
        """When the backlog is full the oldest goes, since later news replaces it."""
        if self._backlog.full():
            self._backlog.get_nowait()
            self._backlog.task_done()
            self._dropped("too many are waiting")
        self._backlog.put_nowait(item)

    async def run(self) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_SECONDS)) as session:
            while True:
                await self._deliver(session, await self._backlog.get())
                self._backlog.task_done()

    async def flush(self, seconds: float) -> None:
        """Does not wait for a receiver that is known to be down."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._backlog.join(), 0 if self._failing else seconds)

    async def _deliver(self, session: aiohttp.ClientSession, item: T) -> None:
        for attempt in range(1, self._tries + 1):
            if not (post := await self._address(item)):
                return
            status, why, pause = await _send(session, post)
            if 200 <= status < 300 or status in self._also_taken:
                self._failing = self._warned = False
                self._count("sent")
                return
            self._failing = status in (0, _THROTTLED) or status >= 500
            if not self._failing or attempt == self._tries:
                self._dropped(why)
                return
            await self._clock.sleep(min(pause or backoff(attempt, first=1), _LONGEST_PAUSE))

    def _dropped(self, why: str) -> None:
        """Warns once for each outage."""
        self._count("dropped")
        level, self._warned = logging.DEBUG if self._warned else logging.WARNING, True
        log.log(level, "dropping %s: %s", self._what, why)


async def _send(session: aiohttp.ClientSession, post: Post) -> tuple[int, str, int]:
    """The status or 0, the same in words, and the seconds that the receiver asks us to wait."""
    headers = {"Content-Type": "application/json", **post.headers}
    try:
        async with session.post(
            post.url, data=post.body, headers=headers, allow_redirects=False
        ) as response:
            asked = response.headers.get("Retry-After", "")[:6]
            pause = int(asked) if asked.isdecimal() else 0
            return response.status, f"it answered {response.status}", pause
    except (aiohttp.ClientError, OSError, ValueError) as error:
        # Not its text, which may quote the URL.
        return 0, f"it cannot be reached ({type(error).__name__})", 0
