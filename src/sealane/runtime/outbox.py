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
from sealane.base.http import client_session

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
        also_accepted: tuple[int, ...] = (),
        count: Callable[[str], None] = lambda result: None,
    ) -> None:
        """`address` is called before each try, since a URL may rotate. None discards the item."""
        self._what, self._clock, self._address = what, clock, address
        self._tries, self._also_accepted, self._count = tries, also_accepted, count
        self._backlog: asyncio.Queue[T] = asyncio.Queue(BACKLOG)
        self._failing = self._warned = False

    def put(self, item: T) -> None:
        """Add an item. A full backlog drops its oldest, which later items supersede."""
        if self._backlog.full():
            self._backlog.get_nowait()
            self._backlog.task_done()
            self._dropped("too many are waiting")
        self._backlog.put_nowait(item)

    async def run(self) -> None:
        async with client_session(
            timeout=aiohttp.ClientTimeout(_SECONDS), proxy_env=None
        ) as session:
            while True:
                await self._deliver(session, await self._backlog.get())
                self._backlog.task_done()

    async def flush(self, seconds: float) -> None:
        """Wait for the backlog to be sent, unless the receiver is known to be down."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._backlog.join(), 0 if self._failing else seconds)

    async def _deliver(self, session: aiohttp.ClientSession, item: T) -> None:
        for attempt in range(1, self._tries + 1):
            if not (post := await self._address(item)):
                return
            status, why, pause = await _send(session, post)
            if 200 <= status < 300 or status in self._also_accepted:
                self._failing = self._warned = False
                self._count("sent")
                return
            self._failing = status in (0, _THROTTLED) or status >= 500
            if not self._failing or attempt == self._tries:
                self._dropped(why)
                return
            await self._clock.sleep(min(pause or backoff(attempt, first=1), _LONGEST_PAUSE))

    def _dropped(self, why: str) -> None:
        """Count a dropped item, and warn once for each outage."""
        self._count("dropped")
        level, self._warned = logging.DEBUG if self._warned else logging.WARNING, True
        log.log(level, "dropping %s: %s", self._what, why)


async def _send(session: aiohttp.ClientSession, post: Post) -> tuple[int, str, int]:
    """Return the HTTP status (0 for none), a description, and the seconds of Retry-After."""
    headers = {"Content-Type": "application/json", **post.headers}
    try:
        async with session.post(
            post.url, data=post.body, headers=headers, allow_redirects=False
        ) as response:
            asked = response.headers.get("Retry-After", "")[:6]
            pause = int(asked) if asked.isdecimal() else 0
            return response.status, f"it answered {response.status}", pause
    except (aiohttp.ClientError, OSError, ValueError) as error:
        # Name only the error's type, because its text may quote the URL.
        return 0, f"it cannot be reached ({type(error).__name__})", 0
