"""Decides when an object may be deleted and created again. An invalid manifest never qualifies."""

import re

from sealane.api.model import Json
from sealane.api.view import View
from sealane.apply import annotations
from sealane.base.errors import TransientError
from sealane.clusters.inventory import id_of
from sealane.clusters.normalize import config_data
from sealane.clusters.options import ProviderOptions
from sealane.kube.errors import ApiError

_IMMUTABLE = re.compile(
    r"is immutable|may not change once set|cannot change roleRef|pod updates may not change"
    r"|updates to .* are forbidden"
)
_HOLD_DATA = {"PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"}


def check_allowed(error: ApiError, obj: Json, *, force: bool) -> None:
    """Raise unless `error` is about an immutable field, and the object may be recreated for it."""
    messages = [cause.get("message", "") for cause in error.causes]
    if error.code != 422 or not any(map(_IMMUTABLE.search, messages)):
        raise error
    if refusal := why_not_allowed(obj, force=force):
        raise TransientError(f"{error}; {refusal}") from None


def why_not_allowed(obj: Json, *, force: bool) -> str:
    """Return what the user must set to recreate it for an immutable field, or an empty string."""
    if annotations.annotation(obj, annotations.FORCE) == "true":
        return ""
    if obj["kind"] in _HOLD_DATA:
        return f'recreating it loses data, so it needs the annotation {annotations.FORCE}: "true"'
    return "" if force else "set spec.force to recreate it"


def always_recreated(obj: Json, live: Json, options: ProviderOptions) -> bool:
    match id_of(obj)[:2]:
        case ("batch", "Job"):
            return annotations.replaces_unready(obj) and not View(live).true_condition("Complete")
        case ("", "ConfigMap"):
            return _data_differs(obj, live) and bool(
                live.get("immutable") or not options.config_map_mutable
            )
        case ("", "Secret"):
            fixed = bool(live.get("immutable") or not options.secret_mutable)
            retyped = (obj.get("type") or "Opaque") != live.get("type")
            return retyped or (fixed and _data_differs(obj, live))
    return False


def _data_differs(obj: Json, live: Json) -> bool:
    # Controllers fill in some Secrets, so a manifest with no data never counts as different.
    return any(config_data(obj)) and config_data(obj) != config_data(live)
