"""Converts the steps in a preview's event log into changes. It starts no process."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from sealane.api.model import Json
from sealane.api.plan import ChangeAction
from sealane.base.redaction import MASK
from sealane.kinds.pulumi.cli.event_log import PROVIDER, ROOT, SECRET_SIGNATURE
from sealane.reconciler.changes import ABSENT, UNKNOWN, Change, FieldChange, differences

UNKNOWN_VALUE = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_SIGNATURE_KEY = "4dabf18193072939515e22adb298388d"
_DYNAMIC_PROVIDERS = (f"{PROVIDER}pulumi-python", f"{PROVIDER}pulumi-nodejs")
# These steps only read, or are part of a replacement that is already listed.
_UNLISTED = {
    *("refresh", "read", "read-replacement", "discard", "discard-replaced"),
    *("create-replacement", "remove-pending-replace"),
}
_ACTIONS: dict[str, ChangeAction] = {
    "create": "Create",
    "update": "Update",
    "same": "Update",
    "import": "Update",
    "replace": "Replace",
    "import-replacement": "Replace",
    "delete": "Delete",
    "delete-replaced": "Delete",
}


@dataclass(repr=False)
class Steps:
    planned: list[Json] = field(default_factory=list)
    root: Json | None = None
    """The step of the stack's root resource, after the program has set its outputs."""
    refreshed: list[Json] = field(default_factory=list)
    config: Json = field(default_factory=dict)
    """The config that the program ran with, as text. Secrets are masked."""

    @property
    def is_new_stack(self) -> bool:
        return all(not step.get("old") for step in self.planned) and any(
            step["type"] == ROOT and step["op"] == "create" for step in self.planned
        )

    @property
    def may_autoname(self) -> bool:
        """Whether a provider may add a random suffix to a name, which differs in each preview."""
        return any(
            step["op"] in ("create", "replace")
            and step.get("provider")
            and ":dynamic" not in step["type"]
            for step in self.planned
        )


def read_steps(path: Path) -> Steps:
    steps, refreshing = Steps(), set[str]()
    with path.open("rb") as lines:
        for event in map(orjson.loads, lines):
            if prelude := event.get("preludeEvent"):
                steps.config = prelude.get("config") or {}
            elif begun := event.get("resourcePreEvent"):
                step = begun["metadata"]
                if step["op"] == "refresh":
                    refreshing.add(step["urn"])
                elif step["op"] != "same" or _protection(step):
                    steps.planned.append(step)
            elif done := event.get("resOutputsEvent"):
                step = done["metadata"]
                if step["urn"] in refreshing:
                    refreshing.discard(step["urn"])
                    steps.refreshed.append(step)
                elif step["type"] == ROOT:
                    steps.root = step
    return steps


def read_changed_keys(path: Path) -> dict[str, set[str]]:
    """Read from a saved plan which inputs change, by URN. For the root resource, read outputs.

    The event log masks the old and the new value of a secret, so only the plan shows that it
    changed.
    """
    changed_keys = {}
    for urn, plan in (orjson.loads(path.read_bytes()).get("resourcePlans") or {}).items():
        goal = plan.get("goal") or {}
        diff = goal.get("outputDiff" if goal.get("type") == ROOT else "inputDiff") or {}
        changed_keys[urn] = set(diff.get("updates") or ())
    return changed_keys


def name_of(urn: str) -> str:
    """Return the type and name. The parents' types stay, because they are part of the identity."""
    _, _, type, name = urn.split("::", 3)
    return f"{type} {name}"


def is_listed(urn: str) -> bool:
    """Exclude default providers, which Pulumi manages itself and which are not real resources."""
    type, _, name = name_of(urn).partition(" ")
    return not (type.startswith(PROVIDER) and (name + "_").startswith("default_"))


def holds_data(resource: Json) -> bool:
    """Whether deleting the resource deletes anything but its entry in the state."""
    kept = resource.get("retainOnDelete") or resource.get("external")
    is_provider = resource.get("type", "").startswith(PROVIDER)
    return bool(resource.get("custom") and not (kept or is_provider))


def unstated_config(last: Json, now: Json, stated: Collection[str]) -> list[FieldChange]:
    """Compare the config of the last update with a preview's, in the keys that nobody states."""
    fields = []
    for key, entry in sorted(last.items()):
        before = MASK if entry.get("secret") else entry.get("value")
        if key not in stated and before != (after := now.get(key, ABSENT)):
            fields.append(FieldChange(key, before, after, secret=MASK in (before, after)))
    return fields


def planned_changes(
    steps: Steps, changed_keys: dict[str, set[str]], masked_outputs: Collection[str]
) -> list[Change]:
    replaced = {step["urn"] for step in steps.planned if _ACTIONS.get(step["op"]) == "Replace"}
    changes = [
        _change(step, changed_keys.get(step["urn"], set()))
        for step in steps.planned
        if step["op"] not in _UNLISTED
        and not (step["op"] == "delete-replaced" and step["urn"] in replaced)
        and not (steps.root and step["urn"] == steps.root["urn"])
        and (is_listed(step["urn"]) or _reconfigures_provider(step))
    ]
    if root := steps.root:
        old, new = _values(root, "old", "outputs"), _values(root, "new", "outputs")
        keys = changed_keys.get(root["urn"], set())
        fields = list(_fields(old, new, keys, masked_outputs, "outputs"))
        if fields or not root.get("old"):
            changes.append(
                Change("Update" if root.get("old") else "Create", name_of(root["urn"]), fields)
            )
    return sorted(changes, key=lambda change: (change.resource, change.action))


def restoring_changes(steps: Steps) -> list[Change]:
    """Invert a refresh: return the changes that would make the resources match the state."""
    changes = []
    for step in steps.refreshed:
        if step["op"] == "same" or not is_listed(step["urn"]) or step["old"].get("external"):
            continue
        if step["op"] == "delete" or not step.get("new"):
            changes.append(Change("Create", name_of(step["urn"])))
            continue
        wanted, hidden = _values(step, "old", "inputs"), _secret_keys(step)
        live, saved = _values(step, "new", "outputs"), _values(step, "old", "outputs")
        fields = list(_fields(_values(step, "new", "inputs"), wanted, (), hidden))
        fields = fields or list(_fields(_only(live, wanted), _only(saved, wanted), (), hidden))
        if fields or step["op"] == "update":
            fields = fields or list(_fields(live, saved, (), hidden))
            changes.append(Change("Update", name_of(step["urn"]), fields))
    return changes


def mask_random_values(first: Sequence[Change], second: Sequence[Change]) -> list[Change]:
    """Return the second plan, with every value that differs from the first marked as unknown."""
    seen = {(c.resource, f.path): f.after for c in first for f in c.fields}

    def stable(resource: str, each: FieldChange) -> FieldChange:
        same = seen.get((resource, each.path), each.after) == each.after
        return each if same else replace(each, after=UNKNOWN)

    return [replace(c, fields=[stable(c.resource, f) for f in c.fields]) for c in second]


def _reconfigures_provider(step: Json) -> bool:
    """Whether a default provider gets new config, such as another region.

    A dynamic provider is given all of the stack's config, so its step would say nothing.
    """
    return step["op"] in ("update", "replace") and step["type"] not in _DYNAMIC_PROVIDERS


def _change(step: Json, changed_keys: set[str]) -> Change:
    action, name = _ACTIONS.get(step["op"], "MayReplace"), name_of(step["urn"])
    id = (step.get("old") or {}).get("id") or None
    data = holds_data({"type": step["type"], **(step.get("old") or step["new"])})
    if action == "Delete":
        return Change(action, name, unshown=id, holds_data=data)
    old, new = _values(step, "old", "inputs"), _values(step, "new", "inputs")
    named = step.get("diffs") or step.get("detailedDiff")
    # Where an input is unchanged, the live resource has drifted, so show its output as the old
    # value.
    moved = _only(_values(step, "old", "outputs"), step.get("diffs") or (() if named else new))
    old |= {key: value for key, value in moved.items() if key in new and old.get(key) == new[key]}
    fields = [*_fields(old, new, changed_keys, _secret_keys(step)), *_protection(step)]
    if action == "Replace" and "provider" in (step.get("keys") or ()):
        fields.append(FieldChange("(provider)", after="replaced"))
    if step["op"].startswith("import"):
        fields.insert(0, FieldChange("(imported)", after=step["new"].get("id") or UNKNOWN))
    if step["op"] == "update" and not named and step["new"].get("custom"):
        # The provider reported no diff. With an unknown input it could not, so a replacement is
        # possible.
        action = "MayReplace" if _contains(new, UNKNOWN.value) else action
    return Change(action, name, fields, unshown=id, holds_data=data)


def _fields(
    old: Json, new: Json, changed_keys: Collection[str], hidden: Collection[str], path: str = ""
) -> Iterator[FieldChange]:
    for key in sorted({*old, *new}):
        before, after = old.get(key, ABSENT), new.get(key, ABSENT)
        if key in changed_keys and before == after and _contains(after, MASK):
            before, after = MASK, f"{MASK} anew"
        one, other = ({} if side is ABSENT else {key: side} for side in (before, after))
        for each in differences(one, other, path):
            secret = key in hidden or _contains([each.before, each.after], MASK)
            yield replace(each, secret=secret)


def _protection(step: Json) -> list[FieldChange]:
    """Report options that change only the state, since they decide what a later run may delete."""
    old, new = step.get("old"), step.get("new")
    return [
        FieldChange(f"({option})", bool(old.get(option)), bool(new.get(option)))
        for option in ("protect", "retainOnDelete")
        if old and new and bool(old.get(option)) != bool(new.get(option))
    ]


def _values(step: Json, side: str, part: str) -> Json:
    values = (step.get(side) or {}).get(part) or {}
    internal = ("__defaults", "__meta", "__internal") if step["type"] != ROOT else ()
    return {key: _plain(value) for key, value in values.items() if key not in internal}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if not isinstance(value, dict):
        return UNKNOWN if value == UNKNOWN_VALUE else value
    if value.get(_SIGNATURE_KEY) == SECRET_SIGNATURE:
        return MASK
    if _SIGNATURE_KEY in value and value.get("hash"):
        # This is an asset or an archive. Show only its hash, because its path may be temporary.
        return {"sha256": value["hash"]}
    return {k: _plain(each) for k, each in value.items() if k not in ("__defaults", _SIGNATURE_KEY)}


def _secret_keys(step: Json) -> set[str]:
    """Return the keys that are secret on either side. A provider may reveal a secret on read."""
    parts = (_values(step, side, part) for side in ("old", "new") for part in ("inputs", "outputs"))
    return {key for values in parts for key, value in values.items() if value == MASK}


def _only(values: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in values.items() if key in keys}


def _contains(value: Any, text: str) -> bool:
    return text in json.dumps(value, default=lambda missing: missing.value)
