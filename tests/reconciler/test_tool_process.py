"""The supervisor of child processes treats every tool alike. A shell script stands for the tool."""

import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from sealane.base.errors import TransientError
from sealane.reconciler.engine import RunControl
from sealane.reconciler.runs import tool_process
from sealane.reconciler.runs.orphans import Processes
from sealane.reconciler.runs.tool_process import Tool, run_tool

INTERRUPTED_TWICE = Tool("tool", signal.SIGINT, signal.SIGINT)
TERMINATED_THEN_KILLED = Tool("tool", signal.SIGTERM)
HANGS = "trap 'echo signalled' INT TERM; echo started; while :; do sleep 0.02; done"


@pytest.fixture(params=[INTERRUPTED_TWICE, TERMINATED_THEN_KILLED], ids=["int", "term"])
def tool(request, monkeypatch):
    monkeypatch.setattr(tool_process, "_OUTPUT_CHECK_SECONDS", 0.02)
    monkeypatch.setattr(tool_process, "_KILL_AFTER_SECONDS", 0.2)
    return request.param


def start(tool, script, control, folder, **options):
    env, log = {"PATH": os.defpath}, folder / "log"
    call = run_tool(tool, ["sh", "-c", script], control, env=env, cwd=folder, log=log, **options)
    return asyncio.create_task(call)


async def printed(folder, word):
    async with asyncio.timeout(30):
        while not ((log := folder / "log").exists() and word in log.read_text()):
            await asyncio.sleep(0.01)


async def describe(pid):
    return await Processes(None, {}, "").describe("run-1", pid)


async def test_a_process_that_cannot_be_recorded_never_runs(tool, tmp_path):
    async def refuse(pid):
        await asyncio.sleep(0.1)
        raise TransientError("not saved")

    with pytest.raises(TransientError, match="not saved"):
        await start(tool, "touch ran", RunControl(), tmp_path, record=refuse)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("stream", "expected"), [(True, "input\n"), (False, "")])
async def test_output_reaches_the_run_log_only_if_streamed(tool, tmp_path, stream, expected):
    lines = []
    control = RunControl(output=lines.append)
    done = await start(tool, "cat; exit 3", control, tmp_path, stdin=b"input\n", stream=stream)
    assert (done.description, done.output) == ("exited with status 3", "input\n")
    assert "".join(lines) == expected


async def test_what_the_tool_leaves_running_is_killed(tool, tmp_path):
    done = await start(tool, "sleep 600 & echo $!", RunControl("run-1"), tmp_path, record=describe)
    stat = Path(f"/proc/{done.output.strip()}/stat")
    assert done.process.end_time
    assert not stat.exists() or ") Z " in stat.read_text()


async def test_a_stop_lets_the_tool_end_by_itself(tool, tmp_path):
    control = RunControl()
    call = start(tool, HANGS.replace("echo signalled", "exit 7"), control, tmp_path)
    await printed(tmp_path, "started")
    control.stop.set()
    assert (await call).code == 7


async def test_a_tool_that_hangs_after_the_output_limit_can_be_aborted(tool, tmp_path, monkeypatch):
    monkeypatch.setattr(tool_process, "MAX_OUTPUT_BYTES", 1000)
    control, script = RunControl(), HANGS.replace("echo started", "printf '%1200s\\n' x")
    call = start(tool, script, control, tmp_path)
    await printed(tmp_path, "signalled")
    assert control.message == "tool printed more than 1000 bytes"
    assert not control.stop.is_set(), "a cancel schedules the abort only as it sets `stop`"
    control.stop.set()
    control.abort.set()
    assert (await call).description == "was ended by SIGKILL"


async def test_a_flood_of_output_ends_the_tool_and_the_run(tool, tmp_path, monkeypatch):
    monkeypatch.setattr(tool_process, "MAX_OUTPUT_BYTES", 1000)
    control, script = RunControl(), HANGS.replace("do sleep", "do printf '%500s' x >>events; sleep")
    done = await start(tool, script, control, tmp_path, other_outputs=[tmp_path / "events"])
    assert done.code == -signal.SIGKILL
    with pytest.raises(TransientError, match="stopped"):
        control.check()


@pytest.mark.slow
async def test_an_orphan_gets_the_stop_signal(tool, tmp_path):
    script = HANGS.replace("echo signalled", "echo signalled; exit")
    program = f"""
import asyncio, os, pathlib, signal
from sealane.reconciler.engine import RunControl
from sealane.reconciler.runs.tool_process import Tool, run_tool
here = pathlib.Path({str(tmp_path)!r})
tool, env = Tool("tool", signal.{tool.stop_signal.name}), dict(PATH=os.defpath)
argv = ["sh", "-c", {script!r}]
asyncio.run(run_tool(tool, argv, RunControl(), env=env, cwd=here, log=here / "log"))
"""
    operator = await asyncio.create_subprocess_exec(sys.executable, "-c", program)
    await printed(tmp_path, "started")
    operator.kill()
    await operator.wait()
    await printed(tmp_path, "signalled")
