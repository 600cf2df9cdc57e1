"""A page for each kind, and one for the structures that several kinds have."""

import json
from collections import Counter
from collections.abc import Iterator

from manual.fields import Field, Model, core, fields_of, type_of, within
from manual.markdown import anchor, blocks, code, codes, prose, table
from sealane.api.kinds import Kind
from sealane.api.model import Json, Manifest
from sealane.base import duration
from sealane.registry import KINDS

SHARED = "shared.md"
_HEADER = ("Field", "Type", "Default", "Constraints", "Description")
_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
    "minProperties": "at least {} keys",
    "maxProperties": "at most {} keys",
    "pattern": "matches `{}`",
}


def page_of(kind: Kind) -> str:
    return f"{kind.kind.lower()}.md"


def summary_of(kind: Kind) -> str:
    return prose(kind.model.__doc__ or "")


def kind_pages() -> dict[str, str]:
    users = {kind: _parts(kind.model) for kind in KINDS}
    counts = Counter(model for parts in users.values() for model in parts)
    shared = sorted((model for model in counts if counts[model] > 1), key=lambda m: m.__name__)
    pages = {page_of(kind): _kind_page(kind, shared) for kind in KINDS}
    return pages | {SHARED: _shared_page(shared, users)}


def _parts(model: Model) -> set[Model]:
    """Return the model's nested structures at any depth, and their base classes."""
    found: set[Model] = set()
    for field in fields_of(model):
        if field.structure:
            bases = {each.declared_in for each in fields_of(field.structure)}
            found |= {field.structure, *bases, *_parts(field.structure)}
    return found


class _Page:
    """Gives each structure one section, under the first path that leads to it."""

    def __init__(self, shared: list[Model], shared_page: str) -> None:
        self._shared, self._shared_page = shared, shared_page
        self._titles: dict[Model, str] = {}

    def sections(self, model: Model, path: str = "") -> Iterator[str]:
        fields = [each for each in fields_of(model) if each.declared_in is not Manifest]
        bases = {each.declared_in: None for each in fields if each.declared_in is not model}
        linked = [base for base in bases if base in self._shared]
        own = [each for each in fields if each.declared_in not in linked]
        new = {}
        for field in own:
            if field.structure and field.structure not in (*self._shared, *self._titles):
                inner = f"{path}.{field.name}".lstrip(".") + core(field.schema)[0]
                new[field.structure] = self._titles[field.structure] = inner
        if linked:
            yield f"It has the fields of {', '.join(map(self._link, linked))}" + (
                ", and these:" if own else "."
            )
        yield table(_HEADER, map(self._row, own))
        for structure, inner in new.items():
            yield f"{'###' if path else '##'} {code(inner)}"
            yield from self.sections(structure, inner)

    def _link(self, model: Model) -> str:
        if model in self._shared:
            return f"[{model.__name__}]({self._shared_page}#{anchor(model.__name__)})"
        return f"[object](#{anchor(self._titles[model])})"

    def _row(self, field: Field) -> tuple[str, ...]:
        default = "" if field.default is None else code(_spelt(field.default))
        return (
            code(field.name),
            self._type(field.schema, field.structure),
            "required" if field.required else default,
            "; ".join(_constraints(field.schema)),
            prose(field.schema.get("description", "")),
        )

    def _type(self, schema: Json, structure: Model | None) -> str:
        if inner := within(schema):
            return f"{'list' if inner[0] == '[]' else 'map'} of {self._type(inner[1], structure)}"
        if structure:
            return self._link(structure)
        if schema.get("pattern") == duration.PATTERN:
            return "duration"
        if schema.get("format") == "date-time":
            return "time"
        return {"object": "map of any"}.get(type_of(schema), type_of(schema))


def _spelt(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _constraints(schema: Json) -> Iterator[str]:
    if "enum" in schema:
        yield "one of " + codes(value or '""' for value in schema["enum"])
    for keyword, words in _BOUNDS.items():
        if schema.get(keyword, duration.PATTERN) != duration.PATTERN:
            is_floor = keyword.startswith("min") and keyword != "minimum" and schema[keyword] == 1
            yield "not empty" if is_floor else words.format(schema[keyword])
    for rule in schema.get("x-kubernetes-validations", ()):
        yield prose(rule["message"])
    if inner := within(schema):
        yield from (f"each: {words}" for words in _constraints(inner[1]))


def _kind_page(kind: Kind, shared: list[Model]) -> str:
    facts = (
        codes(f"{kind.group}/{version}" for version in kind.versions),
        codes((kind.plural, *kind.short_names)),
        codes(kind.categories),
    )
    return blocks(
        f"# {kind.kind} fields",
        summary_of(kind),
        f"[{kind.kind}](../kinds/{page_of(kind)}) has an example, the conditions and their fixes. "
        "[The index](README.md#reading-the-tables) explains the tables.",
        table(("API versions", "Names for kubectl", "Categories"), [facts]),
        *_Page(shared, SHARED).sections(kind.model),
    )


def _shared_page(shared: list[Model], users: dict[Kind, set[Model]]) -> str:
    page, texts = _Page(shared, ""), []
    for model in shared:
        kinds = (f"[{kind.kind}]({page_of(kind)})" for kind in KINDS if model in users[kind])
        texts += [f"## {model.__name__}", f"In {', '.join(kinds)}."]
        texts += page.sections(model, model.__name__)
    return blocks(
        "# Shared structures",
        "Several kinds use these structures. A field on a kind's own page overrides one here.",
        *texts,
    )
