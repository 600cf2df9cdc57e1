"""Identifies a run's processes, checks whether they are gone, and kills what they left running."""

import contextlib
import functools
import hashlib
import os
import signal
import socket
import time
from collections.abc import Mapping
from datetime import datetime
from enum import Enum
from pathlib import Path

from sealane.api.deployable import RunProcess
from sealane.api.model import Json
from sealane.base.clock import Clock, timestamp
from sealane.base.errors import SealaneError
from sealane.kube.client import KubeClient
from sealane.kube.resources import PODS

RUN_VARIABLE = "SEALANE_RUN_ID"
_REAP_SECONDS = 5


class Liveness(Enum):
    ALIVE = "alive"
    GONE = "gone"
    UNKNOWN = "unknown"


class Processes:
    def __init__(self, client: KubeClient, env: Mapping[str, str], namespace: str) -> None:
        """`namespace` is that of the operator's pod, or empty if the operator is not in a pod."""
        self._client, self._env, self._namespace = client, env, namespace
        self._pod: dict[str, str] | None = None

    async def describe(self, run_id: str, pid: int) -> RunProcess:
        return RunProcess(
            run=run_id,
            host=socket.gethostname(),
            pid=pid,
            start_ticks=_start_ticks(pid) or 0,
            # Use the real clock, not the injected one, because this is compared with the tool's
            # timestamps.
            start_time=timestamp(Clock().now()),
            boot_id=_boot_id(),
            pid_namespace=_pid_namespace(),
            machine=_machine(),
            **await self._own_pod(),
        )

    async def liveness(self, process: RunProcess) -> Liveness:
        """Return GONE only with evidence. A process that we cannot see may still be running."""
        if process.end_time:
            return Liveness.GONE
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
        status = pod.get("status") or {}
        if status.get("phase") in ("Succeeded", "Failed"):
            return Liveness.GONE
        containers = status.get("containerStatuses") or []
        ours = [each for each in containers if each["name"] == process.container]
        ended = any(_ended_after(each, process.start_time) for each in ours)
        return Liveness.GONE if ended else Liveness.UNKNOWN

    async def _own_pod(self) -> dict[str, str]:
        namespace, env = self._namespace, self._env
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


def abandon(process: RunProcess) -> None:
    """Kill the process, if it is on this machine and its id has not been reused."""
    if _is_visible(process) and _start_ticks(process.pid) == process.start_ticks:
        with contextlib.suppress(OSError):
            os.kill(process.pid, signal.SIGKILL)


def reap(process: RunProcess) -> None:
    """Kill the processes that a tool left running, and block until they are all dead.

    Plugins leave the tool's process group, but stay in its session and inherit the run's id. One
    may start another during the scan, so the scan repeats.
    """
    if not _is_visible(process):
        return
    marker, deadline = f"{RUN_VARIABLE}={process.run}".encode(), time.monotonic() + _REAP_SECONDS
    killed: set[int] = set()
    while time.monotonic() < deadline:
        members = _session(process.pid)
        for pid in members:
            with contextlib.suppress(OSError):
                if marker in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                    os.kill(pid, signal.SIGKILL)
                    killed.add(pid)
            # As a container's first process we inherit orphans, and must reap them ourselves.
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        if not killed:
            return
        killed = {pid for pid in killed if pid in members and _start_ticks(pid) is not None}
        time.sleep(0.01)


def _session(leader: int) -> list[int]:
    """Return the processes in a session, except for its leader."""
    members = []
    for pid in (int(name) for name in os.listdir("/proc") if name.isdecimal()):  # noqa: PTH208
        with contextlib.suppress(OSError):
            if pid != leader and os.getsid(pid) == leader:
                members.append(pid)
    return members


def _own_container(pod: Json, preferred: str) -> str:
    names = [container["name"] for container in pod["spec"]["containers"]]
    return str(names[0]) if len(names) == 1 else preferred if preferred in names else ""


def _ended_after(container: Json, moment: str) -> bool:
    """Whether the container instance that ran at that moment has ended. Only one runs at a time."""
    state, last = container.get("state") or {}, container.get("lastState") or {}
    ends = [
        each["terminated"].get("finishedAt") for each in (state, last) if each.get("terminated")
    ]
    ends.append((state.get("running") or {}).get("startedAt"))
    return any(end and datetime.fromisoformat(end) > datetime.fromisoformat(moment) for end in ends)


def _is_visible(process: RunProcess) -> bool:
    here = (_boot_id(), _pid_namespace())
    return all(here) and (process.boot_id, process.pid_namespace) == here


def _start_ticks(pid: int) -> int | None:
    """Return None if there is no such process, or only a zombie."""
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
    # Hash the machine id, which is meant to stay private.
    identity = _read("/etc/machine-id")
    return identity and hashlib.sha256(f"sealane:{identity}".encode()).hexdigest()[:16]


def _read(path: str) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""
