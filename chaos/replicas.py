"""Two replicas of the operator under an election: which one leads, and what each has written."""

import asyncio
import time
from pathlib import Path

from chaos.fleet_judges import Write
from chaos.victim import Victim
from sealane.base.files import write_private
from tests.support.world import World


class Replicas:
    def __init__(self, world: World, disk: Path, lease: int) -> None:
        self._offset, self._file = world.dir / "clock-offset", world.dir / "writes.log"
        write_private(self._offset, "0")
        self._file.touch()
        arguments = [str(self._offset), str(self._file), "operator", "--leader-elect"]
        arguments += [
            f"--leader-election-leases={world.namespace}/leader",
            f"--leader-election-lease-duration={lease}s",
            f"--leader-election-renew-deadline={lease * 0.75}s",
            "--leader-election-retry-period=1s",
        ]
        self.all = [Victim(world, disk, number, arguments) for number in (1, 2)]
        self.steps: list[tuple[float, float]] = []
        """The time and size of each step of the clock, which both replicas share."""
        self.terms: list[tuple[int, str]] = []
        """The process and the replica of each leader in turn."""
        self._writes: list[Write] = []
        self._read = 0

    @property
    def offset(self) -> float:
        return sum(size for _, size in self.steps)

    def step_clock(self, seconds: float) -> None:
        self.steps.append((time.time(), seconds))
        write_private(self._offset, str(self.offset))

    def children(self) -> dict[int, str]:
        return {pid: line for each in self.all for pid, line in each.children().items()}

    def writes(self) -> list[Write]:
        """Returns every write so far, and notes any new leader."""
        with self._file.open("rb") as file:
            file.seek(self._read)
            lines = file.read().split(b"\n")[:-1]
        for line in lines:
            self._read += len(line) + 1
            at, pid, method, path = line.decode().split()
            self._writes.append(write := Write(float(at), int(pid), method, path))
            if write.is_lease and all(write.pid != pid for pid, _ in self.terms):
                self._begin_term(write)
        return self._writes

    @property
    def leader(self) -> Victim | None:
        """The last to take the Lease, unless it has ended."""
        self.writes()
        pid = self.terms[-1][0] if self.terms else None
        return next((each for each in self.all if each.pid == pid and each.running), None)

    async def await_leader(self, *, other_than: Victim | None = None) -> Victim:
        while (leader := self.leader) in (None, other_than):
            await asyncio.sleep(0.1)
        assert leader
        return leader

    def _begin_term(self, write: Write) -> None:
        replica = next((each for each in self.all if each.pid == write.pid), None)
        self.terms.append((write.pid, replica.name if replica else "an ended replica"))
        if replica:
            replica.since, replica.was_ready = write.at, False
