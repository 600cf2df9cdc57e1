"""The rollout commands that change existing objects: pause, approve, undo, prune and the like."""

import signal
import sys
from dataclasses import replace
from functools import partial

import click

from sealane.api.fleet_release import CLUSTER_ANNOTATION
from sealane.base.key import key_of
from sealane.base.text import count
from sealane.cli.commands.rollout.session import RolloutSession, with_session
from sealane.cli.commands.rollout.status import wait_and_show
from sealane.cli.exits import Exit, Failure
from sealane.cli.options import waiting
from sealane.cli.text import note
from sealane.service.display import headline
from sealane.service.rollouts import actions
from sealane.service.rollouts.objects import is_restored
from sealane.service.rollouts.prune import deletion_effect, departed_children, prune_children
from sealane.service.rollouts.wait import RolloutWaiter


async def _perform(session: RolloutSession, action: actions.RolloutAction) -> None:
    done = await actions.perform(session.client, session.namespace, session.target, action)
    session.show([str(edit) for edit, _ in done], [r for _, r in done], single=len(done) == 1)


@click.command()
@click.argument("target")
@with_session
async def pause(session: RolloutSession) -> None:
    """Start on no more clusters until resumed."""
    await _perform(session, actions.pause)


@click.command()
@click.argument("target")
@with_session
async def resume(session: RolloutSession) -> None:
    """Resume paused rollouts."""
    await _perform(session, actions.resume)


@click.command()
@click.argument("target")
@click.option("--stage", help="A name, or a number from 1. Default: the stage that it waits at.")
@click.option(
    "--waive",
    metavar="CLUSTER",
    multiple=True,
    help="Approve no stage, but let this cluster take a minor version despite its preflight.",
)
@with_session
async def approve(session: RolloutSession, stage: str | None, waive: tuple[str, ...]) -> None:
    """Let a rollout start on a stage that requires approval."""
    if waive and stage is not None:
        raise Failure("give --stage or --waive, not both", Exit.BAD_INPUT)
    if waive:
        await _perform(session, partial(actions.waive, clusters=",".join(waive).split(",")))
    else:
        await _perform(session, partial(actions.approve, stage=stage))


@click.command()
@click.argument("target")
@with_session
async def cancel(session: RolloutSession) -> None:
    """End rollouts permanently, and leave the clusters as they are."""
    await _perform(session, actions.cancel)


@click.command("complete-stage")
@click.argument("target")
@click.option("--stage", help="A name, or a number from 1. Fail unless the rollout is in it.")
@with_session
async def complete_stage(session: RolloutSession, stage: str | None) -> None:
    """Leave a stage without waiting for its clusters or its soak."""
    await _perform(session, partial(actions.complete_stage, stage=stage))


@click.command()
@click.argument("target")
@waiting("Wait for the end. Exit code 0 means rolled back.")
@with_session
async def undo(session: RolloutSession, wait: bool, limit: float | None) -> None:
    """Roll the newest change back to the last good revision."""
    if not wait:
        await _perform(session, actions.undo)
        return
    done = await actions.perform(session.client, session.namespace, session.target, actions.undo)
    for edit, _ in done:
        note(str(edit))
    selection = await replace(session, target=str(key_of(done[-1][1]))).select()
    waiter = RolloutWaiter(selection, follow_successors=False)
    await wait_and_show(session, waiter, limit)
    if not is_restored(waiter.rollouts[0]):
        raise Failure(headline(waiter.rollouts[0]))


@click.command()
@click.argument("target")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@with_session
async def prune(session: RolloutSession, yes: bool) -> None:
    """Delete the children that are kept for clusters that have left."""
    selection = await session.select()
    if not (children := await departed_children(session.client, selection)):
        session.show([f"{selection} has no departed children"], [])
        return
    for child in children:
        cluster = child["metadata"]["annotations"][CLUSTER_ANNOTATION]
        note(f"{key_of(child)}: {cluster} has left; {deletion_effect(child)}")
    if not yes and not _confirm(f"Delete {count(len(children), 'object')}?"):
        raise Failure("nothing was deleted; answer yes, or give --yes")
    deleted = await prune_children(session.client, selection, children)
    for key in sorted({*map(key_of, children)} - {*map(key_of, deleted)}):
        note(f"{key} was left alone, because it changed meanwhile")
    session.show([f"{key_of(child)} deleted" for child in deleted], deleted)


def _confirm(question: str) -> bool:
    """Ask on stderr, which leaves stdout to `-o`. The end of input means no."""
    if sys.stdin is None:
        return False
    click.echo(f"{question} [y/N] ", err=True, nl=False)
    if sys.stdin.isatty():
        # asyncio's handler would only record a Ctrl-C, and the read would keep blocking.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes")
