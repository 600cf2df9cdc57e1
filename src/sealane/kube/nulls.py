"""Reads the nulls that templates leave in a manifest, as the API server would read them."""

from typing import Any

from sealane.api.model import Json
from sealane.kube.resources import group_of

# The maps of strings in built-in kinds. The server stores a null in one as an empty string.
_STRING_MAPS = {
    *("labels", "annotations", "matchLabels", "nodeSelector", "data", "stringData", "binaryData"),
    *("parameters", "volumeAttributes", "options"),
}
# Here a null is a value: a quantity of zero, or part of a CRD's schema.
_VERBATIM = {"limits", "requests", "hard", "openAPIV3Schema"}


def without_nulls(obj: Json) -> Json:
    """Return a copy with no null fields. Applying one would claim a field that others fill in.

    Only the metadata of a custom resource is changed, since its schema may give null a meaning.
    """
    group = group_of(obj["apiVersion"])
    if "." in group and not group.endswith(".k8s.io"):
        return obj | {"metadata": _cleaned(obj["metadata"], _STRING_MAPS)}
    selects_by_map = obj["kind"] in ("Service", "ReplicationController")
    maps = _STRING_MAPS | {"selector"} if selects_by_map else _STRING_MAPS
    cleaned: Json = _cleaned(obj, maps)
    return cleaned


def _cleaned(value: Any, maps: set[str], name: str = "") -> Any:
    if isinstance(value, list):
        return [_cleaned(item, maps, "ports" if name == "ports" else "") for item in value]
    if not isinstance(value, dict) or name in _VERBATIM:
        return value
    if name in maps:
        return {key: "" if item is None else item for key, item in value.items()}
    if name == "ports" and value.get("protocol") == "":
        # The server stores TCP, and a later apply would see another port, since this is its key.
        value = value | {"protocol": None}
    return {k: _cleaned(item, maps, k) for k, item in value.items() if item is not None}
