"""Adds what is new to the snapshot of the public surface: `python -m tests.promises.record`."""

import sys

from tests.promises.offered import PARTS
from tests.promises.snapshot import ADVICE, CHANGELOG, announced, record

if __name__ == "__main__":
    allowed = announced(CHANGELOG.read_text())
    if found := [each for path, part in PARTS.items() for each in record(path, part(), allowed)]:
        sys.exit("\n".join([*found, ADVICE]))
