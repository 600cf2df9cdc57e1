"""Real control planes that tests share, each on a thread of its own."""

import asyncio
import contextlib
import threading

from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.local.controlplane import ControlPlane
from sealane.operator.crds import install_crds
from sealane.tools.toolbox import Toolbox


@contextlib.contextmanager
def running_plane(directory, *, crds=True, controller_manager=True):
    """The thread outlives each test's event loop, as the plane's children need their parent to."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def start():
        plane = ControlPlane(directory, Toolbox(), controller_manager=controller_manager)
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
