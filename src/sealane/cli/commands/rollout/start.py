"""`sealane rollout start`, and `plan`, which forecasts it."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from sealane.base.key import key_of
from sealane.cli.commands.rollout.format import forecast_data, forecast_lines
from sealane.cli.commands.rollout.session import RolloutSession, with_session
from sealane.cli.exits import Failure
from sealane.cli.options import seconds
from sealane.cli.output import serialize
from sealane.cli.text import note, short_revision
from sealane.fleet.upgrades.versions import parse_version
from sealane.service.display import headline, summarize
from sealane.service.rollouts.create import StartOptions, has_started, is_rejected, start_rollout
from sealane.service.rollouts.objects import is_active, is_upgrade, revision_of
from sealane.service.rollouts.simulate import forecast_selection


def _revision(_: click.Context, __: click.Parameter, text: str | None) -> str:
    """Reject an empty revision, so that an unset shell variable does not mean the newest."""
    if text is not None and not text.strip():
        raise click.BadParameter("is empty; leave it out to take the newest")
    return (text or "").strip()


def _version(_: click.Context, __: click.Parameter, text: str | None) -> str:
    try:
        return "" if text is None else parse_version(text).text
    except ValueError as error:
        raise click.BadParameter(str(error).removesuffix(", in quotes")) from None


def _clusters(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    names = [name for each in lists for name in each.replace(",", " ").split()]
    if lists and not names:
        raise click.BadParameter("is empty; leave it out to take every cluster")
    return names


def _start_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add an option for each field of `StartOptions`."""
    for option in (
        click.option("--reason", default="", help="Why you start it. Kept in the Rollout."),
        click.option("--ignore-maintenance", is_flag=True, help="Ignore windows and exclusions."),
        click.option("--skip-soak", is_flag=True, help="Do not soak. Checks must still pass once."),
        click.option("--supersede", is_flag=True, help="Cancel the rollouts in progress."),
        click.option(
            "--clusters", metavar="A,B", multiple=True, callback=_clusters, help="Only these."
        ),
        click.option("--revision", callback=_revision, help="Default: the source's newest."),
        click.option("--nodes", metavar="V", callback=_version, help="Upgrade nodes to V."),
        click.option(
            "--control-plane", metavar="V", callback=_version, help="Upgrade control planes to V."
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("target")
@_start_options
@click.option(
    "--timeout",
    metavar="T",
    default="20s",
    callback=seconds,
    help="How long to wait for the operator to start it. Default: 20s.",
)
@with_session
async def start(session: RolloutSession, timeout: float | None, **flags: Any) -> None:
    """Start a rollout of a FleetRelease, or an upgrade of a sequence's clusters."""
    selection = await session.select()
    rollout = await start_rollout(session.client, selection, StartOptions(**flags), timeout)
    key = key_of(rollout)
    if has_started(rollout):
        revision = short_revision(revision_of(rollout))
        suffix = f" {'for' if is_upgrade(rollout) else 'at'} {revision}" if revision else ""
        session.show([f"{key} started{suffix}"], [rollout], single=True)
        return
    session.show([f"{key} created"], [rollout], single=True)
    if is_rejected(rollout):
        hint = f"; it stays until `sealane rollout cancel {key.name}`" if is_active(rollout) else ""
        raise Failure(headline(rollout) + hint)
    note(f"It has not started yet: {summarize(rollout).message or 'is the operator running?'}")


@click.command()
@click.argument("target")
@_start_options
@with_session
async def plan(session: RolloutSession, **flags: Any) -> None:
    """Forecast when each cluster gets a change. This changes nothing.

    It covers the rollouts in progress. If there are none, or if you give an option of `start`, it
    adds the rollout that `start` would create. For a sequence, it also adds automatic upgrades.
    """
    selection, options, now = await session.select(), StartOptions(**flags), datetime.now(UTC)
    result = await forecast_selection(session.client, selection, options, now.timestamp())
    if session.output:
        click.echo(serialize(forecast_data(result), session.output))
    else:
        session.show(forecast_lines(result, now), [])
