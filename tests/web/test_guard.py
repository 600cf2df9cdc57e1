"""Which requests the web UI's server accepts, and how `sealane ui` starts and stops."""

import asyncio
import re
import signal
import sys

import aiohttp
import pytest
from yarl import URL

from sealane.base.errors import SealaneError
from sealane.web.server import serving
from tests.support.world import git_source


async def ask(link, path, method="GET", **headers):
    """Send a request as the web UI would. `headers` overrides its own, and None removes one."""
    origin, _, token = link.partition("/#token=")
    headers = {"Authorization": f"Bearer {token}", "Origin": origin} | headers
    sent = {name: value for name, value in headers.items() if value is not None}
    async with aiohttp.request(method, URL(origin + path, encoded=True), headers=sent) as answer:
        await answer.read()
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        return answer.status


async def test_only_the_page_with_its_token_is_served(world):
    uid = (await world.apply(git_source("file:///absent")))["metadata"]["uid"]
    name = f"GitSource/{world.namespace}/source"
    suspend = f"/api/act/{name}/suspend?uid={uid}"
    async with serving(world.client, [world.namespace], 0) as link:
        for path in ("fleet", "objects", "graph", "changes", f"object/{name}", f"logs/{name}"):
            assert await ask(link, f"/api/{path}", Authorization=None) == 401
        for headers, status in [
            ({"Authorization": None}, 401),
            ({"Authorization": "Bearer null"}, 401),
            ({"Authorization": "Bearer é"}, 401),
            ({"Host": f"rebound.example:{URL(link).port}"}, 403),
            ({"Host": "127.0.0.1:1"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
            ({"Origin": None}, 403),
        ]:
            assert await ask(link, suspend, "POST", **headers) == status, headers
        assert await ask(link, suspend) == 405
        assert await ask(link, f"/api/act/{name}/approve?uid={uid}", "POST") == 409
        assert await ask(link, f"{suspend}-of-another", "POST") == 409
        assert not (await world.get("gitsource/source"))["spec"].get("suspend")
        assert await ask(link, suspend, "POST") == 200
        assert (await world.get("gitsource/source"))["spec"]["suspend"]


async def test_only_the_pages_own_files_are_served(world):
    async with serving(world.client, [world.namespace], 0) as link:
        for path in ("/", "/static/app.js"):
            assert await ask(link, path, Authorization=None) == 200
        for path in ("../guard.py", "..%2Fguard.py", "%2E%2E/static/app.js", "absent.js", ""):
            assert await ask(link, f"/static/{path}") == 404
        for path in ("/%61pi/objects", "//api/objects", "/static/../api/objects"):
            assert await ask(link, path, Authorization=None) in (401, 404)


async def test_a_port_that_is_taken_is_named(world):
    async with serving(world.client, [world.namespace], 0) as link:
        with pytest.raises(SealaneError, match=f"port {URL(link).port}: Address already in use"):
            async with serving(world.client, [world.namespace], URL(link).port):
                pass


async def test_the_command_prints_its_link_and_serves_until_interrupted(plane):
    argv = ["-m", "sealane", "ui", "-A", "--port=0", f"--kubeconfig={plane.kubeconfig}"]
    child = await asyncio.create_subprocess_exec(sys.executable, *argv, stdout=-1)
    try:
        link = (await child.stdout.readline()).decode().strip()
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#token=[\w-]{32}", link)
        assert await ask(link, "/api/graph") == 200
    finally:
        child.send_signal(signal.SIGINT)
    assert await child.wait() == 0
