"""A kill in mid-write damages a `file://` backend. Metadata is repaired, and state never is."""

import gzip
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sealane.api.requests import UNLOCK
from sealane.base.errors import TransientError
from sealane.kinds.pulumi.cli import file_backend
from sealane.kinds.pulumi.cli.file_backend import Damage, FileBackend
from sealane.kinds.pulumi.cli.session import Session
from sealane.kinds.pulumi.model import StackTarget
from tests.pulumi.test_locks import ENDED, attempt, deploy, lock, record_process
from tests.support.jobs import IMAGE, Node, in_job
from tests.support.pulumi import literal, yaml_project
from tests.support.world import condition

APP = "stack/app"
CHECKPOINT = ".pulumi/stacks/app/app.json"
DURING_THE_DEAD_RUN = 1735725720


def last_run(stack):
    run = stack["status"]["history"][0]
    return run["result"], run["message"]


def truncate(file, size=0):
    file.write_bytes(file.read_bytes()[:size])


@pytest.mark.parametrize("source", ["go", "conda-forge"])
@pytest.mark.long
async def test_truncated_metadata_is_removed_and_the_state_is_kept(world, stacks, source):
    await stacks.use(source)
    runtime = {"name": "python", "options": {"virtualenv": sys.prefix}}
    project = json.dumps({"name": "app", "runtime": runtime})
    stacks.repo.commit({"Pulumi.yaml": project, "__main__.py": "import pulumi"})
    await world.apply(stacks.stack())
    await world.start()
    await world.ready(APP)
    created = stacks.checkpoint()["resources"][0]["created"]

    truncate(stacks.state / f"{CHECKPOINT}.attrs")
    lock(stacks).with_suffix(".json.attrs").write_text('{"user.cache')
    await record_process(world, ENDED)
    assert last_run(await attempt(world)) == ("Succeeded", "no changes")

    truncate(stacks.state / ".pulumi/meta.yaml.attrs", 20)
    assert last_run(await attempt(world)) == ("Succeeded", "no changes")
    assert stacks.checkpoint()["resources"][0]["created"] == created and not stacks.locks()
    assert "BackendRepaired" in await world.reasons()


async def test_each_other_file_that_a_kill_can_truncate(world, stacks):
    await deploy(world, stacks, envRefs={"PULUMI_DIY_BACKEND_GZIP": literal("true")})
    await stacks.pulumi("stack", "tag", "set", "-s", "app", "team", "a")
    checkpoint = stacks.state / f"{CHECKPOINT}.gz"
    for pattern in (
        "history/**/*.json*",
        "backups/**/*.json*",
        "stacks/*/*.bak*",
    ):
        files = list(stacks.state.glob(f".pulumi/{pattern}"))
        assert files, pattern
        for file in files:
            truncate(file)
    checkpoint.with_name("app.json.gz.18f59f6a.tmp").write_text("{")
    assert last_run(await attempt(world)) == ("Succeeded", "no changes")
    assert "BackendRepaired" not in await world.reasons()

    truncate(checkpoint.with_suffix(".gz.attrs"))
    truncate(checkpoint.with_name("app.pulumi-tags.attrs"))
    assert last_run(await attempt(world)) == ("Succeeded", "no changes")
    assert json.loads(gzip.decompress(checkpoint.read_bytes()))["checkpoint"]["latest"]["resources"]

    half = (whole := lock(stacks)).rename(whole.with_suffix(".json.18f59f6a.tmp"))
    truncate(half, 10)
    os.utime(half, (DURING_THE_DEAD_RUN, DURING_THE_DEAD_RUN))
    await record_process(world, ENDED)
    assert last_run(await attempt(world)) == ("Succeeded", "no changes")
    assert not half.exists()


async def test_nothing_is_removed_while_someone_else_holds_the_lock(world, stacks):
    await deploy(world, stacks)
    attrs, foreign = stacks.state / f"{CHECKPOINT}.attrs", lock(stacks, "laptop", 42)
    truncate(attrs)
    stack = await attempt(world)
    assert str(attrs) in condition(stack)["message"]
    assert "someone@laptop (pid 42)" in condition(stack)["message"]
    assert attrs.read_bytes() == b"" and foreign.exists()

    [obstruction] = stack["status"]["obstructions"]
    await world.patch(APP, {"metadata": {"annotations": {UNLOCK: obstruction["id"]}}})
    await world.ready(APP)
    assert not stacks.locks()


async def test_damaged_state_is_named_and_never_changed(world, stacks):
    await deploy(world, stacks)
    await stacks.pulumi("stack", "tag", "set", "-s", "app", "team", "a")
    for name, fix in (
        (".pulumi/stacks/app/app.pulumi-tags", "set the stack's tags again"),
        (CHECKPOINT, "restore it from"),
        (".pulumi/meta.yaml", "`version: 1`"),
    ):
        truncate(file := stacks.state / name, 4)
        content, message = file.read_bytes(), condition(await attempt(world))["message"]
        assert f"{file} is damaged" in message and fix in message
        assert file.read_bytes() == content and len(content) == 4


@pytest.mark.long
async def test_a_job_repairs_the_backend_for_the_plan_that_precedes_a_run(
    world, stacks, monkeypatch
):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await stacks.pulumi("stack", "init", "app")
    truncate(stacks.state / f"{CHECKPOINT}.attrs")
    lock(stacks)
    async with Node(world, monkeypatch) as node:
        await world.apply(in_job(stacks, approval="Destructive"))
        await record_process(world, ENDED)
        await world.start(job_image=IMAGE)
        await world.ready(APP)
        truncate(stacks.state / ".pulumi/meta.yaml.attrs")
        await world.edit(APP, approval="Never", config={"a": "b"})
        await world.wait(APP, lambda stack: len(stack["status"]["history"]) == 2)
        assert last_run(await world.get(APP))[0] == "Succeeded"
        await node.empty()
    assert "BackendRepaired" in await world.reasons(APP) and not stacks.locks()


def test_a_write_in_progress_and_another_projects_stack_are_not_damage(tmp_path, monkeypatch):
    attrs = tmp_path / "stacks/app/prod.json.attrs"
    others = tmp_path / "locks/organization/other/prod/a.json.1.tmp"
    for file in (attrs, others):
        file.parent.mkdir(parents=True)
        file.touch()
    backend = FileBackend(tmp_path, "app", "prod")
    monkeypatch.setattr(file_backend, "time", SimpleNamespace(sleep=lambda _: None))
    assert backend.find_damage() == Damage([attrs], {})
    file_backend.time.sleep = lambda _: attrs.write_text("{}")
    assert backend.find_damage() == Damage([], {})


def test_a_project_name_cannot_lead_from_the_locks_to_the_checkpoints(tmp_path):
    target = StackTarget(project="../../stacks", stack="app")
    assert FileBackend.at(f"file://{tmp_path}", target) is None


def test_a_home_directory_that_does_not_exist_is_left_for_pulumi_to_report():
    backend = FileBackend.at("file://~no-such-user/state", StackTarget(project="app", stack="a"))
    assert backend.locks() == {}


def test_a_lock_that_cannot_be_removed_is_not_reported_as_removed(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    file = tmp_path / "locks/organization/app/prod/a.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"username": "u", "hostname": "h", "pid": 1, "timestamp": ""}))
    backend = FileBackend(tmp_path, "app", "prod")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse)
        assert backend.remove_locks(lambda _: True) == []
    assert len(backend.remove_locks(lambda _: True)) == 1 and not file.exists()


@pytest.mark.parametrize(("printed", "quoted"), [(b'{"a": "hunter2"}', False), (b"", True)])
async def test_damage_is_not_explained_with_text_that_may_hold_outputs(printed, quoted):
    async def capture(*_):
        return SimpleNamespace(ok=False), printed

    async def repair(_):
        raise TransientError("what Pulumi printed")

    session = SimpleNamespace(
        cli=SimpleNamespace(capture=capture), _stack="", _repair_backend=repair
    )
    with pytest.raises(TransientError, match="printed" if quoted else "unreadable"):
        await Session.outputs(session, "--show-secrets")
