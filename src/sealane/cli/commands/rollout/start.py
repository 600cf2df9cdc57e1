"""`sealane rollout start`."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

import click

from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.key import key_of
from sealane.cli.commands.rollout.session import Session, in_session
from sealane.cli.exits import Exit, Failure
from sealane.cli.options import seconds
from sealane.cli.states import revision_of, shown
from sealane.cli.text import note, short_revision
from sealane.fleet.upgrades.versions import parse_version
from sealane.service import rollouts


def _revision(_: click.Context, __: click.Parameter, text: str | None) -> str:
    """An empty one, as from a shell variable that is not set, must not mean the newest."""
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


def start_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets these as the keywords of a `steering.Start`."""
    for option in (
        click.option("--reason", default="", help="Why. It is kept in the Rollout."),
        click.option("--ignore-maintenance", is_flag=True, help="Wait for no window or exclusion."),
        click.option("--skip-soak", is_flag=True, help="Do not soak. Checks must still pass once."),
        click.option("--supersede", is_flag=True, help="Cancel the rollouts under way."),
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


def draft(scope: rollouts.Scope, start: rollouts.Start, release: Json | None = None) -> Json:
    if sum(map(bool, (start.revision, start.control_plane, start.nodes))) > 1:
        raise Failure("give only one of --revision, --control-plane and --nodes", Exit.BAD_INPUT)
    if start.version:
        rollout = rollouts.new_upgrade(scope, start)
    else:
        rollout = rollouts.new_rollout(scope, release or rollouts.only_release(scope), start)
    if problems := ROLLOUT.validate(rollout):
        raise Failure("; ".join(map(str, problems)), Exit.BAD_INPUT)
    return rollout


@click.command()
@click.argument("target")
@start_options
@click.option(
    "--timeout",
    metavar="T",
    default="20s",
    callback=seconds,
    help="How long to wait for the operator to take it up. Default: 20s.",
)
@in_session
async def start(session: Session, timeout: float | None, **flags: Any) -> None:
    """Start a rollout of a FleetRelease, or an upgrade of a sequence's clusters."""
    scope = await session.scope()
    rollout = draft(scope, rollouts.Start(**flags))
    rollout = await session.client.create(rollouts.ROLLOUTS, rollout)
    key = key_of(rollout)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not _is_taken_up(rollout) and not _is_refused(rollout):
                await asyncio.sleep(0.1)
                rollout = await session.client.get(rollouts.ROLLOUTS, key.namespace, key.name)
    if _is_taken_up(rollout):
        revision = short_revision(revision_of(rollout))
        word = "for" if rollouts.is_upgrade(rollout) else "at"
        line = f"{key} started{f' {word} {revision}' if revision else ''}"
        session.show([line], [rollout], single=True)
        return
    session.show([f"{key} created"], [rollout], single=True)
    why = shown(rollout).message.removeprefix("could not start: ")
    if _is_refused(rollout):
        cure = f"; it stays until `sealane rollout cancel {key.name}`"
        raise Failure(f"{key} cannot start: {why}{cure if rollouts.is_active(rollout) else ''}")
    note(f"It has not started yet: {why or 'is the operator running?'}")


def _is_taken_up(rollout: Json) -> bool:
    return bool(rollout["spec"].get("number" if rollouts.is_upgrade(rollout) else "frozen"))


def _is_refused(rollout: Json) -> bool:
    wait = rollouts.status_of(rollout).waiting_for
    stuck = View(rollout).state in ("Stalled", "Failed") or bool(wait and wait.needs_person)
    return stuck or not rollouts.is_active(rollout)
