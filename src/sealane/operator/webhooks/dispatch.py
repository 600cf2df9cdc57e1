"""Annotates the objects that follow a repository when that repository is pushed to.

An annotation reaches the right replica, even if a standby or another shard received the push.
"""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Iterable

from sealane.api.kinds import FLEET_RELEASE, GIT_SOURCE
from sealane.api.model import Json
from sealane.api.requests import PUSHED
from sealane.base.backoff import backoff
from sealane.base.clock import timestamp
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.base.metrics import result_counter
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource
from sealane.registry import ADAPTERS
from sealane.runtime.manager import Manager
from sealane.sources.push_events import repository_of

log = logging.getLogger(__name__)

_WITH_URL = [adapter.kind for adapter in ADAPTERS.values() if adapter.url_field]
_KINDS = [Resource.of(kind) for kind in (GIT_SOURCE, *_WITH_URL, FLEET_RELEASE)]
_TRIES = 3
_WRITERS = 8


def followed_by(obj: Json) -> str:
    """Return the repository in which a push may change the object's revision, if there is one."""
    kind, spec = obj["kind"], obj.get("spec") or {}
    if spec.get("suspend"):
        return ""
    if kind == GIT_SOURCE.kind:
        return "" if (spec.get("ref") or {}).get("commit") else repository_of(spec.get("url", ""))
    if kind == FLEET_RELEASE.kind:
        kind, spec = spec["template"].get("kind"), spec["template"].get("spec") or {}
    adapter = ADAPTERS.get(kind)
    if not adapter or any(map(spec.get, ("pinnedRevision", *adapter.pin_fields))):
        return ""
    return repository_of(url) if (url := adapter.inline_source(spec)) else ""


class PushDispatcher:
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self.cached: set[str] = set()
        """The kinds whose caches have synced. A standby has none, and asks the API server."""
        self._pushes: asyncio.Queue[frozenset[str]] = asyncio.Queue()
        self._count = result_counter(mgr.metrics.webhook_pushes, ("matched", "unmatched", "failed"))

    def enqueue(self, names: set[str]) -> None:
        """Queue a push. `names` are the different names of one repository."""
        self._pushes.put_nowait(frozenset(names))

    async def run(self) -> None:
        """Dispatch pushes. Those that arrive during a dispatch form the next batch."""
        while True:
            batch = [await self._pushes.get()]
            batch += [self._pushes.get_nowait() for _ in range(self._pushes.qsize())]
            await self._dispatch(set(batch))
            for _ in batch:
                self._pushes.task_done()

    async def flush(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._pushes.join(), seconds)

    async def _dispatch(self, pushes: set[frozenset[str]]) -> None:
        names, found = {name for push in pushes for name in push}, set[str]()
        push_id = f"{timestamp(self._mgr.clock.now())}/{secrets.token_hex(4)}"
        errors: list[SealaneError] = []
        for attempt in range(_TRIES):
            if attempt:
                await self._mgr.clock.sleep(backoff(attempt, first=1))
            errors = []
            for resource in _KINDS:
                try:
                    objects = [o for o in await self._list(resource) if followed_by(o) in names]
                    found.update(map(followed_by, objects))
                    errors += await self._annotate(resource, objects, push_id)
                except SealaneError as error:
                    errors.append(error)
            if not errors:
                break
        if errors:
            log.warning("could not dispatch a push, so it waits for the next poll: %s", errors[0])
        for push in pushes:
            result = "failed" if errors else "matched" if push & found else "unmatched"
            log.info("a push to %r: %s", min(push), result)
            self._count(result)

    async def _list(self, resource: Resource) -> Iterable[Json]:
        mgr = self._mgr
        if resource.kind in self.cached:
            return mgr.cache.all(resource.kind).values()
        try:
            lists = [await mgr.client.list(resource, each) for each in mgr.namespaces or [""]]
        except ApiError as error:
            if error.code in (403, 404):  # This installation leaves the kind out.
                return []
            raise
        return [obj for objects in lists for obj in objects]

    async def _annotate(
        self, resource: Resource, objects: list[Json], push_id: str
    ) -> list[SealaneError]:
        remaining, errors = iter(objects), list[SealaneError]()
        # The annotation starts no run by itself, so a replica that does not lead may write it.
        client = self._mgr.fence.unguarded_client
        patch = {"metadata": {"annotations": {PUSHED: push_id}}}

        async def write() -> None:
            for obj in remaining:
                try:
                    with contextlib.suppress(NotFound):
                        await client.patch(resource, *key_of(obj)[1:], patch)
                except SealaneError as error:
                    errors.append(error)

        await asyncio.gather(*(write() for _ in range(_WRITERS)))
        return errors
