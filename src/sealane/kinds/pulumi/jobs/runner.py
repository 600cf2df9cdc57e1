"""Runs in the operator: starts a Job for each operation, and collects its result."""

import asyncio
import contextlib
import logging
from dataclasses import asdict
from typing import Any

from sealane.api.deployable import Run, RunProcess
from sealane.api.model import Json
from sealane.base.clock import Clock, timestamp
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.base.key import Key
from sealane.kinds.pulumi.adapter import STACK
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.cli.locks import ANY_PID
from sealane.kinds.pulumi.cli.session import trim_processes
from sealane.kinds.pulumi.jobs import first_job, messages, objects
from sealane.kinds.pulumi.jobs.job_watcher import JobWatcher
from sealane.kinds.pulumi.jobs.messages import JobRequest
from sealane.kinds.pulumi.jobs.objects import job_name
from sealane.kinds.pulumi.jobs.source_archive import PIECE_BYTES, pack_source
from sealane.kinds.pulumi.jobs.template import CONTAINER, RUN_LABEL
from sealane.kinds.pulumi.run_spec import RunResult, RunSpec
from sealane.kinds.pulumi.source import Context
from sealane.kube.resources import Resource
from sealane.reconciler.context import UNLOCKED
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Failed, Lost, Result, RunControl, Running, Succeeded
from sealane.reconciler.runs.orphans import Liveness, Processes

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 600
_NOT_FOR_THE_POD = ("gitAuth", "gitAuthSecret", "projectRepo", "secrets", "secretsRef", "envRefs")
_MAX_EVENTS = 20
_EVENTS = ("PendingOperations", "StaleLockCleared", "BackendRepaired", UNLOCKED)


class JobRunner:
    def __init__(
        self, deps: ReconcilerDeps, processes: Processes, image: str, or_process: str = ""
    ) -> None:
        self._mgr, self._client, self._fingerprints = deps.mgr, deps.mgr.client, deps.fingerprints
        self._processes, self._image, self._or_process = processes, image, or_process
        self._watchers: dict[tuple[Key, str], JobWatcher] = {}
        if image:
            self._mgr.tasks.spawn(self._sweep_forever())

    async def start(self, ctx: Context, run_spec: RunSpec, run: Run) -> None:
        watcher = self._watcher(ctx, run)
        try:
            await self._launch(ctx, run_spec, run)
        except SealaneError as error:
            watcher.create_error, watcher.never_started = error, True
            watcher.stop_reason = error.message
            await self._try_delete(watcher.namespace, watcher.name)

    async def observe(self, ctx: Context, run: Run) -> Running | Result:
        watcher, status = self._watcher(ctx, run), ctx.status
        state = await watcher.observe(outdated=ctx.generation != run.generation)
        if ctx.log:
            ctx.log.mirror(watcher.output)
        _update_status(ctx, run, watcher)
        if not state.finished:
            return Running(state.message, poll=watcher.poll)
        result = watcher.result or RunResult(wrote=True)
        result.processes, result.pending = status.processes, status.pending_operations
        if not (error := watcher.failure(state)):
            return Succeeded(watcher.answer(run.action), result)
        if watcher.result:
            return Failed(error, result)
        own = [each for each in status.processes if each.run == run.id]
        seen = any(each.pod for each in own)
        for process in own:
            # If no pod was recorded, the Job has ended and has no pod left.
            if not process.pod or await self._processes.liveness(process) is Liveness.GONE:
                process.end_time = process.end_time or timestamp(Clock().now())
        if not (state.message or seen):
            return Lost()
        if watcher.never_started:
            result.processes = [each for each in status.processes if each.run != run.id]
        return Failed(error, result)

    async def cancel(self, ctx: Context, run: Run) -> None:
        await self._watcher(ctx, run).stop("its Job was stopped")

    def delete_when_saved(self, key: Key, run: Run) -> None:
        """Delete the Job after its result is saved, since the pod's log is the only other copy."""
        if (key, job_name(run.id)) in self._watchers:
            self._mgr.tasks.spawn(self._delete_when_saved(key, run.id))

    def owns(self, ctx: Context, run: Run) -> bool:
        """Whether the run is in a Job, which an earlier operator process may have started."""
        recorded = any(each.run == run.id and each.pid == ANY_PID for each in ctx.status.processes)
        return recorded or (ctx.key, job_name(run.id)) in self._watchers

    def cleanup(self, key: Key) -> None:
        self._watchers = {at: each for at, each in self._watchers.items() if at[0] != key}

    async def run_read_only(
        self, ctx: Context, run_spec: RunSpec, run: Run, control: RunControl
    ) -> Any:
        watcher = self._watcher(ctx, run)
        try:
            await self._launch(ctx, run_spec, run)
            while not (state := await watcher.observe(outdated=self._is_edited(ctx))).finished:
                if control.message != state.message:
                    control.message = state.message
                    ctx.enqueue()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(control.stop.wait(), watcher.poll)
                if control.stop.is_set():
                    raise TransientError(f"stopped: {state.message}", reason="RunInterrupted")
        finally:
            self._watchers.pop((ctx.key, watcher.name), None)
            await self._try_delete(watcher.namespace, watcher.name)
        if error := watcher.failure(state):
            raise error
        return watcher.answer(run_spec.operation)

    def _is_edited(self, ctx: Context) -> bool:
        newest = self._mgr.cache.get(ctx.key) or ctx.obj
        return bool(newest["metadata"]["generation"] != ctx.generation)

    def _watcher(self, ctx: Context, run: Run) -> JobWatcher:
        at, clock = (ctx.key, job_name(run.id)), self._mgr.clock
        if at not in self._watchers:
            key = self._key(ctx, run)
            self._watchers[at] = JobWatcher(self._client, clock, ctx.key.namespace, at[1], key)
        return self._watchers[at]

    def _key(self, ctx: Context, run: Run) -> str:
        """Derive the key, so that we can read a report after the Job's Secrets are deleted."""
        return self._fingerprints.of("job", [ctx.uid, run.id]).rpartition(":")[2]

    async def _launch(self, ctx: Context, run_spec: RunSpec, run: Run) -> None:
        source = await _source(run_spec)
        code = run_spec.code if source else None
        values = [*run_spec.env.values(), *(code.secrets.values() if code else ())]
        recorded = [each for each in ctx.status.processes if each.run != run.id]
        request = JobRequest(
            operation=run_spec.operation,
            run=run,
            namespace=ctx.key.namespace,
            key=self._key(ctx, run),
            spec={k: v for k, v in run_spec.spec.dump().items() if k not in _NOT_FOR_THE_POD},
            target=run_spec.target,
            runtime=run_spec.runtime,
            env=dict(run_spec.env),
            repair=run_spec.repair,
            must_exist=run_spec.must_exist,
            failure_hint=first_job.failure_hint(ctx, self._or_process),
            unclaimed=run_spec.unclaimed,
            allowance=run_spec.allowance,
            processes=[await self._with_end_time(each) for each in recorded],
            pending=ctx.status.pending_operations,
            masked_outputs=sorted(run_spec.masked_outputs),
            # Send only these values. The redactor also knows the git credentials, which the pod
            # must not get.
            masks=[value for value in values if ctx.reader.redactor.reveals(value)],
        )
        if code:
            config = {"config": dict(code.config), "secrets": dict(code.secrets)}
            request.code = {"project": asdict(code.project), **config}
        if len(data := messages.encode(request)) > PIECE_BYTES:
            raise TerminalError(
                f"the config and variables are larger than {PIECE_BYTES // 1024} KiB when "
                "compressed, the most that a Job can be given; mount large ones by podTemplate"
            )
        await objects.create(ctx, job_name(run.id), self._image, data, source)

    async def _with_end_time(self, process: RunProcess) -> RunProcess:
        """Mark a dead process as ended, because the pod cannot check that itself."""
        if process.end_time or await self._processes.liveness(process) is not Liveness.GONE:
            return process
        return process.model_copy(update={"end_time": timestamp(Clock().now())})

    async def _delete_when_saved(self, key: Key, run_id: str) -> None:
        pause, name = 0.05, job_name(run_id)
        while _running_job(self._mgr.cache.get(key)) == name:
            await asyncio.sleep(pause)
            pause = min(pause * 2, 5)
        self._watchers.pop((key, name), None)  # After a destroy, `cleanup` may have run first.
        await self._try_delete(key.namespace, name)

    async def _try_delete(self, namespace: str, name: str) -> None:
        with contextlib.suppress(SealaneError):  # The sweep retries.
            await objects.delete(self._client, namespace, name)

    async def _sweep_forever(self) -> None:
        while True:
            for namespace in self._mgr.namespaces or [""]:
                try:
                    for job in await self._client.list(objects.JOBS, namespace, selector=RUN_LABEL):
                        await self._sweep(job["metadata"])
                except SealaneError as error:
                    log.warning("cannot look for Jobs that are left over: %s", error.message)
            await self._mgr.clock.sleep(_SWEEP_SECONDS)

    async def _sweep(self, job: Json) -> None:
        """Delete a Job that no run refers to. A run is recorded before its Job is created."""
        namespace, name = job["namespace"], job["name"]
        owner = job.get("annotations", {}).get(objects.STACK_ANNOTATION)
        if not owner or (Key(STACK.kind, namespace, owner), name) in self._watchers:
            return
        stack = await self._client.find(Resource.of(STACK), namespace, owner)
        if not stack or (self._mgr.shard.selects(stack) and _running_job(stack) != name):
            await objects.delete(self._client, namespace, name)


async def _source(run_spec: RunSpec) -> list[bytes]:
    if not run_spec.code or run_spec.operation in ("PlanDestroy", "Outputs", "History"):
        return []
    try:
        return await pack_source(run_spec.code.snapshot)
    except SealaneError:
        if run_spec.operation == "Destroy" and not options.runs_program(run_spec.spec):
            return []
        raise


def _running_job(stack: Json | None) -> str:
    run = ((stack or {}).get("status") or {}).get("run")
    return job_name(run["id"]) if run else ""


def pod_record(run: Run) -> RunProcess:
    """Return a record that matches all the Job's processes. It is saved before the Job exists.

    With it, we recognise the Job's lock if its pod dies.
    """
    return RunProcess(
        run=run.id,
        host=job_name(run.id),
        pid=ANY_PID,
        start_ticks=0,
        start_time=run.start_time,
        boot_id="",
        pid_namespace="",
    )


def _update_status(ctx: Context, run: Run, watcher: JobWatcher) -> None:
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
        if status.new_target and report.found != "Unchecked":
            status.new_target.found = report.found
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
