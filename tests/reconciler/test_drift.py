"""Drift, as far as it is the same code for every engine."""

import pytest
from pydantic import TypeAdapter

from sealane.api.view import View
from sealane.registry import ADAPTERS


@pytest.mark.parametrize("kind", ADAPTERS)
def test_the_kinds_that_write_to_a_cluster_repair_by_default(kind):
    field = ADAPTERS[kind].kind.spec_model.model_fields["drift"]
    on_cluster, read = ADAPTERS[kind].needs_cluster, TypeAdapter(field.annotation).validate_python
    assert bool(field.default and field.default.repair) == on_cluster
    assert read({}).repair == read({"interval": "5m"}).repair == on_cluster
    assert not read({"repair": False}).repair


async def test_a_repair_that_keeps_being_undone_backs_off_and_names_the_other_writer(world, app):
    await app.create()
    for runs in (1, 2, 3, 4):
        await app.seen(lambda o, n=runs: o["status"].get("runCount") == n)
        await app.drifted("False")
        await app.edit_by_hand("first", "by hand")
        await world.clock.skip(1)
    assert (await app.drifted("True", "other has undone 3"))["reason"] == "RepairUndone"
    await world.settle()
    assert (await app.runs(), await app.live()) == (4, {"first": "by hand"})
    view = View(await world.get(app.name))
    assert (view.state, view.reason) == ("Waiting", "RepairUndone")

    await world.skip(31)
    await app.drifted("False")
    assert (await app.runs(), await app.live()) == (5, {"first": "one"})
    await world.skip(1300)
    assert "drift" not in await app.ready()


async def test_checks_write_nothing_and_do_not_vouch_for_the_time_a_plan_waits(world, app):
    await app.create(drift={}, approval="Destructive")
    await app.drifted("False")
    obj = await world.ready(app.name)
    await world.skip(601)
    assert await world.get(app.name) == obj

    await app.push("second", "one")
    await app.waiting()
    assert (await app.drifted("Unknown"))["reason"] == "NotChecked"
    await app.push("first", "one")
    await app.drifted("False")
    assert "plan" not in await app.ready()

    await world.edit(app.name, drift=None)
    assert View(await world.ready(app.name)).condition("Drifted")["reason"] == "InSync"


async def test_a_check_that_is_due_does_not_starve_a_plan(world, app):
    await app.create(drift={"repair": True}, approval="Destructive")
    await app.drifted("False")
    await world.edit(app.name, approval="Always")
    await app.edit_by_hand("first", "by hand")
    plan = await app.waiting()
    await world.stop()
    await app.approve(plan)
    await world.start()
    await app.drifted("False")
    assert await app.live() == {"first": "one"}
