"""A loopback proxy before the real API server, which a test can make misbehave."""

import asyncio
import contextlib
import json
import ssl

import aiohttp
from aiohttp import web

from sealane.kube.auth import StaticAuth
from sealane.kube.client import KubeClient
from sealane.kube.config import Connection
from tests.support.waiting import until


class Proxy:
    def __init__(self, upstream, session):
        self._upstream, self._session = upstream, session
        self.url, self.client = "", None
        self.requests = []
        self.answers = []
        """Responses for the next requests, in place of the server's."""
        self.down = False
        self.expired = 0
        """How many of the next watches are told that the server no longer has their history."""
        self._streams = {}

    def connection(self, login=None):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return Connection(self.url, tls, login or StaticAuth(""))

    def watches(self):
        return [request for request in self.requests if "watch" in request.query]

    def lists(self):
        return [request for request in self.requests if "limit" in request.query]

    async def watched(self):
        await until(lambda: self._streams)

    def cut(self):
        """Drops the open watches, as a failing load balancer would."""
        streams, self._streams = self._streams, {}
        for request in streams.values():
            request.transport.abort()

    async def inject(self, data):
        await self.watched()
        for stream in list(self._streams):
            await stream.write(data)

    async def handle(self, request):
        self.requests.append(request)
        if self.down:
            request.transport.abort()
            return web.Response()
        if self.answers:
            return self.answers.pop(0)
        query = dict(request.query)
        if "watch" in query and self.expired:
            self.expired -= 1
            return _expiry()
        async with self._session.request(
            request.method,
            self._upstream.server + request.path,
            params=query,
            data=await request.read(),
            headers={name: request.headers.get(name, "") for name in ("Accept", "Content-Type")},
            ssl=self._upstream.tls,
        ) as answer:
            if "watch" not in query:
                return web.Response(status=answer.status, body=await answer.read())
            return await self._relay(request, answer)

    async def _relay(self, request, answer):
        stream = web.StreamResponse(status=answer.status)
        await stream.prepare(request)
        self._streams[stream] = request
        try:
            async for chunk in answer.content.iter_any():
                await stream.write(chunk)
        finally:
            self._streams.pop(stream, None)
        return stream


@contextlib.asynccontextmanager
async def proxy_to(connection):
    async with aiohttp.ClientSession() as session:
        proxy = Proxy(connection, session)
        async with (
            serving(proxy.handle) as proxy.url,
            KubeClient(proxy.connection()) as proxy.client,
        ):
            yield proxy


@contextlib.asynccontextmanager
async def serving(handler):
    server = web.Server(handler, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _expiry():
    """The server accepts such a watch, and refuses it in its first event."""
    status = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}
    return web.Response(text=json.dumps({"type": "ERROR", "object": status}) + "\n")


def refusal(code, message="refused", **headers):
    return web.Response(status=code, text=json.dumps({"message": message}), headers=headers)


@contextlib.asynccontextmanager
async def running(work):
    """Runs a loop beside the test, which fails if the loop does."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
