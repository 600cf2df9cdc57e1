"""Reads who holds a stack's locks, and decides whether they are all dead runs of ours."""

import contextlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sealane.api.deployable import Obstruction, RunProcess
from sealane.kinds.pulumi.backend import folder_of, short_name
from sealane.reconciler.cancel_unlock import obstruction

ANY_PID = 0
"""Stands for every process on a host whose name only one run has: the pod of a Job."""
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
        """Pulumi's message has the time to the second, and the lock's file has it finer."""
        moment = _FRACTION.sub("", self.time)
        return obstruction("lock", (self.user, self.host, self.pid, moment), f"the lock of {self}")

    def taken_by(self, process: RunProcess) -> bool:
        """Ids are used again, so the lock must also date from that process's lifetime."""
        if process.pid == ANY_PID:
            return self.host == process.host
        if (self.host, self.pid) != (process.host, process.pid):
            return False
        try:
            taken = datetime.fromisoformat(self.time).replace(microsecond=0)
        except ValueError:
            return False
        start = datetime.fromisoformat(process.start_time)
        end = datetime.fromisoformat(process.end_time) if process.end_time else taken
        if process.end_time and end < start:
            # The clock was set back while it ran, either after it took its lock or before.
            return start <= taken <= start + _LOCKS_WITHIN or end - _LOCKS_WITHIN <= taken <= end
        return start <= taken <= end


@dataclass(frozen=True)
class LockConflict:
    locks: Sequence[StackLock]
    complete: bool
    """Every holder is named. Pulumi Cloud names none."""

    def all_taken_by(self, processes: Sequence[RunProcess]) -> bool:
        return self.complete and all(any(map(lock.taken_by, processes)) for lock in self.locks)

    def __str__(self) -> str:
        if not self.locks:
            return "another update of the stack is in progress"
        return f"the stack is locked by {' and '.join(map(str, self.locks))}"


def remove_lock_files(backend: str, stack: str, dead: Sequence[RunProcess]) -> list[StackLock]:
    """Removes those that the dead took, from a `file://` backend only, and returns them."""
    return remove_chosen(backend, stack, lambda lock: any(map(lock.taken_by, dead)))


def remove_chosen(backend: str, stack: str, chosen: Callable[[StackLock], bool]) -> list[StackLock]:
    removed = []
    for file in _lock_files(backend, stack):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            held = json.loads(file.read_bytes())
            lock = StackLock(held["username"], held["hostname"], held["pid"], held["timestamp"])
            if chosen(lock):
                file.unlink()
                removed.append(lock)
                Path(f"{file}.attrs").unlink(missing_ok=True)
    return removed


def remove_unwritten(
    backend: str, stack: str, dead: Sequence[RunProcess]
) -> tuple[list[Path], list[Path]]:
    """Empty files among the locks: those that the dead left, now removed, and the rest.

    A kill as Pulumi takes its lock leaves one, and then no command that locks gets past it.
    """
    removed, others = [], []
    for file in _lock_files(backend, stack):
        with contextlib.suppress(OSError):
            if (found := file.stat()).st_size:
                continue
            made = datetime.fromtimestamp(found.st_mtime, UTC).isoformat()
            if any(StackLock("", each.host, each.pid, made).taken_by(each) for each in dead):
                file.unlink()
                removed.append(file)
            else:
                others.append(file)
    return removed, others


def _lock_files(backend: str, stack: str) -> list[Path]:
    """Pulumi takes every file for a lock, even one that it had yet to rename."""
    if (root := folder_of(backend)) is None:
        return []
    files = root.expanduser().glob(f".pulumi/locks/**/{short_name(stack)}/*.json*")
    return [file for file in files if file.suffix != ".attrs"]


def find_conflict(output: str) -> LockConflict | None:
    if locked := _LOCKED.search(output):
        locks = [
            StackLock(m["user"], m["host"], int(m["pid"]), m["at"])
            for m in _HOLDER.finditer(output)
        ]
        return LockConflict(locks, complete=len(locks) == int(locked[1]) > 0)
    return LockConflict((), complete=False) if _CLOUD_CONFLICT in output else None
