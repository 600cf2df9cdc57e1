"""Formats an object's audit trail."""

from datetime import datetime

from sealane.api.model import Json
from sealane.api.view import View
from sealane.cli.text import columns, one_line
from sealane.service.display import audit_of


def audit_lines(obj: Json, newest: int | None = None) -> list[str]:
    """Return a table of the trail, or of its `newest` entries, oldest first."""
    status = View(obj).status
    entries = audit_of(status)
    rows = [
        [_local(each.time), one_line(each.who), one_line(each.what)]
        for each in (entries[-newest:] if newest else entries)
    ]
    lines = columns([["WHEN", "WHO", "WHAT"], *rows]) if rows else []
    if more := len(entries) - len(rows) + status.get("auditState", {}).get("dropped", 0):
        lines.append(f"and {more} earlier")
    return lines


def _local(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
