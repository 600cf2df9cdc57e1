"""Advances a run until it has to wait for AWS. Each step observes, decides, records and acts."""

import contextlib
from typing import assert_never

from sealane.api.deployable import Run
from sealane.base.errors import TransientError
from sealane.kinds.cloudformation.aws import contents, observe
from sealane.kinds.cloudformation.aws.change_set import (
    change_set_name,
    change_set_request,
    token,
    wanted_tags,
)
from sealane.kinds.cloudformation.aws.client import Aws, AwsError, if_allowed
from sealane.kinds.cloudformation.aws.observe import LiveStack, read_set, read_stack
from sealane.kinds.cloudformation.decide import (
    ABSENT,
    Observed,
    Owner,
    SetState,
    Step,
    decide_apply,
    decide_destroy,
    is_busy,
    unusable_reason,
)
from sealane.kinds.cloudformation.guard import objection
from sealane.kinds.cloudformation.inputs import Context, RunSpec
from sealane.kinds.cloudformation.model import Operation
from sealane.kinds.cloudformation.tags import Claimant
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


class StackRun:
    """Keeps all its state in the status, so that a restarted operator can continue the run."""

    def __init__(
        self, ctx: Context, claimant: Claimant, run: Run, run_spec: RunSpec | None, aws: Aws
    ) -> None:
        operation = ctx.status.operation
        target = operation and (operation.left_behind or ctx.status.target)
        assert operation and target
        self._ctx, self._claimant, self._run, self._run_spec = ctx, claimant, run, run_spec
        self._target, self._operation, self._aws = target, operation, aws.at(target)
        self._stack, self._set = LiveStack(), SetState()

    async def advance(self, *, stopping: bool) -> Running | Result:
        """With `stopping`, wait for what has already started in AWS, and start nothing more."""
        decide = decide_apply if self._run.action == "Apply" else decide_destroy
        for _ in range(_MAX_STEPS):
            try:
                observed = await self._observe()
                step = decide(observed)
                if stopping and (step in _STARTS or (step is Step.WAIT and not self._has_started)):
                    await self._delete_set()
                    message = "no change set had been executed"
                    return Failed(TransientError(message, reason="RunInterrupted"))
                why = await objection(self._aws, step, self._operation, self._stack, observed.owner)
                if why:
                    await self._delete_set()
                    return Failed(why)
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

    async def abandon(self) -> None:
        """Delete the change set of a run that has failed, unless it was executed."""
        if self._set.execution in ("AVAILABLE", "OBSOLETE"):
            with contextlib.suppress(AwsError):
                await self._delete_set()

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
        owner = stack.owner(self._claimant, target)
        self._record_stack(owner)
        return Observed(
            stack.status,
            owner,
            self._set if operation.change_set_id else None,
            operation.executing,
            target.never_worked,
            target.deleting,
            operation.repairing,
        )

    def _record_stack(self, owner: Owner) -> None:
        """Keep `stack_id` only while there is a stack, and it is ours."""
        target, stack, ours = self._target, self._stack, owner is Owner.US
        if stack.status in ABSENT:
            if self._run.action == "Apply" and not self._operation.change_set_id:
                target.stack_id = target.updated = ""
        elif ours and stack.id == target.stack_id:
            target.hub = stack.hub
        elif ours or not is_busy(stack.status):
            # These described an earlier stack with the same name, or one that we have lost.
            target.never_worked, target.deleting, target.updated = False, False, ""
            target.stack_id, target.hub = (stack.id, stack.hub) if ours else ("", "")

    async def _perform(self, step: Step) -> Running | Result | None:
        """Perform the step. Return None to observe again at once."""
        match step:
            case Step.WAIT:
                busy = self._stack.status if self._operation.executing or not self._set.id else ""
                return Running(f"the stack is {busy}" if busy else "AWS is planning the changes")
            case Step.PLAN_CREATE | Step.PLAN_UPDATE:
                return await self._plan(create=step is Step.PLAN_CREATE)
            case Step.EXECUTE:
                if await self._chooses_hub_tag():
                    return None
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
                return Failed(
                    observe.not_owned(self._target.stack_name, self._stack, self._claimant)
                )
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
        stack, add_hub = LiveStack() if create else self._stack, operation.hub_tag == "Added"
        tags = wanted_tags(self._claimant, self._run_spec, target, stack, add_hub=add_hub)
        request = await change_set_request(
            self._aws.aws, self._run_spec, stack, tags, create=create
        )
        try:
            made = await self._aws.call(
                "create_change_set",
                ChangeSetName=operation.change_set_name,
                ClientToken=token(self._run, f"plan-{operation.plans}"),
                **request,
            )
        except AwsError as error:
            if error.code == "AlreadyExistsException":
                # Another hub chose the same name at the same moment. Leave its change set alone.
                operation.change_set_name, operation.plans = "", operation.plans + 1
            raise
        operation.creating = create
        self._record_set(made["Id"], made.get("StackId", ""))
        self._ctx.event("ChangeSetCreated", f"created change set {operation.change_set_name}")
        return None

    def _record_set(self, arn: str, stack_id: str) -> None:
        operation, target = self._operation, self._target
        if operation.change_set_id != arn:
            operation.change_set_id = self._ctx.status.last_attempted_change_set = arn
            if operation.creating and stack_id:
                target.stack_id, target.updated = stack_id, ""
                target.never_worked, target.deleting = True, False

    async def _chooses_hub_tag(self) -> bool:
        """Return True if the change set is dropped, for one that adds or omits a missing hub tag.

        A new tag updates every resource, and replaces some. So it is added only to an update that
        is due anyway, and only if that then destroys nothing. A plan has already made this choice.
        """
        operation = self._operation
        chosen = operation.executing or operation.planned or operation.hub_tag == "Omitted"
        if chosen or not self._stack.lacks_hub:
            return False
        destructive = await contents.is_destructive_set(self._aws, operation.change_set_id)
        if destructive != (operation.hub_tag == "Added"):
            return False
        await self._start_over()
        self._operation.hub_tag = "Omitted" if destructive else "Added"
        return True

    async def _execute(self) -> None:
        operation = self._operation
        if not operation.executing:
            operation.executing = True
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
        await self._start_over()
        return Running("planning again")

    async def _start_over(self) -> None:
        await self._delete_set()
        fresh = Operation(planned=self._operation.planned, plans=self._operation.plans + 1)
        self._ctx.status.operation = self._operation = fresh

    async def _delete_set(self) -> None:
        """Try to delete the change set. AWS refuses in several states, so nothing relies on it."""
        if self._operation.change_set_id:
            with if_allowed():
                await self._aws.call(
                    "delete_change_set", ChangeSetName=self._operation.change_set_id
                )
            self._set = SetState()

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
            reason = unusable_reason(stack.status)
        return TransientError(message, reason=reason)
