"""`sealane logs`."""

import asyncio
import time
from pathlib import Path

import click

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.run_logs import CUT, closing
from sealane.base.key import key_of
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.exits import Failure
from sealane.cli.targets import parse_named
from sealane.cli.text import note, one_line, printable
from sealane.kube.client import KubeClient
from sealane.registry import DEPLOYABLES
from sealane.service.find import require
from sealane.service.logs import RunLog, read_logs
from sealane.service.patch import reread

_POLL_SECONDS = 0.5
# The last lines are written beside the run's result, and may arrive after it.
_LAST_LINES_SECONDS = 2.0


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME")
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run has ended.")
@click.option("--run", "id", metavar="ID", help="This run, in place of the newest.")
@click.option("--all", "every", is_flag=True, help="Every run that is kept, oldest first.")
@click.option("-n", "--namespace", help="The namespace. Default: the context's.")
@cluster_options
def logs(
    words: tuple[str, ...],
    follow: bool,
    id: str | None,
    every: bool,
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    data_dir: Path | None,
) -> None:
    """Print the redacted output of the current run, or of the last."""
    (kind, name), *more = parse_named(words)
    if more:
        raise click.UsageError("name one object")
    if id is not None and every:
        raise click.UsageError("give --run or --all, not both")
    if not kind.deployable:
        kinds = ", ".join(DEPLOYABLES)
        raise click.UsageError(f"a {kind.kind} has no runs; name one of {kinds}")

    async def show() -> None:
        async with ClusterChoice(kubeconfig, context, data_dir).connect() as client:
            obj = await require(client, kind, namespace or client.connection.namespace, name)
            await _show(client, kind, obj, id, every=every, follow=follow)

    asyncio.run(show())


async def _show(
    client: KubeClient, kind: Kind, obj: Json, id: str | None, *, every: bool, follow: bool
) -> None:
    key, kept = key_of(obj), await read_logs(client, obj)
    if not kept and id is None:
        note(f"{key} has not run yet" + ("; waiting" if follow else ""))
        while follow and not kept:
            await asyncio.sleep(_POLL_SECONDS)
            obj = await require(client, kind, key.namespace, key.name)
            kept = await read_logs(client, obj)
    chosen = kept[::-1] if every else kept[:1]
    if id is not None and not (chosen := [each for each in kept if each.id == id]):
        ids = ", ".join(each.id for each in kept) or "none"
        raise Failure(f"{key} keeps no run {id}; it has {ids}")
    for run in chosen:
        result = _result(obj, run.id)
        if every:
            click.echo(one_line(f"==> {run.id}: {result or 'Running'} <=="))
        _print(run.text)
        if follow and not result:
            await _follow(client, obj, run)


async def _follow(client: KubeClient, obj: Json, run: RunLog) -> None:
    key, shown, deadline = key_of(obj), run.text, None
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if not (newest := await reread(client, obj)):
            note(f"{key} is gone")
            return
        text = next((e.text for e in await read_logs(client, newest) if e.id == run.id), None)
        if text is None:
            return
        result = _result(newest, run.id)
        if result and closing(result) not in text:
            deadline = deadline or time.monotonic() + _LAST_LINES_SECONDS
            if time.monotonic() < deadline:
                continue
        _print(unseen(shown, text))
        shown = text or shown
        if result:
            return


def unseen(shown: str, text: str) -> str:
    """What is new in `text`, whose start may have been cut off since `shown`."""
    if text.startswith(shown):
        return text[len(shown) :]
    rest, start = text.removeprefix(CUT), 0
    while start < len(shown):
        if rest.startswith(shown[start:]):
            return rest[len(shown) - start :]
        start = shown.find("\n", start) + 1 or len(shown)
    return text


def _result(obj: Json, id: str) -> str:
    history = (obj.get("status") or {}).get("history", ())
    return next((str(run["result"]) for run in history if run["id"] == id), "")


def _print(text: str) -> None:
    if text:
        click.echo(printable(text).removesuffix("\n"))
