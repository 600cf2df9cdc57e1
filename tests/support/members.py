"""Clusters to deploy to: their Cluster objects, and a way there that a test can cut."""

import asyncio
import contextlib
import json

import yaml
from aiohttp import web
from yarl import URL

from sealane.api.targeted import TargetedSpec
from sealane.base.key import Key
from sealane.runtime.reader import Reader
from tests.support.api_proxy import serving


def kubeconfig(plane, user=None, context=None, **cluster):
    """The plane's, with another user, or with more in its context or cluster."""
    config = yaml.safe_load(plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"].update(cluster)
    config["contexts"][0]["context"].update(context or {})
    if user is not None:
        config["users"][0]["user"] = user
    return json.dumps(config, indent=1)


def cluster(name="member", **spec):
    head = {"apiVersion": "sealane.dev/v1", "kind": "Cluster", "metadata": {"name": name}}
    return head | {"spec": spec}


async def add_cluster(world, plane, name="member", **spec):
    """`plane` may also be a Relay, a StandIn, or a kubeconfig's text."""
    text = plane if isinstance(plane, str) else plane.kubeconfig
    text = text if isinstance(text, str) else text.read_text()
    await world.secret(f"{name}-kubeconfig", value=text)
    return await world.apply(cluster(name, kubeconfigRef={"name": f"{name}-kubeconfig"}, **spec))


class Relay:
    """Carries TCP on loopback to a plane: `async with Relay(plane) as relay`."""

    def __init__(self, plane):
        self._plane, self._state, self._writers = plane, "open", set()
        self._to = URL(json.loads(kubeconfig(plane))["clusters"][0]["cluster"]["server"])

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._carry, "127.0.0.1", 0)
        self.url = f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.kubeconfig = kubeconfig(self._plane, server=self.url)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()
        await asyncio.sleep(0)

    def cut(self):
        """Drops every connection, and each new one."""
        self._become("cut")

    def stall(self):
        """Drops every connection, and leaves new ones without an answer."""
        self._become("stalled")

    def mend(self):
        self._become("open")

    def _become(self, state):
        self._state = state
        while self._writers:
            self._writers.pop().transport.abort()

    async def _carry(self, reader, writer):
        self._writers.add(writer)
        if self._state == "cut":
            writer.transport.abort()
        elif self._state == "open":
            far_reader, far_writer = await asyncio.open_connection(self._to.host, self._to.port)
            self._writers.add(far_writer)
            await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))


async def _pipe(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()


class StandIn:
    """Answers only a Cluster's checks: for logins and rebuilds that a real server cannot play."""

    def __init__(self):
        self.uid, self.refusal, self.logins = "first", 0, []

    async def __aenter__(self):
        self._serving = serving(self._answer)
        self.url = await self._serving.__aenter__()
        self.kubeconfig = self.with_user({"token": "a-fixed-token"})
        return self

    async def __aexit__(self, *error):
        await self._serving.__aexit__(*error)

    def with_user(self, user):
        config = {
            "current-context": "one",
            "contexts": [{"name": "one", "context": {"cluster": "one", "user": "one"}}],
            "clusters": [{"name": "one", "cluster": {"server": self.url}}],
            "users": [{"name": "one", "user": user}],
        }
        return json.dumps(config)

    async def _answer(self, request):
        self.logins.append(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if self.refusal:
            return web.json_response({"kind": "Status", "message": "no"}, status=self.refusal)
        return web.json_response({"metadata": {"uid": self.uid}, "gitVersion": "v1.0.0"})


class Caller:
    """Asks for targets as a deployable's passes do, and counts its wakings."""

    def __init__(self, world, cluster="member", name="caller", **spec):
        self._hub, self._targets = world.operator.mgr, world.operator.connector
        self.key, self.wakings = Key("Caller", world.namespace, name), 0
        named = {"clusterRef": {"name": cluster}} if cluster else {}
        self.spec = TargetedSpec.model_validate(named | spec)
        self.reader = Reader(self._hub, self.key)
        wake = self._hub.tracker._enqueue

        def count(key):
            self.wakings += key == self.key
            wake(key)

        self._hub.tracker._enqueue = count

    async def connect(self):
        self.reader = Reader(self._hub, self.key)
        try:
            return await self._targets.connect(self.reader, self.spec)
        finally:
            self.reader.finish()

    async def reconnect(self, record, moved=False):
        self.reader.fallback = self.reader.data_read
        return await self._targets.reconnect(self.reader, record, self.spec, moved=moved)
