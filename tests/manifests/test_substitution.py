import pytest

from sealane.base.errors import TerminalError
from sealane.kinds.manifests.model import ManifestSetSpec
from sealane.kinds.manifests.render.renderer import variables_of
from tests.support.rendering import Bench, config_map


@pytest.fixture
def rendering(tmp_path):
    return Bench(tmp_path)


VARIABLES = {"A": "one", "EMPTY": "", "N": "3", "YAML": '"\nkind: Secret', "AGAIN": "${A}"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${A}-${A}", "one-one"),
        ("${N}", "3"),
        ("${YAML}", '"\nkind: Secret'),
        ("${AGAIN}", "${A}"),
        ("${EMPTY}", ""),
        ("${A:=x} ${B:=x} ${EMPTY:-x} ${B:=}", "one x x "),
        ("${B:=${C:=${A}}}", "one"),
        ("$${B} $${A:=x}", "${B} ${A:=x}"),
        ("$A $$ $(A) ${{ a }} ${1} ${a.b}", "$A $$ $(A) ${{ a }} ${1} ${a.b}"),
    ],
)
async def test_a_value_stays_a_string(rendering, text, expected):
    files = {"a.yaml": config_map("a", f"\n  k: {text}")}
    [document] = await rendering.render(files, variables=VARIABLES)
    assert document.body["data"] == {"k": expected}


async def test_is_off_unless_given_and_where_an_object_opts_out(rendering):
    text = config_map("a", "{k: '${A}'}")
    mark = "metadata:\n  annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}"
    [off] = await rendering.render({"a.yaml": text})
    [out] = await rendering.render({"a.yaml": text.replace("metadata:", mark)}, variables=VARIABLES)
    assert off.body["data"] == out.body["data"] == {"k": "${A}"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (config_map("a", "\n  j: x\n  k: ${B}"), "a.yaml:7: variable B is not set"),
        (config_map("a", "\n  k: ${A:0:2}"), "a.yaml:6: only .* are supported"),
        (config_map("a", "\n  one: x\n  ${A}: x"), "a.yaml:7: two keys are the same"),
        (config_map("${EMPTY}"), "a.yaml:4: metadata.name: is required"),
    ],
)
async def test_a_fault_is_named_with_its_line(rendering, text, message):
    with pytest.raises(TerminalError, match=message):
        await rendering.render({"a.yaml": text}, variables=VARIABLES)


def test_later_variables_win():
    source = {"sourceRef": {"kind": "GitSource", "name": "s"}}
    spec = ManifestSetSpec.model_validate(source | {"substitute": {"A": "spec"}})
    found = [{"A": "1", "B": "1", "ca.crt": "x"}, {"B": "2"}]
    assert variables_of(spec, found) == {"A": "spec", "B": "2"}
    assert variables_of(ManifestSetSpec.model_validate(source), []) is None
