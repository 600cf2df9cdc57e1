"""What is really live, for every kind: in a soak's last check, and after a hub's restore."""

import asyncio
import json

import pytest

from sealane.api.view import View
from sealane.base.key import key_of
from sealane.tools.toolbox import Toolbox
from tests.support.drivers import (
    TOKEN,
    ChartDriver,
    CloudFormationDriver,
    ManifestSetDriver,
    StackDriver,
)
from tests.support.manifests import config_map
from tests.support.waiting import until
from tests.support.world import condition

QUICK = [CloudFormationDriver, ManifestSetDriver, ChartDriver]
SLOW_STACK = pytest.param(StackDriver, marks=pytest.mark.long)


def on(drivers):
    return pytest.mark.parametrize("app", drivers, indirect=True, ids=lambda each: each.kind)


async def refresh(app):
    """As a soak's last check does. Returns whether it succeeded, and the lapses of drift."""
    key = key_of(await app.world.get(app.name))
    await app.world.settle()
    succeeded = await app.world.operator.mgr.queues.force_refresh(key)
    return succeeded, await drift_lapses(app)


async def drift_lapses(app):
    lapses = (await app.world.get(app.name))["status"].get("lapses", [])
    return [each for each in lapses if each["reason"] == "Drifted"]


async def lapse_ends(app):
    def ended(obj):
        lapses = [e for e in obj["status"].get("lapses", []) if e["reason"] == "Drifted"]
        return lapses and all("endTime" in each for each in lapses) and View(obj).ready

    await app.seen(ended)


async def pin(app, commit):
    app.commit = commit
    await app.world.edit(app.name, pinnedRevision=commit)


async def restore_from_before(app, later, **spec):
    """Deploy `later`, which pushes, and put back the pin and the status from before it."""
    world = app.world
    await app.create(**spec)
    await app.ready()
    await pin(app, old := app.commit)
    await world.settle()
    backup = (await world.get(app.name))["status"]
    await later()
    await pin(app, new := app.commit)
    await app.ready()
    await world.stop()
    await pin(app, old)
    obj = await world.get(app.name)
    await world.client.replace(
        world._locate(app.name)[0], obj | {"status": backup}, subresource="status"
    )
    await world.start(**app.settings)
    return new, backup["runCount"]


async def superseded(app):
    await app.world.settle()
    obj = await app.world.wait(app.name, lambda o: o["status"].get("superseded"))
    assert (View(obj).state, View(obj).ready) == ("Waiting", False)
    assert "sealane sync" in View(obj).message
    return obj["status"]


async def manual_pulumi_up(app, *files):
    """Runs the program of `files` on the Stack's own stack, from a person's machine."""
    (app.stacks.repo.path / "Pulumi.yaml").write_text(*files)
    await app.stacks.pulumi("config", "set", "--secret", "token", TOKEN, "--stack=app")
    await app.stacks.pulumi("up", "--yes", "--skip-preview", "--stack=app")


@on([*QUICK, SLOW_STACK])
async def test_a_last_check_finds_a_hand_edit_or_does_not_pass(world, app):
    await app.create(editable=True, drift={"repair": False, "interval": "100h"})
    await app.ready()
    await app.drifted("False")
    assert await refresh(app) == (True, [])

    await world.skip(30)
    await app.edit_by_hand("first", "older")
    if app.watched:
        await app.drifted("True")
    succeeded, [lapse] = await refresh(app)
    assert succeeded and "endTime" not in lapse and "first" in lapse["message"]
    assert app.watched or lapse["lastGoodTime"] < lapse["startTime"]

    await app.edit_by_hand("first", "one")
    succeeded, [lapse] = await refresh(app)
    assert succeeded and "endTime" in lapse

    await app.break_checks()

    async def fails():
        return not (await refresh(app))[0] or not View(await world.get(app.name)).ready

    await until(fails)


@on([ManifestSetDriver, ChartDriver])
async def test_a_hand_edit_that_is_repaired_at_once_is_a_lapse(world, app):
    await app.create()
    await app.ready()
    await world.skip(30)
    await app.edit_by_hand("first", "older")
    await lapse_ends(app)
    [lapse] = await drift_lapses(app)
    assert "lastGoodTime" not in lapse
    assert await app.live() == {"first": "one"}


@on([CloudFormationDriver])
async def test_a_throttled_last_check_does_not_pass_and_a_console_update_is_found(world, app):
    await app.create()
    await app.ready()
    app.aws.faults.throttle()
    assert await refresh(app) == (False, [])
    app.aws.faults.heal()
    assert await refresh(app) == (True, [])
    assert not app.aws.faults.count("DetectStackDrift")

    await world.skip(30)
    await app.drift_destructively()
    _, [lapse] = await refresh(app)
    assert lapse["lastGoodTime"] < lapse["startTime"]
    await app.approve(await app.waiting())
    await lapse_ends(app)


@on([CloudFormationDriver])
async def test_drift_that_a_run_does_not_remove_is_no_lapse(world, app):
    await app.create(drift={"interval": "100h"})
    await app.ready()
    await app.edit_by_hand("first", "noise")
    await world.request(app.name)
    await app.seen(lambda o: o["status"]["runCount"] == 2 and View(o).ready)
    await app.drifted("True")
    await world.restart(**app.settings)
    succeeded, lapses = await refresh(app)
    assert succeeded and all("endTime" in each for each in lapses)


@on([SLOW_STACK])
async def test_a_manual_pulumi_up_is_found_and_what_it_added_is_not_deleted_unasked(world, app):
    await app.create()
    await app.ready()
    app.stacks.take_calls()
    assert await refresh(app) == (True, [])
    assert app.stacks.take_calls() == ["stack history"]

    program = json.loads(app.files("first", "older")["Pulumi.yaml"])
    program["resources"] |= json.loads(app.files("theirs", "x")["Pulumi.yaml"])["resources"]
    await manual_pulumi_up(app, json.dumps(program))
    succeeded, [lapse] = await refresh(app)
    assert succeeded and "someone else" in lapse["message"] and "endTime" not in lapse

    await app.push("first", "two")
    plan = await app.waiting()
    assert plan["guard"] == "Repair" and "theirs" in await app.live()
    await app.approve(plan)
    await lapse_ends(app)
    assert await app.live() == {"first": "two"}


@on([*QUICK, SLOW_STACK])
async def test_a_restored_hub_writes_nothing_older_and_takes_the_newest_revision(world, app):
    commits = []

    async def later():
        for text in ("two", "three"):
            await app.push("first", text)
            commits.append(app.commit)

    new, runs = await restore_from_before(app, later, drift={"repair": True, "interval": "1m"})
    await world.skip(61)
    assert (await superseded(app))["runCount"] == runs
    assert condition(await world.get(app.name), "Drifted")["reason"] == "Superseded"

    # A rollout that was under way in the backup arrives first, and the source moves on meanwhile.
    await pin(app, commits[0])
    assert (await superseded(app))["runCount"] == runs
    await app.push("first", "four")
    assert await app.live() == {"first": "three"}
    await pin(app, new)
    assert "superseded" not in await app.ready()
    await lapse_ends(app)
    assert await app.live() == {"first": "three"}


@on([ManifestSetDriver, ChartDriver])
@pytest.mark.parametrize("change", ["added", "pruned"])
async def test_a_restored_hub_notices_what_a_later_run_only_added_or_pruned(world, app, change):
    path, extra = f"{app.folder}/extra.yaml", json.dumps(config_map("extra", text="x", token="t"))
    if change == "pruned":
        app.repo.commit({path: extra})

    async def later():
        await app.push("first", "one", **{path: extra if change == "added" else ""})

    _, runs = await restore_from_before(app, later)
    assert (await superseded(app))["runCount"] == runs
    assert ("extra" in await app.live()) == (change == "added")

    await world.request(app.name)
    assert (await app.ready())["runCount"] == runs + 1
    assert change == "added" or "extra" in await app.live()


@on([ManifestSetDriver, ChartDriver])
async def test_a_hand_edit_while_the_operator_is_down_is_still_repaired(world, app):
    await app.create()
    await app.ready()
    await pin(app, app.commit)
    await app.push("first", "two")
    await world.stop()
    await app.edit_by_hand("first", "edited")
    await world.start(**app.settings)
    await lapse_ends(app)
    assert await app.live() == {"first": "one"}


@on([ChartDriver])
async def test_a_manual_helm_rollback_is_no_later_run_of_ours(world, app):
    await app.create()
    await app.ready()
    await app.push("first", "two")
    await app.ready()
    await world.stop()
    helm = await Toolbox().path("helm")
    rollback = ["rollback", "app", "1", "-n", world.namespace, f"--kubeconfig={world.kubeconfig}"]
    process = await asyncio.create_subprocess_exec(helm, *rollback)
    assert await process.wait() == 0
    assert await app.live() == {"first": "one"}
    await world.start(**app.settings)
    await lapse_ends(app)
    assert await app.live() == {"first": "two"}


@on([CloudFormationDriver, SLOW_STACK])
async def test_a_restored_stack_without_drift_does_not_apply_its_inputs_again(world, app):
    resync = {"continueResyncOnCommitMatch": True, "resyncFrequencySeconds": 600}
    spec = resync if app.kind == "stack" else {}
    _, runs = await restore_from_before(app, lambda: app.push("first", "two"), **spec)
    await world.skip(601)
    assert (await superseded(app))["runCount"] == runs
    assert await app.live() == {"first": "two"}
