"""Posts events to Flux's notification-controller, in the background."""

import json
import socket
from collections.abc import Callable

from sealane.api.model import Json
from sealane.base.clock import Clock, timestamp
from sealane.runtime.events import Event, reference_to
from sealane.runtime.outbox import Outbox, Post

TRIES = 4
_LONGEST_MESSAGE = 39_000
_FOR_ALERTS = "event.toolkit.fluxcd.io/"
_DUPLICATE = 429


class Notifier(Outbox[Json]):
    def __init__(
        self, url: str, clock: Clock, count: Callable[[str], None] = lambda result: None
    ) -> None:
        what = "events for --events-addr"
        super().__init__(
            what, clock, self._post, tries=TRIES, also_accepted=(_DUPLICATE,), count=count
        )
        self._url, self._instance = url, socket.gethostname()

    def notify(self, obj: Json, event: Event) -> None:
        self.put(self._body(obj, event))

    async def _post(self, body: Json) -> Post:
        return Post(self._url, json.dumps(body).encode())

    def _body(self, obj: Json, event: Event) -> Json:
        annotations = obj["metadata"].get("annotations") or {}
        copied = {k: v for k, v in annotations.items() if k.startswith(_FOR_ALERTS)}
        return {
            "involvedObject": reference_to(obj),
            "severity": "error" if event.warning else "info",
            "timestamp": timestamp(self._clock.now()),
            "message": event.message[:_LONGEST_MESSAGE],
            "reason": event.reason,
            "metadata": {**copied, **event.annotations},
            "reportingController": event.source,
            "reportingInstance": self._instance,
        }
