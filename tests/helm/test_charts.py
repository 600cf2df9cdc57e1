"""Where charts come from. Servers and Helm are real; the Secrets are held in memory."""

import asyncio
import base64
import hashlib
import json
import ssl
import subprocess
import tarfile

import pytest

from sealane.base.errors import TerminalError, TransientError
from sealane.base.files import remove
from sealane.kinds.helm.charts import repository as indexes
from sealane.kinds.helm.charts.packaging import ChartTools
from sealane.kinds.helm.charts.remote import OUTAGE_SECONDS
from sealane.kube import yaml
from sealane.sources.snapshot import snapshot_of, write_file
from sealane.tools.toolbox import Toolbox
from tests.support.chart_resolver import Resolver, at, contents, helm, unavailable
from tests.support.chart_servers import (
    REGISTRY_LOGIN,
    basic,
    chart_repository,
    oci_registry,
    tls_under_an_intermediate,
)
from tests.support.charts import Signer, chart_files, package
from tests.support.git_servers import _certificate

pytestmark = pytest.mark.server

ALICE, BOB = ("alice", "alices-password"), ("bob", "bobs-password")
SIGNED = {"verify": True, "keyringFrom": {"name": "keys", "key": "pub"}}


def needing(*dependencies, name="app", under="app"):
    listed = [{"name": n, "version": "1.x", "repository": url} for n, url in dependencies]
    return chart_files(name, under=under, dependencies=listed)


@pytest.fixture
def resolve(tmp_path):
    return Resolver(tmp_path)


@pytest.fixture
def trusting(tmp_path):
    return Resolver(tmp_path, trust_authors=True)


@pytest.fixture(scope="module")
def helm_program():
    return asyncio.run(Toolbox().path("helm"))


@pytest.fixture
def charts():
    with chart_repository() as repository:
        for version in ("1.0.0", "1.2.0", "1.10.0", "2.0.0-rc.1"):
            repository.publish(chart_files("app", version))
        yield repository


@pytest.fixture
def elsewhere():
    with chart_repository() as repository:
        yield repository


@pytest.fixture(scope="module")
def signed(helm_program, tmp_path_factory):
    signer = Signer()
    return signer.keyring, signer.sign(helm_program, tmp_path_factory.mktemp("sign"), chart_files())


@pytest.fixture(scope="module")
def registry(helm_program, signed, tmp_path_factory):
    with oci_registry(tmp_path_factory.mktemp("registry")) as registry:
        registry.first = registry.push(helm_program, chart_files(), **signed[1])
        registry.push(helm_program, chart_files("app", "1.1.0+build.5"))
        yield registry


@pytest.mark.parametrize(
    ("spec", "version"),
    [
        ({}, "1.10.0"),
        ({"devel": True}, "2.0.0-rc.1"),
        ({"devel": True, "version": "1.x"}, "1.10.0"),
        ({"version": "~1.2"}, "1.2.0"),
        ({"version": "v1.0.0"}, "1.0.0"),
        ({"version": "2.0.0-rc.1"}, "2.0.0-rc.1"),
    ],
)
async def test_picks_the_version_that_helm_would(resolve, charts, spec, version):
    chart = await resolve(**at(charts), **spec, source=chart_files("local", under="app"))
    assert (chart.name, chart.version, chart.in_source) == ("app", version, False)
    async with chart.open() as path:
        assert path.read_bytes() == charts.files[f"/app-{version}.tgz"]


async def test_a_range_is_looked_up_each_interval_and_on_request(resolve, charts):
    spec = at(charts) | {"version": "1.x", "interval": "5m"}
    await resolve(**spec)
    assert 290 < resolve.reader.requeue_delay <= 300
    charts.publish(chart_files("app", "1.11.0"))
    charts.requests.clear()
    assert ((await resolve(**spec)).version, charts.requests) == ("1.10.0", [])
    await resolve.clock.skip(300)
    assert (await resolve(**spec)).version == "1.11.0"
    charts.publish(chart_files("app", "1.12.0"))
    assert (await resolve(**spec, bypass_cache=True)).version == "1.12.0"
    charts.requests.clear()
    await resolve(**spec, bypass_cache=True)
    assert (charts.requests, resolve.helm_calls) == (["GET /index.yaml"], 0)


async def test_an_exact_version_is_not_looked_up_again(resolve, charts):
    first = await resolve(**at(charts), version="1.0.0")
    charts.requests.clear()
    await resolve.clock.skip(86400)
    assert await resolve(**at(charts), version="1.0.0", bypass_cache=True) == first
    assert (charts.requests, resolve.reader.requeue_delay) == ([], None)
    charts.publish(chart_files("app", "3.0.0"))
    assert (await resolve(**at(charts), version="3.0.0")).version == "3.0.0"


async def test_a_resolved_range_outlasts_a_short_outage_but_not_a_long_one(resolve, charts):
    first = await resolve(**at(charts))
    charts.down = True
    await resolve.clock.skip(600)
    assert await resolve(**at(charts)) == first
    assert resolve.reader.requeue_delay <= 60
    await resolve.clock.skip(OUTAGE_SECONDS + 1)
    with unavailable("answered 503"):
        await resolve(**at(charts))
    charts.down = False
    assert await resolve(**at(charts)) == first


async def test_one_index_and_one_download_serve_everyone(resolve, charts):
    versions = ["1.10.0", "1.x", "^1.2", ""] * 10
    found = await asyncio.gather(*(resolve(**at(charts), version=each) for each in versions))
    assert len(set(found)) == 1
    assert [r for r in charts.requests if "GET" in r] == ["GET /index.yaml", "GET /app-1.10.0.tgz"]


async def test_a_cached_chart_serves_only_credentials_that_can_read_it(resolve, charts, elsewhere):
    charts.logins = [ALICE, BOB]
    resolve.secrets["login"] = {"username": BOB[0], "password": BOB[1] + "\n"}
    chart = await resolve(**at(charts, ALICE))
    assert await resolve(**at(charts, secretRef={"name": "login"})) == chart
    assert charts.requests.count("GET /app-1.10.0.tgz") == 1
    with unavailable("repositoryOpts: .* answered 401; set secretRef"):
        await resolve(**at(charts))
    with unavailable("answered 401; check the credentials") as caught:
        await resolve(**at(charts, ("alice", "mistyped")))
    assert "mistyped" not in caught.value.message
    elsewhere.publish(chart_files(), digest=chart.digest)
    own = await resolve(**at(elsewhere))
    assert (own.version, own.digest == chart.digest) == ("1.0.0", False)
    with unavailable("spec.digest: .* has the digest"):
        await resolve(**at(elsewhere), digest=chart.digest)
    elsewhere.publish(chart_files(), digest=chart.digest, urls=[f"{charts.url}/app-1.10.0.tgz"])
    with unavailable("answered 401"):
        await resolve(**at(elsewhere), bypass_cache=True)


async def test_credentials_follow_no_redirect_or_url_to_another_server(resolve, charts, elsewhere):
    charts.logins = [ALICE]
    charts.answers["/app-1.0.0.tgz"] = 302, {"Location": elsewhere.publish(chart_files())}
    charts.publish(third := chart_files("app", "3.0.0"), urls=[elsewhere.publish(third)])
    for version in ("1.0.0", "3.0.0"):
        assert (await resolve(**at(charts, ALICE), version=version)).version == version
    assert (len(elsewhere.requests), elsewhere.authorizations) == (2, set())


async def test_an_archive_url_may_hold_its_credentials_which_no_message_shows(resolve, charts):
    charts.logins = [ALICE]
    base = charts.url.replace("://", f"://{':'.join(ALICE)}@")
    assert (await resolve(f"{base}/app-1.2.0.tgz")).version == "1.2.0"
    with unavailable("answered 404") as caught:
        await resolve(f"{base}/gone.tgz?signature=hush")
    assert not any(secret in caught.value.message for secret in (ALICE[1], "hush"))
    with pytest.raises(TerminalError, match=r"is app 1\.2\.0, not 2\.x"):
        await resolve(f"{base}/app-1.2.0.tgz", version="2.x")


async def test_a_wiped_cache_is_filled_again_even_if_the_chart_was_replaced(resolve, charts):
    spec = at(charts) | {"version": "1.0.0"}
    chart = await resolve(**spec)
    remove(resolve.root)
    assert "app/Chart.yaml" in await contents(chart)
    remove(resolve.root)
    charts.publish(chart_files(templates={"new.yaml": ""}))
    with unavailable("has the digest"):
        await contents(chart)
    assert "app/templates/new.yaml" in await contents(await resolve(**spec))


async def test_what_is_wrong_with_a_repository_is_named(resolve, charts, monkeypatch):
    with unavailable(r"spec.chart: .* has no chart apq; it has app$"):
        await resolve("apq", **at(charts))
    with unavailable(r"spec.version: app has no version 9.x; it has 2.0.0-rc.1, 1.10.0, 1.2.0"):
        await resolve(**at(charts), version="9.x")
    charts.publish(chart_files("early", "0.1.0-a"))
    with unavailable("only pre-releases; set spec.devel"):
        await resolve("early", **at(charts))
    charts.publish(chart_files("junk"), archive=b"<html>")
    with unavailable("not a gzipped tar"):
        await resolve("junk", **at(charts))
    charts.publish(chart_files("disk"), urls=[(resolve.root / "chart.tgz").as_uri()])
    with unavailable("a URL that is not HTTP"):
        await resolve("disk", **at(charts))
    with unavailable("index.yaml does not exist"):
        await resolve(repositoryOpts={"repo": f"{charts.url}/typo/"})
    for text in (b"", b"<html>", b"entries: [", b"{}", b"\xff", b"entries: " + b"[" * 5000):
        charts.files["/index.yaml"] = text
        with unavailable("is not an index"):
            await resolve(**at(charts), bypass_cache=True)
    monkeypatch.setattr(indexes, "MAX_INDEX_BYTES", 100)
    with unavailable("larger than 100 bytes"):
        await resolve(**at(charts), bypass_cache=True)


def test_an_index_may_be_json_or_use_aliases_and_broken_entries_are_skipped():
    entries = [{"version": "1.10", "urls": ["a.tgz"], "digest": None}, {"version": "2"}, None]
    text = b"u: &u [a.tgz]\nentries:\n  b: ~\n  a: [{version: 1.10, urls: *u}, {urls: []}, 3]"
    for body in (json.dumps({"entries": {"a": entries, "b": None}}).encode(), text):
        assert indexes.parse_index(body) == {"a": {"1.10": ("a.tgz", "")}}


async def test_tls_takes_its_authority_and_client_certificate_from_a_secret(resolve, tmp_path):
    server, client = _certificate("127.0.0.1"), _certificate("127.0.0.1")
    (tmp_path / "pem").write_text("".join(server))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=client[0])
    tls.load_cert_chain(tmp_path / "pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    with chart_repository(tls=tls) as charts:
        charts.publish(chart_files())
        with unavailable("give its CA as ca.crt"):
            await resolve(**at(charts))
        spec = at(charts, secretRef={"name": "tls"})
        resolve.secrets["tls"] = {"ca.crt": "nonsense"}
        with pytest.raises(TerminalError, match="unusable"):
            await resolve(**spec)
        resolve.secrets["tls"] = {"ca.crt": server[0], "tls.crt": client[0], "tls.key": client[1]}
        assert (await resolve(**spec)).version == "1.0.0"


async def test_an_intermediate_authority_is_trusted_as_helm_trusts_it(resolve, tmp_path):
    tls, intermediate = tls_under_an_intermediate(tmp_path)
    with chart_repository(tls=tls) as charts:
        charts.publish(chart_files())
        assert await helm(
            tmp_path, "show", "chart", "app", "--repo", charts.url, "--ca-file", intermediate
        )
        resolve.secrets["tls"] = {"ca.crt": intermediate.read_text()}
        assert (await resolve(**at(charts, secretRef={"name": "tls"}))).version == "1.0.0"


@pytest.mark.parametrize(
    ("spec", "saying"),
    [
        ({}, "spec.chart: say where 'app' is"),
        ({"chart": "stable/app"}, "say where"),
        ({"chart": "ftp://127.0.0.1/app.tgz"}, "spec.chart: give an https://"),
        ({"chart": "oci://127.0.0.1"}, "write it like oci://"),
        ({"chart": "oci://127.0.0.1/app", "version": "new"}, "spec.version: 'new' is not a"),
        ({"chart": "oci://127.0.0.1/app", "verify": True}, "spec.verify: needs public keys"),
        ({"chart": "oci://127.0.0.1/app", "verify": True, "keyring": "k"}, "--trust-authors"),
        ({"chart": "file:///charts/app.tgz"}, "--trust-authors"),
        ({"repositoryOpts": {"repo": "file:///charts"}}, "--trust-authors"),
        *(
            ({"repositoryOpts": {f: "f"}}, f"{f}.*--trust")
            for f in ("caFile", "certFile", "keyFile")
        ),
        ({"chart": "../app", "source": chart_files()}, "leaves the source"),
        ({"source": chart_files(under="charts/app")}, "no chart at app; it has charts/app"),
        ({"source": {"app/Chart.yaml": "name: app"}}, "Chart.yaml has no version"),
        ({"source": chart_files(under="app"), "version": "2.0.0"}, "is app 1.0.0, not 2.0.0"),
    ],
)
async def test_a_bad_spec_is_refused_with_its_fix(resolve, spec, saying):
    with pytest.raises(TerminalError, match=saying):
        await resolve(**spec)


async def test_trusted_authors_may_use_helms_own_files_and_the_disk(trusting, charts, tmp_path):
    charts.logins = [ALICE]
    entry = {"name": "ours", "url": charts.url, "username": ALICE[0], "password": ALICE[1]}
    (config := tmp_path / "repositories.yaml").write_text(yaml.dump({"repositories": [entry]}))
    settings = {"repositoryConfigPath": str(config), "repositoryCache": str(tmp_path)}
    chart = await trusting("ours/app", settings=settings)
    assert "repositoryCache has no effect" in chart.notices[0]
    assert await trusting(repositoryOpts={"repo": "ours"}, settings=settings) == chart
    with unavailable("no repository theirs; it has ours"):
        await trusting("theirs/app", settings=settings)
    source = needing(("app", "@ours"), name="top")
    built = await trusting(source=source, dependencyUpdate=True, settings=settings)
    assert "top/charts/app/Chart.yaml" in await contents(built)
    for path, data in charts.files.items():
        write_file(tmp_path / f"disk{path}", data)
    disk = (tmp_path / "disk").as_uri()
    assert (await trusting(repositoryOpts={"repo": disk})).digest == chart.digest
    assert (await trusting(f"{disk}/app-1.2.0.tgz")).version == "1.2.0"


@pytest.mark.packages
async def test_a_registry_gives_charts_by_range_version_tag_and_digest(resolve, registry):
    spec = at(registry, REGISTRY_LOGIN, plainHttp=True)
    newest = await resolve(**spec)
    assert newest.version == "1.1.0+build.5"
    assert "app/Chart.yaml" in await contents(newest)
    assert await resolve(**spec, version="1.1.0+build.5") == newest
    assert await resolve(f"{registry.url}/app", **spec, version="1.1.0") == newest
    for pin in (":1.0.0", f"@{registry.first}"):
        assert (await resolve(f"{registry.url}/app{pin}", **spec)).version == "1.0.0"
    with unavailable(r"no version 9.0.0; it has 1.1.0\+build.5, 1.0.0"):
        await resolve(**spec, version="9.0.0")
    with unavailable("there is no oci://.*/charts/other"):
        await resolve("other", **spec)
    with unavailable("answered 401; check the credentials"):
        await resolve(**at(registry, ("reader", "mistyped"), plainHttp=True))
    with unavailable("set spec.repositoryOpts.plainHttp"):
        await resolve(**at(registry, REGISTRY_LOGIN))


@pytest.mark.packages
async def test_helms_file_of_registry_logins_serves_charts_and_dependencies(trusting, registry):
    settings = {"registryConfigPath": str(registry.logins)}
    spec = {"settings": settings, "repositoryOpts": {"plainHttp": True}}
    assert (await trusting(f"{registry.url}/app:1.0.0", **spec)).version == "1.0.0"
    source = needing(("app", registry.url), name="top")
    built = await trusting(source=source, dependencyUpdate=True, **spec)
    assert "top/charts/app/Chart.yaml" in await contents(built)


async def test_a_registry_may_want_a_token_list_its_tags_in_pages_and_hold_an_index(
    resolve, charts
):
    digest = (await resolve(**at(charts))).digest
    layer = {"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": digest}
    bodies = (json.dumps({"layers": layers}).encode() for layers in ([], [layer]))
    members = {f"sha256:{hashlib.sha256(body).hexdigest()}": body for body in bodies}
    indexed = [{"digest": name} for name in members]
    answers = {
        "/v2/app/tags/list": ({"Link": '</v2/app/more>; rel="next"'}, b'{"tags": ["1.0.0"]}'),
        "/v2/app/more": ({}, b'{"tags": ["1.10.0", "latest"]}'),
        "/v2/app/manifests/1.10.0": ({}, json.dumps({"layers": [layer]}).encode()),
        f"/v2/app/manifests/{digest}": ({}, b"{}"),
        "/v2/app/manifests/indexed": ({}, json.dumps({"manifests": indexed}).encode()),
        **{f"/v2/app/manifests/{name}": ({}, body) for name, body in members.items()},
        f"/v2/app/blobs/{digest}": ({}, charts.files["/app-1.10.0.tgz"]),
    }

    def answer(path, authorization):
        if (path, authorization) == ("/token", basic(ALICE)):
            return 200, {}, b'{"token": "granted"}'
        if authorization == "Bearer granted":
            return 200, *answers[path]
        return 401, {"WWW-Authenticate": f'Bearer realm="{charts.url}/token",service="s"'}, b""

    charts.answer, url = answer, f"{charts.url.replace('http', 'oci')}/app"
    assert (await resolve(url, **at(charts, ALICE, plainHttp=True))).digest == digest
    assert charts.requests.count("GET /token") == 1
    assert (await resolve(f"{url}:indexed", **at(charts, ALICE, plainHttp=True))).digest == digest
    with unavailable("token answered 401"):
        await resolve(url, **at(charts, BOB, plainHttp=True))
    with unavailable("the manifest of .* has the digest"):
        await resolve(f"{url}@{digest}", **at(charts, ALICE, plainHttp=True))


@pytest.mark.packages
async def test_a_signature_is_checked_once_wherever_the_chart_is(
    tmp_path, charts, registry, signed
):
    keyring, made = signed
    charts.publish(chart_files(), **made)
    text = base64.encodebytes(keyring)
    armored = b"-----BEGIN PGP PUBLIC KEY BLOCK-----\nComment: x\n\n%b=AAAA\n-----END PGP" % text
    source = {"source": {"app": made["archive"], "app.prov": made["signature"]}}
    for keys, spec in (
        (keyring, at(charts)),
        (armored, at(registry, REGISTRY_LOGIN, plainHttp=True)),
        (keyring, source),
    ):
        resolve = Resolver(tmp_path)
        resolve.keyring(keys)
        for _ in range(2):
            assert (await resolve(**spec, **SIGNED, version="1.0.0")).version == "1.0.0"
        assert resolve.helm_calls == 1


async def test_a_missing_foreign_or_outdated_signature_fails(resolve, charts, signed):
    keyring, made = signed
    resolve.keyring(keyring)
    with unavailable("spec.verify: app 1.0.0 has no .prov"):
        await resolve(**at(charts), **SIGNED, version="1.0.0")
    edited = {"app": package(chart_files(values={"a": 1})), "app.prov": made["signature"]}
    with unavailable("fails its signature check: sha256 sum does not match"):
        await resolve(source=edited, **SIGNED)
    with pytest.raises(TerminalError, match="a directory has no signature"):
        await resolve(source=chart_files(under="app"), **SIGNED)
    charts.publish(chart_files(), **made)
    assert (await resolve(**at(charts), **SIGNED, version="1.0.0")).version == "1.0.0"
    resolve.keyring(Signer().keyring)
    with unavailable("fails its signature check: .*unknown entity"):
        await resolve(f"{charts.url}/app-1.0.0.tgz", **SIGNED)


async def test_a_source_charts_digest_covers_it_and_its_local_dependencies_only(resolve):
    files = needing(("lib", "file://../lib")) | chart_files("lib", under="lib")
    chart = await resolve(source=files)
    assert (chart.name, chart.version, chart.in_source) == ("app", "1.0.0", True)
    assert await resolve("./app/", source=files | {"README.md": "new"}) == chart
    for path in ("app/values.yaml", "lib/values.yaml"):
        assert (await resolve(source=files | {path: "a: 1"})).digest != chart.digest
    assert (await resolve(".", source=chart_files("root"))).name == "root"
    assert resolve.helm_calls == 0


async def test_a_directory_is_packed_once_and_never_from_a_half_wiped_copy(resolve, monkeypatch):
    files = chart_files(under="app") | {"app/.helmignore": "notes.txt", "app/notes.txt": ""}
    chart, package = await resolve(source=files), ChartTools.package

    async def wiped(tools, scratch, directory, at):
        (directory / "templates/config.yaml").unlink()
        return await package(tools, scratch, directory, at)

    with monkeypatch.context() as patch, pytest.raises(TransientError, match="source cache"):
        patch.setattr(ChartTools, "package", wiped)
        await contents(chart)
    for _ in range(2):
        names = await contents(chart)
        assert "app/templates/config.yaml" in names and "app/notes.txt" not in names
    assert resolve.helm_calls == 2


async def test_a_half_wiped_copy_is_noticed_in_a_folder_named_charts(resolve, charts, monkeypatch):
    files, package = (
        needing(("app", charts.url), name="top", under="charts/top"),
        ChartTools.package,
    )

    async def wiped(tools, scratch, directory, at):
        (directory / "templates/config.yaml").unlink()
        return await package(tools, scratch, directory, at)

    with monkeypatch.context() as patch, pytest.raises(TransientError, match="source cache"):
        patch.setattr(ChartTools, "package", wiped)
        await resolve("charts/top", source=files, dependencyUpdate=True)
    files["charts/top/charts/outdated-1.0.0.tgz"] = charts.files["/app-1.0.0.tgz"]
    files |= chart_files("local", under="charts/top/charts/local")
    names = await contents(await resolve("charts/top", source=files, dependencyUpdate=True))
    assert {"top/templates/config.yaml", "top/charts/app/Chart.yaml"} <= set(names)


async def test_a_download_never_replaces_a_directory_of_the_same_digest(resolve, charts):
    files = {path: text.encode() for path, text in chart_files(under="app").items()}
    source = snapshot_of(resolve.cache, files)
    chart = await resolve(source=source)
    listing = "app\0" + "".join(f"{path}\0{id}\0" for path, id in sorted(source.files.items()))
    charts.files["/listing.tgz"] = listing.encode()
    assert chart.digest == f"sha256:{hashlib.sha256(listing.encode()).hexdigest()}"
    with unavailable("is not a chart"):
        await resolve(f"{charts.url}/listing.tgz")
    assert "app/Chart.yaml" in await contents(chart)


@pytest.mark.parametrize("vendored", [True, False])
async def test_two_versions_of_one_subchart_both_keep_their_objects(
    resolve, charts, helm_program, tmp_path, vendored
):
    versions = {"old": "1.0.0", "new": "1.2.0"}
    listed = [
        {"name": "app", "alias": alias, "version": version, "repository": charts.url}
        for alias, version in versions.items()
    ]
    files = chart_files("top", under="top", dependencies=listed)
    for version in versions.values() if vendored else ():
        files[f"top/charts/app-{version}.tgz"] = charts.files[f"/app-{version}.tgz"]
    async with (await resolve("top", source=files, dependencyUpdate=True)).open() as path:
        command, env = [helm_program, "template", path], {"HOME": str(tmp_path)}
        manifest = await asyncio.to_thread(subprocess.check_output, command, env=env, text=True)
    assert "chart: old-1.0.0" in manifest and "chart: new-1.2.0" in manifest


async def test_links_in_a_source_chart_count_by_what_they_lead_to(resolve):
    files, links = chart_files(under="app"), {"app/files": "../shared", "current": "app"}
    one, two = [
        await resolve("current", source=resolve.linked(files | {"shared/a": text}, links))
        for text in "12"
    ]
    assert one.digest != two.digest
    for target, saying in (("..", "loops"), ("../../outside", "leaves the source")):
        with pytest.raises(TerminalError, match=saying):
            await resolve(source=resolve.linked(files, {"app/link": target}))


async def test_dependencies_are_fetched_once_into_a_private_copy(resolve, charts):
    files = needing(("lib", "file://../lib"), name="top", under="top")
    files |= needing(("app", charts.url), name="lib", under="lib")
    chart = await resolve("top", source=files, dependencyUpdate=True)
    assert "top/charts/lib/charts/app/Chart.yaml" in await contents(chart)
    calls = resolve.helm_calls
    charts.requests.clear()
    again = await resolve("top", source=files | {"README.md": ""}, dependencyUpdate=True)
    assert await contents(again) == await contents(chart)
    assert (resolve.helm_calls, charts.requests) == (calls, [])
    with unavailable("spec.chart: .*missing in charts/ directory: lib"):
        await contents(await resolve("top", source=files))
    with unavailable("spec.dependencyUpdate: .*gone"):
        await resolve(source=needing(("gone", charts.url)), dependencyUpdate=True)


async def test_a_lock_file_decides_the_versions_of_dependencies(resolve, charts):
    files = needing(("app", charts.url), name="top")
    async with (await resolve(source=files, dependencyUpdate=True)).open() as path:
        with tarfile.open(path) as tar:
            files["app/Chart.lock"] = tar.extractfile("top/Chart.lock").read()
    charts.publish(chart_files("app", "1.11.0"))
    charts.requests.clear()
    await resolve(source=files, dependencyUpdate=True)
    assert [r for r in charts.requests if ".tgz" in r] == ["GET /app-1.10.0.tgz"]


async def test_vendored_dependencies_need_no_helm(resolve):
    files = needing(("lib", "file://../gone"))
    files["app/charts/lib-1.0.0.tgz"] = package(chart_files("lib"))
    await resolve(source=files, dependencyUpdate=True)
    assert resolve.helm_calls == 0


@pytest.mark.parametrize(
    "files",
    [
        needing(("lib", "file:///lib")),
        needing(("lib", "file://../../lib")),
        needing(("../../../lib", "")),
        needing(("lib", "")) | {"app/Chart.lock": "Dependencies: [{Repository: 'file:///lib'}]"},
    ],
)
async def test_dependencies_stay_inside_the_source(resolve, files):
    with pytest.raises(TerminalError, match=r"spec\.dependencyUpdate: .* is not a chart"):
        await resolve(source=files | chart_files("lib", under="lib"), dependencyUpdate=True)
    assert resolve.helm_calls == 0


@pytest.mark.packages
async def test_the_operator_follows_a_range_and_survives_an_outage(world, charts, registry):
    def release(name, server, **more):
        opts = at(server, secretRef={"name": "login"}, **more)
        head = {"apiVersion": "sealane.dev/v1", "kind": "ChartRelease", "metadata": {"name": name}}
        return head | {"spec": {"chart": "app", "version": "1.x", "skipAwait": True, **opts}}

    async def deployed(name):
        return (await world.get(f"configmap/{name}"))["data"]["chart"]

    charts.logins = [REGISTRY_LOGIN]
    await world.start()
    await world.secret("login", username=REGISTRY_LOGIN[0], password=REGISTRY_LOGIN[1])
    await world.apply(release("web", charts), release("oci", registry, plainHttp=True))
    await world.ready("chartrelease/web")
    await world.ready("chartrelease/oci")
    assert [await deployed("web"), await deployed("oci")] == ["app-1.10.0", "app-1.1.0+build.5"]
    charts.down, before = True, await world.get("chartrelease/web")
    charts.requests.clear()
    await world.skip(601)
    assert charts.requests == ["GET /index.yaml"]
    assert await world.get("chartrelease/web") == before
    charts.publish(chart_files("app", "1.11.0"))
    charts.down = False
    await world.skip(61)
    await world.wait("chartrelease/web", lambda obj: obj["status"]["version"] == "1.11.0")
    assert await deployed("web") == "app-1.11.0"
