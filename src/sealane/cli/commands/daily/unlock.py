"""`sealane unlock`."""

import click

from sealane.base.key import key_of
from sealane.cli.exits import Exit, Failure
from sealane.cli.options import ClusterChoice, seconds, time_limit, with_cluster
from sealane.cli.targets import parse_one
from sealane.cli.text import columns, has_terminal, one_line
from sealane.kube.client import KubeClient
from sealane.service import actions
from sealane.service.objects import require


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME [ID]")
@click.option("-y", "--yes", is_flag=True, help="Clear the one with this ID, without asking.")
@click.option(
    "--timeout", "limit", metavar="T", default="10m", callback=seconds, help="Default: 10m."
)
@with_cluster
def unlock(cluster: ClusterChoice, words: tuple[str, ...], yes: bool, limit: float | None) -> None:
    """Show the locks and pending operations that the last run found, clear one, and wait for that.

    Clearing one while its owner is still running can corrupt the state.
    """
    length = 1 if "/" in words[0] else 2
    (kind, name), ids = parse_one(words[:length]), words[length:]
    if ids[1:]:
        raise click.UsageError("name one object, and at most one id")
    obj = cluster.run(lambda client: require(client, kind, cluster.namespace_in(client), name))
    found = actions.obstructions(obj, *ids)
    click.echo("\n".join(columns([("ID", "DESCRIPTION"), *found.items()])))
    id = ids[0] if ids and yes else _ask(list(found), yes)

    async def clear(client: KubeClient) -> None:
        async with time_limit(limit, "the request remains in effect"):
            await actions.unlock(client, obj, id)

    cluster.run(clear)
    click.echo(one_line(f"{key_of(obj)}: cleared {id}"))


def _ask(ids: list[str], yes: bool) -> str:
    """Ask which to clear. `--yes` needs an id, because by now a live run could hold a new lock."""
    if yes or not has_terminal():
        message = f"to clear one without a prompt, give its id and --yes, as in `{ids[0]} --yes`"
        raise Failure(message, Exit.BAD_INPUT)
    id = click.prompt("Which id?", err=True).strip() if ids[1:] else ids[0]
    question = one_line(f"Clear {id}? Do so only if the process that holds it is dead.")
    if id not in ids or not click.confirm(question, err=True):
        raise Failure("nothing was cleared")
    return str(id)
