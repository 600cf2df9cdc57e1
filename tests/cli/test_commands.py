"""What needs no API server."""

import os
import sys

import click
import pytest

from sealane import __version__
from sealane.cli.commands.setup.up.progress import Progress
from sealane.cli.main import COMMANDS
from sealane.cli.main import sealane as group
from sealane.cli.targets import parse_targets
from sealane.registry import KINDS
from sealane.service.errors import InvalidInput
from sealane.service.manifests import read_manifests
from tests.cli.commands import sealane

CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {}}}\n"


def test_help_and_version_import_nothing_heavy(tmp_path):
    traced = [sys.executable, "-X", "importtime", "-m", "sealane"]
    done = sealane(tmp_path, "--help", program=traced)
    assert all(f"  {name} " in done.stdout for name in COMMANDS)
    assert not [name for name in ("pydantic", "aiohttp", "rich", "asyncio") if name in done.stderr]
    assert sealane(tmp_path, "--version").stdout == f"sealane {__version__}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_exists(name):
    assert group.get_command(click.Context(group), name).name == name


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("gett", 2, "did you mean get?"),
        ("up --timeout soon", 2, "write it like 90s"),
        ("tools path hlem", 2, "'helm'"),
        ("get", 1, "error: there is no kubeconfig at"),
        ("get --data-dir nowhere", 1, "error: no `sealane up` is running in nowhere"),
    ],
)
def test_mistakes_end_in_one_line_and_an_exit_code(tmp_path, arguments, code, cause):
    done = sealane(tmp_path, *arguments.split())
    assert (done.returncode, done.stdout) == (code, "")
    assert cause in done.stderr.splitlines()[-1]


def test_tools_path_prints_only_the_path(tmp_path):
    assert os.access(sealane(tmp_path, "tools", "path", "etcd").stdout.removesuffix("\n"), os.X_OK)


BAD = """\
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: web}
spec:
  brnach: main
  commit: 1234e56
---
apiVersion: sealane.dev/v1
kind: GitSorce
metadata: {name: infra}
---
apiVersion: sealane.dev/v1
kind: Stack
metadata: {name: "\\e[2J"}
---
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {password: hunter2!}
stringData: {pin: 987654}
"""


def test_every_problem_is_listed_before_anything_starts(tmp_path):
    (tmp_path / "a.yaml").write_text(BAD)
    (tmp_path / "b.yaml").write_text("a: 'hunter2")
    (tmp_path / "c.yaml").write_text(CONFIG_MAP.format("twice"))
    files = [f"-f{name}" for name in ("a.yaml", "b.yaml", "c.yaml", "-", "gone.yaml")]
    again = CONFIG_MAP.format("twice, namespace: default")
    done = sealane(tmp_path, "up", *files, stdin=again)
    assert done.returncode == 2
    assert done.stderr.splitlines() == [
        "a.yaml:4: Stack/web: spec.stack: is required",
        "a.yaml:5: Stack/web: spec.brnach: unknown field; did you mean branch?",
        "a.yaml:6: Stack/web: spec.commit: must be a string; put it in quotes",
        "a.yaml:9: GitSorce/infra: kind: unknown kind; did you mean GitSource?",
        "a.yaml:12: Stack/\\x1b[2J: apiVersion: must be pulumi.com/v1",
        "a.yaml:19: Secret/db: data.password: is not base64; put plain text under stringData",
        "a.yaml:20: Secret/db: stringData.pin: must be a string; put it in quotes",
        "b.yaml:1:12: found unexpected end of stream",
        "gone.yaml: No such file or directory",
        "<stdin>:1: ConfigMap/twice: is already defined at c.yaml:1; remove or rename one",
        "error: 10 problems in the manifests; nothing was applied",
    ]
    assert not (tmp_path / "sealane").exists()


def test_a_directory_gives_each_visible_manifest_once(tmp_path):
    for name in ("b.yaml", "a.YML", "in/c.json", ".git/d.yaml", "data/e.yaml", "f.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(CONFIG_MAP.format((tmp_path / name).stem))
    (tmp_path / "loop").symlink_to(tmp_path)
    documents = read_manifests([str(tmp_path), str(tmp_path / "b.yaml")], skip=tmp_path / "data")
    assert [document.body["metadata"]["name"] for document in documents] == ["a", "b", "c"]


def test_files_without_any_object_are_refused(tmp_path):
    with pytest.raises(InvalidInput, match="no objects"):
        read_manifests([str(tmp_path)])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", " ".join(f"{kind.kind}/None" for kind in KINDS)),
        ("stacks,gitsrc", "Stack/None GitSource/None"),
        ("stacks programs", "Stack/None Program/None"),
        ("stack a program", "Stack/a Stack/program"),
        ("Stack/a gitsources.sealane.dev/b", "Stack/a GitSource/b"),
    ],
)
def test_objects_are_named_as_for_kubectl(words, expected):
    targets = parse_targets(words.split())
    assert " ".join(f"{target.kind.kind}/{target.name}" for target in targets) == expected


def test_a_mistyped_kind_gets_a_suggestion():
    with pytest.raises(click.UsageError, match="did you mean stacks"):
        parse_targets(["stakcs"])


def test_text_from_objects_stays_text(capsys):
    text = "[red]a[/] :smile: \x1b]0;b\x07\nc"
    ready = {"type": "Ready", "status": "True", "message": text}
    status = {"observedGeneration": 1, "conditions": [ready], "outputs": {"\x9b": text}}
    obj = {"kind": "Stack", "metadata": {"name": "web", "generation": 1}, "status": status}
    progress = Progress()
    progress.update(obj)
    progress.update(obj)
    progress.report([obj])
    change, _, _, output = capsys.readouterr().out.splitlines()
    assert change.endswith(r"Stack/web Ready: [red]a[/] :smile: \x1b]0;b\x07 c")
    assert output == r'  \x9b: "[red]a[/] :smile: \u001b]0;b\u0007\nc"'
