"""A comment for a pull request. What objects say stays inside code, where it can do nothing."""

import re
from collections.abc import Sequence

from sealane.base.text import count
from sealane.cli.commands.daily.diff.report import Report, lines_of, tally

MAX_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment."""
_LEAST_SHARE = 1000
_FOOTER = 200


def markdown(reports: Sequence[Report]) -> str:
    """Failures come first, and each object gets a share, so that one cannot crowd out the rest."""
    notable = [each for each in reports if each.error or each.differs or each.remark]
    notable.sort(key=lambda each: not each.error)
    parts = [f"### Sealane: {tally(reports)}"]
    room = MAX_BYTES - _FOOTER - _size(parts[0])
    for left, report in zip(range(len(notable), 0, -1), notable, strict=True):
        section = _section(report, max(room // left, _LEAST_SHARE))
        room -= _size(section) + 1
        if room < 0:
            parts.append(f"Left out for length: {count(left, 'more object')}.")
            break
        parts.append(section)
    return "\n\n".join(parts)


def _section(report: Report, share: int) -> str:
    name = re.sub(r"[^-./A-Za-z0-9]", "?", f"{report.key.namespace}/{report.key}")[:400]
    head, kept = f"#### `{name}`", [f"# {report.verdict}"]
    lines = [f"{mark} {'    ' * depth}{text}" for mark, depth, text in lines_of(report)]
    room = share - _size(head) - _size(kept[0]) - 100
    for index, line in enumerate(lines):
        room -= _size(line)
        if room < 0:
            kept.append(f"# and {count(len(lines) - index, 'more line')}")
            break
        kept.append(line)
    # Every line starts with a mark of ours, so none can close the fence. Nor is there a run of
    # three backticks for a careless parser to find.
    body = re.sub("(?<=``)`", "'", "\n".join(kept))
    return f"{head}\n\n```diff\n{body}\n```"


def _size(line: str) -> int:
    return len(line.encode(errors="backslashreplace")) + 1
