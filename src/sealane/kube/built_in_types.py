"""The types of the fields of Kubernetes' own kinds, for use with or without a cluster."""

from functools import cache
from pathlib import Path
from typing import Any

from sealane.api.model import Json
from sealane.kube import yaml
from sealane.kube.openapi import Schema

FILE = Path(__file__).with_suffix(".yaml")


def built_in_schema(api_version: str, kind: str) -> Schema | None:
    """Returns a schema that has only types. A quantity counts as a string, which it accepts."""
    kinds, definitions = _table()
    name = kinds.get(f"{api_version}/{kind}")
    return Schema(definitions[name], definitions) if name else None


@cache
def _table() -> tuple[dict[str, str], Json]:
    table = yaml.load(FILE.read_bytes())
    return table["kinds"], {name: _node(fields) for name, fields in table["types"].items()}


def _node(entry: Any) -> Json:
    """Expands an entry of the table to OpenAPI."""
    match entry:
        case [items]:
            return {"type": "array", "items": _node(items)}
        case {"*": values}:
            return {"type": "object", "additionalProperties": _node(values)}
        case dict():
            return {"type": "object", "properties": {k: _node(v) for k, v in entry.items()}}
        case "int-or-string":
            return {"format": entry}
    return {"$ref": entry} if "." in entry else {"type": entry}
