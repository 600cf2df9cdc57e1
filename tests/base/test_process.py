"""Child processes are bounded in time and output, and never outlive their parent."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sealane.base.errors import TransientError
from sealane.base.process import TAIL_BYTES, ChildProcess, read_tail, run
from tests.support.waiting import until

ENV = {"PATH": os.environ["PATH"]}


def sh(script):
    return ["/bin/sh", "-c", script]


async def noted(file):
    return await until(lambda: read_tail(file).strip(), timeout=30)


async def ends(pid):
    def ended():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
        except (FileNotFoundError, ProcessLookupError):
            return True

    await until(ended, timeout=10)


async def test_a_program_that_someone_kills_is_an_outage_and_no_result():
    with pytest.raises(TransientError, match="sh was killed") as raised:
        await run(sh("kill -KILL $$"), env=ENV, timeout=30)
    assert raised.value.outage


async def test_a_run_gets_only_the_given_input_and_returns_its_output(tmp_path):
    script = 'cat; echo "$A ${HOME-unset} $PWD" >&2; exit 3'
    data = bytes(range(256)) * 4096
    done = await run(sh(script), env=ENV | {"A": "1"}, timeout=30, cwd=tmp_path, stdin=data)
    assert (done.code, done.stdout, done.stderr) == (3, data, f"1 unset {tmp_path}\n")


async def test_only_the_last_whole_lines_of_stderr_are_kept():
    done = await run(sh("seq 1000000 1100000 >&2; printf 'end\\n' >&2"), env=ENV, timeout=30)
    *numbers, last = done.stderr.split()
    assert TAIL_BYTES - 8 <= len(done.stderr) <= TAIL_BYTES
    assert ({len(number) for number in numbers}, last) == ({7}, "end")


async def test_endless_output_is_refused():
    with pytest.raises(TransientError, match="yes printed more than 1000 bytes"):
        await run(["yes"], env=ENV, timeout=30, max_stdout=1000)


async def test_a_timeout_ends_a_program_that_floods_stderr():
    with pytest.raises(TransientError, match=r"sh did not finish within 0\.1s"):
        await run(sh("yes >&2"), env=ENV, timeout=0.1)


async def test_a_cancellation_kills_grandchildren_too(tmp_path):
    script = "sleep 60 & echo $! > pid; wait"
    task = asyncio.create_task(run(sh(script), env=ENV, timeout=60, cwd=tmp_path))
    pid = await noted(tmp_path / "pid")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await ends(pid)


async def test_a_cancellation_during_start_kills_grandchildren_too(tmp_path):
    script = "sleep 600 & echo $! > pid.new; mv pid.new pid; wait"
    task = asyncio.create_task(run(sh(script), env=ENV, timeout=600, cwd=tmp_path))
    for _ in range(2):
        await asyncio.sleep(0)
    subprocess.run(["sh", "-c", "until [ -e pid ]; do sleep 0.01; done"], cwd=tmp_path, timeout=30)
    task.cancel()
    await asyncio.wait([task], timeout=30)
    assert task.cancelled()
    await ends(await noted(tmp_path / "pid"))


@pytest.mark.parametrize("argv", [["/no/such/program"], ["true", "a\0b"]])
async def test_a_program_that_cannot_start_is_named(argv):
    with pytest.raises(TransientError, match=f"cannot start {Path(argv[0]).name}"):
        await run(argv, env=ENV, timeout=30)


async def test_a_paused_child_starts_on_release_under_the_id_it_had(tmp_path):
    log = tmp_path / "log"
    child = await ChildProcess.start(sh("echo $$; cat"), env=ENV, log=log, paused=True)
    await asyncio.sleep(0.1)
    assert (child.code, log.read_text()) == (None, "")
    child.release(b"first\nsecond")
    assert await child.wait() == 0
    assert log.read_text() == f"{child.pid}\nfirst\nsecond"
    assert log.stat().st_mode & 0o077 == 0


async def test_a_child_that_will_not_stop_is_killed(tmp_path):
    log = tmp_path / "log"
    child = await ChildProcess.start(sh("trap '' TERM; echo up; exec sleep 60"), env=ENV, log=log)
    await noted(log)
    assert await child.stop(grace=0.05) == -signal.SIGKILL


PARENT = """
import asyncio, os, pathlib
from sealane.base.process import ChildProcess

async def main():
    options = {"env": os.environ, "log": pathlib.Path("children.log")}
    running = await ChildProcess.start(["sleep", "60"], **options)
    paused = await ChildProcess.start(["touch", "ran"], paused=True, **options)
    print(running.pid, paused.pid, flush=True)
    await asyncio.sleep(60)

asyncio.run(main())
"""


async def test_children_end_with_a_killed_parent_and_a_paused_one_never_runs(tmp_path):
    log = tmp_path / "log"
    parent = await ChildProcess.start(
        [sys.executable, "-uc", PARENT], env=ENV, log=log, cwd=tmp_path
    )
    await until(lambda: read_tail(log).endswith("\n"))
    parent.signal(signal.SIGKILL)
    await parent.wait()
    for pid in log.read_text().split():
        await ends(int(pid))
    assert not (tmp_path / "ran").exists()


def test_the_tail_of_a_log_has_no_half_line(tmp_path):
    assert read_tail(tmp_path / "log") == ""
    (tmp_path / "log").write_text("token=hunter22\nlast\n")
    assert read_tail(tmp_path / "log", 10) == "last\n"
