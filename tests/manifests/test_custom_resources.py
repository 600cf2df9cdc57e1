"""A set that holds custom resources which have no status yet."""

from sealane.kube.expected_status import STATUS_SECONDS
from tests.support.manifests import config_map, crd, manifest
from tests.support.world import condition


async def test_a_set_and_its_dependents_wait_for_a_status_that_will_come(world, sets):
    def waits_for(text):
        return world.wait("manifestset/app", lambda o: text in condition(o).get("message", ""))

    definition = crd(group := f"{world.namespace}.example.com")
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    silent = manifest("Widget", "silent", f"{group}/v1")
    child, later = sets.set("child", suspend=True), config_map("later")
    await sets.push(app=[definition, silent, child], child=[config_map("child")], later=[later])
    await sets.start(sets.set(skipAwait=False), sets.set("later", dependsOn=[{"name": "app"}]))
    await waits_for("/child: ")

    await world.clock.skip(STATUS_SECONDS + 2)
    waiting = await world.wait("manifestset/app", lambda o: "silent" not in condition(o)["message"])
    assert condition(waiting)["status"] != "True"
    assert not await sets.get(later)

    await sets.patch(child, {"spec": {"suspend": False}})
    await sets.ready("later")
