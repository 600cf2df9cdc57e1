"""`sealane suspend`."""

import asyncio

import click

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.model import Json
from sealane.cli.selection import Selection, selecting
from sealane.service import actions


@click.command()
@selecting
def suspend(selection: Selection) -> None:
    """Start nothing for these objects until they are resumed. A run under way still finishes."""
    asyncio.run(set_suspended(selection, suspended=True))


async def set_suspended(selection: Selection, *, suspended: bool) -> None:
    async def act(obj: Json) -> Json:
        after = await actions.set_suspended(client, obj, suspended)
        if bool(obj["spec"].get("suspend")) == suspended:
            selection.say(obj, "already suspended" if suspended else "was not suspended")
        else:
            selection.say(obj, f"suspended{_remark(after)}" if suspended else "resumed")
        return after

    async with selection.cluster.connect() as client:
        await selection.each(await selection.fetch(client, actions.SUSPENDABLE), act)


def _remark(obj: Json) -> str:
    if "run" in (obj.get("status") or {}):
        return "; its run goes on, unless you give `sealane cancel`"
    release = (obj["metadata"].get("labels") or {}).get(RELEASE_LABEL)
    return f"; rollouts of FleetRelease/{release} will wait for it" if release else ""
