"""Flux artifacts and chart archives."""

import asyncio
import contextlib
import gzip
import io
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from sealane.base.errors import TerminalError
from sealane.kinds.helm.charts.chart import NotAChart, identify_archive
from sealane.kinds.helm.charts.schemas import has_external_refs
from sealane.sources.cache import DiskCache
from sealane.sources.flux.archive import ArtifactLimits, extract, scan
from sealane.sources.snapshot import Snapshot

_LIMITS = ArtifactLimits(unpacked=2**18, entries=50)
_TYPES = {"l": tarfile.SYMTYPE, "h": tarfile.LNKTYPE, "d": tarfile.DIRTYPE, "c": tarfile.CHRTYPE}


def artifact_bytes(data: bytes) -> None:
    """An artifact is refused, or unpacks to the very files and sizes that the scan counted."""
    with _archive(data) as archive:
        try:
            contents = scan(archive, _LIMITS)
        except TerminalError:
            return
        index, folder = contents.index, archive.parent / "a" / "b"
        sizes = {path: size for path, size in index.sizes.items() if path not in index.links}
        extract(archive, _LIMITS, contents, list(sizes), folder)
        written = {p: p.stat().st_size for p in archive.parent.rglob("*") if p.is_file()}
        del written[archive]
        assert written == {folder / path: size for path, size in sizes.items()}
        assert sum(sizes.values()) <= _LIMITS.unpacked


def artifact_paths(data: bytes) -> None:
    """Each line is an entry: `TYPE NAME TARGET`. No file lands, and no link leads, outside."""
    entries = []
    for line in data.decode(errors="surrogateescape").split("\n")[: _LIMITS.entries]:
        kind, name, target = [*line.split(" "), "", ""][:3]
        entries.append(entry := tarfile.TarInfo(name))
        entry.type, entry.linkname = _TYPES.get(kind, tarfile.REGTYPE), target
    tar = tar_of(*((entry, b"") for entry in entries))
    with _archive(tar) as archive, contextlib.suppress(TerminalError):
        asyncio.run(_open(archive))


async def _open(archive: Path) -> None:
    contents = scan(archive, _LIMITS)

    async def unpack(paths: Sequence[str], destination: Path) -> None:
        extract(archive, _LIMITS, contents, paths, destination)

    snapshot = Snapshot(contents.id, contents.index, DiskCache(archive.parent / "cache"), unpack)
    async with snapshot.open() as root:
        assert {path.name for path in archive.parent.iterdir()} == {archive.name, "cache"}
        for path in root.rglob("*"):
            assert path.is_symlink() or path.is_dir() or path.is_file()
            assert not path.exists() or path.resolve().is_relative_to(root.resolve())
        for name in contents.files.keys() - contents.index.links.keys():
            assert (root / name).is_file() and not (root / name).is_symlink()


def chart_archives(data: bytes) -> None:
    """A chart is refused, or has a name and a version that are safe in a path and in a message."""
    with _archive(data) as archive:
        assert isinstance(has_external_refs(archive), bool)
        with contextlib.suppress(NotAChart):
            for part in identify_archive(archive):
                assert part and part.isprintable() and "/" not in part


def tar_of(*entries: tuple[tarfile.TarInfo, bytes], format: int = tarfile.PAX_FORMAT) -> bytes:
    """Without the usual padding, in which most mutations would be lost."""
    buffer = io.BytesIO()
    for entry, content in entries:
        entry.size = entry.size or len(content)
        buffer.write(entry.tobuf(format) + content + bytes(-len(content) % 512))
    return buffer.getvalue()


@contextlib.contextmanager
def _archive(data: bytes) -> Iterator[Path]:
    """Input that is not gzip is a tar, with its checksums fixed so that mutations get through."""
    if not data.startswith(b"\x1f\x8b"):
        blocks = [data[start : start + 512] for start in range(0, len(data), 512)]
        data = gzip.compress(b"".join(map(_corrected, blocks)) + bytes(1024), 1)
    with tempfile.TemporaryDirectory(prefix="fuzz-") as scratch:
        (archive := Path(scratch, "archive.tgz")).write_bytes(data)
        yield archive


def _corrected(block: bytes) -> bytes:
    if block[257:262] != b"ustar":
        return block
    total = sum(block[:148]) + sum(b" " * 8) + sum(block[156:])
    return block[:148] + b"%06o\0 " % total + block[156:]
