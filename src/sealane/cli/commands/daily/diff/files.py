"""What a working copy says of the hub's objects. Most of its YAML is something else."""

import re
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.key import Key
from sealane.cli.manifests import (
    check_object,
    describe,
    manifest_files,
    read_file,
    read_manifests,
    refusal,
    repeats,
)
from sealane.cli.offline import written_data
from sealane.kube.documents import Document, scan_documents
from sealane.kube.resources import group_of
from sealane.registry import KINDS
from sealane.runtime.secret_cache import Data

_OURS = {kind.kind: kind for kind in KINDS}
_GROUPS = {kind.group for kind in KINDS}
_NAMES_OURS = re.compile(
    rb"""apiVersion["']?\s*:\s*["']?(%b)/""" % "|".join(map(re.escape, _GROUPS)).encode()
)


@dataclass(repr=False)
class LocalObjects:
    objects: dict[Key, Json] = field(default_factory=dict)
    """Those of our kinds."""
    values: dict[Key, Data] = field(default_factory=dict)


def read_given(
    directory: Path, files: Sequence[str], namespace: str, ignored: Collection[Path]
) -> LocalObjects:
    documents = read_manifests(files) if files else _search(directory, ignored)
    keyed = [(_key(document.body, namespace), document.body) for document in documents]
    times, given = Counter(key for key, _ in keyed), LocalObjects()
    for key, body in keyed:
        if _is_ours(body):
            model = _OURS[key.kind].model.model_validate(body | {"status": None})
            given.objects[key] = model.model_dump(by_alias=True, exclude_unset=True)
        elif times[key] == 1 and (data := _data(body)) is not None:
            given.values[key] = data
    return given


def as_if_applied(key: Key, body: Json, live: Json | None) -> Json:
    """With the live object's identity and status, which say what it owns."""
    fresh: Json = {"uid": str(uuid.uuid4()), "generation": 0, "resourceVersion": "0"}
    metadata: Json = (live["metadata"] if live else fresh) | {"namespace": key.namespace}
    metadata["name"] = key.name
    for part in ("labels", "annotations"):
        metadata[part] = (metadata.get(part) or {}) | (body["metadata"].get(part) or {})
    if not live or live.get("spec") != body.get("spec"):
        metadata["generation"] += 1
    return body | {"metadata": metadata, "status": (live or {}).get("status") or {}}


def _search(directory: Path, ignored: Collection[Path]) -> list[Document]:
    """A file that does not parse is a problem only if it names one of our groups."""
    documents, problems = list[Document](), list[str]()
    for file in manifest_files([str(directory)], None, problems):
        path = Path(file).parent.resolve() / Path(file).name
        if not path.is_file() or any(
            p in ignored or _is_templates(p) for p in (path, *path.parents)
        ):
            continue
        found, faults = scan_documents(text := read_file(file), file)
        documents += found
        problems += faults if _NAMES_OURS.search(text) else []
    ours = [each for each in documents if group_of(each.body["apiVersion"]) in _GROUPS]
    problems += [line for each in ours for line in describe(each, list(check_object(each.body)))]
    if problems := problems + repeats(ours):
        raise refusal(problems, "correct them, or name the manifests with -f")
    return documents


def _is_templates(path: Path) -> bool:
    return path.name == "templates" and (path.parent / "Chart.yaml").is_file()


def _is_ours(body: Json) -> bool:
    return body["kind"] in _OURS and group_of(body["apiVersion"]) == _OURS[body["kind"]].group


def _key(body: Json, namespace: str) -> Key:
    return Key(
        body["kind"], body["metadata"].get("namespace") or namespace, body["metadata"]["name"]
    )


def _data(body: Json) -> Data | None:
    """None leaves the live one in force, as for a Secret that sops encrypted."""
    if body["apiVersion"] != "v1" or body["kind"] not in ("ConfigMap", "Secret"):
        return None
    try:
        return written_data(body)
    except TerminalError:
        return None
