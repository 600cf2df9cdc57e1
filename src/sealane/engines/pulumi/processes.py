"""Tells whether a recorded Pulumi process is gone, and ends the plugins that it left behind."""

import contextlib
import functools
import hashlib
import os
import signal
import socket
from datetime import datetime
from enum import Enum
from pathlib import Path

from sealane.api.model import Json
from sealane.api.stack import RunProcess
from sealane.base.clock import Clock, timestamp
from sealane.base.errors import SealaneError
from sealane.engines.pulumi.settings import PulumiSettings
from sealane.kube.client import KubeClient
from sealane.kube.resources import PODS

RUN_VARIABLE = "SEALANE_RUN_ID"


class Liveness(Enum):
    ALIVE = "alive"
    GONE = "gone"
    UNKNOWN = "unknown"


class Processes:
    def __init__(self, client: KubeClient, settings: PulumiSettings) -> None:
        self._client, self._settings = client, settings
        self._pod: dict[str, str] | None = None

    async def describe(self, run_id: str, pid: int) -> RunProcess:
        return RunProcess(
            run=run_id,
            host=socket.gethostname(),
            pid=pid,
            start_ticks=_start_ticks(pid) or 0,
            # The real time, whatever clock was injected: it is compared with Pulumi's own.
            start_time=timestamp(Clock().now()),
            boot_id=_boot_id(),
            pid_namespace=_pid_namespace(),
            machine=_machine(),
            **await self._own_pod(),
        )

    async def liveness(self, process: RunProcess) -> Liveness:
        """GONE only on evidence. A process that we cannot see may well be at work."""
        if _is_visible(process):
            alive = _start_ticks(process.pid) == process.start_ticks
            return Liveness.ALIVE if alive else Liveness.GONE
        if process.pod:
            return await self._in_pod(process)
        here = process.machine and (process.machine, process.host) == (
            _machine(),
            socket.gethostname(),
        )
        return Liveness.GONE if here and process.boot_id != _boot_id() else Liveness.UNKNOWN

    async def _in_pod(self, process: RunProcess) -> Liveness:
        try:
            pod = await self._client.find(PODS, *process.pod.split("/", 1))
        except SealaneError:
            return Liveness.UNKNOWN
        if pod is None or pod["metadata"]["uid"] != process.pod_uid:
            return Liveness.GONE
        containers = (pod.get("status") or {}).get("containerStatuses") or []
        ours = [each for each in containers if each["name"] == process.container]
        ended = any(_ended_after(each, process.start_time) for each in ours)
        return Liveness.GONE if ended else Liveness.UNKNOWN

    async def _own_pod(self) -> dict[str, str]:
        namespace, env = self._settings.namespace, self._settings.env
        if self._pod is None and namespace:
            name = env.get("POD_NAME") or socket.gethostname()
            with contextlib.suppress(SealaneError):
                pod = await self._client.get(PODS, namespace, name)
                self._pod = {
                    "pod": f"{namespace}/{name}",
                    "pod_uid": pod["metadata"]["uid"],
                    "container": _own_container(pod, env.get("CONTAINER_NAME", "manager")),
                }
        return self._pod or {}


def reap(process: RunProcess) -> None:
    """Plugins leave the CLI's process group, but not its session, and they carry the run's id."""
    if not _is_visible(process):
        return
    marker = f"{RUN_VARIABLE}={process.run}".encode()
    for pid in (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdecimal()):
        with contextlib.suppress(OSError):
            if os.getsid(pid) != process.pid:
                continue
            if marker in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                os.kill(pid, signal.SIGKILL)


def _own_container(pod: Json, preferred: str) -> str:
    names = [container["name"] for container in pod["spec"]["containers"]]
    return str(names[0]) if len(names) == 1 else preferred if preferred in names else ""


def _ended_after(container: Json, time: str) -> bool:
    """Only one instance of a container runs at a time, so the one that ran then has ended."""
    state, last = container.get("state") or {}, container.get("lastState") or {}
    ends = [
        each["terminated"].get("finishedAt") for each in (state, last) if each.get("terminated")
    ]
    ends.append((state.get("running") or {}).get("startedAt"))
    return any(end and datetime.fromisoformat(end) > datetime.fromisoformat(time) for end in ends)


def _is_visible(process: RunProcess) -> bool:
    here = (_boot_id(), _pid_namespace())
    return all(here) and (process.boot_id, process.pid_namespace) == here


def _start_ticks(pid: int) -> int | None:
    """None if there is no such process, or only its corpse."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return None if not fields or fields[0] in (b"Z", b"X") else int(fields[19])


@functools.cache
def _boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id")


@functools.cache
def _pid_namespace() -> str:
    link = Path("/proc/self/ns/pid")
    return str(link.readlink()) if link.is_symlink() else ""


@functools.cache
def _machine() -> str:
    # The machine id itself is meant to stay private.
    identity = _read("/etc/machine-id")
    return identity and hashlib.sha256(f"sealane:{identity}".encode()).hexdigest()[:16]


def _read(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""
