"""What thousands of objects of every kind cost while nothing changes, and at a restart.

Each set and release has objects on the cluster, and repairs their drift, as it does by default.
"""

import asyncio
import contextlib
import json
import os
import sys
import time
from dataclasses import dataclass

import aiohttp
import click

from benchmarks import harness
from benchmarks.harness import Bench, Reading, own_seconds, says_ready
from sealane.api import kinds
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.view import View
from sealane.kinds.cloudformation.adapter import CLOUDFORMATION_STACK
from sealane.kinds.helm.adapter import CHART_RELEASE
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kinds.pulumi.adapter import STACK
from sealane.kube.resources import CONFIG_MAPS, Resource
from sealane.registry import DEPLOYABLES
from tests.support import aws
from tests.support.charts import chart_files
from tests.support.endpoints import free_addresses
from tests.support.git import Repo
from tests.support.manifests import config_map, manifest
from tests.support.operator_process import descendants
from tests.support.pulumi import literal
from tests.support.waiting import until

MEMORY_TARGET, PERCENT_TARGET, RESTART_TARGET = 300, 1, 15
SHARES = {
    kinds.CLUSTER: 0.1,
    kinds.PROGRAM: 0.01,
    STACK: 0.01,
    CHART_RELEASE: 0.02,
    CLOUDFORMATION_STACK: 0.04,
}
"""The rest are ManifestSets, with a FleetRelease's child on each Cluster among them."""
SINGLES = (kinds.GIT_SOURCE, kinds.ROLLOUT_SEQUENCE, kinds.FLEET_RELEASE, kinds.ROLLOUT)
BUCKET = "templates"
_WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE")


def counts_of(total: int) -> dict[Kind, int]:
    counts = {kind: max(round(share * total), 1) for kind, share in SHARES.items()}
    counts |= dict.fromkeys(SINGLES, 1)
    return counts | {MANIFEST_SET: total - sum(counts.values())}


def app_files(name: str) -> dict[str, str]:
    service = manifest("Service", name, spec={"clusterIP": "None", "ports": [{"port": 80}]})
    objects = (manifest("ServiceAccount", name), config_map(name, a="1"), service)
    return {f"apps/{name}/{obj['kind']}.json": json.dumps(obj) for obj in objects}


async def populate(bench: Bench, counts: dict[Kind, int]) -> None:
    def names(kind: Kind, less: int = 0) -> list[str]:
        return [f"{kind.kind.lower()}-{number}" for number in range(counts[kind] - less)]

    apps = names(MANIFEST_SET, less=counts[kinds.CLUSTER])
    files = chart_files(under="chart") | {"template.yaml": aws.template()}
    files["web/config.json"] = json.dumps(config_map("${NAME}", a="1"))
    for app in apps:
        files |= app_files(app)
    repo, state = Repo(bench.dir / "repo"), bench.dir / "state"
    state.mkdir()
    source = {"sourceRef": await bench.poll("source", repo.url, repo.commit(files))}
    passphrase = {"PULUMI_CONFIG_PASSPHRASE": literal("for the benchmark only")}
    for program, stack in zip(names(kinds.PROGRAM), names(STACK), strict=True):
        head = {"apiVersion": kinds.PROGRAM.api_version, "kind": kinds.PROGRAM.kind}
        body = {"metadata": {"namespace": bench.namespace, "name": program}}
        body["program"] = {"outputs": {"name": program}}
        await bench.client.apply(Resource.of(kinds.PROGRAM), head | body)
        spec = {"programRef": {"name": program}, "backend": state.as_uri(), "envRefs": passphrase}
        await bench.apply(STACK, stack, spec | {"stack": "dev"})
    specs: dict[Kind, dict[str, Json]] = {
        CLOUDFORMATION_STACK: {
            name: source | {"stackName": name, "interval": "1h"}
            for name in names(CLOUDFORMATION_STACK)
        },
        CHART_RELEASE: {n: source | {"chart": "chart"} for n in names(CHART_RELEASE)},
        kinds.CLUSTER: {name: {} for name in names(kinds.CLUSTER)},
        MANIFEST_SET: {name: source | {"path": f"apps/{name}"} for name in apps},
    }
    child = source | {"path": "web", "substitute": {"NAME": "${cluster.name}"}}
    release = {"sequenceRef": {"name": "main"}, "template": {"kind": "ManifestSet", "spec": child}}
    stage = {"fleetProjects": [bench.namespace], "maxConcurrency": "100%"}
    specs |= {kinds.ROLLOUT_SEQUENCE: {"main": {"stages": [stage]}}}
    specs |= {kinds.FLEET_RELEASE: {"web": release}}
    for kind, each in specs.items():
        await bench.apply_all(kind, each)
    for kind, count in counts.items():
        async with bench.watching(kind) as objects:
            await objects.reach(count, lambda status, k=kind: is_done(k, status), timeout=1800)
        harness.progress(f"{count} of {kind.kind} are at rest")


def is_done(kind: Kind, status: Json) -> bool:
    return kind is kinds.PROGRAM or says_ready(status) or status.get("state") == "COMPLETED"


async def writes(bench: Bench) -> int:
    """By the API server's own count, less the Lease that it renews for itself."""
    lines = await bench.client.lines("/metrics", b"apiserver_request_total{")
    ours = (line for line in lines if 'resource="leases"' not in line)
    verbs = [f'verb="{verb}"' for verb in _WRITES]
    return sum(int(float(line.split()[-1])) for line in ours if any(v in line for v in verbs))


async def runs(bench: Bench) -> int:
    lists = [await bench.client.list(Resource.of(kind)) for kind in DEPLOYABLES.values()]
    return sum(obj["status"]["runCount"] for each in lists for obj in each)


async def not_in_sync(bench: Bench) -> int:
    """Count the sets and releases that do not report that drift is watched and absent."""
    lists = [await bench.client.list(Resource.of(kind)) for kind in (MANIFEST_SET, CHART_RELEASE)]
    found = (View(obj).condition(DRIFTED) or {} for each in lists for obj in each)
    return sum(each.get("status") != "False" for each in found)


async def seconds_to_repair(bench: Bench) -> float:
    """Edit one set's ConfigMap by hand. Its repair shows that the watches are live."""
    where = (CONFIG_MAPS, bench.namespace, f"{MANIFEST_SET.kind.lower()}-0")

    async def is_repaired() -> bool:
        return bool((await bench.client.get(*where))["data"] == {"a": "1"})

    began = time.monotonic()
    await bench.client.patch(*where, {"data": {"a": "by hand"}})
    await until(is_repaired)
    return time.monotonic() - began


async def last_busy(pid: int) -> float:
    """The time at which a process stopped working, once it has done next to nothing for 3 s."""
    busy, used = time.monotonic(), own_seconds(pid)
    while time.monotonic() - busy < 3:
        await asyncio.sleep(0.25)
        before, used = used, own_seconds(pid)
        if used - before > 0.03 or descendants(pid):
            busy = time.monotonic()
    return busy


@dataclass(frozen=True)
class Running:
    bench: Bench
    pid: int
    address: str

    async def answers(self, path: str) -> bool:
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"http://{self.address}{path}") as answer:
                await answer.read()
                return answer.ok
        return False

    async def rest(self, name: str, seconds: float) -> list[Reading]:
        pid = self.pid
        await last_busy(pid)
        written, children = await writes(self.bench), harness.children_faults(pid)
        used = own_seconds(pid)
        await asyncio.sleep(seconds)
        percent = 100 * (own_seconds(pid) - used) / seconds
        forked = bool(descendants(pid)) or harness.children_faults(pid) != children
        used = own_seconds(pid)
        assert await self.answers("/metrics")
        return [
            Reading(f"{name}: processor", percent, "%", PERCENT_TARGET),
            Reading(f"{name}: one scrape's CPU time", own_seconds(pid) - used, " s"),
            Reading(f"{name}: memory", harness.resident_memory(pid), " MiB", MEMORY_TARGET),
            Reading(f"{name}: processes started", forked, most=0),
            Reading(f"{name}: writes", await writes(self.bench) - written, most=0),
            Reading(f"{name}: not known to be in sync", await not_in_sync(self.bench), most=0),
        ]


async def measure(total: int, seconds: float) -> bool:
    counts, (address,) = counts_of(total), free_addresses(1)
    flags = [f"--metrics-addr={address}", f"--health-addr={address}"]
    flags += [f"--aws-region={aws.REGION}", f"--template-bucket={BUCKET}"]
    with aws.running_ministack() as url:
        async with aws.fake_aws(url, corrected=False) as cloud, harness.control_plane() as bench:
            await cloud.create_bucket(BUCKET)
            os.environ.update(cloud.env)
            async with bench.operator(*flags) as child:
                await populate(bench, counts)
                rows = await Running(bench, child.pid, address).rest("After the runs", seconds)
            ran, written, began = await runs(bench), await writes(bench), time.monotonic()
            async with bench.operator(*flags) as child:
                operator = Running(bench, child.pid, address)
                await until(lambda: operator.answers("/readyz"))
                ready, checked = time.monotonic() - began, await last_busy(child.pid) - began
                rows += [
                    Reading("Restart: /readyz answers", ready, " s", RESTART_TARGET),
                    Reading("Restart: every object checked", checked, " s", RESTART_TARGET),
                    Reading("Restart: CPU time", own_seconds(child.pid), " s"),
                    Reading("Restart: runs", await runs(bench) - ran, most=0),
                    Reading("Restart: writes", await writes(bench) - written, most=0),
                    *await operator.rest("After the restart", seconds),
                    Reading("An edit by hand is repaired", await seconds_to_repair(bench), " s"),
                ]
    title = ", ".join(f"{count} {kind.kind}" for kind, count in counts.items())
    return harness.report_readings(title, rows)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--objects", type=click.IntRange(min=100), default=5000)
@click.option("--seconds", type=click.IntRange(min=1), default=70, help="How long each rest lasts.")
def main(objects: int, seconds: int) -> None:
    sys.exit(not asyncio.run(measure(objects, seconds)))


if __name__ == "__main__":
    main()
