"""Real control planes that tests share, each on a thread of its own."""

import asyncio
import contextlib
import shlex
import threading
from pathlib import Path

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.local.controlplane import APISERVER, ETCD, ControlPlane
from sealane.operator.crds import install_crds
from sealane.tools.toolbox import Toolbox

# The watch cache keeps a watch on etcd for each kind, which makes most of an idle plane's work.
# Tests of outages and of `sealane up` have the cache, and etcd's care for its data.
_LIGHT = {
    APISERVER: ["--watch-cache=false", "--enable-priority-and-fairness=false"],
    ETCD: [
        "--unsafe-no-fsync",
        "--experimental-watch-progress-notify-interval=10m",
        "--heartbeat-interval=50",
        "--election-timeout=250",
    ],
}


class LightTools(Toolbox):
    """Gives the control plane's programs behind scripts, with flags that save CPU time."""

    def __init__(self, directory):
        super().__init__()
        self._scripts = directory

    async def command(self, name):
        """The program, and the flags to add to the control plane's own."""
        return await super().path(name), []

    async def path(self, name):
        program, flags = await self.command(name)
        words = [shlex.quote(str(program)), '"$@"', *_LIGHT.get(name, ()), *flags]
        self._scripts.mkdir(parents=True, exist_ok=True)
        script = self._scripts / name
        script.write_text(f"#!/bin/sh\nGOGC=400 exec {' '.join(words)}\n")
        script.chmod(0o755)
        return script


@contextlib.contextmanager
def running_plane(directory, *, crds=True, controller_manager=True, light=False, workloads=False):
    """The thread outlives each test's event loop, as the plane's children need their parent to."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def start():
        tools = LightTools(Path(f"{directory}-programs")) if light else Toolbox()
        plane = ControlPlane(
            directory, tools, controller_manager=controller_manager, workloads=workloads
        )
        await plane.start()
        if crds:
            async with KubeClient(load_connection(plane.kubeconfig)) as client:
                await install_crds(client)
        return plane

    plane = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield plane
    finally:
        asyncio.run_coroutine_threadsafe(plane.stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
