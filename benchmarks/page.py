"""How long the fleet page takes to draw its matrix, from opening the link to the painted frame.

The server and Chromium are real. The objects are invented and handed to the server's store, so
the first list from the API server, which comes before the link is printed, is not measured.
"""

import asyncio
import hashlib
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import click

from benchmarks import harness
from sealane.api.fleet_release import (
    CLUSTER_ANNOTATION,
    RELEASE_LABEL,
    ROLLOUT_ANNOTATION,
    child_name,
)
from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.fleet.planner.progress import stamp
from sealane.kube.client import KubeClient
from sealane.runtime.informer import WatchEvent
from sealane.service.queries.dashboard import ObjectStore
from sealane.web.server import serving_store
from tests.support.browser import running_browser
from tests.support.fleet import release, sequence, stage

TARGET, NAMESPACE = 1.0, "platform"
STAGES = {"canary": 6, "europe": 94, "americas": 120, "asia": 80}
RELEASES = [f"service-{number:02}" for number in range(20)]
_PAINTED = """rows => new Promise(done => {
  const look = () => document.querySelectorAll("th[scope=row]").length === rows
    ? setTimeout(() => done(performance.now())) : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""


def revision(name: str, number: int) -> str:
    return "main@sha1:" + hashlib.sha1(f"{name}{number}".encode()).hexdigest()


def ready(kind: str, name: str, spec: Json, status: Json | None = None, **metadata: object) -> Json:
    then = stamp(time.time() - 3000)
    condition = {"type": "Ready", "status": "True", "reason": "Succeeded", "message": "in step"}
    conditions = [condition | {"lastTransitionTime": then}]
    fixed = {"uid": f"{kind}/{name}", "generation": 1, "creationTimestamp": then}
    return {
        "apiVersion": "sealane.dev/v1",
        "kind": kind,
        "metadata": {"namespace": NAMESPACE, "name": name, **fixed, **metadata},
        "spec": spec,
        "status": {"observedGeneration": 1, "conditions": conditions} | (status or {}),
    }


def invent(stages: Mapping[str, Sequence[str]], releases: Sequence[str]) -> Iterator[Json]:
    """Every fourth release has a second rollout, which has come as far as the second stage."""
    spec = sequence(*(stage(name, soakDuration="1h") for name in stages))["spec"]
    yield ready("RolloutSequence", "main", spec)
    for name, clusters in stages.items():
        for cluster in clusters:
            status = {"controlPlaneVersion": "1.34.2"}
            yield ready("Cluster", cluster, {"fleet": "prod"}, status, labels={"stage": name})
    for index, name in enumerate(releases):
        yield from _release(name, stages, moving=index % 4 == 0)


def _release(name: str, stages: Mapping[str, Sequence[str]], *, moving: bool) -> Iterator[Json]:
    spec = release(name)["spec"]
    yield ready("FleetRelease", name, spec)
    for number in (1, 2) if moving else (1,):
        frozen = {"revision": revision(name, number), "template": spec["template"]}
        own = {"releaseRef": {"name": name}, "sequenceRef": {"name": "main"}, "number": number}
        progress = [
            {"name": each, "state": "COMPLETED" if number == 1 or n < 1 else "PENDING"}
            for n, each in enumerate(stages)
        ]
        status = {"state": "COMPLETED" if number == 1 else "RUNNING", "stages": progress}
        yield ready("Rollout", f"{name}-{number}", own | {"frozen": frozen}, status)
    for n, clusters in enumerate(stages.values()):
        number = 2 if moving and n < 2 else 1
        for cluster in clusters:
            yield ready(
                "ManifestSet",
                child_name(name, cluster),
                spec["template"]["spec"] | {"clusterRef": {"name": cluster}},
                {"lastAppliedRevision": revision(name, number)},
                labels={RELEASE_LABEL: name},
                annotations={CLUSTER_ANNOTATION: cluster, ROLLOUT_ANNOTATION: str(number)},
            )


def store_of(client: KubeClient, objects: Sequence[Json]) -> ObjectStore:
    store = ObjectStore(client, [NAMESPACE])
    for obj in objects:
        store.handle(WatchEvent(key_of(obj), None, obj))
    return store


async def measure(rounds: int) -> list[float]:
    """Each round has a server that has worked nothing out yet, and a browser with no cache."""
    stages = {name: [f"{name}-{n:03}" for n in range(size)] for name, size in STAGES.items()}
    objects, rows = list(invent(stages, RELEASES)), sum(STAGES.values())
    times = []
    async with harness.control_plane() as bench, running_browser() as browser:
        for _ in range(rounds):
            page = await browser.new_page(viewport={"width": 1440, "height": 900})
            async with serving_store(store_of(bench.client, objects), 0) as link:
                await page.goto(link, wait_until="commit")
                times.append(await asyncio.wait_for(page.evaluate(_PAINTED, rows), 60) / 1000)
                await page.locator(".matrix").evaluate("m => m.scrollTop = m.scrollHeight")
                last = page.locator(".matrix tr").last.locator(".cell")
                await last.nth(len(RELEASES) - 1).wait_for(timeout=10_000)
                await page.close()
    return times


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=7, show_default=True)
def main(rounds: int) -> None:
    times = asyncio.run(measure(rounds))
    met = median(times) < TARGET
    print(
        f"{sum(STAGES.values())} clusters by {len(RELEASES)} releases: median {median(times):.2f} s"
        f" ({min(times):.2f} to {max(times):.2f}); target {TARGET:g} s {'met' if met else 'missed'}"
    )
    print(f"Hardware: {harness.hardware()}")
    sys.exit(not met)


if __name__ == "__main__":
    main()
