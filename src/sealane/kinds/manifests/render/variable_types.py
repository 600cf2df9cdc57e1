"""Turns substituted text into a number or a boolean, where the field takes one.

The field's schema decides. Where there is none, a variable without quotes may change its type.
Only the one scalar is ever parsed, so a value cannot add structure.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from sealane.api.kinds import CLUSTER, ROLLOUT_SEQUENCE
from sealane.kinds.manifests.render.schemas import Schemas
from sealane.kinds.manifests.render.source_files import BuildError
from sealane.kinds.manifests.render.substitution import MAX_PROBLEMS, FilledField
from sealane.kube import yaml
from sealane.kube.documents import FieldPath, format_path
from sealane.kube.openapi import Schema

Scalar = bool | int | float
Change = tuple[FilledField, Scalar]

# The Python types that each OpenAPI type accepts, and its name in a message.
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
}
# The ends of paths that take strings by convention, as in Helm values that a chart copies to a pod.
_CONVENTIONAL_STRINGS = re.compile(
    r"(?i)(\.name|\.namespace|image\.?tag|(args|command)\.\d+|env(s|vars)?\.\d+\.value"
    r"|(labels|annotations|nodeselector|env|envvars|\.limits|\.requests)\.[^.]*)$"
)
# Helm reads numbers as floats, and a template prints this one as 1e+06.
_HELM_EXPONENT_FROM = 1_000_000
# Their `values` are most often copied into `substitute`, which takes only strings.
_FLEET_VALUES = [(each.api_version, each.kind) for each in (CLUSTER, ROLLOUT_SEQUENCE)]


def find_changes(
    fields: Sequence[FilledField], schemas: Schemas
) -> tuple[list[Change], list[Change]]:
    """Return the changes that schemas require, and those to make if the author used no quotes."""
    required: list[Change] = []
    if_unquoted: list[Change] = []
    problems = []
    for field in fields:
        schema, is_embedded = _schema_of(field, schemas)
        value, declared = yaml.plain_scalar(field.text.strip()), str(schema.node.get("type"))
        if schema.node.get("format") == "int-or-string":
            # Kubernetes' own fields of this type take a name or a percentage, but never "80".
            if field.text.strip().isdecimal() and type(value) is int:
                required.append((field, value))
        elif declared in _TYPES:
            accepted, expected = _TYPES[declared]
            if field.is_placeholder:
                required.append((field, accepted[0](1)))
            elif type(value) in accepted:
                required.append((field, value))
            elif not is_embedded:  # What reads an embedded object may fill in more of it.
                problems.append(_problem(field, expected))
        elif declared != "string" and _may_change(field, value, schema):
            if_unquoted.append((field, value))
    if problems:
        raise BuildError(*problems[:MAX_PROBLEMS])
    return required, if_unquoted


def _schema_of(field: FilledField, schemas: Schemas) -> tuple[Schema, bool]:
    """Return a field's schema, and whether it comes from an object embedded in the document."""
    value: Any = field.document.body
    schema, is_embedded = schemas.of(value["apiVersion"], value["kind"]), False
    for key in field.path:
        child = schema.child(key)
        if _is_schemaless(child) and isinstance(value, dict) and "kind" in value:
            embedded = schemas.of(str(value.get("apiVersion", "")), str(value["kind"])).child(key)
            if not _is_schemaless(embedded):
                child, is_embedded = embedded, True
        schema, value = child, value[key]
    return schema, is_embedded


def _is_schemaless(schema: Schema) -> bool:
    describes_content = schema.node.keys() & {"properties", "additionalProperties", "format"}
    return schema.node.get("type", "object") == "object" and not describes_content


def _may_change(field: FilledField, value: Any, schema: Schema) -> bool:
    """Whether the lack of quotes would give `value`. The text must survive, as 1.10 would not."""
    if not (field.is_whole and isinstance(value, Scalar) and json.dumps(value) == field.text):
        return False
    if schema.node.get("x-kubernetes-int-or-string"):
        is_quantity = "KMGTPE" in str(schema.node.get("pattern"))
        return type(value) is int and not is_quantity
    body = field.document.body
    if (body["apiVersion"], body["kind"]) in _FLEET_VALUES:
        return False
    limit = _HELM_EXPONENT_FROM if {"values", "valuesObject"} & set(field.path) else 2**53
    return abs(value) < limit and not _CONVENTIONAL_STRINGS.search(_dotted(field.path))


def _dotted(path: FieldPath) -> str:
    return "".join(f".{str(part).replace('.', '_')}" for part in path[-3:])


def _problem(field: FilledField, expected: str) -> str:
    """Describe a value of the wrong type without quoting it, because it may be a secret."""
    document, names = field.document, " and ".join(f"${{{name}}}" for name in field.names)
    cause = f"{format_path(field.source_path)} takes {expected}; correct the value of {names}"
    return f"{document.file}:{document.line_of(field.source_path)}: {cause}"
