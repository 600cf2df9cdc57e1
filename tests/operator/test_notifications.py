"""Notifications to Slack and to a webhook, which are both mocks on loopback."""

import asyncio
import hashlib
import hmac
import json

import pytest
from aiohttp import web

from sealane.operator.notifications import NotifiedState, failure_of, for_slack
from sealane.runtime.lease import LeadershipLost
from sealane.runtime.outbox import Outbox, Post
from tests.support.api_proxy import running, serving
from tests.support.clock import SkippingClock
from tests.support.fleet import BROKEN, release, sequence, stage
from tests.support.manifests import Sets, config_map
from tests.support.waiting import until
from tests.support.world import git_source


class Listener:
    """Answers at any path but /hang."""

    def __init__(self):
        self.url, self.posts = "", []

    async def handle(self, request):
        self.posts.append((request.path, await request.read(), request.headers))
        if request.path == "/hang":
            await asyncio.Event().wait()
        return web.Response(status=404 if "gone" in request.path else 200)

    def at(self, path):
        return [json.loads(body) for where, body, _ in self.posts if where == path]

    async def wait_for(self, reason, path="/hook"):
        await until(lambda: reason in [payload["reason"] for payload in self.at(path)], timeout=30)


@pytest.fixture
async def listener():
    listener = Listener()
    async with serving(listener.handle) as listener.url:
        yield listener


def at(state, revision="a", generation=1, kind="ManifestSet", **status):
    """`retrying` is a run under way after one that failed at revision a."""
    type, reason = {
        "ready": ("Ready", "Succeeded"),
        "failed": ("Reconciling", "ApplyFailed"),
        "retrying": ("Reconciling", "Progressing"),
        "waiting": ("Reconciling", "DependencyNotReady"),
    }.get(state, ("Stalled", state))
    status |= {
        "conditions": [{"type": type, "status": "True", "reason": reason}],
        "observedGeneration": generation,
        "lastAttemptedRevision": revision,
        "history": [{"result": "Failed", "revision": "a"}] if state == "retrying" else [],
    }
    return {"kind": kind, "metadata": {"generation": generation}, "status": status}


def plan(id):
    return at("waiting", plan={"id": id, "waiting": True})


@pytest.mark.parametrize(
    ("found", "then", "sent"),
    [
        (at("ready"), [at("failed"), at("retrying"), at("failed")], "failure"),
        (at("failed"), [at("retrying"), at("failed"), at("waiting"), at("SpecInvalid")], ""),
        (at("retrying"), [at("failed"), at("ready"), at("ready")], "recovery"),
        (at("retrying", "b"), [at("failed", "b")], "failure"),
        (at("failed"), [at("failed", "b"), at("failed", "b", 2)], "failure failure"),
        (at("failed"), [at("ready"), at("failed")], "recovery failure"),
        (None, [at("waiting"), at("ready")], ""),
        (plan("1"), [plan("1"), at("waiting"), plan("1"), plan("2"), plan("2")], "approval"),
        (None, [at("RolloutFailed", kind="FleetRelease"), at("ready")], ""),
        (None, [at("failed", kind="FleetRelease")], "failure"),
    ],
)
def test_each_change_is_notified_once(found, then, sent):
    known = NotifiedState(found)
    assert " ".join(notification.type for obj in then for notification in known.update(obj)) == sent


def test_text_from_an_object_is_escaped_for_slack():
    message = "<!channel> @here <https://example.com|look> " + "&" * 3000
    reference = {"kind": "Stack", "namespace": "infra", "name": "app"}
    payload = {"object": reference, "reason": "Failed", "message": message, "revision": "<@U1>"}
    body = for_slack(payload | {"hub": "prod"})
    assert not any(live in json.dumps(body) for live in ("<", ">", "@here"))
    assert body["text"].startswith("Stack infra/app: Failed\n&lt;!channel&gt;")
    assert body["text"].endswith("&amp;") and len(body["text"]) <= 3000
    assert body["blocks"][0]["text"]["type"] == "plain_text" and body["mrkdwn"] is False


async def test_a_throttled_post_is_sent_again_when_the_receiver_says():
    clock, statuses, results = SkippingClock(), [429, 200], []

    async def answer(_):
        return web.Response(status=statuses.pop(0), headers={"Retry-After": "50"})

    async def address(body):
        return Post(url, body)

    outbox = Outbox("notification", clock, address, tries=2, count=results.append)
    outbox.put(b"{}")
    async with serving(answer) as url, running(outbox.run()):
        await until(lambda: clock.timers)
        await clock.skip(30)
        assert statuses == [200]
        await clock.skip(30)
        assert await until(lambda: results) == ["sent"]


async def test_failures_and_approvals_go_once_across_a_restart(world, listener, caplog):
    sets, url = Sets(world), listener.url
    await world.secret("notify", webhook=f"{url}/hook\n", signingKey="k", slack=f"{url}/gone/T0P")
    await sets.push(app=BROKEN, gated=[config_map("gated")])
    await sets.start(sets.set(), sets.set("gated", approval="Always"), notify_secret="notify")
    await until(lambda: len(listener.at("/hook")) == 2, timeout=30)
    await world.restart(notify_secret="notify")
    await world.request("manifestset/app")
    await world.settle()
    await sets.push(app=[config_map("app")])
    await listener.wait_for("Recovered")
    await world.stop()
    sent = sorted((payload["type"], payload["object"]["name"]) for payload in listener.at("/hook"))
    assert sent == [("approval", "gated"), ("failure", "app"), ("recovery", "app")]
    _, body, headers = next(post for post in listener.posts if post[0] == "/hook")
    assert headers["X-Signature"] == f"sha256={hmac.new(b'k', body, hashlib.sha256).hexdigest()}"
    assert "key slack of --notify-secret: it answered 404" in caplog.text
    assert "T0P" not in caplog.text


async def test_a_rollout_notifies_for_its_child_though_slack_hangs(world, fleet, listener):
    await world.secret("notify", webhook=f"{listener.url}/hook", slack=f"{listener.url}/hang")
    await fleet.join("one", "only")
    await fleet.push("A")
    await fleet.start(sequence(stage("only", deadline="1m")), release(), notify_secret="notify")
    await listener.wait_for("RolloutCompleted")
    steps = [payload["reason"] for payload in listener.at("/hook")]
    assert steps == ["RolloutStarted", "StageStarted", "StageCompleted", "RolloutCompleted"]
    await world.secret("notify", webhook=f"{listener.url}/rotated")
    await fleet.push(BROKEN)
    await world.wait("manifestset/web-one", failure_of)
    await world.skip(90)
    await listener.wait_for("RolloutFailed", "/rotated")
    await world.settle()
    payloads = listener.at("/rotated")
    assert {payload["object"]["kind"] for payload in payloads} == {"Rollout"}
    assert [payload["reason"] for payload in payloads].count("ClusterFailed") == 1
    assert len(listener.at("/hang")) == 1


async def test_a_former_leader_leaves_notifications_to_its_successor(world, listener):
    def deposed():
        raise LeadershipLost("another holds the Lease")

    await world.secret("notify", webhook=f"{listener.url}/hook")
    await world.start(notify_secret="notify")
    world.operator.mgr.fence.check = deposed
    await world.apply(git_source((world.dir / "nowhere").as_uri()))
    cause = {"type": "Stalled", "status": "True", "reason": "SpecInvalid", "message": "no"}
    conditions = [cause | {"lastTransitionTime": "2027-01-01T00:00:00Z"}]
    status = {"observedGeneration": 1, "conditions": conditions}
    await world.patch("gitsource/source", {"status": status}, "status")
    await until(lambda: any(map(failure_of, world.seen)))
    assert world.operator.mgr.metrics.registry.get_sample_value("sealane_leader") == 0
    await world.stop()
    assert not listener.posts
