"""The engine of CloudFormationStack. A run takes place in AWS, so it holds no worker while it
waits."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sealane.api.deployable import Action, LeftBehind, Run
from sealane.base.backoff import MAX_DELAY, backoff
from sealane.base.duration import parse_duration
from sealane.base.errors import SealaneError, TransientError
from sealane.base.key import Key
from sealane.base.redaction import MASK
from sealane.kinds.cloudformation import status as upstream_status
from sealane.kinds.cloudformation import targets
from sealane.kinds.cloudformation.aws.change_set import token
from sealane.kinds.cloudformation.aws.client import Aws, AwsError, NoAnswer, Throttled, if_allowed
from sealane.kinds.cloudformation.aws.observe import read_stack
from sealane.kinds.cloudformation.decide import ABSENT, IN_REVIEW, Owner
from sealane.kinds.cloudformation.drift import find_drift
from sealane.kinds.cloudformation.health import StackChecks
from sealane.kinds.cloudformation.inputs import (
    Context,
    RunSpec,
    StackInputs,
    read_parameters,
    seconds,
)
from sealane.kinds.cloudformation.model import (
    CloudFormationStackSpec,
    CloudFormationStackStatus,
    CloudFormationTarget,
    Operation,
    PlannedStart,
)
from sealane.kinds.cloudformation.pinner import CloudFormationPinner
from sealane.kinds.cloudformation.plan import StackPlan
from sealane.kinds.cloudformation.run import StackRun
from sealane.kinds.cloudformation.settings import WORKERS, CloudFormationSettings
from sealane.kinds.cloudformation.tags import Claimant, TooManyTags
from sealane.reconciler.changes import Change
from sealane.reconciler.engine import (
    Engine,
    Failed,
    Health,
    Inputs,
    LaterUpdate,
    Lost,
    Newest,
    Output,
    Result,
    RunControl,
    Running,
    Succeeded,
)
from sealane.reconciler.engine_deps import EngineDeps
from sealane.runtime.conditions import Outcome

_DEFAULT_HUB_NAMES = ("default", "local")
_FIRST_POLL = 0.2
_MAX_UNANSWERED = 3
_NO_RECORD = (
    "status.operation was removed in mid-run; stop any other controller of this kind, and apply "
    "`sealane crds` again"
)
# These failures need a manual fix or a commit. Others may clear by themselves, so they retry
# sooner.
_NEEDS_A_FIX = {"ChangeSetFailed", "UnrecoverableStackFailure", "UnexpectedStatus", "StackNotOwned"}


@dataclass
class _RunProgress:
    """What the engine keeps in memory while it follows a run. The rest is in `status.operation`."""

    id: str
    run_spec: RunSpec | None = None
    """None for a run that an earlier operator process started."""
    polls: int = 0
    unanswered: int = 0
    """How many polls in a row AWS has not answered."""
    stopping: bool = False
    cancel_sent: bool = False


class CloudFormationEngine(Engine[CloudFormationStackSpec, CloudFormationStackStatus, RunSpec]):
    def __init__(self, deps: EngineDeps) -> None:
        settings = CloudFormationSettings.of(deps.settings)
        self.workers = deps.settings.flag(WORKERS) or None
        self.reasons = upstream_status.REASON_MAPPING
        self._aws = Aws(deps.reconciler.connector.aws, settings.concurrency)
        self._resolver = StackInputs(deps.sources, settings)
        self.pinner = CloudFormationPinner(self._resolver, settings.region)
        self._runs: dict[Key, _RunProgress] = {}
        self._plans: dict[Key, StackPlan] = {}
        """Each object's last plan, until a run takes it or it is dropped."""
        self._read_only = deps.reconciler.read_only
        self._hub = deps.settings.hub_name
        if self._hub in _DEFAULT_HUB_NAMES:
            # Hubs that nobody has named still differ in their fingerprint keys.
            self._hub += f"-{deps.reconciler.fingerprints.of('', 'hub id')[-8:]}"
        self._checks = StackChecks(self._aws)

    async def inputs(self, ctx: Context) -> Inputs[RunSpec]:
        return await self._resolver.apply(ctx)

    async def destroy_inputs(self, ctx: Context) -> Inputs[RunSpec] | None:
        return self._resolver.destroy(ctx)

    async def left_behind_inputs(self, ctx: Context, entry: LeftBehind) -> Inputs[RunSpec]:
        return self._resolver.destroy_of(ctx, CloudFormationTarget.model_validate(entry.record))

    async def takes_over(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        try:
            target = targets.known(ctx, (await self.prepare(ctx, inputs)).run_spec)
            if target.stack_id:
                return False
            stack = await read_stack(self._aws.at(target), target.stack_name)
        except AwsError:
            # The run reports the error. It takes no stack over without a plan.
            return bool(ctx.status.plan and ctx.status.plan.waiting and ctx.status.plan.guard)
        exists = stack.status not in (*ABSENT, IN_REVIEW)
        return exists and stack.owner(self._claimant(ctx), target) is Owner.NOBODY

    async def changed_by_others(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        try:
            run_spec = (await self.prepare(ctx, inputs)).run_spec
            if not targets.is_present(ctx, run_spec):
                return False
            target = targets.known(ctx, run_spec)
            stack = await read_stack(self._aws.at(target), target.stack_name)
        except AwsError:
            return True  # It may have been, so plan first.
        return stack.status not in ABSENT and target.updated not in ("", stack.updated)

    async def prepare(self, ctx: Context, inputs: Inputs[RunSpec]) -> Inputs[RunSpec]:
        run_spec = replace(inputs.run_spec, repair=inputs.repair)
        if targets.needs_own_account(ctx, run_spec):
            account = await self._aws.own_account(run_spec.target.region)
            run_spec = replace(run_spec, own_account=account)
        return replace(inputs, run_spec=run_spec)

    def adopt(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        """Adopt without a call. The next health check verifies the owner and records the ARN."""
        adopted = upstream_status.succeeded_upstream(ctx, inputs.revision)
        if adopted:
            ctx.status.target = inputs.run_spec.target.model_copy()
        return adopted

    async def plan(
        self, ctx: Context, inputs: Inputs[RunSpec], action: Action, control: RunControl
    ) -> Sequence[Change]:
        await self._forget_plan(ctx.key)
        run_spec, for_run = inputs.run_spec, not self._read_only
        aws = self._aws.at(run_spec.target)
        plan = StackPlan(ctx, self._claimant(ctx), run_spec, aws, control, for_run=for_run)
        try:
            changes = await (plan.apply() if action == "Apply" else plan.destroy())
            if for_run:
                self._plans[ctx.key] = plan
            return changes
        finally:
            if ctx.key not in self._plans:
                await plan.discard()

    async def drop_plan(self, ctx: Context) -> None:
        await self._forget_plan(ctx.key)

    async def drift(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Sequence[Change]:
        return await find_drift(self._aws.at(inputs.run_spec.target), inputs.run_spec, control)

    async def later_update(
        self,
        ctx: Context,
        inputs: Inputs[RunSpec],
        control: RunControl,
        drift: Sequence[Change] | None,
        newest: Newest | None,
    ) -> LaterUpdate | None:
        return await self._checks.later_update(ctx, self._claimant(ctx))

    def outputs(self, ctx: Context) -> Mapping[str, Output]:
        return {
            name: Output(value, secret=value == MASK, unread=value == MASK)
            for name, value in ctx.status.outputs.items()
        }

    async def read_outputs(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Mapping[str, Output]:
        target, reveals = inputs.run_spec.target, inputs.run_spec.redactor.reveals
        stack = await read_stack(self._aws.at(target), target.stack_name)
        if stack.status in ABSENT:
            raise TransientError(f"the stack {target.stack_name} is gone", reason="NoOutputs")
        return {name: Output(value, reveals(value)) for name, value in stack.outputs.items()}

    def record_target(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        status, operation = ctx.status, Operation()
        if inputs.plan:
            plan = self._plans.get(ctx.key)
            operation = plan.operation() if plan else Operation(planned=PlannedStart())
        if run.left_behind:
            operation.left_behind = inputs.run_spec.target.model_copy()
        elif run.action == "Apply":
            targets.record(ctx, inputs.run_spec)
        else:
            status.target = inputs.run_spec.target.model_copy()
        status.operation = operation
        status.last_attempted_change_set = (
            operation.change_set_id or status.last_attempted_change_set
        )

    async def start(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        run_spec = inputs.run_spec
        if inputs.plan:
            self._plans.pop(ctx.key, None)
        self._runs[ctx.key] = _RunProgress(run.id, run_spec)
        if not run.left_behind:
            self._checks.forget(ctx.key)
        if ctx.log:
            doing = "deploying" if run.action == "Apply" else "deleting"
            ctx.log.write(f"{doing} the stack {run_spec.target.stack_name}")

    async def observe(self, ctx: Context, run: Run) -> Running | Result:
        status, progress = ctx.status, self._progress(ctx, run)
        run_spec = progress.run_spec
        if not (status.operation and (status.operation.left_behind or status.target)):
            # A lost run is repeated at once, so report Lost only for a run from before a restart.
            return (
                Failed(TransientError(_NO_RECORD, reason="RunInterrupted")) if run_spec else Lost()
            )
        await self._mask_secrets(ctx, run_spec)
        stack_run = StackRun(ctx, self._claimant(ctx), run, run_spec, self._aws)
        try:
            state = await stack_run.advance(stopping=progress.stopping)
            progress.unanswered = 0
        except Throttled:
            state = Running("AWS is throttling our calls")
        except NoAnswer as error:
            # Keep polling an executed change set, because we need its result. Otherwise fail the
            # run, so that an edit to the spec can take effect.
            progress.unanswered += 1
            if progress.unanswered >= _MAX_UNANSWERED and not status.operation.executing:
                return Failed(error)
            state = Running(error.message)
        except (AwsError, TooManyTags) as error:
            state = Failed(error)
        if isinstance(state, Failed):
            await stack_run.abandon()
        if isinstance(state, Running):
            progress.polls += 1
            longest = max(parse_duration(ctx.spec.poll_interval), _FIRST_POLL)
            return Running(state.message, backoff(progress.polls, first=_FIRST_POLL, most=longest))
        return state

    async def cancel(self, ctx: Context, run: Run) -> None:
        """Roll back an update. AWS cannot stop a creation or a deletion."""
        status, progress = ctx.status, self._progress(ctx, run)
        if not progress.stopping:
            progress.stopping, progress.polls = True, 0
            ctx.reader.requeue_after(_FIRST_POLL)
        updating = status.operation and status.operation.executing and not status.operation.creating
        if status.target and updating and not progress.cancel_sent:
            with contextlib.suppress(Throttled):
                with if_allowed():
                    await self._aws.at(status.target).call(
                        "cancel_update_stack",
                        StackName=status.target.stack_id,
                        ClientRequestToken=token(run, "cancel"),
                    )
                progress.cancel_sent = True

    def record_result(self, ctx: Context, run: Run, result: Result) -> None:
        status = ctx.status
        status.operation = None
        if isinstance(result, Succeeded) and run.action == "Apply":
            status.last_applied_change_set = status.last_attempted_change_set
            upstream_status.record_success(ctx, result.detail)
            self._checks.mark_checked(ctx)

    def retry_delay(self, ctx: Context, error: SealaneError) -> float | None:
        spec = ctx.spec
        interval = seconds(spec.retry_interval or spec.interval)
        if error.reason in _NEEDS_A_FIX:
            return interval
        return backoff(ctx.consecutive_failures, most=min(interval, MAX_DELAY))

    async def health(self, ctx: Context, inputs: Inputs[RunSpec]) -> Health:
        if not ctx.status.run:
            self._runs.pop(ctx.key, None)
        if ctx.status.target:
            ctx.status.target.tag_keys = sorted(inputs.run_spec.tags)
        return await self._checks.health(ctx, self._claimant(ctx))

    def mirror_status(self, ctx: Context, outcome: Outcome) -> None:
        upstream_status.mirror_status(ctx)

    async def cleanup(self, key: Key, uid: str) -> None:
        self._runs.pop(key, None)
        self._checks.forget(key)
        await self._forget_plan(key)

    async def _forget_plan(self, key: Key) -> None:
        if plan := self._plans.pop(key, None):
            await plan.discard()

    def _claimant(self, ctx: Context) -> Claimant:
        return Claimant(ctx.key, self._hub, ctx.raw_spec("takeOverFromHub") or "")

    async def _mask_secrets(self, ctx: Context, run_spec: RunSpec | None) -> None:
        """Redact the secret parameters, because AWS's reasons and outputs may quote them."""
        if run_spec and run_spec.template:
            ctx.reader.redactor.merge(run_spec.redactor)
        else:
            ctx.reader.fallback = ctx.state.last_read_data
            with contextlib.suppress(SealaneError):
                await read_parameters(ctx.reader, ctx.spec, None)

    def _progress(self, ctx: Context, run: Run) -> _RunProgress:
        if ctx.key not in self._runs or self._runs[ctx.key].id != run.id:
            self._runs[ctx.key] = _RunProgress(run.id)
        return self._runs[ctx.key]
