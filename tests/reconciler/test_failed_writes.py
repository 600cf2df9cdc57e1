"""The lifecycle, when a step fails or a change comes at the worst moment."""

import asyncio
import shutil

from sealane.api.view import View
from sealane.base.errors import TerminalError, TransientError
from sealane.base.key import Key
from sealane.kinds.pulumi.engine import StackEngine
from sealane.reconciler.engine import Succeeded
from sealane.reconciler.runs.worker_pool import WorkerPool
from sealane.runtime import context
from tests.support.pulumi import secret_ref, yaml_project
from tests.support.waiting import until


def stand_in_for_pulumi(monkeypatch, message="done"):
    async def execute(self, key, session, control):
        session.result.reached = True
        return Succeeded(message, session.result)

    monkeypatch.setattr(StackEngine, "_execute", execute)


async def test_a_run_that_cannot_start_has_failed_and_frees_its_target(world, stacks, monkeypatch):
    start = StackEngine.start

    async def refuse(self, ctx, inputs, run):
        if ctx.key.name == "app":
            raise TerminalError("it was refused")
        await start(self, ctx, inputs, run)

    stand_in_for_pulumi(monkeypatch)
    monkeypatch.setattr(StackEngine, "start", refuse)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack())
    await world.start()
    status = (await world.in_state("stack/app", "Stalled", "it was refused"))["status"]
    assert "run" not in status
    assert [run["result"] for run in status["history"]] == ["Failed"]
    await world.apply(stacks.stack("twin", stack="app"))
    await world.ready("stack/twin")


async def test_a_record_that_was_refused_leaves_no_run_and_no_target(world, stacks, monkeypatch):
    save, refusals = context.save_status, [TransientError("the server is busy")]

    async def refuse_once(mgr, obj, status):
        if "run" in status and refusals:
            raise refusals.pop()
        return await save(mgr, obj, status)

    stand_in_for_pulumi(monkeypatch)
    monkeypatch.setattr(context, "save_status", refuse_once)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack())
    await world.start()
    await world.skip(0)
    await world.skip(10)
    status = (await world.ready("stack/app"))["status"]
    assert [run["result"] for run in status["history"]] == ["Succeeded"]


async def test_a_result_is_counted_once_if_the_answer_to_its_save_is_lost(
    world, stacks, monkeypatch
):
    save, losses = context.save_status, [TransientError("the connection broke")]

    async def lose_once(mgr, obj, status):
        if "history" in status and losses:
            await world.patch("stack/app", {"status": status | {"run": None}}, "status")
            await world.patch("stack/app", {"status": {"currentUpdate": None}}, "status")
            raise losses.pop()
        return await save(mgr, obj, status)

    stand_in_for_pulumi(monkeypatch)
    monkeypatch.setattr(context, "save_status", lose_once)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack())
    await world.start()
    await world.settle()
    await world.settle()
    assert len((await world.ready("stack/app"))["status"]["history"]) == 1


async def test_a_secret_in_the_message_of_a_success_is_masked(world, stacks, monkeypatch):
    stand_in_for_pulumi(monkeypatch, "made marker-1234")
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.secret("key", value="marker-1234")
    await world.apply(stacks.stack(envRefs={"KEY": secret_ref("key", "value")}))
    await world.start()
    assert (await world.ready("stack/app"))["status"]["applied"]["message"] == "made [secret]"
    assert "marker-1234" not in str([world.seen, await world.events()])


async def test_turning_a_dependency_round_in_mid_pass_blocks_neither(world, stacks, monkeypatch):
    inputs, arrived, go = StackEngine.inputs, set(), asyncio.Event()

    async def slow(self, ctx):
        arrived.add(ctx.key.name)
        await go.wait()
        return await inputs(self, ctx)

    stand_in_for_pulumi(monkeypatch)
    monkeypatch.setattr(StackEngine, "inputs", slow)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack("a", dependsOn=[{"name": "b"}]), stacks.stack("b"))
    await world.start()
    await until(lambda: len(arrived) == 2)
    await world.edit("stack/a", dependsOn=[])
    await world.edit("stack/b", dependsOn=[{"name": "a"}])
    mgr = world.operator.mgr
    await until(lambda: mgr.cache.get(Key("Stack", world.namespace, "b"))["spec"].get("dependsOn"))
    go.set()
    await world.settle()
    assert View(await world.get("stack/b")).ready


async def test_values_are_kept_for_a_destroy_although_the_source_is_unreadable(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.secret("key", value="some passphrase")
    env = {"PULUMI_CONFIG_PASSPHRASE": secret_ref("key", "value")}
    await world.apply(stacks.stack(envRefs=env, destroyOnFinalize=True))
    await world.start()
    await world.ready("stack/app")
    await world.stop()
    shutil.rmtree(stacks.repo.path)
    await world.start()
    await world.settle()
    await world.delete("secret/key")
    await world.in_state("stack/app", "Failed", "no Secret key")
    await world.delete("stack/app")
    await world.settle()
    assert (await world.get("stack/app"), stacks.checkpoint()) == (None, None)


async def test_naming_another_of_the_operators_variables_runs_and_renewing_one_does_not(
    world, stacks, monkeypatch
):
    def variable(name):
        return {"ROLE": {"type": "Env", "env": {"name": name}}}

    stand_in_for_pulumi(monkeypatch)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    world.env |= {"ONE": "first role", "TWO": "second role"}
    await world.apply(stacks.stack(envRefs=variable("ONE")))
    await world.start()
    await world.ready("stack/app")
    await world.edit("stack/app", envRefs=variable("TWO"))
    assert (await world.ready("stack/app"))["status"]["runCount"] == 2
    world.env["TWO"] = "renewed role"
    await world.restart()
    await world.settle()
    assert (await world.ready("stack/app"))["status"]["runCount"] == 2


def test_a_waiter_that_moves_to_a_busy_target_lets_the_next_one_by():
    a, b, c, d = (Key("Stack", "ns", name) for name in "abcd")
    woken = []
    slots = WorkerPool(2, woken.append)
    taken = [slots.acquire(key, target) for key, target in ((a, "x"), (b, "y"), (c, "z"), (d, "w"))]
    assert taken == [True, True, False, False]
    slots.release(b)
    assert not slots.acquire(c, "x")
    assert woken == [c, d]


async def test_deletion_keeps_its_order_through_a_link_with_nothing_to_destroy(
    world, stacks, monkeypatch
):
    stand_in_for_pulumi(monkeypatch)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(
        stacks.stack("base", destroyOnFinalize=True),
        stacks.stack("link", dependsOn=[{"name": "base"}]),
        stacks.stack("top", dependsOn=[{"name": "link"}], destroyOnFinalize=True),
    )
    await world.start()
    await world.ready("stack/top")
    await world.edit("stack/top", suspend=True)
    await world.delete("stack/top", "stack/link", "stack/base")
    await world.settle()
    assert await world.get("stack/base")
    await world.edit("stack/top", suspend=False)
    await world.gone("stack/top", "stack/link", "stack/base")
