"""The pod's side: carries out one order, and tells of it in the log. It never calls the API."""

import asyncio
import os
import signal
import sys
from pathlib import Path
from typing import cast

from sealane.api.deployable import RunProcess
from sealane.base.errors import TerminalError, TransientError
from sealane.base.files import private_dir
from sealane.base.redaction import Redactor, shorten
from sealane.kinds.pulumi.backend import BACKEND, check_login
from sealane.kinds.pulumi.cli.environment import child_environment
from sealane.kinds.pulumi.cli.workspace import Workspace
from sealane.kinds.pulumi.jobs import messages
from sealane.kinds.pulumi.jobs.messages import Event, JobRequest, JobResult, Report
from sealane.kinds.pulumi.jobs.source_archive import unpack_source
from sealane.kinds.pulumi.jobs.template import GRACE_SECONDS
from sealane.kinds.pulumi.model import PendingOperation, StackSpec
from sealane.kinds.pulumi.operations import perform, session_for
from sealane.kinds.pulumi.project import Project
from sealane.kinds.pulumi.references import secret_looking
from sealane.kinds.pulumi.run_spec import Code, Recorded, RunResult, RunSpec
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kube.client import KubeClient
from sealane.reconciler.engine import RunControl
from sealane.reconciler.orphans import Processes
from sealane.runtime.context import classify_error
from sealane.sources.artifact import digest_of
from sealane.sources.cache import Cache
from sealane.tools.toolbox import Toolbox

# With the reports, this stays below the size at which a kubelet rotates a log.
MAX_PROGRESS_BYTES = 1024**2
_LINGER_SECONDS = 5


class _Log:
    """The pod's Keeper, and its only way to speak."""

    def __init__(self, order: JobRequest) -> None:
        self.redactor = Redactor()
        self.redactor.add(*order.masks, *secret_looking(os.environ))
        self._key, self._room = order.key, MAX_PROGRESS_BYTES
        self._report = Report(processes=order.processes, pending=order.pending)
        # Without a namespace it asks the API server nothing.
        self._processes = Processes(cast(KubeClient, None), {}, "")

    async def describe(self, run_id: str, pid: int) -> RunProcess:
        return await self._processes.describe(run_id, pid)

    async def is_gone(self, process: RunProcess) -> bool:
        return bool(process.end_time)

    async def save_processes(self, processes: list[RunProcess]) -> None:
        self._report.processes = processes
        self._send()

    async def save_pending(self, pending: list[PendingOperation]) -> None:
        self._report.pending = pending
        self._send()

    def emit_now(self, reason: str, message: str, *, warning: bool = False) -> None:
        event = Event(reason=reason, message=self.redact(message), warning=warning)
        self._report.events = [*self._report.events, event]
        self.say(message)

    def end(self, findings: RunResult, ending: JobResult) -> None:
        report = self._report
        report.processes, report.pending, report.ending = (
            findings.processes,
            findings.pending,
            ending,
        )
        if len(messages.frame(report, self._key)) > messages.MAX_FRAME_BYTES:
            ending.answer, ending.reason = "", "RunFailed"
            ending.error = f"the result is larger than {messages.MAX_FRAME_BYTES} bytes"
        self._send()

    def redact(self, text: str) -> str:
        return shorten(self.redactor.redact(text))

    def say(self, text: str) -> None:
        if self._room > 0:
            text = self.redactor.redact(text)[: self._room].rstrip("\n")
            self._room -= len(text.encode(errors="replace")) + 1
            _print(text if self._room > 0 else f"{text}\n[the rest is left out]")

    def _send(self) -> None:
        _print(messages.frame(self._report, self._key))


async def carry_out(given: Path, home: Path) -> bool:
    """Says whether it worked."""
    control, loop = RunControl(), asyncio.get_running_loop()

    def stop() -> None:
        control.note = "its pod was told to stop"
        control.stop.set()
        loop.call_later(GRACE_SECONDS - 20, control.abort.set)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    order = JobRequest.model_validate(messages.decode((given / "order").read_bytes()))
    earlier = Recorded(order.earlier_target, order.earlier_project)
    log, findings = _Log(order), RunResult(order.processes, order.pending, earlier)
    ending = JobResult(earlier_target=earlier.target, earlier_project=earlier.project)
    try:
        work = _work(order, earlier, given, home)
        ending.answer = await _perform(order, work, findings, log, home, control)
    except Exception as cause:
        if isinstance(cause, OSError):
            cause = TransientError(f"the pod's disk or system failed: {cause}", reason="RunFailed")
        error = classify_error(cause, log.redactor)
        ending.error, ending.reason = log.redact(error.message), error.reason
        ending.terminal = isinstance(error, TerminalError)
        log.say(ending.error)
    ending.reached, ending.outputs = findings.reached, findings.outputs
    ending.permalink = findings.permalink
    ending.locks, ending.unsettled = findings.locks, findings.unsettled
    stopped = control.stop.is_set()
    log.end(findings, ending)
    if stopped:
        # A deleted pod takes its log with it, so give the operator time to read.
        await asyncio.sleep(_LINGER_SECONDS)
    return not ending.error


def _work(order: JobRequest, earlier: Recorded, given: Path, home: Path) -> RunSpec:
    code = None
    if order.code:
        data = b"".join(piece.read_bytes() for piece in sorted(given.glob("source-*")))
        snapshot = unpack_source(data, Cache(home / "cache"))
        project = Project(**order.code["project"])
        code = Code(snapshot, project, order.code["config"], order.code["secrets"])
    spec = StackSpec.model_validate(order.spec)
    return RunSpec(spec, order.target, order.runtime, order.env, code, earlier, order.repair)


async def _perform(
    order: JobRequest,
    work: RunSpec,
    findings: RunResult,
    log: _Log,
    home: Path,
    control: RunControl,
) -> str:
    env = _own_environment(home)
    settings = PulumiSettings(home / "cache", None, 1, env, namespace=order.namespace)
    check_login(work.env[BACKEND], work.env, settings)
    pulumi = await Toolbox(home / "tools", env=env, progress=log.say).pulumi(work.runtime)
    workspace = Workspace(private_dir(home / "stack"))
    scratch = private_dir(workspace.scratch)
    session = session_for(order.operation, log, work, order.run, findings)
    variables = child_environment(settings, work.env, pulumi, scratch, order.run.id)
    session.open(pulumi, variables, scratch, control)
    control.id, control.output = order.run.id, log.say
    answer = await perform(order.operation, session, workspace, digest_of, order.masked_outputs)
    return messages.pack(log.redact(answer) if isinstance(answer, str) else answer)


def _own_environment(home: Path) -> dict[str, str]:
    # Pulumi needs a user's name to take a lock, and the image may have none for our user id.
    env = {"USER": "sealane", "PULUMI_INFER_NAMESPACE": "1", **os.environ}
    if not os.access(env.get("HOME", ""), os.W_OK):
        env["HOME"] = str(private_dir(home / "home"))
    elif os.access(plugins := Path(env["HOME"], ".pulumi/plugins"), os.W_OK):
        env.setdefault("PULUMI_HOME", str(plugins.parent))
    return env


def _print(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()
