"""Holds every registered kind to every command that needs no operator."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest

from sealane.kube import yaml
from sealane.registry import ADAPTERS
from tests.cli.commands import here

SOURCE = {"kind": "GitSource", "name": "infra"}
CONFIG_MAP = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
# The least that each kind accepts. A new kind fails every test until it has a row here.
MINIMAL = {
    "Stack": {"stack": "dev", "sourceRef": SOURCE},
    "CloudFormationStack": {"stackName": "web", "interval": "1h", "sourceRef": SOURCE},
    "ManifestSet": {"sourceRef": SOURCE, "path": "app"},
    "ChartRelease": {"sourceRef": SOURCE, "chart": "app"},
    "IngressController": {},
}
FLEET = """\
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {name: main}
spec: {stages: [{name: all, fleetProjects: [projects/main]}]}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: eu}
spec: {fleet: main, provider: {namespace: shop}}
---
"""
WRONG_VALUES = [None, 1, "text", "${cluster.name}", ["text"], {"name": ["text"]}]
every_kind = pytest.mark.parametrize("kind", ADAPTERS)


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "--quiet", "-b", "main"], check=True)
    Path("app").mkdir()
    Path("app/settings.yaml").write_text(CONFIG_MAP)


def manifest(kind, spec, api_version="sealane.dev/v1", **metadata):
    head = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web", **metadata}}
    return json.dumps(head | {"spec": spec})


def alone(kind, spec, **metadata):
    return manifest(kind, spec, ADAPTERS[kind].kind.api_version, **metadata)


def in_a_release(kind, spec):
    release = {"sequenceRef": {"name": "main"}, "template": {"kind": kind, "spec": spec}}
    return FLEET + manifest("FleetRelease", release)


def run(command, text):
    """Any error that Sealane does not expect is raised, and so fails the test."""
    Path("hub.yaml").write_text(text)
    return here(f"{command} hub.yaml")


def passes(command, text):
    done = run(command, text)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def can_render(kind):
    return ADAPTERS[kind].offline_renderer() is not None


@every_kind
def test_a_minimal_object_validates_and_renders(kind):
    text = alone(kind, MINIMAL[kind])
    assert passes("validate", text).startswith("no problems in 1 object")
    rendered = yaml.load(passes("render", text))
    assert rendered["kind"] == ("ConfigMap" if can_render(kind) else kind)


@every_kind
def test_a_minimal_template_validates_and_renders_for_a_cluster(kind):
    text = in_a_release(kind, MINIMAL[kind])
    assert passes("validate", text) == "no problems in 3 objects\n"
    child, *objects = yaml.load_all(passes("render --cluster eu", text))
    assert (child["kind"], child["metadata"]["name"]) == (kind, "web-eu")
    assert ADAPTERS[kind].kind.validate(child) == []
    assert ("clusterRef" in child["spec"]) == ADAPTERS[kind].needs_cluster
    assert [obj["metadata"]["namespace"] for obj in objects] == ["shop"] * can_render(kind)


CASES = [
    pytest.param("validate", alone, id="validate"),
    pytest.param("render", alone, id="render"),
    pytest.param("validate", in_a_release, id="validate-template"),
    pytest.param("render --cluster eu", in_a_release, id="render-template"),
]


@every_kind
@pytest.mark.parametrize(("command", "wrap"), CASES)
def test_an_empty_spec_passes_only_if_the_kind_requires_nothing(kind, command, wrap):
    done = run(command, wrap(kind, {}))
    assert done.exit_code == (2 if MINIMAL[kind] else 0), done.stderr
    assert ("spec" in done.stderr) == bool(MINIMAL[kind])


@every_kind
@pytest.mark.parametrize(("command", "wrap"), CASES)
def test_a_wrong_spec_is_refused_by_field(kind, command, wrap):
    for spec, problem in (
        (MINIMAL[kind] | {"aproval": "${cluster.name}"}, "spec.aproval: unknown field"),
        (MINIMAL[kind] | {"dependsOn": "db"}, "spec.dependsOn: must be a list"),
        (["text"], "spec: must be a mapping"),
    ):
        done = run(command, wrap(kind, spec))
        assert (done.exit_code, problem in done.stderr) == (2, True), done.stderr


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize(("command", "wrap"), CASES)
def test_no_value_in_any_field_gives_a_traceback(kind, command, wrap):
    fields = [field.alias for field in ADAPTERS[kind].kind.spec_model.model_fields.values()]
    specs = [None, *(dict.fromkeys(fields, value) for value in WRONG_VALUES)]
    specs += [MINIMAL[kind] | {field: None} for field in fields]
    for spec in specs:
        done = run(command, wrap(kind, spec))
        assert done.exit_code in (0, 2), done.stderr


@every_kind
async def test_a_rollout_can_be_planned_with_no_operator(kind, world):
    """`rollout plan` takes no files, so they are stored on an API server first."""
    await world.apply(*yaml.load_all(in_a_release(kind, MINIMAL[kind])))
    line = f"rollout plan fleetrelease/web --kubeconfig {world.kubeconfig} -n {world.namespace}"
    done = await asyncio.to_thread(here, line)
    assert (done.exit_code, " eu" in done.stdout) == (0, True), done.output


@every_kind
@pytest.mark.slow
def test_the_kind_has_a_crd_and_a_schema(kind):
    crds = {each["spec"]["names"]["kind"]: each for each in yaml.load_all(here("crds").stdout)}
    assert crds[kind]["metadata"]["name"] == ADAPTERS[kind].kind.crd_name
    cases = json.loads(here("schemas").stdout)["allOf"]
    [schema] = [case["then"] for case in cases if case["then"].get("title") == kind]
    assert MINIMAL[kind].keys() <= schema["properties"]["spec"]["properties"].keys()


@every_kind
@pytest.mark.parametrize("flags", ["", "--fleet"])
def test_init_writes_a_valid_starter_if_the_kind_has_a_scaffold(kind, flags):
    done = here(f"init app --kind {kind} {flags}")
    assert done.exit_code == (0 if ADAPTERS[kind].scaffold() else 2), done.stderr
    if done.exit_code == 0:
        assert f"kind: {kind}\n" in Path(".sealane/app.yaml").read_text()
        assert "no problems" in here("validate .sealane").stdout


@pytest.mark.parametrize("kind", list(filter(can_render, ADAPTERS)))
def test_sources_of_one_name_can_be_rendered_apart(kind):
    text = "\n---\n".join(alone(kind, MINIMAL[kind], namespace=each) for each in ("a", "b"))
    assert "from 1 of them" in passes("validate --source b/gitsource/infra", text)
    done = run("validate --source infra", text)
    assert "give one of a/GitSource/infra, b/GitSource/infra" in done.stderr
