"""Pulumi from its own release archive, which holds every language host."""

import asyncio
import platform
import shutil
import sys
import tarfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from sealane.base.errors import TerminalError, TransientError
from sealane.tools.catalog import PULUMI_MIRROR, PULUMI_RELEASE
from sealane.tools.download import download
from sealane.tools.store import Recipe

_CURE = "Set SEALANE_PULUMI_MIRROR to a copy of Pulumi's releases, or put pulumi on PATH"


def archive_name() -> str:
    machine = platform.machine()
    architecture = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
    return f"pulumi-v{PULUMI_RELEASE}-{sys.platform}-{architecture}.tar.gz"


def archive_recipe(env: Mapping[str, str], progress: Callable[[str], None]) -> Recipe:
    async def fill(entry: Path, scratch: Path) -> None:
        mirror = env.get("SEALANE_PULUMI_MIRROR") or PULUMI_MIRROR
        if not mirror.startswith(("https://", "http://")):
            raise TerminalError(
                "SEALANE_PULUMI_MIRROR must start with https:// or http://",
                reason="ToolUnavailable",
            )
        try:
            archive = await _fetch(f"{mirror.rstrip('/')}/v{PULUMI_RELEASE}", scratch, progress)
            await _unpack(archive, entry / "bin")
        except TransientError as error:
            raise TransientError(f"{error}. {_CURE}", reason="ToolUnavailable") from None

    title = f"pulumi {PULUMI_RELEASE} from its release archive"
    return Recipe(f"pulumi-archive-{PULUMI_RELEASE}", title, ("bin/pulumi",), fill)


async def _fetch(release: str, scratch: Path, progress: Callable[[str], None]) -> Path:
    archive, sums = scratch / archive_name(), scratch / f"pulumi-{PULUMI_RELEASE}-checksums.txt"
    await download(f"{release}/{sums.name}", sums, progress)
    with sums.open(errors="replace") as file:
        rows = [line.split() for line in file.read(1024**2).splitlines()]
    published = {row[1].lstrip("*./"): row[0].lower() for row in rows if len(row) == 2}
    if archive.name not in published:
        raise TransientError(f"{sums.name} has no checksum for {archive.name}")
    actual = await download(f"{release}/{archive.name}", archive, progress)
    if actual != published[archive.name]:
        raise TransientError(
            f"the checksum of {archive.name} is {actual}, not {published[archive.name][:64]}"
        )
    return archive


async def _unpack(archive: Path, target: Path) -> None:
    """A file at a time, so that Ctrl-C does not wait for all of them."""
    try:
        with tarfile.open(archive, "r:gz") as tar:
            while await asyncio.to_thread(_unpack_next, tar, target):
                pass
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise TransientError(f"cannot unpack {archive.name}: {error}") from error


def _unpack_next(tar: tarfile.TarFile, target: Path) -> bool:
    """Takes only plain files directly under `pulumi/`, so nothing can land outside the target."""
    member = tar.next()
    if member is None:
        return False
    path = PurePosixPath(member.name)
    wanted = member.isfile() and path.parent == PurePosixPath("pulumi") and path.name != ".."
    if wanted and (content := tar.extractfile(member)):
        with (target / path.name).open("wb") as file:
            shutil.copyfileobj(content, file)
        (target / path.name).chmod(0o755)
    return True
