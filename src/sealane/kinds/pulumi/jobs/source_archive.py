"""Packs a source into a compressed tar, split across Secrets, so a pod needs no git credentials."""

import gzip
import io
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.sources.cache import DiskCache
from sealane.sources.snapshot import Snapshot, write_file
from sealane.sources.snapshot_index import FileIndex

PIECE_BYTES = 1000 * 1024
MAX_PIECES = 32


class _LimitedBuffer(io.BytesIO):
    def write(self, data: object) -> int:
        if self.tell() > MAX_PIECES * PIECE_BYTES:
            raise TerminalError(
                f"the source is larger than {MAX_PIECES * PIECE_BYTES // 1024} KiB when "
                "compressed, the most that a Job can be given; move large files out of it"
            )
        return super().write(data)  # type: ignore[arg-type]


async def pack_source(snapshot: Snapshot) -> list[bytes]:
    async with snapshot.open() as root:
        data = await in_thread(_archive, snapshot.files, root)
    return [data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES)]


def _archive(files: Mapping[str, str], root: Path) -> bytes:
    buffer = _LimitedBuffer()
    with (
        gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6) as packed,
        tarfile.open(fileobj=packed, mode="w|") as tar,
    ):
        for path, id in files.items():
            file, entry = root / path, tarfile.TarInfo(path)
            entry.pax_headers = {"comment": id}
            if file.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, str(file.readlink())
                tar.addfile(entry)
            elif file.exists():  # The snapshot omits symlinks that loop.
                found = file.stat()
                entry.size, entry.mode = found.st_size, found.st_mode & 0o777
                with file.open("rb") as content:
                    tar.addfile(entry, content)
    return buffer.getvalue()


def unpack_source(data: bytes, cache: DiskCache) -> Snapshot:
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        entries = tar.getmembers()
    index = FileIndex(
        {each.name: each.pax_headers["comment"] for each in entries},
        {each.name: each.size for each in entries},
        {each.name: each.linkname for each in entries if each.issym()},
    )

    def write(paths: set[str], destination: Path) -> None:
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            for each in tar:
                if each.name in paths and (content := tar.extractfile(each)):
                    executable = bool(each.mode & 0o100)
                    write_file(destination / each.name, content.read(), executable=executable)

    async def unpack(paths: Sequence[str], destination: Path) -> None:
        await in_thread(write, set(paths), destination)

    return Snapshot("job-source", index, cache, unpack)
