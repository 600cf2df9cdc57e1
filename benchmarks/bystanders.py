"""The memory that Secrets cost the operator when nothing of its own refers to them."""

import asyncio
import base64
import json
import random
import sys

import click

from benchmarks import harness
from benchmarks.harness import Bench, Reading, own_seconds
from sealane.kinds.helm.adapter import CHART_RELEASE
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube.resources import SECRETS
from tests.support.charts import chart_files
from tests.support.git import Repo
from tests.support.manifests import manifest

TARGET = 30
SIZE = 50 * 1024


async def create(bench: Bench) -> None:
    """Every reason to watch Secrets: one is read, one is written, and Helm keeps its records."""
    repo, secret = Repo(bench.dir / "repo"), manifest("Secret", "made", stringData={"v": "v${V}"})
    revision = repo.commit({"app/secret.json": json.dumps(secret)} | chart_files(under="chart"))
    source = {"sourceRef": await bench.poll("source", repo.url, revision)}
    source["drift"] = {"interval": "1h"}
    given = [{"kind": "Secret", "name": "given"}]
    await bench.apply(MANIFEST_SET, "app", source | {"path": "app", "substituteFrom": given})
    await bench.apply(CHART_RELEASE, "chart", source | {"chart": "chart"})


async def rotate(bench: Bench, runs: int) -> None:
    """The operator has seen every earlier change to a Secret once it has acted on this one."""
    given = manifest("Secret", "given", namespace=bench.namespace, stringData={"V": f"v-{runs}"})
    await bench.client.apply(SECRETS, given)
    async with bench.watching(MANIFEST_SET) as sets, bench.watching(CHART_RELEASE) as releases:
        await sets.reach(1, lambda status: len(status.get("history", ())) == runs)
        await sets.ready(1, "")
        await releases.ready(1, "")
    await asyncio.sleep(2)


async def add_secrets(bench: Bench, count: int) -> None:
    data = {"value": base64.b64encode(random.Random(0).randbytes(SIZE)).decode()}
    secrets = (
        manifest("Secret", f"s{n}", namespace=bench.namespace, data=data) for n in range(count)
    )
    await harness.in_parallel((bench.client.create(SECRETS, each) for each in secrets), 4)


async def measure(count: int) -> bool:
    async with harness.control_plane() as bench:
        async with bench.operator() as operator:
            await create(bench)
            await rotate(bench, 1)
            without, used = harness.peak_memory(operator.pid), own_seconds(operator.pid)
            harness.progress(f"Creating {count} Secrets")
            await add_secrets(bench, count)
            await rotate(bench, 2)
            arriving, used = harness.peak_memory(operator.pid), own_seconds(operator.pid) - used
        async with bench.operator() as operator:
            await rotate(bench, 3)
            starting = harness.peak_memory(operator.pid)
    rows = [
        Reading("Peak memory without them", without, " MiB"),
        Reading("More, as they are created", arriving - without, " MiB", TARGET),
        Reading("More, for an operator that starts among them", starting - without, " MiB", TARGET),
        Reading("CPU time, as they are created", used, " s"),
    ]
    return harness.report_readings(f"{count} Secrets of 50 KiB, beside ours", rows)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--secrets", type=click.IntRange(min=1), default=20_000)
def main(secrets: int) -> None:
    sys.exit(not asyncio.run(measure(secrets)))


if __name__ == "__main__":
    main()
