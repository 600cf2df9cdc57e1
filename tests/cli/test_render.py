import asyncio

import pytest
from click.testing import CliRunner

from sealane.cli.exits import Exit
from sealane.cli.main import sealane as command
from sealane.kube import yaml
from sealane.service.errors import InvalidInput
from tests.cli.commands import sealane
from tests.support.rendering import AgeKey, config_map

SET = """\
apiVersion: sealane.dev/v1
kind: ManifestSet
metadata: {name: web}
spec:
  sourceRef: {kind: GitSource, name: infra}
  path: app
"""
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {TOKEN: hunter2}\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "app").mkdir()
    monkeypatch.chdir(tmp_path)
    for name in ("SOPS_AGE_KEY", "SOPS_AGE_KEY_FILE"):
        monkeypatch.delenv(name, raising=False)
    return lambda name, text: (tmp_path / name).write_text(text)


def run(*arguments):
    result = CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def problems(*arguments):
    with pytest.raises(InvalidInput) as caught:
        run(*arguments)
    return caught.value.details or [caught.value.message]


def test_renders_a_set_with_its_variables_and_masks_secrets(write):
    sources = "  substituteFrom: [{kind: Secret, name: vars}, {kind: ConfigMap, name: absent}]\n"
    write("set.yaml", f"{SET}{sources}  provider: {{namespace: web}}\n---\n{SECRET % 'vars'}")
    write("app/a.yaml", config_map("a", "{k: '${TOKEN}@${HOST}'}") + "---\n" + SECRET % "s")
    write("app/z.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: web}}")
    namespace, settings, secret = yaml.load_all(run("render", "set.yaml", "--set", "HOST=db"))
    assert namespace["metadata"] == {"name": "web"}
    assert settings["metadata"] == {"name": "a", "namespace": "web"}
    assert (settings["data"], secret["data"]) == ({"k": "[secret]@db"}, {"TOKEN": "[secret]"})
    assert "hunter2@db" in run("render", "set.yaml", "--set", "HOST=db", "--show-secrets")
    assert "app/a.yaml:5: variable HOST is not set" in problems("render", "set.yaml")[0]
    assert "did you mean web?" in problems("render", "set.yaml", "--name", "wbe")[0]


def test_renders_a_directory_or_a_file_as_it_is(write):
    write("base.yaml", config_map("a"))
    write("app/kustomization.yaml", "{namePrefix: x-, resources: [../base.yaml]}")
    assert yaml.load(run("render", "app"))["metadata"] == {"name": "x-a"}
    assert yaml.load(run("render", "base.yaml"))["metadata"] == {"name": "a"}
    assert "leaves the source" in problems("render", "app", "--source-dir", "app")[0]


def test_validate_lists_every_problem_of_every_set(write, tmp_path):
    write("sets.yaml", f"{SET}---\n{SET.replace('web', 'api').replace('app', 'gone')}")
    write("app/a.yaml", config_map("a") + "---\n" + config_map("b\n  labels: {count: 1}"))
    write("app/b.yaml", config_map("a\n  namespace: default") + "---\n" + SET + "  prnue: true\n")
    done = sealane(tmp_path, "validate", "sets.yaml")
    assert done.returncode == Exit.BAD_INPUT
    expected = [
        "app/a.yaml:7: metadata.labels takes only strings",
        "app/b.yaml:1: ConfigMap default/a is also at app/a.yaml:1",
        "app/b.yaml:14: ManifestSet/web: spec.prnue: unknown field",
        "sets.yaml:13: ManifestSet/api: spec.path: has no objects",
        "error: 4 problems",
    ]
    for line, start in zip(done.stderr.splitlines(), expected, strict=True):
        assert line.startswith(start)
    assert run("validate", "sets.yaml", "--source", "other") == "no problems in 2 objects\n"


def test_validate_checks_our_kinds_as_up_does(write):
    write("set.yaml", SET + "  prnue: true\n")
    assert problems("validate", "set.yaml") == [
        "set.yaml:7: ManifestSet/web: spec.prnue: unknown field; did you mean prune?"
    ]


def test_encrypted_files_are_checked_with_or_without_their_key(write):
    key = AgeKey(1)
    write("set.yaml", SET + "  decryption: {secretRef: {name: keys}}\n")
    write("app/s.yaml", asyncio.run(key.encrypt(SECRET % "s", only="^stringData$")))
    write("key.txt", key.secret)
    assert "1 rendered" in run("validate", "set.yaml")
    assert run("render", "set.yaml") == run("render", "set.yaml", "--age-key-file", "key.txt")
    assert "needs the age key" in problems("render", "set.yaml", "--show-secrets")[0]
    shown = run("render", "set.yaml", "--age-key-file", "key.txt", "--show-secrets")
    assert yaml.load(shown)["data"] == {"TOKEN": "aHVudGVyMg=="}


def test_a_key_file_must_be_utf8_and_hold_a_key(write, tmp_path):
    key = AgeKey(1).secret
    for data, problem in ((key.encode("utf-16"), "UTF-8"), (f"# {key}".encode(), "no AGE-SECRET")):
        (tmp_path / "key.txt").write_bytes(data)
        done = CliRunner().invoke(command, ["validate", "set.yaml", "--age-key-file", "key.txt"])
        assert (done.exit_code, problem in done.stderr, key in done.stderr) == (2, True, False)


def test_binary_secret_data_is_rendered_unchanged(write):
    write("a.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {key: //4AgA==}}")
    assert yaml.load(run("render", "a.yaml", "--show-secrets"))["data"] == {"key": "//4AgA=="}


@pytest.mark.parametrize("kind", ["configmap", "CONFIGMAP", "ConfigMap.", "\uff23onfigMap"])
def test_a_kind_that_cannot_exist_is_refused(write, kind):
    write("a.yaml", config_map("a").replace("ConfigMap", kind))
    assert problems("render", "a.yaml")[0].startswith("a.yaml:1: kind: there is no kind")
