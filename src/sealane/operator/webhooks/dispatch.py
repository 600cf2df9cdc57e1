"""Passes a push on to the objects that follow its repository.

It goes by an annotation, since the push may land on a standby, or on another object's shard.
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
from sealane.base.metrics import tally
from sealane.kinds.pulumi.adapter import STACK
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource
from sealane.runtime.manager import Manager
from sealane.sources.push_events import followed_by

log = logging.getLogger(__name__)

_KINDS = [Resource.of(kind) for kind in (GIT_SOURCE, STACK, FLEET_RELEASE)]
_TRIES = 3
_WRITERS = 8


class PushDispatcher:
    def __init__(self, mgr: Manager) -> None:
        self._mgr = mgr
        self.cached: set[str] = set()
        """The kinds whose caches are full. A standby has none, and asks the API server."""
        self._pushes: asyncio.Queue[frozenset[str]] = asyncio.Queue()
        self._count = tally(mgr.metrics.webhook_pushes, ("matched", "unmatched", "failed"))

    def tell(self, names: set[str]) -> None:
        """`names` are those of one repository."""
        self._pushes.put_nowait(frozenset(names))

    async def run(self) -> None:
        """Pushes that come while others are being passed on go together."""
        while True:
            batch = [await self._pushes.get()]
            batch += [self._pushes.get_nowait() for _ in range(self._pushes.qsize())]
            await self._pass_on(set(batch))
            for _ in batch:
                self._pushes.task_done()

    async def flush(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._pushes.join(), seconds)

    async def _pass_on(self, pushes: set[frozenset[str]]) -> None:
        names, found = {name for push in pushes for name in push}, set[str]()
        mark = f"{timestamp(self._mgr.clock.now())}/{secrets.token_hex(4)}"
        errors: list[SealaneError] = []
        for attempt in range(_TRIES):
            if attempt:
                await self._mgr.clock.sleep(backoff(attempt, first=1))
            errors = []
            for resource in _KINDS:
                try:
                    objects = [o for o in await self._all(resource) if followed_by(o) in names]
                    found.update(map(followed_by, objects))
                    errors += await self._mark(resource, objects, mark)
                except SealaneError as error:
                    errors.append(error)
            if not errors:
                break
        if errors:
            log.warning("a push was not passed on, and the next poll will find it: %s", errors[0])
        for push in pushes:
            result = "failed" if errors else "matched" if push & found else "unmatched"
            log.info("a push to %r: %s", min(push), result)
            self._count(result)

    async def _all(self, resource: Resource) -> Iterable[Json]:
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

    async def _mark(self, resource: Resource, objects: list[Json], mark: str) -> list[SealaneError]:
        remaining, errors = iter(objects), list[SealaneError]()
        client = self._mgr.fence.unguarded_client  # A mark starts nothing, so it needs no lead.
        patch = {"metadata": {"annotations": {PUSHED: mark}}}

        async def write() -> None:
            for obj in remaining:
                try:
                    with contextlib.suppress(NotFound):
                        await client.patch(resource, *key_of(obj)[1:], patch)
                except SealaneError as error:
                    errors.append(error)

        await asyncio.gather(*(write() for _ in range(_WRITERS)))
        return errors
