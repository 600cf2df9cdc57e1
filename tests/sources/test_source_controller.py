"""A GitSource publishes the revision of its ref, and says why when it cannot."""

import pytest

from sealane.api.view import View
from tests.support.git import Repo
from tests.support.git_servers import https_server, silent_server
from tests.support.world import condition, git_source

SOURCE = "gitsource/source"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "served/repo")


@pytest.fixture
def server(repo):
    with https_server(repo.path.parent) as server:
        yield server


async def published(world, name=SOURCE):
    await world.settle()
    return View(await world.get(name)).revision


async def test_each_kind_of_ref_is_followed(world, repo):
    first = repo.commit({"a": "1"})
    repo.tag("v1.0.0")
    repo.git("branch", "stable")
    refs = {
        "default": {},
        "branch": {"branch": "stable"},
        "tag": {"tag": "v1.0.0", "branch": "main"},
        "semver": {"semver": "1.x"},
        "name": {"name": "refs/heads/main"},
        "commit": {"commit": first[:8]},
    }
    await world.apply(*(git_source(repo.url, name, ref=ref) for name, ref in refs.items()))
    await world.start()
    assert await published(world, "gitsource/semver") == f"v1.0.0@sha1:{first}"

    second = repo.commit({"a": "2"})
    repo.tag("v1.10.0")
    third = repo.commit({"a": "3"})
    repo.tag("v2.0.0")
    await world.skip(60)
    assert {name: await published(world, f"gitsource/{name}") for name in refs} == {
        "default": f"main@sha1:{third}",
        "branch": f"stable@sha1:{first}",
        "tag": f"v1.0.0@sha1:{first}",
        "semver": f"v1.10.0@sha1:{second}",
        "name": f"refs/heads/main@sha1:{third}",
        "commit": f"sha1:{first}",
    }
    assert await world.reasons("gitsource/default") == ["NewRevision"] * 2


async def test_an_idle_poll_lists_once_for_all_and_writes_nothing(world, repo, server):
    repo.commit({"a": "1"})
    await world.secret("git", bearerToken="bearer-token", caFile=server.ca)
    login = {"secretRef": {"name": "git"}}
    await world.apply(*(git_source(server.url("repo"), name, **login) for name in "abc"))
    await world.start()
    await world.settle()
    before = await world.ready("gitsource/a"), await world.events()
    server.requests.clear()
    for _ in range(2):
        await world.skip(60)
    assert sum("info/refs" in path for path, _ in server.requests) == 2
    await world.restart()
    await world.settle()
    assert (await world.get("gitsource/a"), await world.events()) == before


@pytest.mark.parametrize("name", ["sealane.dev/reconcile", "reconcile.fluxcd.io/requestedAt"])
async def test_a_request_polls_before_the_interval_is_over(world, repo, name):
    first = repo.commit({"a": "1"})
    await world.apply(git_source(repo.url, interval="1h"))
    await world.start()
    await world.ready(SOURCE, first)
    second = repo.commit({"a": "2"})
    await world.patch(SOURCE, {"metadata": {"labels": {"team": "a"}}})
    await world.skip(1800)
    assert await published(world) == f"main@sha1:{first}"
    await world.request(SOURCE, name)
    source = await world.ready(SOURCE, second)
    assert source["status"]["handledRequests"] == source["metadata"]["annotations"]


async def test_a_suspended_source_keeps_its_revision_until_it_is_resumed(world, repo):
    first = repo.commit({"a": "1"})
    await world.apply(git_source(repo.url))
    await world.start()
    await world.ready(SOURCE, first)
    await world.edit(SOURCE, suspend=True)
    await world.settle()
    second = repo.commit({"a": "2"})
    await world.request(SOURCE)
    await world.skip(3600)
    assert await published(world) == f"main@sha1:{first}"
    await world.edit(SOURCE, suspend=False)
    await world.ready(SOURCE, second)
    await world.edit(SOURCE, suspend=True, url=f"{repo.url}-another")
    await world.wait(SOURCE, lambda source: "artifact" not in source["status"])


async def test_a_missing_repository_or_branch_recovers_before_the_interval(world, tmp_path):
    path = tmp_path / "late"
    await world.apply(git_source(path.as_uri(), ref={"branch": "release"}, interval="1d"))
    await world.start()
    await world.in_state(SOURCE, "Failed", str(path))
    commit = (repo := Repo(path)).commit({"a": "1"})
    await world.skip(300)
    await world.in_state(SOURCE, "Failed", "branch 'release' was not found")
    repo.git("branch", "release")
    await world.skip(300)
    await world.ready(SOURCE, commit)


async def test_an_edit_resets_the_back_off(world, repo):
    commit = repo.commit({"a": "1"})
    await world.apply(git_source(repo.url, ref={"branch": "mistyped"}, interval="1d"))
    await world.start()
    await world.in_state(SOURCE, "Failed", "branch 'mistyped' was not found")
    for _ in range(7):
        await world.skip(300)
    await world.edit(SOURCE, ref={"branch": "release"})
    await world.in_state(SOURCE, "Failed", "branch 'release' was not found")
    await world.settle()
    repo.git("branch", "release")
    await world.skip(60)  # Eight failures in a row would wait 225 s or more.
    assert await published(world) == f"release@sha1:{commit}"


async def test_authentication_recovers_as_soon_as_its_secret_is_right(world, repo, server):
    commit = repo.commit({"a": "1"})
    await world.apply(git_source(server.url("repo"), secretRef={"name": "git"}, interval="1d"))
    await world.start()
    await world.in_state(SOURCE, "Failed", "spec.secretRef: there is no Secret git")
    await world.secret("git", username="alice", password="wrong-password", caFile=server.ca)
    source = await world.in_state(SOURCE, "Failed", server.url("repo"))
    assert View(source).blocked_by == ("Secret", world.namespace, "git")
    await world.secret("git", username="alice", password="alice-password", caFile=server.ca)
    await world.ready(SOURCE, commit)
    assert "-password" not in str([world.seen, await world.events()])
    await world.delete(SOURCE)
    await world.settle()
    assert world.operator.mgr.tracker.tracked("Secret") == []


async def test_a_revision_outlasts_an_outage_but_not_a_move_to_another_repository(world, repo):
    commit = repo.commit({"a": "1"})
    await world.apply(git_source(repo.url))
    await world.start()
    await world.ready(SOURCE, commit)
    moved = repo.path.rename(repo.path.with_name("moved"))
    await world.skip(60)
    failed = await world.in_state(SOURCE, "Failed")
    assert View(failed).revision == f"main@sha1:{commit}"
    await world.skip(60)
    assert await world.get(SOURCE) == failed
    await world.edit(SOURCE, url=f"{repo.url}-typo")
    assert "artifact" not in (await world.in_state(SOURCE, "Failed"))["status"]
    await world.edit(SOURCE, url=moved.as_uri())
    await world.ready(SOURCE, commit)


async def test_a_silent_host_is_given_up_on_within_the_timeout(world):
    with silent_server() as address:
        await world.apply(git_source(f"https://{address}/repo", timeout="200ms"))
        await world.start()
        await world.in_state(SOURCE, "Failed", "0.2s")


async def test_a_bad_ref_stalls_until_it_is_corrected(world, repo):
    commit = repo.commit({"a": "1"})
    await world.start()
    for field, value in {"branch": "-b", "semver": "newest", "commit": "HEAD"}.items():
        await world.apply(git_source(repo.url, ref={field: value}))
        await world.in_state(SOURCE, "Stalled", f"{field}: '{value}' is not")
    await world.apply(git_source(repo.url))
    await world.ready(SOURCE, commit)


async def test_the_operators_disk_is_read_only_for_trusted_authors(world, repo):
    repo.commit({"a": "1"})
    await world.apply(git_source(repo.url, "url"), git_source(str(repo.path), "path"))
    await world.start(trust_authors=False)
    for name in ("gitsource/url", "gitsource/path"):
        source = await world.in_state(name, "Stalled", "--trust-authors")
        assert condition(source)["reason"] == "SpecInvalid"
        assert "artifact" not in source["status"]
    await world.restart(trust_authors=True)
    await world.ready("gitsource/url")
