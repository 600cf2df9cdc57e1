"""What a cluster gives its pods: a node to run on, and the API server at its Service's address."""

import asyncio
import contextlib
import ssl

import aiohttp
from yarl import URL

from node_tests.node import API_CERTIFICATE, NAME, SERVICE_ADDRESS
from sealane.kube.errors import ApiError
from sealane.kube.resources import PODS


@contextlib.asynccontextmanager
async def relay(host, port, to_port, *, tls=None, to_tls=None):
    """Makes a server on 127.0.0.1 reachable from pods."""
    writers = []

    async def copy(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", to_port, ssl=to_tls)
        writers.extend((writer, far_writer))
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    server = await asyncio.start_server(serve, host, port, ssl=tls)
    try:
        yield f"{host}:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for writer in writers:
            writer.transport.abort()


def kubernetes_service(client, authority):
    """It has no client certificate, so each pod is only who its own token says."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(API_CERTIFICATE)
    onward = ssl.create_default_context(cadata=authority)
    return relay(SERVICE_ADDRESS, 443, URL(client.connection.server).port, tls=tls, to_tls=onward)


@contextlib.asynccontextmanager
async def scheduler(client):
    async def bind_all():
        while True:
            for pod in await client.list(PODS):
                if not pod["spec"].get("nodeName"):
                    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
                    binding = {"metadata": {"name": name}, "target": {"name": NAME}}
                    with contextlib.suppress(ApiError):
                        path = PODS.path(namespace, name, "binding")
                        await client.request("POST", path, body=binding)
            await asyncio.sleep(0.3)

    task = asyncio.create_task(bind_all())
    try:
        yield
    finally:
        task.cancel()


async def fetch(url):
    async with aiohttp.ClientSession() as http, http.get(url) as answer:
        return await answer.text()
