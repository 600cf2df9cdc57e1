"""A queue that serves namespaces in turn, so that no tenant's objects hold up another's."""

import asyncio
from collections import deque

from sealane.base.key import Key


class FairQueue:
    def __init__(self) -> None:
        self._lines: dict[str, deque[Key]] = {}
        self._filled = asyncio.Event()

    def put(self, key: Key) -> None:
        self._lines.setdefault(key.namespace, deque()).append(key)
        self._filled.set()

    async def get(self) -> Key:
        while not self._lines:
            self._filled.clear()
            await self._filled.wait()
        namespace = next(iter(self._lines))
        line = self._lines.pop(namespace)
        key = line.popleft()
        if line:
            self._lines[namespace] = line
        return key
