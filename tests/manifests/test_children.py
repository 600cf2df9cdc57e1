"""A parent set, whose objects are other deployables."""

import pytest

from sealane.api.plan import APPROVE
from sealane.api.view import View
from sealane.service.actions import set_suspended
from sealane.service.objects import annotate
from tests.manifests.test_set_hooks import argo
from tests.support.manifests import config_map
from tests.support.previews import drifted

APP, PARENT = "manifestset/app", "manifestset/parent"
ONE = config_map("one", a="1")


async def test_a_parent_does_not_resume_a_child_that_was_suspended_by_hand(world, sets):
    async def is_suspended_after(child):
        await sets.push(parent=[child])
        await sets.ready("parent")
        return View(await world.get(APP)).suspended

    async def is_drifted():
        return View(await world.get(APP)).true_condition("Drifted")

    await sets.push(parent=[sets.set(suspend=False)], app=[ONE])
    await sets.start(sets.set("parent"))
    await sets.ready("parent")
    child = await set_suspended(world.client, await sets.ready(), True)
    await annotate(world.client, child, {APPROVE: "plan"})
    await sets.patch(ONE, {"data": {"a": "by hand"}})
    await world.skip(5)
    await world.until(APP, is_drifted)
    assert (await sets.ready("parent"))["status"]["runCount"] == 1

    assert await is_suspended_after(sets.set(suspend=False, allowEmpty=True))
    assert await is_suspended_after(sets.set())
    assert (await world.get(APP))["metadata"]["annotations"][APPROVE] == "plan"
    assert (await sets.get(ONE))["data"] == {"a": "by hand"}

    await set_suspended(world.client, child, False)
    await drifted(world, APP, "False")
    assert (await sets.get(ONE))["data"] == {"a": "1"}
    assert await is_suspended_after(sets.set(suspend=True))
    assert not await is_suspended_after(sets.set())


@pytest.mark.long
async def test_a_parent_that_waits_for_its_child_leaves_it_a_worker(world, sets):
    await sets.push(parent=[sets.set(), config_map("later", argo(wave=1))], app=[ONE])
    await sets.start(sets.set("parent", skipAwait=False), namespace_workers=1)
    assert (await sets.ready("parent"))["status"]["runCount"] == 1
    await world.delete(PARENT)
    await world.gone(APP, PARENT)
