import json

import pytest

from sealane.base.errors import TerminalError, TransientError
from sealane.kinds.manifests.render import kustomize
from sealane.kube import yaml
from tests.support.rendering import Bench, config_map, names


@pytest.fixture
def rendering(tmp_path):
    return Bench(tmp_path)


PATCHER = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: %s}"
FILES = {
    "base/kustomization.yaml": "resources: [maps.yaml]\n",
    "base/maps.yaml": config_map("a", "{k: base}") + "---\n" + config_map("b", "\n  k: ${V}"),
    "parts/label/kustomization.yml": (
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
        "labels: [{pairs: {tier: web}}]\n"
    ),
    "shared/patch.yaml": config_map("a", "{k: patched}"),
    "shared/vars.env": "A=1\nB=2\n",
    "shared/more.yaml": config_map("a", "{more: plugin}"),
    "shared/plugins/kustomization.yaml": "resources: [patcher.yaml]\n",
    "shared/plugins/patcher.yaml": PATCHER % "../../shared/more.yaml",
    "apps/prod/kustomization.yaml": """
namePrefix: prod-
resources: [../../base]
components: [../../parts/label]
patches: [{path: ../../shared/patch.yaml}]
transformers: [../../shared/plugins]
configMapGenerator:
- {name: vars, envs: [../../shared/vars.env], options: {disableNameSuffixHash: true}}
""",
    "apps/plain.yaml": config_map("plain"),
}


async def test_builds_an_overlay_from_files_anywhere_in_the_source(rendering):
    plain, a, b, made = await rendering.render(FILES, "apps")
    assert names([plain, a, b, made]) == ["plain", "prod-a", "prod-b", "prod-vars"]
    assert a.body["metadata"] == {"name": "prod-a", "labels": {"tier": "web"}}
    assert a.body["data"] == {"k": "patched", "more": "plugin"}
    assert made.body["data"] == {"A": "1", "B": "2"}
    assert (b.file, b.line, made.file) == ("base/maps.yaml", 7, "apps/prod/kustomization.yaml")
    assert not list(rendering.directory.glob("*/scratch-*"))


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
async def test_files_as_editors_save_them_give_the_same_objects(rendering, encoding, end):
    saved = {name: text.replace("\n", end).encode(encoding) for name, text in FILES.items()}
    assert await rendering.render(saved, "apps/prod") == await rendering.render(FILES, "apps/prod")


async def test_an_unset_variable_is_traced_to_the_base(rendering):
    with pytest.raises(TerminalError, match=r"base/maps\.yaml:12: variable V"):
        await rendering.render(FILES, "apps/prod", variables={})


async def test_inline_settings_data_files_and_json_streams(rendering):
    stream = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": n}} for n in "ab"]
    kustomization = {
        "resources": ["maps.json"],
        "buildMetadata": ["originAnnotations"],
        "patchesStrategicMerge": [config_map("a", "{k: inline}")],
        "transformers": [PATCHER % "patch.yaml"],
        "configMapGenerator": [{"name": "c", "files": ["run.bat", "other=run.bat"]}],
    }
    files = {
        "kustomization.yaml": json.dumps(kustomization),
        "maps.json": "\n".join(map(json.dumps, stream)),
        "patch.yaml": config_map("b", "{k: plugin}"),
        "run.bat": "x\r\n",
    }
    a, b, c = (each.body for each in await rendering.render(files))
    assert (a["data"], b["data"]) == ({"k": "inline"}, {"k": "plugin"})
    assert c["data"] == {"run.bat": "x\r\n", "other": "x\r\n"}
    assert a["metadata"]["annotations"] == {kustomize.ORIGIN: "path: maps.json\n"}


async def test_content_follows_each_file_that_is_read_and_no_other(rendering):
    before = await rendering.content(FILES, "apps/prod")
    for name, text in FILES.items():
        edit = text.replace("name: p}", "name: q}") if "patcher" in name else f"{text}kind: X\n"
        changed = await rendering.content(FILES | {name: edit}, "apps/prod") != before
        assert changed == (name not in ("apps/plain.yaml", "shared/plugins/kustomization.yaml"))
    assert await rendering.content(FILES | {"base/unused.yaml": ""}, "apps/prod") == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nresources: [gone.yaml]", "kustomization.yaml:2: 'gone.yaml' is not in the source"),
        ("resources: ['http://me:pw@127.0.0.1:1/x']", "'http://127.0.0.1:1/x' is remote"),
        ("resources: [git.invalid/org/repo?ref=v1]", "is remote.*commit a copy"),
        ("Resources: [../x.yaml]", "leaves the source"),
        ("secretGenerator: [{name: s, files: [k=OUTSIDE]}]", "leaves the source"),
        ("openapi: {path: OUTSIDE}", "leaves the source"),
        (f"transformers: ['{PATCHER % 'OUTSIDE'}']", "leaves the source"),
        ("generators: ['{apiVersion: x/v1, kind: Exec}']", "no plugins"),
        ("helmCharts: [{name: x}]", "may not run helm"),
        ("resources: [.]", "makes a cycle"),
        ("resources: [sub]", "is a directory; add a kustomization"),
        ("resources: [sub/bad.yaml]", r"sub/bad\.yaml:2:"),
        ("resources: [sub/bomb.yaml]", "aliases repeat"),
        ("resourcez: []", "kustomize: .*unknown field"),
        ("", "one mapping"),
    ],
)
async def test_a_kustomization_that_cannot_be_built_says_why(rendering, tmp_path, text, message):
    (tmp_path / "outside").write_text(config_map("outside"))
    bomb = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9))
    files = {
        "kustomization.yaml": text.replace("OUTSIDE", str(tmp_path / "outside")),
        "sub/bad.yaml": "a: 1\n\tb: 2",
        "sub/bomb.yaml": f"a0: &a0 x\n{bomb}",
    }
    assert await rendering.content(files)
    with pytest.raises(TerminalError, match=message) as caught:
        await rendering.render(files)
    assert caught.value.reason == "BuildFailed"


async def test_kustomizes_errors_show_no_secret_and_no_scratch_path(rendering):
    files = {
        "kustomization.yaml": "secretGenerator: [{name: s, literals: [k=hunter2], envs: [a.env]}]",
        "a.env": "k=swordfish",
    }
    with pytest.raises(TerminalError, match="kustomize: ") as caught:
        await rendering.render(files)
    for text in ("hunter2", "swordfish", "scratch", "_sealane"):
        assert text not in caught.value.message


async def test_an_empty_kustomization_has_no_objects(rendering):
    assert await rendering.render({"kustomization.yaml": "resources: []"}) == []


async def test_a_build_is_bounded_in_time(rendering, monkeypatch):
    monkeypatch.setattr(kustomize, "TIMEOUT", 0)
    with pytest.raises(TransientError, match="kustomize did not finish"):
        await rendering.render(FILES, "base")


async def test_each_object_names_its_own_file_and_line(rendering):
    twins = [config_map(f"twin\n  namespace: {each}") for each in ("one", "two")]
    patch = "- {op: add, path: /metadata/annotations, value: {k: v}}"
    overlay = {
        "resources": ["../../base"],
        "nameSuffix": "-prod",
        "patches": [{"target": {"name": "replaced"}, "patch": patch}],
    }
    files = {
        "base/kustomization.yaml": (
            "resources: [a.yaml, b.yaml]\nsecretGenerator: [{name: made}]\ngenerators: [g.yaml]"
        ),
        "base/g.yaml": "{apiVersion: builtin, kind: SecretGenerator, metadata: {name: plugin}}",
        "base/a.yaml": "---\n".join(twins),
        "base/b.yaml": "# A comment.\n" + config_map("replaced"),
        "apps/prod/kustomization.yaml": json.dumps(overlay),
    }
    documents = await rendering.render(files, "apps/prod", variables={})
    assert [f"{each.file}:{each.line}" for each in documents] == [
        *("base/a.yaml:1", "base/a.yaml:8", "base/b.yaml:2"),
        *["base/kustomization.yaml:1"] * 2,
    ]
    assert kustomize.ORIGIN not in str([each.body for each in documents])


@pytest.mark.parametrize(
    ("rename", "expected"),
    [("", "migrate-"), ("namePrefix: eu-", "eu-migrate-"), ("nameSuffix: -eu", "migrate-eu-")],
)
async def test_an_object_with_only_a_generate_name_is_built(rendering, rename, expected):
    data = "\n  word: yes\n  text: '1'\n  count: 1\n  unset:\n  lines: |\n    é\n  flow: {k: }"
    data += "\n  tagged: !!str 1\n  first: &a {b: 1e3}\n  merged: {<<: *a}"
    hook = config_map("migrate-", data).replace("name:", "generateName:")
    files = {
        "kustomization.yaml": f"resources: [a.yaml, b.json]\nnamespace: web\n{rename}",
        "a.yaml": f"{hook}---\n{hook}---\n{config_map('named', data)}---\n",
        "b.json": json.dumps(
            {"apiVersion": "v1", "kind": "ConfigMapList", "items": [yaml.load(hook)]}
        ),
    }
    documents = await rendering.render(files)
    hooks = [each for each in documents if "name" not in each.body["metadata"]]
    metadata = {"generateName": expected, "namespace": "web"}
    assert [each.body["metadata"] for each in hooks] == [metadata] * 3
    assert sorted(each.file for each in hooks) == ["a.yaml", "a.yaml", "b.json"]
    [alone] = await rendering.render(
        {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": config_map("named", data)}
    )
    assert [d.body["data"] for d in documents if d.file == "a.yaml"] == [alone.body["data"]] * 3
