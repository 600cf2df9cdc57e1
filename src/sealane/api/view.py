"""An object's state in a few words, read from the object alone."""

from dataclasses import dataclass
from typing import Any, Literal

from sealane.api.model import Json
from sealane.api.plan import AWAITING_APPROVAL

State = Literal[
    "Ready", "Pending", "Running", "Waiting", "Failed", "Stalled", "Suspended", "Deleting"
]

_PROGRESS = {"Progressing", "StackProcessing"}
_WAITS = {
    "DependencyNotReady",
    "PrerequisiteNotSatisfied",
    "DependentsRemain",
    "Waiting",
    AWAITING_APPROVAL,
}


@dataclass(frozen=True)
class Summary:
    state: State
    message: str
    revision: str
    outputs: dict[str, Any]

    @property
    def ready(self) -> bool:
        return self.state == "Ready"


def true_condition(obj: Json, type: str) -> Json | None:
    conditions = (obj.get("status") or {}).get("conditions") or []
    return next((c for c in conditions if c["type"] == type and c["status"] == "True"), None)


def is_current(obj: Json) -> bool:
    """Whether the status describes the newest spec."""
    observed = (obj.get("status") or {}).get("observedGeneration")
    return bool(observed == obj["metadata"].get("generation"))


def reason_of(obj: Json) -> str:
    """Why it is stalled or reconciling, as a word for programs."""
    flag = true_condition(obj, "Stalled") or true_condition(obj, "Reconciling") or {}
    return str(flag.get("reason", ""))


def is_deleting(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def summarize(obj: Json) -> Summary:
    status = obj.get("status") or {}
    revision = status.get("lastAppliedRevision") or status.get("artifact", {}).get("revision", "")
    ready: Json = next((c for c in status.get("conditions", []) if c["type"] == "Ready"), {})
    return Summary(_state(obj), ready.get("message", ""), revision, status.get("outputs") or {})


def _state(obj: Json) -> State:
    deleting = is_deleting(obj)
    running = "run" in (obj.get("status") or {})
    if (obj.get("spec") or {}).get("suspend") and not running:
        return "Suspended"
    if not is_current(obj):
        return "Deleting" if deleting else "Pending"
    if true_condition(obj, "Stalled"):
        return "Stalled"
    if reconciling := true_condition(obj, "Reconciling"):
        if reconciling["reason"] in _PROGRESS:
            return "Deleting" if deleting else "Running"
        return "Waiting" if reconciling["reason"] in _WAITS else "Failed"
    if deleting:
        return "Deleting"
    return "Ready" if obj["kind"] == "Program" or true_condition(obj, "Ready") else "Pending"
