"""Chooses a run's next step. It is a pure function of the stack, its owner and its change set."""

from dataclasses import dataclass
from enum import Enum, auto

WORKING = frozenset({"CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE"})
USABLE = WORKING | {"UPDATE_ROLLBACK_COMPLETE", "IMPORT_ROLLBACK_COMPLETE"}
ABSENT = frozenset({"", "DELETE_COMPLETE"})
IN_REVIEW = "REVIEW_IN_PROGRESS"
# AWS uses the second wording for a template with a Transform.
_NO_CHANGES = ("didn't contain changes", "No updates are to be performed")
_SET_BUSY = {"CREATE_PENDING", "CREATE_IN_PROGRESS", "DELETE_PENDING", "DELETE_IN_PROGRESS"}
_UNRECOVERABLE = {"ROLLBACK_COMPLETE", "ROLLBACK_FAILED", "CREATE_FAILED", "DELETE_FAILED"}


class Owner(Enum):
    US = auto()
    NOBODY = auto()
    """It has no owner tags, or is handed to us. We may take it over, but not delete it before."""
    ANOTHER = auto()


class Step(Enum):
    WAIT = auto()
    PLAN_CREATE = auto()
    PLAN_UPDATE = auto()
    EXECUTE = auto()
    DISCARD_SET = auto()
    """The change set is gone or out of date, so plan again."""
    DELETE_STACK = auto()
    CONTINUE_ROLLBACK = auto()
    SUCCEED = auto()
    SUCCEED_UNCHANGED = auto()
    LEAVE = auto()
    """End the destroy without deleting the stack, because it is not ours."""
    REFUSE = auto()
    FAIL_SET = auto()
    FAIL_STACK = auto()


@dataclass(frozen=True)
class SetState:
    status: str = ""
    """Empty if it was not found."""
    execution: str = ""
    reason: str = ""
    id: str = ""
    stack_id: str = ""

    @property
    def is_empty(self) -> bool:
        return self.status == "FAILED" and any(phrase in self.reason for phrase in _NO_CHANGES)


@dataclass(frozen=True)
class Observed:
    stack: str
    """The stack's status, or empty if there is no stack."""
    owner: Owner = Owner.US
    change_set: SetState | None = None
    """None until the run has made one."""
    executing: bool = False
    never_worked: bool = False
    deleting: bool = False
    """We started the stack's deletion, in this run or an earlier one."""
    repairing: bool = False
    """This run has already requested a deletion or a rollback. It does that only once."""


def is_busy(status: str) -> bool:
    return status.endswith("_IN_PROGRESS") and status != IN_REVIEW


def unusable_reason(status: str) -> str:
    """Return Ready's reason for a stack that we can neither update nor replace."""
    return "UnrecoverableStackFailure" if status in _UNRECOVERABLE else "UnexpectedStatus"


def decide_apply(observed: Observed) -> Step:
    if observed.stack not in ABSENT and observed.owner is Owner.ANOTHER:
        return Step.REFUSE
    if is_busy(observed.stack):
        return Step.WAIT
    return (
        _with_set(observed, observed.change_set) if observed.change_set else _without_set(observed)
    )


def decide_destroy(observed: Observed) -> Step:
    if observed.stack in ABSENT:
        return Step.SUCCEED
    if observed.owner is not Owner.US:
        return Step.LEAVE
    if is_busy(observed.stack):
        return Step.WAIT
    # With an export in use, AWS accepts the deletion and then puts the old status back.
    return Step.FAIL_STACK if observed.repairing else Step.DELETE_STACK


def _without_set(observed: Observed) -> Step:
    if observed.stack in ABSENT or observed.stack == IN_REVIEW:
        return Step.PLAN_CREATE
    if observed.stack in USABLE:
        return Step.PLAN_UPDATE
    if observed.repairing:
        return Step.FAIL_STACK
    if observed.stack == "UPDATE_ROLLBACK_FAILED":
        return Step.CONTINUE_ROLLBACK
    disposable = {
        "ROLLBACK_COMPLETE": True,  # Only a failed creation ends here, with no resources.
        "CREATE_FAILED": observed.never_worked,
        "ROLLBACK_FAILED": observed.never_worked,
        "DELETE_FAILED": observed.never_worked and observed.deleting,
    }
    if observed.owner is Owner.US and disposable.get(observed.stack):
        return Step.DELETE_STACK
    return Step.FAIL_STACK


def _with_set(observed: Observed, change_set: SetState) -> Step:
    status, execution = change_set.status, change_set.execution
    if status in ("", "DELETE_COMPLETE"):
        return _with_unusable_set(observed)
    if change_set.is_empty:
        return Step.SUCCEED_UNCHANGED if observed.stack in USABLE else _with_unusable_set(observed)
    if status in ("FAILED", "DELETE_FAILED"):
        return Step.FAIL_SET
    if execution == "OBSOLETE":
        return Step.DISCARD_SET
    if execution == "EXECUTE_FAILED":
        return Step.FAIL_STACK
    if status in _SET_BUSY or execution in ("UNAVAILABLE", "EXECUTE_IN_PROGRESS"):
        return Step.WAIT
    if (status, execution) == ("CREATE_COMPLETE", "EXECUTE_COMPLETE"):
        # AWS still reports this after a rollback, and after the stack is deleted or replaced.
        if observed.stack not in WORKING:
            return Step.FAIL_STACK
        return Step.SUCCEED if observed.owner is Owner.US else Step.DISCARD_SET
    if (status, execution) == ("CREATE_COMPLETE", "AVAILABLE"):
        # Execute even if no changes are listed, because an edit to Outputs lists none.
        fit = observed.stack in USABLE or observed.stack == IN_REVIEW
        return Step.EXECUTE if fit else _with_unusable_set(observed)
    return Step.FAIL_SET


def _with_unusable_set(observed: Observed) -> Step:
    """Fail if our execution broke the stack. Otherwise discard the change set and plan again."""
    unharmed = observed.stack in WORKING | ABSENT | {IN_REVIEW}
    return Step.FAIL_STACK if observed.executing and not unharmed else Step.DISCARD_SET
