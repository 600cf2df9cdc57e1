"""Only the Secrets and ConfigMaps that something refers to are held, and a change wakes it."""

import base64

import pytest

from sealane.base.key import Key
from sealane.kube.errors import ApiError
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.runtime.manager import Manager
from sealane.runtime.reader import MissingReference, Reader
from sealane.runtime.tracker import ReadTracker
from tests.support.api_proxy import refusal, running
from tests.support.waiting import until


class NotingHub(Manager):
    def __init__(self, client, world):
        super().__init__(client, world.clock, [world.namespace])
        self.woken = []
        self.tracker._enqueue = lambda key: self.woken.append(key.name)

    def reader(self, name):
        return Reader(self, Key("Stack", self.namespaces[0], name))

    async def one_pass(self, name, *secrets):
        reader = self.reader(name)
        found = [await reader.find(SECRETS, secret) for secret in secrets]
        reader.finish()
        return found

    async def wakes(self, *names):
        await until(lambda: self.woken)
        assert sorted(self.woken) == list(names)
        self.woken.clear()


@pytest.fixture
async def hub(world, proxy):
    hub = NotingHub(proxy.client, world)
    async with running(hub.run()):
        yield hub


def whole_reads(proxy):
    """What each request that was answered with data, not just metadata, asked for."""
    whole = (r for r in proxy.requests if "PartialObjectMetadata" not in r.headers["Accept"])
    return [request.path.rpartition("/")[2] for request in whole]


async def test_a_secret_is_read_once_and_unrelated_ones_never(world, proxy, hub):
    await world.secret("used", key="one")
    await world.secret("unrelated", key="x")
    for name in ("a", "b", "a"):
        assert await hub.one_pass(name, "used") == [{"key": "one"}]
    await hub.one_pass("bystander")
    await world.secret("unrelated", key="y")
    await world.secret("used", key="two")
    await hub.wakes("a", "b")
    assert await hub.one_pass("a", "used") == [{"key": "two"}]
    assert whole_reads(proxy) == ["used", "used"]


async def test_a_secret_is_dropped_with_its_last_reader(world, proxy, hub):
    await world.secret("used", key="one")
    await hub.one_pass("a", "used")
    await hub.one_pass("b", "used")
    await hub.one_pass("a")
    await hub.one_pass("b", "used")
    assert whole_reads(proxy) == ["used"]
    await hub.one_pass("b")
    assert hub.tracker.tracked("Secret") == []
    await hub.one_pass("a", "used")
    assert whole_reads(proxy) == ["used", "used"]


async def test_a_secret_that_comes_or_goes_wakes_its_reader(world, hub):
    assert await hub.one_pass("a", "late") == [None]
    await world.secret("late", key="here")
    await hub.wakes("a")
    assert await hub.one_pass("a", "late") == [{"key": "here"}]
    await world.delete("secret/late")
    await hub.wakes("a")
    assert await hub.one_pass("a", "late") == [None]


async def test_a_change_that_the_watch_missed_is_not_lost(world, proxy, hub):
    await world.secret("used", key="one")
    await hub.one_pass("a", "used")
    await proxy.watched()
    proxy.down = True
    proxy.cut()
    await world.secret("used", key="two")
    proxy.answers, proxy.down = [refusal(410)], False
    await hub.wakes("a")
    assert await hub.one_pass("a", "used") == [{"key": "two"}]


async def test_a_first_read_in_another_namespace_wakes_nobody(hub):
    await hub.one_pass("a", "used")
    await hub.reader("b").find(SECRETS, "other", "default")
    assert hub.woken == []


async def test_a_watch_that_is_forbidden_fails_the_read(proxy, hub):
    proxy.answers.append(refusal(403, "secrets is forbidden"))
    with pytest.raises(ApiError, match="secrets is forbidden"):
        await hub.one_pass("a", "used")


async def test_values_keep_their_bytes_and_secret_ones_are_masked(world, hub):
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}}
    binary = {"raw": base64.b64encode(b"\xff\x00").decode()}
    await world.apply(head | {"data": {"text": "plain"}, "binaryData": binary})
    await world.secret("login", username="alice", password="hunter22", empty="")
    reader = hub.reader("a")
    data = await reader.read_all(CONFIG_MAPS, "map", "spec.envs")
    assert (data["text"], data["raw"].encode(errors="surrogateescape")) == ("plain", b"\xff\x00")
    assert (await reader.read_all(SECRETS, "login", "spec.secretRef"))["empty"] == ""
    assert reader.redact("plain alice hunter22") == "plain alice [secret]"
    with pytest.raises(MissingReference, match=r"spec\.x: .* no key y; .* empty, password"):
        await reader.value(SECRETS, "login", "y", "spec.x")


def test_overlapping_reads_of_one_object_leave_the_last_one_tracked():
    woken, reader, secret = [], Key("Stack", "ns", "a"), Key("Secret", "ns", "s")
    tracker = ReadTracker(woken.append)
    tracker.track(reader, secret)
    tracker.keep_only(reader, set())
    tracker.keep_only(reader, {secret})
    tracker.changed(secret)
    tracker.keep_only(reader, set())
    assert (woken, tracker.tracked("Secret")) == ([reader], [])
