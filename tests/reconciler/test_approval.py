"""Plans and approval, as far as they are the same code for every engine."""

import json

from sealane.api.plan import APPROVE
from sealane.base.redaction import MASK, Redactor
from sealane.reconciler import changes
from sealane.reconciler.changes import Change, FieldChange, differences, to_status
from tests.support.fleet import release, stage


def test_a_huge_plan_is_bounded_counts_everything_and_shows_deletions_first():
    fields = differences({}, {f"key{n}": "x" * 5000 for n in range(50)})
    many = [Change("Update", f"thing-{n}", fields) for n in range(1000)]
    shown = to_status([*many, Change("Delete", "zebra")], Redactor())
    assert len(json.dumps(shown.dump())) < changes.MAX_BYTES + 1024
    assert shown.summary == "1 to delete, 1000 to update"
    assert shown.changes[0].resource == "zebra"
    assert len(shown.changes) + shown.more_changes == 1001
    assert all(len(each.fields) + each.more_fields == 50 for each in shown.changes[1:])


def test_a_change_too_wide_to_show_is_still_listed():
    fields = [FieldChange(f"key{n}", "🙂" * 400, "🙃" * 400) for n in range(20)]
    [shown] = to_status([Change("Replace", "wide", fields)], Redactor()).changes
    assert (shown.resource, shown.more_fields) == ("wide", 20)


def test_both_sides_of_a_secret_are_masked_even_where_a_value_is_cut():
    redactor = Redactor()
    redactor.add('new"password')
    before = {"rotated": "old password", "long": "", "plain": 1}
    after = {"rotated": 'new"password', "long": "x" * 95 + 'new"password' + "x" * 900, "plain": 2}
    fields = [*differences(before, after), FieldChange("marked", after="abc", secret=True)]
    [shown] = to_status([Change("Update", "thing", fields)], redactor).changes
    assert {each.path: (each.before, each.after) for each in shown.fields} == {
        "rotated": (MASK, MASK),
        "long": (MASK, MASK),
        "plain": ("1", "2"),
        "marked": (None, MASK),
    }


async def test_a_plan_that_waits_is_idle_and_is_made_again_before_it_is_applied(world, app):
    await app.create(approval="Destructive")
    await app.ready()
    await world.edit(app.name, approval="Always")
    await app.push("first", "two")
    plan, obj = await app.waiting(), await world.get(app.name)
    await world.skip(7200)
    assert await world.get(app.name) == obj
    workers = world.operator.mgr.metrics.active_workers.labels("manifestset")
    assert workers.collect()[0].samples[0].value == 0

    await app.edit_by_hand("first", "by hand")
    await app.approve(plan)
    await app.waiting(other_than=plan)
    assert await app.live() == {"first": "by hand"}

    await world.edit(app.name, dependsOn=[{"name": "app"}])
    assert "plan" not in (await world.in_state(app.name, "Stalled", "cycle"))["status"]
    assert "cycle" in (await app.ask())["error"]


async def test_a_child_that_waits_for_approval_holds_its_stage(world, fleet):
    await fleet.begin([stage("a"), stage("b")], release(template={"approval": "Always"}))
    for cluster, versions in (("one", [None, None]), ("two", ["A", None])):
        child = f"manifestset/web-{cluster}"
        plan = (await world.in_state(child, "Waiting", "approval"))["status"]["plan"]
        status = await fleet.rollout(
            1, lambda s, p=plan: p["id"] in s.get("waitingFor", {}).get("message", "")
        )
        assert (status["state"], status["waitingFor"]["needsPerson"]) == ("RUNNING", True)
        assert await fleet.versions() == versions
        await world.patch(child, {"metadata": {"annotations": {APPROVE: plan["id"]}}})
    await fleet.reaches(1, "COMPLETED")
    assert await fleet.versions() == ["A", "A"]
