"""A script that downloads one conda package, checks it, and unpacks it into ./files.

Its arguments are the pinned file and its SHA-256. The channel, which may hold a password, comes on
standard input.
"""

import asyncio
import hashlib
import os
import sys
from pathlib import Path

from rattler import Channel, Client, Gateway, Subdir
from rattler.package_streaming import download_to_path, extract

from sealane.tools.catalog import PINNED_PLATFORM, Package


async def locate(package: Package, channel: Channel, platform: str) -> tuple[str, str]:
    """Returns the package's URL and SHA-256. On the pinned platform, no index is needed."""
    if platform == PINNED_PLATFORM:
        return f"{channel.base_url.rstrip('/')}/{platform}/{package.file}", package.sha256
    gateway = Gateway(cache_dir=Path("index").absolute())
    spec = f"{package.name} =={package.version}"
    found = await gateway.query([channel], [Subdir(platform)], [spec], recursive=False)
    builds = [(r.build_number, r.url, r.sha256.hex()) for rs in found for r in rs if r.sha256]
    if not builds:
        raise LookupError(f"the channel has no build of it for {platform}")
    return max(builds)[1:]


async def fetch(package: Package, channel: Channel, platform: str) -> None:
    url, expected = await locate(package, channel, platform)
    archive, files = Path(url.rpartition("/")[2]).absolute(), Path("files").absolute()
    await download_to_path(Client.default_client(), url, archive)
    with archive.open("rb") as file:
        actual = hashlib.file_digest(file, "sha256").hexdigest()
    if actual != expected:
        raise ValueError(f"its checksum is {actual}, not {expected}")
    extract(archive, files)


def main() -> None:
    package, code = Package(sys.argv[1], sys.argv[2], keep=()), 0
    try:
        asyncio.run(fetch(package, Channel(sys.stdin.read()), str(Subdir.current())))
    except Exception as error:
        print(" ".join(str(error).split()), file=sys.stderr, flush=True)
        code = 1
    os._exit(code)  # Shutting the interpreter down would race with rattler's threads.


if __name__ == "__main__":
    main()
