"""Read-only operations: a plan, from a temporary change set, and drift detection."""

import asyncio
import contextlib
import hashlib
import itertools
import json
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace

from sealane.api.model import Json
from sealane.api.plan import DESTRUCTIVE
from sealane.base.aio import in_thread
from sealane.base.backoff import backoff
from sealane.base.errors import TransientError
from sealane.kinds.cloudformation.aws import observe
from sealane.kinds.cloudformation.aws.change_set import change_set_request
from sealane.kinds.cloudformation.aws.changes import (
    STACK,
    SecretParameters,
    TemplatePair,
    action_of,
    name_of,
    parameter_changes,
    resource_change,
    restoring_change,
)
from sealane.kinds.cloudformation.aws.client import AwsError, Endpoint, if_allowed
from sealane.kinds.cloudformation.aws.observe import LiveStack, read_set, read_stack
from sealane.kinds.cloudformation.decide import (
    ABSENT,
    IN_REVIEW,
    Observed,
    Owner,
    SetState,
    Step,
    decide_apply,
    is_busy,
)
from sealane.kinds.cloudformation.inputs import Context, DestructiveChanges, RunSpec, stack_identity
from sealane.kinds.cloudformation.tags import VERSION, all_tags
from sealane.kinds.cloudformation.template_info import ScalarValues, as_written
from sealane.reconciler.changes import UNKNOWN, Change, FieldChange, differences
from sealane.reconciler.engine import RunControl

_ALL_PAGES = 10_000
_MAX_MISSES = 3
_PERMISSION_HINT = (
    "allow cloudformation:DetectStackDrift, DetectStackResourceDrift, "
    "DescribeStackDriftDetectionStatus, DescribeStackResourceDrifts and ListStackResources, and "
    "reading the stack's resources; or remove spec.drift"
)


def destructive_changes(changes: Sequence[Change]) -> DestructiveChanges:
    return frozenset((c.action, c.resource) for c in changes if c.action in DESTRUCTIVE)


async def unplanned_destructive_changes(
    aws: Endpoint, change_set: str, planned: DestructiveChanges
) -> list[str]:
    found = [
        (action_of(c), name_of(c, parents)) async for parents, c in _list_changes(aws, change_set)
    ]
    allowed = planned | {("MayReplace", name) for action, name in planned if action == "Replace"}
    return [" ".join(each) for each in found if each[0] in DESTRUCTIVE and each not in allowed]


async def _pause(event: asyncio.Event, polls: int) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), backoff(polls, first=0.2, most=5))


async def _wait_until_idle(aws: Endpoint, name_or_id: str, control: RunControl) -> LiveStack:
    polls = 0
    while True:
        control.check()
        stack = await read_stack(aws, name_or_id)
        if not is_busy(stack.status):
            return stack
        await _pause(control.stop, polls := polls + 1)


async def _resources_of(aws: Endpoint, stack_id: str) -> list[Json]:
    listed = aws.items(
        "list_stack_resources", "StackResourceSummaries", _ALL_PAGES, StackName=stack_id
    )
    return [each async for each in listed if each["ResourceStatus"] != "DELETE_COMPLETE"]


class StackPlan:
    def __init__(self, ctx: Context, run_spec: RunSpec, aws: Endpoint, control: RunControl) -> None:
        self._ctx, self._run_spec, self._aws, self._control = ctx, run_spec, aws, control
        known = ctx.status.target
        same = known and stack_identity(known) == stack_identity(run_spec.target)
        self._target = known if known and same else run_spec.target
        self._name = f"{STACK} {run_spec.target.stack_name}"

    async def destroy(self) -> list[Change]:
        target = self._target
        name_or_id = target.stack_id or target.stack_name
        stack = await _wait_until_idle(self._aws, name_or_id, self._control)
        if stack.status in ABSENT or stack.owner(self._ctx.key, target) is not Owner.US:
            return []
        return await self._deletion(stack)

    async def apply(self) -> list[Change]:
        target, template = self._target, self._run_spec.template
        assert template
        stack = await _wait_until_idle(self._aws, target.stack_name, self._control)
        same = stack.id == target.stack_id
        observed = Observed(
            stack.status,
            stack.owner(self._ctx.key, target),
            never_worked=same and target.never_worked,
            deleting=same and target.deleting,
        )
        match decide_apply(observed):
            case Step.PLAN_UPDATE:
                changes = await self._changes(stack)
            case Step.PLAN_CREATE:
                changes = await self._changes(LiveStack())
            case Step.DELETE_STACK:
                changes = [*await self._deletion(stack), *await self._changes(LiveStack())]
            case Step.CONTINUE_ROLLBACK:
                # AWS cannot create a change set until the rollback has finished.
                field = FieldChange("StackStatus", stack.status, "UPDATE_ROLLBACK_COMPLETE")
                changes = [Change("MayReplace", self._name, [field])]
            case Step.REFUSE:
                raise observe.not_owned(target.stack_name, stack)
            case _:
                cause = await observe.stack_failure(self._aws, stack)
                message = f"the stack {target.stack_name} is {cause}; repair or delete it in AWS"
                raise TransientError(message, reason="UnexpectedStatus")
        # AWS omits some new values, so the approval must also cover the templates' digest.
        return [replace(each, unshown=[each.unshown, template.digest]) for each in changes]

    async def _deletion(self, stack: LiveStack) -> list[Change]:
        changes, queue = [Change("Delete", self._name, unshown=stack.id)], [(stack.id, "")]
        for id, parents in queue:
            with if_allowed():
                for each in await _resources_of(self._aws, id):
                    physical = each.get("PhysicalResourceId")
                    changes.append(Change("Delete", name_of(each, parents), unshown=physical))
                    if each["ResourceType"] == STACK and physical:
                        queue.append((physical, f"{parents}{each['LogicalResourceId']}/"))
        return changes

    async def _changes(self, stack: LiveStack) -> list[Change]:
        run_spec = self._run_spec
        assert run_spec.template
        async with self._change_set(stack) as change_set:
            if change_set.is_empty:
                return []
            if change_set.status != "CREATE_COMPLETE":
                raise await observe.set_failure(self._aws, change_set)
            listed = [each async for each in _list_changes(self._aws, change_set.id, values=True)]
            described = await self._aws.call("describe_change_set", ChangeSetName=change_set.id)
        old = await self._old_template(stack)
        new = await in_thread(as_written, run_spec.template.text)
        templates = TemplatePair(old or {}, {} if old is None else new)
        secret = SecretParameters(run_spec, new, stack.parameters)
        if not stack.id:
            # The plan used a temporary stack, whose values and ids differ from the real one's.
            plain = ("Action", "LogicalResourceId", "ResourceType")
            listed = [(parents, {k: c[k] for k in plain if k in c}) for parents, c in listed]
        changes = [resource_change(each, parents, templates, secret) for parents, each in listed]
        tags = all_tags(self._ctx.key, run_spec.tags, stack.tags)
        fields = [
            *parameter_changes(stack.parameters, observe.parameters_of(described), secret),
            *differences(_without_version(stack.tags), _without_version(tags), "Tags"),
            *templates.differences("Outputs"),
        ]
        if not (fields or changes):
            fields = [FieldChange("(template or NoEcho parameter)", after=UNKNOWN)]
        if fields:
            fields = [secret.mask(field) for field in fields]
            changes.append(Change("Update" if stack.id else "Create", self._name, fields))
        return changes

    async def _old_template(self, stack: LiveStack) -> ScalarValues | None:
        """Return None if we are not allowed to read the template."""
        if not stack.id:
            return {}
        with if_allowed():
            # By default AWS returns it with its transforms applied, unlike the new template.
            got = await self._aws.call("get_template", StackName=stack.id, TemplateStage="Original")
            body = got["TemplateBody"]
            return await in_thread(as_written, body if isinstance(body, str) else json.dumps(body))
        return None

    @contextlib.asynccontextmanager
    async def _change_set(self, stack: LiveStack) -> AsyncIterator[SetState]:
        """Create a temporary change set. For a new stack, use a temporary stack name too.

        A change set of type CREATE also creates an empty stack, in the state REVIEW_IN_PROGRESS.
        """
        request = await change_set_request(
            self._aws.aws, self._ctx.key, self._run_spec, stack, create=not stack.id
        )
        if not stack.id:
            # The name is stable, so that the next plan cleans up after a crash.
            ours = hashlib.sha256(self._ctx.uid.encode()).hexdigest()[:8]
            request["StackName"] = f"{self._target.stack_name[:114]}-plan-{ours}"
        name, where = f"sealane-plan-{secrets.token_hex(8)}", request["StackName"]
        self._control.check()
        try:
            change_set = await self._aws.call(
                "create_change_set", ChangeSetName=name, ClientToken=name, **request
            )
            ready = await self._ready(where, change_set["Id"])
            self._control.check()
            yield ready
        finally:
            # Delete by name, because the response that had its ARN may have been lost.
            with contextlib.suppress(AwsError):
                await self._aws.call("delete_change_set", ChangeSetName=name, StackName=where)
            if not stack.id:
                with contextlib.suppress(AwsError):
                    if (left := await read_stack(self._aws, where)).status == IN_REVIEW:
                        await self._aws.call("delete_stack", StackName=left.id)

    async def _ready(self, stack: str, id: str) -> SetState:
        """Wait for the change set, even after `stop`, because AWS cannot delete it before then."""
        for polls in itertools.count(1):
            found = await read_set(self._aws, stack, id)
            unseen = not found.id and polls < _MAX_MISSES
            making = found.status in ("CREATE_PENDING", "CREATE_IN_PROGRESS")
            if self._control.abort.is_set() or not (unseen or making):
                break
            await _pause(self._control.abort, polls)
        if not found.id:
            raise TransientError("the change set vanished", reason="ChangeSetFailed")
        return found


async def _list_changes(
    aws: Endpoint, change_set: str, *, values: bool = False
) -> AsyncIterator[tuple[str, Json]]:
    """Yield each change of a change set and its nested ones, with the path of its parent stacks."""
    queue, more = [(change_set, "")], {"IncludePropertyValues": True} if values else {}
    for id, parents in queue:
        pages = aws.items("describe_change_set", "Changes", _ALL_PAGES, ChangeSetName=id, **more)
        async for each in pages:
            change = each["ResourceChange"]
            if nested := change.get("ChangeSetId"):
                queue.append((nested, f"{parents}{change['LogicalResourceId']}/"))
            elif change.get("ResourceType") == STACK and action_of(change) == "Update":
                # AWS does not describe the changes inside this nested stack, so assume the worst.
                inside = "Properties" in (change.get("Scope") or ["Properties"])
                change = change | {"Replacement": "Conditional"} if inside else change
            yield parents, change


def _without_version(tags: Mapping[str, str]) -> dict[str, str]:
    """Drop our version tag, so that upgrading Sealane does not change a plan."""
    return {name: value for name, value in tags.items() if name != VERSION}


async def find_drift(aws: Endpoint, run_spec: RunSpec, control: RunControl) -> list[Change]:
    assert run_spec.template
    name, text = run_spec.target.stack_name, run_spec.template.text
    stack = await _wait_until_idle(aws, name, control)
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
            for each in await _resources_of(aws, id) if nests else ():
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
        await _pause(control.stop, polls)
    drifts = aws.items(
        *("describe_stack_resource_drifts", "StackResourceDrifts", _ALL_PAGES),
        StackName=stack_id,
        StackResourceDriftStatusFilters=["MODIFIED", "DELETED"],
    )
    complete = state["DetectionStatus"] == "DETECTION_COMPLETE"
    complete = complete and state.get("StackDriftStatus") != "UNKNOWN"
    failure = "" if complete else state.get("DetectionStatusReason") or "it gave no reason"
    return [each async for each in drifts], failure
