"""A thin asyncio client for the Kubernetes API, over plain dictionaries."""

import asyncio
import contextlib
import copy
import itertools
import random
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Literal, Self

import aiohttp
import orjson
from yarl import URL

from sealane import __version__
from sealane.api.model import Json
from sealane.base.addresses import AddressDenied
from sealane.base.http import client_session
from sealane.base.ratelimit import RateLimit
from sealane.kube.auth import ExecAuth
from sealane.kube.config import Connection
from sealane.kube.errors import Gone, NotFound, Unreachable, api_error
from sealane.kube.resources import Resource

Params = Mapping[str, str]
_Headers = list[tuple[str, str]]
_Objects = list[Json]
PatchType = Literal["merge", "json", "strategic-merge"]

FIELD_MANAGER = "sealane"
PAGE_SIZE = 500
WATCH_SECONDS = (30, 40)
"""The range of a watch's timeout. Bookmarks are optional, so only its end proves it was alive."""
_WATCH_GRACE = 10
MAX_ANSWER_BYTES = 256 * 1024**2
_MAX_IN_FLIGHT = 32
_THROTTLED_TRIES = 8
_NOT_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_JSON = "application/json"
_METADATA = _JSON + ";as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class KubeClient:
    """Close it, or use it as an async context manager. Every request has a deadline."""

    def __init__(
        self, connection: Connection, *, timeout: float = 60, limit: RateLimit | None = None
    ) -> None:
        self.connection, self._limit = connection, limit
        self._timeout = aiohttp.ClientTimeout(total=timeout, sock_connect=10)
        self._in_flight = asyncio.Semaphore(_MAX_IN_FLIGHT)
        self._on_warning: Callable[[str], None] | None = None
        self._mask: Callable[[str], str] = str
        self._on_lost: Callable[[], None] = lambda: None
        self._before_write: Callable[[], None] = lambda: None
        self._act_as = list(connection.act_as)
        self._session = client_session(
            timeout=self._timeout,
            proxy_env=None,  # The Connection has already chosen the proxy.
            headers={"User-Agent": f"sealane/{__version__}", "Accept-Encoding": "identity"},
            tls=connection.tls,
            limit=0,
            keepalive_timeout=60,
            guarded=connection.guarded,
            trust_proxy=not connection.names_proxy,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._session.close()

    def view(
        self,
        *,
        user: str = "",
        on_warning: Callable[[str], None] | None = None,
        limit: RateLimit | None = None,
        timeout: float = 0,
        on_lost: Callable[[], None] | None = None,
        dedicated_queue: bool = False,
        before_write: Callable[[], None] | None = None,
        mask: Callable[[str], str] | None = None,
    ) -> Self:
        """Returns a client that shares these connections, with another user, limits or hooks.

        `on_lost` is called when a request gets no response, or one that suggests an outage.
        With `dedicated_queue`, the new client does not wait behind this one's requests.
        `before_write` is called just before each write is sent, and may raise to stop it.
        `mask` rewrites the server's errors and warnings.
        """
        other = copy.copy(self)
        other._mask = mask or self._mask
        other._on_lost = on_lost or self._on_lost
        other._before_write = before_write or self._before_write
        if timeout:
            other._timeout = aiohttp.ClientTimeout(total=timeout, sock_connect=10)
        if dedicated_queue:
            other._in_flight = asyncio.Semaphore(_MAX_IN_FLIGHT)
        other._limit = limit or self._limit
        other._on_warning = on_warning or self._on_warning
        if user:
            other._act_as = [("Impersonate-User", user)]
        return other

    async def request(
        self,
        method: str,
        path: str,
        *,
        body: Any = None,
        params: Params | None = None,
        content_type: str = _JSON,
        accept: str = _JSON,
    ) -> Json:
        data = None if body is None else _encode(body, content_type)
        headers = [("Accept", accept), ("Content-Type", content_type)]
        if self._limit:
            # Wait before taking the semaphore, which is shared with views that have no limit.
            await self._limit.wait()
        async with self._in_flight, self._send(method, path, params, headers, data) as response:
            raw = await _body(response)
        return self._parse(raw)

    async def read(self, path: str, params: Params | None = None) -> bytes:
        """Returns a response body without parsing it."""
        async with self._in_flight, self._send("GET", path, params, [], None) as response:
            return await _body(response)

    async def lines(self, path: str, prefix: bytes) -> list[str]:
        """Streams a long text response, and keeps only the lines that start with `prefix`."""
        async with self._in_flight, self._send("GET", path, None, [], None) as response:
            try:
                return [
                    line.decode()[:2048]
                    async for line in response.content
                    if line.startswith(prefix)
                ]
            except UnicodeDecodeError:
                raise self._not_an_api_server() from None

    async def get(self, resource: Resource, namespace: str, name: str) -> Json:
        return await self.request("GET", resource.path(namespace, name))

    async def find(self, resource: Resource, namespace: str, name: str) -> Json | None:
        try:
            return await self.get(resource, namespace, name)
        except NotFound:
            return None

    async def pages(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        params: Params | None = None,
        metadata_only: bool = False,
    ) -> AsyncIterator[Json]:
        """Yields each page of a list. All pages have the same resourceVersion."""
        query = {"limit": str(PAGE_SIZE), **(params or {})}
        accept = _METADATA.format("List") if metadata_only else _JSON
        while True:
            page = await self.request("GET", resource.path(namespace), params=query, accept=accept)
            if "metadata" not in page:
                raise self._not_an_api_server()
            page["items"] = page.get("items") or []
            for item in page["items"]:
                item["apiVersion"], item["kind"] = resource.api_version, resource.kind
            yield page
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    async def list(
        self, resource: Resource, namespace: str = "", *, selector: str = ""
    ) -> list[Json]:
        """Lists all objects. If the continue token expires, it lists again without paging."""

        async def items(**params: str) -> _Objects:
            pages = self.pages(resource, namespace, params={"labelSelector": selector, **params})
            return [item async for page in pages for item in page["items"]]

        try:
            return await items()
        except Gone:
            return await items(limit="0")

    async def create(self, resource: Resource, obj: Json, *, params: Params | None = None) -> Json:
        path = resource.path(obj["metadata"].get("namespace", ""))
        return await self.request("POST", path, body=obj, params=_with_field_manager(params))

    async def replace(self, resource: Resource, obj: Json, *, subresource: str = "") -> Json:
        """Raises Conflict unless the object's resourceVersion is the newest."""
        path = _path_of(resource, obj, subresource)
        return await self.request("PUT", path, body=obj, params=_with_field_manager(None))

    async def apply(
        self,
        resource: Resource,
        obj: Json,
        *,
        manager: str = FIELD_MANAGER,
        force: bool = False,
        dry_run: bool = False,
        strict: bool = True,
    ) -> Json:
        """Server-side apply. If `strict`, an unknown field is refused."""
        params = {"fieldManager": manager, "force": str(force).lower()}
        params["fieldValidation"] = "Strict" if strict else "Ignore"
        return await self.request(
            "PATCH",
            _path_of(resource, obj),
            body=obj,
            params=params | ({"dryRun": "All"} if dry_run else {}),
            content_type="application/apply-patch+yaml",
        )

    async def patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        patch: Any,
        *,
        type: PatchType = "merge",
        subresource: str = "",
        params: Params | None = None,
    ) -> Json:
        return await self.request(
            "PATCH",
            resource.path(namespace, name, subresource),
            body=patch,
            params=_with_field_manager(params),
            content_type=f"application/{type}-patch+json",
        )

    async def delete(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        *,
        uid: str = "",
        propagation: str = "Background",
    ) -> Json:
        """With a `uid`, it raises Conflict rather than delete a newer object of the same name."""
        options: Json = {"propagationPolicy": propagation}
        if uid:
            options["preconditions"] = {"uid": uid}
        return await self.request("DELETE", resource.path(namespace, name), body=options)

    async def watch(
        self,
        resource: Resource,
        namespace: str,
        version: str,
        *,
        params: Params | None = None,
        metadata_only: bool = False,
    ) -> AsyncIterator[tuple[str, Json]]:
        """Yields events after `version`, with bookmarks. Returns if a stream closes early."""
        query = {**(params or {}), "watch": "true", "allowWatchBookmarks": "true"}
        headers = [("Accept", _METADATA.format("") if metadata_only else _JSON)]
        path, unverified = resource.path(namespace), version
        while True:
            seconds, began = random.randint(*WATCH_SECONDS), time.monotonic()
            query |= {"resourceVersion": version, "timeoutSeconds": str(seconds)}
            limit = aiohttp.ClientTimeout(connect=10, sock_read=seconds + _WATCH_GRACE)
            async with self._send("GET", path, query, headers, None, limit) as response:
                rest = bytearray()
                async for chunk in response.content.iter_any():
                    _append_limited(rest, chunk)
                    if b"\n" not in chunk:
                        continue
                    *lines, last = bytes(rest).split(b"\n")
                    rest = bytearray(last)
                    for type, obj in map(self._event, filter(bytes.strip, lines)):
                        obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind
                        version = obj["metadata"].get("resourceVersion", version)
                        yield type, obj
            if time.monotonic() - began < 0.9 * seconds:
                return
            if version == unverified:
                await self._check_not_restored(path, params or {}, version)
            unverified = ""
            yield "BOOKMARK", {"metadata": {"resourceVersion": version}}

    def _event(self, line: bytes) -> tuple[str, Json]:
        match self._parse(line):
            case {"type": "ERROR", "object": dict(status)}:
                raise api_error(status.get("code", 500), status)
            case {"type": str(type), "object": {"metadata": dict()} as obj}:
                return type, obj
        raise self._not_an_api_server()

    async def _check_not_restored(self, path: str, params: Params, version: str) -> None:
        """Raises Gone if etcd was restored to before `version`. Such a watch would stay silent."""
        accept = _METADATA.format("List")
        page = await self.request("GET", path, params={**params, "limit": "1"}, accept=accept)
        newest = str((page.get("metadata") or {}).get("resourceVersion"))
        if newest.isdecimal() and version.isdecimal() and int(newest) < int(version):
            raise Gone(410, {"message": f"the API server's history has gone back to {newest}"})

    @contextlib.asynccontextmanager
    async def _send(
        self,
        method: str,
        path: str,
        params: Params | None,
        headers: _Headers,
        data: bytes | None,
        timeout: aiohttp.ClientTimeout | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        connection = self.connection
        url = URL(connection.server + path, encoded=True).with_query(params)
        renewed = False
        try:
            for attempt in itertools.count(1):
                authorization = await connection.auth.header()
                auth_headers = [("Authorization", authorization)] if authorization else []
                tls = connection.auth.tls if isinstance(connection.auth, ExecAuth) else None
                if method != "GET":
                    self._before_write()
                async with self._session.request(
                    method,
                    url,
                    data=data,
                    headers=headers + self._act_as + auth_headers,
                    timeout=timeout or self._timeout,
                    ssl=tls or True,
                    proxy=connection.proxy,
                    server_hostname=connection.server_name,
                    allow_redirects=False,
                ) as response:
                    if response.status < 300:
                        connection.clock.observe(response.headers.get("Date", ""))
                        self._report_warnings(response)
                        yield response
                        return
                    error = api_error(response.status, _parse_object(await _body(response)))
                    error.message = self._mask(error.message)
                    error.args = (error.message,)
                    pause = response.headers.get("Retry-After", "")
                # After a 5xx, a write may have taken effect.
                asked_to_wait = error.code >= 500 and pause and method == "GET"
                if (error.code == 429 or asked_to_wait) and attempt < _THROTTLED_TRIES:
                    await asyncio.sleep(min(int(pause), 30) if pause.isdecimal() else 1)
                elif error.code == 401 and not renewed and connection.auth.refused():
                    renewed = True
                else:
                    if error.outage:
                        self._on_lost()
                    raise error
        except AddressDenied as cause:
            self._on_lost()
            field = "server or proxy-url" if connection.names_proxy else "server"
            raise Unreachable(f"the kubeconfig's {field}: {cause}") from None
        except aiohttp.ClientHttpProxyError as cause:
            self._on_lost()
            # aiohttp's message quotes the proxy's URL, with its password.
            why = f"the proxy answered {cause.status}"
            raise Unreachable(f"cannot reach {connection.server}: {why}") from None
        except (aiohttp.ClientError, OSError) as cause:
            self._on_lost()
            why = "no answer in time" if isinstance(cause, TimeoutError) else str(cause)
            raise Unreachable(f"cannot reach {connection.server}: {why}") from cause

    def _parse(self, raw: bytes) -> Json:
        if not (answer := _parse_object(raw)):
            raise self._not_an_api_server()
        return answer

    def _not_an_api_server(self) -> Unreachable:
        return Unreachable(f"{self.connection.server} is not a Kubernetes API server")

    def _report_warnings(self, response: aiohttp.ClientResponse) -> None:
        if self._on_warning:
            for value in response.headers.getall("Warning", []):
                text = value.partition('"')[2].rpartition('"')[0]
                self._on_warning(self._mask(re.sub(r"\\(.)", r"\1", text)))


async def _body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        _append_limited(body, chunk)
    return bytes(body)


def _append_limited(buffer: bytearray, chunk: bytes) -> None:
    if len(buffer) + len(chunk) > MAX_ANSWER_BYTES:
        raise aiohttp.ClientPayloadError(f"it answered more than {MAX_ANSWER_BYTES >> 20} MiB")
    buffer += chunk


def _encode(body: Any, content_type: str) -> bytes:
    data = orjson.dumps(body)
    if not content_type.endswith("yaml") or (data.isascii() and b"\x7f" not in data):
        return data
    # The server reads an apply as YAML, which refuses or folds these when they are not escaped.
    return _NOT_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


def _with_field_manager(params: Params | None) -> Params:
    return {"fieldManager": FIELD_MANAGER, **(params or {})}


def _path_of(resource: Resource, obj: Json, subresource: str = "") -> str:
    return resource.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"], subresource)


def _parse_object(body: bytes) -> Json:
    with contextlib.suppress(orjson.JSONDecodeError):
        if isinstance(parsed := orjson.loads(body), dict):
            return parsed
    return {}
