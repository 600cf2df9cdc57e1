"""python -m chaos.launcher OFFSET WRITES operator ...: `sealane`, instrumented for a run.

Its wall clock is off by the seconds in the file OFFSET. It appends each write that it sends to an
API server to the file WRITES.
"""

import os
import sys
import time
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from sealane.base.clock import Clock
from sealane.cli.commands.setup import operator
from sealane.cli.main import main
from sealane.operator.main import Operator


class SteppedClock(Clock):
    """As when NTP steps the machine's, `monotonic` is left alone."""

    def __init__(self, offset: Path) -> None:
        self._offset = offset

    def now(self) -> datetime:
        return super().now() + timedelta(seconds=float(self._offset.read_bytes()))


def record_writes(file: str) -> None:
    """A write is recorded as it is sent, and one of the Lease only once it has succeeded."""
    descriptor = os.open(file, os.O_WRONLY | os.O_APPEND)
    send = aiohttp.ClientSession._request

    async def recording(session: Any, method: str, url: Any, **options: Any) -> Any:
        target = URL(url)
        is_write = method != "GET" and target.path.startswith("/api")
        if not is_write or "dryRun" in target.query:
            return await send(session, method, url, **options)
        line = f"{time.time():.3f} {os.getpid()} {method} {target.raw_path}\n".encode()
        if "/leases" not in target.path:
            os.write(descriptor, line)
            return await send(session, method, url, **options)
        response = await send(session, method, url, **options)
        if response.ok:
            os.write(descriptor, line)
        return response

    aiohttp.ClientSession._request = recording  # type: ignore[assignment,method-assign]


if __name__ == "__main__":
    vars(operator)["Operator"] = partial(Operator, clock=SteppedClock(Path(sys.argv.pop(1))))
    record_writes(sys.argv.pop(1))
    main()
