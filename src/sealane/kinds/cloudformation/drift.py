"""Finds drift with AWS's own detection, in a stack and in those that it nests."""

import itertools

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.kinds.cloudformation.aws.changes import STACK, SecretParameters, restoring_change
from sealane.kinds.cloudformation.aws.client import AwsError, Endpoint
from sealane.kinds.cloudformation.aws.contents import ALL_PAGES, resources_of
from sealane.kinds.cloudformation.aws.wait import pause, wait_until_idle
from sealane.kinds.cloudformation.decide import ABSENT
from sealane.kinds.cloudformation.inputs import RunSpec
from sealane.kinds.cloudformation.template_info import as_written
from sealane.reconciler.changes import Change
from sealane.reconciler.engine import RunControl

_PERMISSION_HINT = (
    "allow cloudformation:DetectStackDrift, DetectStackResourceDrift, "
    "DescribeStackDriftDetectionStatus, DescribeStackResourceDrifts and ListStackResources, and "
    "reading the stack's resources; or remove spec.drift"
)


async def find_drift(aws: Endpoint, run_spec: RunSpec, control: RunControl) -> list[Change]:
    assert run_spec.template
    name, text = run_spec.target.stack_name, run_spec.template.text
    stack = await wait_until_idle(aws, name, control)
    if stack.status in ABSENT:
        return [Change("Create", f"{STACK} {name}")]
    secrets = SecretParameters(run_spec, await in_thread(as_written, text), stack.parameters)
    nests = STACK in text or "AWS::Serverless::Application" in text
    changes, failures, queue = list[Change](), list[str](), [(stack.id, "")]
    try:
        for id, parents in queue:
            drifts, failure = await _detect(aws, id, control)
            changes += [restoring_change(each, parents, secrets) for each in drifts]
            failures += [failure] if failure else []
            # AWS does not check nested stacks by itself.
            for each in await resources_of(aws, id) if nests else ():
                if each["ResourceType"] == STACK and each.get("PhysicalResourceId"):
                    inside = f"{parents}{each['LogicalResourceId']}/"
                    queue.append((each["PhysicalResourceId"], inside))
    except AwsError as error:
        if error.code.startswith("AccessDenied"):
            error.message += f"; {_PERMISSION_HINT}"
        raise
    if failures and not changes:
        raise TransientError(f"AWS could not check every resource: {failures[0]}")
    return changes


async def _detect(aws: Endpoint, stack_id: str, control: RunControl) -> tuple[list[Json], str]:
    """Return the drifted resources, and AWS's reason if it could not check them all."""
    id = (await aws.call("detect_stack_drift", StackName=stack_id))["StackDriftDetectionId"]
    for polls in itertools.count(1):
        control.check()
        state = await aws.call("describe_stack_drift_detection_status", StackDriftDetectionId=id)
        if state["DetectionStatus"] != "DETECTION_IN_PROGRESS":
            break
        await pause(control.stop, polls)
    drifts = aws.items(
        *("describe_stack_resource_drifts", "StackResourceDrifts", ALL_PAGES),
        StackName=stack_id,
        StackResourceDriftStatusFilters=["MODIFIED", "DELETED"],
    )
    complete = state["DetectionStatus"] == "DETECTION_COMPLETE"
    complete = complete and state.get("StackDriftStatus") != "UNKNOWN"
    failure = "" if complete else state.get("DetectionStatusReason") or "it gave no reason"
    return [each async for each in drifts], failure
