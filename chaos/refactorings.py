"""The changes that put data at risk: a rename, a move, a removal from git, and a rollback.

Each waits for its effect before it is repeated, so that a run shows that Sealane carried it out.
"""

import asyncio
import contextlib
import itertools
from collections import Counter
from collections.abc import Awaitable, Callable

from chaos import stateful
from chaos.author import Author
from chaos.data_watch import DataWatch
from chaos.plan import Refactoring
from chaos.scene import Scene
from chaos.stateful import CLUSTER, HOLDERS, LEDGER, PARENT, PLATFORM
from sealane.api.model import Json
from sealane.api.view import View, is_current
from sealane.apply.handover import PENDING
from sealane.base.errors import SealaneError
from sealane.clusters.ownership import owner_of
from tests.support.manifests import Live

_Check = Callable[[], Awaitable[object]]


class Refactorings:
    def __init__(self, scene: Scene, author: Author, data: DataWatch) -> None:
        self._scene, self._world, self._author, self._data = scene, scene.world, author, data
        self._child, self._claims, self._numbers = "db-1", 1, itertools.count(2)
        self.done: Counter[str] = Counter()
        self.waiting: set[str] = set()
        """What the changes under way wait for."""

    async def begin(self) -> None:
        """Deploy the apps and add the foreign objects, so that each UID is known before a fault."""
        files = stateful.parent_files(self._child) | stateful.holder_files("ManifestSet")
        files |= stateful.platform_files(whole=True) | stateful.ledger_files(1, 1, "good")
        commit = await self._author.commit("add the apps that hold data", files)
        await self._world.ready("gitsource/source", commit)
        world, namespace = self._world, self._scene.namespace(CLUSTER)
        await world.apply(*stateful.hub_objects(world.namespace, namespace))
        for name in (PARENT, self._child, PLATFORM):
            await world.ready(f"manifestset/{name}")
        for kind, name in (*HOLDERS.items(), ("FleetRelease", LEDGER)):
            await world.ready(f"{kind}/{name}")
        member = Live(self._scene.clients[stateful.MEMBER], namespace)
        for obj in stateful.foreign_objects(namespace):
            resource, *_ = await member.locate(obj)
            await member.client.create(resource, obj)
        await self._data.look()

    async def play(self, refactoring: Refactoring) -> None:
        steps = {
            Refactoring.RENAME: self._rename,
            Refactoring.MOVE: self._move,
            Refactoring.REMOVE: self._remove,
            Refactoring.ROLL_BACK: self._roll_back,
        }
        await steps[refactoring]()
        self.done[refactoring] += 1

    async def _rename(self) -> None:
        old, self._child = self._child, f"db-{next(self._numbers)}"
        await self._author.commit(
            f"rename {old} to {self._child}", stateful.parent_files(self._child)
        )

        async def is_gone() -> bool:
            return not await self._world.get(f"manifestset/{old}")

        await self._until(f"the deletion of {old}", is_gone)
        await self._until_owned("db", self._child)

    async def _move(self) -> None:
        for kind in ("ChartRelease", "ManifestSet"):
            files = stateful.holder_files(kind)
            commit = await self._author.commit(f"move a claim to a {kind}", files)
            await self._until_owned("moving", HOLDERS[kind])
            for each, name in HOLDERS.items():
                await self._until_pruned(f"{each}/{name}", commit)

    async def _remove(self) -> None:
        for verb, whole in (("remove", False), ("restore", True)):
            files = stateful.platform_files(whole=whole)
            commit = await self._author.commit(f"{verb} a Namespace, a CRD and volumes", files)
            await self._until_pruned(f"manifestset/{PLATFORM}", commit)

    async def _roll_back(self) -> None:
        """A bad commit adds a claim, and the fix keeps it. A source fault may end either early."""
        self._claims += 1
        while True:
            rollout = await self._release("bad")
            await self._until_rolled_back(rollout)
            if f"PersistentVolumeClaim/{LEDGER}-{self._claims}" in self._data.live:
                break
        while (await self._release("good"))["status"]["state"] != "COMPLETED":
            pass

    async def _release(self, health: str) -> Json:
        """Commit a version of the ledger, and return its Rollout once that has ended."""
        files = stateful.ledger_files(self._claims, next(self._numbers), health)
        message = f"release a {health} {LEDGER}"
        commit, rollout = (
            await self._author.commit(message, files, bad={LEDGER: health == "bad"}),
            {},
        )

        async def has_ended() -> bool:
            release = View(await self._world.get(f"fleetrelease/{LEDGER}"))
            rollout.update(
                await self._world.get(f"rollout/{release.status['latestRollout']}") or {}
            )
            revision = rollout.get("spec", {}).get("frozen", {}).get("revision", "")
            has_state = View(rollout).status.get("state") in ("COMPLETED", "FAILED")
            return has_state and self._author.includes(revision, commit)

        await self._until(f"the rollout of a {health} {LEDGER}", has_ended)
        return rollout

    async def _until_rolled_back(self, rollout: Json) -> None:
        async def went_back() -> bool:
            child = await self._world.get(f"manifestset/{LEDGER}-{CLUSTER}")
            revision = child["spec"]["pinnedRevision"]
            applied = View(child).revision == revision and _has_pruned(child)
            is_back = revision != rollout["spec"]["frozen"]["revision"] and is_current(child)
            return is_back and (applied or bool(View(child).waiting_plan))

        await self._until(f"the rollback of {rollout['metadata']['name']}", went_back)

    async def _until_pruned(self, name: str, commit: str) -> None:
        async def has_pruned() -> bool:
            obj = await self._world.get(name)
            return self._author.includes(View(obj).revision, commit) and _has_pruned(obj)

        await self._until(f"{name} to apply {commit[:8]} and prune", has_pruned)

    async def _until_owned(self, name: str, owner: str) -> None:
        async def is_owned() -> bool:
            live = [obj for key, obj in self._data.live.items() if key.endswith(f"/{name}")]
            return all((found := owner_of(obj)) and found.key.name == owner for obj in live)

        await self._until(f"{owner} to own the objects named {name}", is_owned)

    async def _until(self, what: str, check: _Check) -> None:
        """The hub may be down. The wait for convergence puts a limit on this one."""
        self.waiting.add(what)
        while True:
            with contextlib.suppress(SealaneError):
                if await check():
                    break
            await asyncio.sleep(0.5)
        self.waiting.remove(what)


def _has_pruned(obj: Json) -> bool:
    view = View(obj)
    return (
        "applied" in view.status and "run" not in view.status and not view.true_condition(PENDING)
    )
