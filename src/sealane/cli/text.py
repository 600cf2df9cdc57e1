"""Prints untrusted text safely, so that it cannot control the terminal."""

import contextlib
import re
import sys
from collections.abc import Iterable, Sequence

# Control codes, and the invisible characters that can reorder or disguise a line.
UNSAFE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\xa0\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]"
)


def printable(text: str) -> str:
    """Escape every control character except the line feed."""
    text = text.replace("\r\n", "\n").replace("\t", "  ")
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int | None = None) -> str:
    line = re.sub(r"\n[ \n]*", " ", printable(text).strip())
    return line if limit is None or len(line) <= limit else f"{line[: limit - 3]}..."


def note(text: str) -> None:
    """Print a line on stderr. A closed pipe is ignored, so that the command still finishes."""
    with contextlib.suppress(OSError):
        print(one_line(text), file=sys.stderr, flush=True)


def print_error(message: str, details: Iterable[str] = ()) -> None:
    """Print the details, then the error. Later lines are indented, so none can pass for ours."""
    with contextlib.suppress(OSError):
        for detail in details:
            print(re.sub(r"\n+", "\n    ", printable(detail).strip()), file=sys.stderr)
    note(f"error: {message}")


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align the rows in columns, as kubectl does."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def short_revision(revision: str) -> str:
    return re.sub(r"(sha\d+:)?\b([0-9a-f]{8})[0-9a-f]{32,}$", r"\2", revision)
