"""Child processes that are always reaped, hold bounded output, and do not outlive Sealane."""

import asyncio
import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sealane.base.errors import Outage, TransientError

Argv = Sequence[str | Path]

TAIL_BYTES = 64 * 1024
_RELAY_SECONDS = 0.5
_RELAY_BYTES = 4 * TAIL_BYTES
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
# This shell waits for a line on stdin, and then execs the program under the same process id.
_PAUSE = ("/bin/sh", "-c", 'read -r _ && exec "$@"', "sealane")


class TimedOut(TransientError):
    stderr = ""
    """The last `TAIL_BYTES` of it. The message leaves it out, since it may hold a secret."""


@dataclass(frozen=True)
class Completed:
    code: int
    stdout: bytes
    stderr: str
    """The last `TAIL_BYTES` of it."""


async def run(
    argv: Argv,
    *,
    env: Mapping[str, str],
    timeout: float,
    cwd: Path | None = None,
    stdin: bytes = b"",
    max_stdout: int = 64 * 1024 * 1024,
    on_stderr: Callable[[bytes], None] | None = None,
) -> Completed:
    """Runs a program and waits for it. A timeout or cancellation kills its process group.

    `on_stderr` gets that stream's bytes as they arrive.
    """
    name = Path(argv[0]).name
    pipe = asyncio.subprocess.PIPE
    process = await _spawn(argv, env, cwd, pipe, pipe, signal.SIGKILL)
    assert process.stdin and process.stdout and process.stderr
    errors = asyncio.create_task(_tail(process.stderr, on_stderr))
    try:
        async with asyncio.timeout(timeout):
            process.stdin.write(stdin)
            process.stdin.close()
            output = bytearray()
            while chunk := await process.stdout.read(256 * 1024):
                output += chunk
                if len(output) > max_stdout:
                    raise TransientError(f"{name} printed more than {max_stdout} bytes")
            stderr = await asyncio.shield(errors)
            if (code := await process.wait()) == -signal.SIGKILL:
                # Someone else killed it, so its exit status says nothing about its input.
                cause = f"{name} was killed, perhaps for lack of memory"
                raise TransientError(cause, outage=Outage.CERTAIN)
            return Completed(code, bytes(output), stderr)
    except BaseException as error:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(TimeoutError):
            # asyncio reports the exit only once both pipes are drained.
            async with asyncio.timeout(5):
                await _tail(process.stdout)
                await process.wait()
                await asyncio.shield(errors)
        if isinstance(error, TimeoutError):
            timed_out = TimedOut(f"{name} did not finish within {timeout:g}s")
            timed_out.stderr = errors.result() if errors.done() else ""
            raise timed_out from None
        raise
    finally:
        errors.cancel()


class ChildProcess:
    """A long-running program. It logs to a file, so that it can exit cleanly if Sealane dies."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self.pid = process.pid

    @classmethod
    async def start(
        cls,
        argv: Argv,
        *,
        env: Mapping[str, str],
        log: Path,
        cwd: Path | None = None,
        when_orphaned: signal.Signals = signal.SIGKILL,
        paused: bool = False,
    ) -> "ChildProcess":
        """Starts the program in a new session, whose id is its process id.

        A `paused` child has its process id at once but does nothing until `release`, so that the id
        can be recorded first. The kernel sends it `when_orphaned` if Sealane dies.
        """
        descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with os.fdopen(descriptor, "ab") as output:
            stdin = asyncio.subprocess.PIPE if paused else asyncio.subprocess.DEVNULL
            command = (*_PAUSE, *argv) if paused else argv
            return cls(await _spawn(command, env, cwd, stdin, output, when_orphaned))

    @property
    def code(self) -> int | None:
        return self._process.returncode

    def release(self, stdin: bytes = b"") -> None:
        assert self._process.stdin
        self._process.stdin.write(b"\n" + stdin)
        self._process.stdin.close()

    def signal(self, number: signal.Signals) -> None:
        if self.code is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    async def wait(self) -> int:
        return await self._process.wait()

    async def stop(self, *, grace: float) -> int:
        """Sends SIGTERM, and then SIGKILL after `grace` seconds."""
        self.signal(signal.SIGTERM)
        try:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.wait(), grace)
        finally:
            self.signal(signal.SIGKILL)
        return await self.wait()


def read_tail(path: Path, size: int = TAIL_BYTES) -> str:
    """Returns the last complete lines of a log, or an empty string if it does not exist."""
    try:
        with path.open("rb") as log:
            start = max(log.seek(0, os.SEEK_END) - size, 0)
            log.seek(start)
            return _complete_lines(log.read(size), cut=start > 0)
    except FileNotFoundError:
        return ""


@contextlib.asynccontextmanager
async def follow_log(path: Path, emit: Callable[[str], None] | None) -> AsyncIterator[None]:
    """Calls `emit` with new lines as a log grows. If it grows too fast, lines are skipped."""
    position = 0

    def relay(*, last: bool) -> None:
        nonlocal position
        if emit is None:
            return
        with contextlib.suppress(OSError), path.open("rb") as log:
            start = max(log.seek(0, os.SEEK_END) - _RELAY_BYTES, position)
            log.seek(start)
            data = log.read(_RELAY_BYTES)
            if data := data if last else data[: data.rfind(b"\n") + 1]:
                cut, position = start > position, start + len(data)
                emit(("[...]\n" if cut else "") + _complete_lines(data, cut=cut))

    async def keep_relaying() -> None:
        while True:
            await asyncio.sleep(_RELAY_SECONDS)
            relay(last=False)

    task = asyncio.create_task(keep_relaying())
    try:
        yield
    finally:
        task.cancel()
        relay(last=True)


async def _tail(stream: asyncio.StreamReader, emit: Callable[[bytes], None] | None = None) -> str:
    kept, cut = b"", False
    while chunk := await stream.read(TAIL_BYTES):
        if emit:
            emit(chunk)
        cut = cut or len(kept) + len(chunk) > TAIL_BYTES
        kept = (kept + chunk)[-TAIL_BYTES:]
    return _complete_lines(kept, cut=cut)


def _complete_lines(data: bytes, *, cut: bool) -> str:
    # Drop a partial first line: it may start inside a secret, which redaction would then miss.
    return (data.partition(b"\n")[2] if cut else data).decode(errors="replace")


async def _spawn(
    argv: Argv,
    env: Mapping[str, str],
    cwd: Path | None,
    stdin: int,
    output: int | IO[bytes],
    when_orphaned: signal.Signals,
) -> asyncio.subprocess.Process:
    starting = asyncio.ensure_future(
        asyncio.create_subprocess_exec(
            *argv,
            env=env,
            cwd=cwd,
            stdin=stdin,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=_signal_on_parent_death(when_orphaned),
        )
    )
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        # Kill the group. asyncio would kill only the child, and wait for its children's pipes.
        with contextlib.suppress(OSError, ValueError):
            child = await starting
            os.killpg(child.pid, signal.SIGKILL)
            await asyncio.wait_for(child.communicate(), 5)
        raise
    except (OSError, ValueError) as error:
        raise TransientError(f"cannot start {Path(argv[0]).name}: {error}") from error


def _signal_on_parent_death(number: signal.Signals) -> Callable[[], None] | None:
    if _LIBC is None:
        return None
    prctl, parent = _LIBC.prctl, os.getpid()

    def prepare() -> None:
        # An ignored SIGINT, as under `nohup` or `&`, would be inherited, and block a cancel.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        prctl(_PR_SET_PDEATHSIG, int(number))
        if os.getppid() != parent:
            os._exit(1)

    return prepare
