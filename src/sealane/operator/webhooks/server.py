"""An HTTP server for callers who are strangers until their whole request has been read.

Turning newcomers away when full would let strangers lock a real sender out. So room is made by
dropping whoever has stayed longest, or sent most. A real push is quick and small.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web


@dataclass(frozen=True)
class Limits:
    body: int = 25 * 2**20
    """The most that GitHub sends."""
    all_bodies: int = 64 * 2**20
    connections: int = 256
    seconds: float = 10
    """From connecting to the answer."""
    per_second: float = 20
    burst: int = 200
    """Both count verified requests alone."""


@dataclass
class _Connection:
    transport: asyncio.Transport
    deadline: asyncio.TimerHandle
    body: bytearray = field(default_factory=bytearray)


class BoundedServer(web.Server):
    def __init__(
        self,
        handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]],
        limits: Limits,
        on_drop: Callable[[], None],
    ) -> None:
        # aiohttp logs each malformed request, and quotes it.
        silent = logging.Logger(__name__, logging.CRITICAL)
        super().__init__(
            handler,
            handler_cancellation=True,
            access_log=None,
            logger=silent,
            auto_decompress=False,
            max_headers=64,
            max_field_size=4096,
        )
        self._limits, self._on_drop = limits, on_drop
        self._visits: dict[Any, _Connection] = {}
        self._held = 0

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if len(self._visits) >= self._limits.connections:
            self._drop(next(iter(self._visits)))
        timer = asyncio.get_running_loop().call_later(self._limits.seconds, self._drop, handler)
        self._visits[handler] = _Connection(transport, timer)

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._release(handler)

    async def read(self, request: web.BaseRequest) -> bytes | None:
        """The body, or None if it is too large."""
        limits = self._limits
        if (request.content_length or 0) > limits.body:
            return None
        async for chunk in request.content.iter_any():
            visit = self._visits.get(request.protocol)
            if not visit or len(visit.body) + len(chunk) > limits.body:
                return None
            visit.body += chunk
            self._held += len(chunk)
            while self._held > limits.all_bodies:
                self._drop(max(self._visits, key=lambda each: len(self._visits[each].body)))
        visit = self._visits.get(request.protocol)
        return bytes(visit.body) if visit else None

    def _drop(self, handler: Any) -> None:
        if visit := self._release(handler):
            visit.transport.abort()
            self._on_drop()

    def _release(self, handler: Any) -> _Connection | None:
        if visit := self._visits.pop(handler, None):
            visit.deadline.cancel()
            self._held -= len(visit.body)
            visit.body.clear()
        return visit
