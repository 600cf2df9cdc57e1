"""Calls of the `pulumi` program within one run. Each is recorded before it may do anything."""

import asyncio
import contextlib
import itertools
import re
import signal
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from sealane.api.deployable import RunProcess
from sealane.base.aio import in_thread
from sealane.base.clock import Clock, timestamp
from sealane.base.errors import TransientError
from sealane.base.process import Child, read_tail, relayed
from sealane.kinds.pulumi.backend import BACKEND
from sealane.kinds.pulumi.event_log import EventLog, read_event_log
from sealane.kinds.pulumi.locks import Conflict, find_conflict
from sealane.reconciler.engine import RunControl
from sealane.reconciler.orphans import interrupt_if_orphaned, reap
from sealane.tools.toolbox import Pulumi

MAX_OUTPUT_BYTES = 512 * 1024**2
_LAST_CHANCE_SECONDS = 5
# The others print config, outputs or state.
_LOGGED = ("up", "preview", "refresh", "destroy", "install")
_PERMALINK = re.compile(r"^(?:View Live|View in Browser[^:]*|Permalink): (https?://\S+)", re.M)
_KEPT_LOCK = "there was a problem deleting the lock"
_EMPTY_FILE = "unexpected end of JSON input"
_NO_STACK = re.compile(r"no stack named '.*' found")


@dataclass(frozen=True, repr=False)
class Call:
    code: int
    output: str
    """The end of what it printed."""
    events: EventLog
    event_file: Path
    permalink: str
    process: RunProcess
    cut_short: bool
    """It may not have ended in order, and so may have left its lock and pending operations."""

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def conflict(self) -> Conflict | None:
        # Once the engine has started, such words can only be the program's own.
        return None if self.ok or self.events.started else find_conflict(self.output)

    @property
    def kept_lock(self) -> bool:
        """It ended in order, but had lost its backend by then."""
        return _KEPT_LOCK in self.output

    @property
    def unreadable_lock(self) -> bool:
        """Perhaps: Pulumi does not say which file it could not read."""
        return not (self.ok or self.events.started) and _EMPTY_FILE in self.output

    @property
    def no_stack(self) -> bool:
        return not (self.ok or self.events.started) and bool(_NO_STACK.search(self.output))

    def cause(self) -> str:
        """Why it failed, in the fewest words that Pulumi gave."""
        if self.code < 0:
            return f"pulumi was ended by {signal.Signals(-self.code).name}"
        if self.events.errors:
            return "\n".join(dict.fromkeys([*self.events.errors, *self.events.printed]))
        lines = self.output.strip().splitlines()
        start = next((n for n, line in enumerate(lines) if line.lower().startswith("error")), -15)
        return "\n".join(lines[start:]) or f"pulumi exited with status {self.code}"


Record = Callable[[int], Awaitable[RunProcess]]
"""Saves the identity of a process that is about to start."""


class Cli:
    def __init__(
        self,
        pulumi: Pulumi,
        env: Mapping[str, str],
        scratch: Path,
        control: RunControl,
        record: Record,
    ) -> None:
        self.version, self.scratch = pulumi.version, scratch
        self.backend = env[BACKEND]
        self.directory = scratch
        """The project's."""
        self.env = dict(env)
        self._program, self._control, self._record = pulumi.path, control, record
        self._numbers = itertools.count()

    async def call(
        self,
        *arguments: str,
        events: bool = False,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        log: Path | None = None,
    ) -> Call:
        self._control.check()
        number = next(self._numbers)
        log, event_log = log or self.scratch / f"{number}.log", self.scratch / f"{number}.events"
        options = ["--non-interactive", "--color=never"]
        options += [f"--event-log={event_log}"] if events else []
        # After `--`, Pulumi would take an option for a value.
        split = arguments.index("--") if "--" in arguments else len(arguments)
        child = await Child.start(
            [self._program, *arguments[:split], *options, *arguments[split:]],
            env={**self.env, **(env or {})},
            log=log,
            cwd=self.directory,
            when_orphaned=signal.SIGCONT,  # Harmless: `interrupt_if_orphaned` does the work.
            held=True,
        )
        released = False
        try:
            process = await self._record(child.pid)
            self._control.check()
            say = self._control.output if arguments[0] in _LOGGED else None
            async with relayed(log, say), interrupt_if_orphaned(child.pid) as dismiss_guard:
                child.release(stdin)
                released = True
                code = await self._supervise(child, (log, event_log), dismiss_guard)
        finally:
            if not released:
                await child.stop(grace=1)
        process.end_time = timestamp(Clock().now())
        stopped = self._control.stop.is_set()
        return await in_thread(_collect, code, log, event_log, process, stopped)

    async def capture(self, *arguments: str) -> tuple[Call, str]:
        """With all that it printed, by way of a file with no name, which no crash leaves behind."""
        with tempfile.TemporaryFile(dir=self.scratch) as file:
            call = await self.call(*arguments, log=Path(f"/dev/fd/{file.fileno()}"))
            file.seek(0)
            return call, (await in_thread(file.read)).decode(errors="replace")

    async def _supervise(
        self, child: Child, files: tuple[Path, ...], dismiss_guard: Callable[[], None]
    ) -> int:
        """One interrupt lets steps finish and saves the state. A second abandons them."""
        control, ended = self._control, asyncio.create_task(child.wait())
        try:
            while not await _first(ended, control.stop, 2):
                if _size(files) > MAX_OUTPUT_BYTES:
                    control.stop.set()
                    control.note = f"pulumi printed more than {MAX_OUTPUT_BYTES} bytes"
            dismiss_guard()
            child.signal(signal.SIGINT)
            while not await _first(ended, control.abort, 2):
                if _size(files) > 2 * MAX_OUTPUT_BYTES:
                    break
            child.signal(signal.SIGINT)
            await asyncio.wait([ended], timeout=_LAST_CHANCE_SECONDS)
            child.signal(signal.SIGKILL)
            return await ended
        finally:
            ended.cancel()

    def failure(self, call: Call, doing: str, reason: str = "RunFailed") -> TransientError:
        if self._control.stop.is_set():
            cause = "; ".join(filter(None, (self._control.note, *call.events.errors)))
            message = f"{doing} was stopped" + (f": {cause}" if cause else "")
            return TransientError(message, reason="RunInterrupted")
        return TransientError(f"{doing} failed: {call.cause()}", reason=reason)


async def _first(ended: asyncio.Task[int], event: asyncio.Event, timeout: float) -> bool:
    waiter = asyncio.create_task(event.wait())
    try:
        either = (ended, waiter)
        done, _ = await asyncio.wait(either, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        return bool(done)
    finally:
        waiter.cancel()


def _size(files: tuple[Path, ...]) -> int:
    size = 0
    for file in files:
        with contextlib.suppress(OSError):
            size += file.stat().st_size
    return size


def _collect(code: int, log: Path, event_log: Path, process: RunProcess, stopped: bool) -> Call:
    reap(process)
    head = ""
    with contextlib.suppress(FileNotFoundError), log.open("rb") as file:
        head = file.read(4096).decode(errors="replace")
    output = read_tail(log)
    link = _PERMALINK.search(head) or _PERMALINK.search(output)
    events = read_event_log(event_log)
    # After a full disk or a wiped cache, nothing tells how far it got.
    untold = not events.whole and (event_log.exists() or "error" not in output.lower())
    # 2 is a Go panic, and 8 an interrupt from someone else.
    cut_short = code < 0 or code in (2, 8) or (code != 0 and (stopped or untold))
    return Call(code, output, events, event_log, link[1] if link else "", process, cut_short)
