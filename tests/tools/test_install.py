import asyncio
import json
import os
import signal
import subprocess
import sys

import pytest

from sealane.base.errors import TerminalError, TransientError
from sealane.base.files import remove

INSTALL_HELM = """
import asyncio, dataclasses, pathlib, signal, sys
from sealane.tools import catalog, toolbox
signal.signal(signal.SIGINT, signal.default_int_handler)
package = catalog.Package(sys.argv[2], sys.argv[3], ("bin/helm",))
catalog.TOOLS["helm"] = dataclasses.replace(catalog.TOOLS["helm"], package=package)
asyncio.run(toolbox.Toolbox(pathlib.Path(sys.argv[1])).path("helm"))
"""
FETCH_FOR_ARM = """
import asyncio, os, sys
from sealane.tools import catalog, conda_fetch as c
try:
    asyncio.run(c.fetch(catalog.HELM, c.Channel(sys.argv[1]), "linux-aarch64"))
except Exception as error:
    print(error, flush=True)
os._exit(0)
"""


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def stalled_install_elsewhere(machine):
    package = machine.publish("helm")
    machine.mirror.flowing.clear()
    argv = [sys.executable, "-c", INSTALL_HELM, machine.cache, package.file, package.sha256]
    process = await asyncio.create_subprocess_exec(
        *argv, env=os.environ | machine.env, stderr=subprocess.DEVNULL
    )
    await until(lambda: machine.mirror.requests)
    return process


async def test_installs_once_for_many_callers_and_reports_progress(machine):
    machine.publish("kube-apiserver")
    machine.publish("kube-controller-manager")
    toolbox = machine.toolbox()
    names = ["kube-apiserver", "kube-controller-manager"] * 5
    paths = await asyncio.gather(*map(toolbox.path, names))
    assert [path.name for path in paths] == names
    assert subprocess.check_output([paths[0]]) == b"packaged\n"
    assert await machine.toolbox().path("kube-apiserver") == paths[0]
    assert len(machine.mirror.requests) == 1
    assert [line.split()[0] for line in machine.said] == ["Installing", "Installed"]


@pytest.mark.parametrize("levels", [0, 3], ids=["the program", "the whole cache"])
async def test_installs_again_what_was_deleted(machine, levels):
    machine.publish("helm")
    toolbox = machine.toolbox()
    path = await toolbox.path("helm")
    remove([path, *path.parents][levels])
    assert (await toolbox.path("helm")).is_file()


async def test_a_bad_checksum_installs_nothing_and_a_later_try_recovers(machine):
    package = machine.publish("helm")
    machine.mirror.files[f"/conda/linux-64/{package.file}"] += b"\0"
    toolbox = machine.toolbox()
    with pytest.raises(TransientError, match=f"its checksum is .*, not {package.sha256}"):
        await toolbox.path("helm")
    assert machine.installed() == []
    machine.publish("helm")
    assert (await toolbox.path("helm")).is_file()


async def test_a_package_without_the_program_installs_nothing(machine):
    machine.publish("helm", {"bin/other": "x"})
    with pytest.raises(TransientError, match="lacks bin/helm"):
        await machine.toolbox().path("helm")
    assert machine.installed() == []


async def test_a_failed_download_names_the_fix_but_not_the_password(machine):
    channel = machine.env["SEALANE_CONDA_CHANNEL"].replace("//", "//me:hunter2@")
    with pytest.raises(TransientError, match=r"kubernetes-helm.*404.*SEALANE_CONDA") as failure:
        await machine.toolbox(SEALANE_CONDA_CHANNEL=channel).path("helm")
    assert "hunter2" not in failure.value.message


async def test_an_unusable_cache_names_the_fix(machine):
    machine.cache.touch()
    with pytest.raises(TransientError, match="SEALANE_CACHE_DIR"):
        await machine.toolbox().path("helm")


async def test_an_unknown_tool_is_refused_with_the_choices(machine):
    with pytest.raises(TerminalError, match="no tool 'heml': choose from etcd"):
        await machine.toolbox().path("heml")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
async def test_an_interrupted_install_leaves_nothing_in_the_way(machine, number):
    process = await stalled_install_elsewhere(machine)
    process.send_signal(number)
    await process.wait()
    assert machine.installed() == []
    if number == signal.SIGINT:
        assert list((machine.cache / ".staging").iterdir()) == []
    machine.mirror.flowing.set()
    assert subprocess.check_output([await machine.toolbox().path("helm")]) == b"packaged\n"
    assert list((machine.cache / ".staging").iterdir()) == []


async def test_waits_for_another_process_without_blocking_or_downloading(machine):
    process = await stalled_install_elsewhere(machine)
    ours = asyncio.create_task(machine.toolbox().path("helm"))
    await until(lambda: machine.said)
    assert machine.said[0].startswith("Waiting for another process")
    machine.mirror.flowing.set()
    assert (await ours).is_file()
    assert await process.wait() == 0
    assert len(machine.mirror.requests) == 1


async def test_one_caller_giving_up_does_not_end_the_install_of_another(machine):
    machine.publish("helm")
    machine.mirror.flowing.clear()
    toolbox = machine.toolbox()
    first, second = (asyncio.create_task(toolbox.path("helm")) for _ in range(2))
    await until(lambda: machine.mirror.requests)
    first.cancel()
    await asyncio.wait([first])
    machine.mirror.flowing.set()
    assert (await second).is_file()
    assert len(machine.mirror.requests) == 1


@pytest.mark.parametrize("intact", [True, False], ids=["intact", "altered"])
def test_other_platforms_are_checked_against_the_index(machine, intact):
    package, files = machine.publish("helm"), machine.mirror.files
    record = {"name": package.name, "version": package.version, "sha256": package.sha256}
    record |= {"build": "0", "build_number": 0, "subdir": "linux-aarch64"}
    index = {"packages": {package.file: record}}
    files["/conda/linux-aarch64/repodata.json"] = json.dumps(index).encode()
    body = files[f"/conda/linux-64/{package.file}"]
    files[f"/conda/linux-aarch64/{package.file}"] = body if intact else body + b"\0"
    argv = [sys.executable, "-c", FETCH_FOR_ARM, machine.env["SEALANE_CONDA_CHANNEL"]]
    said = subprocess.check_output(argv, cwd=machine.root, text=True)
    assert (machine.root / "files/bin/helm").exists() == intact, said
    assert ("checksum" in said) != intact
