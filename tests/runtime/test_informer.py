"""A watch cache stays true to the API server, whatever happens on the way."""

import asyncio
import json

import pytest
from aiohttp import web

from sealane.api.kinds import PROGRAM
from sealane.base.key import Key
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.runtime.informer import Informer
from tests.support.api_proxy import refusal, running
from tests.support.waiting import until

PROGRAMS = Resource.of(PROGRAM)


def program(name, number=0):
    head = {"apiVersion": "pulumi.com/v1", "kind": "Program", "metadata": {"name": name}}
    return head | {"program": {"outputs": {"n": number}}}


class Cache(Informer):
    def __init__(self, client, namespace):
        super().__init__(client, PROGRAMS, [namespace])
        self.changes = []
        self.listeners.append(self.changes.append)

    def numbers(self):
        return {key.name: obj["program"]["outputs"]["n"] for key, obj in self.objects.items()}

    async def holds(self, **numbers):
        await until(lambda: self.numbers() == numbers, timeout=30, describe=self.numbers)


@pytest.fixture
def cache(world, proxy):
    return Cache(proxy.client, world.namespace)


async def test_lists_in_pages_then_follows_changes(world, proxy, cache, monkeypatch):
    monkeypatch.setattr("sealane.kube.client.PAGE_SIZE", 2)
    await world.apply(*map(program, "abcde"))
    async with running(cache.run()):
        await cache.synced()
        assert sorted(cache.numbers()) == list("abcde")
        await world.apply(program("a", 1), program("f"))
        await world.delete("program/b", "program/c")
        await cache.holds(a=1, d=0, e=0, f=0)
    assert (len(proxy.lists()), len(proxy.watches())) == (3, 1)
    assert not any("managedFields" in obj["metadata"] for obj in cache.objects.values())


async def test_a_dropped_connection_resumes_without_a_list(world, proxy, cache):
    await world.apply(program("a"), program("b"))
    async with running(cache.run()):
        await proxy.watched()
        proxy.down = True
        proxy.cut()
        await world.apply(program("a", 1))
        await world.delete("program/b")
        await until(lambda: len(proxy.watches()) > 1)
        assert cache.watches[0].error.reason == "Unreachable"
        proxy.down = False
        await cache.holds(a=1)
    assert len(proxy.lists()) == 1
    assert cache.watches[0].error is None


async def test_lost_history_makes_a_list_that_tells_only_what_changed(world, proxy, cache):
    await world.apply(*map(program, ("same", "edited", "deleted")))
    async with running(cache.run()):
        await proxy.watched()
        proxy.down, proxy.expired = True, 1
        proxy.cut()
        cache.changes.clear()
        await world.apply(program("edited", 1), program("added"))
        await world.delete("program/deleted")
        proxy.down = False
        await cache.holds(same=0, edited=1, added=0)
    assert len(proxy.lists()) == 2
    told = sorted((c.key.name, bool(c.old), bool(c.new)) for c in cache.changes)
    assert told == [("added", False, True), ("deleted", True, False), ("edited", True, True)]


async def test_a_bookmark_moves_the_point_to_resume_from(world, proxy, cache):
    async with running(cache.run()):
        await proxy.watched()
        version = str(int(proxy.watches()[0].query["resourceVersion"]) + 1)
        await world.config_map("unrelated")
        bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": version}}}
        # A line may come in any number of pieces. The last one here breaks the stream.
        line = json.dumps(bookmark).encode()
        for piece in (line[:20], line[20:] + b"\n", b"<html>bad gateway</html>\n"):
            await proxy.inject(piece)
            await asyncio.sleep(0.01)
        await until(lambda: len(proxy.watches()) > 1)
    query = proxy.watches()[1].query
    assert int(query["resourceVersion"]) >= int(version)
    assert query["allowWatchBookmarks"] == "true"
    assert (cache.changes, len(proxy.lists())) == ([], 1)


async def test_a_refused_list_is_told_and_tried_again(world, proxy, cache):
    await world.apply(program("a"))
    proxy.answers += [refusal(403, "programs is forbidden"), refusal(410)]
    async with running(cache.run()):
        with pytest.raises(ApiError, match="programs is forbidden"):
            await cache.watches[0].started()
        await cache.holds(a=0)
        await cache.watches[0].started()


@pytest.mark.parametrize("ending", [lambda: refusal(410), web.Response], ids=["expired", "closed"])
async def test_streams_that_end_at_once_are_backed_off(proxy, cache, monkeypatch, ending):
    tries = []
    monkeypatch.setattr("sealane.runtime.list_watch.backoff", lambda n, **_: tries.append(n) or 0)
    async with running(cache.run()):
        await proxy.watched()
        proxy.answers += [ending() for _ in range(3)]
        proxy.cut()
        await until(lambda: len(tries) >= 4)
    assert tries[:4] == [1, 2, 3, 4]


async def test_a_late_event_never_undoes_our_own_write(world, proxy, cache):
    await world.apply(program("a"))
    async with running(cache.run()):
        await proxy.watched()
        proxy.down = True
        proxy.cut()
        cache.changes.clear()
        cache.update(await world.apply(program("a", 1), program("a", 2)))
        assert cache.numbers() == {"a": 2}
        await world.apply(program("last"))
        proxy.down = False
        await cache.holds(a=2, last=0)
    told = [(change.key, change.own) for change in cache.changes]
    key = Key("Program", world.namespace, "a")
    assert told == [(key, True), (key._replace(name="last"), False)]


async def test_a_write_is_not_shown_by_an_earlier_object_of_its_name(world, proxy, cache):
    await world.apply(program("a"))
    async with running(cache.run()):
        await proxy.watched()
        proxy.down = True
        proxy.cut()
        await world.delete("program/a")
        written = await world.apply(program("a", 1))
        proxy.down = False
        await cache.wait_for(written)
        assert cache.numbers() == {"a": 1}
