import asyncio
import gc
import os
import random
import shutil
import weakref

import pytest

from sealane.base.errors import TerminalError, TransientError
from sealane.sources.git import repository, store, tree
from sealane.sources.git.remote import Ref, Remote
from tests.support.git import Repo
from tests.support.git_store import Bench, contents, local


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return Bench(tmp_path, monkeypatch)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my repo")


async def test_every_kind_of_ref_is_resolved_by_one_listing(bench, repo):
    old = repo.commit({"a": "1"})
    repo.tag("v1.0.0")
    repo.git("branch", "dev")
    repo.git("update-ref", "refs/pull/1/head", old)
    new = repo.commit({"a": "2"})
    repo.git("tag", "v1.1.0")
    expected = {
        Ref(): f"main@sha1:{new}",
        Ref(branch="dev"): f"dev@sha1:{old}",
        Ref(branch="refs/remotes/origin/dev"): f"dev@sha1:{old}",
        Ref(branch="refs/tags/v1.0.0"): f"v1.0.0@sha1:{old}",
        Ref(branch="main", tag="v1.0.0"): f"v1.0.0@sha1:{old}",
        Ref(tag="v1.0.0", semver="1.x"): f"v1.1.0@sha1:{new}",
        Ref(semver="1.x", name="refs/pull/1/head"): f"refs/pull/1/head@sha1:{old}",
        Ref(name="refs/heads/main", commit=old.upper()): f"sha1:{old}",
        Ref(branch="main", commit=old): f"main@sha1:{old}",
    }
    found = await asyncio.gather(
        *(bench.store.resolve(local(repo), r, max_age=0) for r in expected)
    )
    assert [str(revision) for revision in found] == list(expected.values())
    assert len(bench.commands) == 1


async def test_a_ref_whose_name_is_not_utf8_does_not_break_the_others(bench, repo):
    commit = repo.commit({"a": "1"})
    repo.tag("v1.0.0")
    latin1 = os.fsdecode(b"caf\xe9")
    repo.git("tag", f"v2.0.0-{latin1}")
    repo.git("checkout", "--quiet", "-b", latin1)
    for ref, label in ((Ref(branch="main"), "main"), (Ref(semver="*"), "v1.0.0"), (Ref(), "HEAD")):
        found = await bench.store.resolve(local(repo), ref, max_age=0)
        assert str(found) == f"{label}@sha1:{commit}"
    assert (await bench.store.snapshot(local(repo), commit[:8])).files.keys() == {"a"}


async def test_a_listing_is_reused_until_it_is_too_old(bench, repo):
    old = repo.commit({})
    assert bench.store.expires_in(local(repo), 60) == 0
    await bench.head(local(repo))
    new = repo.commit({})
    bench.time += 45
    assert bench.store.expires_in(local(repo), 60) == 15
    assert (await bench.store.resolve(local(repo), Ref(), max_age=60)).commit == old
    bench.time += 15
    assert (await bench.store.resolve(local(repo), Ref(), max_age=60)).commit == new
    assert len(bench.commands) == 2


async def test_a_cancelled_caller_does_not_fail_the_others(bench, repo):
    commit = repo.commit({})
    first, second = (asyncio.create_task(bench.head(local(repo))) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert await second == commit


@pytest.mark.parametrize(
    ("ref", "words"),
    [
        (Ref(branch="master"), "branch 'master' was not found.*default branch is 'main'"),
        (Ref(tag="main"), "tag 'main' was not found"),
        (Ref(semver="^9"), "no tag .* is in the range"),
        (Ref(commit="abcdef1"), "commit abcdef1 was not found"),
        (Ref(commit="ab" * 20), "commit abab.* was not found"),
    ],
)
async def test_what_is_missing_is_named(bench, repo, ref, words):
    repo.commit({})
    with pytest.raises(TransientError, match=words) as failure:
        revision = await bench.store.resolve(local(repo), ref, max_age=0)
        await bench.store.snapshot(local(repo), revision.commit)
    assert failure.value.reason == "SourceUnavailable"


async def test_a_missing_repository_recovers_once_it_has_a_commit(bench, tmp_path):
    remote = Remote(str(tmp_path / "later"), allow_local=True)
    with pytest.raises(TransientError, match="was not found: check the URL"):
        await bench.head(remote)
    repo = Repo(tmp_path / "later")
    with pytest.raises(TransientError, match="push a commit"):
        await bench.head(remote)
    repo.commit({"a": "1"})
    assert await bench.read(remote) == {"a": b"1"}


async def test_one_fetch_and_one_tree_serve_all_and_then_no_process_starts(bench, repo):
    commit = repo.commit({"a/b": "1"})
    await asyncio.gather(*(bench.read(local(repo), commit) for _ in range(10)))
    assert [command[1] for command in bench.commands] == [
        "ls-remote",
        "fetch",
        "ls-tree",
        "cat-file",
    ]
    assert await bench.read(local(repo), commit) == {"a/b": b"1"}
    assert len(bench.commands) == 4


async def test_commits_with_the_same_content_share_a_snapshot(bench, repo):
    commits = [repo.commit({"a": "1"}), repo.commit({"a": "2"}), repo.commit({"a": "1"})]
    first, second, third = [await bench.store.snapshot(local(repo), c) for c in commits]
    assert first is third
    assert first.id != second.id


async def test_an_abbreviated_commit_is_expanded_once(bench, repo):
    old = repo.commit({"a": "1"})
    repo.commit({"a": "2"})
    repo.git("branch", old[:8])
    await bench.read(local(repo))
    ref = Ref(commit=old[:8])
    assert (await bench.store.resolve(local(repo), ref, max_age=0)).commit == old
    bench.commands.clear()
    assert (await bench.store.resolve(local(repo), ref, max_age=0)).commit == old
    assert not bench.commands
    assert await bench.read(local(repo), old) == {"a": b"1"}
    assert bench.count("fetch") == 0


async def test_sha256_repositories_work(bench, tmp_path):
    repo = Repo(tmp_path / "new", "--object-format=sha256")
    commit = repo.commit({"a": "1"})
    revision = await bench.store.resolve(local(repo), Ref(commit=commit[:9]), max_age=0)
    assert str(revision) == f"sha256:{commit}"
    assert await bench.read(local(repo)) == {"a": b"1"}


async def test_files_are_the_bytes_of_their_blobs(bench, repo, monkeypatch):
    monkeypatch.setattr(tree, "_BATCH_BYTES", 100)
    files = {"run": b"$Format:%H$ $Id$\n", "big": bytes(range(256)), "empty": b""}
    files[os.fsdecode(b"odd \t\n\xff")] = b"odd"
    repo.commit(files)
    (repo.path / "run").chmod(0o755)
    files[".gitattributes"] = b"run export-subst ident text eol=crlf\nbig export-ignore\n"
    snapshot = await bench.store.snapshot(local(repo), repo.commit(files))
    async with snapshot.open() as root:
        assert contents(root) == files
        assert [name for name in files if (root / name).stat().st_mode & 0o100] == ["run"]


@pytest.mark.parametrize("name", ["..", ".git", ".GIT"])
async def test_a_tree_with_an_unsafe_name_is_refused(bench, repo, name):
    repo.commit({"a": "1"})
    entry = f"040000 tree {repo.git('rev-parse', 'HEAD^{tree}')}\t{name}\n"
    repo.git("update-ref", "HEAD", repo.git("commit-tree", repo.git("mktree", stdin=entry), "-mx"))
    with pytest.raises(TerminalError, match="not a safe path"):
        await bench.read(local(repo))


async def test_submodules_are_included_on_request(bench, repo, tmp_path):
    inner, outer = Repo(tmp_path / "inner"), Repo(tmp_path / "outer")
    pinned = inner.commit({"deep": "pinned"})
    inner.commit({"deep": "later"})
    outer.submodule("in", inner.url, pinned)
    repo.submodule("lib/out", "../outer", outer.commit({"b": "2"}))
    repo.link("short", "lib/out/in/deep")
    commit = repo.commit({})
    assert list(await bench.read(local(repo), commit)) == [".gitmodules"]
    for _ in ("fetched", "fetched again"):
        files = await bench.read(local(repo), commit, submodules=True)
        assert (files["lib/out/b"], files["short"]) == (b"2", b"pinned")
        shutil.rmtree(bench.root)


async def test_a_failed_prefetch_does_not_fail_the_caller(bench, repo, tmp_path):
    library = Repo(tmp_path / "library")
    repo.submodule("lib", library.url, library.commit({"b": "2"}))
    snapshot = await bench.store.snapshot(local(repo), repo.commit({"a": "1"}), submodules=True)
    for lost in (bench.root, library.path):
        shutil.rmtree(lost)
    async with snapshot.open("a") as root:
        assert (root / "a").read_text() == "1"
    with pytest.raises(TransientError, match="library"):
        async with snapshot.open("lib"):
            pass


async def test_a_bad_submodule_url_is_named(bench, repo):
    repo.submodule("lib", "ext::true", "ab" * 20)
    with pytest.raises(TerminalError, match=r"submodule 'lib'.*remote helper"):
        await bench.read(local(repo), repo.commit({}), submodules=True)


@pytest.mark.slow
async def test_the_cache_recovers_from_the_loss_of_any_of_its_files(bench, repo):
    chance = random.Random(1)
    for turn in range(12):
        commit = repo.commit({"same": "1", "a/b": str(turn)})
        snapshot = await bench.store.snapshot(local(repo), commit)
        for _ in range(2):
            for file in sorted(bench.root.rglob("*")):
                if file.is_file() and chance.random() < 0.2:
                    file.unlink()
            async with snapshot.open() as root:
                assert contents(root) == {"same": b"1", "a/b": str(turn).encode()}


@pytest.mark.parametrize("step", range(1, 5))
async def test_a_wipe_as_any_command_starts_goes_unnoticed(bench, repo, step):
    async def wipe():
        while len(bench.commands) < step:
            await asyncio.sleep(0)
        shutil.rmtree(bench.root, ignore_errors=True)

    commit = repo.commit({"a": "1"})
    files, _ = await asyncio.gather(bench.read(local(repo), commit), wipe())
    assert files == {"a": b"1"}


async def test_many_commits_leave_few_packs_and_few_indexes(bench, repo, monkeypatch):
    monkeypatch.setattr(repository, "MAX_PACKS", 3)
    monkeypatch.setattr(store, "KEPT_FILES", 250)
    bench.restart()
    seen = weakref.WeakSet()
    for turn in range(6):
        seen.add(await bench.store.snapshot(local(repo), repo.commit({"a": str(turn)})))
    gc.collect()
    assert len(seen) == 2
    assert len(list(bench.root.rglob("*.pack"))) <= 3


async def test_the_git_config_of_the_machine_is_ignored(bench, repo, tmp_path, monkeypatch):
    repo.commit({"a": "1"})
    around = Repo(tmp_path)
    around.git("config", f"url.{tmp_path}/nowhere.insteadOf", repo.url)
    shutil.copy(tmp_path / ".git/config", tmp_path / ".gitconfig")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    assert await bench.read(local(repo)) == {"a": b"1"}
