"""Clusters to upgrade: real ones that change release, and fronts that only say they have."""

import contextlib
import json

import aiohttp
from aiohttp import web

from sealane.base.aio import gather_or_cancel
from sealane.base.errors import SealaneError
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.local.controlplane import APISERVER, ControlPlane
from sealane.tools.catalog import KUBERNETES, PREVIOUS_KUBERNETES
from tests.support.api_proxy import Proxy, refusal, serving
from tests.support.fleet import sequence, stage
from tests.support.manifests import manifest
from tests.support.members import StandIn
from tests.support.plane import LightTools
from tests.support.waiting import until
from tests.support.world import condition

OLD, NEW = PREVIOUS_KUBERNETES.version, KUBERNETES.version
OLD_API = "admissionregistration.k8s.io/v1beta1"
"""OLD serves ValidatingAdmissionPolicy in it, and NEW does not."""
_NODES = "/api/v1/nodes"

PROGRAM = """
import urllib.request
import pulumi

config = pulumi.Config()
url = f"{config.require('machine')}/{config.require('version')}"
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, data=b"")
"""


def manifest_set(name, **spec):
    spec = {"sourceRef": {"kind": "GitSource", "name": "source"}, "path": "web"} | spec
    return manifest("ManifestSet", name, "sealane.dev/v1", spec=spec)


class Machine(LightTools):
    """Runs a real control plane. `POST url/VERSION` restarts its API server at that release."""

    def __init__(self, directory):
        super().__init__(directory)
        self.version, self.broken, self.restarts = OLD, False, 0
        self.plane = ControlPlane(directory / "plane", self, controller_manager=False)
        self._stack = contextlib.AsyncExitStack()

    async def start(self):
        enter = self._stack.enter_async_context
        await enter(self.plane)
        self.client = await enter(KubeClient(load_connection(self.plane.kubeconfig)))
        self.url = await enter(serving(self._take))

    async def stop(self):
        await self._stack.aclose()

    async def command(self, name):
        if name != APISERVER:
            return await super().command(name)
        package = {OLD: PREVIOUS_KUBERNETES, NEW: KUBERNETES}[self.version]
        flags = [f"--runtime-config={OLD_API}=true"] if self.version == OLD else []
        return await self.pinned(package) / name, ["--no-such-flag"] if self.broken else flags

    async def reports(self):
        return (await self.client.request("GET", "/version"))["gitVersion"].removeprefix("v")

    async def _take(self, request):
        """Like a vendor's API, it does not say whether the server came back."""
        if (version := request.path[1:]) != self.version:
            self.version = version
            await self.restart()
        return web.Response()

    async def restart(self):
        self.restarts += 1
        with contextlib.suppress(SealaneError):
            await self.plane.restart_apiserver()


@contextlib.asynccontextmanager
async def machines(directory, *names):
    made = {name: Machine(directory / name) for name in names}
    for name in names:
        (directory / name).mkdir()
    try:
        await gather_or_cancel(*(machine.start() for machine in made.values()))
        yield made
    finally:
        await gather_or_cancel(*(machine.stop() for machine in made.values()))


class Front(Proxy):
    """The test's API server, with a version and metrics of its own, and only its own Nodes."""

    with_user = StandIn.with_user

    def __init__(self, upstream, session, label, version):
        super().__init__(upstream, session)
        self.label, self.version, self.metrics, self.refused = label, version, "", {}
        self.ages = {}
        """By name, those of its Nodes that are not a month old."""

    @property
    def kubeconfig(self):
        return self.with_user({"token": "a-fixed-token"})

    async def handle(self, request):
        if self.down:
            return await super().handle(request)
        if request.path in self.refused:
            return refusal(self.refused[request.path])
        if request.path == "/version":
            return web.json_response({"gitVersion": f"v{self.version}"})
        if request.path == "/metrics":
            return web.Response(text=self.metrics)
        if request.path == _NODES:
            terms = filter(None, [f"front={self.label}", request.query.get("labelSelector")])
            own = request.rel_url.update_query(labelSelector=",".join(terms))
            return self._aged(await super().handle(request.clone(rel_url=own)))
        return await super().handle(request)

    def _aged(self, answer):
        table = json.loads(answer.body)
        columns = [each["name"] for each in table.get("columnDefinitions") or ()]
        for cells in (row["cells"] for row in table.get("rows") or ()):
            name = cells[0].removeprefix(f"{self.label}-")
            cells[columns.index("Age")] = self.ages.get(name, "30d")
        return web.json_response(table, status=answer.status)


class UpgradeRig:
    """A Fleet of Fronts, in which the test plays the provisioner."""

    def __init__(self, fleet, session, stack):
        self.fleet, self.world, self.fronts = fleet, fleet.world, {}
        self._session, self._stack, self._nodes = session, stack, set()

    async def add(self, name, stage="canary", version="1.33.4", **spec):
        upstream = load_connection(self.world.kubeconfig)
        front = Front(upstream, self._session, self.fleet.namespace(name), version)
        front.url = await self._stack.enter_async_context(serving(front.handle))
        self.fronts[name] = front
        await self.fleet.join(name, stage, via=front, **spec)
        return front

    async def plan(self, name, stage="canary", **spec):
        """A cluster that is yet to be made."""
        await self.fleet.join(name, stage, kubeconfigRef={"name": "not-yet"}, **spec)

    async def start(self, *objects, stages=None, **spec):
        """Returns at rest."""
        await self.fleet.push("A")
        stages = stages or [stage("canary"), stage("rest")]
        await self.fleet.start(sequence(*stages, **spec), *objects)
        await self.world.ready("rolloutsequence/main")
        await self.world.settle()

    async def offer(self, *versions, **spec):
        await self.world.edit("rolloutsequence/main", availableVersions=[*versions], **spec)

    async def ask(self, name, version, type="TYPE_CONTROL_PLANE", **spec):
        upgrade = {"type": type, "desiredVersion": version}
        spec = {"sequenceRef": {"name": "main"}, "versionUpgrade": upgrade} | spec
        await self.world.apply(manifest("Rollout", name, "sealane.dev/v1", spec=spec))

    async def record(self, cluster):
        found = await self.world.get(f"configmap/{cluster}-versions")
        return found and (found["data"].get("controlPlane"), found["data"].get("nodes"))

    async def records(self, *clusters):
        """Once the operator is at rest."""
        await self.world.settle()
        return [await self.record(name) for name in clusters or self.fronts]

    async def told(self, cluster, control_plane, nodes=None):
        async def is_told():
            found = await self.record(cluster)
            return found and found[0] == control_plane and nodes in (None, found[1])

        def describe():
            return json.dumps([o.get("status") for o in self.world.seen[-3:]], indent=1)

        await until(is_told, timeout=30, describe=describe)

    async def upgrade(self, cluster, told, reports=""):
        await self.told(cluster, told)
        self.fronts[cluster].version = reports or told
        await self.look(cluster)

    async def look(self, cluster):
        await self.world.request(f"cluster/{cluster}")
        await self.world.settle()

    async def node(self, cluster, name, version, *, ready=True, **labels):
        """A real Node, as its kubelet would report it."""
        label, request = self.fronts[cluster].label, self.world.client.request
        metadata = {"name": f"{label}-{name}", "labels": {"front": label, **labels}}
        if (path := f"{_NODES}/{metadata['name']}") in self._nodes:
            await request("DELETE", path)
        conditions = [{"type": "Ready", "status": str(ready)}]
        status = {"nodeInfo": {"kubeletVersion": f"v{version}"}, "conditions": conditions}
        self._nodes.add(path)
        await request("POST", _NODES, body={"metadata": metadata, "status": status})

    async def blocked(self, saying="", name="main"):
        def check(obj):
            found = condition(obj, "UpgradesBlocked")
            return found and saying in found["message"]

        found = await self.world.wait(f"rolloutsequence/{name}", check, timeout=30)
        return condition(found, "UpgradesBlocked")["reason"]

    async def says(self, rollout, words):
        return await self.fleet.rollout(rollout, lambda s: words in s.get("message", ""))

    async def close(self):
        await self.world.stop(interrupt=True)
        for path in self._nodes:
            await self.world.client.request("DELETE", path)


@contextlib.asynccontextmanager
async def open_rig(fleet):
    async with aiohttp.ClientSession() as session, contextlib.AsyncExitStack() as stack:
        rig = UpgradeRig(fleet, session, stack)
        stack.push_async_callback(rig.close)
        yield rig
