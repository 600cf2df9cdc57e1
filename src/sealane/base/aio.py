"""Helpers for asyncio tasks and threads."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


@dataclass
class _Call(Generic[V]):
    task: asyncio.Task[V]
    waiters: int = 0


class SingleFlight(Generic[K, V]):
    """Shares one task among concurrent callers with one key. The last to leave cancels it."""

    def __init__(self) -> None:
        self._calls: dict[K, _Call[V]] = {}

    async def join(self, key: K, work: Callable[[], Coroutine[Any, Any, V]]) -> V:
        call = self._calls.get(key)
        if call is None or call.task.done():
            call = self._calls[key] = _Call(asyncio.create_task(work()))
        call.waiters += 1
        try:
            return await asyncio.shield(call.task)
        finally:
            call.waiters -= 1
            if not call.waiters:
                if self._calls.get(key) is call:
                    del self._calls[key]
                if call.task.cancel():
                    await asyncio.gather(call.task, return_exceptions=True)


async def in_thread(function: Callable[..., V], *arguments: object) -> V:
    """Like `asyncio.to_thread`, but a cancelled caller keeps its locks until the work has ended."""
    future = asyncio.get_running_loop().run_in_executor(None, function, *arguments)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        with contextlib.suppress(Exception):
            await asyncio.shield(future)
        raise


async def gather_or_cancel(*steps: Coroutine[Any, Any, V]) -> list[V]:
    """Runs steps concurrently. The first failure cancels the others, and is raised unwrapped."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(step) for step in steps]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]
