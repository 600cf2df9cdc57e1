"""`rollout import`, and what `validate` finds in the fleet's kinds."""

import json

import pytest
from click.testing import CliRunner

from sealane.cli.exits import exit_code
from sealane.cli.main import sealane
from sealane.kube import yaml
from sealane.service.errors import ServiceError

FLEET = ["projects/my-project-name"]
CREATE = {
    "rolloutSequenceId": "rs-basic",
    "displayName": "Basic Rollout Sequence",
    "ignoredClustersSelector": {"labelSelector": "resource.labels.ignored == 'true'"},
    "stages": [{"fleetProjects": FLEET, "soakDuration": "1h"}],
    "autoUpgradeConfig": {
        "rolloutCreationScope": {
            "upgradeTypes": [
                "CONTROL_PLANE_MINOR",
                "CONTROL_PLANE_PATCH",
                "NODE_MINOR",
                "NODE_PATCH",
            ]
        }
    },
}
UPDATE = {
    "rolloutSequenceId": "rs-basic",
    "displayName": "Modified Rollout Sequence",
    "ignoredClustersSelector": {"labelSelector": "resource.labels.ignored == 'super_true'"},
    "stages": [
        {
            "fleetProjects": FLEET,
            "clusterSelector": {"labelSelector": "resource.labels.canary=='true'"},
            "soakDuration": "2h",
        },
        {"fleetProjects": FLEET, "soakDuration": "1d"},
    ],
    "autoUpgradeConfig": {
        "rolloutCreationScope": {"upgradeTypes": ["CONTROL_PLANE_PATCH", "NODE_PATCH"]}
    },
    "labels": {"some_key": "some_value"},
}
REST = {
    "name": "projects/host/locations/global/rolloutSequences/main",
    "uid": "1",
    "etag": "2",
    "labels": {"team": "web", "größe": "x"},
    "minNodeVersion": "1.34",
    "stages": [{"fleetProjects": FLEET, "soakDuration": "91800s", "clusterSelector": {}}],
    "autoUpgradeConfig": {"rolloutCreationScope": {}},
}


def run(line, stdin):
    return CliRunner().invoke(sealane, line.split(), stdin, catch_exceptions=False)


def problems(line, stdin):
    with pytest.raises(ServiceError) as raised:
        run(line, stdin)
    assert exit_code(raised.value) == 2
    return raised.value.details


async def test_pulumis_two_examples_are_valid_and_the_server_takes_one_after_the_other(world):
    for example in (CREATE, UPDATE):
        done = run("rollout import -", json.dumps(example))
        assert done.stderr == ""
        stored = await world.apply(yaml.load(done.stdout))
        assert (stored["metadata"]["name"], stored["spec"]) == ("rs-basic", example)


@pytest.mark.parametrize("example", [CREATE, UPDATE])
def test_what_is_imported_validates(example):
    imported = run("rollout import -", json.dumps(example)).stdout
    assert run("validate -", imported).stdout == "no problems in 1 object\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("whole", [REST, [REST], {"rolloutSequences": [REST]}])
def test_the_rest_form_is_converted_and_what_is_dropped_is_named(whole, encoding):
    text = json.dumps(whole, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    done = run("rollout import - -n prod", text.encode(encoding))
    manifest = yaml.load(done.stdout)
    assert manifest["metadata"] == {"name": "main", "namespace": "prod"}
    assert manifest["spec"] == {
        "rolloutSequenceId": "main",
        "project": "host",
        "labels": {"team": "web"},
        "stages": [{"fleetProjects": FLEET, "soakDuration": "1d1h30m"}],
        "autoUpgradeConfig": {"rolloutCreationScope": {"upgradeTypes": []}},
    }
    assert all(name in done.stderr for name in ("uid, etag", "minNodeVersion", "labels.größe"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('{"stages": [', "<stdin>:"),
        ("7", "not a sequence"),
        ({"stages": CREATE["stages"]}, "give --name"),
        (CREATE | {"stages": "all"}, "stages: must be a list"),
        (CREATE | {"stages": [{"fleet_projects": FLEET, "soak_duration": "31d"}]}, "limit of 30d"),
        (CREATE | {"ignoredClustersSelector": {"labelSelector": "a =="}}, "labelSelector: "),
        ([CREATE, UPDATE], "an earlier sequence has this id"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, cause):
    text = source if isinstance(source, str) else json.dumps(source)
    assert cause in problems("rollout import -", text)[0]


MANIFESTS = """\
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {name: main}
spec:
  ignoredClustersSelector: {labelSelector: "resource.labels.ignored == 'true'"}
  stages:
    - {fleetProjects: [projects/default], values: {path: apps}}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: eu-1}
spec:
  values: {region: eu}
  maintenance: {windows: [{start: "02:00", duration: 4h, timeZone: Europe/Dublin}]}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {name: lab, labels: {ignored: "true"}}
---
apiVersion: sealane.dev/v1
kind: FleetRelease
metadata: {name: web}
spec:
  sequenceRef: {name: main}
  template:
    kind: ManifestSet
    spec:
      sourceRef: {kind: GitSource, name: infra}
      path: ${cluster.values.path}
      substitute: {REGION: "${cluster.values.region}"}
"""


def test_a_sound_fleet_validates():
    assert run("validate -", MANIFESTS).stdout == "no problems in 4 objects\n"


@pytest.mark.parametrize(
    ("old", "new", "place", "cause"),
    [
        ("resource.labels", "resource.lables", ":5: RolloutSequence/main", "labelSelector"),
        ("Dublin", "Dubiln", ":14: Cluster/eu-1", "timeZone"),
        ("cluster.values.path", "cluster.valeus.path", "FleetRelease/web", "valeus"),
        ("region: eu", "zone: eu", "FleetRelease/web", "region"),
        ("substitute", "substitue", ":30: FleetRelease/web", "did you mean substitute?"),
        ("path: $", "clusterRef: $", ":29: FleetRelease/web", "each child gets its own"),
        ("name: infra", "name: '${cluster.name}'", ":28: FleetRelease/web", "cannot differ"),
        ("path: apps", "path: 7", ":29: FleetRelease/web", "must be a string"),
    ],
)
def test_validate_places_a_fault_in_the_fleet(old, new, place, cause):
    [problem] = problems("validate -", MANIFESTS.replace(old, new))
    assert place in problem
    assert cause in problem
