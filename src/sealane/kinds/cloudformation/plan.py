"""Plans: what a run would change, from a change set that is described and then deleted."""

import asyncio
import contextlib
import hashlib
import itertools
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from sealane.api.model import Json
from sealane.api.plan import DESTRUCTIVE
from sealane.base.aio import in_thread
from sealane.base.backoff import backoff
from sealane.base.errors import TransientError
from sealane.kinds.cloudformation.aws import failure_reasons
from sealane.kinds.cloudformation.aws.change_set import ChangeSetBuilder
from sealane.kinds.cloudformation.aws.changes import (
    STACK,
    SecretParameters,
    TemplatePair,
    action_of,
    name_of,
    parameter_changes,
    resource_change,
)
from sealane.kinds.cloudformation.aws.client import AwsError, Endpoint, if_allowed
from sealane.kinds.cloudformation.aws.observe import (
    LiveSet,
    LiveStack,
    parameters_of,
    read_set,
    read_stack,
)
from sealane.kinds.cloudformation.decide import (
    ABSENT,
    IN_REVIEW,
    Observed,
    Owner,
    Step,
    decide_apply,
    is_busy,
)
from sealane.kinds.cloudformation.inputs import Context, DestructiveChanges, RunSpec, stack_identity
from sealane.kinds.cloudformation.tags import VERSION, all_tags
from sealane.kinds.cloudformation.template_info import ScalarValues, as_written
from sealane.reconciler.changes import UNKNOWN, Change, FieldChange, differences
from sealane.reconciler.engine import RunControl

ALL_PAGES = 10_000
_MAX_MISSES = 3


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


async def pause(event: asyncio.Event, polls: int) -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), backoff(polls, first=0.2, most=5))


async def wait_until_idle(aws: Endpoint, name_or_id: str, control: RunControl) -> LiveStack:
    polls = 0
    while True:
        control.check()
        stack = await read_stack(aws, name_or_id)
        if not is_busy(stack.status):
            return stack
        await pause(control.stop, polls := polls + 1)


async def resources_of(aws: Endpoint, stack_id: str) -> list[Json]:
    listed = aws.items(
        "list_stack_resources", "StackResourceSummaries", ALL_PAGES, StackName=stack_id
    )
    return [each async for each in listed if each["ResourceStatus"] != "DELETE_COMPLETE"]


class StackPlan:
    def __init__(
        self,
        ctx: Context,
        run_spec: RunSpec,
        aws: Endpoint,
        builder: ChangeSetBuilder,
        control: RunControl,
    ) -> None:
        self._ctx, self._run_spec, self._control = ctx, run_spec, control
        self._aws, self._builder = aws, builder
        known = ctx.status.target
        self._target = (
            known
            if known and stack_identity(known) == stack_identity(run_spec.target)
            else run_spec.target
        )
        self._name = f"{STACK} {run_spec.target.stack_name}"

    async def destroy(self) -> list[Change]:
        target = self._target
        stack = await wait_until_idle(
            self._aws, target.stack_id or target.stack_name, self._control
        )
        if stack.status in ABSENT or stack.owner(self._ctx.key, target) is not Owner.US:
            return []
        return await self._deletion(stack)

    async def apply(self) -> list[Change]:
        target, template = self._target, self._run_spec.template
        assert template
        stack = await wait_until_idle(self._aws, target.stack_name, self._control)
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
                # AWS makes no change set before the rollback is over.
                field = FieldChange("StackStatus", stack.status, "UPDATE_ROLLBACK_COMPLETE")
                changes = [Change("MayReplace", self._name, [field])]
            case step:
                raise await self._cannot_plan(step, stack)
        # AWS does not give every new value, so an approval covers the templates themselves.
        return [replace(each, unshown=[each.unshown, template.digest]) for each in changes]

    async def _cannot_plan(self, step: Step, stack: LiveStack) -> TransientError:
        name = self._target.stack_name
        if step is Step.REFUSE:
            return failure_reasons.not_owned(name, stack)
        cause = await failure_reasons.stack_failure(self._aws, stack)
        message = f"the stack {name} is {cause}; repair or delete it in AWS"
        return TransientError(message, reason="UnexpectedStatus")

    async def _deletion(self, stack: LiveStack) -> list[Change]:
        changes, queue = [Change("Delete", self._name, unshown=stack.id)], [(stack.id, "")]
        for id, parents in queue:
            with if_allowed():
                for each in await resources_of(self._aws, id):
                    physical = each.get("PhysicalResourceId")
                    changes.append(Change("Delete", name_of(each, parents), unshown=physical))
                    if each["ResourceType"] == STACK and physical:
                        queue.append((physical, f"{parents}{each['LogicalResourceId']}/"))
        return changes

    async def _changes(self, stack: LiveStack) -> list[Change]:
        run_spec = self._run_spec
        assert run_spec.template
        async with self._change_set(stack) as change_set:
            if change_set.state.is_empty:
                return []
            if change_set.state.status != "CREATE_COMPLETE":
                raise await failure_reasons.set_failure(self._aws, change_set)
            listed = [each async for each in _list_changes(self._aws, change_set.id, values=True)]
            described = await self._aws.call("describe_change_set", ChangeSetName=change_set.id)
        old = await self._old_template(stack)
        new = await in_thread(as_written, run_spec.template.text)
        templates, secret_parameters = (
            TemplatePair(old or {}, {} if old is None else new),
            SecretParameters(run_spec, new, stack.parameters),
        )
        if not stack.id:
            # The values and ids of a stack that is not the real one say nothing.
            plain = ("Action", "LogicalResourceId", "ResourceType")
            listed = [(at, {k: each[k] for k in plain if k in each}) for at, each in listed]
        changes = [
            resource_change(each, parents, templates, secret_parameters) for parents, each in listed
        ]
        tags = all_tags(self._ctx.key, run_spec.tags, stack.tags)
        fields = [
            *parameter_changes(stack.parameters, parameters_of(described), secret_parameters),
            *differences(_without_version(dict(stack.tags)), _without_version(tags), "Tags"),
            *templates.differences("Outputs"),
        ]
        if not (fields or changes):
            fields = [FieldChange("(template or NoEcho parameter)", after=UNKNOWN)]
        if fields:
            fields = [secret_parameters.mask(field) for field in fields]
            changes.append(Change("Update" if stack.id else "Create", self._name, fields))
        return changes

    async def _old_template(self, stack: LiveStack) -> ScalarValues | None:
        """None if we may not read it."""
        if not stack.id:
            return {}
        with if_allowed():
            # By default it would come with its transforms applied, unlike the new one.
            got = await self._aws.call("get_template", StackName=stack.id, TemplateStage="Original")
            body = got["TemplateBody"]
            return await in_thread(as_written, body if isinstance(body, str) else json.dumps(body))
        return None

    @contextlib.asynccontextmanager
    async def _change_set(self, stack: LiveStack) -> AsyncIterator[LiveSet]:
        """A set that creates makes a stack in review, so that one is made under another name."""
        request = await self._builder.request(
            self._ctx.key, self._run_spec, stack, create=not stack.id
        )
        if not stack.id:
            # The same each time, so that the next plan clears what a crash has left.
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
            # By name, since the answer to its creation may have been lost.
            with contextlib.suppress(AwsError):
                await self._aws.call("delete_change_set", ChangeSetName=name, StackName=where)
            with contextlib.suppress(AwsError):
                if (
                    not stack.id
                    and (left := await read_stack(self._aws, where)).status == IN_REVIEW
                ):
                    await self._aws.call("delete_stack", StackName=left.id)

    async def _ready(self, stack: str, id: str) -> LiveSet:
        """Waits on after `stop`, since AWS will not delete a set that it is still making."""
        for polls in itertools.count(1):
            found = await read_set(self._aws, stack, id)
            unseen = not found.id and polls < _MAX_MISSES
            making = found.state.status in ("CREATE_PENDING", "CREATE_IN_PROGRESS")
            if self._control.abort.is_set() or not (unseen or making):
                break
            await pause(self._control.abort, polls)
        if not found.id:
            raise TransientError("the change set vanished", reason="ChangeSetFailed")
        return found


async def _list_changes(
    aws: Endpoint, change_set: str, *, values: bool = False
) -> AsyncIterator[tuple[str, Json]]:
    """Each change of a set and of the sets that it nests, after the names of its parent stacks."""
    queue, more = [(change_set, "")], {"IncludePropertyValues": True} if values else {}
    for id, parents in queue:
        pages = aws.items("describe_change_set", "Changes", ALL_PAGES, ChangeSetName=id, **more)
        async for each in pages:
            change = each["ResourceChange"]
            if nested := change.get("ChangeSetId"):
                queue.append((nested, f"{parents}{change['LogicalResourceId']}/"))
            elif change.get("ResourceType") == STACK and action_of(change) == "Update":
                # Nothing says what happens inside it.
                inside = "Properties" in (change.get("Scope") or ["Properties"])
                change = change | {"Replacement": "Conditional"} if inside else change
            yield parents, change


def _without_version(tags: dict[str, str]) -> dict[str, str]:
    """Without our version, so that an upgrade of Sealane does not change a plan."""
    return {name: value for name, value in tags.items() if name != VERSION}
