"""`sealane job`: the command that a Job's pod runs. It is internal, and hidden from the help."""

import asyncio
import sys
from pathlib import Path

import click

from sealane.kinds.pulumi.jobs.copy_runner import copy_runner
from sealane.kinds.pulumi.jobs.entrypoint import run_request

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group(hidden=True)
def job() -> None:
    """The pod's side of the Job runner."""


@job.command()
@click.argument("request", type=_FOLDER)
@click.argument("work", type=_FOLDER)
def run(request: Path, work: Path) -> None:
    """Run the request that is mounted at REQUEST, in the folder WORK."""
    sys.exit(0 if asyncio.run(run_request(request, work)) else 1)


@job.command()
@click.argument("folder", type=_FOLDER)
def copy(folder: Path) -> None:
    """Copy the runner to FOLDER, for a container of another image."""
    copy_runner(folder)
