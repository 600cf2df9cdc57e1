"""Records in status the actions that users have taken on an object. See `api/audit.py`."""

from collections import Counter
from datetime import UTC, datetime

from sealane.api import audit
from sealane.api.audit import AuditAction, AuditedStatus, AuditEntry, AuditState, Signature
from sealane.api.model import Json
from sealane.base.clock import timestamp
from sealane.base.redaction import shorten

MAX_ENTRIES, MAX_TEXT = 50, 256
_MAX_VALUE = 1024


def record(status: AuditedStatus, obj: Json, now: str) -> None:
    """Add what has been done to `obj` since `status` was saved. It replaces, and never mutates."""
    trail = _Trail(status, obj, now)
    trail.replay()
    status.audit, status.audit_state = trail.entries, trail.state if trail.state.dump() else None


def latest(status: AuditedStatus, action: AuditAction) -> list[AuditEntry]:
    """Return the newest entry for the action, if there is one."""
    return [each for each in status.audit if each.action == action][:1]


class _Trail:
    def __init__(self, status: AuditedStatus, obj: Json, now: str) -> None:
        self._obj, self._now, self._controls = obj, now, audit.controls_of(obj["kind"])
        self.entries = list(status.audit)
        self.state = (status.audit_state or AuditState()).model_copy(deep=True)
        self._writes: set[object] = set()
        """The writes that the new entries account for."""

    def replay(self) -> None:
        """Apply the signed actions in order. What the object has beyond them is unattributed."""
        obj, state = self._obj, self.state
        lines = (line.split("\t") for line in audit.unrecorded(obj, state.signatures))
        signed = [Signature(*parts) for parts in lines if len(parts) == len(Signature._fields)]
        creation = next((each for each in signed if each.field == audit.CREATED), None)
        if obj["kind"] == "Rollout" and not state.generation:
            self._start(creation)
        for each in signed:
            if each.field in self._controls:
                self._apply(each)
        for field in self._controls:
            self._change(field, audit.value_of(obj, field), None)
        state.signatures = audit.signatures_of(obj)
        if obj["kind"] == "Rollout":
            self._writes.discard(creation and creation.time)
            self._count_other_edits()

    def _start(self, creation: Signature | None) -> None:
        metadata, spec = self._obj["metadata"], self._obj["spec"]
        automatic = spec.get("trigger") == "AUTO"
        self.state.generation, self.state.numbered = 1, automatic
        entry = AuditEntry(
            action="Started", time=metadata["creationTimestamp"], automatic=automatic
        )
        entry.user = shorten(creation.user, MAX_TEXT) if creation else ""
        self.entries.insert(0, entry)
        if automatic and metadata["generation"] == 1 and spec.get("paused"):
            self.entries.insert(0, entry.model_copy(update={"action": "Paused"}))
            self.state.values["paused"] = "true"

    def _apply(self, signed: Signature) -> None:
        """A signed write changed its field. If we have that value, someone else undid it first."""
        field, value, form = signed.field, signed.value, self._controls[signed.field].form
        old = self.state.values.get(field, "")
        if form == "list":
            added = _items(value)
            kept = [item for item in _items(old) if item not in added]
            self._change(field, ",".join(kept), None)
            value = ",".join([*kept, *added])
        elif old == value[:_MAX_VALUE]:
            self._change(field, "" if value else "true" if form == "flag" else "?", None)
        self._change(field, value, signed)

    def _change(self, field: str, value: str, signed: Signature | None) -> None:
        control, old = self._controls[field], self.state.values.pop(field, "")
        value = value if control.form == "list" else value[:_MAX_VALUE]
        if value:
            self.state.values[field] = value
        if value == old:
            return
        self._writes.add(signed.time if signed else len(self._writes))
        if control.form == "list":
            before, after = _items(old), _items(value)
            if removed := [item for item in before if item not in after]:
                self._add("Withdrawn", f"{field} {', '.join(removed)}", signed)
            if added := [item for item in after if item not in before]:
                self._add(control.sets, ", ".join(added), signed)
        elif value:
            shown = control.form == "text" and control.sets != "Synced"
            self._add(control.sets, value if shown else "", signed)
        elif control.clears:
            self._add(control.clears, field if control.clears == "Withdrawn" else "", signed)

    def _count_other_edits(self) -> None:
        """Unsigned writes that undo each other before we look show only in the generation."""
        state, generation = self.state, self._obj["metadata"]["generation"]
        numbered = bool(self._obj["spec"].get("number"))
        others = generation - state.generation - len(self._writes) - (numbered > state.numbered)
        if others > 0:
            self._add("Edited", "once" if others == 1 else f"{others} times", None)
        state.generation, state.numbered = generation, numbered

    def _add(self, action: AuditAction, detail: str, signed: Signature | None) -> None:
        entry = AuditEntry(action=action, time=self._now, detail=shorten(detail, MAX_TEXT))
        if signed:
            entry.user, entry.time = shorten(signed.user, MAX_TEXT), self._time_of(signed)
        self.entries.insert(0, entry)
        if len(self.entries) > MAX_ENTRIES:
            # Drop from the commonest action, so that many syncs cannot push out an approval.
            [(commonest, _)] = Counter(each.action for each in self.entries).most_common(1)
            del self.entries[max(n for n, e in enumerate(self.entries) if e.action == commonest)]
            self.state.dropped += 1

    def _time_of(self, signed: Signature) -> str:
        """No policy can check a client's clock, so keep its time within what is possible."""
        try:
            claimed = timestamp(datetime.fromisoformat(signed.time).astimezone(UTC))
        except (ValueError, OverflowError):
            return self._now
        earlier = (each.time for each in self.entries if each.user)
        return min(max([claimed, self._obj["metadata"]["creationTimestamp"], *earlier]), self._now)


def _items(value: str) -> dict[str, None]:
    return dict.fromkeys(filter(None, value.split(",")))
