"""A real node for a local control plane: containerd, a kubelet and the workload controllers."""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from node_tests import images
from node_tests.prepare import kubelet
from sealane.tools.toolbox import Toolbox
from tests.support.git_servers import _certificate

NAME = "localhost"
ADDRESS, SERVICE_ADDRESS = "192.0.2.1", "10.96.0.1"
_STATE = Path("/var/lib/node")
API_CERTIFICATE = _STATE / "service.pem"
_SOCKET = "/run/containerd/containerd.sock"
_CTR = ["ctr", "--address", _SOCKET, "--namespace", "k8s.io"]

_CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.BUSYBOX}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_cgroup = true
containerd.snapshotter = "native"
cni.conf_dir = "{_STATE}/cni"
cni.bin_dir = "{_STATE}/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.base_runtime_spec = "{_STATE}/runtime.json"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    # For the logs of pods. Nothing outside the test's namespace can reach it.
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "resolvConf": "",
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "volumePluginDir": f"{_STATE}/volume-plugins",
    "featureGates": {"KubeletInUserNamespace": True, "KubeletCrashLoopBackOffMax": True},
    "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"},
}


@contextlib.contextmanager
def running_node(kubeconfig, logs):
    assert os.environ.get("SEALANE_ISOLATED"), "a kubelet changes its machine: use `make test-node`"
    _configure()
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
            "--controllers=deployment,replicaset,job,serviceaccount,garbagecollector,"
            "root-ca-certificate-publisher-controller",
            f"--root-ca-file={_STATE}/service.crt",
            "--secure-port=0",
            "--leader-elect=false",
        )
        _import_images()
        stack.callback(_remove_containers)
        start(
            asyncio.run(kubelet()),
            f"--config={_STATE}/kubelet.json",
            f"--kubeconfig={kubeconfig}",
            f"--hostname-override={NAME}",
            f"--node-ip={ADDRESS}",
        )
        yield


def _configure():
    (_STATE / "cni").mkdir(parents=True)
    for name in ("link", "loopback"):
        shutil.copy(Path(__file__).with_name("cni"), _STATE / "cni" / name)
    network = {"cniVersion": "0.3.1", "name": "pods", "type": "link"}
    certificate, key = _certificate(SERVICE_ADDRESS)
    for name, text in {
        "containerd.toml": _CONTAINERD,
        "kubelet.json": json.dumps(_KUBELET),
        "runtime.json": json.dumps(images.runtime_spec()),
        "cni/pods.conf": json.dumps(network),
        "service.crt": certificate,
        API_CERTIFICATE.name: certificate + key,
    }.items():
        (_STATE / name).write_text(text)


def _import_images():
    deadline = time.monotonic() + 30
    while not Path(_SOCKET).exists():
        assert time.monotonic() < deadline, "containerd did not start"
        time.sleep(0.05)
    for image in (images.busybox(), images.operator()):
        command = [*_CTR, "images", "import", "--snapshotter=native", "-"]
        subprocess.run(command, input=image, check=True)


def _remove_containers():
    """The namespace's end would kill them too, but would leave their cgroups on the machine."""
    tasks = subprocess.check_output([*_CTR, "tasks", "list", "--quiet"], text=True).split()
    if tasks:
        subprocess.run([*_CTR, "tasks", "delete", "--force", *tasks], check=False)
