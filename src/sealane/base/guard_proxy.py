"""An HTTP proxy on loopback, which keeps a child process away from the denied addresses.

git and Helm resolve names and follow redirects by themselves, and have no hook to check an address.
Both can be given a proxy. TLS passes through this one unopened.
"""

import asyncio
import base64
import contextlib
import hmac
import secrets
from collections.abc import AsyncIterator, Callable

from yarl import URL

from sealane.base import addresses
from sealane.base.addresses import AddressDenied, Streams
from sealane.base.http import parse_http_url
from sealane.base.tls import system_context

_HOP_HEADERS = (b"connection:", b"keep-alive:", b"proxy-connection:", b"proxy-authorization:")
_CLOSE = b"Connection: close"
_CHUNK = 256 * 1024
_BROKEN = (OSError, ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)

ChooseProxy = Callable[[str], str | None]
"""Returns the proxy through which a URL is reached, if any."""


class GuardProxy:
    def __init__(self, upstream: ChooseProxy, trust_upstream: bool) -> None:
        self._upstream, self._trust_upstream = upstream, trust_upstream
        self.url = ""
        """It holds a password, since other local users could borrow the upstream proxy's."""
        self.denied: AddressDenied | None = None
        self.failure = ""
        """Why the last connection could not be made. The child sees only a 502."""
        self._authorization = b""
        self._clients: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        port = server.sockets[0].getsockname()[1]
        self.url = f"http://sealane:{secrets.token_hex(16)}@127.0.0.1:{port}"
        self._authorization = _login(URL(self.url))[0]
        try:
            yield
        finally:
            server.close()
            for client in self._clients:
                client.cancel()
            await asyncio.gather(*self._clients, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._clients.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(*_BROKEN):
            line, *headers = await _read_head(reader)
            if not any(hmac.compare_digest(each, self._authorization) for each in headers):
                _write_head(writer, b"HTTP/1.1 407 Proxy Authentication Required", _CLOSE)
                return
            method, target, version = line.decode().split(" ")
            tunnel = method == "CONNECT"
            url = URL(f"https://{target}" if tunnel else target, encoded=True)
            if not (opened := await self._open(url)):
                _write_head(writer, b"HTTP/1.1 502 Bad Gateway", _CLOSE)
                return
            (far_reader, far_writer), proxy = opened
            with contextlib.closing(far_writer):
                # A plain connection carries one request, as the next may be for another host.
                headers = _end_to_end(headers) + ([] if tunnel else [_CLOSE])
                if proxy:
                    _write_head(far_writer, line, *headers, *_login(proxy))
                elif tunnel:
                    _write_head(writer, b"HTTP/1.1 200 Connection established")
                else:
                    _write_head(
                        far_writer, f"{method} {url.raw_path_qs} {version}".encode(), *headers
                    )
                sending = asyncio.create_task(_copy(reader, far_writer))
                try:
                    if not tunnel:
                        await _copy_response_head(far_reader, writer)
                    await _copy(far_reader, writer)
                finally:
                    sending.cancel()

    async def _open(self, url: URL) -> tuple[Streams, URL | None] | None:
        """Connects to the URL's host, or to its proxy. Records why it could not."""
        host, port = url.raw_host or "", url.port or 0
        try:
            if not (chosen := self._upstream(str(url))):
                return await addresses.connect(host, port), None
            if not (proxy := parse_http_url(chosen)):
                self.failure = f"{url.scheme.upper()}_PROXY must be an http:// or https:// URL"
                return None
            await addresses.check_proxied(host)
            host, port = proxy.raw_host or "", proxy.port or 0
            dial = asyncio.open_connection if self._trust_upstream else addresses.connect
            reader, writer = await dial(host, port)
            if proxy.scheme == "https":
                await writer.start_tls(system_context(), server_hostname=host)
            return (reader, writer), proxy
        except AddressDenied as error:
            self.denied = error
        except OSError as error:
            self.failure = f"cannot connect to {host} port {port}: {error.strerror or 'no answer'}"
        return None


@contextlib.asynccontextmanager
async def guard_proxy(
    upstream: ChooseProxy, *, trust_upstream: bool = True
) -> AsyncIterator[GuardProxy]:
    """Serves until the block ends. Without `trust_upstream`, that proxy is checked too."""
    proxy = GuardProxy(upstream, trust_upstream)
    async with proxy.serving():
        yield proxy


def _login(proxy: URL) -> list[bytes]:
    pair = f"{proxy.user or ''}:{proxy.password or ''}".encode()
    return [b"Proxy-Authorization: Basic " + base64.b64encode(pair)] if pair != b":" else []


def _end_to_end(headers: list[bytes]) -> list[bytes]:
    return [each for each in headers if not each.lower().startswith(_HOP_HEADERS)]


async def _read_head(reader: asyncio.StreamReader) -> list[bytes]:
    return (await reader.readuntil(b"\r\n\r\n"))[:-4].split(b"\r\n")


def _write_head(writer: asyncio.StreamWriter, *lines: bytes) -> None:
    writer.write(b"\r\n".join(lines) + b"\r\n\r\n")


async def _copy_response_head(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Passes on any 1xx responses, and then the final head, which tells the client to close."""
    while True:
        line, *headers = await _read_head(reader)
        _write_head(writer, line, *_end_to_end(headers), _CLOSE)
        await writer.drain()
        if not line.partition(b" ")[2].startswith(b"1"):
            return


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while chunk := await reader.read(_CHUNK):
            writer.write(chunk)
            await writer.drain()
