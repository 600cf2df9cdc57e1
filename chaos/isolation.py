"""The run's own user, network and mount namespaces, and the small disk that it mounts there."""

import asyncio
import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import environment, leave_the_network, progress
from sealane.tools.catalog import KUBERNETES, PREVIOUS_KUBERNETES
from sealane.tools.toolbox import Toolbox
from tests.support.aws import keep_from_aws, ministack

_CLONE_NEWNS = 0x20000


def isolate() -> None:
    """Installs the tools, and runs this command again with only loopback and its own mounts.

    So no other run can take a port while its server restarts.
    """
    env = environment()
    os.environ.clear()
    os.environ.update(env)
    keep_from_aws()
    toolbox = Toolbox(progress=progress)
    for name in ("helm", "pulumi"):
        asyncio.run(toolbox.path(name))
    for package in (PREVIOUS_KUBERNETES, KUBERNETES):
        asyncio.run(toolbox.pinned(package))
    ministack()
    leave_the_network()
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNS):
        raise OSError(ctypes.get_errno(), "cannot make a mount namespace")


@contextlib.contextmanager
def small_disk(path: Path) -> Iterator[Path]:
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "chaos", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
