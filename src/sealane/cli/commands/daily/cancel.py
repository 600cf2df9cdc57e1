"""`sealane cancel`."""

import asyncio

import click

from sealane.api.model import Json
from sealane.cli.exits import Failure
from sealane.cli.options import waiting
from sealane.cli.selection import Selection, selecting, within
from sealane.registry import DEPLOYABLES
from sealane.service import actions


@click.command()
@waiting("Wait until the run has ended.")
@selecting
def cancel(selection: Selection, wait: bool, limit: float | None) -> None:
    """Stop the run under way, gracefully. It is not tried again until a change or a sync."""
    asyncio.run(_cancel(selection, wait, limit))


async def _cancel(selection: Selection, wait: bool, limit: float | None) -> None:
    async def act(obj: Json) -> Json:
        id = await actions.cancel(client, obj)
        selection.say(obj, f"asked run {id} to stop")
        if wait:
            # Only the wait has a limit, so that the order is sure to have been written.
            async with within(limit, f"run {id} is still asked to stop"):
                run = await actions.follow_run(client, obj, id)
            end = "had already succeeded" if run.get("result") == "Succeeded" else "has stopped"
            selection.say(obj, f"run {id} {end}: {run.get('message', '')}".removesuffix(": "))
        return obj

    async with selection.cluster.connect() as client:
        objects = await selection.fetch(client, DEPLOYABLES)
        if not selection.is_named and not (objects := list(filter(actions.run_of, objects))):
            raise Failure("none of these has a run under way")
        await selection.each(objects, act)
