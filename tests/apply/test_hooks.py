"""The hook runner with Helm's order and policies, and the wait for readiness."""

import asyncio
from types import SimpleNamespace

import pytest

from sealane.api.targeted import Attempt, TargetedStatus
from sealane.apply.hooks import Hook, begin, logs, resumed
from sealane.apply.hooks.attempt import Interrupted, is_interruption
from sealane.apply.hooks.runner import HookRunner
from sealane.apply.wait import NotReadyInTime, wait_ready
from sealane.base.errors import SealaneError, TransientError
from sealane.base.redaction import Redactor
from sealane.clusters.ownership import Owner, with_owner
from sealane.kube.errors import Unreachable
from sealane.reconciler.engine import RunControl
from tests.apply.test_applier import context
from tests.support.hooks import end_job, job, job_names, run_job, running_job
from tests.support.manifests import Live, config_map, deployment, manifest


class Deployable:
    """Stands for the reconciler's context. `crash_at` fails the nth save, before or after it."""

    now = "2024-01-01T00:00:00Z"

    def __init__(self, apply_ctx):
        self.status = TargetedStatus(attempt=Attempt(id="one", fingerprint="a"))
        self.apply_ctx, self.reader = apply_ctx, SimpleNamespace(redactor=Redactor())
        self.results, self.warnings, self.crash_at, self.age = [], [], 0, 0

    def enqueue(self):
        pass

    def seconds_since(self, _):
        return self.age

    async def checkpoint(self, change):
        for step in (lambda: None, lambda: change(self.status)):
            step()
            self.crash_at -= 1
            if self.crash_at == 0:
                raise TransientError("crashed")

    async def run(self, *hooks, timeout=60):
        def on_result(hook, phase, *_):
            self.results.append(f"{hook.name} {phase}")

        runner = HookRunner(self, self.apply_ctx, self.warnings.append)
        await runner.run("pre-install", hooks, timeout, on_result)


@pytest.fixture
async def release(world):
    await world.start()
    return Deployable(await context(world, "release"))


def hook(world, obj, *policies, weight=0, event="pre-install"):
    obj["metadata"]["namespace"] = world.namespace
    name = obj["metadata"].get("name", "")
    return Hook(obj, frozenset({event}), weight, frozenset(policies), "hook.yaml", name)


def test_an_attempt_lasts_while_its_inputs_do_and_its_runs_are_only_interrupted():
    status = TargetedStatus()
    for id, fingerprint, expected in [("1", "a", "1"), ("2", "a", "1"), ("3", "b", "3")]:
        begin(status, SimpleNamespace(id=id, fingerprint=fingerprint))
        assert resumed(status, fingerprint).id == expected
    assert resumed(status, "a") is None
    control, failure = RunControl(), TransientError("refused")
    assert [is_interruption(e, control) for e in (failure, Unreachable("x"))] == [False, True]
    control.stop.set()
    assert is_interruption(failure, control)
    control.cancelled = True
    assert not is_interruption(failure, control)


async def test_hooks_run_in_helms_order_and_are_deleted_by_their_policies(world, release):
    live, setup = Live(world.client, world.namespace), config_map("setup")
    hooks = [
        hook(world, job("b"), "hook-succeeded"),
        hook(world, job("a")),
        hook(world, setup, "hook-succeeded", weight=-1),
        hook(world, job("never"), event="post-install"),
    ]
    running = asyncio.create_task(release.run(*hooks))
    first = await run_job(world, "a")
    b = await running_job(world, "b")
    assert await live.get(setup)
    await end_job(world, b, fails=True)
    with pytest.raises(TransientError, match=r"hook Job .*/b \(hook.yaml\) failed: .* no pod"):
        await running
    ended = [each for each in release.results if "Running" not in each]
    assert ended == ["setup Succeeded", "a Succeeded", "b Failed"]
    assert (await job_names(world), await live.get(setup)) == (["a", "b"], None)

    release.status.attempt = Attempt(id="two", fingerprint="a")
    running = asyncio.create_task(release.run(*hooks))
    assert (await run_job(world, "a"))["metadata"]["uid"] != first["metadata"]["uid"]
    await run_job(world, "b")
    await running
    assert await job_names(world) == ["a"]


async def test_no_crash_runs_a_job_twice(world, release):
    ran = []

    async def controller():
        while True:
            ran.append(await run_job(world, "migrate-"))

    ending = asyncio.create_task(controller())
    for point in range(1, 5):
        release.status.attempt, release.crash_at = Attempt(id=str(point), fingerprint="a"), point
        migration = hook(world, job("migrate-", ttlSecondsAfterFinished=0), "hook-succeeded")
        with pytest.raises(Interrupted):
            await release.run(migration)
        await release.run(migration)
        await release.run(migration)
        assert (len(ran), await job_names(world)) == (point, [])
    ending.cancel()


async def test_an_overdue_job_of_an_earlier_attempt_is_stopped_first(world, release):
    with pytest.raises(NotReadyInTime, match="did not finish in 0s"):
        await release.run(hook(world, job("old")), timeout=0)
    release.status.attempt, release.age = Attempt(id="two", fingerprint="b"), 61
    await release.run(hook(world, config_map("new")))
    assert await job_names(world) == []
    assert "was stopped" in release.warnings[0]
    assert release.status.running_hooks == []


async def test_a_hook_replaces_only_hooks_that_no_other_deployable_owns(world, release):
    live, ours = Live(world.client, world.namespace), release.apply_ctx.owner
    marked = {"helm.sh/hook": "pre-install"}
    theirs = with_owner(config_map("theirs", marked), Owner("another-hub", ours.key))
    names = {"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": "a"}
    helms = config_map("helms", marked | names)
    helms["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "Helm"}
    for obj, saying in [(theirs, "belongs"), (helms, "belongs"), (config_map("a"), "no owner")]:
        before = await live.create(obj)
        with pytest.raises(TransientError, match=saying) as refused:
            await release.run(hook(world, config_map(obj["metadata"]["name"])))
        assert (refused.value.reason, await live.get(obj)) == ("OwnershipConflict", before)
    left = await live.create(config_map("left", marked))
    await release.run(hook(world, config_map("left", marked)))
    assert await live.uid(left) not in (None, left["metadata"]["uid"])


def pod(name, created, init=(), main=()):
    metadata = {"name": name, "namespace": "a", "creationTimestamp": created}
    status = {"initContainerStatuses": list(init), "containerStatuses": list(main)}
    return {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}, "status": status}


async def test_the_log_is_the_redacted_end_of_the_newest_failed_container():
    done, failed = ({"terminated": {"exitCode": code}} for code in (0, 3))
    init = [{"name": "fine", "state": done}, {"name": "setup", "lastState": failed}]
    pods = [pod("old", "1", main=[{"name": "main", "state": failed}]), pod("new", "2", init)]
    container, redactor = logs.most_telling([*pods, pod("pending", "3")]), Redactor()
    redactor.add("hunter2")

    async def read(path, params):
        assert (path, params["previous"]) == ("/api/v1/namespaces/a/pods/new/log", "true")
        return b"noise\n" * 100 + b"\xff refused hunter2\n"

    text = await logs.describe(SimpleNamespace(read=read), container, redactor)
    assert text.startswith("the log of pod new (container setup, exit code 3) ends:\nnoise")
    assert (text.count("\n"), text.endswith(" refused [secret]")) == (20, True)

    async def refuse(*_):
        raise SealaneError("forbidden")

    text = await logs.describe(SimpleNamespace(read=refuse), container, redactor)
    assert text.endswith("cannot be read: forbidden")


async def test_waiting_names_the_stuck_pod_and_accepts_a_claim_with_no_consumer(world, release):
    live, ctx = Live(world.client, world.namespace), release.apply_ctx
    lazy = manifest("StorageClass", world.namespace, "storage.k8s.io/v1", provisioner="a.b/c")
    await live.create(lazy | {"volumeBindingMode": "WaitForFirstConsumer"})
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec["storageClassName"] = world.namespace
    await wait_ready(ctx, [await live.create(manifest("PersistentVolumeClaim", "a", spec=spec))], 0)
    await live.delete(lazy)

    web = await live.create(deployment("web"))
    stuck = manifest("Pod", "web-1", spec=web["spec"]["template"]["spec"])
    stuck["metadata"]["labels"] = {"app": "web"}
    await live.create(stuck)
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    await live.patch(stuck, {"status": {"conditions": [unscheduled]}}, subresource="status")
    with pytest.raises(NotReadyInTime, match=r"Deployment .*/web: .*pod web-1: Unschedulable"):
        await wait_ready(ctx, [web], 0)

    failing = await live.create(job("once"))
    await end_job(world, failing, fails=True)
    with pytest.raises(TransientError, match="once: BackoffLimitExceeded"):
        await wait_ready(ctx, [web, failing], 600)
