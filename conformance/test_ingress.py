"""IngressController against the schema of Pulumi's component, and the real ingress-nginx chart."""

import asyncio
import ipaddress
import json
import subprocess
import tarfile

import pytest

from sealane.kinds.helm.ingress.adapter import INGRESS_CONTROLLER
from sealane.kinds.helm.ingress.model import IngressControllerSpec
from sealane.kinds.helm.ingress.variant import VERSION, final_values
from sealane.kinds.helm.values import merge
from sealane.kube import yaml
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.tools.toolbox import Toolbox
from tests.support.git import Repo
from tests.support.manifests import Live, crd, manifest
from tests.support.waiting import until
from tests.support.world import git_source

C = "controller"
RULES = {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}
BEHAVIOR = {"scaleUp": RULES, "scaleDown": RULES}
PODS = {"metric": {"name": "rps"}, "target": {"type": "AverageValue", "averageValue": "1"}}
BALANCED = {"type": "LoadBalancer"}
# The optional features are on, so that their fields have something to change.
BASE = {
    "controller": {
        "replicaCount": 2,
        "hostPort": {"enabled": True},
        "customTemplate": {"configMapName": "template", "configMapKey": "nginx"},
        "extraVolumes": [{"name": "data", "emptyDir": {}}],
        "service": {"internal": {"enabled": True, "annotations": {"private": "yes"}}},
        "admissionWebhooks": {"service": BALANCED},
        "metrics": {
            "enabled": True,
            "service": BALANCED,
            "serviceMonitor": {"enabled": True},
            "prometheusRule": {"enabled": True},
        },
        "scope": {"enabled": True},
    },
    "defaultBackend": {
        "enabled": True,
        "replicaCount": 2,
        "service": BALANCED,
        "extraVolumes": [{"name": "data", "emptyDir": {}}],
    },
    "tcp": {"9000": "apps/db:5432"},
    "udp": {"53": "apps/dns:53"},
}
SCALED = {"enabled": True, "maxReplicas": 9, "controllerAutoscalingBehavior": BEHAVIOR}
# What the fields under a prefix need besides.
CONTEXTS = {
    f"{C}.autoscaling": {
        C: {"autoscaling": SCALED, "autoscalingTemplate": [{"type": "Pods", "pods": PODS}]}
    },
    f"{C}.keda": {
        C: {"keda": {"enabled": True, "behavior": BEHAVIOR, "triggers": [{"type": "cpu"}]}}
    },
    f"{C}.reportNodeInternalIp": {C: {"hostNetwork": True}},
    f"{C}.service.healthCheckNodePort": {C: {"service": {"externalTrafficPolicy": "Local"}}},
    "defaultBackend.autoscaling": {"defaultBackend": {"autoscaling": SCALED}},
}

TOLERATION = {"key": "edge", "operator": "Exists"}
TERM = {"matchExpressions": [{"key": "edge", "operator": "Exists"}]}
REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [TERM]}}
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
CONTAINERS = [[{"name": "extra", "image": "example/extra"}]]
SOCKET = {"tcpSocket": {"port": 80}}


def flat_and_grouped(entries):
    return [entries, {"group": entries}]


# By the end of the path; the longest wins. Of two values, one has the chart's shape and the other
# the schema's. A field that is not here gets a value of its type.
SAMPLES = {
    "addHeaders": flat_and_grouped({"X-Sample": "1"}),
    "proxySetHeaders": flat_and_grouped({"X-Sample": "1"}),
    "sysctls": flat_and_grouped({"net.core.somaxconn": "8192"}),
    "defaultBackend.extraArgs": flat_and_grouped({"v": "2"}),
    "parameters": flat_and_grouped({"apiGroup": "example.com", "kind": "Edge", "name": "edge"}),
    "metadata": flat_and_grouped({"value": "60"}),
    "tcp": flat_and_grouped({"9001": "apps/other:80"}),
    "udp": flat_and_grouped({"9001": "apps/other:80"}),
    "nodePorts.tcp": [{"9000": 30900}, {"group": {"9000": "30900"}}],
    "nodePorts.udp": [{"53": 30053}, {"group": {"53": "30053"}}],
    "nodePorts.http": [30080, "30081"],
    "nodePorts.https": [30443, "30444"],
    "targetPorts.http": ["https", 8080],
    "hostname": ["edge", {"group": {"name": "edge"}}],
    "dnsConfig": [{"searches": ["a.test"]}, {"nameservers": "192.0.2.1", "options": "ndots:2"}],
    "tolerations": [[TOLERATION]],
    f"{C}.tolerations": [[TOLERATION], TOLERATION],
    "namespaceSelector": [TERM, {"matchLabels": {"a": "b"}}],
    "objectSelector": [TERM, {"matchLabels": {"a": "b"}}],
    "serviceMonitor.namespaceSelector": [{"any": True}, {"group": {"matchNames": "apps"}}],
    "metricRelabelings": [[{"action": "drop"}], ["action: drop"]],
    "rules": [[{"alert": "A", "expr": "up", "labels": {"a": "b"}}], [{"alert": "A", "expr": "up"}]],
    "image.runAsUser": [1000, "1001"],
    "minAvailable": ["50%", 2],
    "maxUnavailable": ["50%", 2],
    "affinity": [{"nodeAffinity": REQUIRED}],
    "extraContainers": CONTAINERS,
    "extraInitContainers": CONTAINERS,
    "extraEnvs": [[{"name": "A", "value": "b"}]],
    "extraVolumeMounts": [[{"name": "data", "mountPath": "/data"}]],
    "extraVolumes": [[{"name": "other", "emptyDir": {}}]],
    "imagePullSecrets": [[{"name": "pull"}]],
    "topologySpreadConstraints": [[SPREAD]],
    "podSecurityContext": [{"fsGroup": 2000}],
    "resources": [{"limits": {"memory": "1Gi"}}],
    "lifecycle": [{"preStop": {"httpGet": {"port": 80}}}],
    "startupProbe": [SOCKET],
    "livenessProbe": [{"periodSeconds": 7}],
    "readinessProbe": [{"periodSeconds": 7}],
    f"{C}.livenessProbe": [SOCKET],
    f"{C}.readinessProbe": [{"exec": {"command": ["true"]}}],
    "kind": ["DaemonSet"],
    "dnsPolicy": ["Default"],
    "pullPolicy": ["Always"],
    "digest": ["sha256:" + "0" * 64],
    "failurePolicy": ["Ignore"],
    "service.type": ["NodePort"],
    "updateStrategy.type": ["Recreate"],
    "policies.0.type": ["Percent"],
    "averageValue": ["5"],
    "externalTrafficPolicy": ["Local"],
    "sessionAffinity": ["ClientIP"],
    "externalIPs": [["192.0.2.1"]],
    "loadBalancerIP": ["192.0.2.1"],
    "loadBalancerIPs": ["192.0.2.1"],
    "loadBalancerSourceRanges": [["192.0.2.0/24"]],
    "nodePort": ["30100"],
    "healthCheckNodePort": [30101],
    "controllerValue": ["example.com/edge"],
    "healthCheckPath": ["/alive"],
    "namespace": ["default"],
    "apiVersion": ["keda.k8s.io/v1alpha1"],
    "dhParam": ["c2FtcGxl"],
}
BY_TYPE = {"string": "sample", "integer": 7, "object": {"sample": "yes"}, "array": ["sample"]}
# These have one valid value, so the change is from a metric that lacks it.
ONLY_VALUES = {
    f"{C}.autoscalingTemplate.0.type": "Pods",
    f"{C}.autoscalingTemplate.0.pods.target.type": "AverageValue",
}
NO_EFFECT = (
    "podSecurityPolicy.enabled",
    "existingPsp",
    "defaultBackend.autoscaling.controllerAutoscalingBehavior",
)
CUSTOM_KINDS = (
    ("keda.sh", "v1alpha1", "ScaledObject"),
    ("keda.k8s.io", "v1alpha1", "ScaledObject"),
    ("monitoring.coreos.com", "v1", "ServiceMonitor"),
    ("monitoring.coreos.com", "v1", "PrometheusRule"),
)


def leaves(schema, properties, prefix=""):
    """An embedded Kubernetes type is one leaf."""
    for name, field in properties.items():
        reference = field.get("items", field).get("$ref", "")
        if reference.startswith("#/types/"):
            inner = schema["types"][reference.removeprefix("#/types/")]["properties"]
            yield from leaves(schema, inner, f"{prefix}{name}.{'0.' if 'items' in field else ''}")
        else:
            yield prefix + name, field


def with_value(tree, path, value):
    key, _, rest = path.partition(".")
    if key == "0":
        return [with_value(tree[0], rest, value)]
    return tree | {key: with_value(tree.get(key, {}), rest, value) if rest else value}


def value_at(tree, path):
    for key in path.split("."):
        tree = tree and (tree[0] if key == "0" else tree.get(key))
    return tree


@pytest.fixture(scope="session")
def chart(outside, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chart")
    with tarfile.open(outside / "ingress-nginx" / f"ingress-nginx-{VERSION}.tgz") as archive:
        wanted = [each for each in archive if each.name.split("/")[1] not in ("tests", "ci")]
        archive.extractall(folder, wanted, filter="data")
    return folder / "ingress-nginx"


class Trial:
    """Takes a spec through our CRD, our mapping, the real chart and the API server."""

    def __init__(self, world, helm, chart, version):
        self.world, self._renders, self._slots = world, {}, asyncio.Semaphore(2)
        self._command = [helm, "template", "edge", chart, "--values=-", "-n", world.namespace]
        self._command.append(f"--kube-version={version}")

    async def create(self, resource, obj):
        placed = obj | {"metadata": {"namespace": self.world.namespace} | obj["metadata"]}
        params = {"dryRun": "All", "fieldValidation": "Strict"}
        return await self.world.client.create(resource, placed, params=params)

    async def finish(self, spec):
        obj = manifest("IngressController", "edge", "sealane.dev/v1", spec=spec)
        stored = await self.create(Resource.of(INGRESS_CONTROLLER), obj)
        return final_values(IngressControllerSpec.model_validate(stored["spec"]), {}, "edge")

    async def render(self, spec):
        """The text of each object."""
        values = yaml.dump((await self.finish(spec)).values)
        if values not in self._renders:
            self._renders[values] = asyncio.create_task(self._template(values))
        return await self._renders[values]

    async def _template(self, values):
        async with self._slots:
            done = await asyncio.to_thread(
                subprocess.run, self._command, input=values, capture_output=True, text=True
            )
        assert done.returncode == 0, done.stderr
        return set(done.stdout.removeprefix("---\n").split("\n---\n"))

    async def accept(self, texts):
        for obj in filter(None, map(yaml.load, texts)):
            resource = await self.world.discovery.resource(obj["apiVersion"], obj["kind"])
            await self.create(resource, obj)


async def install_custom_kinds(world):
    """Stand-ins that take any spec, so only the metadata of these kinds is checked."""
    for group, version, kind in CUSTOM_KINDS:
        definition, plural = crd(group, (version,)), f"{kind.lower()}s"
        definition["spec"]["names"] = {"kind": kind, "plural": plural}
        approval = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
        definition["metadata"] = {"name": f"{plural}.{group}", "annotations": approval}
        await world.apply(definition)
    for group, version, kind in CUSTOM_KINDS:
        await until(lambda v=f"{group}/{version}", k=kind: world.discovery.resource(v, k))


async def outcome(trial, path, field, samples, defaults):
    context = next((more for start, more in CONTEXTS.items() if path.startswith(start)), {})
    base = merge(BASE, context)
    ends = [end for end in samples if f".{path}".endswith(f".{end}")]
    if path in ONLY_VALUES:
        base, values = with_value(base, path, None), [ONLY_VALUES[path]]
    elif field.get("type") == "boolean":
        now = value_at(
            merge(defaults, base), path.replace("patch.image", "createSecretJob.securityContext")
        )
        values = [not now]
    else:
        values = samples[max(ends, key=len)] if ends else [BY_TYPE[field["type"]]]
    before = await trial.render(base)
    for value in values:
        spec = with_value(base, path, value)
        if (after := await trial.render(spec)) == before:
            named = (each.split()[0] for each in (await trial.finish(spec)).notices)
            reported = any(f"spec.{path}.".startswith(f"{each}.") for each in named)
            return "reported" if reported else f"{value} is ignored in silence"
        try:
            await trial.accept(after - before)
        except ApiError as error:
            return f"{value} is refused: {error}"
    return "works"


async def test_each_field_changes_the_real_chart_or_is_reported(world, outside, chart):
    schema = json.loads((outside.parent / "spec" / "ingress-nginx-schema.json").read_text())
    (component,) = schema["resources"].values()
    inputs = component["inputProperties"]
    fields = dict(leaves(schema, {k: v for k, v in inputs.items() if k != "helmOptions"}))
    assert (len(inputs), len(fields)) == (13, 269)

    await install_custom_kinds(world)
    version = (await world.client.request("GET", "/version"))["gitVersion"]
    trial = Trial(world, await Toolbox().path("helm"), chart, version)
    await trial.accept(await trial.render(BASE))
    api = await world.client.request("GET", "/api/v1/namespaces/default/services/kubernetes")
    samples = SAMPLES | {"clusterIP": [str(ipaddress.ip_address(api["spec"]["clusterIP"]) + 9)]}
    defaults = yaml.load((chart / "values.yaml").read_bytes())
    results = await asyncio.gather(
        *(outcome(trial, path, field, samples, defaults) for path, field in fields.items())
    )
    expected = {p: "reported" if any(n in p for n in NO_EFFECT) else "works" for p in fields}
    assert {p: r for p, r in zip(fields, results, strict=True) if r != expected[p]} == {}


async def test_the_real_chart_is_installed_upgraded_and_uninstalled(world, chart):
    repo, live = Repo(world.dir / "charts"), Live(world.client, world.namespace)
    files = (file for file in chart.rglob("*") if file.is_file())
    repo.commit({f"chart/{file.relative_to(chart)}": file.read_bytes() for file in files})

    def controller(name):
        spec = {
            "sourceRef": {"kind": "GitSource", "name": "source"},
            "helmOptions": {"chart": "chart", "skipAwait": True},
            C: {"admissionWebhooks": {"enabled": False}, "ingressClassResource": {"name": name}},
        }
        return manifest("IngressController", name, "sealane.dev/v1", spec=spec)

    def workload(name):
        return manifest("Deployment", f"{name}-ingress-nginx-controller", "apps/v1")

    def ingress_class(name):
        return manifest("IngressClass", name, "networking.k8s.io/v1")

    async def container(name):
        return (await live.get(workload(name)))["spec"]["template"]["spec"]["containers"][0]

    await world.apply(git_source(repo.url), controller("nginx"), controller("private"))
    await world.start()
    claims = []
    for name in ("nginx", "private"):
        status = (await world.ready(f"ingresscontroller/{name}"))["status"]
        assert (status["ingressClass"], status["version"]) == (name, VERSION)
        flags = dict(each.split("=", 1) for each in (await container(name))["args"][1:])
        owner = (await live.get(ingress_class(name)))["spec"]["controller"]
        assert (flags["--ingress-class"], flags["--controller-class"]) == (name, owner)
        claims += [owner, flags["--election-id"]]
    assert len(set(claims)) == 4

    uid = await live.uid(workload("nginx"))
    change = {"image": {"tag": "v9"}, "livenessProbe": SOCKET, "config": {"note": "{{ kept }}"}}
    await world.edit("ingresscontroller/nginx", controller=change)
    assert (await world.ready("ingresscontroller/nginx"))["status"]["revision"] == 2
    upgraded = await container("nginx")
    assert upgraded["image"].endswith("/controller:v9")
    assert "httpGet" not in upgraded["livenessProbe"]
    settings = await world.get("configmap/nginx-ingress-nginx-controller")
    assert settings["data"] == change["config"]
    assert await live.uid(workload("nginx")) == uid

    await world.delete("ingresscontroller/nginx", "ingresscontroller/private")
    await world.gone("ingresscontroller/nginx", "ingresscontroller/private")
    for name in ("nginx", "private"):
        assert [await live.get(workload(name)), await live.get(ingress_class(name))] == [None, None]
