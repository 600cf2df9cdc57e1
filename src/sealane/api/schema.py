"""Turns a model into the structural OpenAPI schema that Kubernetes asks of a CRD."""

import ast
import functools
import inspect
import sys
from collections.abc import Iterable
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from sealane.api.model import Json, Manifest, Schema

_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
_SCALARS: dict[Any, Json] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer", "format": "int64"},
    float: {"type": "number"},
    Any: _ANYTHING,
}
_LENGTHS = {"string": "Length", "array": "Items", "object": "Properties"}


def schema_of(annotation: Any) -> Json:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _constrained(schema_of(arguments[0]), arguments[1:])
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin is dict:
        if arguments[1] is Any:
            return {"type": "object", **_ANYTHING}
        return {"type": "object", "additionalProperties": schema_of(arguments[1])}
    if origin in (Union, UnionType):
        choices = [each for each in arguments if each is not NoneType]
        if set(choices) == {int, str}:
            return {"x-kubernetes-int-or-string": True}
        return schema_of(choices[0]) if len(choices) == 1 else dict(_ANYTHING)
    if annotation in _SCALARS:
        return dict(_SCALARS[annotation])
    return _object(annotation)


def describe(model: type[BaseModel], field: str) -> str:
    """The docstring under a field, from the nearest class that gives one."""
    for owner in model.__mro__:
        if not owner.__module__.startswith("sealane."):
            continue
        if text := _docstrings(owner.__module__).get((owner.__name__, field)):
            return text
    return ""


def _object(model: type[BaseModel]) -> Json:
    properties, required = {}, []
    for name, field in model.model_fields.items():
        schema = _constrained(schema_of(field.annotation), field.metadata)
        if description := field.description or describe(model, name):
            schema["description"] = description
        properties[str(field.alias)] = schema
        if field.is_required():
            required.append(field.alias)
    result: Json = {"type": "object", "properties": properties}
    if issubclass(model, Manifest):
        properties["metadata"] = {"type": "object"}
        required = [name for name in required if name not in ("apiVersion", "kind", "metadata")]
        result["description"] = " ".join((model.__doc__ or "").split())
    return result | ({"required": required} if required else {})


def _constrained(schema: Json, metadata: Iterable[Any]) -> Json:
    unit = _LENGTHS.get(schema.get("type", ""), "")
    keywords = {
        "min_length": f"min{unit}",
        "max_length": f"max{unit}",
        "ge": "minimum",
        "le": "maximum",
        "pattern": "pattern",
    }
    for item in metadata:
        if isinstance(item, FieldInfo):
            schema = _constrained(schema, item.metadata)
        elif isinstance(item, Schema):
            schema = {k: v for k, v in (schema | item.keywords).items() if v is not None}
        else:
            limits = {keyword: getattr(item, name, None) for name, keyword in keywords.items()}
            schema |= {keyword: limit for keyword, limit in limits.items() if limit is not None}
    return schema


@functools.cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    # Read here, not by pydantic as each class is made, so that only CRD output pays for it.
    found = {}
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if not isinstance(node, ast.ClassDef):
            continue
        for pair in pairwise(node.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                    found[node.name, name] = " ".join(text.split())
    return found
