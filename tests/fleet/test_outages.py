"""An outage holds a rollout or a rollback. Only a change that is bad, or the deadline, fails it."""

import json

import pytest

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.resources import Resource
from sealane.reconciler.engine import Failed
from sealane.service.display import _rollout_state
from tests.support.aws import REGION, fake_aws, template
from tests.support.chart_servers import chart_repository
from tests.support.charts import chart_files
from tests.support.fleet import release, sequence, stage
from tests.support.hooks import end_job, job, job_names, running_job
from tests.support.manifests import config_map, manifest
from tests.support.members import Relay
from tests.support.upgrades import open_rig
from tests.support.waiting import until

CHILD = "manifestset/web-one"
CANARY = [stage("canary", deadline="10m")]


@pytest.fixture
async def rig(fleet):
    async with open_rig(fleet) as rig:
        yield rig


async def started(rig, stages=CANARY):
    front = await rig.add("one")
    await rig.start(release(), stages=stages, onFailure="Rollback")
    return front


def web_path(fleet):
    return f"/api/v1/namespaces/{fleet.namespace('one')}/configmaps/web"


async def in_outage(world, child=CHILD):
    found = await world.wait(child, lambda obj: "outageStartTime" in obj["status"])
    return found["status"]


async def state(fleet, number):
    await fleet.world.settle()
    return (await fleet.rollout(number, bool))["state"]


async def go_away(world, front):
    front.down = True
    front.cut()
    await world.request("cluster/one")
    await world.in_state("cluster/one", "Failed")


@pytest.mark.parametrize("code", [401, 500, 503])
async def test_a_run_that_meets_an_outage_goes_on_afterwards(rig, fleet, world, code):
    front = await started(rig)
    await fleet.reaches(1, "COMPLETED")
    front.refused[web_path(fleet)] = code
    await fleet.push("B")
    assert (await in_outage(world))["history"][0]["outage"]
    assert await state(fleet, 2) == "RUNNING"
    front.refused.clear()
    await world.skip(61)
    assert "rollback" not in await fleet.reaches(2, "COMPLETED")
    assert "outageStartTime" not in (await world.get(CHILD))["status"]


async def test_retries_and_a_restart_do_not_put_off_the_deadline(rig, fleet, world):
    front = await started(rig)
    await fleet.reaches(1, "COMPLETED")
    front.refused[web_path(fleet)] = 503
    await fleet.push("B")
    await in_outage(world)
    for _ in range(3):
        await world.skip(150)
        assert await state(fleet, 2) == "RUNNING"
    await world.restart()
    await world.skip(160)
    assert "within the deadline" in (await fleet.reaches(2, "FAILED"))["message"]


async def test_a_cluster_that_is_away_in_mid_soak_holds_it(rig, fleet, world):
    front = await started(rig, [stage("canary", soakDuration="1h", deadline="10m")])
    await fleet.waits(1, "Soak")
    await go_away(world, front)
    assert [each["reason"] for each in (await in_outage(world))["lapses"]] == ["Unknown"]
    await world.clock.skip(300)
    front.down = False
    await world.clock.skip(21)
    await world.wait(CHILD, lambda obj: "endTime" in obj["status"]["lapses"][0])
    canary = (await fleet.waits(1, "Soak"))["stages"][0]
    assert canary["uncountedSeconds"] >= 300
    assert "soakBreaks" not in canary


@pytest.mark.parametrize("what", ["the cluster", "the operator"])
async def test_a_hook_outlasts_what_is_away(rig, fleet, world, what):
    front, namespace = await started(rig), fleet.namespace("one")
    await fleet.reaches(1, "COMPLETED")
    hook = job("migrate", {"argocd.argoproj.io/hook": "PreSync"})
    await fleet.commit({"web/hook.yaml": json.dumps(hook)})
    running = await running_job(world, "migrate", namespace)
    if what == "the cluster":
        await go_away(world, front)
        await in_outage(world)
        await end_job(world, running)
        front.down = False
        await world.clock.skip(21)
    else:
        await world.stop(interrupt=True)
        await end_job(world, running)
        await world.start()
    assert "rollback" not in await fleet.reaches(2, "COMPLETED")
    assert len(await job_names(world, namespace)) == 1


async def test_a_webhook_that_the_change_broke_fails_it(rig, fleet, world):
    """The server answers 500, as it does in an outage. But it passes its checks."""
    front, namespace = await started(rig), fleet.namespace("one")
    await fleet.reaches(1, "COMPLETED")
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    webhook = {
        "name": "broken.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": front.url.replace("http:", "https:")},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [rule | {"operations": ["UPDATE"]}],
        "matchConditions": [{"name": "new", "expression": "object.data.version == 'B'"}],
    }
    api, kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    config = manifest(kind, namespace, api, webhooks=[webhook])
    await fleet.commit({"web/hook.yaml": json.dumps(config)})
    await fleet.reaches(2, "COMPLETED")
    try:
        await fleet.commit({"web/all.yaml": json.dumps(config_map("web", version="B"))})
        await in_outage(world)
        for _ in range(2):
            await world.skip(21)
        assert "broken.example.com" in (await fleet.reaches(3, "FAILED"))["message"]
    finally:
        await world.client.delete(Resource(api, kind, f"{kind.lower()}s", False), "", namespace)


async def test_a_refused_object_fails_at_once(rig, fleet, world):
    front = await started(rig)
    await fleet.reaches(1, "COMPLETED")
    front.refused[web_path(fleet)] = 422
    await fleet.push("B")
    assert "refused" in (await fleet.reaches(2, "FAILED"))["message"]
    assert not any(run.get("outage") for run in (await world.get(CHILD))["status"]["history"])


async def test_a_rollback_says_what_an_absent_cluster_runs_until_it_is_back(rig, fleet, world):
    front = await started(rig)
    await fleet.reaches(1, "COMPLETED")
    bad = await fleet.push("B")
    await fleet.reaches(2, "COMPLETED")
    await go_away(world, front)
    await world.edit("rollout/web-2", undo=True)
    status = await fleet.rollout(2, lambda s: "endTime" in s.get("rollback", {}))
    assert _rollout_state(status) == "RollbackIncomplete"
    assert status["rollback"]["message"].startswith(
        f"not rolled back on one: one runs main@sha1:{bad}"
    )
    front.down = False
    await world.clock.skip(21)
    status = await fleet.rollout(2, lambda s: _rollout_state(s) == "RolledBack")
    assert "clusters" not in status["rollback"]
    assert await fleet.version("one") == "A"


@pytest.mark.long
async def test_a_hub_that_is_away_in_mid_run_fails_nothing(rig, fleet, world, plane):
    await started(rig)
    await fleet.reaches(1, "COMPLETED")
    await world.stop()
    async with Relay(plane) as hub:
        (world.dir / "hub").write_text(hub.kubeconfig)
        async with KubeClient(load_connection(world.dir / "hub")) as client:
            direct, world.client = world.client, client
            await world.start()
            world.client = direct
            hook = job("migrate", {"argocd.argoproj.io/hook": "PreSync"})
            await fleet.commit({"web/hook.yaml": json.dumps(hook)})
            running = await running_job(world, "migrate", fleet.namespace("one"))
            await world.wait(
                CHILD, lambda obj: "migrate" in obj["status"]["conditions"][0]["message"]
            )
            hub.cut()
            await end_job(world, running)
            runs, [run] = world.operator._local_runs, world.operator.mgr.fence.local_runs
            await until(lambda: isinstance(runs.observe(run), Failed))
            hub.mend()

            async def has_ended():
                await world.clock.skip(2)
                return (await world.get("rollout/web-2"))["status"]["state"] != "RUNNING"

            await until(has_ended)
            assert await state(fleet, 2) == "COMPLETED"
            assert (await world.get(CHILD))["status"]["history"][1]["outage"]
            await world.stop()


async def test_a_chart_server_that_is_away_holds_the_stage(fleet, world):
    with chart_repository() as charts:
        charts.publish(chart_files())
        chart = {"chart": "app", "repositoryOpts": {"repo": charts.url}}
        gated = [CANARY[0] | {"requireApproval": True}]
        await fleet.begin(gated, release(kind="ChartRelease", template=chart))
        await fleet.waits(1, "Approval")
        charts.down = True
        await world.restart(cache_dir=world.dir / "empty")
        await world.edit("rollout/web-1", approvedStages=["canary"])
        await in_outage(world, "chartrelease/web-one")
        await world.skip(300)
        assert await state(fleet, 1) == "RUNNING"
        charts.down = False
        await world.skip(61)
        await fleet.reaches(1, "COMPLETED")


@pytest.mark.long
async def test_aws_may_throttle_and_then_git_may_go(fleet, world, ministack):
    source = {"kind": "GitSource", "name": "source"}
    spec = {"stackName": "${cluster.name}", "interval": "1h", "sourceRef": source}
    async with fake_aws(ministack) as aws:
        world.env["AWS_ENDPOINT_URL"] = aws.url
        aws.faults.throttle()
        await fleet.join("one", "canary")
        await fleet.commit({"template.yaml": template()})
        web = release(kind="CloudFormationStack", template=spec)
        await fleet.start(sequence(*CANARY), web, aws_region=REGION)
        await world.wait("cloudformationstack/web-one", lambda o: "throttling" in json.dumps(o))
        await world.clock.skip(300)
        aws.faults.heal()
        await world.clock.skip(61)
        await fleet.reaches(1, "COMPLETED")
        fleet.repo.path.rename(world.dir / "away")
        await world.restart(cache_dir=world.dir / "empty", aws_region=REGION)
        await fleet.join("two", "canary")
        await world.ready("cloudformationstack/web-two")
        await world.stop(interrupt=True)
