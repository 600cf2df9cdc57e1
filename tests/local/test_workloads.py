"""The real workload controllers and scheduler, on simulated nodes."""

import uuid

import pytest

from sealane.kube.resources import DEPLOYMENTS, NAMESPACES, PODS, Resource
from sealane.local.simulated.nodes import DEFAULT_NODES, NODES
from sealane.local.simulated.pods import ANNOTATION
from sealane.local.simulated.simulator import SERVICES
from sealane.local.simulated.volumes import CLAIMS, VOLUMES
from tests.support.waiting import until

STATEFUL_SETS = Resource("apps/v1", "StatefulSet", "statefulsets")
DAEMON_SETS = Resource("apps/v1", "DaemonSet", "daemonsets")
JOBS = Resource("batch/v1", "Job", "jobs")
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


class Space:
    def __init__(self, client):
        self.client, self.name = client, f"t-{uuid.uuid4().hex[:8]}"

    async def create(self, resource, name, spec):
        metadata = {"name": name, "namespace": self.name}
        await self.client.create(resource, {"metadata": metadata, "spec": spec})

    async def workload(self, resource, name, behavior=None, **spec):
        pod = {"containers": [{"name": "app", "image": "app:1"}]}
        pod["initContainers"] = [{"name": "init", "image": "app:1"}]
        if resource is JOBS:
            pod["restartPolicy"] = "Never"
        else:
            spec["selector"] = {"matchLabels": {"app": name}}
        annotations = {ANNOTATION: behavior} if behavior else {}
        metadata = {"labels": {"app": name}, "annotations": annotations}
        await self.create(resource, name, {"template": {"metadata": metadata, "spec": pod}, **spec})

    async def has(self, resource, name, **fields):
        async def matches():
            status = (await self.client.get(resource, self.name, name))["status"]
            return all(status.get(key) == value for key, value in fields.items())

        await until(matches)


@pytest.fixture
async def space(nodes):
    space = Space(nodes.client)
    await nodes.client.create(NAMESPACES, {"metadata": {"name": space.name}})

    async def has_account():
        accounts = Resource("v1", "ServiceAccount", "serviceaccounts")
        return await nodes.client.find(accounts, space.name, "default")

    await until(has_account)
    return space


async def test_workloads_become_ready_and_finish_deleting(nodes, space):
    template = {"metadata": {"name": "data"}, "spec": CLAIM | {"storageClassName": "gp3"}}
    await space.workload(DEPLOYMENTS, "web", replicas=2)
    await space.workload(STATEFUL_SETS, "db", replicas=2, volumeClaimTemplates=[template])
    await space.workload(DAEMON_SETS, "agent")
    await space.workload(JOBS, "migrate")
    await space.create(CLAIMS, "files", CLAIM)
    await space.create(SERVICES, "web", {"type": "LoadBalancer", "ports": [{"port": 80}]})

    await space.has(DEPLOYMENTS, "web", availableReplicas=2)
    await space.has(STATEFUL_SETS, "db", availableReplicas=2)
    await space.has(DAEMON_SETS, "agent", numberAvailable=3)
    await space.has(JOBS, "migrate", succeeded=1)
    await space.has(CLAIMS, "files", phase="Bound")
    address = {"hostname": f"web.{space.name}.sealane.invalid"}
    await space.has(SERVICES, "web", loadBalancer={"ingress": [address]})

    for resource, name in (STATEFUL_SETS, "db"), (CLAIMS, "data-db-0"), (CLAIMS, "files"):
        await nodes.client.delete(resource, space.name, name)

    async def only_the_kept_claim_is_left():
        claims = [v["spec"]["claimRef"] for v in await nodes.client.list(VOLUMES)]
        left = [claim["name"] for claim in claims if claim["namespace"] == space.name]
        pods = await nodes.client.list(PODS, space.name, selector="app=db")
        return left == ["data-db-1"] and not pods

    await until(only_the_kept_claim_is_left)


async def test_an_annotation_breaks_a_pod_or_a_job(nodes, space):
    await space.workload(DEPLOYMENTS, "web", replicas=2)
    await space.workload(JOBS, "migrate", "crash", backoffLimit=0)
    await space.has(DEPLOYMENTS, "web", readyReplicas=2)
    first, second = await nodes.pods(space.name, "app=web")

    await nodes.simulate(first, "crash")
    await nodes.simulate(second, "unready")
    await space.has(DEPLOYMENTS, "web", readyReplicas=None)
    crashed, unready = (
        p["status"]["containerStatuses"][0] for p in await nodes.pods(space.name, "app=web")
    )
    assert crashed["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    assert crashed["restartCount"] >= 1
    assert "running" in unready["state"]

    for pod in first, second:
        await nodes.simulate(pod, None)
    await space.has(DEPLOYMENTS, "web", readyReplicas=2)
    await space.has(JOBS, "migrate", failed=1, succeeded=None)


async def test_pods_follow_nodes_that_are_added_drained_and_removed(nodes, space):
    async def places(app):
        found = await nodes.pods(space.name, f"app={app}")
        return [p["spec"]["nodeName"] for p in found if p["status"]["phase"] == "Running"]

    await space.workload(DAEMON_SETS, "agent")
    await space.workload(DEPLOYMENTS, "web")
    await nodes.add("extra", version="v1.33.0")
    await space.has(DAEMON_SETS, "agent", numberAvailable=4)
    (before,) = await until(lambda: places("web"))

    await nodes.drain(before)
    assert await until(lambda: places("web")) != [before]
    assert before in await places("agent")

    server = (await nodes.client.request("GET", "/version"))["gitVersion"]
    listed = await nodes.client.list(NODES)
    versions = {n["metadata"]["name"]: n["status"]["nodeInfo"]["kubeletVersion"] for n in listed}
    assert versions == dict.fromkeys(DEFAULT_NODES, server) | {"extra": "v1.33.0"}

    await nodes.remove("extra")

    async def left_the_node():
        return sorted(await places("agent")) == list(DEFAULT_NODES)

    await until(left_the_node)
