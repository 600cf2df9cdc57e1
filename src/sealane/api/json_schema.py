"""JSON Schemas for editors, made from the CRDs' schemas so that the two cannot disagree."""

from collections.abc import Sequence

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.schema import schema_of

ALL_KINDS = "sealane.json"
_DRAFT = "http://json-schema.org/draft-07/schema#"
_TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}
_METADATA = {
    "type": "object",
    "description": "The object's name, namespace, labels and annotations.",
    "properties": {
        "name": {"type": "string", "maxLength": 253},
        "namespace": {"type": "string", "maxLength": 63},
        "labels": _TEXTS,
        "annotations": _TEXTS,
    },
}


def schema_files(kinds: Sequence[Kind]) -> dict[str, Json]:
    """Return the schemas by file name: one for each kind, and one that picks among them."""
    files = {_file_of(kind): json_schema(kind) for kind in kinds}
    return files | {ALL_KINDS: any_kind({kind: {"$ref": _file_of(kind)} for kind in kinds})}


def bundle(kinds: Sequence[Kind]) -> Json:
    """Return every kind in one document that refers to no other."""
    return any_kind({kind: _of_kind(kind) for kind in kinds})


def json_schema(kind: Kind) -> Json:
    return {"$schema": _DRAFT, **_of_kind(kind)}


def any_kind(schemas: dict[Kind, Json]) -> Json:
    """Combine the schemas. Other projects' objects pass, since they share files with ours."""
    cases = [
        _when({"apiVersion": {"enum": _api_versions(kind)}, "kind": {"const": kind.kind}}, schema)
        for kind, schema in schemas.items()
    ]
    own = {"apiVersion": {"const": "sealane.dev/v1"}}
    names = [kind.kind for kind in schemas if kind.group == "sealane.dev"]
    cases.append(_when(own, {"properties": {"kind": {"enum": names}}}))
    return {"$schema": _DRAFT, "title": "Sealane", "allOf": cases}


def _of_kind(kind: Kind) -> Json:
    schema = _plain(schema_of(kind.model))
    fields = schema["properties"]
    fields["apiVersion"]["enum"] = _api_versions(kind)
    fields["kind"]["enum"] = [kind.kind]
    fields["metadata"] = _METADATA
    fields["status"] = {"type": "object", "description": "Sealane writes this."}
    schema["required"] = ["apiVersion", "kind", "metadata", *schema.get("required", [])]
    return {"title": kind.kind, **schema}


def _plain(schema: Json) -> Json:
    """Drop Kubernetes' own keywords, and make unknown fields errors as `sealane validate` does."""
    result = {key: value for key, value in schema.items() if not key.startswith("x-kubernetes-")}
    if result.get("format") == "int64":
        del result["format"]
    if schema.get("x-kubernetes-int-or-string"):
        result["type"] = ["integer", "string"]
    for key in ("items", "additionalProperties"):
        if key in schema:
            result[key] = _plain(schema[key])
    if "properties" in schema:
        result["properties"] = {name: _plain(each) for name, each in schema["properties"].items()}
        if not schema.get("x-kubernetes-preserve-unknown-fields"):
            result["additionalProperties"] = False
    return result


def _when(fields: Json, schema: Json) -> Json:
    return {"if": {"type": "object", "properties": fields, "required": [*fields]}, "then": schema}


def _api_versions(kind: Kind) -> list[str]:
    return [f"{kind.group}/{version}" for version in kind.versions]


def _file_of(kind: Kind) -> str:
    return f"{kind.kind.lower()}.json"
