"""The command, the chart and the base give one installation, which a real API server takes."""

import asyncio
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.cli.commands.setup.install import install
from sealane.cli.commands.setup.operator import operator, settings_from
from sealane.kinds.pulumi.adapter import STACK
from sealane.kinds.pulumi.settings import RUNNER
from sealane.kube import yaml
from sealane.kube.resources import CRDS, NAMESPACES, PODS
from sealane.operator.install import generate
from sealane.operator.install.chart import Installation
from sealane.operator.install.values import Values
from sealane.tools.toolbox import Toolbox
from tests.support.manifests import manifest

DEPLOY = Path(__file__).parents[2] / "deploy"
CHOICES = {
    "default": {},
    "narrow": {
        "kinds": ["CloudFormationStack"],
        "watchNamespaces": ["kube-public", "kube-node-lease"],
        "takeOver": {"cloudformation": ["kube-public"], "pulumiV2": ["kube-public"]},
        "serviceAccount": "default",
    },
    "sharded": {
        "kinds": ["FleetRelease", "Stack"],
        "shards": {"b": "!shard", "a": "shard in (a,c)"},
        "image": "registry.test/sealane:1",
        "replicas": 3,
        "crds": False,
        "runner": "job",
        "isolateTenants": True,
        "webhookSecret": "pushes",
        "notifySecret": "slack",
        "args": ['--stack-tags=a="b"'],
        "env": [{"name": "AWS_REGION", "value": "true"}],
        "envFrom": [{"secretRef": {"name": "cloud"}}],
        "resources": {"limits": {"cpu": "2"}},
        "volumes": [{"name": "state", "emptyDir": {}}],
        "volumeMounts": [{"name": "state", "mountPath": "/state"}],
        "serviceAccountAnnotations": {"role": "a: b"},
        "nodeSelector": {"pool": "system"},
    },
}
each_choice = pytest.mark.parametrize("values", CHOICES.values(), ids=CHOICES)


def run(*arguments):
    """Run the command in a thread, since it starts an event loop of its own."""
    with ThreadPoolExecutor(1) as thread:
        words = list(map(str, arguments))
        result = thread.submit(CliRunner().invoke, install, words, catch_exceptions=False).result()
    assert result.exit_code == 0, result.output
    return result.stdout


def by_key(text):
    return {key_of(obj): obj for obj in yaml.load_all(text) if obj}


def as_file(directory, values):
    (directory / "values.yaml").write_text(json.dumps(values))
    return directory / "values.yaml"


async def tool(name, *arguments):
    return subprocess.run([await Toolbox().path(name), *arguments], capture_output=True, text=True)


def pods(objects):
    return [obj["spec"]["template"]["spec"] for obj in objects if obj["kind"] == "Deployment"]


def settings(pod):
    _, *flags = pod["containers"][0]["args"]
    options = operator.make_context("operator", flags).params
    for name in ("kubeconfig", "context", "kube_api_timeout", "log_level", "log_encoding"):
        del options[name]
    return settings_from(options, in_pod=True)


def removable(*flags):
    return yaml.load_all(run("--print", "--uninstall", *flags))


@pytest.mark.slow
async def test_the_chart_and_the_base_are_up_to_date():
    files = {
        str(p.relative_to(DEPLOY)): p
        for top in ("chart", "base")
        for p in (DEPLOY / top).rglob("*.*")
    }
    made = await generate.files()
    stale = {name for name, path in files.items() if made.get(name) != path.read_text()}
    assert not stale | (made.keys() - files.keys()), "run `make generate`"


@pytest.mark.slow
@each_choice
async def test_helm_gives_what_is_printed(values, tmp_path):
    file = as_file(tmp_path, values)
    printed = by_key(run("--print", "--name=hub", "-n", "ops", "-f", file))
    del printed["Namespace", "", "ops"]
    rendered = await tool("helm", "template", "hub", DEPLOY / "chart", "-n", "ops", "-f", file)
    assert by_key(rendered.stdout) == printed, rendered.stderr


@pytest.mark.slow
async def test_kustomize_gives_what_is_printed_and_an_overlay_sets_the_jobs_image_too(tmp_path):
    shutil.copytree(DEPLOY, tmp_path / "deploy")
    assert by_key((await tool("kustomize", "build", DEPLOY / "base")).stdout) == by_key(
        run("--print")
    )
    image = {"name": "localhost/sealane", "newName": "registry.test/sealane", "newTag": "1"}
    replicas = {"name": "sealane", "count": 3}
    overlay = {"resources": ["deploy/base"], "images": [image], "replicas": [replicas]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    built = await tool("kustomize", "build", tmp_path)
    printed = run("--print", "--image=registry.test/sealane:1", "--replicas=3")
    assert by_key(built.stdout) == by_key(printed), built.stderr


@each_choice
async def test_a_server_takes_it_under_the_restricted_profile(values, world):
    label = {"pod-security.kubernetes.io/enforce": "restricted"}
    await world.client.patch(NAMESPACES, "", world.namespace, {"metadata": {"labels": label}})
    await world.apply(manifest("ServiceAccount", "sealane"), manifest("ServiceAccount", "default"))
    installation = Installation(Values.model_validate(values), namespace=world.namespace)
    objects = await installation.render(Toolbox())
    for obj in objects:
        assert all("*" not in json.dumps(rule) for rule in obj.get("rules", ()))
        resource = await world.discovery.resource(obj["apiVersion"], obj["kind"])
        await world.client.apply(resource, obj, dry_run=True)
    for spec in pods(objects):
        pod = manifest("Pod", "operator", namespace=world.namespace, spec=spec)
        await world.client.create(PODS, pod, params={"dryRun": "All"})
        assert settings(spec).leader_elect


def test_text_from_the_user_stays_text(tmp_path):
    texts = ["true", "0123", "a: b #c", '"\\', "{{ .Values }}", "<no value>", "a\n---\nb", ""]
    file = as_file(tmp_path, {"args": texts, "resources": {"limits": {"memory": None}}})
    objects = removable("--name=123", "-n", "true", "--service-account=null", "-f", file)
    [pod] = pods(objects)
    assert pod["containers"][0]["args"][-len(texts) :] == texts
    assert pod["containers"][0]["resources"]["limits"] == {}
    assert pod["serviceAccountName"] == "null"
    assert ("Deployment", "true", "123") in map(key_of, objects)


def test_a_name_may_be_longer_than_a_helm_releases():
    assert ("Deployment", "sealane-system", "n" * 55) in map(key_of, removable("--name", "n" * 55))


def test_the_policy_is_applied_before_the_role_that_it_limits():
    keys = [key_of(obj) for obj in removable()]
    binding = ("ValidatingAdmissionPolicyBinding", "", "sealane.sealane-system")
    assert keys.index(binding) < keys.index(("ClusterRole", "", "sealane-approver"))


def test_a_subset_of_kinds_has_only_their_crds_and_rights():
    objects = yaml.load_all(run("--print", "--kinds=cfnstack", "--watch-namespace=infra"))
    crds = {obj["spec"]["names"]["kind"] for obj in objects if obj["kind"] == CRDS.kind}
    assert crds == {"CloudFormationStack", "GitSource", "RunLog"}
    rules = [rule for obj in objects for rule in obj.get("rules", ())]
    resources = {each for rule in rules for each in rule["resources"]}
    assert not resources & {"stacks", "jobs", "serviceaccounts", "nodes", "rollouts"}
    [everywhere] = [obj["rules"] for obj in objects if obj["kind"] == "ClusterRole"]
    assert [rule["resources"] for rule in everywhere] == [["customresourcedefinitions"]]


@pytest.mark.parametrize(
    ("kind", "upstreams"),
    [
        ("Stack", {"own/operator.pulumi.com", "infra/pulumi-kubernetes-operator-lock"}),
        ("CloudFormationStack", {"own/cfn-flux-controller-leader-election"}),
        ("ManifestSet", set()),
    ],
)
def test_a_controller_whose_kind_is_left_out_keeps_its_lease(kind, upstreams):
    objects = removable(f"--kinds={kind}", "--watch-namespace=infra")
    held = set(map(str, settings(*pods(objects)).lease_names("own")))
    assert held == {"own/sealane-leader", *upstreams}
    watched = [obj for obj in objects if key_of(obj).namespace == "infra"]
    assert ("leases" in json.dumps(watched)) == (kind == "Stack")


@pytest.mark.parametrize("scope", ["--watch-namespace=", "--watch-namespace=a,b", "--kinds=mset"])
@pytest.mark.parametrize(
    ("upstream", "lease"),
    [
        ("pulumi-v1", "pulumi-kubernetes-operator-lock"),
        ("pulumi-v2", "operator.pulumi.com"),
        ("cloudformation", "cfn-flux-controller-leader-election"),
    ],
)
@pytest.mark.slow
def test_a_take_over_adds_that_lease_to_the_usual_ones_with_the_right_to_it(scope, upstream, lease):
    def leases(objects):
        return {(n.namespace, n.name) for n in settings(*pods(objects)).lease_names("own")}

    objects = removable(scope, f"--take-over={upstream}=old")
    assert leases(objects) == leases(removable(scope)) | {("old", lease)}
    [role] = [obj for obj in objects if key_of(obj)[:2] == ("Role", "old")]
    assert role["rules"][-1]["resourceNames"] == [lease]


@pytest.mark.slow
def test_the_installed_operator_uses_jobs_and_enforces_the_minimum_that_it_is_given(tmp_path):
    file = as_file(tmp_path, {"minimumApproval": {"*": "Destructive", "prod-?": "Always"}})
    installed = settings(*pods(removable("-f", file)))
    assert installed.flag(RUNNER) == "job"
    assert [installed.minimum_approval.of(n) for n in ("a", "prod-1")] == ["Destructive", "Always"]


@pytest.mark.parametrize(
    ("values", "saying"),
    [
        ({"replica": 1}, "replica"),
        ({"kinds": ["Stak"]}, "kinds"),
        ({"minimumApproval": {"prod": "always"}}, "minimumApproval"),
        ({"watchNamespaces": ["Infra"]}, "watchNamespaces"),
        ({"shards": {"a": 'a"'}}, "shards"),
        ({"shards": {"a": "a"}, "takeOver": {"pulumiV2": ["old"]}}, "take over first"),
    ],
)
async def test_bad_values_are_refused_by_the_command_and_the_chart(values, saying, tmp_path):
    file = as_file(tmp_path, values)
    with pytest.raises(SealaneError) as refusal:
        run("--print", "-f", file)
    assert refusal.value.code == 2
    assert saying in str([refusal.value.message, refusal.value.details])
    assert saying in (await tool("helm", "template", DEPLOY / "chart", "-f", file)).stderr


async def test_an_upgrade_removes_what_is_left_over_and_an_uninstall_destroys_nothing(world):
    home, client = f"{world.namespace}-hub", world.client

    async def sealane(*flags):
        where = ["--kubeconfig", world.kubeconfig, "-n", home, "--image=sealane:test"]
        narrow = ["--kinds=Stack", "--watch-namespace", world.namespace]
        return (await asyncio.to_thread(run, *where, *narrow, *flags)).splitlines()

    await world.apply(manifest("Role", "sealane-viewer", "rbac.authorization.k8s.io/v1"))
    with pytest.raises(SealaneError, match="Role/sealane-viewer exists, and is not part"):
        await sealane()
    assert not await client.find(NAMESPACES, "", home)
    await client.delete(*await role(world, "sealane-viewer"))

    with pytest.raises(SealaneError, match="there is no ServiceAccount/absent"):
        await sealane("--service-account=absent")
    await sealane()
    assert "deleted" not in str(await sealane("--service-account=sealane"))
    await world.apply(manifest("Secret", "key", namespace=home))
    await world.apply(manifest("Stack", "app", STACK.api_version, spec={"stack": "app"}))
    deleted = [line for line in await sealane("--shard=a=shard") if line.startswith("deleted")]
    assert deleted == ["deleted Deployment/sealane", "deleted PodDisruptionBudget/sealane"]

    assert "deleted Deployment/sealane-a" in await sealane("--uninstall")
    assert await sealane("--uninstall") == []
    assert not await client.find(*await role(world, "sealane-viewer"))
    for kept in (
        await client.get(NAMESPACES, "", home),
        await client.get(CRDS, "", STACK.crd_name),
        await client.request("GET", f"/api/v1/namespaces/{home}/secrets/key"),
        await world.get("stack/app"),
    ):
        assert "deletionTimestamp" not in kept["metadata"]


async def role(world, name):
    resource = await world.discovery.resource("rbac.authorization.k8s.io/v1", "Role")
    return resource, world.namespace, name
