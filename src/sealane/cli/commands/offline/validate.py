"""`sealane validate`."""

import asyncio
from collections.abc import Sequence
from typing import Any

import click

from sealane.base.text import count
from sealane.cli.commands.offline.options import parse_options, render_options
from sealane.service.validate import validate_files


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@render_options
def validate(paths: Sequence[str], **options: Any) -> None:
    """Check manifests, and the objects that they would apply, with no cluster."""
    objects, rendered = asyncio.run(validate_files(paths, parse_options(**options)))
    more = f", and {sum(rendered)} rendered from {len(rendered)} of them" if rendered else ""
    click.echo(f"no problems in {count(objects, 'object')}{more}")
