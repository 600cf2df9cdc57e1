"""Puts text on the terminal as text, whoever wrote it."""

import contextlib
import difflib
import re
import sys
from collections.abc import Iterable, Sequence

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


def suggest(word: str, names: Iterable[str]) -> str:
    """`; did you mean X?`, or nothing."""
    spellings = {name.lower(): name for name in names}
    near = difflib.get_close_matches(word[:100].lower(), spellings, n=1)
    return f"; did you mean {spellings[near[0]]}?" if near else ""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned lines, as kubectl prints them."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def short_revision(revision: str) -> str:
    return re.sub(r"(sha\d+:)?\b([0-9a-f]{8})[0-9a-f]{32,}$", r"\2", revision)
