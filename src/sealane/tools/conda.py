"""Installs programs from conda-forge packages, with no conda on the machine."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from sealane.base.aio import gather_or_cancel
from sealane.base.process import run
from sealane.tools.catalog import Package
from sealane.tools.store import Recipe, ToolUnavailable, without_credentials


def conda_recipe(env: Mapping[str, str], *packages: Package) -> Recipe:
    async def fill(entry: Path, scratch: Path) -> None:
        await gather_or_cancel(*(unpack(env, package, entry, scratch) for package in packages))

    first = packages[0]
    files = tuple(path for package in packages for path in package.keep)
    title = f"{first.name} {first.version} from conda-forge"
    return Recipe(f"{first.name}-{first.version}", title, files, fill)


async def unpack(env: Mapping[str, str], package: Package, entry: Path, scratch: Path) -> None:
    """Downloads a package, and moves the paths in its `keep` to `entry`.

    A child process does the work: rattler's threads cannot be cancelled, and its memory would stay
    with the operator for good.
    """
    work = scratch / package.name
    work.mkdir()
    channel = env.get("SEALANE_CONDA_CHANNEL") or "conda-forge"
    argv = [sys.executable, "-P", "-m", "sealane.tools.conda_fetch"]
    done = await run(
        [*argv, package.file, package.sha256],
        env={**os.environ, **env, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        cwd=work,
        stdin=channel.encode(),
        timeout=1800,
    )
    if done.code:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.code}"
        raise ToolUnavailable(
            f"cannot download {package.name} {package.version}: {without_credentials(cause)}. "
            "Check the network, set SEALANE_CONDA_CHANNEL to a mirror of conda-forge, "
            "or put the program on PATH"
        )
    for path in package.keep:
        if (work / "files" / path).exists():
            (work / "files" / path).rename(entry / path)
