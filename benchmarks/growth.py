"""Whether each ManifestSet takes longer as there are more of them."""

import asyncio
import itertools
import json
import sys
import time
from collections.abc import Sequence
from statistics import median

import click

from benchmarks import harness
from benchmarks.harness import Bench, Reading, own_seconds, says_ready
from sealane.api.kinds import GIT_SOURCE
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube.resources import CONFIG_MAPS
from tests.support.git import Repo
from tests.support.manifests import config_map, manifest

TARGET_PERCENT = 25
CREATE, CHANGE, PRUNE = "Create", "Change", "Replace and prune"
CONTENT = {CREATE: ("1", ""), CHANGE: ("2", ""), PRUNE: ("2", "-new")}
# A small run is over in seconds, so it is repeated until it has had about this many sets.
SAMPLE = 500


def files_of(apps: Sequence[str], version: str, suffix: str) -> dict[str, str]:
    return {
        f"{app}/{obj['kind']}.json": json.dumps(obj)
        for app in apps
        for obj in (manifest("ServiceAccount", app), config_map(app + suffix, version=version))
    }


async def check_live(bench: Bench, apps: Sequence[str], version: str, suffix: str) -> None:
    live = await bench.client.list(CONFIG_MAPS, bench.namespace, selector="sealane.dev/hub")
    found = {each["metadata"]["name"]: each["data"]["version"] for each in live}
    if found != {app + suffix: version for app in apps}:
        raise RuntimeError(f"the objects in {bench.namespace} are not those that were asked for")


async def one_run(bench: Bench, count: int, steps: Sequence[str]) -> dict[str, float]:
    """The seconds for each set, in each step."""
    apps, repo = [f"app-{n}" for n in range(count)], Repo(bench.dir / bench.namespace)
    seconds = {}
    async with (
        bench.operator(f"--watch-namespace={bench.namespace}") as operator,
        bench.watching(GIT_SOURCE) as sources,
        bench.watching(MANIFEST_SET) as sets,
    ):
        for step in steps:
            content = CONTENT[step]
            revision = repo.commit(files_of(apps, *content))
            if step == CREATE:
                source = await bench.poll("apps", repo.url, revision)
                await sources.ready(1, revision)
            began, used = time.monotonic(), own_seconds(operator.pid)
            if step == CREATE:
                specs = {app: {"sourceRef": source, "path": app} for app in apps}
                await bench.apply_all(MANIFEST_SET, specs)
            else:
                await bench.poll("apps", repo.url, revision)
            await sets.reach(count, lambda status, r=revision: is_done(status, r), timeout=1800)
            seconds[step] = (time.monotonic() - began) / count
            processor = (own_seconds(operator.pid) - used) / count
            harness.progress(
                f"{count} sets: {step}: {seconds[step] * 1000:.1f} ms each,"
                f" with {processor * 1000:.1f} ms of the operator's processor"
            )
            await check_live(bench, apps, *content)
    return seconds


def is_done(status: dict, revision: str) -> bool:
    pruned = not any(each.get("stale") for each in status.get("inventory", ()))
    return says_ready(status) and pruned and status["lastAppliedRevision"].endswith(revision)


async def measure(sizes: Sequence[int], steps: Sequence[str]) -> bool:
    runs: dict[int, list[dict[str, float]]] = {}
    async with harness.control_plane() as plane:
        await one_run(await plane.in_namespace("warm"), 20, steps)
        for size in sizes:
            names = (f"sets-{size}-{n}" for n in range(max(SAMPLE // size, 1)))
            runs[size] = [
                await one_run(await plane.in_namespace(name), size, steps) for name in names
            ]
    rows = []
    for step in steps:
        each = {size: median(run[step] for run in runs[size]) for size in sizes}
        rows += [Reading(f"{step}: each of {size}", each[size] * 1000, " ms") for size in sizes]
        rows += [
            Reading(f"{step}: {a} to {b}", 100 * (each[b] / each[a] - 1), "%", TARGET_PERCENT)
            for a, b in itertools.pairwise(sizes)
        ]
    return harness.report_readings("ManifestSets of two objects", rows)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--sets", type=click.IntRange(min=1), multiple=True, default=(100, 1000, 5000))
@click.option("--prune", is_flag=True, help="Also a commit that makes every set prune.")
def main(sets: Sequence[int], prune: bool) -> None:
    sys.exit(not asyncio.run(measure(sets, [CREATE, CHANGE, *([PRUNE] if prune else [])])))


if __name__ == "__main__":
    main()
