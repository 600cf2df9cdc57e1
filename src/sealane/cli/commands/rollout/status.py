"""`sealane rollout status`."""

import asyncio
import contextlib
from datetime import UTC, datetime

import click

from sealane.api.model import Json
from sealane.api.view import View, is_current
from sealane.base.duration import format_duration
from sealane.cli.commands.rollout import view
from sealane.cli.commands.rollout.session import Session, in_session
from sealane.cli.exits import Exit, Failure
from sealane.cli.options import waiting
from sealane.cli.text import ProgressPrinter
from sealane.kube.errors import Unreachable
from sealane.service.rollouts import (
    Scope,
    is_active,
    is_moving,
    is_upgrade,
    name_of,
    ref_of,
    status_of,
)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_MISSES = 30


@click.command()
@click.argument("target", required=False)
@waiting("Wait for the end. 0 means completed.")
@in_session
async def status(session: Session, wait: bool, limit: float | None) -> None:
    """Show how far rollouts have come, and what they wait for."""
    scope = await session.scope()
    if not wait:
        _show(session, scope, view.current(scope))
        return
    if not scope.releases and not scope.rollouts:
        raise Failure(f"there is no rollout to wait for in {scope}")
    rollouts, stalled = await wait_for_end(session, scope, limit)
    if bad := [each for each in rollouts if status_of(each).state != "COMPLETED"] + stalled:
        raise Failure("; ".join(map(view.headline, bad)))


async def wait_for_end(
    session: Session, scope: Scope, limit: float | None, *, successors: bool = True
) -> tuple[list[Json], list[Json]]:
    """Shows how it ended, and returns the rollouts and the releases that could start none."""
    watch = _Watch(session, scope, successors=successors)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(limit):
            await watch.run()
    _show(session, watch.scope, watch.rollouts)
    if not watch.is_over:
        raise Failure(f"timed out after {format_duration(limit or 0)}", Exit.TIMED_OUT)
    return watch.rollouts, watch.stalled


def _show(session: Session, scope: Scope, rollouts: list[Json]) -> None:
    lines = view.describe(scope, rollouts, datetime.now(UTC))
    session.show(lines, rollouts, single=scope.kind == "Rollout")


class _Watch:
    """Follows the rollouts that are newest at the start, so later commits cannot prolong it."""

    def __init__(self, session: Session, scope: Scope, *, successors: bool) -> None:
        self._session, self.scope, self._successors = session, scope, successors
        self.rollouts: list[Json] = []
        self.stalled: list[Json] = []
        """Releases whose newest spec cannot become a rollout."""
        self.is_over = False
        self._chosen = False
        self._narrator = ProgressPrinter()

    async def run(self) -> None:
        pause, misses = _FIRST_PAUSE, 0
        while not self._look():
            await asyncio.sleep(pause)
            pause = min(pause * 1.2, _LONGEST_PAUSE)
            try:
                self.scope, misses = await self._session.scope(), 0
            except Unreachable:
                if (misses := misses + 1) >= _MISSES:
                    raise
        self.is_over = True

    def _look(self) -> bool:
        if not self._chosen:
            self._choose()
        by_name = {name_of(each): each for each in self.scope.everything}
        if gone := [name for name in map(name_of, self.rollouts) if name not in by_name]:
            raise Failure(f"Rollout/{gone[0]} was deleted")
        self.rollouts = [by_name[name_of(each)] for each in self.rollouts]
        if self._successors:
            self.rollouts = list(map(self.scope.successor, self.rollouts))
        if self._chosen and all(map(_has_ended, self.rollouts)):
            return True
        for obj in self.rollouts or self.scope.releases:
            self._narrator.tell(name_of(obj), view.headline(obj))
        return False

    def _choose(self) -> None:
        """Not before each release's spec has been seen, as just after `kubectl apply`."""
        scope = self.scope
        releases = [] if scope.kind == "Rollout" else scope.releases
        newest = scope.newest()
        # The upgrades of two minors do not follow each other, so the newest speaks only for itself.
        self.rollouts = [
            r for r in scope.rollouts if r in newest or (is_upgrade(r) and is_active(r))
        ]
        begun = {ref_of(each, "releaseRef") for each in self.rollouts}
        unwell = {
            ref_of(r, "releaseRef") for r in self.rollouts if status_of(r).state != "COMPLETED"
        }
        self.stalled = [
            each
            for each in releases
            if View(each).state == "Stalled" and name_of(each) not in unwell
        ]
        self._chosen = all(
            is_current(each) and (name_of(each) in begun or each in self.stalled)
            for each in releases
        )


def _has_ended(rollout: Json) -> bool:
    undo_is_unseen = rollout["spec"].get("undo") and not is_current(rollout)
    return not (is_active(rollout) or is_moving(rollout) or undo_is_unseen)
