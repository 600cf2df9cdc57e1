"""What stays on a cluster that an owner has left is listed, and can be resumed or destroyed."""

import pytest

from sealane.api.requests import DESTROY_LEFT_BEHIND
from sealane.api.view import View
from tests.apply.test_handover import CLAIM, Owners
from tests.manifests import test_clusters
from tests.support.manifests import config_map
from tests.support.members import add_cluster

OLD, BOTH = config_map("old"), config_map("both")
member = test_clusters.member


def left(obj):
    return obj["status"].get("leftBehind", [])


async def destroy(world, key, entry, attempt=1):
    annotations = {DESTROY_LEFT_BEHIND: f"{entry['id']}@{attempt}"}
    await world.patch(key, {"metadata": {"annotations": annotations}})


@pytest.mark.long
@pytest.mark.parametrize("name", ["set", "chart1"])
async def test_a_cluster_is_pointed_at_another_server(world, member, member_plane, name):
    owners, hub = Owners(world), world.kubeconfig.read_text()
    make = owners.set if name == "set" else owners.chart
    owner = make(name, clusterRef={"name": "member"}, provider={"namespace": world.namespace})
    key = f"{owner['kind'].lower()}/{name}"

    async def moved_from(obj):
        def check(new):
            return View(new).ready and new["status"]["target"] != obj["status"]["target"]

        return await world.wait(key, check)

    await add_cluster(world, member_plane)
    await owners.declare(**{name: [OLD, BOTH]})
    await owners.start(owner)
    first = await world.ready(key)
    await world.edit(key, suspend=True)
    await add_cluster(world, hub)
    await owners.declare(**{name: [BOTH]})
    await world.edit(key, suspend=False, approval="Destructive")
    plan = (await world.wait(key, lambda o: o["status"].get("plan")))["status"]["plan"]
    assert (plan["changes"][0]["action"], plan["destructive"]) == ("Move", True)
    await world.edit(key, approval="Never")
    second = await moved_from(first)
    [entry] = left(second)
    assert first["status"]["target"]["identity"] in entry["description"]
    assert await member.get(OLD)

    await destroy(world, key, entry)
    await world.wait(key, lambda o: "create one that does" in left(o)[0].get("message", ""))

    # Back on the first server, it prunes what has left the source since.
    uid = await member.uid(BOTH)
    await add_cluster(world, member_plane)
    third = await moved_from(second)
    [entry] = left(third)
    assert second["status"]["target"]["identity"] in entry["description"]
    assert (await member.uid(OLD), await member.uid(BOTH)) == (None, uid)

    await add_cluster(world, hub, "another")
    await world.ready("cluster/another")
    await destroy(world, key, entry)
    done = await world.wait(key, lambda o: not left(o))
    assert (await owners.uid(BOTH), await member.uid(BOTH)) == (None, uid)
    for field in ("target", "inventory", "applied", "revision"):
        assert done["status"].get(field) == third["status"].get(field)

    await add_cluster(world, hub)
    [entry] = left(await moved_from(third))
    await world.delete(key)
    await world.gone(key)
    assert await member.get(BOTH)
    assert f"{entry['description']} still exists" in str(await world.events(name))


@pytest.mark.long
async def test_a_set_that_moves_lists_the_claim_and_the_files_that_stay(
    world, member, member_plane
):
    owners, key, out = Owners(world), "manifestset/app", world.dir / "out"
    await add_cluster(world, member_plane)
    await owners.push(app=[CLAIM, BOTH])
    await owners.start(
        owners.set(clusterRef={"name": "member"}, provider={"namespace": world.namespace})
    )
    await owners.ready()
    await world.edit(key, clusterRef=None)
    [entry] = left(await owners.ready())
    assert [each["names"] for each in entry["record"]["inventory"]] == [["data"]]
    assert not await member.get(BOTH)

    await destroy(world, key, entry)
    plan = (await world.wait(key, lambda o: o["status"].get("plan")))["status"]["plan"]
    assert "deletionTimestamp" not in (await member.get(CLAIM))["metadata"]
    await world.patch(key, {"metadata": {"annotations": {"sealane.dev/approve": plan["id"]}}})
    await world.wait(key, lambda o: not left(o))
    claim = await member.get(CLAIM)
    assert not claim or "deletionTimestamp" in claim["metadata"]
    assert "deletionTimestamp" not in (await owners.get(CLAIM))["metadata"]

    for folder in ("one", "two"):
        await world.edit(key, provider={"renderYamlToDirectory": str(out / folder)})
        entries = left(await owners.ready())
    assert [str(out / "one") in each["description"] for each in entries] == [False, True]
    await destroy(world, key, entries[1])
    await world.wait(key, lambda o: len(left(o)) == 1)
    assert {file.parts[-3] for file in out.glob("*/*/*")} == {"two"}
