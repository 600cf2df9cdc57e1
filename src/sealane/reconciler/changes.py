"""The changes that an engine plans. They hold secrets, and `to_status` masks them."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from sealane.api.model import Json
from sealane.api.plan import DESTRUCTIVE, ChangeAction, Changes, PlannedChange, PlannedField
from sealane.base.redaction import MASK, Redactor, shorten

MAX_CHANGES, MAX_FIELDS, MAX_VALUE, MAX_BYTES = 200, 20, 300, 96 * 1024
_LABELS = {
    "Delete": "to delete",
    "Replace": "to replace",
    "MayReplace": "that may be replaced",
    "Move": "to leave behind",
    "Update": "to update",
    "Create": "to create",
}
_PLAIN_KEY = re.compile(r"[A-Za-z_][-\w]*")


class Missing(Enum):
    ABSENT = "absent"
    UNKNOWN = "[unknown]"
    """Known only once it is applied, or different each time."""


ABSENT, UNKNOWN = Missing.ABSENT, Missing.UNKNOWN


@dataclass(frozen=True, repr=False)
class FieldChange:
    path: str
    before: Any = ABSENT
    after: Any = ABSENT
    secret: bool = False
    """Show neither value. Secrets that the redactor knows are masked in any case."""
    manager: str = ""


@dataclass(frozen=True, repr=False)
class Change:
    """A change to one resource. All of it goes into the plan's id, so it must be deterministic."""

    action: ChangeAction
    resource: str
    fields: Sequence[FieldChange] = ()
    unshown: Any = None
    """Anything else that an approval must cover, as JSON. It is hashed, and never shown."""
    holds_data: bool = True
    """Deleting or replacing the resource can lose data that git cannot bring back."""
    postponed: bool = False
    """A run that nobody has approved leaves this change out, and does the rest."""
    unasked: bool = False
    """It undoes someone's setting that the spec does not mention, so a guard counts it too."""

    def as_json(self) -> list[Any]:
        fields = [[f.path, _text(f.before), _text(f.after)] for f in self.fields]
        return [self.resource, self.action, sorted(fields, key=str), self.unshown]


@dataclass(frozen=True, repr=False)
class CheckedPlan:
    """The plan that a run was let through with. The run must destroy nothing beyond it."""

    changes: Sequence[Change]
    approved: bool
    """A person approved it. If not, it needed no approval."""


def differences(
    before: Any, after: Any, path: str = "", *, secret: bool = False
) -> list[FieldChange]:
    """Compare two JSON values, leaf by leaf."""
    return [FieldChange(*each, secret=secret) for each in _differences(before, after, path)]


def _differences(before: Any, after: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    sides = [side for side in (before, after) if side is not ABSENT]
    if any(sides) and all(isinstance(side, dict) for side in sides):
        old: Json = {} if before is ABSENT else before
        new: Json = {} if after is ABSENT else after
        for key in sorted({*old, *new}):
            step = f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{json.dumps(key)}]"
            where = (path + step).removeprefix(".")
            yield from _differences(old.get(key, ABSENT), new.get(key, ABSENT), where)
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, (one, other) in enumerate(zip(before, after, strict=True)):
            yield from _differences(one, other, f"{path}[{index}]")
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield path, before, after


def is_destructive(changes: Sequence[Change]) -> bool:
    return any(change.action in DESTRUCTIVE for change in changes)


def to_status(changes: Sequence[Change], redactor: Redactor) -> Changes:
    """Mask, sort and shorten changes so that they fit in status."""
    counts, order = Counter[str](change.action for change in changes), list(_LABELS)
    summary = ", ".join(
        f"{counts[action]} {label}" for action, label in _LABELS.items() if counts[action]
    )
    shown, room = list[PlannedChange](), MAX_BYTES
    for change in sorted(changes, key=lambda c: (order.index(c.action), c.resource))[:MAX_CHANGES]:
        # Names come before details, so that a long plan still lists what it touches.
        detailed = change.fields[:MAX_FIELDS] if room > MAX_BYTES // 2 else ()
        planned = PlannedChange(
            action=change.action,
            resource=shorten(redactor.redact(change.resource), 200),
            fields=[_field(each, redactor) for each in detailed],
            more_fields=len(change.fields) - len(detailed),
        )
        if len(json.dumps(planned.dump())) > MAX_BYTES // 2:
            planned.fields, planned.more_fields = [], len(change.fields)
        if (room := room - len(json.dumps(planned.dump()))) < 0:
            break
        shown.append(planned)
    more = len(changes) - len(shown)
    return Changes(summary=summary or "no changes", changes=shown, more_changes=more)


def _field(field: FieldChange, redactor: Redactor) -> PlannedField:
    texts = [_text(field.before), _text(field.after)]
    # If either side is a secret, so is the other: it is the same secret, before it was rotated.
    secret = field.secret or any(text and redactor.redact(text) != text for text in texts)
    before, after = (text and (MASK if secret else shorten(text, MAX_VALUE)) for text in texts)
    path, manager = (shorten(redactor.redact(text), 200) for text in (field.path, field.manager))
    return PlannedField(path=path, before=before, after=after, manager=manager)


def _text(value: Any) -> str | None:
    if isinstance(value, Missing):
        return None if value is ABSENT else value.value
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=_text)
