"""The audit trail: who did what to an object, and when.

A controller never learns who wrote an object. So a client signs an action by adding a line to an
annotation in the same write, and the admission policy refuses a line that is not true of that
write. The operator moves the lines into status, and records any other action as unattributed.
"""

from typing import Literal, NamedTuple

from sealane.api import requests
from sealane.api.model import Json, Record, Status, Time
from sealane.api.plan import APPROVE

AUDIT = "sealane.dev/audit"
MAX_SIGNATURE_BYTES = 32 * 1024
"""The size of that annotation. The admission policy has the same number."""
CREATED = "created"
"""In a signature, this stands for the creation of the object, in place of a field."""

AuditAction = Literal[
    "Started",
    "Approved",
    "Waived",
    "WaivedDependency",
    "ForcedStage",
    "SkippedSoaks",
    "IgnoredMaintenance",
    "Paused",
    "Resumed",
    "Cancelled",
    "Undone",
    "Withdrawn",
    "Edited",
    "Suspended",
    "Synced",
    "Unlocked",
    "DestroyedLeftBehind",
    "DismissedLeftBehind",
    "Froze",
    "Unfroze",
]


class AuditEntry(Record):
    action: AuditAction
    """What was done. `Edited`: changes to a Rollout's spec that are no other action."""
    time: Time
    """When. For an unattributed action, when the operator first saw it."""
    user: str = ""
    """Who, as the API server names them. Empty if the action is unattributed or automatic."""
    automatic: bool = False
    """Sealane did it."""
    detail: str = ""
    """The stage, cluster, plan, run or reason that it was about."""

    @property
    def who(self) -> str:
        return self.user or ("(Sealane)" if self.automatic else "(unattributed)")

    @property
    def what(self) -> str:
        return f"{self.action} {self.detail}".strip()


class AuditState(Record):
    signatures: str = ""
    """The annotation `sealane.dev/audit`, as last recorded. Its lines may now be removed."""
    values: dict[str, str] = {}
    """The value last recorded of each field or annotation that is an action."""
    generation: int = 0
    """The generation of a Rollout that was last recorded."""
    numbered: bool = False
    """Sealane's own write to a Rollout's spec has been counted."""
    dropped: int = 0
    """How many entries were dropped to keep the trail within its limit."""


class AuditedStatus(Status):
    audit: list[AuditEntry] = []
    """Who did what, newest first."""
    audit_state: AuditState | None = None
    """How far `audit` has been recorded."""


class Control(NamedTuple):
    """A field or an annotation whose change is an action."""

    sets: AuditAction
    clears: AuditAction | None = "Withdrawn"
    form: Literal["flag", "list", "text"] = "flag"


_ROLLOUT = {
    "skipSoak": Control("SkippedSoaks"),
    "ignoreMaintenance": Control("IgnoredMaintenance"),
    "approvedStages": Control("Approved", form="list"),
    "completedStages": Control("ForcedStage", form="list"),
    "waivedClusters": Control("Waived", form="list"),
    "waivedDependencies": Control("WaivedDependency", form="list"),
    "paused": Control("Paused", "Resumed"),
    "cancelled": Control("Cancelled"),
    "undo": Control("Undone"),
}
_SEQUENCE = {requests.FREEZE: Control("Froze", "Unfroze", "text")}
_DEPLOYABLE = {
    "suspend": Control("Suspended", "Resumed"),
    APPROVE: Control("Approved", None, "text"),
    requests.SEALANE_REQUEST: Control("Synced", None, "text"),
    requests.CANCEL: Control("Cancelled", None, "text"),
    requests.UNLOCK: Control("Unlocked", None, "text"),
    requests.DESTROY_LEFT_BEHIND: Control("DestroyedLeftBehind", None, "text"),
    requests.DISMISS_LEFT_BEHIND: Control("DismissedLeftBehind", None, "text"),
}


class Signature(NamedTuple):
    """One line of the annotation. For a list, `value` is the items added, with commas between."""

    time: str
    user: str
    field: str
    value: str

    def __str__(self) -> str:
        return "\t".join(self)


def controls_of(kind: str) -> dict[str, Control]:
    """`kind` is Rollout, RolloutSequence or a deployable's."""
    return {"Rollout": _ROLLOUT, "RolloutSequence": _SEQUENCE}.get(kind, _DEPLOYABLE)


def value_of(obj: Json, field: str) -> str:
    """Return a control's value as text, which is empty if it is not set."""
    if "/" in field:
        return str((obj.get("metadata", {}).get("annotations") or {}).get(field) or "")
    value = (obj.get("spec") or {}).get(field)
    return ",".join(value) if isinstance(value, list) else "true" if value else ""


def unrecorded(obj: Json, recorded: str) -> list[str]:
    """Return the lines of the annotation that are not among those `recorded`, oldest first."""
    known = {"", *recorded.split("\n")}
    return [line for line in dict.fromkeys(signatures_of(obj).split("\n")) if line not in known]


def signatures_of(obj: Json) -> str:
    return value_of(obj, AUDIT)[-MAX_SIGNATURE_BYTES:]
