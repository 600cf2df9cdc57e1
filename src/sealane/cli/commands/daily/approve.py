"""`sealane approve`."""

import asyncio

import click

from sealane.api.model import Json
from sealane.api.plan import Plan
from sealane.api.view import View
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.base.text import count
from sealane.cli.commands.daily.diff.report import print_text
from sealane.cli.exits import Exit, Failure, explained
from sealane.cli.options import ClusterChoice, time_limit, waiting, with_cluster
from sealane.cli.output import ProgressPrinter
from sealane.cli.targets import parse_one
from sealane.cli.text import has_terminal, one_line
from sealane.kube.client import KubeClient
from sealane.service import plans
from sealane.service.diff import report_of

_Plans = list[tuple[Json, Plan]]


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME")
@click.option("--plan", "id", metavar="ID", help="Approve this plan and no other, without asking.")
@click.option("-y", "--yes", is_flag=True, help="Approve whichever plan waits, without asking.")
@waiting("Follow the run. Exit code 0 means Ready, or destroyed.")
@with_cluster
def approve(
    cluster: ClusterChoice,
    words: tuple[str, ...],
    id: str | None,
    yes: bool,
    wait: bool,
    limit: float | None,
) -> None:
    """Show the plan that waits for approval, and approve it.

    For a FleetRelease or a Rollout, approve the plans of its children.
    """
    kind, name = parse_one(words)
    if id is not None and not id.strip():
        raise click.BadParameter("it is empty; give a plan's id", param_hint="--plan")

    async def find_plans(client: KubeClient) -> _Plans:
        obj = await plans.find(client, kind, cluster.namespace_in(client), name)
        return await plans.to_approve(client, obj, (id or "").strip())

    chosen = cluster.run(find_plans)
    print_text([report_of(obj, plan) for obj, plan in chosen])
    if not (yes or id):
        _confirm(chosen)
    cluster.run(lambda client: _approve(client, chosen, wait, limit))


def _confirm(chosen: _Plans) -> None:
    if not has_terminal():
        flags = f"--plan {chosen[0][1].id}, or --yes"
        raise Failure(f"there is no terminal to ask on; give {flags}", Exit.BAD_INPUT)
    what = f"these {len(chosen)} plans" if chosen[1:] else "this plan"
    warning = ", which may destroy resources" if any(p.destructive for _, p in chosen) else ""
    if not click.confirm(f"Apply {what}{warning}?", err=True):
        raise Failure("nothing was approved")


async def _approve(client: KubeClient, chosen: _Plans, wait: bool, limit: float | None) -> None:
    approved, errors = _Plans(), list[str]()
    for obj, plan in chosen:
        try:
            approved.append((await plans.approve(client, obj, plan.id), plan))
            click.echo(one_line(f"{key_of(obj)}: approved plan {plan.id}"))
        except SealaneError as error:
            errors.append(explained(error))

    async def follow(obj: Json, plan: Plan) -> None:
        try:
            after = await plans.wait_until_applied(client, obj, plan, ProgressPrinter())
            state = f"Ready: {View(after).message}" if after else "gone"
            done = f": destroyed {plan.left_behind}" if plan.left_behind else f" is {state}"
            click.echo(one_line(f"{key_of(obj)}{done}"))
        except SealaneError as error:
            errors.append(explained(error))

    if wait:
        async with time_limit(limit, "the approval remains valid", errors):
            await asyncio.gather(*(follow(*each) for each in approved))
    if errors[1:]:
        raise Failure(f"{count(len(errors), 'plan')} failed", details=errors)
    if errors:
        raise Failure(errors[0])
