"""`sealane init`."""

import asyncio
import shlex
from pathlib import Path

import click

from sealane.cli.options import default_data_dir
from sealane.cli.text import note, one_line
from sealane.service.scaffold import scaffolds, write_starter


@click.command()
@click.argument(
    "directory",
    metavar="[DIR]",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option(
    "--kind",
    type=click.Choice(list(scaffolds()), case_sensitive=False),
    help="The kind to deploy it as. By default, it is detected from the files.",
)
@click.option("--name", help="The objects' name. By default, the directory's.")
@click.option("--fleet", is_flag=True, help="Roll it out in stages, across three Clusters.")
@click.option("--local", is_flag=True, help="Follow this checkout's commits, not its remote's.")
def init(directory: Path, kind: str | None, name: str | None, fleet: bool, local: bool) -> None:
    """Write starter manifests for the program, template, chart or manifests in DIR.

    They go in .sealane/ at the root of the git repository. No file is ever overwritten.
    """
    done = asyncio.run(write_starter(directory, kind, name, fleet=fleet, local=local))
    source = f"{done.repository.branch} of {done.repository.url}"
    click.echo(one_line(f"Wrote {done.file}: a {done.kind} that follows {source}"))
    if done.wrote_fleet_file:
        click.echo(one_line(f"Wrote {done.fleet_file}: three Clusters, in two stages"))
    elif fleet:
        click.echo(one_line(f"Kept {done.fleet_file}, whose RolloutSequence must be named main"))
    for text in done.notes:
        note(f"note: {text}")
    files = shlex.quote(str(done.file.parent))
    click.echo("\nNext:")
    for command in (
        f"sealane validate {files}",
        *done.starter.setup_commands,
        f"sealane up -f {files} --once   # deploy, and exit",
        f"sealane up -f {files} --ui   # or keep following the branch, and in another terminal:",
        f"export KUBECONFIG={shlex.quote(str(default_data_dir() / 'kubeconfig'))}",
        f"sealane rollout status {done.name}" if fleet else "sealane get",
    ):
        click.echo(f"  {one_line(command)}")
