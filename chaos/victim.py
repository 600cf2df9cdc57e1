"""One replica of the operator, through all its lives."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tests.support.operator_process import OperatorProcess
from tests.support.world import World


class Victim(OperatorProcess):
    def __init__(self, world: World, disk: Path, number: int, arguments: Sequence[str]) -> None:
        """`arguments` are those of `chaos.launcher` that all replicas share."""
        super().__init__(world, f"-{number}")
        self.name, self.cache = f"replica {number}", disk / f"cache-{number}"
        # The run has a network of its own, and the control planes choose among higher ports.
        self.metrics, self.health = f"127.0.0.1:80{number}0", f"127.0.0.1:80{number}1"
        self._arguments, self._log_start = arguments, 0
        self.since = 0.0
        """When it started, or later took the lead. Only a leader starts its controllers."""
        self.was_ready, self.doomed = False, False
        self.memory: list[tuple[float, int]] = []
        """Its resident size while it has led, in this life."""

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def exit_code(self) -> int | None:
        code: int | None = self._process.poll()
        return code

    @property
    def stepped_down(self) -> bool:
        """Whether it has exited as a leader must that could not renew its Lease in time."""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return self.exit_code == 1 and b"no longer the leader" in log.read()

    def start(self, *flags: str) -> None:
        world = self.world
        self.tmp.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "chaos.launcher", *self._arguments, *flags]
        command += [f"--kubeconfig={world.kubeconfig}", f"--cache-dir={self.cache}"]
        command += [f"--watch-namespace={world.namespace}", "--log-level=debug"]
        command += [f"--metrics-addr={self.metrics}", f"--health-addr={self.health}"]
        env = world.env | {"TMPDIR": str(self.tmp)} | dict([self._mark.split("=")])
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.since, self.was_ready, self.doomed, self.memory = time.time(), False, False, []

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
