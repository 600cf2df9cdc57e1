"""`sealane rollout status`."""

from datetime import UTC, datetime

import click

from sealane.api.model import Json
from sealane.cli.commands.rollout.format import status_lines
from sealane.cli.commands.rollout.session import RolloutSession, with_session
from sealane.cli.exits import Failure
from sealane.cli.options import time_limit, waiting
from sealane.cli.output import ProgressPrinter
from sealane.service.display import headline
from sealane.service.rollouts.select import Selection
from sealane.service.rollouts.wait import RolloutWaiter


@click.command()
@click.argument("target", required=False)
@waiting("Wait for the end. Exit code 0 means completed.")
@with_session
async def status(session: RolloutSession, wait: bool, limit: float | None) -> None:
    """Show the progress of rollouts, and what they wait for."""
    selection = await session.select()
    if not wait:
        _show(session, selection, selection.current())
        return
    if not selection.releases and not selection.rollouts:
        raise Failure(f"there is no rollout to wait for in {selection}")
    await wait_and_show(session, waiter := RolloutWaiter(selection), limit)
    if waiter.failures:
        raise Failure("; ".join(map(headline, waiter.failures)))


async def wait_and_show(
    session: RolloutSession, waiter: RolloutWaiter, limit: float | None
) -> None:
    """Print progress until the rollouts end or time runs out, and then their status."""
    try:
        async with time_limit(limit):
            await waiter.run(session.client, ProgressPrinter())
    except Failure:
        _show(session, waiter.selection, waiter.rollouts)
        raise
    _show(session, waiter.selection, waiter.rollouts)


def _show(session: RolloutSession, selection: Selection, rollouts: list[Json]) -> None:
    lines = status_lines(selection, rollouts, datetime.now(UTC))
    session.show(lines, rollouts, single=selection.kind == "Rollout")
