"""Applying manifests and reading them back, on one API server with no operator."""

import json

import pytest
import pytest_asyncio

from sealane.kube import yaml
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.documents import read_documents
from sealane.kube.resources import CONFIG_MAPS, NAMESPACES, SECRETS, Resource
from sealane.local.controlplane import ControlPlane
from sealane.service.apply import apply_manifests
from sealane.service.errors import InvalidInput
from sealane.tools.toolbox import Toolbox
from tests.cli.commands import sealane

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def plane(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    async with ControlPlane(directory, Toolbox(), controller_manager=False) as plane:
        yield plane


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client(plane, tmp_path_factory):
    async with KubeClient(load_connection(plane.kubeconfig)) as client:
        await apply(client, sealane(tmp_path_factory.mktemp("home"), "crds").stdout)
        yield client


async def apply(client, text):
    await apply_manifests(client, read_documents(text.encode(), "f"))


REFUSED = """\
{apiVersion: v1, kind: ConfigMap, metadata: {name: sound, namespace: fresh}}
---
apiVersion: v1
kind: Secret
metadata: {name: a, namespace: fresh}
stringdata: {password: hunter2}
---
apiVersion: v1
kind: Secret
metadata: {name: b}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: hunter2
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data:
  app.port: 8080
---
apiVersion: v1
kind: Service
metadata: {name: d}
spec:
  ports:
    - {port: 80}
    - {port: 81, targetProt: 82}
---
{apiVersion: v1, kind: Configmap, metadata: {name: e}}
---
{apiVersion: example.com/v9, kind: Thing, metadata: {name: f}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: g/h}}
---
{apiVersion: pulumi.com/v1, kind: Program, metadata: {name: Upper}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: i, namespace: Upper}}
---
{apiVersion: pulumi.com/v1, kind: Program, metadata: {name: j, lables: {}}}
"""


async def test_the_servers_refusals_name_the_line_and_nothing_is_applied(client):
    with pytest.raises(InvalidInput, match="nothing was applied") as caught:
        await apply(client, REFUSED)
    expected = [
        "f:6: Secret/a: stringdata: unknown field; did you mean stringData?",
        "f:13: Secret/b: stringData..dockerconfigjson: is not valid for this type of Secret",
        "f:19: ConfigMap/c: data.app.port: must be a string; put it in quotes",
        "f:27: Service/d: spec.ports[1].targetProt: unknown field; did you mean targetPort?",
        "f:29: Configmap/e: kind: unknown kind; did you mean ConfigMap?",
        "f:31: Thing/f: apiVersion: is not served",
        "f:33: ConfigMap/g/h: metadata.name: 'g/h' cannot be the name",
        "f:35: Program/Upper: metadata.name: Invalid value",
        "f:37: ConfigMap/i: metadata.namespace: Invalid value",
        "f:39: Program/j: metadata.lables: unknown field; did you mean labels?",
    ]
    details = caught.value.details
    assert [line[: len(start)] for line, start in zip(details, expected, strict=True)] == expected
    assert "hunter2" not in str(details)
    assert await client.find(NAMESPACES, "", "fresh") is None
    assert await client.find(CONFIG_MAPS, "kube-node-lease", "sound") is None


async def test_a_key_that_leaves_string_data_leaves_the_secret(client):
    head = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys, namespace: made}\n"
    await apply(client, head + "stringData: {a: one, b: two}")
    await apply(client, head + "stringData: {a: uno}")
    assert (await client.get(SECRETS, "made", "keys"))["data"] == {"a": "dW5v"}


async def test_every_character_reaches_the_server(client):
    data = {"text": "😀 \x7f \x85 \x9b \u2028 \ufeff \uffff"}
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "odd"}, "data": data}
    await apply(client, json.dumps(body))
    assert (await client.get(CONFIG_MAPS, "default", "odd"))["data"] == data


WIDGET = """\
{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: shop}, FIELD: 3}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: web}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {FIELD: {type: integer}}}}
"""


async def test_crds_and_namespaces_go_first_wherever_they_are_in_the_files(client):
    for field in ("size", "weight"):
        await apply(client, WIDGET.replace("FIELD", field))
        widget = await client.get(Resource("example.com/v1", "Widget", "widgets"), "shop", "w")
        assert widget[field] == 3
    assert (await client.get(NAMESPACES, "", "shop"))["metadata"]["labels"]["team"] == "web"


STACKS = """\
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: web, labels: {team: web}}
spec:
  stack: dev
  config: {text: "😀\\u202e"}
  envRefs:
---
{apiVersion: pulumi.com/v1alpha1, kind: Stack, metadata: {name: db, namespace: b}, spec: {stack: x}}
---
{apiVersion: pulumi.com/v1, kind: Program, metadata: {name: code}}
"""


async def test_get_has_kubectls_habits(client, plane, tmp_path):
    def get(*arguments):
        return sealane(tmp_path, "get", *arguments, "--data-dir", plane.data_dir)

    await apply(client, STACKS)
    assert [line.split()[:3] for line in get("-A", "-owide").stdout.splitlines()] == [
        ["NAMESPACE", "NAME", "STATE"],
        ["default", "Program/code", "Pending"],
        ["b", "Stack/db", "Pending"],
        ["default", "Stack/web", "Pending"],
    ]
    assert get("-l", "team=web", "-o", "name").stdout == "stack.pulumi.com/web\n"

    text = get("stack", "web", "-o", "json").stdout
    assert json.loads(text)["spec"]["config"] == {"text": "😀\u202e"}
    assert "\u202e" not in text

    exported = get("stacks", "-n", "b", "-o", "yaml").stdout
    assert [obj["metadata"]["name"] for obj in yaml.load(exported)["items"]] == ["db"]
    await apply(client, exported.replace("name: db", "name: copy"))

    done = get("stack/copy", "stack/gone", "-n", "b")
    assert (done.returncode, done.stderr) == (1, "error: there is no Stack/gone in namespace b\n")
    assert done.stdout.splitlines()[1].startswith("Stack/copy ")
