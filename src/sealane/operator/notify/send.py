"""Sends news to Slack and to a generic webhook. Each has a backlog of its own."""

import asyncio
import html
import json
import re
import uuid

from sealane.api.kinds import PROGRAM, ROLLOUT
from sealane.api.model import Json
from sealane.base.clock import timestamp
from sealane.base.metrics import tally
from sealane.operator.notify.detect import Notification, NotifiedState, step_of
from sealane.operator.signatures import sign
from sealane.operator.watched_secret import WatchedSecret
from sealane.runtime.events import Event, reference_to
from sealane.runtime.informer import Informer, WatchEvent
from sealane.runtime.lease import LeadershipLost
from sealane.runtime.manager import Manager
from sealane.runtime.outbox import Outbox, Post

TRIES = 8
RESULTS = ("sent", "dropped")
_LONGEST_SLACK_TEXT = 3000
_CROWDS = re.compile(r"@(?=(?:channel|here|everyone|all)\b)", re.IGNORECASE)


class Notifications:
    def __init__(self, mgr: Manager, secret: WatchedSecret, hub_name: str) -> None:
        self._mgr, self._secret, self._hub_name = mgr, secret, hub_name
        self._told: dict[str, NotifiedState] = {}
        self._outboxes = [
            Outbox(
                f"notifications for key {name} of --notify-secret",
                mgr.clock,
                address,
                tries=TRIES,
                count=tally(mgr.metrics.notifications, RESULTS, name),
            )
            for name, address in (("slack", self._to_slack), ("webhook", self._to_webhook))
        ]

    def start(self) -> None:
        self._mgr.events.listeners.append(self._on_event)
        self._mgr.tasks.spawn(self._secret.run())
        for outbox in self._outboxes:
            self._mgr.tasks.spawn(outbox.run())

    def follow(self, informer: Informer) -> None:
        if informer.resource.kind not in (ROLLOUT.kind, PROGRAM.kind):
            self._told |= {
                obj["metadata"]["uid"]: NotifiedState(obj) for obj in informer.objects.values()
            }
            informer.listeners.append(self._on_change)

    async def flush(self, seconds: float) -> None:
        await asyncio.gather(*(outbox.flush(seconds) for outbox in self._outboxes))

    def _on_change(self, change: WatchEvent) -> None:
        told = self._told.pop(change.old["metadata"]["uid"], None) if change.old else None
        if obj := change.new:
            same = change.old and change.old["metadata"]["uid"] == obj["metadata"]["uid"]
            told = self._told[obj["metadata"]["uid"]] = told if told and same else NotifiedState()
            # Another shard's objects are followed too, as one may be handed over.
            for news in told.update(obj):
                if self._mgr.shard.selects(obj) and leads(self._mgr):
                    self._send(obj, news)

    def _on_event(self, obj: Json, event: Event) -> None:
        """A step's event follows the one write that records it, so it comes only once."""
        if obj["kind"] == ROLLOUT.kind:
            self._send(obj, step_of(event))

    def _send(self, obj: Json, news: Notification) -> None:
        note = {
            "id": str(uuid.uuid4()),
            "time": timestamp(self._mgr.clock.now()),
            "hub": self._hub_name,
            "type": news.type,
            "severity": "error" if news.warning else "info",
            "reason": news.reason,
            "message": news.message,
            "revision": news.revision,
            "object": reference_to(obj),
        }
        for outbox in self._outboxes:
            outbox.put(note)

    async def _to_slack(self, note: Json) -> Post | None:
        url = await self._secret.get("slack")
        return Post(url, json.dumps(for_slack(note)).encode()) if url else None

    async def _to_webhook(self, note: Json) -> Post | None:
        url, key = await self._secret.get("webhook"), await self._secret.get("signingKey")
        body = json.dumps(note).encode()
        return Post(url, body, {"X-Signature": sign(key, body)} if key else {}) if url else None


def leads(mgr: Manager) -> bool:
    """Once it does not, the changes that it sees may be a successor's, who tells of them."""
    try:
        mgr.fence.check()
    except LeadershipLost:
        return False
    return True


def for_slack(note: Json) -> Json:
    """Plain text throughout, since whoever writes an object or a program chooses its messages."""
    title = "{kind} {namespace}/{name}: {reason}".format(**note["object"], reason=note["reason"])
    where = ", ".join(filter(None, (f"hub {note['hub']}", note["revision"])))
    text = _inert(f"{title}\n{note['message']}")
    return {
        "text": text,
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "section", "text": _plain(text)},
            {"type": "context", "elements": [_plain(_inert(where))]},
        ],
    }


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _inert(text: str) -> str:
    escaped = html.escape(_CROWDS.sub("@\N{ZERO WIDTH SPACE}", text), quote=False)
    return re.sub(r"&\w*\Z", "", escaped[:_LONGEST_SLACK_TEXT])
