"""Which charts have a schema that would make Helm read something else."""

import json
import tarfile

import pytest

from sealane.kinds.helm.charts.schemas import has_external_refs
from tests.support.charts import chart_files, package


@pytest.mark.parametrize(
    ("schema", "outside"),
    [
        ({"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/$defs/a"}, False),
        ({"properties": {"$ref": {"type": "string"}}}, False),
        ({"items": [{"$ref": "file:///values.json"}]}, True),
        ({"$ref": "beside.json"}, True),
        ({"$dynamicRef": "https://example.com/schema"}, True),
        ({"$schema": "file:///meta.json"}, True),
        ("{", True),
    ],
)
@pytest.mark.parametrize("form", ["archive", "subchart archive"])
def test_a_reference_is_found_wherever_the_schema_is(tmp_path, form, schema, outside):
    text = schema if isinstance(schema, str) else json.dumps(schema)
    archive, chart = package(chart_files() | {"values.schema.json": text}), tmp_path / "chart"
    if form == "subchart archive":
        with tarfile.open(chart, "w:gz") as tar:
            (tmp_path / "a.tgz").write_bytes(archive)
            tar.add(tmp_path / "a.tgz", "top/charts/a.tgz")
    else:
        chart.write_bytes(archive)
    assert has_external_refs(chart) is outside
