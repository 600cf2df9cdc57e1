"""A cache of every Sealane object that the caller may read, kept current by watches."""

import asyncio
import re
from collections.abc import Sequence

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.key import Key
from sealane.fleet.index import FleetIndex
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource
from sealane.registry import KINDS
from sealane.runtime.informer import Informer, WatchEvent
from sealane.service.errors import NO_CRDS, ObjectNotFound, Refused

_PROBE_EVERY, _PROBE_TIMEOUT = 3.0, 5.0
_SUBJECTS_KEPT = 2000
_HASH = re.compile(r"(?:.*[@:])?([0-9a-f]{40,64})")


def commit_of(revision: str) -> str:
    """Return the bare hash, because kinds write the same commit with or without its branch."""
    found = _HASH.fullmatch(revision)
    return found[1] if found else ""


class ObjectStore:
    def __init__(self, client: KubeClient, namespaces: Sequence[str]) -> None:
        self.client, self.namespaces = client, namespaces
        self.index = FleetIndex()
        self.objects: dict[Key, Json] = {}
        self.version = 0
        self.outage = ""
        """Why the API server does not answer, while it does not."""
        self._informers = [Informer(client, Resource.of(kind), namespaces) for kind in KINDS]
        self._changed = asyncio.Event()
        self._subjects: LRUCache[str, str] = LRUCache(_SUBJECTS_KEPT)
        for informer in self._informers:
            informer.listeners.append(self.handle)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers:
                tasks.create_task(informer.run())
            tasks.create_task(self._probe())

    async def started(self) -> None:
        """Wait until each kind has been listed or refused. Raise if none can be read."""
        watches = [watch for informer in self._informers for watch in informer.watches]
        results = await asyncio.gather(*(w.started() for w in watches), return_exceptions=True)
        if all(results) and (error := results[0]):
            if isinstance(error, NotFound):
                raise ObjectNotFound(NO_CRDS)
            if isinstance(error, ApiError) and error.code == 403:
                raise Refused(f"{error}; ask for the viewer role, or choose a namespace with -n")
            raise error

    @property
    def hidden(self) -> list[str]:
        """The kinds that the caller may not list."""
        return [
            informer.resource.kind
            for informer in self._informers
            if any(isinstance(w.error, ApiError) and w.error.code == 403 for w in informer.watches)
        ]

    async def changed(self, since: int) -> None:
        while self.version == since:
            await self._changed.wait()

    def subject(self, revision: str) -> str:
        """Return a commit's subject, if a source has been at it since the store started."""
        return self._subjects.get(commit_of(revision)) or ""

    def handle(self, event: WatchEvent) -> None:
        self.index.replace(event.old, event.new)
        self.objects.pop(event.key, None)
        if event.new:
            self.objects[event.key] = event.new
            artifact = (event.new.get("status") or {}).get("artifact") or {}
            if artifact.get("message") and (commit := commit_of(artifact.get("revision", ""))):
                self._subjects[commit] = artifact["message"]
        self._notify()

    def _notify(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def _probe(self) -> None:
        """Detect an outage by polling, because a broken watch looks like an idle one."""
        prober = self.client.view(timeout=_PROBE_TIMEOUT, dedicated_queue=True)
        while True:
            try:
                await prober.request("GET", "/version")
                outage = ""
            except SealaneError as error:
                outage = error.message
            if outage != self.outage:
                self.outage = outage
                self._notify()
            await asyncio.sleep(_PROBE_EVERY)
