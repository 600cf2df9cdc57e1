"""Turns the API server's rejection of an object into problems that name a field and no secret."""

import contextlib
import re

from sealane.api.model import Json, Problem
from sealane.api.references import JsonPath
from sealane.base.redaction import Redactor
from sealane.base.text import suggest
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.manifest_files import is_a
from sealane.kube.resources import SECRETS
from sealane.registry import KINDS
from sealane.service.manifests import find_path

# Server-side apply reports type errors as text: `.spec.replicas: expected numeric, got ...`.
_TYPE_ERROR = re.compile(r"(?m)(?:^ +|\): )(\.[^\n]*?): ([^\n]*)")
_UNKNOWN = "unknown field"
_CAUSES = {
    "field not declared": _UNKNOWN,
    "expected string": "must be a string; put it in quotes",
    "expected numeric": "must be a number",
    "expected boolean": "must be true or false",
    "expected map": "must be a mapping",
    "expected list": "must be a list",
}


async def explain(client: KubeClient, body: Json, error: ApiError) -> list[Problem]:
    causes = [(cause.get("field", ""), cause.get("message", "")) for cause in error.causes]
    problems = []
    for field, message in causes or _TYPE_ERROR.findall(error.message) or [("", error.message)]:
        path = find_path(body, field.removeprefix("<nil>"))
        cause = next((new for old, new in _CAUSES.items() if message.startswith(old)), message)
        if cause == _UNKNOWN and path:
            names = await _field_names(client, body, path[:-1])
            cause += suggest(str(path[-1]), names) or "; remove it"
        elif is_a(body, SECRETS):
            path, cause = _secret_problem(body, path, cause)
        problems.append(Problem(path, cause))
    return problems


async def explain_unknown_kind(client: KubeClient, body: Json) -> Problem:
    if ours := next((kind for kind in KINDS if kind.kind == body["kind"]), None):
        return Problem(("apiVersion",), f"must be {ours.api_version}")
    try:
        response = await client.request("GET", f"/{_api_path(body)}")
    except ApiError:
        return Problem(("apiVersion",), "is not served; correct it, or add its CRD to the files")
    names = [each["kind"] for each in response.get("resources") or [] if "/" not in each["name"]]
    hint = suggest(body["kind"], names) or f" in {body['apiVersion']}; check the apiVersion"
    return Problem(("kind",), f"unknown kind{hint}")


def _api_path(body: Json) -> str:
    return f"{'apis' if '/' in body['apiVersion'] else 'api'}/{body['apiVersion']}"


def _secret_problem(body: Json, path: JsonPath, cause: str) -> tuple[JsonPath, str]:
    """Point back at `stringData`, which was sent as `data`, and mask any value that is quoted."""
    plain = body.get("stringData") or {}
    if path[:1] == ("data",) and (path[1] in plain if path[1:] else "data" not in body):
        path = ("stringData", *path[1:])
    if "secret contents redacted" in cause:
        return path, "is not valid for this type of Secret"
    redactor = Redactor()
    redactor.add(*filter(None, [*plain.values(), *(body.get("data") or {}).values()]))
    return path, redactor.redact(cause)


async def _field_names(client: KubeClient, body: Json, path: JsonPath) -> list[str]:
    """Return the field names at a path in the server's OpenAPI schema, or none if it is unknown."""
    if path == ("metadata",):  # A new CRD's schema takes some seconds to be published.
        return ["name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"]
    with contextlib.suppress(ApiError, LookupError, StopIteration):
        response = await client.request("GET", f"/openapi/v3/{_api_path(body)}")
        schemas = response["components"]["schemas"]
        schema = next(each for name, each in schemas.items() if name.endswith(f".{body['kind']}"))
        for part in path:
            inner = schema.get("items") or schema.get("additionalProperties")
            schema = inner or schema["properties"][part]
            if target := schema.get("allOf", [schema])[0].get("$ref"):
                schema = schemas[target.rpartition("/")[2]]
        return list(schema["properties"])
    return []
