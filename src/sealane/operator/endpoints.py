"""The HTTP endpoints for metrics and for probes."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from sealane.base.errors import TerminalError
from sealane.base.exposition import MetricsRegistry


@contextlib.asynccontextmanager
async def serve(
    metrics_address: str,
    health_address: str,
    registry: MetricsRegistry,
    readiness: Callable[[], tuple[bool, str]],
) -> AsyncIterator[None]:
    """Serve each on its comma-separated addresses, which may overlap. `0` means none."""

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=registry.text(), headers=headers)

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        is_ready, text = readiness()
        return web.Response(text=f"{text}\n", status=200 if is_ready else 503)

    routes: dict[str, list[web.RouteDef]] = defaultdict(list)
    for address in addresses(metrics_address):
        routes[address].append(web.get("/metrics", metrics))
    for address in addresses(health_address):
        routes[address] += [web.get("/healthz", alive), web.get("/readyz", ready)]
    async with contextlib.AsyncExitStack() as stack:
        for address in routes:
            application = web.Application()
            application.add_routes(routes[address])
            runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await listen(runner, address)
        yield


def addresses(text: str) -> set[str]:
    return set(map(str.strip, text.split(","))) - {"", "0"}


async def listen(runner: web.BaseRunner, address: str) -> None:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise TerminalError(f"{address!r} is not an address: write HOST:PORT, :PORT, or 0 for none")
    try:
        await web.TCPSite(runner, host.strip("[]") or None, int(port)).start()
    except OSError as error:
        raise TerminalError(f"cannot listen on {address}: {error.strerror}") from None
