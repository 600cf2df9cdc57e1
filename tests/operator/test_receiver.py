"""Pushes, from the HTTP request to the objects that follow the repository."""

import asyncio
import contextlib
import hashlib
import hmac
import json
from urllib.parse import urlencode

import aiohttp
import pytest

from sealane.api.requests import PUSHED
from sealane.base.errors import TerminalError
from sealane.base.metrics import Metrics
from sealane.operator.main import Operator
from sealane.operator.settings import Settings
from sealane.operator.webhooks.dispatch import followed_by
from sealane.operator.webhooks.receiver import Receiver
from sealane.operator.webhooks.server import Limits
from sealane.sources.push_events import PushTracker, repository_of
from sealane.tools.toolbox import Toolbox
from tests.support.api_proxy import running
from tests.support.clock import SkippingClock
from tests.support.endpoints import free_addresses, samples
from tests.support.git import Repo
from tests.support.pulumi import yaml_project
from tests.support.waiting import until
from tests.support.world import git_source

TOKEN = "s3cret"
URL, NAME = "https://example.com/org/app.git", "example.com/org/app"
GITHUB = json.dumps({"repository": {"clone_url": URL, "ssh_url": "git@example.com:org/app.git"}})
GITLAB = json.dumps({"project": {"git_http_url": URL}})
GENERIC = json.dumps({"url": URL})


def signed(body, token=TOKEN, header="X-Hub-Signature-256", **more):
    digest = hmac.new(token.encode(), body.encode(), hashlib.sha256).hexdigest()
    return body, {header: f"sha256={digest}"} | {k.replace("_", "-"): v for k, v in more.items()}


async def post(address, body, headers):
    async with aiohttp.request("POST", f"http://{address}/", data=body, headers=headers) as answer:
        return answer.status, await answer.text()


async def push(address, url, token=TOKEN):
    return (await post(address, *signed(json.dumps({"url": url}), token)))[0]


@contextlib.asynccontextmanager
async def receiving(token=TOKEN, **limits):
    async def read_token():
        return token

    address, pushes = free_addresses(1)[0], []
    async with Receiver(read_token, pushes.append, Metrics(), Limits(**limits)).serving(address):
        yield address, pushes


@contextlib.asynccontextmanager
async def unfinished(address, sent=""):
    """A request that stops part way. Gives a task that ends when the receiver hangs up."""
    reader, writer = await asyncio.open_connection(*address.split(":"))
    if sent:
        head = "POST / HTTP/1.1\r\nHost: x\r\nX-Signature: no\r\nContent-Length: 1000\r\n\r\n"
        writer.write(f"{head}{sent}".encode())

    async def hung_up():
        with contextlib.suppress(ConnectionError):
            await reader.read()

    with contextlib.closing(writer):
        async with running(hung_up()) as task:
            await asyncio.sleep(0.02)
            yield task


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        pytest.param(signed(GITHUB, X_GitHub_Event="push"), 202, id="GitHub"),
        pytest.param(signed(urlencode({"payload": GITHUB})), 202, id="GitHub's form"),
        pytest.param(signed(GITHUB, X_GitHub_Event="ping"), 200, id="GitHub's ping"),
        pytest.param(
            (GITLAB, {"X-Gitlab-Token": TOKEN, "X-Gitlab-Event": "Push Hook"}), 202, id="GitLab"
        ),
        pytest.param(signed(GENERIC, header="X-Signature"), 202, id="generic"),
        pytest.param(signed('{"url": 1, "project": []}'), 400, id="no repository"),
        pytest.param(signed("[" * 100_000), 400, id="too deep"),
        pytest.param(signed("payload="), 400, id="an empty form"),
    ],
)
async def test_a_verified_push_names_its_repository(sent, status):
    async with receiving() as (address, pushes):
        assert (await post(address, *sent))[0] == status
    assert pushes == ([{NAME}] if status == 202 else [])


@pytest.mark.parametrize("token", [TOKEN, ""])
async def test_every_unverified_request_gets_the_same_response(token):
    tries = [
        (GITHUB, {}),
        (GITHUB, {"X-GitHub-Event": "ping"}),
        (GITLAB, {"X-Gitlab-Token": ""}),
        (GITLAB, {"X-Gitlab-Token": TOKEN + "é"}),
        (GITHUB + " ", signed(GITHUB)[1]),
        signed(GITHUB, ""),
        signed("not JSON", "other"),
    ]
    async with receiving(token) as (address, pushes):
        assert {await post(address, *each) for each in tries} == {(401, "unauthorized\n")}
    assert not pushes


async def test_only_verified_requests_count_against_the_rate_limit():
    async with receiving(per_second=0.001, burst=2) as (address, _):
        assert {await push(address, URL, "other") for _ in range(5)} == {401}
        assert [await push(address, URL) for _ in range(3)] == [202, 202, 429]


async def test_a_body_over_the_limit_is_refused_with_or_without_a_length():
    body, headers = signed(GITHUB)

    async def in_chunks():
        yield body.encode()

    async with receiving(body=len(body) - 1) as (address, pushes):
        assert [(await post(address, each, headers))[0] for each in (body, in_chunks())] == [
            413
        ] * 2
    assert not pushes


@pytest.mark.parametrize("sent", ["", "part"])
async def test_a_request_that_takes_too_long_is_dropped(sent):
    async with receiving(seconds=0.05) as (address, _), unfinished(address, sent) as hung_up:
        await asyncio.wait_for(hung_up, 5)


@pytest.mark.parametrize("limit", [{"connections": 1}, {"all_bodies": 1000}], ids=str)
async def test_an_unverified_request_at_the_limit_is_dropped_for_a_push(limit):
    async with receiving(**limit) as (address, _), unfinished(address, "x" * 999) as hung_up:
        assert not hung_up.done()
        assert await push(address, URL) == 202
        await asyncio.wait_for(hung_up, 5)


def test_every_spelling_of_a_url_is_one_repository():
    spellings = [
        "https://user:password@GitHub.com/Org/App.git/",
        "http://www.github.com:8080/org/%61pp",
        "git@github.com:org/app.git",
        "github.com:/org/app",
        "ssh://git@ssh.github.com:443/org/app",
        "git://github.com//org/app.git",
    ]
    assert set(map(repository_of, spellings)) == {"github.com/org/app"}
    others = ["https://github.com/org/app2", "https://example.com/org/app", "-x", "/org/app"]
    assert "github.com/org/app" not in map(repository_of, others)


@pytest.mark.parametrize(
    ("kind", "spec", "followed"),
    [
        ("FleetRelease", {"template": {"kind": "Stack", "spec": {"projectRepo": URL}}}, NAME),
        ("FleetRelease", {"template": {"kind": "Stack", "spec": {"projectRepo": {}}}}, ""),
        ("Stack", {"projectRepo": URL, "commit": "abcd"}, ""),
        ("GitSource", {"url": URL, "suspend": True}, ""),
    ],
)
def test_a_push_concerns_only_what_it_can_move(kind, spec, followed):
    assert followed_by({"kind": kind, "spec": spec}) == followed


async def test_a_push_asks_for_one_listing_newer_than_itself():
    pushes, marked = (
        PushTracker(clock := SkippingClock()),
        {"metadata": {"annotations": {PUSHED: "1"}}},
    )
    assert (pushes.max_age({"metadata": {}}, 60), pushes.max_age(marked, 60)) == (60, 0)
    await clock.skip(30)
    assert pushes.max_age(marked, 60) >= 30
    assert pushes.max_age(marked, 10) == 10


async def test_an_address_without_a_secret_is_an_error(client):
    operator = Operator(Settings(webhook_address=free_addresses(1)[0]), client, Toolbox())
    with pytest.raises(TerminalError, match="--webhook-addr needs --webhook-secret"):
        await operator.run()


async def test_a_push_to_a_standby_reaches_the_leader_and_the_token_rotates(world):
    address, metrics = free_addresses()
    first = (repo := Repo(world.dir / "repo")).commit({"a": "1"})
    (other := Repo(world.dir / "other")).commit({})
    await world.secret("hook", token=f"{TOKEN}\n")
    await world.apply(git_source(repo.url, interval="1h"), git_source(other.url, "other"))
    await world.start(leader_elect=True)
    await world.ready("gitsource/source", first)
    settings = Settings(
        namespace=world.namespace,
        namespaces=(world.namespace,),
        leader_elect=True,
        webhook_address=address,
        webhook_secret="hook",
        metrics_address=metrics,
    )

    async def accepts(token):
        with contextlib.suppress(aiohttp.ClientConnectorError):
            return await push(address, f"{repo.path}.git", token) == 202

    async with running(Operator(settings, world.client, Toolbox()).run()):
        commit = repo.commit({"a": "2"})
        await until(lambda: accepts(TOKEN), timeout=30)
        await world.ready("gitsource/source", commit)
        assert "annotations" not in (await world.get("gitsource/other"))["metadata"]
        values = await samples(metrics)
        assert values["sealane_leader",] == 0
        assert values["sealane_webhook_requests_total", "accepted"] == 1
        await world.secret("hook", token="new")
        await until(lambda: accepts("new"), timeout=30)
        assert not await accepts(TOKEN)


async def test_a_stack_polls_its_branch_and_is_not_forced_to_run(world, stacks):
    (address,) = free_addresses(1)
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.secret("hook", token=TOKEN)
    await world.apply(stacks.stack(resyncFrequencySeconds=3600, watchPaths=["Pulumi.yaml"]))
    await world.start(webhook_address=address, webhook_secret="hook")
    await world.ready("stack/app")
    commit = stacks.repo.commit({"README": "not the program"})
    assert await push(address, stacks.repo.url) == 202
    stack = await world.wait(
        "stack/app", lambda o: o["status"]["lastAppliedRevision"] == commit, 30
    )
    assert stack["status"]["runCount"] == 1
