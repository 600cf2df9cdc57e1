import codecs
import json

import pytest

from sealane.kinds.cloudformation.template import (
    MAX_BYTES,
    MAX_TEMPLATES,
    TemplateError,
    Templates,
)
from sealane.kinds.cloudformation.template_info import outline
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import snapshot_of

LEAF = "Resources: {Topic: {Type: AWS::SNS::Topic}}\n"
URL = '"https://bucket/parts/leaf.yaml"'
YAML = """\
# Caf\u00e9 \U0001f680
AWSTemplateFormatVersion: 2010-09-09
Parameters:
  Stage: {Type: String, Default: 010}
  On: {Type: Number}
Conditions:
  Live: !Equals [!Ref Stage, live]
Resources:
  Part: {Metadata: "\U0001f680", Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: <>}}
  Remote:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: !Sub ${Base}/parts/leaf.yaml  # parts/leaf.yaml
Outputs:
  Arn: {Value: !GetAtt Part.Outputs.Arn}
"""
JSON = """\
{
\t"Description": "\\ud83d\\ude80 \\/ \x7f \u2028 \x85",
\t"Parameters": {"Stage":{"Type":"String"},\t"On": {"Type": "Number"}},
\t"Resources": {
\t\t"Part": {"Metadata": "\U0001f680", "Properties": {"TemplateURL":\t<>},
\t\t\t"Type": "AWS::CloudFormation::Stack"}
\t}
}"""


def nesting(*paths):
    resources = {
        f"Part{index}": {"Type": "AWS::CloudFormation::Stack", "Properties": {"TemplateURL": path}}
        for index, path in enumerate(paths)
    }
    return json.dumps({"Resources": resources})


def body(template):
    return template.body(lambda child: f"https://bucket/{child.path}")


@pytest.fixture
def read(tmp_path):
    cache, templates = DiskCache(tmp_path / "cache"), Templates()

    async def read(root, others=None, path="template.yaml"):
        files = {"template.yaml": root, "parts/leaf.yaml": LEAF, **(others or {})}
        data = {name: x.encode() if isinstance(x, str) else x for name, x in files.items()}
        return await templates.read(snapshot_of(cache, data), path)

    return read


@pytest.mark.parametrize("text", [YAML, JSON], ids=["yaml", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
async def test_only_the_encoding_and_nested_paths_are_changed(read, text, newline, encoding):
    text = text.replace("\n", newline)
    mark = "\ufeff" if "16" in encoding else ""
    template = await read((mark + text.replace("<>", '"parts/leaf.yaml"')).encode(encoding))
    assert body(template) == text.replace("<>", URL)
    assert template.outline.parameters == {"Stage", "On"}


@pytest.mark.parametrize(
    "written",
    [
        "parts/leaf.yaml",
        "'./parts/leaf.yaml'",
        '"parts\\/leaf.yaml"',
        ">-\n        parts/leaf.yaml",
    ],
)
async def test_a_nested_path_may_be_written_in_any_style(read, written):
    text = "Resources:\n  App:\n    Properties:\n      Location: <>\n\n"
    text += "    Type: AWS::Serverless::Application\n"
    assert body(await read(text.replace("<>", written))) == text.replace("<>", URL)


async def test_a_nested_path_may_hold_escaped_emoji(read):
    template = await read(nesting("\U0001f680.yaml"), {"\U0001f680.yaml": LEAF})
    assert [child.path for _, child in template.children] == ["\U0001f680.yaml"]


@pytest.mark.parametrize(
    "text",
    [
        nesting("https://host/a", " s3://bucket/a", "{{resolve:ssm:url}}", {"Ref": "Url"}, ""),
        "Resources: {unclosed: [\n",
        "Resources: " + "[" * 5000,
        "a: &a [x, x]\n" + "".join(f"k{n}: &a [*a, *a]\n" for n in range(99)),
        "only words",
    ],
    ids=["urls", "broken", "deep", "aliases", "scalar"],
)
async def test_all_else_is_sent_as_it_is_for_aws_to_judge(read, text):
    assert body(await read(text)) == text


@pytest.mark.parametrize(
    ("more", "known"),
    [
        ("Transform: AWS::Serverless-2016-10-31", True),
        ("Transform: [AWS::LanguageExtensions]", True),
        ("Transform: {Name: AWS::Include, Parameters: {Name: x}}", True),
        ("Transform: Macro", False),
        ("Transform: [AWS::LanguageExtensions, {Name: Macro}]", False),
        ("  Fn::Transform: {Name: Macro}", False),
    ],
)
def test_parameters_are_unknown_if_a_macro_may_add_some(more, known):
    found = outline(f"Parameters:\n  Stage: {{Type: String}}\n{more}\n")
    assert found.parameters == ({"Stage"} if known else None)


def test_a_parameter_that_reads_ssm_is_noticed():
    assert outline("Parameters: {Image: {Type: 'AWS::SSM::Parameter::Value<String>'}}").reads_ssm
    assert not outline("Parameters: {Name: {Type: 'AWS::SSM::Parameter::Name'}}").reads_ssm


async def test_the_digest_counts_nested_templates_and_no_other_file(read):
    root, middle = nesting("deep/middle.yaml"), {"deep/middle.yaml": nesting("../parts/leaf.yaml")}
    digest = (await read(root, middle)).digest
    assert (await read(root, middle | {"README.md": "new"})).digest == digest
    assert (await read(codecs.BOM_UTF8 + root.encode(), middle)).digest == digest
    assert (await read(root, middle | {"parts/leaf.yaml": LEAF + "#"})).digest != digest


async def test_a_template_that_is_nested_many_times_is_uploaded_once(read):
    levels = {f"{n}.yaml": nesting(f"{n + 1}.yaml", f"./{n + 1}.yaml") for n in range(40)}
    template = await read(nesting("0.yaml", "1.yaml"), levels | {"40.yaml": LEAF})
    assert len(list(template.walk())) == 42
    assert body(template) == nesting("https://bucket/0.yaml", "https://bucket/1.yaml")


@pytest.mark.parametrize("path", ["./template.yaml", "/template.yaml", "../template.yaml", ""])
async def test_the_template_path_stays_inside_the_source(read, path):
    assert (await read(LEAF, path=path)).path == "template.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_the_size_limit_counts_the_bytes_that_aws_gets(read, encoding):
    largest = "#\u00e9".ljust(MAX_BYTES - 1, "x")
    assert (await read(largest.encode(encoding))).text == largest
    with pytest.raises(TemplateError, match="over AWS's 1000000 bytes"):
        await read((largest + "x").encode(encoding))


CHAIN = {f"{n}.yaml": nesting(f"{n + 1}.yaml") for n in range(MAX_TEMPLATES)}
FAULTS = {
    "template.yaml nests itself": (nesting("./template.yaml"), {}),
    "a: resource Part0: template.yaml nests itself": (
        nesting("a"),
        {"a": nesting("template.yaml")},
    ),
    "resource Part0: '../outside.yaml' leaves the source": (nesting("../outside.yaml"), {}),
    "resource Part1: the source has no file gone": (nesting("parts/leaf.yaml", "gone"), {}),
    "the source has no file parts;": (nesting("parts"), {}),
    "more than 200 templates": (nesting("0.yaml"), CHAIN),
    "resource Part0: blank is empty": (nesting("blank"), {"blank": codecs.BOM_UTF8 + b" \r\n"}),
    "template.yaml, line 2: found character": ("Resources:\n\tTemplateURL: parts/leaf.yaml", {}),
    "is not UTF-8 at line 2": ("#\n# Caf\u00e9\n".encode("cp1252"), {}),
    "has NUL bytes": (LEAF.encode() + b"\0", {}),
    "over AWS's 1000000 bytes": ("\u00e9" * 3 * MAX_BYTES, {}),
}


@pytest.mark.parametrize("saying", FAULTS)
async def test_a_template_that_cannot_be_sent_is_refused_with_the_cause(read, saying):
    with pytest.raises(TemplateError) as caught:
        await read(*FAULTS[saying])
    assert saying in caught.value.message
    assert caught.value.reason == "ArtifactFailed"
