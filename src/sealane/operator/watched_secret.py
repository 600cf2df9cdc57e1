"""A Secret in the operator's namespace, kept current by a watch on its name."""

import logging

from sealane.api.model import Json
from sealane.kube.client import KubeClient
from sealane.kube.resources import SECRETS
from sealane.runtime.list_watch import ListWatch
from sealane.runtime.secret_cache import Data, data_of

log = logging.getLogger(__name__)


class WatchedSecret:
    def __init__(
        self, client: KubeClient, namespace: str, name: str, flag: str, needs: tuple[str, ...]
    ) -> None:
        """An error is logged whenever the Secret has none of the keys in `needs`."""
        self._missing_message = (
            f"{flag}: Secret {name} in namespace {namespace} is missing, or has no key "
            f"{' or '.join(needs)}; create it, and the operator will use it without a restart"
        )
        self._needs = needs
        self._data: Data = {}
        only = {"fieldSelector": f"metadata.name={name}"}
        self.watch = ListWatch(client, SECRETS, namespace, self._listed, self._changed, params=only)

    async def get(self, key: str) -> str:
        """Wait for the first read, then return the key's value, or an empty string."""
        await self.watch.synced()
        return self._data.get(key, "")

    def _changed(self, type: str, obj: Json) -> None:
        self._listed([] if type == "DELETED" else [obj])

    def _listed(self, found: list[Json]) -> None:
        # Strip the newline that ends a value made from a file or by `echo`.
        self._data = {k: v.strip() for obj in found for k, v in data_of(obj).items()}
        if not any(map(self._data.get, self._needs)):
            log.error("%s", self._missing_message)
