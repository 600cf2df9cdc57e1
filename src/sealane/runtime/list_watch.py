"""The loop that keeps a view of one collection current: list, then watch, and recover."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sealane.api.model import Json
from sealane.base.backoff import backoff
from sealane.base.errors import SealaneError
from sealane.kube.client import KubeClient, Params
from sealane.kube.errors import ApiError, Gone, Unreachable
from sealane.kube.resources import Resource

log = logging.getLogger(__name__)

_BULKY, _BULKY_PAGE = ("Secret", "ConfigMap"), "50"


@dataclass
class ListWatch:
    client: KubeClient
    resource: Resource
    namespace: str
    on_list: Callable[[list[Any]], None]
    """Gets the whole collection, at the start and whenever changes may have been missed."""
    on_event: Callable[[str, Json], None]
    on_error: Callable[[SealaneError], None] = lambda error: None
    params: Params = field(default_factory=dict)
    changes_only: bool = False
    """Learn only which objects change: `on_list` gets nothing, and events hold only metadata."""
    transform: Callable[[Json], Any] = lambda obj: obj
    """Reduces each listed object for `on_list`, page by page, to save memory."""
    keeps_managed_fields: bool = False
    error: SealaneError | None = None
    """Why the view is not current, while it is not."""
    _answered: asyncio.Event = field(default_factory=asyncio.Event)
    _listed: asyncio.Event = field(default_factory=asyncio.Event)

    async def synced(self) -> None:
        """Wait for the first list, however long that takes."""
        await self._listed.wait()

    async def started(self) -> None:
        """Wait for the first list, or raise the error that prevents it."""
        await self._answered.wait()
        if self.error and not self._listed.is_set():
            raise self.error.with_traceback(None)

    async def run(self) -> None:
        version, tries, warned = "", 0, False
        while True:
            try:
                version = version or await self._list()
                stream = self.client.watch(
                    self.resource,
                    self.namespace,
                    version,
                    params=self.params,
                    metadata_only=self.changes_only,
                )
                async for type, obj in stream:
                    version = obj["metadata"]["resourceVersion"]
                    tries, warned, self.error = 0, False, None
                    if type != "BOOKMARK":
                        self.on_event(type, self._slim(obj))
            except Gone:
                version = ""
            except SealaneError as error:
                # A lost or throttled watch resumes where it was. After a refusal, list again.
                throttled = isinstance(error, ApiError) and error.code == 429
                version = version if throttled or isinstance(error, Unreachable) else ""
                self._failed(error, first=not warned)
                warned = True
            # Always back off, so that streams that expire or close at once cause no busy loop.
            tries += 1
            await asyncio.sleep(backoff(tries, first=0.1, most=10))

    async def _list(self) -> str:
        params = dict(self.params)
        if self.changes_only or self.resource.kind in _BULKY:
            params["limit"] = "1" if self.changes_only else _BULKY_PAGE
        items: list[Any] = []
        async for page in self.client.pages(
            self.resource, self.namespace, params=params, metadata_only=self.changes_only
        ):
            if self.changes_only:
                break
            items += (self.transform(self._slim(obj)) for obj in page["items"])
        self.error = None
        self.on_list(items)
        self._listed.set()
        self._answered.set()
        return str(page["metadata"]["resourceVersion"])

    def _slim(self, obj: Json) -> Json:
        return obj if self.keeps_managed_fields else slim(obj)

    def _failed(self, error: SealaneError, *, first: bool) -> None:
        self.error = error
        self._answered.set()
        self.on_error(error)
        if first:
            log.warning("cannot watch %s: %s", self.resource.plural, error)


def slim(obj: Json) -> Json:
    """Drop `managedFields`, which is often most of an object."""
    obj["metadata"].pop("managedFields", None)
    return obj
