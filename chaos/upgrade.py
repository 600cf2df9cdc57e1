"""Plays the members' provisioner: it gives each the Kubernetes version that Sealane asks for."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine
from functools import partial

from chaos.apps import SERVERS, UPGRADE, chaos_sequence
from chaos.author import insist
from chaos.fleet_judges import CONTROL_PLANE, NODES
from chaos.journal import Journal
from chaos.judges import Passage
from chaos.scene import Scene
from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.local.simulated import nodes
from sealane.tools.catalog import KUBERNETES, PREVIOUS_KUBERNETES
from tests.support.fleet import stage

OLD, NEW = PREVIOUS_KUBERNETES.version, KUBERNETES.version
_NODE_NAMES = ("node-1", "node-2")


class Upgrade:
    def __init__(self, scene: Scene, journal: Journal, step: float) -> None:
        """`step` is how long an API server or a Node takes to begin its upgrade."""
        self._scene, self._journal, self._step = scene, journal, step
        self._offered = asyncio.Event()
        self.passage = Passage()

    async def begin(self, soak: int) -> None:
        scene = self._scene
        for member in SERVERS:
            client = scene.clients[member]
            for name in _NODE_NAMES:
                node = await client.create(nodes.NODES, nodes.new_node(name))
                await nodes.register(client, node, f"v{OLD}")
        fields = {"fleetProjects": [f"projects/{UPGRADE}"], "soakDuration": f"{soak}s"}
        stages = [stage(member, **fields) for member in SERVERS]
        await scene.world.apply(chaos_sequence(*stages, name=UPGRADE, upgrades=True))

    async def offer(self) -> None:
        self._journal.note(f"make Kubernetes {NEW} available")
        self._offered.set()
        world = self._scene.world
        await insist(lambda: world.edit(f"rolloutsequence/{UPGRADE}", availableVersions=[NEW]))

    def watches(self) -> list[Coroutine[None, None, None]]:
        return [self._provision(member, c) for member in SERVERS for c in (CONTROL_PLANE, NODES)]

    async def unfinished(self, found: dict[str, Json]) -> list[str]:
        """Reads the versions from the members, and the Rollouts' states from `found`."""
        unmet = []
        for member in SERVERS:
            client = self._scene.clients[member]
            versions = {"its API server": (await client.request("GET", "/version"))["gitVersion"]}
            for node in await client.list(nodes.NODES):
                versions[node["metadata"]["name"]] = nodes.kubelet_version(node)
            unmet += [f"{member}: {n} is at {v}" for n, v in versions.items() if v != f"v{NEW}"]
        completed = {
            obj["spec"]["versionUpgrade"]["type"]
            for obj in found.values()
            if "versionUpgrade" in obj["spec"] and obj.get("status", {}).get("state") == "COMPLETED"
        }
        wanted = ("TYPE_CONTROL_PLANE", "TYPE_NODE_POOL")
        return unmet + [
            f"no upgrade of {each} has completed" for each in wanted if each not in completed
        ]

    async def _provision(self, member: str, component: str) -> None:
        await self._offered.wait()
        while await self._asked(member, component) != NEW:
            await asyncio.sleep(0.3)
        self.passage.given[member, component] = time.time()
        self._journal.note(f"{member} is asked for {component} {NEW}")
        await (self._upgrade_nodes if component == NODES else self._upgrade_server)(member)
        self._journal.note(f"{member} has {component} {NEW}")
        while True:
            await asyncio.sleep(2)
            if (asked := await self._asked(member, component)) not in (None, NEW):
                self._journal.fail("upgrade", f"{member} is asked to take {component} to {asked}")

    async def _asked(self, member: str, component: str) -> str | None:
        with contextlib.suppress(SealaneError):
            if found := await self._scene.world.get(f"configmap/{member}-versions"):
                return str(found["data"][component])
        return None

    async def _upgrade_server(self, member: str) -> None:
        scene = self._scene
        await asyncio.sleep(self._step)
        async with scene.restarting[member]:
            scene.tools[member].kubernetes = KUBERNETES
            # The earliest that Sealane could see the version, so that no soak seems too short.
            self.passage.ready[member, CONTROL_PLANE] = time.time()
            await scene.planes[member].restart_apiserver()

    async def _upgrade_nodes(self, member: str) -> None:
        client = self._scene.clients[member]
        for name in _NODE_NAMES:
            await asyncio.sleep(self._step)
            if name == _NODE_NAMES[-1]:
                self.passage.ready[member, NODES] = time.time()
            await insist(partial(nodes.set_kubelet_version, client, name, f"v{NEW}"))
