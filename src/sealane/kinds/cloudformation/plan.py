"""Makes a plan from a change set, and keeps that change set for the run to execute."""

import contextlib
import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.kinds.cloudformation import targets
from sealane.kinds.cloudformation.aws import contents, observe
from sealane.kinds.cloudformation.aws.change_set import change_set_request, wanted_tags
from sealane.kinds.cloudformation.aws.changes import (
    STACK,
    SecretParameters,
    TemplatePair,
    parameter_changes,
    reset_parameters,
    resource_change,
)
from sealane.kinds.cloudformation.aws.client import AwsError, Endpoint, if_allowed
from sealane.kinds.cloudformation.aws.observe import LiveStack, read_stack
from sealane.kinds.cloudformation.aws.wait import wait_for_set, wait_until_idle
from sealane.kinds.cloudformation.decide import (
    ABSENT,
    IN_REVIEW,
    Observed,
    Owner,
    SetState,
    Step,
    decide_apply,
    unusable_reason,
)
from sealane.kinds.cloudformation.inputs import Context, RunSpec
from sealane.kinds.cloudformation.model import CloudFormationTarget, Operation, PlannedStart
from sealane.kinds.cloudformation.tags import HUB, VERSION, Claimant, tagged_hub
from sealane.kinds.cloudformation.template_info import ScalarValues, as_written
from sealane.reconciler.changes import UNKNOWN, Change, FieldChange, differences, is_destructive
from sealane.reconciler.engine import RunControl


def planned_start(step: Step, stack: LiveStack, deleted: list[Change]) -> PlannedStart:
    """Describe a step, so that a run can tell whether it would still do what was planned."""
    resources = sorted(str(change.as_json()) for change in deleted)
    subject = json.dumps([stack.id, stack.updated, resources])
    return PlannedStart(step=step.name, subject=hashlib.sha256(subject.encode()).hexdigest()[:32])


@dataclass
class _MadeSet:
    name: str
    stack: str
    id: str = ""


class StackPlan:
    """One plan. Unless a run takes its `operation`, the caller must call `discard`."""

    def __init__(
        self,
        ctx: Context,
        claimant: Claimant,
        run_spec: RunSpec,
        aws: Endpoint,
        control: RunControl,
        *,
        for_run: bool,
    ) -> None:
        self._ctx, self._claimant, self._run_spec = ctx, claimant, run_spec
        self._aws, self._control = aws, control
        self._name = f"{STACK} {run_spec.target.stack_name}"
        self._start = PlannedStart()
        self._set: _MadeSet | None = None
        self._sets_made = 0
        self._object_id = hashlib.sha256(ctx.uid.encode()).hexdigest()[:8]
        # The operator's names are stable, so that its next plan cleans up after a crash. A command
        # may plan at the same time, and must not delete the operator's change set.
        self._prefix = f"sealane-plan-{self._object_id if for_run else secrets.token_hex(8)}"

    def operation(self) -> Operation:
        """Return the record of a run that carries out this plan."""
        name, id = (self._set.name, self._set.id) if self._set else ("", "")
        return Operation(planned=self._start, change_set_name=name, change_set_id=id)

    async def discard(self) -> None:
        made, self._set = self._set, None
        if made:
            # Delete by name, because the response that had its ARN may have been lost.
            with contextlib.suppress(AwsError):
                await self._aws.call(
                    "delete_change_set", ChangeSetName=made.name, StackName=made.stack
                )

    async def destroy(self) -> list[Change]:
        target = self._run_spec.target
        name_or_id = target.stack_id or target.stack_name
        stack = await wait_until_idle(self._aws, name_or_id, self._control)
        if stack.status in ABSENT or stack.owner(self._claimant, target) is not Owner.US:
            return []
        return await self._deletion(stack)

    async def apply(self) -> list[Change]:
        target, template = targets.known(self._ctx, self._run_spec), self._run_spec.template
        assert template
        stack = await wait_until_idle(self._aws, target.stack_name, self._control)
        same = stack.id == target.stack_id
        observed = Observed(
            stack.status,
            stack.owner(self._claimant, target),
            never_worked=same and target.never_worked,
            deleting=same and target.deleting,
        )
        step = decide_apply(observed)
        self._start = planned_start(step, stack, [])
        match step:
            case Step.PLAN_UPDATE:
                changes = await self._update(target, stack)
            case Step.PLAN_CREATE:
                changes = await self._creation(target)
            case Step.DELETE_STACK:
                changes = [*await self._deletion(stack), *await self._creation(target)]
            case Step.CONTINUE_ROLLBACK:
                # AWS cannot create a change set until the rollback has finished.
                field = FieldChange("StackStatus", stack.status, "UPDATE_ROLLBACK_COMPLETE")
                changes = [Change("MayReplace", self._name, [field])]
            case Step.REFUSE:
                raise observe.not_owned(target.stack_name, stack, self._claimant)
            case _:
                cause = await observe.stack_failure(self._aws, stack)
                message = f"the stack {target.stack_name} is {cause}; repair or delete it in AWS"
                raise TransientError(message, reason=unusable_reason(stack.status))
        changes += targets.moves(self._ctx, self._run_spec)
        # AWS omits some new values, so the approval must also cover the templates' digest.
        return [replace(each, unshown=[each.unshown, template.digest]) for each in changes]

    async def _deletion(self, stack: LiveStack) -> list[Change]:
        deleted = await contents.deleted_with(self._aws, stack.id)
        self._start = planned_start(Step.DELETE_STACK, stack, deleted)
        return [Change("Delete", self._name, unshown=stack.id), *deleted]

    async def _creation(self, target: CloudFormationTarget) -> list[Change]:
        """Plan under a temporary name: a CREATE change set also makes an empty stack, in review."""
        where = f"{target.stack_name[:114]}-plan-{self._object_id}"
        try:
            return await self._changes(target, LiveStack(), where)
        finally:
            await self.discard()
            with contextlib.suppress(AwsError):
                if (left := await read_stack(self._aws, where)).status == IN_REVIEW:
                    await self._aws.call("delete_stack", StackName=left.id)

    async def _update(self, target: CloudFormationTarget, stack: LiveStack) -> list[Change]:
        """Add a missing hub tag only to an update that is due anyway, and destroys nothing."""
        changes = await self._changes(target, stack, stack.id)
        if not (stack.lacks_hub and changes) or is_destructive(changes):
            return changes
        changes = await self._changes(target, stack, stack.id, add_hub=True)
        return await self._changes(target, stack, stack.id) if is_destructive(changes) else changes

    async def _changes(
        self, target: CloudFormationTarget, stack: LiveStack, where: str, *, add_hub: bool = False
    ) -> list[Change]:
        run_spec = self._run_spec
        assert run_spec.template
        tags = wanted_tags(self._claimant, run_spec, target, stack, add_hub=add_hub)
        change_set = await self._make_set(stack, where, tags)
        if change_set.is_empty:
            return []
        if change_set.status != "CREATE_COMPLETE":
            raise await observe.set_failure(self._aws, change_set)
        listed = await contents.changes_of(self._aws, change_set.id)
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
        for parents, each in listed:
            changes += await contents.deleted_in_nested(self._aws, parents, each)
        parameters = observe.parameters_of(described)
        fields = [
            *parameter_changes(stack.parameters, parameters, secret),
            *_tag_changes(stack.tags, tags),
            *templates.differences("Outputs"),
        ]
        reset = []
        if stack.owner(self._claimant, target) is Owner.NOBODY:
            reset = reset_parameters(stack.parameters, parameters, run_spec.parameters)
        unlisted = {f"Parameters.{name}" for name in reset} - {field.path for field in fields}
        fields[:0] = [FieldChange(path, UNKNOWN, UNKNOWN, secret=True) for path in sorted(unlisted)]
        if not (fields or changes):
            fields = [FieldChange("(template or NoEcho parameter)", after=UNKNOWN)]
        if fields:
            fields = [secret.mask(field) for field in fields]
            changes.append(
                Change("Update" if stack.id else "Create", self._name, fields, unasked=bool(reset))
            )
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

    async def _make_set(self, stack: LiveStack, where: str, tags: Mapping[str, str]) -> SetState:
        await self.discard()
        request = await change_set_request(
            self._aws.aws, self._run_spec, stack, tags, create=not stack.id
        )
        self._sets_made += 1
        made = _MadeSet(f"{self._prefix}-{self._sets_made}", where)
        request |= {"StackName": where, "ChangeSetName": made.name}
        self._control.check()
        for last_try in (False, True):
            self._set, token = made, f"sealane-plan-{secrets.token_hex(8)}"
            try:
                answer = await self._aws.call("create_change_set", ClientToken=token, **request)
                break
            except AwsError as error:
                if last_try or error.code != "AlreadyExistsException":
                    raise
                await self.discard()
        made.id = answer["Id"]
        ready = await wait_for_set(self._aws, where, made.id, self._control)
        self._control.check()
        return ready


def _tag_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[FieldChange]:
    """Omit the version, so that upgrading Sealane changes no plan. Show the hub if it changes."""
    before, after = (
        {name: value for name, value in tags.items() if name not in (VERSION, HUB)}
        | ({HUB: tagged_hub(tags)} if tagged_hub(old) else {})
        for tags in (old, new)
    )
    return differences(before, after, "Tags")
