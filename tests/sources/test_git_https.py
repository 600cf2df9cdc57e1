import asyncio

import pytest

from sealane.base.errors import TerminalError, TransientError
from sealane.sources.git import runner
from sealane.sources.git.remote import Credentials, Remote
from tests.support.git import Repo
from tests.support.git_servers import https_server, silent_server
from tests.support.git_store import Bench, contents, local

pytestmark = pytest.mark.server

ALICE = {"username": "alice", "password": "alice-password"}
BEARER = {"bearer_token": "bearer-token"}
FILES = {"a": b"1"}


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return Bench(tmp_path, monkeypatch)


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "app")
    repo.commit(FILES)
    return repo


@pytest.fixture
def server(tmp_path, repo):
    with https_server(tmp_path) as server:
        yield server


def remote(server, name="app", **login):
    return Remote(server.url(name), Credentials(**{"ca": server.ca} | login))


async def fails(work, words, reason="GitAuthenticationFailed"):
    with pytest.raises(TransientError, match=words) as failure:
        await work
    assert failure.value.reason == reason
    return failure.value.message


@pytest.mark.parametrize(
    "login", [ALICE, BEARER, {"password": "a $token 'x' \\n%s"}], ids=["basic", "bearer", "token"]
)
async def test_credentials_reach_the_server_and_nothing_else(bench, server, login):
    server.users["git"] = "a $token 'x' \\n%s"
    assert await bench.read(remote(server, **login)) == FILES
    secret = list(login.values())[-1]
    assert not any(secret in word for command in bench.commands for word in command)
    assert not any(secret.encode() in data for data in contents(bench.root).values())


async def test_a_token_in_the_url_works_and_is_kept_out_of_messages(bench, server):
    server.users["url-token"] = ""
    with_token = Remote(f"https://url-token@{server.address}/app", Credentials(ca=server.ca))
    assert await bench.read(with_token) == FILES
    server.outage = "no service for url-token"
    message = await fails(bench.head(with_token), "503", "SourceUnavailable")
    assert "url-token" not in message + str(bench.commands)


async def test_failures_name_their_fix(bench, server):
    await fails(bench.head(remote(server)), "needs credentials")
    await fails(bench.head(remote(server, password="wrong")), "refused the credentials")
    await fails(bench.head(remote(server, bearer_token="wrong")), "refused the credentials")
    await fails(bench.head(remote(server, "nope", **ALICE)), "not found", "SourceUnavailable")
    await fails(bench.head(remote(server, ca="", **ALICE)), r"ca\.crt", "SourceUnavailable")


async def test_a_client_certificate_is_presented(bench, repo, tmp_path):
    with https_server(tmp_path, require_client_cert=True) as server:
        server.public = True
        known = remote(server, tls_cert=server.client_cert, tls_key=server.client_key)
        assert await bench.read(known) == FILES
        assert not any(b"PRIVATE KEY" in data for data in contents(bench.root).values())
        with pytest.raises(TransientError):
            await bench.head(remote(server))


async def test_the_cache_serves_only_those_who_can_read_the_repository(bench, server):
    commit = await bench.head(remote(server, **ALICE))
    shared = await bench.store.snapshot(remote(server, **ALICE), commit)
    for name in (commit, commit[:8]):
        await fails(bench.store.snapshot(remote(server), name), "needs credentials")
    assert await bench.store.snapshot(remote(server, **BEARER), commit) is shared
    assert bench.count("fetch") == 1


async def test_a_refusal_ends_access_and_an_outage_does_not(bench, server):
    alice = remote(server, **ALICE)
    commit = await bench.head(alice)
    await bench.read(alice, commit)
    server.outage = "down"
    await fails(bench.head(alice), "cannot reach", "SourceUnavailable")
    assert await bench.read(alice, commit) == FILES
    server.outage, server.users = "", {}
    await fails(bench.head(alice), "refused")
    await fails(bench.read(alice, commit), "refused")


async def test_a_shared_snapshot_unpacks_after_one_password_has_expired(bench, server, repo):
    commit = repo.git("rev-parse", "HEAD")
    snapshot = await bench.store.snapshot(remote(server, **BEARER), commit)
    await bench.store.snapshot(remote(server, **ALICE), commit)
    server.users = {}
    await fails(bench.head(remote(server, **ALICE)), "refused")
    async with snapshot.open() as root:
        assert contents(root) == FILES


async def test_an_old_commit_comes_from_a_server_that_refuses_ids(bench, server, repo):
    server.old_protocol = True
    old = repo.git("rev-parse", "HEAD")
    repo.commit({"a": "2"})
    assert await bench.read(remote(server, **ALICE)) == {"a": b"2"}
    assert await bench.read(remote(server, **ALICE), old) == FILES
    assert any("--unshallow" in command for command in bench.commands)


async def test_a_password_follows_a_redirect_on_the_same_server(bench, server):
    server.redirects["old"] = server.url("app")
    assert await bench.read(remote(server, "old", **ALICE)) == FILES


async def test_no_credentials_follow_a_redirect_to_another_server(bench, server, tmp_path):
    with https_server(tmp_path) as other:
        server.redirects["old"] = other.url("app")
        ca = server.ca + other.ca
        await fails(bench.head(remote(server, "old", ca=ca, **ALICE)), "cannot log in")
        other.public = True
        assert await bench.read(remote(server, "old", ca=ca, **ALICE)) == FILES
        bearer = remote(server, "old", ca=ca, **BEARER)
        await fails(bench.head(bearer), "use the URL that it redirects to", "SourceUnavailable")
        assert {authorization for _, authorization in other.requests} == {None}


async def test_submodules_get_credentials_only_on_the_same_server(bench, server, repo, tmp_path):
    library = Repo(tmp_path / "library").commit({"b": "2"})
    with https_server(tmp_path) as other:
        other.public = True
        repo.submodule("near", "../library", library)
        repo.submodule("far", other.url("library"), library)
        alice = remote(server, ca=server.ca + other.ca, **ALICE)
        files = await bench.read(alice, repo.commit({}), submodules=True)
        assert files["near/b"] == files["far/b"] == b"2"
        assert {authorization for _, authorization in other.requests} == {None}
        other.public = False
        stranger = remote(server, ca=other.ca + server.ca, **BEARER)
        await fails(bench.read(stranger, submodules=True), "library: it needs credentials")


async def test_a_local_submodule_needs_permission_even_when_cached(bench, server, repo, tmp_path):
    library = Repo(tmp_path / "library")
    repo.submodule("lib", library.url, library.commit({"b": "2"}))
    commit = repo.commit({})
    plain = remote(server, **ALICE)
    trusted = Remote(plain.url, plain.credentials, allow_local=True)
    assert "lib/b" in await bench.read(trusted, commit, submodules=True)
    with pytest.raises(TerminalError, match=r"submodule 'lib'.*--trust-authors"):
        await bench.read(plain, commit, submodules=True)


async def test_a_dead_host_takes_few_processes_and_delays_no_other(bench, repo):
    with silent_server() as address:
        dead = [Remote(f"https://{address}/{number}") for number in range(60)]
        stuck = [asyncio.create_task(bench.head(each)) for each in dead]
        assert await bench.read(local(repo)) == FILES
        await fails(bench.head(dead[-1], timeout=0.05), r"more than 0\.05s", "SourceUnavailable")
        assert sum(address in c[-1] for c in bench.commands) == runner.MAX_CALLS_PER_HOST
        for task in reversed(stuck):
            task.cancel()
        await asyncio.wait(stuck)
    assert not list(bench.root.glob("*/scratch-*"))
