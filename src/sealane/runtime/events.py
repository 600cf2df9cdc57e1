"""Kubernetes events, sent in the background. They are news, not state: losing one harms nothing."""

import asyncio
import contextlib
import logging
import secrets
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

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


class Recorder:
    def __init__(self, client: KubeClient, clock: Clock) -> None:
        self._client, self._clock = client, clock
        self._backlog: asyncio.Queue[tuple[Json, Event]] = asyncio.Queue(_BACKLOG)
        self._sent: OrderedDict[tuple[object, ...], tuple[str, int]] = OrderedDict()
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
            ctx, event = await self._backlog.get()
            try:
                await self._send(ctx, event)
            except Exception as error:
                level = logging.DEBUG if isinstance(error, SealaneError) else logging.WARNING
                log.log(level, "an event was dropped: %s", error)
            finally:
                self._backlog.task_done()

    async def flush(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._backlog.join(), seconds)

    async def _send(self, ctx: Json, event: Event) -> None:
        now = timestamp(self._clock.now())
        identity = (ctx["uid"], event.reason, event.message, *event.annotations.items())
        name, count = self._sent.pop(identity, ("", 0))
        try:
            if name:
                repeat = {"count": count + 1, "lastTimestamp": now}
                await self._client.patch(EVENTS, ctx["namespace"], name, repeat)
        except NotFound:
            name, count = "", 0
        if not name:
            name = f"{ctx['name'][:200].rstrip('.-')}.{secrets.token_hex(8)}"
            await self._client.create(EVENTS, _new_event(name, ctx, event, now))
        self._sent[identity] = (name, count + 1)
        if len(self._sent) > _REMEMBERED:
            self._sent.popitem(last=False)


def reference_to(obj: Json) -> Json:
    identity = {name: obj["metadata"][name] for name in ("namespace", "name", "uid")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **identity}


def controlled_by(obj: Json) -> list[Json]:
    """The `ownerReferences` of what is to go when this object goes."""
    reference = {name: value for name, value in reference_to(obj).items() if name != "namespace"}
    return [reference | {"controller": True}]


def _new_event(name: str, ctx: Json, event: Event, now: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "name": name,
            "namespace": ctx["namespace"],
            "annotations": dict(event.annotations),
        },
        "involvedObject": ctx,
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "message": event.message,
        "source": {"component": event.source},
        "reportingComponent": event.source,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
