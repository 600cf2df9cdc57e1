"""`sealane resume`."""

import asyncio

import click

from sealane.cli.selection import Selection, selecting
from sealane.cli.suspend import set_suspended


@click.command()
@selecting
def resume(selection: Selection) -> None:
    """Let suspended objects go on."""
    asyncio.run(set_suspended(selection, suspended=False))
