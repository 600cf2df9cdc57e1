"""Watches the objects of the apps that hold data. Nobody approves a plan, so none may ever go."""

import asyncio
import contextlib

from chaos import stateful
from chaos.journal import Journal
from chaos.judges import Losses
from chaos.scene import Scene
from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.kube.resources import CONFIG_MAPS, CRDS, NAMESPACES, Resource

_RESOURCES = (
    NAMESPACES,
    CRDS,
    CONFIG_MAPS,
    Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False),
    Resource(f"{stateful.GROUP}/v1", "Widget", "widgets"),
)


class DataWatch:
    """A lost UID never returns, so polling misses no loss."""

    def __init__(self, scene: Scene, journal: Journal) -> None:
        self._client, self._journal = scene.clients[stateful.MEMBER], journal
        self._namespace, self._turn = scene.namespace(stateful.CLUSTER), asyncio.Lock()
        self._losses = Losses()
        self.live: dict[str, Json] = {}
        """The last version seen of each object, by `Kind/name`."""

    async def watch(self) -> None:
        while True:
            with contextlib.suppress(SealaneError):
                await self.look()
            await asyncio.sleep(1)

    async def look(self) -> None:
        """Raises while the member is down, or does not serve the custom resource."""
        async with self._turn:
            for resource in _RESOURCES:
                namespace = self._namespace if resource is CONFIG_MAPS else ""
                found = {str(key_of(o)): o for o in await self._client.list(resource, namespace)}
                self._journal.fail("data", *self._losses.see(resource.kind, found))
                self.live |= found
