"""Minds the replicas as a kubelet would, and samples what they show to the machine."""

import asyncio
import contextlib
import os
import time
from collections.abc import Coroutine
from pathlib import Path

import aiohttp

from chaos.journal import Journal
from chaos.scene import Scene
from chaos.victim import Victim
from chaos.witness import Witness
from sealane.base.process import read_tail


class Minder:
    def __init__(self, scene: Scene, witness: Witness, journal: Journal) -> None:
        self._scene, self._witness, self._journal = scene, witness, journal
        self._replicas = scene.replicas
        self.command_lines: set[str] = set()
        self.scrapes = self.step_downs = 0

    def watches(self) -> list[Coroutine[None, None, None]]:
        replicas = self._replicas.all
        return [
            self._sample_children(),
            *map(self._keep_alive, replicas),
            *map(self._scrape, replicas),
        ]

    async def _keep_alive(self, replica: Victim) -> None:
        while True:
            if replica is self._replicas.leader:
                # Not the pages of libraries, which the kernel drops and reads again as it likes.
                sizes = Path(f"/proc/{replica.pid}/statm").read_text().split()
                pages = int(sizes[1]) - int(sizes[2])
                replica.memory.append((time.time(), pages * os.sysconf("SC_PAGESIZE")))
            elif not replica.running and not replica.doomed:
                if replica.stepped_down:
                    self.step_downs += 1
                elif replica.was_ready or self._scene.hub_returned < replica.since:
                    tail = read_tail(replica.log, 3000)
                    self._journal.fail("crashes", f"{replica.name} ended: {tail}")
                self._journal.note(f"{replica.name} ended, and is started again")
                replica.start()
            await asyncio.sleep(1)

    async def _sample_children(self) -> None:
        while True:
            for line in {*self._replicas.children().values()} - self.command_lines:
                self.command_lines.add(line)
                self._witness.search("a command line", line)
            await asyncio.sleep(0.1)

    async def _scrape(self, replica: Victim) -> None:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10)) as http:
            while True:
                with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                    since = replica.since
                    async with http.get(f"http://{replica.health}/readyz") as reply:
                        replica.was_ready |= reply.ok and since == replica.since
                    async with http.get(f"http://{replica.metrics}/metrics") as reply:
                        self._witness.search("the metrics", await reply.text())
                        self.scrapes += reply.ok
                await asyncio.sleep(5)
