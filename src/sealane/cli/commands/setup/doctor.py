"""`sealane doctor`."""

import asyncio
from dataclasses import astuple

import click

from sealane.base.errors import SealaneError
from sealane.base.text import count
from sealane.cli.exits import Failure
from sealane.cli.options import ClusterChoice, with_cluster
from sealane.cli.output import serialize
from sealane.cli.text import columns
from sealane.service.doctor import Finding, check_cluster, check_tools

_JSON_KEYS = ("check", "result", "message", "cure")


@click.command()
@click.option("-A", "--all-namespaces", is_flag=True, help="Check the objects of every namespace.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["json", "yaml"]),
    help="Print JSON or YAML instead of a table.",
)
@with_cluster
def doctor(hub: ClusterChoice, all_namespaces: bool, output: str | None) -> None:
    """Check tools, CRDs, rights and the operator's health. It installs and changes nothing.

    Exits 1 if a check fails. A warning alone does not.
    """
    findings = asyncio.run(_check(hub, all_namespaces))
    failed = sum(each.result == "failed" for each in findings)
    if output:
        checks = [dict(zip(_JSON_KEYS, astuple(each), strict=True)) for each in findings]
        click.echo(serialize({"ok": not failed, "checks": checks}, output))
    else:
        rows = [(f.result, f.check, "; ".join(filter(None, (f.message, f.fix)))) for f in findings]
        click.echo("\n".join(columns(rows)))
    if failed:
        raise Failure(f"{count(failed, 'check')} failed")


async def _check(hub: ClusterChoice, all_namespaces: bool) -> list[Finding]:
    findings = await check_tools()
    try:
        async with hub.connect() as client:
            findings += await check_cluster(
                client,
                hub.namespace_in(client),
                all_namespaces=all_namespaces,
                is_local=hub.local_dir() is not None,
            )
    except (SealaneError, OSError) as error:
        fix = "" if isinstance(error, Failure) else "check the kubeconfig, or run `sealane up`"
        findings.append(Finding("cluster", "failed", str(error), fix))
    return findings
