"""Streams a tar.gz within size limits. Only the content of regular files is written to disk."""

import contextlib
import gzip
import hashlib
import posixpath
import re
import shutil
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple, cast

from sealane.base.errors import TerminalError
from sealane.sources.snapshot import MAX_OPEN_BYTES, write_file
from sealane.sources.snapshot_index import MAX_PATH_LENGTH, FileIndex

_SIZE_VARIABLE = "FLUX_MAX_UNTAR_SIZE_BYTES"
_CHUNK = 256 * 1024
_LARGEST_HEADER = 1024**2
_AVERAGE_HEADER = 2048
_MAX_NAME_BYTES = 64 * 1024**2
_PAX = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_PAX_RECORD = re.compile(rb"([0-9]{1,7}) ([^=]+)=")
_LONG_NUMBER = re.compile(rb"[0-9]{32,}")
_SPARSE = "a file is sparse"


@dataclass(frozen=True)
class ArtifactLimits:
    compressed: int = 100 * 1024**2
    unpacked: int = 500 * 1024**2
    entries: int = 100_000

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> "ArtifactLimits":
        if not (text := env.get(_SIZE_VARIABLE, "").strip()):
            return cls()
        try:
            size = int(text)
        except ValueError:
            raise TerminalError(
                f"{_SIZE_VARIABLE}: {text[:40]!r} is not a number of bytes"
            ) from None
        # In Flux, zero or less means no limit. Here it means the limit for any source.
        size = size if size > 0 else MAX_OPEN_BYTES
        return cls(compressed=max(cls.compressed, size), unpacked=size)


def too_large(what: str, limit: int) -> TerminalError:
    return TerminalError(
        f"the artifact {what} more than {limit} bytes; leave large files out with the source's"
        f" spec.ignore, or raise {_SIZE_VARIABLE} in the operator's environment"
    )


class _File(NamedTuple):
    id: str
    size: int
    position: int
    """The index of the archive entry that has the content."""
    executable: bool = False
    link: str | None = None


@dataclass(frozen=True)
class ArchiveIndex:
    id: str
    """A hash of names, content and executable bits, but not of times, owners or order."""
    index: FileIndex
    files: dict[str, _File]


def scan(archive: Path, limits: ArtifactLimits) -> ArchiveIndex:
    """Indexes an archive. The last entry of a name wins. Devices and `.git` are left out."""
    files: dict[str, _File] = {}
    size = 0
    with _open_archive(archive, limits) as entries:
        for position, entry, tar in entries:
            path = _path(entry.name)
            if entry.isdir() or not path or ".git" in path.lower().split("/"):
                continue
            if file := _file(position, entry, tar, files):
                files[path] = file
                size += file.size
            else:
                files.pop(path, None)
            if size > limits.unpacked:  # Hard links add size without growing the archive.
                raise too_large("unpacks to", limits.unpacked)
    index = FileIndex(
        {path: file.id for path, file in files.items()},
        {path: file.size for path, file in files.items()},
        {path: file.link for path, file in files.items() if file.link is not None},
    )
    listing = ascii([(path, files[path].id) for path in index.paths])
    return ArchiveIndex(hashlib.sha256(listing.encode()).hexdigest(), index, files)


def extract(
    archive: Path,
    limits: ArtifactLimits,
    contents: ArchiveIndex,
    paths: Sequence[str],
    destination: Path,
) -> None:
    wanted = defaultdict[int, list[str]](list)
    for path in paths:
        wanted[contents.files[path].position].append(path)
    with _open_archive(archive, limits) as entries:
        for position, entry, tar in entries:
            for number, path in enumerate(names := wanted.pop(position, [])):
                target = destination / path
                write_file(target, b"", executable=contents.files[path].executable)
                source = (destination / names[0]).open("rb") if number else _content(entry, tar)
                with source, target.open("ab") as file:
                    shutil.copyfileobj(source, file, _CHUNK)
            if not wanted:
                return


def _file(
    position: int, entry: tarfile.TarInfo, tar: tarfile.TarFile, earlier: dict[str, _File]
) -> _File | None:
    if entry.issym():
        return _File(f"link {entry.linkname}", 0, position, link=entry.linkname)
    if entry.islnk():
        if original := earlier.get(_path(entry.linkname)):
            return original
        raise _bad_entry(entry.name, "is a hard link to a file that is not in it")
    if not entry.isreg():
        return None
    digest, content = hashlib.sha256(), _content(entry, tar)
    while chunk := content.read(_CHUNK):
        digest.update(chunk)
    executable = bool(entry.mode & 0o100)
    return _File(digest.hexdigest() + " x" * executable, entry.size, position, executable)


def _content(entry: tarfile.TarInfo, tar: tarfile.TarFile) -> IO[bytes]:
    content = tar.extractfile(entry)
    assert content
    return content


def _path(name: str) -> str:
    path = posixpath.normpath(name.lstrip("/"))
    if path.partition("/")[0] == "..":
        raise _bad_entry(name, "leads out of it")
    parts = path.encode(errors="surrogateescape").split(b"/")
    if len(path) > MAX_PATH_LENGTH or max(map(len, parts)) > 255:
        raise _bad_entry(name, "has too long a name")
    return "" if path == "." else path


def _bad_entry(name: str, why: str) -> TerminalError:
    return TerminalError(f"{name[:200]!r} in the artifact {why}; publish it without that entry")


_Entries = Iterator[tuple[int, tarfile.TarInfo, tarfile.TarFile]]


class CheckedHeader(tarfile.TarInfo):
    """The `tarinfo` class for untrusted archives. It raises `TarError` for any bad header.

    Without it, tarfile loops on a negative size, takes quadratic time and memory over a
    malformed extended header, and fills the holes of a sparse file, however large.
    """

    def _proc_member(self, tar: Any) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It is called with the first block read."""
        if self.size < 0:
            raise tarfile.ReadError("a size is negative")
        if self.type == tarfile.GNUTYPE_SPARSE:
            raise tarfile.ReadError(_SPARSE)
        extends = self.type in (*_PAX, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
        if extends and self.size > _LARGEST_HEADER:
            raise tarfile.ReadError("a header is too large")
        if self.type in _PAX:
            _check_records(_peek(tar, self.size + -self.size % tarfile.BLOCKSIZE))
        try:
            entry: tarfile.TarInfo = super()._proc_member(tar)  # type: ignore[misc]
        except (ValueError, IndexError, RecursionError):
            raise tarfile.ReadError("a header is damaged") from None
        if entry.size < 0:
            raise tarfile.ReadError("a size is negative")
        tar.pax_headers.clear()  # Otherwise global records pile up on every later entry.
        return entry


def _peek(tar: Any, size: int) -> bytes:
    """Reads ahead. A stream cannot seek, so tarfile's next read is served from memory."""
    stream = tar.fileobj
    data: bytes = stream.read(size)

    def read(_: int) -> bytes:
        tar.fileobj = stream
        return data

    if size:
        tar.fileobj = SimpleNamespace(read=read)
    return data


def _check_records(data: bytes) -> None:
    """Checks PAX records. Each is a line `LENGTH KEY=VALUE`, and LENGTH covers all of it."""
    position = 0
    while record := _PAX_RECORD.match(data, position):
        position += int(record[1])
        if position <= record.end() or data[position - 1 : position] != b"\n":
            raise tarfile.ReadError("a header is damaged")
        if record[2].startswith(b"GNU.sparse."):
            raise tarfile.ReadError(_SPARSE)
    if any(data[position:]) or sum(map(len, _LONG_NUMBER.findall(data))) > 512:
        raise tarfile.ReadError("a header is damaged")


class _LimitedReader:
    """Limits the bytes read in total and per entry, as tarfile holds a whole header in memory."""

    def __init__(self, file: gzip.GzipFile, limits: ArtifactLimits) -> None:
        self._file, self._limits = file, limits
        self._total_budget = limits.unpacked + limits.entries * _AVERAGE_HEADER
        self.entry_budget = _LARGEST_HEADER

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self._total_budget -= len(data)
        self.entry_budget -= len(data)
        if self._total_budget < 0:
            raise too_large("unpacks to", self._limits.unpacked)
        if self.entry_budget < 0:
            raise tarfile.ReadError("a header, or the padding, is too large")
        return data


@contextlib.contextmanager
def _open_archive(archive: Path, limits: ArtifactLimits) -> Iterator[_Entries]:
    try:
        with gzip.open(archive) as file:
            stream = _LimitedReader(file, limits)
            with tarfile.open(
                fileobj=cast(IO[bytes], stream), mode="r|", encoding="utf-8", tarinfo=CheckedHeader
            ) as tar:
                yield _entries(tar, stream, limits)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise TerminalError(f"the artifact is not a valid tar.gz ({error}); publish one") from None


def _entries(tar: tarfile.TarFile, stream: _LimitedReader, limits: ArtifactLimits) -> _Entries:
    """Yields the entries. Limits are checked on each header, before the content is read."""
    position = size = names = 0
    while entry := tar.next():
        tar.members.clear()  # type: ignore[attr-defined]  # tarfile keeps every header.
        position, size = position + 1, size + entry.size
        if size > limits.unpacked:
            raise too_large("unpacks to", limits.unpacked)
        names += len(entry.name) + len(entry.linkname)
        if position > limits.entries or names > _MAX_NAME_BYTES:
            raise TerminalError(
                f"the artifact has more than {limits.entries} entries, or {_MAX_NAME_BYTES >> 20}"
                " MiB of names; leave some out with the source's spec.ignore"
            )
        stream.entry_budget = entry.size + _LARGEST_HEADER
        yield position, entry, tar
    # tarfile takes a damaged header for the end, and half a program must not be deployed.
    while rest := cast(IO[bytes], tar.fileobj).read(_CHUNK):
        if any(rest):
            raise tarfile.ReadError("a header is damaged")
