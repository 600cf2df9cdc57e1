"""Runs in a Job's pod: performs one request, and reports to the log. It never calls the API."""

import asyncio
import os
import signal
import sys
from pathlib import Path
from typing import Any, cast

from sealane.api.deployable import RunProcess
from sealane.base.errors import TerminalError, TransientError
from sealane.base.files import private_dir
from sealane.base.redaction import Redactor, shorten
from sealane.kinds.pulumi.backend import BACKEND, check_access_token
from sealane.kinds.pulumi.cli.environment import child_environment
from sealane.kinds.pulumi.cli.session import Session
from sealane.kinds.pulumi.cli.workspace import Workspace
from sealane.kinds.pulumi.jobs import messages
from sealane.kinds.pulumi.jobs.messages import JobRequest, JobResult, Report, ReportedEvent
from sealane.kinds.pulumi.jobs.source_archive import unpack_source
from sealane.kinds.pulumi.jobs.template import GRACE_SECONDS
from sealane.kinds.pulumi.model import Found, PendingOperation, StackSpec
from sealane.kinds.pulumi.project import Project
from sealane.kinds.pulumi.references import secret_looking
from sealane.kinds.pulumi.run import perform, session_class
from sealane.kinds.pulumi.run_spec import Code, RunSpec
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kube.client import KubeClient
from sealane.reconciler.engine import RunControl
from sealane.reconciler.runs.orphans import Processes
from sealane.runtime.context import classify_error
from sealane.sources.artifact import digest_of
from sealane.sources.cache import DiskCache
from sealane.tools.toolbox import Toolbox

# This plus the reports stays below the size at which a kubelet rotates a log.
MAX_PROGRESS_BYTES = 1024**2
_LINGER_SECONDS = 5
_PULUMI_FAILED = ("RunFailed", "PreviewFailed", "InitializationFailed", "StackNotFound")


class _PodLog:
    """The pod's `RunStore`. The log is the pod's only channel to the operator."""

    def __init__(self, request: JobRequest) -> None:
        self.redactor = Redactor()
        self.redactor.add(*request.masks, *secret_looking(os.environ))
        self._key, self._bytes_left = request.key, MAX_PROGRESS_BYTES
        self._report = Report(processes=request.processes, pending=request.pending)
        # With no namespace, `Processes` never uses its client.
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

    async def save_found(self, found: Found) -> None:
        self._report.found = found
        self._send()

    def emit_now(self, reason: str, message: str, *, warning: bool = False) -> None:
        event = ReportedEvent(reason=reason, message=self.redact(message), warning=warning)
        self._report.events = [*self._report.events, event]
        self.write(message)

    def end(self, result: JobResult) -> None:
        report = self._report
        report.processes, report.pending = result.processes, result.pending
        report.job_result = result
        if len(messages.frame(report, self._key)) > messages.MAX_FRAME_BYTES:
            result.answer, result.reason = "", "RunFailed"
            result.error = f"the result is larger than {messages.MAX_FRAME_BYTES} bytes"
        self._send()

    def redact(self, text: str) -> str:
        return shorten(self.redactor.redact(text))

    def write(self, text: str) -> None:
        if self._bytes_left > 0:
            text = self.redactor.redact(text)[: self._bytes_left].rstrip("\n")
            self._bytes_left -= len(text.encode(errors="replace")) + 1
            _print(text if self._bytes_left > 0 else f"{text}\n[the rest is left out]")

    def _send(self) -> None:
        _print(messages.frame(self._report, self._key))


async def run_request(request_dir: Path, home: Path) -> bool:
    """Perform the mounted request, and return whether it succeeded."""
    control, loop = RunControl(), asyncio.get_running_loop()

    def stop() -> None:
        control.message = "its pod was told to stop"
        control.stop.set()
        loop.call_later(GRACE_SECONDS - 20, control.abort.set)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    request = JobRequest.model_validate(
        messages.decode((request_dir / messages.REQUEST_FILE).read_bytes())
    )
    log, result = _PodLog(request), JobResult(processes=request.processes, pending=request.pending)
    control.id, control.output = request.run.id, log.write
    try:
        run_spec = _run_spec(request, request_dir, home)
        session = session_class(run_spec)(log, run_spec, request.run, result, digest_of)
        answer = await _perform(session, request.namespace, home, control)
        result.answer = messages.pack(log.redact(answer) if isinstance(answer, str) else answer)
    except Exception as cause:
        if isinstance(cause, OSError):
            cause = TransientError(f"the pod's disk or system failed: {cause}", reason="RunFailed")
        error = classify_error(cause, log.redactor)
        hint = request.failure_hint if error.reason in _PULUMI_FAILED else ""
        result.error, result.reason = log.redact(f"{error.message}\n{hint}"), error.reason
        result.terminal = isinstance(error, TerminalError)
        log.write(result.error)
    stopped = control.stop.is_set()
    log.end(result)
    if stopped:
        # A deleted pod's log is deleted with it, so give the operator time to read the result.
        await asyncio.sleep(_LINGER_SECONDS)
    return not result.error


def _run_spec(request: JobRequest, request_dir: Path, home: Path) -> RunSpec:
    code = None
    if request.code:
        data = b"".join(piece.read_bytes() for piece in sorted(request_dir.glob("source-*")))
        snapshot = unpack_source(data, DiskCache(home / "cache"))
        project = Project(**request.code["project"])
        code = Code(snapshot, project, request.code["config"], request.code["secrets"])
    spec = StackSpec.model_validate(request.spec)
    options = request.model_dump(
        include={"repair", "operation", "masked_outputs", "must_exist", "unclaimed"}
    )
    options["allowance"] = request.allowance
    return RunSpec(spec, request.target, request.runtime, request.env, code, **options)


async def _perform(session: Session, namespace: str, home: Path, control: RunControl) -> Any:
    run_spec, env = session.run_spec, _own_environment(home)
    settings = PulumiSettings(home / "cache", None, 1, env, namespace=namespace)
    check_access_token(run_spec.env[BACKEND], run_spec.env, settings)
    toolbox = Toolbox(home / "tools", env=env, progress=control.output)
    pulumi = await toolbox.pulumi(run_spec.runtime)
    workspace = Workspace(private_dir(home / "stack"))
    variables = child_environment(settings, run_spec.env, pulumi, private_dir(workspace.scratch))
    session.open(pulumi, variables, workspace, control)
    return await perform(session)


def _own_environment(home: Path) -> dict[str, str]:
    # Pulumi needs a user name to take a lock, and the image may have none for our user id.
    env = {"USER": "sealane", "PULUMI_INFER_NAMESPACE": "1", **os.environ}
    if not os.access(env.get("HOME", ""), os.W_OK):
        env["HOME"] = str(private_dir(home / "home"))
    elif os.access(plugins := Path(env["HOME"], ".pulumi/plugins"), os.W_OK):
        env.setdefault("PULUMI_HOME", str(plugins.parent))
    return env


def _print(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()
