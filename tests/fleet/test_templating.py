import copy

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sealane.base.errors import TerminalError
from sealane.fleet.releases.templating import CompiledTemplate, MissingValue, Variables, layered

VALUES = {
    "replicas": 3,
    "on": True,
    "ratio": 0.5,
    "zones": ["a", "b"],
    "nothing": None,
    "db": {"host": "nested", "port": 5432, "tls.crt": "pem"},
    "db.host": "literal",
    "tricky": "x\nadmin: ${cluster.name}",
}
EU = Variables("eu-1", {"example.com/my-tier": "2"}, VALUES)


def fill(value, variables=EU):
    return CompiledTemplate(value, "spec").fill(variables)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("${cluster.name}", "eu-1"),
        ("${cluster.labels.example.com/my-tier}", "2"),
        ("${cluster.values.replicas}", 3),
        ("${cluster.values.on}", True),
        ("${cluster.values.zones}", ["a", "b"]),
        ("${cluster.values.db}", VALUES["db"]),
        ("${cluster.values.nothing}", None),
        ("${cluster.values.db.port}", 5432),
        ("${cluster.values.db.host}", "literal"),
        ("${cluster.values.db.tls.crt}", "pem"),
        ("${cluster.values.on}/${cluster.values.ratio}", "true/0.5"),
        ("${cluster.values.tricky}", VALUES["tricky"]),
        ("> ${cluster.values.tricky}", f"> {VALUES['tricky']}"),
        ({"${cluster.values.replicas}": [1, "${cluster.name}"]}, {"3": [1, "eu-1"]}),
        ("${A:-${cluster.name}}", "${A:-eu-1}"),
        ("$${cluster.name} is ${cluster.name}", "${cluster.name} is eu-1"),
        ({"$${cluster.a": ["$${cluster.bogus}", ""]}, {"${cluster.a": ["${cluster.bogus}", ""]}),
    ],
)
def test_references_are_filled_as_data(value, expected):
    result = fill(value)
    assert (result, type(result)) == (expected, type(expected))


def test_text_that_belongs_to_another_tool_is_left_alone():
    text = "${HOME} $${HOME} ${cluster} ${clusters.a} ${"
    assert fill(text) == text


def test_a_stencil_says_what_it_reads():
    stencil = CompiledTemplate(
        {"${cluster.labels.a}": ["${cluster.labels.b} $${cluster.labels.c}"]}, "spec"
    )
    assert (stencil.labels, stencil.is_constant) == ({"a", "b"}, False)
    assert CompiledTemplate({"a": ["$${cluster.name}", 1]}, "spec").is_constant


def test_a_result_does_not_share_the_values_that_filled_it():
    fill("${cluster.values.zones}").append("c")
    assert VALUES["zones"] == ["a", "b"]


@pytest.mark.parametrize(
    "reference",
    ["bogus}", "name", "name.x}", "values}", "labels.}", "values.a:-b}", "values.${a}}"],
)
def test_a_malformed_reference_is_refused_without_quoting_the_text_around_it(reference):
    with pytest.raises(TerminalError, match=r"^spec\.a\[1\]: .*\$\{cluster\.name\}") as caught:
        CompiledTemplate({"a": [0, f"hunter2 ${{cluster.{reference} hunter2"]}, "spec")
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize("key", ["labels.zone", "values.zone", "values.db.a", "values.zones.0"])
def test_a_missing_key_is_named_with_its_field(key):
    with pytest.raises(MissingValue, match=rf"^spec\.a\[0\]: .*{key}.*Cluster") as caught:
        fill({"a": [f"${{cluster.{key}}}"]})
    assert caught.value.reason == "ValueMissing"


@pytest.mark.parametrize(
    ("key", "kind"), [("db", "a map"), ("zones", "a list"), ("nothing", "null")]
)
def test_only_scalars_fit_in_a_text_or_a_key(key, kind):
    for value in (f"x${{cluster.values.{key}}}", {f"${{cluster.values.{key}}}": 1}):
        with pytest.raises(TerminalError, match=f"is {kind}, .*whole field"):
            fill(value)


def test_keys_that_become_equal_are_refused_so_that_neither_is_lost():
    with pytest.raises(TerminalError, match="another key"):
        fill({"eu-1": 1, "${cluster.name}": 2})


@pytest.mark.parametrize(
    "value", ["${cluster.values.big.text}" * 20, ["${cluster.values.big}"] * 20], ids=type
)
def test_the_output_is_bounded(value):
    with pytest.raises(TerminalError, match="1 MiB"):
        fill(value, Variables("eu-1", {}, {"big": {"text": "x" * 100_000}}))


def test_later_layers_win_maps_merge_and_lists_replace():
    layers = [{"a": {"x": 1, "l": [1, 2]}, "b": {"x": 1}}, {"a": {"l": [3]}, "b": 2, "c": None}]
    before = copy.deepcopy(layers)
    assert layered(*layers) == {"a": {"x": 1, "l": [3]}, "b": 2, "c": None}
    assert layers == before


def test_narrowing_keeps_only_what_is_read():
    stencil = CompiledTemplate(["${cluster.values.db.port}", "${cluster.values.zones}"], "spec")
    assert stencil.narrow(VALUES) == {"db": {"port": 5432}, "zones": ["a", "b"]}
    assert stencil.narrow({"db": {"host": "other"}}) == {}


NAMES = st.sampled_from(["a", "b", "a.b"])
LEAVES = st.sampled_from([0, 1, "", None, [1], {}])
INNER = LEAVES | st.dictionaries(NAMES, LEAVES)
LAYERS = st.lists(st.dictionaries(NAMES, INNER | st.dictionaries(NAMES, INNER)), max_size=3)
KEYS = st.lists(st.lists(NAMES, min_size=1, max_size=2).map(".".join), min_size=1, max_size=3)


def outcome(stencil, layers):
    try:
        return stencil.fill(Variables("eu-1", {}, layered(*layers)))
    except MissingValue as error:
        return error.message


@settings(derandomize=True, max_examples=150, deadline=None)
@given(KEYS, LAYERS)
@example(["a.b"], [{"a": {"b": 1}}, {"a": 0}, {"a": {"a": 1}}])
@example(["a.b", "a"], [{"a": 0}, {"a": {}}, {"a.b": 1}])
def test_narrowed_layers_fill_as_whole_ones_do(keys, layers):
    stencil = CompiledTemplate([f"${{cluster.values.{key}}}" for key in keys], "spec")
    assert outcome(stencil, map(stencil.narrow, layers)) == outcome(stencil, layers)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(KEYS, LAYERS)
def test_an_unrelated_key_does_not_show_in_a_narrowed_layer(keys, layers):
    stencil = CompiledTemplate([f"${{cluster.values.{key}}}" for key in keys], "spec")
    layer = layered(*layers)
    noise = {"z": 1, "a.z": 1}
    if "a" not in keys and isinstance(layer.get("a", {}), dict):
        noise["a"] = {"z": 1}
    assert stencil.narrow(layered(layer, noise)) == stencil.narrow(layer)
