"""Every object of ours that the user may see, kept current by watches."""

import asyncio
import re
from collections.abc import Sequence

from sealane.api.model import Json
from sealane.base.aio import Recent
from sealane.base.errors import SealaneError
from sealane.base.key import Key
from sealane.fleet.index import FleetIndex
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource
from sealane.registry import KINDS
from sealane.runtime.informer import Informer, WatchEvent

_PROBE_EVERY, _PROBE_TIMEOUT = 3.0, 5.0
_SUBJECTS_KEPT = 2000
_HASH = re.compile(r"(?:.*[@:])?([0-9a-f]{40,64})")


def hash_of(revision: str) -> str:
    """Kinds write the same commit with and without its branch."""
    found = _HASH.fullmatch(revision)
    return found[1] if found else ""


class Store:
    def __init__(self, client: KubeClient, namespaces: Sequence[str]) -> None:
        self.client, self.namespaces = client, namespaces
        self.views = FleetIndex()
        self.objects: dict[Key, Json] = {}
        self.version = 0
        self.outage = ""
        """Why the API server does not answer, while it does not."""
        self._informers = [Informer(client, Resource.of(kind), namespaces) for kind in KINDS]
        self._changed = asyncio.Event()
        self._subjects: Recent[str, str] = Recent(_SUBJECTS_KEPT)
        for informer in self._informers:
            informer.listeners.append(self.take)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers:
                tasks.create_task(informer.run())
            tasks.create_task(self._probe())

    async def started(self) -> None:
        """Once each kind has been listed or refused. Raises if none can be read."""
        watches = [watch for informer in self._informers for watch in informer.watches]
        results = await asyncio.gather(*(w.started() for w in watches), return_exceptions=True)
        if all(results):
            error = results[0]
            assert error
            if isinstance(error, NotFound):
                raise SealaneError("the cluster has none of Sealane's CRDs; run `sealane install`")
            if isinstance(error, ApiError) and error.code == 403:
                raise SealaneError(
                    f"{error}; ask for the viewer role, or choose a namespace with -n"
                )
            raise error

    @property
    def hidden(self) -> list[str]:
        """The kinds that the user may not list."""
        return [
            informer.resource.kind
            for informer in self._informers
            if any(isinstance(w.error, ApiError) and w.error.code == 403 for w in informer.watches)
        ]

    async def changed(self, since: int) -> None:
        while self.version == since:
            await self._changed.wait()

    def subject(self, revision: str) -> str:
        """Of a commit that a source has been at since we started."""
        return self._subjects.get(hash_of(revision)) or ""

    def take(self, change: WatchEvent) -> None:
        self.views.replace(change.old, change.new)
        self.objects.pop(change.key, None)
        if change.new:
            self.objects[change.key] = change.new
            self._keep_subject((change.new.get("status") or {}).get("artifact") or {})
        self._tell()

    def _keep_subject(self, artifact: Json) -> None:
        if artifact.get("message") and (commit := hash_of(artifact.get("revision", ""))):
            self._subjects.put(commit, artifact["message"])

    def _tell(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def _probe(self) -> None:
        """A watch that has been cut looks like one with no news."""
        prober = self.client.view(timeout=_PROBE_TIMEOUT, own_lane=True)
        while True:
            try:
                await prober.request("GET", "/version")
                outage = ""
            except SealaneError as error:
                outage = error.message
            if outage != self.outage:
                self.outage = outage
                self._tell()
            await asyncio.sleep(_PROBE_EVERY)
