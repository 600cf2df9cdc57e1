"""`sealane diff`."""

import asyncio
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base.duration import format_duration
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.commands.daily.diff.markdown import markdown
from sealane.cli.commands.daily.diff.report import Report, print_text, report_of, tally
from sealane.cli.exits import Exit, Failure, explained
from sealane.cli.options import seconds
from sealane.cli.output import serialize
from sealane.cli.targets import parse_named
from sealane.cli.text import note
from sealane.kube.client import KubeClient
from sealane.registry import DEPLOYABLES
from sealane.service import plans

DIFFERENT = 1
TROUBLE = Exit.BAD_INPUT
_EXISTING = click.Path(exists=True, file_okay=False, path_type=Path)
_PATIENCE = 10.0


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND/NAME]...")
@click.option("--path", type=_EXISTING, help="Compare this working copy, by running its programs.")
@click.option("-o", "--output", type=click.Choice(["text", "json", "markdown"]), default="text")
@click.option("-n", "--namespace", help="The namespace. Default: the context's.")
@click.option(
    "--timeout", "limit", metavar="T", default="10m", callback=seconds, help="For each plan: 10m."
)
@click.option(
    "-f", "--filename", metavar="PATH", multiple=True, help="The manifests, if not DIR's."
)
@click.option("--source", metavar="NAME", help="The source that the working copy is of.")
@click.option("--source-dir", type=_EXISTING, help="Its top. Default: the checkout that holds DIR.")
@click.option("--hub-name", metavar="NAME", help="The operator's --hub-name.")
@click.option("--operator-namespace", metavar="NS", help="Where its fingerprint key is.")
@cluster_options
def diff(
    words: tuple[str, ...],
    path: Path | None,
    output: str,
    namespace: str | None,
    limit: float | None,
    kubeconfig: Path | None,
    context: str | None,
    data_dir: Path | None,
    **local: Any,
) -> None:
    """Show what would change. Exits 0 if nothing, 1 for differences, and 2 for trouble.

    KIND/NAME shows the plan that waits, or asks the operator for one, and any drift.

    --path compares a working copy with what is live, and changes nothing. It runs the programs in
    that copy with your own credentials, so give it only code that you trust.
    """
    named, cluster = parse_named(words), ClusterChoice(kubeconfig, context, data_dir)
    if not (path or named):
        raise click.UsageError("give KIND/NAME, or --path DIR")
    if not path and (given := [name for name, value in local.items() if value]):
        raise click.UsageError(f"--{given[0].replace('_', '-')} goes only with --path")
    if named and local["filename"]:
        raise click.UsageError("give KIND/NAME or --filename, not both")
    try:
        if path:
            # Imported late, since it brings in every engine.
            from sealane.cli.commands.daily.diff.compare import Request, compare

            reports = asyncio.run(compare(cluster, Request(path, named, namespace, limit, **local)))
        else:
            reports = asyncio.run(_live(cluster, named, namespace, limit))
        _print(reports, output)
    except click.ClickException:
        raise
    except Exception as error:
        raise _as_trouble(error) from None
    if failed := sum(bool(report.error) for report in reports):
        raise Failure(f"{failed} of {len(reports)} could not be planned", TROUBLE)
    sys.exit(DIFFERENT if any(report.differs for report in reports) else 0)


def _as_trouble(error: Exception) -> Failure:
    """Also a fault of ours, since a pipeline would take its exit code for "differences"."""
    if isinstance(error, SealaneError):
        return Failure(explained(error), TROUBLE, getattr(error, "details", ()))
    if isinstance(error, OSError):
        return Failure(str(error), TROUBLE)
    traceback.print_exception(error)
    return Failure("a fault in Sealane", TROUBLE)


def _print(reports: Sequence[Report], output: str) -> None:
    if output == "json":
        items = [report.as_json() for report in reports]
        click.echo(serialize({"differs": any(r.differs for r in reports), "items": items}, output))
    elif output == "markdown":
        click.echo(markdown(reports))
    else:
        print_text(reports)
        if reports[1:]:
            click.echo(tally(reports))


async def _live(
    cluster: ClusterChoice,
    named: Sequence[tuple[Kind, str]],
    namespace: str | None,
    limit: float | None,
) -> list[Report]:
    async with cluster.connect() as client:
        place = namespace or client.connection.namespace
        objects = [await plans.find(client, kind, place, name) for kind, name in named]
        found = await asyncio.gather(*(_reports(client, obj, limit) for obj in objects))
    return list({report.key: report for each in found for report in each}.values())


async def _reports(client: KubeClient, obj: Json, limit: float | None) -> list[Report]:
    key = key_of(obj)
    if key.kind not in DEPLOYABLES:
        children = await plans.planners(client, obj)
        reports = [report_of(child, plans.waiting_plan(child)) for child in children]
        return [each for each in reports if each.differs or each.remark] or [Report(key)]
    slow = asyncio.get_running_loop().call_later(_PATIENCE, note, f"waiting for a plan of {key}")
    try:
        async with asyncio.timeout(limit):
            return [report_of(*await plans.ask(client, obj))]
    except TimeoutError:
        cure = "see that the operator is running, or give a longer --timeout"
        return [report_of(obj, None, f"no plan came in {format_duration(limit or 0)}; {cure}")]
    except SealaneError as error:
        return [report_of(obj, None, error.message)]
    finally:
        slow.cancel()
