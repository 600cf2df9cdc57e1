"""Formats diff reports as lines of text."""

import os
from collections.abc import Iterator, Sequence

import click

from sealane.api.plan import Changes, Plan, PlannedField
from sealane.base.text import count
from sealane.cli.text import one_line, printable, short_revision
from sealane.service.diff import Report

_SYMBOLS = {
    "Create": ("+", "create"),
    "Update": ("~", "update"),
    "MayReplace": ("!", "may replace"),
    "Replace": ("!", "replace"),
    "Delete": ("-", "delete"),
}
_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "magenta", "?": "red", "#": "cyan"}
_ERROR_LINES = 30

Line = tuple[str, int, str]
"""A symbol, an indent depth, and text that is safe to print."""


def headline(report: Report) -> str:
    """Summarize a report in one line. It is escaped, since anyone may have written the status."""
    plan = report.plan
    parts = ["new"] if report.new else []
    parts += [plan.summary] if plan else ["could not be planned"] if report.error else []
    if isinstance(plan, Plan) and plan.waiting:
        destroys = " to destroy it" if plan.action == "Destroy" else ""
        parts.append(f"plan {plan.id}{destroys} waits for approval")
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


def lines_of(report: Report) -> Iterator[Line]:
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
        lines = [f"{click.style(name, bold=True)}: {headline(report)}"]
        for symbol, depth, text in lines_of(report):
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
