"""Stops a run before a step that its plan did not have, or that needs a plan and has none."""

from sealane.base.errors import TransientError
from sealane.kinds.cloudformation.aws import contents
from sealane.kinds.cloudformation.aws.client import Endpoint
from sealane.kinds.cloudformation.aws.observe import LiveStack
from sealane.kinds.cloudformation.decide import Owner, Step
from sealane.kinds.cloudformation.model import Operation
from sealane.kinds.cloudformation.plan import planned_start
from sealane.reconciler.engine import TAKE_OVER_FOUND


async def objection(
    aws: Endpoint, step: Step, operation: Operation, stack: LiveStack, owner: Owner
) -> TransientError | None:
    """Return why the step must not be taken, or None if it may."""
    planned = operation.planned
    if planned is None:
        updating = step is Step.EXECUTE and not operation.creating
        changing = updating or step in (Step.PLAN_UPDATE, Step.CONTINUE_ROLLBACK)
        if changing and owner is Owner.NOBODY:
            message = "the stack is not this object's yet, so its take-over is planned first"
            return TransientError(message, reason=TAKE_OVER_FOUND)
        return None
    match step:
        case Step.PLAN_CREATE:
            as_planned = planned.step in (Step.PLAN_CREATE.name, Step.DELETE_STACK.name)
        case Step.PLAN_UPDATE:
            as_planned = False  # Only the plan's own change set may update the stack.
        case Step.SUCCEED_UNCHANGED:
            # AWS marks a change set as obsolete when its stack changes, but not an empty one.
            as_planned = planned == planned_start(Step.PLAN_UPDATE, stack, [])
        case Step.CONTINUE_ROLLBACK:
            as_planned = planned == planned_start(step, stack, [])
        case Step.DELETE_STACK:
            deleted = await contents.deleted_with(aws, stack.id)
            as_planned = planned == planned_start(step, stack, deleted)
        case _:
            as_planned = True
    message = "the stack has changed since the plan was made; planning again"
    return None if as_planned else TransientError(message, reason="PlanOutdated")
