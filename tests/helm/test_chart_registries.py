"""Indexes that point to registries, and what a poll costs."""

import json

import pytest

from sealane.base.files import remove
from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm.model import Release
from tests.support.chart_resolver import Resolver, at, contents, helm, unavailable
from tests.support.chart_servers import basic, chart_repository, publish_in_registry
from tests.support.charts import chart_files

pytestmark = pytest.mark.server

ALICE, BOB = ("alice", "alices-password"), ("bob", "bobs-password")


@pytest.fixture
def index():
    with chart_repository() as repository:
        yield repository


@pytest.fixture
def registry():
    with chart_repository() as repository:
        yield repository


def list_in(index, registry, version="1.0.0", tagged=True):
    url = publish_in_registry(registry, files := chart_files("app", version))
    index.publish(files, urls=[f"{url}:{version}" if tagged else url], digest="0" * 64)


def pulls(registry):
    return sum(each.startswith("GET /v2/app/manifests/") for each in registry.requests)


async def test_an_index_may_point_to_a_registry(index, registry, tmp_path):
    list_in(index, registry, "1.0.0", tagged=False)
    list_in(index, registry, "1.1.0")
    publish_in_registry(registry, chart_files("app", "9.0.0"))
    theirs = await helm(tmp_path, "show", "chart", "app", "--repo", index.url, "--plain-http")
    assert "version: 1.1.0" in theirs
    index.logins = [ALICE]
    resolve, spec = Resolver(tmp_path), at(index, ALICE, plainHttp=True)
    chart = await resolve(**spec)
    assert (chart.version, (await resolve(**spec, version="1.0.0")).version) == ("1.1.0", "1.0.0")
    remove(resolve.root)
    assert "app/Chart.yaml" in await contents(chart)
    assert await Resolver(tmp_path)(**spec, version=chart.version, digest=chart.digest) == chart
    assert registry.authorizations == set()
    with unavailable("cannot reach https://.*set spec.repositoryOpts.plainHttp"):
        await resolve(**at(index, ALICE))
    index.publish(chart_files("app", "2.0.0"), urls=["oci://"])
    with unavailable("lists app 2.0.0 at an invalid oci:// URL"):
        await resolve(**spec, version="2.0.0")


async def test_a_registry_in_an_index_gets_only_its_own_login(index, registry, tmp_path):
    list_in(index, registry)
    index.logins, registry.logins = [ALICE], [BOB]
    resolve, spec = Resolver(tmp_path, trust_authors=True), at(index, ALICE, plainHttp=True)
    with unavailable("answered 401; the index points to that registry"):
        await resolve(**spec)
    auths = {registry.url.removeprefix("http://"): {"auth": basic(BOB).split()[1]}}
    (config := tmp_path / "logins.json").write_text(json.dumps({"auths": auths}))
    assert (await resolve(**spec, settings={"registryConfigPath": str(config)})).version == "1.0.0"
    assert registry.authorizations == {basic(BOB)}
    list_in(index, index, "2.0.0")
    assert (await resolve(**spec, version="2.0.0")).version == "2.0.0"


@pytest.mark.parametrize("header", ["Docker-Content-Digest", "ETag", None])
@pytest.mark.parametrize("asked", ["1.x", "1.0", "1.0.0", "tag", "index"])
async def test_a_poll_pulls_no_manifest_and_sees_a_new_push(
    index, registry, tmp_path, header, asked
):
    """A registry whose HEAD does not identify the manifest must be asked with GET."""
    url = publish_in_registry(registry, chart_files(), header=header)
    index.publish(chart_files(), urls=[f"{url}:1.0.0"])
    spec = {"chart": url, "repositoryOpts": {"plainHttp": True}} | {
        "tag": {"chart": f"{url}:1.0.0"},
        "index": {"chart": "app", **at(index, plainHttp=True)},
    }.get(asked, {"version": asked})
    resolve = Resolver(tmp_path)
    first = await resolve(**spec)

    async def follow():
        await resolve.clock.skip(600)
        release = Release.model_validate(spec)
        locator = resolve.charts.locator(resolve.reader, release, ProviderOptions(), "spec")
        return await resolve.charts.remote(locator, bypass_cache=False, follow=True)

    assert [await follow() for _ in range(3)] == [first] * 3
    assert pulls(registry) == (1 if header else 4)
    publish_in_registry(registry, chart_files(templates={"new.yaml": ""}), header=header)
    assert "app/templates/new.yaml" in await contents(await follow())


async def test_a_known_manifest_serves_no_one_whom_the_registry_refuses(registry, tmp_path):
    url, resolve = publish_in_registry(registry, chart_files()), Resolver(tmp_path)
    registry.logins = [ALICE]
    await resolve(url, version="1.0.0", **at(registry, ALICE, plainHttp=True))
    with unavailable("manifests/1.0.0 answered 401"):
        await resolve(url, version="1.0.0", **at(registry, BOB, plainHttp=True))
