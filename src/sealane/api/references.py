"""The Secrets and ConfigMaps that a spec names, read from the spec alone."""

from collections.abc import Iterator
from typing import Any

from sealane.api.model import Json

Reference = tuple[str, str]
"""A kind and a name."""

_FREE_FORM = {"values", "config", "secrets", "substitute", "manifest", "template"}
_BY_NAME = {
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "kubeconfigRef"), "Secret"),
    **dict.fromkeys(("keyringFrom", "dhParamFrom", "maxmindLicenseKeyFrom"), "Secret"),
    **dict.fromkeys(("configMapRef", "configMapKeyRef", "availableVersionsFrom"), "ConfigMap"),
}
_BARE = {"accessTokenSecret": "Secret", "gitAuthSecret": "Secret"}
_LISTS = {"envs": "ConfigMap", "envSecrets": "Secret"}
_SOURCES = ("valuesFrom", "substituteFrom", "parametersFrom")


def reads(obj: Json) -> list[Reference]:
    spec = {
        name: value for name, value in (obj.get("spec") or {}).items() if name != "writeOutputs"
    }
    return list(dict.fromkeys(each for each in _walk(spec) if isinstance(each[1], str) and each[1]))


def writes(obj: Json) -> list[Reference]:
    named = (obj.get("spec") or {}).get("writeOutputs") or {}
    pairs = (("ConfigMap", named.get("configMap")), ("Secret", named.get("secret")))
    return [(kind, name) for kind, name in pairs if name]


def _walk(node: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(node, list):
        for item in node:
            yield from _walk(item)
    for field, value in node.items() if isinstance(node, dict) else ():
        if field in _BY_NAME and isinstance(value, dict) and "name" in value:
            yield _BY_NAME[field], value["name"]
        elif field in _BARE:
            yield _BARE[field], value
        elif field in _LISTS and isinstance(value, list):
            yield from ((_LISTS[field], name) for name in value)
        elif field in _SOURCES and isinstance(value, list):
            yield from ((each.get("kind", "ConfigMap"), each.get("name")) for each in _maps(value))
        elif field == "configRef" and isinstance(value, dict):
            yield from (("ConfigMap", each.get("name")) for each in _maps(list(value.values())))
        elif field not in _FREE_FORM:
            yield from _walk(value)


def _maps(items: list[Any]) -> list[Json]:
    return [item for item in items if isinstance(item, dict)]
