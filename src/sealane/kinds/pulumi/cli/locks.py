"""Parses who holds a stack's locks, and matches each lock against our recorded processes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sealane.api.deployable import Obstruction, RunProcess
from sealane.reconciler.runs.cancel_unlock import obstruction

ANY_PID = 0
"""Matches every process on a host that belongs to a single run, which is a Job's pod."""
_LOCKED = re.compile(r"currently locked by (\d+) lock")
_HOLDER = re.compile(
    r"created by (?P<user>.*?)@(?P<host>[^@\s]+) \(pid (?P<pid>\d+)\) at (?P<at>\S+)"
)
_FRACTION = re.compile(r"\.\d+")
_LOCKS_WITHIN = timedelta(minutes=1)
_CLOUD_CONFLICT = "Another update is currently in progress"


@dataclass(frozen=True)
class StackLock:
    user: str
    host: str
    pid: int
    time: str

    def __str__(self) -> str:
        return f"{self.user}@{self.host} (pid {self.pid}) since {self.time}"

    @property
    def obstruction(self) -> Obstruction:
        """The id omits fractions of a second, which only the lock's file has."""
        moment = _FRACTION.sub("", self.time)
        return obstruction("lock", (self.user, self.host, self.pid, moment), f"the lock of {self}")

    def taken_by(self, process: RunProcess) -> bool:
        """Process ids are reused, so the lock must also date from the process's lifetime."""
        if process.pid == ANY_PID:
            return self.host == process.host
        if (self.host, self.pid) != (process.host, process.pid):
            return False
        try:
            return ran_at(process, datetime.fromisoformat(self.time))
        except ValueError:
            return False

    def taken_by_any(self, processes: Sequence[RunProcess]) -> bool:
        return any(map(self.taken_by, processes))


def ran_at(process: RunProcess, moment: datetime) -> bool:
    """Whether the moment falls in the process's lifetime, to the second."""
    moment, start = moment.replace(microsecond=0), datetime.fromisoformat(process.start_time)
    end = datetime.fromisoformat(process.end_time) if process.end_time else moment
    if process.end_time and end < start:
        # The clock was set back while the process ran, either before that moment or after it.
        return start <= moment <= start + _LOCKS_WITHIN or end - _LOCKS_WITHIN <= moment <= end
    return start <= moment <= end


@dataclass(frozen=True)
class LockConflict:
    locks: Sequence[StackLock]
    complete: bool
    """Whether `locks` lists every holder. Pulumi Cloud lists none."""

    def all_taken_by(self, processes: Sequence[RunProcess]) -> bool:
        return self.complete and all(lock.taken_by_any(processes) for lock in self.locks)

    def __str__(self) -> str:
        if not self.locks:
            return "another update of the stack is in progress"
        return f"the stack is locked by {' and '.join(map(str, self.locks))}"


def find_conflict(output: str) -> LockConflict | None:
    if locked := _LOCKED.search(output):
        locks = [
            StackLock(m["user"], m["host"], int(m["pid"]), m["at"])
            for m in _HOLDER.finditer(output)
        ]
        return LockConflict(locks, complete=len(locks) == int(locked[1]) > 0)
    return LockConflict((), complete=False) if _CLOUD_CONFLICT in output else None
