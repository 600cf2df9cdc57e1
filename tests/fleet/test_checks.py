"""A stage's checks, against a real Prometheus, a real API server and web servers on loopback."""

import asyncio
import ipaddress
import ssl
from types import SimpleNamespace

import pytest
from aiohttp import web

from sealane.api.gates import Check
from sealane.base import addresses
from sealane.base.errors import Deferred
from sealane.base.key import Key
from sealane.fleet.checks import client
from sealane.fleet.checks.checker import Checker
from sealane.runtime.reader import Reader
from tests.support.api_proxy import serving
from tests.support.chart_servers import basic, chart_repository
from tests.support.endpoints import free_addresses
from tests.support.git_servers import _certificate
from tests.support.manifests import manifest
from tests.support.prometheus import running_prometheus


class Asker:
    """The Secrets are held in memory."""

    def __init__(self, *, trust_authors=False):
        self.checker, self.secrets = Checker(None, trust_authors=trust_authors), {}

    async def read(self, _, key):
        return self.secrets.get(key.name)

    async def __call__(self, **fields):
        hub = SimpleNamespace(secret_cache=self, tracker=SimpleNamespace(track=lambda *_: None))
        reader = Reader(hub, Key("RolloutSequence", "default", "main"))
        return await self.checker.run(reader, Check.model_validate({"name": "c", **fields}), "eu")


@pytest.fixture(scope="module", autouse=True)
def prometheus():
    """Started before all else, since its first scrape is some seconds away."""
    with running_prometheus() as prometheus:
        yield prometheus


@pytest.fixture
async def ask():
    asker = Asker()
    yield asker
    await asker.checker.client.close()


@pytest.fixture
async def site():
    site = SimpleNamespace(requests=[])

    async def handle(request):
        site.requests.append(request)
        if request.path == "/slow":
            await asyncio.Event().wait()
        if request.path == "/huge":
            return web.Response(body=bytes(client.MAX_BODY_BYTES + 10) + b"ok")
        status = int(request.query.get("status", 200))
        headers = {"Location": "/", "Set-Cookie": "session=1"}
        return web.Response(status=status, text="ok private-words", headers=headers)

    async with serving(handle) as site.url:
        yield site


@pytest.mark.parametrize(
    ("path", "fields", "passed", "saying"),
    [
        ("/", {}, True, "answered 200"),
        ("/?status=503", {}, False, "answered 503, not 200 to 299"),
        ("/?status=418", {"expectedStatus": [418]}, True, "answered 418"),
        ("/", {"expectedStatus": [204]}, False, "not 204"),
        ("/?status=302", {}, False, "answered 302"),
        ("/", {"bodyContains": "ok"}, True, "answered 200"),
        ("/", {"bodyContains": "healthy"}, False, "bodyContains"),
        ("/huge", {"bodyContains": "ok"}, None, "more than the 4 MiB"),
    ],
)
async def test_a_web_server_is_judged_by_status_and_text(ask, site, path, fields, passed, saying):
    answer = await ask(http={"url": site.url + path, **fields})
    assert (answer.passed, len(site.requests)) == (passed, 1)
    assert saying in answer.message
    assert "private" not in answer.message


async def test_silence_is_no_data(ask, site):
    answer = await ask(timeout="50ms", http={"url": f"{site.url}/slow"})
    assert (answer.passed, answer.message) == (None, "no answer within 50ms")
    answer = await ask(http={"url": f"http://me:hunter2@{free_addresses(1)[0]}/up?key=hunter2"})
    assert answer.passed is None
    assert answer.message.endswith("/up does not accept connections")
    assert "hunter2" not in answer.message


@pytest.mark.parametrize("url", ["file:///absent", "web:8080", "http://", "http://[", "http://a:b"])
async def test_only_web_addresses_are_asked(ask, url):
    answer = await ask(http={"url": url})
    assert (answer.passed, answer.message) == (None, "http.url: give an http:// or https:// URL")


async def test_credentials_go_with_their_own_check_only(ask, site):
    url = site.url.replace("127.0.0.1", "localhost")
    ask.secrets = {"token": {"token": "t0ken\n"}, "pair": {"username": "me", "password": "pw"}}
    for name in ask.secrets:
        await ask(http={"url": url.replace("//", "//other:login@"), "secretRef": {"name": name}})
    await ask(http={"url": url})
    sent = [request.headers.get("Authorization") for request in site.requests]
    assert sent == ["Bearer t0ken", basic(("me", "pw")), None]
    assert not any("Cookie" in request.headers for request in site.requests)


async def test_an_unusable_secret_is_no_data_and_sends_nothing(ask, site):
    ask.secrets = {"other": {"key": "x"}, "lines": {"token": "a\nb"}, "ca": {"ca.crt": "junk"}}
    cures = {"absent": "create it", "other": "needs token", "lines": "one line", "ca": "in PEM"}
    for name, cure in cures.items():
        answer = await ask(http={"url": site.url, "secretRef": {"name": name}})
        assert answer.passed is None
        assert cure in answer.message
    assert not site.requests


async def test_a_private_ca_is_trusted_only_by_the_check_that_names_it(ask, tmp_path):
    certificate, key = _certificate("127.0.0.1")
    (tmp_path / "pair.pem").write_text(certificate + key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "pair.pem")
    ask.secrets["ca"] = {"ca.crt": certificate}
    with chart_repository(tls=tls) as server:
        http = {"url": f"{server.url}/index.yaml"}
        assert (await ask(http=http | {"secretRef": {"name": "ca"}})).passed
        answer = await ask(http=http)
    assert answer.passed is None
    assert "not trusted" in answer.message


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_guard_holds_after_dns_unless_authors_are_trusted(ask, site, monkeypatch, host):
    loopback = [ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1")]
    monkeypatch.setattr(addresses, "DENIED_NETWORKS", loopback)
    http = {"url": site.url.replace("127.0.0.1", host)}
    answer = await ask(http=http)
    assert (answer.passed, site.requests) == (None, [])
    assert "--trust-authors" in answer.message
    trusting = Asker(trust_authors=True)
    assert (await trusting(http=http)).passed
    await trusting.checker.client.close()


async def test_a_cluster_that_is_still_being_contacted_gives_no_data(world, monkeypatch):
    async def put_off(*arguments):
        raise Deferred

    await world.apply(manifest("Cluster", "eu", "sealane.dev/v1", spec={}))
    await world.start()
    await world.ready("cluster/eu")
    monkeypatch.setattr(world.operator.connector, "connect", put_off)
    checker = Checker(world.operator.connector, trust_authors=True)
    reader = Reader(world.operator.mgr, Key("RolloutSequence", world.namespace, "main"))
    target = {"apiVersion": "v1", "kind": "ConfigMap", "name": "app", "expression": "true"}
    found = await checker.run(reader, Check.model_validate({"name": "up", "object": target}), "eu")
    assert (found.passed, found.message) == (None, "Cluster eu has not answered yet")


async def test_an_object_is_tested_with_the_authors_rights(world):
    head = {"apiVersion": "sealane.dev/v1", "kind": "Cluster", "metadata": {"name": "eu"}}
    await world.apply(head | {"spec": {}})
    await world.config_map("app", state="up")
    await world.secret("app", state="up")
    await world.start()
    checker = Checker(world.operator.connector, trust_authors=True)
    reader = Reader(world.operator.mgr, Key("RolloutSequence", world.namespace, "main"))
    plain = {"apiVersion": "v1", "kind": "ConfigMap", "name": "app"}
    plain["expression"] = "object.data.state == 'up'"
    namespace = {"kind": "Namespace", "name": world.namespace}
    for cluster, fields, passed, saying in [
        ("eu", {}, True, f"is true of ConfigMap {world.namespace}/app"),
        ("eu", {"expression": "object.data.state == 'down'"}, False, "is false of"),
        ("eu", namespace | {"expression": "object.status.phase == 'Active'"}, True, "Namespace"),
        ("eu", {"expression": "object.status.ready > 1"}, None, "has no value"),
        ("eu", {"expression": "object.data.("}, None, "object.expression"),
        ("eu", {"name": "absent"}, None, "there is no ConfigMap"),
        ("eu", {"kind": "Widget"}, None, "no kind Widget"),
        ("eu", {"kind": "Secret"}, None, "a Secret cannot be tested"),
        ("eu", {"name": "../secrets/app"}, None, "is not a name"),
        ("eu", {"serviceAccountName": "nobody"}, None, "forbidden"),
        ("us", {}, None, "there is no Cluster us"),
    ]:
        check = Check.model_validate({"name": "c", "object": plain | fields})
        answer = await checker.run(reader, check, cluster)
        assert answer.passed is passed, answer
        assert saying in answer.message


async def test_every_series_must_be_within_the_bounds(ask, prometheus):
    for cluster, value in {"eu": 0.01, "us": 0.5, "idle": "NaN"}.items():
        prometheus.set("errors", value, cluster=cluster)
    await prometheus.scraped()
    for query, bounds, passed, saying in [
        ('errors{cluster="eu"}', {"max": 0.01}, True, "gives 0.01"),
        ('errors{cluster!="idle"}', {"min": 0, "max": 1}, True, "0.01 to 0.5"),
        ("errors", {"max": 0.1}, False, "0.5, above the max of 0.1"),
        ("errors", {"min": 0.1}, False, "0.01, below the min of 0.1"),
        ("errors", {"max": 1}, None, "NaN"),
        ('errors{cluster="us"}[1m]', {"max": 0.1}, False, "above"),
        ("1/0", {"max": 1}, False, "inf"),
        ("0", {"min": 0}, True, "gives 0"),
        ("unheard_of", {"max": 1}, None, "no data"),
        ('"text"', {"max": 1}, None, "no numbers"),
        ("errors{", {"max": 1}, None, "not valid PromQL"),
    ]:
        # A scrape that is late on a busy machine leaves a gap, which this looks past.
        steady = f"last_over_time({query}[1m])" if query.endswith(("errors", "}")) else query
        answer = await ask(prometheus={"url": f"{prometheus.url}/", "query": steady, **bounds})
        assert answer.passed is passed, (query, answer)
        assert saying in answer.message


async def test_a_series_that_vanishes_is_no_data(ask, prometheus):
    prometheus.set("alive", 1)
    await prometheus.scraped()
    prometheus.remove("alive")
    await prometheus.scraped()
    answer = await ask(prometheus={"url": prometheus.url, "query": "alive", "min": 1})
    assert (answer.passed, answer.message) == (None, "the query gives no data")


async def test_a_server_that_is_not_prometheus_gives_no_data(ask, site):
    answer = await ask(prometheus={"url": f"{site.url}/under?key=hunter2", "query": "up", "min": 1})
    assert answer.passed is None
    assert answer.message == f"{site.url}/under gave no numbers; check the URL and the query"
    assert site.requests[0].path_qs == "/under/api/v1/query?key=hunter2"
