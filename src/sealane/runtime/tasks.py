"""Owns the operator's background tasks, so that none outlives it or fails unnoticed."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any

_LAST_WRITES_SECONDS = 2


class TaskOwner:
    def __init__(self) -> None:
        self.shutdown_writes: set[asyncio.Task[Any]] = set()
        """Tasks that nothing awaits, but that get a moment to finish at shutdown."""
        self._tasks: set[asyncio.Task[Any]] = set()
        self._crash: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Start a task that ends with `run`. If the task raises, so does `run`."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def run(self) -> None:
        """Wait until cancelled or until a task raises, then cancel all the others."""
        try:
            await self._crash
        finally:
            if self.shutdown_writes:
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.wait(self.shutdown_writes, timeout=_LAST_WRITES_SECONDS)
            while self._tasks:
                for task in self._tasks:
                    task.cancel()
                await asyncio.wait(self._tasks)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._crash.done():
            self._crash.set_exception(error)
