"""The operator in a pod, exactly as `sealane install --print` describes it."""

import asyncio
import base64
import contextlib
import json
import subprocess
import sys

import pytest
from yarl import URL

from node_tests.images import SEALANE, VENV
from node_tests.network import fetch, kubernetes_service, relay, scheduler
from node_tests.node import ADDRESS
from sealane.api.view import View
from sealane.kube import yaml
from sealane.kube.resources import NAMESPACES, PODS, SECRETS
from sealane.reconciler.fingerprint import KEY_SECRET
from sealane.registry import KINDS
from sealane.tools.toolbox import Toolbox
from tests.support.aws import REGION, SAFE_ENV, cloudformation_stack, fake_aws, template
from tests.support.charts import chart_files
from tests.support.fleet import release, sequence, stage
from tests.support.git import Repo
from tests.support.git_servers import https_server
from tests.support.manifests import config_map, manifest
from tests.support.pulumi import PASSPHRASE, files_project, literal
from tests.support.waiting import until
from tests.support.world import git_source

HOME = "sealane-system"
RBAC = "rbac.authorization.k8s.io"
SOURCE = {"sourceRef": {"kind": "GitSource", "name": "source"}}
# Says whose tokens its pod holds, and how the API server answers each of `paths`.
REACH_PROGRAM = """
import base64, glob, json, os, ssl, urllib.error, urllib.request
import pulumi

account = "/var/run/secrets/kubernetes.io/serviceaccount"
tls = ssl.create_default_context(cafile=f"{account}/ca.crt")

def answer(path):
    body = b"{}" if path.endswith("/token") else None
    headers = {"Authorization": "Bearer " + open(f"{account}/token").read()}
    url = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}{path}"
    request = urllib.request.Request(url, body, headers | {"Content-Type": "application/json"})
    try:
        return urllib.request.urlopen(request, context=tls).status
    except urllib.error.HTTPError as error:
        return error.code

def subject(file):
    return json.loads(base64.urlsafe_b64decode(open(file).read().split(".")[1] + "=="))["sub"]

tokens = glob.glob("/proc/[0-9]*/root/var/run/secrets/*/*/token")
pulumi.export("accounts", sorted(set(map(subject, tokens))))
pulumi.export("answers", [answer(path) for path in pulumi.Config().require_object("paths")])
"""


async def output(*command, input=None):
    done = await asyncio.to_thread(
        subprocess.run, command, input=input, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


async def operator_pods(client):
    async def ready():
        pods = await client.list(PODS, HOME)
        return [bool(View(pod).true_condition("Ready")) for pod in pods] == [True, True] and pods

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
    """Its state is in the mock's bucket, which the Secret `cloud` gives access to."""
    env = {"PULUMI_CONFIG_PASSPHRASE": literal(PASSPHRASE)}
    spec = {"stack": name, "envSecrets": ["cloud"], "envRefs": env} | spec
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
    assert (await world.get("stack/app"))["status"]["ranInJob"]
    assert (await aws.stack("app"))["StackStatus"] == "CREATE_COMPLETE"
    for name in ("app-built", "chart", "edge", "web"):
        assert await world.get(f"configmap/{name}"), name


async def a_job_has_only_its_own_account(world, repo):
    await allow(world, "tenant", "secrets")
    await world.apply(manifest("Secret", "theirs", namespace="default"))
    assert await world.client.find(SECRETS, HOME, KEY_SECRET)
    expected = {
        SECRETS.path(world.namespace, "git"): 200,
        SECRETS.path("default", "theirs"): 403,
        SECRETS.path(HOME, KEY_SECRET): 403,
        f"/api/v1/namespaces/{HOME}/serviceaccounts/sealane/token": 403,
    }
    project = files_project(VENV) | {"__main__.py": REACH_PROGRAM}
    commit = repo.commit({f"reach/{name}": text for name, text in project.items()})
    await world.request("gitsource/source")
    await world.ready("gitsource/source", commit)
    spec = {
        "serviceAccountName": "tenant",
        "repoDir": "reach",
        "config": {"paths": list(expected)},
    }
    await world.apply(stack("reach", **SOURCE, **spec))

    def has_ended(obj):
        return View(obj).ready or View(obj).state in ("Failed", "Stalled")

    status = (await world.wait("stack/reach", has_ended))["status"]
    assert status.get("outputs") == {
        "accounts": [f"system:serviceaccount:{world.namespace}:tenant"],
        "answers": list(expected.values()),
    }, status["conditions"]

    own = {"accessToken": {"type": "Env", "env": {"name": "AWS_SECRET_ACCESS_KEY"}}}
    await world.apply(stack("own", projectRepo=f"https://{ADDRESS}/a", branch="main", gitAuth=own))
    await world.in_state("stack/own", "Stalled", "--runner=process")

    async def nothing_is_left():
        return not await world.client.list(PODS, world.namespace)

    await until(nothing_is_left, timeout=30)


async def test_the_printed_installation_serves_every_kind_and_confines_a_job(
    world, repo, ministack
):
    async with fake_aws(ministack) as aws, relay(ADDRESS, 0, URL(aws.url).port) as address:
        env = SAFE_ENV | {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_REGION": REGION}
        bucket = await aws.create_bucket("state")
        backend = f"s3://{bucket}?endpoint=http://{address}&s3ForcePathStyle=true"
        # The mock's usual key, `test`, would be masked in the namespace's name.
        keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "mock-key")
        await world.secret("cloud", **env | keys, PULUMI_BACKEND_URL=backend)
        restricted = {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        await world.client.patch(NAMESPACES, "", world.namespace, {"metadata": restricted})
        async with installed(world, *(f"--env={k}={v}" for k, v in env.items())) as kubectl:
            home = await world.client.get(NAMESPACES, "", HOME)
            assert home["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
            await every_kind_converges(world, repo, aws)
            await a_job_has_only_its_own_account(world, repo)

            pods = await operator_pods(world.client)
            states = [await fetch(f"http://{p['status']['podIP']}:8081/readyz") for p in pods]
            assert sorted(state.split(":")[0].strip() for state in states) == ["ok", "standing by"]
            for pod in pods:
                assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
                log = await kubectl("logs", "-n", HOME, pod["metadata"]["name"])
                assert "forbidden" not in log.lower()
