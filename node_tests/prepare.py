"""Installs what a node needs: `python -m node_tests.prepare`, as root."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

from sealane.base.files import user_cache_dir
from sealane.tools.catalog import Package
from sealane.tools.conda import conda_recipe
from sealane.tools.store import ToolStore
from sealane.tools.toolbox import Toolbox
from tests.support.aws import ministack

_DEBIAN = {"containerd": "containerd", "runc": "runc", "ip": "iproute2"}
_KUBELET = Package(
    "kubernetes-node-1.34.3-h6950dcc_0.conda",
    "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    ("bin/kubelet",),
)


async def kubelet() -> Path:
    """It is kept apart from the tools that Sealane installs, since users have no need of it."""
    store = ToolStore(user_cache_dir() / "test-tools", print)
    return await store.ensure(conda_recipe(os.environ, _KUBELET)) / "bin" / "kubelet"


def _has_static_busybox() -> bool:
    found = shutil.which("busybox")
    return bool(found and subprocess.run(["ldd", found], capture_output=True).returncode)


def _install_debian_packages() -> None:
    missing = [package for program, package in _DEBIAN.items() if not shutil.which(program)]
    missing += [] if _has_static_busybox() else ["busybox-static"]
    if missing:
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        for verb in (["update"], ["install", "--yes", "--no-install-recommends", *missing]):
            subprocess.run(["apt-get", "-qq", *verb], env=env, check=True)


async def _install_programs() -> None:
    plane = ("etcd", "kube-apiserver", "kube-controller-manager")
    tools = (*plane, "kubectl", "helm", "kustomize", "pulumi")
    toolbox = Toolbox(env={**os.environ, "SEALANE_PULUMI_SOURCE": "go"}, progress=print)
    await asyncio.gather(kubelet(), *map(toolbox.path, tools))


if __name__ == "__main__":
    if os.geteuid():
        sys.exit("The node tests need root, to run containers")
    _install_debian_packages()
    asyncio.run(_install_programs())
    ministack()
