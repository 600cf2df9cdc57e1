"""Runs each bomb in a fork whose memory and CPU time are capped, and prints its error.

Forks share the imports, so a bomb costs only its own work, and one that goes off spoils no other.
"""

import asyncio
import json
import os
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from sealane.base.errors import SealaneError
from tests.limits.bombs import BOMBS

MEMORY = 768 * 2**20
SECONDS = 20


def _said(bomb, folder):
    try:
        said = bomb(folder)
        return str(asyncio.run(said) if asyncio.iscoroutine(said) else said)
    except SealaneError as error:
        return error.message


def _capped(name):
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "answer")
        if not (child := os.fork()):
            try:
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
                resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
                signal.alarm(6 * SECONDS)  # For one that waits, and so uses no CPU.
                answer.write_text(_said(BOMBS[name].run, Path(scratch))[:2000])
            except BaseException:
                traceback.print_exc(-3, chain=False)
            finally:
                os._exit(0)
        _, status, used = os.wait4(child, 0)
        cost = f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss >> 10} MiB"
        print(f"{name}: status {status}, {cost}", file=sys.stderr)
        return answer.read_text() if answer.exists() else None


if __name__ == "__main__":
    print(json.dumps({name: _capped(name) for name in sys.argv[1:] or BOMBS}, indent=1))
