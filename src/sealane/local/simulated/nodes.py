"""Simulated Nodes. They need no heartbeat, since the node lifecycle controller does not run."""

from datetime import UTC, datetime

from sealane.api.model import Json
from sealane.base.clock import timestamp
from sealane.kube.client import KubeClient
from sealane.kube.resources import Resource

NODES = Resource("v1", "Node", "nodes", namespaced=False)
LABEL = "sealane.dev/simulated"
"""Marks the Nodes and volumes that are simulated. The simulator leaves all others alone."""
DEFAULT_NODES = ("simulated-a", "simulated-b", "simulated-c")
"""Three, each in its own zone, because many charts spread three replicas by a hard rule."""

_NOT_READY = "node.kubernetes.io/not-ready"
_CAPACITY = {"cpu": "1k", "memory": "4Ti", "ephemeral-storage": "100Ti", "pods": "10k"}


def is_simulated(obj: Json) -> bool:
    return bool(obj["metadata"].get("labels", {}).get(LABEL) == "true")


def new_node(name: str) -> Json:
    labels = {
        LABEL: "true",
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "topology.kubernetes.io/zone": name,
    }
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}


def is_registered(node: Json) -> bool:
    return bool(node["status"].get("conditions"))


async def register(client: KubeClient, node: Json, version: str) -> None:
    """Makes a new Node Ready. It gets no address, so the API server never dials it."""
    name, now = node["metadata"]["name"], timestamp(datetime.now(UTC))
    # Admission taints each new Node, and only the node lifecycle controller would undo that.
    taints = [each for each in node["spec"].get("taints", []) if each["key"] != _NOT_READY]
    await client.patch(NODES, "", name, {"spec": {"taints": taints}})
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "lastTransitionTime": now}
    status = {
        "capacity": _CAPACITY,
        "allocatable": _CAPACITY,
        "conditions": [ready | {"message": "no container runs on this node"}],
        "nodeInfo": {"kubeletVersion": kubelet_version(node) or version},
    }
    await client.patch(NODES, "", name, {"status": status}, subresource="status")


def kubelet_version(node: Json) -> str:
    return str(node["status"].get("nodeInfo", {}).get("kubeletVersion", ""))


async def set_kubelet_version(client: KubeClient, name: str, version: str) -> None:
    status = {"nodeInfo": {"kubeletVersion": version}}
    await client.patch(NODES, "", name, {"status": status}, subresource="status")


async def ensure_default_nodes(client: KubeClient, version: str) -> None:
    """They take the API server's version, so a Cluster here never finds its Nodes behind."""
    for name in DEFAULT_NODES:
        node = await client.find(NODES, "", name) or await client.create(NODES, new_node(name))
        if not is_simulated(node):
            continue
        if not is_registered(node):
            await register(client, node, version)
        elif kubelet_version(node) != version:
            await set_kubelet_version(client, name, version)
