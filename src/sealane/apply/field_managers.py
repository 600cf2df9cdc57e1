"""Decides whose fields a write takes over, and whose it leaves."""

import copy
from collections.abc import Iterable
from enum import Enum, auto

from sealane.api.model import Json
from sealane.apply import annotations, field_sets, user_requests
from sealane.apply.field_sets import Names, ObjectPath, entries_of, union
from sealane.clusters.inventory import id_of
from sealane.kube.client import FIELD_MANAGER

# Each of these lists the starts of managers' names.
_MANUAL = ("kubectl", "k9s", "before-first-apply")
_CONSOLES = ("Mozilla", "node-fetch", "dashboard", "headlamp", "curl")
_PREDECESSORS = ("kustomize-controller", "pulumi-kubernetes", "argocd-", "helm")
# k3s and MicroK8s run the controllers under their own names, and GKE's HPA is `vpa-recommender`.
_CONTROL_PLANE = ("kube-controller-manager", "kube-scheduler", "kube-apiserver", "k3s", "kubelite")
_AUTOSCALERS = (*_CONTROL_PLANE, "horizontal-pod-autoscaler", "vpa-recommender", "keda")
# It is the job of these to rewrite fields that a manifest sets, and they undo a repair at once.
_REWRITERS = (
    *("admissionsenforcer", "pilot-discovery", "kube-webhook-certgen"),  # AKS, Istio, many charts
    *("cainjector", "cert-manager-cainjector", "rollouts-controller", "flagger"),
)
_KNATIVE = "webhook"

# Removing one of these would restart the pods again, so they stay with this manager.
_RESTART_MANAGER = "kubectl-rollout"
_RESTARTS = [
    ("f:spec", "f:template", "f:metadata", "f:annotations", f"f:{name}")
    for name in ("kubectl.kubernetes.io/restartedAt", "sealane.dev/restarted-by")
]
_FINALIZERS, _OWNERS = ("f:metadata", "f:finalizers"), ("f:metadata", "f:ownerReferences")


class Reach(Enum):
    """A group of field managers whose fields a write removes if the manifest lacks them."""

    MANUAL = auto()
    """kubectl and k9s."""
    PREDECESSORS = auto()
    """The tools that an object is adopted from."""
    ALL = auto()
    """Everything but the control plane."""


class Takeover:
    """Splits a live object's fields into `ours`, which a write may remove, and the others'."""

    def __init__(self, live: Json, manager: str, reach: Iterable[Reach] = ()) -> None:
        self._live, self._manager, self._reach = live, manager, set(reach)
        taken = [entry for entry in entries_of(live) if self._takes(entry)]
        self.others = copy.deepcopy([each for each in entries_of(live) if not self._takes(each)])
        self._version = taken[0]["apiVersion"] if taken else live["apiVersion"]
        merged = [each for each in taken if _identity(each) != (manager, "Apply")]
        self.pending = bool(merged)
        """Whether managedFields must be rewritten before an apply removes all of `ours`."""
        self.ours = union(map(_without_our_finalizer, taken))
        self._leave([names for names in _RESTARTS if field_sets.has(union(merged), names)])
        self._leave(
            [names for names in user_requests.fields(live) if field_sets.has(self.ours, names)]
        )
        if Reach.ALL in self._reach:
            for names in (_FINALIZERS, _OWNERS):
                field_sets.remove(self.ours, names)
        self._leftovers = self._leftover_keys()
        self.claim(self._leftovers)

    def narrow_to_leftover_keys(self) -> None:
        """Take over nothing but a Secret's leftover keys. Other extra fields are not drift."""
        self.ours, self.pending = {}, False
        self.claim(self._leftovers)

    def claim(self, fields: Iterable[Names]) -> None:
        """Make these fields ours alone."""
        for names in fields:
            self.pending = True
            field_sets.add(self.ours, names, field_sets.at(self._live, names))
            for entry in self.others:
                field_sets.remove(entry.get("fieldsV1") or {}, names)

    def release(self, fields: Iterable[Names]) -> None:
        """Leave these fields of ours as they are, with no owner."""
        for names in fields:
            field_sets.remove(self.ours, names)

    def entries(self) -> list[Json]:
        """Return the managedFields in which one entry holds all of `ours`."""
        return [self._entry(self._manager, "Apply", self.ours), *self.others]

    def unwanted(self, obj: Json, wanted: Json) -> list[ObjectPath]:
        """Return the fields of `obj`, a version of the live object, that the write removes."""
        return list(field_sets.unwanted(self.ours, union(self.others), obj, wanted))

    def _takes(self, entry: Json) -> bool:
        name = entry.get("manager", "")
        if name == _RESTART_MANAGER or entry.get("subresource"):
            return False
        return (
            name in (self._manager, FIELD_MANAGER, annotations.manager(self._live))
            or (Reach.MANUAL in self._reach and name.startswith(_MANUAL))
            or (Reach.PREDECESSORS in self._reach and name.startswith(_PREDECESSORS))
            or (Reach.ALL in self._reach and not name.startswith(_CONTROL_PLANE))
        )

    def _leave(self, fields: list[Names]) -> None:
        """Give these fields to a manager whose fields no write takes."""
        for names in fields:
            field_sets.remove(self.ours, names)
            holders = (e for e in self.others if _identity(e) == (_RESTART_MANAGER, "Update"))
            if (holder := next(holders, None)) is None:
                self.others.append(holder := self._entry(_RESTART_MANAGER, "Update", {}))
            field_sets.add(holder["fieldsV1"], names)

    def _leftover_keys(self) -> list[Names]:
        """Return a Secret's keys that an apply of `stringData` made. The server gives no owner."""
        if id_of(self._live)[:2] != ("", "Secret") or "f:stringData" not in self.ours:
            return []
        theirs = union(self.others)
        held = theirs.get("f:data", {}) | theirs.get("f:stringData", {})
        keys = (f"f:{key}" for key in self._live.get("data") or {})
        return [("f:data", key) for key in keys if key not in held]

    def _entry(self, manager: str, operation: str, fields: Json) -> Json:
        entry = {"manager": manager, "operation": operation, "apiVersion": self._version}
        return entry | {"fieldsType": "FieldsV1", "fieldsV1": fields}


def is_manual(entry: Json) -> bool:
    """Return whether a managedFields entry comes from a tool that people use by hand."""
    name: str = entry.get("manager", "")
    return name == "oc" or name.startswith(_MANUAL + _CONSOLES)


def gives_way(entry: Json) -> bool:
    """Return whether a run overrules this entry in a conflict, with no option set.

    An update is an edit, whichever client sent it. A program that applies a field, or an unknown
    one that scales the workload, claims the field for good. A known autoscaler conflicts only
    when it has stopped targeting the workload.
    """
    if entry.get("subresource") == "scale":
        return is_manual(entry) or entry.get("manager", "").startswith(_AUTOSCALERS)
    return is_manual(entry) or entry.get("operation") == "Update"


def rewritten(live: Json) -> Json:
    """Return the fields that a controller has set whose job it is to change a manifest's values."""
    knative = (_KNATIVE,) if live["kind"].endswith("WebhookConfiguration") else ()
    return union(each for each in entries_of(live) if each.get("manager") in _REWRITERS + knative)


def _identity(entry: Json) -> tuple[str | None, str | None]:
    return entry.get("manager"), entry.get("operation")


def _without_our_finalizer(entry: Json) -> Json:
    """Leave out the finalizer that Sealane keeps on its own kinds."""
    if _identity(entry) != (FIELD_MANAGER, "Update"):
        return entry
    field_sets.remove(fields := union([entry]), _FINALIZERS)
    return entry | {"fieldsV1": fields}
