"""Reads a stack and a change set from AWS."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sealane.api.model import Json
from sealane.base.key import Key
from sealane.kinds.cloudformation.aws.client import AwsError, Endpoint
from sealane.kinds.cloudformation.decide import Owner, SetState
from sealane.kinds.cloudformation.model import CloudFormationTarget
from sealane.kinds.cloudformation.tags import tagged_owner

# Match the whole phrase, because AWS also says "does not exist" of a missing role or bucket.
_NO_STACK = re.compile(r"Stack (with id \S+|\[\S+\]) does not exist")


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

    def owner(self, key: Key, target: CloudFormationTarget) -> Owner:
        if tagged := tagged_owner(self.tags):
            return Owner.US if tagged == (key.namespace, key.name) else Owner.ANOTHER
        return Owner.US if self.id and self.id == target.stack_id else Owner.NOBODY


@dataclass(frozen=True)
class LiveSet:
    state: SetState
    id: str = ""
    stack_id: str = ""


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
    )


def parameters_of(described: Json) -> dict[str, str]:
    """Return the parameters of a stack or a change set, with SSM parameters resolved."""
    return {
        each["ParameterKey"]: each.get("ResolvedValue") or each.get("ParameterValue", "")
        for each in described.get("Parameters") or []
    }


async def read_set(aws: Endpoint, stack_name: str, name_or_id: str) -> LiveSet:
    by_stack = {} if name_or_id.startswith("arn:") else {"StackName": stack_name}
    try:
        found = await aws.call("describe_change_set", ChangeSetName=name_or_id, **by_stack)
    except AwsError as error:
        if error.code == "ChangeSetNotFound" or _NO_STACK.search(error.text):
            return LiveSet(SetState())
        raise
    return LiveSet(
        SetState(
            found["Status"], found.get("ExecutionStatus", ""), found.get("StatusReason") or ""
        ),
        found["ChangeSetId"],
        found.get("StackId", ""),
    )
