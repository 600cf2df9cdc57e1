"""Formats diff reports, for a terminal or as a pull request comment."""

import os
import re
from collections.abc import Iterator, Sequence

import click

from sealane.api.plan import GUARD_REASONS, Changes, Plan, PlannedField
from sealane.base.text import count
from sealane.cli.text import one_line, printable, short_revision
from sealane.service.diff import Report

_SYMBOLS = {
    "Create": ("+", "create"),
    "Update": ("~", "update"),
    "MayReplace": ("!", "may replace"),
    "Replace": ("!", "replace"),
    "Delete": ("-", "delete"),
    "Move": ("!", "leave behind"),
}
_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "magenta", "?": "red", "#": "cyan"}
_ERROR_LINES = 30

Line = tuple[str, int, str]
"""A symbol, an indent depth, and text that is safe to print."""
MAX_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment."""
_MIN_SECTION_BYTES = 1000
_FOOTER_BYTES = 200


def _headline(report: Report) -> str:
    """Summarize a report in one line. It is escaped, since anyone may have written the status."""
    plan = report.plan
    parts = ["new"] if report.new else []
    parts += [plan.summary] if plan else ["could not be planned"] if report.error else []
    if isinstance(plan, Plan) and plan.waiting:
        destroys = " to destroy it" if plan.action == "Destroy" else ""
        if plan.left_behind:
            destroys = f" to destroy the earlier target {plan.left_behind}"
        parts.append(f"plan {plan.id}{destroys} waits for approval")
        parts += [GUARD_REASONS[plan.guard]] if plan.guard else []
    if isinstance(plan, Plan) and plan.revision:
        parts.append(f"at {short_revision(plan.revision)}")
    parts += ["drifted"] if report.drift else []
    return one_line("; ".join(parts) or "no plan waits", 300)


def totals(reports: Sequence[Report]) -> str:
    differing, failed = sum(r.differs for r in reports), sum(bool(r.error) for r in reports)
    start = f"differences in {differing} of" if differing else "no differences in"
    if failed and not differing:
        return f"{failed} of {count(len(reports), 'object')} could not be planned"
    failures = f"; {failed} could not be planned" if failed else ""
    return f"{start} {count(len(reports), 'object')}{failures}"


def _lines(report: Report) -> Iterator[Line]:
    for text in printable(report.error).strip().splitlines()[:_ERROR_LINES]:
        yield "?", 0, one_line(text, 1000)
    if report.remark:
        yield "#", 0, one_line(report.remark, 1000)
    if report.plan:
        yield from _changes(report.plan)
    if report.drift:
        yield "#", 0, one_line(f"drift, and what would put it back: {report.drift.summary}", 300)
        yield from _changes(report.drift)


def print_text(reports: Sequence[Report]) -> None:
    colour = False if os.environ.get("NO_COLOR") else None
    show_namespace = len({report.key.namespace for report in reports}) > 1
    for report in reports:
        name = one_line(
            f"{report.key} in {report.key.namespace}" if show_namespace else str(report.key)
        )
        lines = [f"{click.style(name, bold=True)}: {_headline(report)}"]
        for symbol, depth, text in _lines(report):
            lines.append(
                "    " * depth + "  " + click.style(f"{symbol} {text}", _COLOURS.get(symbol))
            )
        click.echo("\n".join(lines), color=colour)


def _changes(changes: Changes) -> Iterator[Line]:
    for change in changes.changes:
        symbol, verb = _SYMBOLS[change.action]
        yield symbol, 0, f"{verb} {one_line(change.resource, 400)}"
        for field in change.fields:
            yield from _field(field)
        if change.more_fields:
            yield "#", 1, f"and {count(change.more_fields, 'more field')}"
    if changes.more_changes:
        yield "#", 0, f"and {count(changes.more_changes, 'more change')}"


def _field(field: PlannedField) -> Iterator[Line]:
    path = one_line(field.path, 300)
    by = f" (set by {one_line(field.manager, 200)})" if field.manager else ""
    if field.before is not None:
        yield "-", 1, f"{path}: {one_line(field.before, 400)}{by}"
    if field.after is not None:
        yield "+", 1, f"{path}: {one_line(field.after, 400)}"
    if field.before is None and field.after is None:
        yield "~", 1, f"{path}{by}"


def markdown(reports: Sequence[Report]) -> str:
    """Format a pull request comment, in which untrusted text appears only inside code.

    Failures come first, and each section is limited, so that one object cannot fill the comment.
    """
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
    head, kept = f"#### `{name}`", [f"# {_headline(report)}"]
    lines = [f"{symbol} {'    ' * depth}{text}" for symbol, depth, text in _lines(report)]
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
