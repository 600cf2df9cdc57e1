"""ManifestSets on a second cluster."""

import asyncio

import pytest

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from tests.support.manifests import Live, config_map, deployment, manifest
from tests.support.members import Relay, add_cluster, kubeconfig
from tests.support.previews import approve, ask
from tests.support.waiting import until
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
    await world.apply(on_member(sets, approval="Destructive"))
    plan = await ask(world, "manifestset/app")
    assert [change["action"] for change in plan["changes"]] == ["Delete", "Create"]
    assert "retired" not in (await approve(world, "manifestset/app", plan))["status"]
    await world.edit("manifestset/app", approval="Never")
    assert not await sets.get(ONE)
    uid = await member.uid(ONE)

    for identifier in ("first", "second"):
        await world.edit("manifestset/app", provider={"clusterIdentifier": identifier})
        await sets.ready()
    assert await member.uid(ONE) == uid

    await world.delete("secret/member-kubeconfig", "cluster/member", "manifestset/app")
    await world.gone("manifestset/app", "cluster/member")
    assert not await member.get(ONE)


async def test_a_job_that_was_cleared_away_stays_complete_under_new_credentials(
    world, sets, member, member_plane
):
    pod = {"containers": [{"name": "main", "image": "example/app"}], "restartPolicy": "Never"}
    spec = {"ttlSecondsAfterFinished": 600, "template": {"spec": pod}}
    job = manifest("Job", "migrate", "batch/v1", spec=spec)
    await add_cluster(world, member_plane)
    await sets.push(app=[job])
    await sets.start(on_member(sets, skipAwait=False, drift={"repair": False}))
    await sets.fails("migrate", state="Running")
    conditions = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
    times = dict.fromkeys(("startTime", "completionTime"), "2020-01-01T00:00:00Z")
    status = {"conditions": conditions, "succeeded": 1, **times}
    await member.patch(job, {"status": status}, subresource="status")
    await sets.ready()
    await member.delete(job)

    await world.delete("secret/member-kubeconfig")
    await sets.fails("no Secret")
    await world.skip(60)
    await add_cluster(world, kubeconfig(member_plane, **{"tls-server-name": "localhost"}))
    obj = await world.wait("manifestset/app", lambda o: "no Secret" not in condition(o)["message"])
    assert (condition(obj)["status"], obj["status"]["runCount"]) == ("True", 1), condition(obj)

    await world.request("manifestset/app")
    await sets.fails("migrate", state="Running")
    await member.delete(job)
    await sets.fails("migrate is missing")


async def test_ready_follows_the_workload(world, sets, member, member_plane):
    await add_cluster(world, member_plane)
    web = deployment("web", annotations={"pulumi.com/timeoutSeconds": "90"})
    await sets.push(app=[web, ONE])
    await sets.start(on_member(sets, skipAwait=False, drift={"repair": False}))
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
    await sets.fails("web", state="Running")
    await world.clock.skip(90)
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


class Proxy(Relay):
    """Answers CONNECT, and carries whatever follows to the plane."""

    tunnels = 0

    async def _carry(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.tunnels += 1
        await super()._carry(reader, writer)


async def deploy(world, sets, way, **provider):
    await add_cluster(world, way)
    await sets.push(app=[ONE])
    await sets.start(on_member(sets, provider=provider))
    return await sets.ready()


async def test_a_kubeconfig_that_gains_a_proxy_recreates_nothing(world, sets, member, member_plane):
    await deploy(world, sets, member_plane)
    uid = await member.uid(ONE)
    async with Proxy(member_plane) as proxy:
        through = {"proxy-url": proxy.url.replace("https:", "http:")}
        await add_cluster(world, kubeconfig(member_plane, **through))
        await until(lambda: asyncio.sleep(0, proxy.tunnels))
        await sets.push(app=[config_map("one", v="2")])
        status = (await sets.ready())["status"]
    assert (status["runCount"], "retired" in status) == (2, False)
    assert (await member.uid(ONE), (await member.get(ONE))["data"]) == (uid, {"v": "2"})


async def test_delete_unreachable_outlasts_a_401_and_a_short_outage(
    world, sets, member, member_plane
):
    async with Relay(member_plane) as relay:
        await deploy(world, sets, relay, deleteUnreachable=True)
        await add_cluster(world, kubeconfig(member_plane, user={"token": "has-expired"}))
        await sets.fails("refuses the credentials")
        await world.delete("manifestset/app")
        await sets.fails("ABANDON")
        await world.skip(7200)
        assert (await world.get("manifestset/app"))["status"]["inventory"]

        relay.cut()
        await add_cluster(world, relay)
        await world.wait("manifestset/app", lambda o: condition(o)["reason"] == "Unreachable")
        await world.skip(600)
        assert (await world.get("manifestset/app"))["status"]["inventory"]
        relay.mend()
        await world.clock.skip(300)
        await world.gone("manifestset/app")
    assert not await member.get(ONE)


async def test_delete_unreachable_gives_up_after_a_long_outage(world, sets, member, member_plane):
    async with Relay(member_plane) as relay:
        await deploy(world, sets, relay, deleteUnreachable=True)
        relay.cut()
        await world.delete("manifestset/app")
        await sets.fails("ABANDON")
        await world.clock.skip(3700)
        await world.gone("manifestset/app")
    assert await member.get(ONE)


async def test_skip_update_unreachable_stays_ready_and_catches_up(
    world, sets, member, member_plane
):
    async with Relay(member_plane) as relay:
        before = (await deploy(world, sets, relay, skipUpdateUnreachable=True))["status"]
        relay.cut()
        await world.clock.skip(70)
        await world.wait("manifestset/app", lambda o: condition(o, "UpdatesSkipped"))
        await sets.push(app=[config_map("one", v="2")])
        await world.settle()
        status = (await world.ready("manifestset/app"))["status"]
        assert status["lastAppliedRevision"] == before["lastAppliedRevision"]
        relay.mend()
        await world.clock.skip(70)
        assert not condition(await sets.ready(), "UpdatesSkipped")
    assert (await member.get(ONE))["data"] == {"v": "2"}


async def test_a_dead_cluster_delays_no_other_set(world, sets, member_plane):
    async with Relay(member_plane) as relay:
        relay.stall()
        await add_cluster(world, relay)
        await sets.push(app=[ONE])
        stuck = [on_member(sets, name=f"a-{n}", path="app") for n in range(24)]
        await sets.start(*stuck, sets.set())
        await sets.ready()
        # The first request to the dead cluster has not even timed out yet.
        assert not condition(await world.get("manifestset/a-0"))
        relay.cut()
        await sets.fails("", "a-0")
