"""Keeps a run from changing a stack that is someone else's, and from exceeding its checked plan."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.base.files import write_private
from sealane.kinds.pulumi import plan
from sealane.kinds.pulumi.cli import options
from sealane.kinds.pulumi.cli.event_log import ROOT
from sealane.kinds.pulumi.cli.plan_parser import UNKNOWN_VALUE, is_listed, name_of
from sealane.kinds.pulumi.cli.session import Session, StackState
from sealane.kinds.pulumi.run_spec import Allowance, AllowedChange
from sealane.reconciler.changes import UNKNOWN, Change, CheckedPlan
from sealane.reconciler.engine import TAKE_OVER_FOUND
from sealane.sources.artifact import digest_of

PLAN_EXCEEDED = "PlanExceeded"
_SHOWN = 5
_MAX_ARGUMENT_BYTES = 512 * 1024


def allowance_of(checked: CheckedPlan, *, guards_take_over: bool) -> Allowance:
    """Reduce a plan to digests, so that even a long one fits in a Job's request."""
    changes = {}
    for change in checked.changes:
        unknown = [each.path for each in change.fields if each.after is UNKNOWN]
        values = _values(change, unknown) if checked.approved else ""
        changes[_identity(change)] = AllowedChange(values=values, unknown=unknown if values else [])
    return Allowance(
        changes=changes, approved=checked.approved, take_over=checked.approved or guards_take_over
    )


def excess(allowance: Allowance, changes: Sequence[Change]) -> list[Change]:
    """Return the changes that the allowance does not cover."""

    def is_allowed(change: Change) -> bool:
        allowed = allowance.changes.get(_identity(change))
        return allowed is not None and allowed.values in ("", _values(change, allowed.unknown))

    return [change for change in changes if not is_allowed(change)]


async def claim(session: Session, state: StackState | None) -> None:
    """Record what a stack that is not yet ours holds. Stop if it needs a plan first."""
    allowance = session.run_spec.allowance
    held = [urn for urn in state.urns if is_listed(urn) and not _is_root(urn)] if state else []
    await session.store.save_found("Occupied" if held else "Empty")
    if held and not (allowance and allowance.take_over):
        raise TransientError(
            f"the stack {session.spec.stack} has resources that this object did not create; "
            "nothing was changed, and the take-over is planned first",
            reason=TAKE_OVER_FOUND,
        )


async def constrain_update(session: Session) -> list[str]:
    """Return the flags that hold `pulumi up` to the checked plan.

    The run makes its own update plan, so that the file never leaves its working copy. Pulumi then
    checks each step against that file before it takes the step.
    """
    if not (allowance := session.run_spec.allowance):
        return []
    preview = await plan.preview(session)
    if preview.steps.is_new_stack and not allowance.approved:
        # Nothing can be destroyed, and an update plan would refuse what a preview cannot foresee.
        return []
    _require_allowed(allowance, preview.changes)
    await in_thread(_allow_any_values, preview.file)
    return [f"--plan={preview.file}"]


def constrain_destroy(session: Session, state: StackState) -> list[str]:
    """Return the URNs that a destroy of the whole stack must be limited to, if any.

    `pulumi destroy` takes no update plan. With each resource as a target, it refuses to run if
    another has been added since `state` was read.
    """
    if not (allowance := session.run_spec.allowance):
        return []
    _require_allowed(allowance, plan.deletions(state, options.targets(session.spec)))
    fits = sum(map(len, state.urns)) < _MAX_ARGUMENT_BYTES
    return list(dict.fromkeys(state.urns)) if fits and not options.targets(session.spec) else []


def _require_allowed(allowance: Allowance, changes: Sequence[Change]) -> None:
    if beyond := excess(allowance, changes):
        listed = ", ".join(f"{each.action} {each.resource}" for each in beyond[:_SHOWN])
        more = f" and {len(beyond) - _SHOWN} more" if beyond[_SHOWN:] else ""
        raise TransientError(
            f"the run would go beyond its plan ({listed}{more}); nothing was changed, and it will "
            "be planned again",
            reason=PLAN_EXCEEDED,
        )


def _allow_any_values(file: Path) -> None:
    """Leave an update plan its steps and the names of the inputs that change, but not the values.

    Otherwise Pulumi would always refuse a program that puts the time or a random value in an input.
    """
    saved = json.loads(file.read_bytes())
    for resource in (saved.get("resourcePlans") or {}).values():
        for name in ("inputDiff", "outputDiff"):
            diff = (resource.get("goal") or {}).get(name) or {}
            for kind in diff.keys() & {"adds", "updates"}:
                diff[kind] = dict.fromkeys(diff[kind] or (), UNKNOWN_VALUE)
    write_private(file, json.dumps(saved))


def _is_root(urn: str) -> bool:
    return name_of(urn).startswith(f"{ROOT} ")


def _identity(change: Change) -> str:
    # `plan_update` pairs the resource's id with the version of the stack's settings file.
    id = change.unshown[0] if isinstance(change.unshown, list) else change.unshown
    return _digest([change.action, change.resource, id, change.holds_data])


def _values(change: Change, unknown: Collection[str]) -> str:
    _, _, fields, _ = change.as_json()
    return _digest([[path, after] for path, _, after in fields if path not in unknown])


def _digest(value: object) -> str:
    # The value may hold secrets, so the digest goes only where those go: into a Job's request.
    return digest_of(value)[-16:]
