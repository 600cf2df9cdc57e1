"""Converts AWS's descriptions of a change set or of drift into changes. It makes no calls."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sealane.api.model import Json
from sealane.api.plan import ChangeAction
from sealane.base.redaction import Redactor
from sealane.kinds.cloudformation.inputs import RunSpec
from sealane.kinds.cloudformation.template_info import ScalarValues
from sealane.reconciler.changes import ABSENT, UNKNOWN, Change, FieldChange, differences

STACK = "AWS::CloudFormation::Stack"
_HIDDEN = "****"
_KNOWN_AFTER_APPLY = "{{changeSet:KNOWN_AFTER_APPLY}}"
_ACTIONS: dict[str, ChangeAction] = {
    "Add": "Create",
    "Remove": "Delete",
    "Import": "Update",
    "SyncWithActual": "Update",
}
_MODIFICATIONS: dict[str, ChangeAction] = {"True": "Replace", "False": "Update"}


class SecretParameters:
    """The names of the secret parameters, and their old and new values."""

    def __init__(self, run_spec: RunSpec, written: ScalarValues, live: Mapping[str, str]) -> None:
        declared = {path[1] for path in written if path[0] == "Parameters" and len(path) > 1}
        no_echo = {
            n for n in declared if written.get(("Parameters", n, "NoEcho"), "").lower() == "true"
        }
        # Treat a dropped parameter as secret, because we no longer know where its value came from.
        dropped = live.keys() - declared - run_spec.parameters.keys() if declared else ()
        self.names = {*run_spec.secret_parameters, *no_echo, *dropped}
        self._values = Redactor()
        for values in (run_spec.parameters, live):
            self._values.add(*(value for name, value in values.items() if name in self.names))
        for name in self.names:
            self._values.add(written.get(("Parameters", name, "Default"), ""))

    def mask(self, field: FieldChange) -> FieldChange:
        sides = [side for side in (field.before, field.after) if side not in (ABSENT, UNKNOWN)]
        return replace(field, secret=True) if self._values.reveals(sides) else field


@dataclass(frozen=True, repr=False)
class TemplatePair:
    """The stack's template and the new one. Either is empty if it could not be read."""

    old: ScalarValues
    new: ScalarValues

    def differences(self, *prefix: str) -> list[FieldChange]:
        if not self.new:
            return []
        paths = sorted(p for p in {*self.old, *self.new} if p[: len(prefix)] == prefix)
        return [
            FieldChange(".".join(path), self.old.get(path, ABSENT), self.new.get(path, ABSENT))
            for path in paths
            if self.old.get(path) != self.new.get(path)
        ]


def name_of(resource: Json, parents: str) -> str:
    return f"{resource.get('ResourceType', '')} {parents}{resource['LogicalResourceId']}"


def action_of(change: Json) -> ChangeAction:
    """Classify a change. `Conditional`, `Dynamic` and unknown values may all mean replacement."""
    if change["Action"] != "Modify":
        return _ACTIONS.get(change["Action"], "MayReplace")
    return _MODIFICATIONS.get(change.get("Replacement", ""), "MayReplace")


def resource_change(
    change: Json, parents: str, templates: TemplatePair, secrets: SecretParameters
) -> Change:
    action, id = action_of(change), change["LogicalResourceId"]
    templates = TemplatePair({}, {}) if parents else templates
    fields: list[FieldChange] = []
    if action == "Create" and not change.get("Details"):
        fields = _as_written(TemplatePair({}, templates.new), id, "Properties")
    elif action != "Delete":
        fields = list(_details(change, templates, secrets))
    if change.get("PolicyAction", "Delete") not in ("Delete", "ReplaceAndDelete"):
        fields.insert(0, FieldChange("(policy)", after=change["PolicyAction"]))
    fields = [secrets.mask(field) for field in fields]
    physical, name = change.get("PhysicalResourceId"), name_of(change, parents)
    return Change(action, name, fields, physical, holds_data=not is_retained(change))


def is_retained(change: Json) -> bool:
    """Whether the resource leaves the stack, and stays as it is."""
    return (change["Action"], change.get("PolicyAction")) == ("Remove", "Retain")


def reset_parameters(
    old: Mapping[str, str], new: Mapping[str, str], stated: Mapping[str, str]
) -> list[str]:
    """Return the parameters that change although the spec omits them. A NoEcho one always may."""
    return [
        n for n in sorted(old) if n not in stated and (old[n] == _HIDDEN or old[n] != new.get(n))
    ]


def parameter_changes(
    old: Mapping[str, str], new: Mapping[str, str], secrets: SecretParameters
) -> list[FieldChange]:
    """Compare the parameters. Skip a NoEcho parameter, whose old value AWS hides."""
    return [
        field
        for name in sorted({*old, *new})
        if not (old.get(name) == _HIDDEN and name in new)
        for field in differences(
            old.get(name, ABSENT),
            new.get(name, ABSENT),
            f"Parameters.{name}",
            secret=name in secrets.names,
        )
    ]


def restoring_change(drift: Json, parents: str, secrets: SecretParameters) -> Change:
    if drift["StackResourceDriftStatus"] == "DELETED":
        return Change("Create", name_of(drift, parents))
    fields = [
        FieldChange(
            _dotted(f"/Properties{each['PropertyPath']}"),
            ABSENT if each["DifferenceType"] == "REMOVE" else _value(each.get("ActualValue")),
            ABSENT if each["DifferenceType"] == "ADD" else _value(each.get("ExpectedValue")),
        )
        for each in drift.get("PropertyDifferences") or []
    ]
    return Change("Update", name_of(drift, parents), [secrets.mask(field) for field in fields])


def _details(
    change: Json, templates: TemplatePair, secrets: SecretParameters
) -> Iterator[FieldChange]:
    """Yield each changed property once. AWS lists it once per cause, and only some have values."""
    targets: dict[tuple[str, ...], list[Json]] = {}
    for detail in change.get("Details") or []:
        target = detail.get("Target") or {}
        location = tuple(filter(None, (target.get("Attribute"), target.get("Name"))))
        targets.setdefault(location, []).append(target | {"Cause": detail.get("CausingEntity")})
    for location, listed in sorted(targets.items()):
        fields = {
            field.path: field
            for target in sorted(listed, key=str)
            for field in _from_values(target, ".".join(location))
        }
        found = list(fields.values()) or _as_written(
            templates, change["LogicalResourceId"], *location
        )
        secret = any(target["Cause"] in secrets.names for target in listed)
        for field in found or [FieldChange(".".join(location), after=UNKNOWN)]:
            yield replace(field, secret=secret)


def _from_values(target: Json, path: str) -> list[FieldChange]:
    if not {"BeforeValue", "AfterValue"} & target.keys():
        return []
    before, after = _value(target.get("BeforeValue")), _value(target.get("AfterValue"))
    path = _dotted(target.get("Path") or path)
    return differences(before, after, path) or [FieldChange(path, before, after)]


def _as_written(templates: TemplatePair, id: str, *location: str) -> list[FieldChange]:
    found = templates.differences("Resources", id, *location)
    return [replace(each, path=each.path.removeprefix(f"Resources.{id}.")) for each in found]


def _value(text: str | None) -> Any:
    if text is None:
        return ABSENT
    if _KNOWN_AFTER_APPLY in text:
        return UNKNOWN
    try:
        return json.loads(text) if text.startswith(("{", "[")) else text
    except ValueError:
        return text


def _dotted(pointer: str) -> str:
    return pointer.strip("/").replace("/", ".")
