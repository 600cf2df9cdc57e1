"""How soon one app follows a commit to a very large repository, which many other apps share."""

import asyncio
import json
import sys
import time
from collections.abc import Mapping
from statistics import median

import click

from benchmarks import harness
from benchmarks.harness import Reading
from sealane.api.kinds import GIT_SOURCE
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube.resources import CONFIG_MAPS
from tests.support.git import Repo
from tests.support.manifests import config_map

TARGET_SECONDS = 2


def commit(repo: Repo, files: Mapping[str, str], parent: str = "") -> str:
    """With no working tree, which would take far longer to write than all that is measured."""
    lines = ["commit refs/heads/main", "committer B <b@example.com> 0 +0000", "data 0"]
    lines += [f"from {parent}"] if parent else []
    for path, text in files.items():
        lines += [f"M 100644 inline {path}", f"data {len(text)}", text]
    repo.git("fast-import", "--quiet", stdin="\n".join([*lines, ""]))
    return repo.git("rev-parse", "main")


def app_file(app: str, version: int) -> dict[str, str]:
    return {f"apps/{app}/all.json": json.dumps(config_map(app, version=str(version)))}


async def measure(files: int, count: int, rounds: int) -> bool:
    apps = [f"app-{number}" for number in range(count)]
    content = {f"src/{n % 50}/{n % 1999}/file-{n}.txt": f"{n}\n" * 50 for n in range(files - count)}
    for app in apps:
        content |= app_file(app, 0)
    fetches, applies = [], []
    async with (
        harness.control_plane() as bench,
        bench.operator() as operator,
        bench.watching(GIT_SOURCE) as sources,
        bench.watching(MANIFEST_SET) as sets,
    ):
        repo = Repo(bench.dir / "repo")
        revision = commit(repo, content)
        source = await bench.poll("apps", repo.url, revision)
        specs = {app: {"sourceRef": source, "path": f"apps/{app}"} for app in apps}
        await bench.apply_all(MANIFEST_SET, specs)
        await sets.ready(count, revision)
        for number in range(1, rounds + 1):
            app = apps[number % count]
            revision = commit(repo, app_file(app, number), revision)
            began = time.monotonic()
            await bench.poll("apps", repo.url, revision)
            await sources.ready(1, revision)
            fetched = time.monotonic()
            await sets.reach(1, lambda status, r=revision: has_run(status, r))
            fetches.append(fetched - began)
            applies.append(time.monotonic() - fetched)
            harness.progress(f"Round {number}: {fetches[-1]:.2f} s, then {applies[-1]:.2f} s")
            live = await bench.client.get(CONFIG_MAPS, bench.namespace, app)
            assert live["data"] == {"version": str(number)}, live
            await sets.ready(count, revision)
        peak = harness.peak_memory(operator.pid)
    wholes = [sum(pair) for pair in zip(fetches, applies, strict=True)]
    rows = [
        Reading("From the request to the source's new revision, median", median(fetches), " s"),
        Reading("From there to the app Ready, median", median(applies), " s"),
        Reading("Both, median", median(wholes), " s"),
        Reading("Both, slowest", max(wholes), " s", TARGET_SECONDS),
        Reading("Peak memory", peak, " MiB"),
    ]
    return harness.report_readings(f"{files} files, {count} apps, {rounds} commits", rows)


def has_run(status: dict, revision: str) -> bool:
    """The other apps only note the revision."""
    return harness.says_ready(status) and status["history"][0]["revision"].endswith(revision)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--files", type=click.IntRange(min=1), default=50_000)
@click.option("--apps", type=click.IntRange(min=1), default=200)
@click.option("--rounds", type=click.IntRange(min=1), default=9)
def main(files: int, apps: int, rounds: int) -> None:
    sys.exit(not asyncio.run(measure(files, apps, rounds)))


if __name__ == "__main__":
    main()
