"""A lock is cleared only if it is provably that of a dead run of ours."""

import json
import os

import pytest
from pytest import param

from sealane.api.deployable import RunProcess
from sealane.kinds.pulumi.cli.locks import StackLock, find_conflict
from sealane.kube.resources import PODS
from sealane.reconciler.runs.orphans import Liveness, Processes
from tests.support.pulumi import yaml_project
from tests.support.world import condition

BEFORE, START, DURING, END, AFTER = (f"2025-01-01T10:0{n}:00Z" for n in range(5))
RECORD = {
    "run": "app-1-0",
    "host": "far",
    "pid": 7,
    "startTicks": 1,
    "startTime": START,
    "bootId": "another",
    "pidNamespace": "pid:[1]",
}
ENDED = RECORD | {"endTime": END}
RESTARTED = {
    "state": {"running": {"startedAt": AFTER}},
    "lastState": {"terminated": {"exitCode": 137, "finishedAt": END}},
}


def lock(stacks, host="far", pid=7):
    """As Pulumi writes it."""
    file = stacks.state / f".pulumi/locks/organization/app/app/{host}-{pid}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    held = {"pid": pid, "username": "someone", "hostname": host, "timestamp": DURING}
    file.write_text(json.dumps(held))
    return file


async def record_process(world, record):
    await world.patch("stack/app", {"status": {"processes": [record]}}, "status")


async def deploy(world, stacks, **spec):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack(**spec))
    await world.start()
    await world.ready("stack/app")


async def attempt(world):
    """The Stack after one more run."""
    count = (await world.get("stack/app"))["status"]["runCount"]
    await world.request("stack/app")
    return await world.wait(
        "stack/app", lambda s: s["status"]["runCount"] > count and "run" not in s["status"]
    )


async def make_pod(world):
    """Returns what a record made in that pod says of it."""
    await world.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
    )
    spec = {"containers": [{"name": name, "image": "none"} for name in ("proxy", "manager")]}
    head = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "operator"}}
    uid = (await world.apply(head | {"spec": spec}))["metadata"]["uid"]
    return {"pod": f"{world.namespace}/operator", "podUid": uid, "container": "manager"}


async def set_pod_status(world, container, name="manager", phase="Running"):
    fixed = {"name": name, "image": "none", "imageID": "", "ready": False, "restartCount": 1}
    status = {"status": {"phase": phase, "containerStatuses": [fixed | container]}}
    await world.client.patch(PODS, world.namespace, "operator", status, subresource="status")


def processes(world):
    env = {"POD_NAME": "operator"}
    return Processes(world.client, env, world.namespace)


async def test_a_foreign_lock_is_named_and_left_also_beside_ours(world, stacks):
    await deploy(world, stacks)
    foreign = lock(stacks, "laptop", 42)
    stack = await attempt(world)
    assert condition(stack, "Stalled")["reason"] == "UpdateConflict"
    assert "someone@laptop (pid 42)" in condition(stack, "Stalled")["message"]
    assert "StackUpdateConflictDetected" in await world.reasons()
    stacks.take_calls()
    await world.skip(600)
    assert (stacks.take_calls(), stacks.locks()) == ([], [foreign])

    ours = lock(stacks)
    await record_process(world, ENDED)
    stack = await attempt(world)
    assert "someone@laptop (pid 42)" in condition(stack, "Stalled")["message"]

    await world.edit("stack/app", retryOnUpdateConflict=True)
    stack = await world.wait("stack/app", lambda s: "trying again" in condition(s)["message"])
    assert not condition(stack, "Stalled")
    assert set(stacks.locks()) == {ours, foreign} and "cancel" not in stacks.take_calls()

    foreign.unlink()
    await world.skip(6)
    await world.ready("stack/app")
    assert not stacks.locks()


async def test_a_lock_from_elsewhere_is_cleared_only_once_its_container_has_ended(world, stacks):
    await deploy(world, stacks)
    ours, pod = lock(stacks), await make_pod(world)
    await set_pod_status(world, {"state": {"running": {"startedAt": BEFORE}}})
    for record in (RECORD, RECORD | pod):
        await record_process(world, record)
        stack = await attempt(world)
        assert "someone@far (pid 7)" in condition(stack)["message"]
        assert "whose end we cannot see" in condition(stack)["message"]
        assert stacks.locks() == [ours] and not condition(stack, "Stalled")

    await set_pod_status(world, RESTARTED)
    await world.skip(60)
    stack = await world.ready("stack/app")
    assert not (stacks.locks() or stack["status"].get("processes"))


async def test_our_lock_on_a_stack_that_does_not_exist_is_removed(world, stacks):
    """Pulumi locks a stack before it creates it, and until after it has removed it."""
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack(destroyOnFinalize=True))
    pod = {"pod": f"{world.namespace}/gone", "podUid": "1", "container": "manager"}
    lock(stacks)
    await record_process(world, RECORD | pod)
    await world.start()
    assert (await world.ready("stack/app"))["status"]["runCount"] == 1
    assert not stacks.locks()

    await stacks.pulumi("stack", "rm", "--yes", "--force", "app")
    lock(stacks)
    foreign = lock(stacks, pid=8)
    await record_process(world, ENDED)
    await world.delete("stack/app")
    await world.gone("stack/app")
    assert stacks.locks() == [foreign]


@pytest.mark.parametrize(
    ("status", "gone"),
    [
        param({"container": {"state": {"running": {"startedAt": BEFORE}}}}, False, id="running"),
        param({"container": RESTARTED}, True, id="restarted"),
        param({"container": RESTARTED, "name": "proxy"}, False, id="its neighbour restarted"),
        param({"container": {"state": RESTARTED["lastState"]}}, True, id="terminated"),
        param(
            {"container": {"lastState": {"terminated": {"exitCode": 1, "finishedAt": BEFORE}}}},
            False,
            id="an earlier instance ended",
        ),
        param({"container": {}, "phase": "Failed"}, True, id="evicted"),
        param({"container": {}, "phase": "Unknown"}, False, id="its node is silent"),
    ],
)
async def test_a_pod_shows_whether_its_process_is_gone(world, status, gone):
    record = RunProcess.model_validate(RECORD | await make_pod(world))
    await set_pod_status(world, **status)
    assert await processes(world).liveness(record) is (Liveness.GONE if gone else Liveness.UNKNOWN)


async def test_a_record_tells_its_process_from_every_other(world):
    pod = await make_pod(world)
    seen = processes(world)
    record = await seen.describe("run", os.getpid())
    assert pod.items() <= record.dump().items()

    async def liveness(**changes):
        return await seen.liveness(record.model_copy(update=changes))

    assert await liveness() is Liveness.ALIVE
    assert await liveness(start_ticks=record.start_ticks - 1) is Liveness.GONE
    assert await liveness(pid_namespace="pid:[1]") is Liveness.UNKNOWN
    assert await liveness(pid_namespace="pid:[1]", pod_uid="earlier") is Liveness.GONE
    assert await liveness(pid_namespace="pid:[1]", pod="") is Liveness.UNKNOWN
    assert await liveness(boot_id="other", pod="", host="far") is Liveness.UNKNOWN
    assert await liveness(boot_id="other", pod="", machine="other") is Liveness.UNKNOWN
    after_a_reboot = Liveness.GONE if record.machine else Liveness.UNKNOWN
    assert await liveness(boot_id="other", pod="") is after_a_reboot


@pytest.mark.parametrize(
    ("host", "pid", "time", "ours"),
    [
        param("far", 7, DURING, True, id="the same process"),
        param("far", 7, "2025-01-01T11:03:00.9+01:00", True, id="its last second, in another zone"),
        param("near", 7, DURING, False, id="another host"),
        param("far", 8, DURING, False, id="another process"),
        param("far", 7, BEFORE, False, id="an earlier use of the id"),
        param("far", 7, AFTER, False, id="a later use of the id"),
        param("far", 7, "soon", False, id="no time"),
    ],
)
def test_a_lock_matches_by_host_id_and_time(host, pid, time, ours):
    assert StackLock("someone", host, pid, time).taken_by(RunProcess.model_validate(ENDED)) is ours


@pytest.mark.parametrize(
    ("time", "ours"), [(END, True), (START, True), (DURING, False), ("2025-01-01T11:00:00Z", False)]
)
def test_a_lock_is_still_ours_if_the_clock_was_set_back_during_its_run(time, ours):
    process = RunProcess.model_validate(RECORD | {"startTime": END, "endTime": START})
    assert StackLock("someone", "far", 7, time).taken_by(process) is ours


@pytest.mark.parametrize(
    ("output", "ours"),
    [
        (f"currently locked by 1 lock(s)\n  a.json: created by me@far (pid 7) at {DURING}", True),
        (f"currently locked by 2 lock(s)\n  a.json: created by me@far (pid 7) at {DURING}", False),
        ("currently locked by 1 lock(s)", False),
        ("[409] Conflict: Another update is currently in progress.", False),
    ],
)
def test_a_conflict_is_ours_only_if_every_holder_is_named(output, ours):
    assert find_conflict(output).all_taken_by([RunProcess.model_validate(ENDED)]) is ours
