"""An HTTP server that limits connections and memory before a request's signature is checked.

Refusing new connections when full would let an attacker lock out a real sender. So the server
drops the oldest connection, or the one with the largest body. A real push is quick and small.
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
    """The time allowed from connecting to the response."""
    per_second: float = 20
    burst: int = 200
    """Both count only verified requests."""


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
        # Otherwise aiohttp would log the content of each malformed request.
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
        self._open: dict[Any, _Connection] = {}
        self._buffered = 0

    def connection_made(self, handler: Any, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        if len(self._open) >= self._limits.connections:
            self._drop(next(iter(self._open)))
        timer = asyncio.get_running_loop().call_later(self._limits.seconds, self._drop, handler)
        self._open[handler] = _Connection(transport, timer)

    def connection_lost(self, handler: Any, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._release(handler)

    async def read(self, request: web.BaseRequest) -> bytes | None:
        """Return the body, or None if it is too large."""
        limits = self._limits
        if (request.content_length or 0) > limits.body:
            return None
        async for chunk in request.content.iter_any():
            connection = self._open.get(request.protocol)
            if not connection or len(connection.body) + len(chunk) > limits.body:
                return None
            connection.body += chunk
            self._buffered += len(chunk)
            while self._buffered > limits.all_bodies:
                self._drop(max(self._open, key=lambda each: len(self._open[each].body)))
        connection = self._open.get(request.protocol)
        return bytes(connection.body) if connection else None

    def _drop(self, handler: Any) -> None:
        if connection := self._release(handler):
            connection.transport.abort()
            self._on_drop()

    def _release(self, handler: Any) -> _Connection | None:
        if connection := self._open.pop(handler, None):
            connection.deadline.cancel()
            self._buffered -= len(connection.body)
            connection.body.clear()
        return connection
