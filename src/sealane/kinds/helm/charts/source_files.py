"""Lists, digests and copies the files of charts in a source, following symlinks as Helm does."""

import hashlib
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path

from sealane.base.errors import TerminalError
from sealane.kinds.helm.charts.chart import MAX_CHART_BYTES, MAX_CHART_FILES, NotAChart
from sealane.sources.snapshot import Snapshot, write_file


def list_files(snapshot: Snapshot, directories: list[str]) -> Mapping[str, str]:
    """Map each path as Helm sees it, following symlinks, to the real file."""
    files: dict[str, str] = {}
    steps = (step for directory in directories for step in _walk(snapshot, directory, ()))
    for count, (path, real) in enumerate(steps):
        if count >= MAX_CHART_FILES:
            raise NotAChart(f"it has more than {MAX_CHART_FILES} files")
        if real in snapshot.files:
            files[path] = real
    return files


def _walk(snapshot: Snapshot, link_path: str, above: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    directory = snapshot.resolve(link_path)
    if directory in above:
        raise NotAChart(f"the symlink {link_path[:200]} loops")
    for path in snapshot.under(directory):
        linked = posixpath.join(link_path, path[len(directory) :].lstrip("/"))
        yield linked, (real := snapshot.resolve(path))
        if real not in snapshot.files:
            yield from _walk(snapshot, linked, (*above, directory))


def directory_digest(snapshot: Snapshot, directories: list[str]) -> str:
    files = sorted(list_files(snapshot, directories).items())
    text = "".join(f"{path}\0{snapshot.files[real]}\0" for path, real in files)
    text = f"{directories[0]}\0{text}"
    return f"sha256:{hashlib.sha256(text.encode(errors='surrogateescape')).hexdigest()}"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def copy_files(
    snapshot: Snapshot, directories: list[str], root: Path, copy: Path, spec_path: str
) -> list[str]:
    """Copy the charts without symlinks, so that Helm cannot write outside the copy."""
    files = list_files(snapshot, directories)
    for path, data in read_files(snapshot, files, root, spec_path):
        write_file(copy / path, data)
    return list(files)


def read_files(
    snapshot: Snapshot, files: Mapping[str, str], root: Path, spec_path: str
) -> Iterator[tuple[str, bytes]]:
    if snapshot.size_of(list(files.values())) > MAX_CHART_BYTES:
        raise TerminalError(
            f"{spec_path}.chart: is larger than {MAX_CHART_BYTES} bytes; make it smaller"
        )
    for path, real in files.items():
        if len(data := (root / real).read_bytes()) != snapshot.size_of([real]):
            raise OSError(f"{real} is being written again")
        yield path, data


def check_present(files: list[str], copy: Path) -> None:
    """Raise OSError if a cache wipe has removed one of the files."""
    for file in files:
        (copy / file).stat()
