"""Rollouts when a canary is put back by hand, and when the hub is restored from a backup."""

from sealane.kube.resources import Resource
from sealane.registry import find_kind
from tests.support.fleet import release, stage
from tests.support.manifests import Live, config_map

KINDS = [Resource.of(find_kind(k)) for k in ("gitsource", "fleetrelease", "rollout", "manifestset")]
STAGES = [stage("canary", soakDuration="3600s"), stage("prod")]


async def back_up(world):
    await world.settle()
    return [await world.client.list(kind, world.namespace) for kind in KINDS]


async def restore(world, backup):
    await world.stop()
    for kind, saved in zip(KINDS, backup, strict=True):
        by_name = {obj["metadata"]["name"]: obj for obj in saved}
        for live in await world.client.list(kind, world.namespace):
            name, version = live["metadata"]["name"], live["metadata"]["resourceVersion"]
            if not (old := by_name.get(name)):
                await world.client.patch(
                    kind, world.namespace, name, {"metadata": {"finalizers": None}}
                )
                await world.client.delete(kind, world.namespace, name)
                continue
            old |= {"metadata": old["metadata"] | {"resourceVersion": version}}
            put = await world.client.replace(kind, old)
            await world.client.replace(kind, put | {"status": old["status"]}, subresource="status")
    await world.start()


async def roll_out(fleet, number, version):
    await fleet.push(version)
    await fleet.soak(number)
    await fleet.reaches(number, "COMPLETED")


async def begin(fleet, *objects):
    await fleet.begin(STAGES, *objects)
    await fleet.soak(1)
    await fleet.reaches(1, "COMPLETED")


async def test_a_soak_does_not_count_the_time_in_which_the_canary_was_put_back(fleet, world):
    await begin(fleet, release(template={"drift": {"repair": False}}))
    await fleet.push("B")
    await fleet.waits(2, "Soak")
    canary = Live(world.client, fleet.namespace("one"))
    await canary.patch(config_map("web"), {"data": {"version": "A"}}, manager="kubectl-edit")
    await fleet.waits(2, "Cluster")
    await world.skip(7200)
    await canary.patch(config_map("web"), {"data": {"version": "B"}}, manager="kubectl-edit")
    await fleet.soak(2, 1800)
    assert await fleet.versions() == ["B", "A"]
    await world.skip(1900)
    await fleet.reaches(2, "COMPLETED")


async def test_a_restored_rollout_neither_passes_nor_undoes_what_came_after_it(fleet, world):
    await begin(fleet)
    await fleet.push("B")
    await fleet.waits(2, "Soak")
    backup = await back_up(world)
    await fleet.soak(2)
    await roll_out(fleet, 3, "C")

    await restore(world, backup)
    await fleet.waits(3, "Soak")
    assert await fleet.versions() == ["C", "C"]
    production = (await world.get("manifestset/web-two"))["status"]
    assert (production["phase"], production["runCount"]) == ("Waiting", 1)
    assert (await world.get("rollout/web-2"))["status"]["state"] != "COMPLETED"
    await world.skip(3601)
    await fleet.reaches(3, "COMPLETED")
    assert await fleet.versions() == ["C", "C"]
