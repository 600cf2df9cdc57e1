"""The web UI's server and routes."""

import asyncio
import contextlib
import hmac
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict
from importlib import resources
from typing import Any

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from sealane.base.errors import SealaneError
from sealane.base.key import Key
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.registry import DEPLOYABLES
from sealane.service import actions, plans
from sealane.service.errors import ObjectNotFound, Refused
from sealane.service.queries import dashboard
from sealane.service.queries.dashboard import ObjectStore
from sealane.service.queries.logs import read_logs
from sealane.service.rollouts.actions import perform

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_DEFAULT_PORT = 7325
_HEARTBEAT, _DEBOUNCE = 5.0, 0.25
_STORE = web.AppKey("store", ObjectStore)
routes = web.RouteTableDef()
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LOOPBACK = ("127.0.0.1", "localhost")


@contextlib.asynccontextmanager
async def serving(
    client: KubeClient, namespaces: Sequence[str], port: int | None = None
) -> AsyncIterator[str]:
    """Watch the objects and serve them. Yield the link once they have been listed."""
    store = ObjectStore(client, namespaces)
    watching = asyncio.create_task(store.run())
    try:
        await store.started()
        async with serving_store(store, port) as link:
            yield link
    finally:
        watching.cancel()
        await asyncio.gather(watching, return_exceptions=True)


@contextlib.asynccontextmanager
async def serving_store(store: ObjectStore, port: int | None) -> AsyncIterator[str]:
    """Yield the link. The token is in its fragment, which a browser sends to no server."""
    token = secrets.token_urlsafe(24)
    application = web.Application(middlewares=[_guard(token), _errors], client_max_size=64 * 1024)
    application[_STORE] = store
    application.add_routes(routes)
    application.on_response_prepare.append(_add_headers)
    runner = web.AppRunner(
        application, access_log=None, shutdown_timeout=0.2, handler_cancellation=True
    )
    await runner.setup()
    try:
        await web.SockSite(runner, _listen(port)).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/#token={token}"
    finally:
        await runner.cleanup()


def _listen(port: int | None) -> socket.socket:
    """Prefer the default port, so that a link to a view works on a colleague's machine too."""
    try:
        return socket.create_server(("127.0.0.1", _DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = os.strerror(error.errno or 0)
        raise SealaneError(f"cannot listen on port {port}: {cause}; choose another") from None


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except SealaneError as error:
        denied = isinstance(error, ApiError) and error.code == 403
        return _json({"error": error.message}, 403 if denied else 409)


def _json(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def _key(request: web.Request) -> Key:
    return Key(*(request.match_info[part] for part in Key._fields))


@routes.get("/")
@routes.get(r"/static/{file:[a-z]+\.(?:js|css|svg)}")
async def static(request: web.Request) -> web.Response:
    name = request.match_info.get("file", "index.html")
    file = resources.files("sealane.web") / "static" / name
    if not file.is_file():
        raise web.HTTPNotFound
    type = _TYPES[name.rpartition(".")[2]]
    return web.Response(body=file.read_bytes(), content_type=type, charset="utf-8")


@routes.get("/api/{page:fleet|objects|graph}")
async def page(request: web.Request) -> web.Response:
    pages = {"fleet": dashboard.fleet, "objects": dashboard.objects, "graph": dashboard.graph}
    return _json(pages[request.match_info["page"]](request.app[_STORE]))


@routes.get("/api/object/{kind}/{namespace}/{name}")
async def detail(request: web.Request) -> web.Response:
    return _json({"object": dashboard.detail(request.app[_STORE], _key(request), time.time())})


@routes.get("/api/logs/{kind}/{namespace}/{name}")
async def logs(request: web.Request) -> web.Response:
    store = request.app[_STORE]
    obj = store.objects.get(_key(request))
    runs = await read_logs(store.client, obj) if obj else []
    return _json({"runs": list(map(asdict, runs))})


@routes.get("/api/changes")
async def changes(request: web.Request) -> web.StreamResponse:
    """Stream a line after each change, and as a heartbeat."""
    store, response = request.app[_STORE], web.StreamResponse()
    response.content_type = "application/x-ndjson"
    await response.prepare(request)
    with contextlib.suppress(ConnectionError):
        while True:
            version = store.version
            state = {"version": version, "outage": store.outage, "hidden": store.hidden}
            where = {"server": store.client.connection.server, "namespaces": list(store.namespaces)}
            await response.write(orjson.dumps(state | where) + b"\n")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(store.changed(version), _HEARTBEAT)
            await asyncio.sleep(_DEBOUNCE)
    return response


@routes.post("/api/act/{kind}/{namespace}/{name}/{verb:approve|pause|resume|undo|sync|suspend}")
async def act(request: web.Request) -> web.Response:
    """Perform an action. `uid` and `what` name the object, and the plan or stage, on screen."""
    store, key, verb = request.app[_STORE], _key(request), request.match_info["verb"]
    obj, plan_or_stage = store.objects.get(key), request.query.get("what", "")
    if obj is None or obj["metadata"]["uid"] != request.query.get("uid"):
        raise ObjectNotFound(f"{key} has been deleted since it was shown")
    if key.kind == "Rollout" and (action := dashboard.rollout_actions(plan_or_stage).get(verb)):
        edits = await perform(store.client, key.namespace, str(key), action)
        done = "; ".join(str(edit) for edit, _ in edits)
    elif verb == "approve" and key.kind in DEPLOYABLES:
        await plans.approve(store.client, obj, plan_or_stage)
        done = f"{key} approved"
    elif verb == "sync":
        await actions.Syncer(store.client).sync(obj)
        done = f"{key} asked to sync"
    elif verb in ("suspend", "resume"):
        await actions.set_suspended(store.client, obj, verb == "suspend")
        done = f"{key} {verb.rstrip('e')}ed"
    else:
        raise Refused(f"a {key.kind} has no action {verb}")
    return _json({"done": done})


def _guard(token: str) -> Middleware:
    """Keep other sites, and other users of this machine, from acting with the user's credentials.

    It checks the Host, the Origin and the token. A cookie would go to every port of this host.
    """

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        port = request.transport.get_extra_info("sockname")[1] if request.transport else 0
        host = request.headers.get("Host", "")
        if host not in [f"{name}:{port}" for name in _LOOPBACK]:
            return _json({"error": f"open this page as http://127.0.0.1:{port}/"}, 403)
        origin = request.headers.get("Origin")
        if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
            return _json({"error": "the request did not come from this page"}, 403)
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if request.path.startswith("/api/") and not hmac.compare_digest(
            given, f"Bearer {token}".encode()
        ):
            return _json({"error": "open the link that `sealane ui` printed"}, 401)
        return await handler(request)

    return check
