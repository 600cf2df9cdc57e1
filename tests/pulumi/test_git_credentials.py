"""Logins against a real sshd and a real HTTPS git server, and a mock of GitHub's API.

The repository has no project, so a Stack that has fetched it stalls before Pulumi runs.
"""

import base64
import json
import ssl
from datetime import timedelta

import aiohttp
import pytest
from aiohttp import web
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from sealane.base.clock import timestamp
from sealane.base.errors import TerminalError
from sealane.sources.github_app import api_of
from tests.support.api_proxy import serving
from tests.support.git_servers import https_server, ssh_key, ssh_server
from tests.support.pulumi import secret_ref, yaml_project
from tests.support.world import condition, git_source


@pytest.fixture
def https(stacks):
    stacks.repo.commit({"README": "no project"})
    with https_server(stacks.world.dir) as server:
        server.users["git"] = "token-marker"
        (stacks.world.dir / "ca.crt").write_text(server.ca)
        yield server


@pytest.fixture
def sshd(stacks):
    stacks.repo.commit({"README": "no project"})
    with ssh_server() as server:
        yield server


def ref(key):
    return secret_ref("login", key)


async def fetched(world, *names):
    for name in names or ["app"]:
        await world.in_state(f"stack/{name}", "Stalled", "has no Pulumi.yaml")


async def refused(world, words, name="stack/app"):
    return await world.wait(name, lambda obj: words in json.dumps(obj["status"]["conditions"]))


async def all_that_was_event_messages(world):
    return json.dumps([[obj.get("status") for obj in world.seen], await world.events()])


async def test_every_form_of_https_credentials(world, stacks, https, monkeypatch):
    url, basic = https.url("repo"), {"username": "alice", "password": "alice-password"}
    ca = {"ca.crt": https.ca}
    await world.secret("token", accessToken="token-marker", **ca)
    await world.secret("basic", **basic, **ca)
    await world.secret("bearer", bearerToken="bearer-token", **ca)
    for name in ("token", "basic"):
        await world.apply(stacks.stack(name, projectRepo=url, gitAuthSecret=name))
    for name in ("basic", "bearer"):
        await world.apply(git_source(url, name, secretRef={"name": name}))
    await world.start()
    await fetched(world, "token", "basic")
    for name in ("basic", "bearer"):
        await world.ready(f"gitsource/{name}")

    # gitAuth has no field for a CA, and wins over gitAuthSecret.
    monkeypatch.setenv("GIT_SSL_CAINFO", str(world.dir / "ca.crt"))
    await world.secret("login", token="token-marker", **basic)
    logins = {
        "by-token": {"accessToken": ref("token")},
        "by-name": {"basicAuth": {"userName": ref("username"), "password": ref("password")}},
    }
    for name, auth in logins.items():
        await world.apply(stacks.stack(name, projectRepo=url, gitAuth=auth, gitAuthSecret="absent"))
    await fetched(world, *logins)


async def test_every_form_of_ssh_credentials_with_known_hosts(world, stacks, sshd):
    url, hosts = sshd.url(stacks.repo.path), sshd.known_hosts
    keys = {"sshPrivateKey": sshd.locked_key, "identity": sshd.locked_key}
    await world.secret("login", **keys, password=sshd.passphrase, known_hosts=hosts, plain=sshd.key)
    await world.secret("other", known_hosts=f"[127.0.0.1]:{sshd.port} {ssh_key()[1]}")
    locked = {"sshPrivateKey": ref("sshPrivateKey"), "password": ref("password")}
    plain = {"sshPrivateKey": ref("plain"), "knownHosts": ref("known_hosts")}
    logins = {
        "locked": locked | {"knownHosts": ref("known_hosts")},
        "plain": plain,
        "impostor": plain | {"knownHosts": secret_ref("other", "known_hosts")},
    }
    await world.apply(
        *(stacks.stack(n, projectRepo=url, gitAuth={"sshAuth": a}) for n, a in logins.items()),
        stacks.stack("whole", projectRepo=url, gitAuthSecret="login"),
        git_source(url, secretRef={"name": "login"}),
    )
    await world.start()
    await fetched(world, "locked", "plain", "whole")
    await world.ready("gitsource/source")
    await refused(world, "is not in known_hosts", "stack/impostor")
    assert await world.get("configmap/sealane-known-hosts") is None


async def test_a_host_key_is_pinned_and_a_changed_one_refused(world, stacks, sshd):
    await world.secret("login", sshPrivateKey=sshd.key)
    await world.apply(stacks.stack(projectRepo=sshd.url(stacks.repo.path), gitAuthSecret="login"))
    await world.start()
    await fetched(world)
    (pin,) = (await world.get("configmap/sealane-known-hosts"))["data"].values()
    assert sshd.known_hosts.split()[2] in pin

    sshd.change_host_key()
    await world.restart(cache_dir=world.dir / "empty-cache")
    await refused(world, "is not the one pinned")
    await world.delete("configmap/sealane-known-hosts")
    await world.skip(60)
    await fetched(world)


async def test_a_missing_or_wrong_credential_recovers_when_the_secret_is_fixed(
    world, stacks, https
):
    url, ca = https.url("repo"), {"ca.crt": https.ca}
    await world.apply(
        stacks.stack(projectRepo=url, gitAuthSecret="login"),
        git_source(url, secretRef={"name": "login"}),
    )
    await world.start()
    stack = await world.in_state("stack/app", "Stalled", "there is no Secret login")
    assert condition(stack, "Stalled")
    await world.secret("login", username="alice", **ca)
    await refused(world, "needs the key sshPrivateKey")
    await world.secret("login", username="alice", password="wrong-marker", **ca)
    for name in ("stack/app", "gitsource/source"):
        await refused(world, "refused the credentials", name)
    await world.secret("login", username="alice", password="alice-password", **ca)
    await fetched(world)
    await world.ready("gitsource/source")
    assert "StackGitAuthenticationFailure" in await world.reasons("stack/app")
    assert "wrong-marker" not in await all_that_was_event_messages(world)


def app_key():
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    return key.public_key(), key.private_bytes(*form, serialization.NoEncryption()).decode()


class GitHub:
    """Issues tokens for installation 42 of app 7, and passes all else to the git server."""

    def __init__(self, git, clock):
        self._git, self._clock = git, clock
        self._public, self.key = app_key()
        self.issued, self.url = 0, ""

    def _is_the_apps(self, jwt):
        signed, _, signature = jwt.rpartition(".")
        head, claims, signature = (
            base64.urlsafe_b64decode(part + "==") for part in (*signed.split("."), signature)
        )
        scheme = padding.PKCS1v15(), hashes.SHA256()
        try:
            self._public.verify(signature, signed.encode(), *scheme)
        except InvalidSignature:
            return False
        claims, now = json.loads(claims), self._clock.now().timestamp()
        in_time = claims["iat"] <= now < claims["exp"] <= now + 600
        return in_time and claims["iss"] == "7" and json.loads(head)["alg"] == "RS256"

    async def handle(self, request):
        if not request.path.startswith("/api/"):
            return await self._relay(request)
        if not self._is_the_apps(request.headers["Authorization"].removeprefix("Bearer ")):
            return web.Response(status=401)
        if (request.method, request.path) != ("POST", "/api/v3/app/installations/42/access_tokens"):
            return web.Response(status=404)
        self.issued += 1
        token = self._git.users["x-access-token"] = f"ghs_marker{self.issued}"
        expiry = timestamp(self._clock.now() + timedelta(hours=1))
        return web.json_response({"token": token, "expires_at": expiry}, status=201)

    async def _relay(self, request):
        passed = ("Authorization", "Content-Type", "Git-Protocol")
        async with (
            aiohttp.ClientSession() as session,
            session.request(
                request.method,
                self._git.url(request.path_qs[1:]),
                data=await request.read(),
                headers={name: request.headers[name] for name in passed if name in request.headers},
                ssl=ssl.create_default_context(cadata=self._git.ca),
            ) as answer,
        ):
            body = await answer.read()
            return web.Response(status=answer.status, headers=answer.headers, body=body)


@pytest.fixture
async def github(world, https):
    github = GitHub(https, world.clock)
    async with serving(github.handle) as github.url:
        await world.secret("login", app="7\n", installation="42", key=github.key)
        yield github


def app_stack(stacks, github, name="app", **changes):
    app = {"appID": ref("app"), "installationID": ref("installation"), "privateKey": ref("key")}
    auth = {"githubApp": app | changes}
    return stacks.stack(name, projectRepo=f"{github.url}/repo", gitAuth=auth)


async def test_an_apps_token_is_kept_and_renewed_without_a_run(world, stacks, https, github):
    commit = stacks.repo.commit({"Pulumi.yaml": yaml_project({"n": 1})})
    await world.apply(app_stack(stacks, github))
    await world.start()
    await world.ready("stack/app", commit)
    stacks.take_calls()
    await world.skip(30 * 60)
    assert github.issued == 1
    await world.skip(25 * 60)
    assert github.issued == 2

    del https.users["x-access-token"]
    await world.skip(60)
    assert "refused the credentials" in await all_that_was_event_messages(world)
    await world.skip(60)
    await world.ready("stack/app", commit)
    assert github.issued == 3
    assert stacks.take_calls() == []
    assert "ghs_marker" not in await all_that_was_event_messages(world)


async def test_a_wrong_field_of_an_app_is_named_and_earns_no_token(world, stacks, github):
    await world.apply(app_stack(stacks, github))
    await world.start()
    await fetched(world)
    await world.secret("wrong", key=app_key()[1], junk="junk-marker", number="43")
    for name, field, words in [
        ("key", "privateKey", "401; check appID and privateKey"),
        ("junk", "privateKey", "privateKey: must be the RSA key"),
        ("number", "installationID", "404; check installationID"),
        ("junk", "installationID", "installationID: must be a number"),
    ]:
        await world.apply(app_stack(stacks, github, "bad", **{field: secret_ref("wrong", name)}))
        await refused(world, words, "stack/bad")
    assert github.issued == 1
    assert "junk-marker" not in await all_that_was_event_messages(world)


def test_the_api_is_that_of_the_repositorys_host():
    assert api_of("https://GitHub.com/org/repo") == "https://api.github.com"
    assert api_of("https://me:pw@git.example:8443/org/repo") == "https://git.example:8443/api/v3"
    with pytest.raises(TerminalError, match="give an https:// projectRepo"):
        api_of("git@github.com:org/repo")
