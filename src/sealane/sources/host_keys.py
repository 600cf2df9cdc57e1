"""SSH host keys pinned on first use. They live in a ConfigMap, so that they outlive the cache."""

import contextlib
import hashlib
import re

from sealane.base.errors import TransientError
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict
from sealane.kube.resources import CONFIG_MAPS

CONFIG_MAP = "sealane-known-hosts"


class StoredHostKeys:
    """One ConfigMap in each namespace, with a key for each host."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client

    async def get(self, namespace: str, host: str) -> str | None:
        pins = await self._client.find(CONFIG_MAPS, namespace, CONFIG_MAP) or {}
        lines: str | None = (pins.get("data") or {}).get(_key(host))
        return lines

    async def pin(self, namespace: str, host: str, known_hosts_lines: str) -> None:
        """Stores a host's keys, unless it already has some."""
        for _ in range(5):
            pins = await self._client.find(CONFIG_MAPS, namespace, CONFIG_MAP)
            data = {_key(host): known_hosts_lines, **((pins or {}).get("data") or {})}
            with contextlib.suppress(Conflict):
                if pins:
                    await self._client.replace(CONFIG_MAPS, pins | {"data": data})
                else:
                    metadata = {"name": CONFIG_MAP, "namespace": namespace}
                    await self._client.create(CONFIG_MAPS, {"metadata": metadata, "data": data})
                return
        raise TransientError(f"ConfigMap {CONFIG_MAP} keeps changing, so {host} is not yet pinned")


def _key(host: str) -> str:
    plain = re.sub(r"[^-.A-Za-z0-9]+", "_", host).strip("_.")
    return plain if 0 < len(plain) <= 253 else hashlib.sha256(host.encode()).hexdigest()
