"""Sealane picks the chart that the real Helm picks from the same server."""

import random

import pytest

from sealane.base.errors import TransientError
from sealane.base.files import remove
from sealane.kube import yaml
from tests.support.chart_resolver import Resolver, at, helm, unavailable
from tests.support.chart_servers import chart_repository, publish_in_registry
from tests.support.charts import chart_files, package

pytestmark = pytest.mark.server

CASES = [
    (["2025.12.1", "2026.01.5"], "", "2026.01.5"),
    (["2026.1.5", "2026.01.5"], "2026.01.5", "2026.01.5"),
    (["1.0", "1.1"], "", "1.1"),
    (["1.1.7", "1.1"], "1.1", "1.1"),
    (["1.1.7", "1.1.0"], "1.1", "1.1.7"),
    (["0.9.0", "v1"], ">=0.1", "v1"),
    (["1.0.0+10", "1.0.0+9"], "", "1.0.0+10"),
    (["1.0.0+9", "1.0.0+10"], "1.0.0", "1.0.0+9"),
    (["1.0.0+9", "1.0.0+10"], "1.0.0+10", "1.0.0+10"),
]


@pytest.fixture
def server():
    with chart_repository() as repository:
        yield repository


def publish(server, name, versions):
    for version in reversed(versions):  # Each goes to the top of the index.
        server.publish(chart_files(name, version))


def random_case(rng):
    def version():
        numbers = rng.choices(
            ["0", "0", "1", "1", "1", "2", "01", "10"], k=rng.choice([1, 2, 3, 3, 3, 3])
        )
        suffix = rng.choice(["", "", "", "", "-rc.2", "-rc.10", "-0", "+9", "+10", "-a+b"])
        return rng.choice(["", "", "", "v"]) + ".".join(numbers) + suffix

    versions = list(dict.fromkeys(version() for _ in range(rng.randint(6, 12))))
    bound = rng.choice([rng.choice(versions), version()])
    operator = rng.choice(["", "", "", "=", "~", "^", ">", ">=", "<", "<="])
    return versions, rng.choice([*[operator + bound] * 5, "", "1.x", ">=0.0.0-0"])


async def helms_pick(home, *arguments):
    printed = await helm(home, "show", "chart", *arguments)
    return printed and yaml.load(printed[printed.index("apiVersion:") :])["version"]


async def our_pick(resolve, *arguments, **spec):
    try:
        return (await resolve(*arguments, **spec)).version
    except TransientError:
        return None


async def test_loose_versions_in_an_index(server, tmp_path):
    resolve = Resolver(tmp_path)
    for number, (versions, wanted, expected) in enumerate(CASES):
        publish(server, name := f"c{number}", versions)
        chart = await resolve(name, **at(server), version=wanted)
        theirs = await helms_pick(tmp_path, name, "--repo", server.url, "--version", wanted)
        assert chart.version == theirs == expected
        # A FleetRelease's child asks for the chart by version and digest.
        child = Resolver(tmp_path / name)
        assert await child(name, **at(server), version=expected, digest=chart.digest) == chart


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
async def test_generated_indexes(server, tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(40):
        versions, wanted = random_case(rng)
        server.entries.clear()
        publish(server, "app", versions)
        theirs = await helms_pick(tmp_path, "app", "--repo", server.url, "--version", wanted)
        ours = await our_pick(Resolver(tmp_path), **at(server), version=wanted)
        assert ours == theirs, (versions, wanted)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
async def test_generated_tags(server, tmp_path, seed):
    """Where Helm finds nothing, Sealane may still find a match, such as one with a `v`."""
    rng, compared = random.Random(seed), 0
    for number in range(40):
        versions, wanted = random_case(rng)
        for version in versions:
            url = publish_in_registry(server, chart_files(f"c{number}", version))
        if theirs := await helms_pick(tmp_path, url, "--plain-http", "--version", wanted):
            spec = {"version": wanted, "repositoryOpts": {"plainHttp": True}}
            assert await our_pick(Resolver(tmp_path), url, **spec) == theirs, (versions, wanted)
            compared += 1
    assert compared >= 15


async def test_loose_versions_in_a_registry(server, tmp_path):
    resolve, spec = Resolver(tmp_path), {"repositoryOpts": {"plainHttp": True}}
    for version in ("1.0.0+9", "1.0.0+10", "1.1", "1.1.7", "v2.0.0", "2026.01.5"):
        url = publish_in_registry(server, chart_files("app", version))
    picks = {"": "1.1.7", "1.1": "1.1", "~1.0": "1.0.0+10", "2026.01.5": "2026.01.5"}
    for wanted, expected in picks.items():
        theirs = await helms_pick(tmp_path, url, "--plain-http", "--version", wanted)
        assert (await resolve(url, **spec, version=wanted)).version == theirs == expected
    for wanted in ("2.0.0", "2.x", "2"):
        assert (await resolve(url, **spec, version=wanted)).version == "v2.0.0"
    with unavailable("matches only tags like 1.2.3.* give a tag exactly, such as 2026.01.5"):
        await resolve(url, **spec, version=">3")


async def test_a_loose_version_in_a_source_is_in_its_range(tmp_path):
    source = chart_files("app", "2026.01.5", under="app")
    assert (await Resolver(tmp_path)(source=source, version="2026.x")).version == "2026.01.5"


async def test_a_stale_digest_in_an_index_is_passed_over_but_a_pinned_one_is_not(server, tmp_path):
    spec = at(server) | {"version": "1.0.0"}
    server.publish(chart_files())
    old = await Resolver(tmp_path / "old")(**spec)
    server.files["/app-1.0.0.tgz"] = archive = package(chart_files(description="again"))
    assert await helms_pick(tmp_path, "app", "--repo", server.url) == "1.0.0"
    new = await Resolver(tmp_path / "new")(**spec)
    async with new.open() as path:
        assert (path.read_bytes(), new.digest == old.digest) == (archive, False)
    child = Resolver(tmp_path / "child")
    assert await child(**spec, digest=new.digest) == new
    with unavailable(f"spec.digest: .* has the digest {new.digest}, not {old.digest}"):
        await child(**spec, digest=old.digest)
    remove(child.root)
    server.files["/app-1.0.0.tgz"] = package(chart_files(description="once more"))
    with unavailable("has the digest"):
        async with (await child(**spec, digest=new.digest)).open():
            pass
