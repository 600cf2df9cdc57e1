"""`sealane rollout prune`."""

import signal
import sys

import click

from sealane.api.fleet_release import CLUSTER_ANNOTATION
from sealane.api.model import Json
from sealane.base.key import key_of
from sealane.base.text import count
from sealane.cli.commands.rollout.session import Session, in_session
from sealane.cli.exits import Failure
from sealane.cli.text import note
from sealane.service import rollouts


@click.command()
@click.argument("target")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@in_session
async def prune(session: Session, yes: bool) -> None:
    """Delete the children that are kept for clusters that have left."""
    scope = await session.scope()
    if not (children := await rollouts.departed(session.client, scope)):
        session.show([f"{scope} has no departed children"], [])
        return
    for child in children:
        cluster = child["metadata"].get("annotations", {}).get(CLUSTER_ANNOTATION, "its cluster")
        note(f"{key_of(child)}: {cluster} has left; {_effect(child)}")
    if not yes and not _agrees(f"Delete {count(len(children), 'object')}?"):
        raise Failure("nothing was deleted; answer yes, or give --yes")
    deleted = await rollouts.prune(session.client, scope, children)
    gone = set(map(key_of, deleted))
    for child in children:
        if key_of(child) not in gone:
            note(f"{key_of(child)} was left alone, since it changed meanwhile")
    session.show([f"{key_of(child)} deleted" for child in deleted], deleted)


def _effect(child: Json) -> str:
    spec = child["spec"]
    if spec.get("deletionPolicy") == "PREVENT":
        return "its deletionPolicy will hold up the deletion"
    destroys = {
        "Stack": spec.get("destroyOnFinalize"),
        "CloudFormationStack": spec.get("destroyStackOnDeletion"),
    }.get(child["kind"], spec.get("deletionPolicy") != "ABANDON")
    return f"what it deployed will {'be DESTROYED' if destroys else 'stay'}"


def _agrees(question: str) -> bool:
    """No answer is no. Asked on stderr, which leaves stdout to `-o`."""
    if sys.stdin is None:
        return False
    click.echo(f"{question} [y/N] ", err=True, nl=False)
    if sys.stdin.isatty():
        # asyncio's handler would only note a Ctrl-C, and go on waiting for the line.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes")
