"""What holds for the adapter of every kind, so that a new kind needs little outside its folder."""

import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

import sealane
from sealane.api.crds import crd
from sealane.registry import ADAPTERS, FLAGS, KINDS

SOURCE = Path(sealane.__file__).parent
each_adapter = pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)


def files_that_name(adapter):
    """Return the source files outside the kind's folder that name it, in code, comments or help.

    A file names a kind if it has its package, its constant or its name. A name of several words
    counts in any case and without a final "Stack", so `cloudformation` does. "Stack" is also an
    ordinary word, so it counts only with its capital. In another kind's folder only its package
    counts, since there it is that provider's own word (AWS has `Stacks`). A tool, such as `pulumi`
    or `helm`, and an annotation under `pulumi.com/` do not name a kind.
    """
    package = type(adapter).__module__.removeprefix("sealane.").rpartition(".")[0]
    words = re.findall("[A-Z][a-z]+", name := adapter.kind.kind)
    in_code = rf"{re.escape(package)}\b|\b{'_'.join(words).upper()}\b"

    def names_it(path):
        text = path.read_text(errors="replace")
        if len(words) > 1:
            return re.search(f"{in_code}|(?i:{name.removesuffix('Stack')})", text)
        if path.is_relative_to(SOURCE / "kinds"):
            return package in text
        return re.search(rf"{in_code}|\b{name}s?\b", text)

    own = SOURCE / package.replace(".", "/")
    others = (p for p in SOURCE.rglob("*.*") if p.suffix != ".pyc" and not p.is_relative_to(own))
    return sorted(str(path.relative_to(SOURCE)) for path in others if names_it(path))


@each_adapter
def test_at_most_four_files_outside_its_folder_name_a_kind(adapter):
    files = files_that_name(adapter)
    assert "registry.py" in files
    assert len(files) <= 4, files


NOT_REFERENCES = {
    "Stack": ["secrets.*"],  # Literal values.
    "FleetRelease": ["liveSecrets.*"],  # Patterns.
    # The operator's own copies, which no user names.
    "Rollout": ["frozen.configMaps.*", "frozen.secrets.*"],
}


def fields_of(schema, path=()):
    """Yield each field's dotted path and its schema. `*` stands for the items of a list or map."""
    yield ".".join(path), schema
    for name, inner in schema.get("properties", {}).items():
        yield from fields_of(inner, (*path, name))
    for inner in (schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from fields_of(inner, (*path, "*"))


def looks_like_a_reference(path, schema):
    """It is named like one, and holds either a name or a mapping with a name."""
    field = path.removesuffix(".*").rpartition(".")[2]
    is_named = re.search(r"(Refs?|From|By|[sS]ecrets?|[cC]onfigMaps?|dependsOn)$", field)
    return is_named and (schema.get("type") == "string" or "name" in schema.get("properties", {}))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
def test_every_field_that_looks_like_a_reference_is_declared(kind):
    spec = crd(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"].get("spec")
    declared = [field.path.replace("**.", "*") for field in kind.reference_fields]
    undeclared = [
        path
        for path, schema in fields_of(spec or {})
        if looks_like_a_reference(path, schema)
        and not any(fnmatchcase(path, pattern) for pattern in declared)
    ]
    assert undeclared == NOT_REFERENCES.get(kind.kind, [])


def test_the_registry_imports_no_model_engine_or_heavy_library():
    code = "import sys, sealane.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = re.compile(r"click|aiohttp|botocore|sealane\.kinds\..*\.(model|engine)")
    assert not list(filter(heavy.fullmatch, loaded))


@each_adapter
def test_no_other_kind_has_a_different_flag_of_the_same_name(adapter):
    assert all(FLAGS[flag.key] is flag for flag in adapter.flags)


@each_adapter
def test_a_template_can_be_inspected_with_no_operator(adapter):
    fields = {field.alias for field in adapter.kind.spec_model.model_fields.values()}
    assert "sourceRef" in adapter.inspector().source_fields
    assert {*adapter.inspector().source_fields, adapter.deletion_field} <= fields


@each_adapter
def test_the_image_has_the_tools_that_a_kind_runs(adapter):
    dockerfile = (Path(__file__).parents[2] / "Dockerfile").read_text()
    installed = " ".join(re.findall(r"(?:for tool in|tools path) ([a-z ]+)", dockerfile)).split()
    assert set(adapter.tools) <= set(installed)
