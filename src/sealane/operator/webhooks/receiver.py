"""The webhook receiver. It takes only the repository's name from a push, and trusts no more."""

import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qs

from aiohttp import web

from sealane.base.metrics import Metrics, result_counter
from sealane.base.ratelimit import RateLimit
from sealane.operator.endpoints import addresses, listen
from sealane.operator.signatures import constant_time_equal, sign
from sealane.operator.webhooks.server import BoundedServer, Limits
from sealane.sources.push_events import repository_of

_RESPONSES = {
    "accepted": (202, "accepted"),
    "ignored": (200, "verified, but not a push"),
    "malformed": (400, 'the body names no repository; send {"url": "<its git URL>"}'),
    "unverified": (401, "unauthorized"),
    "too_large": (413, "too large"),
    "throttled": (429, "too many requests"),
}
_SIGNATURES = ("X-Hub-Signature-256", "X-Signature")
_GITLAB_TOKEN = "X-Gitlab-Token"
_PUSH_EVENTS = {
    "X-GitHub-Event": ("push",),
    "X-Gitlab-Event": ("Push Hook", "Tag Push Hook", "System Hook"),
}
# Both the HTTP and the SSH URLs, since a server may use another host name for SSH.
_URLS = ("clone_url", "ssh_url", "html_url", "git_http_url", "git_ssh_url", "web_url")


class Receiver:
    def __init__(
        self,
        token: Callable[[], Awaitable[str]],
        on_push: Callable[[set[str]], None],
        metrics: Metrics,
        limits: Limits,
    ) -> None:
        self._token, self._on_push = token, on_push
        self._count = result_counter(metrics.webhook_requests, [*_RESPONSES, "dropped"])
        self._rate_limit = RateLimit(limits.per_second, limits.burst)
        self._server = BoundedServer(self._handle, limits, lambda: self._count("dropped"))

    @contextlib.asynccontextmanager
    async def serving(self, where: str) -> AsyncIterator[None]:
        runner = web.ServerRunner(self._server, shutdown_timeout=1)
        await runner.setup()
        try:
            for address in addresses(where):
                await listen(runner, address)
            yield
        finally:
            await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        result = await self._process(request)
        self._count(result)
        status, text = _RESPONSES[result]
        headers = {"Server": "webhook"} | ({"Retry-After": "1"} if status == 429 else {})
        response = web.Response(status=status, text=f"{text}\n", headers=headers)
        response.force_close()  # The limits apply per connection, so allow one request on each.
        return response

    async def _process(self, request: web.BaseRequest) -> str:
        headers = request.headers
        if request.method != "POST" or not any(map(headers.get, (*_SIGNATURES, _GITLAB_TOKEN))):
            return "unverified"
        token = await self._token()
        if (body := await self._server.read(request)) is None:
            return "too_large"
        if not (_is_verified(headers, body, token) and token):
            return "unverified"
        if not self._rate_limit.take():
            return "throttled"
        if any(headers.get(name, pushes[0]) not in pushes for name, pushes in _PUSH_EVENTS.items()):
            return "ignored"
        if not (repositories := _repositories(body)):
            return "malformed"
        self._on_push(repositories)
        return "accepted"


def _is_verified(headers: Mapping[str, str], body: bytes, token: str) -> bool:
    if signature := next(filter(None, map(headers.get, _SIGNATURES)), ""):
        return constant_time_equal(signature.lower(), sign(token, body))
    return constant_time_equal(headers[_GITLAB_TOKEN], token)


def _repositories(body: bytes) -> set[str]:
    """Return the names in a push. Content-Type is ignored: by default curl sends it as a form."""
    try:
        is_form = body.startswith(b"payload=")
        push = json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
    except (ValueError, KeyError, RecursionError):
        return set()
    described = [_field(push, "repository"), _field(push, "project")]
    urls = [_field(push, "url"), *(_field(each, name) for each in described for name in _URLS)]
    return {repository_of(url) for url in urls if isinstance(url, str) and len(url) <= 4096} - {""}


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None
