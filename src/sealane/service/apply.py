"""Applies manifests to the hub, after a server-side dry run has accepted all of them.

The server's rejections become problems that name a field and no secret.
"""

import asyncio
import base64
import contextlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from sealane.api.model import Json, Problem
from sealane.api.references import JsonPath
from sealane.base.errors import TerminalError
from sealane.base.redaction import Redactor
from sealane.base.text import suggest
from sealane.kube.client import KubeClient
from sealane.kube.discovery import Discovery
from sealane.kube.documents import Document
from sealane.kube.errors import ApiError, Conflict
from sealane.kube.manifest_files import describe, is_a
from sealane.kube.resources import CRDS, NAMESPACES, SECRETS, Resource, group_of
from sealane.registry import KINDS, find_kind
from sealane.service.manifests import duplicates, find_path, invalid_manifests

# The field manager differs from the operator's, so an apply never removes the operator's fields.
MANAGER = "sealane-up"
# A dry run needs an existing namespace. This one replaces a missing one, as it has no user objects.
_DRY_RUN_NAMESPACE = "kube-node-lease"
_SET_BY_SERVER = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "uid")
_CRD_SECONDS = 30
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


async def apply_manifests(client: KubeClient, documents: list[Document]) -> None:
    """Apply documents that `read_manifests` returned: CRDs, then Namespaces, then the rest.

    An object whose CRD is in the files can be checked only once that CRD is applied.
    """
    applier = _Applier(client, {obj["metadata"]["name"] for obj in await client.list(NAMESPACES)})
    await applier.ensure_namespace(_DRY_RUN_NAMESPACE)
    crds = [document for document in documents if is_a(document.body, CRDS)]
    defined = {_defined_kind(document.body) for document in crds}
    custom = [d for d in documents if (group_of(d.body["apiVersion"]), d.body["kind"]) in defined]
    checked_later = set(map(id, custom))
    await _run_step(
        applier.check, [d for d in documents if id(d) not in checked_later], "nothing was applied"
    )
    if problems := duplicates([d for d in map(applier.with_namespace, documents) if d]):
        raise invalid_manifests(problems)
    partial = "other objects were applied, but nothing was deployed"
    await _run_step(applier.apply_crd, crds, partial)
    await _run_step(applier.check_custom, custom, "only the CRDs were applied")
    await _run_step(applier.apply, [d for d in documents if is_a(d.body, NAMESPACES)], partial)
    rest = [d for d in documents if not is_a(d.body, NAMESPACES) and not is_a(d.body, CRDS)]
    await _run_step(applier.apply, rest, partial)


async def _run_step(
    step: Callable[[Document], Awaitable[list[Problem]]], documents: list[Document], outcome: str
) -> None:
    results = await asyncio.gather(*map(step, documents))
    pairs = zip(documents, results, strict=True)
    if problems := [line for document, found in pairs for line in describe(document, found)]:
        raise invalid_manifests(problems, outcome)


class _Applier:
    def __init__(self, client: KubeClient, namespaces: set[str]) -> None:
        self._client = client
        self._discovery = Discovery(client)
        self._resources: dict[int, Resource] = {}
        self._namespaces = namespaces

    def with_namespace(self, document: Document) -> Document | None:
        """Return the document in its final namespace, or None if its kind is not served yet."""
        resource = self._resources.get(id(document))
        return replace(document, body=_prepare(document.body, resource)) if resource else None

    async def check(self, document: Document) -> list[Problem]:
        body = document.body
        try:
            resource = await self._discovery.resource(body["apiVersion"], body["kind"])
        except TerminalError as error:
            return [Problem(("apiVersion",), error.message)]
        if resource is None:
            return [await _explain_unknown_kind(self._client, body)]
        self._resources[id(document)] = resource
        return await self.apply(document, dry_run=True)

    async def check_custom(self, document: Document) -> list[Problem]:
        """Check with retries, because a changed CRD takes effect some time after it is stored."""
        for pause in (0.1, 0.4, 1.5):
            if not await self.check(document):
                return []
            await asyncio.sleep(pause)
        return await self.check(document)

    async def apply_crd(self, document: Document) -> list[Problem]:
        if problems := await self.apply(document):
            return problems
        group, kind = _defined_kind(document.body)
        served = [each["name"] for each in document.body["spec"]["versions"] if each.get("served")]
        try:
            async with asyncio.timeout(_CRD_SECONDS):
                for version in served:
                    while not await self._discovery.resource(f"{group}/{version}", kind):
                        await asyncio.sleep(0.1)
        except TimeoutError:
            return [Problem(("spec", "names"), "is not being served; does another CRD use them?")]
        return []

    async def apply(self, document: Document, *, dry_run: bool = False) -> list[Problem]:
        resource = self._resources[id(document)]
        obj = _prepare(document.body, resource)
        if (namespace := obj["metadata"].get("namespace")) and namespace not in self._namespaces:
            try:
                await self.ensure_namespace(namespace, dry_run=dry_run)
            except ApiError as error:
                cause = error.causes[0]["message"] if error.causes else error.message
                return [Problem(("metadata", "namespace"), cause)]
            if dry_run:
                obj["metadata"]["namespace"] = _DRY_RUN_NAMESPACE
        try:
            await self._client.apply(resource, obj, manager=MANAGER, force=True, dry_run=dry_run)
        except TerminalError as error:
            return [Problem(("metadata", "name"), error.message)]
        except ApiError as error:
            return await _explain_rejection(self._client, document.body, error)
        return []

    async def ensure_namespace(self, name: str, *, dry_run: bool = False) -> None:
        if name in self._namespaces:
            return
        obj = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        with contextlib.suppress(Conflict):
            await self._client.create(NAMESPACES, obj, params={"dryRun": "All"} if dry_run else {})
        if not dry_run:
            self._namespaces.add(name)


def _defined_kind(crd: Json) -> tuple[str, str]:
    match crd:
        case {"spec": {"group": str(group), "names": {"kind": str(kind)}}}:
            return group, kind
    return "", ""


def _prepare(body: Json, resource: Resource) -> Json:
    """Drop server-set fields, so that the output of `get -o yaml` can be applied anywhere."""
    metadata = {key: v for key, v in body["metadata"].items() if key not in _SET_BY_SERVER}
    namespace = metadata.pop("namespace", None) or "default"
    obj = {key: value for key, value in body.items() if key != "status"}
    obj["metadata"] = metadata | ({"namespace": namespace} if resource.namespaced else {})
    if (kind := find_kind(resource.kind)) and kind.group == group_of(resource.api_version):
        # An empty field, such as a bare `config:`, is null, which server-side apply refuses.
        return kind.model.model_validate(obj).model_dump(by_alias=True, exclude_unset=True)
    if is_a(body, SECRETS) and (plain := obj.pop("stringData", None)):
        # The server records no field manager for stringData, so a removed key would stay.
        encoded = {key: base64.b64encode((v or "").encode()).decode() for key, v in plain.items()}
        obj["data"] = (obj.get("data") or {}) | encoded
    return obj


async def _explain_rejection(client: KubeClient, body: Json, error: ApiError) -> list[Problem]:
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


async def _explain_unknown_kind(client: KubeClient, body: Json) -> Problem:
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
