"""The operator is killed or stopped in the middle of a real run."""

import os
import signal
import subprocess

import pytest

from tests.support.operator_process import OperatorProcess, descendants, is_alive
from tests.support.pulumi import Gate, files_project, yaml_project
from tests.support.waiting import until
from tests.support.world import condition

URN = "urn:pulumi:app::app::pulumi-python:dynamic:Resource::a"
CREATING = [{"urn": URN, "type": "creating"}]


@pytest.fixture
async def operator(world):
    async with OperatorProcess(world) as operator:
        yield operator


async def hold_a_creation(world, stacks, operator, **spec):
    """Returns the record of a `pulumi up` that is creating the resource `a`, and cannot finish."""
    stacks.repo.commit(files_project())
    (stacks.folder / "hold-create").touch()
    await world.apply(stacks.files_stack({"a": "one"}, **spec))
    operator.start()
    await until(stacks.journal)
    return (await world.get("stack/app"))["status"]["processes"][-1]


def release(stacks, step="create"):
    (stacks.folder / f"hold-{step}").unlink()


def results(stack):
    return [run["result"] for run in reversed(stack["status"].get("history", []))]


def pending_in_state(stacks):
    return [each["resource"]["urn"] for each in stacks.checkpoint().get("pending_operations", [])]


def interrupts_seen(operator):
    return sum(log.read_text().count("^C received") for log in operator.cache.glob("**/run/*.log"))


async def event_messages(world, reason):
    async def messages():
        return [e["message"] for e in await world.events() if e["reason"] == reason]

    return await until(messages)


@pytest.mark.long
async def test_an_orphan_ends_cleanly_and_is_never_overlapped(world, stacks, operator):
    process = await hold_a_creation(world, stacks, operator)
    await operator.kill(children=False)
    await until(lambda: interrupts_seen(operator))
    stacks.take_calls()

    await world.edit("stack/app", config={"files": {"a": "two"}})
    operator.start()
    awaited = f"pid {process['pid']}) outlived"
    await world.wait("stack/app", lambda s: awaited in condition(s)["message"])
    assert (stacks.take_calls(), interrupts_seen(operator)) == ([], 1)
    assert is_alive(process["pid"])

    release(stacks)
    stack = await world.ready("stack/app")
    assert results(stack) == ["Lost", "Succeeded"]
    assert (stacks.journal(), stacks.files()) == (["create", "update"], {"a": "two"})
    assert stacks.take_calls() == ["stack export", "up"]
    assert not (stacks.locks() or pending_in_state(stacks) or stack["status"].get("processes"))


async def test_a_stuck_orphan_is_killed_after_its_timeout_with_its_plugins_only(
    world, stacks, operator
):
    process = await hold_a_creation(world, stacks, operator, runTimeout="1h")
    plugins = descendants(process["pid"])
    await operator.kill(children=False)
    await until(lambda: interrupts_seen(operator))
    lookalike = subprocess.Popen(["/bin/sleep", "300"], env={"SEALANE_RUN_ID": process["run"]})
    try:
        await world.edit("stack/app", suspend=True)
        await world.start()
        await world.wait("stack/app", lambda s: "outlived" in condition(s)["message"])
        assert plugins and all(map(is_alive, [process["pid"], *plugins[:1]]))

        await world.clock.skip(3600 + 300)
        await until(lambda: not is_alive(process["pid"]))
        await event_messages(world, "RunLost")
        assert operator.offspring() == []
        assert lookalike.poll() is None
    finally:
        lookalike.kill()
        lookalike.wait()


@pytest.mark.long
async def test_a_pending_creation_is_shown_until_the_user_resolves_it(world, stacks, operator):
    process = await hold_a_creation(world, stacks, operator, refresh=True)
    await operator.kill(children=True)
    assert len(stacks.locks()) == 1
    release(stacks)
    stacks.take_calls()

    await world.start()
    stack = await world.ready("stack/app")
    assert results(stack) == ["Lost", "Succeeded"]
    assert stacks.take_calls()[-5:] == ["stack export", "up", "cancel", "up", "stack export"]
    assert f"(pid {process['pid']})" in (await event_messages(world, "StaleLockCleared"))[0]
    assert not stacks.locks()
    assert (stack["status"]["pendingOperations"], pending_in_state(stacks)) == (CREATING, [URN])
    assert URN in condition(stack, "PendingOperations")["message"]
    assert URN in (await event_messages(world, "PendingOperations"))[0]

    await stacks.pulumi("refresh", "-s", "app", "-yf", "--clear-pending-creates")
    await world.edit("stack/app", refresh=False)
    stack = await world.ready("stack/app")
    assert not (stack["status"].get("pendingOperations") or condition(stack, "PendingOperations"))


@pytest.mark.parametrize("source", ["go", "conda-forge"])
@pytest.mark.long
async def test_a_destroy_keeps_the_stack_that_holds_a_pending_creation(
    world, stacks, operator, source
):
    await stacks.use(source)
    await hold_a_creation(world, stacks, operator, destroyOnFinalize=True)
    await operator.kill(children=True)
    await world.delete("stack/app")
    await world.start()
    await world.gone("stack/app")
    assert (pending_in_state(stacks), stacks.files(), stacks.locks()) == ([URN], {"a": "one"}, [])
    assert URN in (await event_messages(world, "PendingOperations"))[0]
    assert URN in (await event_messages(world, "StackDestroyed"))[0]


async def test_pulumi_killed_alone_loses_its_plugins_and_is_run_again(world, stacks):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(stacks.stack())
    await world.start()
    await gate.reached()
    pid = (await world.get("stack/app"))["status"]["processes"][-1]["pid"]
    plugins = descendants(pid)
    os.kill(pid, signal.SIGKILL)
    await world.wait("stack/app", lambda s: "SIGKILL" in condition(s)["message"])
    assert plugins and not any(map(is_alive, plugins))

    gate.open()
    await world.skip(10)
    assert results(await world.ready("stack/app")) == ["Failed", "Succeeded"]
    assert "StaleLockCleared" in await world.reasons() and not stacks.locks()


async def test_an_empty_lock_file_is_removed_if_our_dead_run_left_it(world, stacks, operator):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(stacks.stack())
    operator.start()
    await gate.reached()
    await operator.kill(children=True)
    gate.open()
    [lock] = stacks.locks()
    ours, theirs = (lock.with_name(f"{name}.json.18f59f6a.tmp") for name in "ab")
    for file, time in ((ours, lock.stat().st_mtime), (theirs, 1e9)):
        file.touch()
        os.utime(file, (time, time))
    lock.unlink()

    await world.start()
    await world.in_state("stack/app", "Failed", f"{theirs} is empty")
    await event_messages(world, "StaleLockCleared")
    assert (ours.exists(), theirs.exists()) == (False, True)
    theirs.unlink()
    await world.request("stack/app")
    await world.ready("stack/app")


async def test_a_second_signal_interrupts_gracefully(world, stacks, operator):
    await hold_a_creation(world, stacks, operator)
    operator.terminate()
    await until(lambda: "waiting for the runs" in operator.log.read_text())
    assert not interrupts_seen(operator)
    operator.terminate()
    await until(lambda: interrupts_seen(operator))
    release(stacks)
    assert await operator.exited() == 0
    stack = await world.get("stack/app")
    assert results(stack) == ["Failed"] and "was stopped" in condition(stack)["message"]
    assert URN in [resource["urn"] for resource in stacks.checkpoint()["resources"]]
    assert not (stacks.locks() or pending_in_state(stacks) or operator.offspring())


@pytest.mark.long
async def test_sigterm_drains_two_workers_and_all_five_stacks_finish(world, stacks, operator):
    gates, names = [Gate(world.dir / f"gate{n}") for n in range(5)], [f"s{n}" for n in range(5)]
    for name, gate in zip(names, gates, strict=True):
        stacks.repo.commit({f"{name}/Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(*(stacks.stack(name, repoDir=name) for name in names))

    async def statuses():
        return [(await world.get(f"stack/{name}")).get("status", {}) for name in names]

    async def running():
        found = [gate for gate, s in zip(gates, await statuses(), strict=True) if "run" in s]
        return len(found) == 2 and found

    operator.start("--stack-workers=2")
    for gate in await until(running):
        await gate.reached()
    operator.terminate()
    await until(lambda: "waiting for the runs" in operator.log.read_text())
    for gate in gates:
        gate.open()
    assert await operator.exited() == 0
    saved = sorted(results({"status": status}) for status in await statuses())
    assert saved == [[], [], [], ["Succeeded"], ["Succeeded"]]

    operator.start("--stack-workers=2")
    for name in names:
        assert results(await world.ready(f"stack/{name}")) == ["Succeeded"]
    assert not stacks.locks()
