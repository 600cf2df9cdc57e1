"""One release over a large fleet, beside the same children written with no rollout."""

import asyncio
import contextlib
import sys
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

import click

from benchmarks import harness
from benchmarks.harness import Bench, Comparison, Objects, own_seconds
from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.kinds import CLUSTER, FLEET_RELEASE, GIT_SOURCE, ROLLOUT, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube import yaml
from sealane.kube.resources import CONFIG_MAPS, Resource
from tests.support.git import Repo
from tests.support.manifests import config_map

STAGES = 5
TARGET = 2
IDLE_SECONDS = 10
AT_REST = 0.02
"""The most CPU time in a second of an operator that has nothing left to do."""
KINDS = (CLUSTER, ROLLOUT_SEQUENCE, FLEET_RELEASE, ROLLOUT, MANIFEST_SET)

Check = tuple[str, bool]
Versions = dict[tuple[str, str], str]
"""Each object's resourceVersion, by kind and name."""


@dataclass
class Cost:
    wall: float = 0
    processor: float = 0


@contextlib.asynccontextmanager
async def timed(name: str, pid: int) -> AsyncIterator[Cost]:
    """Work that trails the last Ready counts as CPU time, and does not slow what follows."""
    cost, began, used = Cost(), time.monotonic(), own_seconds(pid)
    yield cost
    cost.wall = time.monotonic() - began
    await come_to_rest(pid)
    cost.processor = own_seconds(pid) - used
    harness.progress(f"{name}: {cost.wall:.2f} s, {cost.processor:.2f} s of processor")


async def come_to_rest(pid: int) -> None:
    async with asyncio.timeout(300):
        while await busy_for(pid, 1) > AT_REST:
            pass


async def busy_for(pid: int, seconds: float) -> float:
    used = own_seconds(pid)
    await asyncio.sleep(seconds)
    return own_seconds(pid) - used


def cluster_name(number: int) -> str:
    return f"prod-{number:04}"


async def make_fleet(bench: Bench, count: int) -> None:
    """All are the benchmark's own API server. No two have the same values."""

    async def make(number: int) -> None:
        spec = {"values": {"account": f"a{number}"}}
        labels = {"wave": str(number % STAGES)}
        await bench.apply(CLUSTER, cluster_name(number), spec, labels=labels)

    await harness.in_parallel(map(make, range(count)))
    stages = [
        {
            "fleetProjects": [bench.namespace],
            "clusterSelector": {"labelSelector": f"resource.labels.wave == '{wave}'"},
        }
        for wave in range(STAGES)
    ]
    await bench.apply(ROLLOUT_SEQUENCE, "main", {"stages": stages})


async def make_source(bench: Bench) -> None:
    repo = Repo(bench.dir / "repo")
    body = config_map("${APP}-${CLUSTER}", account="${ACCOUNT}")
    repo.commit({"app/config.yaml": yaml.dump(body)})
    await bench.apply(GIT_SOURCE, "infra", {"url": f"file://{repo.path}", "interval": "1h"})


def child_spec(app: str, cluster: str, account: str) -> Json:
    values = {"APP": app, "CLUSTER": cluster, "ACCOUNT": account}
    source = {"kind": "GitSource", "name": "infra"}
    return {"sourceRef": source, "path": "app", "substitute": values}


class Contest:
    """Each side's children stay, so whichever comes later meets the fuller cache."""

    def __init__(
        self, bench: Bench, pid: int, count: int, sets: Objects, rollouts: Objects
    ) -> None:
        self._bench, self._pid, self._count = bench, pid, count
        self._sets, self._rollouts = sets, rollouts
        self._made, self._releases, self._revision = 0, 0, ""

    async def warm_up(self) -> None:
        """So that neither side pays for the clone, or for the first use of the engine."""
        await self._bench.apply(MANIFEST_SET, "warm", child_spec("warm", "hub", "none"))
        (ready,) = await self._more_are_ready(1)
        self._revision = ready["status"]["lastAppliedRevision"]
        await come_to_rest(self._pid)

    async def directly(self, app: str) -> Cost:
        specs = {f"{app}-{cluster_name(n)}": self._pinned(app, n) for n in range(self._count)}
        async with timed(app, self._pid) as cost:
            await self._bench.apply_all(MANIFEST_SET, specs)
            await self._more_are_ready(self._count)
        await self._check_live(app)
        return cost

    async def by_release(self, app: str) -> Cost:
        spec = child_spec(app, "${cluster.name}", "${cluster.values.account}")
        template = {"kind": "ManifestSet", "spec": spec}
        self._releases += 1
        async with timed(app, self._pid) as cost:
            await self._bench.apply(
                FLEET_RELEASE, app, {"sequenceRef": {"name": "main"}, "template": template}
            )
            await self._rollouts.reach(self._releases, _is_completed)
        await self._more_are_ready(self._count)
        await self._check_live(app)
        await self._check_children(app)
        return cost

    def _pinned(self, app: str, number: int) -> Json:
        cluster = cluster_name(number)
        tied = {"clusterRef": {"name": cluster}, "pinnedRevision": self._revision}
        return child_spec(app, cluster, f"a{number}") | tied

    async def _more_are_ready(self, count: int) -> list[Json]:
        self._made += count
        return await self._sets.ready(self._made, self._revision)

    async def _check_live(self, app: str) -> None:
        found = {
            obj["metadata"]["name"]: obj["data"]["account"]
            for obj in await self._bench.client.list(CONFIG_MAPS, self._bench.namespace)
            if obj["metadata"]["name"].startswith(f"{app}-")
        }
        if found != {f"{app}-{cluster_name(n)}": f"a{n}" for n in range(self._count)}:
            raise RuntimeError(f"the ConfigMaps of {app} are not those that were asked for")

    async def _check_children(self, app: str) -> None:
        children = await self._bench.client.list(
            Resource.of(MANIFEST_SET), self._bench.namespace, selector=f"{RELEASE_LABEL}={app}"
        )
        specs = {child["spec"]["clusterRef"]["name"]: child["spec"] for child in children}
        for number in range(self._count):
            if not self._pinned(app, number).items() <= specs[cluster_name(number)].items():
                raise RuntimeError(f"the children of {app} are not the same as the direct ones")


def _is_completed(status: Json) -> bool:
    if status.get("state") in ("FAILED", "CANCELLED"):
        raise RuntimeError(f"the rollout ended: {status['message']}")
    return status.get("state") == "COMPLETED"


async def versions(bench: Bench) -> Versions:
    return {
        (kind.kind, obj["metadata"]["name"]): obj["metadata"]["resourceVersion"]
        for kind in KINDS
        for obj in await bench.client.list(Resource.of(kind), bench.namespace)
    }


def _no_write(when: str, before: Versions, after: Versions) -> Check:
    written = sorted({kind for (kind, _), _ in before.items() ^ after.items()})
    return f"{when} no write{''.join(f', but to {kind}' for kind in written)}", not written


async def measure(count: int, rounds: int) -> bool:
    async with harness.control_plane() as bench:
        await asyncio.gather(make_fleet(bench, count), make_source(bench))
        async with (
            bench.operator() as operator,
            bench.watching(MANIFEST_SET) as sets,
            bench.watching(ROLLOUT) as rollouts,
        ):
            async with bench.watching(CLUSTER) as clusters:
                await clusters.reach(count, lambda status: bool(status.get("reachable")))
            contest = Contest(bench, operator.pid, count, sets, rollouts)
            await contest.warm_up()
            pairs = [
                (await contest.directly(f"direct{n}"), await contest.by_release(f"release{n}"))
                for n in range(1, rounds + 1)
            ]
            settled = await versions(bench)
            await asyncio.sleep(IDLE_SECONDS)
            checks = [_no_write("Settled,", settled, await versions(bench))]
        checks.append(await restart(bench, settled))
    direct, ours = zip(*pairs, strict=True)
    rows = [
        Comparison("Wall time", [c.wall for c in ours], [c.wall for c in direct], TARGET),
        Comparison(
            "The operator's CPU time",
            [c.processor for c in ours],
            [c.processor for c in direct],
        ),
    ]
    notes = [f"{text}: {'met' if met else 'missed'}" for text, met in checks]
    title = f"One release over {count} clusters in {STAGES} stages, {rounds} rounds"
    return harness.report(title, "No rollout", rows, notes) and all(met for _, met in checks)


async def restart(bench: Bench, settled: Versions) -> Check:
    """The status of a new sequence shows that the new process has got as far as the fleet."""
    stages = [{"fleetProjects": ["none"]}]
    async with bench.operator() as operator, bench.watching(ROLLOUT_SEQUENCE) as sequences:
        await bench.apply(ROLLOUT_SEQUENCE, "sign", {"stages": stages})
        await sequences.reach(2, lambda status: "conditions" in status)
        await come_to_rest(operator.pid)
        harness.progress(f"restart: {own_seconds(operator.pid):.2f} s of processor")
    after = await versions(bench)
    del after[ROLLOUT_SEQUENCE.kind, "sign"]
    return _no_write("After a restart, no new Rollout and", settled, after)


@click.command(context_settings={"show_default": True})
@click.option("--clusters", type=click.IntRange(min=STAGES), default=1000)
@click.option("--rounds", type=click.IntRange(min=1), default=1)
def main(clusters: int, rounds: int) -> None:
    """Time one release through 5 stages against a real API server. Exits 1 on a miss."""
    sys.exit(0 if asyncio.run(measure(clusters, rounds)) else 1)


if __name__ == "__main__":
    main()
