"""Parses a source's `status.artifact`. Any controller may write it, so every field is checked."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from blake3 import blake3

from sealane.api.model import Json
from sealane.base.errors import SealaneError, Waiting
from sealane.base.key import Key
from sealane.sources.errors import SourceUnavailable

HASHES: dict[str, Callable[[], Any]] = {
    "sha256": hashlib.sha256,
    "sha384": hashlib.sha384,
    "sha512": hashlib.sha512,
    "sha1": hashlib.sha1,
    "blake3": blake3,
}


@dataclass(frozen=True)
class ArtifactRef:
    url: str
    revision: str
    digest: str
    """`algorithm:hex`, of the compressed file."""
    size: int = 0

    @property
    def algorithm(self) -> str:
        return self.digest.partition(":")[0]


def revision_of(source: Json) -> str:
    return _text(_artifact(source), "revision")


def artifact_of(key: Key, source: Json, *, require_ready: bool) -> ArtifactRef:
    artifact, ready = _artifact(source), _ready(source)
    if not artifact:
        raise _not_ready(f"{key} has no artifact yet", ready)
    if require_ready and ready and ready.get("status") != "True":
        raise _not_ready(f"{key} is not ready", ready)
    fields = {
        "url": _text(artifact, "url"),
        "revision": revision_of(source),
        "digest": _text(artifact, "digest") or _text(artifact, "checksum"),
    }
    if missing := [name for name, value in fields.items() if not value]:
        raise SourceUnavailable(
            f"{key}: status.artifact lacks {', '.join(missing)}; see its controller"
        )
    size = artifact["size"] if isinstance(artifact.get("size"), int) else 0
    digest = _digest(key, fields["digest"])
    return ArtifactRef(fields["url"], fields["revision"], digest, size)


def _digest(key: Key, given: str) -> str:
    algorithm, _, value = given.lower().rpartition(":")
    # The old `checksum` is bare, and was SHA-1 in Flux's earliest releases.
    algorithm = algorithm or ("sha1" if len(value) == 40 else "sha256")
    if algorithm not in HASHES or not re.fullmatch("[0-9a-f]{40,128}", value):
        raise SourceUnavailable(
            f"{key}: status.artifact.digest {given[:150]!r} cannot be verified;"
            f" it must be <algorithm>:<hex>, with one of {', '.join(HASHES)}"
        )
    return f"{algorithm}:{value}"


def _not_ready(what: str, ready: Json) -> SealaneError:
    detail = ": ".join(filter(None, (_text(ready, "reason"), _text(ready, "message"))))
    message = f"{what}: {detail or 'its controller has not said why; check that it runs'}"
    return SourceUnavailable(message) if ready.get("status") == "False" else Waiting(message)


def _artifact(source: Json) -> Json:
    return _mapping(_mapping(source.get("status")).get("artifact"))


def _ready(source: Json) -> Json:
    conditions = _mapping(source.get("status")).get("conditions")
    listed = map(_mapping, conditions if isinstance(conditions, list) else [])
    return next((each for each in listed if each.get("type") == "Ready"), {})


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _text(fields: Json, name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""
