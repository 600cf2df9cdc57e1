"""A child's deadline runs from when it last had cause to work, however long it stood before."""

from datetime import UTC, datetime

import pytest

from sealane.api.model import Status
from sealane.api.plan import AWAITING_APPROVAL
from sealane.api.view import Phase
from sealane.base.clock import timestamp
from sealane.fleet.child_status import ChildView
from sealane.fleet.planner.model import ChildPhase
from sealane.kinds.pulumi.status import REASON_MAPPING
from sealane.runtime.conditions import Outcome, ReasonMapping, set_outcome
from sealane.runtime.selectors import Selector
from tests.support.fleet import release, stage

LONG = [stage("canary", soakDuration="24h", deadline="1h"), stage("rest")]
CHILD = "manifestset/web-one"
AT_WORK = Outcome(Phase.RUNNING, "Progressing", "queued for a free worker")
HELD = Outcome(Phase.WAITING, AWAITING_APPROVAL, "approve it")


def progress_after(reasons, *steps):
    """Each step is a time, a generation and an outcome."""
    status = Status()
    for time, generation, outcome in steps:
        now = timestamp(datetime.fromtimestamp(time, UTC))
        set_outcome(status, outcome, reasons, generation, now)
    metadata = {"name": "a", "generation": generation}
    return ChildView({"kind": "Stack", "metadata": metadata, "status": status.dump()}).progress


@pytest.mark.parametrize("reasons", [REASON_MAPPING, ReasonMapping()], ids=["Stack", "others"])
@pytest.mark.parametrize(
    ("before", "generation", "since"),
    [(HELD, 1, 9000), (AT_WORK, 2, 9000), (AT_WORK, 1, 100)],
    ids=["approved", "edited", "unchanged"],
)
def test_work_is_timed_from_its_cause(reasons, before, generation, since):
    progress = progress_after(reasons, (100, 1, before), (9000, generation, AT_WORK))
    assert (progress.phase, progress.since) == (ChildPhase.PROGRESSING, since)


@pytest.mark.parametrize("edit", [{"prune": True}, {"deletionPolicy": "ABANDON"}], ids=str)
async def test_an_edit_late_in_a_soak_fails_nothing(fleet, world, edit):
    await fleet.begin(LONG, release(template={"prune": False}))
    await fleet.soak(1, 7200)
    await world.edit(CHILD, **edit)
    await world.settle()
    await fleet.soak(1, 24 * 3600 + 1)
    await fleet.reaches(1, "COMPLETED")


async def test_an_edit_that_no_operator_takes_up_has_the_whole_deadline(fleet, world):
    await fleet.begin(LONG)
    await fleet.soak(1, 7200)
    await world.patch(CHILD, {"metadata": {"labels": {"asleep": "yes"}}})
    await world.restart(selector=Selector.parse("!asleep"))
    await world.edit(CHILD, deletionPolicy="ABANDON")
    await fleet.waits(1, "Cluster")
    await world.skip(3000)
    await fleet.waits(1, "Cluster")
    await world.skip(602)
    assert "not healthy within the deadline" in (await fleet.reaches(1, "FAILED"))["message"]
