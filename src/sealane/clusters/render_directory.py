"""Render mode: writes objects as files, in the layout of `renderYamlToDirectory`. It blocks."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.files import private_dir, write_private
from sealane.clusters.inventory import ObjectId, id_of
from sealane.clusters.ownership import Owner, OwnershipConflict, owner_of
from sealane.kube import yaml

_FOLDERS = _CRDS, _OTHERS = ("0-crd", "1-manifest")
_LONGEST_STEM = 200
_lock = threading.Lock()  # Several sets may share one directory.


def write(directory: str, objects: Iterable[Json], owner: Owner, always: bool) -> int:
    """Write the objects, and return how many files changed. Never overwrite another's file."""
    with _lock:
        for folder in _FOLDERS:
            private_dir(Path(directory, folder))
        existing, written = {id: (path, holder) for id, path, holder, _ in _files(directory)}, 0
        for obj in objects:
            id, text = id_of(obj), yaml.dump(_sorted(obj))
            old, holder = existing.get(id, (None, owner))
            if holder != owner:
                hint = "remove it, or write elsewhere"
                raise OwnershipConflict(f"{id}: {old} belongs to {holder or 'nobody'}; {hint}")
            path = _path(directory, obj, old)
            if always or path != old or path.read_bytes() != text.encode():
                write_private(path, text)
                written += 1
            if old and old != path:
                old.unlink()
        return written


def read(directory: str) -> dict[ObjectId, Json]:
    with _lock:
        return {id: obj for id, _, _, obj in _files(directory)}


def remove(directory: str, owner: Owner, unwanted: Callable[[ObjectId], bool]) -> int:
    """Remove the owner's files of unwanted objects, and return how many there were."""
    with _lock:
        paths = [
            path for id, path, holder, _ in _files(directory) if holder == owner and unwanted(id)
        ]
        for path in paths:
            path.unlink()
        return len(paths)


def _path(directory: str, obj: Json, own: Path | None) -> Path:
    """Return the object's file. A name that is unsafe, too long or taken gets a hash suffix."""
    id = id_of(obj)
    version = re.sub("[/:]", "_", obj["apiVersion"])
    plain = f"{version}-{id.kind.lower()}-{id.namespace or 'default'}-{id.name}"
    stem = re.sub(r"[^-.\w]", "_", plain, flags=re.ASCII)[:_LONGEST_STEM]
    folder = Path(directory, _CRDS if id.kind == "CustomResourceDefinition" else _OTHERS)
    usual = folder / f"{stem}.yaml"
    unique = folder / f"{stem}-{hashlib.sha256('/'.join(id).encode()).hexdigest()[:8]}.yaml"
    if own in (usual, unique):
        return own
    return unique if stem != plain or usual.exists() else usual


def _files(directory: str) -> Iterator[tuple[ObjectId, Path, Owner | None, Json]]:
    for path in (file for folder in _FOLDERS for file in Path(directory, folder).glob("*.yaml")):
        try:
            obj = yaml.load(path.read_bytes())
            yield id_of(obj), path, owner_of(obj), obj
        except (SealaneError, KeyError, TypeError, AttributeError):
            continue


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value
