"""A release whose bad commits pass two stages and fail in the third, so that all must go back."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Awaitable, Callable
from typing import TypeVar

from chaos import fleet_judges
from chaos.apps import MEMBERS, STAGES, chaos_sequence
from chaos.author import Author
from chaos.journal import Journal
from chaos.scene import Scene
from chaos.witness import Witness
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.errors import SealaneError
from sealane.kube.resources import Resource
from tests.support.fleet import release, stage
from tests.support.manifests import manifest

T = TypeVar("T")

RELEASE = "api"
# Not a ConfigMap, since the survey takes every one in these namespaces for an app's.
_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")


class Rollbacks:
    """Nothing else commits to this release, so what is live after a rollback can be judged."""

    def __init__(self, scene: Scene, author: Author, witness: Witness, journal: Journal) -> None:
        self._scene, self._author, self._witness, self._journal = scene, author, witness, journal
        self._numbers, self._good = itertools.count(1), ""
        self.across_stages = 0
        """How many rollbacks have taken back every stage."""
        self.waiting = ""

    async def begin(self) -> None:
        healthy = {"apiVersion": "v1", "kind": _ACCOUNTS.kind, "name": RELEASE}
        healthy["expression"] = "object.metadata.labels.health == 'good'"
        check = {"name": "health", "interval": "1s", "object": healthy}
        stages = [stage(clusters[0], soakDuration="1s") for clusters in STAGES]
        stages[-1]["checks"] = [check]
        self._good, commit = await self._commit(bad=False)
        await self._scene.world.ready("gitsource/source", commit)
        await self._scene.world.apply(
            chaos_sequence(*stages, name=RELEASE, onFailure="Rollback"),
            release(RELEASE, sequenceRef={"name": RELEASE}),
        )
        await self._scene.world.ready(f"fleetrelease/{RELEASE}")

    async def play(self) -> None:
        """Push bad commits until a rollback crosses every stage, then fixes until one completes."""
        before = self.across_stages
        while self.across_stages == before:
            if await self._release(bad=True):
                return  # The witness has reported it.
        while not await self._release(bad=False):
            pass

    async def _release(self, *, bad: bool) -> bool:
        """Returns whether the rollout completed. If it did not, its rollback has been judged."""
        version, commit = await self._commit(bad=bad)

        async def ended() -> Json | None:
            world = self._scene.world
            latest = View(await world.get(f"fleetrelease/{RELEASE}")).status["latestRollout"]
            rollout = await world.get(f"rollout/{latest}") or {}
            status, frozen = rollout.get("status", {}), rollout.get("spec", {}).get("frozen", {})
            is_over = status.get("state") == "COMPLETED" or "endTime" in status.get("rollback", {})
            is_ours = self._author.includes(frozen.get("revision", ""), commit)
            return rollout if is_over and is_ours else None

        rollout = await self._until(f"the end of the rollout of {RELEASE} {version}", ended)
        if rollout["status"]["state"] == "COMPLETED":
            self._good = version
            return True
        await self._judge(rollout)
        return False

    async def _judge(self, rollout: Json) -> None:
        name, fail = rollout["metadata"]["name"], self._journal.fail

        async def are_back() -> bool:
            return {*(await self._live()).values()} == {self._good}

        if rollout["status"]["rollback"].get("incomplete"):
            await self._until(f"every cluster to be back from {name}", are_back)
        for cluster, version in (await self._until("the members", self._live)).items():
            if version != self._good:
                fail("rollbacks", f"{name} is rolled back, but {cluster} runs {version}")
        revision = rollout["spec"]["frozen"]["revision"]
        returned = self._witness.departures[RELEASE, revision]
        findings = fleet_judges.disordered_rollback(returned, STAGES)
        fail("rollbacks", *(f"in the rollback of {name}, {each}" for each in findings))
        self.across_stages += all(returned.keys() & clusters for clusters in STAGES)

    async def _live(self) -> dict[str, str]:
        scene, found = self._scene, {}
        for cluster, member in MEMBERS.items():
            obj = await scene.clients[member].find(_ACCOUNTS, scene.namespace(cluster), RELEASE)
            found[cluster] = obj["metadata"]["labels"]["version"] if obj else "nothing"
        return found

    async def _commit(self, *, bad: bool) -> tuple[str, str]:
        version, health = f"v{next(self._numbers)}", "bad" if bad else "good"
        account = manifest(_ACCOUNTS.kind, RELEASE)
        account["metadata"]["labels"] = {"version": version, "health": health}
        files = {f"{RELEASE}/all.yaml": json.dumps(account)}
        message = f"release a {health} {RELEASE}, {version}"
        return version, await self._author.commit(message, files, bad={RELEASE: bad})

    async def _until(self, what: str, check: Callable[[], Awaitable[T | None]]) -> T:
        """A server may be down. The wait for convergence puts a limit on this one."""
        self.waiting = what
        while True:
            with contextlib.suppress(SealaneError):
                if found := await check():
                    return found
            await asyncio.sleep(0.5)
