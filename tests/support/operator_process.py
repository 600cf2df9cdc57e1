"""A real `sealane operator` process for a World, which a test can signal, kill and measure."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.waiting import until


def _stat(pid):
    """The fields after the command's name, or None if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return fields if fields and fields[0] not in "ZX" else None


def _pids():
    return [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdecimal()]


def is_alive(pid):
    return _stat(pid) is not None


def descendants(pid):
    parents = {each: int(fields[1]) for each in _pids() if (fields := _stat(each))}
    found = [pid]
    for parent in found:
        found.extend(child for child in parents if parents[child] == parent)
    return found[1:]


def _send(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


class OperatorProcess:
    """As a context manager, it ends whatever it started. All its lives share one `log`."""

    def __init__(self, world, replica=""):
        """Each `replica` has a disk and a log of its own."""
        self.world, self._process = world, None
        self.cache, self.tmp = world.dir / f"cache{replica}", world.dir / f"tmp{replica}"
        self.log = world.dir / f"operator{replica}.log"
        self._mark = f"STARTED_BY_TEST={world.namespace}{replica}"

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        if self._process and self._process.poll() is None:
            await self.kill(children=True)
        await self._kill_all(self.offspring)

    @property
    def pid(self):
        return self._process.pid

    def start(self, *flags):
        """Returns at once: the test waits for what the operator is to do."""
        assert not self._process or self._process.poll() is not None
        world = self.world
        self.tmp.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "sealane", "operator", "--trust-authors", *flags]
        command += [f"--kubeconfig={world.kubeconfig}", f"--cache-dir={self.cache}"]
        command += [f"--watch-namespace={world.namespace}", "--metrics-addr=", "--health-addr="]
        env = world.env | {"TMPDIR": str(self.tmp)} | dict([self._mark.split("=")])
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def check_running(self):
        assert self._process.poll() is None, f"the operator ended: {self.log.read_text()[-2000:]}"

    def terminate(self):
        self._process.terminate()

    def freeze(self):
        """The operator alone. Its children go on."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    async def exited(self):
        """Its exit status, once it has one."""
        await until(lambda: self._process.poll() is not None)
        return self._process.returncode

    async def kill(self, *, children):
        """SIGKILL. With `children`, all go at one instant, as when a container is killed."""
        self.check_running()
        if children:
            await self._kill_all(lambda: [self.pid, *descendants(self.pid)])
        self._process.kill()
        await self.exited()

    def offspring(self):
        """What any operator of this test started and is still alive, orphans included."""
        found = []
        for pid in _pids():
            with contextlib.suppress(OSError):
                if self._mark.encode() in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                    found.append(pid)
        return [pid for pid in found if pid != self.pid] if self._process else []

    def usage(self):
        proc = Path(f"/proc/{self.pid}")
        files = [path.lstat() for root in (self.cache, self.tmp) for path in root.rglob("*")]
        pages = int((proc / "statm").read_text().split()[1])
        return {
            "memory": pages * os.sysconf("SC_PAGESIZE"),
            "descriptors": len(list((proc / "fd").iterdir())),
            "threads": len(list((proc / "task").iterdir())),
            "processes": len({*descendants(self.pid), *self.offspring()}),
            "files": len(files),
            "disk": sum(file.st_size for file in files),
        }

    @staticmethod
    async def _kill_all(find):
        """All are frozen first, so that none sees another die, or starts one that is missed."""
        frozen = []
        while more := [pid for pid in find() if pid not in frozen]:
            _send(more, signal.SIGSTOP)
            frozen += more
        _send(reversed(frozen), signal.SIGKILL)
        await until(lambda: not any(map(is_alive, frozen)))
