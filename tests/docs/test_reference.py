"""The generated reference is the product's."""

import pytest

from manual.fields import fields_of
from manual.markdown import prose, table
from manual.pages import FOLDER, pages
from sealane.registry import KINDS


def test_no_page_is_stale_missing_or_orphaned():
    wanted = pages()
    found = {page.name: page.read_text(encoding="utf-8") for page in FOLDER.iterdir()}
    assert [name for name in wanted | found if wanted.get(name) != found.get(name)] == [], (
        "run `make generate`"
    )


def every_field(model):
    for field in fields_of(model):
        yield field
        yield from every_field(field.structure) if field.structure else ()


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
def test_every_field_has_a_row_on_its_kinds_page_or_the_shared_one(kind):
    text = "".join((FOLDER / f"{name}.md").read_text() for name in (kind.kind.lower(), "shared"))
    rows = {(line.split("`")[1], line) for line in text.splitlines() if line.startswith("| `")}
    for field in every_field(kind.model):
        if field.declared_in.__name__ != "Manifest":
            words = prose(field.schema["description"]).replace("|", r"\|")
            assert any(name == field.name and words in line for name, line in rows), field.name


def test_text_cannot_break_a_table_or_pass_for_html():
    row = ("a|b", "", prose("<x> and\n `<y>`"))
    assert table(("A", "B", "C"), [row]) == "| A | C |\n|---|---|\n| a\\|b | &lt;x> and `<y>` |"
