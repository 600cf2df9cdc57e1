"""A real Kubernetes control plane, run as children of this process. Its nodes are simulated."""

import asyncio
import contextlib
import os
import platform
import random
import re
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import IO, Self

import aiohttp

from sealane.base.aio import gather_or_cancel
from sealane.base.clock import Clock
from sealane.base.errors import SealaneError, TransientError
from sealane.base.files import private_dir, write_private
from sealane.base.http import client_session
from sealane.base.process import ChildProcess, read_tail
from sealane.base.tls import client_context
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.local import datadir, flags
from sealane.local.credentials import Pki
from sealane.local.simulated.simulator import Simulator
from sealane.tools.toolbox import Toolbox

ETCD, APISERVER, CONTROLLER_MANAGER = "etcd", "kube-apiserver", "kube-controller-manager"
SCHEDULER = "kube-scheduler"
START_TIMEOUT = 180.0
MAX_LOG_BYTES = 8 * 1024 * 1024
LOG_CHECK_INTERVAL = 30.0
# Below the ephemeral range, so that no outgoing connection takes the port between two starts.
_PORTS = range(20000, 32768)


class ControlPlane:
    def __init__(
        self,
        data_dir: Path,
        toolbox: Toolbox,
        *,
        controller_manager: bool = True,
        workloads: bool = False,
    ) -> None:
        """`workloads` adds the workload controllers, the scheduler and simulated nodes."""
        self.data_dir = data_dir.absolute()
        self.kubeconfig = self.data_dir / "kubeconfig"
        self._toolbox = toolbox
        self._names = [ETCD, APISERVER]
        self._names += [CONTROLLER_MANAGER] if controller_manager or workloads else []
        self._names += [SCHEDULER] if workloads else []
        self._simulation = contextlib.AsyncExitStack()
        self._children: dict[str, tuple[ChildProcess, asyncio.Task[None]]] = {}
        self._lock: IO[bytes] | None = None
        self._failure: SealaneError | None = None
        self._has_failed = asyncio.Event()
        self._credentials: Pki
        self._port = 0

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    @property
    def pids(self) -> dict[str, int]:
        return {name: child.pid for name, (child, _) in self._children.items()}

    async def start(self) -> None:
        """Returns when the API server is ready. A start that fails leaves nothing running."""
        datadir.claim(self.data_dir)
        self._lock = datadir.lock(self.data_dir)
        try:
            await self._start()
        except BaseException as error:
            await self.stop()
            if isinstance(error, OSError):
                raise _failure(f"cannot start in {self.data_dir}: {error}") from error
            raise

    async def stop(self) -> None:
        try:
            await self._simulation.aclose()
            # Only etcd has anything to save. On SIGTERM, the API server would wait for watches.
            await self._stop_children(SCHEDULER, CONTROLLER_MANAGER, APISERVER)
        finally:
            try:
                await self._stop_children(ETCD, grace=2)
            finally:
                if self._lock:
                    self._lock.close()
                    self._lock = None

    async def failed(self) -> SealaneError:
        """Waits until a child exits unexpectedly, and returns the error."""
        while self._failure is None:
            await self._has_failed.wait()
        return self._failure

    async def restart_apiserver(self) -> None:
        """Kills the API server and starts it on the same port, as a crash would."""
        await self._stop_children(APISERVER)
        if all(child.code is None for child, _ in self._children.values()):
            self._clear_failure()
        await self._start_apiserver()

    async def _start(self) -> None:
        self._clear_failure()
        has_data = (self.data_dir / "etcd" / "member").exists()
        self._credentials = Pki(self.data_dir / "pki", has_data=has_data)
        private_dir(self.data_dir / "logs")
        await gather_or_cancel(*map(self._toolbox.path, self._names))
        await self._start_etcd()
        await self._start_on_free_port()
        write_private(self.data_dir / "port", f"{self._port}\n")
        write_private(self.kubeconfig, self._credentials.kubeconfig(self._port))
        workloads = SCHEDULER in self._names
        if workloads:
            # Nodes come first, so that no stored pod is found unschedulable and made to wait.
            await self._start_simulator()
            await self._spawn(SCHEDULER, flags.scheduler(self.kubeconfig))
        if CONTROLLER_MANAGER in self._names:
            arguments = flags.controller_manager(
                self._credentials, self.kubeconfig, workloads=workloads
            )
            await self._spawn(CONTROLLER_MANAGER, arguments)

    async def _start_simulator(self) -> None:
        client = KubeClient(load_connection(self.kubeconfig))
        simulator = Simulator(await self._simulation.enter_async_context(client), Clock())
        await simulator.add_nodes()
        task = asyncio.create_task(self._simulate(simulator))
        self._simulation.push_async_callback(asyncio.wait, [task])
        self._simulation.callback(task.cancel)

    async def _simulate(self, simulator: Simulator) -> None:
        try:
            await simulator.run()
        except Exception as error:
            self._failure = self._failure or _failure(f"the simulated nodes stopped: {error!r}")
            self._has_failed.set()

    async def _start_etcd(self) -> None:
        path = self.data_dir / flags.ETCD_SOCKET
        path.unlink(missing_ok=True)

        async def listening() -> bool:
            return path.exists()

        await self._spawn(ETCD, flags.etcd())
        await self._wait_for(ETCD, listening)

    async def _start_on_free_port(self) -> None:
        """Another program may take a port after we saw it free, so a few are tried."""
        for port in _free_ports(self.data_dir / "port", count=4):
            self._port = port
            try:
                return await self._start_apiserver()
            except TransientError:
                if "address already in use" not in read_tail(self._log(APISERVER)):
                    raise
                await self._stop_children(APISERVER)
                self._clear_failure()
        raise _failure(f"found no free port on 127.0.0.1 from {_PORTS[0]} to {_PORTS[-1]}")

    async def _start_apiserver(self) -> None:
        await self._spawn(APISERVER, flags.apiserver(self._credentials, self._port))
        authority, admin = self._credentials.authority, self._credentials.admin
        context = client_context(authority.read_bytes(), admin.read_bytes())
        timeout = aiohttp.ClientTimeout(total=5)
        async with client_session(timeout=timeout, proxy_env=None, tls=context) as session:

            async def responds(path: str) -> bool:
                with contextlib.suppress(aiohttp.ClientError, TimeoutError):
                    async with session.get(f"https://127.0.0.1:{self._port}{path}") as response:
                        await response.read()
                        return response.status == 200
                return False

            await self._wait_for(APISERVER, lambda: responds("/readyz"))
            await self._wait_for(APISERVER, lambda: responds("/api/v1/namespaces/default"))

    async def _wait_for(self, name: str, ready: Callable[[], Awaitable[bool]]) -> None:
        try:
            async with asyncio.timeout(START_TIMEOUT):
                while self._failure is None:
                    if await ready():
                        return
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise self._explain(name, f"was not ready within {START_TIMEOUT:g}s") from None
        raise self._failure

    async def _spawn(self, name: str, arguments: list[str]) -> None:
        program, log = await self._toolbox.path(name), self._log(name)
        if log.exists():
            log.replace(log.with_suffix(".old"))
        # A user's ETCD_* or proxy variables are meant for something else.
        env = {key: os.environ[key] for key in ("PATH", "HOME", "TMPDIR") if key in os.environ}
        if name == ETCD and platform.machine() in ("aarch64", "arm64"):
            env["ETCD_UNSUPPORTED_ARCH"] = "arm64"
        child = await ChildProcess.start([program, *arguments], env=env, log=log, cwd=self.data_dir)
        self._children[name] = child, asyncio.create_task(self._supervise(name, child))

    async def _supervise(self, name: str, child: ChildProcess) -> None:
        while child.code is None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(child.wait(), LOG_CHECK_INTERVAL)
            _truncate_log(self._log(name))
        if self._failure is None:
            how = f"signal {-child.code}" if child.code < 0 else f"code {child.code}"
            self._failure = self._explain(name, f"ended with {how}")
            self._has_failed.set()

    async def _stop_children(self, *names: str, grace: float = 0) -> None:
        stopping = [self._children.pop(name) for name in names if name in self._children]
        for _, supervisor in stopping:
            supervisor.cancel()
        await asyncio.gather(*(child.stop(grace=grace) for child, _ in stopping))
        await asyncio.gather(*(supervisor for _, supervisor in stopping), return_exceptions=True)

    def _clear_failure(self) -> None:
        self._failure = None
        self._has_failed.clear()

    def _log(self, name: str) -> Path:
        return self.data_dir / "logs" / f"{name}.log"

    def _explain(self, name: str, what: str) -> TransientError:
        lines = read_tail(self._log(name)).strip().splitlines() or ["its log is empty"]
        fatal = [line for line in lines if re.search(r'^(panic|Error):|"(fatal|panic)"', line)]
        cause = (fatal or lines)[-1][:600]
        return _failure(f"{name} {what}: {cause} (see {self._log(name)})")


def _failure(message: str) -> TransientError:
    return TransientError(message, reason="ControlPlaneFailed")


def _truncate_log(log: Path) -> None:
    """Keeps only the end of a long log. The child appends, so it continues at the new end."""
    with contextlib.suppress(OSError):
        if log.stat().st_size > MAX_LOG_BYTES:
            log.write_text(read_tail(log, MAX_LOG_BYTES // 8), "utf-8")


def _free_ports(port_file: Path, count: int) -> list[int]:
    """Returns free ports, with the last used first so that copies of the kubeconfig still work."""
    candidates = random.SystemRandom().sample(_PORTS, 4 * count)
    with contextlib.suppress(OSError, ValueError):
        if 0 < (last := int(port_file.read_bytes())) < 65536:
            candidates.insert(0, last)
    return [port for port in candidates if _is_free(port)][:count]


def _is_free(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False
