import json

import pytest
import yaml as pyyaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sealane.kube import yaml
from sealane.kube.yaml import YamlError, dump, dump_all, load, load_all

SCALARS = {
    "yes": True,
    "y": True,
    "ON": True,
    "off": False,
    "N": False,
    "yEs": "yEs",
    "": None,
    "~": None,
    "Null": None,
    "0644": 420,
    "0o644": 420,
    "08": 8,
    "-0x1F": -31,
    "0b11": 3,
    "1_000": 1000,
    "+1": 1,
    "1e3": 1000,
    "1.0": 1,
    "1.10": 1.1,
    ".5": 0.5,
    "1234e56": 1.234e59,
    "1e999": "1e999",
    "9007199254740993": 9007199254740993,
    "1.2.3": "1.2.3",
    "=": "=",
    "<<": "<<",
    "12:30": "12:30",
    "2024-01-02": "2024-01-02",
    "2024-01-02T03:04:05Z": "2024-01-02T03:04:05Z",
    "'yes'": "yes",
    "!!str 1": "1",
    '!!int "1"': 1,
    "!!binary aGk=": "hi",
    "!Ref 12": "12",
    "!!python/name:os.system x": "x",
    "٣": "٣",
    "1" * 5000: "1" * 5000,
}


@pytest.mark.parametrize(("text", "value"), SCALARS.items(), ids=lambda text: str(text)[:24])
def test_scalars_mean_what_they_mean_to_kubectl(text, value):
    assert json.dumps(load(f"a: {text}")) == json.dumps({"a": value})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{8080: a, 0x10: b, 1.5: c, on: d}", {"8080": "a", "16": "b", "1.5": "c", "true": "d"}),
        ("{a: 1, a: 2}", {"a": 2}),
        ("[&x {a: 1}, {a: 2, <<: *x}]", [{"a": 1}, {"a": 1}]),
        ("[&x {a: 1}, {<<: *x, a: 2}]", [{"a": 1}, {"a": 2}]),
        ("{<<: [{a: 1}, {a: 2, b: 2}]}", {"a": 1, "b": 2}),
        ("{'<<': 1}", {"<<": 1}),
        ("[&x 1, &x 2, *x]", [1, 2, 2]),
        ("---\n---\na: 1\n---\n", {"a": 1}),
        ("# nothing", None),
    ],
)
def test_keys_merges_and_anchors(text, value):
    assert load(text) == value


def test_an_alias_is_a_copy():
    first, second = load("[&x {a: [1]}, *x]")
    second["a"].append(2)
    assert first == {"a": [1]}


def bomb(leaf, levels):
    rows = [f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]" for n in range(levels)]
    return "\n".join([f"a0: &a0 {leaf}", *rows])


REFUSED = {
    "unclosed quote": ("a: 1\nb: 'hunter2\n", 3, "from line 2"),
    "tab": ("a:\n\tb: hunter2", 2, "not tabs"),
    "colon in a value": ("a: hunter2: b", 1, "quote a value"),
    "no-break space": ("a:\xa0hunter2\nb: 1", 2, "U+00A0"),
    "Markdown": ("```yaml\na: hunter2", 1, "fence"),
    "unknown alias": ("a: 1\nb: *hunter2", 2, "no anchor"),
    "alias to itself": ("&hunter2 [*hunter2]", 1, "no anchor"),
    "alias across documents": ("&hunter2 a\n---\n*hunter2", 3, "no anchor"),
    "template": ("a: {{ hunter2 }}", 1, "starts with {{"),
    "null key": ("a: 1\n~: hunter2", 2, "key is empty"),
    "bad merge": ("<<: hunter2", 1, "needs a mapping"),
    "wrong tag": ("a: !!int hunter2", 1, "!!int"),
    "bad base64": ("a: !!binary hunter2", 1, "base64"),
    "not a number": ("a: .nan", 1, "NaN"),
    "control character": ("a: é\nb: hunter2\x00", 2, "control characters"),
    "broken UTF-16": ("a: \u010a\nb: hunter2".encode("utf-16") + b"\x00\xdc", 2, "UTF-8"),
    "JSON with a comment": (b'// hunter2\n{\n  "a": 1\n}', 3, "a comment starts with #"),
    "not UTF-8": (b"a: 1\nb: hunter2\xe9", 2, "UTF-8"),
    "half a surrogate pair": ("a: hunter2\ud83d", 1, "Unicode"),
    "two documents": ("a\n---\nhunter2", 3, "one document"),
    "deep flow": ("[" * 1_000_000, 1, "200 levels"),
    "deep block": ("- " * 1_000_000, 1, "200 levels"),
    "deep by alias": (f"- &a {'[' * 150}{']' * 150}\n- {'[' * 150}*a{']' * 150}", 2, "200 levels"),
    "alias bomb": (bomb("x", 30), 7, "aliases repeat"),
    "bomb of long strings": (bomb("x" * 1_000_000, 3), 3, "aliases repeat"),
}


@pytest.mark.parametrize(("text", "line", "cause"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_line_and_quote_nothing(text, line, cause):
    with pytest.raises(YamlError) as caught:
        load(text)
    assert caught.value.line == line
    assert cause in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("limit", ["MAX_SIZE", "MAX_VALUES"])
def test_huge_input_is_refused(monkeypatch, limit):
    monkeypatch.setattr(yaml, limit, 10)
    with pytest.raises(YamlError, match="split it"):
        load("- a\n" * 11)


@pytest.mark.parametrize("text", [*SCALARS][:-1])
def test_strings_that_a_parser_might_misread_are_quoted(text):
    assert dump([text]).startswith('- "')


def test_dump_is_readable():
    shared = {"image": "example.com/web:v1", "script": "one\n  two\n"}
    block = "image: example.com/web:v1\nscript: |\n  one\n    two\n"
    assert dump_all([shared, shared]) == f"{block}---\n{block}"
    assert "&" not in dump([shared, shared])


def test_the_deepest_value_that_loads_can_be_dumped():
    value = load("[" * yaml.MAX_DEPTH + "]" * yaml.MAX_DEPTH)
    assert load(dump(value)) == value


TEXTS = st.text() | st.text("ay01e.:-#<' \t\r\n\x7f\x85\u2028\ufeff😀") | st.text("a \n")
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False).filter(lambda x: not 2**53 < abs(x) < 2**63)
    | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(VALUES, max_size=2))
def test_what_is_dumped_reads_back_in_both_dialects(values):
    text = dump_all(values)
    assert load_all(text) == values
    assert list(pyyaml.safe_load_all(text)) == values
