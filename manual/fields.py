"""The fields of a model, as its CRD has them, with the defaults that only the model knows."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel

from sealane.api.model import Json
from sealane.api.schema import schema_of

Model = type[BaseModel]


@dataclass(frozen=True)
class Field:
    name: str
    schema: Json
    required: bool
    default: Any
    """None if there is no default, or an empty one such as `false`, `0` or `[]`."""
    declared_in: Model
    structure: Model | None
    """The model of its value, or of the items of its list or map."""


@functools.cache
def fields_of(model: Model) -> list[Field]:
    whole, found = schema_of(model), []
    for name, info in model.model_fields.items():
        alias, default = str(info.alias), info.get_default(call_default_factory=True)
        schema = whole["properties"][alias]
        if isinstance(default, BaseModel):
            default = default.model_dump(by_alias=True, exclude_defaults=True)
        found.append(
            Field(
                alias,
                schema,
                required=alias in whole.get("required", ()),
                default=None if info.is_required() else default or None,
                declared_in=next(c for c in model.__mro__ if name in inspect.get_annotations(c)),
                structure=_structure(info.annotation) if "properties" in core(schema)[1] else None,
            )
        )
    return found


def within(schema: Json) -> tuple[str, Json] | None:
    """The step into a list or a map, as a path spells it, and the schema of what it holds."""
    if "items" in schema:
        return "[]", schema["items"]
    return (".*", schema["additionalProperties"]) if "additionalProperties" in schema else None


def core(schema: Json) -> tuple[str, Json]:
    """Step through any number of nested lists and maps, as `within` does through one."""
    path = ""
    while inner := within(schema):
        path, schema = path + inner[0], inner[1]
    return path, schema


def type_of(schema: Json) -> str:
    untyped = "int-or-string" if "x-kubernetes-int-or-string" in schema else "any"
    return str(schema.get("type", untyped))


def _structure(annotation: Any) -> Model | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_structure, get_args(annotation))), None)
