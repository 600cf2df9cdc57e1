"""What a release offered, later ones offer too."""

from typing import Annotated, Literal

import click
import pytest
from pydantic import Field, create_model

from sealane.api.model import Model, rule
from tests.promises import offered
from tests.promises.snapshot import additions, breaks, line, parse, read, record


@pytest.mark.parametrize("path", offered.PARTS, ids=lambda path: path.stem)
def test_no_promise_is_broken_and_every_new_one_is_recorded(path):
    recorded, current = read(path), offered.PARTS[path]()
    assert recorded
    assert breaks(recorded, current) == [], "keep the old form working: see docs/compatibility.md"
    assert additions(recorded, current) == [], "record them: python -m tests.promises.record"


def compare(old, new):
    return breaks([old], dict([parse(new)]))


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        ("a | required=yes", "a"),
        ("a | enum=x,y", "a | enum=z,y,x"),
        ("a | enum=x", "a"),
        ("a | maxLength=9", "a | maxLength=10"),
        ("a | maximum=9", "a"),
        ("a | minItems=10", "a | minItems=9"),
        ("a | minimum=0", "a"),
        ("a | pattern=x", "a"),
        ("a | format=date-time", "a"),
        ("a | rules=x,y", "a | rules=y"),
        ("a | type=integer", "a | type=number"),
        ("a | type=string", "a | type=int-or-string"),
        ("a | type=array", "a | type=any"),
        ("a", "a | open=yes"),
        ("a", "a | repeatable=yes"),
        ("a | env=X", "a | env=X,Y"),
        ("a | labels=x", "a | labels=y,x"),
    ],
)
def test_widening_keeps_a_promise_and_narrowing_breaks_it(narrow, wide):
    assert compare(narrow, narrow) == compare(narrow, wide) == []
    assert len(compare(wide, narrow)) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a", "b"),
        ("a | default=1m", "a | default=2m"),
        ("a | default=1m", "a"),
        ("a | type=string", "a | type=boolean"),
        ("a | pattern=x", "a | pattern=y"),
        ("a | kind=gauge", "a | kind=counter"),
        ("a | flag=yes", "a"),
    ],
)
def test_some_changes_break_it_in_either_direction(one, other):
    assert compare(one, other) and compare(other, one)


def spec(**fields):
    return offered.field_traits(create_model("Spec", __base__=Model, **fields), "K") | {"K": {}}


def lines(current):
    return additions([], current)


def test_a_change_to_a_model_shows_in_the_comparison():
    before = lines(spec(mode=(Literal["a", "b"], "a"), tags=(list[str], []), gone=(int, 0)))
    after = spec(
        mode=(Annotated[Literal["a"], rule("self == oldSelf", "is fixed")], "a"),
        tags=(list[Annotated[str, Field(max_length=5)]], ["x"]),
        name=(str, ...),
    )
    assert [each.partition(" was")[0] for each in breaks(before, after)] == [
        "K.gone: removed",
        "K.mode: enum",
        "K.mode: rules",
        "K.tags: default",
        "K.tags[]: maxLength",
        "K.name: new, and required",
    ]


def test_a_new_optional_structure_may_have_required_fields():
    inner = create_model("Inner", __base__=Model, name=(str, ...))
    assert breaks(lines(spec()), spec(one=(inner | None, None), many=(list[inner], []))) == []


def test_a_new_required_flag_breaks_an_old_command_but_not_a_new_one():
    flag = offered.flag_traits(click.Option(["--to"], required=True))
    current = {"s": {}, "s old": {}, "s old --to": flag, "s new": {}, "s new --to": flag}
    assert breaks(["s", "s old"], current) == ["s old --to: new, and required"]


def test_recording_adds_lines_and_drops_none(tmp_path):
    (path := tmp_path / "part.txt").write_text("a | maximum=5\n")
    current = {"a": {"maximum": "9"}, "b": {"default": "x | 'y' z=1"}}
    for _ in range(2):
        assert record(path, current) == []
        assert read(path) == ["a | maximum=5", "a | maximum=9", line("b", current["b"])]
    assert breaks(read(path), current | {"a": {"maximum": "7"}}) == ["a: maximum was 9, and is 7"]


@pytest.mark.parametrize("current", [{"b": {}}, {"a": {}, "a.b": {"required": "yes"}}])
def test_recording_cannot_make_a_break_pass(tmp_path, current):
    (path := tmp_path / "part.txt").write_text("a\n")
    assert record(path, current)
    assert read(path) == ["a"]
