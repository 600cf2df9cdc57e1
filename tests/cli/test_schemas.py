import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from sealane.api.json_schema import json_schema
from sealane.api.kinds import ROLLOUT_SEQUENCE
from sealane.api.schema import schema_of
from sealane.cli.commands.offline.schemas import schemas
from sealane.registry import KINDS

COMMITTED = Path(__file__).parents[2] / "deploy/schemas"


def files_in(directory):
    return {file.name: file.read_text() for file in directory.iterdir()}


def test_the_committed_schemas_are_current(tmp_path):
    assert CliRunner().invoke(schemas, ["--output-dir", str(tmp_path)]).exit_code == 0
    written, committed = files_in(tmp_path), files_in(COMMITTED)
    stale = [name for name in written | committed if written.get(name) != committed.get(name)]
    assert not stale, "run `make generate`"


def test_the_printed_schema_stands_alone_and_has_no_keyword_of_kubernetes():
    printed = CliRunner().invoke(schemas).output
    titles = [case["then"].get("title") for case in json.loads(printed)["allOf"]]
    assert titles[:-1] == [kind.kind for kind in KINDS]
    assert '"$ref"' not in printed
    assert '"x-kubernetes' not in printed


def test_an_editor_is_told_of_unknown_fields_except_in_free_values():
    stage = json_schema(ROLLOUT_SEQUENCE)["properties"]["spec"]["properties"]["stages"]["items"]
    assert stage["additionalProperties"] is False
    assert "additionalProperties" not in stage["properties"]["values"]
    assert stage["properties"]["maxConcurrency"]["type"] == ["integer", "string"]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
def test_every_printer_column_names_a_field(kind):
    for column in (each for each in kind.columns if not each.path.startswith(".metadata")):
        schema = schema_of(kind.model)
        for name in column.path.partition("[")[0].split(".")[1:]:
            assert name in schema["properties"], column
            schema = schema["properties"][name]
