"""Minds the operator's process as a kubelet would, and samples what it shows to the machine."""

import asyncio
import contextlib
import os
import time
from collections.abc import Coroutine
from pathlib import Path

import aiohttp

from chaos.journal import Journal
from chaos.scene import Scene
from chaos.victim import HEALTH, METRICS
from chaos.witness import Witness
from sealane.base.process import read_tail


class Minder:
    def __init__(self, scene: Scene, witness: Witness, journal: Journal) -> None:
        self._scene, self._witness, self._journal = scene, witness, journal
        self._operator = scene.operator
        self.command_lines: set[str] = set()
        self.scrapes = 0

    def watches(self) -> list[Coroutine[None, None, None]]:
        return [self._keep_alive(), self._sample_children(), self._scrape()]

    async def _keep_alive(self) -> None:
        operator = self._operator
        while True:
            if operator.running:
                # Not the pages of libraries, which the kernel drops and reads again as it likes.
                sizes = Path(f"/proc/{operator.pid}/statm").read_text().split()
                pages = int(sizes[1]) - int(sizes[2])
                operator.memory.append((time.time(), pages * os.sysconf("SC_PAGESIZE")))
            elif not operator.doomed:
                if operator.was_ready or self._scene.hub_returned < operator.born:
                    self._journal.fail("crashes", f"it ended: {read_tail(operator.log, 3000)}")
                self._journal.note("the operator ended unasked, and is started again")
                operator.start()
            await asyncio.sleep(1)

    async def _sample_children(self) -> None:
        while True:
            for line in {*self._operator.children().values()} - self.command_lines:
                self.command_lines.add(line)
                self._witness.search("a command line", line)
            await asyncio.sleep(0.1)

    async def _scrape(self) -> None:
        operator = self._operator
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as http:
            while True:
                with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                    pid = operator.pid
                    async with http.get(f"http://{HEALTH}/readyz") as reply:
                        operator.was_ready |= reply.ok and pid == operator.pid
                    async with http.get(f"http://{METRICS}/metrics") as reply:
                        self._witness.search("the metrics", await reply.text())
                        self.scrapes += reply.ok
                await asyncio.sleep(5)
