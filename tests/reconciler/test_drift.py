"""Drift, as far as it is the same code for every engine."""

from tests.support.world import condition


async def test_a_repair_that_keeps_being_undone_backs_off_and_names_the_other_writer(world, app):
    await app.create(drift={"repair": True})
    for runs in (1, 2, 3, 4):
        await app.seen(lambda o, n=runs: o["status"].get("runCount") == n)
        await app.drifted("False")
        await app.edit_by_hand("first", "by hand")
        await world.clock.skip(1)
    assert (await app.drifted("True", "other has undone 3"))["reason"] == "RepairUndone"
    await world.settle()
    assert (await app.runs(), await app.live()) == (4, {"first": "by hand"})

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
    assert condition(await world.ready(app.name), "Drifted") is None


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
