"""What benchmarks share: a control plane, a real operator, meters, and the table of results."""

import asyncio
import contextlib
import fcntl
import os
import platform
import socket
import struct
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

from sealane.api import requests
from sealane.api.kinds import GIT_SOURCE, Kind
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base import process
from sealane.base.key import Key, key_of
from sealane.base.process import ChildProcess, read_tail
from sealane.kube import yaml
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.discovery import Discovery
from sealane.kube.resources import CRDS, NAMESPACES, Resource
from sealane.local.controlplane import APISERVER, ETCD, ControlPlane
from sealane.operator.crds import install_crds
from sealane.runtime.informer import Informer, WatchEvent
from sealane.tools.toolbox import Toolbox
from tests.support.flux import GROUP, flux_source, source_crd
from tests.support.waiting import until

_OUTER_NETWORK = "SEALANE_BENCHMARK_OUTER_NETWORK"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def environment() -> dict[str, str]:
    """For both sides of a comparison. No default in it reaches beyond the package registries."""
    return {
        "SEALANE_PULUMI_SOURCE": "go",
        **{name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")},
        "AWS_EC2_METADATA_DISABLED": "true",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
    }


def leave_the_network() -> None:
    """Runs this command again with only loopback, since peers listen on every interface.

    Nothing can be downloaded afterwards, so install any further tools first.
    """
    network = str(Path("/proc/self/ns/net").readlink())
    if os.environ.get(_OUTER_NETWORK, network) == network:
        toolbox = Toolbox(env=environment(), progress=progress)
        for name in (ETCD, APISERVER):
            asyncio.run(toolbox.path(name))
        argv = ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]]
        os.execvpe(argv[0], argv, os.environ | {_OUTER_NETWORK: network})
    with socket.socket() as probe:
        fcntl.ioctl(probe, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


@dataclass(frozen=True)
class Bench:
    dir: Path
    plane: ControlPlane
    client: KubeClient
    toolbox: Toolbox
    namespace: str = "default"

    async def in_namespace(self, name: str) -> "Bench":
        """A new one, so that each side of a comparison can watch its own."""
        await self.client.create(NAMESPACES, {"metadata": {"name": name}})
        return replace(self, namespace=name)

    async def install_flux(self, *folders: Path | None) -> None:
        """The CRDs in these folders, or with none, a stand-in for that of GitRepository."""
        paths = [path for folder in folders if folder for path in sorted(folder.glob("*.yaml"))]
        crds = [crd for path in paths for crd in yaml.load_all(path.read_bytes()) if crd]
        for crd in crds or [source_crd()]:
            await self.client.apply(CRDS, crd)
            served = (crd["spec"]["group"], crd["spec"]["names"]["kind"])
            await until(lambda served=served: Discovery(self.client).preferred(*served))

    async def flux_source(self, name: str) -> Json:
        """Makes a GitRepository that has no artifact yet, and returns a reference to it."""
        obj = flux_source(name)
        obj["metadata"]["namespace"] = self.namespace
        await self.client.create(await Discovery(self.client).preferred(GROUP, obj["kind"]), obj)
        return {"kind": obj["kind"], "name": name}

    async def apply(self, kind: Kind | Resource, name: str, spec: Json, **metadata: object) -> None:
        obj = {
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": {"namespace": self.namespace, "name": name, **metadata},
            "spec": spec,
        }
        await self.client.apply(_resource(kind), obj, manager="benchmark")

    async def apply_all(self, kind: Kind | Resource, specs: Mapping[str, Json]) -> None:
        await in_parallel(self.apply(kind, name, spec) for name, spec in specs.items())

    async def poll(self, name: str, url: str, revision: str) -> Json:
        """Has a GitSource look now, and never unasked. Returns a reference to it."""
        spec, request = {"url": url, "interval": "1d"}, {requests.SEALANE_REQUEST: revision}
        await self.apply(GIT_SOURCE, name, spec, annotations=request)
        return {"kind": GIT_SOURCE.kind, "name": name}

    def operator(self, *flags: str) -> contextlib.AbstractAsyncContextManager[ChildProcess]:
        """`sealane operator`, in a process of its own, as it runs in a cluster."""
        argv = [sys.executable, "-m", "sealane", "operator", "--trust-authors", *flags]
        argv += [f"--kubeconfig={self.plane.kubeconfig}", f"--cache-dir={self.dir / 'cache'}"]
        return self._running("operator", argv, environment())

    def peer(
        self, argv: Sequence[str], env: Mapping[str, str]
    ) -> contextlib.AbstractAsyncContextManager[ChildProcess]:
        """Another project's controller. It gets the kubeconfig, and no other variable of ours."""
        if _OUTER_NETWORK not in os.environ:
            raise RuntimeError("call leave_the_network before starting a peer")
        own = {"KUBECONFIG": str(self.plane.kubeconfig), "HOME": str(self.dir)}
        return self._running("peer", argv, {**own, **env})

    @contextlib.asynccontextmanager
    async def _running(
        self, name: str, argv: Sequence[str], env: Mapping[str, str]
    ) -> AsyncIterator[ChildProcess]:
        log = self.dir / f"{name}.log"
        child = await ChildProcess.start(argv, env=env, log=log)
        try:
            yield child
        except Exception:
            print(f"The {name}'s log ends:\n{read_tail(log, 4000)}", file=sys.stderr)
            raise
        finally:
            await child.stop(grace=10)

    @contextlib.asynccontextmanager
    async def watching(self, kind: Kind | Resource) -> AsyncIterator["Objects"]:
        informer = Informer(self.client, _resource(kind), [self.namespace])
        task = asyncio.create_task(informer.run())
        try:
            await informer.synced()
            yield Objects(informer)
        finally:
            task.cancel()
            await asyncio.wait([task])


def _resource(kind: Kind | Resource) -> Resource:
    return kind if isinstance(kind, Resource) else Resource.of(kind)


class Objects:
    """Seen through a watch: polling would add both delay and load to what is measured."""

    def __init__(self, informer: Informer) -> None:
        self._informer = informer

    @property
    def all(self) -> list[Json]:
        return list(self._informer.objects.values())

    async def ready(self, count: int, revision: str, timeout: float = 900) -> list[Json]:
        """Returns when `count` objects are Ready at `revision`. Any failure ends the benchmark."""

        def is_ready(obj: Json) -> bool:
            summary = View(obj)
            if summary.state in ("Failed", "Stalled"):
                raise RuntimeError(f"{key_of(obj)} failed: {summary.message}")
            return summary.ready and revision in summary.revision

        await self._until(count, is_ready, timeout)
        return self.all

    async def reach(self, count: int, holds: Callable[[Json], bool], timeout: float = 600) -> None:
        """Returns when this holds of the status of `count` objects, which may be of any kind."""
        await self._until(count, lambda obj: holds(obj.get("status", {})), timeout)

    async def _until(self, count: int, holds: Callable[[Json], bool], timeout: float) -> None:
        """Looks only at what has changed, so that the waiting costs the same for each object."""
        objects, news = self._informer.objects, asyncio.Event()
        changed, held = set(objects), set[Key]()

        def note(change: WatchEvent) -> None:
            changed.add(change.key)
            news.set()

        self._informer.listeners.append(note)
        try:
            async with asyncio.timeout(timeout):
                while True:
                    held -= changed
                    held.update(key for key in changed if key in objects and holds(objects[key]))
                    if len(held) == count:
                        return
                    changed.clear()
                    news.clear()
                    await news.wait()
        finally:
            self._informer.listeners.remove(note)


@contextlib.asynccontextmanager
async def control_plane() -> AsyncIterator[Bench]:
    """A real API server with our CRDs, in a directory that is removed afterwards."""
    toolbox = Toolbox(env=environment(), progress=progress)
    with tempfile.TemporaryDirectory(prefix="sealane-bench-") as name:
        directory = Path(name)
        async with (
            ControlPlane(directory / "plane", toolbox, controller_manager=False) as plane,
            KubeClient(load_connection(plane.kubeconfig)) as client,
        ):
            await install_crds(client)
            yield Bench(directory, plane, client, toolbox)


def says_ready(status: Json) -> bool:
    return View({"status": status}).true_condition("Ready") is not None


async def in_parallel(steps: Iterable[Awaitable[object]], tasks: int = 16) -> None:
    remaining = iter(steps)

    async def work() -> None:
        for step in remaining:
            await step

    await asyncio.gather(*(work() for _ in range(tasks)))


async def call(argv: process.Argv, cwd: Path, env: dict[str, str]) -> str:
    done = await process.run(argv, cwd=cwd, env=env, timeout=900)
    if done.code:
        raise RuntimeError(f"{argv} failed: {done.stdout.decode()}{done.stderr}")
    return done.stdout.decode().strip()


def own_seconds(*pids: int) -> float:
    """The CPU time of these processes so far, less their children's."""
    return sum(_ticks(pid, 11) for pid in pids)


def children_seconds(pid: int) -> float:
    """The CPU time of the children that have ended, and of those that they waited for."""
    return _ticks(pid, 13)


def children_faults(pid: int) -> int:
    """It grows with every child that ends, even one too brief to be charged any time."""
    return int(_stat(pid)[8])


def _ticks(pid: int, first: int) -> float:
    return sum(map(int, _stat(pid)[first : first + 2])) / os.sysconf("SC_CLK_TCK")


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def memory(pid: int) -> str:
    return f"{resident_memory(pid):.0f} MiB resident, {peak_memory(pid):.0f} MiB at its peak"


def resident_memory(pid: int) -> float:
    """In MiB."""
    return _mebibytes(pid, "VmRSS")


def peak_memory(pid: int) -> float:
    """In MiB."""
    return _mebibytes(pid, "VmHWM")


def _mebibytes(pid: int, field: str) -> float:
    return int(_fields(f"/proc/{pid}/status")[field].split()[0]) / 1024


def hardware() -> str:
    model = _fields("/proc/cpuinfo").get("model name", platform.machine())
    total = int(_fields("/proc/meminfo")["MemTotal"].split()[0]) / 1024**2
    cores = len(os.sched_getaffinity(0))
    machine = f"{cores} cores of {model}, {total:.0f} GiB, Python {platform.python_version()}"
    return f"{machine}, load average {os.getloadavg()[0]:.1f}"


def _fields(path: str) -> dict[str, str]:
    lines = (line.partition(":") for line in Path(path).read_text().splitlines())
    return {name.strip(): value.strip() for name, _, value in lines}


@dataclass(frozen=True)
class Comparison:
    """One measure in seconds, on both sides, with a value for each round."""

    name: str
    ours: Sequence[float]
    baseline: Sequence[float]
    target: float | None = None
    """The highest ratio that passes."""

    @property
    def ratios(self) -> list[float]:
        """Round by round, so that the two sides of each met much the same load."""
        return [ours / theirs for ours, theirs in zip(self.ours, self.baseline, strict=True)]

    @property
    def met(self) -> bool:
        return self.target is None or median(self.ratios) <= self.target


def report(title: str, baseline: str, rows: Sequence[Comparison], notes: Iterable[str]) -> bool:
    """Prints the medians as Markdown, and says whether every target was met."""

    table = Table("Median", "Sealane", baseline, "Ratio", "Range", "Target", box=box.MARKDOWN)
    for row in rows:
        table.add_row(
            row.name,
            f"{median(row.ours):.2f} s",
            f"{median(row.baseline):.2f} s",
            f"{median(row.ratios):.2f}",
            f"{min(row.ratios):.2f} to {max(row.ratios):.2f}",
            f"{row.target:.3g}: {'met' if row.met else 'missed'}" if row.target else "",
        )
    print(title)
    Console(width=120, highlight=False).print(table)
    print(*notes, f"Hardware: {hardware()}", sep="\n")
    return all(row.met for row in rows)


@dataclass(frozen=True)
class Reading:
    """One figure that has no baseline."""

    name: str
    value: float
    unit: str = ""
    most: float | None = None
    """The highest value that passes."""

    @property
    def met(self) -> bool:
        return self.most is None or self.value <= self.most


def report_readings(title: str, rows: Sequence[Reading]) -> bool:
    table = Table("Measure", "Result", "Target", box=box.MARKDOWN)
    for row in rows:
        verdict = "met" if row.met else "missed"
        target = "" if row.most is None else f"{row.most:g}{row.unit}: {verdict}"
        table.add_row(row.name, f"{row.value:.3g}{row.unit}", target)
    print(title)
    Console(width=120, highlight=False).print(table)
    print(f"Hardware: {hardware()}")
    return all(row.met for row in rows)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
