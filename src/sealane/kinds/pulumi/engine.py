"""The engine of Stack. It runs each operation in a child process or in a Job."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sealane.api.deployable import Action, LeftBehind, Run, RunProcess
from sealane.base.aio import in_thread
from sealane.base.backoff import MAX_DELAY, backoff
from sealane.base.duration import parse_duration
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import Key
from sealane.base.redaction import MASK
from sealane.kinds.pulumi import guard, updates
from sealane.kinds.pulumi import status as upstream_status
from sealane.kinds.pulumi.adapter import STACK
from sealane.kinds.pulumi.backend import BACKEND, check_durable, resolve_relative
from sealane.kinds.pulumi.cli.command import PULUMI
from sealane.kinds.pulumi.cli.environment import child_environment
from sealane.kinds.pulumi.cli.file_backend import FileBackend
from sealane.kinds.pulumi.cli.session import PENDING, Session, trim_processes
from sealane.kinds.pulumi.cli.workspace import Workspaces
from sealane.kinds.pulumi.inputs import StackResolver
from sealane.kinds.pulumi.jobs import select_runner
from sealane.kinds.pulumi.jobs.runner import JobRunner, pod_record
from sealane.kinds.pulumi.model import Found, PendingOperation, StackSpec, StackStatus
from sealane.kinds.pulumi.pinner import StackPinner
from sealane.kinds.pulumi.run import TOO_LARGE, perform, session_class
from sealane.kinds.pulumi.run_spec import Operation, RunResult, RunSpec
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kinds.pulumi.source import Context
from sealane.kinds.pulumi.targets import Targets
from sealane.reconciler.changes import Change
from sealane.reconciler.engine import (
    Dependency,
    Engine,
    Failed,
    Health,
    Healthy,
    Inputs,
    LaterUpdate,
    Lost,
    Newest,
    Outdated,
    Output,
    Result,
    RunControl,
    Running,
    Succeeded,
)
from sealane.reconciler.engine_deps import EngineDeps
from sealane.reconciler.runs import cancel_unlock
from sealane.reconciler.runs.orphans import Liveness, Processes
from sealane.reconciler.runs.tool_process import ToolRuns
from sealane.runtime.conditions import Outcome
from sealane.runtime.context import classify_error

_CONFLICT_RETRY = 5.0


class StackEngine(Engine[StackSpec, StackStatus, RunSpec]):
    def __init__(self, engine_deps: EngineDeps) -> None:
        deps, sources = engine_deps.reconciler, engine_deps.sources
        settings = PulumiSettings.of(engine_deps.settings, engine_deps.pod_namespace)
        self._toolbox, self._processes = engine_deps.toolbox, engine_deps.processes
        self.workers, self.reasons = settings.workers, upstream_status.REASON_MAPPING
        self.pinner = StackPinner(sources, settings)
        self._local, self._settings = deps.local_runs, settings
        self._keyed_hash = partial(deps.fingerprints.of, "workspace")
        self._targets = Targets(partial(deps.fingerprints.of, "backend"))
        self._resolver = StackResolver(sources, self._targets, deps.fingerprints, settings)
        self._tool_runs = ToolRuns(PULUMI, deps.local_runs, self._processes)
        self._workspaces = Workspaces(settings.cache_dir / "workspaces")
        self._jobs = JobRunner(deps, self._processes, settings.job_image, settings.or_process)
        upstream_status.register_metrics(deps.mgr)

    def dependencies(self, spec: StackSpec, namespace: str) -> Sequence[Dependency]:
        found = []
        for index, each in enumerate(spec.prerequisites):
            within = each.requirement.succeeded_within_duration
            try:
                seconds = parse_duration(within) if within else None
            except ValueError as error:
                field = f"spec.prerequisites[{index}].requirement.succeededWithinDuration"
                raise TerminalError(f"{field}: {error}") from None
            found.append(Dependency(Key(STACK.kind, namespace, each.name), seconds))
        return found

    async def inputs(self, ctx: Context) -> Inputs[RunSpec]:
        return await self._resolver.update(ctx)

    async def destroy_inputs(self, ctx: Context) -> Inputs[RunSpec] | None:
        target = ctx.status.target
        workspace = await in_thread(self._workspaces.peek, self._workspace_of(ctx.key))
        has_copy = target is not None and workspace.is_prepared_for(self._keyed_hash(target.dump()))
        has_copy = has_copy and not select_runner.in_job(ctx.spec, self._settings)
        return await self._resolver.destroy(ctx, has_copy=has_copy)

    async def left_behind_inputs(self, ctx: Context, entry: LeftBehind) -> Inputs[RunSpec]:
        return await self._resolver.destroy_left_behind(ctx, entry)

    async def takes_over(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        """Answer from status. The first run looks at the stack, and stops if it is occupied."""
        run_spec = inputs.run_spec
        # A first Job may lack variables that decided which resources the program made.
        return run_spec.must_exist or self._targets.is_occupied(ctx, run_spec.target)

    async def changed_by_others(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        """Start no process: go by the last check, and by the history of a `file://` backend."""
        run_spec, applied, check = inputs.run_spec, ctx.status.applied, ctx.state.drift_check
        if not applied or run_spec.unclaimed or run_spec.spec.preview:
            return False
        if run_spec.in_job or not run_spec.env[BACKEND].startswith("file://"):
            return bool(check and check.later_update)
        backend = resolve_relative(run_spec.env[BACKEND], ctx.key, self._settings)
        files = FileBackend.at(backend, run_spec.target)
        history = map(updates.summary, files.history() if files else ())
        moved = not self._targets.same(ctx.status.target, run_spec.target)
        found = await in_thread(updates.later_update, history, "", ctx.new_id(0), applied, moved)
        return found is not None

    def adopt(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        adopted = upstream_status.succeeded_upstream(ctx, inputs.revision)
        if adopted and not ctx.spec.preview:
            self._targets.record_start(ctx, inputs.run_spec)
        return adopted

    async def plan(
        self, ctx: Context, inputs: Inputs[RunSpec], action: Action, control: RunControl
    ) -> Sequence[Change]:
        if action == "Destroy":
            return list(await self._run_read_only(ctx, inputs, "PlanDestroy", control))
        if inputs.run_spec.spec.preview:
            return []
        moves = self._targets.moves(ctx, inputs.run_spec.target)
        # The preview does more for a plan that may wait, so it must know the namespace's minimum.
        spec = inputs.run_spec.spec.model_copy(update={"approval": ctx.approval})
        inputs = replace(inputs, run_spec=replace(inputs.run_spec, spec=spec))
        return [*moves, *await self._run_read_only(ctx, inputs, "PlanApply", control)]

    async def drift(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Sequence[Change]:
        if inputs.run_spec.spec.preview:
            raise TerminalError("spec.drift: spec.preview applies nothing; remove one of them")
        return list(await self._run_read_only(ctx, inputs, "Drift", control))

    async def later_update(
        self,
        ctx: Context,
        inputs: Inputs[RunSpec],
        control: RunControl,
        drift: Sequence[Change] | None,
        newest: Newest | None,
    ) -> LaterUpdate | None:
        run_spec, applied, stack = inputs.run_spec, ctx.status.applied, inputs.run_spec.target.stack
        if (
            not applied
            or run_spec.spec.preview
            or not self._targets.same(ctx.status.target, run_spec.target)
        ):
            return None
        # A Job is named after the id, and that of a drift check before this may still exist.
        own = replace(control, id=ctx.new_id("history"))
        if (history := await self._run_read_only(ctx, inputs, "History", own)) is None:
            return LaterUpdate(f"stack {stack}", f"the stack {stack} is gone")
        return updates.later_update(history, stack, own.id, applied)

    def outputs(self, ctx: Context) -> Mapping[str, Output]:
        return {
            name: Output(value, secret=value == MASK, unread=value in (MASK, TOO_LARGE))
            for name, value in (ctx.status.outputs or {}).items()
        }

    async def read_outputs(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Mapping[str, Output]:
        """Pulumi does not mark secrets here, so treat any output that status lacks as secret."""
        known = self.outputs(ctx)
        values = await self._run_read_only(ctx, inputs, "Outputs", control)
        read = {n: Output(v, n not in known or known[n].secret) for n, v in values.items()}
        return read | {name: each for name, each in known.items() if not each.unread}

    def record_target(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        if not run.left_behind:
            if not inputs.run_spec.spec.preview:
                self._targets.record_start(ctx, inputs.run_spec)
            upstream_status.record_start(ctx, run)
        if inputs.run_spec.in_job:
            ctx.status.processes = trim_processes([*ctx.status.processes, pod_record(run)])

    async def start(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        run_spec = replace(inputs.run_spec, repair=inputs.repair, operation=run.action)
        if inputs.plan:
            allowance = guard.allowance_of(inputs.plan, guards_take_over=inputs.guard == "TakeOver")
            run_spec = replace(run_spec, allowance=allowance)
        if run_spec.in_job:
            await self._jobs.start(ctx, run_spec, run)
        else:
            session = self._session(ctx, run_spec, run)
            self._local.start(ctx, run.id, partial(self._execute, ctx.key, session))

    async def observe(self, ctx: Context, run: Run) -> Running | Result:
        if self._jobs.owns(ctx, run):
            return await self._jobs.observe(ctx, run)
        return await self._tool_runs.observe(run, ctx.status.processes)

    async def cancel(self, ctx: Context, run: Run) -> None:
        if self._jobs.owns(ctx, run):
            await self._jobs.cancel(ctx, run)
        else:
            self._tool_runs.cancel(ctx, run, ctx.status.processes)

    def record_result(self, ctx: Context, run: Run, result: Result) -> None:
        status = ctx.status
        detail: RunResult | None = None if isinstance(result, Lost) else result.detail
        if isinstance(result, Succeeded) and run.action == "Apply":
            status.ran_in_job = self._jobs.owns(ctx, run)
        self._jobs.delete_when_saved(ctx.key, run)
        if detail:
            status.processes = detail.processes
        if run.left_behind:
            return
        if detail:
            status.pending_operations, pending = detail.pending, detail.pending_obstructions
            if pending is None:
                pending = [each for each in status.obstructions if each.id.startswith(PENDING)]
            cancel_unlock.set_obstructions(ctx, [*pending, *detail.locks])
            if detail.outputs is not None:
                status.outputs = detail.outputs
        if run.action == "Apply":
            self._targets.record_end(ctx, detail, succeeded=isinstance(result, Succeeded))
        upstream_status.record_end(ctx, run, result, detail.permalink if detail else "")

    def retry_delay(self, ctx: Context, error: SealaneError) -> float | None:
        spec = ctx.obj.get("spec") or {}
        if error.reason == "UpdateConflict" and spec.get("retryOnUpdateConflict"):
            return _CONFLICT_RETRY
        longest = max(spec.get("retryMaxBackoffDurationSeconds", 0), 0) or MAX_DELAY
        return backoff(ctx.consecutive_failures, most=longest)

    async def health(self, ctx: Context, inputs: Inputs[RunSpec]) -> Health:
        if current := ctx.status.current_update:
            return Outdated(f"status.currentUpdate names {current.name}, which is not running")
        return Healthy()

    def mirror_status(self, ctx: Context, outcome: Outcome) -> None:
        upstream_status.mirror_status(ctx, outcome)

    async def cleanup(self, key: Key, uid: str) -> None:
        self._jobs.cleanup(key)
        await self._workspaces.drop(self._workspace_of(key))

    def _workspace_of(self, key: Key) -> str:
        # The hash is keyed, so that operators of different clusters can share one cache.
        return self._keyed_hash(key).rpartition(":")[2][:16]

    def _session(self, ctx: Context, run_spec: RunSpec, run: Run) -> Session:
        result = RunResult(processes=ctx.status.processes, pending=ctx.status.pending_operations)
        store = StatusRunStore(ctx, self._processes)
        return session_class(run_spec)(store, run_spec, run, result, self._keyed_hash)

    async def _execute(self, key: Key, session: Session, control: RunControl) -> Succeeded | Failed:
        try:
            return Succeeded(await self._perform(key, session, control), session.result)
        except Exception as error:
            return Failed(classify_error(error, session.store.redactor), session.result)

    async def _run_read_only(
        self, ctx: Context, inputs: Inputs[RunSpec], operation: Operation, control: RunControl
    ) -> Any:
        control.id = control.id or secrets.token_hex(8)
        masked = {name for name, output in self.outputs(ctx).items() if output.secret}
        run_spec = replace(
            inputs.run_spec, repair=inputs.repair, operation=operation, masked_outputs=masked
        )
        run = Run(id=control.id, action="Apply", start_time=ctx.now, generation=ctx.generation)
        if run_spec.in_job:
            return await self._jobs.run_read_only(ctx, run_spec, run, control)
        return await self._perform(ctx.key, self._session(ctx, run_spec, run), control)

    async def _perform(self, key: Key, session: Session, control: RunControl) -> Any:
        run_spec = session.run_spec
        if run_spec.operation == "Apply" and run_spec.unclaimed and not run_spec.spec.preview:
            check_durable(run_spec.env[BACKEND], self._settings)
        pulumi = await self._toolbox.pulumi(run_spec.runtime)
        backend = resolve_relative(run_spec.env[BACKEND], key, self._settings)
        variables = {**run_spec.env, BACKEND: backend}
        async with self._workspaces.hold(self._workspace_of(key), control.check) as workspace:
            env = child_environment(self._settings, variables, pulumi, workspace.scratch)
            session.open(pulumi, env, workspace, control)
            answer = await perform(session)
        if run_spec.spec.workspace_reclaim_policy == "Delete":
            await self._workspaces.drop(self._workspace_of(key))
        return answer


class StatusRunStore:
    def __init__(self, ctx: Context, processes: Processes) -> None:
        self._ctx, self._processes = ctx, processes
        self.redactor = ctx.reader.redactor

    async def describe(self, run_id: str, pid: int) -> RunProcess:
        return await self._processes.describe(run_id, pid)

    async def is_gone(self, process: RunProcess) -> bool:
        return await self._processes.liveness(process) is Liveness.GONE

    async def save_processes(self, processes: list[RunProcess]) -> None:
        await self._ctx.checkpoint(lambda status: setattr(status, "processes", processes))

    async def save_pending(self, pending: list[PendingOperation]) -> None:
        await self._ctx.checkpoint(lambda status: setattr(status, "pending_operations", pending))

    async def save_found(self, found: Found) -> None:
        await self._ctx.checkpoint(lambda status: setattr(status.new_target, "found", found))

    def emit_now(self, reason: str, message: str, *, warning: bool = False) -> None:
        self._ctx.emit_now(reason, message, warning=warning)
