"""Reads the files that a render needs, within its limits."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sealane.base.aio import in_thread
from sealane.kube import yaml
from sealane.kube.documents import DocumentError
from sealane.sources.errors import SourceUnavailable
from sealane.sources.snapshot import FEW_FILES, Snapshot

MAX_FILES = 20_000
MAX_BYTES = 64 * 2**20
CIPHERTEXT = re.compile(r"ENC\[AES256_GCM,data:[^,\s]*,iv:[^,\s]+,tag:[^,\s]+,type:\w+\]")
_FEW_BYTES = 256 * 1024


class BuildError(DocumentError):
    default_reason = "BuildFailed"

    def __init__(self, *problems: str) -> None:
        super().__init__(list(problems))


def check_count(files: int) -> None:
    if files > MAX_FILES:
        raise BuildError(f"the set reads more than the limit of {MAX_FILES:,} files; split it")


async def read_files(snapshot: Snapshot, paths: Collection[str]) -> dict[str, bytes]:
    """Read regular files, whose symlinks are already resolved. Check the limits first."""
    check_count(len(paths))
    if not paths:
        return {}
    async with snapshot.open(*paths) as root:
        if len(paths) <= FEW_FILES and snapshot.size_of(paths) <= _FEW_BYTES:
            return _read(root, paths)
        return await in_thread(_read, root, paths)


def text_of(data: bytes, file: str) -> str:
    """Decode a file, and normalize its line endings."""
    try:
        return yaml.decode(data).replace("\r\n", "\n").replace("\r", "\n")
    except yaml.YamlError as error:
        raise BuildError(f"{file}:{error.line}:{error.column}: {error.problem}") from None


def holds_ciphertext(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_ciphertext, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and CIPHERTEXT.fullmatch(value) is not None


def _read(root: Path, paths: Collection[str]) -> dict[str, bytes]:
    try:
        sizes = {path: (root / path).stat().st_size for path in paths}
        if sum(sizes.values()) > MAX_BYTES:
            raise BuildError(
                f"{max(sizes, key=sizes.__getitem__)}: the set's files, of which this is the "
                f"largest, exceed the limit of {MAX_BYTES >> 20} MiB; split the set"
            )
        return {path: (root / path).read_bytes() for path in paths}
    except OSError as error:
        message = f"cannot read {error.filename}: {error.strerror}"
        raise SourceUnavailable(message) from None
