"""Adds what is new to the snapshot of the public surface: `python -m tests.promises.record`."""

import sys

from tests.promises.offered import PARTS
from tests.promises.snapshot import record

if __name__ == "__main__":
    if found := [each for path, part in PARTS.items() for each in record(path, part())]:
        sys.exit("\n".join(["These break a promise; see docs/compatibility.md:", *found]))
