"""The operator's side: gives each operation to a Job, and takes its result."""

import asyncio
import contextlib
import logging
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from sealane.api.deployable import Run, RunProcess
from sealane.api.model import Json
from sealane.base.clock import Clock, timestamp
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.base.key import Key
from sealane.kinds.pulumi.adapter import STACK
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.jobs import messages, objects, pod_status, records
from sealane.kinds.pulumi.jobs.job_watcher import JobWatcher
from sealane.kinds.pulumi.jobs.messages import JobRequest, JobResult
from sealane.kinds.pulumi.jobs.objects import job_name
from sealane.kinds.pulumi.jobs.source_archive import PIECE_BYTES, pack_source
from sealane.kinds.pulumi.jobs.template import RUN_LABEL
from sealane.kinds.pulumi.operations import Operation
from sealane.kinds.pulumi.run_spec import Recorded, RunResult, RunSpec
from sealane.kinds.pulumi.source import Context
from sealane.kube.resources import Resource
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import Failed, Lost, Result, RunControl, Running, Succeeded
from sealane.reconciler.orphans import Liveness, Processes

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 600
_NOT_FOR_THE_POD = ("gitAuth", "gitAuthSecret", "projectRepo", "secrets", "secretsRef", "envRefs")


class Jobs:
    def __init__(self, shared: ReconcilerDeps, processes: Processes, image: str) -> None:
        self._mgr, self._client, self._hashes = shared.mgr, shared.mgr.client, shared.fingerprints
        self._processes, self._image = processes, image
        self._followers: dict[tuple[Key, str], JobWatcher] = {}
        self._earlier: dict[Key, Recorded] = {}
        if image:
            self._mgr.tasks.spawn(self._keep_sweeping())

    async def start(self, ctx: Context, work: RunSpec, run: Run) -> None:
        self._earlier[ctx.key] = work.earlier
        try:
            await self._launch(ctx, work, run, run.action)
        except SealaneError as error:
            follower = self._follower(ctx, run)
            follower.refusal, follower.unstarted = error, True
            follower.abandoned = error.message
            with contextlib.suppress(SealaneError):
                await objects.delete(self._client, follower.namespace, follower.name)

    async def observe(self, ctx: Context, run: Run) -> Running | Result:
        follower, status = self._follower(ctx, run), ctx.status
        sight = await follower.look(outdated=ctx.generation != run.generation)
        if ctx.log:
            ctx.log.mirror(follower.output)
        records.note(ctx, run, follower)
        if not sight.over:
            return Running(sight.message, poll=follower.poll)
        if follower.report and (ending := follower.report.ending):
            earlier = Recorded(ending.earlier_target, ending.earlier_project)
            findings = RunResult(status.processes, status.pending_operations, earlier)
            findings.reached, findings.outputs = ending.reached, ending.outputs
            findings.permalink = ending.permalink
            findings.locks, findings.unsettled = ending.locks, ending.unsettled
            if error := _failure(ending, follower):
                return Failed(error, findings)
            return Succeeded(messages.unpack(run.action, ending.answer), findings)
        own = [each for each in status.processes if each.run == run.id]
        seen = any(each.pod for each in own)
        for process in own:
            # With no pod on record, the Job is over and has none left.
            if not process.pod or await self._processes.liveness(process) is Liveness.GONE:
                process.end_time = process.end_time or timestamp(Clock().now())
        if not (sight.message or seen):
            return Lost()
        findings = RunResult(
            status.processes, status.pending_operations, Recorded(None, None), True
        )
        if follower.unstarted and ctx.key in self._earlier:
            findings.earlier, findings.reached = self._earlier[ctx.key], False
            findings.processes = [each for each in status.processes if each.run != run.id]
        message = sight.message or f"Job {follower.name} was deleted"
        return Failed(follower.refusal or TransientError(message, reason="PodFailed"), findings)

    async def cancel(self, ctx: Context, run: Run) -> None:
        await self._follower(ctx, run).stop("its Job was stopped")

    def retire(self, key: Key, run: Run) -> None:
        """The pod's log is the only copy of the result, so it stays until that is saved."""
        if self.follows(key, run):
            self._mgr.tasks.spawn(self._retire(key, run.id))

    def follows(self, key: Key, run: Run) -> bool:
        return (key, job_name(run.id)) in self._followers

    def forget(self, key: Key) -> None:
        self._earlier.pop(key, None)
        self._followers = {at: each for at, each in self._followers.items() if at[0] != key}

    async def ask(
        self,
        ctx: Context,
        work: RunSpec,
        run: Run,
        operation: Operation,
        control: RunControl,
        masked_outputs: Collection[str],
    ) -> Any:
        follower = self._follower(ctx, run)
        try:
            await self._launch(ctx, work, run, operation, masked_outputs)
            while not (sight := await follower.look(outdated=self._is_edited(ctx))).over:
                if control.note != sight.message:
                    control.note = sight.message
                    ctx.enqueue()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(control.stop.wait(), follower.poll)
                if control.stop.is_set():
                    raise TransientError(f"stopped: {sight.message}", reason="RunInterrupted")
        finally:
            self._followers.pop((ctx.key, follower.name), None)
            with contextlib.suppress(SealaneError):  # The sweep tries again.
                await objects.delete(self._client, follower.namespace, follower.name)
        if not (ending := follower.report and follower.report.ending):
            message = sight.message or f"Job {follower.name} was deleted"
            raise TransientError(message, reason="PodFailed")
        if error := _failure(ending, follower):
            raise error
        return messages.unpack(operation, ending.answer)

    def _is_edited(self, ctx: Context) -> bool:
        newest = self._mgr.cache.get(ctx.key) or ctx.obj
        return bool(newest["metadata"]["generation"] != ctx.generation)

    def _follower(self, ctx: Context, run: Run) -> JobWatcher:
        at, clock = (ctx.key, job_name(run.id)), self._mgr.clock
        if at not in self._followers:
            key = self._key(ctx, run)
            self._followers[at] = JobWatcher(self._client, clock, ctx.key.namespace, at[1], key)
        return self._followers[at]

    def _key(self, ctx: Context, run: Run) -> str:
        """Derived, so that a report can be read after the Job's Secrets have gone."""
        return self._hashes.of("job", [ctx.uid, run.id]).rpartition(":")[2]

    async def _launch(
        self,
        ctx: Context,
        work: RunSpec,
        run: Run,
        operation: Operation,
        masked_outputs: Collection[str] = (),
    ) -> None:
        source = await _source(work, operation)
        code = work.code if source else None
        values = [*work.env.values(), *(code.secrets.values() if code else ())]
        suspects = ctx.status.processes if operation == run.action else []
        order = JobRequest(
            operation=operation,
            run=run,
            namespace=ctx.key.namespace,
            key=self._key(ctx, run),
            spec={k: v for k, v in work.spec.dump().items() if k not in _NOT_FOR_THE_POD},
            target=work.target,
            runtime=work.runtime,
            env=dict(work.env),
            repair=work.repair,
            earlier_target=work.earlier.target,
            earlier_project=work.earlier.project,
            processes=[await self._judged(each) for each in suspects if each.run != run.id],
            pending=ctx.status.pending_operations,
            masked_outputs=sorted(masked_outputs),
            # Not all that the redactor knows: that includes the login for git.
            masks=[value for value in values if ctx.reader.redactor.reveals(value)],
        )
        if code:
            config = {"config": dict(code.config), "secrets": dict(code.secrets)}
            order.code = {"project": asdict(code.project), **config}
        if len(data := messages.encode(order)) > PIECE_BYTES:
            raise TerminalError(
                f"the config and variables are larger than {PIECE_BYTES // 1024} KiB when "
                "compressed, the most that a Job can be given; mount large ones by podTemplate"
            )
        await objects.create(ctx, job_name(run.id), self._image, data, source)

    async def _judged(self, process: RunProcess) -> RunProcess:
        """The pod cannot look for itself."""
        if process.end_time or await self._processes.liveness(process) is not Liveness.GONE:
            return process
        return process.model_copy(update={"end_time": timestamp(Clock().now())})

    async def _retire(self, key: Key, run_id: str) -> None:
        pause, name = 0.05, job_name(run_id)
        while _running_job(self._mgr.cache.get(key)) == name:
            await asyncio.sleep(pause)
            pause = min(pause * 2, 5)
        self._followers.pop((key, name), None)  # After a destroy, `forget` may have come first.
        with contextlib.suppress(SealaneError):  # The sweep tries again.
            await objects.delete(self._client, key.namespace, name)

    async def _keep_sweeping(self) -> None:
        while True:
            for namespace in self._mgr.namespaces or [""]:
                try:
                    for job in await self._client.list(objects.JOBS, namespace, selector=RUN_LABEL):
                        await self._sweep(job["metadata"])
                except SealaneError as error:
                    log.warning("cannot look for Jobs that are left over: %s", error.message)
            await self._mgr.clock.sleep(_SWEEP_SECONDS)

    async def _sweep(self, job: Json) -> None:
        """A run is recorded before its Job is made, so a Job with no record is finished with."""
        namespace, name = job["namespace"], job["name"]
        owner = job.get("annotations", {}).get(objects.STACK_NOTE)
        if not owner or (Key(STACK.kind, namespace, owner), name) in self._followers:
            return
        stack = await self._client.find(Resource.of(STACK), namespace, owner)
        if not stack or (self._mgr.shard.selects(stack) and _running_job(stack) != name):
            await objects.delete(self._client, namespace, name)


async def _source(work: RunSpec, operation: Operation) -> list[bytes]:
    if not work.code or operation in ("PlanDestroy", "Outputs"):
        return []
    try:
        return await pack_source(work.code.snapshot)
    except SealaneError:
        if operation == "Destroy" and not options.runs_program(work.spec):
            return []
        raise


def _failure(ending: JobResult, follower: JobWatcher) -> SealaneError | None:
    error, pod = ending.failure(), follower.pod
    if error and pod and not follower.abandoned:
        cause = pod_status.out_of_memory(pod) or pod_status.disruption(pod)
        error.message = f"{cause}: {error.message}" if cause else error.message
    return error


def _running_job(stack: Json | None) -> str:
    run = ((stack or {}).get("status") or {}).get("run")
    return job_name(run["id"]) if run else ""
