"""Scaling and drains are not failures, and crashes are, with the real workload controllers."""

import contextlib
import json
import time

import pytest

from sealane.api.view import View
from sealane.base.key import Key
from sealane.clusters.workload_health import UNEXPLAINED_SECONDS
from sealane.kube.readiness import DEFAULT_TIMEOUT, readiness
from sealane.kube.resources import NAMESPACES, Resource
from sealane.local.simulated.nodes import DEFAULT_NODES
from sealane.local.simulated.pods import ANNOTATION
from tests.support.fleet import release, sequence, stage
from tests.support.manifests import Live, Sets, deployment, manifest
from tests.support.members import add_cluster, kubeconfig
from tests.support.waiting import until

RBAC = "rbac.authorization.k8s.io/v1"
SET = "manifestset/app"
RESTART = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}


def workload(kind, name, **spec):
    return deployment(name, **spec) | {"kind": kind}


WEB = deployment("web")


class Site(Live):
    """One deployable's workloads on the cluster with nodes."""

    def __init__(self, world, nodes, plane):
        super().__init__(nodes.client, world.namespace)
        self.world, self.nodes, self.plane, self.name = world, nodes, plane, SET
        self._first_ready = 0

    async def deploy(self, *objects, may_list_pods=True):
        await self.client.create(NAMESPACES, {"metadata": {"name": self.namespace}})
        config = json.loads(kubeconfig(self.plane))
        if not may_list_pods:
            config["users"][0]["user"]["as"] = self.namespace
            await self._grant_all_but_pods()
        await add_cluster(self.world, json.dumps(config), provider={"namespace": self.namespace})
        self.sets = Sets(self.world)
        await self.sets.push(app=objects)
        await self.sets.start(self.sets.set(skipAwait=False, clusterRef={"name": "member"}))
        await self.sets.ready()
        await self.begin()

    async def _grant_all_but_pods(self):
        rules = [
            {"apiGroups": ["apps"], "resources": ["*"], "verbs": ["*"]},
            {"apiGroups": [""], "resources": ["namespaces", "nodes"], "verbs": ["get", "list"]},
        ]
        name = self.namespace
        binding = {"subjects": [{"kind": "User", "name": name}]}
        binding["roleRef"] = {"kind": "ClusterRole", "name": name}
        for kind, body in (("ClusterRole", {"rules": rules}), ("ClusterRoleBinding", binding)):
            resource = Resource(RBAC, kind, f"{kind.lower()}s", namespaced=False)
            await self.client.create(resource, manifest(kind, name, RBAC, **body))

    async def begin(self):
        await self.world.settle()
        self._first_ready = len(self.world.seen)
        self.version = (await self.world.get(self.name))["metadata"]["resourceVersion"]

    async def change(self, obj, **spec):
        await self.patch(obj, {"spec": spec})

    async def shows(self, obj, complete=True):
        """Returns once the controller has caught up, and the operator has seen the result."""

        async def holds():
            live = await self.get(obj)
            verdict = readiness(live)
            version = int(live["metadata"]["resourceVersion"])
            states = [
                watch.states.get((self.namespace, obj["metadata"]["name"]))
                for watch in self.watches(obj["kind"])
            ]
            seen = any(state and state.version >= version for state in states)
            return seen and verdict.ready is complete and not verdict.unobserved

        await until(holds)

    async def becomes(self, obj, complete=True):
        await self.shows(obj, complete)
        await self.world.settle()

    def watches(self, kind):
        health = _controller(self.world)._engine.deps.health
        every = (watch for each in health._watches.values() for watch in each.values())
        return [watch for watch in every if watch.scope.kind == kind]

    async def pods(self, name="web"):
        return await self.nodes.pods(self.namespace, f"app={name}")

    async def cordon(self, unschedulable=True):
        for name in DEFAULT_NODES:
            await self.nodes.cordon(name, unschedulable)

    async def status(self):
        return (await self.world.get(self.name))["status"]

    async def lapses(self):
        await self.world.settle()
        found = (await self.status()).get("lapses", [])
        return [(each["reason"], "endTime" in each) for each in found]

    async def is_unwritten(self):
        await self.world.settle()
        obj = await self.world.get(self.name)
        assert obj["metadata"]["resourceVersion"] == self.version, obj["status"]
        return True

    def never_flapped(self):
        later = self.world.seen[self._first_ready :]
        return all(View(obj).ready for obj in later if obj["kind"] == "ManifestSet")

    async def degraded(self, saying=""):
        obj = await self.world.wait(self.name, lambda obj: not View(obj).ready)
        lapse = obj["status"]["lapses"][0]
        assert (lapse["reason"], lapse.get("endTime")) == ("Unhealthy", None)
        assert saying in lapse["message"]

    async def next_second(self):
        """Pods' times are whole seconds of the real clock, which no test can skip."""
        since = max((await self.status())["rolledOut"].values())
        await until(lambda: time.time() >= since + 1)

    async def crash_once(self):
        await self.next_second()
        pod = (await self.pods())[0]
        for behavior, ready in (("crash", 1), (None, 2)):
            await self.nodes.simulate(pod, behavior)

            async def counted(ready=ready):
                return (await self.get(WEB))["status"].get("availableReplicas") == ready

            await until(counted)


@pytest.fixture
async def site(world, nodes, workload_plane):
    yield (site := Site(world, nodes, workload_plane))
    await world.stop(interrupt=True)
    for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"):
        resource = Resource("apps/v1", kind, f"{kind.lower()}s")
        await nodes.client.request("DELETE", resource.path(site.namespace))


def _controller(world):
    return next(each for each in world.operator._controllers if each.kind.kind == "ManifestSet")


@contextlib.asynccontextmanager
async def no_reconcile(world):
    """Holds the lock that a reconcile of the set needs."""
    async with _controller(world)._states[Key("ManifestSet", world.namespace, "app")].lock:
        yield


async def test_routine_events_write_no_status(site, nodes):
    db, cache = workload("StatefulSet", "db"), workload("ReplicaSet", "cache")
    agent, scaled = workload("DaemonSet", "agent"), (WEB, db, cache)
    selector = {"selector": WEB["spec"]["selector"], "minAvailable": 1}
    budget = manifest("PodDisruptionBudget", "web", "policy/v1", spec=selector)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = {"scaleTargetRef": target, "maxReplicas": 10}
    scaler = manifest("HorizontalPodAutoscaler", "web", "autoscaling/v2", spec=scaler)
    await site.deploy(*scaled, agent, budget, scaler)

    for replicas in (2, 0, 4):
        for obj in scaled:
            await site.change(obj, replicas=replicas)
        for obj in scaled:
            await site.becomes(obj)
    await nodes.add("simulated-d")
    await until(lambda: _has_pods(site, "agent", 4))
    await nodes.drain("simulated-a")
    await nodes.remove("simulated-d")
    await until(lambda: _has_pods(site, "agent", 3))
    for obj in (WEB, db, agent):
        await site.becomes(obj)
        await site.change(obj, template=RESTART)
    for obj in (*scaled, agent):
        await site.becomes(obj)

    assert await site.is_unwritten()
    assert not site.watches("Pod")


async def _has_pods(site, name, count):
    return len(await site.pods(name)) == count


async def test_new_pods_have_a_bounded_time_also_after_a_restart(site, world):
    await site.deploy(WEB)
    await site.cordon()
    await site.change(WEB, replicas=10)
    await site.becomes(WEB, complete=False)
    await world.restart()
    await world.skip(DEFAULT_TIMEOUT - 30)
    assert await site.is_unwritten()

    await world.clock.skip(31)
    await site.degraded("no progress in 600s")
    await site.cordon(False)
    await site.sets.ready()
    assert await site.lapses() == [("Unhealthy", True)]


@pytest.mark.parametrize(
    ("behavior", "saying"), [("crash", "crashed (exit code 1)"), ("unready", "readiness probe")]
)
async def test_one_bad_pod_of_many_is_a_lapse(site, nodes, behavior, saying):
    await site.deploy(deployment("web", replicas=5))
    await site.next_second()
    pod = (await site.pods())[0]
    await nodes.simulate(pod, behavior)
    await site.degraded(saying)
    await nodes.simulate(pod, None)
    await site.sets.ready()
    await site.world.operator.mgr.queues.force_refresh(Key("ManifestSet", site.namespace, "app"))
    assert await site.lapses() == [("Unhealthy", True)]


async def test_a_new_replica_that_crashes_is_a_lapse(site, nodes):
    await site.deploy(WEB)
    await site.cordon()
    await site.change(WEB, replicas=2)
    await until(lambda: _has_pods(site, "web", 2))
    [new] = [pod for pod in await site.pods() if "nodeName" not in pod["spec"]]
    await nodes.simulate(new, "crash")
    await site.cordon(False)
    await site.degraded(f"pod {new['metadata']['name']}: container main crashed")


async def test_a_new_replica_that_cannot_start_holds_a_soak(site, nodes):
    await site.deploy(WEB)
    await site.cordon()
    await site.change(WEB, replicas=2)
    await until(lambda: _has_pods(site, "web", 2))
    [new] = [pod for pod in await site.pods() if "nodeName" not in pod["spec"]]
    await nodes.simulate(new, "a value that gives CreateContainerConfigError")
    await site.cordon(False)
    await site.world.wait(SET, lambda obj: obj["status"].get("lapses"))
    assert await site.lapses() == [("Unknown", False)]
    await nodes.simulate(new, None)
    await site.becomes(WEB)
    assert await site.lapses() == [("Unknown", True)]
    assert site.never_flapped()


async def test_the_loss_of_all_replicas_is_found_after_a_restart(site, world, nodes):
    await site.deploy(WEB)
    await world.stop()
    await site.cordon()
    await nodes.drain((await site.pods())[0]["spec"]["nodeName"])

    async def is_down():
        return not (await site.get(WEB))["status"].get("availableReplicas")

    await until(is_down)
    await world.start()
    await site.degraded("no replica was available")


async def test_the_eviction_of_the_only_replica_is_a_lapse(site, nodes):
    await site.deploy(WEB)
    await site.cordon()
    await nodes.drain((await site.pods())[0]["spec"]["nodeName"])
    await site.degraded("no replica was available")


async def test_a_new_template_and_a_change_from_git_must_roll_out_in_full(site, world):
    await site.deploy(deployment("web", replicas=1))
    await site.cordon()
    await site.sets.push(app=[deployment("web", replicas=2)])
    await world.wait(SET, lambda obj: "1 of 2 replicas available" in View(obj).message)
    await site.cordon(False)
    await site.sets.ready()
    assert await site.lapses() == []

    await site.change(WEB, template={"metadata": {"annotations": {ANNOTATION: "unready"}}})
    await site.degraded()


@pytest.mark.parametrize("away", ["between two reconciles", "with no operator"])
async def test_a_crash_that_is_over_is_still_a_lapse(site, world, away):
    await site.deploy(deployment("web", replicas=2))
    if away == "with no operator":
        await world.stop()
        await site.crash_once()
        await world.start()
        await world.operator.mgr.queues.force_refresh(Key("ManifestSet", site.namespace, "app"))
    else:
        async with no_reconcile(world):
            await site.crash_once()
            await site.shows(WEB)
    assert await site.lapses() == [("Unhealthy", True)]
    assert site.never_flapped()


async def test_an_account_that_may_not_list_pods(site, world, nodes):
    db = workload("StatefulSet", "db")
    await site.deploy(WEB, db, may_list_pods=False)
    for obj in (WEB, db):
        await site.change(obj, replicas=3)
        await site.becomes(obj)
    await nodes.drain("simulated-a")
    for obj in (WEB, db):
        await site.becomes(obj)
    await site.cordon()
    await site.change(WEB, replicas=4)
    await site.becomes(WEB, complete=False)
    assert await site.is_unwritten()

    await world.skip(UNEXPLAINED_SECONDS)
    assert await site.lapses() == [("Unknown", False)]
    await site.cordon(False)
    await site.becomes(WEB)
    assert await site.lapses() == [("Unknown", True)]
    assert site.never_flapped()

    await nodes.simulate((await site.pods())[0], "crash")
    await site.degraded("a pod stopped being ready")


async def test_a_soak_goes_on_through_scaling_and_starts_again_after_a_crash(site, fleet, nodes):
    await fleet.join("one", "canary", via=site.plane, client=nodes.client)
    site.namespace, site.name = fleet.namespace("one"), "manifestset/web-one"
    await fleet.commit({"web/all.yaml": json.dumps(WEB)})
    await fleet.start(sequence(stage("canary", soakDuration="1h")), release())
    await fleet.soak(1, 1800)
    for replicas in (4, 2):
        await site.change(WEB, replicas=replicas)
        await site.becomes(WEB)
    await nodes.drain((await site.pods())[0]["spec"]["nodeName"])
    await site.becomes(WEB)
    soaking = (await fleet.rollout(1, bool))["stages"][0]
    assert not {"soakBreaks", "uncountedSeconds", "soakHeldTime"} & soaking.keys()

    await site.crash_once()
    await fleet.rollout(1, lambda status: status["stages"][0].get("soakBreaks"))
    await fleet.soak(1, 1900)
    assert (await fleet.rollout(1, bool))["stages"][0]["state"] == "SOAKING"
    await fleet.world.skip(1800)
    assert (await fleet.reaches(1, "COMPLETED"))["stages"][0]["soakBreaks"] == 1
