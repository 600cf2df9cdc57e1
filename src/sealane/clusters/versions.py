"""Reads a cluster's Kubernetes versions, and the readiness of its control plane and Nodes."""

import contextlib
import re
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from sealane.api.cluster import (
    CONTROL_PLANE_NOT_READY,
    NODES_HIDDEN,
    NODES_NOT_READY,
    ClusterStatus,
)
from sealane.base.errors import FieldError, SealaneError
from sealane.base.text import some
from sealane.kube.client import PAGE_SIZE, KubeClient
from sealane.kube.errors import ApiError
from sealane.runtime.context import ObjectContext
from sealane.runtime.selectors import Selector

_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_YOUNG = re.compile(r"\d+s|\dm(\d+s)?")
"""An age of under ten minutes, as the table spells it."""
_REAL_NODES, _VIRTUAL_VERSION = "type!=virtual-kubelet", re.compile(r"-vk(-|$)")
"""A virtual kubelet reports a version of its own, which no upgrade of the cluster changes."""
JOINING = "Joining"
"""The reason of NodesNotReady while only new Nodes are not Ready, as after a scale-up."""


@dataclass
class Nodes:
    versions: Counter[str] = field(default_factory=Counter)
    unready: list[str] = field(default_factory=list)
    joining: list[str] = field(default_factory=list)
    forbidden: bool = False
    invalid: str = ""
    """What is wrong with the selector."""


@dataclass
class Versions:
    """Each part is None if it could not be read."""

    control_plane: str | None = None
    ready: bool | None = None
    nodes: Nodes | None = None


def nodes_selector(text: str) -> str:
    """Return the label selector of the Nodes that count, given a Cluster's `nodeSelector`."""
    try:
        terms = Selector.parse(text).terms
    except ValueError as error:
        raise FieldError("spec.nodeSelector", str(error)) from None
    return f"{_REAL_NODES},{text}" if terms else _REAL_NODES


async def read_versions(client: KubeClient, selector: str = "") -> Versions:
    found = Versions()
    with contextlib.suppress(SealaneError):
        version = await client.request("GET", "/version")
        found.control_plane = str(version.get("gitVersion", ""))[:64]
    with contextlib.suppress(SealaneError):
        found.ready = await _is_ready(client)
    with contextlib.suppress(SealaneError):
        found.nodes = await _read_nodes(client, selector)
    return found


def record_versions(ctx: ObjectContext[ClusterStatus], found: Versions) -> None:
    """Put the versions in status. A part that could not be read keeps its last value."""
    status, nodes = ctx.status, found.nodes
    nodes_known = status.control_plane_version and not status.condition(NODES_HIDDEN)
    if found.control_plane is not None:
        status.control_plane_version = found.control_plane
    if found.ready is not None:
        trouble = "" if found.ready else "its API server's /readyz fails"
        ctx.set_condition(CONTROL_PLANE_NOT_READY, "ReadyzFails", trouble)
    if nodes:
        status.node_versions = dict(sorted(nodes.versions.items()))
        hidden = "its Nodes may not be listed; grant `list` on nodes" if nodes.forbidden else ""
        reason = "SelectorInvalid" if nodes.invalid else "Forbidden"
        ctx.set_condition(NODES_HIDDEN, reason, nodes.invalid or hidden)
        named = nodes.unready or nodes.joining
        unready = f"Node {some(named)} is not Ready" if named else ""
        ctx.set_condition(NODES_NOT_READY, "NotReady" if nodes.unready else JOINING, unready)
    elif not nodes_known:
        # Otherwise an upgrade would see no Nodes, and assume the control plane's version for them.
        ctx.set_condition(NODES_HIDDEN, "ListFailed", "its Nodes could not be listed yet")


async def _is_ready(client: KubeClient) -> bool:
    try:
        await client.lines("/readyz", b"ok")
    except ApiError as error:
        return error.code < 500
    return True


async def _read_nodes(client: KubeClient, selector: str) -> Nodes:
    nodes = Nodes()
    try:
        async for node in _nodes(client, nodes_selector(selector)):
            if _VIRTUAL_VERSION.search(node.get("Version", "")):
                continue
            nodes.versions[node.get("Version", "")[:64] or "unknown"] += 1
            if "Ready" not in node.get("Status", "").split(","):
                young = _YOUNG.fullmatch(node.get("Age", ""))
                (nodes.joining if young else nodes.unready).append(node.get("Name", ""))
    except FieldError as error:
        nodes.invalid = error.message
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        nodes.forbidden = error.code == 403
    return nodes


async def _nodes(client: KubeClient, selector: str) -> AsyncIterator[dict[str, str]]:
    """List Nodes as the table that kubectl prints, which is far smaller than the objects."""
    params = {"limit": str(PAGE_SIZE), "includeObject": "None", "labelSelector": selector}
    while True:
        page = await client.request("GET", "/api/v1/nodes", params=params, accept=_TABLE)
        columns = [each.get("name") for each in page.get("columnDefinitions") or []]
        for row in page.get("rows") or []:
            yield dict(zip(columns, map(str, row["cells"]), strict=False))
        params["continue"] = (page.get("metadata") or {}).get("continue", "")
        if not params["continue"]:
            return
