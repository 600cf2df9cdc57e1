"""`sealane up`."""

import asyncio
from pathlib import Path

import click

from sealane.cli.options import DIRECTORY, default_data_dir, seconds
from sealane.service.manifests import read_manifests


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
@click.option("--ui", is_flag=True, help="Also serve the web UI, and print its link.")
def up(paths: tuple[str, ...], data_dir: Path, once: bool, timeout: float | None, ui: bool) -> None:
    """Apply manifests and keep them deployed, with no cluster needed.

    Starts a control plane of its own, and runs until Ctrl-C. Objects stay in the data directory
    from one run to the next, even if they are removed from the files.
    """
    data_dir = data_dir.absolute()
    documents = read_manifests(paths, skip=data_dir)

    # This import is slow, so it comes after the manifests have been checked.
    from sealane.cli.commands.setup.up.runner import UpRunner

    asyncio.run(UpRunner(data_dir, once=once, timeout=timeout, ui=ui).run(documents))
