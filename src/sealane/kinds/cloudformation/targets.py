"""Keeps track of an object's stacks: the present one, and those that it has moved away from."""

from sealane.kinds.cloudformation.aws.changes import STACK
from sealane.kinds.cloudformation.inputs import Context, RunSpec, stack_identity
from sealane.kinds.cloudformation.model import CloudFormationTarget
from sealane.reconciler import left_behind
from sealane.reconciler.changes import Change


def needs_own_account(ctx: Context, run_spec: RunSpec) -> bool:
    """Whether comparing the run's target with the recorded stacks takes the operator's account."""
    status = ctx.status
    made = status.target.stack_id if status.target else status.last_applied_revision
    return bool(run_spec.template and (made or status.left_behind))


def known(ctx: Context, run_spec: RunSpec) -> CloudFormationTarget:
    """Return the run's target, with what status records about that stack."""
    wanted = run_spec.target
    earlier = [CloudFormationTarget.model_validate(each.record) for each in ctx.status.left_behind]
    for each in (ctx.status.target, *earlier):
        if each and _is_target_of(run_spec, each):
            roles = ("assume_role_arn", "service_role_arn")
            return each.model_copy(update={role: getattr(wanted, role) for role in roles})
    return wanted.model_copy()


def is_present(ctx: Context, run_spec: RunSpec) -> bool:
    """Whether the run's target is the stack of the last run."""
    return bool(ctx.status.target and _is_target_of(run_spec, ctx.status.target))


def moves(ctx: Context, run_spec: RunSpec) -> list[Change]:
    """Return the entry of a plan for the stack that an apply leaves behind, if there is one."""
    if not (left := _left_by(ctx, run_spec)):
        return []
    return [left_behind.move(_describe(left), _describe(run_spec.target, run_spec.own_account))]


def record(ctx: Context, run_spec: RunSpec) -> None:
    """Make the apply's stack the present one."""
    status, target, left = ctx.status, known(ctx, run_spec), _left_by(ctx, run_spec)
    if not is_present(ctx, run_spec):
        status.outputs = {}
    left_behind.remove(ctx, _identity(target))
    if left:
        left_behind.add(ctx, _identity(left), _describe(left), left.dump())
    target.tag_keys = sorted({*target.tag_keys, *run_spec.tags})
    status.target = target


def _left_by(ctx: Context, run_spec: RunSpec) -> CloudFormationTarget | None:
    status, present = ctx.status, ctx.status.target
    if present is None and status.stack_name and status.last_applied_revision:
        # The upstream controller made it, in the operator's own account and region.
        region = run_spec.bucket_region or run_spec.target.region
        present = CloudFormationTarget(stack_name=status.stack_name, region=region)
    elif not (present and present.stack_id):
        return None
    return None if _is_target_of(run_spec, present) else present


def _is_target_of(run_spec: RunSpec, target: CloudFormationTarget) -> bool:
    """Go by the real account, since a role may be in the operator's own, and that can change."""
    account, *place = _identity(target)
    by_role, *wanted = stack_identity(run_spec.target)
    return place == wanted and (account or run_spec.own_account) == (
        by_role or run_spec.own_account
    )


def _identity(target: CloudFormationTarget) -> tuple[str, str, str]:
    account, region, name = stack_identity(target)
    return (target.stack_id.split(":")[4] if target.stack_id else account, region, name)


def _describe(target: CloudFormationTarget, own_account: str = "") -> str:
    account, region, name = _identity(target)
    place = f"{region} of account {account or own_account}" if account or own_account else region
    return f"{STACK} {name} in {place}"
