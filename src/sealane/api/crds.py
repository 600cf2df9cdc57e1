"""The CustomResourceDefinition of each kind."""

from sealane.api.columns import Column
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.schema import schema_of

APPLY_CRDS = "`sealane crds | kubectl apply --server-side --force-conflicts -f -`"


def crd(kind: Kind) -> Json:
    names: Json = {
        "kind": kind.kind,
        "listKind": f"{kind.kind}List",
        "plural": kind.plural,
        "singular": kind.kind.lower(),
    }
    if kind.categories:
        names["categories"] = list(kind.categories)
    if kind.short_names:
        names["shortNames"] = list(kind.short_names)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.crd_name, "labels": {"app.kubernetes.io/part-of": "sealane"}},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": names,
            "versions": [_version(kind, name) for name in kind.versions],
        },
    }


def _version(kind: Kind, name: str) -> Json:
    schema = schema_of(kind.model)
    has_status = "status" in schema["properties"]
    if has_status and kind.group == "sealane.dev":
        # Status has one writer. Tracking who owns each of its fields would only slow each write.
        status = schema["properties"]["status"] | {"x-kubernetes-map-type": "atomic"}
        schema = schema | {"properties": schema["properties"] | {"status": status}}
    return {
        "name": name,
        "served": True,
        "storage": name == kind.version,
        **({"subresources": {"status": {}}} if has_status else {}),
        "additionalPrinterColumns": [_column(column) for column in kind.columns],
        "schema": {"openAPIV3Schema": schema},
    }


def _column(column: Column) -> Json:
    shown = {"name": column.name, "type": column.type, "jsonPath": column.path}
    return shown | ({"priority": 1} if column.wide else {})


def missing_fields(wanted: Json, actual: Json, path: str = "") -> list[str]:
    """The fields of schema `wanted` that an API server using schema `actual` would drop."""
    if "additionalProperties" in actual:
        inner = wanted.get("additionalProperties")
        return missing_fields(inner, actual["additionalProperties"], f"{path}.*") if inner else []
    keeps_all = actual.get("x-kubernetes-preserve-unknown-fields", False)
    if "items" in wanted and "items" in actual:
        return missing_fields(wanted["items"], actual["items"], f"{path}[]")
    missing = [f"{path}.*"] if "additionalProperties" in wanted and not keeps_all else []
    known = actual.get("properties", {})
    for name, schema in wanted.get("properties", {}).items():
        if name in known:
            missing += missing_fields(schema, known[name], f"{path}.{name}")
        elif not keeps_all:
            missing.append(f"{path}.{name}")
    return missing
