"""What every kind must do alike. Runs are slow, so each scenario checks several behaviours."""

import json

import pytest

from sealane.api.plan import APPROVE
from sealane.api.requests import CANCEL
from sealane.api.view import View
from sealane.registry import ADAPTERS, find_kind
from tests.support.drivers import DRIVERS, SOURCE, TOKEN, VARIANTS
from tests.support.manifests import config_map, manifest
from tests.support.operator_process import OperatorProcess

ROTATED = "second-secret-value"


def on(drivers):
    return pytest.mark.parametrize("app", drivers, indirect=True, ids=lambda each: each.kind)


def actions(plan):
    return {
        (change["action"], name)
        for change in plan["changes"]
        for name in ("first", "second")
        if name in change["resource"]
    }


async def assert_no_secret_was_shown(world):
    shown = json.dumps([[obj.get("status") for obj in world.seen], await world.events()])
    assert TOKEN not in shown
    assert ROTATED not in shown


def test_every_kind_has_a_driver():
    assert {find_kind(each.kind).kind for each in DRIVERS + VARIANTS} == set(ADAPTERS)


@on(DRIVERS)
@pytest.mark.long
async def test_only_the_plan_that_was_approved_is_applied(world, app):
    await app.create(approval="Always")
    plan = await app.waiting()
    assert actions(plan) == {("Create", "first")}
    assert (plan["action"], plan.get("destructive", False)) == ("Apply", False)
    assert await app.live() == {}

    # A restart keeps the id. A Secret that changes before the approval is seen voids it.
    await world.restart(**app.settings)
    assert (await app.waiting())["id"] == plan["id"]
    await world.stop()
    await world.secret("given", TOKEN=ROTATED)
    await app.approve(plan)
    await world.start(**app.settings)
    plan = await app.waiting(other_than=plan)
    assert (await app.runs(), await app.live()) == (0, {})

    # The approval is committed to the repository that the object reads, and applied from there.
    await app.push("first", "one", **{"approval.txt": f"{APPROVE}: {plan['id']}"})
    await app.approve(plan)
    assert (await app.ready()).get("plan") is None
    await world.settle()
    assert (await app.runs(), await app.live()) == (1, {"first": "one"})
    await assert_no_secret_was_shown(world)


@on(DRIVERS)
@pytest.mark.long
async def test_what_destroys_waits_and_an_approval_is_spent_once(world, app):
    await app.create(approval="Destructive", writeOutputs={"configMap": "out"})
    await app.ready()
    await app.push("first", "two")
    outputs = (await app.ready()).get("outputs", {})
    assert await app.live() == {"first": "two"}
    assert outputs.items() <= (await world.get("configmap/out")).get("data", {}).items()

    await app.push("second", "two")
    rename = await app.waiting()
    assert actions(rename) == {("Delete", "first"), ("Create", "second")}
    assert rename["destructive"]
    assert await app.live() == {"first": "two"}
    await app.approve(rename)
    await app.ready()
    assert await app.live() == {"second": "two"}

    # Back again, with no approval asked for. Then the same change, under its old approval.
    await world.edit(app.name, approval="Never")
    await app.push("first", "two")
    await app.ready()
    await world.edit(app.name, approval="Destructive")
    await app.push("second", "two")
    again = await app.waiting()
    assert (again["changes"], again["id"] == rename["id"]) == (rename["changes"], False)

    await world.delete(app.name)
    destroy = await app.waiting(other_than=again)
    assert (destroy["action"], actions(destroy)) == ("Destroy", {("Delete", "first")})
    assert await app.live() == {"first": "two"}
    await app.approve(destroy)
    await world.gone(app.name)
    assert (await app.live(), await world.get("configmap/out")) == ({}, None)
    await assert_no_secret_was_shown(world)


@on(DRIVERS)
@pytest.mark.long
async def test_drift_is_reported_and_a_repair_obeys_suspend_and_approval(world, app):
    await app.create(editable=True, drift={"interval": "10m", "repair": False})
    await app.ready()
    await app.drifted("False")
    state = await app.state()

    await app.edit_by_hand("first", "by hand")
    await world.skip(0 if app.watched else 601)
    await app.drifted("True", "first")
    obj = await world.get(app.name)
    [change] = obj["status"]["drift"]["changes"]
    assert change["fields"]
    assert View(obj).ready

    await world.edit(app.name, suspend=True, approval="Always", drift={"repair": True})
    await app.drifted("True", "spec.suspend")
    await world.edit(app.name, suspend=False)
    plan = await app.waiting()
    assert actions(plan) == {("Update", "first")}
    assert (await app.live(), await app.state()) == ({"first": "by hand"}, state)

    await app.approve(plan)
    await app.drifted("False")
    await app.ready()
    assert (await app.runs(), await app.live()) == (2, {"first": "one"})

    await app.break_checks()
    await world.clock.skip(601)
    assert (await app.drifted("Unknown"))["reason"] == "CheckFailed"
    await assert_no_secret_was_shown(world)


@on(DRIVERS + VARIANTS)
@pytest.mark.long
async def test_a_plan_can_be_asked_for_and_changes_nothing(world, app):
    await app.create(drift={})
    await app.drifted("False")
    assert (await app.ask())["summary"] == "no changes"

    await world.edit(app.name, suspend=True, approval="Always", drift=None)
    await app.push("first", "two")
    state, plan = await app.state(), await app.ask()
    assert (actions(plan), plan.get("waiting", False)) == ({("Update", "first")}, False)
    assert (await app.live(), await app.state()) == ({"first": "one"}, state)

    # It is the very plan that would wait, so it can be approved ahead.
    await app.approve(plan)
    await world.edit(app.name, suspend=False)
    await app.ready()
    assert (await app.runs(), await app.live()) == (2, {"first": "two"})


@on(DRIVERS + VARIANTS)
@pytest.mark.long
async def test_a_cancelled_run_stays_cancelled_and_can_still_be_destroyed(world, app):
    await app.create()
    await app.ready()
    await app.push_held("second", "two")
    status = await app.seen(lambda obj: "run" in obj["status"])
    assert status["phase"] == "Running"

    await world.patch(app.name, {"metadata": {"annotations": {CANCEL: status["run"]["id"]}}})
    await app.let_cancel_end_the_run()
    status = await app.seen(lambda obj: obj["status"]["phase"] == "Stalled")
    assert status["history"][0]["result"] == "Failed"
    assert "applied" not in status

    await world.restart(**app.settings)
    await world.skip(600)
    assert (View(await world.get(app.name)).reason, await app.runs()) == ("RunCancelled", 2)

    await world.delete(app.name)
    await world.gone(app.name)
    assert await app.live() == {}


@on(DRIVERS)
@pytest.mark.long
async def test_a_run_cut_off_by_a_kill_is_finished_by_the_next_operator(world, app):
    await app.create()
    await app.ready()
    await world.stop()
    async with OperatorProcess(world) as operator:
        operator.start()
        await app.push_held("second", "two")
        await operator.kill(children=True)
    assert "run" in (await world.get(app.name))["status"]

    await app.release_run()
    await world.start(**app.settings)
    status = await app.ready()
    assert (await app.live(), status.get("obstructions")) == ({"second": "two"}, None)
    await assert_no_secret_was_shown(world)


@on(DRIVERS + VARIANTS)
@pytest.mark.long
async def test_status_with_no_phase_starts_no_run_and_deletion_can_keep_all(world, app):
    await app.create()
    await app.ready()
    await world.stop()
    await world.patch(app.name, {"status": {"phase": None}}, "status")
    await world.start(**app.settings)
    await app.seen(lambda obj: obj["status"].get("phase") == "Ready")

    adapter = ADAPTERS[find_kind(app.kind).kind]
    assert adapter.destroys_on_delete((await world.get(app.name))["spec"])
    keep = "ABANDON" if adapter.deletion_field == "deletionPolicy" else False
    edited = await world.edit(app.name, **{adapter.deletion_field: keep})
    assert not adapter.destroys_on_delete(edited["spec"])
    await app.ready()
    assert await app.runs() == 1
    await world.delete(app.name)
    await world.gone(app.name)
    assert await app.live() == {"first": "one"}


@on(DRIVERS + VARIANTS)
@pytest.mark.long
async def test_it_names_what_blocks_it_and_is_destroyed_before_its_secrets_writer(world, app):
    await app.create(dependsOn=[{"kind": "ManifestSet", "name": "base"}])
    status = await app.seen(lambda obj: obj["status"].get("phase") == "Waiting")
    assert status["blockedBy"] == {
        "kind": "ManifestSet",
        "namespace": world.namespace,
        "name": "base",
    }
    await world.edit(app.name, dependsOn=None)
    assert "blockedBy" not in await app.ready()

    # The Secret is not the writer's own, so it is never written. Declaring it orders deletion.
    await app.push("first", "one", **{"writer/all.yaml": json.dumps(config_map("other"))})
    spec = {"sourceRef": SOURCE, "path": "writer", "writeOutputs": {"secret": "given"}}
    await world.apply(manifest("ManifestSet", "writer", "sealane.dev/v1", spec=spec))
    await world.wait("manifestset/writer", lambda obj: "applied" in obj["status"])
    await world.delete("manifestset/writer")
    writer = await world.wait("manifestset/writer", lambda o: View(o).reason == "DependentsRemain")
    assert View(writer).blocked_by.name == "app"
    await world.delete(app.name)
    await world.gone(app.name, "manifestset/writer")
    assert await app.live() == {}
