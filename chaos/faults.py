"""The faults. Each follows a commit, so that it meets work. All but the clock mend themselves."""

import asyncio
import contextlib
import errno
import math
import os
import random
import shutil
import signal
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from chaos.author import Author
from chaos.journal import Journal
from chaos.plan import APPS, FLEET, LEADER_FAULTS, Fault, Strike
from chaos.scene import Scene, crash

_WITH_CHILDREN = {"stack-a": "pulumi", "stack-b": "pulumi", "chart-a": "helm", "chart-b": "helm"}
_NEAREST: dict[Fault, Sequence[str]] = {
    **dict.fromkeys((Fault.KILL_OPERATOR, Fault.KILL_ALL, Fault.KILL_CHILD), (*_WITH_CHILDREN,)),
    Fault.RESTART_EAST: ("set-a", "chart-a", FLEET),
    Fault.RESTART_WEST: ("set-b", "chart-b", FLEET),
    Fault.CUT_AWS: ("cfn-a", "cfn-b"),
    Fault.CLOCK_AHEAD: (FLEET,),
    Fault.CLOCK_BACK: (FLEET,),
}
_STEPS = (30, 600, 86400)
_STEPPING_DOWN = 120.0
_WORK_BEGINS = 5.0
"""How long a fault waits for the work that its commit causes."""


class Faults:
    def __init__(self, scene: Scene, author: Author, journal: Journal) -> None:
        self._scene, self._author, self._journal = scene, author, journal
        self._replicas = scene.replicas
        self._turns: defaultdict[Fault, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def strike(self, strike: Strike) -> None:
        """Faults of different kinds overlap. Those of one kind take turns."""
        fault, chance = strike.fault, random.Random(strike.seed)
        app = chance.choice(_NEAREST.get(fault, [*APPS]))
        async with self._turns[Fault.KILL_ALL if fault in LEADER_FAULTS else fault]:
            await self._meet_work(app, chance)
            await self._play(strike, chance)
        self._journal.note(f"over: {fault}")

    async def _meet_work(self, app: str, chance: random.Random) -> None:
        """Returns a moment after the app's tool has started, or git has fetched the commit."""
        await self._author.push(app)
        tool, deadline = _WITH_CHILDREN.get(app, " fetch "), time.monotonic() + _WORK_BEGINS
        while time.monotonic() < deadline and not self._children(tool):
            await asyncio.sleep(0.03)
        await asyncio.sleep(chance.uniform(0, 1.5 if tool == "pulumi" else 0.3))

    def _children(self, saying: str) -> dict[int, str]:
        return {pid: line for pid, line in self._replicas.children().items() if saying in line}

    async def _play(self, strike: Strike, chance: random.Random) -> None:
        match strike.fault:
            case Fault.KILL_OPERATOR | Fault.KILL_ALL:
                await self._kill_leader(strike.fault)
            case Fault.FREEZE_LEADER:
                await self._freeze_leader(strike)
            case Fault.STOP_LEADER:
                await self._stop_leader(strike.fault)
            case Fault.KILL_CHILD:
                await self._kill_child(strike.fault, chance)
            case Fault.RESTART_HUB | Fault.RESTART_EAST | Fault.RESTART_WEST:
                await self._restart(strike)
            case Fault.CUT_GIT:
                self._scene.git.outage = "git is cut off"
                await self._hold(strike)
                self._scene.git.outage = ""
            case Fault.CUT_AWS:
                await self._cut_aws(strike, chance)
            case Fault.FILL_DISK:
                await self._fill_disk(strike, chance)
            case Fault.WIPE_CACHE:
                self._journal.strike(strike.fault)
                for replica in self._replicas.all:
                    shutil.rmtree(replica.cache, ignore_errors=True)
            case Fault.CLOCK_AHEAD | Fault.CLOCK_BACK:
                await asyncio.sleep(strike.lasts / 2)  # Into the rollout that the commit starts.
                seconds = chance.choice(_STEPS)
                self._journal.strike(strike.fault, f"by {seconds}s")
                self._replicas.step_clock(-seconds if strike.fault is Fault.CLOCK_BACK else seconds)

    async def _hold(self, strike: Strike, how: str = "") -> None:
        self._journal.strike(strike.fault, f"{how}for {strike.lasts:.1f}s")
        await asyncio.sleep(strike.lasts)

    async def _kill_leader(self, fault: Fault) -> None:
        leader = await self._replicas.await_leader()
        leader.doomed = True
        self._journal.strike(fault, f"({leader.name}, with {len(leader.children())} children)")
        await leader.kill(children=fault is Fault.KILL_ALL)
        leader.start()

    async def _freeze_leader(self, strike: Strike) -> None:
        """It wakes up beside its successor, believing that it still leads, and must exit."""
        leader = await self._replicas.await_leader()
        pid = leader.pid
        self._journal.strike(strike.fault, f"({leader.name})")
        leader.freeze()
        await self._replicas.await_leader(other_than=leader)
        await asyncio.sleep(strike.lasts / 2)
        leader.thaw()
        deadline = time.monotonic() + _STEPPING_DOWN
        while leader.pid == pid and time.monotonic() < deadline:
            await asyncio.sleep(0.2)
        if leader.pid == pid:
            self._journal.fail("election", f"{leader.name} lost its Lease, and did not exit")

    async def _stop_leader(self, fault: Fault) -> None:
        leader = await self._replicas.await_leader()
        leader.doomed = True
        self._journal.strike(fault, f"({leader.name}, with {len(leader.children())} children)")
        leader.terminate()
        while leader.running:
            await asyncio.sleep(0.1)
        if leader.exit_code and not leader.stepped_down and leader.was_ready:
            self._journal.fail("crashes", f"{leader.name} stopped with code {leader.exit_code}")
        leader.start()

    async def _kill_child(self, fault: Fault, chance: random.Random) -> None:
        """A part of Pulumi or Helm if one is at work soon, and else the next `git`."""
        deadline = time.monotonic() + _WORK_BEGINS
        while True:
            tools = self._children("bin/pulumi") | self._children("bin/helm")
            if children := tools or (time.monotonic() > deadline and self._children("git")):
                pid, line = chance.choice(sorted(children.items()))
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                    words = " ".join(Path(word).name for word in line.split())
                    self._journal.strike(fault, f"({words[:60]})")
                    return
            await asyncio.sleep(0.02)

    async def _restart(self, strike: Strike) -> None:
        scene, name = self._scene, strike.fault.split()[-1]
        if name == "hub":
            scene.hub_returned = math.inf
        async with scene.restarting[name]:
            self._journal.strike(strike.fault, f"after {strike.lasts / 2:.1f}s")
            await crash(scene.planes[name])
            await asyncio.sleep(strike.lasts / 2)
            await scene.planes[name].start()
        if name == "hub":
            scene.hub_returned = time.time()

    async def _cut_aws(self, strike: Strike, chance: random.Random) -> None:
        faults = self._scene.aws.faults
        if refuse := chance.random() < 0.5:
            faults.fail(lambda _: True, "ServiceUnavailable", "AWS is cut off", status=503)
        else:
            faults.drop_reply(lambda _: True, times=math.inf)
        await self._hold(strike, "(calls are refused) " if refuse else "(replies are lost) ")
        faults.heal()

    async def _fill_disk(self, strike: Strike, chance: random.Random) -> None:
        """It takes whatever the operator frees, but may spare a little, so writes fail halfway."""
        path, spare = self._scene.disk / "filler", chance.choice((0, 0, 16, 64)) * 1024
        holding = asyncio.create_task(self._hold(strike, f"but for {spare} bytes "))
        with path.open("ab", buffering=0) as filler:
            while not holding.done():
                try:
                    while (room := shutil.disk_usage(path).free - spare) > 0:
                        filler.write(bytes(min(room, 2**20)))
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
                await asyncio.wait([holding], timeout=0.1)
        path.unlink()
