"""Requests to a chart's server. The login goes to that server alone, wherever it points us."""

import asyncio
import contextlib
import functools
import ssl
import tempfile
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from yarl import URL

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.base.http import client_session
from sealane.kinds.helm.charts.chart import Outage, Unavailable
from sealane.kinds.helm.charts.location import Location

SECONDS = 120
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=30)
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 10


@dataclass(frozen=True, repr=False)
class Answer:
    url: URL
    """The one that answered, after any redirects."""
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True, repr=False)
class Offer:
    """One version of a chart, as its server lists it."""

    url: URL
    digest: str
    """Empty if the server gives none."""
    signature: URL | None


class Server:
    def __init__(self, location: Location, env: Mapping[str, str], at: str) -> None:
        self.location, self.at, self._env = location, at, env
        self._authorization = location.login.basic

    async def ask(
        self, url: URL, limit: int, headers: Mapping[str, str] | None = None, method: str = "GET"
    ) -> Answer:
        """Whatever the server answers."""
        if url.scheme == "file" == self.location.url.scheme:
            answer = await in_thread(_from_disk, url, limit)
        else:
            answer = await self._follow(method, url, limit, headers or {}, self._authorization)
        if len(answer.body) > limit:
            raise Unavailable(f"{self.at}.chart: {shown(url)} is larger than {limit} bytes")
        return answer

    async def read(self, url: URL, limit: int) -> bytes:
        return self.accept(await self.ask(url, limit)).body

    def accept(self, answer: Answer) -> Answer:
        """Turns any answer but success into an error."""
        if answer.status == 200:
            return answer
        said = f"{shown(answer.url)} answered {answer.status}"
        if answer.status in (401, 403):
            cure = "check the login" if self.location.login.basic else "give a login in secretRef"
            if not self._is_home(answer.url) and self.location.kind != "registry":
                cure = f"the login goes only to {self.location.url.raw_authority}"
            raise Unavailable(f"{self.at}.repositoryOpts: {said}; {cure}")
        if answer.url.scheme == "file":
            raise Unavailable(f"{self.at}.chart: cannot read {shown(answer.url)}; name an archive")
        if answer.status in (408, 429) or answer.status >= 500:
            raise Outage(f"{self.at}.chart: {said}; check that server")
        raise Unavailable(f"{self.at}.chart: {said}; check the URL")

    def _is_home(self, url: URL) -> bool:
        home = self.location.url
        upgraded = url.scheme == "https" and url.is_default_port() and home.is_default_port()
        same = (url.scheme, url.port) == (home.scheme, home.port)
        return url.raw_host == home.raw_host and (same or upgraded)

    async def _follow(
        self, method: str, url: URL, limit: int, headers: Mapping[str, str], authorization: str
    ) -> Answer:
        for _ in range(_MAX_REDIRECTS):
            sent = {"Authorization": authorization} if authorization and self._is_home(url) else {}
            answer = await self._once(method, url, limit, {**headers, **sent})
            if answer.status not in _REDIRECTS or "Location" not in answer.headers:
                return answer
            url = self.link(url, answer.headers["Location"])
            if (answer.url.scheme, url.scheme) == ("https", "http"):
                raise Unavailable(
                    f"{self.at}.chart: {shown(answer.url)} redirects to a URL without TLS; "
                    "correct that server"
                )
        raise Unavailable(f"{self.at}.chart: {shown(url)} redirects in a loop; correct that server")

    def link(self, base: URL, reference: str) -> URL:
        """A URL that the server gave. It is left as it is spelt, since it may be signed."""
        with contextlib.suppress(ValueError):
            spelt = reference.isascii() and reference.isprintable() and " " not in reference
            url = base.join(URL(reference, encoded=spelt))
            on_disk = url.scheme == "file" == base.scheme
            if on_disk or (url.scheme in ("http", "https") and url.raw_host and url.port):
                return url
        raise Unavailable(
            f"{self.at}.chart: {shown(base)} points to a URL that is not HTTP; correct that server"
        )

    async def _once(self, method: str, url: URL, limit: int, headers: Mapping[str, str]) -> Answer:
        # A digest is of the bytes as stored, even where a server calls their gzip an encoding.
        is_index = url.name == "index.yaml"
        async with (
            self._explained(url),
            asyncio.timeout(SECONDS),
            client_session(
                timeout=_TIMEOUT, auto_decompress=is_index, proxy_env=self._env
            ) as session,
            session.request(
                method,
                url.with_user(None) if "Authorization" in headers else url,
                headers={"Accept-Encoding": "gzip" if is_index else "identity", **headers},
                allow_redirects=False,
                ssl=await self._tls(url),
            ) as response,
        ):
            body = bytearray()
            while response.status == 200 and len(body) <= limit:
                if not (chunk := await response.content.read(256 * 1024)):
                    break
                body += chunk
            return Answer(url, response.status, response.headers, bytes(body))

    async def _tls(self, url: URL) -> ssl.SSLContext | bool:
        login = self.location.login
        if url.scheme != "https":
            return True
        identity = (login.cert, login.key) if self._is_home(url) else (b"", b"")
        try:
            return await in_thread(_context, self._env.get("SSL_CERT_FILE"), login.ca, *identity)
        except (ssl.SSLError, ValueError):
            raise TerminalError(
                f"{self.at}.repositoryOpts: a certificate or key is unusable; give them in PEM, "
                "and the key without a passphrase"
            ) from None

    @contextlib.asynccontextmanager
    async def _explained(self, url: URL) -> AsyncIterator[None]:
        """Most of aiohttp's messages quote the URL, whose query may be a signature."""
        failed = f"{self.at}.chart: cannot reach {shown(url)}"
        try:
            yield
        except aiohttp.ClientConnectorCertificateError as error:
            why = getattr(error.certificate_error, "verify_message", "bad certificate")
            cure = f"give its CA as ca.crt in {self.at}.repositoryOpts.secretRef"
            raise Unavailable(f"{failed}: {why}; {cure}") from None
        except aiohttp.ClientSSLError:
            cure = f"if it has no TLS, set {self.at}.repositoryOpts.plainHttp"
            cure = cure if self.location.kind == "registry" else "check the URL and certificates"
            raise Outage(f"{failed}: the TLS handshake failed; {cure}") from None
        except TimeoutError:
            raise Outage(f"{failed}: no answer in time; check the URL and the network") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or type(error).__name__
            raise Outage(f"{failed}: {why}; check the URL and the network") from None


def shown(url: URL) -> str:
    return f"{url.scheme}://{url.host_port_subcomponent or ''}{url.raw_path}"[:200]


def beside(url: URL, suffix: str) -> URL:
    return url.with_path(url.raw_path + suffix, encoded=True, keep_query=True)


def _from_disk(url: URL, limit: int) -> Answer:
    try:
        with Path(url.path).open("rb") as file:
            return Answer(url, 200, body=file.read(limit + 1))
    except (OSError, ValueError):
        return Answer(url, 404)


@functools.lru_cache(maxsize=32)
def _context(bundle: str | None, ca: bytes, cert: bytes, key: bytes) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=bundle or None)
    if ca:
        context.load_verify_locations(cadata=ca.decode("ascii", errors="ignore"))
    if cert:
        with tempfile.TemporaryFile() as file:  # It is taken only by path. This file has no name.
            file.write(cert + b"\n" + key)
            file.seek(0)
            context.load_cert_chain(f"/dev/fd/{file.fileno()}", password=lambda: "")
    return context
