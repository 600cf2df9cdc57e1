"""Notifies Slack and a generic webhook of failures, recoveries, plans and rollout steps.

Status is the only record of what has been sent: a new process assumes that its predecessor
notified every state that it finds at startup.
"""

import asyncio
import html
import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sealane.api.kinds import FLEET_RELEASE, PROGRAM, ROLLOUT
from sealane.api.model import Json
from sealane.api.plan import AWAITING_APPROVAL
from sealane.api.view import Phase, View, is_deleting
from sealane.base.clock import timestamp
from sealane.base.metrics import result_counter
from sealane.fleet.index import owner_of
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
_ROLLOUT_END_REASONS = {"RolloutFailed", "RolloutCancelled", "NoGoodRollout"}


@dataclass(frozen=True)
class Notification:
    type: Literal["failure", "recovery", "approval", "rollout"]
    reason: str
    message: str
    revision: str = ""
    warning: bool = False


def failure_of(obj: Json) -> tuple[int, str] | None:
    """Return the generation and revision of a failure that the object has not recovered from.

    All attempts at those are one failure, whatever their messages. It lasts through a retry.
    """
    view = View(obj)
    generation: int = view.status.get("observedGeneration", 0)
    last = view.last_run
    if view.phase.failed:
        return generation, view.status.get("lastAttemptedRevision", "")
    if last.get("result") == "Failed" and not _has_recovered(view):
        return last.get("generation", generation), last.get("revision", "")
    return None


class NotifiedState:
    """The failure and the plan of one object that were last notified."""

    def __init__(self, obj: Json | None = None) -> None:
        self._failure = failure_of(obj) if obj and not _is_notified_elsewhere(obj) else None
        self._plan = ((obj and View(obj).waiting_plan) or {}).get("id")

    def update(self, obj: Json) -> Iterator[Notification]:
        view = View(obj)
        if view.phase.failed and not _is_notified_elsewhere(obj):
            if (failure := failure_of(obj)) and failure != self._failure:
                self._failure = _, revision = failure
                yield Notification("failure", view.reason, view.message, revision, warning=True)
        elif self._failure and _has_recovered(view):
            self._failure = None
            yield Notification("recovery", "Recovered", view.message, view.revision)
        if (plan := view.waiting_plan) and plan.get("id") != self._plan:
            self._plan, revision = plan.get("id"), plan.get("revision", "")
            postponed = view.true_condition(AWAITING_APPROVAL)
            message = postponed["message"] if postponed else view.message
            yield Notification("approval", AWAITING_APPROVAL, message, revision)


def _has_recovered(view: View) -> bool:
    return view.phase is Phase.READY and not is_deleting(view.obj)


def _is_notified_elsewhere(obj: Json) -> bool:
    """A Rollout notifies its own end and its children's failures. Later, the release does."""
    if obj["kind"] == FLEET_RELEASE.kind:
        return View(obj).reason in _ROLLOUT_END_REASONS
    return bool(owner_of(obj)) and not is_deleting(obj)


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
        self._mgr.tasks.spawn(self._secret.watch.run())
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
    title = "{kind} {namespace}/{name}".format_map(payload["object"])
    where = ", ".join(filter(None, (f"hub {payload['hub']}", payload["revision"])))
    text = _escape(f"{title}: {payload['reason']}\n{payload['message']}")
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
