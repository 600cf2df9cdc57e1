"""Rollouts in a large fleet: the time to decide, a Rollout's size, and the gap between stages."""

import asyncio
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import click

from benchmarks import harness
from benchmarks.harness import Bench
from sealane.api.gates import Maintenance
from sealane.api.kinds import CLUSTER, FLEET_RELEASE, GIT_SOURCE, ROLLOUT, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.rollout import RolloutSpec, RolloutStatus, StageProgress
from sealane.fleet.maintenance.calendar import Calendar, calendar_of
from sealane.fleet.planner.decide import decide
from sealane.fleet.planner.model import (
    ChildPhase,
    ClusterProgress,
    Member,
    PlannedRollout,
    RolloutQueue,
    SequenceSnapshot,
    StageRules,
)
from sealane.fleet.planner.progress import seconds, stamp
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube import yaml
from sealane.kube.resources import Resource
from tests.support.git import Repo
from tests.support.manifests import config_map

CLUSTERS, STAGES, OLD_ROLLOUTS, REPEATS = 2000, 15, 10, 21
DECISION_TARGET, SIZE_TARGET, GAP_TARGET = 0.1, 1024**2, 1.0
NOW, SOAK = 1_800_000_000, 2
ZONES = ("UTC", "Europe/Dublin", "America/New_York", "Asia/Tokyo")

Result = tuple[str, bool]


def calendar(number: int) -> Calendar:
    """96 different ones, about half of which are open."""
    window = {"start": f"{number % 24}:00", "duration": "12h", "timeZone": ZONES[number // 24 % 4]}
    return calendar_of(Maintenance.model_validate({"windows": [window]}))


def run_that_passed(number: int, passed: int) -> PlannedRollout:
    stages = [StageProgress(name=f"s{index}", state="PENDING") for index in range(STAGES)]
    for stage in stages[:passed]:
        stage.state, stage.arrival_time, stage.end_time = "COMPLETED", stamp(0), stamp(1)
    status = RolloutStatus(state="COMPLETED" if passed == STAGES else "RUNNING", stages=stages)
    return PlannedRollout(f"web-{number}", RolloutSpec(number=number), status)


def fleet_of(count: int, passed: list[int]) -> SequenceSnapshot:
    """With a rollout for each of `passed`, oldest first, that is about to enter its next stage."""
    runs = [run_that_passed(number, each) for number, each in enumerate(passed, 1)]
    members = [Member(f"c{number}", number % STAGES) for number in range(count)]
    by_cluster = {
        m.name: ClusterProgress(sum(each > m.stage for each in passed), ChildPhase.READY)
        for m in members
    }
    stages = [StageRules(f"s{index}", 3600, "25%", check_interval=30) for index in range(STAGES)]
    return SequenceSnapshot(stages, [RolloutQueue("web", runs, members, by_cluster)])


def with_windows(fleet: SequenceSnapshot) -> SequenceSnapshot:
    (queue,) = fleet.queues
    members = [replace(m, calendar=calendar(n)) for n, m in enumerate(queue.members)]
    return replace(fleet, queues=[replace(queue, members=members)])


def time_decisions(count: int) -> Iterator[Result]:
    old, last = [STAGES] * OLD_ROLLOUTS, STAGES - 1
    fleets = {
        "a rollout enters the last stage": fleet_of(count, [STAGES, last]),
        "the same with windows and 10 old rollouts": with_windows(fleet_of(count, [*old, last])),
        "the same as a rollout enters every stage": with_windows(
            fleet_of(count, [*old, *range(last, -1, -1)])
        ),
    }
    for name, fleet in fleets.items():
        took = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            decision = decide(fleet, NOW)
            took.append(time.perf_counter() - began)
            if not decision.writes:
                raise RuntimeError(f"{name}: nothing was decided")
        figures = f"median {median(took) * 1000:.1f} ms, at most {max(took) * 1000:.1f} ms"
        yield (
            f"One decision for {count} clusters, {name}: {figures}",
            median(took) < DECISION_TARGET,
        )


async def make_clusters(bench: Bench, count: int) -> None:
    """All are the benchmark's own API server. No two have the same values."""

    async def make(number: int) -> None:
        name = f"prod-europe-{number:04}"
        values = {"region": f"region-{number % 30}", "host": f"{name}.apps.example.com"}
        spec = {"values": values | {"account": f"{number:012}"}, "interval": "1h"}
        await bench.apply(CLUSTER, name, spec, labels={"wave": str(number)})

    await harness.in_parallel(map(make, range(count)))


async def make_release(bench: Bench) -> None:
    """One cluster in each stage, and the rest in the last, which waits for approval."""
    repo = Repo(bench.dir / f"{bench.namespace}-repo")
    body = config_map("${NAME}", region="${REGION}", host="${HOST}", account="a${ACCOUNT}")
    repo.commit({"web/config.yaml": yaml.dump(body)})
    await bench.apply(GIT_SOURCE, "infra", {"url": f"file://{repo.path}"})
    fleet = {"fleetProjects": [bench.namespace], "soakDuration": f"{SOAK}s"}
    stages = [
        fleet | {"clusterSelector": {"labelSelector": f"resource.labels.wave == '{index}'"}}
        for index in range(STAGES - 1)
    ]
    stages.append(fleet | {"requireApproval": True})
    await bench.apply(ROLLOUT_SEQUENCE, "main", {"stages": stages})
    values = {key.upper(): f"${{cluster.values.{key}}}" for key in ("region", "host", "account")}
    spec = {
        "sourceRef": {"kind": "GitSource", "name": "infra"},
        "path": "web",
        "substitute": values | {"NAME": "${cluster.name}"},
    }
    template = {"kind": "ManifestSet", "spec": spec}
    await bench.apply(FLEET_RELEASE, "web", {"sequenceRef": {"name": "main"}, "template": template})


def awaits_approval(status: Json) -> bool:
    if status.get("state") in ("FAILED", "CANCELLED"):
        raise RuntimeError(f"the rollout ended: {status['message']}")
    return (status.get("waitingFor") or {}).get("reason") == "Approval"


async def roll_out(bench: Bench, count: int) -> list[Result]:
    await make_clusters(bench, count)
    async with (
        bench.operator(f"--watch-namespace={bench.namespace}"),
        bench.watching(ROLLOUT) as rollouts,
        bench.watching(MANIFEST_SET) as children,
    ):
        async with bench.watching(CLUSTER) as clusters:
            await clusters.reach(count, lambda status: bool(status.get("reachable")))
        harness.progress(f"{time.strftime('%X')} {count} clusters are reached")
        await make_release(bench)
        written = []
        for stage in range(STAGES - 1):
            await children.reach(stage + 1, lambda _: True, timeout=120)
            written.append(time.time())
            harness.progress(f"{time.strftime('%X')} stage {stage + 1} has its child")
        await rollouts.reach(1, awaits_approval, timeout=120)
        (rollout,) = await bench.client.list(Resource.of(ROLLOUT), bench.namespace)
    if len(rollout["spec"]["frozen"]["clusters"]) != count:
        raise RuntimeError("the Rollout does not hold the values of every cluster")
    size = len(json.dumps(rollout, separators=(",", ":")))
    ends = [seconds(each["soakStartTime"]) + SOAK for each in rollout["status"]["stages"][:-2]]
    gaps = [then - end for end, then in zip(ends, written[1:], strict=True)]
    figures = f"median {median(gaps):.2f} s, at most {max(gaps):.2f} s, of {len(gaps)}"
    return [
        (f"{count} clusters, the stored Rollout: {size / 1024:.0f} KiB", size < SIZE_TARGET),
        (f"{count} clusters, a soak's end to the next write: {figures}", max(gaps) < GAP_TARGET),
    ]


async def measure_live(count: int) -> list[Result]:
    async with harness.control_plane() as bench:
        return await roll_out(bench, count)


@click.command(context_settings={"show_default": True})
@click.option(
    "--clusters", type=click.IntRange(min=STAGES), default=CLUSTERS, help="In the live part."
)
@click.option("--planner-only", is_flag=True, help="Start no API server and no operator.")
def main(clusters: int, planner_only: bool) -> None:
    """Measure rollouts through 15 stages. Exits 1 if a target is missed."""
    results = list(time_decisions(CLUSTERS))
    if not planner_only:
        results += asyncio.run(measure_live(clusters))
    for text, met in results:
        print(f"{text}: {'met' if met else 'missed'}")
    print(f"Hardware: {harness.hardware()}")
    sys.exit(0 if all(met for _, met in results) else 1)


if __name__ == "__main__":
    main()
