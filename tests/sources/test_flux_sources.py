"""Stacks follow Flux sources, on a real API server. Most have no project, so Pulumi never runs."""

import secrets

import pytest

from sealane.api.deployable import SourceRef
from sealane.api.view import View
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.base.key import Key
from sealane.kube.resources import CRDS, SECRETS
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from sealane.sources.cache import DiskCache
from sealane.sources.resolver import SourceResolver
from tests.support.api_proxy import running
from tests.support.flux import GROUP, flux_ref, flux_source, flux_sources, source_crd
from tests.support.git import Repo
from tests.support.pulumi import yaml_project
from tests.support.waiting import until
from tests.support.world import condition


@pytest.fixture
async def flux(world):
    async with flux_sources(world) as flux:
        await flux.install()
        yield flux


@pytest.fixture
def group():
    return f"{secrets.token_hex(4)}.example.com"


@pytest.fixture
async def read(world):
    """Resolves a reference as any engine would."""
    mgr = Manager(world.client, world.clock, [world.namespace])
    sources = SourceResolver(mgr, DiskCache(world.dir / "cache"), trust_authors=True)

    async def read(kind="GitRepository", api_version="", pinned="", **options):
        ref = SourceRef.model_validate(flux_ref("source", kind, api_version))
        reader = Reader(mgr, Key("Stack", world.namespace, "app"))
        return await sources.fetch_ref(reader, ref, pinned, **options)

    read.mgr = mgr
    async with running(mgr.run()):
        yield read


async def text_of(artifact, path):
    async with artifact.snapshot.open(path) as root:
        return (root / path).read_text()


async def test_a_stack_waits_for_its_source_and_then_follows_it(world, stacks, flux):
    await world.apply(stacks.stack(fluxSource={"sourceRef": flux_ref(), "dir": "infra"}))
    await world.start()
    stack = await world.in_state("stack/app", "Stalled", "there is no GitRepository/source")
    assert condition(stack, "Stalled")["reason"] == "SourceUnavailable"
    assert View(stack).blocked_by == Key("GitRepository", world.namespace, "source")

    await world.apply(flux_source())
    await flux.report("source", "False", "authentication required")
    await world.wait("stack/app", lambda o: "authentication required" in str(o["status"]))

    files = {"infra/Pulumi.yaml": yaml_project({"n": 1})}
    stack = await world.ready("stack/app", await flux.publish("source", files))
    assert stack["status"]["outputs"] == {"n": 1}
    assert len(flux.server.requests) == 1
    stacks.take_calls()

    await flux.report("source", "False", "the host is down")
    await world.wait("stack/app", lambda o: "is not ready: Failed: the host" in str(o["status"]))
    await world.ready("stack/app", await flux.publish("source", files, revision="v2@sha1:abc"))
    assert stacks.take_calls() == []


async def test_a_kind_may_come_late_change_its_version_and_go(world, stacks, flux, group):
    async def publish_and_see(version):
        await flux.publish("source", {"version": version}, kind="Bundle", group=group)
        await until(lambda: len(flux.server.requests) == len(flux.server.files))

    await world.apply(stacks.stack(sourceRef=flux_ref("source", "Bundle", f"{group}/v9")))
    await world.start()
    await world.wait("stack/app", lambda o: "has no kind Bundle" in str(o["status"]))

    await flux.install("Bundle", group, ["v1beta2"])
    await world.in_state("stack/app", "Stalled", "there is no Bundle/source")
    await world.apply(flux_source("source", "Bundle", f"{group}/v1beta2"))
    await publish_and_see("one")

    informers = world.operator.mgr.cache.informers
    await flux.install("Bundle", group, ["v1"], unserved=["v1beta2"])
    await until(lambda: f"{group}/v1" in [i.resource.api_version for i in informers.values()])
    await publish_and_see("two")

    await world.client.delete(CRDS, "", source_crd("Bundle", group)["metadata"]["name"])
    await world.wait("stack/app", lambda o: "has no kind Bundle" in str(o["status"]))


async def test_two_groups_may_use_one_kind_and_an_unused_one_is_dropped(world, flux, read, group):
    await flux.install(group=group)
    for each in (GROUP, group):
        await world.apply(flux_source(api_version=f"{each}/v1"))
        await flux.publish("source", {"from": each}, group=each)
    ours, theirs = await read(), await read(api_version=f"{group}/v1")
    assert [await text_of(ours, "from"), await text_of(theirs, "from")] == [GROUP, group]
    assert ours.origin != theirs.origin

    assert len(read.mgr.cache.informers) == 2
    read.mgr.tracker.keep_only(Key("Stack", world.namespace, "app"), set())
    assert read.mgr.cache.informers == {}


async def test_the_last_good_artifact_serves_unless_ready_is_required(world, flux, read):
    await world.apply(flux_source())
    revision = await flux.publish("source", {"a": "1"})
    await flux.report("source", "False", "the host is down")
    assert (await read()).revision == revision
    with pytest.raises(TransientError, match="the host is down") as raised:
        await read(require_ready=True)
    assert raised.value.blocked_by == Key("GitRepository", world.namespace, "source")


async def test_an_error_is_blocked_by_the_source_or_secret_that_causes_it(world, flux, read):
    async def blocker(**options):
        with pytest.raises(SealaneError) as raised:
            await read(**options)
        return raised.value.blocked_by and str(raised.value.blocked_by)

    assert await blocker(kind="GitSource") == "GitSource/source"
    await world.apply(flux_source(url=(world.dir / "absent").as_uri()))
    await flux.publish("source", {"a": "1"})
    flux.server.files.clear()
    assert await blocker() == "GitRepository/source"
    assert await blocker(pinned="sha1:" + "0" * 40) == "GitRepository/source"
    assert await blocker(pinned="not a revision") is None


async def test_an_unusable_secret_is_named_in_blocked_by(world, flux, read):
    await world.apply(flux_source(url=(world.dir / "absent").as_uri(), secretRef={"name": "git"}))
    metadata = {"name": "git", "namespace": world.namespace}
    await world.client.create(SECRETS, {"metadata": metadata, "stringData": {"password": "a\nb"}})
    with pytest.raises(TerminalError, match="single line") as raised:
        await read(pinned="sha1:" + "0" * 40)
    assert raised.value.blocked_by == Key("Secret", world.namespace, "git")


async def test_a_kind_that_we_may_not_list_says_what_to_allow(world, flux, read):
    read.mgr.client = world.client.view(user="nobody")
    with pytest.raises(TransientError, match="list and watch gitrepositories") as raised:
        await read()
    assert raised.value.reason == "SourceUnavailable"


async def test_core_kinds_and_unwatched_namespaces_are_refused(flux, read):
    with pytest.raises(TerminalError, match="names no API group"):
        await read("Secret", "v1")
    with pytest.raises(TerminalError, match="does not watch"):
        await read(namespace="elsewhere")


async def test_an_old_commit_comes_from_git_and_the_current_one_from_flux(world, flux, read):
    repo = Repo(world.dir / "repo")
    old, new = repo.commit({"a": "old"}), repo.commit({"a": "new"})
    await world.apply(flux_source(url=repo.url))
    await flux.publish("source", {"a": "from flux"}, revision=f"main@sha1:{new}")
    for pin, revision, text in [
        (f"main@sha1:{new}", f"main@sha1:{new}", "from flux"),
        (new[:9], f"sha1:{new}", "from flux"),
        (f"main@sha1:{old}", f"main@sha1:{old}", "old"),
    ]:
        artifact = await read(pinned=pin)
        assert (artifact.revision, artifact.origin) == (revision, "")
        assert await text_of(artifact, "a") == text


@pytest.mark.parametrize(
    ("files", "ignore", "kept"),
    [
        ({}, "", "app/a.yaml app/test/b.yaml test"),
        ({}, "/*\n# but\n!/app\ntest/", "app/a.yaml app/logo.png"),
        (
            {".sourceignore": ".*\n*.yaml", "app/.sourceignore": "!/a.yaml"},
            "test/",
            "app/a.yaml app/logo.png test",
        ),
    ],
)
async def test_an_old_commit_lacks_what_flux_ignores(world, flux, read, files, ignore, kept):
    repo = Repo(world.dir / "repo")
    names = ("app/a.yaml", "app/test/b.yaml", "app/logo.png", "test", ".sops.yaml", ".github/c")
    old = repo.commit(dict.fromkeys((*names, ".gitignore"), "x") | files)
    await world.apply(flux_source(url=repo.url, ignore=ignore))
    await flux.publish("source", {"a": "1"}, revision=f"main@sha1:{'1' * 40}")
    async with (await read(pinned=old)).snapshot.open() as root:
        found = sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())
    assert found == kept.split()


@pytest.mark.parametrize(
    ("kind", "spec", "why"),
    [
        ("Bucket", {}, "keeps no old revisions"),
        ("GitRepository", {"verify": {"secretRef": {"name": "keys"}}}, "spec.verify"),
        ("GitRepository", {"include": [{"repository": {"name": "other"}}]}, "spec.include"),
    ],
)
async def test_a_pin_that_cannot_be_honoured_is_refused(world, flux, read, kind, spec, why):
    await flux.install(kind)
    await world.apply(flux_source("source", kind, **spec))
    revision = await flux.publish("source", {"a": "1"}, kind=kind)
    assert (await read(kind, pinned=revision)).revision == revision
    with pytest.raises(TerminalError, match=why):
        await read(kind, pinned="sha1:" + "0" * 40)
