"""`sealane init`."""

import asyncio
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

import click

from sealane.cli.cluster import default_data_dir
from sealane.cli.commands.offline.init import starter
from sealane.cli.commands.offline.init.project import KINDS, Project, namespaces_in, recognise
from sealane.cli.commands.offline.init.repository import Repository, find_repository
from sealane.cli.exits import Exit, Failure
from sealane.cli.text import note, one_line

# Hidden, since a ManifestSet skips hidden directories, and so never applies its own starter.
_HOME = ".sealane"
_FLEET = "fleet"
_NAME = re.compile(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?")


@click.command()
@click.argument(
    "directory",
    metavar="[DIR]",
    default=".",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option(
    "--kind",
    type=click.Choice(KINDS, case_sensitive=False),
    help="What to deploy it as. By default, what its files suggest.",
)
@click.option("--name", help="The objects' name. By default, the directory's.")
@click.option("--fleet", is_flag=True, help="Roll it out in stages, across three Clusters.")
@click.option("--local", is_flag=True, help="Follow this checkout's commits, not its remote's.")
def init(directory: Path, kind: str | None, name: str | None, fleet: bool, local: bool) -> None:
    """Write a starter for the Pulumi project, template, chart or manifests in DIR.

    It goes in .sealane/ at the top of the git repository. No file is ever overwritten.
    """
    directory = directory.resolve()
    name = name or _name_of(directory)
    if not _NAME.fullmatch(name) or name == _FLEET:
        raise click.BadParameter(
            "give up to 40 lower-case letters, digits and hyphens, with a letter first, "
            f"and not {_FLEET!r}",
            param_hint="--name",
        )
    project = recognise(directory, kind)
    repository = asyncio.run(find_repository(directory, local=local))
    home = Path(os.path.relpath(repository.root / _HOME))
    own, shared = home / f"{name}.yaml", home / f"{_FLEET}.yaml"
    home.mkdir(exist_ok=True)
    made = namespaces_in(home, starter.FLEET if fleet and not shared.exists() else "")
    project = replace(project, namespaces=tuple(n for n in project.namespaces if n not in made))
    if not _create(own, starter.deployment(name, project, repository, fleet=fleet)):
        raise Failure(f"{own} exists; edit it, remove it, or give another --name", Exit.BAD_INPUT)
    click.echo(one_line(f"Wrote {own}: a {project.kind} that follows {repository.described}"))
    if fleet and _create(shared, starter.FLEET):
        click.echo(one_line(f"Wrote {shared}: three Clusters, in two stages"))
    elif fleet:
        click.echo(one_line(f"Kept {shared}, whose RolloutSequence must be named main"))
    for remark in _remarks(project, repository, fleet=fleet):
        note(f"note: {remark}")
    click.echo("\nNext:")
    for command in _next_commands(name, project, home, fleet=fleet):
        click.echo(f"  {one_line(command)}")


def _name_of(directory: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", directory.name.lower()).lstrip("-0123456789")[:40].strip("-")
    return "app" if name in ("", _FLEET) else name


def _create(path: Path, text: str) -> bool:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def _remarks(project: Project, repository: Repository, *, fleet: bool) -> list[str]:
    remarks = list(repository.remarks)
    if project.kind in ("Stack", "CloudFormationStack"):
        copies = "a new stack for each Cluster" if fleet else "a new stack"
        remarks.append(
            f"this makes {copies}, with real resources and your credentials; "
            "to read the plan first, set `approval: Always`"
        )
    if project.parameters:
        remarks.append(f"give values to the parameters {', '.join(project.parameters)}")
    if fleet and project.one_per_cluster:
        remarks.append(
            "these objects name their namespace or have none, so one cluster has room for one "
            "copy; only the canary gets it until you give the Clusters kubeconfigs"
        )
    return remarks


def _next_commands(name: str, project: Project, home: Path, *, fleet: bool) -> list[str]:
    files = shlex.quote(str(home))
    passphrase = ["export PULUMI_CONFIG_PASSPHRASE=...   # encrypts the stack's secrets"]
    return [
        f"sealane validate {files}",
        *(passphrase if project.kind == "Stack" else []),
        f"sealane up -f {files} --once   # deploy, and exit",
        f"sealane up -f {files} --ui   # or keep following the branch, and in another terminal:",
        f"export KUBECONFIG={shlex.quote(str(default_data_dir() / 'kubeconfig'))}",
        f"sealane rollout status {name}" if fleet else "sealane get",
    ]
