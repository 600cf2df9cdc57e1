"""`sealane logs`."""

import click

from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.cli.exits import Failure
from sealane.cli.options import ClusterChoice, with_cluster
from sealane.cli.targets import parse_one
from sealane.cli.text import note, one_line, printable
from sealane.kube.client import KubeClient
from sealane.registry import DEPLOYABLES
from sealane.service.errors import ObjectNotFound
from sealane.service.objects import require
from sealane.service.queries.logs import StoredLog, follow_log, read_logs, wait_for_logs


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME")
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run has ended.")
@click.option("--run", "id", metavar="ID", help="Print this run. Default: the newest.")
@click.option("--all", "every", is_flag=True, help="Print every run that is kept, oldest first.")
@with_cluster
def logs(
    cluster: ClusterChoice, words: tuple[str, ...], follow: bool, id: str | None, every: bool
) -> None:
    """Print the redacted output of the current or the last run."""
    kind, name = parse_one(words)
    if id is not None and every:
        raise click.UsageError("give --run or --all, not both")
    if not kind.deployable:
        raise click.UsageError(f"a {kind.kind} has no runs; name one of {', '.join(DEPLOYABLES)}")

    async def show(client: KubeClient) -> None:
        obj = await require(client, kind, cluster.namespace_in(client), name)
        if not (kept := await read_logs(client, obj)) and id is None:
            note(f"{key_of(obj)} has not run yet" + ("; waiting" if follow else ""))
            kept = await wait_for_logs(client, obj) if follow else []
        chosen = kept[::-1] if every else kept[:1]
        if id is not None and not (chosen := [each for each in kept if each.id == id]):
            ids = ", ".join(each.id for each in kept) or "none"
            raise Failure(f"{key_of(obj)} keeps no run {id}; it has {ids}")
        for log in chosen:
            if every:
                click.echo(one_line(f"==> {log.id}: {log.result or 'Running'} <=="))
            if log.people:
                note(one_line(log.people))
            _print(log.text)
            if follow and not log.result:
                await _follow(client, obj, log)

    cluster.run(show)


async def _follow(client: KubeClient, obj: Json, log: StoredLog) -> None:
    try:
        async for text in follow_log(client, obj, log):
            _print(text)
    except ObjectNotFound as error:  # A destroy ends this way, so it is not a failure.
        note(error.message)


def _print(text: str) -> None:
    if text:
        click.echo(printable(text).removesuffix("\n"))
