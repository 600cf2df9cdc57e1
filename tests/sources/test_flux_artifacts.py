"""Downloading and unpacking artifacts, from a loopback server."""

import asyncio
import gzip
import os
import socket
import tarfile

import pytest
from aiohttp import web

from sealane.base.errors import TerminalError, TransientError, Waiting
from sealane.base.files import remove
from sealane.base.key import Key
from sealane.sources.cache import DiskCache
from sealane.sources.flux.archive import ArtifactLimits, scan
from sealane.sources.flux.artifact import ArtifactRef, artifact_of
from sealane.sources.flux.download import address_of, download
from sealane.sources.flux.store import ArtifactStore
from tests.support.api_proxy import serving
from tests.support.flux import archive, artifact_server, digest_of, entry

KEY = Key("GitRepository", "team", "source")


@pytest.fixture
async def server():
    async with artifact_server() as server:
        yield server


@pytest.fixture
def reader(tmp_path):
    def reader(**env):
        store = ArtifactStore(DiskCache(tmp_path / "cache"), env, retries=2)
        return lambda artifact: store.snapshot(
            artifact_of(KEY, {"status": {"artifact": artifact}}, require_ready=True)
        )

    return reader


@pytest.fixture
def read(reader):
    return reader()


async def contents(snapshot):
    async with snapshot.open() as root:
        return {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}


@pytest.mark.parametrize("algorithm", ["sha256", "sha384", "sha512", "sha1", "blake3"])
async def test_only_bytes_with_the_right_digest_are_unpacked(server, read, algorithm):
    artifact = server.add({"a": "1"}, algorithm=algorithm)
    with pytest.raises(TransientError, match=f"its digest is {algorithm}:"):
        await read(artifact | {"digest": digest_of(b"other", algorithm)})
    assert await contents(await read(artifact)) == {"a": "1"}


@pytest.mark.parametrize("algorithm", ["sha256", "sha1"])
async def test_the_old_checksum_field_serves(server, read, algorithm):
    artifact = server.add({"a": "1"}, algorithm=algorithm)
    artifact["checksum"] = artifact.pop("digest").partition(":")[2]
    assert list((await read(artifact)).files) == ["a"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"digest": None}, "lacks digest"),
        ({"revision": 7}, "lacks revision"),
        ({"digest": "md5:" + "0" * 32}, "cannot be verified"),
        ({"url": "file:///artifact.tar.gz"}, "not an HTTP URL"),
    ],
)
async def test_a_malformed_artifact_is_explained(server, read, change, words):
    with pytest.raises(TransientError, match=words):
        await read(server.add({"a": "1"}) | change)
    assert server.requests == []


@pytest.mark.parametrize("status", [None, "odd", {"artifact": "odd", "conditions": [1]}])
def test_a_status_of_any_shape_is_waited_on(status):
    with pytest.raises(Waiting, match="no artifact yet"):
        artifact_of(KEY, {"status": status}, require_ready=True)


async def test_one_download_serves_all_until_the_cache_is_wiped(server, read, tmp_path):
    artifact = server.add({"a": "1"})
    first, *others = await asyncio.gather(*(read(artifact) for _ in range(10)))
    assert all(other is first for other in others)
    assert await contents(first) == {"a": "1"}
    remove(tmp_path / "cache")
    assert await read(artifact) is first
    assert len(server.requests) == 1
    assert await contents(first) == {"a": "1"}
    assert len(server.requests) == 2


async def test_a_digest_alone_does_not_give_the_content(server, read):
    artifact = server.add({"a": "private"})
    await read(artifact)
    with pytest.raises(TransientError, match="404"):
        await read(artifact | {"url": f"{server.url}/other-namespace"})


async def test_the_digest_of_a_snapshot_is_of_its_content_alone(server, read):
    archives = [
        archive(entry("a", "1"), entry("b", "2")),
        archive(entry("./b", "2", mtime=99, uid=7), entry("a", "1", mode=0o600)),
        archive(entry("a", "1", mode=0o755), entry("b", "2")),
    ]
    one, same, other = [(await read(server.add(each))).digest() for each in archives]
    assert one == same != other


async def test_a_transient_failure_is_retried_a_few_times(server, read):
    artifact = server.add({"a": "1"})
    server.failures = [503, 404, 500, 502]
    with pytest.raises(TransientError, match="answered 500") as raised:
        await read(artifact | {"url": artifact["url"] + "?signature=marker"})
    assert raised.value.reason == "SourceUnavailable"
    assert "marker" not in raised.value.message
    assert list((await read(artifact)).files) == ["a"]


async def test_the_host_can_be_replaced(server, reader):
    artifact = server.add({"a": "1"})
    artifact["url"] = f"http://127.0.0.1:1/{artifact['path']}"
    read = reader(SOURCE_CONTROLLER_LOCALHOST=server.url.removeprefix("http://"))
    assert list((await read(artifact)).files) == ["a"]


async def test_a_host_may_end_in_a_dot(server, read, monkeypatch):
    asked, resolve = [], socket.getaddrinfo

    def to_loopback(host, *rest, **options):
        asked.append(host)
        return resolve("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
    artifact = server.add({"a": "1"})
    await read(artifact | {"url": artifact["url"].replace("127.0.0.1", "flux.localhost.")})
    assert asked == ["flux.localhost."]


async def test_an_archives_paths_are_normalized(server, read):
    untidy = archive(
        entry("./", type=tarfile.DIRTYPE),
        entry("./a", "first"),
        entry("hard", type=tarfile.LNKTYPE, linkname="./a"),
        entry("a", "last"),
        entry("/dir//run", "#!", mode=0o4755),
        entry("twin", type=tarfile.LNKTYPE, linkname="dir/run"),
        entry("dir/../soft", type=tarfile.SYMTYPE, linkname="a"),
        entry("device", type=tarfile.CHRTYPE),
        entry("pipe", type=tarfile.FIFOTYPE),
        entry(".git/config", "x"),
    )
    snapshot = await read(server.add(untidy))
    expected = {"a": "last", "hard": "first", "dir/run": "#!", "twin": "#!", "soft": "last"}
    assert snapshot.files.keys() == expected.keys()
    assert await contents(snapshot) == expected
    async with snapshot.open() as root:
        assert (root / "dir/run").stat().st_mode & 0o7100 == 0o100


LINK_OUT = entry("out", type=tarfile.SYMTYPE, linkname="../..")
REFUSED = {
    "leads out": archive(entry("a/../../b", "1")),
    "leaves the source": archive(LINK_OUT),
    "both a file and a directory": archive(LINK_OUT, entry("out/a", "1")),
    "hard link": archive(entry("a", type=tarfile.LNKTYPE, linkname="/elsewhere")),
    "too long a name": archive(entry("a" * 300)),
    "Not a gzipped file": b"<html>",
    "not a valid": archive(entry("a", os.urandom(50_000)))[:-9000],
    "header is damaged": archive(entry("a", "1"), b"x" * 512, entry("b", "2")),
    "is too large": archive(entry("a", pax_headers={"comment": "x" * 2**21})),
    "unpacks to more": gzip.compress(entry("a", size=2**32)),
}


@pytest.mark.parametrize("words", REFUSED)
async def test_an_unsafe_or_broken_archive_is_refused_and_not_fetched_again(server, read, words):
    artifact = server.add(REFUSED[words])
    for _ in range(2):
        with pytest.raises(TerminalError, match=words):
            await contents(await read(artifact))
    assert len(server.requests) == 1


async def test_the_unpacked_size_is_the_operators_to_limit(server, reader):
    read = reader(FLUX_MAX_UNTAR_SIZE_BYTES="100")
    await read(server.add({"a": "x" * 100}))
    twice = archive(entry("a", "x" * 60), entry("b", type=tarfile.LNKTYPE, linkname="a"))
    for content in ({"a": "x" * 101}, twice):
        with pytest.raises(TerminalError, match="raise FLUX_MAX_UNTAR_SIZE_BYTES"):
            await read(server.add(content))
    with pytest.raises(TerminalError, match="not a number"):
        reader(FLUX_MAX_UNTAR_SIZE_BYTES="1Gi")


def test_too_many_entries_are_refused(tmp_path):
    (tmp_path / "archive").write_bytes(archive(*(entry(name) for name in "abc")))
    assert len(scan(tmp_path / "archive", ArtifactLimits(entries=3)).files) == 3
    with pytest.raises(TerminalError, match="more than 2 entries"):
        scan(tmp_path / "archive", ArtifactLimits(entries=2))


async def test_a_large_download_is_refused_as_soon_as_that_is_known(server, read, tmp_path):
    with pytest.raises(TerminalError, match="is more than"):
        await read(server.add({"a": "1"}) | {"size": 2**40})
    assert server.requests == []

    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(bytes(4096))
            await asyncio.sleep(0)

    async with serving(endless) as url:
        offer = ArtifactRef(url, "v1", digest_of(b""))
        with pytest.raises(TerminalError, match="is more than 10000 bytes"):
            await download(address_of(url, ""), offer, tmp_path / "a.gz", limit=10_000, retries=0)
    assert not list(tmp_path.glob("a.*"))
