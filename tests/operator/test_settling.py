"""`settled` promises that every status is current, which `sealane up --once` relies on."""

import asyncio

import pytest

from sealane.base.errors import SealaneError
from sealane.kube.errors import api_error
from tests.support.git import Repo
from tests.support.waiting import until
from tests.support.world import condition, git_source


@pytest.fixture
async def refusals(world, monkeypatch):
    """A source that was Ready and no longer can be. Status writes fail while the list has any."""
    (repo := Repo(world.dir / "repo")).commit({})
    await world.apply(git_source(repo.url))
    await world.start()
    await world.ready("gitsource/source")
    await world.stop()
    (world.dir / "repo").rename(world.dir / "moved")
    replace, refusals = world.client.replace, []

    async def failing(*arguments, **options):
        if refusals:
            raise api_error(500, {"message": refusals.pop()})
        return await replace(*arguments, **options)

    monkeypatch.setattr(world.client, "replace", failing)
    return refusals


async def test_it_waits_for_a_status_write_that_failed(world, refusals):
    refusals.append("etcd is busy")
    await world.start()
    await world.operator.settled()
    assert [condition(obj)["status"] for obj in world.operator.objects()] == ["False"]


async def test_it_names_a_status_that_cannot_be_written(world, refusals):
    refusals += ["etcd is full"] * 100
    await world.start()
    settled = asyncio.create_task(world.operator.settled())

    async def gave_up():
        await world.clock.skip(5)
        return settled.done()

    await until(gave_up)
    with pytest.raises(SealaneError, match=r"status of GitSource/source .*etcd is full"):
        await settled
