import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from sealane.cli.commands.offline.init import init
from sealane.cli.commands.offline.validate import validate
from sealane.service.errors import InvalidInput
from sealane.service.manifests import read_manifests
from sealane.service.scaffold import public_url, scaffolds

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\n"
TEMPLATE = """\
Parameters: {Size: {Type: String}, Tier: {Type: String, Default: low}}
Resources: {Queue: {Type: "AWS::SQS::Queue", Properties: {QueueName: !Ref Size}}}
"""
PROJECTS = {
    "Stack": {"Pulumi.yaml": "name: web\nruntime: yaml\n"},
    "CloudFormationStack": {"queue.yml": TEMPLATE},
    "ChartRelease": {
        "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        "templates/map.yaml": CONFIG_MAP,
    },
    "ManifestSet": {"map.yaml": CONFIG_MAP},
}


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    git("init", "-b", "1.10")


def commit(files, under="."):
    for name, text in files.items():
        Path(under, name).parent.mkdir(parents=True, exist_ok=True)
        Path(under, name).write_text(text)
    git("add", ".")
    git("commit", "-m", "Add files")


def run(command, *arguments):
    done = CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def written():
    return {each.body["kind"]: each.body for each in read_manifests([".sealane"])}


@pytest.mark.parametrize("kind", scaffolds())
def test_each_kind_is_recognised_and_its_starters_are_valid_side_by_side(kind):
    commit(PROJECTS[kind], "apps/web")
    assert "sealane up -f .sealane" in run(init, "apps/web")
    run(init, "apps/web", "--fleet", "--name", "one")
    assert "Kept" in run(init, "apps/web", "--fleet", "--name", "two")
    objects = written()
    assert objects[kind]["metadata"]["name"] == "web"
    assert objects["FleetRelease"]["spec"]["template"]["kind"] == kind
    assert objects["GitSource"]["spec"]["ref"] == {"branch": "1.10"}
    assert "skipAwait" not in str(objects)
    assert "no problems" in run(validate, ".sealane")


def test_a_set_at_the_root_does_not_apply_its_own_starter():
    commit(PROJECTS["ManifestSet"])
    run(init)
    assert "and 1 rendered" in run(validate, ".sealane")


def test_a_starter_is_never_overwritten():
    commit({**PROJECTS["ManifestSet"], ".sealane/shop.yaml": "mine"})
    with pytest.raises(InvalidInput, match="exists"):
        run(init, "--fleet")
    assert [file.read_text() for file in Path(".sealane").iterdir()] == ["mine"]


def test_manifests_that_name_a_namespace_get_it_and_go_to_one_cluster():
    commit({"map.yaml": CONFIG_MAP.replace("web", "web, namespace: store")})
    assert "only the canary" in run(init, "--fleet")
    assert "clusterSelector" in written()["FleetRelease"]["spec"]
    assert "{name: store}" in Path(".sealane/shop.yaml").read_text()


def test_two_starters_make_the_namespace_that_they_share_once():
    for name in ("web", "api"):
        commit(
            {"map.yaml": CONFIG_MAP.replace("name: web", f"name: {name}, namespace: shop")}, name
        )
        run(init, name)
    assert [each.body["kind"] for each in read_manifests([".sealane"])].count("Namespace") == 1


def test_parameters_without_a_default_are_asked_for():
    commit(PROJECTS["CloudFormationStack"])
    run(init)
    spec = written()["CloudFormationStack"]["spec"]
    assert spec["templatePath"] == "queue.yml"
    assert spec["stackParameters"] == [{"key": "Size", "value": ""}]


def test_the_remote_is_followed_without_its_credential():
    commit(PROJECTS["ManifestSet"])
    git("remote", "add", "origin", "https://me:hunter2@example.com/shop.git")
    assert "hunter2" not in run(init)
    assert written()["GitSource"]["spec"]["url"] == "https://example.com/shop.git"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://TOKEN@example.com/a.git", "https://example.com/a.git"),
        ("https://me:p@s/s@example.com/a", "https://example.com/a"),
        ("https://example.com/a?token=x@y", "https://example.com/a"),
        ("ssh://git:secret@example.com:22/a", "ssh://git@example.com:22/a"),
        ("git@example.com:a/b.git", "git@example.com:a/b.git"),
        ("../bare", "file:///srv/bare"),
    ],
)
def test_no_form_of_url_keeps_a_credential(url, expected):
    assert public_url(url, Path("/srv/shop")) == expected


def test_a_directory_of_nothing_known_needs_a_kind():
    commit({"README.md": "Hello"})
    with pytest.raises(InvalidInput, match="give --kind"):
        run(init)
    run(init, "--kind", "stack")
    assert "Stack" in written()


def test_outside_git_the_fix_is_named(tmp_path):
    with pytest.raises(InvalidInput, match="git init"):
        run(init, str(tmp_path), "--kind", "ManifestSet")
