"""`targetPath` sets what `helm --set-string` sets."""

import json
import random
from types import SimpleNamespace

import pytest

from sealane.base.errors import TerminalError
from sealane.base.files import write_private
from sealane.kinds.helm.model import Release
from sealane.kinds.helm.values import ValueSources
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import snapshot_of, write_file
from tests.support.chart_resolver import helm
from tests.support.charts import chart_files

BROKERS = {"brokers": [{"host": "a"}, {"host": "b", "login": "old"}]}


async def gather(*entries, sources=None, snapshot=None, **spec):
    """An entry is a mapping of values, or a path and its text."""
    texts, listed = [], []
    for entry in entries:
        path, text = ("", json.dumps(entry)) if isinstance(entry, dict) else entry
        listed.append({"kind": "ConfigMap", "name": str(len(texts)), "targetPath": path})
        texts.append(text)

    async def value(_, name, *__):
        return texts[int(name)]

    release = Release.model_validate({"valuesFrom": listed, **spec})
    reader = SimpleNamespace(value=value)
    return (await (sources or ValueSources()).gather(reader, release, snapshot, "spec"))[0]


def random_path(rng):
    """Keys that take an index start with `l`, or `g` for two, so that no two paths conflict."""

    def key(start):
        return start + rng.choice(["", "", "", r"\.x", r"\[0\]", r"\,", r"\=", "\\\\", " é", "]"])

    def segment():
        start, indexes = rng.choice([("m", 0), ("l", 1), ("l", 1), ("g", 2)])
        return key(start) + "".join(f"[{rng.choice('0123')}]" for _ in range(indexes))

    last = rng.choice([key("s"), "items[1]", "items[03]", "grid[1][2]"])
    return ".".join([*(segment() for _ in range(rng.randrange(3))), last])


async def test_paths_set_what_helm_sets(tmp_path):
    rng = random.Random(1)
    base = BROKERS | {"l": [{"s": "kept", "t": 1}, "text", None], "g": [[{"a": 1}], []]}
    paths = ["brokers[0].login", "brokers[3].login", *(random_path(rng) for _ in range(400))]
    entries = [(path, f"0{number}") for number, path in enumerate(paths)]
    for path, text in chart_files(templates={"values.yaml": "{{ toJson .Values }}"}).items():
        write_file(tmp_path / "chart" / path, text.encode())
    write_private(tmp_path / "base.json", json.dumps(base))
    flags = [f"--set-string={path}={text}" for path, text in entries]
    printed = await helm(
        tmp_path, "template", tmp_path / "chart", "-f", tmp_path / "base.json", *flags
    )
    assert await gather(base, *entries) == json.loads(printed.splitlines()[-1])


@pytest.mark.parametrize("text", ["a,b=c", "{a,b}", "true", "null", "1\n", "a\\,b", "'a'", ""])
async def test_the_value_is_one_literal_string(text):
    assert await gather(("a[0]", text)) == {"a": [text]}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.b", {"a": {"b": "x"}}),
        ("a.0", {"a": {"0": "x"}}),
        (r"a.io\.k8s/name", {"a": {"io.k8s/name": "x"}}),
        ("a.cn=me,dc=us", {"a": {"cn=me,dc=us": "x"}}),
        (r"a.DOMAIN\user", {"a": {r"DOMAIN\user": "x"}}),
    ],
)
async def test_a_plain_path_replaces_what_is_not_a_map_and_keeps_odd_keys(path, expected):
    assert await gather({"a": ["list"]}, (path, "x")) == expected


@pytest.mark.parametrize(
    ("inline", "expected"),
    [
        ([{"host": "c"}], [{"host": "c", "login": "new"}]),
        ([{"login": "inline"}], [{"login": "inline"}]),
        (["text"], ["text"]),
        (None, None),
    ],
)
async def test_an_index_fills_an_inline_list_but_overrides_nothing_inline(inline, expected):
    values = await gather(BROKERS, ("brokers[0].login", "new"), values={"brokers": inline})
    assert values == {"brokers": expected}


async def test_a_later_list_replaces_what_an_index_has_set():
    assert await gather(("brokers[0].login", "new"), BROKERS) == BROKERS


async def test_an_index_leaves_the_cached_file_as_it_is(tmp_path):
    snapshot = snapshot_of(DiskCache(tmp_path), {"a.yaml": json.dumps(BROKERS).encode()})
    shared = {"sources": ValueSources(), "snapshot": snapshot, "valueYamlFiles": ["a.yaml"]}
    values = await gather(("brokers[1].login", "new"), **shared)
    assert values == {"brokers": [{"host": "a"}, {"host": "b", "login": "new"}]}
    assert await gather(**shared) == BROKERS


@pytest.mark.parametrize(
    ("path", "saying"),
    [
        *(
            (path, "is not a path; write one like")
            for path in ("a[", "a[]", "a[x]", "a[-1]", "a[0]b", "[0]", "a.[0]", "a..b", "a.", ".")
        ),
        ("a[65537]", "add up to more than 65536"),
        ("a[60000][60000]", "add up to more than 65536"),
        ("a" + ".a" * 5000, "more than 200 levels"),
        ("brokers[0].host[0]", r"has the index \[0\] where the values before it have no list"),
    ],
    ids=lambda text: text[:20],
)
async def test_a_bad_path_is_refused_with_its_field(path, saying):
    with pytest.raises(TerminalError, match=rf"spec.valuesFrom\[1\].targetPath: .*{saying}"):
        await gather(BROKERS, (path, "x"))
