"""Finds what a user has asked by hand of one of Sealane's own objects, such as to suspend.

The set or chart that applies such an object leaves these fields, or it would undo the request.
"""

from sealane.api import requests
from sealane.api.audit import AUDIT
from sealane.api.model import Json
from sealane.api.plan import APPROVE, PLAN_REQUEST
from sealane.apply import client_side
from sealane.apply.field_sets import Names, at, edited, entries_of, has, union
from sealane.kube.client import FIELD_MANAGER
from sealane.reconciler.changes import ABSENT

_SUSPEND = ("f:spec", "f:suspend")
_ANNOTATIONS = [
    ("f:metadata", "f:annotations", f"f:{name}")
    for name in (
        *(APPROVE, PLAN_REQUEST, requests.SEALANE_REQUEST),
        *(requests.URGENT, requests.CANCEL, requests.UNLOCK),
        *(AUDIT, requests.FREEZE),
        *(requests.DESTROY_LEFT_BEHIND, requests.DISMISS_LEFT_BEHIND),
    )
]


def fields(live: Json) -> list[Names]:
    """Return the fields that hold such a request, and that no manifest has set."""
    entries = entries_of(live)
    if not any(e.get("subresource") and e.get("manager") == FIELD_MANAGER for e in entries):
        return []  # Sealane writes the status of its own kinds only.
    applied = union(e for e in entries if e.get("operation") == "Apply" or _is_helm(e))
    last_applied = client_side.last_applied(live)
    return [
        names
        for names in [*_ANNOTATIONS, _SUSPEND]
        if at(live, names) not in (ABSENT, False, at(last_applied, names))
        and not has(applied, names)
    ]


def _is_helm(entry: Json) -> bool:
    """Helm's client-side apply is an update that keeps no last-applied annotation."""
    return entry.get("manager") == "helm"


def without_resume(obj: Json, live: Json) -> Json:
    """Leave a manifest's `suspend: false` out while the object is suspended by hand."""
    resumes = at(obj, _SUSPEND) is False and _SUSPEND in fields(live)
    return edited(obj, {("spec", "suspend"): ABSENT}) if resumes else obj
