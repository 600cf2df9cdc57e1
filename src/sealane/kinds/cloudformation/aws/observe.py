"""Reads a stack and a change set from AWS, and finds out why they failed.

The upstream controller's IAM policy does not allow reading events, so that may be denied. A
failure's message then has less detail.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.base.errors import TransientError
from sealane.kinds.cloudformation.aws.changes import STACK
from sealane.kinds.cloudformation.aws.client import AwsError, Endpoint, if_allowed
from sealane.kinds.cloudformation.decide import IN_REVIEW, Owner, SetState
from sealane.kinds.cloudformation.model import CloudFormationTarget
from sealane.kinds.cloudformation.tags import Claimant, tagged_hub, tagged_owner

# Match the whole phrase, because AWS also says "does not exist" of a missing role or bucket.
_NO_STACK = re.compile(r"Stack (with id \S+|\[\S+\]) does not exist")
_PAGES = 10
_NESTING = 5
_STARTS = {f"{verb}_IN_PROGRESS" for verb in ("CREATE", "UPDATE", "DELETE", "IMPORT")}


@dataclass(frozen=True)
class LiveStack:
    status: str = ""
    """Empty if there is no such stack."""
    id: str = ""
    reason: str = ""
    updated: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, str] = field(default_factory=dict, repr=False)
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    change_set: str = ""
    """The ARN of the change set that was last executed."""

    @property
    def hub(self) -> str:
        return tagged_hub(self.tags)

    @property
    def lacks_hub(self) -> bool:
        """Whether its tags name an object but no hub, as the upstream controller's do."""
        return bool(tagged_owner(self.tags)) and not self.hub

    def owner(self, claimant: Claimant, target: CloudFormationTarget) -> Owner:
        if not (tagged := tagged_owner(self.tags)):
            # A stack in review has no tags yet, and someone's update may have removed ours.
            ours = target.updated or (target.never_worked and self.status == IN_REVIEW)
            return Owner.US if ours and self.id and self.id == target.stack_id else Owner.NOBODY
        if tagged != (claimant.key.namespace, claimant.key.name):
            return Owner.ANOTHER
        if self.hub in ("", claimant.hub, target.hub):
            return Owner.US
        return Owner.NOBODY if self.hub == claimant.from_hub else Owner.ANOTHER


async def read_stack(aws: Endpoint, name_or_id: str) -> LiveStack:
    try:
        [stack] = (await aws.call("describe_stacks", StackName=name_or_id))["Stacks"]
    except AwsError as error:
        if _NO_STACK.search(error.text):
            return LiveStack()
        raise
    return LiveStack(
        stack["StackStatus"],
        stack["StackId"],
        stack.get("StackStatusReason") or "",
        str(stack.get("LastUpdatedTime") or stack.get("CreationTime") or ""),
        {tag["Key"]: tag["Value"] for tag in stack.get("Tags") or []},
        {each["OutputKey"]: each.get("OutputValue", "") for each in stack.get("Outputs") or []},
        parameters_of(stack),
        stack.get("ChangeSetId") or "",
    )


def parameters_of(described: Json) -> dict[str, str]:
    """Return the parameters of a stack or a change set, with SSM parameters resolved."""
    return {
        each["ParameterKey"]: each.get("ResolvedValue") or each.get("ParameterValue", "")
        for each in described.get("Parameters") or []
    }


async def read_set(aws: Endpoint, stack_name: str, name_or_id: str) -> SetState:
    by_stack = {} if name_or_id.startswith("arn:") else {"StackName": stack_name}
    try:
        found = await aws.call("describe_change_set", ChangeSetName=name_or_id, **by_stack)
    except AwsError as error:
        if error.code == "ChangeSetNotFound" or _NO_STACK.search(error.text):
            return SetState()
        raise
    state = (found["Status"], found.get("ExecutionStatus", ""), found.get("StatusReason") or "")
    return SetState(*state, id=found["ChangeSetId"], stack_id=found.get("StackId", ""))


def not_owned(name: str, stack: LiveStack, claimant: Claimant) -> TransientError:
    owner, fix = "/".join(tagged_owner(stack.tags) or ()), "use another name"
    if tagged_owner(stack.tags) == (claimant.key.namespace, claimant.key.name):
        owner += f" of hub {stack.hub}, and this is hub {claimant.hub}"
        fix += f", or set spec.takeOverFromHub to {stack.hub}"
    message = f"spec.stackName: the stack {name} belongs to {owner}; {fix}"
    return TransientError(message, reason="StackNotOwned")


async def stack_failure(aws: Endpoint, stack: LiveStack) -> str:
    """Return the stack's status, and the first resource that failed in its last operation."""
    cause = stack.reason
    with if_allowed():
        cause = await _first_failure(aws, stack.id, _NESTING) or cause
    return f"{stack.status}: {cause}" if cause else stack.status


async def set_failure(aws: Endpoint, change_set: SetState) -> TransientError:
    details, state = [], f"it is {change_set.status}, {change_set.execution}"
    if "AWS::EarlyValidation" in change_set.reason:
        with if_allowed():
            events = aws.items("describe_events", "OperationEvents", 1, ChangeSetName=change_set.id)
            async for event in events:
                if reason := event.get("ValidationStatusReason"):
                    details.append(f"{event.get('LogicalResourceId', 'the template')}: {reason}")
    cause = "; ".join(details[:3]) or change_set.reason or state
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
