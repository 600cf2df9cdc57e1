"""`sealane rollout`. Its help lists the commands in the order in which they are defined here."""

import signal
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial, wraps
from typing import Any

import click

from sealane.api.fleet_release import CLUSTER_ANNOTATION
from sealane.api.model import Json
from sealane.base.clock import timestamp
from sealane.base.key import key_of
from sealane.base.text import count, suggest
from sealane.cli.commands.rollout.format import forecast_data, forecast_lines, status_lines
from sealane.cli.exits import Exit, Failure
from sealane.cli.options import ClusterChoice, seconds, time_limit, waiting, with_cluster
from sealane.cli.output import ProgressPrinter, serialize, serialize_objects
from sealane.cli.text import note, one_line, short_revision
from sealane.fleet.upgrades.versions import parse_version
from sealane.kube.client import KubeClient
from sealane.service.display import headline, summarize
from sealane.service.rollouts import actions
from sealane.service.rollouts import freeze as freezes
from sealane.service.rollouts.create import StartOptions, has_started, is_rejected, start_rollout
from sealane.service.rollouts.gke_import import import_sequences
from sealane.service.rollouts.objects import is_active, is_restored, is_upgrade, revision_of
from sealane.service.rollouts.select import RolloutWaiter, Selection, find_namespace, read_selection
from sealane.service.rollouts.simulate import forecast_selection


@dataclass(frozen=True)
class _Session:
    client: KubeClient
    namespace: str
    target: str | None
    output: str | None

    async def select(self) -> Selection:
        return await read_selection(self.client, self.namespace, self.target)

    def show(self, lines: list[str], objects: list[Json], *, single: bool = False) -> None:
        """Print the lines, or the objects if `-o` asks for them."""
        if self.output:
            click.echo(serialize_objects(objects, self.output, single=single))
        else:
            for line in lines:
                indent = line[: len(line) - len(line.lstrip(" "))]
                click.echo(indent + one_line(line))


def _with_session(
    command: Callable[..., Awaitable[None]], *, needs_target: bool = True
) -> Callable[..., None]:
    """Add TARGET and kubectl's options, connect, and pass them to the command as a session."""

    @click.argument("target", required=needs_target)
    @click.option("-o", "--output", type=click.Choice(["json", "yaml"]))
    @with_cluster
    @wraps(command)
    def run(cluster: ClusterChoice, target: str | None, output: str | None, **options: Any) -> None:
        async def connected(client: KubeClient) -> None:
            default = client.connection.namespace
            namespace = cluster.namespace or await find_namespace(client, target, default)
            await command(_Session(client, namespace, target, output), **options)

        cluster.run(connected)

    return run


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}{suggest(cmd_name, self.commands) or '.'}")
        return self.commands.get(cmd_name)


@click.group(cls=_Group)
def rollout() -> None:
    """Watch and control the rollout of changes across the fleet.

    A TARGET is the name of a FleetRelease or of a Rollout, KIND/NAME, or a sequence's id: ID,
    PROJECT/ID or projects/PROJECT/locations/global/rolloutSequences/ID.
    """


@rollout.command()
@waiting("Wait for the end. Exit code 0 means completed.")
@partial(_with_session, needs_target=False)
async def status(session: _Session, wait: bool, limit: float | None) -> None:
    """Show the progress of rollouts, and what they wait for."""
    selection = await session.select()
    if not wait:
        _show(session, selection, selection.current())
        return
    if not selection.releases and not selection.rollouts:
        raise Failure(f"there is no rollout to wait for in {selection}")
    await _wait_and_show(session, waiter := RolloutWaiter(selection), limit)
    if waiter.failures:
        raise Failure("; ".join(map(headline, waiter.failures)))


async def _wait_and_show(session: _Session, waiter: RolloutWaiter, limit: float | None) -> None:
    """Print progress until the rollouts end or time runs out, and then their status."""
    try:
        async with time_limit(limit):
            await waiter.run(session.client, ProgressPrinter())
    except Failure:
        _show(session, waiter.selection, waiter.rollouts)
        raise
    _show(session, waiter.selection, waiter.rollouts)


def _show(session: _Session, selection: Selection, rollouts: list[Json]) -> None:
    lines = status_lines(selection, rollouts, datetime.now(UTC))
    session.show(lines, rollouts, single=selection.kind == "Rollout")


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


@rollout.command()
@_start_options
@_with_session
async def plan(session: _Session, **flags: Any) -> None:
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


@rollout.command()
@_start_options
@click.option(
    "--timeout",
    metavar="T",
    default="20s",
    callback=seconds,
    help="How long to wait for the operator to start it. Default: 20s.",
)
@_with_session
async def start(session: _Session, timeout: float | None, **flags: Any) -> None:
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


async def _perform(session: _Session, action: actions.RolloutAction) -> None:
    done = await actions.perform(session.client, session.namespace, session.target, action)
    session.show([str(edit) for edit, _ in done], [r for _, r in done], single=len(done) == 1)


@rollout.command()
@_with_session
async def pause(session: _Session) -> None:
    """Start on no more clusters until resumed."""
    await _perform(session, actions.pause)


@rollout.command()
@_with_session
async def resume(session: _Session) -> None:
    """Resume paused rollouts."""
    await _perform(session, actions.resume)


@rollout.command()
@click.option("--stage", help="A name, or a number from 1. Default: the stage that it waits at.")
@click.option(
    "--waive",
    metavar="CLUSTER",
    multiple=True,
    help="Approve no stage, but let this cluster take a minor version despite its preflight.",
)
@click.option(
    "--waive-dependency",
    "releases",
    metavar="RELEASE",
    multiple=True,
    help="Approve no stage, but go ahead of this release's pending changes.",
)
@_with_session
async def approve(
    session: _Session, stage: str | None, waive: tuple[str, ...], releases: tuple[str, ...]
) -> None:
    """Let a rollout start on a stage that requires approval."""
    if waive and stage is not None:
        raise Failure("give --stage or --waive, not both", Exit.BAD_INPUT)
    if releases and (waive or stage is not None):
        raise Failure("--waive-dependency cannot go with --stage or --waive", Exit.BAD_INPUT)
    if releases:
        names = ",".join(releases).split(",")
        await _perform(session, partial(actions.waive_dependencies, names=names))
    elif waive:
        await _perform(session, partial(actions.waive, clusters=",".join(waive).split(",")))
    else:
        await _perform(session, partial(actions.approve, stage=stage))


@rollout.command()
@_with_session
async def cancel(session: _Session) -> None:
    """End rollouts permanently, and leave the clusters as they are."""
    await _perform(session, actions.cancel)


@rollout.command("complete-stage")
@click.option("--stage", help="A name, or a number from 1. Fail unless the rollout is in it.")
@_with_session
async def complete_stage(session: _Session, stage: str | None) -> None:
    """Leave a stage without waiting for its clusters or its soak."""
    await _perform(session, partial(actions.complete_stage, stage=stage))


@rollout.command()
@waiting("Wait for the end. Exit code 0 means rolled back.")
@_with_session
async def undo(session: _Session, wait: bool, limit: float | None) -> None:
    """Roll the newest change back to the last good revision."""
    if not wait:
        await _perform(session, actions.undo)
        return
    done = await actions.perform(session.client, session.namespace, session.target, actions.undo)
    for edit, _ in done:
        note(str(edit))
    selection = await replace(session, target=str(key_of(done[-1][1]))).select()
    waiter = RolloutWaiter(selection, follow_successors=False)
    await _wait_and_show(session, waiter, limit)
    if not is_restored(waiter.rollouts[0]):
        raise Failure(headline(waiter.rollouts[0]))


def _until(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else freezes.parse_end(text, datetime.now(UTC))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@rollout.command()
@click.option("--reason", required=True, help="Why. Status shows it.")
@click.option(
    "--until",
    metavar="T",
    callback=_until,
    help="A time such as 2027-01-04T09:00:00Z, or a duration such as 36h. Default: no end.",
)
@_with_session
async def freeze(session: _Session, reason: str, until: datetime | None) -> None:
    """Start no change on a sequence's clusters. Rollbacks still pass."""
    sequence, longer = await freezes.freeze(session.client, await session.select(), reason, until)
    if longer:
        note(f"warning: this replaces a longer freeze, which said: {longer}")
    end = timestamp(until) if until else "`sealane rollout unfreeze`"
    session.show([f"{key_of(sequence)} frozen until {end}"], [sequence], single=True)


@rollout.command()
@_with_session
async def unfreeze(session: _Session) -> None:
    """End the freeze that `freeze` set."""
    sequence, removed = await freezes.unfreeze(session.client, await session.select())
    outcome = "unfrozen" if removed else "has no freeze to end"
    if remaining := freezes.exclusions_in_force(sequence, datetime.now(UTC).timestamp()):
        raise Failure(f"{key_of(sequence)}: {'; '.join(remaining)}; edit its spec.exclusions")
    session.show([f"{key_of(sequence)} {outcome}"], [sequence], single=True)


@rollout.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@_with_session
async def prune(session: _Session, yes: bool) -> None:
    """Delete the children that are kept for clusters that have left."""
    selection = await session.select()
    if not (children := await actions.departed_children(session.client, selection)):
        session.show([f"{selection} has no departed children"], [])
        return
    for child in children:
        cluster = child["metadata"]["annotations"][CLUSTER_ANNOTATION]
        note(f"{key_of(child)}: {cluster} has left; {actions.deletion_effect(child)}")
    if not yes and not _confirm(f"Delete {count(len(children), 'object')}?"):
        raise Failure("nothing was deleted; answer yes, or give --yes")
    deleted = await actions.prune_children(session.client, selection, children)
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


@rollout.command("import")
@click.argument("file", metavar="FILE|-")
@click.option("-n", "--namespace", default="", help="The namespace to write in the manifests.")
@click.option("--name", default="", help="The name, for a sequence that has no id.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml"]), default="yaml")
def import_(file: str, namespace: str, name: str, output: str) -> None:
    """Print GKE's JSON for a sequence as a RolloutSequence.

    It takes what the REST API or gcloud prints, for one sequence or a list, and the arguments of
    the resource gcp.gkehub.RolloutSequence. It needs no cluster.
    """
    manifests = import_sequences(file, name, namespace, lambda w: note(f"warning: {w}"))
    if output == "json":
        click.echo(serialize_objects(manifests, output, single=len(manifests) == 1))
    else:
        click.echo("\n---\n".join(serialize(each, output) for each in manifests))
