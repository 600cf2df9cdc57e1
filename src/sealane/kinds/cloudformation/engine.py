"""The engine of CloudFormationStack. A run takes place in AWS, so it holds no worker while it
waits."""

import contextlib
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sealane.api.deployable import Action, Run
from sealane.base.backoff import MAX_DELAY, backoff
from sealane.base.duration import parse_duration
from sealane.base.errors import SealaneError, TransientError
from sealane.base.key import Key
from sealane.base.ratelimit import RateLimit
from sealane.base.redaction import MASK
from sealane.kinds.cloudformation import status as upstream_status
from sealane.kinds.cloudformation.aws.change_set import token
from sealane.kinds.cloudformation.aws.client import Aws, AwsError, NoAnswer, Throttled, if_allowed
from sealane.kinds.cloudformation.aws.observe import read_stack
from sealane.kinds.cloudformation.decide import ABSENT, USABLE, Owner, is_busy
from sealane.kinds.cloudformation.inputs import (
    Context,
    DestructiveChanges,
    RunSpec,
    StackInputs,
    read_parameters,
    seconds,
    stack_identity,
)
from sealane.kinds.cloudformation.model import (
    CloudFormationStackSpec,
    CloudFormationStackStatus,
    Operation,
)
from sealane.kinds.cloudformation.pinner import CloudFormationPinner
from sealane.kinds.cloudformation.plan import StackPlan, destructive_changes, find_drift
from sealane.kinds.cloudformation.run import StackRun
from sealane.kinds.cloudformation.settings import WORKERS, CloudFormationSettings
from sealane.reconciler.changes import Change
from sealane.reconciler.engine import (
    Engine,
    Failed,
    Health,
    Healthy,
    Inputs,
    Lost,
    Outdated,
    Output,
    Result,
    RunControl,
    Running,
    Succeeded,
)
from sealane.reconciler.engine_deps import EngineDeps
from sealane.runtime.conditions import Outcome

_FIRST_POLL = 0.2
_MAX_UNANSWERED = 3
FIRST_CHECKS = 50
"""After a restart, this many stacks are checked at once. The rest are spread over their interval.
"""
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
        self._planned: dict[Key, DestructiveChanges] = {}
        """From each object's last plan, which is made just before a run that needs approval."""
        self._checked_at: dict[Key, float] = {}
        self._first_checks = RateLimit(1, FIRST_CHECKS)

    async def inputs(self, ctx: Context) -> Inputs[RunSpec]:
        return await self._resolver.apply(ctx)

    async def destroy_inputs(self, ctx: Context) -> Inputs[RunSpec] | None:
        return self._resolver.destroy(ctx)

    def adopt(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        """Adopt without a call. The next health check verifies the owner and records the ARN."""
        adopted = upstream_status.succeeded_upstream(ctx, inputs.revision)
        if adopted:
            ctx.status.target = inputs.run_spec.target.model_copy()
        return adopted

    async def plan(
        self, ctx: Context, inputs: Inputs[RunSpec], action: Action, control: RunControl
    ) -> Sequence[Change]:
        run_spec = replace(inputs.run_spec, repair=inputs.repair)
        preview = StackPlan(ctx, run_spec, self._aws.at(run_spec.target), control)
        changes = await (preview.apply() if action == "Apply" else preview.destroy())
        self._planned[ctx.key] = destructive_changes(changes)
        return changes

    async def drift(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Sequence[Change]:
        return await find_drift(self._aws.at(inputs.run_spec.target), inputs.run_spec, control)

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
        status, wanted = ctx.status, inputs.run_spec.target
        if status.target and stack_identity(status.target) == stack_identity(wanted):
            status.target.assume_role_arn = wanted.assume_role_arn
            status.target.service_role_arn = wanted.service_role_arn
        else:
            status.target, status.outputs = wanted.model_copy(), {}
        status.operation = Operation()

    async def start(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        planned = self._planned.pop(ctx.key, frozenset())
        approved = None if ctx.spec.approval == "Never" else planned
        run_spec = replace(inputs.run_spec, repair=inputs.repair, approved=approved)
        self._runs[ctx.key] = _RunProgress(run.id, run_spec)
        self._checked_at.pop(ctx.key, None)
        if ctx.log:
            doing = "deploying" if run.action == "Apply" else "deleting"
            ctx.log.write(f"{doing} the stack {run_spec.target.stack_name}")

    async def observe(self, ctx: Context, run: Run) -> Running | Result:
        status, progress = ctx.status, self._progress(ctx, run)
        run_spec = progress.run_spec
        if not (status.target and status.operation):
            # A lost run is repeated at once, so report Lost only for a run from before a restart.
            return (
                Failed(TransientError(_NO_RECORD, reason="RunInterrupted")) if run_spec else Lost()
            )
        await self._mask_secrets(ctx, run_spec)
        stack_run = StackRun(ctx, run, run_spec, self._aws.at(status.target))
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
        except AwsError as error:
            return Failed(error)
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
            self._checked_at[ctx.key] = ctx.mgr.clock.monotonic()

    def retry_delay(self, ctx: Context, error: SealaneError) -> float | None:
        spec = ctx.spec
        interval = seconds(spec.retry_interval or spec.interval)
        if error.reason in _NEEDS_A_FIX:
            return interval
        return backoff(ctx.consecutive_failures, most=min(interval, MAX_DELAY))

    async def health(self, ctx: Context, inputs: Inputs[RunSpec]) -> Health:
        """Call DescribeStacks once per `interval` and at the end of a soak, but not between."""
        self._runs.pop(ctx.key, None)
        now, interval = ctx.mgr.clock.monotonic(), seconds(ctx.spec.interval)
        checked_at = self._checked_at.get(ctx.key)
        known = ctx.status.target and ctx.status.target.stack_id
        if checked_at is None and known and not self._first_checks.take():
            checked_at = self._checked_at[ctx.key] = now - random.uniform(0, interval)
        bypass_cache = ctx.mgr.queues.is_refreshing(ctx.key)
        if bypass_cache or checked_at is None or now - checked_at >= interval:
            try:
                if why := await self._why_outdated(ctx):
                    return Outdated(why)
            except Throttled:
                ctx.reader.requeue_after(backoff(3))
                return Healthy()
            checked_at = self._checked_at[ctx.key] = now
        ctx.reader.requeue_after(checked_at + interval - now)
        return Healthy()

    def mirror_status(self, ctx: Context, outcome: Outcome) -> None:
        upstream_status.mirror_status(ctx)

    async def cleanup(self, key: Key, uid: str) -> None:
        for by_key in (self._runs, self._planned, self._checked_at):
            by_key.pop(key, None)

    async def _why_outdated(self, ctx: Context) -> str:
        target = ctx.status.target
        if target is None:
            return "no stack is recorded"
        stack = await read_stack(self._aws.at(target), target.stack_name)
        if stack.status in ABSENT:
            return f"the stack {target.stack_name} is gone; it will be created again"
        if is_busy(stack.status):
            return ""
        known = target.stack_id in ("", stack.id) and target.updated in ("", stack.updated)
        if not known or stack.status not in USABLE or stack.owner(ctx.key, target) is not Owner.US:
            return f"someone else has changed the stack {target.stack_name}, now {stack.status}"
        upstream_status.record_success(ctx, stack)
        return ""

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
