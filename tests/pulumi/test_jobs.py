"""Stacks that run in Jobs, on a node that runs their pods as local processes."""

import base64
import json
import random
from dataclasses import replace

import pytest

from sealane.base.key import key_of
from sealane.kinds.pulumi.jobs import job_watcher, objects, source_archive
from sealane.kinds.pulumi.jobs.select_runner import unsupported_fields
from sealane.kinds.pulumi.jobs.template import container_of, pod_template
from sealane.kinds.pulumi.model import StackSpec
from sealane.kube.resources import SECRETS
from sealane.runtime import manager
from tests.support.jobs import IMAGE, Node, in_job
from tests.support.pulumi import PASSPHRASE, Gate, secret_ref, yaml_project
from tests.support.waiting import until
from tests.support.world import condition

APP = "stack/app"


@pytest.fixture
async def node(world, monkeypatch):
    async with Node(world, monkeypatch) as node:
        yield node


def results(stack):
    return [(run["result"], run["message"]) for run in reversed(stack["status"].get("history", []))]


@pytest.mark.long
async def test_plan_update_outputs_and_destroy_each_take_a_job_and_leave_nothing(
    world, stacks, node
):
    outputs = {"token": "${token}", "plain": "hello"}
    project = yaml_project(outputs, config={"token": {"type": "string", "secret": True}})
    bulk = base64.b64encode(random.Random(0).randbytes(source_archive.PIECE_BYTES)).decode()
    stacks.repo.commit({"Pulumi.yaml": project, "bulk": bulk})
    await world.secret("login", token="MARKER-one")
    spec = {"secretsRef": {"token": secret_ref("login", "token")}, "destroyOnFinalize": True}
    await world.apply(in_job(stacks, approval="Always", writeOutputs={"secret": "out"}, **spec))
    await world.start(job_image=IMAGE)

    waiting = await world.wait(APP, lambda s: s["status"].get("plan", {}).get("waiting"))
    plan = waiting["status"]["plan"]
    assert [change["action"] for change in plan["changes"]] == ["Create"]
    await world.patch(APP, {"metadata": {"annotations": {"sealane.dev/approve": plan["id"]}}})
    stack = await world.ready(APP)
    assert stack["status"]["outputs"] == {"token": "[secret]", "plain": "hello"}
    assert not condition(stack, "Unsupported") and not stack["status"].get("processes")
    assert base64.b64decode((await world.get("secret/out"))["data"]["token"]) == b"MARKER-one"
    await node.empty()

    await world.edit(APP, approval="Never")
    await world.delete(APP)
    await world.gone(APP)
    await node.empty()
    assert stacks.checkpoint() is None
    assert {name.split("-")[1] for name in node.jobs} == {"plan", "1", "outputs", "2"}
    assert "1 created" in node.logs()
    for secret in ("MARKER", PASSPHRASE):
        assert secret not in node.logs() + json.dumps(list(node.jobs.values()))


async def test_a_job_outlives_the_operator_and_what_is_left_over_is_swept(world, stacks, node):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"a": "b"}, variables=gate.variables)})
    await world.apply(in_job(stacks, {"image": "example.com/pulumi"}))
    await world.start(job_image=IMAGE)
    await gate.reached()
    await world.stop(interrupt=True)

    [job] = node.jobs.values()
    node.missing_images.add("stray")
    template = pod_template(StackSpec(stack="a", serviceAccountName="deployer"), "stray", "x", [])
    metadata = job["metadata"] | {"name": "x", "labels": {"sealane.dev/run": "x"}}
    metadata = {key: metadata[key] for key in ("name", "namespace", "labels", "annotations")}
    await world.client.create(objects.JOBS, {"metadata": metadata, "spec": {"template": template}})
    await until(lambda: "x" in node.jobs)
    await world.start(job_image=IMAGE)
    await world.wait(APP, lambda s: "in pod" in condition(s)["message"])
    gate.open()

    stack = await world.ready(APP)
    assert (results(stack), stack["status"]["outputs"]) == (
        [("Succeeded", "1 created")],
        {"a": "b"},
    )
    await node.empty()


@pytest.mark.long
async def test_a_killed_pod_is_reported_and_its_lock_recovered(world, stacks, node):
    gate = Gate(world.dir / "gate")
    stacks.repo.commit({"Pulumi.yaml": yaml_project(variables=gate.variables)})
    await world.apply(in_job(stacks))
    await world.start(job_image=IMAGE)
    await gate.reached()
    node.kill("OOMKilled")
    await world.wait(APP, results)
    [lock] = stacks.locks()
    gate.open()
    gate.shut()

    await world.request(APP)
    await gate.reached()
    # This log is lost, and the lock is known by the host name that a real pod would have had.
    [second] = stacks.locks()
    held = json.loads(second.read_text()) | {"hostname": list(node.jobs)[-1]}
    second.write_text(json.dumps(held))
    node.kill("Evicted")
    await world.wait(APP, lambda s: len(results(s)) == 2)
    gate.open()
    await world.request(APP)

    (_, killed), (_, evicted), (last, _) = results(await world.ready(APP))
    assert "ran out of memory" in killed and "was evicted: The node was low" in evicted
    assert (last, stacks.locks()) == ("Succeeded", []) and second != lock
    assert "StaleLockCleared" in await world.reasons(APP)
    await node.empty()


async def test_a_pod_that_cannot_start_says_why_and_is_replaced_after_an_edit(world, stacks, node):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    node.missing_images.add("typo")
    await world.apply(in_job(stacks, {"image": "typo"}, destroyOnFinalize=True))
    await world.start(job_image=IMAGE)
    await world.wait(APP, lambda s: "cannot pull the image typo" in condition(s)["message"], 15)
    [job] = node.jobs.values()
    for secret in await world.client.list(SECRETS, world.namespace, selector="sealane.dev/run"):
        assert secret["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]

    await world.edit(APP, workspaceTemplate={"spec": {"podTemplate": {"spec": {"nodeNam": "a"}}}})
    stack = await world.wait(APP, lambda s: condition(s, "Stalled"), 15)
    assert "nodeNam" in condition(stack)["message"]
    assert "target" not in stack["status"]
    await node.empty()


async def test_what_a_job_cannot_have_is_refused(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    from_operator = {"A": {"type": "Env", "env": {"name": "PATH"}}}
    refused = {
        "closed to this Stack": in_job(stacks, name="env", envRefs=from_operator),
        "lost with the Job's pod": in_job(stacks, name="relative", backend="file://./state"),
        "on a volume": stacks.stack("unmounted"),
        "takes no PULUMI_BACKEND_URL": stacks.stack("inherited", backend=None),
        "as a pod has them": in_job(
            stacks, {"podTemplate": {"spec": {"volumes": [1]}}}, name="odd"
        ),
    }
    await world.apply(*refused.values())
    world.env["PULUMI_BACKEND_URL"] = stacks.backend
    await world.start(job_image=IMAGE, runner="job")
    for words, stack in refused.items():
        await world.in_state(f"stack/{stack['metadata']['name']}", "Stalled", words)

    await world.restart(runner="job")
    await world.in_state("stack/unmounted", "Stalled", "--job-image")
    await world.restart(isolate_tenants=True, trust_authors=False, job_image=IMAGE)
    await world.wait("stack/env", lambda s: "closed" in condition(s)["message"])
    await world.wait("stack/unmounted", lambda s: "projectRepo" in condition(s)["message"], 15)
    assert stacks.take_calls() == []


async def test_config_that_is_too_large_for_a_job_starts_none(world, stacks, node):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    for name in "ab":
        await world.secret(name, v=base64.b64encode(random.Random(name).randbytes(2**19)).decode())
    await world.apply(in_job(stacks, secretsRef={name: secret_ref(name, "v") for name in "ab"}))
    await world.start(job_image=IMAGE)
    await world.wait(APP, lambda s: "the most that a Job can be given" in str(results(s)))
    assert not node.jobs


def test_the_template_is_merged_by_name_over_a_restricted_pod():
    patch = {
        "containers": [
            {"name": "proxy", "image": "proxy"},
            {"name": "pulumi", "args": ["x"], "env": [{"name": "A", "value": "b"}]},
        ],
        "initContainers": [{"name": "fetch", "env": []}],
        "securityContext": {"runAsUser": 7},
    }
    limits = {"limits": {"memory": "1Gi"}}
    workspace = {"image": "pulumi/pulumi", "resources": limits, "podTemplate": {"spec": patch}}
    spec = StackSpec.model_validate({"stack": "a", "workspaceTemplate": {"spec": workspace}})
    pod = pod_template(spec, IMAGE, "job", [])
    main, user = container_of(pod), pod["spec"]["securityContext"]
    assert (main["image"], main["resources"]) == ("pulumi/pulumi", limits)
    assert main["env"] == [{"name": "A", "value": "b"}] and "args" not in main
    assert main["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert (user["runAsUser"], user["runAsNonRoot"]) == (7, True)
    assert [each["image"] for each in pod["spec"]["initContainers"]] == [IMAGE]
    assert "pulumi.args" in (said := unsupported_fields(spec, in_job=True)) and "fetch" in said


def test_an_unschedulable_pod_says_so():
    refusal = {"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}
    pod = {"metadata": {"name": "p"}, "status": {"conditions": [refusal]}}
    assert job_watcher.start_blocker(pod) == "no node can take pod p: Insufficient cpu"


async def test_a_job_is_followed_though_no_status_write_enqueues_it(world, stacks, monkeypatch):
    ours = manager._only_our_write
    monkeypatch.setattr(manager, "_only_our_write", lambda change: ours(replace(change, own=True)))
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    async with Node(world, monkeypatch):
        await world.apply(in_job(stacks, resyncFrequencySeconds=3600))
        await world.start(job_image=IMAGE)
        stack = await world.ready("stack/app")
    assert [run["result"] for run in stack["status"]["history"]] == ["Succeeded"]


@pytest.mark.long
async def test_a_soaks_last_check_reads_the_history_in_a_job(world, stacks, node):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    await world.apply(in_job(stacks))
    await world.start(job_image=IMAGE)
    stack = await world.ready(APP)
    assert await world.operator.mgr.queues.force_refresh(key_of(stack))
    assert not (await world.ready(APP))["status"].get("lapses")
    assert {name.split("-")[1] for name in node.jobs} == {"1", "history"}
