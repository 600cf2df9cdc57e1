"""The time from a signed push to the change on a ManifestSet's cluster, beside polling."""

import asyncio
import json
import random
import secrets
import sys
import time
from statistics import median

import aiohttp
import click

from benchmarks import harness
from benchmarks.harness import Bench, Comparison
from sealane.api.kinds import GIT_SOURCE
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.operator.signatures import sign
from sealane.runtime.informer import Informer, WatchEvent
from tests.support.api_proxy import running
from tests.support.endpoints import free_addresses
from tests.support.git import Repo
from tests.support.manifests import config_map

TARGET_SECONDS = 2
POLL_SECONDS = 5


class App:
    """A repository, a source, and a set of one ConfigMap, which is seen through a watch."""

    def __init__(self, bench: Bench, name: str, config_maps: Informer) -> None:
        self._bench, self._name, self.repo = bench, name, Repo(bench.dir / name)
        self._version, self._arrived = "", asyncio.Event()
        config_maps.listeners.append(self._see)

    async def create(self, interval: str) -> None:
        self.commit()
        await self._bench.apply(
            GIT_SOURCE, self._name, {"url": self.repo.url, "interval": interval}
        )
        source = {"kind": GIT_SOURCE.kind, "name": self._name}
        await self._bench.apply(MANIFEST_SET, self._name, {"sourceRef": source, "path": "app"})
        await self.arrival(time.monotonic())

    def commit(self) -> None:
        self._version = secrets.token_hex(4)
        self._arrived.clear()
        self.repo.commit({"app/all.yaml": json.dumps(config_map(self._name, v=self._version))})

    async def arrival(self, began: float) -> float:
        await asyncio.wait_for(self._arrived.wait(), 120)
        return time.monotonic() - began

    def _see(self, change: WatchEvent) -> None:
        if change.new and change.new.get("data") == {"v": self._version}:
            self._arrived.set()


async def push(app: App, address: str, token: str) -> float:
    app.commit()
    body = json.dumps({"repository": {"clone_url": app.repo.url}}).encode()
    headers = {"X-GitHub-Event": "push", "X-Hub-Signature-256": sign(token, body)}
    began = time.monotonic()
    async with aiohttp.request("POST", f"http://{address}/", data=body, headers=headers) as answer:
        answer.raise_for_status()
    return await app.arrival(began)


async def measure(rounds: int) -> bool:
    (address,), token = free_addresses(1), secrets.token_hex(20)
    flags = (f"--webhook-addr={address}", "--webhook-secret=hook")
    async with harness.control_plane() as bench:
        metadata = {"namespace": bench.namespace, "name": "hook"}
        await bench.client.create(SECRETS, {"metadata": metadata, "stringData": {"token": token}})
        config_maps = Informer(bench.client, CONFIG_MAPS, [bench.namespace])
        async with running(config_maps.run()), bench.operator(*flags):
            hooked, polled = (App(bench, name, config_maps) for name in ("hooked", "polled"))
            await hooked.create("1h")
            await polled.create(f"{POLL_SECONDS}s")
            ours, baseline, phase = [], [], random.Random(0)
            for _ in range(rounds):
                ours.append(await push(hooked, address, token))
                await asyncio.sleep(phase.uniform(0, POLL_SECONDS))
                polled.commit()
                baseline.append(await polled.arrival(time.monotonic()))
    met = max(ours) < TARGET_SECONDS
    note = (
        f"Over {rounds} pushes: median {median(ours):.2f} s, slowest {max(ours):.2f} s."
        f" Target: each under {TARGET_SECONDS} s: {'met' if met else 'missed'}"
    )
    rows = [Comparison("Push to cluster", ours, baseline)]
    harness.report("A push through the receiver", f"Polling each {POLL_SECONDS} s", rows, [note])
    return met


@click.command(help=__doc__)
@click.option("--rounds", default=10, show_default=True, type=click.IntRange(1))
def main(rounds: int) -> None:
    sys.exit(not asyncio.run(measure(rounds)))


if __name__ == "__main__":
    main()
