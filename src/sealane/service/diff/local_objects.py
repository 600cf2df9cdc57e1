"""Finds the hub's objects among a working copy's YAML files, most of which are something else."""

import re
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.key import Key
from sealane.kube.documents import Document, scan_documents
from sealane.kube.manifest_files import describe, manifest_files, read_file
from sealane.kube.resources import group_of
from sealane.reconciler.offline import data_in_file
from sealane.registry import KINDS
from sealane.runtime.secret_cache import Data
from sealane.service.manifests import check_object, duplicates, invalid_manifests, read_manifests

_KINDS = {kind.kind: kind for kind in KINDS}
_GROUPS = {kind.group for kind in KINDS}
_MENTIONS_OUR_GROUP = re.compile(
    rb"""apiVersion["']?\s*:\s*["']?(%b)/""" % "|".join(map(re.escape, _GROUPS)).encode()
)


@dataclass(repr=False)
class LocalObjects:
    objects: dict[Key, Json] = field(default_factory=dict)
    """The objects of Sealane's kinds."""
    values: dict[Key, Data] = field(default_factory=dict)
    """The data of ConfigMaps and Secrets."""


def read_local_objects(
    directory: Path, files: Sequence[str], namespace: str, ignored: Collection[Path]
) -> LocalObjects:
    documents = read_manifests(files) if files else _search(directory, ignored)
    keyed = [(_key(document.body, namespace), document.body) for document in documents]
    counts, local = Counter(key for key, _ in keyed), LocalObjects()
    for key, body in keyed:
        if _is_ours(body):
            model = _KINDS[key.kind].model.model_validate(body | {"status": None})
            local.objects[key] = model.model_dump(by_alias=True, exclude_unset=True)
        elif counts[key] == 1 and (data := _data(body)) is not None:
            local.values[key] = data
    return local


def as_if_applied(key: Key, body: Json, live: Json | None) -> Json:
    """Give a manifest the live object's UID and status, which determine what it owns."""
    new: Json = {"uid": str(uuid.uuid4()), "generation": 0, "resourceVersion": "0"}
    metadata: Json = (live["metadata"] if live else new) | {"namespace": key.namespace}
    metadata["name"] = key.name
    for part in ("labels", "annotations"):
        metadata[part] = (metadata.get(part) or {}) | (body["metadata"].get(part) or {})
    if not live or live.get("spec") != body.get("spec"):
        metadata["generation"] += 1
    return body | {"metadata": metadata, "status": (live or {}).get("status") or {}}


def _search(directory: Path, ignored: Collection[Path]) -> list[Document]:
    """Read every manifest. An unparsable file is an error only if it mentions our API groups."""
    documents, problems = list[Document](), list[str]()
    for file in manifest_files([str(directory)], None, problems):
        path = Path(file).parent.resolve() / Path(file).name
        if not path.is_file() or any(
            p in ignored or _is_chart_templates(p) for p in (path, *path.parents)
        ):
            continue
        found, errors = scan_documents(text := read_file(file), file)
        documents += found
        problems += errors if _MENTIONS_OUR_GROUP.search(text) else []
    ours = [each for each in documents if group_of(each.body["apiVersion"]) in _GROUPS]
    problems += [line for each in ours for line in describe(each, check_object(each.body))]
    if problems := problems + duplicates(ours):
        raise invalid_manifests(problems, "correct them, or name the manifests with -f")
    return documents


def _is_chart_templates(path: Path) -> bool:
    return path.name == "templates" and (path.parent / "Chart.yaml").is_file()


def _is_ours(body: Json) -> bool:
    return body["kind"] in _KINDS and group_of(body["apiVersion"]) == _KINDS[body["kind"]].group


def _key(body: Json, namespace: str) -> Key:
    return Key(
        body["kind"], body["metadata"].get("namespace") or namespace, body["metadata"]["name"]
    )


def _data(body: Json) -> Data | None:
    """Return a ConfigMap's or Secret's data. None means that the live data is used instead."""
    if body["apiVersion"] != "v1" or body["kind"] not in ("ConfigMap", "Secret"):
        return None
    try:
        return data_in_file(body)
    except TerminalError:  # For example, sops encrypted it.
        return None
