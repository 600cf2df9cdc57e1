"""The HTTP client for checks. No message quotes a response, or a URL's credentials or query."""

import base64
import contextlib
import functools
import ssl
from collections.abc import AsyncIterator, Mapping

import aiohttp
from yarl import URL

from sealane.api.model import LocalRef
from sealane.base.addresses import AddressDenied
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError, TransientError
from sealane.base.http import client_session, parse_http_url
from sealane.base.tls import client_context
from sealane.kube.resources import SECRETS
from sealane.runtime.reader import Reader

MAX_BODY_BYTES = 4 * 1024**2
MAX_CONNECTIONS, MAX_CONNECTIONS_PER_HOST = 256, 32

_CREDENTIAL_KEYS = {"token", "username", "password", "ca.crt"}


def parse_url(text: str, field: str) -> URL:
    if url := parse_http_url(text):
        return url
    raise TerminalError(f"{field}: give an http:// or https:// URL")


def redact_url(url: URL) -> str:
    return str(url.with_user(None).with_query(None).with_fragment(None))[:200]


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    """Read the body, and stop one byte after `MAX_BODY_BYTES`."""
    body = bytearray()
    while (room := MAX_BODY_BYTES + 1 - len(body)) and (part := await response.content.read(room)):
        body += part
    return bytes(body)


class CheckClient:
    """One connection pool for all checks. It uses no proxy, which would hide the address."""

    def __init__(self, *, trust_authors: bool) -> None:
        self._trust_authors = trust_authors
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    @contextlib.asynccontextmanager
    async def request(
        self,
        reader: Reader,
        url: URL,
        secret_ref: LocalRef | None,
        field: str,
        form: Mapping[str, str] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a GET, or a POST if `form` is given. The caller sets the deadline."""
        secret = await _secret(reader, secret_ref, f"{field}.secretRef") if secret_ref else {}
        headers, tls = _headers(secret, url), await _tls(secret, f"{field}.secretRef")
        self._session = self._session or client_session(
            timeout=aiohttp.ClientTimeout(),
            proxy_env=None,
            limit=MAX_CONNECTIONS,
            limit_per_host=MAX_CONNECTIONS_PER_HOST,
            guarded=not self._trust_authors,
        )
        try:
            async with self._session.request(
                "POST" if form else "GET",
                url.with_user(None),
                data=form,
                headers=headers,
                ssl=tls,
                allow_redirects=False,
            ) as response:
                yield response
        except AddressDenied as error:
            raise TransientError(f"{field}: {error}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise TransientError(f"{redact_url(url)} {_describe_error(error, field)}") from None


async def _secret(reader: Reader, ref: LocalRef, field: str) -> Mapping[str, str]:
    data = await reader.read_all(SECRETS, ref.name, field)
    if not data.keys() & _CREDENTIAL_KEYS:
        raise TerminalError(
            f"{field}: Secret {ref.name} needs token, or username and password, or ca.crt"
        )
    if not data.get("token", "").strip().isprintable():
        raise TerminalError(f"{field}: the token in Secret {ref.name} must be one line of text")
    return data


def _headers(secret: Mapping[str, str], url: URL) -> dict[str, str]:
    """Credentials in the Secret take precedence over those in the URL."""
    if token := secret.get("token", "").strip():
        return {"Authorization": f"Bearer {token}"}
    user = secret.get("username", url.user or "").rstrip("\r\n")
    password = secret.get("password", url.password or "").rstrip("\r\n")
    pair = base64.b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
    return {"Authorization": f"Basic {pair}"} if user or password else {}


async def _tls(secret: Mapping[str, str], field: str) -> ssl.SSLContext | bool:
    try:
        return await in_thread(_tls_context, secret["ca.crt"]) if secret.get("ca.crt") else True
    except (ssl.SSLError, ValueError, TypeError):
        raise TerminalError(f"{field}: ca.crt must hold certificates in PEM") from None


@functools.lru_cache(256)
def _tls_context(ca: str) -> ssl.SSLContext:
    """Cached, since aiohttp reuses a connection only with the same context."""
    return client_context(ca.encode(errors="surrogateescape"))


def _describe_error(error: Exception, field: str) -> str:
    """Describe the error ourselves. The library would quote the URL or part of the response."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return f"has a certificate that is not trusted; put its ca.crt in {field}.secretRef"
        case aiohttp.ClientSSLError():
            return "does not speak TLS as expected"
        case aiohttp.ClientConnectorDNSError():
            return "names a host that cannot be found"
        case aiohttp.ClientConnectorError():
            return "does not accept connections"
        case ValueError():
            return "is not a valid URL"
    return "did not send a complete HTTP response"
