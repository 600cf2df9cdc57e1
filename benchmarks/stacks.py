"""How much longer Stacks take to follow a commit than the bare Pulumi CLI takes to apply it."""

import asyncio
import json
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click

from benchmarks import harness
from benchmarks.harness import Bench, Comparison, Objects, call, children_seconds, own_seconds
from sealane.kinds.pulumi.adapter import STACK
from sealane.tools.toolbox import Pulumi

TARGET = 1.1
PASSPHRASE = "for the benchmark only"


@dataclass(frozen=True)
class Sample:
    """In seconds. All but `wall` are CPU time."""

    wall: float
    tools: float
    operator: float = 0
    plane: float = 0

    @property
    def processor(self) -> float:
        return self.tools + self.operator + self.plane


async def commit(repo: Path, number: int) -> str:
    """A program with no provider, so that no cloud's time hides ours. It exports `number`."""
    project = {"name": "app", "runtime": "yaml", "outputs": {"number": number}}
    (repo / "Pulumi.yaml").write_text(json.dumps(project))
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    await call([*git, "init", "--initial-branch=main"], repo, env)
    await call([*git, "add", "Pulumi.yaml"], repo, env)
    await call([*git, "commit", "--message", str(number)], repo, env)
    return await call([*git, "rev-parse", "HEAD"], repo, env)


class Bare:
    """The CLI in a checkout that is already at the new commit, with a backend of its own."""

    def __init__(self, bench: Bench, pulumi: Pulumi, names: Sequence[str], workers: int) -> None:
        self._repo, self._state = bench.dir / "repo", bench.dir / "bare-state"
        self._pulumi, self._names, self._workers = pulumi, names, asyncio.Semaphore(workers)
        self._state.mkdir()
        self._env = harness.environment() | {
            "PATH": os.pathsep.join([*map(str, pulumi.bin_dirs), os.environ["PATH"]]),
            "PULUMI_HOME": str(bench.dir / "bare-home"),
            "PULUMI_BACKEND_URL": self._state.as_uri(),
            "PULUMI_CONFIG_PASSPHRASE": PASSPHRASE,
        }

    async def create(self) -> None:
        await self._for_each("stack", "init", "--no-select")

    async def update(self, number: int) -> Sample:
        began, used = time.monotonic(), children_seconds(os.getpid())
        printed = await self._for_each("up", "--yes", "--skip-preview")
        sample = Sample(time.monotonic() - began, children_seconds(os.getpid()) - used)
        assert all(f" {number}\n" in text.partition("Outputs:")[2] for text in printed), printed
        return sample

    async def _for_each(self, *arguments: str) -> list[str]:
        async def one(name: str) -> str:
            argv = [str(self._pulumi.path), *arguments, "--non-interactive", f"--stack={name}"]
            async with self._workers:
                return await call(argv, self._repo, self._env)

        return await asyncio.gather(*map(one, self._names))


class Operated:
    """Stacks that share one GitSource, which a request makes look for the new commit."""

    def __init__(self, bench: Bench, pid: int, stacks: Objects, names: Sequence[str]) -> None:
        self._bench, self._pid, self._stacks, self._names = bench, pid, stacks, names

    async def create(self) -> None:
        state = self._bench.dir / "state"
        state.mkdir()
        passphrase = {"type": "Literal", "literal": {"value": PASSPHRASE}}
        for name in self._names:
            spec = {
                "stack": name,
                "sourceRef": {"kind": "GitSource", "name": "source"},
                "backend": state.as_uri(),
                "envRefs": {"PULUMI_CONFIG_PASSPHRASE": passphrase},
            }
            await self._bench.apply(STACK, name, spec)

    async def request(self, revision: str) -> None:
        await self._bench.poll("source", (self._bench.dir / "repo").as_uri(), revision)

    async def update(self, number: int, revision: str) -> Sample:
        before = self._meters()
        await self.request(revision)
        stacks = await self._stacks.ready(len(self._names), revision)
        sample = Sample(*(end - start for start, end in zip(before, self._meters(), strict=True)))
        assert all(stack["status"]["outputs"] == {"number": number} for stack in stacks), stacks
        return sample

    def _meters(self) -> tuple[float, ...]:
        plane = own_seconds(*self._bench.plane.pids.values())
        return time.monotonic(), children_seconds(self._pid), own_seconds(self._pid), plane


async def measure(count: int, workers: int, rounds: int) -> bool:
    names = [f"stack-{number}" for number in range(count)]
    ours: list[Sample] = []
    theirs: list[Sample] = []
    async with harness.control_plane() as bench:
        pulumi, repo = await bench.toolbox.pulumi("yaml"), bench.dir / "repo"
        repo.mkdir()
        revision = await commit(repo, 0)
        async with (
            bench.operator(f"--stack-workers={workers}") as operator,
            bench.watching(STACK) as stacks,
        ):
            harness.progress(f"Creating {count} stacks on each side")
            bare = Bare(bench, pulumi, names, workers)
            operated = Operated(bench, operator.pid, stacks, names)
            await bare.create()
            await bare.update(0)
            await operated.request(revision)
            await operated.create()
            await stacks.ready(count, revision)
            for number in range(1, rounds + 1):
                revision = await commit(repo, number)
                if number % 2:
                    theirs.append(await bare.update(number))
                ours.append(await operated.update(number, revision))
                if not number % 2:
                    theirs.append(await bare.update(number))
                harness.progress(
                    f"Round {number}: {ours[-1].wall:.2f} s, bare {theirs[-1].wall:.2f} s"
                )
            memory = harness.memory(operator.pid)
    version = ".".join(map(str, pulumi.version))
    title = f"{count} Stacks, {workers} at a time, {rounds} rounds, Pulumi {version}"
    return report(title, ours, theirs, memory)


def report(title: str, ours: list[Sample], theirs: list[Sample], memory: str) -> bool:
    rows = [
        Comparison("Wall time", [s.wall for s in ours], [s.wall for s in theirs], TARGET),
        Comparison("CPU time", [s.processor for s in ours], [s.processor for s in theirs]),
    ]
    shares = (
        f"Sealane's CPU time: {median(s.tools for s in ours):.2f} s in pulumi and git,"
        f" {median(s.operator for s in ours):.2f} s in the operator,"
        f" {median(s.plane for s in ours):.2f} s in the API server and etcd"
    )
    return harness.report(title, "Bare CLI", rows, [shares, f"Operator's memory: {memory}"])


@click.command(context_settings={"show_default": True})
@click.option("--stacks", type=click.IntRange(min=1), default=20)
@click.option("--concurrency", type=click.IntRange(min=1), default=10)
@click.option("--rounds", type=click.IntRange(min=1), default=5)
def main(stacks: int, concurrency: int, rounds: int) -> None:
    """Time Stacks against the bare CLI. Exits 1 if the target is missed."""
    sys.exit(0 if asyncio.run(measure(stacks, concurrency, rounds)) else 1)


if __name__ == "__main__":
    main()
