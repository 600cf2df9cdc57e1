"""`sealane approve`."""

import asyncio
import sys
from pathlib import Path

import click

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.api.plan import Plan
from sealane.base.duration import format_duration
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.base.text import count
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.commands.daily.diff.report import print_text, report_of
from sealane.cli.exits import Exit, Failure, explained
from sealane.cli.options import waiting
from sealane.cli.states import shown
from sealane.cli.targets import parse_named
from sealane.cli.text import ProgressPrinter, one_line
from sealane.kube.client import KubeClient
from sealane.service import plans

_Chosen = list[tuple[Json, Plan]]


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME")
@click.option("--plan", "id", metavar="ID", help="Approve this plan and no other, without asking.")
@click.option("-y", "--yes", is_flag=True, help="Approve whatever waits, without asking.")
@waiting("Follow the run. 0 means Ready, or destroyed.")
@click.option("-n", "--namespace", help="The namespace. Default: the context's.")
@cluster_options
def approve(
    words: tuple[str, ...],
    id: str | None,
    yes: bool,
    wait: bool,
    limit: float | None,
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    data_dir: Path | None,
) -> None:
    """Show the plan that waits, and let it be applied.

    For a FleetRelease or a Rollout, those of its children.
    """
    target, *more = parse_named(words)
    if more:
        raise click.UsageError("name one object")
    if id is not None and not id.strip():
        raise click.BadParameter("it is empty; give a plan's id", param_hint="--plan")
    cluster = ClusterChoice(kubeconfig, context, data_dir)
    chosen = asyncio.run(_choose(cluster, *target, namespace, (id or "").strip()))
    print_text([report_of(obj, plan) for obj, plan in chosen])
    if not (yes or id):
        _confirm(chosen)
    asyncio.run(_approve(cluster, chosen, wait, limit))


async def _choose(
    cluster: ClusterChoice, kind: Kind, name: str, namespace: str | None, id: str
) -> _Chosen:
    async with cluster.connect() as client:
        obj = await plans.find(client, kind, namespace or client.connection.namespace, name)
        return await plans.choose(client, obj, id)


def _confirm(chosen: _Chosen) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        cure = f"--plan {chosen[0][1].id}, or --yes"
        raise Failure(f"there is no terminal to ask on; give {cure}", Exit.BAD_INPUT)
    what = f"these {len(chosen)} plans" if chosen[1:] else "this plan"
    warning = ", which may destroy resources" if any(p.destructive for _, p in chosen) else ""
    if not click.confirm(f"Apply {what}{warning}?", err=True):
        raise Failure("nothing was approved")


async def _approve(
    cluster: ClusterChoice, chosen: _Chosen, wait: bool, limit: float | None
) -> None:
    approved, faults = _Chosen(), list[str]()
    async with cluster.connect() as client:
        for obj, plan in chosen:
            try:
                approved.append((await plans.approve(client, obj, plan.id), plan))
                click.echo(one_line(f"{key_of(obj)}: approved plan {plan.id}"))
            except SealaneError as error:
                faults.append(explained(error))
        try:
            async with asyncio.timeout(limit):
                faults += await _follow(client, approved) if wait else []
        except TimeoutError:
            message = f"timed out after {format_duration(limit or 0)}; the approval stands"
            raise Failure(message, Exit.TIMED_OUT, faults) from None
    if faults[1:]:
        raise Failure(f"{count(len(faults), 'plan')} did not go through", details=faults)
    if faults:
        raise Failure(faults[0])


async def _follow(client: KubeClient, approved: _Chosen) -> list[str]:
    narrator = ProgressPrinter()

    def tell(obj: Json) -> None:
        key, state = key_of(obj), shown(obj)
        narrator.tell(key, f"{key} {state.state}: {state.message}")

    async def one(obj: Json, plan: Plan) -> str:
        try:
            click.echo(one_line(await plans.follow(client, obj, plan, tell)))
        except SealaneError as error:
            return explained(error)
        return ""

    return list(filter(None, await asyncio.gather(*(one(*each) for each in approved))))
