"""Turns an API server's refusal of an object into problems that name a field and hide secrets."""

import contextlib
import re
from typing import Any

from sealane.api.model import Json, Problem
from sealane.base.redaction import Redactor
from sealane.base.text import suggest
from sealane.cli.manifests import is_secret
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.registry import KINDS

_Path = tuple[str | int, ...]

# Server-side apply reports faults of type as text: `.spec.replicas: expected numeric, got ...`.
_TYPE_FAULT = re.compile(r"(?m)(?:^ +|\): )(\.[^\n]*?): ([^\n]*)")
_ITEM = re.compile(r"\[([^\]]*)\]")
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
    faults = [(cause.get("field", ""), cause.get("message", "")) for cause in error.causes]
    problems = []
    for field, message in faults or _TYPE_FAULT.findall(error.message) or [("", error.message)]:
        path = find_path(body, field.removeprefix("<nil>"))
        cause = next((new for old, new in _CAUSES.items() if message.startswith(old)), message)
        if cause == _UNKNOWN and path:
            names = await _field_names(client, body, path[:-1])
            cause += suggest(str(path[-1]), names) or "; remove it"
        elif is_secret(body):
            path, cause = _for_secret(body, path, cause)
        problems.append(Problem(path, cause))
    return problems


async def explain_unknown_kind(client: KubeClient, body: Json) -> Problem:
    if ours := next((kind for kind in KINDS if kind.kind == body["kind"]), None):
        return Problem(("apiVersion",), f"must be {ours.api_version}")
    try:
        answer = await client.request("GET", f"/{_root(body)}")
    except ApiError:
        return Problem(("apiVersion",), "is not served; correct it, or add its CRD to the files")
    names = [each["kind"] for each in answer.get("resources") or [] if "/" not in each["name"]]
    cure = suggest(body["kind"], names) or f" in {body['apiVersion']}; check the apiVersion"
    return Problem(("kind",), f"unknown kind{cure}")


def _root(body: Json) -> str:
    return f"{'apis' if '/' in body['apiVersion'] else 'api'}/{body['apiVersion']}"


def _for_secret(body: Json, path: _Path, cause: str) -> tuple[_Path, str]:
    """The server saw `stringData` as `data`, and may quote a piece of a value it cannot parse."""
    plain = body.get("stringData") or {}
    if path[:1] == ("data",) and (path[1] in plain if path[1:] else "data" not in body):
        path = ("stringData", *path[1:])
    if "secret contents redacted" in cause:
        return path, "is not valid for this type of Secret"
    redactor = Redactor()
    redactor.add(*filter(None, [*plain.values(), *(body.get("data") or {}).values()]))
    return path, redactor.redact(cause)


def find_path(value: Any, field: str) -> _Path:
    """Follows the object as it reads a path, since a key may itself hold dots."""
    if not field:
        return ()
    part: str | int
    if item := _ITEM.match(field):
        part = _index(value, item[1]) if isinstance(value, list) else item[1]
        rest = field[item.end() :]
    else:
        field = field.removeprefix(".")
        keys = value if isinstance(value, dict) else ()
        fitting = [key for key in keys if f"{field}.".startswith((f"{key}.", f"{key}["))]
        part = max(fitting, key=len, default=re.split(r"(?<=.)[.\[]", field)[0])
        rest = field[len(part) :]
    try:
        inner = value[part]
    except (LookupError, TypeError):
        inner = None
    return (part, *find_path(inner, rest))


def _index(items: list[Any], selector: str) -> str | int:
    """An item is named by its position, or by its keys, as in `port=80,protocol="TCP"`."""
    if selector.isdecimal():
        return int(selector)
    wanted = re.findall(r'(\w+)="?([^",]*)', selector)
    for index, item in enumerate(items):
        if isinstance(item, dict) and all(str(item.get(k, text)) == text for k, text in wanted):
            return index
    return selector


async def _field_names(client: KubeClient, body: Json, path: _Path) -> list[str]:
    """The fields that the server's schema has at a place, or none if it does not say."""
    if path == ("metadata",):  # The schema of a CRD that is seconds old is not published yet.
        return ["name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"]
    with contextlib.suppress(ApiError, LookupError, StopIteration):
        answer = await client.request("GET", f"/openapi/v3/{_root(body)}")
        schemas = answer["components"]["schemas"]
        schema = next(each for name, each in schemas.items() if name.endswith(f".{body['kind']}"))
        for part in path:
            inner = schema.get("items") or schema.get("additionalProperties")
            schema = inner or schema["properties"][part]
            if target := schema.get("allOf", [schema])[0].get("$ref"):
                schema = schemas[target.rpartition("/")[2]]
        return list(schema["properties"])
    return []
