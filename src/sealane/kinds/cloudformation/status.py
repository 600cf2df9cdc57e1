"""A CloudFormationStack's reasons and events, in the words of the original controller."""

from sealane.api import requests
from sealane.base.redaction import MASK, Redactor
from sealane.kinds.cloudformation.inputs import Subject
from sealane.kinds.cloudformation.observe import LiveStack
from sealane.runtime.conditions import Vocabulary

_REASONS = {
    "SourceUnavailable": "ArtifactFailed",
    "GitAuthenticationFailed": "ArtifactFailed",
    "Waiting": "ArtifactFailed",
    "DependencyCycle": "DependencyNotReady",
}

WORDS = Vocabulary(
    reason=lambda outcome: _REASONS.get(outcome.reason, outcome.reason),
    ready_message="Stack reconciliation succeeded",
    event_source="cfn-flux-controller",
    event_reasons=lambda reason, warning: ("error" if warning else "info",),
)


def succeeded_upstream(subject: Subject, revision: str) -> bool:
    """Whether the original left this object Ready at this revision and generation."""
    status, ready = subject.status, subject.status.condition("Ready")
    request = requests.requests_of(subject.obj).get(requests.FLUX, "")
    return (
        bool(ready and ready.status == "True")
        and not subject.edited
        and (status.last_applied_revision, status.stack_name) == (revision, subject.spec.stack_name)
        and request in ("", status.last_handled_reconcile_at)
    )


def note_working(subject: Subject, stack: LiveStack, redactor: Redactor) -> None:
    target = subject.status.target
    assert target
    target.stack_id, target.updated = stack.id, stack.updated
    target.never_worked = target.deleting = False
    subject.status.outputs = {
        name: MASK if redactor.reveals(value) else value for name, value in stack.outputs.items()
    }


def reflect(subject: Subject) -> None:
    status = subject.status
    if handled := status.handled_requests.get(requests.FLUX):
        status.last_handled_reconcile_at = handled
    if status.target:
        status.stack_name = status.target.stack_name
