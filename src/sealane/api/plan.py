"""What a run would change, in one shape for every engine."""

from typing import Literal

from sealane.api.model import Record, Time

APPROVE = "sealane.dev/approve"
"""The annotation that lets the plan with this id be applied."""
PLAN_REQUEST = "sealane.dev/plan"
"""A new value asks for a plan, and for nothing to be applied."""
AWAITING_APPROVAL = "AwaitingApproval"
DRIFTED = "Drifted"
LEFT_BEHIND = "LeftBehind"

Approval = Literal["Never", "Destructive", "Always"]
APPROVAL_LEVELS: tuple[Approval, ...] = ("Never", "Destructive", "Always")
ChangeAction = Literal["Create", "Update", "MayReplace", "Replace", "Delete", "Move"]
DESTRUCTIVE = ("Delete", "Replace", "MayReplace", "Move")
Guard = Literal["TakeOver", "Repair", "Rollback", "Prune"]
"""Why a run is planned first whatever `approval` says: no person asked for what it may destroy."""
GUARD_REASONS: dict[Guard, str] = {
    "TakeOver": "it takes over what this object did not create, or created from another runner",
    "Repair": "a drift repair or a resync would delete or replace something",
    "Rollback": "an automatic rollback would delete or replace what may hold data",
    "Prune": "it deletes what may hold data",
}


class PlannedField(Record):
    path: str
    """Where it is in the resource."""
    before: str | None = None
    """Its value now, as JSON, or `[secret]`. Absent if it has none, or that is not known."""
    after: str | None = None
    """Its value afterwards, likewise, or `[unknown]`."""
    manager: str = ""
    """Who last set it, if that was someone else, and is known."""


class PlannedChange(Record):
    action: ChangeAction
    """What happens to the resource. `Move` makes a second copy, and leaves the first behind."""
    resource: str
    """Its type and name."""
    fields: list[PlannedField] = []
    """The first few fields that change."""
    more_fields: int = 0
    """How many others do."""


class Changes(Record):
    summary: str = ""
    """The count of each action."""
    changes: list[PlannedChange] = []
    """As many as fit, with the destructive ones first."""
    more_changes: int = 0
    """How many others there are."""


class Plan(Changes):
    id: str = ""
    """What `sealane.dev/approve` must be set to. It is valid for one run of this object only."""
    action: Literal["Apply", "Destroy"]
    """The run that it is the plan of."""
    time: Time
    """When it was made."""
    revision: str = ""
    """The revision of the source that it was made from."""
    destructive: bool = False
    """It deletes or replaces something, or may."""
    waiting: bool = False
    """The run waits for its approval. If not, the plan was only asked for."""
    guard: Guard | None = None
    """Why it waits whatever `approval` says: no person asked for what it would destroy."""
    postponed: bool = False
    """Other runs go on while it waits, and the object can be Ready."""
    left_behind: str = ""
    """The id of the entry of `status.leftBehind` that it destroys, in place of the target."""
    error: str = ""
    """Why a plan that was asked for could not be made."""
    basis: str = ""
    """A keyed hash of what it was made from, so that a restart need not make it again."""
    approval_seen: str = ""
    """The value of `sealane.dev/approve` when planning started."""


class DriftReport(Changes):
    repairs: int = 0
    """How many repairs have followed closely on each other."""
    last_repair_time: Time | None = None
    """When the last of them started."""
