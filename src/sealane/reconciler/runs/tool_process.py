"""Supervises the child processes of a deployment tool, such as a CLI that applies a change.

An engine describes its tool with a `Tool`, makes each call through `run_tool`, and hands its
`observe` and `cancel` to a `ToolRuns`.
"""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sealane.api.deployable import Run, RunProcess
from sealane.base.aio import in_thread
from sealane.base.clock import Clock, timestamp
from sealane.base.process import Argv, ChildProcess, follow_log, read_tail
from sealane.reconciler.context import ReconcileContext
from sealane.reconciler.engine import Lost, Result, RunControl, Running
from sealane.reconciler.runs import orphans
from sealane.reconciler.runs.local import LocalRuns
from sealane.reconciler.runs.orphans import Liveness, Processes

MAX_OUTPUT_BYTES = 512 * 1024**2
"""A call that writes more than this is stopped, and at twice as much it is aborted."""
_OUTPUT_CHECK_SECONDS = 2.0
_KILL_AFTER_SECONDS = 5.0
_ORPHAN_POLL_SECONDS = 0.5

Recorder = Callable[[int], Awaitable[RunProcess]]
"""Takes the id of a paused process, and saves its identity where the next operator will find it."""


@dataclass(frozen=True)
class Tool:
    name: str
    stop_signal: signal.Signals
    """Makes the tool finish its current steps and save its state. It is sent at most once."""
    abort_signal: signal.Signals = signal.SIGKILL
    """Makes the tool abandon those steps. SIGKILL follows if the tool still does not exit."""


@dataclass(frozen=True, repr=False)
class ToolExit:
    code: int
    """The exit status, or minus the number of the signal that ended the process."""
    output: str
    """The last lines of stdout and stderr."""
    process: RunProcess | None
    """What the recorder returned, with its end time set."""

    @property
    def description(self) -> str:
        """How the process ended, as words that follow the tool's name."""
        if self.code < 0:
            return f"was ended by {signal.Signals(-self.code).name}"
        return f"exited with status {self.code}"


async def run_tool(
    tool: Tool,
    argv: Argv,
    control: RunControl,
    *,
    env: Mapping[str, str],
    cwd: Path,
    log: Path,
    record: Recorder | None = None,
    stdin: bytes = b"",
    stream: bool = True,
    other_outputs: Sequence[Path] = (),
) -> ToolExit:
    """Run one call of a tool to its end, and obey `control` meanwhile.

    The process starts paused and continues only after `record` returns, so no unrecorded process
    can take a lock. It writes to the file `log`, so it can finish cleanly if the operator dies.
    With `stream`, that output is copied to the run's log. Files in `other_outputs` count towards
    the output limit. Whatever a recorded process leaves running is killed after it exits.
    """
    control.check()
    child = await ChildProcess.start(
        argv,
        env={**env, orphans.RUN_VARIABLE: control.id},
        log=log,
        cwd=cwd,
        when_orphaned=signal.SIGCONT,  # This has no effect. `_stop_if_orphaned` does the work.
        paused=True,
    )
    released = False
    try:
        process = await record(child.pid) if record else None
        control.check()
        async with (
            follow_log(log, control.output if stream else None),
            _stop_if_orphaned(child.pid, tool.stop_signal) as dismiss_guard,
        ):
            child.release(stdin)
            released = True
            code = await _supervise(tool, child, control, (log, *other_outputs), dismiss_guard)
    finally:
        if not released:
            await child.stop(grace=1)
    if process:
        process.end_time = timestamp(Clock().now())
        await in_thread(orphans.reap, process)
    return ToolExit(code, read_tail(log), process)


async def _supervise(
    tool: Tool,
    child: ChildProcess,
    control: RunControl,
    outputs: Sequence[Path],
    dismiss_guard: Callable[[], None],
) -> int:
    """Wait for the exit status. Escalate from the stop signal to the abort signal to SIGKILL."""
    exited = asyncio.create_task(child.wait())
    try:
        over_limit = await _wait_or_overflow(exited, control.stop, outputs, MAX_OUTPUT_BYTES)
        if over_limit:
            control.message = f"{tool.name} printed more than {MAX_OUTPUT_BYTES} bytes"
        dismiss_guard()
        child.signal(tool.stop_signal)
        if not exited.done():
            await _wait_or_overflow(exited, control.abort, outputs, 2 * MAX_OUTPUT_BYTES)
            child.signal(tool.abort_signal)
            await asyncio.wait([exited], timeout=_KILL_AFTER_SECONDS)
            child.signal(signal.SIGKILL)
        code = await exited
    finally:
        exited.cancel()
    if over_limit:
        # Stop the rest of the run, but only now. While the process lived, a set `stop` would
        # have told a later cancel or timeout that an abort was already scheduled.
        control.stop.set()
    return code


async def _wait_or_overflow(
    exited: asyncio.Task[int], event: asyncio.Event, outputs: Sequence[Path], limit: int
) -> bool:
    """Wait for the exit or the event. Return True if the outputs exceed the limit first."""
    waiter = asyncio.create_task(event.wait())
    try:
        while True:
            done, _ = await asyncio.wait(
                (exited, waiter), timeout=_OUTPUT_CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if done:
                return False
            if sum(map(_size, outputs)) > limit:
                return True
    finally:
        waiter.cancel()


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


@contextlib.asynccontextmanager
async def _stop_if_orphaned(pid: int, number: signal.Signals) -> AsyncIterator[Callable[[], None]]:
    """Send one signal if the operator dies or the block exits. Yield a function that disarms it.

    The kernel's parent-death signal can arrive once for each of our threads, and many tools abort
    on a second interrupt. So a guard shell waits for our end of a pipe to close instead.
    """
    script = f'read -r _ || kill -{number.name.removeprefix("SIG")} "$1"'
    guard = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", script, "sealane-guard", str(pid)),
        env={},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    pipe = guard.stdin
    assert pipe

    def dismiss() -> None:
        pipe.write(b"\n")
        pipe.close()

    try:
        yield dismiss
    finally:
        pipe.close()
        await guard.wait()


class ToolRuns:
    """Observes and cancels a tool's runs, whether this operator started them or an earlier one.

    `recorded` is the list of processes that the run's `Recorder` saved in the object's status.
    """

    def __init__(self, tool: Tool, local_runs: LocalRuns, processes: Processes) -> None:
        self._tool, self._local_runs, self._processes = tool, local_runs, processes
        self._cancelled_at: dict[str, float] = {}
        """When each orphaned run was first cancelled, by run id."""

    async def observe(self, run: Run, recorded: Sequence[RunProcess]) -> Running | Result:
        if state := self._local_runs.observe(run.id):
            return state
        for process in (each for each in recorded if each.run == run.id):
            match await self._processes.liveness(process):
                case Liveness.ALIVE:
                    orphan = f"{self._tool.name} (pid {process.pid})"
                    message = f"{orphan} outlived the operator that started it"
                    return Running(message, poll=_ORPHAN_POLL_SECONDS)
                case Liveness.GONE:
                    await in_thread(orphans.reap, process)
                    process.end_time = process.end_time or timestamp(Clock().now())
        # A process that we cannot see may still be running. It then holds its lock, and the next
        # run leaves that lock alone.
        self._cancelled_at.pop(run.id, None)
        return Lost()

    def cancel(
        self, ctx: ReconcileContext[Any, Any], run: Run, recorded: Sequence[RunProcess]
    ) -> None:
        """Stop a local run. An orphan already got its stop signal, so kill it after the grace."""
        if self._local_runs.observe(run.id):
            self._local_runs.cancel(run.id)
            return
        now, grace, timeout = ctx.mgr.clock.monotonic(), self._local_runs.grace, ctx.run_timeout
        overdue = timeout is not None and ctx.seconds_since(run.start_time) > timeout + grace
        if overdue or now - self._cancelled_at.setdefault(run.id, now) > grace:
            for process in (each for each in recorded if each.run == run.id):
                orphans.abandon(process)
