"""Puts text on the terminal as text, whoever wrote it."""

import contextlib
import re
import sys
from collections.abc import Hashable, Iterable, Sequence

# Control codes, and the invisible characters that can reorder or disguise a line.
UNSAFE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\xa0\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]"
)


def printable(text: str) -> str:
    """With line feeds kept, and every other control character spelt out."""
    text = text.replace("\r\n", "\n").replace("\t", "  ")
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int | None = None) -> str:
    line = re.sub(r"\n[ \n]*", " ", printable(text).strip())
    return line if limit is None or len(line) <= limit else f"{line[: limit - 3]}..."


def note(text: str) -> None:
    """A remark on stderr. A reader that has gone away is no reason to stop working."""
    with contextlib.suppress(OSError):
        print(one_line(text), file=sys.stderr, flush=True)


def complain(message: str, details: Iterable[str] = ()) -> None:
    """Later lines of a detail are indented, so that none can pass for a line of ours."""
    with contextlib.suppress(OSError):
        for detail in details:
            print(re.sub(r"\n+", "\n    ", printable(detail).strip()), file=sys.stderr)
    note(f"error: {message}")


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines, as kubectl prints them."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def short_revision(revision: str) -> str:
    return re.sub(r"(sha\d+:)?\b([0-9a-f]{8})[0-9a-f]{32,}$", r"\2", revision)


class ProgressPrinter:
    """Notes how each of several things stands, whenever that is news."""

    def __init__(self) -> None:
        self._said: dict[Hashable, str] = {}

    def tell(self, subject: Hashable, line: str) -> None:
        if self._said.get(subject) != line:
            self._said[subject] = line
            note(line)
