"""The forms that a kubeconfig takes, and the ways to authenticate."""

import asyncio
import base64
import contextlib
import json
import os
import pty
import sys

import pytest
from aiohttp import web

from sealane.base import process
from sealane.clusters.child_kubeconfig import child_kubeconfig
from sealane.kube.auth import AuthFailed, RenewingAuth
from sealane.kube.client import KubeClient
from sealane.kube.config import KubeconfigError, load_connection, read_pem
from sealane.kube.errors import ApiError, Unreachable
from sealane.kube.resources import Resource
from sealane.local.credentials import Pki
from sealane.tools.toolbox import Toolbox
from tests.support.api_proxy import serving

UNUSED = {"server": "https://127.0.0.1:1"}


@pytest.fixture
def write(tmp_path):
    def write(cluster=UNUSED, user=None, file="config", name="main", namespace="", **more):
        context = {"cluster": name, "user": name, "namespace": namespace}
        config = {
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user or {}}],
            "contexts": [{"name": name, "context": context}],
        }
        (tmp_path / file).write_text(json.dumps(config | more))
        return tmp_path / file

    return write


@pytest.fixture
def real(plane):
    return load_connection(plane.kubeconfig).selection


@pytest.fixture
def plugin(tmp_path):
    """An exec plugin that prints the given status, and records KUBERNETES_EXEC_INFO."""

    def plugin(**status):
        (tmp_path / "credential").write_text(json.dumps({"status": status}))
        (tmp_path / "login").write_text(
            '#!/bin/sh\ncd "$1"; printf "%s\\n" "$KUBERNETES_EXEC_INFO" >> "$NOTES"; cat credential'
        )
        (tmp_path / "login").chmod(0o755)
        return {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "./login",
            "args": [str(tmp_path)],
            "env": [{"name": "NOTES", "value": "calls"}],
        }

    return plugin


@pytest.fixture
async def token_of(world):
    async def token_of(name):
        accounts = Resource("v1", "ServiceAccount", "serviceaccounts")
        metadata = {"namespace": world.namespace, "name": name}
        await world.client.create(accounts, {"metadata": metadata})
        path = accounts.path(world.namespace, name, "token")
        return (await world.client.request("POST", path, body={"spec": {}}))["status"]["token"]

    return token_of


async def who(client):
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    review = await client.request("POST", path, body={})
    return review["status"]["userInfo"]["username"].rpartition(":")[2]


async def who_in(path):
    async with KubeClient(load_connection(path)) as client:
        return await who(client)


def test_among_several_files_the_first_to_set_a_name_wins(write, tmp_path):
    files = [
        tmp_path / "missing",
        write({"server": "127.0.0.1:1/"}, file="a", **{"current-context": ""}),
        write({"server": "https://127.0.0.1:2"}, file="b", namespace="hidden"),
        write({"server": "http://127.0.0.1:3/k8s/"}, file="c", name="other", namespace="team"),
    ]
    env = {"KUBECONFIG": os.pathsep.join(map(str, files))}
    main, other = load_connection(env=env), load_connection(context="other", env=env)
    assert (main.server, main.namespace) == ("https://127.0.0.1:1", "default")
    assert (other.server, other.namespace) == ("http://127.0.0.1:3/k8s", "team")
    assert load_connection(files[2], env=env).namespace == "hidden"
    with pytest.raises(KubeconfigError, match="no context typo; it has: main, other"):
        load_connection(context="typo", env=env)


async def test_a_pod_uses_its_account_unless_there_is_a_kubeconfig(
    real, token_of, write, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("sealane.kube.config.SERVICE_ACCOUNT", tmp_path)
    with pytest.raises(KubeconfigError, match="no cluster is configured"):
        load_connection(env={})
    (tmp_path / "token").write_text(await token_of("pod"))
    (tmp_path / "namespace").write_text("system\n")
    (tmp_path / "ca.crt").write_bytes(read_pem(real.cluster, "certificate-authority"))
    port = real.cluster["server"].rpartition(":")[2]
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": port}
    async with KubeClient(load_connection(env=env)) as client:
        assert (await who(client), client.connection.namespace) == ("pod", "system")
    (tmp_path / ".kube").mkdir()
    write(file=".kube/config")
    assert load_connection(env=env).server == UNUSED["server"]
    with pytest.raises(KubeconfigError, match="there is no kubeconfig at"):
        load_connection(env=env | {"KUBECONFIG": str(tmp_path / "typo")})


async def test_certificates_may_be_files_beside_the_kubeconfig(real, write, tmp_path):
    user = {name: name for name in ("client-certificate", "client-key")}
    for name in user:
        (tmp_path / name).write_bytes(read_pem(real.user, name))
    (tmp_path / "ca").write_bytes(read_pem(real.cluster, "certificate-authority"))
    cluster = {"server": real.cluster["server"], "certificate-authority": "ca"}
    assert await who_in(write(cluster, user)) == "sealane-admin"
    assert await who_in(write(cluster, user | {"as": "bob", "as-groups": ["dev"]})) == "bob"


async def test_the_server_is_verified_unless_that_is_waived(real, write):
    unknown = {"server": real.cluster["server"]}
    for cluster in (unknown, real.cluster | {"tls-server-name": "other.example"}):
        with pytest.raises(Unreachable, match="certificate verify failed"):
            await who_in(write(cluster, real.user))
    waived = unknown | {"insecure-skip-tls-verify": True}
    assert await who_in(write(waived, real.user)) == "sealane-admin"


async def test_a_rotated_token_file_is_read_again(real, token_of, write, tmp_path):
    (tmp_path / "token").write_text("expired")
    async with KubeClient(load_connection(write(real.cluster, {"tokenFile": "token"}))) as client:
        with pytest.raises(ApiError, match="Unauthorized"):
            await who(client)
        (tmp_path / "token").write_text(await token_of("rotated") + "\n")
        assert await who(client) == "rotated"


async def test_a_token_file_that_is_not_text_is_named(write, tmp_path):
    (tmp_path / "token").write_bytes(b"hunter22\xff")
    with pytest.raises(AuthFailed, match=r"/token is not UTF-8 text$"):
        await load_connection(write(user={"tokenFile": "token"})).auth.header()


async def test_a_ca_file_may_have_a_byte_order_mark_and_comments(real, write, tmp_path):
    pem = read_pem(real.cluster, "certificate-authority")
    (tmp_path / "ca").write_bytes("\ufeff# Autorité\n".encode() + pem)
    cluster = {"server": real.cluster["server"], "certificate-authority": "ca"}
    assert await who_in(write(cluster, real.user)) == "sealane-admin"


async def test_an_exec_plugin_runs_once_for_all_requests(
    real, token_of, write, plugin, tmp_path, monkeypatch
):
    command = plugin(token=await token_of("plugin")) | {"provideClusterInfo": True}
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    write(real.cluster | {"extensions": [extension]}, {"exec": command})
    monkeypatch.chdir(tmp_path)
    async with KubeClient(load_connection("config")) as client:
        assert await asyncio.gather(who(client), who(client)) == ["plugin"] * 2
    (call,) = map(json.loads, (tmp_path / "calls").read_text().splitlines())
    cluster = real.cluster | {"config": {"audience": "x"}}
    assert call["spec"] == {"interactive": False, "cluster": cluster}


async def test_an_expired_credential_is_fetched_again(write, plugin):
    command = plugin(token="old", expirationTimestamp="2020-01-01T00:00:00Z")
    auth = load_connection(write(user={"exec": command})).auth
    assert await auth.header() == "Bearer old"
    plugin(token="new")
    assert await auth.header() == "Bearer new"


async def test_a_renewed_certificate_replaces_the_one_on_an_open_connection(
    real, write, plugin, tmp_path
):
    def present(user):
        return plugin(
            clientCertificateData=read_pem(user, "client-certificate").decode(),
            clientKeyData=read_pem(user, "client-key").decode(),
        )

    (tmp_path / "other").write_text(Pki(tmp_path / "pki", has_data=False).kubeconfig(1))
    config = write(
        real.cluster, {"exec": present(load_connection(tmp_path / "other").selection.user)}
    )
    async with KubeClient(load_connection(config)) as client:
        with pytest.raises(ApiError, match="Unauthorized"):
            await who(client)
        present(real.user)
        assert await who(client) == "sealane-admin"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo please log in >&2; exit 1", "failed: please log in"),
        ("""echo '{"status": {}}'""", "printed no ExecCredential$"),
        ("echo hunter22", "printed no ExecCredential$"),
        ("""printf %s '{"status": {"token": "hunter22\\nx"}}'""", "one line of ASCII$"),
    ],
)
async def test_an_exec_plugin_that_fails_says_why(write, script, cause):
    config = write(user={"exec": {"command": "/bin/sh", "args": ["-c", script]}})
    with pytest.raises(AuthFailed, match=cause):
        await load_connection(config).auth.header()


async def test_a_plugin_that_hangs_is_quoted_without_its_secrets(write, monkeypatch):
    monkeypatch.setattr("sealane.kube.auth._PLUGIN_SECONDS", 1)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter44")
    script = f'echo "$PIN $AWS_SECRET_ACCESS_KEY $* eyJ{"a" * 20}.b.c sign in" >&2; exec sleep 60'
    args = ["-c", script, "sh", "--client-secret=hunter33", "--password", "hunter55"]
    command = {"command": "/bin/sh", "args": args, "env": [{"name": "PIN", "value": "hunter22"}]}
    with pytest.raises(AuthFailed, match=r"did not finish within 1s: .* sign in$") as failed:
        await load_connection(write(user={"exec": command})).auth.header()
    assert "hunter" not in str(failed.value) and "eyJ" not in str(failed.value)


async def test_a_sign_in_prompt_reaches_the_terminal_while_the_plugin_waits(
    write, tmp_path, monkeypatch
):
    script = (
        'printf "Code: 1234" >&2; until [ -e "$0" ]; do sleep 0.02; done; '
        """echo '{"status": {"token": "signed"}}'"""
    )
    command = {"command": "/bin/sh", "args": ["-c", script, str(tmp_path / "done")]}
    screen, device = pty.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(device, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        header = asyncio.create_task(load_connection(write(user={"exec": command})).auth.header())
        assert await asyncio.wait_for(asyncio.to_thread(shown.read, 100), 30) == b"Code: 1234"
        (tmp_path / "done").touch()
        assert await header == "Bearer signed"


@pytest.mark.parametrize("credential", ["token", "certificate"])
async def test_a_child_logs_in_with_what_the_plugin_gave_us(
    real, token_of, write, plugin, tmp_path, credential
):
    command, user = plugin(token=await token_of("plugin")), ":plugin"
    if credential == "certificate":
        user = "sealane-admin"
        command = plugin(
            clientCertificateData=read_pem(real.user, "client-certificate").decode(),
            clientKeyData=read_pem(real.user, "client-key").decode(),
        )
    connection = load_connection(write(real.cluster, {"exec": command}))
    async with child_kubeconfig(connection, "", "default", tmp_path) as path:
        argv = [await Toolbox().path("kubectl"), f"--kubeconfig={path}", "auth", "whoami"]
        done = await process.run(argv, env={"HOME": str(tmp_path)}, timeout=60)
    assert user in done.stdout.decode(), done.stderr
    assert len((tmp_path / "calls").read_text().splitlines()) == 1


async def test_proxy_url_tunnels_to_the_server(real, write):
    asked = []

    async def relay(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        port = int(real.cluster["server"].rpartition(":")[2])
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        url = f"http://me:hunter22@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        assert await who_in(write(real.cluster | {"proxy-url": url}, real.user)) == "sealane-admin"
    assert asked[0].startswith(f"CONNECT {real.cluster['server'].removeprefix('https://')} ")
    assert base64.b64encode(b"me:hunter22").decode() in asked[0]


async def test_a_refusal_by_the_proxy_does_not_show_its_password(write):
    async def refuse(_):
        return web.Response(status=407)

    async with serving(refuse) as url:
        with pytest.raises(Unreachable, match="407") as refused:
            await who_in(write(UNUSED | {"proxy-url": url.replace("//", "//me:hunter22@")}))
    assert "hunter22" not in str(refused.value)


@pytest.mark.parametrize(
    ("cluster", "user", "cause"),
    [
        ({"server": ""}, {}, "has no server"),
        ({"server": "https://127.0.0.1:port"}, {}, "server must be an http"),
        ({"proxy-url": "socks5://me:hunter22@127.0.0.1:1"}, {}, "proxy-url must be an http"),
        ({"insecure-skip-tls-verify": "false"}, {}, "must be true or false"),
        ({"certificate-authority": "missing"}, {}, "cannot read .*/missing"),
        ({"certificate-authority-data": "a"}, {}, "is not base64"),
        ({}, {"client-certificate-data": "aHVudGVyMjI="}, "certificate or key .* is unusable"),
        ({}, {"token": "hunter22\nx"}, "token must be one line"),
        ({}, {"as": "me", "as-groups": "dev"}, "as-groups must be a list"),
        ({}, {"exec": "login"}, "exec must be a mapping"),
        ({}, {"exec": {"args": []}}, "exec needs a command"),
        ({}, {"exec": {"command": "x", "env": {"A": "hunter22"}}}, "env a list of"),
        ({}, {"auth-provider": {"name": "gcp"}}, "use exec or a token"),
    ],
)
def test_a_bad_entry_is_named_and_no_secret_is_quoted(write, cluster, user, cause):
    with pytest.raises(KubeconfigError, match=cause) as refused:
        load_connection(write(UNUSED | cluster, user))
    assert "hunter22" not in str(refused.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no current-context"),
        ('current-context: "a\\tb"', r"no context 'a\\tb'; it has: none"),
        ("- a", "must be a YAML mapping"),
        ("a: [", "is not a kubeconfig"),
        ("clusters: {a: b}", "clusters must be a list"),
    ],
)
def test_a_file_that_is_no_kubeconfig_is_refused(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(KubeconfigError, match=cause):
        load_connection(tmp_path / "config")


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.example", "", True),
        ("127.0.0.2", "", False),
        ("[::1]:6443", "", False),
        ("localhost", "", False),
        ("api.example", "*", False),
        ("10.96.0.1", "a, 10.96.0.0/12", False),
        ("10.112.0.1", "10.96.0.0/12", True),
        ("10.96.0.1", "10.96.0.1:443", False),
        ("[fd00::1]", "fd00::/8", False),
        ("api.example", "EXAMPLE", False),
        ("api.example", ".example", False),
        ("api.example", ".api.example", True),
        ("api.example", "ample,api.example:6443", True),
    ],
)
def test_the_environments_proxy_is_chosen_as_kubectl_chooses(write, server, no_proxy, proxied):
    env = {"HTTPS_PROXY": "proxy.example:3128", "no_proxy": no_proxy}
    cluster = {"server": f"https://{server}", "insecure-skip-tls-verify": True}
    chosen = load_connection(write(cluster), env=env).proxy
    assert chosen == ("http://proxy.example:3128" if proxied else None)
    own = write(cluster | {"proxy-url": "http://own.example"})
    assert load_connection(own, env=env).proxy == "http://own.example"


async def test_every_field_of_impersonation_reaches_the_server(real, write):
    other = {"as": "me", "as-uid": "7", "as-groups": ["dev"], "as-user-extra": {"a.io/b": ["c"]}}
    async with KubeClient(load_connection(write(real.cluster, real.user | other))) as client:
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        user = (await client.request("POST", path, body={}))["status"]["userInfo"]
    assert (user["uid"], user["groups"][0], user["extra"]) == ("7", "dev", {"a.io/b": ["c"]})


async def test_only_connections_with_the_same_certificates_share_a_tls_context(real, write, plugin):
    users = ({"token": "a"}, {"token": "b"}, real.user)
    one, same, *others = [load_connection(write(real.cluster, user)).tls for user in users]
    command = plugin(
        clientCertificateData=read_pem(real.user, "client-certificate").decode(),
        clientKeyData=read_pem(real.user, "client-key").decode(),
    )
    auth = load_connection(write(real.cluster, {"exec": command})).auth
    await auth.header()
    others.append(auth.tls)
    others.append(load_connection(write(real.cluster | {"insecure-skip-tls-verify": True})).tls)
    assert one is same and len({one, *others}) == 4
    with pytest.raises(ApiError, match="Unauthorized"):
        await who_in(write(real.cluster))


async def test_a_missing_exec_plugin_gives_its_install_hint(write):
    config = write(user={"exec": {"command": "./absent", "installHint": "install it"}})
    with pytest.raises(AuthFailed, match=r"cannot start absent.*install it"):
        await load_connection(config).auth.header()


async def test_a_token_is_reused_while_its_source_is_down_and_waiters_share_a_failure():
    class Flaky(RenewingAuth):
        fetches = 0

        async def fetch(self):
            self.fetches += 1
            if self.fetches > 1:
                raise AuthFailed("down")
            return "first", 3600

    auth = Flaky()
    await auth.header()
    auth._renew_at = 0
    assert [await auth.header(), await auth.header()] == ["Bearer first"] * 2
    auth.refused()
    failures = await asyncio.gather(*(auth.header() for _ in range(5)), return_exceptions=True)
    assert (list(map(str, failures)), auth.fetches) == (["down"] * 5, 3)
