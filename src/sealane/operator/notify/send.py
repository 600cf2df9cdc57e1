"""Sends notifications to Slack and to a generic webhook, through one queue for each."""

import asyncio
import html
import json
import re
import uuid

from sealane.api.kinds import PROGRAM, ROLLOUT
from sealane.api.model import Json
from sealane.base.clock import timestamp
from sealane.base.metrics import result_counter
from sealane.operator.notify.detect import Notification, NotifiedState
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
_GROUP_MENTIONS = re.compile(r"@(?=(?:channel|here|everyone|all)\b)", re.IGNORECASE)


class Notifications:
    def __init__(self, mgr: Manager, secret: WatchedSecret, hub_name: str) -> None:
        self._mgr, self._secret, self._hub_name = mgr, secret, hub_name
        self._notified: dict[str, NotifiedState] = {}
        self._outboxes = [
            Outbox(
                f"notifications for key {name} of --notify-secret",
                mgr.clock,
                address,
                tries=TRIES,
                count=result_counter(mgr.metrics.notifications, RESULTS, name),
            )
            for name, address in (("slack", self._to_slack), ("webhook", self._to_webhook))
        ]

    def start(self) -> None:
        self._mgr.events.listeners.append(self._on_event)
        self._mgr.tasks.spawn(self._secret.run())
        for outbox in self._outboxes:
            self._mgr.tasks.spawn(outbox.run())

    def watch(self, informer: Informer) -> None:
        if informer.resource.kind not in (ROLLOUT.kind, PROGRAM.kind):
            self._notified |= {
                obj["metadata"]["uid"]: NotifiedState(obj) for obj in informer.objects.values()
            }
            informer.listeners.append(self._on_change)

    async def flush(self, seconds: float) -> None:
        await asyncio.gather(*(outbox.flush(seconds) for outbox in self._outboxes))

    def _on_change(self, change: WatchEvent) -> None:
        old_uid = change.old["metadata"]["uid"] if change.old else ""
        state = self._notified.pop(old_uid, None)
        if obj := change.new:
            uid = obj["metadata"]["uid"]
            state = self._notified[uid] = state if state and uid == old_uid else NotifiedState()
            # Other shards' objects are tracked too, since one may move to this shard.
            for notification in state.update(obj):
                if self._mgr.shard.selects(obj) and is_leader(self._mgr):
                    self._send(obj, notification)

    def _on_event(self, obj: Json, event: Event) -> None:
        """Notify a Rollout's step. Its event follows the write that records it, so comes once."""
        if obj["kind"] == ROLLOUT.kind:
            revision = event.annotations.get("sealane.dev/revision", "")
            step = Notification("rollout", event.reason, event.message, revision, event.warning)
            self._send(obj, step)

    def _send(self, obj: Json, notification: Notification) -> None:
        payload = {
            "id": str(uuid.uuid4()),
            "time": timestamp(self._mgr.clock.now()),
            "hub": self._hub_name,
            "type": notification.type,
            "severity": "error" if notification.warning else "info",
            "reason": notification.reason,
            "message": notification.message,
            "revision": notification.revision,
            "object": reference_to(obj),
        }
        for outbox in self._outboxes:
            outbox.put(payload)

    async def _to_slack(self, payload: Json) -> Post | None:
        url = await self._secret.get("slack")
        return Post(url, json.dumps(for_slack(payload)).encode()) if url else None

    async def _to_webhook(self, payload: Json) -> Post | None:
        url, key = await self._secret.get("webhook"), await self._secret.get("signingKey")
        body = json.dumps(payload).encode()
        return Post(url, body, {"X-Signature": sign(key, body)} if key else {}) if url else None


def is_leader(mgr: Manager) -> bool:
    """A former leader must not notify, since its successor notifies the same changes."""
    try:
        mgr.fence.check()
    except LeadershipLost:
        return False
    return True


def for_slack(payload: Json) -> Json:
    """Format as plain text only, since an object's or a program's author controls the message."""
    title = "{kind} {namespace}/{name}: {reason}".format(
        **payload["object"], reason=payload["reason"]
    )
    where = ", ".join(filter(None, (f"hub {payload['hub']}", payload["revision"])))
    text = _escape(f"{title}\n{payload['message']}")
    return {
        "text": text,
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "section", "text": _plain(text)},
            {"type": "context", "elements": [_plain(_escape(where))]},
        ],
    }


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}


def _escape(text: str) -> str:
    escaped = html.escape(_GROUP_MENTIONS.sub("@\N{ZERO WIDTH SPACE}", text), quote=False)
    return re.sub(r"&\w*\Z", "", escaped[:_LONGEST_SLACK_TEXT])
