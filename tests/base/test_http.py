"""The HTTP client factory, against an origin and a proxy on loopback."""

import asyncio
import base64
import contextlib
import re
import socket
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

import sealane
from sealane.base.http import blocking_request, client_session

TIMEOUT = aiohttp.ClientTimeout(total=60)
PROXY_AUTHORIZATION = "Basic " + base64.b64encode(b"me:hunter/22").decode()


class Server:
    """Serves as an origin or as a proxy. It redirects to the query's `to`, and refuses CONNECT."""

    def __init__(self):
        self.requests = []

    async def handle(self, request):
        self.requests.append(request)
        if request.method == "CONNECT":
            return web.Response(status=407)
        if to := request.query.get("to"):
            return web.Response(status=302, headers={"Location": to})
        return web.Response(text=self.url, headers={"Set-Cookie": "session=1"})

    @property
    def hosts(self):
        return [request.headers["Host"] for request in self.requests]

    @property
    def url_with_password(self):
        return self.url.replace("//", "//me:hunter%2F22@")


@contextlib.asynccontextmanager
async def serving():
    server = Server()
    runner = web.ServerRunner(web.Server(server.handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server.address = f"127.0.0.1:{runner.addresses[0][1]}"
    server.url = f"http://{server.address}"
    try:
        yield server
    finally:
        await runner.cleanup()


@pytest.fixture
async def origin():
    async with serving() as server:
        yield server


@pytest.fixture
async def proxy():
    async with serving() as server:
        yield server


@pytest.fixture(autouse=True)
def local_names(monkeypatch):
    """Resolves names under .test to 127.0.0.1, so that a direct request reaches `origin`."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(aiohttp.connector, "DefaultResolver", aiohttp.ThreadedResolver)
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *args, **kwargs: resolve(
            "127.0.0.1" if host.endswith(".test") else host, *args, **kwargs
        ),
    )


def named(server, name):
    return server.url.replace("127.0.0.1", name)


async def get(url, **options):
    async with client_session(timeout=TIMEOUT, **options) as session, session.get(url) as response:
        return await response.text()


def test_no_other_module_creates_an_http_client():
    client = re.compile(
        r"\b(ClientSession|TCPConnector|PoolManager|ProxyManager|HTTPS?Connection)\("
        r"|\b(aiohttp|urllib3?)\.request\b|\n *(import|from) (requests|httpx)\b|trust_env"
    )
    root = Path(sealane.__file__).parent
    found = [file for file in root.rglob("*.py") if client.search(file.read_text("utf-8"))]
    assert found == [root / "base/http.py"]


async def test_the_process_environment_names_the_proxy_and_its_password(origin, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url_with_password)
    monkeypatch.setenv("NO_PROXY", "other.test")
    assert await get(named(origin, "charts.test")) == proxy.url
    assert proxy.requests[0].headers["Proxy-Authorization"] == PROXY_AUTHORIZATION
    assert await get(named(origin, "charts.test"), proxy_env=None) == origin.url


@pytest.mark.parametrize("host", ["127.0.0.1", "git.internal.test"])
async def test_loopback_and_no_proxy_are_direct(origin, proxy, host):
    env = {"http_proxy": proxy.url, "no_proxy": "10.0.0.0/8, .internal.test"}
    assert await get(named(origin, host), proxy_env=env) == origin.url


async def test_each_redirect_chooses_its_own_proxy(origin, proxy):
    env = {"http_proxy": proxy.url_with_password}
    outside = named(origin, "cdn.test")
    assert await get(f"{origin.url}/?to={outside}", proxy_env=env) == proxy.url
    assert await get(f"{outside}/?to={origin.url}", proxy_env=env) == origin.url
    assert origin.hosts == [origin.address] * 2
    assert not any("Proxy-Authorization" in request.headers for request in origin.requests)


async def test_netrc_and_cookies_are_not_used(origin, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("default login me password hunter22\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    async with client_session(timeout=TIMEOUT, proxy_env={}) as session:
        for _ in range(2):
            async with session.get(named(origin, "charts.test")) as response:
                assert response.status == 200
    assert not {"Authorization", "Cookie"} & set(origin.requests[1].headers)


@pytest.mark.parametrize(
    ("scheme", "message"), [("http", "the proxy answered 407"), ("socks5", "HTTPS_PROXY must be")]
)
async def test_a_proxy_error_does_not_show_the_password(origin, proxy, scheme, message):
    env = {"HTTPS_PROXY": proxy.url_with_password.replace("http", scheme)}
    with pytest.raises(aiohttp.ClientError, match=message) as caught:
        await get(named(origin, "charts.test").replace("http", "https"), proxy_env=env)
    assert "hunter" not in repr(caught.value)
    assert caught.value.strerror.startswith(message)


async def test_a_blocking_request_follows_the_same_rules(origin, proxy):
    async def fetch(url, env):
        response = await asyncio.to_thread(blocking_request, "GET", url, proxy_env=env, timeout=60)
        return response.data.decode()

    env = {"http_proxy": proxy.url_with_password}
    assert await fetch(named(origin, "iam.test"), env) == proxy.url
    assert proxy.requests[0].headers["Proxy-Authorization"] == PROXY_AUTHORIZATION
    assert await fetch(origin.url, env) == origin.url
    assert await fetch(named(origin, "iam.test"), None) == origin.url
