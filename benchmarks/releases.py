"""How much longer ChartReleases take to install than the bare `helm upgrade --install`."""

import asyncio
import sys
import time

import click

from benchmarks import harness
from benchmarks.harness import Bench, Comparison, call
from sealane.api.kinds import GIT_SOURCE
from sealane.kinds.helm.adapter import CHART_RELEASE
from sealane.kinds.helm.render.cli import GOGC
from sealane.kube import yaml
from tests.support.charts import chart_files
from tests.support.git import Repo
from tests.support.manifests import config_map, deployment, manifest

TARGET = 0.8


def chart() -> dict[str, str]:
    service = manifest("Service", "NAME", spec={"clusterIP": "None", "ports": [{"port": 80}]})
    objects = (manifest("ServiceAccount", "NAME"), config_map("NAME", a="1"), service)
    text = yaml.dump_all([*objects, deployment("NAME")]).replace("NAME", '"{{ .Release.Name }}"')
    return chart_files(templates={"all.yaml": text}, under="chart")


async def bare(bench: Bench, repo: Repo, names: list[str], concurrency: int) -> float:
    helm, turns = await bench.toolbox.path("helm"), asyncio.Semaphore(concurrency)
    env = {"KUBECONFIG": str(bench.plane.kubeconfig), "HOME": str(bench.dir), "GOGC": GOGC}

    async def install(name: str) -> None:
        async with turns:
            argv = [helm, "upgrade", "--install", name, "chart", f"--namespace={bench.namespace}"]
            await call(argv, repo.path, env)

    began = time.monotonic()
    await asyncio.gather(*map(install, names))
    return time.monotonic() - began


async def operated(bench: Bench, repo: Repo, names: list[str]) -> float:
    async with bench.watching(GIT_SOURCE) as sources, bench.watching(CHART_RELEASE) as releases:
        await bench.apply(GIT_SOURCE, "source", {"url": repo.url, "interval": "1d"})
        await sources.ready(1, "")
        source = {"kind": "GitSource", "name": "source"}
        began = time.monotonic()
        for name in names:
            spec = {"sourceRef": source, "chart": "chart", "skipAwait": True}
            await bench.apply(CHART_RELEASE, name, spec)
        installed = await releases.ready(len(names), "")
        elapsed = time.monotonic() - began
    assert all(each["status"]["status"] == "deployed" for each in installed), installed
    return elapsed


async def measure(count: int, concurrency: int, rounds: int) -> bool:
    names = [f"release-{number}" for number in range(count)]
    ours: list[float] = []
    theirs: list[float] = []
    async with harness.control_plane() as bench:
        repo = Repo(bench.dir / "repo")
        repo.commit(chart())
        async with bench.operator(f"--helm-workers={concurrency}") as operator:
            await bare(await bench.in_namespace("bare-warm"), repo, names[:1], 1)
            await operated(await bench.in_namespace("sealane-warm"), repo, names[:1])
            for number in range(1, rounds + 1):
                for side in ("bare", "sealane") if number % 2 else ("sealane", "bare"):
                    space = await bench.in_namespace(f"{side}-{number}")
                    if side == "bare":
                        theirs.append(await bare(space, repo, names, concurrency))
                    else:
                        ours.append(await operated(space, repo, names))
                harness.progress(f"Round {number}: {ours[-1]:.2f} s, bare {theirs[-1]:.2f} s")
            memory = f"Operator's memory: {harness.memory(operator.pid)}"
    title = f"{count} releases, {concurrency} at a time, {rounds} rounds"
    return harness.report(
        title, "Bare Helm", [Comparison("Install", ours, theirs, TARGET)], [memory]
    )


@click.command(context_settings={"show_default": True})
@click.option("--releases", type=click.IntRange(min=1), default=50)
@click.option("--concurrency", type=click.IntRange(min=1), default=10)
@click.option("--rounds", type=click.IntRange(min=1), default=3)
def main(releases: int, concurrency: int, rounds: int) -> None:
    """Time ChartReleases against the bare Helm. Exits 1 if the target is missed."""
    sys.exit(0 if asyncio.run(measure(releases, concurrency, rounds)) else 1)


if __name__ == "__main__":
    main()
