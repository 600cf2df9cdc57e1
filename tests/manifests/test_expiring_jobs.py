"""Ordinary Jobs that have a TTL. Deleting one stands in for the TTL controller."""

import pytest

from sealane.api.view import View
from tests.manifests.test_set_hooks import APP, argo, uid, waiting
from tests.support.hooks import end_job, job, run_job, running_job
from tests.support.manifests import config_map
from tests.support.world import condition

MIGRATE = job("migrate", ttlSecondsAfterFinished=0)


async def test_a_wave_knows_how_a_job_ended_that_is_gone(world, sets):
    later = config_map("later", argo(wave=1))
    await sets.push(app=[MIGRATE, later, job("smoke", argo("PostSync"))])
    await sets.start(sets.set(skipAwait=False))
    await waiting(world, "applying")
    failed = await run_job(world, "migrate", fails=True)
    await sets.delete(failed)
    await world.wait(APP, lambda obj: obj["status"].get("history") or "smoke" in View(obj).message)
    assert not await sets.get(later)

    await sets.delete(await run_job(world, "migrate"))
    await run_job(world, "smoke")
    await sets.ready()
    assert not await sets.get(MIGRATE)


@pytest.mark.long
async def test_a_job_that_is_deleted_before_it_ends_is_created_again(world, sets):
    await sets.push(app=[MIGRATE])
    await sets.start(sets.set(skipAwait=False))
    await world.wait(APP, lambda obj: obj["status"].get("phase") == "Verifying")
    await sets.delete(first := await running_job(world, "migrate"))
    second = await running_job(world, "migrate")
    assert uid(second) != uid(first)
    await end_job(world, second)
    await sets.ready()
    await sets.delete(second)
    await world.skip(601)
    done = await sets.ready()
    assert (done["status"]["runCount"], condition(done, "Drifted")["status"]) == (2, "False")
