"""The Engine of Stack."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sealane.api.deployable import Action, Run
from sealane.api.kinds import STACK
from sealane.base.aio import in_thread
from sealane.base.backoff import MAX_DELAY, backoff
from sealane.base.duration import parse_duration
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.redaction import MASK
from sealane.kinds.pulumi import status as words
from sealane.kinds.pulumi.backend import BACKEND, anchored
from sealane.kinds.pulumi.destroy import has_copy_of
from sealane.kinds.pulumi.environment import child_environment
from sealane.kinds.pulumi.inputs import Resolver
from sealane.kinds.pulumi.jobs import records, select_runner
from sealane.kinds.pulumi.jobs.runner import Jobs
from sealane.kinds.pulumi.metrics import register_metrics
from sealane.kinds.pulumi.model import ProjectInfo, StackSpec, StackStatus
from sealane.kinds.pulumi.operations import Operation, perform, session_for
from sealane.kinds.pulumi.pinner import StackFreezer
from sealane.kinds.pulumi.run_store import StatusKeeper
from sealane.kinds.pulumi.session import PENDING, Session, bounded
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.kinds.pulumi.source import StackSubject
from sealane.kinds.pulumi.update import TOO_LARGE
from sealane.kinds.pulumi.work import Findings, Work
from sealane.kinds.pulumi.workspace import Workspace, Workspaces
from sealane.kube.resources import Key
from sealane.reconciler import cancel_unlock
from sealane.reconciler.changes import Change
from sealane.reconciler.deps import Shared
from sealane.reconciler.engine import (
    Dependency,
    Engine,
    Failed,
    Health,
    Healthy,
    Inputs,
    Lost,
    Outdated,
    Output,
    Profile,
    Result,
    RunControl,
    Running,
    Succeeded,
)
from sealane.reconciler.orphans import Processes
from sealane.runtime.conditions import Outcome
from sealane.runtime.context import explain
from sealane.sources.resolver import Sources
from sealane.tools.toolbox import Toolbox

_CONFLICT_RETRY = 5.0


class StackEngine(Engine[StackSpec, StackStatus, Work]):
    def __init__(
        self,
        shared: Shared,
        sources: Sources,
        toolbox: Toolbox,
        processes: Processes,
        settings: PulumiSettings,
    ) -> None:
        self.profile = Profile(
            STACK,
            StackSpec,
            StackStatus,
            controller="stack-controller",
            workers=settings.workers,
            finalizer="finalizer.stack.pulumi.com",
            words=words.WORDS,
        )
        self.freezer = StackFreezer(sources, settings)
        self._local, self._toolbox, self._settings = shared.local_runs, toolbox, settings
        self._keyed = partial(shared.fingerprints.of, "workspace")
        self._resolver = Resolver(sources, shared.fingerprints, settings)
        self._processes = processes
        self._workspaces = Workspaces(settings.cache_dir / "workspaces")
        self._jobs = Jobs(shared, processes, settings.job_image)
        register_metrics(shared.hub)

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

    async def inputs(self, subject: StackSubject) -> Inputs[Work]:
        return await self._resolver.update(subject)

    async def removal(self, subject: StackSubject) -> Inputs[Work] | None:
        target = subject.status.target
        workspace = await in_thread(self._workspaces.peek, self._workspace_of(subject.key))
        has_copy = target is not None and has_copy_of(workspace, self._keyed(target.dump()))
        has_copy = has_copy and not select_runner.in_job(subject.spec, self._settings)
        return await self._resolver.destroy(subject, has_copy=has_copy)

    def adopt(self, subject: StackSubject, inputs: Inputs[Work]) -> bool:
        adopted = words.succeeded_upstream(subject, inputs.revision)
        if adopted:
            _note_target(subject.status, inputs.work)
        return adopted

    async def plan(
        self, subject: StackSubject, inputs: Inputs[Work], action: Action, control: RunControl
    ) -> Sequence[Change]:
        if inputs.work.spec.preview:
            return []
        masked = {name for name, each in self.outputs(subject).items() if each.secret}
        operation: Operation = "PlanDestroy" if action == "Destroy" else "PlanApply"
        return list(await self._ask(subject, inputs, operation, control, masked))

    async def drift(
        self, subject: StackSubject, inputs: Inputs[Work], control: RunControl
    ) -> Sequence[Change]:
        if inputs.work.spec.preview:
            raise TerminalError("spec.drift: spec.preview applies nothing; remove one of them")
        return list(await self._ask(subject, inputs, "Drift", control))

    def outputs(self, subject: StackSubject) -> Mapping[str, Output]:
        return {
            name: Output(value, secret=value == MASK, unread=value in (MASK, TOO_LARGE))
            for name, value in (subject.status.outputs or {}).items()
        }

    async def read_outputs(
        self, subject: StackSubject, inputs: Inputs[Work], control: RunControl
    ) -> Mapping[str, Output]:
        """Nothing in the answer says which are secret, so one that status does not name is."""
        known = self.outputs(subject)
        values = await self._ask(subject, inputs, "Outputs", control)
        read = {n: Output(v, n not in known or known[n].secret) for n, v in values.items()}
        return read | {name: each for name, each in known.items() if not each.unread}

    def record(self, subject: StackSubject, inputs: Inputs[Work], run: Run) -> None:
        _note_target(subject.status, inputs.work)
        words.note_start(subject, run)
        if inputs.work.in_job:
            subject.status.processes = bounded([*subject.status.processes, records.whole_pod(run)])

    async def start(self, subject: StackSubject, inputs: Inputs[Work], run: Run) -> None:
        status = subject.status
        findings = Findings(status.processes, status.pending_operations, inputs.work.earlier)
        work = replace(inputs.work, repair=inputs.repair)
        if work.in_job:
            await self._jobs.start(subject, work, run)
            return
        session = Session(StatusKeeper(subject, self._processes), work, run, findings)
        self._local.start(subject, run.id, partial(self._carry_out, subject.key, session))

    async def observe(self, subject: StackSubject, run: Run) -> Running | Result:
        if self._is_job(subject, run):
            return await self._jobs.observe(subject, run)
        if state := self._local.observe(run.id):
            return state
        return await self._processes.follow(subject.status.processes, run, "pulumi")

    async def cancel(self, subject: StackSubject, run: Run) -> None:
        if self._is_job(subject, run):
            await self._jobs.cancel(subject, run)
            return
        self._local.cancel(run.id)
        if not self._local.observe(run.id):
            cancel_unlock.give_up_on_orphans(
                subject, run, subject.status.processes, self._local.grace
            )

    def report(self, subject: StackSubject, run: Run, result: Result) -> None:
        status = subject.status
        findings: Findings | None = None if isinstance(result, Lost) else result.detail
        if findings:
            status.processes, status.pending_operations = findings.processes, findings.pending
            unsettled = findings.unsettled
            if unsettled is None:
                unsettled = [each for each in status.obstructions if each.id.startswith(PENDING)]
            cancel_unlock.publish(subject, [*unsettled, *findings.locks])
            if findings.outputs is not None:
                status.outputs = findings.outputs
            if not findings.reached:
                # Nothing was written there, so a later destroy has no business there either.
                status.target, status.project_info = (
                    findings.earlier.target,
                    findings.earlier.project,
                )
        self._jobs.retire(subject.key, run)
        words.note_end(subject, run, result, findings.permalink if findings else "")

    def retry_delay(self, subject: StackSubject, error: SealaneError) -> float | None:
        spec = subject.obj.get("spec") or {}
        if error.reason == "UpdateConflict" and spec.get("retryOnUpdateConflict"):
            return _CONFLICT_RETRY
        most = max(spec.get("retryMaxBackoffDurationSeconds", 0), 0) or MAX_DELAY
        return backoff(subject.tries, most=most)

    async def health(self, subject: StackSubject, inputs: Inputs[Work]) -> Health:
        if current := subject.status.current_update:
            return Outdated(f"status.currentUpdate names {current.name}, which is not running")
        return Healthy()

    def reflect(self, subject: StackSubject, outcome: Outcome) -> None:
        words.reflect(subject, outcome)

    async def forget(self, key: Key, uid: str) -> None:
        self._jobs.forget(key)
        await self._workspaces.drop(self._workspace_of(key))

    def _workspace_of(self, key: Key) -> str:
        # Keyed, so that operators of different clusters can share one cache.
        return self._keyed(key).rpartition(":")[2][:16]

    def _is_job(self, subject: StackSubject, run: Run) -> bool:
        return records.is_job(subject.status, run) or self._jobs.follows(subject.key, run)

    async def _carry_out(
        self, key: Key, session: Session, control: RunControl
    ) -> Succeeded | Failed:
        try:
            async with self._opened(key, session, control) as workspace:
                message = await perform(session.run.action, session, workspace, self._keyed)
        except Exception as error:
            return Failed(explain(error, session.keeper.redactor), session.findings)
        return Succeeded(message, session.findings)

    async def _ask(
        self,
        subject: StackSubject,
        inputs: Inputs[Work],
        operation: Operation,
        control: RunControl,
        masked_outputs: Collection[str] = (),
    ) -> Any:
        work, id = replace(inputs.work, repair=inputs.repair), control.id or secrets.token_hex(8)
        run = Run(id=id, action="Apply", start_time=subject.now, generation=subject.generation)
        if work.in_job:
            return await self._jobs.ask(subject, work, run, operation, control, masked_outputs)
        keeper, findings = StatusKeeper(subject, self._processes), Findings([], [], work.earlier)
        session = session_for(operation, keeper, work, run, findings)
        async with self._opened(subject.key, session, control) as workspace:
            return await perform(operation, session, workspace, self._keyed, masked_outputs)

    @contextlib.asynccontextmanager
    async def _opened(
        self, key: Key, session: Session, control: RunControl
    ) -> AsyncIterator[Workspace]:
        work = session.work
        pulumi = await self._toolbox.pulumi(work.runtime)
        backend = anchored(work.env[BACKEND], key, self._settings)
        variables = {**work.env, BACKEND: backend}
        async with self._workspaces.hold(self._workspace_of(key), control.check) as workspace:
            scratch = workspace.scratch
            env = child_environment(self._settings, variables, pulumi, scratch, session.run.id)
            session.open(pulumi, env, scratch, control)
            yield workspace
        if work.spec.workspace_reclaim_policy == "Delete":
            await self._workspaces.drop(self._workspace_of(key))


def _note_target(status: StackStatus, work: Work) -> None:
    if not work.spec.preview:
        status.target = work.target
        status.project_info = ProjectInfo(name=work.target.project, runtime=work.runtime)
