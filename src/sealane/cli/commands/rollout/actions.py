"""The commands that set a field of a Rollout."""

from dataclasses import replace
from functools import partial

import click

from sealane.base.key import key_of
from sealane.cli.commands.rollout.session import Session, in_session
from sealane.cli.commands.rollout.status import wait_for_end
from sealane.cli.commands.rollout.view import headline
from sealane.cli.exits import Exit, Failure
from sealane.cli.options import waiting
from sealane.cli.states import is_restored
from sealane.cli.text import note
from sealane.service import rollouts as steering


async def _give(session: Session, order: steering.Order) -> None:
    done = await steering.steer(session.client, session.namespace, session.target or "", order)
    lines, rollouts = [str(edit) for edit, _ in done], [rollout for _, rollout in done]
    session.show(lines, rollouts, single=len(done) == 1)


@click.command()
@click.argument("target")
@in_session
async def pause(session: Session) -> None:
    """Start on no more clusters, until resumed."""
    await _give(session, steering.pause)


@click.command()
@click.argument("target")
@in_session
async def resume(session: Session) -> None:
    """Let paused rollouts go on."""
    await _give(session, steering.resume)


@click.command()
@click.argument("target")
@click.option("--stage", help="A name, or a number from 1. Default: the one that it waits at.")
@click.option(
    "--waive",
    metavar="CLUSTER",
    multiple=True,
    help="Approve no stage, but let this cluster take a minor despite its preflight.",
)
@in_session
async def approve(session: Session, stage: str | None, waive: tuple[str, ...]) -> None:
    """Let a rollout start on a stage that requires approval."""
    if waive and stage is not None:
        raise Failure("give --stage or --waive, and not both", Exit.BAD_INPUT)
    if waive:
        names = [name for each in waive for name in each.split(",")]
        await _give(session, partial(steering.waive, clusters=names))
    else:
        await _give(session, partial(steering.approve, stage=stage))


@click.command()
@click.argument("target")
@in_session
async def cancel(session: Session) -> None:
    """End rollouts for good, and leave the clusters as they are."""
    await _give(session, steering.cancel)


@click.command("complete-stage")
@click.argument("target")
@click.option("--stage", help="A name, or a number from 1. Refuse unless it is in this one.")
@in_session
async def complete_stage(session: Session, stage: str | None) -> None:
    """Leave a stage without waiting for its clusters or its soak."""
    await _give(session, partial(steering.complete_stage, stage=stage))


@click.command()
@click.argument("target")
@waiting("Wait for the end. 0 means rolled back.")
@in_session
async def undo(session: Session, wait: bool, limit: float | None) -> None:
    """Take the newest change back, to the last good revision."""
    if not wait:
        await _give(session, steering.undo)
        return
    done = await steering.steer(
        session.client, session.namespace, session.target or "", steering.undo
    )
    for edit, _ in done:
        note(str(edit))
    session = replace(session, target=str(key_of(done[-1][1])))
    [rollout], _ = await wait_for_end(session, await session.scope(), limit, successors=False)
    if not is_restored(steering.status_of(rollout)):
        raise Failure(headline(rollout))
