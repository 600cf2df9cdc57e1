"""python -m chaos.launcher FILE operator ...: `sealane`, with a wall clock that is off by FILE."""

import sys
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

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


if __name__ == "__main__":
    vars(operator)["Operator"] = partial(Operator, clock=SteppedClock(Path(sys.argv.pop(1))))
    main()
