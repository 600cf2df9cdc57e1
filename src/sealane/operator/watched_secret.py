"""A Secret of the operator's own, kept current by a watch of that one name."""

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
        """It is of use if it has one of the keys in `needs`."""
        self._lack = (
            f"{flag}: Secret {name} in namespace {namespace} is missing, or has no key "
            f"{' or '.join(needs)}; create it, and it is taken up at once"
        )
        self._needs = needs
        self._data: Data = {}
        only = {"fieldSelector": f"metadata.name={name}"}
        self._watch = ListWatch(
            client, SECRETS, namespace, self._listed, self._changed, params=only
        )

    async def run(self) -> None:
        await self._watch.run()

    async def get(self, key: str) -> str:
        """Waits for the first read. Empty if there is no such key."""
        await self._watch.synced()
        return self._data.get(key, "")

    def _changed(self, type: str, obj: Json) -> None:
        self._listed([] if type == "DELETED" else [obj])

    def _listed(self, found: list[Json]) -> None:
        # A Secret made from a file, or by `echo`, ends with a line break that nobody meant.
        self._data = {k: v.strip() for obj in found for k, v in data_of(obj).items()}
        if not any(map(self._data.get, self._needs)):
            log.error("%s", self._lack)
