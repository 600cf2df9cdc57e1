"""Posts events to Flux's notification-controller, in the background: no pass waits for it."""

import asyncio
import contextlib
import logging
import socket

import aiohttp

from sealane.api.model import Json
from sealane.base.backoff import backoff
from sealane.base.clock import Clock, timestamp
from sealane.runtime.events import Event, reference_to

log = logging.getLogger(__name__)

BACKLOG = 1024
TRIES = 4
_LONGEST_MESSAGE = 39_000
_SECONDS = 10
_FOR_ALERTS = "event.toolkit.fluxcd.io/"
_DUPLICATE = 429


class Notifier:
    def __init__(self, url: str, clock: Clock) -> None:
        self._url, self._clock = url, clock
        self._instance = socket.gethostname()
        self._backlog: asyncio.Queue[Json] = asyncio.Queue(BACKLOG)
        self._failing = self._warned = False

    def notify(self, obj: Json, event: Event) -> None:
        """When the backlog is full the oldest goes, since later news replaces it."""
        if self._backlog.full():
            self._backlog.get_nowait()
            self._backlog.task_done()
            self._dropped("too many are waiting")
        self._backlog.put_nowait(self._body(obj, event))

    async def run(self) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_SECONDS)) as session:
            while True:
                await self._deliver(session, await self._backlog.get())
                self._backlog.task_done()

    async def flush(self, seconds: float) -> None:
        """Does not wait for a receiver that is known to be down."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._backlog.join(), 0 if self._failing else seconds)

    async def _deliver(self, session: aiohttp.ClientSession, body: Json) -> None:
        for attempt in range(1, TRIES + 1):
            try:
                async with session.post(self._url, json=body, allow_redirects=False) as response:
                    status, why = response.status, f"it answered {response.status}"
            except (aiohttp.ClientError, OSError) as error:
                # Not its text, which may quote a URL that holds a password.
                status, why = 0, f"it cannot be reached ({type(error).__name__})"
            self._failing = status == 0 or status >= 500
            if 200 <= status < 300 or status == _DUPLICATE:
                self._warned = False
                return
            if not self._failing or attempt == TRIES:
                self._dropped(why)
                return
            await self._clock.sleep(backoff(attempt, first=1))

    def _dropped(self, why: str) -> None:
        """Warns once for each outage."""
        level, self._warned = logging.DEBUG if self._warned else logging.WARNING, True
        log.log(level, "dropping events for --events-addr: %s", why)

    def _body(self, obj: Json, event: Event) -> Json:
        notes = obj["metadata"].get("annotations") or {}
        copied = {name: value for name, value in notes.items() if name.startswith(_FOR_ALERTS)}
        return {
            "involvedObject": reference_to(obj),
            "severity": "error" if event.warning else "info",
            "timestamp": timestamp(self._clock.now()),
            "message": event.message[:_LONGEST_MESSAGE],
            "reason": event.reason,
            "metadata": {**copied, **event.annotations},
            "reportingController": event.source,
            "reportingInstance": self._instance,
        }
