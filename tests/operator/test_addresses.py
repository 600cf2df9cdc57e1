"""No address that an author gives reaches a denied network, directly or by a name or a redirect.

The deny list here holds only 127.0.0.2, where a server of the test's own counts connections.
"""

import asyncio
import socket
import socketserver
import subprocess
from dataclasses import replace
from ipaddress import ip_network
from types import SimpleNamespace

import aiohttp
import pytest
import yaml
from cachetools import TTLCache
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sealane.base import addresses, process
from sealane.base.clock import Clock
from sealane.base.errors import SealaneError
from sealane.base.guard_proxy import guard_proxy
from sealane.kube.resources import CONFIG_MAPS, NAMESPACES
from sealane.sources.cache import DiskCache
from sealane.sources.flux.artifact import artifact_of
from sealane.sources.flux.store import ArtifactStore
from sealane.sources.git import guard as git_guard
from sealane.sources.git.remote import Credentials, Remote
from sealane.sources.github_app import AppInstallation, GitHubApps
from sealane.tools.toolbox import Toolbox
from tests.base.test_http import PROXY_AUTHORIZATION, get, named, serving
from tests.sources.test_flux_artifacts import KEY
from tests.support.chart_resolver import Resolver, at, contents
from tests.support.chart_servers import chart_repository, publish_in_registry
from tests.support.charts import chart_files
from tests.support.git import ENVIRONMENT, Repo
from tests.support.git_servers import _serving, https_server, ssh_server
from tests.support.git_store import Bench
from tests.support.manifests import config_map, manifest
from tests.support.members import Caller, kubeconfig
from tests.support.world import git_source

pytestmark = pytest.mark.server

DENIED = "127.0.0.2"
NAMES = {"denied.test": [DENIED], "allowed.test": ["127.0.0.1"], "both.test": [DENIED, "127.0.0.1"]}
FILES = {"a": b"1"}


def test_the_default_list_holds_in_every_spelling():
    """These are only compared as values. Nothing is looked up or dialled."""
    plain = ["169.254.169.254", "169.254.170.2", "fe80::1%eth0", "fd00:ec2::254", "168.63.129.16"]
    disguised = ["::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2852039166", "0251.254.169.254"]
    assert all(map(addresses.is_denied, plain + disguised))
    assert not any(map(addresses.is_denied, ["10.0.0.1", "127.0.0.1", "::1", "fd00:10::1"]))


@pytest.fixture
def denied(monkeypatch):
    """Also resolves names under .test, in this process only: a child that looks one up fails."""
    resolve, connections = socket.getaddrinfo, []

    def lookup(host, *args, **kwargs):
        if host.endswith(".test") and host not in NAMES:
            raise socket.gaierror(socket.EAI_NONAME, "unknown name")
        return [info for each in NAMES.get(host, [host]) for info in resolve(each, *args, **kwargs)]

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    monkeypatch.setattr(aiohttp.connector, "DefaultResolver", aiohttp.ThreadedResolver)
    monkeypatch.setattr(addresses, "DENIED_NETWORKS", [ip_network(DENIED)])
    monkeypatch.setattr(addresses, "_passed", TTLCache(16, 60))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("NO_PROXY", raising=False)
    server = socketserver.TCPServer((DENIED, 0), lambda *_: connections.append(1))
    port = server.server_address[1]
    with _serving(server):
        yield SimpleNamespace(
            numeric=f"{DENIED}:{port}", named=f"denied.test:{port}", connections=connections
        )
    assert not connections


def refused(field):
    return pytest.raises(SealaneError, match=f"{field}.* link-local or metadata .*--trust-authors")


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "app")
    repo.commit(FILES)
    return repo


async def test_the_http_client_checks_what_it_dials(denied):
    async with serving() as origin:
        for host in (denied.numeric, denied.named):
            for url in (f"http://{host}", f"{origin.url}/?to=http://{host}"):
                with refused(""):
                    await get(url, guarded=True)
        assert await get(named(origin, "both.test"), guarded=True) == origin.url


async def test_behind_a_proxy_the_target_is_checked_and_the_proxy_is_not(denied, monkeypatch):
    async with serving() as proxy:
        monkeypatch.setattr(addresses, "DENIED_NETWORKS", [ip_network("127.0.0.0/30")])
        own = {"guarded": True, "proxy_env": {"http_proxy": proxy.url_with_password}}
        async with guard_proxy(lambda _: proxy.url_with_password) as guard:
            child = {"proxy_env": {"http_proxy": guard.url}}
            for options in (own, child):
                assert await get("http://only-the-proxy-knows.test", **options) == proxy.url
            with refused("denied.test"):
                await get(f"http://{denied.named}", **own)
            await get(f"http://{denied.named}", **child)
            assert guard.denied
            stranger = {"http_proxy": guard.url.replace("sealane:", "other:")}
            await get("http://only-the-proxy-knows.test", proxy_env=stranger)
        logins = [request.headers["Proxy-Authorization"] for request in proxy.requests]
        assert logins == [PROXY_AUTHORIZATION] * 2


async def test_git_is_refused_by_every_protocol_redirect_and_submodule(
    denied, repo, tmp_path, monkeypatch
):
    bench = Bench(tmp_path, monkeypatch)
    for scheme in ("http", "https", "ssh", "git"):
        for host in (denied.numeric, denied.named):
            with refused("spec.url"):
                await bench.head(Remote(f"{scheme}://{host}/app"))
    with https_server(tmp_path) as server:
        server.public, login = True, Credentials(ca=server.ca)
        server.redirects["old"] = f"https://{denied.numeric}/app"
        with refused("spec.url"):
            await bench.head(Remote(server.url("old"), login))
        repo.submodule("lib", f"https://{denied.numeric}/lib", "1" * 40)
        with refused(".gitmodules"):
            await bench.read(Remote(server.url("app"), login), repo.commit({}), submodules=True)


async def test_git_connects_to_the_address_that_was_checked(denied, repo, tmp_path, monkeypatch):
    bench = Bench(tmp_path, monkeypatch)
    with ssh_server() as ssh:
        login = Credentials(
            ssh_key=ssh.key, known_hosts=ssh.known_hosts.replace("127.0.0.1", "both.test")
        )
        url = ssh.url(repo.path).replace("127.0.0.1", "both.test")
        assert await bench.read(Remote(url, login)) == FILES

    def daemon(connection, *_):
        command = ["git", "daemon", "--inetd", "--export-all", f"--base-path={tmp_path}"]
        subprocess.run(command, stdin=connection, stdout=connection, env=ENVIRONMENT, timeout=60)

    with _serving(server := socketserver.ThreadingTCPServer(("127.0.0.1", 0), daemon)):
        assert await bench.read(Remote(f"git://both.test:{server.server_address[1]}/app")) == FILES


async def test_git_works_behind_a_proxy(denied, repo, tmp_path, monkeypatch):
    bench, seen = Bench(tmp_path, monkeypatch), []
    monkeypatch.setenv("no_proxy", "")
    repo.git("update-server-info")
    with chart_repository() as server:
        for name in ("HEAD", "info/refs"):
            server.files[f"/app/{name}"] = (repo.path / ".git" / name).read_bytes()
        url = server.url.replace("127.0.0.1", "allowed.test")
        async with guard_proxy(seen.append) as company:
            monkeypatch.setenv("http_proxy", company.url)
            assert await bench.head(Remote(f"{url}/app")) == repo.git("rev-parse", "HEAD")
            with refused("spec.url"):
                await bench.head(Remote(f"http://{denied.named}/app"))
    assert seen
    assert all(each.startswith(url) for each in seen)


async def test_git_tunnels_through_a_proxy_with_a_password(denied, repo, tmp_path, monkeypatch):
    bench, seen = Bench(tmp_path, monkeypatch), []
    with https_server(tmp_path) as server:
        server.public, login = True, Credentials(ca=server.ca)
        server.redirects["old"] = server.url("app")
        async with guard_proxy(seen.append) as company:
            # The server is on loopback, which the variables never send to a proxy.
            monkeypatch.setattr(git_guard, "_proxy_for", lambda _: company.url)
            assert await bench.read(Remote(server.url("old"), login)) == FILES
            assert seen
            company.url = company.url.replace("sealane:", "other:")
            with pytest.raises(SealaneError, match="407"):
                await bench.head(Remote(server.url("app"), login))


@pytest.mark.parametrize(
    ("variables", "proxied"),
    [
        ({"http_proxy": "P"}, True),
        ({"ALL_PROXY": "P"}, True),
        ({"HTTP_PROXY": "P"}, False),
        ({"http_proxy": "", "all_proxy": "P"}, False),
        ({"http_proxy": "P", "no_proxy": ".example.test"}, True),
        ({"http_proxy": "P", "no_proxy": ".git.localhost"}, False),
        ({"http_proxy": "P", "no_proxy": "git.localhost", "NO_PROXY": "example.test"}, False),
    ],
)
async def test_the_guard_leaves_gits_choice_of_proxy_as_it_is(monkeypatch, variables, proxied):
    """The real git decides here. curl takes any name under .localhost for loopback."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    async with serving() as proxy, serving() as origin:
        env = {name: proxy.url if value == "P" else value for name, value in variables.items()}
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        url = named(origin, "git.localhost")
        env |= {"PATH": ENVIRONMENT["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        await process.run(["git", "ls-remote", url], env=env, timeout=60)
        assert bool(proxy.requests) == bool(git_guard._proxy_for(url)) == proxied


async def test_objects_that_share_a_refusal_each_name_their_own_field(
    denied, tmp_path, monkeypatch
):
    bench, fields = Bench(tmp_path, monkeypatch), ("spec.url", "spec.projectRepo")
    calls = (bench.head(Remote(f"https://{denied.numeric}/app", named_by=f)) for f in fields)
    errors = await asyncio.gather(*calls, return_exceptions=True)
    assert tuple(error.message.partition(":")[0] for error in errors) == fields


async def test_an_address_that_never_answers_does_not_hold_up_the_next(denied, monkeypatch):
    dial, events = asyncio.open_connection, []

    async def slow_dial(address, port):
        if address == "127.0.0.3":
            try:
                await asyncio.Event().wait()
            finally:
                events.append("gave up")
        events.append("dialled")
        return await dial(address, port)

    monkeypatch.setitem(NAMES, "slow.test", ["127.0.0.3", DENIED, "127.0.0.1"])
    monkeypatch.setattr(asyncio, "open_connection", slow_dial)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        _, writer = await addresses.connect("slow.test", port)
        writer.close()
        await writer.wait_closed()
    assert events == ["dialled", "gave up"]
    with pytest.raises(ConnectionRefusedError):
        await addresses.connect("allowed.test", port)


async def test_charts_are_refused_wherever_a_server_points(denied, tmp_path):
    resolve, url = Resolver(tmp_path), f"http://{denied.named}"
    with chart_repository() as server:
        server.publish(chart_files("listed"), urls=[f"{url}/listed.tgz"])
        server.answers["/moved.tgz"] = 302, {"Location": f"{url}/moved.tgz"}
        registry = publish_in_registry(server, chart_files())
        challenge = {"WWW-Authenticate": f'Bearer realm="{url}/token"'}
        server.answers["/v2/app/tags/list"] = 401, challenge
        plain = {"repositoryOpts": {"plainHttp": True}}
        for chart, spec in (
            ("app", {"repositoryOpts": {"repo": url}}),
            (f"{url}/app.tgz", {}),
            (f"{server.url}/moved.tgz", {}),
            ("listed", at(server)),
            (f"oci://{denied.named}/app", {}),
            (registry, plain),
        ):
            with refused("spec.chart"):
                await resolve(chart, **spec)


async def test_helm_fetches_dependencies_only_from_allowed_addresses(denied, tmp_path):
    resolve = Resolver(tmp_path)

    async def depending_on(repository, name="lib"):
        dependency = {"name": name, "version": "1.0.0", "repository": repository}
        files = chart_files(under="app", dependencies=[dependency])
        return await resolve(source=files, dependencyUpdate=True)

    with chart_repository() as server:
        server.publish(chart_files("lib"))
        server.publish(chart_files("moved"), urls=["moved"])
        server.answers["/moved"] = 302, {"Location": f"http://{denied.named}/moved.tgz"}
        allowed = server.url.replace("127.0.0.1", "allowed.test")
        assert "app/charts/lib/Chart.yaml" in await contents(await depending_on(allowed))
        for arguments in (
            [f"https://{denied.named}"],
            [f"oci://{denied.named}"],
            [allowed, "moved"],
        ):
            with refused("spec.dependencyUpdate"):
                await depending_on(*arguments)


async def test_artifacts_and_github_apps_are_refused(denied, tmp_path):
    store = ArtifactStore(DiskCache(tmp_path), {}, retries=0)
    async with serving() as origin:
        url = f"{origin.url}/?to=http://{denied.named}/a.tar.gz"
        artifact = {"url": url, "digest": f"sha256:{'0' * 64}", "revision": "1"}
        source = {"status": {"artifact": artifact}}
        with refused("status.artifact.url"):
            await store.snapshot(artifact_of(KEY, source, require_ready=True))
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    with refused("spec.projectRepo"):
        await GitHubApps(Clock()).token(AppInstallation(f"http://{denied.named}", "7", "42", pem))


async def test_a_kubeconfig_is_refused_for_the_operator_and_its_children(denied, world, plane):
    def connect(**cluster):
        return Caller(world, "", provider={"kubeconfig": kubeconfig(plane, **cluster)}).connect()

    await world.start(trust_authors=False)
    with refused("kubeconfig's server"):
        await connect(server=f"https://{denied.named}")
    with refused("proxy-url"):
        await connect(**{"proxy-url": f"http://{denied.named}"})

    async def child(target, path):
        async with target.kubeconfig_file(world.dir) as file:
            argv = [await Toolbox().path("kubectl"), f"--kubeconfig={file}", "get", "--raw", path]
            return await process.run(argv, env={"HOME": str(world.dir)}, timeout=60)

    target = await connect()
    assert (await child(target, "/readyz")).stdout == b"ok"
    async with serving() as origin:
        target.client.connection = replace(target.client.connection, server=origin.url)
        assert (await child(target, f"/?to=http://{denied.numeric}")).code
        assert origin.requests


async def test_helm_reads_an_authors_cluster_and_resolves_no_name(denied, world, plane):
    data = {
        "uid": '{{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid }}',
        "address": '{{ getHostByName "localhost" }}',
    }
    template = yaml.safe_dump(config_map("seen", **data), width=200)
    # Only this process resolves the name, so Helm can get there only through the guard.
    server = world.client.connection.server.replace("127.0.0.1", "allowed.test")
    member = kubeconfig(plane, server=server, **{"tls-server-name": "localhost"})
    with chart_repository() as charts:
        spec = {
            "chart": charts.publish(chart_files(templates={"seen.yaml": template})),
            "provider": {"kubeconfig": member, "namespace": world.namespace},
        }
        await world.apply(manifest("ChartRelease", "app", "sealane.dev/v1", spec=spec))
        await world.start(trust_authors=False)
        await world.ready("chartrelease/app")
    uid = (await world.client.get(NAMESPACES, "", "kube-system"))["metadata"]["uid"]
    seen = await world.client.get(CONFIG_MAPS, world.namespace, "seen")
    assert seen["data"] == {"uid": uid, "address": ""}


async def test_a_stack_names_its_own_field(denied, world, stacks):
    await world.apply(stacks.stack(projectRepo=f"https://{denied.numeric}/app"))
    await world.start(trust_authors=False)
    await world.in_state("stack/app", "Failed", "spec.projectRepo: cannot read")


async def test_only_trust_authors_lifts_the_guard(denied, world, plane):
    await world.apply(git_source(f"http://{denied.numeric}/app"))
    await world.start(trust_authors=False)
    await world.in_state("gitsource/source", "Failed", "--trust-authors")
    assert not denied.connections
    await world.restart(trust_authors=True)
    await world.in_state("gitsource/source", "Failed", "cannot reach")
    await world.delete("gitsource/source")
    member = {"kubeconfig": kubeconfig(plane, server=f"https://{denied.numeric}")}
    chart = Resolver(world.dir, trust_authors=True)(f"http://{denied.numeric}/a.tgz")
    for attempt in (chart, Caller(world, "", provider=member).connect()):
        denied.connections.clear()
        with pytest.raises(SealaneError, match="cannot reach"):
            await attempt
        assert denied.connections
    await world.stop()
    denied.connections.clear()
