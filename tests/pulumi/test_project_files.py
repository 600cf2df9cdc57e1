"""Project files, settings files, and what counts as a dependency."""

import json

import pytest
from pytest import param

from sealane.base.errors import TerminalError
from sealane.kinds.pulumi.cli.dependencies import dependency_stamp
from sealane.kinds.pulumi.cli.prepare import SettingsFile
from sealane.kinds.pulumi.project import Projects, parse_project
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import snapshot_of

NODE = {
    "infra/app/Pulumi.yaml": "name: app\nruntime: nodejs\n",
    "infra/app/package.json": '{"dependencies": {"x": "file:../../vendored"}, "main": "./a.ts"}',
    "package.json": '{"workspaces": ["infra/*"]}',
}
PYTHON = {
    "infra/app/Pulumi.yaml": "name: app\nruntime: python\n",
    "infra/app/requirements.txt": "-r ../base.txt\n../../lib\n",
    "infra/base.txt": "pulumi\n",
}


async def stamp(tmp_path, files):
    snapshot = snapshot_of(
        DiskCache(tmp_path), {name: text.encode() for name, text in files.items()}
    )
    project = await Projects().read(snapshot, "infra/app", "spec.repoDir")
    async with snapshot.open() as root:
        return dependency_stamp(project, snapshot, root)


@pytest.mark.parametrize(
    ("base", "changed", "installs"),
    [
        param(NODE, "package-lock.json", True, id="npm lock at the workspace root"),
        param(NODE, "yarn.lock", True, id="yarn lock at the workspace root"),
        param(NODE, "infra/pnpm-lock.yaml", True, id="pnpm lock half way up"),
        param(NODE, "infra/app/.npmrc", True, id="registry settings"),
        param(NODE, "infra/other/package.json", True, id="another member of the workspace"),
        param(NODE, "vendored/index.js", True, id="a package by path"),
        param(NODE, "infra/app/a.ts", False, id="the node program"),
        param(NODE, "elsewhere/yarn.lock", False, id="an unrelated lock"),
        param(PYTHON, "infra/base.txt", True, id="included requirements"),
        param(PYTHON, "lib/module.py", True, id="a python package by path"),
        param(PYTHON, "infra/app/__main__.py", False, id="the python program"),
        param(PYTHON, "requirements.txt", False, id="a parent's requirements"),
    ],
)
async def test_which_changes_need_an_install(tmp_path, base, changed, installs):
    before = await stamp(tmp_path, base)
    assert before
    assert (await stamp(tmp_path, base | {changed: "changed"}) != before) is installs


async def test_a_yaml_program_needs_an_install_only_for_packages(tmp_path):
    project = "name: app\nruntime: yaml\n"
    assert await stamp(tmp_path, {"infra/app/Pulumi.yaml": project, "package.json": "{}"}) == ""
    assert await stamp(tmp_path, {"infra/app/Pulumi.yaml": project + "packages: {a: b}"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_keep_their_spelling_however_they_were_saved(tmp_path, encoding):
    path = tmp_path / "Pulumi.dev.yaml"
    path.write_text("config:\r\n  a:v: 1.10\r\n  a:n: 0123\r\n  a:old: x\r\n", encoding, newline="")
    file = SettingsFile(path)
    file.remove("config", "a:old")
    file.set("config", "a:new", to="1e3")
    file.save()
    assert path.read_text() == 'config:\n  a:v: 1.10\n  a:n: 0123\n  a:new: "1e3"\n'


def test_json_settings_stay_json(tmp_path):
    path = tmp_path / "Pulumi.dev.json"
    path.write_text('{\n\t"encryptionsalt": "v1:x"\n}')
    file = SettingsFile(path)
    file.set("config", "a:b", to=[1])
    file.save()
    assert json.loads(path.read_text()) == {"encryptionsalt": "v1:x", "config": {"a:b": [1]}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "a name and a runtime"),
        (b"name: [", "line"),
        (b"name: a\nruntime: yaml\nmain: /etc", "main leaves the source"),
    ],
)
def test_a_bad_project_file_is_named(content, cause):
    with pytest.raises(TerminalError, match=f"infra/Pulumi.yaml: .*{cause}"):
        parse_project("infra/Pulumi.yaml", content)
