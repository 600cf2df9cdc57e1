import subprocess
import sys

import pytest

from sealane.base.errors import TerminalError
from sealane.kube.cel import compile_selector, compile_test

FLEET = {
    "canary": {"canary": "true", "example.com/tier": "1"},
    "plain": {"canary": "false", "example.com/tier": "2", "role": "canary"},
    "blank": {"canary": ""},
    "odd": {"role": "NOT_FOUND"},
    "none": {},
}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("resource.labels.canary=='true'", "canary"),
        ("resource.labels.canary != 'true'", "plain blank"),
        ("resource.labels.canary", "canary plain blank"),
        ("(resource.labels['role']) // any value", "plain odd"),
        ("!has(resource.labels.canary)", "odd none"),
        ("!('role' in resource.labels)", "canary blank none"),
        ("resource.labels.`example.com/tier` == '2'", "plain"),
        ("int(resource.labels['example.com/tier']) < 2", "canary"),
        ("resource.labels.role == 'canary' || resource.labels.canary == 'true'", "canary plain"),
        ("resource.labels.canary.matches(r'^\\w+e$')", "canary plain"),
        ("resource.labels.size() == 1", "blank odd"),
        ("resource.labels[resource.labels.role] == 'false'", "plain"),
        ("'ro' + 'le' in resource.labels", "plain odd"),
        ("'\\x72ole' in resource.labels", "plain odd"),
        ("true", "canary plain blank odd none"),
    ],
)
def test_a_selector_picks_its_clusters_the_same_way_each_time(text, names):
    for _ in range(2):
        matcher = compile_selector(text, "selector")
        assert [name for name, labels in FLEET.items() if matcher.matches(labels)] == names.split()


@pytest.mark.parametrize(
    ("text", "position", "hint"),
    [
        ("", "1:1", "write it like"),
        ("resource.labels.a = 'x'", "1:19", "write it like"),
        ("true &&\n resource.lables.a == 'x'", "2:17", "resource.labels"),
        ("resource.labels.canary==true", "1:23", "quote the value"),
        ("resource.labels.prod-region=='x'", "1:22", "['my-key']"),
        ("resource.labels.example.com/tier=='x'", "1:", "['my-key']"),
        ("resource.labels.a && resource.labels.b", "1:19", "in resource.labels"),
        ("resource.labels.exists(k, k == 'a')", "1:", "no loops"),
        ("\"resource.labels.canary == 'true'\"", "1:1", "no quotes"),
        ("resource.labels", "1:1", "true or false"),
        ("(" * 100 + "true" + ")" * 100, "1:1", "simplify"),
        pytest.param("1+" * 20000 + "1 > 0", "", "shorten", id="huge"),
        pytest.param("'\ud800' == ''", "", "Unicode", id="surrogate"),
    ],
)
def test_a_bad_selector_is_refused_with_its_position_and_a_fix(text, position, hint):
    with pytest.raises(TerminalError) as caught:
        compile_selector(text, "spec.selector")
    assert caught.value.reason == "SelectorInvalid"
    assert caught.value.message.startswith(f"spec.selector: {position}")
    assert hint in caught.value.message
    assert "\n" not in caught.value.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [("resource.labels.role.matches('(')", "RE2"), ("int(resource.labels.role) > 1", "converted")],
)
def test_a_selector_that_fails_on_a_cluster_is_an_error_and_not_a_mismatch(text, cause):
    with pytest.raises(TerminalError, match=f"^selector: .*{cause}") as caught:
        compile_selector(text, "selector").matches(FLEET["odd"])
    assert caught.value.reason == "SelectorInvalid"


OBJECT = {
    "data": {"password": "(hunter2"},
    "spec": {"paused": False, "list": list(range(200)), "unset": None},
    "status": {"readyReplicas": 2, "conditions": [{"type": "Ready", "status": "True"}]},
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("object.status.readyReplicas >= 2", True),
        ("object.status.readyReplicas + 1 > 3", False),
        ("object.spec.paused", False),
        ("object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')", True),
        ("['Ready', 'Up'].all(t, object.status.conditions.exists(c, c.type == t))", False),
        ("true && object['spec'].list.exists_one(n, n == 7 || '+)' == '')", True),
        ("object.spec.unset == null", True),
        ("object.status.updatedReplicas > 0", None),
        ("object.status.conditions[1].status == 'True'", None),
        ("object.status.conditions.all(c, c.reason == 'Up')", None),
        ("object.spec.unset.exists(c, c.ready)", None),
        ("object.spec.unset > 1", None),
    ],
)
def test_an_object_passes_fails_or_gives_no_data(text, expected):
    assert compile_test(text, "expression").holds(OBJECT) is expected


def test_a_huge_number_elsewhere_does_not_spoil_a_test():
    assert compile_test("object.ready", "expression").holds({"ready": True, "limit": 2**70})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("object.data.password", "gives string"),
        ("object.data", "gives map"),
        ("object.data.password > 1", "types"),
        ("int(object.data.password) > 1", "converted"),
        ("'a'.matches(object.data.password)", "RE2"),
        ("object.data.password.length > 1", "type"),
        ("object.spec.list.all(a, object.spec.list.all(b, true))", "too many steps"),
    ],
)
def test_a_test_that_goes_wrong_does_not_quote_the_object(text, cause):
    with pytest.raises(TerminalError, match=f"^expression: .*{cause}") as caught:
        compile_test(text, "expression").holds(OBJECT)
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("obj.ready", "undeclared"),
        ("size(object.list)", "gives int"),
        ("object.list.map(n, n) == []", "use exists"),
        ("object.list.filter(n, true) == []", "use exists"),
        ("[object.s + object.s].all(a, a != '')", "computed"),
        ("[[object, object]][0].all(a, a == a)", "computed"),
        ("{'k': [object]}.k.all(a, a == a)", "computed"),
        ("object.list.all(a, size(a + a) > 0)", "inside a loop"),
        ("object.list.all(a, " * 4 + "true" + ")" * 4, "nested"),
        ("object.s + " * 9 + "'' == ''", "more than 8"),
    ],
)
def test_a_test_that_is_wrong_or_could_grow_without_bound_does_not_compile(text, cause):
    with pytest.raises(TerminalError, match=rf"^expression: 1:\d+: .*{cause}"):
        compile_test(text, "expression")


def test_the_libraries_are_not_loaded_until_they_are_used():
    code = (
        "import sys, sealane.kube.cel, sealane.fleet.maintenance.calendar;"
        "print([name for name in ('cel_expr_python', 'dateutil') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
