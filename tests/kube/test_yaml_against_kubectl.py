"""The real kubectl, with no server, says what each text means."""

import json
import random
import subprocess

import pytest

from sealane.kube import yaml
from sealane.tools.toolbox import Toolbox

HEAD = "apiVersion: test.invalid/v1\nkind: Sample\nmetadata: {name: sample}\n"
WORDS = "y n yes no on off true false null ~ = << .inf .nan 2024-01-02 2024-01-02T03:04:05Z 12:30"
PIECES = [
    *[
        "0",
        "0",
        "1",
        "1",
        "7",
        "8",
        "9",
        "00",
        "12",
        "_",
        ".",
        ".",
        "-",
        "+",
        "e",
        "E",
        "e-",
        "e+",
        "0x",
        "0X",
        "0o",
        "0O",
        "0b",
        "0B",
        "f",
        "A",
        ":",
        "1234e56",
    ],
    *map(str, (2**31, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1, 2**64)),
]
STRUCTURES = [
    "{a: 1, a: 2}",
    "[&x {a: 1}, {a: 2, <<: *x}, {<<: *x, a: 2}, {<<: [{a: 3}, *x]}, {'<<': 1}]",
    "[!!str 1, !!int '1', !!float 1, !!bool 'yes', !!null '', !!binary aGk=, !other 1]",
    "|+\n    a\n\n",
    ">-\n    a\n    b\n\n    c",
    '"\\x41\\u00e9\\t\\\n    b"',
]


def scalars(count):
    chance = random.Random(6)
    words = [
        form for w in WORDS.split() for form in (w, w.upper(), w.title(), w.title().swapcase())
    ]
    made = ("".join(chance.choices(PIECES, k=chance.randint(1, 5))) for _ in range(count))
    return [text for text in dict.fromkeys([*words, *made]) if text != "-" and text[-1] != ":"]


def readable(text):
    try:
        yaml.load(text)
    except yaml.YamlError:
        return False
    return True


@pytest.fixture
async def kubectl(tmp_path):
    program = await Toolbox().path("kubectl")

    def read(text):
        done = subprocess.run(
            [program, "label", "--local", "-f", "-", "-o", "json", "a=b"],
            input=HEAD + text,
            env={"HOME": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        return done.stderr if done.returncode else json.loads(done.stdout)["spec"]

    return read


def exact(value):
    """Tells true from 1. Beyond 63 bits, kubectl itself holds a number as a float."""
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if type(value) in (int, float) and abs(value) >= 2**63 - 1024:
        return float(value)
    return json.dumps(value, sort_keys=True)


@pytest.mark.parametrize("form", ["%s", "\n    %s: v"], ids=["value", "key"])
def test_a_scalar_means_what_it_means_to_kubectl(kubectl, form):
    texts = [form % text for text in scalars(6000)] + STRUCTURES
    texts = [text for text in texts if readable(f"- {text}")]
    assert len(texts) > 4000
    text = "spec:\n" + "".join(f"  - {text}\n" for text in texts)
    ours, theirs = yaml.load(text)["spec"], kubectl(text)
    assert isinstance(theirs, list), theirs
    triples = zip(texts, map(exact, ours), map(exact, theirs), strict=True)
    assert [each for each in triples if each[1] != each[2]] == []


@pytest.mark.parametrize("text", [".inf", "{~: 1}", "{[a]: 1}", "*a", "{<<: 1}", "!!int x"])
def test_what_is_refused_here_is_refused_by_kubectl(kubectl, text):
    assert not readable(f"spec: {text}")
    assert "error" in kubectl(f"spec: {text}")


def test_kubectl_reads_back_the_strings_that_are_written(kubectl):
    strings = [*scalars(3000), "", " a", "a: b", "a #b", "a\n b\n", "é\u2028", "- a", "a\r\n"]
    assert kubectl(yaml.dump({"spec": strings})) == strings
