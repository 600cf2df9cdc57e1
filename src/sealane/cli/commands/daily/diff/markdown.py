"""Formats diff reports as a pull request comment. Untrusted text appears only inside code."""

import re
from collections.abc import Sequence

from sealane.base.text import count
from sealane.cli.commands.daily.diff.report import headline, lines_of, totals
from sealane.service.diff import Report

MAX_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment."""
_MIN_SECTION_BYTES = 1000
_FOOTER_BYTES = 200


def markdown(reports: Sequence[Report]) -> str:
    """List failures first, and limit each section, so that one object cannot fill the comment."""
    notable = [each for each in reports if each.error or each.differs or each.remark]
    notable.sort(key=lambda each: not each.error)
    parts = [f"### Sealane: {totals(reports)}"]
    budget = MAX_BYTES - _FOOTER_BYTES - _size(parts[0])
    for remaining, report in zip(range(len(notable), 0, -1), notable, strict=True):
        section = _section(report, max(budget // remaining, _MIN_SECTION_BYTES))
        budget -= _size(section) + 1
        if budget < 0:
            parts.append(f"Left out for length: {count(remaining, 'more object')}.")
            break
        parts.append(section)
    return "\n\n".join(parts)


def _section(report: Report, max_bytes: int) -> str:
    name = re.sub(r"[^-./A-Za-z0-9]", "?", f"{report.key.namespace}/{report.key}")[:400]
    head, kept = f"#### `{name}`", [f"# {headline(report)}"]
    lines = [f"{symbol} {'    ' * depth}{text}" for symbol, depth, text in lines_of(report)]
    budget = max_bytes - _size(head) - _size(kept[0]) - 100
    for index, line in enumerate(lines):
        budget -= _size(line)
        if budget < 0:
            kept.append(f"# and {count(len(lines) - index, 'more line')}")
            break
        kept.append(line)
    # Every line starts with a diff symbol, so none can close the fence. Runs of three backticks
    # are broken up too, for parsers that would accept them in mid-line.
    body = re.sub("(?<=``)`", "'", "\n".join(kept))
    return f"{head}\n\n```diff\n{body}\n```"


def _size(line: str) -> int:
    return len(line.encode(errors="backslashreplace")) + 1
