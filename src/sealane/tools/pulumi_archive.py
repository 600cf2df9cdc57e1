"""Installs Pulumi from its release archive, which holds every language host."""

import asyncio
import hashlib
import platform
import shutil
import sys
import tarfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from sealane.base.errors import TerminalError, TransientError
from sealane.base.http import client_session
from sealane.tools.catalog import PULUMI_ARCHIVES, PULUMI_MIRROR, PULUMI_RELEASE
from sealane.tools.store import Recipe, ToolUnavailable, without_credentials

MAX_BYTES = 2 * 1024**3
_REPORT_EVERY = 25 * 1024**2
_HINT = "Set SEALANE_PULUMI_MIRROR to a copy of Pulumi's releases, or put pulumi on PATH"


def archive_platform() -> str:
    machine = platform.machine()
    architecture = {"x86_64": "x64", "aarch64": "arm64"}.get(machine, machine)
    return f"{sys.platform}-{architecture}"


def archive_name() -> str:
    return f"pulumi-v{PULUMI_RELEASE}-{archive_platform()}.tar.gz"


def archive_recipe(env: Mapping[str, str], progress: Callable[[str], None]) -> Recipe:
    async def fill(entry: Path, scratch: Path) -> None:
        mirror = env.get("SEALANE_PULUMI_MIRROR") or PULUMI_MIRROR
        if not mirror.startswith(("https://", "http://")):
            raise TerminalError(
                "SEALANE_PULUMI_MIRROR must start with https:// or http://",
                reason="ToolUnavailable",
            )
        archive = scratch / archive_name()
        if not (pinned := PULUMI_ARCHIVES.get(archive_platform())):
            raise ToolUnavailable(f"no checksum is pinned for {archive.name}; put pulumi on PATH")
        try:
            url = f"{mirror.rstrip('/')}/v{PULUMI_RELEASE}/{archive.name}"
            if (actual := await _download(url, archive, progress)) != pinned:
                raise TransientError(f"the checksum of {archive.name} is {actual}, not {pinned}")
            await _unpack(archive, entry / "bin")
        except TransientError as error:
            raise ToolUnavailable(f"{error}. {_HINT}") from None

    title = f"pulumi {PULUMI_RELEASE} from its release archive"
    return Recipe(f"pulumi-archive-{PULUMI_RELEASE}", title, ("bin/pulumi",), fill)


async def _download(url: str, target: Path, progress: Callable[[str], None]) -> str:
    """Downloads a file, and returns its SHA-256."""
    import aiohttp  # It takes 0.2 s to import, and is not needed once a tool is installed.

    digest, size = hashlib.sha256(), 0
    timeout = aiohttp.ClientTimeout(total=1800, connect=10, sock_read=30)
    try:
        async with client_session(timeout=timeout) as session, session.get(url) as response:
            if response.status != 200:
                raise ValueError(f"HTTP {response.status}")
            with target.open("wb") as file:
                async for chunk in response.content.iter_chunked(256 * 1024):
                    digest.update(chunk)
                    file.write(chunk)
                    size += len(chunk)
                    if size > MAX_BYTES:
                        raise ValueError(f"it is larger than {MAX_BYTES} bytes")
                    if size % _REPORT_EVERY < len(chunk):
                        progress(f"Downloaded {size >> 20} MiB of {target.name}")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        message = f"cannot download {url}: {str(error) or 'no answer'}"
        raise ToolUnavailable(without_credentials(message)) from None
    return digest.hexdigest()


async def _unpack(archive: Path, target: Path) -> None:
    """Unpacks one file at a time, so that Ctrl-C does not wait for the whole archive."""
    try:
        with tarfile.open(archive, "r:gz") as tar:
            while await asyncio.to_thread(_unpack_next, tar, target):
                pass
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise TransientError(f"cannot unpack {archive.name}: {error}") from error


def _unpack_next(tar: tarfile.TarFile, target: Path) -> bool:
    """Unpacks only regular files directly under `pulumi/`, so none can escape the target."""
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
