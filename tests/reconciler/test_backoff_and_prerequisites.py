"""What an object remembers from long ago must not decide what it does now."""

import pytest

from sealane.api.plan import APPROVE
from sealane.base.errors import TransientError, Waiting
from sealane.kinds.pulumi.engine import StackEngine
from sealane.reconciler.changes import Change
from sealane.reconciler.engine import Succeeded
from tests.support.pulumi import yaml_project

DAY = 86400
APP, FRESH = "stack/app", [{"name": "base", "requirement": {"succeededWithinDuration": "10m"}}]


@pytest.fixture(autouse=True)
def stand_in(stacks, monkeypatch):
    async def plan(*_):
        return [Change("Update", "thing")]

    async def execute(self, key, session, control):
        session.result.reached = True
        return Succeeded("done", session.result)

    monkeypatch.setattr(StackEngine, "_execute", execute)
    monkeypatch.setattr(StackEngine, "plan", plan)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})


@pytest.fixture
def faults(monkeypatch):
    def faults(step):
        """While the list holds an error, that step of the engine raises it."""
        real, errors = getattr(StackEngine, step), []

        async def faulty(*arguments):
            if errors:
                raise type(errors[0])(errors[0].message)
            return await real(*arguments)

        monkeypatch.setattr(StackEngine, step, faulty)
        return errors

    return faults


async def fail_for_long(world):
    await world.start()
    await world.in_state(APP, "Failed", "down")
    for _ in range(7):
        await world.skip(301)


@pytest.mark.parametrize("step", ["inputs", "plan"])
async def test_after_an_edit_retries_start_from_the_shortest_wait(world, stacks, faults, step):
    errors = faults(step)
    errors.append(TransientError("down"))
    await world.apply(stacks.stack(approval="Destructive"))
    await fail_for_long(world)
    await world.edit(APP, config={"edited": "yes"})
    await world.in_state(APP, "Failed", "down")
    await world.settle()
    errors.clear()
    await world.skip(41)
    await world.wait(APP, lambda o: o["status"].get("runCount"), timeout=60)


async def test_a_wait_ends_a_row_of_failures(world, stacks, faults):
    errors = faults("inputs")
    errors.append(TransientError("down"))
    await world.apply(stacks.stack())
    await fail_for_long(world)
    for error, state in ((Waiting("later"), "Waiting"), (TransientError("brief"), "Failed")):
        errors[:] = [error]
        await world.request(APP)
        await world.in_state(APP, state, error.message)
    await world.settle()
    errors.clear()
    await world.skip(41)
    await world.wait(APP, lambda o: o["status"].get("runCount"), timeout=60)


async def runs(world):
    return [(await world.ready(name))["status"]["runCount"] for name in ("stack/base", APP)]


@pytest.fixture
async def waiting(world, stacks):
    """The plan of an edit, for which a stale prerequisite has run, and which waits for days."""
    await world.apply(stacks.stack("base"), stacks.stack(prerequisites=FRESH))
    await world.start()
    assert await runs(world) == [1, 1]
    await world.skip(DAY)
    await world.edit(APP, approval="Always", config={"edited": "yes"})
    plan = (await world.in_state(APP, "Waiting", "approval"))["status"]["plan"]
    await world.skip(3 * DAY)
    assert (await world.get(APP))["status"]["plan"] == plan
    return plan


async def test_a_prerequisite_that_went_stale_before_the_approval_runs_again(world, waiting):
    await world.patch(APP, {"metadata": {"annotations": {APPROVE: waiting["id"]}}})
    await world.ready(APP)
    assert await runs(world) == [3, 2]


async def test_a_prerequisite_that_ran_for_a_reverted_edit_runs_again_for_the_next(world, waiting):
    await world.edit(APP, approval="Never", config=None)
    assert await runs(world) == [2, 1]
    await world.edit(APP, config={"edited": "again"})
    await world.ready(APP)
    assert await runs(world) == [3, 2]
