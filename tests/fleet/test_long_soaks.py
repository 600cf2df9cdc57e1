"""Late in a long soak, something ordinary and brief happens."""

from sealane.base.errors import TransientError
from sealane.kinds.manifests.engine import ManifestEngine
from sealane.reconciler.engine import Running
from sealane.reconciler.runs.worker_pool import WorkerPool
from tests.support.fleet import release, sequence, stage
from tests.support.members import kubeconfig

HOUR = 3600
LONG = [stage("canary", soakDuration="24h", deadline="1h")]
CHILD = "manifestset/web-one"


async def canary(fleet, world, release="web"):
    await world.settle()
    status = await fleet.rollout(1, bool, release)
    return status["state"], status["stages"][0]["state"], status["stages"][0].get("soakBreaks", 0)


async def ran(world, child, times):
    def is_over(obj):
        return obj["status"]["runCount"] == times and obj["status"].get("applied")

    await world.wait(child, is_over)
    await world.ready(child)


async def test_a_sync_that_plans_first_breaks_no_soak(fleet, world):
    await fleet.begin(LONG, release(template={"approval": "Destructive"}))
    await fleet.soak(1, 2 * HOUR)
    await world.request(CHILD)
    await ran(world, CHILD, 2)
    assert await canary(fleet, world) == ("RUNNING", "SOAKING", 0)


async def test_a_sync_that_waits_for_a_worker_or_a_dependency_breaks_no_soak(
    fleet, world, monkeypatch
):
    await fleet.push("A", "db")
    await fleet.begin(LONG, release("db"), release(dependsOn=[{"name": "db"}]))
    await fleet.soak(1, 2 * HOUR)
    with monkeypatch.context() as patch:
        patch.setattr(WorkerPool, "acquire", lambda *arguments, **options: False)
        await world.request("manifestset/db-one")
        await world.in_state("manifestset/db-one", "Running", "queued")
        await world.request(CHILD)
        await world.in_state(CHILD, "Waiting", "db-one")
    await world.request("manifestset/db-one")
    await ran(world, CHILD, 2)
    for name in ("db", "web"):
        assert await canary(fleet, world, name) == ("RUNNING", "SOAKING", 0)


async def test_a_kubeconfig_that_is_made_anew_fails_nothing_unless_it_stays_away(
    fleet, world, plane
):
    await fleet.join("one", "canary", via=plane)
    await fleet.push("A")
    await fleet.start(sequence(*LONG), release())
    await fleet.soak(1, 2 * HOUR)
    await world.delete("secret/one-kubeconfig")
    await world.in_state("cluster/one", "Failed")
    assert (await canary(fleet, world))[0] == "RUNNING"
    await world.secret("one-kubeconfig", value=kubeconfig(plane))
    await world.ready("cluster/one")
    await fleet.soak(1, 2 * HOUR)
    await world.delete("secret/one-kubeconfig")
    await world.in_state("cluster/one", "Failed")
    await world.skip(61)
    assert await canary(fleet, world) == ("RUNNING", "SOAKING", 0)
    await world.skip(HOUR)
    assert "one-kubeconfig" in (await fleet.reaches(1, "FAILED"))["message"]


async def test_a_check_that_has_no_data_is_asked_again_before_the_deadline(fleet, world):
    flag = {"apiVersion": "v1", "kind": "ConfigMap", "name": "flag", "namespace": world.namespace}
    check = {
        "name": "up",
        "interval": "2h",
        "object": flag | {"expression": "object.data.up == 'y'"},
    }
    await world.config_map("flag", up="y")
    await fleet.begin([LONG[0] | {"checks": [check]}])
    await fleet.waits(1, "Soak")
    await world.delete("configmap/flag")
    await world.skip(2 * HOUR + 1)
    await fleet.waits(1, "Cluster")
    await world.config_map("flag", up="y")
    await world.skip(61)
    assert await canary(fleet, world) == ("RUNNING", "SOAKING", 0)


async def workload(fleet, world):
    await fleet.join("one", "canary")
    report = await fleet.workload("one")
    await fleet.start(sequence(*LONG), release())
    return report


async def test_a_pod_that_is_replaced_only_starts_the_soak_again(fleet, world):
    report = await workload(fleet, world)
    await report(1)
    await fleet.soak(1, 2 * HOUR)
    await report(0)
    await fleet.rollout(1, lambda s: s["stages"][0]["state"] != "SOAKING")
    await report(1)
    await world.ready(CHILD)
    assert await canary(fleet, world) == ("RUNNING", "SOAKING", 1)


async def test_a_restart_past_the_deadline_lets_the_child_speak_first(fleet, world):
    report = await workload(fleet, world)
    await world.in_state(CHILD, "Running", "Deployment")
    await world.stop()
    await report(1)
    await world.clock.skip(HOUR + 1)
    await world.start()
    await world.ready(CHILD)
    assert await canary(fleet, world) == ("RUNNING", "SOAKING", 0)


async def test_a_rerun_that_never_comes_to_its_end_meets_the_deadline(fleet, world, monkeypatch):
    await fleet.begin(LONG)
    await fleet.soak(1, 2 * HOUR)

    async def hangs(*arguments):
        return Running()

    with monkeypatch.context() as patch:
        patch.setattr(ManifestEngine, "observe", hangs)
        await world.request(CHILD)
        await world.in_state(CHILD, "Running")
        await world.clock.skip(HOUR + 1)
        await world.request("rolloutsequence/main")  # It is never at rest, so `skip` will not do.
        assert "within the deadline" in (await fleet.reaches(1, "FAILED"))["message"]
    await world.request(CHILD)
    await world.ready(CHILD)  # Or the operator would wait for that run when it stops.


async def test_a_soak_ends_only_after_a_rerun_has_shown_health(fleet, world, monkeypatch):
    report = await workload(fleet, world)
    await report(1)
    await fleet.soak(1, 24 * HOUR - 600)
    with monkeypatch.context() as patch:
        patch.setattr(WorkerPool, "acquire", lambda *arguments, **options: False)
        patch.setattr("sealane.reconciler.runs.worker_pool._STATUS_DELAY", 0)
        await world.request(CHILD)
        await world.in_state(CHILD, "Running", "queued")
        await world.clock.skip(602)
        await world.request("rolloutsequence/main")
        assert "cluster one: queued" in (await fleet.waits(1, "Confirmation"))["message"]
        await report(0)
    await world.request(CHILD)
    assert (await fleet.waits(1, "Cluster"))["stages"][0]["soakBreaks"] == 1


async def test_a_first_child_that_waits_for_approval_outlasts_its_source(fleet, world):
    await fleet.begin(LONG, release(template={"approval": "Always"}))
    await world.in_state(CHILD, "Waiting", "approval")
    await world.skip(2 * HOUR)
    await world.delete("gitsource/source")
    await world.wait(CHILD, lambda obj: "plan" not in obj["status"])
    await world.skip(600)
    assert await canary(fleet, world) == ("RUNNING", "RUNNING", 0)
    await world.skip(HOUR)
    assert "within the deadline" in (await fleet.reaches(1, "FAILED"))["message"]


async def test_a_change_that_can_never_be_planned_fails(fleet, world, monkeypatch):
    async def fails(*arguments):
        world.clock.skipped += 30  # It takes a while.
        raise TransientError("no plan", reason="PreviewFailed")

    await fleet.begin(
        [stage("canary", deadline="1h")], release(template={"approval": "Destructive"})
    )
    await fleet.reaches(1, "COMPLETED")
    monkeypatch.setattr(ManifestEngine, "plan", fails)
    await fleet.push("B")
    await world.in_state(CHILD, "Failed", "no plan")
    for _ in range(14):
        await world.skip(301)
        if (await fleet.rollout(2, bool))["state"] == "FAILED":
            return
    raise AssertionError("each retry put the deadline off")
