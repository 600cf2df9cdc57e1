"""`--runner=job`, as an installation has it: what it closes, and how Stacks move into it."""

import asyncio
import shutil
from contextlib import nullcontext
from dataclasses import replace

import pytest
from click.testing import CliRunner

from sealane.base.errors import TerminalError
from sealane.cli.commands.setup.install import install
from sealane.kinds.pulumi.jobs import confinement, first_job
from sealane.kinds.pulumi.jobs.select_runner import loses_state
from sealane.kinds.pulumi.jobs.template import pod_template
from sealane.kinds.pulumi.model import StackSpec
from sealane.kinds.pulumi.settings import PulumiSettings
from sealane.operator.settings import Settings
from sealane.service import doctor
from tests.support.aws import REGION, SAFE_ENV, fake_aws
from tests.support.fleet import release, sequence, stage
from tests.support.jobs import IMAGE, Node, in_job
from tests.support.manifests import manifest
from tests.support.pulumi import files_project, literal, yaml_project
from tests.support.world import condition

APP, STEP = "stack/app", "--runner=process"
INSTALLED = {"runner": "job", "job_image": IMAGE, "trust_authors": False}
ENV = {"type": "Env", "env": {"name": "PATH"}}
FS = {"type": "FS", "filesystem": {"path": __file__}}
PROGRAM = {"programRef": {"name": "app"}}
READS_ENV = """
import os, pulumi
if os.environ.get("WANTED"):
    pulumi.ComponentResource("a:b:C", "c")
"""
APPLIED = {"lastAppliedRevision": "app/1"}


def program(**more):
    return manifest("Program", "app", "pulumi.com/v1", program={"outputs": {"a": "b"}, **more})


def with_pod(**pod):
    return {"workspaceTemplate": {"spec": {"podTemplate": {"spec": pod}}}}


def container(name="pulumi", **context):
    return [{"name": name, "securityContext": context}]


def pod_of(spec):
    return pod_template(StackSpec.model_validate({"stack": "app", **spec}), IMAGE, "job", [])


async def test_nothing_of_the_operators_is_open_and_each_refusal_names_the_step(world, stacks):
    stacks.repo.commit({"Pulumi.yaml": yaml_project()})
    remote = {"projectRepo": "https://127.0.0.1:1/app"}
    basic = {"basicAuth": {"userName": FS, "password": literal("x")}}
    refused = {
        "spec.envRefs.A": stacks.stack("env", envRefs={"A": ENV}),
        "spec.secretsRef.a": stacks.stack("fs", secretsRef={"a": FS}),
        "gitAuth.accessToken": stacks.stack("token", **remote, gitAuth={"accessToken": ENV}),
        "basicAuth.userName": stacks.stack("user", **remote, gitAuth=basic),
        "spec.projectRepo": stacks.stack("repo"),
        "lost with the Job's pod": stacks.stack("state", **PROGRAM),
        "needs a token": stacks.stack("cloud", **PROGRAM, backend="https://127.0.0.1:1"),
        "takes no PULUMI_BACKEND_URL": stacks.stack("default", **PROGRAM, backend=None),
    }
    fleet = release(kind="Stack", template=refused["gitAuth.accessToken"]["spec"])
    cluster = manifest("Cluster", "a", "sealane.dev/v1", spec={"fleet": "prod"})
    cluster["metadata"]["labels"] = {"stage": "canary"}
    await world.apply(program(), *refused.values(), in_job(stacks, name="node", **PROGRAM))
    await world.apply(cluster, sequence(stage("canary")), fleet)
    world.env |= {"PULUMI_BACKEND_URL": stacks.backend, "PULUMI_ACCESS_TOKEN": "the operator's"}
    await world.start(**INSTALLED)

    for words, stack in refused.items():
        name = f"stack/{stack['metadata']['name']}"
        await world.in_state(name, "Stalled", words)
        assert STEP in condition(await world.get(name))["message"]
    await world.in_state("stack/node", "Stalled", f"--allow-privileged-jobs={world.namespace}")
    await world.wait("fleetrelease/web", lambda obj: STEP in str(obj["status"]["conditions"]))
    assert stacks.take_calls() == []


@pytest.mark.long
async def test_a_move_into_jobs_starts_no_run_and_destroys_nothing_unasked(
    world, stacks, ministack, monkeypatch
):
    stacks.repo.commit(files_project() | {"__main__.py": READS_ENV})
    async with fake_aws(ministack) as aws, Node(world, monkeypatch) as node:
        backend = f"s3://{await aws.create_bucket()}?endpoint={aws.url}&s3ForcePathStyle=true"
        keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "mock-key")
        await world.secret("cloud", **aws.env | keys)
        await world.apply(stacks.stack(backend=backend, envSecrets=["cloud"]))
        await world.apply(manifest("ServiceAccount", "default"))
        world.env["WANTED"] = "yes"
        await world.start()
        before = (await world.ready(APP))["status"]

        await world.restart(runner="job", job_image=IMAGE)
        await world.settle()
        assert (await world.ready(APP))["status"] == before and not node.jobs

        await world.request(APP)
        waiting = await world.wait(APP, lambda s: s["status"].get("plan", {}).get("waiting"))
        plan = waiting["status"]["plan"]
        assert [change["action"] for change in plan["changes"]] == ["Delete"]
        await world.patch(APP, {"metadata": {"annotations": {"sealane.dev/approve": plan["id"]}}})
        await world.wait(APP, lambda s: s["status"].get("ranInJob"))
        await world.settle()
        assert (await world.ready(APP))["status"]["runCount"] == 2
        await node.empty()


async def test_a_first_job_does_not_take_an_empty_volume_for_its_state(world, stacks, monkeypatch):
    await world.apply(program(), stacks.stack(**PROGRAM, destroyOnFinalize=True))
    await world.start()
    await world.ready(APP)
    await world.stop()
    kept = stacks.state.rename(world.dir / "kept")
    stacks.state.mkdir()

    async with Node(world, monkeypatch) as node:
        await world.edit(APP, **in_job(stacks, **PROGRAM)["spec"])
        await world.start(**INSTALLED, allow_privileged_jobs=(world.namespace,))
        await world.wait(APP, lambda s: "has no stack app" in condition(s)["message"])
        await world.delete(APP)
        stack = await world.wait(APP, lambda s: s["status"]["history"][0]["action"] == "Destroy")
        assert "has no stack app" in stack["status"]["history"][0]["message"]
        assert stacks.checkpoint() is None

        shutil.copytree(kept, stacks.state, dirs_exist_ok=True)
        await world.request(APP)
        await world.gone(APP)
        await node.empty()
    assert stacks.checkpoint() is None


async def test_a_first_job_that_fails_says_what_it_lacks(world, stacks, monkeypatch):
    await world.secret("no-keys", **{k: v for k, v in SAFE_ENV.items() if "KEY" not in k})
    backend = f"s3://state?region={REGION}&endpoint={SAFE_ENV['AWS_ENDPOINT_URL']}"
    await world.apply(program(), stacks.stack(**PROGRAM, backend=backend, envSecrets=["no-keys"]))
    await world.apply(manifest("ServiceAccount", "default"))
    async with Node(world, monkeypatch):
        await world.start(**INSTALLED)
        await world.wait(APP, lambda s: "none of the operator's" in condition(s)["message"])
        assert STEP in condition(await world.get(APP))["message"]
        await world.stop()


@pytest.mark.parametrize(
    ("namespace", "spec", "refusal"),
    [
        ("team", {"serviceAccountName": "sealane"}, ""),
        ("hub", {}, ""),
        ("hub", {"serviceAccountName": "sealane"}, "operator's own"),
        ("hub", with_pod(serviceAccountName="sealane"), "operator's own"),
        ("hub", with_pod(serviceAccountName="", serviceAccount="sealane"), "operator's own"),
        ("team", with_pod(hostPID=True), "hostPID"),
        ("team", with_pod(hostNetwork=True), "hostNetwork"),
        ("team", with_pod(volumes=[{"name": "a", "hostPath": {"path": "/a"}}]), "hostPath"),
        ("team", with_pod(initContainers=container("a", privileged=True)), "privileged"),
        ("team", with_pod(containers=container(capabilities={"add": ["SYS_ADMIN"]})), "add"),
        ("team", with_pod(containers=container(capabilities={"add": ["CHOWN"]})), ""),
        ("node-tools", with_pod(hostPID=True), ""),
    ],
)
def test_a_pod_reaches_neither_its_node_nor_the_operators_account(namespace, spec, refusal):
    env = {"SEALANE_SERVICE_ACCOUNT": "sealane"}
    operator = Settings.of(**INSTALLED, env=env, allow_privileged_jobs=("node-*",))
    trusting = PulumiSettings.of(replace(operator, trust_authors=True), "hub")
    spec = StackSpec.model_validate({"stack": "app", **spec})
    confinement.check_pod(spec, namespace, trusting)
    with pytest.raises(TerminalError, match=refusal) if refusal else nullcontext():
        confinement.check_pod(spec, namespace, PulumiSettings.of(operator, "hub"))


@pytest.mark.parametrize(
    ("volume", "lost"),
    [({}, True), ({"emptyDir": {}}, True), ({"persistentVolumeClaim": {"claimName": "a"}}, False)],
)
def test_state_is_kept_only_on_a_volume_that_outlives_the_pod(volume, lost):
    main = {"name": "pulumi", "volumeMounts": [{"name": "a", "mountPath": "/a"}]}
    pod = pod_of(with_pod(containers=[main], volumes=[{"name": "a", **volume}]))
    assert loses_state(pod, "file:///a/b") == lost


@pytest.mark.parametrize(
    ("spec", "status", "words"),
    [
        ({"gitAuth": {"sshAuth": {"sshPrivateKey": FS}}}, {}, "Env or FS"),
        ({"projectRepo": "/srv/git"}, {}, "a repository"),
        ({}, {"target": {"backend": "file://~", "project": "a", "stack": "b"}}, "file://"),
        (with_pod(hostPID=True), {}, "--allow-privileged-jobs"),
        ({}, APPLIED, "may rely"),
        ({}, {"lastUpdate": {"lastSuccessfulCommit": "abc"}}, "may rely"),
        ({}, APPLIED | {"ranInJob": True}, ""),
        ({"serviceAccountName": "own"}, APPLIED, ""),
        ({"projectRepo": "-x"}, APPLIED, ""),
        ({}, {}, ""),
    ],
)
def test_a_stored_stack_shows_whether_it_needs_the_step(spec, status, words):
    said = first_job.warning({"spec": {"stack": "app", **spec}, "status": status})
    assert words in said and bool(said) == bool(words)


async def test_install_and_doctor_name_the_stacks_that_need_the_step(world, stacks):
    async def sealane(*flags):
        where = [f"--kubeconfig={world.kubeconfig}", f"--namespace={world.namespace}", "--no-crds"]
        narrow = ["--kinds=Stack", f"--watch-namespace={world.namespace}"]
        done = await asyncio.to_thread(CliRunner().invoke, install, [*where, *narrow, *flags])
        assert done.exit_code == 0, done.output
        return done.output

    named = f"{world.namespace}/Stack/old: refused, for a file:// backend"
    await world.apply(stacks.stack("old", **PROGRAM), stacks.stack(**PROGRAM, backend="s3://b"))
    try:
        assert named not in await sealane(STEP)
        [finding] = await doctor.check_runner(world.client, world.namespace)
        assert finding.message.startswith(named) and STEP in finding.fix
        said = await sealane()
        assert named in said and STEP in said and "Stack/app" not in said
    finally:
        await sealane("--uninstall")
