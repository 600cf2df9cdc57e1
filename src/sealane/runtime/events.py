"""Kubernetes events, sent in the background. No state depends on them, so one may be lost."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.base.clock import Clock, timestamp
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import NotFound
from sealane.kube.resources import EVENTS

log = logging.getLogger(__name__)

_BACKLOG = 4096
_REMEMBERED = 1024


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    """Already redacted."""
    warning: bool = False
    source: str = "sealane"
    annotations: Mapping[str, str] = field(default_factory=dict)


class EventRecorder:
    def __init__(self, client: KubeClient, clock: Clock) -> None:
        self._client, self._clock = client, clock
        self._backlog: asyncio.Queue[tuple[Json, Event]] = asyncio.Queue(_BACKLOG)
        self._sent: LRUCache[tuple[object, ...], tuple[str, int]] = LRUCache(_REMEMBERED)
        """The name and count of recent events, so that a repeat only raises the count."""
        self.listeners: list[Callable[[Json, Event], None]] = []

    def emit(self, obj: Json, event: Event) -> None:
        fields = {**key_of(obj)._asdict(), "reason": event.reason}
        level = logging.WARNING if event.warning else logging.INFO
        log.log(level, "%s", event.message, extra={"fields": fields})
        for listener in self.listeners:
            listener(obj, event)
        with contextlib.suppress(asyncio.QueueFull):
            self._backlog.put_nowait((reference_to(obj), event))

    async def run(self) -> None:
        while True:
            involved, event = await self._backlog.get()
            try:
                await self._send(involved, event)
            except Exception as error:
                level = logging.DEBUG if isinstance(error, SealaneError) else logging.WARNING
                log.log(level, "an event was dropped: %s", error)
            finally:
                self._backlog.task_done()

    async def flush(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._backlog.join(), seconds)

    async def _send(self, involved: Json, event: Event) -> None:
        now = timestamp(self._clock.now())
        identity = (involved["uid"], event.reason, event.message, *event.annotations.items())
        name, count = self._sent.pop(identity, ("", 0))
        try:
            if name:
                repeat = {"count": count + 1, "lastTimestamp": now}
                await self._client.patch(EVENTS, involved["namespace"], name, repeat)
        except NotFound:
            name, count = "", 0
        if not name:
            name = f"{involved['name'][:200].rstrip('.-')}.{secrets.token_hex(8)}"
            await self._client.create(EVENTS, _new_event(name, involved, event, now))
        self._sent[identity] = (name, count + 1)


def reference_to(obj: Json) -> Json:
    identity = {name: obj["metadata"][name] for name in ("namespace", "name", "uid")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **identity}


def controlled_by(obj: Json) -> list[Json]:
    """Return `ownerReferences` that have the garbage collector delete a dependent with `obj`."""
    reference = {name: value for name, value in reference_to(obj).items() if name != "namespace"}
    return [reference | {"controller": True}]


def _new_event(name: str, involved: Json, event: Event, now: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "name": name,
            "namespace": involved["namespace"],
            "annotations": dict(event.annotations),
        },
        "involvedObject": involved,
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "message": event.message,
        "source": {"component": event.source},
        "reportingComponent": event.source,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
