import json

import pytest

from sealane.base.errors import TerminalError
from sealane.kinds.manifests.render import renderer, source_files
from sealane.sources.working_copy import WorkingCopy
from tests.support.rendering import Bench, config_map, names


@pytest.fixture
def rendering(tmp_path):
    return Bench(tmp_path)


async def test_reads_the_manifests_under_the_path_and_no_hidden_ones(rendering):
    listed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "c"}}]}
    files = {
        "app/a.yaml": config_map("a") + "---\n---\n" + config_map("a2"),
        "app/deep/b.YML": config_map("b").replace("\n", "\r\n").encode("utf-16"),
        "app/deep/c.json": json.dumps(listed),
        **dict.fromkeys(("app/.sops.yaml", "app/.github/ci.yml", "app/README.md"), "no: object"),
        "app2/d.yaml": config_map("d"),
    }
    documents = await rendering.render(files, "app")
    assert names(documents) == ["a", "a2", "b", "c"]
    assert (documents[1].file, documents[1].line) == ("app/a.yaml", 8)
    assert names(await rendering.render(files, "app2/d.yaml")) == ["d"]
    assert await rendering.render(files, "missing") == []
    assert await rendering.content(files, "missing")


async def test_an_object_may_have_only_a_generate_name(rendering):
    [job] = await rendering.render({"a.yaml": config_map("x-").replace("name:", "generateName:")})
    assert job.body["metadata"] == {"generateName": "x-"}


async def test_every_unreadable_document_is_named_and_none_is_quoted(rendering):
    files = {"a.yaml": config_map("a"), "b.yaml": "a: 1\nb: hunter2: x\n", "c.yaml": "\nkind: X"}
    with pytest.raises(TerminalError, match=r"b\.yaml:2:.*c\.yaml:2: apiVersion") as caught:
        await rendering.render(files)
    assert caught.value.reason == "BuildFailed"
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize(
    ("module", "limit"),
    [(source_files, "MAX_FILES"), (source_files, "MAX_BYTES"), (renderer, "MAX_OBJECTS")],
)
async def test_too_much_is_refused(rendering, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(TerminalError, match=r"limit.*split"):
        await rendering.render({"a.yaml": config_map("a"), "b.yaml": config_map("b")})


async def test_content_follows_only_what_is_read(rendering):
    files = {"a/x.yaml": config_map("a"), "a/README.md": "", "b/x.yaml": config_map("b")}
    before = await rendering.content(files, "a")
    elsewhere = files | {"a/README.md": "new", "b/x.yaml": ""}
    assert await rendering.content(elsewhere, "a") == before
    assert await rendering.content(files | {"a/x.yaml": config_map("c")}, "a") != before
    assert await rendering.content(files | {"a/y.yaml": config_map("c")}, "a") != before
    assert await rendering.content(files, "a", variables={"A": "1"}) != before
    assert await rendering.content(files, "a", ["b"]) != await rendering.content(
        elsewhere, "a", ["b"]
    )


async def test_links_are_followed_inside_the_source_only(rendering, tmp_path):
    root = tmp_path / "source"
    (root / "app").mkdir(parents=True)
    (root / "shared.txt").write_text(config_map("shared"))
    (root / "app/a.yaml").symlink_to("../shared.txt")
    (root / "app/again.yaml").symlink_to("a.yaml")
    assert names(await rendering.render(WorkingCopy(root, rendering.cache), "app")) == ["shared"]
    with pytest.raises(TerminalError, match="leaves the source") as caught:
        await Bench(tmp_path).render(WorkingCopy(root / "app", rendering.cache))
    assert caught.value.reason == "BuildFailed"
