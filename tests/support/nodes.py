"""Does to simulated nodes and their pods what happens to real ones."""

import contextlib

from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import PODS
from sealane.local.simulated import nodes, pods
from sealane.local.simulated.nodes import DEFAULT_NODES, NODES
from tests.support.waiting import until


class Nodes:
    def __init__(self, client):
        self.client = client

    async def add(self, name, *, version="", labels=None):
        """Returns once the Node is Ready. Its version is the API server's, unless one is given."""
        node = nodes.new_node(name)
        node["metadata"]["labels"] |= labels or {}
        await self.client.create(
            NODES, node | {"status": {"nodeInfo": {"kubeletVersion": version}}}
        )

        async def registered():
            return nodes.is_registered(await self.client.get(NODES, "", name))

        await until(registered)

    async def set_version(self, name, version):
        await nodes.set_kubelet_version(self.client, name, version)

    async def cordon(self, name, unschedulable=True):
        await self.client.patch(NODES, "", name, {"spec": {"unschedulable": unschedulable}})

    async def drain(self, name):
        """Evicts all but DaemonSets' pods, as fast as disruption budgets allow."""
        await self.cordon(name)

        async def is_empty():
            left = [
                pod["metadata"]
                for pod in await self.client.list(PODS)
                if pod["spec"].get("nodeName") == name
                and all(
                    o["kind"] != "DaemonSet" for o in pod["metadata"].get("ownerReferences", [])
                )
            ]
            for metadata in left:
                await self._evict(metadata["namespace"], metadata["name"])
            return not left

        await until(is_empty)

    async def remove(self, name):
        """Its pods are deleted after it."""
        await self.client.delete(NODES, "", name)

    async def pods(self, namespace, selector=""):
        """The pods that are not being deleted."""
        found = await self.client.list(PODS, namespace, selector=selector)
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    async def simulate(self, pod, behavior):
        """Makes a live pod "crash" or turn "unready". With None, it recovers."""
        metadata = pod["metadata"]
        patch = {"metadata": {"annotations": {pods.ANNOTATION: behavior}}}
        await self.client.patch(PODS, metadata["namespace"], metadata["name"], patch)

    async def restore(self):
        """Leaves the default Nodes, schedulable, and no others."""
        for node in await self.client.list(NODES):
            if (name := node["metadata"]["name"]) not in DEFAULT_NODES:
                await self.remove(name)
            elif node["spec"].get("unschedulable"):
                await self.cordon(name, False)
        version = await self.client.request("GET", "/version")
        await nodes.ensure_default_nodes(self.client, version["gitVersion"])

    async def _evict(self, namespace, name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        try:
            with contextlib.suppress(NotFound):
                await self.client.request(
                    "POST", PODS.path(namespace, name, "eviction"), body=eviction
                )
        except ApiError as error:
            if error.code != 429:
                raise
