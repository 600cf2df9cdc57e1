"""Waits for rollouts to end."""

import asyncio
from collections.abc import Callable

from sealane.api.model import Json
from sealane.api.view import View, is_current
from sealane.kube.client import KubeClient
from sealane.kube.errors import Unreachable
from sealane.service.errors import ObjectNotFound
from sealane.service.rollouts.objects import is_active, is_moving, is_upgrade, name_of, ref_of
from sealane.service.rollouts.select import Selection

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_MAX_CONNECTION_ERRORS = 30


class RolloutWaiter:
    """Follows the rollouts that are newest at the start, so later commits cannot prolong the wait.

    Its attributes hold the last state that it read, also after a timeout has cancelled `run`.
    """

    def __init__(self, selection: Selection, *, follow_successors: bool = True) -> None:
        self.selection, self._follow_successors = selection, follow_successors
        self.rollouts: list[Json] = []
        self._stalled: list[Json] = []
        """Releases whose newest spec cannot become a rollout."""
        self._chosen = False

    @property
    def failures(self) -> list[Json]:
        """The rollouts that did not complete, and the releases that could start none."""
        return [*self._incomplete(), *self._stalled]

    async def run(self, client: KubeClient, on_progress: Callable[[Json], None]) -> None:
        pause, errors = _FIRST_PAUSE, 0
        while not self._update():
            for obj in self.rollouts or self.selection.releases:
                on_progress(obj)
            await asyncio.sleep(pause)
            pause = min(pause * 1.2, _LONGEST_PAUSE)
            try:
                self.selection, errors = await self.selection.refreshed(client), 0
            except Unreachable:
                if (errors := errors + 1) >= _MAX_CONNECTION_ERRORS:
                    raise

    def _update(self) -> bool:
        """Take the rollouts' new versions from the selection. Return whether all have ended."""
        if not self._chosen:
            self._choose()
        by_name = {name_of(each): each for each in self.selection.all_rollouts}
        if gone := [name for name in map(name_of, self.rollouts) if name not in by_name]:
            raise ObjectNotFound(f"Rollout/{gone[0]} was deleted")
        self.rollouts = [by_name[name_of(each)] for each in self.rollouts]
        if self._follow_successors:
            self.rollouts = list(map(self.selection.successor, self.rollouts))
        return self._chosen and all(map(_has_ended, self.rollouts))

    def _choose(self) -> None:
        """Choose the rollouts. This is final once the operator has seen each release's spec."""
        releases = [] if self.selection.kind == "Rollout" else self.selection.releases
        newest = self.selection.newest()
        # Upgrades of two minors are independent, so the newest does not stand for the others.
        self.rollouts = [
            r for r in self.selection.rollouts if r in newest or (is_upgrade(r) and is_active(r))
        ]
        started = {ref_of(each, "releaseRef") for each in self.rollouts}
        incomplete = {ref_of(each, "releaseRef") for each in self._incomplete()}
        stalled = (each for each in releases if View(each).state == "Stalled")
        self._stalled = [each for each in stalled if name_of(each) not in incomplete]
        self._chosen = all(
            is_current(each) and (name_of(each) in started or each in self._stalled)
            for each in releases
        )

    def _incomplete(self) -> list[Json]:
        return [each for each in self.rollouts if View(each).status.get("state") != "COMPLETED"]


def _has_ended(rollout: Json) -> bool:
    undo_is_pending = rollout["spec"].get("undo") and not is_current(rollout)
    return not (is_active(rollout) or is_moving(rollout) or undo_is_pending)
