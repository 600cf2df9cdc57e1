"""The operator's process through all its lives, with a clock that can be stepped."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

from sealane.base.files import write_private
from tests.support.operator_process import OperatorProcess
from tests.support.world import World

# The run has a network of its own, and the control planes choose among higher ports.
METRICS, HEALTH = "127.0.0.1:8080", "127.0.0.1:8081"


class Victim(OperatorProcess):
    def __init__(self, world: World, disk: Path) -> None:
        super().__init__(world)
        self.cache = disk / "cache"
        self.born, self.was_ready, self.doomed = 0.0, False, False
        self.memory: list[tuple[float, int]] = []
        """Its resident size over this life."""
        self.steps: list[tuple[float, float]] = []
        self._offset = world.dir / "clock-offset"
        write_private(self._offset, "0")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def offset(self) -> float:
        return sum(size for _, size in self.steps)

    def start(self, *flags: str) -> None:
        world = self.world
        self.tmp.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "chaos.launcher", str(self._offset), "operator", *flags]
        command += [f"--kubeconfig={world.kubeconfig}", f"--cache-dir={self.cache}"]
        command += [f"--watch-namespace={world.namespace}", "--log-level=debug"]
        command += [f"--metrics-addr={METRICS}", f"--health-addr={HEALTH}"]
        env = world.env | {"TMPDIR": str(self.tmp)} | dict([self._mark.split("=")])
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.born, self.was_ready, self.doomed, self.memory = time.time(), False, False, []

    def step_clock(self, seconds: float) -> None:
        self.steps.append((time.time(), seconds))
        write_private(self._offset, str(self.offset))

    def children(self) -> dict[int, str]:
        """The command line of each descendant. It reads no other process, so it can be polled."""
        found, parents = {}, [self.pid]
        for parent in parents:
            with contextlib.suppress(OSError):
                for thread in Path(f"/proc/{parent}/task").iterdir():
                    parents += map(int, (thread / "children").read_text().split())
        for pid in parents[1:]:
            if line := command_line(pid):
                found[pid] = line
        return found


def command_line(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ").strip()
    except OSError:
        return ""
