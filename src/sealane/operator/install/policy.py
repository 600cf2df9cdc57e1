"""An admission policy that tells approving from editing, which are both a `patch` to RBAC.

It goes by two verbs of our own, not by names. So any role can grant them, several installations
can share a cluster, and whoever has every verb can restore a backup.
"""

import json
from typing import Any

from sealane.api.kinds import ROLLOUT
from sealane.api.plan import APPROVE, PLAN_REQUEST
from sealane.api.requests import CANCEL, SEALANE, URGENT
from sealane.operator.install.common import FULL_NAME, GATED, WATCHED, part, serves
from sealane.operator.install.template import When

APPROVE_VERB, OPERATE_VERB = "approve", "operate"

_API = "admissionregistration.k8s.io/v1"
_GATES = ["approvedStages", "completedStages", "waivedClusters", "skipSoak", "ignoreMaintenance"]
_STEERING = [*_GATES, "paused", "cancelled", "undo"]
_APPROVERS_NOTES = [APPROVE, PLAN_REQUEST, SEALANE, URGENT, CANCEL]
_BOOKKEEPING = ["annotations", "generation", "managedFields", "resourceVersion"]
_STRICTNESS = "{'Never': 0, 'Destructive': 1, 'Always': 2}"
_NEEDS_APPROVER = "needs the approver role, or another with the verb `approve`"


def _may(verb: str) -> str:
    return f"authorizer.requestResource.check('{verb}').allowed()"


def _compared(name: str, path: str) -> dict[str, str]:
    """A mapping before and after, and the keys that differ."""
    new, old = f"variables.new{name}", f"variables.old{name}"
    return {
        f"new{name}": f"dyn(object).{path}.orValue({{}})",
        f"old{name}": f"oldObject == null ? dyn({{}}) : dyn(oldObject).{path}.orValue({{}})",
        f"changed{name}": f"{new}.filter(k, !(k in {old}) || {old}[k] != {new}[k])"
        f" + {old}.filter(k, !(k in {new}))",
    }


def _only(name: str, keys: list[str]) -> str:
    return f"variables.changed{name}.all(k, k in {json.dumps(keys)})"


def _strictness(spec: str) -> str:
    return f"{_STRICTNESS}[variables.{spec}.?approval.orValue('Never')]"


_VARIABLES = {
    "isRollout": f"request.resource.resource == '{ROLLOUT.plural}'",
    "approver": _may(APPROVE_VERB),
    "editor": _may("update"),
    **_compared("Spec", "?spec"),
    **_compared("Metadata", "?metadata"),
    **_compared("Notes", "metadata.?annotations"),
}
_RULES = {
    "spec.frozen: only the operator sets it; leave it out": (
        "!variables.isRollout || !('frozen' in variables.changedSpec)"
    ),
    f"an approver may set only {', '.join(_APPROVERS_NOTES)}"
    f" and a Rollout's {', '.join(_STEERING)};"
    " anything else needs the editor role": (
        f"oldObject == null || {_only('Metadata', _BOOKKEEPING)}"
        f" && {_only('Notes', _APPROVERS_NOTES)}"
        f" && variables.changedSpec.all(k, variables.isRollout && k in {json.dumps(_STEERING)})"
        " || !variables.approver || variables.editor"
    ),
    f"setting {APPROVE} {_NEEDS_APPROVER}": (
        f"!('{APPROVE}' in variables.changedNotes && '{APPROVE}' in variables.newNotes)"
        " || variables.approver"
    ),
    f"lowering spec.approval {_NEEDS_APPROVER}": (
        f"{_strictness('newSpec')} >= {_strictness('oldSpec')} || variables.approver"
    ),
    f"setting any of a Rollout's {', '.join(_GATES)} {_NEEDS_APPROVER}": (
        f"!variables.isRollout || !variables.changedSpec.exists(k, k in {json.dumps(_GATES)}"
        " && k in variables.newSpec && variables.newSpec[k] != false && variables.newSpec[k] != [])"
        " || variables.approver"
    ),
}
_GUARDED = [
    When(
        serves(kind),
        {
            "apiGroups": [kind.group],
            "apiVersions": list(kind.versions),
            "resources": [kind.plural],
            "operations": ["CREATE", "UPDATE"],
        },
    )
    for kind in GATED
]
_IN_WATCHED = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": WATCHED}

POLICY: list[Any] = [
    When(
        serves(*GATED),
        part(
            _API,
            "ValidatingAdmissionPolicy",
            FULL_NAME,
            spec={
                "failurePolicy": "Fail",
                "matchConstraints": {"resourceRules": _GUARDED},
                "matchConditions": [
                    {"name": "not-the-operator", "expression": f"!{_may(OPERATE_VERB)}"}
                ],
                "variables": [{"name": k, "expression": v} for k, v in _VARIABLES.items()],
                "validations": [
                    {"expression": test, "message": message, "reason": "Forbidden"}
                    for message, test in _RULES.items()
                ],
            },
        ),
        part(
            _API,
            "ValidatingAdmissionPolicyBinding",
            FULL_NAME,
            spec={
                "policyName": FULL_NAME,
                "validationActions": ["Deny"],
                "matchResources": When(
                    WATCHED, {"namespaceSelector": {"matchExpressions": [_IN_WATCHED]}}
                ),
            },
        ),
    )
]
