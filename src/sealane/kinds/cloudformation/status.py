"""Keeps status, reasons and events compatible with the upstream controller."""

from sealane.api import requests
from sealane.base.redaction import MASK
from sealane.kinds.cloudformation.aws.observe import LiveStack
from sealane.kinds.cloudformation.inputs import Context
from sealane.runtime.conditions import ReasonMapping

_REASONS = {
    "SourceUnavailable": "ArtifactFailed",
    "GitAuthenticationFailed": "ArtifactFailed",
    "Waiting": "ArtifactFailed",
    "DependencyCycle": "DependencyNotReady",
}

REASON_MAPPING = ReasonMapping(
    reason=lambda outcome: _REASONS.get(outcome.reason, outcome.reason),
    ready_message="Stack reconciliation succeeded",
    event_source="cfn-flux-controller",
    event_reasons=lambda reason, warning: ("error" if warning else "info",),
)


def succeeded_upstream(ctx: Context, revision: str) -> bool:
    """Whether the upstream controller left this object Ready at this revision and generation."""
    status, ready = ctx.status, ctx.status.condition("Ready")
    request = requests.requests_of(ctx.obj).get(requests.FLUX_REQUEST, "")
    return (
        bool(ready and ready.status == "True")
        and not ctx.spec_changed
        and (status.last_applied_revision, status.stack_name) == (revision, ctx.spec.stack_name)
        and request in ("", status.last_handled_reconcile_at)
    )


def record_success(ctx: Context, stack: LiveStack) -> None:
    target, redactor = ctx.status.target, ctx.reader.redactor
    assert target
    target.stack_id, target.updated, target.hub = stack.id, stack.updated, stack.hub
    target.change_set = stack.change_set
    target.never_worked = target.deleting = False
    ctx.status.outputs = {
        name: MASK if redactor.reveals(value) else value for name, value in stack.outputs.items()
    }


def mirror_status(ctx: Context) -> None:
    status = ctx.status
    if handled := status.handled_requests.get(requests.FLUX_REQUEST):
        status.last_handled_reconcile_at = handled
    if status.target:
        status.stack_name = status.target.stack_name
