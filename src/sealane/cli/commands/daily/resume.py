"""`sealane resume`."""

import asyncio

import click

from sealane.cli.commands.daily.suspend import set_suspended
from sealane.cli.selection import Selection, selecting


@click.command()
@selecting
def resume(selection: Selection) -> None:
    """Let suspended objects go on."""
    asyncio.run(set_suspended(selection, suspended=False))
