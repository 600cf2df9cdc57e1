"""The requests that checks make. No message quotes an answer, or a URL's login or query."""

import base64
import contextlib
import functools
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from typing import Any

import aiohttp
from yarl import URL

from sealane.api.model import LocalRef
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError, TransientError
from sealane.kube.resources import SECRETS
from sealane.runtime.reader import Reader

MAX_BODY_BYTES = 4 * 1024**2
MAX_CONNECTIONS, MAX_CONNECTIONS_PER_HOST = 256, 32

# Where clouds hand out the node's credentials: the link-local ranges, and the exceptions to them.
METADATA_NETWORKS = tuple(
    map(
        ipaddress.ip_network,
        (
            *("169.254.0.0/16", "fe80::/10"),
            *("fd00:ec2::/32", "fd20:ce::254", "fd00:c1::a9fe:a9fe"),
            *("100.100.100.200", "168.63.129.16", "192.0.0.192"),
        ),
    )
)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_CREDENTIAL_KEYS = {"token", "username", "password", "ca.crt"}


class AddressDenied(OSError):
    pass


def is_denied(host: str) -> bool:
    """For a numeric address. One in an unusual spelling could mean anything, so it is refused."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return True
    if isinstance(address, ipaddress.IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = ipaddress.IPv4Address(address.packed[-4:])
    return any(address in network for network in METADATA_NETWORKS)


def _guarded_socket(info: tuple[Any, ...]) -> socket.socket:
    """Sees the very address that is dialled, so no name or change in DNS gets past it."""
    family, type, protocol, _, address = info
    if is_denied(address[0]):
        raise AddressDenied("off limits")
    return socket.socket(family, type, protocol)


def parse_url(text: str, field: str) -> URL:
    with contextlib.suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host:
            return url
    raise TerminalError(f"{field}: give an http:// or https:// URL")


def shown(url: URL) -> str:
    return str(url.with_user(None).with_query(None).with_fragment(None))[:200]


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    """A longer one is cut off, one byte beyond `MAX_BODY_BYTES`."""
    body = bytearray()
    while (room := MAX_BODY_BYTES + 1 - len(body)) and (part := await response.content.read(room)):
        body += part
    return bytes(body)


class CheckClient:
    """One pool of connections for all checks. It keeps no cookies, and uses no proxy."""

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
        """A GET, or with `form` a POST. The caller sets the deadline."""
        secret = await _secret(reader, secret_ref, f"{field}.secretRef") if secret_ref else {}
        headers, tls = _headers(secret, url), await _tls(secret, f"{field}.secretRef")
        try:
            async with self._opened().request(
                "POST" if form else "GET",
                url.with_user(None),
                data=form,
                headers=headers,
                ssl=tls,
                allow_redirects=False,
            ) as response:
                yield response
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise TransientError(f"{shown(url)} {_failure(error, field)}") from None

    def _opened(self) -> aiohttp.ClientSession:
        if self._session is None:
            connector = aiohttp.TCPConnector(
                limit=MAX_CONNECTIONS,
                limit_per_host=MAX_CONNECTIONS_PER_HOST,
                socket_factory=None if self._trust_authors else _guarded_socket,
            )
            self._session = aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
        return self._session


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
    """The Secret's login wins over one in the URL."""
    if token := secret.get("token", "").strip():
        return {"Authorization": f"Bearer {token}"}
    user = secret.get("username", url.user or "").rstrip("\r\n")
    password = secret.get("password", url.password or "").rstrip("\r\n")
    pair = base64.b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()
    return {"Authorization": f"Basic {pair}"} if user or password else {}


async def _tls(secret: Mapping[str, str], field: str) -> ssl.SSLContext | bool:
    try:
        return await in_thread(_trusting, secret["ca.crt"]) if secret.get("ca.crt") else True
    except (ssl.SSLError, ValueError, TypeError):
        raise TerminalError(f"{field}: ca.crt must hold certificates in PEM") from None


@functools.lru_cache(256)
def _trusting(ca: str) -> ssl.SSLContext:
    """Remembered, since connections are used again only under the same context."""
    return ssl.create_default_context(cadata=ca)


def _failure(error: Exception, field: str) -> str:
    """In our own words: the library's would quote the whole URL, or a part of the answer."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return f"has a certificate that is not trusted; put its ca.crt in {field}.secretRef"
        case aiohttp.ClientSSLError():
            return "does not speak TLS as expected"
        case aiohttp.ClientConnectorDNSError():
            return "names a host that cannot be found"
        case aiohttp.ClientConnectorError() if isinstance(error.os_error, AddressDenied):
            return (
                "is at a link-local or metadata address; give another, or start the operator "
                "with --trust-authors"
            )
        case aiohttp.ClientConnectorError():
            return "takes no connection"
        case ValueError():
            return "is not a valid URL"
    return "gave no whole answer in HTTP"
