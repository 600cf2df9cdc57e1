"""IngressController fields that have two names or two shapes.

Pulumi's component declares some fields in a shape that the chart cannot use. Both shapes are
accepted, and converted to the chart's.
"""

import json
from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, model_validator

from sealane.api.model import Json, Model, Schema

CHART_SPELLINGS = {
    "heathCheckHost": "healthCheckHost",
    "terminateGracePeriodSeconds": "terminationGracePeriodSeconds",
    "controllerAutoscalingBehavior": "behavior",
    "loadBalancerIPs": "loadBalancerIP",
}

_FREE = {"x-kubernetes-preserve-unknown-fields": True}
_ANY_SHAPE = Schema({"type": None, "items": None, **_FREE})
_ANY_MAP = Schema({"additionalProperties": None, **_FREE})


class TwoSpellings(Model):
    """A model with fields under both the Pulumi component's name and the chart's."""

    @model_validator(mode="after")
    def _spellings_agree(self) -> Self:
        given = {type(self).model_fields[name].alias: v for name, v in self if v is not None}
        for old, new in CHART_SPELLINGS.items():
            if old in given and new in given and given[old] != given[new]:
                raise ValueError(f"{old} and {new} are one setting, and they differ; remove {old}")
        return self


def _flatten(value: Any) -> Any:
    """Flatten a map of maps, whose outer keys only group the entries."""
    if not isinstance(value, dict):
        return value
    flat: Json = {}
    for outer, group in value.items():
        for key, each in group.items() if isinstance(group, dict) else [(outer, group)]:
            if flat.setdefault(str(key), each) != each:
                raise ValueError(f"{key} is given twice; keep one")
    return flat


def _texts(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k: json.dumps(v) if isinstance(v, int | float) else v for k, v in value.items()}


def _flat_texts(value: Any) -> Any:
    return _texts(_flatten(value))


def _by_port(value: Any) -> Any:
    flat = _flat_texts(value)
    if isinstance(flat, dict) and not all(key.isdecimal() and 0 < int(key) < 65536 for key in flat):
        raise ValueError('each key must be a port, such as "9000", with its value right beside it')
    return flat


def _number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _single_name(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if len(found := list(_flatten(value).values())) > 1:
        raise ValueError("must be one name; give it as a string")
    return found[0] if found else ""


def _dns_config(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value.keys() - {"nameservers", "searches", "options"}:
        raise ValueError("takes only nameservers, searches and options")
    config = {key: _split(each) for key, each in value.items()}
    if isinstance(value.get("options"), str):
        pairs = (word.split(":", 1) for word in config["options"])
        config["options"] = [dict(zip(("name", "value"), pair, strict=False)) for pair in pairs]
    return config


def _namespaces(value: Any) -> Any:
    selector = _flatten(value)
    if not isinstance(selector, dict):
        return selector
    if selector.keys() - {"any", "matchNames"}:
        raise ValueError("takes only any, a boolean, and matchNames, a list")
    return {
        key: each in (True, "true") if key == "any" else _split(each)
        for key, each in selector.items()
    }


def _parse_yaml(value: Any) -> Any:
    try:
        return yaml.safe_load(value) if isinstance(value, str) else value
    except yaml.YAMLError:
        return value


Strings = dict[str, str]
Texts = Annotated[Strings, BeforeValidator(_texts), _ANY_MAP]
FlatTexts = Annotated[Strings, BeforeValidator(_flat_texts), _ANY_MAP]
ByPort = Annotated[Strings, BeforeValidator(_by_port), _ANY_MAP]
Number = Annotated[
    int,
    BeforeValidator(_number),
    Schema({"type": None, "format": None, "x-kubernetes-int-or-string": True}),
]
OneOrMany = Annotated[list[Json], BeforeValidator(_as_list), _ANY_SHAPE]
Hostname = Annotated[str, BeforeValidator(_single_name), _ANY_SHAPE]
DnsConfig = Annotated[Json, BeforeValidator(_dns_config)]
Namespaces = Annotated[Json, BeforeValidator(_namespaces)]
ObjectOrYaml = Annotated[Json, BeforeValidator(_parse_yaml), _ANY_SHAPE]
