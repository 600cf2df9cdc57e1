"""`sealane left-behind`."""

import click

from sealane.api.deployable import LeftBehind
from sealane.base.key import key_of
from sealane.cli.exits import Exit, Failure
from sealane.cli.options import ClusterChoice, seconds, time_limit, with_cluster
from sealane.cli.targets import parse_one
from sealane.cli.text import columns, has_terminal, one_line
from sealane.kube.client import KubeClient
from sealane.service import left_behind as service
from sealane.service.objects import require

_QUESTIONS = {
    "destroy": "Destroy it, with all that was deployed there and its data?",
    "dismiss": "Leave it as it is? Sealane will no longer list it, or be able to destroy it.",
}


@click.command("left-behind")
@click.argument("words", nargs=-1, required=True, metavar="[destroy|dismiss] KIND/NAME [ID]")
@click.option("-y", "--yes", is_flag=True, help="Act on the one with this ID, without asking.")
@click.option(
    "--timeout", "limit", metavar="T", default="1h", callback=seconds, help="Default: 1h."
)
@with_cluster
def left_behind(
    cluster: ClusterChoice, words: tuple[str, ...], yes: bool, limit: float | None
) -> None:
    """List the targets that an object has moved away from, or destroy or dismiss one.

    A destroy obeys `approval`. A dismissal only removes the entry from the list.
    """
    verb, words = (words[0], words[1:]) if words[0] in _QUESTIONS else ("", words)
    length = 1 if words and "/" in words[0] else 2
    ids = words[length:]
    if not words or len(ids) > bool(verb):
        raise click.UsageError("give destroy or dismiss, one object and at most one id")
    kind, name = parse_one(words[:length])
    obj = cluster.run(lambda client: require(client, kind, cluster.namespace_in(client), name))
    key = key_of(obj)
    if not verb:
        found = service.entries(obj)
        click.echo(_table(found) if found else one_line(f"{key} has left nothing behind"))
        return
    entry = service.choose(obj, *ids)
    click.echo(_table([entry]))
    if not (yes and ids):
        _confirm(verb, entry.id, yes)

    async def act(client: KubeClient) -> str:
        async with time_limit(limit, f"the request remains in effect; see `sealane why {key}`"):
            if verb == "dismiss":
                await service.dismiss(client, obj, entry.id)
                return f"dismissed {entry.id}"
            if plan := await service.destroy(client, obj, entry.id):
                command = f"sealane approve {key} -n {key.namespace}"
                raise Failure(one_line(f"{key}: plan {plan} waits for approval; run `{command}`"))
            return f"destroyed {entry.description}"

    click.echo(one_line(f"{key}: {cluster.run(act)}"))


def _table(entries: list[LeftBehind]) -> str:
    rows = [(each.id, each.time, each.description, each.message) for each in entries]
    return "\n".join(columns([("ID", "SINCE", "DESCRIPTION", "MESSAGE"), *rows]))


def _confirm(verb: str, id: str, yes: bool) -> None:
    """`--yes` needs an id, because by now the object may have left another target behind."""
    if yes or not has_terminal():
        message = f"to {verb} it without a prompt, give its id and --yes, as in `{id} --yes`"
        raise Failure(message, Exit.BAD_INPUT)
    if not click.confirm(_QUESTIONS[verb], err=True):
        raise Failure("nothing was changed")
