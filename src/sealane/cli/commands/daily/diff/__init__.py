"""`sealane diff`."""

import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sealane.base.errors import SealaneError
from sealane.cli.commands.daily.diff.report import markdown, print_text, totals
from sealane.cli.exits import Exit, Failure, explained
from sealane.cli.options import ClusterChoice, seconds, with_cluster
from sealane.cli.output import serialize
from sealane.cli.targets import parse_named
from sealane.cli.text import note
from sealane.kube.client import KubeClient
from sealane.service.diff import Report, diff_live

# The exit codes follow diff(1).
_EXIT_DIFFERENT = 1
_EXIT_ERROR = Exit.BAD_INPUT
_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND/NAME]...")
@click.option("--path", type=_DIRECTORY, help="Compare this working copy, by running its programs.")
@click.option("-o", "--output", type=click.Choice(["text", "json", "markdown"]), default="text")
@click.option(
    "--timeout", metavar="T", default="10m", callback=seconds, help="The time limit for each plan."
)
@click.option(
    "-f",
    "--filename",
    metavar="PATH",
    multiple=True,
    help="Read the manifests from here instead of DIR.",
)
@click.option(
    "--source",
    metavar="NAME",
    help="The working copy's source: NAME, KIND/NAME, NAMESPACE/KIND/NAME or a URL.",
)
@click.option(
    "--source-dir",
    type=_DIRECTORY,
    help="The source's root. Default: the checkout that contains DIR.",
)
@click.option("--hub-name", metavar="NAME", help="The operator's --hub-name.")
@click.option(
    "--operator-namespace", metavar="NS", help="The namespace of the operator's fingerprint key."
)
@click.option(
    "--trust-authors",
    is_flag=True,
    help="Let the hub's objects run commands here, and use your files and credentials.",
)
@click.option(
    "--allow-aws-role",
    metavar="NAMESPACE=ARN",
    multiple=True,
    help="Let a namespace's Clusters log in to EKS as a role, or as you with `self`.",
)
@click.option(
    "--allow-gcp-account",
    metavar="NAMESPACE=EMAIL",
    multiple=True,
    help="Let a namespace's Clusters log in to GKE as an account, or as you with `self`.",
)
@with_cluster
def diff(
    cluster: ClusterChoice,
    words: tuple[str, ...],
    path: Path | None,
    output: str,
    timeout: float | None,
    **local: Any,
) -> None:
    """Show what would change. Exits 0 if nothing, 1 for differences, and 2 for errors.

    KIND/NAME shows the plan that waits, or asks the operator for one, and any drift.

    --path compares a working copy with what is live, and changes nothing. It runs the programs in
    that copy with your own credentials, so give it only code that you trust.
    """
    named = parse_named(words)
    if not (path or named):
        raise click.UsageError("give KIND/NAME, or --path DIR")
    if not path and (given := [name for name, value in local.items() if value]):
        raise click.UsageError(f"--{given[0].replace('_', '-')} goes only with --path")
    if named and local["filename"]:
        raise click.UsageError("give KIND/NAME or --filename, not both")

    async def run(client: KubeClient) -> list[Report]:
        namespace = cluster.namespace_in(client)
        if not path:
            return await diff_live(client, named, namespace, timeout, note)
        # This import is slow, so only --path pays for it.
        from sealane.service.diff.compare import CompareRequest, compare

        request = CompareRequest(path, named, namespace, timeout, cluster.local_dir(), **local)
        return await compare(client, request, note)

    try:
        reports = cluster.run(run)
        _print(reports, output)
    except click.ClickException:
        raise
    except Exception as error:
        raise _as_failure(error) from None
    if failed := sum(bool(report.error) for report in reports):
        raise Failure(f"{failed} of {len(reports)} could not be planned", _EXIT_ERROR)
    sys.exit(_EXIT_DIFFERENT if any(report.differs for report in reports) else 0)


def _as_failure(error: Exception) -> Failure:
    """Give every error exit code 2, even a bug, since a pipeline would read 1 as differences."""
    if isinstance(error, SealaneError):
        return Failure(explained(error), _EXIT_ERROR, getattr(error, "details", ()))
    if isinstance(error, OSError):
        return Failure(str(error), _EXIT_ERROR)
    traceback.print_exception(error)
    return Failure("an internal error in Sealane", _EXIT_ERROR)


def _print(reports: Sequence[Report], output: str) -> None:
    if output == "json":
        items = [report.as_json() for report in reports]
        click.echo(serialize({"differs": any(r.differs for r in reports), "items": items}, output))
    elif output == "markdown":
        click.echo(markdown(reports))
    else:
        print_text(reports)
        if reports[1:]:
            click.echo(totals(reports))
