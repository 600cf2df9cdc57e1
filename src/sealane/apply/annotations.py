"""The annotations on a manifest that say how to write and delete its object."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto

from sealane.api.model import Json
from sealane.base.text import some
from sealane.kube.client import FIELD_MANAGER

MANAGER = "pulumi.com/patchFieldManager"
FORCE = "sealane.dev/force"
HOOK_ATTEMPT = "sealane.dev/hook-attempt"
"""Says which attempt wrote a hook's object, and for which event."""
_FLUX = "kustomize.toolkit.fluxcd.io/"
_ARGO = "argocd.argoproj.io/"
_SYNC_OPTIONS = f"{_ARGO}sync-options"
_RESOURCE_POLICY = "helm.sh/resource-policy"

_TOOLS = (_FLUX, _ARGO, "helm.sh/", "helm.toolkit.fluxcd.io/", "fluxcd.io/")
_BOOKKEEPING = {
    *("tracking-id", "installation-id", "instance", "secret-type", "chart"),
    *("name", "namespace", "checksum", "sync-checksum", "sync-gc-mark"),
}
_HONOURED_VALUES = {
    **{_FLUX + name: ("enabled", "disabled") for name in ("prune", "reconcile", "force")},
    f"{_FLUX}substitute": ("enabled", "disabled"),
    f"{_FLUX}ssa": ("override", "merge", "ifnotpresent", "ignore"),
    "helm.toolkit.fluxcd.io/driftDetection": ("enabled",),
    _RESOURCE_POLICY: ("keep",),
}
_HONOURED_OPTIONS = {
    *(f"{name}={value}" for name in ("prune", "delete") for value in ("true", "false", "confirm")),
    # These ask for what Sealane does by default.
    *("serversideapply=true", "skipdryrunonmissingresource=true", "validate=true"),
    *("replace=false", "force=false", "prunelast=false"),
}
_HELM_HOOK = "helm.sh/hook"
_ARGO_HOOKS = (f"{_ARGO}hook", f"{_ARGO}hook-delete-policy", f"{_ARGO}sync-wave")
# Argo CD reads these from its own kinds, whoever has applied them.
_FOR_APPLICATIONS = ("refresh", "hydrate", "manifest-generate-paths", "skip-reconcile")
_MAX_WARNINGS = 3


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


def _sync_options(obj: Json) -> list[str]:
    return list(filter(None, map(str.strip, annotation(obj, _SYNC_OPTIONS).split(","))))


def _sync_option(obj: Json, option: str) -> bool:
    return option.lower() in (each.lower().replace(" ", "") for each in _sync_options(obj))


def needs_confirmation(obj: Json, *, with_owner: bool) -> bool:
    """Return whether Argo CD would ask a person before deleting it."""
    return _sync_option(obj, "Delete=confirm" if with_owner else "Prune=confirm")


def may_be_pruned(obj: Json) -> bool:
    """Return whether it may be deleted without asking, even if that loses data."""
    return _says(obj, "sealane.dev/prune", "enabled")


def is_kept(obj: Json, *, with_owner: bool) -> bool:
    """Return whether it must not be deleted: together with its owner, or else by pruning."""
    policy = annotation(obj, _RESOURCE_POLICY).strip().lower()
    return (
        any(_says(obj, name, "disabled") for name in ("sealane.dev/prune", f"{_FLUX}prune"))
        or write_policy(obj) is WritePolicy.IGNORE
        or policy == "keep"
        # `helm uninstall` keeps an object whatever the value is.
        or (with_owner and _RESOURCE_POLICY in (obj["metadata"].get("annotations") or {}))
        or _sync_option(obj, "Delete=false" if with_owner else "Prune=false")
        or needs_confirmation(obj, with_owner=with_owner)
    )


def names_delete_policy(hook: Json) -> bool:
    return any(annotation(hook, f"{tool}hook-delete-policy") for tool in ("helm.sh/", _ARGO))


def ignored(objects: Iterable[Json], *, chart: bool = False) -> list[str]:
    """Return a few warnings that together name each request to another tool that has no effect."""
    found: dict[str, list[str]] = {}
    for obj in objects:
        name = obj["metadata"].get("name") or obj["metadata"].get("generateName", "")
        for request in _ignored_requests(obj, chart):
            found.setdefault(request, []).append(f"{obj['kind']} {name}")
    names = sorted(found)
    alone = names if len(names) <= _MAX_WARNINGS else names[: _MAX_WARNINGS - 1]
    warnings = [f"{name} is ignored on {some(found[name], most=1)}" for name in alone]
    if rest := names[len(alone) :]:
        warnings.append(f"these annotations are ignored too: {', '.join(rest)}")
    return warnings


def _ignored_requests(obj: Json, chart: bool) -> Iterator[str]:
    """Yield each annotation's name, with its value if other values are honoured."""
    labels = obj["metadata"].get("labels") or {}
    given = {name: value for name, value in labels.items() if name in _HONOURED_VALUES}
    for name, value in (given | (obj["metadata"].get("annotations") or {})).items():
        short = name.partition("/")[2]
        for_argo = obj["apiVersion"].startswith("argoproj.io/") and short in _FOR_APPLICATIONS
        if not name.startswith(_TOOLS) or short in _BOOKKEEPING or for_argo or not value:
            continue
        if name == _SYNC_OPTIONS:
            for option in _sync_options(obj):
                if option.lower().replace(" ", "") not in _HONOURED_OPTIONS:
                    yield f"{name}: {option[:60]}"
        elif name in _HONOURED_VALUES:
            if str(value).strip().lower() not in _HONOURED_VALUES[name]:
                yield f"{name}: {str(value)[:60]}"
        elif name in _ARGO_HOOKS:
            # On a hook of Helm's, they say the same again for users of Argo CD.
            if chart and not annotation(obj, _HELM_HOOK):
                yield name
        elif not name.startswith(_HELM_HOOK):  # Outside a chart, those have their own warning.
            yield name


def is_helm_hook(obj: Json) -> bool:
    return any(name.startswith(_HELM_HOOK) for name in obj["metadata"].get("annotations") or {})
