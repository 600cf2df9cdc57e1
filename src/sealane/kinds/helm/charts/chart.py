"""A resolved chart, and the reading and caching of chart archives."""

import contextlib
import gzip
import hashlib
import io
import tarfile
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

from sealane.api.model import Json
from sealane.base.errors import Outage, TransientError
from sealane.base.text import some
from sealane.kube import yaml
from sealane.sources.cache import DiskCache, cache_error, size_on_disk
from sealane.sources.flux.archive import CheckedHeader

MAX_CHART_BYTES = 100 * 1024**2
MAX_CHART_FILES = 20_000
MAX_METADATA_BYTES = 1024**2
_NOT_AN_ARCHIVE = "it is not a gzipped tar archive"


class ChartError(TransientError):
    default_reason = "ChartUnavailable"


class ChartOutage(ChartError):
    """The server did not answer, so its last answer is still used."""

    outage = Outage.CERTAIN


class NotAChart(ValueError):
    """The message gives the cause. The caller adds which file or URL it is about."""


@dataclass(frozen=True)
class Chart:
    name: str
    version: str
    digest: str
    """The archive's digest or, for a directory, that of it and its `file://` dependencies."""
    in_source: bool
    open: Callable[[], AbstractAsyncContextManager[Path]] = field(repr=False, compare=False)
    """Yields a read-only archive that Helm can use without the network."""
    notices: tuple[str, ...] = ()
    """Messages about fields that have no effect on this chart."""


@contextlib.asynccontextmanager
async def cached_archive(
    cache: DiskCache, key: str, make: Callable[[Path], Awaitable[object]]
) -> AsyncIterator[Path]:
    """Yield the cached archive. If it is missing, `make` first writes it to the given path."""
    async with cache.hold(f"chart {key}") as entry:
        archive, partial = entry.path / "chart.tgz", entry.path / "partial"
        async with entry.lock:
            try:
                if not archive.exists():
                    await make(partial)
                    entry.size = size_on_disk(partial.stat().st_size)
                    partial.replace(archive)
            except OSError as error:
                raise cache_error(error) from error
            finally:
                partial.unlink(missing_ok=True)
        yield archive


def sha256(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def read_start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def read_metadata(data: bytes, file: str = "Chart.yaml") -> Json:
    if len(data) > MAX_METADATA_BYTES:
        raise NotAChart(f"its {file} is larger than {MAX_METADATA_BYTES} bytes")
    try:
        document = yaml.load(data) or {}
    except yaml.YamlError as error:
        raise NotAChart(f"its {file} cannot be read: {error}") from None
    if not isinstance(document, dict):
        raise NotAChart(f"its {file} is not a mapping")
    return document


def identify(chart_yaml: bytes) -> tuple[str, str]:
    """Return the chart's name and version."""
    metadata = read_metadata(chart_yaml)
    for key in ("name", "version"):
        value = metadata.get(key)
        if not isinstance(value, str | int | float) or not 0 < len(str(value)) <= 250:
            raise NotAChart(f"its Chart.yaml has no {key}")
        if "/" in str(value) or not str(value).isprintable():
            raise NotAChart(f"its Chart.yaml has an invalid {key}")
    return str(metadata["name"]), str(metadata["version"])


def identify_archive(archive: Path) -> tuple[str, str]:
    return identify_tar(decompress(read_start(archive, MAX_CHART_BYTES + 1)))


def identify_tar(unpacked: bytes) -> tuple[str, str]:
    for path, data in tar_files(unpacked):
        if path == "Chart.yaml":
            return identify(data)
    raise NotAChart("it has no Chart.yaml")


def decompress(archive: bytes) -> bytes:
    if len(archive) > MAX_CHART_BYTES:
        raise NotAChart(f"it is larger than {MAX_CHART_BYTES} bytes")
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(archive)).read(MAX_CHART_BYTES + 1)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise NotAChart(_NOT_AN_ARCHIVE) from None
    if len(unpacked) > MAX_CHART_BYTES:
        raise NotAChart(f"it unpacks to more than {MAX_CHART_BYTES} bytes")
    return unpacked


def tar_files(unpacked: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield each file's path inside the chart, and its content."""
    try:
        with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:", tarinfo=CheckedHeader) as tar:
            for member in tar:
                if member.isfile() and (file := tar.extractfile(member)):
                    yield member.name.partition("/")[2], file.read()
    except tarfile.TarError:
        raise NotAChart(_NOT_AN_ARCHIVE) from None


def choices(names: list[str]) -> str:
    """List the first few names, for a message."""
    return some(names, most=8) or "none"
