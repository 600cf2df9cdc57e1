"""A full disk, a wiped cache and a lost backend cost a run, and never the state or the Stack."""

import errno
import shutil

import pytest

from sealane.base.key import Key
from sealane.kinds.pulumi.backend import resolve_relative
from sealane.kinds.pulumi.cli.environment import child_environment
from sealane.kinds.pulumi.cli.workspace import Workspaces
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.reconciler.runs import tool_process
from sealane.tools.toolbox import Toolbox
from tests.support.pulumi import Gate, yaml_project
from tests.support.waiting import until
from tests.support.world import condition

APP = "stack/app"


def lose_events(world):
    """Leaves each event log as a full disk does: there, and empty."""
    script = world.dir / "bin/pulumi"
    real = script.rename(script.with_name("real"))
    script.write_text(
        f'#!/bin/sh\n"{real}" "$@"; code=$?\n'
        'for word; do case $word in --event-log=*) : > "${word#*=}";; esac; done\nexit $code\n'
    )
    script.chmod(0o755)


async def test_a_run_whose_cache_is_wiped_is_still_known_to_have_written(world, stacks):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(stacks.stack(destroyOnFinalize=True))
    await world.start()
    await gate.reached()
    [copies] = world.dir.rglob("workspaces")
    shutil.rmtree(copies)
    gate.open()
    stack = await world.wait(APP, lambda s: s["status"].get("history"))
    assert stack["status"]["target"]["stack"] == "app"
    await world.delete(APP)
    await world.gone(APP)
    assert stacks.checkpoint() is None


async def test_without_its_events_an_update_asks_for_outputs_and_a_plan_fails(world, stacks):
    outputs = {"long": "x" * 70_000, "nested": {"a": "b"}}
    stacks.repo.commit({"Pulumi.yaml": yaml_project(outputs)})
    lose_events(world)
    await world.apply(stacks.stack())
    await world.start()
    status = (await world.ready(APP))["status"]
    assert (status["outputs"], status["target"]["stack"]) == (outputs, "app")

    await world.edit(APP, approval="Destructive", config={"a": "b"})
    stack = await world.wait(APP, lambda s: "is incomplete" in condition(s)["message"], 60)
    assert stack["status"]["runCount"] == 1


async def test_a_lock_that_pulumi_could_not_release_is_cleared_by_the_next_run(world, stacks):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(stacks.stack())
    await world.start()
    await gate.reached()
    [lock] = stacks.locks()
    aside = lock.rename(world.dir / "lock")
    gate.open()
    await world.ready(APP)
    aside.rename(lock)
    await world.request(APP)
    stack = await world.wait(APP, lambda s: len(s["status"]["history"]) == 2)
    assert (stack["status"]["history"][0]["result"], stacks.locks()) == ("Succeeded", [])


async def test_a_run_that_hangs_after_the_output_limit_is_aborted_at_its_timeout(
    world, stacks, monkeypatch
):
    monkeypatch.setattr(tool_process, "MAX_OUTPUT_BYTES", 1000)
    monkeypatch.setattr(tool_process, "_KILL_AFTER_SECONDS", 0.1)
    script, signalled = world.dir / "bin/pulumi", world.dir / "signalled"
    real = script.rename(script.with_name("real"))
    script.write_text(
        f'#!/bin/sh\n[ "$1" = up ] || exec "{real}" "$@"\ntrap \'touch "{signalled}"\' INT\n'
        "printf '%1200s\\n' x\nwhile :; do sleep 0.05; done\n"
    )
    script.chmod(0o755)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(stacks.stack(runTimeout="1h"))
    await world.start()
    await until(signalled.exists)
    await world.clock.skip(3600)
    await world.wait(APP, lambda s: "stopping" in condition(s)["message"])
    await world.clock.skip(600)
    stack = await world.wait(APP, lambda s: s["status"].get("history"))
    assert "printed more than 1000 bytes" in stack["status"]["history"][-1]["message"]


async def test_a_working_copy_gives_up_its_space_on_a_full_disk(tmp_path):
    copies = Workspaces(tmp_path)
    for code, kept in ((errno.EACCES, True), (errno.ENOSPC, False)):
        with pytest.raises(OSError, match="refused"):
            async with copies.hold("app") as copy:
                copy.tree.mkdir(exist_ok=True)
                raise OSError(code, "refused")
        assert copy.tree.exists() is kept


@pytest.mark.parametrize("backend", ["file://", "file://.", "file://?no_tmp_dir=true"])
def test_state_is_never_kept_in_the_working_copy(tmp_path, backend):
    settings = PulumiSettings(tmp_path / "cache", tmp_path / "state", 1, {})
    moved = resolve_relative(backend, Key("Stack", "team", "app"), settings)
    assert moved.partition("?")[0] == f"file://{tmp_path}/state/team"


@pytest.mark.parametrize(
    ("operators", "own", "used"),
    [({}, {}, "200"), ({"GOGC": "50"}, {}, "50"), ({"GOGC": "50"}, {"GOGC": "off"}, "off")],
)
async def test_garbage_is_collected_less_often_unless_gogc_is_set(tmp_path, operators, own, used):
    settings, pulumi = PulumiSettings(tmp_path, None, 1, operators), await Toolbox().pulumi("yaml")
    assert child_environment(settings, own, pulumi, tmp_path)["GOGC"] == used


async def test_a_user_with_no_account_is_given_the_name_that_pulumi_needs(tmp_path, monkeypatch):
    monkeypatch.setattr("os.getuid", lambda: 1_000_650_000)
    settings, pulumi = PulumiSettings(tmp_path, None, 1, {}), await Toolbox().pulumi("yaml")
    env = child_environment(settings, {}, pulumi, tmp_path)
    assert (env["USER"], env["HOME"]) == ("sealane", str(tmp_path))
