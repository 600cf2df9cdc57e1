"""What was found for each object, and its lines on a terminal."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click

from sealane.api.model import Json
from sealane.api.plan import Changes, DriftReport, Plan, PlannedField
from sealane.api.view import View
from sealane.base.key import Key, key_of
from sealane.base.text import count
from sealane.cli.text import one_line, printable, short_revision

_MARKS = {
    "Create": ("+", "create"),
    "Update": ("~", "update"),
    "MayReplace": ("!", "may replace"),
    "Replace": ("!", "replace"),
    "Delete": ("-", "delete"),
}
_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "magenta", "?": "red", "#": "cyan"}
_ERROR_LINES = 30

Line = tuple[str, int, str]
"""A mark, a depth, and text that is safe to print."""


@dataclass(frozen=True)
class Report:
    key: Key
    plan: Changes | None = None
    drift: DriftReport | None = None
    error: str = ""
    remark: str = ""
    new: bool = False
    """The object is not on the hub yet."""

    @property
    def differs(self) -> bool:
        return self.new or any(each and each.changes for each in (self.plan, self.drift))

    @property
    def verdict(self) -> str:
        """Made only of counts and words of ours, unless status was written by someone else."""
        plan = self.plan
        words = ["new"] if self.new else []
        words += [plan.summary] if plan else ["could not be planned"] if self.error else []
        if isinstance(plan, Plan) and plan.waiting:
            destroys = " to destroy it" if plan.action == "Destroy" else ""
            words.append(f"plan {plan.id}{destroys} waits for approval")
        if isinstance(plan, Plan) and plan.revision:
            words.append(f"at {short_revision(plan.revision)}")
        words += ["drifted"] if self.drift else []
        return one_line("; ".join(words) or "no plan waits", 300)

    def as_json(self) -> Json:
        parts: Json = {
            "plan": self.plan and {"changes": [], **self.plan.dump()},
            "drift": self.drift and self.drift.dump(),
            "error": self.error,
            "remark": self.remark,
        }
        facts = {**self.key._asdict(), "differs": self.differs, "new": self.new}
        return facts | {name: value for name, value in parts.items() if value}


def report_of(obj: Json, plan: Plan | None, error: str = "") -> Report:
    """Of a live deployable, with the drift that its status tells of."""
    condition, found = (
        View(obj).condition("Drifted") or {},
        (obj.get("status") or {}).get("drift") or {},
    )
    drifted = condition.get("status") == "True" and found.get("changes")
    unknown = condition.get("status") == "Unknown"
    return Report(
        key_of(obj),
        None if plan and plan.error else plan,
        DriftReport.model_validate(found) if drifted else None,
        plan.error if plan else error,
        f"drift is unknown: {condition.get('message', '')}" if unknown else "",
    )


def tally(reports: Sequence[Report]) -> str:
    differing, failed = sum(r.differs for r in reports), sum(bool(r.error) for r in reports)
    words = f"differences in {differing} of" if differing else "no differences in"
    if failed and not differing:
        return f"{failed} of {count(len(reports), 'object')} could not be planned"
    trouble = f"; {failed} could not be planned" if failed else ""
    return f"{words} {count(len(reports), 'object')}{trouble}"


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
    several = len({report.key.namespace for report in reports}) > 1
    for report in reports:
        name = one_line(f"{report.key} in {report.key.namespace}" if several else str(report.key))
        lines = [f"{click.style(name, bold=True)}: {report.verdict}"]
        for mark, depth, text in lines_of(report):
            lines.append("    " * depth + "  " + click.style(f"{mark} {text}", _COLOURS.get(mark)))
        click.echo("\n".join(lines), color=colour)


def _changes(changes: Changes) -> Iterator[Line]:
    for change in changes.changes:
        mark, verb = _MARKS[change.action]
        yield mark, 0, f"{verb} {one_line(change.resource, 400)}"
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
