"""`validate` and `render --cluster` on files that are sloppy, or shared with other projects."""

import pytest

from sealane.kube import yaml
from tests.cli.commands import here

FLEET = """
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {name: main}
spec: {stages: [{name: all, fleetProjects: [projects/default]}]}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: eu, labels: {canary: "true"}}
spec: {provider: {namespace: shop}, valuesFrom: [{name: values}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: values}
data: {zone: west}
---
apiVersion: sealane.dev/v1
kind: FleetRelease
metadata: {name: web}
spec:
  sequenceRef: {name: main}
  template: {kind: ManifestSet, spec: {sourceRef: {kind: GitSource, name: infra}, path: web}}
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "web").mkdir()
    (tmp_path / "web/map.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}")

    def run(command, text):
        (tmp_path / "fleet.yaml").write_text(text)
        return here(f"{command} {tmp_path}/fleet.yaml --source-dir {tmp_path}")

    return run


@pytest.mark.parametrize("command", ["validate", "render --cluster eu"])
@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"true"', "true", "metadata.labels.canary: must be a string; put it in quotes"),
        ("{zone: west}", "[west]", "data: must be a mapping"),
        ("{zone: west}", "{zone: 1}", "data.zone: must be a string; put it in quotes"),
        ('"true"', "null", ""),
        ("{zone: west}", "{zone: null}", ""),
        ("{stages:", "{availableVersionsFrom: null, stages:", ""),
    ],
)
def test_a_value_of_the_wrong_type_is_named_and_an_empty_one_passes(
    run, command, old, new, problem
):
    done = run(command, FLEET.replace(old, new))
    assert done.exit_code == (2 if problem else 0), done.stderr
    assert problem in done.stderr


def test_another_projects_cluster_of_the_same_name_is_not_taken_for_ours(run):
    theirs = "{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {name: eu}}\n---"
    _, placed = yaml.load_all(run("render --cluster eu", theirs + FLEET).stdout)
    assert placed["metadata"]["namespace"] == "shop"


def test_a_source_that_nothing_uses_is_remarked_on(run):
    assert "no ManifestSet uses the source infar" in run("validate --source infar", FLEET).stderr
