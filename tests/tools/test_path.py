import os
import shutil

import pytest

from sealane.tools import catalog, search
from sealane.tools.toolbox import TOOL_NAMES, Toolbox


async def test_the_first_supported_version_on_path_wins(machine):
    machine.script("kubectl", "echo Client Version: v1.20.4-vendor; echo Kustomize Version: v5.5.0")
    good = machine.script("kubectl", "echo Client Version: v1.35.1", machine.root / "later")
    toolbox = machine.toolbox(PATH=f"{machine.bin}:{good.parent}")
    assert await toolbox.path("kubectl") == good
    assert machine.mirror.requests == []


@pytest.mark.parametrize(
    "body", ["echo v3.17.0", "echo v5.0.0", "echo what", "echo v4.0.0; exit 1"]
)
async def test_an_unsupported_or_broken_program_is_skipped(machine, body):
    machine.script("helm", body)
    machine.publish("helm")
    assert (await machine.toolbox().path("helm")).is_relative_to(machine.cache)


async def test_nothing_is_run_from_the_current_directory(machine, monkeypatch):
    machine.script("helm", f"echo > {machine.root}/ran; echo v4.2.0")
    machine.publish("helm")
    monkeypatch.chdir(machine.bin)
    assert (await machine.toolbox(PATH=".:../bin:").path("helm")).is_relative_to(machine.cache)
    assert not (machine.root / "ran").exists()


async def test_a_program_is_asked_its_version_once_until_it_changes(machine, monkeypatch):
    program = shutil.copy(await Toolbox().path("kustomize"), machine.bin)
    asked, run = [], search.run
    monkeypatch.setattr(search, "run", lambda argv, **kw: asked.append(argv) or run(argv, **kw))
    for _ in range(2):
        assert await machine.toolbox().path("kustomize") == machine.bin / "kustomize"
    assert len(asked) == 1
    with (machine.bin / "kustomize").open("ab") as file:
        file.write(b"\0")
    assert str(await machine.toolbox().path("kustomize")) == program
    assert len(asked) == 2


@pytest.mark.parametrize("name", TOOL_NAMES)
async def test_each_pinned_program_runs_and_would_be_accepted_on_path(tmp_path, name):
    program = await Toolbox(env=os.environ).path(name)
    env = {"PATH": str(program.parent), "HOME": str(tmp_path)}
    found = await search.PathSearch(env, tmp_path).supported(name, catalog.TOOLS[name])
    assert found and found[0] == program
