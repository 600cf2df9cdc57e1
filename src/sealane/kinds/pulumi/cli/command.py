"""Runs the `pulumi` program, and interprets how each call ended."""

import contextlib
import itertools
import re
import signal
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.kinds.pulumi.backend import BACKEND
from sealane.kinds.pulumi.cli.event_log import EventLog, read_event_log
from sealane.kinds.pulumi.cli.locks import LockConflict, find_conflict
from sealane.reconciler.engine import RunControl
from sealane.reconciler.runs.tool_process import Recorder, Tool, ToolExit, run_tool
from sealane.tools.toolbox import Pulumi

PULUMI = Tool("pulumi", stop_signal=signal.SIGINT, abort_signal=signal.SIGINT)
# Only these commands go to the run's log. The others print config, outputs or state.
_LOGGED = ("up", "preview", "refresh", "destroy", "install")
_PERMALINK = re.compile(r"^(?:View Live|View in Browser[^:]*|Permalink): (https?://\S+)", re.M)
_LEFT_LOCK = "there was a problem deleting the lock"
_UNPARSABLE = re.compile(r"\bEOF\b|unexpected end of JSON input|invalid character|corrupt store")
_BEYOND_PLAN = re.compile(r"not allowed by the plan|violates plan|expected resource operations")
_NO_STACK = re.compile(r"no stack named '.*' found")


@dataclass(frozen=True, repr=False)
class PulumiCall:
    exit: ToolExit
    events: EventLog
    event_file: Path
    permalink: str
    interrupted: bool
    """Pulumi may have ended abruptly, and so may have left its lock and pending operations."""

    @property
    def ok(self) -> bool:
        return self.exit.code == 0

    @property
    def conflict(self) -> LockConflict | None:
        # After Pulumi's engine has started, such text can only come from the user's program.
        return None if self.ok or self.events.started else find_conflict(self.exit.output)

    @property
    def left_lock(self) -> bool:
        """Pulumi exited cleanly, but could no longer reach the backend to release its lock."""
        return _LEFT_LOCK in self.exit.output

    @property
    def found_damage(self) -> bool:
        """Pulumi could not parse a file of the backend. It seldom says which file."""
        failed_early = not (self.ok or self.events.started or self.interrupted)
        return failed_early and bool(_UNPARSABLE.search(self.exit.output))

    @property
    def no_stack(self) -> bool:
        return not (self.ok or self.events.started) and bool(_NO_STACK.search(self.exit.output))

    @property
    def exceeded_plan(self) -> bool:
        """Pulumi refused a step that its update plan did not have."""
        return not self.ok and bool(_BEYOND_PLAN.search(self.cause()))

    def cause(self) -> str:
        """Return the shortest explanation of the failure that Pulumi gave."""
        if self.exit.code < 0:
            return f"pulumi {self.exit.description}"
        if self.events.errors:
            return "\n".join(dict.fromkeys([*self.events.errors, *self.events.printed]))
        lines = self.exit.output.strip().splitlines()
        start = next((n for n, line in enumerate(lines) if line.lower().startswith("error")), -15)
        return "\n".join(lines[start:]) or f"pulumi {self.exit.description}"


class PulumiCli:
    def __init__(
        self,
        pulumi: Pulumi,
        env: Mapping[str, str],
        scratch: Path,
        control: RunControl,
        record: Recorder,
    ) -> None:
        self.version, self.scratch = pulumi.version, scratch
        self.backend = env[BACKEND]
        self.directory = scratch
        """The project's directory, where Pulumi runs."""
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
    ) -> PulumiCall:
        number = next(self._numbers)
        log, event_log = log or self.scratch / f"{number}.log", self.scratch / f"{number}.events"
        options = ["--non-interactive", "--color=never"]
        options += [f"--event-log={event_log}"] if events else []
        # After `--`, Pulumi would take an option for a value.
        split = arguments.index("--") if "--" in arguments else len(arguments)
        exit = await run_tool(
            PULUMI,
            [self._program, *arguments[:split], *options, *arguments[split:]],
            self._control,
            env={**self.env, **(env or {})},
            cwd=self.directory,
            log=log,
            record=self._record,
            stdin=stdin,
            stream=arguments[0] in _LOGGED,
            other_outputs=[event_log],
        )
        return await in_thread(_collect, exit, log, event_log, self._control.stop.is_set())

    async def capture(self, *arguments: str) -> tuple[PulumiCall, bytes]:
        """Also return all output. It goes through an unnamed file, which no crash leaves behind."""
        with tempfile.TemporaryFile(dir=self.scratch) as file:
            call = await self.call(*arguments, log=Path(f"/dev/fd/{file.fileno()}"))
            file.seek(0)
            return call, await in_thread(file.read)

    def check(self, call: PulumiCall, doing: str, reason: str = "RunFailed") -> None:
        if not call.ok:
            raise self.failure(call, doing, reason)

    def failure(self, call: PulumiCall, doing: str, reason: str = "RunFailed") -> TransientError:
        if self._control.stop.is_set():
            cause = "; ".join(filter(None, (self._control.message, *call.events.errors)))
            message = f"{doing} was stopped" + (f": {cause}" if cause else "")
            return TransientError(message, reason="RunInterrupted")
        return TransientError(f"{doing} failed: {call.cause()}", reason=reason)


def _collect(exit: ToolExit, log: Path, event_log: Path, stopped: bool) -> PulumiCall:
    code, output = exit.code, exit.output
    head = ""
    with contextlib.suppress(FileNotFoundError), log.open("rb") as file:
        head = file.read(4096).decode(errors="replace")
    link = _PERMALINK.search(head) or _PERMALINK.search(output)
    events = read_event_log(event_log)
    # After a full disk or a wiped cache, we cannot tell how far Pulumi got.
    unknown_end = not events.complete and (event_log.exists() or "error" not in output.lower())
    # Status 2 is a Go panic, and 8 is an interrupt that we did not send.
    interrupted = code < 0 or code in (2, 8) or (code != 0 and (stopped or unknown_end))
    return PulumiCall(exit, events, event_log, link[1] if link else "", interrupted)
