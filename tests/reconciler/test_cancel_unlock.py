"""Hurrying, cancelling and unlocking a run."""

import json

import pytest

from sealane.api.requests import CANCEL, SEALANE_REQUEST, UNLOCK, URGENT
from sealane.kinds.helm.model import ReleaseTarget
from sealane.kinds.helm.release.storage import ReleaseStorage
from sealane.kube.resources import SECRETS
from sealane.service.queries.logs import read_logs
from tests.support.drivers import ChartDriver
from tests.support.git import Repo
from tests.support.jobs import IMAGE, Node, in_job
from tests.support.pulumi import Gate, yaml_project
from tests.support.waiting import until
from tests.support.world import condition, git_source

APP = "stack/app"


async def annotate(world, name, notes):
    await world.patch(name, {"metadata": {"annotations": notes}})


async def unlock(world, name, id):
    await annotate(world, name, {UNLOCK: id})
    return (await world.wait(name, lambda o: o["status"].get("handledUnlock") == id))["status"]


async def cancel(world, gate):
    """Pulumi lets the program finish, so the gate opens once the interrupt has arrived."""
    stack = await world.get(APP)
    await annotate(world, APP, {CANCEL: stack["status"]["run"]["id"]})

    async def interrupted():
        return "^C received" in (await read_logs(world.client, stack))[0].text

    await until(interrupted)
    gate.open()
    return await world.in_state(APP, "Stalled", "was cancelled")


def lock(stacks, name, time):
    file = stacks.state / f".pulumi/locks/organization/app/app/{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    held = {"pid": 7, "username": name, "hostname": "laptop", "timestamp": time}
    file.write_text(json.dumps(held))


async def test_an_urgent_run_passes_a_stuck_one_which_once_cancelled_stays_so(world, stacks):
    gate = Gate(world.dir / "gate")
    held = yaml_project(variables=gate.variables)
    stacks.repo.commit({"Pulumi.yaml": held, "fix/Pulumi.yaml": yaml_project(name="fix")})
    await world.apply(stacks.stack())
    await world.start(stack_workers=1)
    await gate.reached()
    await world.apply(stacks.stack("fix", repoDir="fix"))
    await annotate(world, APP, {CANCEL: "another-run"})
    await annotate(world, "stack/fix", {SEALANE_REQUEST: "now", URGENT: "now"})
    await world.ready("stack/fix")

    stack = await cancel(world, gate)
    assert condition(stack, "Stalled")["reason"] == "RunCancelled"
    await world.restart()
    await world.skip(1000)
    stack = await world.in_state(APP, "Stalled", "was cancelled")
    assert [run["result"] for run in stack["status"]["history"]] == ["Failed"]
    await world.request(APP)
    assert "cancelled" not in (await world.ready(APP))["status"]


async def test_unlock_clears_the_named_lock_or_operation_and_never_a_newer(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await stacks.pulumi("stack", "init", "app")
    lock(stacks, "ann", "2020-01-01T10:00:00.123456789Z")
    await world.apply(stacks.stack())
    await world.start()
    [old] = (await world.in_state(APP, "Stalled"))["status"]["obstructions"]
    assert "ann@laptop" in old["description"]

    lock(stacks, "ann", "2020-01-01T11:00:00.5Z")
    lock(stacks, "bob", "2020-01-01T11:00:00+02:00")
    ann, bob = (await unlock(world, APP, old["id"]))["obstructions"]
    assert len(stacks.locks()) == 2 and "NothingUnlocked" in await world.reasons(APP)
    assert (await unlock(world, APP, bob["id"]))["obstructions"] == [ann]
    assert [file.stem for file in stacks.locks()] == ["ann"]

    file = stacks.state / ".pulumi/stacks/app/app.json"
    state = json.loads(file.read_text())
    half = {"urn": "urn:pulumi:app::app::a:b:C::half", "type": "a:b:C", "custom": True}
    latest = state["checkpoint"]["latest"]
    latest["pending_operations"] = [{"type": "creating", "resource": half}]
    file.write_text(json.dumps(state))
    [pending] = (await unlock(world, APP, ann["id"]))["obstructions"]
    assert half["urn"] in pending["description"] and not stacks.locks()
    status = await unlock(world, APP, pending["id"])
    assert not status.keys() & {"obstructions", "pendingOperations"}
    assert not stacks.checkpoint().get("pending_operations")
    assert (await world.reasons(APP)).count("Unlocked") == 3


async def test_a_job_is_unlocked_logged_and_cancelled(world, stacks, monkeypatch):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await stacks.pulumi("stack", "init", "app")
    lock(stacks, "ann", "2020-01-01T10:00:00Z")
    async with Node(world, monkeypatch):
        await world.apply(in_job(stacks))
        await world.start(job_image=IMAGE)
        [found] = (await world.in_state(APP, "Stalled"))["status"]["obstructions"]
        await annotate(world, APP, {UNLOCK: found["id"]})
        await gate.reached()
        stack = await cancel(world, gate)
        assert stack["status"]["handledUnlock"] == found["id"] and not stacks.locks()
        assert "Unlocked" in await world.reasons(APP)

        async def closed():
            text = (await read_logs(world.client, stack))[0].text
            return "[Failed]" in text and text

        text = await until(closed, timeout=20)
        assert "Updating (app)" in text and "sealane-report" not in text


@pytest.mark.parametrize("app", [ChartDriver], indirect=True)
async def test_a_pending_release_is_named_and_unlocked(world, app):
    await app.create()
    target = ReleaseTarget.model_validate((await app.ready())["target"])
    [head] = await ReleaseStorage(world.client, target).all()
    labels = {"status": "pending-upgrade", "sealane.dev/run": "another"}
    name = head.metadata["name"]
    await world.client.patch(SECRETS, world.namespace, name, {"metadata": {"labels": labels}})
    await world.request(app.name)
    [found] = (await app.seen(lambda o: o["status"].get("obstructions")))["obstructions"]
    assert "revision 1 of the release app, pending-upgrade" in found["description"]
    status = await unlock(world, app.name, found["id"])
    assert status["revision"] == 2 and "obstructions" not in status


async def test_a_source_tells_its_commits_subject_as_plain_short_text(world):
    repo = Repo(world.dir / "source")
    repo.commit({"a": "b"}, message="fix \x1b[31mthe\u202e <b>outage" + "!" * 500 + "\n\nbody")
    await world.apply(git_source(repo.url))
    await world.start()
    message = (await world.ready("gitsource/source"))["status"]["artifact"]["message"]
    assert message == "fix the <b>outage".ljust(200, "!")
