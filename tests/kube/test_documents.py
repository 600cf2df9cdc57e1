import json

import pytest

from sealane.kube.documents import DocumentError, read_documents, scan_documents


def config_map(name):
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    return body | {"data": {"text": "é😀\n"}}


def manifest(name):
    return (
        f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  text: |\n    é😀\n"
    )


def listed(*items, kind="List"):
    return {"apiVersion": "v1", "kind": kind, "items": list(items)}


A, B = config_map("a"), config_map("b")
BOTH = f"{manifest('a')}---\n{manifest('b')}"
UNTYPED = [{"metadata": body["metadata"], "data": body["data"]} for body in (A, B)]
FORMS = {
    "plain": BOTH.encode(),
    "byte order mark": BOTH.encode("utf-8-sig"),
    "joined files with marks": f"\ufeff{manifest('a')}---\n\ufeff{manifest('b')}".encode(),
    "CRLF": BOTH.replace("\n", "\r\n").encode(),
    "UTF-16 LE": f"\ufeff{BOTH}".encode("utf-16-le"),
    "UTF-16 BE": f"\ufeff{BOTH}".encode("utf-16-be"),
    "empty documents": f"---\n# none\n---\n{BOTH}...\n---\n".encode(),
    "JSON with tabs and escapes": json.dumps(listed(A, B), indent="\t").encode(),
    "JSON in UTF-16": json.dumps(listed(A, B)).encode("utf-16"),
    "JSON stream": f"{json.dumps(A)}{json.dumps(B)}\n".encode(),
    "JSON as YAML": "\n---\n".join(json.dumps(x, ensure_ascii=False) for x in (A, B)).encode(),
    "nested Lists": json.dumps(listed(listed(A), listed(), None, B)).encode(),
    "typed List": json.dumps(listed(*UNTYPED, kind="ConfigMapList")).encode(),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_objects(data):
    assert [document.body for document in read_documents(data, "f")] == [A, B]


@pytest.mark.parametrize("data", [b"", b"# only this\n", b"kind: List\nitems:\n"])
def test_a_file_may_hold_nothing(data):
    assert read_documents(data, "f") == []


def test_a_kind_that_only_ends_in_list_is_an_object():
    body = {"apiVersion": "example.com/v1", "kind": "AllowList", "metadata": {"name": "a"}}
    assert read_documents(json.dumps(body).encode(), "f")[0].body == body


NESTED = b"""\
# A comment
---
kind: List
items:
  - apiVersion: v1
    kind: Thing
    metadata: &shared {name: a}
    spec:
      steps:
        - one
        - name: two
          8080: open
      copy: *shared
"""


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ((), 5),
        (("kind",), 6),
        (("spec", "steps", 1, "8080"), 12),
        (("spec", "steps", 1, "missing"), 11),
        (("spec", "steps", 0, "deeper"), 10),
        (("spec", "steps", 7), 9),
        (("spec", "copy", "name"), 13),
    ],
)
def test_a_field_is_found_at_the_nearest_line(path, line):
    [document] = read_documents(NESTED, "f")
    assert document.line_of(path) == line


def test_lines_are_found_in_a_json_stream():
    text = "\n".join(json.dumps(body, indent="\t") for body in (A, B))
    second = read_documents(text.encode(), "f")[1]
    assert (second.line, second.line_of(["data", "text"])) == (11, 18)


HEAD = "apiVersion: v1\nkind: A\n"
FAULTS = [
    ("kind: A\nmetadata: {name: a}", "f:1: apiVersion: is required"),
    ("apiVersion: v1\nkind: [A]\nmetadata: {name: a}", "f:2: kind: must be a string"),
    (HEAD, "f:1: metadata.name: is required"),
    (f"{HEAD}metadata: a", "f:3: metadata: must be a mapping"),
    (f"{HEAD}metadata:\n  name: 12", "f:4: metadata.name: must be a string: put it in quotes"),
    (f"{HEAD}metadata:\n  name: a\n  namespace: no", "f:5: metadata.namespace: must be a string"),
    (f"{HEAD}metadata:\n  Name: a", "f:4: metadata.name: is required, but is spelt 'Name'"),
    ("---\n- a", "f:2: expected an object"),
    ("kind: List\nitems: 3", "f:2: items: must be a list"),
    ("kind: List\nitems:\n- hunter2", "f:3: expected an object"),
    ("a: 1\nb: c: hunter2", "f:2:5: mapping values are not allowed"),
    ('{"a": "hunter2"\n"b": 1}', "f:2:1: not valid JSON"),
    ('\n{"a": NaN}', "f:2:1: a number in this object is not finite"),
    ('{"a": 1' + "0" * 5000 + "}", "f:1:1: a number in this object is not finite"),
    ('{"a": "\\ud83d"}', "f:1:1: a string in this object holds half"),
    ('{"a":' * 300 + "1" + "}" * 300, "f:1:1: nested deeper"),
    ('{"a":' * 100_000, "f:1:1: nested deeper"),
]


@pytest.mark.parametrize(("text", "problem"), FAULTS, ids=lambda text: text[:30])
def test_errors_name_the_file_line_and_field(text, problem):
    with pytest.raises(DocumentError) as caught:
        read_documents(text.encode(), "f")
    assert caught.value.message.startswith(problem)
    assert "hunter2" not in caught.value.message


def test_one_invalid_document_hides_no_other():
    documents, problems = scan_documents(f"{HEAD}---\n{manifest('a')}---\n3".encode(), "f")
    assert [document.body for document in documents] == [A]
    assert [problem.split(": ")[0] for problem in problems] == ["f:1", "f:12"]


def test_whole_json_numbers_are_integers():
    text = json.dumps(A | {"data": [3.0, 2.5, 2**53 + 1]})
    assert repr(read_documents(text.encode(), "f")[0].body["data"]) == f"[3, 2.5, {2**53 + 1}]"
