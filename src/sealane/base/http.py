"""Creates every HTTP client that Sealane uses, so that all of them follow one policy.

- HTTP_PROXY, HTTPS_PROXY and NO_PROXY apply by Go's rules, as in kubectl and Helm. Python's own
  rules lack address ranges, which is how NO_PROXY names a cluster's network.
- Each request chooses its proxy by its own URL, and so does each redirect.
- Certificates are verified as `base/tls.py` describes.
- A client with `proxy_env=None` ignores those variables.
- A `guarded` client refuses the addresses in `base/addresses.py`. Use one for an author's URL.
- No client reads `.netrc` or keeps cookies. Either would send one user's credentials with a
  request that another user configured.

aiohttp and urllib3 are imported on first use, because they add 0.2 s to a command's start.
"""

import contextlib
import os
import socket
import ssl
from collections.abc import Mapping
from contextvars import ContextVar
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from yarl import URL

from sealane.base.addresses import AddressDenied, check_proxied, is_denied
from sealane.base.tls import system_context

if TYPE_CHECKING:
    import aiohttp
    import urllib3

# Whether the request under way dials the operator's own proxy, which may be at any address.
_dials_own_proxy = ContextVar("dials_own_proxy", default=False)


def client_session(
    *,
    timeout: "aiohttp.ClientTimeout",
    proxy_env: Mapping[str, str] | None = os.environ,
    headers: Mapping[str, str] | None = None,
    auto_decompress: bool = True,
    tls: ssl.SSLContext | bool = True,
    limit: int = 100,
    limit_per_host: int = 0,
    keepalive_timeout: float = 15,
    guarded: bool = False,
    trust_proxy: bool = True,
) -> "aiohttp.ClientSession":
    """Returns a new session, which the caller closes.

    A `guarded` session raises AddressDenied, after a redirect too. Without `trust_proxy`, it also
    checks the address of a proxy that a request names.
    """
    import aiohttp

    middlewares = [] if proxy_env is None else [_proxy_middleware(proxy_env)]
    middlewares += [_guard_middleware(trust_proxy)] if guarded else []
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            ssl=system_context() if tls is True else tls,
            limit=limit,
            limit_per_host=limit_per_host,
            keepalive_timeout=keepalive_timeout,
            socket_factory=_guarded_socket if guarded else None,
        ),
        timeout=timeout,
        headers=headers,
        auto_decompress=auto_decompress,
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=middlewares,
    )


class _Refused(OSError):
    """An OSError, so that aiohttp goes on to the host's other addresses."""


def _guarded_socket(info: tuple[Any, ...]) -> socket.socket:
    family, type, protocol, _, address = info
    if is_denied(address[0]) and not _dials_own_proxy.get():
        raise _Refused("address denied")
    return socket.socket(family, type, protocol)


def _guard_middleware(trust_proxy: bool) -> "aiohttp.ClientMiddlewareType":
    import aiohttp

    async def send(
        request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if request.proxy:
            await check_proxied(request.url.raw_host or "")
        before = _dials_own_proxy.set(bool(request.proxy) and trust_proxy)
        try:
            return await handler(request)
        except aiohttp.ClientConnectorError as error:
            if isinstance(error.os_error, _Refused):
                raise AddressDenied((request.proxy or request.url).raw_host or "") from None
            raise
        finally:
            _dials_own_proxy.reset(before)

    return send


def _proxy_middleware(env: Mapping[str, str]) -> "aiohttp.ClientMiddlewareType":
    """aiohttp calls a middleware for each redirect too. No error here quotes the proxy's URL."""
    import aiohttp

    class ProxyFailed(aiohttp.ClientConnectionError):
        """As in an OSError, `strerror` is the text that callers may show."""

        def __init__(self, message: str) -> None:
            super().__init__(message)
            self.strerror = message

    async def send(
        request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if proxy := proxy_for(str(request.url), env):
            if not (url := parse_http_url(proxy)):
                raise ProxyFailed(
                    f"{request.url.scheme.upper()}_PROXY must be an http:// or https:// URL"
                )
            request.update_proxy(url, None, None)
        try:
            return await handler(request)
        except aiohttp.ClientHttpProxyError as error:
            raise ProxyFailed(f"the proxy answered {error.status}") from None

    return send


def blocking_request(
    method: str, url: str, *, proxy_env: Mapping[str, str] | None, timeout: float, **options: Any
) -> "urllib3.BaseHTTPResponse":
    """Sends one request from a thread, with no retry or redirect. Raises urllib3's HTTPError."""
    import urllib3

    pool = urllib3.PoolManager(ssl_context=system_context())
    if proxy := proxy_for(url, proxy_env or {}):
        credentials = urllib3.util.parse_url(proxy).auth
        headers = urllib3.make_headers(proxy_basic_auth=credentials and unquote(credentials))
        pool = urllib3.ProxyManager(proxy, proxy_headers=headers, ssl_context=system_context())
    with pool:
        return pool.request(method, url, timeout=timeout, retries=False, **options)


def parse_http_url(text: str) -> URL | None:
    with contextlib.suppress(ValueError):
        if (url := URL(text)).scheme in ("http", "https") and url.host:
            return url
    return None


def proxy_for(url: str, env: Mapping[str, str]) -> str | None:
    """Returns the proxy for `url`, which may hold a password. Loopback is never proxied."""

    def variable(name: str) -> str:
        return env.get(f"{name.upper()}_PROXY") or env.get(f"{name}_proxy", "")

    parts = urlsplit(url)
    if not (proxy := variable(parts.scheme)):
        return None
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    direct = ["127.0.0.0/8", "::1", *variable("no").lower().split(",")]
    if host == "localhost" or any(_matches(entry.strip(), host, port) for entry in direct):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _matches(no_proxy_entry: str, host: str, port: int) -> bool:
    name = no_proxy_entry.removesuffix(f":{port}").strip("[]")
    if no_proxy_entry == "*" or not name:
        return no_proxy_entry == "*"
    with contextlib.suppress(ValueError):
        return ip_address(host) in ip_network(name, strict=False)
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")
