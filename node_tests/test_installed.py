"""The operator in a pod, exactly as `sealane install --print` describes it."""

import asyncio
import base64
import contextlib
import json
import subprocess
import sys

import pytest
from yarl import URL

from node_tests.images import SEALANE
from node_tests.network import fetch, kubernetes_service, relay, scheduler
from node_tests.node import ADDRESS
from sealane.api.kinds import KINDS
from sealane.api.summary import true_condition
from sealane.kube import yaml
from sealane.kube.resources import NAMESPACES, PODS
from sealane.tools.toolbox import Toolbox
from tests.support.aws import REGION, SAFE_ENV, cloudformation_stack, fake_aws, template
from tests.support.charts import chart_files
from tests.support.fleet import release, sequence, stage
from tests.support.git import Repo
from tests.support.git_servers import https_server
from tests.support.manifests import config_map, manifest
from tests.support.pulumi import PASSPHRASE, literal
from tests.support.waiting import until
from tests.support.world import git_source

HOME = "sealane-system"
RBAC = "rbac.authorization.k8s.io"
SOURCE = {"sourceRef": {"kind": "GitSource", "name": "source"}}


async def output(*command, input=None):
    done = await asyncio.to_thread(
        subprocess.run, command, input=input, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


async def operator_pods(client):
    async def ready():
        pods = await client.list(PODS, HOME)
        return [bool(true_condition(pod, "Ready")) for pod in pods] == [True, True] and pods

    return await until(ready, timeout=90)


@contextlib.asynccontextmanager
async def installed(world, *flags):
    kubectl = [await Toolbox().path("kubectl"), f"--kubeconfig={world.kubeconfig}"]
    cluster = yaml.load(world.kubeconfig.read_text())["clusters"][0]["cluster"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    install = [sys.executable, "-m", "sealane", "install", "--print", f"--image={SEALANE}"]
    async with kubernetes_service(world.client, authority), scheduler(world.client):
        printed = await output(*install, *flags)
        await output(*kubectl, "apply", "--server-side", "--force-conflicts", "-f-", input=printed)
        try:
            await operator_pods(world.client)
            yield lambda *arguments: output(*kubectl, *arguments)
        except BaseException:
            print(await output(*kubectl, "get", "pods,events", "-A"))
            print(
                await output(*kubectl, "logs", "-n", HOME, "-lsealane.dev/deployment", "--tail=60")
            )
            raise


@pytest.fixture
async def repo(world):
    repo = Repo(world.dir / "git/repo")
    with https_server(repo.path.parent, host=ADDRESS) as server:
        server.public = True
        await world.secret("git", **{"ca.crt": server.ca})
        await world.apply(git_source(server.url("repo"), secretRef={"name": "git"}))
        yield repo


def ours(kind, name, **spec):
    return manifest(kind, name, "sealane.dev/v1", spec=spec)


def stack(name, **spec):
    env = {"PULUMI_CONFIG_PASSPHRASE": literal(PASSPHRASE)}
    spec = {"stack": name, "backend": "file:///tmp", "envRefs": env} | spec
    return manifest("Stack", name, "pulumi.com/v1", spec=spec)


async def allow(world, account, *resources):
    verbs = ["get", "list", "watch", "create", "update", "patch", "delete"]
    rules = [{"apiGroups": [""], "resources": resources, "verbs": verbs}]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": account},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": world.namespace}],
    }
    await world.apply(
        manifest("ServiceAccount", account),
        manifest("Role", account, f"{RBAC}/v1", rules=rules),
        manifest("RoleBinding", account, f"{RBAC}/v1", **binding),
    )


async def every_kind_converges(world, repo, aws):
    repo.commit(
        {
            "template.yaml": template("from a pod"),
            "app/map.json": json.dumps(config_map("app")),
            "app/kustomization.yaml": "{resources: [map.json], nameSuffix: -built}",
            "web/map.json": json.dumps(config_map("web")),
            **chart_files(under="chart"),
        }
    )
    await allow(world, "default", "configmaps", "secrets", "services")
    cluster = ours("Cluster", "hub", fleet="prod", provider={"namespace": world.namespace})
    cluster["metadata"]["labels"] = {"stage": "canary"}
    objects = [
        manifest("Program", "hello", "pulumi.com/v1", program={"outputs": {"text": "hello"}}),
        stack("app", programRef={"name": "hello"}, writeOutputs={"configMap": "said"}),
        cloudformation_stack(),
        cluster,
        ours("ManifestSet", "app", path="app", **SOURCE),
        ours("ChartRelease", "chart", chart="chart", **SOURCE),
        ours("IngressController", "edge", helmOptions={"chart": "chart"}, **SOURCE),
        sequence(stage("canary")),
        release(),
    ]
    assert {o["kind"] for o in objects} | {"GitSource", "Rollout"} == {k.kind for k in KINDS}
    await world.apply(*objects)
    await world.request("gitsource/source")
    for obj in objects[1:]:
        await world.ready(f"{obj['kind']}/{obj['metadata']['name']}")
    await world.wait("rollout/web-1", lambda obj: obj["status"].get("state") == "COMPLETED")
    assert (await world.get("configmap/said"))["data"] == {"text": "hello"}
    assert (await aws.stack("app"))["StackStatus"] == "CREATE_COMPLETE"
    for name in ("app-built", "chart", "edge", "web"):
        assert await world.get(f"configmap/{name}"), name


async def test_the_printed_installation_serves_every_kind(world, repo, ministack):
    async with fake_aws(ministack) as aws, relay(ADDRESS, 0, URL(aws.url).port) as address:
        env = SAFE_ENV | {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_REGION": REGION}
        async with installed(world, *(f"--env={k}={v}" for k, v in env.items())) as kubectl:
            home = await world.client.get(NAMESPACES, "", HOME)
            assert home["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
            await every_kind_converges(world, repo, aws)

            pods = await operator_pods(world.client)
            states = [await fetch(f"http://{p['status']['podIP']}:8081/readyz") for p in pods]
            assert sorted(state.split(":")[0].strip() for state in states) == ["ok", "standing by"]
            for pod in pods:
                assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
                log = await kubectl("logs", "-n", HOME, pod["metadata"]["name"])
                assert "forbidden" not in log.lower()
