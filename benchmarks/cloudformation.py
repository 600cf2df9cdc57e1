"""The time and the AWS calls that CloudFormationStacks take, beside AWS's controller for Flux."""

import asyncio
import contextlib
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click

from benchmarks import harness
from benchmarks.harness import Bench, Comparison, Objects, own_seconds
from sealane.kinds.cloudformation.adapter import CLOUDFORMATION_STACK
from tests.support import aws as stand_in
from tests.support.flux import ArtifactServer, Flux, artifact_server

TARGET = 0.5
BUCKET = "templates"
FLAGS = (f"--aws-region={stand_in.REGION}", f"--template-bucket={BUCKET}", "--concurrent=4")
# A call that comes after the last object is Ready still counts.
QUIET_SECONDS = 1


@dataclass(frozen=True)
class Sample:
    wall: float
    processor: float
    calls: int


class Side:
    """One controller, with a namespace of its own."""

    def __init__(
        self, bench: Bench, pid: int, stacks: Objects, aws: stand_in.FakeAws, files: ArtifactServer
    ) -> None:
        self._bench, self._stacks, self._aws = bench, stacks, aws
        self._flux = Flux(bench.client, bench.namespace, files)
        self.name, self.pid = bench.namespace, pid
        self.created: list[Sample] = []
        self.advanced: list[Sample] = []

    async def round(self, source: str, count: int) -> tuple[Sample, Sample]:
        """New stacks from a new source, and then a commit that touches no template."""
        names = [f"{self.name}-{source}-{number}" for number in range(count)]
        ref = await self._bench.flux_source(source)
        files = {"template.yaml": stand_in.template(source)}
        revision = await self._flux.publish(source, files)

        async def create() -> str:
            for name in names:
                spec = {"stackName": name, "interval": "1h", "sourceRef": ref}
                await self._bench.apply(CLOUDFORMATION_STACK, name, spec)
            return revision

        created = await self._until_ready(create(), count)
        for name in names:
            assert await self._aws.outputs(name) == {"Value": source}, name
        commit = self._flux.publish(source, files | {"README.md": "New."})
        return created, await self._until_ready(commit, count)

    async def _until_ready(self, change: Awaitable[str], count: int) -> Sample:
        began, used, calls = time.monotonic(), own_seconds(self.pid), self._aws.faults.count()
        await self._stacks.ready(count, await change, timeout=120)
        wall = time.monotonic() - began
        await asyncio.sleep(QUIET_SECONDS)
        return Sample(wall, own_seconds(self.pid) - used, self._aws.faults.count() - calls)


@contextlib.asynccontextmanager
async def running_sides(peer: Path | None, crds: Path | None) -> AsyncIterator[list[Side]]:
    async with contextlib.AsyncExitStack() as exits:
        enter = exits.enter_async_context
        url = exits.enter_context(stand_in.running_ministack())
        aws = await enter(stand_in.fake_aws(url, corrected=False))
        await aws.create_bucket(BUCKET)
        os.environ.update(aws.env)
        plane, files = await enter(harness.control_plane()), await enter(artifact_server())
        await plane.install_flux(crds)

        bench = await plane.in_namespace("sealane")
        started = [(bench, bench.operator(*FLAGS, "--watch-namespace=sealane"))]
        if peer:
            bench = await plane.in_namespace("original")
            argv = [str(peer), *FLAGS, "--watch-all-namespaces=false"]
            started.append((bench, bench.peer(argv, aws.env | {"RUNTIME_NAMESPACE": "original"})))
        sides = []
        for bench, process in started:
            child, stacks = await enter(process), await enter(bench.watching(CLOUDFORMATION_STACK))
            sides.append(Side(bench, child.pid, stacks, aws, files))
        yield sides


async def measure(count: int, rounds: int, peer: Path | None, crds: Path | None) -> bool:
    async with running_sides(peer, crds) as sides:
        for side in sides:
            harness.progress(f"Warming up {side.name}")
            await side.round("warm", 1)
        for number in range(1, rounds + 1):
            for side in sides if number % 2 else reversed(sides):
                created, advanced = await side.round(f"round{number}", count)
                side.created.append(created)
                side.advanced.append(advanced)
                harness.progress(f"Round {number}, {side.name}: {created}, then {advanced}")
        return report(f"{count} CloudFormationStacks, {rounds} rounds", sides)


def report(title: str, sides: Sequence[Side]) -> bool:
    ours, *peers = sides
    silent = not any(sample.calls for sample in ours.advanced)
    notes = [
        f"{side.name}: to create, {_medians(side.created)}; to advance, {_medians(side.advanced)};"
        f" {harness.memory(side.pid)}"
        for side in sides
    ]
    notes.append(
        f"No AWS call for a commit that touches no template: {'met' if silent else 'missed'}"
    )
    if not peers:
        print(title, *notes, f"Hardware: {harness.hardware()}", sep="\n")
        return silent
    rows = [
        Comparison("Create", _walls(ours.created), _walls(peers[0].created), TARGET),
        Comparison("Advance", _walls(ours.advanced), _walls(peers[0].advanced)),
    ]
    return harness.report(title, "Original", rows, notes) and silent


def _walls(samples: Sequence[Sample]) -> list[float]:
    return [sample.wall for sample in samples]


def _medians(samples: Sequence[Sample]) -> str:
    processor, calls = median(s.processor for s in samples), median(s.calls for s in samples)
    return f"{median(_walls(samples)):.2f} s ({processor:.2f} s of processor) and {calls:g} calls"


@click.command(context_settings={"show_default": True})
@click.option("--stacks", type=click.IntRange(min=1), default=20)
@click.option("--rounds", type=click.IntRange(min=1), default=3)
@click.option(
    "--peer",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="The original controller's binary. Without it, only Sealane is measured.",
)
@click.option(
    "--flux-crds",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the CRDs of Flux's source-controller v1.2.5, which the peer needs.",
)
def main(stacks: int, rounds: int, peer: Path | None, flux_crds: Path | None) -> None:
    """Time CloudFormationStacks against ministack. Exits 1 if a target is missed."""
    if peer and not flux_crds:
        raise click.UsageError("--peer needs --flux-crds")
    stand_in.keep_from_aws()
    if peer:
        stand_in.ministack()
        harness.leave_the_network()
    sys.exit(0 if asyncio.run(measure(stacks, rounds, peer, flux_crds)) else 1)


if __name__ == "__main__":
    main()
