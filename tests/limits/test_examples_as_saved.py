"""Every example means the same, however an editor saved it."""

import re
from pathlib import Path

import pytest

from sealane.kinds.cloudformation.template import Templates
from sealane.kinds.cloudformation.template_info import as_written
from sealane.kinds.helm.charts.chart import read_metadata
from sealane.kinds.pulumi.project import parse_project
from sealane.kube import yaml
from sealane.kube.documents import read_documents
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import snapshot_of

EXAMPLES = Path(__file__).parents[2] / "examples"
# Only Helm reads a chart's templates.
FILES = sorted(
    str(file.relative_to(EXAMPLES))
    for file in EXAMPLES.rglob("*.yaml")
    if file.parts[-3:-1] != ("chart", "templates")
)


def spaced(text):
    """Indents twice as far, with space after each colon, at each line's end and between lines."""
    text = re.sub(r"(?m)^( *)(- )?", lambda found: found[1] * 2 + "-   " * bool(found[2]), text)
    text = re.sub(r"(?m)^([ -]*\w+): ", r"\1:   ", text)
    return "\n" + text.replace("\n", "  \n \n")


WAYS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 3).encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16 with CRLF": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "no final line end": lambda text: text.rstrip("\n").encode(),
    "other spacing": lambda text: spaced(text).encode(),
}


async def meaning(file, text, data, cache):
    """By the reader that the product has for such a file."""
    name = Path(file).name
    if re.search("(?m)^Resources:", text):
        template = await Templates().read(snapshot_of(cache, {name: data}), name)
        assert as_written(template.text)
        return template.outline, as_written(template.text)
    if name == "Pulumi.yaml":
        return parse_project(name, data), yaml.load(data)
    if name == "Chart.yaml":
        return read_metadata(data)
    if name == "values.yaml":
        return yaml.load_all(data)
    return [document.body for document in read_documents(data, name)]


@pytest.mark.parametrize("file", FILES)
async def test_other_line_ends_encodings_and_spacing_change_nothing(file, tmp_path):
    text, cache = (EXAMPLES / file).read_text(), DiskCache(tmp_path)
    expected = await meaning(file, text, text.encode(), cache)
    assert expected
    found = {way: await meaning(file, text, save(text), cache) for way, save in WAYS.items()}
    assert found == dict.fromkeys(WAYS, expected)
