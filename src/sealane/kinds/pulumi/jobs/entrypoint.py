"""Runs in a Job's pod: performs one request, and reports to the log. It never calls the API."""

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
from sealane.kinds.pulumi.backend import BACKEND, check_access_token
from sealane.kinds.pulumi.cli.environment import child_environment
from sealane.kinds.pulumi.cli.workspace import Workspace
from sealane.kinds.pulumi.jobs import messages
from sealane.kinds.pulumi.jobs.messages import (
    REQUEST_FILE,
    JobRequest,
    JobResult,
    Report,
    ReportedEvent,
)
from sealane.kinds.pulumi.jobs.source_archive import unpack_source
from sealane.kinds.pulumi.jobs.template import GRACE_SECONDS
from sealane.kinds.pulumi.model import PendingOperation, StackSpec
from sealane.kinds.pulumi.project import Project
from sealane.kinds.pulumi.references import secret_looking
from sealane.kinds.pulumi.run import perform, session_for
from sealane.kinds.pulumi.run_spec import Code, RecordedTarget, RunResult, RunSpec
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

    def emit_now(self, reason: str, message: str, *, warning: bool = False) -> None:
        event = ReportedEvent(reason=reason, message=self.redact(message), warning=warning)
        self._report.events = [*self._report.events, event]
        self.write(message)

    def end(self, result: RunResult, job_result: JobResult) -> None:
        for name in messages.RESULT_FIELDS:
            setattr(job_result, name, getattr(result, name))
        report = self._report
        report.processes, report.pending = result.processes, result.pending
        report.job_result = job_result
        if len(messages.frame(report, self._key)) > messages.MAX_FRAME_BYTES:
            job_result.answer, job_result.reason = "", "RunFailed"
            job_result.error = f"the result is larger than {messages.MAX_FRAME_BYTES} bytes"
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
    request = JobRequest.model_validate(messages.decode((request_dir / REQUEST_FILE).read_bytes()))
    earlier = RecordedTarget(request.earlier_target, request.earlier_project)
    log, result = _PodLog(request), RunResult(request.processes, request.pending, earlier)
    job_result = JobResult(earlier_target=earlier.target, earlier_project=earlier.project)
    try:
        run_spec = _run_spec(request, earlier, request_dir, home)
        job_result.answer = await _perform(request, run_spec, result, log, home, control)
    except Exception as cause:
        if isinstance(cause, OSError):
            cause = TransientError(f"the pod's disk or system failed: {cause}", reason="RunFailed")
        error = classify_error(cause, log.redactor)
        job_result.error, job_result.reason = log.redact(error.message), error.reason
        job_result.terminal = isinstance(error, TerminalError)
        log.write(job_result.error)
    stopped = control.stop.is_set()
    log.end(result, job_result)
    if stopped:
        # A deleted pod's log is deleted with it, so give the operator time to read the result.
        await asyncio.sleep(_LINGER_SECONDS)
    return not job_result.error


def _run_spec(
    request: JobRequest, earlier: RecordedTarget, request_dir: Path, home: Path
) -> RunSpec:
    code = None
    if request.code:
        data = b"".join(piece.read_bytes() for piece in sorted(request_dir.glob("source-*")))
        snapshot = unpack_source(data, DiskCache(home / "cache"))
        project = Project(**request.code["project"])
        code = Code(snapshot, project, request.code["config"], request.code["secrets"])
    spec = StackSpec.model_validate(request.spec)
    return RunSpec(
        spec, request.target, request.runtime, request.env, code, earlier, request.repair
    )


async def _perform(
    request: JobRequest,
    run_spec: RunSpec,
    result: RunResult,
    log: _PodLog,
    home: Path,
    control: RunControl,
) -> str:
    env = _own_environment(home)
    settings = PulumiSettings(home / "cache", None, 1, env, namespace=request.namespace)
    check_access_token(run_spec.env[BACKEND], run_spec.env, settings)
    pulumi = await Toolbox(home / "tools", env=env, progress=log.write).pulumi(run_spec.runtime)
    workspace = Workspace(private_dir(home / "stack"))
    scratch = private_dir(workspace.scratch)
    session = session_for(request.operation, log, run_spec, request.run, result)
    variables = child_environment(settings, run_spec.env, pulumi, scratch)
    session.open(pulumi, variables, scratch, control)
    control.id, control.output = request.run.id, log.write
    answer = await perform(request.operation, session, workspace, digest_of, request.masked_outputs)
    return messages.pack(log.redact(answer) if isinstance(answer, str) else answer)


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
