"""Posts to a mock of Flux's notification-controller."""

import asyncio

import pytest
from aiohttp import web

from sealane.base.clock import Clock
from sealane.runtime.events import Event
from sealane.runtime.notifier import TRIES, Notifier
from sealane.runtime.outbox import BACKLOG
from tests.support.api_proxy import running, serving
from tests.support.git import Repo
from tests.support.waiting import until
from tests.support.world import git_source

OBJ = git_source("unused") | {"metadata": {"namespace": "infra", "name": "app", "uid": "1"}}


class Impatient(Clock):
    async def sleep(self, seconds):
        await asyncio.sleep(0)


class Receiver:
    def __init__(self):
        self.url, self.posts, self.answers = "", [], []

    async def handle(self, request):
        self.posts.append(await request.json())
        answer = self.answers.pop(0) if self.answers else 202
        if answer == "hang":
            await asyncio.Event().wait()
        if answer == "cut":
            request.transport.abort()
            return web.Response()
        return web.Response(status=answer)


@pytest.fixture
async def receiver():
    receiver = Receiver()
    async with serving(receiver.handle) as receiver.url:
        yield receiver


async def send(receiver, *messages):
    notifier = Notifier(receiver.url.replace("//", "//user:hunter2@"), Impatient())
    for message in messages:
        notifier.notify(OBJ, Event("error", message, warning=True))
    async with running(notifier.run()):
        await notifier.flush(30)
    return [post["message"] for post in receiver.posts]


@pytest.mark.parametrize(
    ("answers", "posts", "warnings"),
    [
        ([429], "ab", 0),
        ([503, "cut"], "aaab", 0),
        ([400], "ab", 1),
        (["cut"] * 2 * TRIES, "a" * TRIES + "b" * TRIES, 1),
    ],
    ids=["a duplicate", "a hiccup", "a refusal", "an outage"],
)
async def test_only_what_may_pass_is_retried(receiver, caplog, answers, posts, warnings):
    receiver.answers = list(answers)
    assert "".join(await send(receiver, "a", "b")) == posts
    assert caplog.text.count("dropping events") == warnings
    assert "hunter2" not in caplog.text


async def test_a_full_backlog_drops_the_oldest(receiver):
    messages = [str(number) for number in range(BACKLOG + 3)]
    assert await send(receiver, *messages) == messages[3:]


async def test_a_warning_is_an_error_and_is_cut_to_fit(receiver):
    assert await send(receiver, "x" * 50_000) == ["x" * 39_000]
    assert receiver.posts[0]["severity"] == "error"


async def test_an_operator_posts_as_flux_does_and_waits_for_no_answer(world, receiver):
    receiver.answers = ["hang"]
    repo = Repo(world.dir / "repo")
    commit, source = repo.commit({"a": "1"}), git_source(repo.url)
    source["metadata"]["annotations"] = {"event.toolkit.fluxcd.io/env": "prod", "other": "x"}
    uid = (await world.apply(source))["metadata"]["uid"]
    await world.start(events_address=receiver.url)
    post = (await until(lambda: receiver.posts))[0]
    assert post.pop("timestamp").endswith("Z") and post.pop("reportingInstance")
    subject = {"kind": "GitSource", "namespace": world.namespace, "name": "source", "uid": uid}
    revision = f"main@sha1:{commit}"
    assert post == {
        "involvedObject": {"apiVersion": "sealane.dev/v1", **subject},
        "severity": "info",
        "reason": "NewRevision",
        "message": f"now at {revision}",
        "metadata": {"sealane.dev/revision": revision, "event.toolkit.fluxcd.io/env": "prod"},
        "reportingController": "sealane",
    }
    commit = repo.commit({"a": "2"})
    await world.request("gitsource/source")
    await world.ready("gitsource/source", commit)
    assert await world.reasons() == ["NewRevision"] * 2
    assert len(receiver.posts) == 1
