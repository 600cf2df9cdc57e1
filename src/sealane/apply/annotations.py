"""The annotations on a manifest that say how to write and delete its object."""

from enum import Enum, auto

from sealane.api.model import Json
from sealane.kube.client import FIELD_MANAGER

MANAGER = "pulumi.com/patchFieldManager"
FORCE = "sealane.dev/force"
_KEEP = ("sealane.dev/prune", "kustomize.toolkit.fluxcd.io/prune")
_FLUX = "kustomize.toolkit.fluxcd.io/"


class WritePolicy(Enum):
    """How an object is written. These are the values of Flux's `ssa` annotation."""

    OVERRIDE = auto()
    """Apply it, and remove the fields that kubectl added."""
    MERGE = auto()
    """Apply it, and keep the fields that kubectl added."""
    IF_NOT_PRESENT = auto()
    """Create it if it is missing, and never update it."""
    IGNORE = auto()
    """Never create, update or delete it."""


def annotation(obj: Json, name: str) -> str:
    return str((obj["metadata"].get("annotations") or {}).get(name) or "")


def _says(obj: Json, name: str, value: str) -> bool:
    """Return whether the annotation or the label has this value, in any case, as Flux reads it."""
    label = str((obj["metadata"].get("labels") or {}).get(name) or "")
    return value in (annotation(obj, name).strip().lower(), label.lower())


def _flux_says(name: str, value: str, *objects: Json | None) -> bool:
    return any(obj and _says(obj, _FLUX + name, value) for obj in objects)


def write_policy(obj: Json, live: Json | None = None) -> WritePolicy:
    """Return the policy of a manifest. All but `IfNotPresent` also count on the live object."""
    if _flux_says("reconcile", "disabled", obj, live) or _flux_says("ssa", "ignore", obj, live):
        return WritePolicy.IGNORE
    if _flux_says("ssa", "ifnotpresent", obj):
        return WritePolicy.IF_NOT_PRESENT
    return WritePolicy.MERGE if _flux_says("ssa", "merge", obj, live) else WritePolicy.OVERRIDE


def forces_recreation(obj: Json, live: Json | None = None) -> bool:
    """Return whether the object itself allows recreation when an immutable field changes."""
    return annotation(obj, FORCE) == "true" or _flux_says("force", "enabled", obj, live)


def manager(obj: Json) -> str:
    return annotation(obj, MANAGER) or FIELD_MANAGER


def forces_conflicts(obj: Json, default: bool) -> bool:
    return {"true": True, "false": False}.get(annotation(obj, "pulumi.com/patchForce"), default)


def replaces_unready(obj: Json) -> bool:
    return annotation(obj, "pulumi.com/replaceUnready") == "true"


def skips_await(obj: Json) -> bool:
    return annotation(obj, "pulumi.com/skipAwait") == "true"


def propagation(obj: Json) -> str:
    wanted = annotation(obj, "pulumi.com/deletionPropagationPolicy").capitalize()
    return wanted if wanted in ("Orphan", "Foreground") else "Background"


def is_kept(obj: Json) -> bool:
    labels = obj["metadata"].get("labels") or {}
    return any("disabled" in (annotation(obj, name), labels.get(name)) for name in _KEEP)


def is_helm_hook(obj: Json) -> bool:
    return any(name.startswith("helm.sh/hook") for name in obj["metadata"].get("annotations") or {})
