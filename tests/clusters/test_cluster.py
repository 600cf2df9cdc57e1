import asyncio
import json

import pytest

from sealane.clusters.controller import VersionPoller
from sealane.clusters.versions import Versions
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.resources import NAMESPACES, Resource
from tests.support.members import Relay, StandIn, add_cluster, cluster, kubeconfig
from tests.support.world import condition

NODES = Resource("v1", "Node", "nodes", namespaced=False)
NAME = "cluster/member"


async def test_status_has_identity_and_versions_as_far_as_they_may_be_read(world, member_plane):
    nodes = {"a": "v1.31.0", "b": "v1.32.1", "c": "v1.32.1"}
    admin = json.loads(kubeconfig(member_plane))["users"][0]["user"]
    await add_cluster(world, member_plane)
    await add_cluster(world, kubeconfig(member_plane, admin | {"as": "nobody"}), "limited")
    async with KubeClient(load_connection(member_plane.kubeconfig)) as member:
        for name, version in nodes.items():
            status = {"nodeInfo": {"kubeletVersion": version}}
            await member.create(NODES, {"metadata": {"name": name}, "status": status})
        try:
            await world.start()
            status = (await world.ready(NAME))["status"]
            limited = (await world.ready("cluster/limited"))["status"]
        finally:
            for name in nodes:
                await member.delete(NODES, "", name)
        system = await member.get(NAMESPACES, "", "kube-system")
        version = (await member.request("GET", "/version"))["gitVersion"]
    assert (status["reachable"], status["identity"]) == (True, system["metadata"]["uid"])
    assert status["controlPlaneVersion"] == limited["controlPlaneVersion"] == version
    assert status["nodeVersions"] == {"v1.31.0": 1, "v1.32.1": 2}
    assert "nodeVersions" not in limited


async def test_checks_write_nothing_until_contact_is_lost(world, member_plane):
    async with Relay(member_plane) as relay:
        await add_cluster(world, relay)
        await world.start()
        first = await world.ready(NAME)
        await world.skip(7200)
        assert await world.get(NAME) == first
        relay.cut()
        await world.skip(61)
        lost = await world.in_state(NAME, "Failed", "cannot reach")
        assert (lost["status"]["reachable"], condition(lost)["reason"]) == (False, "Unreachable")
        contact = lost["status"]["lastContactTime"]
        assert first["status"]["lastContactTime"] < contact
        assert contact < condition(lost, "Silent")["lastTransitionTime"]
        await world.skip(4000)
        assert await world.get(NAME) == lost
        relay.mend()
        await world.skip(61)
        assert not condition(await world.ready(NAME), "Silent")


async def test_the_secret_is_waited_for_and_either_usual_key_will_do(world, member_plane):
    await world.apply(cluster(kubeconfigRef={"name": "config"}))
    await world.start()
    await world.in_state(NAME, "Failed", "no Secret config")
    await world.secret("config", other="text")
    await world.in_state(NAME, "Failed", "has no key value")
    await world.secret("config", **{"value.yaml": "token: [hunter2-unclosed"})
    assert "hunter2" not in json.dumps(await world.in_state(NAME, "Stalled", "not a kubeconfig"))
    await world.secret("config", **{"value.yaml": kubeconfig(member_plane)})
    await world.ready(NAME)


@pytest.mark.parametrize(
    ("spec", "saying"),
    [
        ({"auth": {"gke": {}}}, "spec.auth needs spec.kubeconfigRef"),
        ({"kubeconfigRef": {"name": "a"}, "provider": {"kubeconfig": "{}"}}, "cannot go with"),
    ],
)
async def test_a_contradictory_spec_stalls(world, spec, saying):
    await world.apply(cluster(**spec))
    await world.start()
    await world.in_state(NAME, "Stalled", saying)


async def test_a_deleted_cluster_waits_until_nothing_names_it(world, member_plane):
    source = {"kind": "GitSource", "name": "source"}
    spec = {"sourceRef": source, "clusterRef": {"name": "member"}, "suspend": True}
    head = {"apiVersion": "sealane.dev/v1", "kind": "ManifestSet", "metadata": {"name": "app"}}
    await world.apply(head | {"spec": spec})
    await world.patch("manifestset/app", {"status": {"target": {"cluster": "member"}}}, "status")
    await add_cluster(world, member_plane)
    await world.start()
    await world.ready(NAME)
    await world.delete(NAME)
    await world.wait(NAME, lambda obj: "in use by ManifestSet/app" in condition(obj)["message"])
    await world.edit("manifestset/app", clusterRef=None)
    await world.settle()
    assert await world.get(NAME)
    await world.patch("manifestset/app", {"status": {"target": None}}, "status")
    await world.gone(NAME)


async def test_clusters_with_one_login_share_one_poll_which_outlives_any_of_them(
    world, monkeypatch
):
    async def upgraded(*_):
        return Versions("v2.0.0")

    async def requests_in(seconds):
        server.logins.clear()
        await world.skip(seconds)
        return len(server.logins)

    async with StandIn() as server:
        await add_cluster(world, server, "a")
        for name in "bc":
            await world.apply(cluster(name, kubeconfigRef={"name": "a-kubeconfig"}, interval="2m"))
        await world.start()
        await world.settle()
        one_poll = await requests_in(61)
        assert one_poll == await requests_in(61) == 4
        await world.delete("cluster/a")
        await world.gone("cluster/a")
        await world.settle()
        assert (await requests_in(61), await requests_in(61)) == (0, one_poll)
        monkeypatch.setattr("sealane.clusters.controller.read_versions", upgraded)
        await world.skip(121)
        for name in "bc":
            status = (await world.get(f"cluster/{name}"))["status"]
            assert status["controlPlaneVersion"] == "v2.0.0"


async def test_a_request_is_not_answered_by_a_poll_that_began_before_it(world, monkeypatch):
    versions, polling, asked = ["v1.0.0", "v2.0.0"], asyncio.Event(), asyncio.Event()
    read = VersionPoller.read

    async def slowly(*_):
        found = Versions(versions.pop(0))
        polling.set()
        await asked.wait()
        return found

    async def noting(self, reader, *arguments, bypass_cache):
        if bypass_cache:
            asked.set()
        return await read(self, reader, *arguments, bypass_cache=bypass_cache)

    async with StandIn() as server:
        await add_cluster(world, server, "a", interval="1h")
        await world.apply(cluster("b", kubeconfigRef={"name": "a-kubeconfig"}, interval="2h"))
        await world.start()
        await world.settle()
        monkeypatch.setattr("sealane.clusters.controller.read_versions", slowly)
        monkeypatch.setattr(VersionPoller, "read", noting)
        await world.clock.skip(3601)
        await polling.wait()
        await world.request("cluster/b")
        await world.settle()
        assert (await world.get("cluster/b"))["status"]["controlPlaneVersion"] == "v2.0.0"
