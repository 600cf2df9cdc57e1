"""Reads the event log of a Pulumi operation: its errors, its counts and its outputs."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from sealane.api.model import Json
from sealane.base.redaction import MASK, Redactor

SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"
ROOT = "pulumi:pulumi:Stack"
PROVIDER = "pulumi:providers:"
_KEPT_MESSAGES = 8
_COLOURS = re.compile(r"<\{%.*?%\}>")
_GENERIC_ERROR = re.compile(r"(error: )?(update|preview|refresh|destroy) (failed|cancell?ed)")
_PAST_TENSE = {"create": "created", "update": "updated", "delete": "deleted", "replace": "replaced"}


@dataclass
class EventLog:
    started: bool = False
    """Pulumi's engine started, so it reached the backend, found the stack and took the lock."""
    complete: bool = False
    """The log has the final event. Pulumi silently drops events when the disk is full."""
    errors: list[str] = field(default_factory=list)
    printed: list[str] = field(default_factory=list)
    """The last lines that the program wrote to stderr."""
    changes: dict[str, int] = field(default_factory=dict)
    outputs: Json | None = field(default=None, repr=False)
    warns_of_pending: bool = False
    touched: bool = False
    """A step began on a resource other than the stack's root and its providers."""

    def summary(self, *, planned: bool = False) -> str:
        counts = [
            f"{count} to {op}" if planned else f"{count} {_PAST_TENSE.get(op, op)}"
            for op, count in sorted(self.changes.items())
            if op != "same" and count
        ]
        return ", ".join(counts) or (
            "no changes" if self.complete else "the changes were not logged"
        )

    def _read(self, event: Json) -> None:
        if "preludeEvent" in event:
            self.started = True
        elif "cancelEvent" in event:
            self.complete = True
        elif summary := event.get("summaryEvent"):
            self.changes = summary.get("resourceChanges") or {}
        elif begun := event.get("resourcePreEvent"):
            type = begun["metadata"].get("type", "")
            self.touched |= type != ROOT and not type.startswith(PROVIDER)
        elif done := event.get("resOutputsEvent"):
            step = done["metadata"]
            if step.get("type") == ROOT and step.get("op") != "refresh" and step.get("new"):
                self.outputs = step["new"].get("outputs") or {}
        elif diagnostic := event.get("diagnosticEvent"):
            self._diagnose(diagnostic)

    def _diagnose(self, diagnostic: Json) -> None:
        message = _COLOURS.sub("", diagnostic.get("message", "")).strip()
        severity, urn = diagnostic.get("severity"), diagnostic.get("urn") or ""
        self.warns_of_pending |= "pending operations from previous deployment" in message
        if severity == "info#err" and message:
            self.printed = [*self.printed, message][-_KEPT_MESSAGES:]
        elif severity == "error" and not _GENERIC_ERROR.fullmatch(message):
            resource = "" if ROOT in urn.split("::") else urn.rpartition("::")[2]
            if len(self.errors) < _KEPT_MESSAGES:
                self.errors.append(f"{resource}: {message}" if resource else message)


def read_event_log(path: Path) -> EventLog:
    """Read every complete line. The CLI may have been killed in the middle of one."""
    log = EventLog()
    if path.exists():
        with path.open("rb") as lines:
            for line in lines:
                try:
                    log._read(orjson.loads(line))
                except orjson.JSONDecodeError:
                    continue
    return log


def public_outputs(outputs: Json, redactor: Redactor) -> Json:
    """Mask an output entirely if any part of it is a secret known to Pulumi or to us."""
    return {
        name: MASK if _contains_secret(value) or redactor.reveals(value) else value
        for name, value in outputs.items()
    }


def _contains_secret(value: Any) -> bool:
    text = orjson.dumps(value).decode()
    return SECRET_SIGNATURE in text or MASK in text
