"""`sealane render`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sealane.api.kinds import FLEET_RELEASE
from sealane.api.model import Json
from sealane.cli.commands.offline.options import parse_options, render_options
from sealane.cli.options import ClusterChoice, with_cluster
from sealane.cli.output import serialize_objects
from sealane.cli.targets import parse_named
from sealane.kube import yaml
from sealane.registry import find_kind
from sealane.service.errors import InvalidInput
from sealane.service.render import render_children, render_files, render_live_child


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--name", help="Render only the object of this name.")
@click.option("--cluster", metavar="NAME", help="What this Cluster would get from a FleetRelease.")
@render_options
@click.option("--show-secrets", is_flag=True, help="Print Secrets and decrypted values unmasked.")
@click.option("-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml")
@with_cluster
def render(
    hub: ClusterChoice,
    paths: Sequence[str],
    name: str | None,
    cluster: str | None,
    output: str,
    **rest: Any,
) -> None:
    """Print the Kubernetes objects that the given manifests would apply, with no cluster.

    A single directory, or a single file of plain objects, is rendered as a source's path would be.

    With --cluster, it prints each FleetRelease's child for that Cluster, followed by the child's
    objects if they can be rendered. Give fleetrelease/NAME instead of files to read the live hub.
    """
    # An existing file wins over a kind of the same name.
    names_kind = not Path(paths[0]).exists() and find_kind(paths[0].partition("/")[0])
    live = cluster is not None and names_kind
    if not live and hub != ClusterChoice():
        raise click.UsageError("only `fleetrelease/NAME --cluster NAME` connects to a cluster")
    if live and name:
        raise click.UsageError("--name chooses among files; give it or fleetrelease/NAME, not both")
    options = parse_options(**rest)

    async def run() -> list[Json]:
        if cluster is None:
            return await render_files(paths, name, options)
        if not live:
            return await render_children(paths, name, cluster, options)
        (kind, release), *more = parse_named(paths)
        if more or kind is not FLEET_RELEASE:
            raise InvalidInput("--cluster takes files, or one fleetrelease/NAME")
        async with hub.connect() as client:
            namespace = hub.namespace_in(client)
            return await render_live_child(client, namespace, release, cluster, options)

    objects = asyncio.run(run())
    if output == "json":
        click.echo(serialize_objects(objects, output, single=False))
    else:
        click.echo(yaml.dump_all(objects), nl=False)
