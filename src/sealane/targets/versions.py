"""What a cluster says of its own versions and health."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator

from sealane.api.cluster import (
    CONTROL_PLANE_NOT_READY,
    NODES_HIDDEN,
    NODES_NOT_READY,
    ClusterStatus,
)
from sealane.base.errors import SealaneError
from sealane.base.words import some
from sealane.kube.client import PAGE_SIZE, KubeClient
from sealane.kube.errors import ApiError
from sealane.runtime.subject import Subject

_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"


async def read_versions(subject: Subject[ClusterStatus], client: KubeClient) -> None:
    """A passing failure leaves what was known as it was."""
    status = subject.status
    nodes_known = status.control_plane_version and not status.condition(NODES_HIDDEN)
    with contextlib.suppress(SealaneError):
        version = await client.request("GET", "/version")
        status.control_plane_version = str(version.get("gitVersion", ""))[:64]
    with contextlib.suppress(SealaneError):
        trouble = "" if await _is_ready(client) else "its API server's /readyz fails"
        subject.flag(CONTROL_PLANE_NOT_READY, "ReadyzFails", trouble)
    try:
        await _read_nodes(subject, client)
    except SealaneError:
        # Or it would seem to have no Nodes, and they would be told the control plane's version.
        if not nodes_known:
            subject.flag(NODES_HIDDEN, "ListFailed", "its Nodes could not be listed yet")


async def _is_ready(client: KubeClient) -> bool:
    try:
        await client.lines("/readyz", b"ok")
    except ApiError as error:
        return error.code < 500
    return True


async def _read_nodes(subject: Subject[ClusterStatus], client: KubeClient) -> None:
    counts: Counter[str] = Counter()
    unready, hidden = [], ""
    try:
        async for node in _nodes(client):
            counts[node.get("Version", "")[:64] or "unknown"] += 1
            if "Ready" not in node.get("Status", "").split(","):
                unready.append(node.get("Name", ""))
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        hidden = "its Nodes may not be listed; grant `list` on nodes" if error.code == 403 else ""
    subject.status.node_versions = dict(sorted(counts.items()))
    subject.flag(NODES_HIDDEN, "Forbidden", hidden)
    subject.flag(
        NODES_NOT_READY, "NotReady", f"Node {some(unready)} is not Ready" if unready else ""
    )


async def _nodes(client: KubeClient) -> AsyncIterator[dict[str, str]]:
    """From the table that kubectl prints, which is far smaller than the Nodes."""
    params = {"limit": str(PAGE_SIZE), "includeObject": "None"}
    while True:
        page = await client.request("GET", "/api/v1/nodes", params=params, accept=_TABLE)
        columns = [each.get("name") for each in page.get("columnDefinitions") or []]
        for row in page.get("rows") or []:
            yield dict(zip(columns, map(str, row["cells"]), strict=False))
        params["continue"] = (page.get("metadata") or {}).get("continue", "")
        if not params["continue"]:
            return
