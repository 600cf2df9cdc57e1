"""`sealane up`."""

import asyncio
from pathlib import Path

import click

from sealane.cli.cluster import DIRECTORY, default_data_dir
from sealane.cli.manifests import read_manifests
from sealane.cli.options import seconds


@click.command()
@click.option(
    "-f",
    "--filename",
    "paths",
    metavar="PATH",
    multiple=True,
    help="A manifest, a directory of them, or - for stdin. May be repeated.",
)
@click.option(
    "--data-dir",
    type=DIRECTORY,
    default=default_data_dir,
    help="Where state and the kubeconfig are kept. Default: $XDG_DATA_HOME/sealane.",
)
@click.option("--once", is_flag=True, help="Stop when nothing more can happen. 0 means all Ready.")
@click.option("--timeout", metavar="T", callback=seconds, help="Stop after T, such as 90s or 10m.")
@click.option("--ui", is_flag=True, help="Also serve the fleet page, and print its link.")
def up(paths: tuple[str, ...], data_dir: Path, once: bool, timeout: float | None, ui: bool) -> None:
    """Apply manifests and keep them deployed, with no cluster needed.

    Starts a control plane of its own, and runs until Ctrl-C. Objects stay in the data directory
    from one run to the next, also when they have left the files.
    """
    data_dir = data_dir.absolute()
    documents = read_manifests(paths, skip=data_dir)

    # Imported late, so that a fault in a manifest is reported without this wait.
    from sealane.cli.up_runner import LocalRun

    asyncio.run(LocalRun(data_dir, once=once, timeout=timeout, ui=ui).run(documents))
