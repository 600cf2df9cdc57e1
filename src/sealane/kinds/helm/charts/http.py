"""HTTP requests to a chart's server. Credentials go to that server only, even after a redirect."""

import asyncio
import contextlib
import functools
import ssl
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from yarl import URL

from sealane.base.addresses import AddressDenied
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.base.http import client_session
from sealane.base.tls import client_context
from sealane.kinds.helm.charts.chart import ChartError, ChartOutage, read_start
from sealane.kinds.helm.charts.location import Location

SECONDS = 120
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=30)
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 10


@dataclass(frozen=True, repr=False)
class Response:
    url: URL
    """The URL that answered, after any redirects."""
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True, repr=False)
class ChartRef:
    """Where one version of a chart and its signature can be downloaded."""

    location: Location
    """The server that is asked for both, and its credentials."""
    url: URL
    digest: str
    """Empty if the server gives none. A registry's is exact, and an index's may be stale."""
    signature: URL | None


class ChartServer:
    def __init__(
        self, location: Location, env: Mapping[str, str], spec_path: str, *, guarded: bool = True
    ) -> None:
        self.location, self.spec_path, self._env = location, spec_path, env
        self._authorization, self._guarded = location.auth.basic, guarded

    def error(self, cause: str, field: str = "chart") -> ChartError:
        return ChartError(f"{self.spec_path}.{field}: {cause}")

    async def request(
        self, url: URL, limit: int, headers: Mapping[str, str] | None = None, method: str = "GET"
    ) -> Response:
        """Return the response, whatever its status."""
        if url.scheme == "file" == self.location.url.scheme:
            response = await in_thread(_from_disk, url, limit)
        else:
            response = await self._follow(method, url, limit, headers or {})
        if len(response.body) > limit:
            raise self.error(f"{display_url(url)} is larger than {limit} bytes")
        return response

    async def read(self, url: URL, limit: int) -> bytes:
        return self.check_status(await self.request(url, limit)).body

    def check_status(self, response: Response) -> Response:
        """Raise unless the status is 200."""
        if response.status == 200:
            return response
        summary = f"{display_url(response.url)} answered {response.status}"
        if response.status in (401, 403):
            hint = "check the credentials" if self.location.auth.basic else "set secretRef"
            if not self.is_own_host(response.url) and self.location.kind != "registry":
                hint = f"the credentials go only to {self.location.url.raw_authority}"
            if self.location.from_index:
                hint = "the index points to that registry; to log in to it, give its URL as repo"
            raise self.error(f"{summary}; {hint}", "repositoryOpts")
        if response.url.scheme == "file":
            raise self.error(f"cannot read {display_url(response.url)}; name an archive")
        if response.status in (408, 429) or response.status >= 500:
            raise ChartOutage(f"{self.spec_path}.chart: {summary}; check that server")
        raise self.error(f"{summary}; check the URL")

    def is_own_host(self, url: URL) -> bool:
        own = self.location.url
        upgraded = url.scheme == "https" and url.is_default_port() and own.is_default_port()
        same = (url.scheme, url.port) == (own.scheme, own.port)
        return url.raw_host == own.raw_host and (same or upgraded)

    async def _follow(
        self, method: str, url: URL, limit: int, headers: Mapping[str, str]
    ) -> Response:
        for _ in range(_MAX_REDIRECTS):
            authorizes = self._authorization and self.is_own_host(url)
            sent = {"Authorization": self._authorization} if authorizes else {}
            response = await self._send(method, url, limit, {**headers, **sent})
            if response.status not in _REDIRECTS or "Location" not in response.headers:
                return response
            url = self.resolve_link(url, response.headers["Location"])
            if (response.url.scheme, url.scheme) == ("https", "http"):
                raise self.error(
                    f"{display_url(response.url)} redirects to a URL without TLS; "
                    "correct that server"
                )
        raise self.error(f"{display_url(url)} redirects in a loop; correct that server")

    def resolve_link(self, base: URL, reference: str) -> URL:
        """Resolve a URL that the server gave. Keep its exact encoding, because it may be signed."""
        with contextlib.suppress(ValueError):
            encoded = reference.isascii() and reference.isprintable() and " " not in reference
            url = base.join(URL(reference, encoded=encoded))
            on_disk = url.scheme == "file" == base.scheme
            if on_disk or (url.scheme in ("http", "https") and url.raw_host and url.port):
                return url
        raise self.error(
            f"{display_url(base)} points to a URL that is not HTTP; correct that server"
        )

    async def _send(
        self, method: str, url: URL, limit: int, headers: Mapping[str, str]
    ) -> Response:
        # A digest covers the stored bytes, so never decompress an archive, whatever its headers.
        is_index = url.name == "index.yaml"
        async with (
            self._translate_errors(url),
            asyncio.timeout(SECONDS),
            client_session(
                timeout=_TIMEOUT,
                auto_decompress=is_index,
                proxy_env=self._env,
                guarded=self._guarded,
            ) as session,
            session.request(
                method,
                url.with_user(None) if "Authorization" in headers else url,
                headers={"Accept-Encoding": "gzip" if is_index else "identity", **headers},
                allow_redirects=False,
                ssl=await self._tls(url),
            ) as reply,
        ):
            body = bytearray()
            while reply.status == 200 and len(body) <= limit:
                if not (chunk := await reply.content.read(256 * 1024)):
                    break
                body += chunk
            return Response(url, reply.status, reply.headers, bytes(body))

    async def _tls(self, url: URL) -> ssl.SSLContext | bool:
        auth = self.location.auth
        if url.scheme != "https":
            return True
        identity = (auth.cert, auth.key) if self.is_own_host(url) else (b"", b"")
        try:
            return await in_thread(_tls_context, self._env.get("SSL_CERT_FILE"), auth.ca, *identity)
        except (ssl.SSLError, ValueError):
            raise TerminalError(
                f"{self.spec_path}.repositoryOpts: a certificate or key is unusable; "
                "give them in PEM, and the key without a passphrase"
            ) from None

    @contextlib.asynccontextmanager
    async def _translate_errors(self, url: URL) -> AsyncIterator[None]:
        """Replace aiohttp's messages, which quote the URL and so may reveal a signed query."""
        failed = f"{self.spec_path}.chart: cannot reach {display_url(url)}"
        try:
            yield
        except AddressDenied as error:
            field = "chart" if self.location.kind == "archive" else "chart or repositoryOpts.repo"
            raise self.error(error.message, field) from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", "bad certificate")
            hint = f"give its CA as ca.crt in {self.spec_path}.repositoryOpts.secretRef"
            raise ChartError(f"{failed}: {cause}; {hint}") from None
        except aiohttp.ClientSSLError:
            hint = f"if it has no TLS, set {self.spec_path}.repositoryOpts.plainHttp"
            hint = hint if self.location.kind == "registry" else "check the URL and certificates"
            raise ChartOutage(f"{failed}: the TLS handshake failed; {hint}") from None
        except TimeoutError:
            raise ChartOutage(
                f"{failed}: no answer in time; check the URL and the network"
            ) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise ChartOutage(f"{failed}: {cause}; check the URL and the network") from None


def display_url(url: URL) -> str:
    return f"{url.scheme}://{url.host_port_subcomponent or ''}{url.raw_path}"[:200]


def append_to_path(url: URL, suffix: str) -> URL:
    return url.with_path(url.raw_path + suffix, encoded=True, keep_query=True)


def _from_disk(url: URL, limit: int) -> Response:
    try:
        return Response(url, 200, body=read_start(Path(url.path), limit + 1))
    except (OSError, ValueError):
        return Response(url, 404)


@functools.lru_cache(maxsize=32)
def _tls_context(bundle: str | None, ca: bytes, cert: bytes, key: bytes) -> ssl.SSLContext:
    return client_context(ca, cert, key, system_cas=bundle or True)
