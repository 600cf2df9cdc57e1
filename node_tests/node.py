"""A real node for a local control plane: containerd, a kubelet and the workload controllers."""

import asyncio
import contextlib
import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from node_tests.prepare import kubelet
from sealane.tools.toolbox import Toolbox

NAME = "localhost"
IMAGE = "localhost/busybox:test"
_STATE = Path("/var/lib/node")
_SOCKET = "/run/containerd/containerd.sock"
_CTR = ["ctr", "--address", _SOCKET, "--namespace", "k8s.io"]

_CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_cgroup = true
containerd.snapshotter = "native"
cni.conf_dir = "{_STATE}/cni"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "enableServer": False,
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "volumePluginDir": f"{_STATE}/volume-plugins",
    "featureGates": {"KubeletInUserNamespace": True, "KubeletCrashLoopBackOffMax": True},
    "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"},
}


@contextlib.contextmanager
def running_node(kubeconfig, logs):
    assert os.environ.get("SEALANE_ISOLATED"), "a kubelet changes its machine: use `make test-node`"
    _STATE.mkdir()
    (_STATE / "containerd.toml").write_text(_CONTAINERD)
    (_STATE / "kubelet.json").write_text(json.dumps(_KUBELET))
    with contextlib.ExitStack() as stack:

        def start(program, *arguments):
            log = stack.enter_context((logs / f"{Path(program).name}.log").open("w"))
            child = subprocess.Popen([program, *arguments], stdout=log, stderr=log)
            stack.callback(child.wait)
            stack.callback(child.kill)

        start("containerd", f"--config={_STATE}/containerd.toml")
        start(
            asyncio.run(Toolbox().path("kube-controller-manager")),
            f"--kubeconfig={kubeconfig}",
            "--controllers=deployment,replicaset,job,serviceaccount,garbagecollector",
            "--secure-port=0",
            "--leader-elect=false",
        )
        _import_image()
        stack.callback(_remove_containers)
        start(
            asyncio.run(kubelet()),
            f"--config={_STATE}/kubelet.json",
            f"--kubeconfig={kubeconfig}",
            f"--hostname-override={NAME}",
            "--node-ip=192.0.2.1",
        )
        yield


def _import_image():
    """Busybox alone. Its own command sleeps, so it serves as each pod's sandbox too."""
    layer = _tar({"busybox": Path(shutil.which("busybox")).read_bytes()})
    config = {
        "os": "linux",
        "architecture": "arm64" if platform.machine() == "aarch64" else "amd64",
        "config": {"Cmd": ["/busybox", "sleep", "86400"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    index = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    files = {"config.json": config, "manifest.json": index}
    image = _tar({"layer.tar": layer} | {k: json.dumps(v).encode() for k, v in files.items()})
    deadline = time.monotonic() + 30
    while not Path(_SOCKET).exists():
        assert time.monotonic() < deadline, "containerd did not start"
        time.sleep(0.05)
    subprocess.run(
        [*_CTR, "images", "import", "--snapshotter=native", "-"], input=image, check=True
    )


def _remove_containers():
    """The namespace's end would kill them too, but would leave their cgroups on the machine."""
    tasks = subprocess.check_output([*_CTR, "tasks", "list", "--quiet"], text=True).split()
    if tasks:
        subprocess.run([*_CTR, "tasks", "delete", "--force", *tasks], check=False)


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()
