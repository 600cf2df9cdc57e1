"""Which substituted values become numbers and booleans."""

import json
import textwrap

import pytest

from sealane.base.errors import TerminalError
from sealane.kinds.manifests.render.schemas import SchemaSources
from sealane.kinds.manifests.render.substitution import WithPlaceholders
from sealane.kube import yaml
from sealane.kube.discovery import Discovery
from sealane.kube.resources import CRDS
from sealane.registry import KINDS
from tests.support.manifests import deployment
from tests.support.rendering import AgeKey, Bench
from tests.support.waiting import until

VARIABLES = {"N": "3", "ON": "true", "HALF": "0.5", "PERCENT": "25%"}
KUSTOMIZATION = {"kustomization.yaml": "resources: [a.yaml]"}
BOTH_WAYS = pytest.mark.parametrize("more", [{}, KUSTOMIZATION], ids=["plain", "kustomize"])


@pytest.fixture
def rendering(tmp_path):
    return Bench(tmp_path, SchemaSources(KINDS))


def obj(spec, kind="Widget", api_version="example.com/v1"):
    head = f"apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: a\nspec:\n"
    return head + textwrap.indent(textwrap.dedent(spec).strip(), "  ") + "\n"


def widget_crd(group="example.com"):
    either = {"x-kubernetes-int-or-string": True}
    fields = {name: {"type": name} for name in ("integer", "number", "boolean", "string")}
    fields |= {"port": either, "share": either, "size": either | {"pattern": "^[0-9]+[KMGTPE]?$"}}
    fields["free"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Widget", "plural": "widgets"}
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": f"widgets.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    }


async def spec_of(rendering, text, more=None, variables=VARIABLES, **options):
    """Return the spec from a.yaml as JSON, in which 1 and true differ."""
    documents = await rendering.render(
        {"a.yaml": text} | (more or {}), variables=variables, **options
    )
    return as_json(next(each.body["spec"] for each in documents if each.file == "a.yaml"))


def as_json(value):
    return json.dumps(yaml.load(value) if isinstance(value, str) else value, sort_keys=True)


DEPLOYMENT = """
    replicas: ${N}
    paused: ${ON}
    minReadySeconds: "1${N}"
    strategy:
      rollingUpdate: {maxSurge: "${N}", maxUnavailable: "${PERCENT}"}
    template:
      metadata:
        labels:
          shard: ${N}
        annotations:
          scrape: ${ON}
      spec:
        containers:
        - name: ${N}
          args:
          - ${N}
          env:
          - {name: A, value: "${N}"}
          - name: B
            value: ${N}
          ports:
          - containerPort: ${PORT:=80}
          readinessProbe:
            tcpSocket:
              port: ${PORT:=80}
          resources:
            limits:
              cpu: ${HALF}
"""
DEPLOYED = """
    replicas: 3
    paused: true
    minReadySeconds: 13
    strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 25%}}
    template:
      metadata: {labels: {shard: "3"}, annotations: {scrape: "true"}}
      spec:
        containers:
        - name: "3"
          args: ["3"]
          env: [{name: A, value: "3"}, {name: B, value: "3"}]
          ports: [{containerPort: 80}]
          readinessProbe: {tcpSocket: {port: 80}}
          resources: {limits: {cpu: "0.5"}}
"""
WIDGET = """
    integer: "${N}"
    number: ${HALF}
    boolean: ${ON}
    string: ${N}
    port: ${N}
    share: ${HALF}
    size: ${N}
    free:
      plain: ${N}
      quoted: "${N}"
"""
TYPED_WIDGET = """{integer: 3, number: 0.5, boolean: true, string: "3", port: 3, share: "0.5",
    size: "3", free: {plain: 3, quoted: "3"}}"""


@BOTH_WAYS
async def test_a_built_in_kind_gets_the_types_of_its_schema(rendering, more):
    text = obj(DEPLOYMENT, "Deployment", "apps/v1")
    assert await spec_of(rendering, text, more) == as_json(DEPLOYED)


async def test_a_crd_in_the_set_gives_the_types(rendering):
    more = {"crd.json": json.dumps(widget_crd())}
    assert await spec_of(rendering, obj(WIDGET), more) == as_json(TYPED_WIDGET)


async def test_a_crd_in_the_cluster_gives_the_types_as_soon_as_it_is_served(tmp_path, client):
    crd, discovery = widget_crd("types.example.com"), Discovery(client)
    await client.create(CRDS, crd)
    try:
        await until(lambda: discovery.resource("types.example.com/v1", "Widget"))
        rendering = Bench(tmp_path, SchemaSources(cluster=(client, discovery)))
        text = obj(WIDGET, api_version="types.example.com/v1")
        assert await spec_of(rendering, text) == as_json(TYPED_WIDGET)
    finally:
        await client.delete(CRDS, "", crd["metadata"]["name"])


@pytest.mark.parametrize(
    ("field", "text", "expected"),
    [
        *[("integer", text, 8) for text in ("8", "8\n", "0x8", "010", "8.0", "0.8e1")],
        ("integer", "-1", -1),
        ("number", "1.10", 1.1),
        ("number", "1e3", 1000),
        ("boolean", "yes", True),
        ("boolean", "False", False),
        *[("string", text, text) for text in ("007", "1e3", "0x10", "yes", "null", "", "true")],
    ],
)
async def test_a_typed_field_reads_a_value_as_kubectl_would(rendering, field, text, expected):
    more = {"crd.json": json.dumps(widget_crd())}
    found = await spec_of(rendering, obj(f"{field}: ${{V}}"), more, {"V": text})
    assert found == as_json({field: expected})


@pytest.mark.parametrize("text", ["hunter2", "1.5", "true", "null", "", ".inf", "1\npaused: true"])
async def test_a_value_of_the_wrong_type_is_refused_and_not_quoted(rendering, text):
    with pytest.raises(TerminalError) as caught:
        await spec_of(rendering, obj("replicas: ${V}", "Deployment", "apps/v1"), {}, {"V": text})
    assert caught.value.message == (
        "a.yaml:6: spec.replicas takes a whole number; correct the value of ${V}"
    )


async def test_a_secret_stays_masked_in_the_form_that_the_server_would_quote(rendering):
    rendering.redactor.add("-0x10000")
    await spec_of(rendering, obj("replicas: ${V}", "Deployment", "apps/v1"), {}, {"V": "-0x10000"})
    assert rendering.redactor.redact("Invalid value: -65536") == "Invalid value: [secret]"


@BOTH_WAYS
async def test_with_no_schema_the_quotes_decide(rendering, more):
    text = """
        plain: &shared ${N}
        alias: *shared
        double: "${N}"
        single: '${N}'
        tagged: !!str ${N}
        block: |-
          ${N}
        below:
          ${ON}
        joined: ${N}.${N}
        list:
        - ${HALF} # A comment.
        - "${HALF}"
        - ${UNSET:=80}
    """
    expected = """{plain: 3, alias: 3, double: "3", single: "3", tagged: "3", block: "3",
        below: true, joined: "3.3", list: [0.5, "0.5", 80]}"""
    assert await spec_of(rendering, obj(text), more) == as_json(expected)


async def test_with_no_schema_a_value_that_would_lose_its_text_stays_a_string(rendering):
    texts = ["007", "1e3", "0x10", "yes", "null", "", "1.10", "1.0", "1_0", "9" * 17, "[1]", "a: 1"]
    variables = {f"V{index}": text for index, text in enumerate(texts)}
    text = obj("list:\n" + "".join(f"- ${{{name}}}\n" for name in variables))
    assert await spec_of(rendering, text, {}, variables) == as_json({"list": texts})


async def test_the_quotes_in_a_patch_decide_for_what_it_sets(rendering):
    inline = "- op: add\n  path: /spec/{}\n  value: {}\n"
    patches = [
        {"path": "patch.yaml"},
        {"target": {"name": "a"}, "patch": inline.format("d", "${N}")},
        {"target": {"name": "a"}, "patch": inline.format("e", '"${N}"')},
    ]
    more = {
        "kustomization.yaml": yaml.dump({"resources": ["a.yaml"], "patches": patches}),
        "patch.yaml": obj('a: "${N}"\nb: ${N}'),
    }
    found = await spec_of(rendering, obj('a: ${N}\nb: "${N}"\nc: ${N}'), more)
    assert found == as_json({"a": "3", "b": 3, "c": 3, "d": 3, "e": "3"})


async def test_helm_values_keep_the_strings_that_charts_need(rendering):
    text = """
        chart: web
        version: ${HALF}
        values:
          replicaCount: ${N}
          enabled: ${ON}
          account: ${ACCOUNT:=123456789012}
          image:
            tag: ${N}
          podAnnotations:
            prometheus.io/scrape: ${ON}
          extraArgs:
          - ${N}
          extraEnv:
          - value: ${N}
          extraObjects:
          - apiVersion: v1
            kind: ConfigMap
            data:
              k: ${N}
    """
    expected = """{chart: web, version: "0.5", values: {replicaCount: 3, enabled: true,
        account: "123456789012", image: {tag: "3"}, podAnnotations: {prometheus.io/scrape: "true"},
        extraArgs: ["3"], extraEnv: [{value: "3"}],
        extraObjects: [{apiVersion: v1, kind: ConfigMap, data: {k: "3"}}]}}"""
    [release] = [each for each in KINDS if each.kind == "ChartRelease"]
    assert await spec_of(rendering, obj(text, release.kind, release.api_version)) == as_json(
        expected
    )


async def test_a_fleet_gets_the_types_that_its_children_take(rendering):
    text = """
        template:
          kind: ManifestSet
          spec:
            force: ${ON}
            prune: ${cluster.values.${KEY:=prune}}
            substitute:
              COUNT: ${N}
    """
    child = {"force": True, "prune": "${cluster.values.prune}", "substitute": {"COUNT": "3"}}
    found = await spec_of(rendering, obj(text, "FleetRelease", "sealane.dev/v1"))
    assert found == as_json({"template": {"kind": "ManifestSet", "spec": child}})
    found = await spec_of(rendering, obj("values:\n  zone: ${N}", "Cluster", "sealane.dev/v1"))
    assert found == as_json({"values": {"zone": "3"}})


@pytest.mark.parametrize("form", ["json", "sops"])
@BOTH_WAYS
async def test_only_a_schema_changes_a_type_in_json_and_sops_files(rendering, form, more):
    text, key = obj('integer: "${N}"\nfree: {k: "${N}"}'), AgeKey(1)
    text = json.dumps(yaml.load(text)) if form == "json" else await key.encrypt(text)
    rendering.schemas = SchemaSources(objects=[widget_crd()])
    found = await spec_of(rendering, text, more, age_keys=(key.secret,))
    assert found == as_json({"integer": 3, "free": {"k": "3"}})


async def test_a_placeholder_for_an_output_fits_any_field(rendering):
    text = obj("replicas: ${A}\npaused: ${B}", "Deployment", "apps/v1")
    found = await spec_of(rendering, text, {}, WithPlaceholders())
    assert found == as_json({"replicas": 1, "paused": True})


async def test_the_operator_applies_typed_values_and_quotes_no_secret(world, sets):
    group = f"{world.namespace}.example.com"
    widget = yaml.load(obj("integer: '${N}'\nstring: ${N}", api_version=f"{group}/v1"))
    web = deployment("web", replicas="${N}")
    await world.secret("variables", N="3", SECRET="-0x12345")
    await sets.push(crds=[widget_crd(group)], app=[web, widget])
    variables = [{"kind": "Secret", "name": "variables"}]
    app = sets.set(substituteFrom=variables, dependsOn=[{"name": "crds"}])
    await sets.start(sets.set("crds"), app)
    await sets.ready()
    assert (await sets.get(web))["spec"]["replicas"] == 3
    assert (await sets.get(widget))["spec"] == {"integer": 3, "string": "3"}
    await sets.push(app=[deployment("web", replicas="${SECRET}"), widget])
    await sets.fails("Invalid value: [secret]")
    assert "74565" not in str([each.get("status") for each in world.seen] + await world.events())
