"""The annotations on a manifest that say how to write and delete its object."""

from sealane.api.model import Json
from sealane.kube.client import FIELD_MANAGER

MANAGER = "pulumi.com/patchFieldManager"
FORCE = "sealane.dev/force"
_KEEP = ("sealane.dev/prune", "kustomize.toolkit.fluxcd.io/prune")


def annotation(obj: Json, name: str) -> str:
    return str((obj["metadata"].get("annotations") or {}).get(name) or "")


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
