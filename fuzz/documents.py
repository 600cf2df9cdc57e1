"""YAML, manifests, and the two kinds of reference that are filled into them."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from sealane.base.errors import TerminalError
from sealane.fleet.releases.templating import CompiledTemplate, Variables
from sealane.kinds.manifests.render.source_files import BuildError
from sealane.kinds.manifests.render.substitution import substitute
from sealane.kube import yaml
from sealane.kube.documents import Document, read_values, scan_documents

# Read again, or parsed, this value would change.
_HOSTILE = '\0"}\n- ${A} ${cluster.name}: ['


def yaml_scalars(data: bytes) -> None:
    """Any string survives a dump, as a key and as a value. Unquoted, it means one stable thing."""
    text = data.decode(errors="ignore")
    value = {text: [text], "key": text}
    assert yaml.load(yaml.dump(value)) == value
    for written in (f"key: {text}", f"{text}: value"):
        yaml_documents(written.encode())


def yaml_documents(data: bytes) -> None:
    """What loads is JSON that shares no part, and survives a dump. An error has a place."""
    try:
        values = yaml.load_all(data)
    except yaml.YamlError as error:
        assert error.line >= 1 and error.column >= 1
        return
    parts = [id(part) for part in _containers(values)]
    assert len(parts) == len(set(parts))
    assert json.loads(_json(values)) == values
    assert _json(yaml.load_all(yaml.dump_all(values))) == _json(values)


def manifests(data: bytes) -> None:
    """Nothing is raised. Objects have a type and a name, and are the same as JSON and in UTF-16."""
    documents, problems = scan_documents(data, "file")
    assert all(problem.startswith("file:") for problem in problems)
    bodies = [document.body for document in documents]
    for document, body in zip(documents, bodies, strict=True):
        identity = (body["apiVersion"], body["kind"], body["metadata"]["name"])
        assert all(part and isinstance(part, str) for part in identity)
        assert document.line_of(("metadata", "name")) >= 1
        assert read_values(_json(body).encode(), "file") == [body]
    if documents:
        text = yaml.decode(data)
        again, _ = scan_documents(text.encode("utf-16"), "file")
        assert [document.body for document in again] == bodies


def substitution(data: bytes) -> None:
    """A value goes in as it is and is never read again, and escaped text comes out unchanged."""
    text = data.decode(errors="ignore").replace("\0", "")
    assert _substituted(text.replace("${", "$${"), "") == text
    with contextlib.suppress(BuildError):
        marked = _substituted(text, "\0")
        assert _substituted(text, _HOSTILE) == marked.replace("\0", _HOSTILE)


def templating(data: bytes) -> None:
    """As for `substitution`. And the values that `narrow` drops make no difference."""
    text = data.decode(errors="ignore").replace("\0", "")
    escaped = CompiledTemplate(text.replace("${cluster.", "$${cluster."), "field")
    assert escaped.is_constant and escaped.fill(_variables("")) == text
    with contextlib.suppress(TerminalError):
        stencil = CompiledTemplate({"key": f"<{text}>"}, "field")
        marked = stencil.fill(_variables("\0"))["key"]
        whole = _variables(_HOSTILE)
        narrowed = Variables(whole.name, whole.labels, stencil.narrow(whole.values))
        try:
            results = [stencil.fill(whole), stencil.fill(narrowed)]
        except TerminalError as error:
            raise AssertionError("only some values can be filled in") from error
        assert results == [{"key": marked.replace("\0", _HOSTILE)}] * 2


def _substituted(text: str, value: str) -> str:
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    document = Document(body | {"data": {text: text}}, "file", 1)
    (result,), _ = substitute([document], {"A": value, "EMPTY": ""})
    ((key, filled),) = result.body.pop("data").items()
    assert key == filled and result.body == body
    return str(filled)


def _variables(value: str) -> Variables:
    values = {"a": {"b": value, "c": {"d": 1}}, "a.c": {"e": True}, "list": [value]}
    return Variables(value, {"x/y": value}, values)


def _json(value: Any) -> str:
    """Unlike `==`, it tells 1 from true."""
    return json.dumps(value, allow_nan=False)


def _containers(value: Any) -> Iterator[Any]:
    ahead = [value]
    while ahead:
        if isinstance(part := ahead.pop(), dict | list):
            yield part
            ahead += part.values() if isinstance(part, dict) else part
