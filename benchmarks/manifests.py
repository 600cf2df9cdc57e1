"""The time that ManifestSets take, beside direct writes and Flux's kustomize-controller."""

import asyncio
import contextlib
import os
import sys
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import click

from benchmarks import harness
from benchmarks.harness import Bench, Comparison, Objects, own_seconds
from sealane.api.model import Json
from sealane.base.process import ChildProcess
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube import yaml
from sealane.kube.discovery import Discovery
from sealane.kube.resources import Resource
from tests.support.flux import ArtifactServer, Flux, artifact_server
from tests.support.manifests import config_map, deployment, manifest

DIRECT_TARGET, PEER_TARGET, MEMORY_TARGET = 3, 1 / 7, 131
DIRECT_TASKS, PEER_WORKERS = 16, 20
STEPS = CREATE, CHANGE_ALL, CHANGE_ONE = "Create", "Change all", "Change one"
# Events trail the last Ready. They count as CPU time, and must not slow the next step.
QUIET_SECONDS = 1

Versions = dict[str, str]
"""The version of each app, by its name."""


def objects_of(app: str, version: str, namespace: str) -> list[Json]:
    """The Service is headless, so that the cluster's range of addresses limits nothing."""
    service = {"clusterIP": "None", "selector": {"app": app}, "ports": [{"port": 80}]}
    container = {"name": "main", "image": f"example/app:{version}"}
    objects = [
        manifest("ServiceAccount", app),
        config_map(app, version=version),
        manifest("Service", app, spec=service),
        deployment(app, pod={"serviceAccountName": app, "containers": [container]}),
    ]
    for obj in objects:
        obj["metadata"] |= {"namespace": namespace, "labels": {"version": version}}
    return objects


async def resources_of(bench: Bench) -> dict[str, Resource]:
    discovery = Discovery(bench.client)
    return {
        obj["kind"]: await discovery.resource(obj["apiVersion"], obj["kind"])
        for obj in objects_of("any", "any", "any")
    }


async def check_live(bench: Bench, versions: Versions) -> dict[tuple[str, str], str]:
    """Every object must be at its app's version. Returns the resourceVersion of each."""
    resources = await resources_of(bench)
    live = {
        (obj["metadata"]["name"], kind): obj["metadata"]
        for kind, resource in resources.items()
        for obj in await bench.client.list(resource, bench.namespace, selector="version")
    }
    found = {id: metadata["labels"]["version"] for id, metadata in live.items()}
    if found != {(app, kind): each for app, each in versions.items() for kind in resources}:
        raise RuntimeError(f"the objects in {bench.namespace} are not those that were asked for")
    return {id: metadata["resourceVersion"] for id, metadata in live.items()}


async def write_directly(bench: Bench, versions: Versions) -> float:
    resources = await resources_of(bench)
    objects = [obj for app in versions.items() for obj in objects_of(*app, bench.namespace)]
    began = time.monotonic()
    writes = (bench.client.apply(resources[o["kind"]], o, manager="benchmark") for o in objects)
    await harness.in_parallel(writes, DIRECT_TASKS)
    seconds = time.monotonic() - began
    await check_live(bench, versions)
    return seconds


@dataclass
class Round:
    """The seconds that one controller took for each step."""

    wall: dict[str, float] = field(default_factory=dict)
    processor: dict[str, float] = field(default_factory=dict)
    direct: dict[str, float] = field(default_factory=dict)
    peak: float = 0
    isolated: bool = False
    """Whether a commit to one app wrote to that app's objects alone."""


class Side:
    """One controller, with a namespace of its own."""

    def __init__(self, bench: Bench, pid: int, sets: Objects, files: ArtifactServer) -> None:
        self._bench, self._pid, self._sets = bench, pid, sets
        self._flux = Flux(bench.client, bench.namespace, files)

    async def round(self, apps: Sequence[str], *, change_one: bool) -> Round:
        """The direct writes come just before each step, so that both meet much the same load."""
        result = Round()
        direct = await self._bench.in_namespace(f"{self._bench.namespace}-direct")
        for step, version in ((CREATE, "v1"), (CHANGE_ALL, "v2")):
            versions = dict.fromkeys(apps, version)
            result.direct[step] = await write_directly(direct, versions)
            harness.progress(f"{direct.namespace}: {step}: {result.direct[step]:.2f} s")
            before = await self._converge(step, versions, result)
        if change_one:
            after = await self._converge(CHANGE_ONE, versions | {apps[0]: "v3"}, result)
            result.isolated = {id[0] for id in after if after[id] != before[id]} == {apps[0]}
        result.peak = harness.peak_memory(self._pid)
        return result

    async def _converge(
        self, step: str, versions: Versions, result: Round
    ) -> dict[tuple[str, str], str]:
        files = {
            f"{app}/{obj['kind'].lower()}.yaml": yaml.dump(obj)
            for app, version in versions.items()
            for obj in objects_of(app, version, self._bench.namespace)
        }
        artifact = self._flux.server.add(files, self._bench.namespace)
        began, used = time.monotonic(), own_seconds(self._pid)
        await self._flux.report("apps", artifact=artifact)
        await self._sets.reach(len(versions), lambda each: _is_ready(each, artifact["revision"]))
        result.wall[step] = time.monotonic() - began
        await asyncio.sleep(QUIET_SECONDS)
        result.processor[step] = own_seconds(self._pid) - used
        took = f"{result.wall[step]:.2f} s at a load average of {os.getloadavg()[0]:.1f}"
        harness.progress(f"{self._bench.namespace}: {step}: {took}")
        return await check_live(self._bench, versions)


def _is_ready(status: Json, revision: str) -> bool:
    return status.get("lastAppliedRevision") == revision and harness.says_ready(status)


@contextlib.asynccontextmanager
async def waiting_side(bench: Bench, apps: Sequence[str], peer: Path | None) -> AsyncIterator[Side]:
    """A new process, which has seen an object for each app and waits for their source."""
    process: contextlib.AbstractAsyncContextManager[ChildProcess]
    if peer:
        kind = await Discovery(bench.client).preferred(
            "kustomize.toolkit.fluxcd.io", "Kustomization"
        )
        argv = [str(peer), f"--concurrent={PEER_WORKERS}", "--watch-all-namespaces=false"]
        env = {"RUNTIME_NAMESPACE": bench.namespace, "TMPDIR": str(bench.dir)}
        process, spec = bench.peer(argv, env), {"interval": "1h", "prune": True}
    else:
        kind = Resource.of(MANIFEST_SET)
        process, spec = bench.operator(f"--watch-namespace={bench.namespace}"), {"skipAwait": True}
    async with process as child, bench.watching(kind) as sets, artifact_server() as files:
        source = await bench.flux_source("apps")
        for app in apps:
            await bench.apply(kind, app, spec | {"sourceRef": source, "path": app})
        await sets.reach(len(apps), lambda status: "conditions" in status)
        await asyncio.sleep(QUIET_SECONDS)
        yield Side(bench, child.pid, sets, files)


async def measure(count: int, rounds: int, peer: Path | None, crds: Sequence[Path]) -> bool:
    apps = [f"app-{number}" for number in range(count)]
    async with harness.control_plane() as plane:
        await plane.install_flux(*crds)
        await write_directly(await plane.in_namespace("warm"), dict.fromkeys(apps[:20], "v1"))

        async def one_round(namespace: str, peer: Path | None = None) -> Round:
            async with waiting_side(await plane.in_namespace(namespace), apps, peer) as side:
                return await side.round(apps, change_one=not peer)

        ours = [await one_round(f"sealane-{number + 1}") for number in range(rounds)]
        theirs = await one_round("peer", peer) if peer else None
    return report(f"{count} apps of four objects, {rounds} rounds", ours, theirs)


def report(title: str, ours: Sequence[Round], theirs: Round | None) -> bool:
    walls = {step: [each.wall[step] for each in ours] for step in STEPS}
    rows = [
        Comparison(f"{step}, directly", walls[step], [r.direct[step] for r in ours], DIRECT_TARGET)
        for step in (CREATE, CHANGE_ALL)
    ]
    notes = [f"Sealane: {_costs(ours)}"]
    if theirs:
        rows += [
            Comparison(f"{step}, by the peer", walls[step], [seconds] * len(ours), PEER_TARGET)
            for step, seconds in theirs.wall.items()
        ]
        direct = " and ".join(f"{seconds:.2f} s" for seconds in theirs.direct.values())
        notes.append(f"The peer: {_costs([theirs])}; the direct writes beside it took {direct}")
    checks = {
        f"Under {MEMORY_TARGET} MiB": all(each.peak < MEMORY_TARGET for each in ours),
        "A commit to one app writes to its objects alone": all(each.isolated for each in ours),
    }
    notes += [f"{name}: {'met' if met else 'missed'}" for name, met in checks.items()]
    return harness.report(title, "Baseline", rows, notes) and all(checks.values())


def _costs(rounds: Sequence[Round]) -> str:
    steps = [
        f"{step.lower()} {median(each.wall[step] for each in rounds):.2f} s"
        f" ({median(each.processor[step] for each in rounds):.2f} s of processor)"
        for step in rounds[0].wall
    ]
    return f"{', '.join(steps)}; {max(each.peak for each in rounds):.0f} MiB at its peak"


@click.command(context_settings={"show_default": True})
@click.option("--apps", type=click.IntRange(min=1), default=200)
@click.option("--rounds", type=click.IntRange(min=1), default=3, help="The peer runs only one.")
@click.option(
    "--peer",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="kustomize-controller's binary. Without it, the direct writes are the only baseline.",
)
@click.option(
    "--peer-crds",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    multiple=True,
    help="A folder of CRDs. Repeat it to give both the peer's own and source-controller's.",
)
def main(apps: int, rounds: int, peer: Path | None, peer_crds: Sequence[Path]) -> None:
    """Time ManifestSets against a real API server. Exits 1 if a target is missed."""
    if peer and not peer_crds:
        raise click.UsageError("--peer needs --peer-crds")
    if peer:
        harness.leave_the_network()
    sys.exit(0 if asyncio.run(measure(apps, rounds, peer, peer_crds)) else 1)


if __name__ == "__main__":
    main()
