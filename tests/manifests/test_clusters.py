"""ManifestSets on a second cluster."""

import pytest
from tests.support.members import add_cluster

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from tests.support.manifests import Live, config_map, deployment, manifest
from tests.support.world import condition

ONE = config_map("one", v="1")
AVAILABLE = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}


@pytest.fixture
async def member(world, member_plane):
    async with KubeClient(load_connection(member_plane.kubeconfig)) as client:
        live = Live(client, world.namespace)
        await live.create(
            manifest("Namespace", world.namespace)
            | {"metadata": {"name": world.namespace, "namespace": ""}}
        )
        yield live


def on_member(sets, **spec):
    provider = {"namespace": sets.namespace, **spec.pop("provider", {})}
    return sets.set(clusterRef={"name": "member"}, provider=provider, **spec)


async def test_a_set_that_moves_to_another_cluster_clears_the_old_one(
    world, sets, member, member_plane
):
    await add_cluster(world, member_plane)
    await sets.push(app=[ONE])
    await sets.start()
    await sets.ready()
    await world.apply(on_member(sets))
    assert "retired" not in (await sets.ready())["status"]
    assert not await sets.get(ONE)
    uid = await member.uid(ONE)

    for identifier in ("first", "second"):
        await world.edit("manifestset/app", provider={"clusterIdentifier": identifier})
        await sets.ready()
    assert await member.uid(ONE) == uid

    await world.delete("secret/member", "cluster/member", "manifestset/app")
    await world.gone("manifestset/app", "cluster/member")
    assert not await member.get(ONE)


async def test_ready_follows_the_workload(world, sets, member, member_plane):
    await add_cluster(world, member_plane)
    web = deployment("web", annotations={"pulumi.com/timeoutSeconds": "90"})
    await sets.push(app=[web, ONE])
    await sets.start(on_member(sets, skipAwait=False))
    await sets.fails(f"Deployment {world.namespace}/web", state="Running")
    await world.clock.skip(90)
    assert condition(await sets.fails("web"))["reason"] == "HealthCheckFailed"

    async def report(generation, **counts):
        conditions = [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ]
        status = AVAILABLE | counts | {"observedGeneration": generation, "conditions": conditions}
        await member.patch(web, {"status": status}, subresource="status")

    await report(1)
    await sets.ready()
    await report(1, readyReplicas=0, availableReplicas=0)
    await sets.fails("web")
    await report(1)
    await sets.ready()

    commit = await sets.push(app=[deployment("web", minReadySeconds=1)])
    await sets.fails("web", state="Running")
    assert not any(
        commit in each["status"].get("lastAppliedRevision", "")
        and condition(each)["status"] == "True"
        for each in world.seen
        if each["kind"] == "ManifestSet" and "status" in each
    )
    await report(2)
    await sets.ready()
    await member.delete(web)
    assert (await sets.fails("missing"))["status"]["runCount"] == 2
