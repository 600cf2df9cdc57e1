"""`sealane tools`."""

import asyncio

import click

from sealane.cli.text import note
from sealane.tools.catalog import TOOL_NAMES
from sealane.tools.toolbox import Toolbox


@click.group()
def tools() -> None:
    """Find or install the programs that Sealane runs."""


@tools.command()
@click.argument("name", type=click.Choice(list(TOOL_NAMES)))
def path(name: str) -> None:
    """Print the path of a program, installing it first if needed.

    A supported version on PATH is used first. Progress goes to stderr.
    """
    click.echo(asyncio.run(Toolbox(progress=note).path(name)))
