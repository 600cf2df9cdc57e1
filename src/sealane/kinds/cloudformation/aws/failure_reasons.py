"""Finds out from AWS why a stack or a change set failed.

The upstream controller's IAM policy does not allow these calls, so each may be denied. The message
then has less detail.
"""

from sealane.api.model import Json
from sealane.base.errors import TransientError
from sealane.kinds.cloudformation.aws.changes import STACK
from sealane.kinds.cloudformation.aws.client import Endpoint, if_allowed
from sealane.kinds.cloudformation.aws.observe import LiveSet, LiveStack
from sealane.kinds.cloudformation.tags import tagged_owner

_PAGES = 10
_NESTING = 5
_STARTS = {f"{verb}_IN_PROGRESS" for verb in ("CREATE", "UPDATE", "DELETE", "IMPORT")}


def not_owned(name: str, stack: LiveStack) -> TransientError:
    owner = "/".join(tagged_owner(stack.tags) or ())
    message = f"spec.stackName: the stack {name} belongs to {owner}; use another name"
    return TransientError(message, reason="StackNotOwned")


async def stack_failure(aws: Endpoint, stack: LiveStack) -> str:
    """Return the stack's status, and the first resource that failed in its last operation."""
    cause = stack.reason
    with if_allowed():
        cause = await _first_failure(aws, stack.id, _NESTING) or cause
    return f"{stack.status}: {cause}" if cause else stack.status


async def set_failure(aws: Endpoint, change_set: LiveSet) -> TransientError:
    state, details = change_set.state, []
    if "AWS::EarlyValidation" in state.reason:
        with if_allowed():
            events = aws.items("describe_events", "OperationEvents", 1, ChangeSetName=change_set.id)
            async for event in events:
                if reason := event.get("ValidationStatusReason"):
                    details.append(f"{event.get('LogicalResourceId', 'the template')}: {reason}")
    cause = "; ".join(details[:3]) or state.reason or f"it is {state.status}, {state.execution}"
    return TransientError(f"the change set failed: {cause}", reason="ChangeSetFailed")


async def _first_failure(aws: Endpoint, stack_id: str, depth: int) -> str:
    first: Json = {}
    stack_reason = ""
    async for event in aws.items(
        "describe_stack_events", "StackEvents", _PAGES, StackName=stack_id
    ):
        status, reason = event.get("ResourceStatus", ""), event.get("ResourceStatusReason") or ""
        if event.get("PhysicalResourceId") == stack_id:
            if status in _STARTS:
                break
            stack_reason = reason or stack_reason
        elif status.endswith("_FAILED") and not reason.endswith("cancelled"):
            first = event
    if not first:
        return stack_reason
    cause, nested = first.get("ResourceStatusReason") or "failed", first.get("PhysicalResourceId")
    if depth and first.get("ResourceType") == STACK and str(nested).startswith("arn:"):
        with if_allowed():
            cause = await _first_failure(aws, str(nested), depth - 1) or cause
    return f"{first.get('LogicalResourceId')} ({first.get('ResourceType')}): {cause}"
