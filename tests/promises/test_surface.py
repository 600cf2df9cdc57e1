"""Later releases keep what a release documented, unless the changelog has the upgrade step."""

from typing import Annotated, Literal

import click
import pytest
from pydantic import Field, create_model

from sealane.api.model import Model, rule
from tests.promises import offered
from tests.promises.snapshot import (
    ADVICE,
    CHANGELOG,
    additions,
    announced,
    breaks,
    line,
    parse,
    read,
    record,
)


@pytest.mark.parametrize("path", offered.PARTS, ids=lambda path: path.stem)
def test_no_promise_is_broken_and_every_new_one_is_recorded(path):
    recorded, current = read(path), offered.PARTS[path]()
    assert recorded
    assert breaks(recorded, current, announced(CHANGELOG.read_text())) == [], ADVICE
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


@pytest.mark.parametrize(
    ("section", "allowed"),
    [
        ("## Unreleased\n\n- `a.b` is now 2. Upgrade: set it to 1.", True),
        ("## Unreleased\n- `a.b` is now 2.\n  Upgrade: set it to 1.\n\n## 0.1.0", True),
        ("## Unreleased\n\n- `a.b` is now 2.", False),
        ("## Unreleased\n\n- `a.b` is now 2. Upgrade:\n\n### Fixed\n", False),
        ("## Unreleased\n\n- `a.b` is now 2.\n- `c` is gone. Upgrade: use `a.b`.", False),
        ("## Unreleased\n\n- `a` is faster. Upgrade: restart it.", False),
        ("## Unreleased\n\n## 0.1.0\n\n- `a.b` is now 1. Upgrade: set it to 0.", False),
    ],
)
def test_a_default_may_change_only_with_its_own_unreleased_upgrade_step(section, allowed):
    current = {"a": {}, "a.b": {"default": "2"}}
    found = breaks(["a", "a.b | default=1"], current, announced(f"# Changelog\n\n{section}\n"))
    assert found == ([] if allowed else ["a.b: default was 1, and is 2"])


def test_the_step_for_a_removed_name_covers_only_what_was_below_it():
    recorded = ["s old", "s old --to", "s older", "K.old", "K.old.name", "K.old[]"]
    assert breaks(recorded, {}, {"s old", "K.old"}) == ["s older: removed"]


def test_recording_an_allowed_break_replaces_its_lines(tmp_path):
    (path := tmp_path / "part.txt").write_text("a | default=1\nb\nc\n")
    assert record(path, {"a": {"default": "2"}, "c": {}}, {"a", "b"}) == []
    assert read(path) == ["a | default=2", "c"]
