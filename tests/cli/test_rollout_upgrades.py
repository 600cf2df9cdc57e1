"""What the commands make of upgrades, with no server."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from sealane.cli.main import sealane
from sealane.service.errors import InvalidInput
from sealane.service.outcome import upgrade_failures

ROOT = Path(__file__).parents[2]
STAGES = [{"fleetProjects": ["prod"]}]


def run(*words, stdin=None):
    return CliRunner().invoke(sealane, list(map(str, words)), stdin, catch_exceptions=False)


def made(kind, name, **fields):
    version = "v1" if kind == "ConfigMap" else "sealane.dev/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields


def addon(**minors):
    return {"name": "proxy", "values": {f"1.{key[1:]}": each for key, each in minors.items()}}


def proxy(sequence="main"):
    spec = {"sourceRef": {"kind": "GitSource", "name": "a"}, "path": "${cluster.values.dir}"}
    template = {"kind": "ManifestSet", "spec": spec}
    return made(
        "FleetRelease", "proxy", spec={"sequenceRef": {"name": sequence}, "template": template}
    )


def offering(*versions, **spec):
    spec |= {"stages": STAGES, "availableVersions": list(versions)}
    return made("RolloutSequence", "main", spec=spec)


@pytest.mark.parametrize(
    ("name", "rendered"), [("eks", 0), ("gke", 0), ("cluster-api", 12), ("addons", 0)]
)
def test_each_example_validates(name, rendered):
    done = run("validate", ROOT / f"examples/upgrades/{name}/manifests.yaml", "--source-dir", ROOT)
    assert (done.exit_code, done.stderr) == (0, "")
    assert (f"and {rendered} rendered" in done.stdout) == bool(rendered)


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([offering("1.33.1", "latest")], "spec.availableVersions[1]: 'latest' is not a"),
        ([offering("1.33.1", "1.35.0")], "but not 1.34"),
        ([made("Cluster", "a", spec={"initialVersion": "1"})], "spec.initialVersion: '1'"),
        (
            [
                offering("1.32.1", availableVersionsFrom={"name": "offer"}),
                made("ConfigMap", "offer", data={"versions": "1.34.0"}),
            ],
            "but not 1.33",
        ),
        (
            [offering("1.33.1", "1.34.1", addons=[addon(v33={"dir": "a"})]), proxy()],
            "spec.addons[0].values: there are none for 1.34",
        ),
        (
            [
                offering(addons=[addon(v33={"dir": "a"}, v34={"dri": "b"})]),
                proxy(),
                made("Cluster", "a", spec={"fleet": STAGES[0]["fleetProjects"][0].split("/")[-1]}),
            ],
            "(for Cluster a at 1.34)",
        ),
        ([offering(addons=[addon()]), proxy("other")], "FleetRelease proxy goes through other"),
        ([offering(addons=[addon(**{"v34.1": {}})])], "'1.34.1' is not a minor version"),
    ],
)
def test_validate_names_a_bad_version(objects, cause):
    with pytest.raises(InvalidInput) as raised:
        run("validate", "-", stdin="\n".join(map(json.dumps, objects)))
    [problem] = raised.value.details
    assert cause in problem


def test_an_addon_is_rendered_for_the_newest_minor():
    example = ROOT / "examples/upgrades/addons/manifests.yaml"
    done = run("render", example, "--cluster", "canary", "--source-dir", ROOT)
    assert "kube-proxy:v1.34.1" in done.stdout
    assert "its values for Kubernetes 1.34" in done.stderr


def test_a_gap_that_an_unseen_config_map_may_fill_is_no_problem():
    sequence = offering("1.32.1", "1.34.0", availableVersionsFrom={"name": "offer"})
    done = run("validate", "-", stdin=json.dumps(sequence))
    assert (done.exit_code, "give ConfigMap offer" in done.stderr) == (0, True)


def test_importing_starts_no_upgrade_and_says_how_to():
    versions = {"min_node_version": "1.33", "targetControlPlaneVersion": "1.34.1-gke.5"}
    done = run(
        "rollout", "import", "-", stdin=json.dumps({"name": "a", "stages": STAGES} | versions)
    )
    assert "1.3" not in done.stdout
    assert "`sealane rollout start a --nodes 1.33`" in done.stderr
    assert "list 1.34.1-gke.5 in spec.availableVersions" in done.stderr


def test_a_failed_upgrade_is_a_cause_until_a_later_one_takes_its_place():
    def upgrade(number, version, state):
        asked = {"type": "TYPE_CONTROL_PLANE", "desiredVersion": version}
        spec = {"sequenceRef": {"name": "main"}, "versionUpgrade": asked, "number": number}
        return made("Rollout", f"u{number}", spec=spec, status={"state": state})

    history = [offering(), upgrade(1, "1.34.1", "FAILED"), upgrade(2, "1.33.9", "COMPLETED")]
    [(key, cause)] = upgrade_failures(history)
    assert (key.name, "start main --control-plane 1.34.1" in cause) == ("u1", True)
    assert not list(upgrade_failures([*history, upgrade(3, "1.34.2", "COMPLETED")]))
    flag = {"type": "UpgradesBlocked", "status": "True", "message": "a gap"}
    [(_, cause)] = upgrade_failures([offering() | {"status": {"conditions": [flag]}}])
    assert cause == "UpgradesBlocked: a gap"
