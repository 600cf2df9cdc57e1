"""The person who keeps committing, and who now and then deletes an object and makes it again."""

import asyncio
import copy
import itertools
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from chaos.apps import App, make_apps
from chaos.journal import Journal
from chaos.plan import Edit
from chaos.scene import Scene
from sealane.base.errors import SealaneError
from sealane.kube.errors import NotFound

T = TypeVar("T")

_FEWEST, _MOST = 2, 6


class Author:
    def __init__(self, scene: Scene, journal: Journal) -> None:
        self._world, self._repo, self._journal = scene.world, scene.repo, journal
        self.apps = make_apps(scene.backend.as_uri())
        self.edits: Counter[str] = Counter()
        self.commits: dict[str, dict[str, App]] = {}
        """In order, each with the apps as they are in it."""
        self._bad: dict[str, dict[str, bool]] = {}
        """By commit, whether it is bad for each release that is not one of the apps."""
        self._numbers, self._turn = itertools.count(1), asyncio.Lock()

    @property
    def head(self) -> str:
        return next(reversed(self.commits))

    def wanted(self) -> dict[str, str]:
        living = (app for app in self.apps.values() if app.exists)
        return {name: text for app in living for name, text in app.wanted().items()}

    def has_broken(self, app: str, since: str) -> bool:
        """Whether a commit after the revision `since`, if there is one, is bad for the app."""
        later = itertools.takewhile(lambda id: id not in since, reversed(self.commits))
        return app in self.apps and any(self.commits[id][app].broken for id in later)

    def is_bad(self, release: str, revision: str) -> bool:
        id = revision.rpartition(":")[2]
        if release in self.apps:
            return self.commits[id][release].broken
        return self._bad[id].get(release, False)

    def includes(self, revision: str, commit: str) -> bool:
        """Whether the revision is that commit, or a later one."""
        return any(id in revision for id in itertools.dropwhile(commit.__ne__, self.commits))

    async def begin(self) -> None:
        for app in self.apps.values():
            app.items = self._new_items(3)
        await self.commit("begin")
        await self._world.apply(*(app.object() for app in self.apps.values()))

    async def push(self, name: str, edit: Edit = Edit.CHANGE) -> None:
        """Any edit but a break also fixes a broken app."""
        app = self.apps[name]
        if edit is Edit.REMAKE and app.exists:
            await self._remake(app)
            return
        app.version, app.broken = app.version + 1, edit is Edit.BREAK
        if edit is Edit.ADD and len(app.items) < _MOST:
            app.items += self._new_items(1)
        elif edit is Edit.REMOVE and len(app.items) > _FEWEST:
            del app.items[app.version % len(app.items)]
        elif edit is not Edit.BREAK:
            edit = Edit.CHANGE
        self.edits[edit] += 1
        await self.commit(f"{edit} {name}, to {app.text}")

    async def fix_all(self) -> None:
        for app in self.apps.values():
            if app.broken:
                await self.push(app.name)

    async def _remake(self, app: App) -> None:
        world, name = self._world, f"{app.kind}/{app.name}"
        app.exists = False
        self._journal.note(f"delete {name}")
        await insist(lambda: world.delete(name))
        while await insist(lambda: world.get(name)):
            await asyncio.sleep(0.5)
        app.life, app.items, app.exists = app.life + 1, self._new_items(3), True
        self.edits[Edit.REMAKE] += 1
        await self.commit(f"make {name} again, as {app.target}")
        await insist(lambda: world.apply(app.object()))

    def _new_items(self, count: int) -> list[str]:
        return [f"item{next(self._numbers)}" for _ in range(count)]

    async def commit(
        self,
        message: str,
        other_files: Mapping[str, str] | None = None,
        *,
        bad: Mapping[str, bool] | None = None,
    ) -> str:
        async with self._turn:
            apps = self.apps.values()
            files = {f"{a.name}/{path}": text for a in apps for path, text in a.files().items()}
            state = copy.deepcopy(self.apps)
            id = await asyncio.to_thread(
                self._repo.commit, {**files, **(other_files or {})}, message
            )
            self._bad[id] = {**(self._bad[self.head] if self._bad else {}), **(bad or {})}
            self.commits[id] = state
        self._journal.note(f"commit {id[:8]}: {message}")
        return str(id)


async def insist(call: Callable[[], Awaitable[T]]) -> T | None:
    """The hub may be down, and a deletion whose answer was lost may have been carried out."""
    while True:
        try:
            return await call()
        except NotFound:
            return None
        except SealaneError:
            await asyncio.sleep(0.5)
