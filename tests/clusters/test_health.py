"""The shared control plane runs no workload controllers, so these tests write status themselves."""

from types import SimpleNamespace

import pytest

from sealane.base.key import Key
from sealane.clusters.health import LINGER_SECONDS, STUCK_SECONDS, HealthWatches
from sealane.clusters.inventory import InventoryItem, id_of
from sealane.clusters.readiness_watch import GRACE_SECONDS
from sealane.kube.discovery import Discovery
from sealane.kube.expected_status import STATUS_SECONDS
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from tests.support.api_proxy import proxy_to, refusal, running
from tests.support.manifests import Live, crd, deployment, manifest
from tests.support.waiting import until

RBAC = "rbac.authorization.k8s.io/v1"
POD = {"containers": [{"name": "main", "image": "example/app"}]}


class Rig(Live):
    def __init__(self, world, proxy):
        super().__init__(world.client, world.namespace)
        self.world, self.proxy, self.clock = world, proxy, world.clock
        self.mgr, self.woken = Manager(world.client, world.clock), []
        self.mgr.tracker._enqueue = lambda key: self.woken.append(key.name)
        self.watches = HealthWatches(self.mgr)
        self.aim(proxy.client)

    def aim(self, client):
        self.target = SimpleNamespace(client=client, discovery=Discovery(client), key=id(client))

    async def make(self, obj):
        labels = {"hub": self.namespace, **obj["metadata"].get("labels", {})}
        return await self.world.apply(obj | {"metadata": obj["metadata"] | {"labels": labels}})

    async def report(self, obj, **status):
        return await self.patch(obj, {"status": status}, subresource="status")

    async def serving(self, name):
        obj = await self.make(deployment(name))
        counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas"), 1)
        return await self.report(obj, observedGeneration=1, availableReplicas=1, **counts)

    def reader(self, name="set"):
        return Reader(self.mgr, Key("ManifestSet", self.namespace, name))

    async def check(self, *objects, name="set"):
        reader = self.reader(name)
        inventory = {id_of(obj): InventoryItem(obj["apiVersion"], awaited=True) for obj in objects}
        verdict = await self.watches.check(reader, self.target, inventory, f"hub={self.namespace}")
        reader.finish()
        self.requeue_delay = reader.requeue_delay
        return verdict

    async def next(self, *objects):
        """The verdict of the pass that a wake brings."""
        await until(lambda: self.woken)
        self.woken.clear()
        return await self.check(*objects)

    async def first(self, *objects):
        verdict = await self.check(*objects)
        await self.proxy.watched()
        self.woken.clear()
        return verdict


@pytest.fixture
async def rig(world):
    async with proxy_to(world.client.connection) as proxy:
        rig = Rig(world, proxy)
        async with running(rig.mgr.run()):
            yield rig


async def test_follows_a_workload_with_no_further_request(rig):
    api = await rig.serving("api")
    assert (await rig.first(api)).ready
    rig.proxy.requests.clear()

    await rig.report(api, availableReplicas=0)
    verdict = await rig.next(api)
    assert verdict.why == f"Deployment {rig.namespace}/api: 0 of 1 replicas available"
    assert not (verdict.ready or verdict.failed)

    await rig.delete(api)
    verdict = await rig.next(api)
    assert (verdict.why, verdict.failed) == (f"Deployment {rig.namespace}/api is missing", True)
    assert rig.proxy.requests == []


async def test_readers_share_a_watch_and_wake_only_for_their_own_verdicts(rig):
    api, web = await rig.serving("api"), await rig.serving("web")
    await rig.first(api)
    await rig.check(web, name="other")
    await rig.patch(api, {"metadata": {"labels": {"changes": "nothing"}}})
    await rig.report(web, availableReplicas=0)
    assert await until(lambda: rig.woken) == ["other"]
    assert len(rig.proxy.watches()) == 1


async def test_names_the_failed_first_and_counts_the_rest(rig):
    objects = [await rig.make(deployment(name)) for name in "abcde"]
    await rig.delete(objects[-1])
    parts = (await rig.check(*objects)).why.split("; ")
    assert parts[0].endswith("/e is missing")
    assert parts[3:] == ["and 2 more"]


async def test_our_own_write_counts_before_the_watch_shows_it(rig):
    api = await rig.serving("api")
    await rig.first(api)
    rig.proxy.down = True
    rig.proxy.cut()
    written = await rig.make(deployment("api", replicas=2)), await rig.make(deployment("new"))
    for obj in written:
        rig.watches.record_write(rig.target, obj)
        assert "has not seen the latest change" in (await rig.check(obj)).why


async def test_a_late_answer_does_not_bring_a_deleted_object_back(rig):
    api = await rig.serving("api")
    await rig.first(api)
    await rig.delete(api)
    await rig.next(api)
    rig.watches.record_write(rig.target, api)
    rig.woken.clear()
    await rig.clock.skip(GRACE_SECONDS)
    assert "is missing" in (await rig.next(api)).why


async def test_ready_survives_a_short_outage_but_not_a_long_one(rig):
    api = await rig.serving("api")
    await rig.first(api)
    rig.proxy.down = True
    rig.proxy.requests.clear()
    rig.proxy.cut()
    await until(lambda: rig.proxy.requests)
    assert (await rig.check(api)).ready

    await rig.clock.skip(GRACE_SECONDS)
    assert "is unknown: cannot reach" in (await rig.next(api)).why
    rig.proxy.down = False
    assert (await rig.next(api)).ready


async def test_a_refused_login_is_named(rig):
    api = await rig.serving("api")
    rig.proxy.answers += [refusal(401, "Unauthorized") for _ in range(9)]
    verdict = await rig.check(api)
    assert not verdict.ready
    assert "Unauthorized" in verdict.why


async def test_an_account_of_one_namespace_watches_that_namespace(rig):
    rule = {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list", "watch"]}
    subjects, role = [{"kind": "User", "name": "tenant"}], {"kind": "Role", "name": "view"}
    await rig.world.apply(
        manifest("Role", "view", RBAC, rules=[rule]),
        manifest("RoleBinding", "view", RBAC, subjects=subjects, roleRef=role),
    )
    api = await rig.serving("api")
    rig.aim(rig.client.view(user="tenant"))
    await rig.check(api)
    await rig.report(api, availableReplicas=0)
    await until(lambda: _says(rig, api, "0 of 1 replicas"))


async def test_a_watch_ends_with_its_last_reader(rig):
    api = await rig.serving("api")
    await rig.first(api)
    reader = rig.reader()
    reader.finish()
    rig.watches.keep_watches_open(reader)
    await rig.clock.skip(LINGER_SECONDS)
    assert rig.proxy._streams

    rig.reader().finish()
    await rig.clock.skip(LINGER_SECONDS)
    await until(lambda: not rig.proxy._streams)


async def test_a_stuck_workload_gets_its_pods_reason(rig):
    api = await rig.make(deployment("api"))
    await rig.make(manifest("ServiceAccount", "default"))
    pod = manifest("Pod", "api-1", spec=POD)
    pod["metadata"]["labels"] = {"app": "api"}
    state = {"waiting": {"reason": "ImagePullBackOff"}}
    container = {"name": "main", "image": "example/app", "state": state}
    await rig.report(await rig.make(pod), containerStatuses=[container])
    assert "pod" not in (await rig.check(api)).why
    await rig.clock.skip(STUCK_SECONDS)
    assert "pod api-1: container main cannot pull example/app" in (await rig.check(api)).why


@pytest.mark.parametrize(("mode", "ready"), [("WaitForFirstConsumer", True), ("Immediate", False)])
async def test_a_pending_claim_is_ready_if_its_class_waits_for_a_pod(rig, mode, ready):
    fields = {"provisioner": "example.com/none", "volumeBindingMode": mode}
    await rig.make(manifest("StorageClass", rig.namespace, "storage.k8s.io/v1", **fields))
    spec = {
        "storageClassName": rig.namespace,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    claim = await rig.make(manifest("PersistentVolumeClaim", "data", spec=spec))
    assert (await rig.check(claim)).ready is ready


async def test_a_completed_job_stays_ready_when_its_time_to_live_ends(rig):
    spec = {"ttlSecondsAfterFinished": 600, "template": {"spec": POD | {"restartPolicy": "Never"}}}
    job = await rig.make(manifest("Job", "migrate", "batch/v1", spec=spec))
    unfinished = await rig.make(manifest("Job", "seed", "batch/v1", spec=spec))
    conditions = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
    times = dict.fromkeys(("startTime", "completionTime"), "2020-01-01T00:00:00Z")
    await rig.report(job, conditions=conditions, succeeded=1, **times)
    await rig.first(job, unfinished)
    await rig.delete(job)
    await rig.delete(unfinished)
    missing = f"Job {rig.namespace}/seed is missing (`sealane sync` runs it again)"
    assert (await rig.next(job, unfinished)).why == missing


async def test_a_custom_resource_follows_its_ready_condition(rig):
    group = f"{rig.namespace}.example.com"
    definition = await rig.make(crd(group))
    widget = await rig.make(manifest("Widget", "one", f"{group}/v1"))
    assert (await rig.first(definition, widget)).ready
    failing = {"type": "Ready", "status": "False", "message": "out of parts"}
    await rig.patch(widget, {"status": {"conditions": [failing]}})
    assert (await rig.next(definition, widget)).why.endswith("/one: out of parts")
    await rig.delete(definition)


async def _says(rig, obj, text):
    return text in (await rig.check(obj)).why


@pytest.mark.parametrize("user", ["", "tenant"], ids=["reads CRDs", "may not read CRDs"])
async def test_a_custom_resource_with_no_status_waits_for_what_its_kind_declares(rig, user):
    ready = {"name": "Up", "type": "string"}
    ready["jsonPath"] = '.status.conditions[?(@.type=="Ready")].status'
    status = {"subresources": {"status": {}}}
    declared = {"none": {}, "may": status, "will": status | {"additionalPrinterColumns": [ready]}}
    objects = []
    for name, more in declared.items():
        definition = crd(group := f"{name}.{rig.namespace}.example.com")
        definition["spec"]["versions"][0] |= more
        await rig.world.apply(definition)
        await until(lambda group=group: rig.world.discovery.resource(f"{group}/v1", "Widget"))
        objects.append(manifest("Widget", name, f"{group}/v1"))
    rule = {"apiGroups": ["*"], "resources": ["widgets"], "verbs": ["list", "watch"]}
    subjects, role = [{"kind": "User", "name": "tenant"}], {"kind": "Role", "name": "view"}
    await rig.world.apply(
        manifest("Role", "view", RBAC, rules=[rule]),
        manifest("RoleBinding", "view", RBAC, subjects=subjects, roleRef=role),
    )
    rig.aim(rig.client.view(user=user))
    none, may, will = [await rig.make(each) for each in objects]
    assert "no status yet (it counts as ready 20s after" in (await rig.check(may, name="may")).why
    assert 0 < rig.requeue_delay <= STATUS_SECONDS + 1
    assert (await rig.check(none, name="none")).ready

    await rig.clock.skip(STATUS_SECONDS + 2)
    rig.watches = HealthWatches(rig.mgr)  # As after a restart.
    rig.aim(rig.target.client)
    assert (await rig.check(none, may)).ready
    assert (await rig.check(will)).why.endswith("will: its controller has reported no status yet")
    await rig.report(will, conditions=[{"type": "Synced", "status": "True"}])
    await until(lambda: _says(rig, will, "no Ready condition yet"))
    await rig.report(will, conditions=[{"type": "Ready", "status": "True"}])

    async def is_ready():
        return (await rig.check(will)).ready

    await until(is_ready)
