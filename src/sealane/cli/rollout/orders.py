"""The commands that set a field of a Rollout."""

from functools import partial

import click

from sealane.cli.rollout.session import Session, in_session
from sealane.fleet import steering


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
@in_session
async def approve(session: Session, stage: str | None) -> None:
    """Let a rollout start on a stage that requires approval."""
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
@in_session
async def undo(session: Session) -> None:
    """Take the newest change back, to the last good revision."""
    await _give(session, steering.undo)
