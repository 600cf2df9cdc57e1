"""Images made of this machine's files, with no Docker engine and no registry."""

import asyncio
import hashlib
import io
import json
import platform
import shutil
import sys
import sysconfig
import tarfile
from pathlib import Path

import sealane
from sealane.tools.toolbox import Toolbox

BUSYBOX, SEALANE = "localhost/busybox:test", "localhost/sealane:test"
VENV = "/opt/venv"
# As in the Dockerfile and the chart.
USER, HOME = 65532, "/home/sealane"
_TOOLS = ("pulumi", "helm", "kustomize")
_PACKAGES = Path(sysconfig.get_path("purelib"))


def busybox():
    """Its own command sleeps, so it serves as each pod's sandbox too."""
    files = {"busybox": Path(shutil.which("busybox")).read_bytes()}
    return _image(BUSYBOX, _tar(files), Cmd=["/busybox", "sleep", "86400"])


def operator():
    """A skeleton. The programs come from `runtime_spec`, as copying them would take a minute."""
    venv, packages = VENV.lstrip("/"), _PACKAGES.relative_to(sys.prefix)
    texts = {
        "etc/passwd": f"sealane:x:{USER}:{USER}::{HOME}:/bin/sh\n",
        f"{venv}/pyvenv.cfg": Path(sys.prefix, "pyvenv.cfg").read_text(),
        f"{venv}/{packages}/shown.pth": "/opt/source\n/opt/packages\n",
        f"{venv}/bin/sealane": f'#!/bin/sh\nexec {VENV}/bin/python -P -m sealane "$@"\n',
    }
    files = {name: text.encode() for name, text in texts.items()}
    links = {name: f"usr/{name}" for name in ("bin", "lib", "lib64", "sbin")}
    links[f"{venv}/bin/python"] = str(Path(sys.executable).resolve())
    links[f"{venv}/bin/python3"] = "python"
    path = [*(f"/opt/{tool}" for tool in _TOOLS), f"{VENV}/bin", "/usr/bin"]
    env = [
        f"PATH={':'.join(path)}",
        f"HOME={HOME}",
        "AWS_EC2_METADATA_DISABLED=true",
        "PULUMI_SKIP_UPDATE_CHECK=true",
        "SEALANE_PULUMI_SOURCE=go",
    ]
    config = {"Entrypoint": ["sealane"], "Env": env, "User": f"{USER}:{USER}"}
    return _image(SEALANE, _tar(files, links), **config)


def runtime_spec():
    """What containerd starts each container from. So no pod needs a hostPath for its programs."""
    shown = {path: path for path in ("/usr", "/etc/ssl", sys.base_prefix)}
    # Not at their own paths: a pod's volume would hide a clone under /tmp.
    shown["/opt/packages"] = str(_PACKAGES)
    shown["/opt/source"] = str(Path(sealane.__file__).parents[1])
    shown |= {f"/opt/{tool}": str(asyncio.run(Toolbox().path(tool)).parent) for tool in _TOOLS}
    mounts = [
        ("/proc", "proc", "proc", ["nosuid", "noexec", "nodev"]),
        ("/dev", "tmpfs", "tmpfs", ["nosuid", "mode=755"]),
        ("/dev/pts", "devpts", "devpts", ["newinstance", "ptmxmode=0666"]),
        ("/sys", "sysfs", "sysfs", ["ro"]),
        *((path, "bind", source, ["rbind", "ro"]) for path, source in shown.items()),
    ]
    fields = ("destination", "type", "source", "options")
    return {
        "ociVersion": "1.0.2",
        "process": {"cwd": "/", "user": {"uid": 0, "gid": 0}, "capabilities": {}},
        "root": {"path": "rootfs"},
        "mounts": [dict(zip(fields, mount, strict=True)) for mount in mounts],
        "linux": {"namespaces": [{"type": t} for t in ("pid", "ipc", "uts", "mount", "network")]},
    }


def _image(name, layer, **config):
    """In the layout of `docker save`."""
    about = {
        "os": "linux",
        "architecture": "arm64" if platform.machine() == "aarch64" else "amd64",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    index = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    files = {"config.json": about, "manifest.json": index}
    return _tar({"layer.tar": layer} | {k: json.dumps(v).encode() for k, v in files.items()})


def _tar(files, links=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
        for name, target in (links or {}).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()
