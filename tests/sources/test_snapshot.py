import os
import shutil

import pytest

from sealane.base.errors import TerminalError
from sealane.sources import snapshot as snapshots
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import Snapshot, clean_path, snapshot_of, write_file
from sealane.sources.snapshot_index import FileIndex
from tests.support.git_store import contents


@pytest.fixture
def cache(tmp_path):
    return DiskCache(tmp_path / "cache")


@pytest.fixture
def huge(monkeypatch):
    monkeypatch.setattr(snapshots, "SMALL_TREE_FILES", 0)
    monkeypatch.setattr(snapshots, "_PREFETCH_FILES", 1)


def make(cache, files, links=None, unpacked=None):
    async def unpack(paths, destination):
        for path in paths:
            write_file(destination / path, files[path].encode())
        if unpacked is not None:
            unpacked.append(list(paths))

    everything = files | (links or {})
    index = FileIndex(
        everything, {path: len(text) for path, text in everything.items()}, links or {}
    )
    return Snapshot(str(everything), index, cache, unpack)


@pytest.mark.parametrize(
    ("path", "cleaned"),
    [("", ""), (".", ""), ("//", ""), ("./a/", "a"), ("/a//b/../c", "a/c"), ("..a", "..a")],
)
def test_paths_are_normalised(path, cleaned):
    assert clean_path(path, "path") == cleaned


@pytest.mark.parametrize("path", ["..", "/../a", "a/../../b", "a\0"])
def test_a_path_that_leaves_the_root_names_its_field(path):
    with pytest.raises(TerminalError, match=r"^spec\.repoDir: "):
        clean_path(path, "spec.repoDir")


FILES = dict.fromkeys(
    ["top.yaml", "a/x.yaml", "a/b/y.yaml", "a/[id].ts", "a-b/z.py", "l/m.py"], "1"
)
LINKS = {"a-b/lib": "../l", "now": "a/b"}


@pytest.mark.parametrize(
    ("pattern", "counted"),
    [
        (".", set(FILES)),
        ("**", set(FILES)),
        ("/a/", {"a/x.yaml", "a/b/y.yaml", "a/[id].ts"}),
        ("a/**", {"a/x.yaml", "a/b/y.yaml", "a/[id].ts"}),
        ("*.yaml", {"top.yaml"}),
        ("a/*.yaml", {"a/x.yaml"}),
        ("a/**/*.yaml", {"a/x.yaml", "a/b/y.yaml"}),
        ("a/?", {"a/b/y.yaml"}),
        ("a/[!x].*", set()),
        ("a/[w-x].*", {"a/x.yaml"}),
        ("a/[id].ts", {"a/[id].ts"}),
        ("a-b", {"a-b/z.py", "l/m.py"}),
        ("a-b/*/m.py", {"l/m.py"}),
        ("now/*.yaml", {"a/b/y.yaml"}),
        ("nothing", set()),
    ],
)
def test_a_digest_changes_with_exactly_the_files_that_match(cache, pattern, counted):
    before = make(cache, FILES, LINKS).digest([pattern])
    after = {path: make(cache, FILES | {path: "2"}, LINKS).digest([pattern]) for path in FILES}
    assert {path for path in FILES if after[path] != before} == counted


def test_a_digest_sees_a_rename_and_a_link_that_moves(cache):
    assert make(cache, {"a": "1"}).digest() != make(cache, {"b": "1"}).digest()
    moved = make(cache, FILES, LINKS | {"now": "./a/b"})
    assert moved.digest(["now/y.yaml"]) != make(cache, FILES, LINKS).digest(["now/y.yaml"])


def test_under_lists_a_directory_and_not_its_namesakes(cache):
    snapshot = make(cache, FILES, LINKS)
    assert snapshot.under("a") == ["a/[id].ts", "a/b/y.yaml", "a/x.yaml"]
    assert snapshot.under(snapshot.resolve("now")) == ["a/b/y.yaml"]


async def test_a_small_tree_is_unpacked_whole_and_once(cache):
    unpacked = []
    snapshot = make(cache, FILES, LINKS, unpacked)
    for path in ("a", "l", "absent", ""):
        async with snapshot.open(path):
            assert unpacked == [sorted(FILES)]


async def test_unpacking_prefetches_small_nearby_files(cache):
    files, unpacked = {f"apps/{n:04}/all.yaml": "1" for n in range(3000)}, []
    files |= {"apps/0001/large": "1" * 2**20, f"apps/0300/{'n' * 300}": "cannot be written"}
    snapshot = make(cache, files, unpacked=unpacked)
    for number in range(200):
        async with snapshot.open(f"apps/{number:04}/all.yaml") as root:
            assert not (root / "apps/0001/large").exists()
    assert len(unpacked) == 1 and len(unpacked[0]) < 300
    async with snapshot.open("apps/0301") as root:
        assert (root / "apps/0301/all.yaml").read_text() == "1"


async def test_a_huge_tree_gives_what_is_asked_for_and_what_that_links_to(cache, huge):
    snapshot = make(cache, FILES, LINKS | {"l/round": "../a/../top.yaml"})
    async with snapshot.open("a-b") as root:
        assert set(contents(root)) == {"a-b/z.py", "l/m.py", "l/round", "top.yaml"}
    async with snapshot.open("now/y.yaml") as root:
        assert (root / "now/y.yaml").read_text() == "1"


@pytest.mark.parametrize(
    "links",
    [
        {"a/out": "/outside"},
        {"a/out": "../../outside"},
        {"a/out": "absent/../../../outside"},
        {"a/out": "../l/next", "l/next": "../.."},
        {"a/out": "up/..", "a/up": ".."},
    ],
    ids=str,
)
async def test_a_link_that_leaves_is_named_and_never_made(cache, links):
    snapshot = make(cache, FILES, links)
    with pytest.raises(TerminalError, match="symlink 'a/out' leaves the source"):
        async with snapshot.open("a"):
            pass
    async with snapshot.open("a-b") as root:
        assert not os.path.lexists(root / "a/out")
    assert snapshot.digest(["a"])


async def test_links_that_dangle_or_loop_do_no_harm(cache):
    async with make(cache, {"a": "1"}, {"gone": "b", "loop": "loop", "self": "."}).open() as root:
        assert {path.name for path in root.iterdir()} == {"a", "gone", "self"}


@pytest.mark.parametrize("path", ["a/../b", "/a", "a//b", "x/.git/config", "now/b", "top.yaml/a/b"])
def test_an_unsafe_path_is_refused(cache, path):
    with pytest.raises(TerminalError, match="in the source"):
        make(cache, FILES | {path: "1"}, LINKS)


async def test_too_many_bytes_are_refused_before_any_is_written(cache, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_OPEN_BYTES", 3)
    with pytest.raises(TerminalError, match="larger than 3 bytes"):
        async with snapshot_of(cache, {"a": b"1234"}).open():
            pass
    assert cache.size == 0


async def test_a_wiped_or_half_written_tree_is_unpacked_again(cache, tmp_path):
    files = {"a/b": b"12", "c": b""}
    async with snapshot_of(cache, files).open() as first:
        shutil.rmtree(tmp_path / "cache")
        async with snapshot_of(cache, files).open():
            assert contents(first) == files
    (first / "a/b").write_bytes(b"1")
    async with snapshot_of(cache, files).open() as root:
        assert contents(root) == files
