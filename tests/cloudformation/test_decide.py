"""The decision, for every status in botocore's model. A new one fails until it has a row."""

from dataclasses import replace
from itertools import product

import botocore.session
import pytest

from sealane.kinds.cloudformation.decide import (
    Observed,
    Owner,
    SetState,
    Step,
    decide_apply,
    decide_destroy,
)

MODEL = botocore.session.get_session().get_service_model("cloudformation")
STACK_STATUSES, SET_STATUSES, EXECUTIONS = (
    MODEL.shape_for(name).enum for name in ("StackStatus", "ChangeSetStatus", "ExecutionStatus")
)
NONE, NEW = "", "NOT_YET_INVENTED"
NO_CHANGES = (
    "The submitted information didn't contain changes. Submit different information.",
    "No updates are to be performed.",
)
WAIT, CREATE, UPDATE, EXECUTE = Step.WAIT, Step.PLAN_CREATE, Step.PLAN_UPDATE, Step.EXECUTE
DELETE, DISCARD, CONTINUE = Step.DELETE_STACK, Step.DISCARD_SET, Step.CONTINUE_ROLLBACK
DONE, FAIL, BAD_SET = Step.SUCCEED, Step.FAIL_STACK, Step.FAIL_SET
REFUSE, LEAVE = Step.REFUSE, Step.LEAVE

BUSY = [
    f"{operation}_IN_PROGRESS"
    for operation in (
        *("CREATE", "UPDATE", "DELETE", "IMPORT", "ROLLBACK", "UPDATE_ROLLBACK"),
        *("IMPORT_ROLLBACK", "UPDATE_COMPLETE_CLEANUP", "UPDATE_ROLLBACK_COMPLETE_CLEANUP"),
    )
]
GONE = [NONE, "DELETE_COMPLETE"]
WORKING = ["CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE"]
ROLLED_BACK = ["UPDATE_ROLLBACK_COMPLETE", "IMPORT_ROLLBACK_COMPLETE"]

# An apply with no set yet, if the stack is: ours, ours and never worked, nobody's, another's.
STACKS = {
    **dict.fromkeys(GONE, (CREATE, CREATE, CREATE, CREATE)),
    **dict.fromkeys(BUSY, (WAIT, WAIT, WAIT, REFUSE)),
    **dict.fromkeys(WORKING + ROLLED_BACK, (UPDATE, UPDATE, UPDATE, REFUSE)),
    "REVIEW_IN_PROGRESS": (CREATE, CREATE, CREATE, REFUSE),
    "ROLLBACK_COMPLETE": (DELETE, DELETE, FAIL, REFUSE),
    "CREATE_FAILED": (FAIL, DELETE, FAIL, REFUSE),
    "ROLLBACK_FAILED": (FAIL, DELETE, FAIL, REFUSE),
    "DELETE_FAILED": (FAIL, FAIL, FAIL, REFUSE),
    "UPDATE_ROLLBACK_FAILED": (CONTINUE, CONTINUE, CONTINUE, REFUSE),
    "UPDATE_FAILED": (FAIL, FAIL, FAIL, REFUSE),
    "IMPORT_ROLLBACK_FAILED": (FAIL, FAIL, FAIL, REFUSE),
    NEW: (FAIL, FAIL, FAIL, REFUSE),
}

# A change set of our own working stack, by its status and then its execution status.
COLUMNS = (
    *("UNAVAILABLE", "AVAILABLE", "EXECUTE_IN_PROGRESS"),
    *("EXECUTE_COMPLETE", "EXECUTE_FAILED", "OBSOLETE", NEW),
)
SETS = {
    NONE: (DISCARD,) * 7,
    "DELETE_COMPLETE": (DISCARD,) * 7,
    "FAILED": (BAD_SET,) * 7,
    "DELETE_FAILED": (BAD_SET,) * 7,
    "CREATE_PENDING": (WAIT, WAIT, WAIT, WAIT, FAIL, DISCARD, WAIT),
    "CREATE_IN_PROGRESS": (WAIT, WAIT, WAIT, WAIT, FAIL, DISCARD, WAIT),
    "DELETE_PENDING": (WAIT, WAIT, WAIT, WAIT, FAIL, DISCARD, WAIT),
    "DELETE_IN_PROGRESS": (WAIT, WAIT, WAIT, WAIT, FAIL, DISCARD, WAIT),
    "CREATE_COMPLETE": (WAIT, EXECUTE, WAIT, DONE, FAIL, DISCARD, BAD_SET),
    NEW: (WAIT, BAD_SET, WAIT, BAD_SET, FAIL, DISCARD, BAD_SET),
}
AVAILABLE = SetState("CREATE_COMPLETE", "AVAILABLE")
EXECUTED = SetState("CREATE_COMPLETE", "EXECUTE_COMPLETE")


@pytest.fixture(scope="module")
def applies():
    """Everything that can be observed, with the step that an apply takes."""
    sets = [None, *(SetState(*pair) for pair in product(SETS, COLUMNS))]
    sets += [SetState("FAILED", "UNAVAILABLE", reason) for reason in NO_CHANGES]
    every = (Observed(*each) for each in product(STACKS, Owner, sets, *[(False, True)] * 4))
    return [(seen, decide_apply(seen)) for seen in every]


def stacks_where(step, **observed):
    return {status for status in STACKS if decide_apply(Observed(status, **observed)) is step}


def test_the_tables_have_every_status_that_aws_has():
    assert set(STACKS) == {*STACK_STATUSES, NONE, NEW}
    assert set(SETS) == {*SET_STATUSES, NONE, NEW}
    assert set(COLUMNS) == {*EXECUTIONS, NEW}


@pytest.mark.parametrize("status", STACKS)
def test_an_apply_begins_by_the_stacks_status_and_owner(status):
    cases = (
        Observed(status, Owner.US),
        Observed(status, Owner.US, never_worked=True),
        Observed(status, Owner.NOBODY),
        Observed(status, Owner.ANOTHER),
    )
    assert tuple(map(decide_apply, cases)) == STACKS[status]


@pytest.mark.parametrize("status", SETS)
def test_an_apply_goes_on_by_the_change_sets_status(status):
    def steps(owner):
        sets = (SetState(status, execution) for execution in COLUMNS)
        return tuple(decide_apply(Observed("UPDATE_COMPLETE", owner, each)) for each in sets)

    assert steps(Owner.US) == SETS[status]
    # Executing makes a stack ours. So if it is nobody's afterwards, it is not the same stack.
    assert steps(Owner.NOBODY) == tuple(DISCARD if s is DONE else s for s in SETS[status])
    assert set(steps(Owner.ANOTHER)) == {REFUSE}


@pytest.mark.parametrize("status", STACKS)
def test_a_destroy_deletes_only_our_stack_and_only_when_idle(status):
    ours = DONE if status in GONE else WAIT if status in BUSY else DELETE
    assert decide_destroy(Observed(status)) is ours
    assert decide_destroy(Observed(status, repairing=True)) is (FAIL if ours is DELETE else ours)
    for owner, flag in product((Owner.NOBODY, Owner.ANOTHER), (False, True)):
        seen = Observed(status, owner, never_worked=flag, deleting=flag)
        assert decide_destroy(seen) is (DONE if status in GONE else LEAVE)


@pytest.mark.parametrize("reason", NO_CHANGES)
def test_either_wording_of_no_changes_is_success_for_a_usable_stack(reason):
    empty = SetState("FAILED", "UNAVAILABLE", reason)
    assert stacks_where(Step.SUCCEED_UNCHANGED, change_set=empty) == {*WORKING, *ROLLED_BACK}


def test_a_set_is_executed_only_on_a_stack_that_can_take_it():
    fit = {*WORKING, *ROLLED_BACK, "REVIEW_IN_PROGRESS"}
    assert stacks_where(EXECUTE, change_set=AVAILABLE) == fit
    assert stacks_where(DISCARD, change_set=AVAILABLE) == set(STACKS) - fit - set(BUSY)


def test_an_executed_set_is_no_success_after_a_rollback_or_a_deletion():
    assert stacks_where(DONE, change_set=EXECUTED, executing=True) == set(WORKING)
    failed = stacks_where(FAIL, change_set=EXECUTED, executing=True)
    assert failed == set(STACKS) - {*WORKING, *BUSY}


def test_a_set_that_vanishes_in_execution_is_planned_again_unless_the_stack_failed():
    again = stacks_where(DISCARD, change_set=SetState(), executing=True)
    assert again == {*GONE, *WORKING, "REVIEW_IN_PROGRESS"}


def test_only_a_deletion_that_we_began_is_retried():
    ours = Observed("DELETE_FAILED", never_worked=True, deleting=True)
    assert decide_apply(ours) is DELETE
    assert decide_apply(replace(ours, deleting=False)) is FAIL
    assert decide_apply(replace(ours, never_worked=False)) is FAIL


def test_an_apply_never_deletes_a_stack_that_is_not_ours_or_that_ever_worked(applies):
    deleted = [seen for seen, step in applies if step is DELETE]
    assert {seen.owner for seen in deleted} == {Owner.US}
    # Only a first creation can end in ROLLBACK_COMPLETE, so that status is proof by itself.
    assert {seen.stack for seen in deleted if not seen.never_worked} == {"ROLLBACK_COMPLETE"}
    failures = {"ROLLBACK_COMPLETE", "ROLLBACK_FAILED", "CREATE_FAILED", "DELETE_FAILED"}
    assert {seen.stack for seen in deleted} == failures


def test_nothing_is_done_to_a_stack_that_is_anothers_or_busy(applies):
    live = [(seen, step) for seen, step in applies if seen.stack not in GONE]
    assert {step for seen, step in live if seen.owner is Owner.ANOTHER} == {REFUSE}
    assert {step for seen, step in live if seen.stack in BUSY} == {WAIT, REFUSE}


def test_a_run_asks_for_one_repair_at_most(applies):
    assert not {step for seen, step in applies if seen.repairing} & {DELETE, CONTINUE}
