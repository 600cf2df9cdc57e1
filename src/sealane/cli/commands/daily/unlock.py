"""`sealane unlock`."""

import asyncio
import sys
from pathlib import Path

import click

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.exits import Exit, Failure
from sealane.cli.options import seconds
from sealane.cli.selection import within
from sealane.cli.targets import parse_named
from sealane.cli.text import columns, one_line
from sealane.service import actions
from sealane.service.find import require


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME [ID]")
@click.option("-y", "--yes", is_flag=True, help="Clear the one with this ID, without asking.")
@click.option(
    "--timeout", "limit", metavar="T", default="10m", callback=seconds, help="Wait for this: 10m."
)
@click.option("-n", "--namespace", help="The namespace. Default: the context's.")
@cluster_options
def unlock(
    words: tuple[str, ...],
    yes: bool,
    limit: float | None,
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    data_dir: Path | None,
) -> None:
    """Show the locks and pending operations that the last run met, and clear one.

    Clearing one while its owner is still at work can corrupt the state.
    """
    length = 1 if "/" in words[0] else 2
    (target, *others), ids = parse_named(words[:length]), words[length:]
    if others or ids[1:]:
        raise click.UsageError("name one object, and at most one id")
    cluster = ClusterChoice(kubeconfig, context, data_dir)
    obj = asyncio.run(_find(cluster, *target, namespace))
    found = actions.obstructions(obj, *ids)
    click.echo("\n".join(columns([("ID", "DESCRIPTION"), *found.items()])))
    id = ids[0] if ids and yes else _ask(list(found), yes)
    asyncio.run(_unlock(cluster, obj, id, limit))


async def _find(cluster: ClusterChoice, kind: Kind, name: str, namespace: str | None) -> Json:
    async with cluster.connect() as client:
        return await require(client, kind, namespace or client.connection.namespace, name)


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _ask(ids: list[str], yes: bool) -> str:
    """`--yes` alone is not enough: by then the lock could be another, of a run that is alive."""
    if yes or not _has_terminal():
        message = f"to clear one unasked, give its id and --yes, as in `{ids[0]} --yes`"
        raise Failure(message, Exit.BAD_INPUT)
    id = click.prompt("Which id?", err=True).strip() if ids[1:] else ids[0]
    question = one_line(f"Clear {id}? Only if nothing is at work on it any more.")
    if id not in ids or not click.confirm(question, err=True):
        raise Failure("nothing was cleared")
    return str(id)


async def _unlock(cluster: ClusterChoice, obj: Json, id: str, limit: float | None) -> None:
    async with cluster.connect() as client, within(limit, "the order stands"):
        await actions.unlock(client, obj, id)
    click.echo(one_line(f"{key_of(obj)}: cleared {id}"))
