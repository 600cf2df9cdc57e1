"""Watches the objects that wait for a kubelet or a cloud, and writes what those would."""

import asyncio
import contextlib

from sealane.api.model import Json
from sealane.base.clock import Clock
from sealane.base.key import Key
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import PODS, Resource
from sealane.local.simulated import nodes, pods, volumes
from sealane.local.simulated.nodes import NODES
from sealane.local.simulated.volumes import CLAIMS, STORAGE_CLASSES, VOLUMES
from sealane.runtime.informer import Informer, WatchEvent
from sealane.runtime.queue import WorkQueue

SERVICES = Resource("v1", "Service", "services")
INGRESSES = Resource("networking.k8s.io/v1", "Ingress", "ingresses")
_STATIC_VOLUME_RECHECK = 5.0


class Simulator:
    """It keeps no state of its own, and writes nothing while nothing changes."""

    def __init__(self, client: KubeClient, clock: Clock) -> None:
        self._client, self._clock, self._version = client, clock, ""
        handlers = {
            NODES: self._node,
            PODS: self._pod,
            CLAIMS: self._claim,
            VOLUMES: self._volume,
            SERVICES: self._load_balancer,
            INGRESSES: self._load_balancer,
        }
        self._handlers = {resource.kind: handler for resource, handler in handlers.items()}
        self._informers = {resource.kind: Informer(client, resource, []) for resource in handlers}
        self._queue = WorkQueue(self._reconcile, clock)
        for informer in self._informers.values():
            informer.listeners.append(self._on_event)

    async def add_nodes(self) -> None:
        self._version = (await self._client.request("GET", "/version"))["gitVersion"]
        await nodes.ensure_default_nodes(self._client, self._version)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers.values():
                tasks.create_task(informer.run())
            for informer in self._informers.values():
                await informer.synced()
            await self._queue.run()

    def _on_event(self, event: WatchEvent) -> None:
        self._queue.enqueue(event.key)
        if event.key.kind == NODES.kind:
            for key, pod in self._informers[PODS.kind].objects.items():
                if pod["spec"].get("nodeName") == event.key.name:
                    self._queue.enqueue(key)

    async def _reconcile(self, key: Key) -> float | None:
        if obj := self._informers[key.kind].objects.get(key):
            # Either error means that the object has changed, so its event is on the way.
            with contextlib.suppress(Conflict, NotFound):
                return await self._handlers[key.kind](obj)
        return None

    async def _node(self, node: Json) -> float | None:
        if nodes.is_simulated(node) and not nodes.is_registered(node):
            await nodes.register(self._client, node, self._version)
        return None

    async def _pod(self, pod: Json) -> float | None:
        if not (name := pod["spec"].get("nodeName")):
            return None
        node = self._informers[NODES.kind].objects.get(Key(NODES.kind, "", name))
        node = node or await self._client.find(NODES, "", name)
        if node and not nodes.is_simulated(node):
            return None
        now, deleted = self._clock.now(), "deletionTimestamp" in pod["metadata"]
        if node is None and not deleted:
            await self._delete_pod(pod)
            return None
        status = pods.pod_status(pod, now)
        if status != pod["status"]:
            await self._client.replace(PODS, {**pod, "status": status}, subresource="status")
        if deleted and pod["metadata"].get("deletionGracePeriodSeconds"):
            await self._delete_pod(pod)
        restart = pods.next_restart(status)
        return max((restart - now).total_seconds(), 1) if restart and not deleted else None

    async def _delete_pod(self, pod: Json) -> None:
        metadata = pod["metadata"]
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
        path = PODS.path(metadata["namespace"], metadata["name"])
        await self._client.request("DELETE", path, body=options)

    async def _claim(self, claim: Json) -> float | None:
        if not volumes.needs_volume(claim):
            return None
        cached = self._informers[VOLUMES.kind].objects
        if Key(VOLUMES.kind, "", f"pvc-{claim['metadata']['uid']}") in cached:
            return None
        # From the server, since a volume that was applied just before may not be cached yet.
        static = await self._client.list(VOLUMES, selector=f"!{nodes.LABEL}")
        if volumes.has_static_volume(claim, static):
            return _STATIC_VOLUME_RECHECK
        name = volumes.class_of(claim)
        storage_class = await self._client.find(STORAGE_CLASSES, "", name) if name else None
        await self._client.create(VOLUMES, volumes.volume_for(claim, storage_class))
        return None

    async def _volume(self, volume: Json) -> float | None:
        if volumes.is_to_be_deleted(volume):
            metadata = volume["metadata"]
            await self._client.delete(VOLUMES, "", metadata["name"], uid=metadata["uid"])
        return None

    async def _load_balancer(self, obj: Json) -> float | None:
        """Gives a Service or an Ingress a host name under `.invalid`, which never resolves."""
        metadata, resource = obj["metadata"], self._informers[obj["kind"]].resource
        wants_one = resource is INGRESSES or obj["spec"]["type"] == "LoadBalancer"
        if wants_one and not obj["status"].get("loadBalancer", {}).get("ingress"):
            host = f"{metadata['name'][:63].rstrip('.-')}.{metadata['namespace']}.sealane.invalid"
            status = {**obj["status"], "loadBalancer": {"ingress": [{"hostname": host}]}}
            await self._client.replace(resource, {**obj, "status": status}, subresource="status")
        return None
