"""Records a Job's processes in `status.processes`, so that we recognise its lock if it dies."""

from sealane.api.deployable import Run, RunProcess
from sealane.kinds.pulumi.cli.locks import ANY_PID
from sealane.kinds.pulumi.cli.session import trim_processes
from sealane.kinds.pulumi.jobs.job_watcher import JobWatcher
from sealane.kinds.pulumi.jobs.objects import job_name
from sealane.kinds.pulumi.jobs.template import CONTAINER
from sealane.kinds.pulumi.model import StackStatus
from sealane.kinds.pulumi.source import Context
from sealane.reconciler.context import UNLOCKED

_MAX_EVENTS = 20
_EVENTS = ("PendingOperations", "StaleLockCleared", "BackendRepaired", UNLOCKED)


def pod_record(run: Run) -> RunProcess:
    """Return a record that matches all the Job's processes. It is saved before the Job exists."""
    return RunProcess(
        run=run.id,
        host=job_name(run.id),
        pid=ANY_PID,
        start_ticks=0,
        start_time=run.start_time,
        boot_id="",
        pid_namespace="",
    )


def is_job(status: StackStatus, run: Run) -> bool:
    return any(each.run == run.id and each.pid == ANY_PID for each in status.processes)


def update_status(ctx: Context, run: Run, watcher: JobWatcher) -> None:
    """Copy the newest report into status.

    The user's program can forge reports, so a record made from one never identifies a process that
    we might signal.
    """
    status, report = ctx.status, watcher.report
    earlier = [each for each in status.processes if each.run != run.id]
    own = [each for each in status.processes if each.run == run.id]
    if report:
        named = {(each.run, each.pid) for each in report.processes}
        earlier = [each for each in earlier if (each.run, each.pid) in named]
        # With `hostNetwork`, a pod has the node's host name, so only the process id identifies it.
        reported = {"host", "pid", "start_time", "end_time"}
        own = [
            pod_record(run).model_copy(update=each.model_dump(include=reported))
            for each in report.processes
            if each.run == run.id
        ]
        own += [] if report.job_result else [pod_record(run)]
        status.pending_operations = report.pending
        for event in report.events[watcher.events_emitted : _MAX_EVENTS]:
            if event.reason in _EVENTS:
                ctx.emit_now(event.reason, event.message, warning=event.warning)
        watcher.events_emitted = len(report.events)
    if watcher.pod:
        pod = watcher.pod["metadata"]
        for process in own:
            process.pod, process.pod_uid = f"{pod['namespace']}/{pod['name']}", pod["uid"]
            process.container = CONTAINER
    status.processes = trim_processes([*earlier, *own])
