"""The one view of an object's state."""

import pytest
from pytest import param

from sealane.api.view import Phase, View


def object_with(condition="", reason="", *, spec=None, generation=1, deleted=False, **status):
    conditions = [{"type": condition, "status": "True", "reason": reason}] if condition else []
    metadata = {"generation": generation} | ({"deletionTimestamp": "now"} if deleted else {})
    status |= {"observedGeneration": 1, "conditions": conditions}
    return {"kind": "Any", "metadata": metadata, "spec": spec or {}, "status": status}


BUSY = ("Reconciling", "Progressing")


@pytest.mark.parametrize(
    ("obj", "phase", "state"),
    [
        param(object_with(), Phase.PENDING, "Pending", id="no conditions"),
        param(object_with("Ready"), Phase.READY, "Ready", id="ready with no phase"),
        param(object_with("Ready", generation=2), Phase.READY, "Pending", id="edited"),
        param(object_with("Ready", deleted=True), Phase.READY, "Deleting", id="deleted"),
        param(object_with(*BUSY, phase="Queued"), Phase.QUEUED, "Running", id="stored step"),
        param(object_with(*BUSY, phase="Ready"), Phase.RUNNING, "Running", id="stale phase"),
        param(object_with(*BUSY, phase="Novel"), Phase.RUNNING, "Running", id="unknown phase"),
        param(object_with(*BUSY, applied={}), Phase.VERIFYING, "Running", id="applied, no phase"),
        param(
            object_with("Reconciling", "Its", phase="Waiting"),
            Phase.WAITING,
            "Waiting",
            id="own reason",
        ),
        param(object_with("Stalled", "Any"), Phase.STALLED, "Stalled", id="stalled"),
        param(object_with("Reconciling", "Any"), Phase.FAILED, "Failed", id="failed"),
        param(
            object_with("Reconciling", "PrerequisiteNotSatisfied"),
            Phase.WAITING,
            "Waiting",
            id="a drop-in kind's reason",
        ),
        param(
            object_with("Reconciling", "AwaitingApproval", deleted=True),
            Phase.AWAITING_APPROVAL,
            "Waiting",
            id="a destroy waits",
        ),
        param(
            object_with("Stalled", "Any", spec={"suspend": True}, phase="Suspended"),
            Phase.STALLED,
            "Suspended",
            id="suspending hides no failure",
        ),
        param(
            object_with(*BUSY, spec={"suspend": True}, run={}),
            Phase.RUNNING,
            "Running",
            id="a run outlasts suspension",
        ),
    ],
)
def test_reads_phase_and_state_from_typed_fields_alone(obj, phase, state):
    assert (View(obj).phase, View(obj).state) == (phase, state)
