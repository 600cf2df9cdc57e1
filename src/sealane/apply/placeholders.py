"""Finds the empty values in a manifest that only hold a place for what something else fills in."""

from collections.abc import Iterator
from typing import Any

from sealane.api.model import Json
from sealane.apply import field_sets
from sealane.apply.field_managers import Takeover, is_manual
from sealane.apply.field_sets import ObjectPath, edited, entries_of, has, union
from sealane.clusters.inventory import CRD, id_of
from sealane.reconciler.changes import ABSENT

_RBAC, _ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"
_BASE64_NEWLINE = "Cg=="
_ROLLOUT_HASH = "rollouts-pod-template-hash"
_ROLLOUT_MARK = "argo-rollouts.argoproj.io/managed-by-rollouts"
# Here an empty value means the same as none, so it is left out even before it is filled in.
_KNOWN = {
    ("", "Service"): (
        *("spec.clusterIP", "spec.clusterIPs"),
        *("spec.healthCheckNodePort", "spec.ports.*.nodePort"),
    ),
    ("", "PersistentVolumeClaim"): ("spec.volumeName",),
    ("", "ServiceAccount"): ("secrets", "imagePullSecrets"),
    (_ADMISSION, "MutatingWebhookConfiguration"): ("webhooks.*.clientConfig.caBundle",),
    (_ADMISSION, "ValidatingWebhookConfiguration"): ("webhooks.*.clientConfig.caBundle",),
    CRD: ("spec.conversion.webhook.clientConfig.caBundle",),
    ("apiregistration.k8s.io", "APIService"): ("spec.caBundle",),
}


def omitted(obj: Json) -> Json:
    """Return the manifest for creating the object."""
    return edited(obj, dict.fromkeys(_known(obj), ABSENT))


def resolved(obj: Json, live: Json, takeover: Takeover, *, with_live_values: bool) -> Json:
    """Return the manifest for updating `live`. Placeholders are left out, or get the live values.

    Any empty value is a placeholder once a program has filled it in. If the live value is ours, or
    was set by hand, the write clears it.
    """
    values: dict[ObjectPath, Any] = dict.fromkeys(_known(obj), ABSENT)
    # In a role or a network policy, an empty value denies access.
    denies = id_of(obj).group == _RBAC or obj["kind"].endswith("NetworkPolicy")
    filled = union(entry for entry in takeover.others if not (denies or is_manual(entry)))
    for pair in field_sets.pairs(obj, live, union(entries_of(live))) if values or filled else ():
        for key, value in pair.wanted.items():
            path, names = (*pair.path, key), (*pair.names, f"f:{key}")
            empty = path in values or (value in ("", [], {}, None) and has(filled, names))
            if empty and pair.live.get(key) and not has(takeover.ours, names):
                values[path] = pair.live[key] if with_live_values else ABSENT
    return edited(obj, values)


def with_rollout_hash(obj: Json, live: Json) -> Json:
    """Keep the key that Argo Rollouts adds to a Service's selector, which an apply replaces whole.

    Without it, the Service would send traffic to pods that are not promoted.
    """
    selector = ("f:spec", "f:selector")
    value = field_sets.at(live, (*selector, f"f:{_ROLLOUT_HASH}"))
    managed = _ROLLOUT_MARK in (live["metadata"].get("annotations") or {})
    if managed and value is not ABSENT and isinstance(field_sets.at(obj, selector), dict):
        return edited(obj, {("spec", "selector", _ROLLOUT_HASH): value})
    return obj


def is_empty_secret(obj: Json) -> bool:
    """Return whether it is a Secret with no keys, which a Job or a person fills in with kubectl."""
    return id_of(obj)[:2] == ("", "Secret") and not obj.get("data")


def _known(obj: Json) -> Iterator[ObjectPath]:
    type = id_of(obj)[:2]
    if type == (_RBAC, "ClusterRole") and obj.get("aggregationRule") and "rules" in obj:
        yield ("rules",)  # The control plane overwrites them, whatever they are.
    for pattern in _KNOWN.get(type, ()):
        yield from _empty(obj, pattern.split("."), ())


def _empty(value: Any, steps: list[str], path: ObjectPath) -> Iterator[ObjectPath]:
    if not steps:
        if not value or value == _BASE64_NEWLINE:
            yield path
    elif steps[0] == "*" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _empty(item, steps[1:], (*path, index))
    elif isinstance(value, dict) and steps[0] in value:
        yield from _empty(value[steps[0]], steps[1:], (*path, steps[0]))
