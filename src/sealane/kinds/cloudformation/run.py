"""Advances a run until it has to wait for AWS. Each step observes, decides, records and acts."""

from typing import assert_never

from sealane.api.deployable import Run
from sealane.base.errors import TransientError
from sealane.base.text import some
from sealane.kinds.cloudformation.aws import observe
from sealane.kinds.cloudformation.aws.change_set import change_set_name, change_set_request, token
from sealane.kinds.cloudformation.aws.client import AwsError, Endpoint, if_allowed
from sealane.kinds.cloudformation.aws.observe import LiveStack, read_set, read_stack
from sealane.kinds.cloudformation.decide import (
    ABSENT,
    Observed,
    Owner,
    SetState,
    Step,
    decide_apply,
    decide_destroy,
)
from sealane.kinds.cloudformation.inputs import Context, RunSpec
from sealane.kinds.cloudformation.model import Operation
from sealane.kinds.cloudformation.plan import unplanned_destructive_changes
from sealane.reconciler.engine import Failed, Lost, Result, Running, Succeeded

_MAX_STEPS = 8
_MAX_PLANS = 5
_RACES = (
    "AlreadyExistsException",
    "ChangeSetNotFound",
    "InvalidChangeSetStatus",
    "TokenAlreadyExistsException",
)
_STARTS = {
    *(Step.PLAN_CREATE, Step.PLAN_UPDATE, Step.EXECUTE),
    *(Step.DELETE_STACK, Step.CONTINUE_ROLLBACK),
}
_UNRECOVERABLE = {"ROLLBACK_COMPLETE", "ROLLBACK_FAILED", "CREATE_FAILED", "DELETE_FAILED"}


class StackRun:
    """Keeps all its state in the status, so that a restarted operator can continue the run."""

    def __init__(self, ctx: Context, run: Run, run_spec: RunSpec | None, aws: Endpoint) -> None:
        status = ctx.status
        assert status.target and status.operation
        self._ctx, self._run, self._run_spec, self._aws = ctx, run, run_spec, aws
        self._target, self._operation = status.target, status.operation
        self._stack, self._set = LiveStack(), SetState()

    async def advance(self, *, stopping: bool) -> Running | Result:
        """With `stopping`, wait for what has already started in AWS, and start nothing more."""
        decide = decide_apply if self._run.action == "Apply" else decide_destroy
        for _ in range(_MAX_STEPS):
            try:
                step = decide(await self._observe())
                if stopping and (step in _STARTS or (step is Step.WAIT and not self._has_started)):
                    await self._delete_set()
                    message = "no change set had been executed"
                    return Failed(TransientError(message, reason="RunInterrupted"))
                if state := await self._perform(step):
                    return state
            except AwsError as error:
                # The stack or the change set changed since we read it. The next poll shows how.
                if error.code not in _RACES and not error.text.endswith("can not be updated."):
                    raise
                self._operation.conflicts += 1
                if self._operation.conflicts > _MAX_PLANS:
                    raise
                break
        return Running("waiting for AWS")

    @property
    def _has_started(self) -> bool:
        return self._operation.executing or (self._operation.repairing and not self._set.id)

    async def _observe(self) -> Observed:
        """Read the change set first, so that the stack's status is never the older of the two."""
        target, operation = self._target, self._operation
        wanted = operation.change_set_id or operation.change_set_name
        self._set = await read_set(self._aws, target.stack_name, wanted) if wanted else SetState()
        if self._set.id:
            self._record_set(self._set.id, self._set.stack_id)
        by_id = self._run.action == "Destroy" and target.stack_id
        self._stack = stack = await read_stack(self._aws, by_id or target.stack_name)
        owner = stack.owner(self._ctx.key, target)
        if stack.id != target.stack_id and stack.status not in ABSENT:
            # These flags described an earlier stack with the same name.
            target.never_worked = target.deleting = False
            target.stack_id = stack.id if owner is Owner.US else target.stack_id
        return Observed(
            stack.status,
            owner,
            self._set if operation.change_set_id else None,
            operation.executing,
            target.never_worked,
            target.deleting,
            operation.repairing,
        )

    async def _perform(self, step: Step) -> Running | Result | None:
        """Perform the step. Return None to observe again at once."""
        match step:
            case Step.WAIT:
                busy = self._stack.status if self._operation.executing or not self._set.id else ""
                return Running(f"the stack is {busy}" if busy else "AWS is planning the changes")
            case Step.PLAN_CREATE | Step.PLAN_UPDATE:
                return await self._plan(create=step is Step.PLAN_CREATE)
            case Step.EXECUTE:
                if rejection := await self._check_approved():
                    await self._delete_set()
                    return rejection
                await self._execute()
            case Step.DISCARD_SET:
                return await self._discard()
            case Step.DELETE_STACK:
                await self._delete_stack()
            case Step.CONTINUE_ROLLBACK:
                await self._continue_rollback()
            case Step.SUCCEED:
                destroyed = self._run.action == "Destroy"
                done = "is deleted" if destroyed else f"is {self._stack.status}"
                return Succeeded(f"the stack {self._target.stack_name} {done}", self._stack)
            case Step.SUCCEED_UNCHANGED:
                await self._delete_set()
                return Succeeded("no changes", self._stack)
            case Step.LEAVE:
                return Succeeded(f"the stack {self._target.stack_name} is not ours, and is left")
            case Step.REFUSE:
                return Failed(observe.not_owned(self._target.stack_name, self._stack))
            case Step.FAIL_SET:
                failure = await observe.set_failure(self._aws, self._set)
                await self._delete_set()
                return Failed(failure)
            case Step.FAIL_STACK:
                return Failed(await self._stack_failure())
            case _:
                assert_never(step)
        return None

    async def _plan(self, *, create: bool) -> Lost | None:
        operation, target = self._operation, self._target
        if self._run_spec is None:
            return Lost()
        if not operation.change_set_name:
            name = change_set_name(self._run)
            exists = self._stack.status not in ABSENT
            if exists and (await read_set(self._aws, target.stack_name, name)).id:
                name = change_set_name(self._run, unique=f"{self._run.id}-{operation.plans}")
            # The name is free now, so a change set that has it after a crash or a lost response is
            # ours.
            operation.change_set_name, operation.creating = name, create
            await self._ctx.save()
        request = await change_set_request(
            self._aws.aws, self._ctx.key, self._run_spec, self._stack, create=create
        )
        made = await self._aws.call(
            "create_change_set",
            ChangeSetName=operation.change_set_name,
            ClientToken=token(self._run, f"plan-{operation.plans}"),
            **request,
        )
        operation.creating = create
        self._record_set(made["Id"], made.get("StackId", ""))
        self._ctx.event("ChangeSetCreated", f"created change set {operation.change_set_name}")
        return None

    def _record_set(self, arn: str, stack_id: str) -> None:
        operation, target = self._operation, self._target
        if operation.change_set_id != arn:
            operation.change_set_id = self._ctx.status.last_attempted_change_set = arn
            if operation.creating and stack_id:
                target.stack_id, target.never_worked, target.deleting = stack_id, True, False

    async def _check_approved(self) -> Lost | Failed | None:
        """Reject destructive changes that were not planned. The stack may have changed since."""
        operation, run_spec = self._operation, self._run_spec
        if operation.executing or operation.creating:
            return None
        if run_spec is None:  # After a restart, we no longer know what was planned.
            asks = (self._ctx.obj.get("spec") or {}).get("approval", "Never") != "Never"
            return Lost() if asks else None
        if run_spec.approved is None:
            return None
        extra = await unplanned_destructive_changes(
            self._aws, operation.change_set_id, run_spec.approved
        )
        if operation.repairing:  # AWS could not plan while the rollback was unfinished.
            extra = ["what follows the rollback"]
        message = f"the change set was not executed, because its plan did not have: {some(extra)}"
        return Failed(TransientError(message, reason="PlanOutdated")) if extra else None

    async def _execute(self) -> None:
        operation = self._operation
        if not operation.executing:
            operation.executing = True
            self._target.stack_id = self._stack.id or self._target.stack_id
            self._ctx.event(
                "ChangeSetExecuting", f"executing change set {operation.change_set_name}"
            )
            await self._ctx.save()
        self._ctx.mgr.fence.check()
        await self._aws.call(
            "execute_change_set",
            ChangeSetName=operation.change_set_id,
            ClientRequestToken=token(self._run, f"execute-{operation.plans}"),
        )

    async def _discard(self) -> Running | Failed:
        operation = self._operation
        if not self._set.id and not operation.executing and not operation.unseen:
            operation.unseen = True  # A new change set may be invisible for a moment.
            return Running("AWS is planning the changes")
        if operation.plans >= _MAX_PLANS:
            message = "each change set was outdated at once; is something else updating the stack?"
            return Failed(TransientError(message, reason="ChangeSetFailed"))
        await self._delete_set()
        self._ctx.status.operation = Operation(plans=operation.plans + 1)
        return Running("planning again")

    async def _delete_set(self) -> None:
        """Try to delete the change set. AWS refuses in several states, so nothing relies on it."""
        if self._operation.change_set_id:
            with if_allowed():
                await self._aws.call(
                    "delete_change_set", ChangeSetName=self._operation.change_set_id
                )

    async def _delete_stack(self) -> None:
        target, stack = self._target, self._stack
        if self._run.action == "Apply":
            cause = await observe.stack_failure(self._aws, stack)
            message = f"deleting the stack, which never worked, to create it again; it was {cause}"
            self._ctx.event("UnrecoverableStackFailure", message, warning=True)
            target.never_worked = True
        else:
            self._ctx.event("StackDeleting", f"deleting the stack {target.stack_name}")
        target.deleting = True
        await self._repair("delete_stack")

    async def _continue_rollback(self) -> None:
        cause = await observe.stack_failure(self._aws, self._stack)
        self._ctx.event("StackRollbackFailed", f"continuing the rollback: {cause}", warning=True)
        await self._repair("continue_update_rollback")

    async def _repair(self, call: str) -> None:
        role = self._target.service_role_arn
        await self._ctx.save()
        await self._aws.call(
            call,
            StackName=self._stack.id,
            ClientRequestToken=token(self._run, call),
            **({"RoleARN": role} if role else {}),
        )
        self._operation.repairing = True

    async def _stack_failure(self) -> TransientError:
        stack, name = self._stack, self._target.stack_name
        if stack.status in ABSENT:
            message = f"the stack {name} was deleted meanwhile"
            return TransientError(message, reason="ChangeSetFailed")
        cause = await observe.stack_failure(self._aws, stack)
        message, reason = f"the stack {name} is {cause}", "ChangeSetFailed"
        if self._run.action == "Destroy":
            message, reason = f"the stack {name} was not deleted: {cause}", "StackDeletionFailed"
        elif stack.status == "UPDATE_ROLLBACK_FAILED":
            reason = "StackRollbackFailed"  # The next run continues the rollback.
        elif not self._operation.executing:
            message += "; it is left as it is: repair or delete it in AWS"
            known = stack.status in _UNRECOVERABLE
            reason = "UnrecoverableStackFailure" if known else "UnexpectedStatus"
        return TransientError(message, reason=reason)
